//! Looking at a store's pages, for tools.

mod check;
mod check_index;
mod pages;
mod problem;
mod stats;

pub use check::CheckReport;
pub(crate) use check::check;
pub use pages::{PageInfo, PageOwner};
pub(crate) use pages::{page_blocks, page_infos};
pub(super) use problem::IdRanges;
pub use problem::Problem;
pub(crate) use stats::stats;
pub use stats::{IndexStats, SnapshotStats, SoupStats, Stats, Usage};
