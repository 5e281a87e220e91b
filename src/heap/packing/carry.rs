//! Carrying a packed record over to another heap, where its shape has another layout.
//!
//! The encoder asks what each value is. But a collection usually arrives at nearly the layouts that the old page had, and a
//! [`Conversion`] compares the two once for all their records. If they have the same sections, those are copied in one piece,
//! and only narrow words are worked out again. Any value that does not move so simply is left to the encoder. So the record
//! comes out as the encoder would write it, and the new layout owes nothing to the old one.

use foldhash::HashMap;

use super::Candidate;
use super::encode::{Draft, Words};
use super::place::Placed;
use super::range::NarrowRange;
use super::survey::{Needs, Slot, Surveyor};
use super::unpacked::Unpacked;
use crate::heap::arena::Arena;
use crate::heap::collector::Collector;
use crate::heap::element::HeapItem;
use crate::heap::fault::Fault;
use crate::heap::layout::{DictLayout, FieldLayout, Layout, Narrow, Parts, Representation};
use crate::heap::record::{Record, RecordStart};
use crate::heap::shape::Shape;
use crate::heap::space::Space;
use crate::heap::value::Place;
use crate::heap::word::{Tagged, Word};

/// Bounds the memory for a heap that has a great many layouts.
const MAX_CONVERSIONS: usize = 1 << 11;

/// By the pointer to the old layout. They hold for one old heap and one new one, with links that stay as they are.
#[derive(Default)]
pub(in crate::heap) struct Conversions(HashMap<Word, Conversion>);

struct Conversion {
    /// Of the record's own dict, in the new heap.
    shape: Word,
    len: usize,
    /// The new layout that `moves` lead to.
    layout: Option<Word>,
    /// `None` if the two layouts differ in their sections.
    moves: Option<Vec<Move>>,
}

/// How one field of the old layout gets to its slot.
struct Move {
    old: FieldLayout,
    number: usize,
    way: Way,
}

/// With a tag of its own, which is quicker to match than a niche.
#[repr(u8)]
enum Way {
    Narrow(Members),
    Text,
    /// Its elements get other bits, in the same bytes.
    Array(Members),
    /// An array whose bits mean the same in both layouts.
    SameArray,
    Dict(Vec<Move>),
    ByEncoder,
}

/// What the narrow words of a field of the new layout are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Members {
    /// They are the same words in any heap.
    Scalars,
    /// Likewise, and the heap counts them.
    HoldingLinks,
    Strings,
}

impl Members {
    fn of(narrow: Narrow) -> Self {
        match Word::from_bits(narrow.base).tagged() {
            Tagged::Pointer(_) => Self::Strings,
            Tagged::Link(link) if link.is_holding() => Self::HoldingLinks,
            _ => Self::Scalars,
        }
    }
}

impl Conversions {
    /// What [`Arena::pack`] does, and quicker if `root` is a record.
    #[inline]
    pub(in crate::heap) fn pack(
        &mut self,
        from: &mut Collector<'_>,
        root: Place,
        to: &mut Arena,
    ) -> Result<Option<Word>, Fault> {
        let space = from.old_space();
        let Some(start) = root.word().target().and_then(|at| RecordStart::at(space, at)) else {
            return to.pack(from, root);
        };
        let record = start.with(Layout::at(space, start.layout).ok_or(Fault::Malformed)?);
        let conversion = match self.0.get_mut(&start.layout) {
            Some(known) => known,
            None => self.add(start.layout, from, root, to)?,
        };
        let dict = Candidate { value: root, shape: conversion.shape, len: conversion.len };
        to.pack_with(from, dict, |draft, surveyor, slots, layout| {
            if conversion.layout != Some(layout.pointer) {
                let planner = Planner {
                    old_space: space,
                    old_layout: record.layout,
                    new_space: &surveyor.to.space,
                    new_parts: layout.parts,
                };
                conversion.moves = planner.plan(slots);
                conversion.layout = Some(layout.pointer);
            }
            if let Some(moves) = &conversion.moves
                && record.has_len(start.payload_len)
                && let Some(payload) = start.payload()
            {
                draft.start_with_sections(layout, payload, record.layout.parts());
                let mut words = Words::new();
                if !draft.carry_dict(surveyor, &record, moves, slots, &mut words)? {
                    return Ok(None);
                }
                return draft.finish(surveyor, layout, words).map(Some);
            }
            let (_, values) = surveyor.from.dict(root, surveyor.to)?.ok_or(Fault::Malformed)?;
            draft.write(surveyor, values, slots, layout)
        })
    }

    #[cold]
    fn add(
        &mut self,
        old_layout: Word,
        from: &mut Collector<'_>,
        root: Place,
        to: &mut Arena,
    ) -> Result<&mut Conversion, Fault> {
        if self.0.len() == MAX_CONVERSIONS {
            self.clear();
        }
        let (shape, values) = from.dict(root, to)?.ok_or(Fault::Malformed)?;
        let conversion = Conversion { shape, len: values.len(), layout: None, moves: None };
        Ok(self.0.entry(old_layout).or_insert(conversion))
    }

    pub(in crate::heap) fn clear(&mut self) {
        self.0.clear();
    }
}

/// Compares an old layout with the slots of a new one.
struct Planner<'p> {
    old_space: &'p Space,
    old_layout: Layout<'p>,
    new_space: &'p Space,
    new_parts: Parts,
}

impl Planner<'_> {
    /// `None` unless each section of either layout is the same field's in the other.
    fn plan(&self, slots: &[Slot]) -> Option<Vec<Move>> {
        let sections = |parts: Parts| parts.sections_at.checked_sub(parts.ends_at);
        if sections(self.old_layout.parts()) != sections(self.new_parts) {
            return None;
        }
        self.moves(self.old_layout.root()?, slots)
    }

    /// It goes no deeper than the slots do, whatever the old layout says.
    fn moves(&self, dict: DictLayout, slots: &[Slot]) -> Option<Vec<Move>> {
        if dict.len() != slots.len() {
            return None;
        }
        let mut moves = Vec::with_capacity(slots.len());
        for (position, slot) in slots.iter().enumerate() {
            let number = dict.number_of(position);
            let old = self.old_layout.field(number)?;
            moves.push(Move { old, number, way: self.way(&old, slot)? });
        }
        Some(moves)
    }

    fn way(&self, old: &FieldLayout, slot: &Slot) -> Option<Way> {
        let new = &slot.placed;
        let members = Members::of(new.narrow);
        match &slot.needs {
            Needs::Narrow(_) if old.representation == Representation::Narrow => {
                Some(Way::Narrow(members))
            }
            Needs::Narrow(_) | Needs::Nothing | Needs::Number { .. } | Needs::Word => {
                Some(Way::ByEncoder)
            }
            Needs::Text(_) => self.is_same_section(old, new).then_some(Way::Text),
            Needs::Array(_) => {
                let is_same = old.narrow == new.narrow && members == Members::Scalars;
                let way = if is_same { Way::SameArray } else { Way::Array(members) };
                (self.is_same_section(old, new) && old.narrow.width == new.narrow.width)
                    .then_some(way)
            }
            Needs::Dict { shape, slots } => {
                let dict = old.as_dict().filter(|dict| self.have_same_keys(dict.shape, *shape))?;
                self.moves(dict, slots).map(Way::Dict)
            }
        }
    }

    fn is_same_section(&self, old: &FieldLayout, new: &FieldLayout) -> bool {
        let old_position = usize::from(old.at).checked_sub(self.old_layout.parts().ends_at);
        let new_position = usize::from(new.at).checked_sub(self.new_parts.ends_at);
        old.representation == new.representation && old_position == new_position
    }

    fn have_same_keys(&self, old: Word, new: Word) -> bool {
        let shapes = Shape::at(self.old_space, old).zip(Shape::at(self.new_space, new));
        shapes.is_some_and(|(old, new)| old.len() == new.len() && old.keys == new.keys)
    }
}

impl Draft {
    /// Starts a record with the sections of an old `payload`, which must hold as many as `layout` has.
    #[inline]
    fn start_with_sections(&mut self, layout: &Placed, payload: &[u8], old: Parts) {
        self.start(layout);
        let ends = &mut self.fixed[layout.parts.ends_at..layout.parts.sections_at];
        ends.copy_from_slice(&payload[old.ends_at..old.sections_at]);
        self.sections.extend_from_slice(&payload[old.sections_at..]);
    }

    /// Says whether the dict fits.
    fn carry_dict(
        &mut self,
        surveyor: &mut Surveyor<'_, Collector<'_>>,
        record: &Record<'_>,
        moves: &[Move],
        slots: &mut [Slot],
        words: &mut Words<Place>,
    ) -> Result<bool, Fault> {
        for (Move { old, number, way }, slot) in moves.iter().zip(slots) {
            let fits = match way {
                _ if record.is_null(old).ok_or(Fault::Malformed)? => {
                    self.encode_field(surveyor, record, *number, slot, words)?
                }
                Way::Narrow(members) => {
                    let word = record.narrow_word(old);
                    match self.carried_bits(surveyor.from, word, *members, &slot.placed) {
                        Some(bits) => {
                            self.put_bits(bits, &slot.placed);
                            true
                        }
                        None => self.encode_field(surveyor, record, *number, slot, words)?,
                    }
                }
                Way::Text if surveyor.repeats.samples_next() => {
                    let text = record.section_bytes(old).ok_or(Fault::Malformed)?;
                    stays_inline(surveyor, text, slot)
                }
                Way::Text | Way::SameArray => true,
                Way::Array(members) => self.carry_array(surveyor, record, old, *members, slot)?,
                Way::Dict(moves) => match &mut slot.needs {
                    Needs::Dict { slots, .. } => {
                        self.carry_dict(surveyor, record, moves, slots, words)?
                    }
                    _ => false,
                },
                Way::ByEncoder => self.encode_field(surveyor, record, *number, slot, words)?,
            };
            if !fits {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Writes the elements over those that were copied, and says whether they fit.
    #[inline]
    fn carry_array(
        &mut self,
        surveyor: &mut Surveyor<'_, Collector<'_>>,
        record: &Record<'_>,
        old: &FieldLayout,
        members: Members,
        slot: &Slot,
    ) -> Result<bool, Fault> {
        let array = record.array_in(old).ok_or(Fault::Malformed)?;
        let Needs::Array(Some(range)) = &slot.needs else { return Ok(array.len == 0) };
        let field = &slot.placed;
        let mut at =
            record.section(old).ok_or(Fault::Malformed)?.start - record.layout.parts().sections_at;
        for index in 0..array.len {
            let element = array.get(index);
            let bits = match self.carried_bits(surveyor.from, element.word(), members, field) {
                Some(bits) => Some(bits),
                None => self.narrow_bits(surveyor, element, range, field)?,
            };
            let Some(bits) = bits else { return Ok(false) };
            for byte in 0..field.narrow.width / 8 {
                self.sections[at] = (bits >> (8 * byte)) as u8;
                at += 1;
            }
        }
        Ok(true)
    }

    /// The bits in `field` for a narrow word of the old heap, if it takes no more than a look-up to find them.
    #[inline]
    fn carried_bits(
        &mut self,
        from: &Collector<'_>,
        old: Word,
        members: Members,
        field: &FieldLayout,
    ) -> Option<u32> {
        let word = if members == Members::Strings { from.recent_string(old)? } else { old };
        let bits = field.narrow.bits_of(HeapItem::Word(word))?;
        if members == Members::HoldingLinks {
            self.holding_links += 1;
        }
        Some(bits)
    }

    /// For a value that takes no section. It is apart, so that the loop over the other fields stays short.
    #[inline(never)]
    fn encode_field(
        &mut self,
        surveyor: &mut Surveyor<'_, Collector<'_>>,
        record: &Record<'_>,
        number: usize,
        slot: &mut Slot,
        words: &mut Words<Place>,
    ) -> Result<bool, Fault> {
        self.put_field(surveyor, record.get(number), slot, words)
    }
}

/// Takes in a sample of a slot's texts. If they are better shared, the slot needs that from now on.
#[inline]
fn stays_inline<U>(surveyor: &mut Surveyor<'_, U>, text: &[u8], slot: &mut Slot) -> bool {
    if let Needs::Text(saving) = &mut slot.needs
        && surveyor.repeats.sample_favours_sharing(text, saving)
    {
        slot.needs = Needs::Narrow(NarrowRange::of_strings_from(surveyor.to.space.end()));
        return false;
    }
    true
}
