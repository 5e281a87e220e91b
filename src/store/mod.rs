//! Opening a store, and reading it.

mod aborted_ids;
mod catalog;
mod entries;
mod entry;
mod handle;
mod keys;
mod notices;
mod options;
mod soup;
mod throttle;
mod view;
mod writer_lock;

pub(crate) use aborted_ids::{aborted_ids, record_aborted_ids, replace_namesake};
pub(crate) use catalog::{
    CATALOG, Catalog, GcDebt, INFO, Imported, ROOTS, ROOTS_ID, timed_by, times_of,
};
pub use entries::Entries;
pub use entry::Entry;
pub use handle::Store;
pub(crate) use handle::{Shared, Standing};
pub(crate) use notices::MAX_QUEUED_IDS;
pub use notices::{Notice, SoupChanges, Subscription};
pub use options::{DEFAULT_PAGE_SIZE, OpenOptions};
pub use soup::Soup;
pub use view::{Snapshot, View};
pub(crate) use writer_lock::WriterGuard;
