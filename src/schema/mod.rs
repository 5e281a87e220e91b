//! What a program declares about a soup, as data. The catalog keeps it, and every program obeys it.

pub(crate) mod aliases;
pub(crate) mod codec;
mod collation;
mod conformance;
mod declared;
mod definition;
mod described;
mod description;
mod differences;
mod evolution;
pub(crate) mod fields;
mod flaw;
mod formats;
pub(crate) mod kind;
mod operands;
pub(crate) mod placed;
mod rewriting;
mod stored;
mod unplaced;
mod upgrade;

pub use collation::Collation;
pub(crate) use collation::is_invisible;
pub(crate) use conformance::{Focus, Repair, Rules, conform};
pub(crate) use declared::{Declared, Rule};
pub(crate) use definition::{DefinitionRecord, MAX_PARTS};
pub use definition::{Index, IndexPart, Literal};
pub(crate) use described::Described;
pub(crate) use description::{Description, NamedKinds, Program};
pub(crate) use differences::{differing_paths, is_among};
pub(crate) use evolution::{Changes, Obstacle, Risk, Work, compare, compare_targets};
pub(crate) use flaw::Flaw;
pub(crate) use operands::Hint;
pub(crate) use stored::{IndexRecord, StoredIndex};
pub(crate) use unplaced::Unplaced;
pub(crate) use upgrade::{
    Upgrades, remove_varying, rename, renamed_path, renamed_variant, unknown_field,
};
