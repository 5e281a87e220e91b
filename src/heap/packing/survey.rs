//! Widening what each field needs, until it holds every value that has been seen there.

use super::range::NarrowRange;
use super::repeats::{Repeats, Saving};
use super::unpacked::Unpacked;
use crate::heap::arena::Arena;
use crate::heap::element::{ElementKind, HeapItem};
use crate::heap::fault::Fault;
use crate::heap::layout::{FieldLayout, MAX_LAYOUT_FIELDS};
use crate::heap::word::{Tagged, Word};

/// Longer text would save little, and a change to any other field would have to copy it.
pub(in crate::heap) const MAX_INLINE_TEXT_BYTES: usize = 100;
pub(in crate::heap) const MAX_INLINE_ARRAY_LEN: usize = 24;
/// How many dicts deep a record goes.
const MAX_INLINE_DEPTH: usize = 4;

/// One field of a shape.
pub(super) struct Slot {
    pub(super) needs: Needs,
    pub(super) has_nulls: bool,
    /// Its place in the last layout.
    pub(super) placed: FieldLayout,
}

/// It only ever widens. `Word` holds anything.
pub(super) enum Needs {
    Nothing,
    Narrow(NarrowRange),
    /// For numbers that would each need a block. `surplus` is by how many they outnumber those that would not.
    Number {
        kind: ElementKind,
        surplus: usize,
    },
    Text(Saving),
    /// Of references or strings. `None` while all were empty.
    Array(Option<NarrowRange>),
    Dict {
        shape: Word,
        slots: Vec<Slot>,
    },
    Word,
}

impl Slot {
    pub(super) fn several(len: usize) -> Vec<Self> {
        let slot = || Self { needs: Needs::Nothing, has_nulls: false, placed: FieldLayout::NULL };
        std::iter::repeat_with(slot).take(len).collect()
    }

    /// How many fields of a layout they take.
    pub(super) fn count(slots: &[Self]) -> usize {
        let inside = |slot: &Self| match &slot.needs {
            Needs::Dict { slots, .. } => Self::count(slots),
            _ => 0,
        };
        slots.len() + slots.iter().map(inside).sum::<usize>()
    }
}

/// Looks at values as they would be in the heap that they are going to.
pub(super) struct Surveyor<'s, U> {
    pub(super) from: &'s mut U,
    pub(super) to: &'s mut Arena,
    pub(super) repeats: &'s mut Repeats,
    pub(super) counts_repeats: bool,
}

/// How much more a record may take in.
struct Allowance<'a> {
    depth: usize,
    fields: &'a mut usize,
}

impl<'u, U: Unpacked<'u>> Surveyor<'_, U> {
    pub(super) fn survey(&mut self, dict: U::Value, slots: &mut [Slot]) -> Result<(), Fault> {
        let (_, values) = self.from.dict(dict, self.to)?.ok_or(Fault::Malformed)?;
        let fields = &mut (MAX_LAYOUT_FIELDS - 1 - Slot::count(slots));
        self.survey_dict(values, slots, Allowance { depth: MAX_INLINE_DEPTH, fields })
    }

    fn survey_dict(
        &mut self,
        values: U::Values,
        slots: &mut [Slot],
        allowance: Allowance<'_>,
    ) -> Result<(), Fault> {
        if values.len() != slots.len() {
            return Err(Fault::Malformed);
        }
        for (value, slot) in values.zip(slots) {
            let mut inside = Allowance { depth: allowance.depth - 1, fields: allowance.fields };
            if self.from.word(value) == Word::NULL {
                slot.has_nulls = true;
                continue;
            } else if let Needs::Nothing = slot.needs {
                slot.needs = self.needs_of_first(value, &mut inside)?;
            }
            if !self.widen(&mut slot.needs, value, inside)? {
                slot.needs = Needs::Word;
            }
        }
        Ok(())
    }

    fn needs_of_first(
        &mut self,
        value: U::Value,
        allowance: &mut Allowance<'_>,
    ) -> Result<Needs, Fault> {
        if self.from.text(value).is_some() {
            return Ok(Needs::Text(Saving::default()));
        } else if self.from.array(value).is_some() {
            return Ok(Needs::Array(None));
        } else if allowance.depth > 0
            && let Some((shape, values)) = self.from.dict(value, self.to)?
            && values.len() <= *allowance.fields
        {
            *allowance.fields -= values.len();
            return Ok(Needs::Dict { shape, slots: Slot::several(values.len()) });
        }
        let item = self.scalar(value);
        Ok(match (item.and_then(NarrowRange::of), item.and_then(number_kind)) {
            (Some(range), _) => Needs::Narrow(range),
            (None, Some(kind)) => Needs::Number { kind, surplus: 0 },
            (None, None) => Needs::Word,
        })
    }

    /// Says whether `needs` can hold the value without becoming a word.
    fn widen(
        &mut self,
        needs: &mut Needs,
        value: U::Value,
        allowance: Allowance<'_>,
    ) -> Result<bool, Fault> {
        Ok(match needs {
            Needs::Nothing | Needs::Word => false,
            Needs::Narrow(range) => {
                let item = self.narrow_item(value, range.is_of_strings())?;
                item.and_then(|item| range.include(item)).is_some()
            }
            Needs::Number { kind, surplus } => {
                let item = self.from.item(value);
                let change = if needs_a_block(item) { 1 } else { -1 };
                let left = surplus.checked_add_signed(change);
                *surplus = left.unwrap_or_default();
                number_kind(item) == Some(*kind) && left.is_some()
            }
            Needs::Text(saving) => {
                let Some(text) = self.from.text(value) else { return Ok(false) };
                if self.counts_repeats && self.repeats.favour_sharing(text, saving) {
                    *needs = Needs::Narrow(NarrowRange::of_strings_from(self.to.space.end()));
                }
                text.len() <= MAX_INLINE_TEXT_BYTES
            }
            Needs::Array(range) => match self.short_array(value) {
                Some(array) => self.widen_elements(range, array)?,
                None => false,
            },
            Needs::Dict { shape, slots } => match self.dict_with_shape(value, *shape)? {
                Some(values) => self.survey_dict(values, slots, allowance).map(|()| true)?,
                None => false,
            },
        })
    }

    /// Numbers stay in a packed array of their own, which a program can borrow as a slice.
    fn widen_elements(
        &mut self,
        range: &mut Option<NarrowRange>,
        array: U::Elements,
    ) -> Result<bool, Fault> {
        for element in array {
            let is_text = self.from.text(element).is_some();
            let is_link = matches!(self.from.word(element).tagged(), Tagged::Link(_));
            let item = self.narrow_item(element, is_text)?;
            let Some(item) = item.filter(|_| is_text || is_link) else { return Ok(false) };
            let Some(range) = range else {
                *range = NarrowRange::of(item);
                continue;
            };
            if range.include(item).is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What a narrow word would have to hold for `value`. A string is written for that.
    #[inline(always)]
    pub(super) fn narrow_item(
        &mut self,
        value: U::Value,
        wants_string: bool,
    ) -> Result<Option<HeapItem>, Fault> {
        if !wants_string {
            return Ok(self.scalar(value));
        }
        let Some(text) = self.from.text(value) else { return Ok(None) };
        Ok(Some(HeapItem::Word(self.from.string_block(value, text, self.to)?)))
    }

    /// A number, a boolean, or a reference that needs no block.
    #[inline(always)]
    fn scalar(&self, value: U::Value) -> Option<HeapItem> {
        let word = self.from.word(value);
        match (word.tagged(), self.from.item(value)) {
            (Tagged::Bool(_) | Tagged::Link(_), _) => Some(HeapItem::Word(word)),
            (_, HeapItem::Word(_)) => None,
            (_, number) => Some(number),
        }
    }

    #[inline(always)]
    pub(super) fn short_array(&self, value: U::Value) -> Option<U::Elements> {
        self.from.array(value).filter(|elements| elements.len() <= MAX_INLINE_ARRAY_LEN)
    }

    /// The values of a dict that has this shape.
    #[inline(always)]
    pub(super) fn dict_with_shape(
        &mut self,
        value: U::Value,
        shape: Word,
    ) -> Result<Option<U::Values>, Fault> {
        let dict = self.from.dict(value, self.to)?;
        Ok(dict.and_then(|(own, values)| (own == shape).then_some(values)))
    }
}

fn number_kind(item: HeapItem) -> Option<ElementKind> {
    match item {
        HeapItem::Int(_) => Some(ElementKind::I64),
        HeapItem::F32(_) => Some(ElementKind::F32),
        HeapItem::F64(_) => Some(ElementKind::F64),
        HeapItem::Word(_) => None,
    }
}

fn needs_a_block(item: HeapItem) -> bool {
    match item {
        HeapItem::Int(n) => Word::int(n).is_none(),
        HeapItem::F32(_) => true,
        HeapItem::F64(x) => Word::float(x).is_none(),
        HeapItem::Word(_) => false,
    }
}
