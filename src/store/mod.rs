//! Opening a store, and reading it.

mod catalog;
mod entries;
mod entry;
mod gate;
mod handle;
mod keys;
mod notices;
mod options;
mod soup;
mod spent;
mod throttle;
mod view;

pub(crate) use catalog::{
    CATALOG, Catalog, INFO, Imported, ROOTS, ROOTS_ID, Suspicion, timed_by, times_of,
};
pub use entries::Entries;
pub use entry::Entry;
pub(crate) use gate::Turn;
pub use handle::Store;
pub(crate) use handle::{Shared, Standing};
pub(crate) use notices::MAX_QUEUED_IDS;
pub use notices::{Notice, SoupChanges, Subscription};
pub use options::{DEFAULT_PAGE_SIZE, OpenOptions};
pub use soup::Soup;
pub(crate) use spent::{record_spent_ids, replace_namesake, spent_ids};
pub use view::{Snapshot, View};
