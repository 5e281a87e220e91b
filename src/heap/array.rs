//! Reading arrays: of values, packed, holey, in segments, or inside a packed record.
//!
//! A segments block lists its children, then for each the number of elements up to its end. The
//! first three forms are the leaves of that tree, and a short array is a single leaf.

use std::fmt;
use std::ops::Range;

use super::block::{Block, BlockKind};
use super::element::ElementKind;
use super::layout::Narrow;
use super::record::{InlineArray, Record};
use super::value::{Place, Scope, Value};
use super::word::{Offset, WORD_BYTES, Word};

pub(super) const SEGMENT_BYTES: usize = WORD_BYTES + 4;
/// Far more than an array can need. It bounds the descent through malformed segments.
pub(super) const MAX_SEGMENT_DEPTH: usize = 16;
/// An element kind and a `u16` length.
pub(super) const HOLEY_HEADER_BYTES: usize = 3;

/// Values in order.
///
/// ```
/// use smolsoup::heap::Heap;
///
/// let heap = Heap::from_json("[1, 2.5, null]")?;
/// let array = heap.root().as_array().unwrap();
/// assert_eq!(array.len(), 3);
/// assert_eq!(array.get(0).as_i64(), Some(1));
/// assert_eq!(array.iter().filter_map(|n| n.as_f64()).sum::<f64>(), 3.5);
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Array<'h> {
    pub(super) scope: Scope<'h>,
    /// Inside a record it has that kind, and starts at the first element.
    pub(super) block: Block<'h>,
    len: usize,
    /// How the elements are read inside a record.
    narrow: Narrow,
}

#[derive(Clone, Copy)]
pub(super) struct Leaf<'h> {
    /// `None` if the elements are words.
    pub(super) packing: Option<ElementKind>,
    /// A bit for each element, set if it is not null. Empty unless the leaf is holey.
    pub(super) presence: &'h [u8],
    pub(super) data: &'h [u8],
    data_at: Offset,
    pub(super) len: usize,
}

impl<'h> Leaf<'h> {
    const EMPTY: Self =
        Self { packing: None, presence: &[], data: &[], data_at: Offset(0), len: 0 };

    #[inline(always)]
    pub(super) fn new(block: Block<'h>) -> Option<Self> {
        if block.kind == BlockKind::HOLEY {
            return Self::holey(block);
        }
        let packing = ElementKind::of_block(block.kind);
        let width_log2 = match packing {
            Some(kind) => kind.width_log2(),
            None if block.kind == BlockKind::ARRAY => WORD_BYTES.ilog2(),
            None => return None,
        };
        let data = block.payload;
        let len = block.payload.len() >> width_log2;
        (len << width_log2 == data.len()).then_some(Self {
            packing,
            presence: &[],
            data,
            data_at: block.at,
            len,
        })
    }

    fn holey(block: Block<'h>) -> Option<Self> {
        let (&[kind, low, high], rest) = block.payload.split_first_chunk()?;
        let len = usize::from(u16::from_le_bytes([low, high]));
        let (presence, data) = rest.split_at_checked(len.div_ceil(8))?;
        let data_at = block.at + HOLEY_HEADER_BYTES + presence.len();
        Some(Self { packing: Some(ElementKind::numbered(kind)?), presence, data, data_at, len })
    }

    #[inline]
    fn is_hole(&self, index: usize) -> bool {
        self.presence.get(index / 8).is_some_and(|bits| bits >> (index % 8) & 1 == 0)
    }

    /// How many of the elements before `index` have a place in `data`.
    #[inline]
    fn rank(&self, index: usize) -> usize {
        let Some(partial) = self.presence.get(index / 8) else { return index };
        let whole: u32 = self.presence[..index / 8].iter().map(|bits| bits.count_ones()).sum();
        (whole + (partial & ((1 << (index % 8)) - 1)).count_ones()) as usize
    }

    /// The `rank`th element in `data`.
    #[inline]
    fn stored(&self, scope: Scope<'h>, rank: usize) -> Value<'h> {
        let Some(kind) = self.packing else {
            let block = Block { kind: BlockKind::ARRAY, at: self.data_at, payload: self.data };
            return scope.slot(&block, rank);
        };
        let byte = rank << kind.width_log2();
        if byte + (1 << kind.width_log2()) > self.data.len() {
            return scope.immediate(Word::INVALID);
        }
        scope.value(self.data_at + byte, Word::element(kind))
    }
}

/// A node of the tree that holds a long array.
#[derive(Clone, Copy)]
pub(super) struct Segments<'h>(pub(super) Block<'h>);

impl Segments<'_> {
    pub(super) fn count(&self) -> usize {
        self.0.word_count()
    }

    fn ends(&self) -> &[[u8; 4]] {
        &self.0.payload[self.count() * WORD_BYTES..].as_chunks().0[..self.count()]
    }

    /// The number of elements before child `index`.
    pub(super) fn start(&self, index: usize) -> usize {
        let end = index.checked_sub(1).and_then(|before| self.ends().get(before));
        end.map_or(0, |end| u32::from_le_bytes(*end) as usize)
    }

    /// The child that holds `element`, or the last one.
    pub(super) fn child_of(&self, element: usize) -> Option<usize> {
        let after = self.ends().partition_point(|end| u32::from_le_bytes(*end) as usize <= element);
        Some(after.min(self.count().checked_sub(1)?))
    }
}

impl<'h> Array<'h> {
    pub(super) fn empty(scope: Scope<'h>) -> Self {
        let block = Block { kind: BlockKind::ARRAY, at: Offset(0), payload: &[] };
        Self { scope, block, len: 0, narrow: Narrow::default() }
    }

    /// For a value whose word stands for this field of a record.
    #[inline(always)]
    pub(super) fn inline(value: Value<'h>, field: usize) -> Option<Self> {
        let record = Record::at(value.scope.space, value.place.at())?;
        let InlineArray { at, bytes, narrow, len } = record.array(field)?;
        let block = Block { kind: BlockKind::RECORD, at, payload: bytes };
        Some(Self { scope: value.scope, block, len, narrow })
    }

    #[inline(always)]
    fn as_inline(&self) -> Option<InlineArray<'h>> {
        let Block { kind, at, payload: bytes } = self.block;
        (kind == BlockKind::RECORD).then_some(InlineArray {
            at,
            bytes,
            narrow: self.narrow,
            len: self.len,
        })
    }

    #[inline(always)]
    pub(super) fn new(scope: Scope<'h>, block: Block<'h>) -> Option<Self> {
        let len = if block.kind == BlockKind::ARRAY {
            Some(block.payload.len()).filter(|bytes| bytes % WORD_BYTES == 0)? / WORD_BYTES
        } else if block.kind == BlockKind::SEGMENTS {
            let segments = Segments(block);
            // An element takes at least one bit, so a greater length is a lie.
            Some(segments.start(segments.count())).filter(|len| len / 8 <= scope.space.len())?
        } else {
            Leaf::new(block)?.len
        };
        Some(Self { scope, block, len, narrow: Narrow::default() })
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The element at `index`, or a missing value past the end.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Value<'h> {
        if index >= self.len {
            self.scope.immediate(Word::ABSENT)
        } else if self.block.kind == BlockKind::ARRAY {
            self.scope.slot(&self.block, index)
        } else if let Some(inline) = self.as_inline() {
            self.scope.at(inline.get(index))
        } else {
            self.scope.at(self.place_in_leaf(index))
        }
    }

    fn place_in_leaf(self, index: usize) -> Place {
        match self.leaf_of(index) {
            Some((leaf, index)) if leaf.is_hole(index) => Word::NULL.into(),
            Some((leaf, index)) => leaf.stored(self.scope, leaf.rank(index)).place,
            None => Word::INVALID.into(),
        }
    }

    /// The elements, in order.
    #[inline]
    pub fn iter(&self) -> Elements<'h> {
        Elements { array: *self, index: 0, leaf: Leaf::EMPTY, index_in_leaf: 0, rank: 0 }
    }

    /// The elements at those of `indexes` that it has.
    #[inline]
    pub(super) fn iter_in(&self, indexes: Range<usize>) -> Elements<'h> {
        let len = indexes.end.min(self.len);
        Elements { index: indexes.start.min(len), ..Self { len, ..*self }.iter() }
    }

    /// The leaf that holds element `index`, and the element's index in it.
    #[inline]
    pub(super) fn leaf_of(&self, index: usize) -> Option<(Leaf<'h>, usize)> {
        if self.block.kind == BlockKind::SEGMENTS {
            return self.descend(index);
        }
        Some((Leaf::new(self.block)?, index))
    }

    fn descend(&self, mut index: usize) -> Option<(Leaf<'h>, usize)> {
        let mut block = self.block;
        for _ in 0..MAX_SEGMENT_DEPTH {
            let child = Segments(block).child_of(index)?;
            index = index.checked_sub(Segments(block).start(child))?;
            block = self.scope.space.follow(block.word_at(child * WORD_BYTES)?)?;
            if block.kind != BlockKind::SEGMENTS {
                return Leaf::new(block).filter(|leaf| index < leaf.len).map(|leaf| (leaf, index));
            }
        }
        None
    }
}

/// The elements of an [`Array`].
#[derive(Clone)]
pub struct Elements<'h> {
    array: Array<'h>,
    index: usize,
    leaf: Leaf<'h>,
    index_in_leaf: usize,
    rank: usize,
}

impl Elements<'_> {
    #[inline]
    pub(super) fn next_index(&self) -> usize {
        self.index
    }

    #[inline]
    pub(super) fn next_place(&mut self) -> Option<Place> {
        let index = self.index;
        if index == self.array.len {
            return None;
        }
        self.index += 1;
        Some(match self.array.as_inline() {
            Some(inline) => inline.get(index),
            None => self.next_in_leaf(index),
        })
    }

    #[inline]
    fn next_in_leaf(&mut self, index: usize) -> Place {
        if self.index_in_leaf == self.leaf.len {
            let Some((leaf, index_in_leaf)) = self.array.leaf_of(index) else {
                return Word::INVALID.into();
            };
            self.leaf = leaf;
            self.index_in_leaf = index_in_leaf;
            self.rank = leaf.rank(index_in_leaf);
        }
        self.index_in_leaf += 1;
        if self.leaf.is_hole(self.index_in_leaf - 1) {
            return Word::NULL.into();
        }
        self.rank += 1;
        self.leaf.stored(self.array.scope, self.rank - 1).place
    }
}

impl<'h> Iterator for Elements<'h> {
    type Item = Value<'h>;

    #[inline]
    fn next(&mut self) -> Option<Value<'h>> {
        self.next_place().map(|place| self.array.scope.at(place))
    }

    fn nth(&mut self, skipped: usize) -> Option<Value<'h>> {
        self.index = self.index.saturating_add(skipped).min(self.array.len);
        self.index_in_leaf = self.leaf.len;
        self.next()
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let remaining = self.array.len - self.index;
        (remaining, Some(remaining))
    }
}

impl ExactSizeIterator for Elements<'_> {}

impl<'h> IntoIterator for Array<'h> {
    type Item = Value<'h>;
    type IntoIter = Elements<'h>;

    fn into_iter(self) -> Elements<'h> {
        self.iter()
    }
}

impl fmt::Debug for Array<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({} elements)", self.len)
    }
}
