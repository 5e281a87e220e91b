//! Shapes: the keys that a family of dicts has in common.
//!
//! A shape lists a pointer to a symbol for each key, then an 8-byte digest of each: its first
//! seven bytes and its length. A digest settles a short key in one comparison, and rules out
//! nearly every long one without visiting its symbol.

use super::block::{Block, BlockKind};
use super::space::Space;
use super::word::{WORD_BYTES, Word};

/// A dict with more keys than this is a map.
pub(super) const MAX_SHAPE_KEYS: usize = 128;
/// So is one whose keys are longer than this, all together.
pub(super) const MAX_SHAPE_TEXT_BYTES: usize = 16 << 10;
pub(super) const KEY_BYTES: usize = WORD_BYTES + 8;
const DIGESTED_BYTES: usize = 7;

/// A key, ready to be looked up.
#[derive(Clone, Copy)]
pub(super) struct Key<'k> {
    pub(super) text: &'k [u8],
    pub(super) digest: u64,
}

impl<'k> Key<'k> {
    #[inline(always)]
    pub(super) fn new(text: &'k [u8]) -> Self {
        let start = if let Some(first) = text.first_chunk() {
            u64::from_le_bytes(*first) << 8 >> 8
        } else if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
            let last = u64::from(u32::from_le_bytes(*last)) << (8 * (text.len() - 4));
            u64::from(u32::from_le_bytes(*first)) | last
        } else {
            text.iter().rfold(0, |start, &byte| start << 8 | u64::from(byte))
        };
        Self { text, digest: start | (text.len().min(255) as u64) << 56 }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Shape<'h> {
    block: Block<'h>,
    digests: &'h [[u8; 8]],
}

impl<'h> Shape<'h> {
    #[inline(always)]
    pub(super) fn at(space: &'h Space, pointer: Word) -> Option<Self> {
        let block = space.follow(pointer).filter(|block| block.kind == BlockKind::SHAPE)?;
        let len = block.payload.len() / KEY_BYTES;
        Some(Self { block, digests: block.payload[len * WORD_BYTES..].as_chunks().0 })
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.digests.len()
    }

    #[inline]
    pub(super) fn key(&self, space: &'h Space, slot: usize) -> Option<&'h [u8]> {
        let symbol = space.follow(self.block.word_at(slot * WORD_BYTES)?)?;
        (symbol.kind == BlockKind::SYMBOL).then_some(symbol.payload)
    }

    #[inline(always)]
    pub(super) fn has_at(&self, space: &'h Space, slot: usize, key: Key<'_>) -> bool {
        self.digests.get(slot).is_some_and(|digest| u64::from_le_bytes(*digest) == key.digest)
            && (key.text.len() <= DIGESTED_BYTES || self.key(space, slot) == Some(key.text))
    }

    #[inline(always)]
    pub(super) fn slot_of(&self, space: &'h Space, key: Key<'_>) -> Option<usize> {
        (0..self.len()).find(|&slot| self.has_at(space, slot, key))
    }
}
