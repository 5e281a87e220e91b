//! The stored bytes that have been copied, and that are to be verified again before the copy is stored.
//!
//! A process verifies a byte once, but the file can be damaged at any time afterwards. A copy of such a byte
//! would get a fresh checksum, and nothing could tell it from sound data. So whatever copies notes what it has
//! read, and each subchunk that was read is verified once more before the copy goes to the file.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use foldhash::HashMap;
use smolsoup_storage::{CHUNK_BYTES, SUBCHUNK_BYTES, SUBCHUNKS};

use super::layout::WINDOW_BYTES;
use super::space::{MappedBytes, Space};
use super::value::{Place, Value};
use super::walk::verify_reach;
use crate::error::Result;

/// The chunks of one mapped heap that have been copied from.
pub(super) struct CopiedChunks {
    mapped: Arc<dyn MappedBytes>,
    /// For each chunk, a bit for each of its subchunks. Atomic only so that one can be noted while values are borrowed from the heap.
    copied: Box<[AtomicU16]>,
}

/// The same for any number of heaps.
#[derive(Default)]
pub(crate) struct Originals {
    /// By the address of the heap's bytes, which stays theirs while they are held here.
    heaps: HashMap<usize, CopiedChunks>,
}

impl CopiedChunks {
    /// `None` for a heap that is in memory, which damage to the file cannot reach.
    pub(super) fn of(space: &Space) -> Option<Self> {
        let mapped = space.mapped_bytes()?.clone();
        let chunks = 0..space.frozen().len().div_ceil(CHUNK_BYTES);
        Some(Self { mapped, copied: chunks.map(|_| AtomicU16::new(0)).collect() })
    }

    /// Offsets past the frozen part mean nothing.
    #[inline]
    pub(super) fn note(&self, range: Range<usize>) {
        let end = range.end.div_ceil(SUBCHUNK_BYTES).min(self.copied.len() * SUBCHUNKS);
        for subchunk in range.start / SUBCHUNK_BYTES..end {
            let bits = &self.copied[subchunk / SUBCHUNKS];
            let bit = 1 << (subchunk % SUBCHUNKS);
            if bits.load(Relaxed) & bit == 0 {
                bits.fetch_or(bit, Relaxed);
            }
        }
    }

    /// Notes all that can be read of the value at `root`.
    pub(super) fn note_value(&self, space: &Space, root: Place) -> Result<()> {
        verify_reach(space, root, |range| {
            self.note(range);
            Ok(())
        })
    }

    pub(super) fn verify(&self) -> Result<()> {
        for (chunk, bits) in self.copied.iter().enumerate() {
            let bits = bits.load(Relaxed);
            if let Some(last) = bits.checked_ilog2() {
                let start_of = |subchunk| chunk * CHUNK_BYTES + subchunk as usize * SUBCHUNK_BYTES;
                self.mapped.verify_afresh(start_of(bits.trailing_zeros())..start_of(last + 1))?;
            }
        }
        Ok(())
    }
}

impl Originals {
    /// Notes a value that is being copied out of its heap.
    pub(crate) fn note(&mut self, value: Value<'_>) -> Result<()> {
        let space = value.scope.space;
        let Some(mapped) = space.mapped_bytes() else { return Ok(()) };
        let chunks = self.heaps.entry(Arc::as_ptr(mapped).addr());
        let chunks = chunks.or_insert_with(|| CopiedChunks::of(space).expect("it is mapped"));
        // A small value lies in the word that leads to it, or in its record.
        let at = value.place.at().index();
        let inline_text = value.text_bytes().filter(|_| value.place.word().is_inline());
        chunks.note(at..at + WINDOW_BYTES + inline_text.map_or(0, <[u8]>::len));
        chunks.note_value(space, value.place)
    }

    pub(crate) fn verify(&self) -> Result<()> {
        self.heaps.values().try_for_each(CopiedChunks::verify)
    }
}
