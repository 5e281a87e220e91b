//! What a program calls. Each method is a line or two over the layers below.

mod blob;
mod copies;
mod options;
mod query;
mod shared;
mod store;
mod throttle;
mod transaction;
mod view;
mod writer_lock;

pub use blob::{Blob, BlobWriter};
pub use copies::{CopyOptions, compact, salvage};
pub use options::{DEFAULT_PAGE_SIZE, OpenOptions};
pub use query::{Cursor, Query, Results, UnionCursor};
pub use store::Store;
pub use transaction::{Savepoint, Transaction};
pub use view::{Snapshot, View};
