//! Taking one path into many values.

use super::block::SHORT_HEADER_BYTES;
use super::layout::{FieldLayout, Layout, Representation};
use super::path::{InLayout, Path};
use super::record::RecordStart;
use super::shape::{start_of_dict, value_in_slot};
use super::space::{NO_SPACE, Space};
use super::value::{Place, Value};
use super::word::Word;

const RECENT_LAYOUTS: usize = 32;

/// A path that remembers the last shape and some of the layouts that it was found in, and so need not check them again
/// for each dict that has them. It borrows their heap, which therefore cannot change.
pub(crate) struct Column<'p, 'h> {
    path: &'p Path,
    space: &'h Space,
    /// For the layout of the last record.
    in_record: Option<KnownLayout<'h>>,
    /// For recent layouts, each at its pointer's hash. It stays empty while the records have only one.
    recent: Vec<Option<KnownLayout<'h>>>,
    /// How a dict of words starts, and the slot of the first key there.
    in_dict: Option<(([u8; SHORT_HEADER_BYTES], Word), usize)>,
}

#[derive(Clone, Copy)]
struct KnownLayout<'h> {
    pointer: Word,
    layout: Layout<'h>,
    found: InLayout,
}

impl<'p, 'h> Column<'p, 'h> {
    /// `None` for a path that leads to many values.
    pub(crate) fn new(path: &'p Path) -> Option<Self> {
        (!path.has_each()).then(|| Self::in_heap(path, &NO_SPACE))
    }

    fn in_heap(path: &'p Path, space: &'h Space) -> Self {
        Self { path, space, in_record: None, recent: Vec::new(), in_dict: None }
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
        // That loop takes some steps to enter, which only a run repays.
        let mut is_in_run = false;
        while let Some(mut value) = values.next() {
            if is_in_run
                && let Some(KnownLayout { pointer, layout, found }) = self.in_record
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
            let last_layout = self.last_layout();
            places.push(self.place_in(value));
            is_in_run = self.last_layout() == last_layout;
        }
        places
    }

    #[inline]
    fn last_layout(&self) -> Option<Word> {
        self.in_record.as_ref().map(|known| known.pointer)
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
        if let Some(KnownLayout { pointer, layout, found }) = &self.in_record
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

    /// Where shapes alternate, most rows come here. So a record is read by what is learnt, and not searched a second time.
    #[inline(never)]
    fn learn(&mut self, value: Value<'h>) -> Place {
        let space = value.scope.space;
        let dict = value.place.word();
        if !std::ptr::eq(space, self.space) {
            *self = Self::in_heap(self.path, space);
        }
        if let Some(record) = dict.target().and_then(|at| RecordStart::at(space, at))
            && let Some(KnownLayout { layout, found, .. }) = self.turn_to(record.layout)
        {
            let place = record.with(layout).read(&found.field, found.number);
            if found.steps == self.path.steps().len() {
                return place;
            }
            return self.rest_from(found.steps, value.scope.at(place));
        }
        let found = self.path.select_from(0, value);
        if let Some(known) = start_of_dict(space, dict).zip(self.path.first_slot_in(value)) {
            self.in_dict = Some(known);
        }
        found.place
    }

    /// Makes the layout at `pointer` the last one, unless the path takes no step in it.
    #[inline]
    fn turn_to(&mut self, pointer: Word) -> Option<KnownLayout<'h>> {
        if let Some(&Some(known)) = self.recent.get(recent_place(pointer))
            && known.pointer == pointer
        {
            self.in_record = Some(known);
            return Some(known);
        }
        let layout = Layout::at(self.space, pointer)?;
        let known =
            KnownLayout { pointer, layout, found: self.path.search_in(self.space, layout)? };
        if self.in_record.replace(known).is_some() {
            if self.recent.is_empty() {
                self.recent = vec![None; RECENT_LAYOUTS];
            }
            self.recent[recent_place(pointer)] = Some(known);
        }
        Some(known)
    }
}

#[inline]
fn recent_place(pointer: Word) -> usize {
    // Layouts that lie at even distances must not share a place.
    const GOLDEN_RATIO: u32 = 0x9E37_79B9;
    (pointer.bits().wrapping_mul(GOLDEN_RATIO) >> (u32::BITS - RECENT_LAYOUTS.ilog2())) as usize
}

/// The record that `dict` points at, if it is one and has that `layout`.
#[inline(always)]
fn record_with(space: &Space, dict: Word, layout: Word) -> Option<RecordStart<'_>> {
    RecordStart::at(space, dict.target()?).filter(|record| record.layout == layout)
}
