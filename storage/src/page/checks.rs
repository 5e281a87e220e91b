//! Checking a page's bytes against the checksums in the directory.

use std::ops::Range;

use super::Page;
use crate::format::frame;
use crate::{CHUNK_BYTES, Error, Result, SUBCHUNK_BYTES};

/// A longer range is verified by its chunks.
const SHORT_RANGE_BYTES: usize = 2 * SUBCHUNK_BYTES;

impl Page {
    /// Checks the chunks that cover a range of the stored body, unless that has been done.
    #[inline]
    pub(crate) fn verify_stored(&self, range: Range<usize>) -> Result<()> {
        if self.verified().covers_prefix(range.end) || range.is_empty() {
            return Ok(());
        }
        self.unverified_chunks(&range).try_for_each(|chunk| self.verify_in_chunk(chunk, &range))
    }

    fn unverified_chunks(&self, range: &Range<usize>) -> impl Iterator<Item = usize> + use<'_> {
        chunks_of(range)
            .filter(|&chunk| !self.verified().covers_chunk_up_to(self.chunk_range(chunk).end))
    }

    /// The same, with as little fetched from the disk as will do.
    pub(super) fn verify_stored_scattered(&self, range: Range<usize>) -> Result<()> {
        let mut unverified = self.unverified_chunks(&range).peekable();
        if range.is_empty()
            || unverified.peek().is_none()
            || range.len() <= SHORT_RANGE_BYTES && self.has_verified_subchunks(range.clone())
        {
            return Ok(());
        }
        for chunk in unverified {
            self.fetch(self.chunk_range(chunk));
        }
        self.verify_stored(range)
    }

    /// Starts to read a range of the stored body from the disk, and nothing around it.
    pub(super) fn fetch(&self, range: Range<usize>) {
        let start = self.entry().body_start();
        self.0.placement.extent.will_need(start + range.start as u64..start + range.end as u64);
    }

    pub(crate) fn verify_all_stored(&self) -> Result<()> {
        self.verify_stored(0..self.stored_len())?;
        // Threads that verified neighbouring chunks at once may each have missed the other's.
        self.verified().extend_prefix();
        Ok(())
    }

    /// Refuses a page that came into this process by a fork. Nothing keeps its bytes as they were.
    pub fn require_own_process(&self) -> Result<()> {
        self.space().file().require_own_process()
    }

    /// Checks the whole stored body, and trusts nothing that was found earlier.
    pub fn verify_afresh(&self) -> Result<()> {
        self.verify_stored_afresh(0..self.stored_len())
    }

    /// The same for a range of the stored body.
    pub fn verify_stored_afresh(&self, range: Range<usize>) -> Result<()> {
        if range.is_empty()
            || range.len() <= SHORT_RANGE_BYTES && self.has_sound_subchunks(range.clone())
        {
            return Ok(());
        }
        let range = range.start..range.end.min(self.stored_len());
        chunks_of(&range).try_for_each(|chunk| self.verify_in_chunk(chunk, &range))
    }

    /// The damaged ranges from the chunk of `body_offset` on. At 0 the header is checked too.
    pub(crate) fn damage_from(&self, body_offset: usize) -> Vec<Range<usize>> {
        let header = (body_offset == 0 && !self.header_is_sound()).then_some(0..0);
        let chunks = (body_offset / CHUNK_BYTES..self.entry().checksums.len())
            .flat_map(|chunk| self.damage_in(chunk));
        header.into_iter().chain(chunks).collect()
    }

    /// Checks a chunk, and refuses it if its damage reaches into `range`.
    fn verify_in_chunk(&self, chunk: usize, range: &Range<usize>) -> Result<()> {
        let damage = self.damage_in(chunk);
        if damage.is_empty() {
            self.verified().insert(self.chunk_range(chunk));
        }
        let met = damage.into_iter().find(|own| own.start < range.end && range.start < own.end);
        met.map_or(Ok(()), |damage| Err(self.damaged(damage)))
    }

    /// Nothing if the chunk is sound. Otherwise its damaged subchunks if they can be told, or else all of it.
    fn damage_in(&self, chunk: usize) -> Vec<Range<usize>> {
        let range = self.chunk_range(chunk);
        if crc32fast::hash(&self.stored_body()[range.clone()]) == self.entry().checksums[chunk] {
            return Vec::new();
        }
        self.damaged_subchunks(chunk)
            .filter(|damage| !damage.is_empty())
            .unwrap_or_else(|| vec![range])
    }

    fn chunk_range(&self, chunk: usize) -> Range<usize> {
        chunk * CHUNK_BYTES..self.stored_len().min((chunk + 1) * CHUNK_BYTES)
    }

    fn header_is_sound(&self) -> bool {
        let header =
            &self.header_and_body()[..(self.entry().body_start() - self.extent().start()) as usize];
        frame::is_header_of(
            header,
            self.space().header().store_id,
            self.entry(),
            self.space().file().cipher(),
        )
    }

    pub(super) fn damaged(&self, body_range: Range<usize>) -> Error {
        let start = self.entry().body_start();
        Error::DamagedPage {
            path: self.space().file().path().into(),
            owner: self.owner(),
            low: self.low().into(),
            file_range: start + body_range.start as u64..start + body_range.end as u64,
        }
    }
}

fn chunks_of(range: &Range<usize>) -> Range<usize> {
    range.start / CHUNK_BYTES..range.end.div_ceil(CHUNK_BYTES)
}
