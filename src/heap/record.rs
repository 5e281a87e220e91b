//! Reading a packed record: a dict whose fields lie as its [layout](super::layout) says.
//!
//! Most fields read as ordinary words. Text, a dict or an array that lies inside the record has no block to point at, so
//! it reads as an *inline* word, which means something only together with its [`Place`] and is never stored.

use std::hint::black_box;
use std::ops::Range;

use super::block::{BlockKind, SHORT_HEADER_BYTES, short_size};
use super::fault::Fault;
use super::layout::{
    DictLayout, FieldLayout, Layout, MAX_LAYOUT_FIELDS, Narrow, Representation, WINDOW_BYTES,
};
use super::shape::Key;
use super::space::Space;
use super::value::Place;
use super::word::{Offset, Tagged, WORD_BYTES, Word};

#[derive(Clone, Copy)]
pub(super) struct Record<'h> {
    /// Where its block starts.
    pub(super) start: Offset,
    /// Its payload and whatever follows, so that a window of bits can reach past its end.
    pub(super) bytes: &'h [u8],
    pub(super) layout: Layout<'h>,
}

/// What a record's first bytes say.
#[derive(Clone, Copy)]
pub(super) struct RecordStart<'h> {
    start: Offset,
    bytes: &'h [u8],
    pub(super) payload_len: usize,
    pub(super) layout: Word,
}

impl<'h> RecordStart<'h> {
    #[inline(always)]
    pub(super) fn at(space: &'h Space, start: Offset) -> Option<Self> {
        let bytes = space.bytes_from(start);
        let &[low, high, ref layout @ ..] =
            bytes.first_chunk::<{ SHORT_HEADER_BYTES + WORD_BYTES }>()?;
        let payload_len = short_size([low, high], BlockKind::RECORD)?;
        let layout = Word::load(*layout, start + SHORT_HEADER_BYTES);
        Some(Self { start, bytes: &bytes[SHORT_HEADER_BYTES..], payload_len, layout })
    }

    pub(super) fn payload(&self) -> Option<&'h [u8]> {
        self.bytes.get(..self.payload_len)
    }

    /// `layout` is the one that it points at.
    #[inline(always)]
    pub(super) fn with(self, layout: Layout<'h>) -> Record<'h> {
        Record { start: self.start, bytes: self.bytes, layout }
    }
}

impl<'h> Record<'h> {
    #[inline(always)]
    pub(super) fn at(space: &'h Space, start: Offset) -> Option<Self> {
        let start = RecordStart::at(space, start)?;
        Some(start.with(Layout::at(space, start.layout)?))
    }

    /// The record that the word at `place` points at.
    ///
    /// If the place [expects](Place::expecting_layout) the right layout, the processor reads that while the record is still on
    /// its way from memory. The compiler must not see that the two pointers are equal then, or it would wait for the record's.
    #[inline(always)]
    pub(super) fn pointed_at(space: &'h Space, place: Place) -> Option<Self> {
        let start = RecordStart::at(space, place.word().target()?)?;
        let expected = Word::pointer(place.at());
        let same = black_box(expected);
        let layout = if start.layout == expected { same } else { black_box(start.layout) };
        Some(start.with(Layout::at(space, layout)?))
    }

    /// The record that holds the dict at `place`, and that dict's fields.
    #[inline(always)]
    pub(super) fn of_dict(space: &'h Space, place: Place) -> Option<(Self, DictLayout)> {
        match place.word().tagged() {
            Tagged::Pointer(_) => {
                let record = Self::pointed_at(space, place)?;
                Some((record, record.layout.root()?))
            }
            Tagged::InlineDict { field } => {
                let record = Self::at(space, place.at())?;
                Some((record, record.layout.field(field)?.as_dict()?))
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn payload_at(&self) -> Offset {
        self.start + SHORT_HEADER_BYTES
    }

    /// The value of the field with this number.
    #[inline(always)]
    pub(super) fn get(&self, number: usize) -> Place {
        match self.layout.field(number) {
            Some(field) => self.read(&field, number),
            None => Word::INVALID.into(),
        }
    }

    /// The same, with the field's layout at hand.
    #[inline(always)]
    pub(super) fn read(&self, field: &FieldLayout, number: usize) -> Place {
        self.place_of(field, number).unwrap_or(Word::INVALID.into())
    }

    #[inline(always)]
    fn place_of(&self, field: &FieldLayout, number: usize) -> Option<Place> {
        if let Some((byte, bit)) = field.null_flag()
            && self.bytes.get(byte)? & bit != 0
        {
            return Some(Place::new(self.payload_at() + byte, Word::NULL));
        }
        let at = usize::from(field.at);
        Some(match field.representation {
            Representation::Narrow => {
                Place::new(self.payload_at() + at / 8, self.narrow_word(field))
            }
            Representation::Text => {
                let section = self.section(field)?;
                Place::new(self.payload_at() + section.start, Word::inline_text(section.len()))
            }
            Representation::Word => {
                let bytes = self.bytes.get(at..)?.first_chunk()?;
                Place::new(self.payload_at() + at, Word::load(*bytes, self.payload_at() + at))
            }
            Representation::Dict => Place::new(self.start, Word::inline_dict(number)),
            Representation::Array if self.section(field)?.is_empty() => {
                Place::new(self.payload_at() + at, Word::EMPTY_ARRAY)
            }
            Representation::Array => Place::new(self.start, Word::inline_array(number)),
            Representation::Number => {
                Place::new(self.payload_at() + at, Word::element(field.number_kind()?))
            }
        })
    }

    /// Whether the field's null bit is set. `None` if that lies outside the heap.
    #[inline]
    pub(super) fn is_null(&self, field: &FieldLayout) -> Option<bool> {
        let Some((byte, bit)) = field.null_flag() else { return Some(false) };
        Some(self.bytes.get(byte)? & bit != 0)
    }

    #[inline(always)]
    pub(super) fn narrow_word(&self, field: &FieldLayout) -> Word {
        let at = usize::from(field.at);
        field.narrow.word(window(self.bytes, at / 8) >> (at % 8))
    }

    #[inline]
    pub(super) fn section_bytes(&self, field: &FieldLayout) -> Option<&'h [u8]> {
        self.bytes.get(self.section(field)?)
    }

    /// Where the section of a text or an array lies in the payload. It starts where the one before it ends.
    #[inline(always)]
    pub(super) fn section(&self, field: &FieldLayout) -> Option<Range<usize>> {
        let parts = self.layout.parts();
        let at = usize::from(field.at);
        let &[before, end] = self.bytes.get(at.wrapping_sub(1)..)?.first_chunk()?;
        let start = if at == parts.ends_at { 0 } else { before };
        let in_payload = |byte| parts.sections_at + usize::from(byte);
        (start <= end).then(|| in_payload(start)..in_payload(end))
    }

    /// The value under `key` in one of its dicts, and the key's slot if it has one.
    #[inline(always)]
    pub(super) fn find(
        &self,
        space: &Space,
        dict: DictLayout,
        key: Key<'_>,
    ) -> Option<(usize, Place)> {
        let (slot, field) = self.layout.find(space, dict, key)?;
        Some((slot, self.read(&field, dict.number_of(slot))))
    }

    /// The elements of the array that is the field with this number.
    #[inline(always)]
    pub(super) fn array(&self, number: usize) -> Option<InlineArray<'h>> {
        self.array_in(&self.layout.field(number)?)
    }

    /// The same, with the field's layout at hand.
    #[inline(always)]
    pub(super) fn array_in(&self, field: &FieldLayout) -> Option<InlineArray<'h>> {
        let section = self.section(field)?;
        // A division by a constant is much quicker.
        let len = match field.narrow.width {
            8 => section.len(),
            16 => section.len() / 2,
            24 => section.len() / 3,
            _ => section.len() / 4,
        };
        let bytes = self.bytes.get(section.start..)?;
        let is_whole = field.representation == Representation::Array
            && len * usize::from(field.narrow.width) == 8 * section.len()
            && bytes.len() >= section.len();
        is_whole.then_some(InlineArray {
            at: self.payload_at() + section.start,
            bytes,
            narrow: field.narrow,
            len,
        })
    }

    /// Shows `visit` each word that the field with this number is made of, the pointers to shapes too.
    pub(super) fn for_each_word<E: From<Fault>>(
        &self,
        number: usize,
        visit: &mut impl FnMut(Word) -> Result<(), E>,
    ) -> Result<(), E> {
        // A dict's fields come after it, so one pass finds them all.
        let mut is_reached = [false; MAX_LAYOUT_FIELDS];
        let mut end = number + 1;
        *is_reached.get_mut(number).ok_or(Fault::Malformed)? = true;
        for number in number..MAX_LAYOUT_FIELDS {
            if number == end {
                break;
            } else if !is_reached[number] {
                continue;
            }
            let field = self.layout.field(number).ok_or(Fault::Malformed)?;
            let word = self.read(&field, number).word();
            match (field.representation, field.as_dict()) {
                _ if word == Word::NULL => {}
                (_, Some(dict)) => {
                    let inside = dict.number_of(0)..dict.number_of(dict.len());
                    end = end.max(inside.end);
                    is_reached.get_mut(inside).ok_or(Fault::Malformed)?.fill(true);
                    visit(dict.shape)?;
                }
                (Representation::Word, _) => visit(word)?,
                (Representation::Narrow, _) => visit(checked_narrow(word)?)?,
                (Representation::Array, _) => {
                    let array = self.array(number).ok_or(Fault::Malformed)?;
                    for index in 0..array.len {
                        visit(checked_narrow(array.get(index).word())?)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether its sections follow each other, and end where a payload of this length does.
    pub(super) fn has_len(&self, payload_len: usize) -> bool {
        let parts = self.layout.parts();
        self.bytes.get(parts.ends_at..parts.sections_at).is_some_and(|ends| {
            let sections_len = ends.last().copied().map_or(0, usize::from);
            ends.is_sorted() && parts.sections_at + sections_len == payload_len
        })
    }
}

/// Where the layout is of the record that starts at `start`, if one does.
pub(crate) fn layout_at(space: &Space, start: Offset) -> Option<Offset> {
    RecordStart::at(space, start)?.layout.target()
}

/// A short string is read from the bytes of its word, and a narrow word has none.
fn checked_narrow(word: Word) -> Result<Word, Fault> {
    match word.tagged() {
        Tagged::ShortString { .. } => Err(Fault::Malformed),
        _ => Ok(word),
    }
}

/// An array that lies inside a record.
#[derive(Clone, Copy)]
pub(super) struct InlineArray<'h> {
    pub(super) at: Offset,
    /// Its elements and whatever follows.
    pub(super) bytes: &'h [u8],
    pub(super) narrow: Narrow,
    pub(super) len: usize,
}

impl InlineArray<'_> {
    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> Place {
        let byte = index * usize::from(self.narrow.width / 8);
        Place::new(self.at + byte, self.narrow.word(window(self.bytes, byte)))
    }
}

/// The bytes from `at` on as one number, with zeros for those that are not there.
#[inline(always)]
fn window(bytes: &[u8], at: usize) -> u64 {
    match bytes.get(at..at + WINDOW_BYTES).and_then(<[u8]>::first_chunk) {
        Some(window) => u64::from_le_bytes(*window),
        None => window_at_the_end(bytes, at),
    }
}

#[cold]
fn window_at_the_end(bytes: &[u8], at: usize) -> u64 {
    let rest = bytes.get(at..).unwrap_or_default();
    rest.iter().rfold(0, |window, &byte| window << 8 | u64::from(byte))
}
