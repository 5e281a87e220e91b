//! Reachability: which loose objects are alive and why, and when to look.

mod allowance;
mod debt;
mod holders;
mod mark;
mod saved;

pub(crate) use allowance::Allowance;
pub(crate) use debt::{Debt, DebtMark};
pub use holders::{Holder, Referrer};
pub(crate) use holders::{referrers, why_alive};
pub(crate) use mark::MarkSet;
pub(crate) use saved::{note_links, resume, save};
