//! Reading dicts, whichever form they have, and maps whose keys are not strings.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Range;

use super::array::{Array, Elements};
use super::block::{Block, BlockKind};
use super::element::HeapItem;
use super::layout::Layout;
use super::map::Map;
use super::record::Record;
use super::shape::{Key, Shape};
use super::value::{Place, Scope, Value};
use super::word::{Offset, WORD_BYTES, Word};

/// Values under string keys, in the order in which the keys were added.
///
/// ```
/// use smolsoup::heap::Heap;
///
/// let heap = Heap::from_json(r#"{"name": "Ada", "age": 36}"#)?;
/// let dict = heap.root().as_dict().unwrap();
/// assert_eq!(dict.keys().collect::<Vec<_>>(), ["name", "age"]);
/// assert_eq!(dict.get("age").as_i64(), Some(36));
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Dict<'h> {
    scope: Scope<'h>,
    form: StoredForm<'h>,
    /// Null if it has none.
    shape: Word,
    len: usize,
    /// The keys of its shape, if it has one.
    keys: &'h [u8],
}

/// It is no enum, so that a loop over the fields can keep it in registers.
#[derive(Clone, Copy)]
struct StoredForm<'h> {
    /// A map, or a pointer to the shape and then the values. For a record it is where that starts, and its bytes.
    block: Block<'h>,
    /// Of a record, with the number there of the dict's first field.
    layout: Layout<'h>,
    first: usize,
}

impl<'h> StoredForm<'h> {
    #[inline(always)]
    fn of(block: Block<'h>) -> Self {
        Self { block, layout: Layout::default(), first: 0 }
    }

    #[inline(always)]
    fn record(&self) -> Record<'h> {
        Record { start: self.block.at, bytes: self.block.payload, layout: self.layout }
    }

    #[inline(always)]
    fn is_map(&self) -> bool {
        !matches!(self.block.kind, BlockKind::DICT | BlockKind::RECORD)
    }
}

#[inline(never)]
fn in_record(start: Offset, bytes: &[u8], layout: Layout<'_>, number: usize) -> Place {
    Record { start, bytes, layout }.get(number)
}

#[cold]
fn in_map(scope: Scope<'_>, block: Block<'_>, position: usize) -> Place {
    Map::new(scope, block).map_or(Word::INVALID.into(), |map| map.value(position).place)
}

impl<'h> Dict<'h> {
    pub(super) fn empty(scope: Scope<'h>) -> Self {
        let block = Block { kind: BlockKind::DICT, at: Offset(0), payload: &[] };
        Self { scope, form: StoredForm::of(block), shape: Word::NULL, len: 0, keys: &[] }
    }

    /// For a block that is not a packed record.
    #[inline(always)]
    pub(super) fn new(scope: Scope<'h>, block: Block<'h>) -> Option<Self> {
        if block.kind != BlockKind::DICT {
            let len = Map::new(scope, block)?.len();
            return Some(Self {
                scope,
                form: StoredForm::of(block),
                shape: Word::NULL,
                len,
                keys: &[],
            });
        }
        let dict = Self::shaped(scope, StoredForm::of(block), block.word_at(0)?)?;
        (block.payload.len() == (1 + dict.len) * WORD_BYTES).then_some(dict)
    }

    /// For a packed record, or a dict inside one.
    #[inline(always)]
    pub(super) fn packed(value: Value<'h>) -> Option<Self> {
        let (record, layout) = Record::of_dict(value.scope.space, value.place)?;
        let block = Block { kind: BlockKind::RECORD, at: record.start, payload: record.bytes };
        let form = StoredForm { block, layout: record.layout, first: layout.number_of(0) };
        let dict = Self::shaped(value.scope, form, layout.shape)?;
        (dict.len == layout.len()).then_some(dict)
    }

    #[inline(always)]
    fn shaped(scope: Scope<'h>, form: StoredForm<'h>, shape: Word) -> Option<Self> {
        let own = Shape::at(scope.space, shape)?;
        let len = own.len();
        (own.keys.len() >= 2 * len).then_some(Self { scope, form, shape, len, keys: own.keys })
    }

    /// `None` if it has a shape, or is the empty dict.
    pub(super) fn as_map(&self) -> Option<Map<'h>> {
        self.form.is_map().then(|| Map::new(self.scope, self.form.block))?
    }

    #[inline]
    pub(super) fn shape_pointer(&self) -> Option<Word> {
        Some(self.shape).filter(|&shape| shape != Word::NULL)
    }

    /// The value at a position below its length, if it is not a segmented map.
    #[inline(always)]
    pub(super) fn value_at(&self, position: usize) -> Value<'h> {
        let Self { scope, form, .. } = *self;
        match form.block.kind {
            BlockKind::DICT => scope.slot(&form.block, 1 + position),
            BlockKind::RECORD => scope.at(form.record().get(form.first + position)),
            _ => scope.at(in_map(scope, form.block, position)),
        }
    }

    /// The number of keys.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value under `key`, or a missing value.
    pub fn get(&self, key: &str) -> Value<'h> {
        self.find(Key::new(key.as_bytes()))
    }

    pub(super) fn find(&self, key: Key<'_>) -> Value<'h> {
        let missing = self.scope.immediate(Word::ABSENT);
        let Some(map) = self.as_map() else {
            let shape = self.shape_pointer().and_then(|shape| Shape::at(self.scope.space, shape));
            let slot = shape.and_then(|shape| shape.slot_of(key));
            return slot.map_or(missing, |slot| self.value_at(slot));
        };
        match map.search(key.text) {
            Some(search) => search.position.map_or(missing, |position| map.value(position)),
            None => self.scope.immediate(Word::INVALID),
        }
    }

    /// The keys and their values, in order. Allocates nothing.
    #[inline]
    pub fn iter(&self) -> Fields<'h> {
        let Self { scope, form, len, keys, .. } = *self;
        let (ends, text) = keys.split_at_checked(2 * len).unwrap_or_default();
        let ends = ends.as_chunks().0.iter();
        let text = smoothutf8::from_utf8(text).unwrap_or_default();
        Fields { scope, form, left_in_map: len - ends.len(), ends, text, key_start: 0, position: 0 }
    }

    /// The fields in one of the gaps of a [`Sharing`](super::Sharing), which is all of a dict that has no segments.
    #[inline]
    pub(crate) fn iter_in(&self, positions: Range<usize>) -> Fields<'h> {
        if positions == (0..usize::MAX) {
            return self.iter();
        }
        let Some(Map::Segmented { keys, .. }) = self.as_map() else {
            unreachable!("only a segmented map shares a part");
        };
        let left_in_map = keys.iter_in(positions.clone()).filter(|key| !key.is_null()).count();
        Fields { position: positions.start, left_in_map, ..self.iter() }
    }

    /// The place of `key` in the dict's own order, with removed keys counted.
    pub(super) fn position_of(&self, key: &str) -> Option<usize> {
        match self.as_map() {
            Some(map) => map.search(key.as_bytes())?.position,
            None => self.keys().position(|own| own == key),
        }
    }

    /// The keys, in order. Allocates nothing.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &'h str> + Clone + use<'h> {
        self.iter().map(|(key, _)| key)
    }

    /// The values, in order.
    pub fn values(&self) -> impl ExactSizeIterator<Item = Value<'h>> + use<'h> {
        self.iter().map(|(_, value)| value)
    }
}

/// The keys and values of a [`Dict`]. A malformed key comes as `""` with an invalid value.
#[derive(Clone)]
pub struct Fields<'h> {
    scope: Scope<'h>,
    form: StoredForm<'h>,
    position: usize,
    /// Where each key of a shape that is still to come ends.
    ends: std::slice::Iter<'h, [u8; 2]>,
    /// From `key_start` on.
    text: &'h str,
    key_start: usize,
    left_in_map: usize,
}

/// The first field of a map from `position` on, and the position after it.
#[inline(never)]
fn next_in_map<'h>(
    scope: Scope<'h>,
    block: Block<'h>,
    position: usize,
) -> Option<(&'h str, Place, usize)> {
    let map = Map::new(scope, block)?;
    let mut keys = (position..map.positions()).map(|position| (position, map.key(position)));
    let (position, key) = keys.find(|(_, key)| !key.is_null())?;
    Some((key.as_str()?, map.value(position).place, position + 1))
}

impl<'h> Iterator for Fields<'h> {
    type Item = (&'h str, Value<'h>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if let Some(end) = self.ends.next() {
            let end = usize::from(u16::from_le_bytes(*end));
            let len = end.wrapping_sub(std::mem::replace(&mut self.key_start, end));
            self.position += 1;
            if let Some((key, rest)) = self.text.split_at_checked(len) {
                self.text = rest;
                let StoredForm { block, layout, first } = self.form;
                if block.kind == BlockKind::DICT {
                    return Some((key, self.scope.slot(&block, self.position)));
                }
                let place = in_record(block.at, block.payload, layout, first + self.position - 1);
                return Some((key, self.scope.at(place)));
            }
            self.text = "";
        } else {
            self.left_in_map = self.left_in_map.checked_sub(1)?;
            if let Some((key, place, next)) =
                next_in_map(self.scope, self.form.block, self.position)
            {
                self.position = next;
                return Some((key, self.scope.at(place)));
            }
            self.position = usize::MAX;
        }
        std::hint::cold_path();
        Some(("", self.scope.immediate(Word::INVALID)))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.ends.len() + self.left_in_map;
        (left, Some(left))
    }
}

impl ExactSizeIterator for Fields<'_> {}

impl<'h> IntoIterator for Dict<'h> {
    type Item = (&'h str, Value<'h>);
    type IntoIter = Fields<'h>;

    fn into_iter(self) -> Fields<'h> {
        self.iter()
    }
}

impl fmt::Debug for Dict<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dict({} keys)", self.len())
    }
}

/// A map with a key that is not a string, such as a `HashMap<u32, T>`.
///
/// ```
/// use smolsoup::{Content, heap::Heap};
///
/// let heap = Heap::from_value(&std::collections::BTreeMap::from([(7, "seven")]))?;
/// let Content::Pairs(pairs) = heap.root().content() else { unreachable!() };
/// let (key, value) = pairs.iter().next().unwrap();
/// assert_eq!((key.as_i64(), value.as_str()), (Some(7), Some("seven")));
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Pairs<'h> {
    /// Each key, then its value.
    pub(super) list: Array<'h>,
}

impl<'h> Pairs<'h> {
    pub(super) fn new(scope: Scope<'h>, block: Block<'h>) -> Option<Self> {
        let list = scope.slot(&block, 0).as_array()?;
        (block.payload.len() == WORD_BYTES && list.len() % 2 == 0).then_some(Self { list })
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.list.len() / 2
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Nothing stored says whether the keys are sorted. Those of a `BTreeMap` are, so a binary search goes first.
    /// Only a scan can tell that a key is missing.
    pub(super) fn position_of(&self, key: i64) -> Option<usize> {
        self.search_as_if_sorted(key).or_else(|| {
            self.iter().position(|(own, _)| matches!(own.item(), HeapItem::Int(own) if own == key))
        })
    }

    fn search_as_if_sorted(&self, key: i64) -> Option<usize> {
        let mut candidates = 0..self.len();
        while !candidates.is_empty() {
            let middle = candidates.start.midpoint(candidates.end);
            let HeapItem::Int(own) = self.list.get(2 * middle).item() else { return None };
            match own.cmp(&key) {
                Ordering::Less => candidates.start = middle + 1,
                Ordering::Greater => candidates.end = middle,
                Ordering::Equal => return Some(middle),
            }
        }
        None
    }

    /// Each key and then its value, for the pairs at those of `positions` that it has.
    pub(super) fn list_in(&self, positions: Range<usize>) -> Elements<'h> {
        self.list.iter_in(2 * positions.start..positions.end.saturating_mul(2))
    }

    /// The keys and their values, in order.
    pub fn iter(&self) -> impl Iterator<Item = (Value<'h>, Value<'h>)> + use<'h> {
        self.iter_in(0..self.len())
    }

    /// The same, for those of `positions` that it has.
    pub(crate) fn iter_in(
        &self,
        positions: Range<usize>,
    ) -> impl Iterator<Item = (Value<'h>, Value<'h>)> + use<'h> {
        let mut list = self.list_in(positions);
        std::iter::from_fn(move || Some((list.next()?, list.next()?)))
    }
}

/// The integer that a key of a path stands for in a map of them. Each has one spelling.
pub(super) fn integer_key(text: &[u8]) -> Option<i64> {
    let key = str::from_utf8(text).ok()?.parse().ok()?;
    (itoa::Buffer::new().format(key).as_bytes() == text).then_some(key)
}
