//! A commit together with its record, and how the next record follows from it.

use std::sync::Arc;

use super::pages;
use crate::directory::Difference;
use crate::format::changes::Changes;
use crate::format::entry;
use crate::format::record::{Checkpoint, Record, Unsynced};
use crate::format::slot::MAX_RECORD_BYTES;
use crate::space::{FileSpace, Lease, Size};
use crate::{Commit, Error, Page, Result};

/// A small commit shares one sync with its record. These bound what recovery must then read.
const SMALL_COMMIT_BYTES: usize = 8 << 20;
const SMALL_COMMIT_PAGES: usize = 64;

/// Holds the leases of everything that the record refers to.
pub(super) struct Recorded {
    pub commit: Arc<Commit>,
    pub record: Record,
    pub encoded: Vec<u8>,
    checkpoint: Option<Arc<Lease>>,
}

impl Default for Recorded {
    fn default() -> Self {
        Self::new(Arc::default(), Record::default(), None)
    }
}

impl Recorded {
    fn new(commit: Arc<Commit>, record: Record, checkpoint: Option<Arc<Lease>>) -> Self {
        Self { commit, encoded: record.encode(), record, checkpoint }
    }

    pub fn found(space: &Arc<FileSpace>, commit: Arc<Commit>, record: Record) -> Self {
        let checkpoint = record.checkpoint_extent().map(|extent| Arc::new(space.lease(extent)));
        Self::new(commit, record, checkpoint)
    }

    /// The record of a later commit, with a new checkpoint written if it needs one.
    ///
    /// Also says whether the commit is small. If not, its data must be synced before the record.
    pub fn successor(
        &self,
        space: &Arc<FileSpace>,
        commit: &Arc<Commit>,
        move_checkpoint: bool,
    ) -> Result<(Self, bool)> {
        let mut record =
            Record { number: commit.number(), unsynced: Vec::new(), ..self.record.clone() };
        let mut written_bytes = 0;
        for difference in commit.directory().differences_from(self.commit.directory()) {
            let (page, old_len) = match difference {
                Difference::Removed(page) => {
                    record.changes.remove(page.entry());
                    continue;
                }
                Difference::Grown { old, new } => {
                    record.changes.grow(old.body_len(), new.entry());
                    (new, old.body_len())
                }
                Difference::Added(page) => {
                    record.changes.add(page.entry());
                    (page, 0)
                }
            };
            written_bytes += page.body_len() - old_len;
            let extent_start = page.extent().start();
            record.unsynced.push(Unsynced { extent_start, body_offset: old_len as u32 });
        }
        let is_small =
            written_bytes <= SMALL_COMMIT_BYTES && record.unsynced.len() <= SMALL_COMMIT_PAGES;
        if !is_small {
            record.unsynced.clear();
        }

        let is_mostly_dead = record.changes.removed_count() > commit.directory().page_count();
        let next = Self::new(commit.clone(), record, self.checkpoint.clone());
        match next.fits() && !is_mostly_dead && !move_checkpoint {
            true => Ok((next, is_small)),
            false => Ok((next.started_afresh(space)?, is_small)),
        }
    }

    fn fits(&self) -> bool {
        self.encoded.len() <= MAX_RECORD_BYTES
    }

    /// The same commit without the old checkpoint: all in the record, or all in a new checkpoint.
    fn started_afresh(self, space: &Arc<FileSpace>) -> Result<Self> {
        let entries = || self.commit.directory().iter().map(Page::entry);
        let mut record = Record { checkpoint: None, changes: Changes::default(), ..self.record };
        let listed_bytes: usize = entries().map(|entry| entry.encoded_len()).sum();
        if record.encode().len() + listed_bytes <= MAX_RECORD_BYTES {
            entries().for_each(|entry| record.changes.add(entry));
            return Ok(Self::new(self.commit, record, None));
        }

        let bytes = entry::encode_checkpoint(entries());
        let len = u32::try_from(bytes.len()).map_err(|_| Error::OutOfRange {
            path: space.file().path().into(),
            what: "a directory",
            bytes: bytes.len(),
            min: 0,
            max: u32::MAX as usize,
        })?;
        let lease = pages::fill(space.allocate(Size::new(len.into(), 0))?, &[&bytes])?;
        let (start, checksum) = (lease.extent().start(), crc32fast::hash(&bytes));
        record.checkpoint = Some(Checkpoint { start, len, checksum });
        Ok(Self::new(self.commit, record, Some(Arc::new(lease))))
    }
}
