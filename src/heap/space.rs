//! The bytes of a heap: a frozen part that never changes, then a tail that grows.
//!
//! In a store the frozen part is mapped from the file and the tail is what the open transaction
//! has added. No block lies in both.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::block::{Block, BlockKind};
use super::word::{Offset, Word};
use crate::error::Result;

#[derive(Default)]
pub(crate) struct Space {
    frozen: Bytes,
    pub(super) tail: Vec<u8>,
    /// Present if the frozen part is mapped from a file.
    mapped: Option<Arc<dyn MappedBytes>>,
    /// Present in place of `frozen`, if that part can be read only in pieces.
    partial: Option<Box<dyn PartialBytes>>,
    /// The length of the frozen part, even where `frozen` is empty because it is not all in memory.
    tail_start: usize,
}

/// Frozen bytes that lie in a file, where damage can reach them after they have been verified.
pub(crate) trait MappedBytes: Send + Sync {
    /// Checks some bytes against their checksum, whether or not that has been done before.
    fn verify_afresh(&self, range: Range<usize>) -> Result<()>;
}

/// The bytes of a heap that are put in memory piece by piece, so that no slice may cover all of them yet.
pub(crate) trait PartialBytes: Send + Sync {
    /// The bytes from `at` on, as far as they are in memory.
    fn bytes_from(&self, at: usize) -> &[u8];
}

pub(super) static NO_SPACE: Space = Space::after(0);

impl Space {
    pub(crate) fn new(frozen: Bytes) -> Self {
        let len = frozen.len();
        Self { frozen, ..Self::after(len) }
    }

    /// A heap whose frozen part has `len` bytes, none of which can be read.
    pub(crate) const fn after(len: usize) -> Self {
        Self {
            frozen: Bytes::new(),
            tail: Vec::new(),
            mapped: None,
            partial: None,
            tail_start: len,
        }
    }

    pub(crate) fn mapped(frozen: Bytes, mapped: Arc<dyn MappedBytes>) -> Self {
        Self { mapped: Some(mapped), ..Self::new(frozen) }
    }

    /// A byte that is not in memory yet reads as if it lay past the end.
    pub(crate) fn partial(len: usize, partial: Box<dyn PartialBytes>) -> Self {
        Self { partial: Some(partial), ..Self::after(len) }
    }

    /// A heap with the same frozen part and no tail, unless this one can be read only in pieces.
    pub(crate) fn share_frozen(&self) -> Option<Self> {
        let shared = || Self { mapped: self.mapped.clone(), ..Self::new(self.frozen.clone()) };
        self.partial.is_none().then(shared)
    }

    pub(super) fn mapped_bytes(&self) -> Option<&Arc<dyn MappedBytes>> {
        self.mapped.as_ref()
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.tail_start + self.tail.len()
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
        match at.index().checked_sub(self.tail_start) {
            Some(start) => self.tail.get(start..).unwrap_or_default(),
            None => self.partial_bytes_from(at),
        }
    }

    #[cold]
    fn partial_bytes_from(&self, at: Offset) -> &[u8] {
        self.partial.as_ref().map_or(&[], |partial| partial.bytes_from(at.index()))
    }

    #[inline(always)]
    pub(super) fn bytes_at<const LEN: usize>(&self, at: Offset) -> Option<&[u8; LEN]> {
        match self.frozen.get(at.index()..at.index() + LEN) {
            Some(bytes) => bytes.first_chunk(),
            None => self.bytes_from(at).first_chunk(),
        }
    }

    #[inline(always)]
    pub(crate) fn block(&self, at: Offset) -> Option<Block<'_>> {
        Block::parse(self.bytes_from(at), at)
    }

    /// Whether any of its blocks is of this kind. It reads them all.
    pub(crate) fn has_block_of(&self, kind: BlockKind) -> bool {
        std::iter::successors(self.block(Offset(0)), |block| self.block(block.end()))
            .any(|block| block.kind == kind)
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
        &mut self.tail[at.index() - self.tail_start..]
    }

    /// Adds a copy of `len` of the heap's own bytes.
    #[inline]
    pub(super) fn repeat(&mut self, at: Offset, len: usize) {
        match at.index().checked_sub(self.tail_start) {
            None => self.tail.extend_from_slice(&self.frozen[at.index()..][..len]),
            Some(start) => self.tail.extend_from_within(start..start + len),
        }
    }

    pub(super) fn truncate(&mut self, end: Offset) {
        self.tail.truncate(end.index() - self.tail_start);
    }
}

impl fmt::Debug for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Space").field("len", &self.len()).finish_non_exhaustive()
    }
}
