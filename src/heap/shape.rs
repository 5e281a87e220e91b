//! Shapes: the keys that a family of dicts has in common.
//!
//! A shape is a count, then an 8-byte digest of each key (its first seven bytes and its length),
//! then where each key's text ends, then the text. A digest decides a short key in one comparison.
//! With the text in one piece, listing the keys takes one check of it and follows no pointer.

use super::block::{BlockKind, SHORT_HEADER_BYTES, short_size};
use super::space::Space;
use super::value::Place;
use super::word::{WORD_BYTES, Word};

/// A dict with more keys than this is a map.
pub(super) const MAX_SHAPE_KEYS: usize = 128;
/// So is one whose keys are longer than this, all together.
pub(super) const MAX_SHAPE_TEXT_BYTES: usize = 16 << 10;
const DIGEST_BYTES: usize = 8;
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

    /// Whether what its digest leaves out is as in `slot` of a shape.
    #[inline(always)]
    pub(super) fn is_rest_in(self, space: &Space, shape: Word, slot: usize) -> bool {
        self.text.len() <= DIGESTED_BYTES || has_long_key(space, shape, slot, self.text)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Shape<'h> {
    digests: &'h [[u8; DIGEST_BYTES]],
    /// The ends, then the text.
    pub(super) keys: &'h [u8],
}

impl<'h> Shape<'h> {
    #[inline(always)]
    pub(super) fn at(space: &'h Space, pointer: Word) -> Option<Self> {
        let block = space.follow(pointer).filter(|block| block.kind == BlockKind::SHAPE)?;
        let (&len, rest) = block.payload.split_first()?;
        let (digests, keys) = rest.split_at_checked(usize::from(len) * DIGEST_BYTES)?;
        Some(Self { digests: digests.as_chunks().0, keys })
    }

    /// The payload for at most [`MAX_SHAPE_KEYS`] keys.
    pub(super) fn payload(keys: &[&[u8]]) -> Vec<u8> {
        let mut payload = vec![keys.len() as u8];
        let mut end = 0;
        payload.extend(keys.iter().flat_map(|key| Key::new(key).digest.to_le_bytes()));
        for key in keys {
            end += key.len() as u16;
            payload.extend(end.to_le_bytes());
        }
        for key in keys.iter() {
            payload.extend_from_slice(key);
        }
        payload
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.digests.len()
    }

    #[inline]
    pub(super) fn key(&self, slot: usize) -> Option<&'h [u8]> {
        let (ends, text) = self.keys.split_at_checked(2 * self.len())?;
        let end =
            |slot| Some(usize::from(u16::from_le_bytes(*ends.as_chunks().0.get::<usize>(slot)?)));
        text.get(slot.checked_sub(1).map_or(Some(0), end)?..end(slot)?)
    }

    #[inline(always)]
    pub(super) fn slot_of(&self, key: Key<'_>) -> Option<usize> {
        (0..self.len()).find(|&slot| {
            u64::from_le_bytes(self.digests[slot]) == key.digest
                && (key.text.len() <= DIGESTED_BYTES || self.key(slot) == Some(key.text))
        })
    }
}

/// The value in `slot`, if `dict` has a shape with `key` there.
///
/// Random reads overlap their waits for memory only if each is short, so this reads the four
/// things that it needs and parses no block. `None` means only that the long way must be taken.
#[inline(always)]
pub(super) fn value_if_at(space: &Space, dict: Word, slot: usize, key: Key<'_>) -> Option<Place> {
    let (header, shape_word) = start_of_dict(space, dict)?;
    short_size(header, BlockKind::DICT).filter(|&size| (2 + slot) * WORD_BYTES <= size)?;
    let shape = space.bytes_from(shape_word.target()?);
    let digest_byte = SHORT_HEADER_BYTES + 1 + slot * DIGEST_BYTES;
    let shape = shape.get(..digest_byte + DIGEST_BYTES)?;
    short_size(*shape.first_chunk()?, BlockKind::SHAPE)?;
    let is_there = u64::from_le_bytes(*shape.last_chunk()?) == key.digest
        && key.is_rest_in(space, shape_word, slot);
    value_in_slot(space, dict, slot).filter(|_| is_there)
}

#[inline(never)]
fn has_long_key(space: &Space, shape: Word, slot: usize, text: &[u8]) -> bool {
    Shape::at(space, shape).and_then(|shape| shape.key(slot)) == Some(text)
}

/// The header and the shape, if `dict` has those. Dicts of a heap that start alike have the same keys.
#[inline(always)]
pub(super) fn start_of_dict(space: &Space, dict: Word) -> Option<([u8; SHORT_HEADER_BYTES], Word)> {
    let at = dict.target()?;
    let &[low, high, ref shape @ ..] = space.bytes_at::<{ SHORT_HEADER_BYTES + WORD_BYTES }>(at)?;
    Some(([low, high], Word::load(*shape, at + SHORT_HEADER_BYTES)))
}

/// For a dict that is known to have a short header and that slot.
#[inline(always)]
pub(super) fn value_in_slot(space: &Space, dict: Word, slot: usize) -> Option<Place> {
    let at = dict.target()? + (SHORT_HEADER_BYTES + (1 + slot) * WORD_BYTES);
    Some(Place::new(at, Word::load(*space.bytes_at(at)?, at)))
}
