//! The parts of a new entry that wait until it is whole.
//!
//! Whether an entry fits a layout shows only at its end. So the builder keeps back what could lie inside a packed record: short
//! text, short arrays of text and references, and dicts that have a shape. A *pending* word stands for each such part, and is
//! never stored. Whatever is not packed in the end is written as ordinary blocks.

use std::iter::Copied;
use std::ops::Range;
use std::slice::Iter;

use super::arena::Arena;
use super::block::BlockKind;
use super::element::HeapItem;
use super::fault::Fault;
use super::packing::{MAX_INLINE_ARRAY_LEN, MAX_INLINE_TEXT_BYTES, Unpacked};
use super::word::{Offset, Tagged, WORD_BYTES, Word};

/// No record holds many more than this.
const MAX_PARTS: usize = 256;

#[derive(Default)]
pub(super) struct Pending {
    parts: Vec<Part>,
    /// The members of the arrays and dicts.
    items: Vec<HeapItem>,
    text: Vec<u8>,
    is_accepting: bool,
}

enum Part {
    Text(Range<usize>),
    Array(Range<usize>),
    Dict { shape: Word, values: Range<usize> },
}

impl Pending {
    /// Forgets the last value. With `false`, it keeps back nothing of the next.
    #[inline]
    pub(super) fn start(&mut self, is_accepting: bool) {
        self.parts.clear();
        self.items.clear();
        self.text.clear();
        self.is_accepting = is_accepting;
    }

    /// Has the rest of this value written at once.
    pub(super) fn stop(&mut self) {
        self.is_accepting = false;
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.is_accepting && self.parts.len() < MAX_PARTS
    }

    /// Whether it would keep a dict that lies inside `depth` containers.
    #[inline]
    pub(super) fn takes_dict_at(&self, depth: usize) -> bool {
        self.has_room() || self.is_accepting && depth == 0
    }

    #[inline]
    fn add(&mut self, part: Part) -> Word {
        self.parts.push(part);
        Word::pending(self.parts.len() - 1)
    }

    #[inline]
    fn part(&self, item: HeapItem) -> Option<&Part> {
        let HeapItem::Word(word) = item else { return None };
        self.parts.get(word.pending_number()?)
    }

    #[inline]
    pub(super) fn keep_text(&mut self, text: &[u8]) -> Option<Word> {
        (self.has_room() && text.len() <= MAX_INLINE_TEXT_BYTES).then(|| {
            let bytes = append(&mut self.text, text);
            self.add(Part::Text(bytes))
        })
    }

    #[inline]
    pub(super) fn keep_array(&mut self, items: &[HeapItem]) -> Option<Word> {
        let can_lie_inline = |&item: &HeapItem| {
            matches!(self.part(item), Some(Part::Text(_)))
                || matches!(item, HeapItem::Word(word) if matches!(word.tagged(), Tagged::Link(_)))
        };
        let is_short = (1..=MAX_INLINE_ARRAY_LEN).contains(&items.len());
        (self.has_room() && is_short && items.iter().all(can_lie_inline)).then(|| {
            let items = append(&mut self.items, items);
            self.add(Part::Array(items))
        })
    }

    #[inline]
    pub(super) fn keep_dict(&mut self, shape: Word, values: &[HeapItem]) -> Word {
        let values = append(&mut self.items, values);
        self.add(Part::Dict { shape, values })
    }

    /// Writes those of `items` that are pending as ordinary blocks.
    #[inline]
    pub(super) fn write_all(&self, items: &mut [HeapItem], to: &mut Arena) -> Result<(), Fault> {
        if !self.parts.is_empty() {
            for item in items {
                *item = self.write(*item, to)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn write(&self, item: HeapItem, to: &mut Arena) -> Result<HeapItem, Fault> {
        self.part(item).map_or(Ok(item), |part| self.write_part(part, to).map(HeapItem::Word))
    }

    fn write_part(&self, part: &Part, to: &mut Arena) -> Result<Word, Fault> {
        let (kind, shape, members) = match part {
            Part::Text(bytes) => return to.string(&self.text[bytes.clone()]),
            Part::Array(items) => (BlockKind::ARRAY, None, items),
            Part::Dict { shape, values } => (BlockKind::DICT, Some(*shape), values),
        };
        let pointer = to.begin_words(kind, shape, members.len())?;
        let start = to.space.end();
        for _ in members.clone() {
            to.put_word(Word::NULL);
        }
        for (position, &member) in self.items[members.clone()].iter().enumerate() {
            self.write_at(member, start + position * WORD_BYTES, to)?;
        }
        Ok(pointer)
    }

    #[inline]
    fn write_at(&self, item: HeapItem, at: Offset, to: &mut Arena) -> Result<(), Fault> {
        let item = self.write(item, to)?;
        let word = to.word_for(item)?;
        to.set_word(at, word);
        Ok(())
    }

    /// Writes the whole value of an object, as a packed record if it can.
    #[inline]
    pub(super) fn write_root(&self, item: HeapItem, to: &mut Arena) -> Result<HeapItem, Fault> {
        match to.pack(&mut &*self, item)? {
            Some(record) => Ok(HeapItem::Word(record)),
            None => self.write(item, to),
        }
    }
}

/// Gives where in `list` they have gone.
#[inline]
fn append<T: Copy>(list: &mut Vec<T>, more: &[T]) -> Range<usize> {
    let start = list.len();
    list.extend_from_slice(more);
    start..list.len()
}

impl<'p> Unpacked<'p> for &'p Pending {
    type Value = HeapItem;
    type Values = Copied<Iter<'p, HeapItem>>;
    type Elements = Self::Values;

    const HAS_TALLIED_LINKS: bool = true;

    #[inline]
    fn word(&self, value: HeapItem) -> Word {
        match value {
            HeapItem::Word(word) => word,
            HeapItem::Int(n) => Word::int(n).unwrap_or(Word::INVALID),
            HeapItem::F32(_) | HeapItem::F64(_) => Word::INVALID,
        }
    }

    #[inline]
    fn item(&self, value: HeapItem) -> HeapItem {
        value
    }

    #[inline]
    fn text(&self, value: HeapItem) -> Option<&'p [u8]> {
        let Part::Text(bytes) = self.part(value)? else { return None };
        self.text.get(bytes.clone())
    }

    #[inline]
    fn array(&self, value: HeapItem) -> Option<Self::Elements> {
        match self.part(value) {
            Some(Part::Array(items)) => Some(self.items[items.clone()].iter().copied()),
            _ => (self.word(value) == Word::EMPTY_ARRAY).then(|| [].iter().copied()),
        }
    }

    #[inline]
    fn dict(
        &mut self,
        value: HeapItem,
        _: &mut Arena,
    ) -> Result<Option<(Word, Self::Values)>, Fault> {
        let Some(Part::Dict { shape, values }) = self.part(value) else { return Ok(None) };
        Ok(Some((*shape, self.items[values.clone()].iter().copied())))
    }

    #[inline]
    fn string_block(&mut self, _: HeapItem, text: &[u8], to: &mut Arena) -> Result<Word, Fault> {
        to.string_block(text)
    }

    #[inline]
    fn fill_word(&mut self, at: Offset, value: HeapItem, to: &mut Arena) -> Result<(), Fault> {
        self.write_at(value, at, to)
    }
}
