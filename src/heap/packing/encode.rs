//! Writing a dict by a layout, if it fits.

use super::place::Placed;
use super::range::NarrowRange;
use super::survey::{MAX_INLINE_TEXT_BYTES, Needs, Slot, Surveyor};
use super::unpacked::Unpacked;
use crate::heap::block::BlockKind;
use crate::heap::element::HeapItem;
use crate::heap::fault::Fault;
use crate::heap::layout::{FieldLayout, MAX_SECTIONS_BYTES, WINDOW_BYTES};
use crate::heap::word::{Tagged, WORD_BYTES, Word};

/// The values of the fields that are whole words, each with its place in the payload.
pub(super) type Words<V> = Vec<(usize, V)>;

/// A record that is not in the heap yet, since a later field may turn out not to fit.
#[derive(Default)]
pub(super) struct Draft {
    /// All but the sections, and a window of room.
    pub(super) fixed: Vec<u8>,
    /// The narrow words. Whole units are quicker to fill in than windows that overlap.
    bits: Vec<u64>,
    pub(super) sections: Vec<u8>,
    pub(super) holding_links: usize,
}

impl Draft {
    pub(super) fn write<'u, U: Unpacked<'u>>(
        &mut self,
        surveyor: &mut Surveyor<'_, U>,
        values: U::Values,
        slots: &mut [Slot],
        layout: &Placed,
    ) -> Result<Option<Word>, Fault> {
        let mut words = Words::new();
        self.start(layout);
        if !self.put_dict(surveyor, values, slots, &mut words)? {
            return Ok(None);
        }
        self.finish(surveyor, layout, words).map(Some)
    }

    #[inline]
    pub(super) fn start(&mut self, layout: &Placed) {
        self.fixed.clear();
        self.fixed.extend_from_slice(&layout.blank);
        self.fixed.extend_from_slice(&[0; WINDOW_BYTES]);
        self.bits.clear();
        self.bits.resize(layout.parts.words_at / size_of::<u64>() + 2, 0);
        self.sections.clear();
        self.holding_links = 0;
    }

    /// Writes the record, once every field has been put.
    #[inline]
    pub(super) fn finish<'u, U: Unpacked<'u>>(
        &mut self,
        surveyor: &mut Surveyor<'_, U>,
        layout: &Placed,
        words: Words<U::Value>,
    ) -> Result<Word, Fault> {
        for (bytes, bits) in self.fixed.as_chunks_mut().0.iter_mut().zip(&self.bits) {
            *bytes = (u64::from_le_bytes(*bytes) | bits).to_le_bytes();
        }
        let fixed = &mut self.fixed[..layout.parts.sections_at];
        // The section of a null is empty, and so ends where the one before it does.
        let mut end = 0;
        for own in &mut fixed[layout.parts.ends_at..] {
            end = end.max(*own);
            *own = end;
        }
        let to = &mut *surveyor.to;
        let record = to.begin(BlockKind::RECORD, fixed.len() + self.sections.len())?;
        let payload_at = to.space.end();
        to.put_word(layout.pointer);
        to.put_bytes(&fixed[WORD_BYTES..]);
        to.put_bytes(&self.sections);
        if !U::HAS_TALLIED_LINKS {
            to.tally.holding_links += self.holding_links;
        }
        for (byte, value) in words {
            surveyor.from.fill_word(payload_at + byte, value, to)?;
        }
        Ok(record)
    }

    /// Like the other `put` methods, it says whether the value fits.
    fn put_dict<'u, U: Unpacked<'u>>(
        &mut self,
        surveyor: &mut Surveyor<'_, U>,
        mut values: U::Values,
        slots: &mut [Slot],
        words: &mut Words<U::Value>,
    ) -> Result<bool, Fault> {
        if values.len() != slots.len() {
            return Err(Fault::Malformed);
        }
        // A zip is not inlined here.
        for slot in slots {
            let value = values.next().ok_or(Fault::Malformed)?;
            if !self.put_field(surveyor, value, slot, words)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline(always)]
    pub(super) fn put_field<'u, U: Unpacked<'u>>(
        &mut self,
        surveyor: &mut Surveyor<'_, U>,
        value: U::Value,
        slot: &mut Slot,
        words: &mut Words<U::Value>,
    ) -> Result<bool, Fault> {
        let field = &slot.placed;
        match &mut slot.needs {
            Needs::Word => {
                words.push((field.at.into(), value));
                return Ok(true);
            }
            _ if surveyor.from.word(value) == Word::NULL => {
                return Ok(field.put(HeapItem::NULL, &mut self.fixed).is_some());
            }
            Needs::Nothing => return Ok(false),
            Needs::Number { .. } => {
                return Ok(field.put(surveyor.from.item(value), &mut self.fixed).is_some());
            }
            Needs::Narrow(range) => {
                let Some(bits) = self.narrow_bits(surveyor, value, range, field)? else {
                    return Ok(false);
                };
                self.put_bits(bits, field);
                return Ok(true);
            }
            Needs::Dict { shape, slots } => {
                let Some(values) = surveyor.dict_with_shape(value, *shape)? else {
                    return Ok(false);
                };
                return self.put_dict(surveyor, values, slots, words);
            }
            Needs::Text(saving) => {
                let text =
                    surveyor.from.text(value).filter(|text| text.len() <= MAX_INLINE_TEXT_BYTES);
                let Some(text) = text else { return Ok(false) };
                if surveyor.repeats.favour_sharing(text, saving) {
                    slot.needs =
                        Needs::Narrow(NarrowRange::of_strings_from(surveyor.to.space.end()));
                    return Ok(false);
                }
                self.sections.extend_from_slice(text);
            }
            Needs::Array(range) => {
                if !self.put_elements(surveyor, value, range.as_ref(), field)? {
                    return Ok(false);
                }
            }
        }
        if self.sections.len() > MAX_SECTIONS_BYTES {
            slot.needs = Needs::Word;
            return Ok(false);
        }
        self.fixed[usize::from(field.at)] = self.sections.len() as u8;
        Ok(true)
    }

    #[inline]
    pub(super) fn put_bits(&mut self, bits: u32, field: &FieldLayout) {
        let at = usize::from(field.at);
        let both = u128::from(bits) << (at % 64);
        self.bits[at / 64] |= both as u64;
        self.bits[at / 64 + 1] |= (both >> 64) as u64;
    }

    #[inline(always)]
    fn put_elements<'u, U: Unpacked<'u>>(
        &mut self,
        surveyor: &mut Surveyor<'_, U>,
        value: U::Value,
        range: Option<&NarrowRange>,
        field: &FieldLayout,
    ) -> Result<bool, Fault> {
        let Some(array) = surveyor.short_array(value) else { return Ok(false) };
        let Some(range) = range else { return Ok(array.len() == 0) };
        for element in array {
            let Some(bits) = self.narrow_bits(surveyor, element, range, field)? else {
                return Ok(false);
            };
            let end = self.sections.len() + usize::from(field.narrow.width / 8);
            self.sections.extend_from_slice(&bits.to_le_bytes());
            self.sections.truncate(end);
        }
        Ok(true)
    }

    #[inline(always)]
    pub(super) fn narrow_bits<'u, U: Unpacked<'u>>(
        &mut self,
        surveyor: &mut Surveyor<'_, U>,
        value: U::Value,
        range: &NarrowRange,
        field: &FieldLayout,
    ) -> Result<Option<u32>, Fault> {
        let word = surveyor.from.word(value);
        if let Tagged::Link(link) = word.tagged() {
            self.holding_links += usize::from(link.is_holding());
            return Ok(field.narrow.bits_of(HeapItem::Word(word)));
        } else if word.is_plain()
            && let Some(bits) = field.narrow.bits_of(HeapItem::Word(word))
        {
            return Ok(Some(bits));
        }
        let item = surveyor.narrow_item(value, range.is_of_strings())?;
        Ok(item.and_then(|item| field.narrow.bits_of(item)))
    }
}
