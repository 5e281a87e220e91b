//! What a program declares about a soup, as data. The catalog keeps it, and every program obeys it.

mod collation;
mod conformance;
mod declared;
mod definition;
mod description;
mod evolution;
mod flaw;
pub(crate) mod kind;
mod stored;
mod types;

pub use collation::Collation;
pub(crate) use collation::is_invisible;
pub(crate) use conformance::{Focus, conform};
pub(crate) use declared::Rule;
pub(crate) use definition::MAX_PARTS;
pub use definition::{Index, IndexPart, Literal};
pub use description::Check;
pub(crate) use description::{Described, Description};
pub(crate) use evolution::{
    bring_up_to_date, compare, fill_from, renamed_path, renamed_variant, unknown_field,
};
pub(crate) use flaw::Flaw;
pub(crate) use stored::StoredIndex;
pub(crate) use types::{known_kind, reading_of, short_name};
