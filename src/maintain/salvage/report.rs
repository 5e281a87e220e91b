//! What a salvage has to say.

use crate::maintain::inspect::Problem;

/// What a [salvage](crate::CopyOptions::salvage) saved and what it could not.
///
/// An object that is named in neither list is exactly as the last commit left it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Salvaged {
    /// How many entries and loose objects the new store has.
    pub objects: u64,
    /// What the new store lacks. Where a page's table is gone, all the ids that it owned are named.
    pub losses: Vec<Problem>,
    /// What the root directory could not vouch for. Such objects may be missing, or out of date, or
    /// may have been removed or never committed.
    pub doubts: Vec<Problem>,
    /// Damage that cost no data, and what else was done about the rest.
    pub notes: Vec<String>,
}

impl Salvaged {
    /// Whether the new store holds exactly what the old one did.
    pub fn is_complete(&self) -> bool {
        self.losses.is_empty() && self.doubts.is_empty()
    }
}
