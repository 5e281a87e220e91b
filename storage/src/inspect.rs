//! Looking at the page manager's own structures.

use crate::file::StoreFile;
use crate::format::header::Header;
use crate::format::slot::Slot;
use crate::format::{BLOCK_BYTES, DATA_START};
use crate::listing::Listing;
use crate::locks::Claim;
use crate::ranges::RangeSet;
use crate::slots::{Side, Slots, Verdict};
use crate::space::FileSpace;
use crate::{Commit, Error, Extent, Page, Result, keys};

/// How the file divides, seen from one commit. The parts add up to `file_bytes`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// The file's length.
    pub file_bytes: u64,
    /// The header and the two slots.
    pub header_bytes: u64,
    /// The directory's latest checkpoint, if the commit record does not hold all of it.
    pub checkpoint: Option<Extent>,
    /// The extents of the commit's pages, free tails included.
    pub page_bytes: u64,
    /// The extents that only named commits hold.
    pub named_bytes: u64,
    /// Held only by other snapshots, in any process, or by this process's uncommitted pages.
    pub snapshot_bytes: u64,
    /// The rest.
    pub free_bytes: u64,
}

pub(crate) fn layout(
    space: &FileSpace,
    commit: &Commit,
    checkpoint: Option<Extent>,
) -> Result<Layout> {
    let file_bytes = space.file().len()?;
    let pages = || commit.directory().iter().map(Page::extent);
    let own = pages().chain(checkpoint).map(|extent| extent.range()).collect();
    let named =
        RangeSet::from_iter(commit.directory().named_extents().map(|extent| extent.range()))
            .without(&own);
    let rest = RangeSet::of(DATA_START..file_bytes).without(&own).without(&named);
    let unleased = rest.clone().without(&space.leased());
    let pinned = space.file().locks().claimed_by_others(Claim::Pin, &unleased)?;
    let free_bytes = unleased.total_bytes() - pinned.total_bytes();
    Ok(Layout {
        file_bytes,
        header_bytes: DATA_START,
        checkpoint,
        page_bytes: pages().map(|extent| extent.capacity_bytes()).sum(),
        named_bytes: named.total_bytes(),
        snapshot_bytes: rest.total_bytes() - free_bytes,
        free_bytes,
    })
}

pub(crate) fn read_header(file: &StoreFile) -> Result<Header> {
    let file_bytes = file.len()?;
    Header::decode(&file.read(0, file_bytes.min(BLOCK_BYTES) as usize)?, file_bytes, file.path())
}

/// The problems in the header, the slots and the directory, which must all keep still meanwhile.
///
/// With `may_be_mid_write`, a slot that cannot be read is taken for one that is being written.
pub(crate) fn check(
    file: &StoreFile,
    slots: Option<&Slots>,
    may_be_mid_write: bool,
) -> Result<Vec<String>> {
    let mut problems = Vec::from_iter(problem(read_header(file).map(drop))?);
    problems.extend(keys::problems(file)?);
    let Some(slots) = slots else {
        return Ok(problems);
    };
    if !may_be_mid_write {
        problems.extend(damaged_slots(slots));
    }
    problems.extend(problem(check_directory(file, slots))?);
    Ok(problems)
}

pub(crate) fn damaged_slots(slots: &Slots) -> impl Iterator<Item = String> {
    let damaged = Side::BOTH.into_iter().filter(|&side| matches!(slots.slot(side), Slot::Damaged));
    damaged.map(|side| format!("the commit slot at byte {} is damaged", side.offset()))
}

fn check_directory(file: &StoreFile, slots: &Slots) -> Result<()> {
    match slots.verdict(file)? {
        Verdict::Sealed(found) | Verdict::Equal(found) | Verdict::Durable { found, .. } => {
            Listing::read(file, &found.record)
        }
        Verdict::Unsealed { newer, older } => {
            Listing::read(file, &newer.record).or_else(|_| Listing::read(file, &older.record))
        }
    }
    .map(drop)
}

/// Turns what is wrong with the bytes into a finding, and passes a failure to read them on.
fn problem(result: Result<()>) -> Result<Option<String>> {
    match result {
        Ok(()) => Ok(None),
        Err(error @ Error::Io { .. }) => Err(error),
        Err(Error::Damaged { problem, .. }) => Ok(Some(problem)),
        Err(error) => Ok(Some(error.to_string())),
    }
}
