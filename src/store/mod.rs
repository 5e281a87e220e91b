//! Opening a store, and reading it.

mod catalog;
mod entries;
mod entry;
mod gate;
mod handle;
mod options;
mod soup;
mod spent;
mod view;

pub(crate) use catalog::{CATALOG, Catalog, ROOTS, ROOTS_ID, Suspicion};
pub use entries::Entries;
pub use entry::Entry;
pub(crate) use gate::Turn;
pub(crate) use handle::Shared;
pub use handle::Store;
pub use options::{DEFAULT_PAGE_SIZE, OpenOptions};
pub use soup::Soup;
pub(crate) use spent::{record_spent_ids, spent_ids};
pub use view::{Snapshot, View};
