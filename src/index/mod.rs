//! The keys that an entry has in an index, and keeping each index in step with its soup.
//!
//! Queries with no index compare the very same key bytes, which is why an index cannot change an
//! answer.

mod affected;
mod extract;
mod foreign_keys;
mod holders;
mod indexes;
pub(crate) mod key;
mod pending;
mod resolve;
mod scan;
mod unique;
mod upkeep;
pub(crate) mod words;

pub(crate) use extract::{KeyList, literal_key};
pub(crate) use foreign_keys::{ForeignKey, NewTargets, Targets};
pub(crate) use holders::holders_of;
pub(crate) use indexes::Indexes;
pub use key::MAX_KEY_BYTES;
pub(crate) use resolve::resolve;
pub(crate) use scan::{KeyRange, Scan};
pub(crate) use unique::{Duplicates, check_unique};
pub(crate) use upkeep::Upkeep;
