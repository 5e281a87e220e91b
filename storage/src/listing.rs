//! From a record to its pages.

use std::sync::Arc;

use crate::file::StoreFile;
use crate::format::DATA_START;
use crate::format::encrypted::{self, Chain};
use crate::format::entry::{self, Entry};
use crate::format::record::{Checkpoint, Record};
use crate::ranges::RangeSet;
use crate::space::{FileSpace, Hold};
use crate::{Directory, Error, Extent, Page, Result};

/// Some pages: sorted, within the file and clear of each other.
pub(crate) struct Listing {
    entries: Vec<Entry>,
    ranges: RangeSet,
}

impl Listing {
    pub fn read(file: &StoreFile, record: &Record) -> Result<Self> {
        Self::of_record(file, record, checkpoint_entries(file, record.checkpoint)?)
    }

    /// `listed` are the entries of the record's checkpoint.
    pub fn of_record(file: &StoreFile, record: &Record, listed: Vec<Entry>) -> Result<Self> {
        let mismatch =
            || Error::damaged(file.path(), "the commit record does not match the directory");
        Self::of(
            file,
            record.changes.apply(listed).ok_or_else(mismatch)?,
            record.checkpoint_extent(),
        )
    }

    pub fn of(
        file: &StoreFile,
        mut entries: Vec<Entry>,
        checkpoint: Option<Extent>,
    ) -> Result<Self> {
        let damaged = |problem| Error::damaged(file.path(), problem);
        entries.sort_by(|a, b| a.sort_key().cmp(&b.sort_key()));
        if entries.array_windows().any(|[a, b]| a.sort_key() == b.sort_key()) {
            return Err(damaged("the directory lists a page twice"));
        }
        let mut extents: Vec<_> =
            entries.iter().map(|entry| entry.extent).chain(checkpoint).collect();
        extents.sort_unstable();
        if extents.array_windows().any(|[low, high]| low.end() > high.start()) {
            return Err(damaged("the directory lists extents that overlap"));
        }
        file.require_len(extents.last().map_or(DATA_START, Extent::end))?;
        Ok(Self { entries, ranges: extents.iter().map(Extent::range).collect() })
    }

    /// Pins the pages, and makes them by `load`. The directory shares what it can with `previous`.
    pub fn into_directory(
        self,
        hold: &Hold,
        previous: &Directory,
        load: impl FnMut(Entry) -> Result<Page>,
    ) -> Result<Directory> {
        hold.pin(&self.ranges)?;
        let pages = self.entries.into_iter().map(load).collect::<Result<Vec<_>>>()?;
        Ok(Directory::from_sorted(&pages, previous))
    }
}

/// The page of an entry. If `old` is an earlier version of it, it keeps what was verified of that.
pub(crate) fn load_page(space: &Arc<FileSpace>, entry: Entry, old: Option<&Page>) -> Result<Page> {
    match old {
        Some(old) if *old.entry() == entry => Ok(old.clone()),
        Some(old) if entry.may_extend(old.entry()) => Ok(old.version(entry)),
        _ => {
            let lease = space.lease(entry.extent)?;
            Page::new(entry, lease)
        }
    }
}

pub(crate) fn checkpoint_entries(
    file: &StoreFile,
    checkpoint: Option<Checkpoint>,
) -> Result<Vec<Entry>> {
    let Some(checkpoint) = checkpoint else { return Ok(Vec::new()) };
    decode_list(file, &read_checkpoint(file, checkpoint)?, checkpoint.chain)
        .ok_or_else(|| Error::damaged(file.path(), "the directory's checkpoint is malformed"))
}

/// The entries in the stored bytes of a list, which has a `chain` if it is encrypted.
pub(crate) fn decode_list(
    file: &StoreFile,
    stored: &[u8],
    chain: Option<Chain>,
) -> Option<Vec<Entry>> {
    let Some((cipher, chain)) = file.cipher().zip(chain) else {
        return entry::decode_checkpoint(stored, false);
    };
    let (bytes, is_whole) = encrypted::decrypt_single(cipher, stored, chain);
    entry::decode_checkpoint(&bytes, true).filter(|_| is_whole)
}

/// Copied, not mapped: it is not pinned yet, so a writer may have truncated it away.
pub(crate) fn read_checkpoint(file: &StoreFile, checkpoint: Checkpoint) -> Result<Vec<u8>> {
    file.require_len(checkpoint.extent().end())?;
    let bytes = file.read(checkpoint.start, checkpoint.len as usize)?;
    if crc32fast::hash(&bytes) != checkpoint.checksum {
        return Err(Error::damaged(file.path(), "the directory's checkpoint fails its checksum"));
    }
    Ok(bytes)
}
