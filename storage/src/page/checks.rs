//! Checking a page's bytes against the checksums in the directory.

use std::ops::Range;

use super::Page;
use crate::format::frame;
use crate::{CHUNK_BYTES, Error, Result};

impl Page {
    /// Checks the chunks that cover a range of the body, unless that has been done.
    #[inline]
    pub fn verify(&self, body_range: Range<usize>) -> Result<()> {
        let end = body_range.end.min(self.body_len());
        if self.verified().covers_prefix(end) || body_range.start >= end {
            return Ok(());
        }
        self.verify_chunks(body_range.start / CHUNK_BYTES..end.div_ceil(CHUNK_BYTES))
    }

    /// Checks the whole body, unless that has been done.
    pub fn verify_all(&self) -> Result<()> {
        self.verify(0..self.body_len())?;
        // Threads that verified neighbouring chunks at once may each have missed the other's.
        self.verified().extend_prefix();
        Ok(())
    }

    /// Whether the whole body has been verified, or was written by this process.
    #[inline]
    pub fn is_verified(&self) -> bool {
        self.verified().covers_prefix(self.body_len())
    }

    /// Checks everything afresh and returns the damaged ranges of the body.
    ///
    /// A damaged page header, which harms no read, is reported as the empty range `0..0`.
    pub fn recheck(&self) -> Vec<Range<usize>> {
        self.damage_from(0)
    }

    /// Refuses a page that came into this process by a fork. Nothing keeps its bytes as they were.
    pub fn require_own_process(&self) -> Result<()> {
        self.space().file().require_own_process()
    }

    /// Like [`verify_all`](Self::verify_all), but trusts nothing that was found earlier.
    pub fn verify_afresh(&self) -> Result<()> {
        let damaged = (0..self.entry().checksums.len()).find(|&chunk| !self.chunk_is_sound(chunk));
        damaged.map_or(Ok(()), |chunk| Err(self.damaged(self.chunk_range(chunk))))
    }

    /// The damaged ranges from the chunk of `body_offset` on. At 0 the header is checked too.
    pub(crate) fn damage_from(&self, body_offset: usize) -> Vec<Range<usize>> {
        let header = (body_offset == 0 && !self.header_is_sound()).then_some(0..0);
        let chunks = (body_offset / CHUNK_BYTES..self.entry().checksums.len())
            .filter(|&chunk| !self.chunk_is_sound(chunk))
            .map(|chunk| self.chunk_range(chunk));
        header.into_iter().chain(chunks).collect()
    }

    fn verify_chunks(&self, chunks: Range<usize>) -> Result<()> {
        for chunk in chunks {
            let range = self.chunk_range(chunk);
            if self.verified().covers_chunk_up_to(range.end) {
                continue;
            }
            if !self.chunk_is_sound(chunk) {
                return Err(self.damaged(range));
            }
            self.verified().insert(range);
        }
        Ok(())
    }

    fn chunk_range(&self, chunk: usize) -> Range<usize> {
        chunk * CHUNK_BYTES..self.body_len().min((chunk + 1) * CHUNK_BYTES)
    }

    fn chunk_is_sound(&self, chunk: usize) -> bool {
        crc32fast::hash(&self.body()[self.chunk_range(chunk)]) == self.entry().checksums[chunk]
    }

    fn header_is_sound(&self) -> bool {
        let header =
            &self.header_and_body()[..(self.entry().body_start() - self.extent().start()) as usize];
        frame::is_header_of(header, self.space().header().store_id, self.entry())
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
