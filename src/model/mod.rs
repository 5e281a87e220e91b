//! The words that every layer shares: ids, references, soup names and owned values.
//!
//! Nothing here knows how anything is stored.

mod address;
mod duration;
mod id_set;
mod instant;
mod lineage;
mod literal;
mod marker;
mod name;
mod number;
mod owned;
mod reference;

pub(crate) use address::{Address, Id, MAX_ID, ObjectId, SoupNumber, StoreTag, Strength, parse_id};
pub(crate) use duration::{Duration, DurationForm};
pub(crate) use id_set::{IdSet, ObjectSet, sort_ids};
pub(crate) use instant::{Civil, Instant, Precision, date_of_day};
pub(crate) use lineage::Lineage;
pub(crate) use marker::{Declined, Marked, Marker, SerdeError};
pub use name::MAX_SOUP_NAME_BYTES;
pub(crate) use name::{NameId, check_soup_name};
pub(crate) use number::{Narrowest, NumberText, is_integer, serialize_number};
pub(crate) use owned::Tree;
pub use owned::{OwnedValue, Symbol};
pub(crate) use reference::Stored;
pub use reference::{Ref, Weak};
