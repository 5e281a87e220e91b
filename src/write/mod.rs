//! Writing, with all that goes with it. The parts know nothing of each other, and meet only here.

pub(crate) mod apply;
mod collect;
mod copy;
mod import;
mod labelled;
mod ledger;
pub(crate) mod migration;
mod removal;
mod revert;
mod rule_cache;
pub(crate) mod sync;
pub(crate) mod undo;
mod writing;

pub(crate) use collect::collect;
pub(crate) use copy::{copy_entries, move_entry};
pub use import::Split;
pub(crate) use import::{add_json, import_json, replace_json};
pub(crate) use removal::{clear_soup, drop_soup, remove};
pub(crate) use revert::{bring_back_garbage, reproduce, restore, revert};
pub(crate) use writing::{Mark, Parts, Writing};
