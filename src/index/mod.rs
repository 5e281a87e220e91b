//! What an index is: its definition, and the keys that an entry has in it.
//!
//! Queries with no index compare the very same key bytes, which is why an index cannot change an
//! answer.

mod definition;
mod extract;
mod field;
pub(crate) mod key;
mod pending;
mod scan;
pub(crate) mod text;

pub(crate) use definition::StoredIndex;
pub use definition::{Index, IndexPart};
pub(crate) use extract::{KeyList, Subject};
pub(crate) use field::Flaw;
pub use field::{Field, ToField};
pub use key::MAX_KEY_BYTES;
pub(crate) use pending::{Pending, PendingMark};
pub(crate) use scan::{KeyRange, Scan};
