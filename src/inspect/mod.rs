//! Looking at a store's pages, for tools.

mod check;
mod check_index;
mod pages;
mod problem;
mod stats;

pub use check::CheckReport;
pub use pages::{PageInfo, PageOwner};
pub(crate) use problem::IdRanges;
pub use problem::Problem;
pub use stats::{IndexStats, SoupStats, Stats, Usage};
