//! Archives: a whole store as JSON Lines in the typed dialect, and back.
//!
//! `docs/internals/format-archive.md` describes the lines. The last one counts those before it, so an archive that
//! was cut off, or has lost a line, is refused.
//!
//! An archive is a series of *states*: one for each named snapshot, oldest first, and then the latest commit.
//! The first is written in full, and each later one as its difference from the one before.

mod export;
mod lines;
mod restore;
mod write;

pub(crate) use export::{export_entry, export_soup};
pub(crate) use restore::{restore, restore_into};
pub(crate) use write::write_archive;

const VERSION_WITH_ONE_STATE: u64 = 1;
const VERSION_WITH_SNAPSHOTS: u64 = 2;
