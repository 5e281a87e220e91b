//! What a program calls. Each method is a line or two over the layers below.

mod blob;
mod copies;
mod options;
mod paths;
mod query;
mod shared;
mod store;
mod throttle;
mod transaction;
pub(crate) mod typed;
mod view;
mod writer_lock;

pub use blob::{Blob, BlobWriter};
pub use copies::{CopyOptions, compact, salvage};
pub use options::{DEFAULT_PAGE_SIZE, OpenOptions};
pub use paths::{Descending, LocalPath, PathIn, SortKey, Takes, TakesElement};
pub use query::{
    Aggregate, Condition, Cursor, Group, Hit, Query, Reached, Results, Traversal, UnionCursor,
};
pub use store::Store;
pub use transaction::{Savepoint, Transaction};
pub use typed::{Object, Steps, Typed};
pub use view::{Snapshot, View};
