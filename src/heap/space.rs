//! The bytes of a heap: a frozen part that never changes, then a tail that grows.
//!
//! In a store the frozen part is mapped from the file and the tail is what the open transaction
//! has added. No block lies in both.

use bytes::Bytes;

use super::block::Block;
use super::word::{Offset, Word};

#[derive(Debug, Default)]
pub(crate) struct Space {
    frozen: Bytes,
    pub(super) tail: Vec<u8>,
}

pub(super) static NO_SPACE: Space = Space { frozen: Bytes::new(), tail: Vec::new() };

impl Space {
    pub(crate) fn new(frozen: Bytes) -> Self {
        Self { frozen, tail: Vec::new() }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.frozen.len() + self.tail.len()
    }

    #[inline]
    pub(crate) fn end(&self) -> Offset {
        Offset(self.len() as u32)
    }

    #[inline]
    pub(crate) fn frozen(&self) -> &[u8] {
        &self.frozen
    }

    pub(crate) fn tail(&self) -> &[u8] {
        &self.tail
    }

    /// The bytes from `at` to the end of the part that it lies in. Empty past the heap's end.
    #[inline(always)]
    pub(crate) fn bytes_from(&self, at: Offset) -> &[u8] {
        if at.index() < self.frozen.len() {
            return &self.frozen[at.index()..];
        }
        self.tail.get(at.index() - self.frozen.len()..).unwrap_or_default()
    }

    #[inline(always)]
    pub(super) fn bytes_at<const LEN: usize>(&self, at: Offset) -> Option<&[u8; LEN]> {
        match self.frozen.get(at.index()..at.index() + LEN) {
            Some(bytes) => bytes.first_chunk(),
            None => self.tail.get(at.index().checked_sub(self.frozen.len())?..)?.first_chunk(),
        }
    }

    #[inline(always)]
    pub(crate) fn block(&self, at: Offset) -> Option<Block<'_>> {
        Block::parse(self.bytes_from(at), at)
    }

    /// The block that `word` points at.
    #[inline(always)]
    pub(crate) fn follow(&self, word: Word) -> Option<Block<'_>> {
        self.block(word.target()?)
    }

    #[inline(always)]
    pub(crate) fn word(&self, at: Offset) -> Word {
        self.bytes_at(at).map_or(Word::INVALID, |bytes| Word::load(*bytes, at))
    }

    /// The bytes from `at`, which must lie in the tail, to the end.
    #[inline]
    pub(super) fn tail_from(&mut self, at: Offset) -> &mut [u8] {
        &mut self.tail[at.index() - self.frozen.len()..]
    }

    /// Adds a copy of `len` of the heap's own bytes.
    #[inline]
    pub(super) fn repeat(&mut self, at: Offset, len: usize) {
        match at.index().checked_sub(self.frozen.len()) {
            None => self.tail.extend_from_slice(&self.frozen[at.index()..][..len]),
            Some(start) => self.tail.extend_from_within(start..start + len),
        }
    }

    pub(super) fn truncate(&mut self, end: Offset) {
        self.tail.truncate(end.index() - self.frozen.len());
    }
}
