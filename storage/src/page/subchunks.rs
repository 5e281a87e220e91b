//! Verifying a few subchunks in the place of their chunk.
//!
//! Whatever they cannot vouch for goes to the chunk's own checksum. If that fails, they narrow the damage down.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use super::Page;
use crate::format::subchunks::{self, LIST_BYTES, SUBCHUNKS};
use crate::{CHUNK_BYTES, SUBCHUNK_BYTES};

/// A disk gives a chunk almost as quickly as a subchunk. So once this many of one have been read, the rest come together.
const SUBCHUNKS_BEFORE_THE_CHUNK: u32 = 2;

/// For each chunk of an extent, what its list says. Most pages never need any.
#[derive(Default)]
pub(super) struct Lists(OnceLock<Box<[LazyList]>>);

/// `None` once it is known that the chunk has none.
type LazyList = OnceLock<Option<Box<List>>>;

struct List {
    /// An append that is given up leaves its place to other bytes, which have another checksum.
    chunk_checksum: u32,
    checksums: [u32; SUBCHUNKS],
    /// A bit for each subchunk that has passed.
    verified: AtomicU16,
}

impl Page {
    /// Whether the subchunks that cover a range of the stored body are good. It fetches only those that have not passed before.
    pub(super) fn has_verified_subchunks(&self, range: Range<usize>) -> bool {
        subchunks_of(range).all(|subchunk| {
            let Some(list) = self.list_for(subchunk) else { return false };
            let verified = list.verified.load(Relaxed);
            let bit = 1 << (subchunk % SUBCHUNKS);
            if verified & bit != 0 {
                return true;
            } else if verified.count_ones() >= SUBCHUNKS_BEFORE_THE_CHUNK {
                return false;
            }
            self.fetch(range_of(subchunk));
            let is_sound = self.subchunk_is_sound(subchunk, list);
            list.verified.fetch_or(if is_sound { bit } else { 0 }, Relaxed);
            is_sound
        })
    }

    /// The same, with no trust in what was found earlier.
    pub(super) fn has_sound_subchunks(&self, range: Range<usize>) -> bool {
        subchunks_of(range).all(|subchunk| {
            self.list_for(subchunk).is_some_and(|list| self.subchunk_is_sound(subchunk, list))
        })
    }

    /// The ranges of those of a chunk's subchunks that fail, if it has a list. Neighbours are joined.
    pub(super) fn damaged_subchunks(&self, chunk: usize) -> Option<Vec<Range<usize>>> {
        let list = self.list_for(chunk * SUBCHUNKS)?;
        let all = chunk * SUBCHUNKS..(chunk + 1) * SUBCHUNKS;
        let damaged =
            Vec::from_iter(all.filter(|&subchunk| !self.subchunk_is_sound(subchunk, list)));
        let runs = damaged.chunk_by(|before, after| before + 1 == *after);
        Some(runs.map(|run| range_of(run[0]).start..range_of(run[run.len() - 1]).end).collect())
    }

    /// Starts to read the lists from the disk.
    pub(super) fn fetch_lists(&self) {
        if let Some(last) = (self.stored_len() / CHUNK_BYTES).checked_sub(1) {
            let extent = self.extent();
            self.0.placement.extent.will_need(subchunks::list_start(extent, last)..extent.end());
        }
    }

    fn subchunk_is_sound(&self, subchunk: usize, list: &List) -> bool {
        crc32fast::hash(&self.stored_body()[range_of(subchunk)])
            == list.checksums[subchunk % SUBCHUNKS]
    }

    fn list_for(&self, subchunk: usize) -> Option<&List> {
        let chunk = subchunk / SUBCHUNKS;
        if chunk >= self.stored_len() / CHUNK_BYTES {
            return None;
        }
        let lists = self.0.placement.lists.0.get_or_init(|| {
            let chunks = self.extent().capacity_bytes() as usize / CHUNK_BYTES;
            std::iter::repeat_with(OnceLock::new).take(chunks).collect()
        });
        let list = lists[chunk].get_or_init(|| self.read_list(chunk)).as_deref()?;
        (list.chunk_checksum == self.entry().checksums[chunk]).then_some(list)
    }

    /// Not from the mapping, since an append may be writing there.
    fn read_list(&self, chunk: usize) -> Option<Box<List>> {
        let mut bytes = [0; LIST_BYTES];
        self.space()
            .file()
            .read_into(subchunks::list_start(self.extent(), chunk), &mut bytes)
            .ok()?;
        let chunk_checksum = self.entry().checksums[chunk];
        let checksums = subchunks::decode(&bytes, chunk_checksum)?;
        Some(Box::new(List { chunk_checksum, checksums, verified: AtomicU16::new(0) }))
    }
}

fn subchunks_of(range: Range<usize>) -> Range<usize> {
    range.start / SUBCHUNK_BYTES..range.end.div_ceil(SUBCHUNK_BYTES)
}

fn range_of(subchunk: usize) -> Range<usize> {
    subchunk * SUBCHUNK_BYTES..(subchunk + 1) * SUBCHUNK_BYTES
}
