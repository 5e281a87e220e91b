//! Which bytes of a page's body are known to be good.
//!
//! Every version of a page in one extent is a prefix of the longest, so they share this memory.
//! It holds lengths, not flags: a chunk that has grown since it was verified is verified again.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::CHUNK_BYTES;

pub(crate) struct Verified {
    /// Everything before this body offset is good.
    prefix: AtomicU32,
    /// For each chunk, the body offset up to which it is good. Most pages never need it.
    chunk_ends: OnceLock<Box<[AtomicU32]>>,
    max_chunks: usize,
}

impl Verified {
    pub fn nothing(capacity_bytes: u64) -> Self {
        let max_chunks = (capacity_bytes as usize).div_ceil(CHUNK_BYTES);
        Self { prefix: AtomicU32::new(0), chunk_ends: OnceLock::new(), max_chunks }
    }

    #[inline]
    pub fn covers_prefix(&self, end: usize) -> bool {
        end <= self.prefix.load(Relaxed) as usize
    }

    /// Whether the chunk that holds the byte before `end` is good up to `end`.
    pub fn covers_chunk_up_to(&self, end: usize) -> bool {
        let chunk_end = |ends: &[AtomicU32]| ends[(end - 1) / CHUNK_BYTES].load(Relaxed) as usize;
        self.covers_prefix(end) || self.chunk_ends.get().is_some_and(|ends| end <= chunk_end(ends))
    }

    /// Remembers that `range` is good, as far as it starts chunks or continues good bytes.
    pub fn insert(&self, range: Range<usize>) {
        if self.covers_prefix(range.start) {
            self.prefix.fetch_max(range.end as u32, Relaxed);
        } else {
            let zeros = || (0..self.max_chunks).map(|_| AtomicU32::new(0)).collect();
            let ends = self.chunk_ends.get_or_init(zeros);
            let first = if self.covers_chunk_up_to(range.start) {
                range.start / CHUNK_BYTES
            } else {
                range.start.div_ceil(CHUNK_BYTES)
            };
            for chunk in first..range.end.div_ceil(CHUNK_BYTES) {
                ends[chunk].fetch_max(range.end.min((chunk + 1) * CHUNK_BYTES) as u32, Relaxed);
            }
        }
        self.extend_prefix();
    }

    /// Forgets the bytes from `len` on, since others may take their place.
    pub fn truncate(&self, len: usize) {
        let chunk_ends = self.chunk_ends.get().map_or(&[][..], |ends| ends);
        for end in chunk_ends.iter().chain([&self.prefix]) {
            end.fetch_min(len as u32, Relaxed);
        }
    }

    /// Takes the good chunks that follow the prefix into it.
    pub fn extend_prefix(&self) {
        let Some(ends) = self.chunk_ends.get() else {
            return;
        };
        let mut prefix = self.prefix.load(Relaxed);
        while let Some(end) = ends.get(prefix as usize / CHUNK_BYTES).map(|end| end.load(Relaxed))
            && end > prefix
        {
            prefix = end;
        }
        self.prefix.fetch_max(prefix, Relaxed);
    }
}
