//! What a program calls. Each method is a line or two over the layers below.

// Rustdoc lists the methods of `Store`, `Transaction` and `View` in the order of these groups.
mod store;
mod view;

mod migration;
mod query;
mod subscription;
mod transaction;

mod maintenance;
mod snapshots;

mod blob;
mod changeset;
mod copies;
mod diff;
mod encryption;
mod feed;
pub(crate) mod fields;
mod latest;
mod listener;
mod options;
mod paths;
mod shared;
pub mod sync;
mod throttle;
pub(crate) mod typed;

pub use blob::{Blob, BlobWriter};
pub use changeset::Changeset;
pub use copies::{CopyOptions, compact, salvage};
pub use diff::Diff;
pub use migration::{Progress, Releases, Schema, Steps};
pub use options::{DEFAULT_PAGE_SIZE, OpenOptions};
pub use paths::{Descending, LocalPath, PathIn, SortKey, Takes, TakesElement};
pub use query::{
    Aggregate, Condition, Cursor, Group, Grouping, Hit, LiveQuery, LiveUpdate, Moved, Query,
    Reached, Results, Traversal, UnionCursor,
};
pub use store::Store;
pub use subscription::Subscription;
pub use transaction::{Savepoint, SavepointStack, Transaction};
pub use typed::{Object, Typed};
pub use view::{Snapshot, View};
