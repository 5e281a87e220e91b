//! Looking at a store's pages, for tools.

mod check;
mod check_index;
mod pages;
mod stats;

pub use check::{CheckReport, Problem};
pub use pages::{PageInfo, PageOwner};
pub use stats::{IndexStats, SoupStats, Stats, Usage};
