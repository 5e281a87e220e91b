//! How the next record follows from the last.

use std::sync::Arc;

use super::pages;
use crate::directory::Difference;
use crate::format::changes::Changes;
use crate::format::entry;
use crate::format::record::{Checkpoint, Record, Unsynced};
use crate::format::slot::MAX_RECORD_BYTES;
use crate::recorded::{Checkpointed, Recorded};
use crate::space::{FileSpace, Reach, Size};
use crate::{Commit, Directory, Error, Page, Result};

/// A small commit shares one sync with its record. These bound what recovery must then read.
const SMALL_COMMIT_BYTES: usize = 8 << 20;
const SMALL_COMMIT_PAGES: usize = 64;

/// The record of a later commit, with a new checkpoint written if it needs one.
///
/// Also says whether the commit is small. If not, its data must be synced before the record.
pub(super) fn successor(
    last: &Recorded,
    space: &Arc<FileSpace>,
    commit: &Arc<Commit>,
    move_checkpoint: bool,
) -> Result<(Recorded, bool)> {
    let mut record =
        Record { number: commit.number(), unsynced: Vec::new(), ..last.record().clone() };
    let (mut written_bytes, mut names_unlisted_pages) = (0, false);
    for difference in commit.directory().differences_from(last.commit().directory()) {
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
                names_unlisted_pages |= names_pages_beyond(page, last.commit().directory());
                (page, 0)
            }
        };
        written_bytes += page.body_len() - old_len;
        let extent_start = page.extent().start();
        record.unsynced.push(Unsynced { extent_start, body_offset: old_len as u32 });
    }
    let is_small = written_bytes <= SMALL_COMMIT_BYTES
        && record.unsynced.len() <= SMALL_COMMIT_PAGES
        && !names_unlisted_pages;
    if !is_small {
        record.unsynced.clear();
    }

    let is_mostly_dead = record.changes.removed_count() > commit.directory().page_count();
    let next = Recorded::new(commit.clone(), record, last.checkpoint().cloned());
    match next.encoded().len() <= MAX_RECORD_BYTES && !is_mostly_dead && !move_checkpoint {
        true => Ok((next, is_small)),
        false => Ok((started_afresh(&next, space)?, is_small)),
    }
}

/// Whether `page` names a commit with bytes that are not `durable`. Recovery would not verify those.
fn names_pages_beyond(page: &Page, durable: &Directory) -> bool {
    page.named_commit().is_ok_and(|named| {
        let differences = named.directory().differences_from(durable);
        differences.iter().any(|difference| !matches!(difference, Difference::Removed(_)))
    })
}

/// The same commit without the old checkpoint: all in the record, or all in a new checkpoint.
fn started_afresh(own: &Recorded, space: &Arc<FileSpace>) -> Result<Recorded> {
    let commit = own.commit().clone();
    let entries = || own.commit().directory().iter().map(Page::entry);
    let mut record =
        Record { checkpoint: None, changes: Changes::default(), ..own.record().clone() };
    let listed_bytes: usize = entries().map(|entry| entry.encoded_len()).sum();
    if record.encode().len() + listed_bytes <= MAX_RECORD_BYTES {
        entries().for_each(|entry| record.changes.add(entry));
        return Ok(Recorded::new(commit, record, None));
    }

    let bytes = entry::encode_checkpoint(entries());
    let len = u32::try_from(bytes.len()).map_err(|_| Error::OutOfRange {
        path: space.file().path().into(),
        what: "a directory",
        bytes: bytes.len(),
        min: 0,
        max: u32::MAX as usize,
    })?;
    let lease =
        pages::fill(space.allocate_or_grow(Size::new(len.into(), 0), Reach::Anywhere)?, &[&bytes])?;
    let (start, checksum) = (lease.extent().start(), crc32fast::hash(&bytes));
    record.checkpoint = Some(Checkpoint { start, len, checksum });
    Ok(Recorded::new(commit, record, Some(Checkpointed::new(lease, entries().cloned().collect()))))
}
