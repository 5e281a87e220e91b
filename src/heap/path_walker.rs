//! The one walker of a path that can lead to many values, or through references.
//!
//! A heap knows nothing of other objects, so the caller supplies a *detour*. It is asked about each value that the next
//! step cannot be taken into, and gives the target of a reference. A target that is a reference is followed in turn.

use foldhash::HashSet;

use super::fault::{Fault, MAX_DEPTH};
use super::link::Link;
use super::path::{Path, Step};
use super::value::Value;
use super::word::Word;
use crate::error::{Error, Result};

/// Each `[*]` among objects that link to each other multiplies the ways to a value.
const MAX_REPEATED_MEETINGS: usize = 1 << 22;

/// What to do on meeting an object again at the same step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repeats {
    /// For a question that the same value cannot answer twice. The work is then in proportion to the objects.
    Dropped,
    /// For a sum or a list, where two ways to one value count twice.
    Kept,
}

impl Path {
    /// Shows `visit` each value that this leads to from an object's value, until it says `true`. Says whether it did.
    #[inline]
    pub(crate) fn walk<'h>(
        &self,
        mut value: Value<'h>,
        repeats: Repeats,
        detour: &mut impl FnMut(Value<'h>, Step<'_>) -> Result<Option<Value<'h>>>,
        visit: &mut impl FnMut(Value<'h>) -> Result<bool>,
    ) -> Result<bool> {
        let mut position = 0;
        while let Some((step, found)) = self.take_step(position, value) {
            if found.is_missing() || step == Step::Each {
                // An object's own value is not a field, so no index could mark a reference there.
                return PathWalker::new(self, 1, repeats, detour).walk(position, value, visit);
            }
            value = found;
            position += 1;
        }
        visit(value)
    }

    /// The same from a value inside an object, which may itself be a reference.
    pub(crate) fn walk_on<'h>(
        &self,
        value: Value<'h>,
        repeats: Repeats,
        detour: &mut impl FnMut(Value<'h>, Step<'_>) -> Result<Option<Value<'h>>>,
        visit: &mut impl FnMut(Value<'h>) -> Result<bool>,
    ) -> Result<bool> {
        PathWalker::new(self, 0, repeats, detour).walk(0, value, visit)
    }

    /// The same, through no reference.
    pub(crate) fn walk_locally<'h>(
        &self,
        value: Value<'h>,
        visit: &mut impl FnMut(Value<'h>) -> Result<bool>,
    ) -> Result<bool> {
        self.walk(value, Repeats::Kept, &mut |_, _| Ok(None), visit)
    }
}

struct PathWalker<'w, D> {
    path: &'w Path,
    /// The position of the first step that may take a detour.
    first_detour: usize,
    repeats: Repeats,
    detour: &'w mut D,
    /// The objects that were met between two `[*]`, each with the position of its step. Elsewhere a repeat is cheap.
    met: Option<HashSet<(usize, Link)>>,
    repeated_meetings: usize,
}

impl<'w, 'h, D> PathWalker<'w, D>
where
    D: FnMut(Value<'h>, Step<'_>) -> Result<Option<Value<'h>>>,
{
    fn new(path: &'w Path, first_detour: usize, repeats: Repeats, detour: &'w mut D) -> Self {
        Self { path, first_detour, repeats, detour, met: None, repeated_meetings: 0 }
    }

    /// Takes the steps from `first` on.
    #[inline(never)]
    fn walk(
        &mut self,
        first: usize,
        mut value: Value<'h>,
        visit: &mut impl FnMut(Value<'h>) -> Result<bool>,
    ) -> Result<bool> {
        let mut position = first;
        // Objects that are references can form a ring.
        let mut detours = 0;
        while let Some((step, found)) = self.path.take_step(position, value) {
            let is_blocked =
                if step == Step::Each { value.as_array().is_none() } else { found.is_missing() };
            if is_blocked && position >= self.first_detour && detours < MAX_DEPTH {
                if self.is_dropped_repeat(position, value, detours)? {
                    return Ok(false);
                } else if let Some(target) = (self.detour)(value, step)? {
                    value = target;
                    detours += 1;
                    continue;
                }
            }
            if step == Step::Each {
                return self.walk_elements(position + 1, value, visit);
            }
            value = found;
            position += 1;
            detours = 0;
        }
        visit(value)
    }

    fn walk_elements(
        &mut self,
        next: usize,
        array: Value<'h>,
        visit: &mut impl FnMut(Value<'h>) -> Result<bool>,
    ) -> Result<bool> {
        if array.is_invalid() {
            return Err(Fault::Malformed.into());
        }
        let elements = array.as_array();
        let bytes = if elements.is_some() { None } else { array.as_bytes() };
        let bytes = bytes.into_iter().flatten().filter_map(|&byte| Word::int(byte.into()));
        for element in
            elements.into_iter().flatten().chain(bytes.map(|word| array.scope.immediate(word)))
        {
            if self.walk(next, element, visit)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_dropped_repeat(
        &mut self,
        position: usize,
        value: Value<'_>,
        detours: usize,
    ) -> Result<bool> {
        let Some(link) = value.link().filter(|_| detours == 0) else { return Ok(false) };
        let is_each = |step| step == Step::Each;
        let is_between = self.path.steps().take(position).any(is_each)
            && self.path.steps().skip(position).any(is_each);
        if !is_between || self.met.get_or_insert_default().insert((position, link)) {
            return Ok(false);
        }
        self.repeated_meetings += usize::from(self.repeats == Repeats::Kept);
        if self.repeated_meetings > MAX_REPEATED_MEETINGS {
            let cause = "it leads to the same objects in over four million ways, which are too many to add up or list";
            return Err(Error::BadPath { text: self.path.to_string(), cause });
        }
        Ok(self.repeats == Repeats::Dropped)
    }
}
