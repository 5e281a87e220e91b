//! Taking one path into many values.

use super::block::SHORT_HEADER_BYTES;
use super::path::Path;
use super::shape::{start_of_dict, value_in_slot};
use super::space::{NO_SPACE, Space};
use super::value::{Place, Value};
use super::word::Word;

/// A path that remembers the shape that its first key was last found in, and so checks a shape only once
/// for a run of dicts that have it. It borrows their heap, which therefore cannot change.
pub(crate) struct Column<'p, 'h> {
    path: &'p Path,
    space: &'h Space,
    start: ([u8; SHORT_HEADER_BYTES], Word),
    slot: usize,
}

impl<'p, 'h> Column<'p, 'h> {
    /// `None` for a path that leads to many values.
    pub(crate) fn new(path: &'p Path) -> Option<Self> {
        let start = ([0; SHORT_HEADER_BYTES], Word::NULL);
        (!path.has_each()).then_some(Self { path, space: &NO_SPACE, start, slot: 0 })
    }

    /// What [`Value::get`] gives for the path.
    #[inline]
    pub(crate) fn get(&mut self, value: Value<'h>) -> Value<'h> {
        let space = value.scope.space;
        let dict = value.place.word();
        if std::ptr::eq(space, self.space)
            && start_of_dict(space, dict) == Some(self.start)
            && let Some(first) = value_in_slot(space, dict, self.slot)
        {
            return value.scope.at(if self.path.steps().len() == 1 {
                first
            } else {
                self.rest_from(value.scope.at(first))
            });
        }
        value.scope.at(self.learn(value))
    }

    #[inline(never)]
    fn rest_from(&self, first: Value<'h>) -> Place {
        if first.link().is_some() {
            Value::MISSING.place
        } else {
            self.path.select_from(1, first).place
        }
    }

    #[cold]
    fn learn(&mut self, value: Value<'h>) -> Place {
        let found = self.path.select_from(0, value);
        let space = value.scope.space;
        if let Some(known) =
            start_of_dict(space, value.place.word()).zip(self.path.first_slot_in(value))
        {
            self.space = space;
            (self.start, self.slot) = known;
        }
        found.place
    }
}
