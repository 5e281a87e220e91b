//! Layouts: where each field of a packed record lies, and in what representation.
//!
//! ```text
//!  a layout   | words_at | ends_at | sections_at | field 0 | field 1 | ...
//!
//!  a record   | layout | null bits | narrow words | numbers | words | ends | sections |
//!                                                           ^       ^      ^
//!                                                    words_at  ends_at  sections_at
//! ```
//!
//! Field 0 is the record's own dict. A dict's fields follow each other, and come after the dict. So one
//! layout serves a dict together with the dicts inside it.

use super::block::{BlockKind, SHORT_HEADER_BYTES, short_size};
use super::element::{ElementKind, HeapItem};
use super::shape::{Key, Shape};
use super::space::Space;
use super::word::{WORD_BYTES, Word};

/// With so many, a layout and its records always have short headers.
pub(super) const MAX_LAYOUT_FIELDS: usize = 113;
/// A section's end is one byte.
pub(super) const MAX_SECTIONS_BYTES: usize = 255;
/// Bits are read and written through a window of this size.
pub(super) const WINDOW_BYTES: usize = 8;

/// With that of its block.
const HEADER_BYTES: usize = SHORT_HEADER_BYTES + 6;
const FIELD_BYTES: usize = 18;
const REPRESENTATION_AT: usize = 14;

/// How a record holds one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Representation {
    /// A [`Narrow`] word, which starts at bit `at`.
    Narrow,
    /// A section of UTF-8, whose end is at byte `at`.
    Text,
    /// Any value, as the word at byte `at`.
    Word,
    /// The `width` fields from number `at` on. `base` points at their shape.
    Dict,
    /// A section of narrow words in whole bytes, whose end is at byte `at`.
    Array,
    /// A number of the element kind `width`, at byte `at`.
    Number,
}

/// Words that differ only in a few bits: `base + (n << shift)`, for any `n` of `width` bits.
///
/// That covers a boolean, a range of integers, decimals of one scale, references into one soup, and pointers to strings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Narrow {
    pub(super) base: u32,
    pub(super) width: u8,
    pub(super) shift: u8,
}

impl Narrow {
    /// The word for the low bits of `window`.
    #[inline(always)]
    pub(super) fn word(self, window: u64) -> Word {
        let n = window & !u64::MAX.wrapping_shl(self.width.into());
        Word::from_bits(self.base.wrapping_add((n as u32).wrapping_shl(self.shift.into())))
    }

    /// The bits that stand for `item`, if any do.
    #[inline(always)]
    pub(super) fn bits_of(self, item: HeapItem) -> Option<u32> {
        let word = match item {
            HeapItem::Word(word) => word,
            HeapItem::Int(n) => Word::int(n)?,
            HeapItem::F64(x) => Word::decimal_of(x, Word::from_bits(self.base).decimal_scale()?)?,
            HeapItem::F32(_) => return None,
        };
        let n = word.bits().wrapping_sub(self.base).wrapping_shr(self.shift.into());
        (self.word(n.into()) == word).then_some(n)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct FieldLayout {
    /// Of its key, as in a shape.
    pub(super) digest: u64,
    pub(super) representation: Representation,
    pub(super) at: u16,
    /// Which of the null bits says that it is null, counted from 1. With 0 it has none.
    pub(super) null_bit: u8,
    pub(super) narrow: Narrow,
}

impl FieldLayout {
    /// A field that is always null.
    pub(super) const NULL: Self = Self {
        digest: 0,
        representation: Representation::Narrow,
        at: 0,
        null_bit: 0,
        narrow: Narrow { base: Word::NULL.bits(), width: 0, shift: 0 },
    };

    /// Stands for a key that a dict lacks.
    pub(super) const ABSENT: Self =
        Self { narrow: Narrow { base: Word::ABSENT.bits(), width: 0, shift: 0 }, ..Self::NULL };

    #[inline(always)]
    fn decode(bytes: &[u8; FIELD_BYTES]) -> Option<Self> {
        let representation = match bytes[REPRESENTATION_AT] {
            0 => Representation::Narrow,
            1 => Representation::Text,
            2 => Representation::Word,
            3 => Representation::Dict,
            4 => Representation::Array,
            5 => Representation::Number,
            _ => return None,
        };
        Self::decode_as(bytes, representation)
    }

    #[inline(always)]
    fn decode_as(bytes: &[u8; FIELD_BYTES], representation: Representation) -> Option<Self> {
        let (digest, rest) = bytes.split_first_chunk()?;
        let (base, rest) = rest.split_first_chunk()?;
        let (at, rest) = rest.split_first_chunk()?;
        let &[_, null_bit, width, shift] = rest.first_chunk()?;
        Some(Self {
            digest: u64::from_le_bytes(*digest),
            representation,
            at: u16::from_le_bytes(*at),
            null_bit,
            narrow: Narrow { base: u32::from_le_bytes(*base), width, shift },
        })
    }

    fn encode(&self, out: &mut Vec<u8>) {
        let Narrow { base, width, shift } = self.narrow;
        out.extend(self.digest.to_le_bytes());
        out.extend(base.to_le_bytes());
        out.extend(self.at.to_le_bytes());
        out.extend([self.representation as u8, self.null_bit, width, shift]);
    }

    /// The byte of a record that has its null bit, and that bit.
    #[inline(always)]
    pub(super) fn null_flag(&self) -> Option<(usize, u8)> {
        let bit = usize::from(self.null_bit).checked_sub(1)?;
        Some((WORD_BYTES + bit / 8, 1 << (bit % 8)))
    }

    #[inline(always)]
    pub(super) fn as_dict(&self) -> Option<DictLayout> {
        (self.representation == Representation::Dict).then_some(DictLayout {
            shape: Word::from_bits(self.narrow.base),
            first: self.at,
            len: self.narrow.width,
        })
    }

    #[inline]
    pub(super) fn number_kind(&self) -> Option<ElementKind> {
        ElementKind::numbered(self.narrow.width)
    }

    /// Gives a narrow word or a number another value, if that fits. `record` has a window of room after the payload.
    #[inline(always)]
    pub(super) fn put(&self, item: HeapItem, record: &mut [u8]) -> Option<()> {
        if let Some((byte, bit)) = self.null_flag() {
            let flags = record.get_mut(byte)?;
            if item.is_null() {
                *flags |= bit;
                return Some(());
            }
            *flags &= !bit;
        }
        let at = usize::from(self.at);
        let (bit, width, bits) = match (self.representation, self.number_kind(), item) {
            (Representation::Narrow, ..) => {
                (at, self.narrow.width, self.narrow.bits_of(item)?.into())
            }
            (Representation::Number, Some(ElementKind::I64), HeapItem::Int(n)) => {
                (8 * at, 64, n as u64)
            }
            (Representation::Number, Some(ElementKind::F64), HeapItem::F64(x)) => {
                (8 * at, 64, x.to_bits())
            }
            (Representation::Number, Some(ElementKind::F32), HeapItem::F32(x)) => {
                (8 * at, 32, x.to_bits().into())
            }
            _ => return None,
        };
        let window: &mut [u8; WINDOW_BYTES] = record.get_mut(bit / 8..)?.first_chunk_mut()?;
        let mask = !u64::MAX.unbounded_shl(width.into()) << (bit % 8);
        *window = (u64::from_le_bytes(*window) & !mask | bits << (bit % 8)).to_le_bytes();
        Some(())
    }
}

/// The fields of one dict of a layout.
#[derive(Clone, Copy)]
pub(super) struct DictLayout {
    pub(super) shape: Word,
    first: u16,
    len: u8,
}

impl DictLayout {
    #[inline(always)]
    pub(super) fn len(self) -> usize {
        self.len.into()
    }

    /// The number in the layout of the field in `slot`.
    #[inline(always)]
    pub(super) fn number_of(self, slot: usize) -> usize {
        usize::from(self.first) + slot
    }
}

/// Where the parts of a record start in its payload.
#[derive(Clone, Copy, Default)]
pub(super) struct Parts {
    pub(super) words_at: usize,
    pub(super) ends_at: usize,
    pub(super) sections_at: usize,
}

/// A layout's block and whatever follows. Only [`is_sound`](Self::is_sound) looks at where it ends, which keeps reads short.
#[derive(Clone, Copy, Default)]
pub(super) struct Layout<'h>(&'h [u8]);

impl<'h> Layout<'h> {
    #[inline(always)]
    pub(super) fn at(space: &'h Space, pointer: Word) -> Option<Self> {
        let bytes = space.bytes_from(pointer.target()?);
        let start: &[u8; HEADER_BYTES + FIELD_BYTES] = bytes.first_chunk()?;
        short_size(*start.first_chunk()?, BlockKind::LAYOUT).map(|_| Self(bytes))
    }

    #[inline(always)]
    fn field_bytes(&self, number: usize) -> Option<&'h [u8; FIELD_BYTES]> {
        let start = HEADER_BYTES + number * FIELD_BYTES;
        self.0.get(start..start + FIELD_BYTES)?.first_chunk()
    }

    /// The fields of the record's own dict.
    #[inline(always)]
    pub(super) fn root(&self) -> Option<DictLayout> {
        let field = FieldLayout::decode_as(self.field_bytes(0)?, Representation::Dict)?;
        Some(DictLayout { first: 1, ..field.as_dict()? })
    }

    pub(super) fn payload(parts: Parts, fields: &[FieldLayout]) -> Vec<u8> {
        let mut payload = Vec::with_capacity(HEADER_BYTES + fields.len() * FIELD_BYTES);
        for start in [parts.words_at, parts.ends_at, parts.sections_at] {
            payload.extend((start as u16).to_le_bytes());
        }
        for field in fields {
            field.encode(&mut payload);
        }
        payload
    }

    #[inline(always)]
    pub(super) fn parts(&self) -> Parts {
        let header: &[u8; HEADER_BYTES] = self.0.first_chunk().unwrap_or(&[0; _]);
        let start = |part: usize| usize::from(u16::from_le_bytes(header.as_chunks().0[part]));
        Parts { words_at: start(1), ends_at: start(2), sections_at: start(3) }
    }

    #[inline(always)]
    pub(super) fn field(&self, number: usize) -> Option<FieldLayout> {
        FieldLayout::decode(self.field_bytes(number)?)
    }

    /// The field in `slot` of `dict`, if `key` is there.
    #[inline(always)]
    pub(super) fn field_if_at(
        &self,
        space: &Space,
        dict: DictLayout,
        slot: usize,
        key: Key<'_>,
    ) -> Option<FieldLayout> {
        let bytes = self.field_bytes(dict.number_of(slot)).filter(|_| slot < dict.len())?;
        let is_there = u64::from_le_bytes(*bytes.first_chunk()?) == key.digest
            && key.is_rest_in(space, dict.shape, slot);
        if is_there { FieldLayout::decode(bytes) } else { None }
    }

    /// The slot of `dict` that has `key`, and the field there.
    #[inline]
    pub(super) fn find(
        &self,
        space: &Space,
        dict: DictLayout,
        key: Key<'_>,
    ) -> Option<(usize, FieldLayout)> {
        let bytes = self.0.get(HEADER_BYTES + dict.number_of(0) * FIELD_BYTES..)?;
        let fields = bytes.as_chunks::<FIELD_BYTES>().0;
        for (slot, field) in fields[..dict.len().min(fields.len())].iter().enumerate() {
            if u64::from_le_bytes(*field.first_chunk()?) == key.digest
                && key.is_rest_in(space, dict.shape, slot)
            {
                return Some((slot, FieldLayout::decode(field)?));
            }
        }
        None
    }

    /// Whether the fields form a tree, have their shapes' keys, and lie in their own parts of a record.
    pub(super) fn is_sound(&self, space: &Space) -> bool {
        let Parts { words_at, ends_at, sections_at } = self.parts();
        let size = self.0.first_chunk().and_then(|&header| short_size(header, BlockKind::LAYOUT));
        let fields_bytes = (SHORT_HEADER_BYTES + size.unwrap_or(0)).saturating_sub(HEADER_BYTES);
        let len = fields_bytes / FIELD_BYTES;
        let mut has_parent = vec![false; len];
        let is_sound = |number: usize| {
            let field = self.field(number)?;
            let at = usize::from(field.at);
            let width = usize::from(field.narrow.width);
            let is_placed = match field.representation {
                Representation::Narrow => width <= 32 && at + width <= 8 * words_at,
                Representation::Number => at + (1 << field.number_kind()?.width_log2()) <= words_at,
                Representation::Word => {
                    (words_at..ends_at).contains(&at) && (at - words_at) % WORD_BYTES == 0
                }
                Representation::Text => (ends_at..sections_at).contains(&at),
                Representation::Array => {
                    (ends_at..sections_at).contains(&at) && matches!(width, 8 | 16 | 24 | 32)
                }
                Representation::Dict => {
                    let dict = field.as_dict()?;
                    let shape = Shape::at(space, dict.shape)?;
                    for slot in 0..shape.len() {
                        let key = Key::new(shape.key(slot)?);
                        self.field_if_at(space, dict, slot, key)?;
                        let is_shared = std::mem::replace(has_parent.get_mut(at + slot)?, true);
                        if is_shared || shape.slot_of(key) != Some(slot) {
                            return None;
                        }
                    }
                    at > number && dict.len() == shape.len()
                }
            };
            Some(is_placed && field.null_flag().is_none_or(|(byte, _)| byte < words_at))
        };
        (WORD_BYTES..=ends_at).contains(&words_at)
            && ends_at <= sections_at
            && (ends_at - words_at) % WORD_BYTES == 0
            && len > 0
            && self.field(0).is_some_and(|root| {
                (root.representation, root.at, root.null_bit) == (Representation::Dict, 1, 0)
            })
            && (0..len).map(is_sound).all(|verdict| verdict == Some(true))
    }
}
