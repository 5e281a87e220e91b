//! Blocks: a header that gives a kind and an exact size, then that many bytes.
//!
//! The header is a `u16`, the size above a 5-bit kind. The largest size means that the real one
//! follows as a `u32`. A block that holds words has them first, which is all the collector needs.
//! Only a packed record has others, which its layout finds.

use super::space::Space;
use super::word::{Offset, WORD_BYTES, Word};

const KIND_BITS: u32 = 5;
const LONG_SIZE: usize = (1 << (16 - KIND_BITS)) - 1;
pub(crate) const SHORT_HEADER_BYTES: usize = 2;
pub(crate) const LONG_HEADER_BYTES: usize = 6;

/// Kind 0 is never written, so that zeroed bytes read as invalid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BlockKind(pub(super) u8);

impl BlockKind {
    pub(crate) const STRING: Self = Self(1);
    pub(crate) const SYMBOL: Self = Self(2);
    pub(crate) const BLOB: Self = Self(3);
    pub(crate) const INT: Self = Self(4);
    pub(crate) const NUMBER_TEXT: Self = Self(5);
    pub(crate) const F32: Self = Self(6);
    pub(crate) const F64: Self = Self(7);
    pub(crate) const LINK: Self = Self(8);
    pub(crate) const WEAK_LINK: Self = Self(9);
    pub(crate) const LONG_BLOB: Self = Self(10);
    pub(crate) const DICT: Self = Self(11);
    pub(crate) const MAP: Self = Self(12);
    pub(crate) const SEGMENTED_MAP: Self = Self(13);
    pub(crate) const PAIRS: Self = Self(14);
    pub(crate) const ARRAY: Self = Self(15);
    /// The first of seven, in the order of the element kinds.
    pub(crate) const PACKED_U8: Self = Self(16);
    pub(crate) const HOLEY: Self = Self(23);
    pub(crate) const SEGMENTS: Self = Self(24);
    pub(crate) const SHAPE: Self = Self(25);
    pub(crate) const INTERNED: Self = Self(26);
    pub(crate) const RECORD: Self = Self(27);
    pub(crate) const LAYOUT: Self = Self(28);
    /// Belongs to the heap's owner, such as a page's object table.
    pub(crate) const OWNER: Self = Self(31);

    #[inline]
    pub(crate) fn is_dict(self) -> bool {
        (Self::DICT.0..=Self::SEGMENTED_MAP.0).contains(&self.0) || self == Self::RECORD
    }

    /// Whether a value can point at a block of this kind.
    #[inline]
    pub(crate) fn is_value(self) -> bool {
        (Self::STRING.0..=Self::SEGMENTS.0).contains(&self.0) || self == Self::RECORD
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Block<'h> {
    pub(crate) kind: BlockKind,
    /// Where the payload starts.
    pub(crate) at: Offset,
    pub(crate) payload: &'h [u8],
}

/// What the first bytes of a block say.
#[derive(Clone, Copy)]
pub(crate) struct BlockHeader {
    kind: BlockKind,
    /// Where the payload starts.
    pub(crate) at: Offset,
    pub(crate) payload_len: usize,
}

impl BlockHeader {
    /// Reads the header that `bytes`, which lie at `at`, start with, and gives the bytes after it.
    #[inline(always)]
    pub(super) fn parse(bytes: &[u8], at: Offset) -> Option<(Self, &[u8])> {
        let (header, rest) = bytes.split_first_chunk()?;
        let header = u16::from_le_bytes(*header);
        let kind = BlockKind(header as u8 & ((1 << KIND_BITS) - 1));
        let size = usize::from(header >> KIND_BITS);
        if size < LONG_SIZE {
            return Some((Self { kind, at: at + SHORT_HEADER_BYTES, payload_len: size }, rest));
        }
        let (size, rest) = rest.split_first_chunk()?;
        let payload_len = u32::from_le_bytes(*size) as usize;
        Some((Self { kind, at: at + LONG_HEADER_BYTES, payload_len }, rest))
    }

    /// The block as if its payload ended after at most `len` bytes.
    pub(crate) fn start_of_block(self, space: &Space, len: usize) -> Option<Block<'_>> {
        let payload = space.bytes_from(self.at).get(..len.min(self.payload_len))?;
        Some(Block { kind: self.kind, at: self.at, payload })
    }
}

impl<'h> Block<'h> {
    /// Reads the block that `bytes`, which lie at `at`, start with.
    #[inline(always)]
    pub(crate) fn parse(bytes: &'h [u8], at: Offset) -> Option<Self> {
        let (BlockHeader { kind, at, payload_len }, rest) = BlockHeader::parse(bytes, at)?;
        Some(Self { kind, at, payload: rest.get(..payload_len)? })
    }

    #[inline]
    pub(crate) fn end(&self) -> Offset {
        self.at + self.payload.len()
    }

    /// The size with the header.
    #[inline]
    pub(crate) fn total_bytes(&self) -> usize {
        header_bytes(self.payload.len()) + self.payload.len()
    }

    /// The word that starts `byte` bytes into the payload.
    #[inline]
    pub(crate) fn word_at(&self, byte: usize) -> Option<Word> {
        Some(Word::load(*self.payload.get(byte..)?.first_chunk()?, self.at + byte))
    }

    #[inline]
    pub(crate) fn u32_at(&self, byte: usize) -> Option<u32> {
        Some(u32::from_le_bytes(*self.payload.get(byte..)?.first_chunk()?))
    }

    #[inline]
    pub(crate) fn u64_at(&self, byte: usize) -> Option<u64> {
        Some(u64::from_le_bytes(*self.payload.get(byte..)?.first_chunk()?))
    }

    /// How many words the payload starts with.
    #[inline]
    pub(crate) fn word_count(&self) -> usize {
        let bytes = self.payload.len();
        match self.kind {
            BlockKind::DICT
            | BlockKind::ARRAY
            | BlockKind::SEGMENTED_MAP
            | BlockKind::PAIRS
            | BlockKind::INTERNED => bytes / WORD_BYTES,
            BlockKind::MAP => 2 * super::map::len_of_payload(bytes),
            BlockKind::SEGMENTS => bytes / super::array::SEGMENT_BYTES,
            BlockKind::RECORD => usize::from(bytes >= WORD_BYTES),
            _ => 0,
        }
    }

    /// The words that the payload starts with.
    #[inline]
    pub(crate) fn words(&self) -> impl ExactSizeIterator<Item = Word> + use<'h> {
        let at = self.at;
        let words = &self.payload.as_chunks().0[..self.word_count()];
        words.iter().enumerate().map(move |(i, bytes)| Word::load(*bytes, at + i * WORD_BYTES))
    }
}

/// The size in `header`, if that is a short one of this `kind`.
#[inline]
pub(super) fn short_size(header: [u8; SHORT_HEADER_BYTES], kind: BlockKind) -> Option<usize> {
    // Any other kind leaves bits that rotate to the top.
    let size = (u16::from_le_bytes(header) ^ u16::from(kind.0)).rotate_right(KIND_BITS);
    Some(usize::from(size)).filter(|&size| size < LONG_SIZE)
}

#[inline]
pub(crate) fn header_bytes(payload_bytes: usize) -> usize {
    if payload_bytes < LONG_SIZE { SHORT_HEADER_BYTES } else { LONG_HEADER_BYTES }
}

#[inline]
pub(super) fn write_header(kind: BlockKind, payload_bytes: usize, out: &mut Vec<u8>) {
    let size = payload_bytes.min(LONG_SIZE);
    out.extend_from_slice(&((size as u16) << KIND_BITS | u16::from(kind.0)).to_le_bytes());
    if size == LONG_SIZE {
        out.extend_from_slice(&(payload_bytes as u32).to_le_bytes());
    }
}
