//! What a program calls. Each method is a line or two over the layers below.

mod blob;
mod changeset;
mod copies;
mod diff;
mod encryption;
mod feed;
pub mod fields;
mod latest;
mod listener;
mod maintenance;
mod migration;
mod options;
mod paths;
mod query;
mod shared;
mod snapshots;
mod store;
mod subscription;
pub mod sync;
mod throttle;
mod transaction;
pub(crate) mod typed;
mod view;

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
