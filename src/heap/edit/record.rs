//! Changing a packed record.
//!
//! If the new value fits the field, the record is copied with that. Otherwise the record is *unpacked* into ordinary
//! blocks, which can take any change, and stays so until its heap is collected.

use crate::heap::arena::Arena;
use crate::heap::block::{BlockKind, SHORT_HEADER_BYTES};
use crate::heap::element::HeapItem;
use crate::heap::fault::Fault;
use crate::heap::layout::{FieldLayout, Layout, MAX_LAYOUT_FIELDS, Representation, WINDOW_BYTES};
use crate::heap::record::RecordStart;
use crate::heap::value::Place;
use crate::heap::word::{Offset, Tagged, WORD_BYTES, Word};

impl Arena {
    /// Copies the record at `start` with another value in one field. `None` if that does not fit, and then the caller
    /// has to rewind.
    pub(super) fn copy_with_field(
        &mut self,
        start: Offset,
        field: &FieldLayout,
        item: HeapItem,
    ) -> Result<Option<Word>, Fault> {
        let record = RecordStart::at(&self.space, start).ok_or(Fault::Malformed)?;
        let parts = Layout::at(&self.space, record.layout).ok_or(Fault::Malformed)?.parts();
        let len = record.payload().ok_or(Fault::Malformed)?.len();
        let new_word = match field.representation {
            Representation::Word => Some(self.word_for(item)?),
            Representation::Narrow | Representation::Number => None,
            _ => return Ok(None),
        };
        self.replace_record(start)?;
        let pointer = self.begin(BlockKind::RECORD, len)?;
        let from = start + SHORT_HEADER_BYTES;
        let to = self.space.end();
        self.space.repeat(from, len);
        self.put_bytes(&[0; WINDOW_BYTES]);
        let fits = new_word.is_some() || field.put(item, self.space.tail_from(to)).is_some();
        self.space.truncate(to + len);
        let bytes = self.space.tail_from(to);
        for at in (parts.words_at..parts.ends_at).step_by(WORD_BYTES).chain([0]) {
            let own = bytes.get_mut(at..).and_then(<[u8]>::first_chunk_mut);
            let own = own.ok_or(Fault::Malformed)?;
            let new = new_word.filter(|_| at == usize::from(field.at));
            *own = new.unwrap_or(Word::load(*own, from + at)).store(to + at);
        }
        Ok(fits.then_some(pointer))
    }

    /// Writes the record at `start` as a dict of words.
    pub(super) fn unpack(&mut self, start: Offset) -> Result<Word, Fault> {
        self.replace_record(start)?;
        self.unpack_dict(Word::pointer(start).into(), &mut { MAX_LAYOUT_FIELDS })
    }

    /// Notes that a record is being copied, and will be dead.
    fn replace_record(&mut self, start: Offset) -> Result<(), Fault> {
        let record = self.space.block(start).ok_or(Fault::Malformed)?;
        let layout = record.word_at(0).and_then(|pointer| self.space.follow(pointer));
        self.note_copy_of(record.payload);
        self.note_copy_of(layout.ok_or(Fault::Malformed)?.payload);
        self.tally.dead_bytes += record.total_bytes();
        Ok(())
    }

    /// `fields_left` bounds the way through a malformed layout.
    fn unpack_dict(&mut self, place: Place, fields_left: &mut usize) -> Result<Word, Fault> {
        let dict = self.value(place).as_dict().ok_or(Fault::Malformed)?;
        *fields_left = fields_left.checked_sub(dict.len()).ok_or(Fault::Malformed)?;
        let mut words = Vec::with_capacity(1 + dict.len());
        words.push(dict.shape_pointer().ok_or(Fault::Malformed)?);
        for field in Vec::from_iter((0..dict.len()).map(|slot| dict.value_at(slot).place)) {
            words.push(self.unpack_field(field, fields_left)?);
        }
        self.block_of_words(BlockKind::DICT, &words)
    }

    fn unpack_field(&mut self, place: Place, fields_left: &mut usize) -> Result<Word, Fault> {
        let value = self.value(place);
        match place.word().tagged() {
            Tagged::InlineText { .. } => {
                let text = value.text_bytes().ok_or(Fault::Malformed)?.to_vec();
                self.string(&text)
            }
            Tagged::InlineDict { .. } => self.unpack_dict(place, fields_left),
            Tagged::InlineArray { .. } => {
                let array = value.as_array().ok_or(Fault::Malformed)?;
                let words = Vec::from_iter(array.iter().map(|element| element.place.word()));
                self.block_of_words(BlockKind::ARRAY, &words)
            }
            Tagged::Element(_) => self.word_for(value.item()),
            Tagged::Absent | Tagged::Invalid => Err(Fault::Malformed),
            _ => Ok(place.word()),
        }
    }
}
