//! Archives: a whole store as JSON Lines in the typed dialect, and back.
//!
//! `docs/archive.md` describes the lines. The last one counts those before it, so an archive that
//! was cut off, or has lost a line, is refused.

mod export;
mod restore;
mod write;

pub(crate) use export::{export_entry, export_soup};
pub(crate) use restore::restore;
pub(crate) use write::write_archive;

const VERSION: u64 = 1;
