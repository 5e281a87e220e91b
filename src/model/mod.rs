//! The words that every layer shares: ids, references, soup names and owned values.
//!
//! Nothing here knows how anything is stored.

mod address;
mod literal;
mod marker;
mod name;
mod owned;
mod reference;

pub(crate) use address::{Address, Id, SoupNumber, StoreTag, Strength};
pub(crate) use marker::{Marked, Marker, SerdeError};
pub use name::MAX_SOUP_NAME_BYTES;
pub(crate) use name::{NameId, check_soup_name};
pub use owned::{OwnedValue, Symbol};
pub(crate) use owned::{Tree, serialize_big_int};
pub(crate) use reference::Stored;
pub use reference::{Ref, Weak};
