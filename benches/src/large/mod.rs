//! smolsoup alone, on cases that are too large or too slow for the tests.

pub mod blob;
pub mod child;
pub mod churn;
pub mod commands;
pub mod commits;
mod counting_io;
pub mod garbage;
pub mod growth;
pub mod import;
pub mod index;
pub mod index_commits;
mod kill;
pub mod leaves;
pub mod replica;
pub mod scale;
pub mod sharing;
mod small_changes;
pub mod spills;

pub use child::serve;

/// The largest cases have this many times `--records`.
const GROWTH: u64 = 10;
