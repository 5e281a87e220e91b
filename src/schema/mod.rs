//! What a program declares about a soup, as data. The catalog keeps it, and every program obeys it.

mod collation;
mod definition;
mod flaw;
mod stored;

pub(crate) use collation::{Collation, is_invisible};
pub(crate) use definition::MAX_PARTS;
pub use definition::{Index, IndexPart};
pub(crate) use flaw::Flaw;
pub(crate) use stored::StoredIndex;
