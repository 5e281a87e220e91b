//! From the slots to a commit. Nothing here writes, so readers and writers share it.

use std::sync::Arc;

use crate::file::StoreFile;
use crate::format::DATA_START;
use crate::format::entry::{self, Entry};
use crate::format::record::{Checkpoint, Record};
use crate::slots::{Found, Slots, Verdict};
use crate::space::FileSpace;
use crate::{Commit, CommitNumber, Directory, Error, Extent, Page, Result};

/// The commit that counts.
pub(crate) struct Recovered {
    pub found: Found,
    pub commit: Arc<Commit>,
    pub is_sealed: bool,
    /// A later commit that did not reach the disk whole.
    pub dropped: Option<CommitNumber>,
}

/// A record's pages: sorted, within the file and clear of each other.
pub(crate) struct Listing {
    entries: Vec<Entry>,
}

/// Decides which commit counts, and loads it. Pages of `previous` keep what was verified of them.
pub(crate) fn recover(
    space: &Arc<FileSpace>,
    slots: &Slots,
    previous: &Directory,
) -> Result<Recovered> {
    let load = |found: Found, is_sealed, dropped| -> Result<_> {
        let listing = Listing::read(space.file(), &found.record)?;
        let commit = listing.into_commit(space, found.record.number, previous)?;
        Ok(Recovered { found, commit, is_sealed, dropped })
    };
    match slots.verdict(space.file())? {
        Verdict::Sealed(found) => load(found, true, None),
        Verdict::Durable { found, lost_successor } => load(found, false, lost_successor),
        Verdict::Unsealed { newer, older } => {
            let number = newer.record.number;
            match load(newer, false, None) {
                Ok(newer) if newer.reached_the_file() => return Ok(newer),
                Err(error) if !error.is_damage() => return Err(error),
                _ => {}
            }
            load(older, false, Some(number))
        }
    }
}

impl Recovered {
    /// The pages that shared the record's sync, each with the body offset where that began.
    pub fn unsynced_pages(&self) -> impl Iterator<Item = (&Page, usize)> {
        self.commit.directory().iter().filter_map(|page| {
            let mut unsynced = self.found.record.unsynced.iter();
            let found = unsynced.find(|unsynced| unsynced.extent_start == page.extent().start())?;
            Some((page, page.body_len().min(found.body_offset as usize)))
        })
    }

    fn reached_the_file(&self) -> bool {
        self.unsynced_pages().all(|(page, body_offset)| page.damage_from(body_offset).is_empty())
    }
}

impl Listing {
    pub fn read(file: &StoreFile, record: &Record) -> Result<Self> {
        let damaged = |problem| Error::damaged(file.path(), problem);
        let listed = match record.checkpoint {
            Some(checkpoint) => entry::decode_checkpoint(&read_checkpoint(file, checkpoint)?)
                .ok_or_else(|| damaged("the directory's checkpoint is malformed"))?,
            None => Vec::new(),
        };
        let mut entries = (record.changes.apply(listed))
            .ok_or_else(|| damaged("the commit record does not match the directory"))?;
        entries.sort_by(|a, b| a.sort_key().cmp(&b.sort_key()));
        if entries.array_windows().any(|[a, b]| a.sort_key() == b.sort_key()) {
            return Err(damaged("the directory lists a page twice"));
        }

        let pages = entries.iter().map(|entry| entry.extent);
        let mut extents: Vec<_> = pages.chain(record.checkpoint_extent()).collect();
        extents.sort_unstable();
        if extents.array_windows().any(|[low, high]| low.end() > high.start()) {
            return Err(damaged("the directory lists extents that overlap"));
        }
        let file_bytes = extents.last().map_or(DATA_START, Extent::end);
        file.require_len(file_bytes)?;
        Ok(Self { entries })
    }

    pub fn extents(&self) -> impl Iterator<Item = Extent> {
        self.entries.iter().map(|entry| entry.extent)
    }

    /// Leases the pages. A reader must have pinned them.
    pub fn into_commit(
        self,
        space: &Arc<FileSpace>,
        number: CommitNumber,
        previous: &Directory,
    ) -> Result<Arc<Commit>> {
        let load = |entry: Entry| match previous.find(entry.owner, &entry.low) {
            Some(old) if *old.entry() == entry => Ok(old.clone()),
            Some(old) if entry.may_extend(old.entry()) => Ok(old.version(entry)),
            _ => {
                let lease = space.lease(entry.extent);
                Page::new(entry, lease)
            }
        };
        let pages = self.entries.into_iter().map(load).collect::<Result<Vec<_>>>()?;
        Ok(Commit::new(number, Directory::from_sorted(&pages, previous)))
    }
}

/// Copied, not mapped: a reader holds no pin on it, so the writer may have truncated it away.
pub(crate) fn read_checkpoint(file: &StoreFile, checkpoint: Checkpoint) -> Result<Vec<u8>> {
    file.require_len(checkpoint.extent().end())?;
    let bytes = file.read(checkpoint.start, checkpoint.len as usize)?;
    if crc32fast::hash(&bytes) != checkpoint.checksum {
        return Err(Error::damaged(file.path(), "the directory's checkpoint fails its checksum"));
    }
    Ok(bytes)
}
