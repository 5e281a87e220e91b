//! What an index is: its definition, and the keys that an entry has in it.
//!
//! Queries with no index compare the very same key bytes, which is why an index cannot change an
//! answer.

mod collation;
mod definition;
mod extract;
mod field;
pub(crate) mod key;
mod pending;
mod scan;
mod stored;
mod touched;
pub(crate) mod words;

pub(crate) use collation::Collation;
pub(crate) use definition::MAX_PARTS;
pub use definition::{Index, IndexPart};
pub(crate) use extract::{KeyList, Subject};
pub(crate) use field::Flaw;
pub use field::{Field, ToField};
pub use key::MAX_KEY_BYTES;
pub(crate) use pending::{Overlay, Pending, PendingMark};
pub(crate) use scan::{KeyRange, Scan};
pub(crate) use stored::StoredIndex;
pub(crate) use touched::{Affected, Touched};
