//! Work on a whole store: checking and measuring it, copying it, and its archives.

mod archive;
mod copy;
mod destination;
mod inspect;
mod loader;
mod salvage;

pub(crate) use archive::{export_entry, export_soup, restore, restore_into, write_archive};
pub use copy::{BackedUp, Compacted};
pub(crate) use copy::{backup, compact};
pub(crate) use destination::{CopyJob, Protection};
pub use inspect::{
    CheckReport, IndexStats, PageInfo, PageOwner, Problem, SnapshotStats, SoupStats, Stats, Usage,
};
pub(crate) use inspect::{check, page_blocks, page_infos, stats};
pub use salvage::Salvaged;
pub(crate) use salvage::salvage;
