//! A store as lines for people. `dump`, `stats` and `browse` share these.

pub mod blocks;
pub mod dot;
pub mod page_map;
pub mod preview;
pub mod referrers;
pub mod schema;
pub mod tree;
pub mod usage;
