//! How the next record follows from the last.

use std::sync::Arc;

use super::pages;
use crate::directory::Difference;
use crate::format::changes::Changes;
use crate::format::encrypted::{self, Chain};
use crate::format::entry;
use crate::format::record::{Checkpoint, Record, Unsynced};
use crate::format::slot::max_record_bytes;
use crate::recorded::{Checkpointed, Recorded};
use crate::space::{FileSpace, Reach, Size};
use crate::{Commit, Directory, Error, Page, Result};

/// A small commit shares one sync with its record. These bound what recovery must then read.
const SMALL_COMMIT_BYTES: usize = 8 << 20;
const SMALL_COMMIT_PAGES: usize = 64;

/// Each commit writes its record twice. So at one commit in so many, a record that is longer than a short one may give way
/// to a checkpoint, though it still fits.
const COMMITS_BETWEEN_EARLY_CHECKPOINTS: u64 = 64;
const SHORT_RECORD_BYTES: usize = 2 << 10;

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
    let mut written_bytes = 0;
    let mut names_unlisted_pages = false;
    for difference in commit.directory().differences_from(last.commit().directory()) {
        let (page, old_len) = match difference {
            Difference::Removed(page) => {
                record.changes.remove(page.entry());
                continue;
            }
            Difference::Grown { old, new } => {
                record.changes.grow(old.stored_len(), new.entry());
                (new, old.stored_len())
            }
            Difference::Added(page) => {
                record.changes.add(page.entry());
                names_unlisted_pages |= names_pages_beyond(page, last.commit().directory());
                (page, 0)
            }
        };
        written_bytes += page.stored_len() - old_len;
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
    let mut encoded = record.encode();
    let mut checkpoint = last.checkpoint().cloned();
    if encoded.len() > max_record_bytes(space.header().is_encrypted)
        || is_mostly_dead
        || move_checkpoint
    {
        checkpoint = start_afresh(&mut record, commit.directory(), space)?;
        encoded = record.encode();
    } else if is_worth_a_checkpoint(commit, encoded.len()) {
        match write_checkpoint(&mut record, commit.directory(), space) {
            Ok(written) => checkpoint = Some(written),
            Err(error) if error.is_full() => {}
            Err(error) => return Err(error),
        }
        encoded = record.encode();
    }
    if let Some(unlocked) = space.file().unlocked() {
        encoded = unlocked
            .records
            .encrypt(&encoded)
            .map_err(Error::io(space.file().path(), "encrypt"))?;
    }
    Ok((Recorded::new(commit.clone(), (record, encoded), checkpoint), is_small))
}

/// Whether the next commits would save more bytes with a new checkpoint than it takes.
fn is_worth_a_checkpoint(commit: &Commit, record_bytes: usize) -> bool {
    let saved_bytes = record_bytes * COMMITS_BETWEEN_EARLY_CHECKPOINTS as usize;
    commit.number().0.is_multiple_of(COMMITS_BETWEEN_EARLY_CHECKPOINTS)
        && record_bytes > SHORT_RECORD_BYTES
        && listed_bytes(commit.directory()) < saved_bytes
}

fn listed_bytes(directory: &Directory) -> usize {
    directory.iter().map(|page| page.entry().encoded_len()).sum()
}

/// Whether `page` names a commit with bytes that are not `durable`. Recovery would not verify those.
fn names_pages_beyond(page: &Page, durable: &Directory) -> bool {
    page.named_commit().is_ok_and(|named| {
        let differences = named.directory().differences_from(durable);
        differences.iter().any(|difference| !matches!(difference, Difference::Removed(_)))
    })
}

/// Makes a record do without the old checkpoint: all is in the record, or all in a new checkpoint.
fn start_afresh(
    record: &mut Record,
    directory: &Directory,
    space: &Arc<FileSpace>,
) -> Result<Option<Arc<Checkpointed>>> {
    record.checkpoint = None;
    record.changes = Changes::default();
    if record.encode().len() + listed_bytes(directory)
        > max_record_bytes(space.header().is_encrypted)
    {
        return write_checkpoint(record, directory, space).map(Some);
    }
    for page in directory.iter() {
        record.changes.add(page.entry());
    }
    Ok(None)
}

/// If it fails, the record is as it was.
fn write_checkpoint(
    record: &mut Record,
    directory: &Directory,
    space: &Arc<FileSpace>,
) -> Result<Arc<Checkpointed>> {
    let entries = || directory.iter().map(Page::entry);
    let mut bytes = entry::encode_checkpoint(entries());
    let mut chain = None;
    if let Some(cipher) = space.file().cipher() {
        let (stored, after) =
            encrypted::encrypt(cipher, (Chain::of_checkpoint(), 0), &bytes, Default::default())
                .map_err(Error::io(space.file().path(), "encrypt"))?;
        bytes = stored;
        chain = Some(after);
    }
    let len = u32::try_from(bytes.len()).map_err(|_| Error::OutOfRange {
        path: space.file().path().into(),
        what: "a directory",
        bytes: bytes.len(),
        min: 0,
        max: u32::MAX as usize,
    })?;
    let lease =
        pages::fill(space.allocate_or_grow(Size::new(len.into(), 0), Reach::Anywhere)?, &[&bytes])?;
    let start = lease.extent().start();
    let checksum = crc32fast::hash(&bytes);
    record.checkpoint = Some(Checkpoint { start, len, checksum, chain });
    record.changes = Changes::default();
    Ok(Checkpointed::new(lease, entries().cloned().collect()))
}
