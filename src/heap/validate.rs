//! Checking that a value is well-formed all the way down.

use foldhash::HashSet;

use super::dict::Dict;
use super::fault::{Budget, Fault};
use super::intern::{name_of, runs};
use super::record::{Record, RecordStart};
use super::space::Space;
use super::value::{Content, Value};
use super::walk::for_each_link;
use super::word::{Offset, Word};
use crate::error::Result;

/// Text longer than this is checked once, however often it is shared.
const LONG_TEXT_BYTES: usize = 256;

impl Value<'_> {
    /// Checks this value and everything in it. A missing value does not pass.
    ///
    /// Checksums catch damage, so this fails only on bytes that were written wrongly on purpose or
    /// by a bug. After it has passed, a recursive walk over the value is sure to end.
    ///
    /// # Errors
    /// [`Error::Malformed`](crate::Error::Malformed).
    pub fn validate(self) -> Result<()> {
        Ok(Validator::new(self.scope.space).whole(self)?)
    }
}

/// Checks any number of the values of one heap, which may share no container.
pub(crate) struct Validator {
    budget: Budget,
    /// Shapes, layouts and long strings that have passed.
    passed: HashSet<Offset>,
}

impl Validator {
    pub(crate) fn new(space: &Space) -> Self {
        Self { budget: Budget::new(space), passed: HashSet::default() }
    }

    pub(crate) fn whole(&mut self, value: Value<'_>) -> Result<(), Fault> {
        self.value(value, 0)?;
        // Only the walk knows which words are stored, and so may not be inline ones.
        for_each_link(value.scope.space, value.place, |_| {})
    }

    fn value(&mut self, value: Value<'_>, depth: usize) -> Result<(), Fault> {
        if value.text_bytes().is_some_and(|text| text.len() > LONG_TEXT_BYTES)
            && self.has_passed(value.place.word())
        {
            return Ok(());
        }
        match value.content() {
            Content::Missing | Content::Invalid => Err(Fault::Malformed),
            Content::Array(array) => self.all(array.iter(), depth),
            Content::Pairs(pairs) => self.all(pairs.list.iter(), depth),
            Content::Dict(dict) => {
                self.record(value)?;
                self.all(dict.values(), depth)?;
                self.keys(dict, value)
            }
            _ => Ok(()),
        }
    }

    /// Checks the block, if `dict` is a packed record.
    fn record(&mut self, dict: Value<'_>) -> Result<(), Fault> {
        let space = dict.scope.space;
        let Some(at) = dict.place.word().target() else { return Ok(()) };
        let Some(start) = RecordStart::at(space, at) else { return Ok(()) };
        let record = Record::at(space, at).ok_or(Fault::Malformed)?;
        let is_sound = self.has_passed(start.layout) || record.layout.is_sound(space);
        if is_sound && record.has_len(start.payload_len) { Ok(()) } else { Err(Fault::Malformed) }
    }

    fn has_passed(&mut self, pointer: Word) -> bool {
        pointer.target().is_some_and(|at| !self.passed.insert(at))
    }

    fn all<'h>(
        &mut self,
        mut values: impl ExactSizeIterator<Item = Value<'h>>,
        depth: usize,
    ) -> Result<(), Fault> {
        let depth = self.budget.enter(depth, values.len())?;
        values.try_for_each(|value| self.value(value, depth))
    }

    /// Each key must lead to its own value. That proves them distinct, sorted and well digested.
    fn keys(&mut self, dict: Dict<'_>, whole: Value<'_>) -> Result<(), Fault> {
        if let Some(shape) = dict.shape_pointer() {
            if self.has_passed(shape) {
                return Ok(());
            }
            name_of(whole.scope.space, shape).ok_or(Fault::Malformed)?;
        } else if let Some(map) = dict.as_map() {
            self.budget.enter(0, map.positions())?;
        }
        let leads_to = |(key, value): (&str, Value<'_>)| {
            let found = dict.get(key).place;
            found.at() == value.place.at() && found.word() == value.place.word()
        };
        if dict.iter().all(leads_to) { Ok(()) } else { Err(Fault::Malformed) }
    }
}

/// Checks that each run of symbols and shapes is in order, and that the chain ends.
pub(crate) fn validate_interned(space: &Space, newest: Word) -> Result<(), Fault> {
    let mut older = newest;
    for run in runs(space, newest) {
        let mut previous = None;
        for member in run.words().skip(1) {
            let name = Some(name_of(space, member).ok_or(Fault::Malformed)?);
            if name <= previous {
                return Err(Fault::Malformed);
            }
            previous = name;
        }
        older = run.word_at(0).ok_or(Fault::Malformed)?;
    }
    if older == Word::NULL { Ok(()) } else { Err(Fault::Malformed) }
}
