//! The one walker of a path that can lead to many values, or through references.
//!
//! A heap knows nothing of other objects, so the caller supplies a *detour*. It is asked about each value that the next
//! step cannot be taken into, and gives the target of a reference. A target that is a reference is followed in turn.

use foldhash::HashSet;

use super::fault::Fault;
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

    /// The same from a value that the steps before `first` have led to, which may itself be a reference.
    pub(crate) fn walk_on<'h>(
        &self,
        first: usize,
        value: Value<'h>,
        repeats: Repeats,
        detour: &mut impl FnMut(Value<'h>, Step<'_>) -> Result<Option<Value<'h>>>,
        visit: &mut impl FnMut(Value<'h>) -> Result<bool>,
    ) -> Result<bool> {
        PathWalker::new(self, 0, repeats, detour).walk(first, value, visit)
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

/// The references that have led from one to the next at one step. They can form a ring, which Brent's method finds.
#[derive(Default)]
struct Chain {
    len: u64,
    /// The last reference whose place in the chain was a power of two.
    remembered: Option<Link>,
}

impl Chain {
    /// Adds a value to the chain.
    fn closes_a_ring(&mut self, value: Value<'_>) -> bool {
        if self.remembered.is_some() && value.link() == self.remembered {
            return true;
        }
        self.len += 1;
        if self.len.is_power_of_two() {
            self.remembered = value.link();
        }
        false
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
    has_passed_each: bool,
    repeated_meetings: usize,
}

impl<'w, 'h, D> PathWalker<'w, D>
where
    D: FnMut(Value<'h>, Step<'_>) -> Result<Option<Value<'h>>>,
{
    fn new(path: &'w Path, first_detour: usize, repeats: Repeats, detour: &'w mut D) -> Self {
        Self {
            path,
            first_detour,
            repeats,
            detour,
            met: None,
            has_passed_each: false,
            repeated_meetings: 0,
        }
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
        let mut chain = Chain::default();
        while let Some((step, found)) = self.path.take_step(position, value) {
            let is_blocked =
                if step == Step::Each { value.as_array().is_none() } else { found.is_missing() };
            if is_blocked && position >= self.first_detour && !chain.closes_a_ring(value) {
                if chain.len == 1
                    && self.has_passed_each
                    && self.is_dropped_repeat(position, value)?
                {
                    return Ok(false);
                } else if let Some(target) = (self.detour)(value, step)? {
                    value = target;
                    continue;
                }
            }
            if step == Step::Each {
                return self.walk_elements(position + 1, value, visit);
            }
            value = found;
            position += 1;
            chain = Chain::default();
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
        self.has_passed_each = true;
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

    fn is_dropped_repeat(&mut self, position: usize, value: Value<'_>) -> Result<bool> {
        let Some(link) = value.link() else { return Ok(false) };
        let is_each = |step| step == Step::Each;
        let is_between = self.path.steps().take(position).any(is_each)
            && self.path.steps().skip(position).any(is_each);
        if !is_between || self.met.get_or_insert_default().insert((position, link)) {
            return Ok(false);
        }
        self.repeated_meetings += usize::from(self.repeats == Repeats::Kept);
        if self.repeated_meetings > MAX_REPEATED_MEETINGS {
            let cause = format!(
                "`{}` leads to the same objects in over four million ways, which are too many to add up or list",
                self.path
            );
            return Err(Error::BadQuery { cause });
        }
        Ok(self.repeats == Repeats::Dropped)
    }
}
