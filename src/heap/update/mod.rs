//! Applying to a stored value what a program changed in its own type.
//!
//! There are three values: the *stored* one, and what the type writes *before* and *after* the
//! change. A survey compares the first two, to find the *unknown data*: whatever is stored and does
//! not show in what the type writes. The merge compares the last two, and plans the edits. The
//! result counts only once the type has read it back as `after`.
//!
//! Unknown data is never given to another element, and is lost only with the part that held it.

mod align;
mod changed;
mod compare;
mod delta;
mod members;
mod merge;
mod moves;
mod plan;
mod probe;
mod refusal;
mod survey;
mod written;

use std::{panic, thread};

use foldhash::HashSet;

pub(crate) use self::changed::changed_fields;
pub(super) use self::compare::fingerprint;
pub(crate) use self::compare::identical;
use self::compare::trail_to_difference;
pub(crate) use self::delta::{Delta, deltas};
use self::members::{Key, Location, members};
use self::merge::Merge;
use self::probe::Prober;
use self::refusal::Refusal;
use self::survey::Survey;
pub(crate) use self::written::Written;
use super::{Arena, Link, LinkNames, Place, Scope, Value, Word};
use crate::error::{Error, Result};

/// How often to narrow down what has to be written afresh, before that is the whole value.
const MAX_NARROW_TRIES: usize = 16;

/// Merging takes several stack frames for each level, so a deeper value gets a thread of its own.
const MAX_DEPTH_ON_ANY_STACK: usize = 32;
const DEEP_STACK_BYTES: usize = 32 << 20;

/// Decodes a value as the program's type, and encodes that again.
pub(crate) type RoundTrip<'r> = &'r (dyn Fn(Value<'_>) -> Result<Written> + Sync);

/// Lists the arrays in a stored value whose elements are known by a field, each with that field's name.
pub(crate) type ElementKeys<'k> = &'k (dyn Fn(Value<'_>) -> Vec<(Word, String)> + Sync);

#[derive(Clone, Copy)]
pub(crate) struct Update<'u> {
    pub(crate) before: &'u Written,
    pub(crate) after: &'u Written,
    pub(crate) round_trip: RoundTrip<'u>,
    pub(crate) names: &'u LinkNames,
    pub(crate) element_keys: ElementKeys<'u>,
}

pub(crate) struct Updated {
    pub(crate) root: Word,
    /// The links that were written, for the heap's owner to check.
    pub(crate) links: Vec<Link>,
}

impl Update<'_> {
    /// The new value, or `None` if the stored one will do.
    pub(crate) fn apply_to(self, arena: &mut Arena, stored: Place) -> Result<Option<Updated>> {
        let values = [self.value(arena, stored), self.after.value(self.names)];
        if !values.into_iter().any(|value| is_deeper_than(MAX_DEPTH_ON_ANY_STACK, value)) {
            return self.apply_here(arena, stored);
        }
        thread::scope(|scope| {
            let roomy = thread::Builder::new().stack_size(DEEP_STACK_BYTES);
            let worker = roomy.spawn_scoped(scope, || self.apply_here(arena, stored))?;
            worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
        })
    }

    fn apply_here(self, arena: &mut Arena, stored: Place) -> Result<Option<Updated>> {
        let survey = Survey::of(&self.prober(arena, stored))?;
        let (before, after) = (self.before.value(self.names), self.after.value(self.names));
        // A stored spelling can read differently beside a new value. Such parts are written afresh.
        let (mut rewritten, mut first_refusal) = (HashSet::default(), None);
        let element_keys = (self.element_keys)(self.value(arena, stored)).into_iter().collect();
        loop {
            let merged = Merge::run(
                (&survey, &element_keys),
                &self.prober(arena, stored),
                &rewritten,
                [self.before, self.after],
                after,
            );
            let Some(edits) = merged.map_err(|refusal| refusal.into_error(before))? else {
                return first_refusal.map_or(Ok(None), Err);
            };
            let mark = arena.mark();
            let updated = edits.write(arena, after)?;
            let trail = self.trail_to_difference(self.value(arena, updated.root.into()))?;
            let Some(&culprit) = trail.last() else { return Ok(Some(updated)) };
            arena.rewind(mark);

            let refusal =
                first_refusal.unwrap_or_else(|| Refusal::unreadable(culprit).into_error(after));
            let narrow_len = if rewritten.len() < MAX_NARROW_TRIES { trail.len() } else { 1 };
            if !trail[..narrow_len].iter().rev().any(|&part| rewritten.insert(part)) {
                return Err(refusal);
            }
            first_refusal = Some(refusal);
        }
    }

    fn value<'v>(&'v self, arena: &'v Arena, place: Place) -> Value<'v> {
        Scope { space: arena.space(), names: self.names }.at(place)
    }

    fn prober<'p>(&'p self, arena: &'p Arena, stored: Place) -> Prober<'p> {
        Prober::new(self.value(arena, stored), self.before.value(self.names), self.round_trip)
    }

    /// The parts of `after`, from the outside in, that lead to one which `result` does not read as.
    fn trail_to_difference(&self, result: Value<'_>) -> Result<Vec<Location>> {
        let after = self.after.value(self.names);
        let read_back = match (self.round_trip)(result) {
            Err(Error::Mismatch { .. }) => return Ok(vec![Location::of(after)]),
            other => other?,
        };
        let read_back = read_back.value(self.names);
        if trail_to_difference(after, read_back, read_back).is_empty() {
            return Ok(Vec::new());
        }
        let again = (self.round_trip)(result)?;
        Ok(trail_to_difference(after, read_back, again.value(self.names)))
    }
}

/// Malformed values can share containers, so what would take too long counts as deep.
fn is_deeper_than(levels: usize, value: Value<'_>) -> bool {
    fn walk(levels: usize, value: Value<'_>, steps_left: &mut usize) -> bool {
        members(value).any(|member| {
            *steps_left = steps_left.saturating_sub(1);
            let mut is_deep = |part| walk(levels - 1, part, steps_left);
            levels == 0
                || matches!(member.key, Key::Other(key) if is_deep(key))
                || is_deep(member.value)
                || *steps_left == 0
        })
    }
    walk(levels, value, &mut value.scope.space.len())
}
