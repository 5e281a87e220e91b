//! Comparing many values of one heap with their counterparts in another, as for a page that has been collected.
//!
//! Most are packed records, whose layouts differ only in their ranges. So two layouts are matched once, and the records'
//! fields are then compared with no look at their keys.

use foldhash::HashMap;

use super::compare::identical;
use crate::heap::layout::{DictLayout, FieldLayout, Layout, MAX_LAYOUT_FIELDS, Representation};
use crate::heap::record::{Record, RecordStart};
use crate::heap::shape::Shape;
use crate::heap::space::Space;
use crate::heap::value::{Place, Scope, Value};
use crate::heap::word::Word;

/// Bounds the memory for heaps that have a great many layouts.
const MAX_LAYOUT_PAIRS: usize = 1 << 11;
const KNOWN_STRINGS: usize = 1 << 12;

/// All values of one side have to lie in the same heap.
#[derive(Default)]
pub(crate) struct HeapComparison {
    /// By the pointers to two layouts. `None` if those have different keys.
    fields: HashMap<[Word; 2], Option<Vec<FieldPair>>>,
    strings: EqualStrings,
}

struct FieldPair {
    layouts: [FieldLayout; 2],
    number: usize,
}

/// Pointers that have been seen to lead to identical values. A later pair takes the place of an earlier one.
#[derive(Default)]
struct EqualStrings(Vec<[Word; 2]>);

impl HeapComparison {
    /// What [`identical`] says.
    pub(crate) fn identical(&mut self, a: Value<'_>, b: Value<'_>) -> bool {
        self.compare_records([a, b]).unwrap_or_else(|| identical(a, b))
    }

    /// `None` unless both are records with the same keys.
    fn compare_records(&mut self, values: [Value<'_>; 2]) -> Option<bool> {
        let spaces = values.map(|value| value.scope.space);
        let start =
            |side: usize| RecordStart::at(spaces[side], values[side].place.word().target()?);
        let starts = [start(0)?, start(1)?];
        let layout = |side: usize| Layout::at(spaces[side], starts[side].layout);
        let layouts = [layout(0)?, layout(1)?];
        if self.fields.len() == MAX_LAYOUT_PAIRS {
            self.fields.clear();
        }
        let known = self.fields.entry(starts.map(|start| start.layout));
        let fields = known.or_insert_with(|| match_layouts(spaces, layouts)).as_ref()?;
        let records = [starts[0].with(layouts[0]), starts[1].with(layouts[1])];
        for field in fields {
            if !self.strings.have_same_field(spaces, &records, field)? {
                return Some(false);
            }
        }
        Some(true)
    }
}

/// The fields that have to be compared. Those of a dict that is never null stand in its place.
fn match_layouts(spaces: [&Space; 2], layouts: [Layout<'_>; 2]) -> Option<Vec<FieldPair>> {
    let are_alike = |[a, b]: [DictLayout; 2]| {
        let shapes = Shape::at(spaces[0], a.shape).zip(Shape::at(spaces[1], b.shape));
        (a.len(), a.number_of(0)) == (b.len(), b.number_of(0))
            && shapes.is_some_and(|(a, b)| a.len() == b.len() && a.keys == b.keys)
    };
    let roots = [layouts[0].root()?, layouts[1].root()?];
    if !are_alike(roots) {
        return None;
    }
    let mut dicts = vec![roots[0]];
    let mut fields = Vec::new();
    let mut fields_left = MAX_LAYOUT_FIELDS;
    while let Some(dict) = dicts.pop() {
        // This bounds the way through a malformed layout.
        fields_left = fields_left.checked_sub(dict.len())?;
        for number in (0..dict.len()).map(|slot| dict.number_of(slot)) {
            let [a, b] = [layouts[0].field(number)?, layouts[1].field(number)?];
            match a.as_dict().zip(b.as_dict()) {
                Some(inner) if (a.null_bit, b.null_bit) == (0, 0) && are_alike(inner.into()) => {
                    dicts.push(inner.0);
                }
                _ => fields.push(FieldPair { layouts: [a, b], number }),
            }
        }
    }
    Some(fields)
}

impl EqualStrings {
    /// `None` if a record is malformed.
    #[inline]
    fn have_same_field(
        &mut self,
        spaces: [&Space; 2],
        [a, b]: &[Record<'_>; 2],
        FieldPair { layouts: [in_a, in_b], number }: &FieldPair,
    ) -> Option<bool> {
        let places = || [a.read(in_a, *number), b.read(in_b, *number)];
        if a.is_null(in_a)? || b.is_null(in_b)? {
            return Some(are_identical(spaces, places()));
        }
        Some(match (in_a.representation, in_b.representation) {
            (Representation::Narrow, Representation::Narrow) => {
                self.are_known([a.narrow_word(in_a), b.narrow_word(in_b)])
                    || self.compare(spaces, places())
            }
            (Representation::Text, Representation::Text) => {
                a.section_bytes(in_a)? == b.section_bytes(in_b)?
            }
            (Representation::Array, Representation::Array) => {
                let [own, other] = [a.array_in(in_a)?, b.array_in(in_b)?];
                own.len == other.len
                    && (0..own.len).all(|index| {
                        let elements = [own.get(index), other.get(index)];
                        self.are_known(elements.map(Place::word)) || self.compare(spaces, elements)
                    })
            }
            _ => are_identical(spaces, places()),
        })
    }

    /// Whether two narrow words are sure to be identical. One that is no pointer means the same in any heap.
    #[inline]
    fn are_known(&self, words: [Word; 2]) -> bool {
        match words[0].target() {
            None => words[0] == words[1],
            Some(_) => self.0.get(slot_of(words[0])) == Some(&words),
        }
    }

    fn compare(&mut self, spaces: [&Space; 2], places: [Place; 2]) -> bool {
        let words = places.map(Place::word);
        let are_same = are_identical(spaces, places);
        if are_same && words.iter().all(|word| word.target().is_some()) {
            self.0.resize(KNOWN_STRINGS, [Word::NULL; 2]);
            self.0[slot_of(words[0])] = words;
        }
        are_same
    }
}

fn slot_of(pointer: Word) -> usize {
    (pointer.bits().wrapping_mul(0x9E37_79B9) >> (u32::BITS - KNOWN_STRINGS.ilog2())) as usize
}

fn are_identical(spaces: [&Space; 2], places: [Place; 2]) -> bool {
    identical(Scope::nameless(spaces[0]).at(places[0]), Scope::nameless(spaces[1]).at(places[1]))
}
