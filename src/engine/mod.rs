//! A store's objects, its catalog and its ids, and the one way to write to them.
//!
//! [`Objects`] reads. [`Engine::write`] applies an [`Edit`] to one object and gives a [`ObjectChange`],
//! which is how the layers above learn of it. The engine knows nothing of them.

mod aborted_ids;
mod blob;
mod catalog;
mod change;
mod collection;
mod conforming;
mod damage;
mod declarations;
mod edit;
mod entries;
mod entry;
mod file;
mod ids;
mod ledger;
mod links;
mod objects;
mod record;
mod snapshots;
mod soup;
mod walks;
mod writer;

pub use blob::BlobReader;
pub(crate) use blob::StagedBlob;
pub(crate) use catalog::{
    CATALOG, Catalog, GcDebt, INFO, Imported, ROOTS, ROOTS_ID, SharedIndex, timed_by, times_of,
};
pub(crate) use change::{Clearing, ObjectChange, Touched};
pub(crate) use collection::{
    Collection, MARK_SOUPS, MarkBlock, PENDING_MARKS, RECENT_MARKS, Stage,
};
pub(crate) use edit::{
    Add, AtPath, BlobBody, Body, ClearLink, Copied, Edit, Expects, Migrate, Put, Reform, Remove,
    Replace, Restored, Revert, Stamp, Update,
};
pub use entries::Entries;
pub(crate) use entry::Subject;
pub use entry::{Entry, Select};
pub(crate) use file::StoreFile;
pub(crate) use ledger::{
    LEDGER, Membership, NAMES, OPENINGS, RECEIPTS, SCRATCH, UNDO, UNSHARED, malformed_ledger,
};
pub(crate) use objects::Objects;
pub(crate) use record::read_record;
pub use snapshots::SnapshotInfo;
pub(crate) use snapshots::{SyncSnapshot, is_kept_for_sync};
pub use soup::Soup;
pub(crate) use walks::{RowRange, overlapped};
pub(crate) use writer::{Engine, EngineMark, ReturningSoup, Writer};
