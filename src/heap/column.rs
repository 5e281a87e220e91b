//! Taking one path into many values.

use super::block::SHORT_HEADER_BYTES;
use super::layout::{FieldLayout, Layout, Representation};
use super::path::{InLayout, Path};
use super::record::RecordStart;
use super::shape::{start_of_dict, value_in_slot};
use super::space::{NO_SPACE, Space};
use super::value::{Place, Value};
use super::word::Word;

/// A path that remembers the last shape and the last layout that it was found in, and so checks each only once
/// for a run of dicts that have it. It borrows their heap, which therefore cannot change.
pub(crate) struct Column<'p, 'h> {
    path: &'p Path,
    space: &'h Space,
    in_record: Option<(Word, Layout<'h>, InLayout)>,
    /// How a dict of words starts, and the slot of the first key there.
    in_dict: Option<(([u8; SHORT_HEADER_BYTES], Word), usize)>,
}

impl<'p, 'h> Column<'p, 'h> {
    /// `None` for a path that leads to many values.
    pub(crate) fn new(path: &'p Path) -> Option<Self> {
        let column = Self { path, space: &NO_SPACE, in_record: None, in_dict: None };
        (!path.has_each()).then_some(column)
    }

    /// What [`Value::get`] gives for the path.
    #[inline(always)]
    pub(crate) fn get(&mut self, value: Value<'h>) -> Value<'h> {
        value.scope.at(match self.known_steps(value) {
            Some((steps, found)) if steps == self.path.steps().len() => found,
            Some((steps, found)) => self.rest_from(steps, value.scope.at(found)),
            None => self.learn(value),
        })
    }

    /// Where [`get`](Self::get) finds each of `values`. A run of records whose field is a narrow word has a loop of its own,
    /// which is short enough to keep up with memory.
    #[inline]
    pub(crate) fn get_all(
        &mut self,
        mut values: impl ExactSizeIterator<Item = Value<'h>>,
    ) -> Vec<Place> {
        let mut places = Vec::with_capacity(values.len());
        while let Some(mut value) = values.next() {
            if let Some((pointer, layout, found)) = self.in_record
                && found.steps == self.path.steps().len()
                && found.field.representation == Representation::Narrow
            {
                let space = self.space;
                let field = FieldLayout { representation: Representation::Narrow, ..found.field };
                while std::ptr::eq(value.scope.space, space)
                    && let Some(record) = record_with(space, value.place.word(), pointer)
                {
                    places.push(record.with(layout).read(&field, found.number));
                    let Some(next) = values.next() else { return places };
                    value = next;
                }
            }
            places.push(self.place_in(value));
        }
        places
    }

    #[inline(never)]
    fn place_in(&mut self, value: Value<'h>) -> Place {
        self.get(value).place
    }

    /// How many steps it can take by what it remembers, and where they lead.
    #[inline(always)]
    fn known_steps(&self, value: Value<'h>) -> Option<(usize, Place)> {
        let space = Some(value.scope.space).filter(|&space| std::ptr::eq(space, self.space))?;
        let dict = value.place.word();
        if let Some((pointer, layout, found)) = &self.in_record
            && let Some(record) = record_with(space, dict, *pointer)
        {
            return Some((found.steps, record.with(*layout).read(&found.field, found.number)));
        }
        let (start, slot) = self.in_dict?;
        start_of_dict(space, dict).filter(|own| *own == start)?;
        Some((1, value_in_slot(space, dict, slot)?))
    }

    #[inline(never)]
    fn rest_from(&self, first: usize, found: Value<'h>) -> Place {
        if found.link().is_some() {
            Value::MISSING.place
        } else {
            self.path.select_from(first, found).place
        }
    }

    #[cold]
    fn learn(&mut self, value: Value<'h>) -> Place {
        let found = self.path.select_from(0, value);
        let space = value.scope.space;
        let dict = value.place.word();
        if !std::ptr::eq(space, self.space) {
            *self = Self { path: self.path, space, in_record: None, in_dict: None };
        }
        if let Some(record) = dict.target().and_then(|at| RecordStart::at(space, at)) {
            self.in_record = Layout::at(space, record.layout).and_then(|layout| {
                Some((record.layout, layout, self.path.find_in(space, layout)?))
            });
        } else if let Some(known) = start_of_dict(space, dict).zip(self.path.first_slot_in(value)) {
            self.in_dict = Some(known);
        }
        found.place
    }
}

/// The record that `dict` points at, if it is one and has that `layout`.
#[inline(always)]
fn record_with(space: &Space, dict: Word, layout: Word) -> Option<RecordStart<'_>> {
    RecordStart::at(space, dict.target()?).filter(|record| record.layout == layout)
}
