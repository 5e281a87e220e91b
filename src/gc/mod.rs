//! Reachability: which loose objects are alive and why, and when to look.

mod debt;
mod holders;
mod mark;

pub(crate) use debt::Debt;
pub use holders::{Holder, Referrer};
pub(crate) use holders::{referrers, why_alive};
pub(crate) use mark::Marks;
