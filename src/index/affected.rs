//! Which of an entry's keys a change can affect, so that the others need not be made.
//!
//! A key's payload counts how often the entry has it. So a change inside a long array or text only has to
//! look at what went and what came.

use crate::engine::{Subject, Touched};
use crate::heap::{Field, Path, Step, Value};
use crate::schema::{Described, StoredIndex};

pub(super) enum Affected<'v> {
    NoKey,
    Some(Replacement<'v>),
    AnyKey,
}

/// A value inside one part of an index that has given way to another. Either may be missing.
pub(super) struct Replacement<'v> {
    /// Before and after.
    pub(super) values: [Value<'v>; 2],
    pub(super) part: usize,
    /// Leads from there to what has keys.
    pub(super) rest: Path,
    /// Of what it leads to.
    pub(super) described: Option<Described<'v>>,
}

#[inline]
pub(super) fn affected<'v>(
    stored: &'v StoredIndex,
    touched: Touched<'_>,
    subjects: [Option<Subject<'v>>; 2],
) -> Affected<'v> {
    let (Some(path), [Some(before), Some(after)]) = (touched.path(), subjects) else {
        return Affected::AnyKey;
    };
    let index = &stored.definition;
    let mut parts =
        index.parts().iter().enumerate().filter(|(_, part)| is_touched(&part.keyed, path));
    match (parts.next(), parts.next()) {
        (None, _) if !may_affect(stored, path) => Affected::NoKey,
        (Some((part, own)), None)
            if index.only().is_empty()
                && let Field::Path(own) = &own.keyed =>
        {
            let edit = PathChange { touched, path, entries: [before.value, after.value] };
            let found =
                edit.inside_text(stored, part, own).or_else(|| edit.in_element(stored, part, own));
            found.map_or(Affected::AnyKey, Affected::Some)
        }
        _ => Affected::AnyKey,
    }
}

/// Whether a change at `path`, to an entry that stays, can give or take a key.
#[inline]
pub(super) fn may_affect(index: &StoredIndex, path: &Path) -> bool {
    index.definition.parts().iter().any(|part| is_touched(&part.keyed, path))
        || index.definition.only().iter().any(|(own, _)| overlaps(own, path))
}

#[inline]
fn is_touched(field: &Field, path: &Path) -> bool {
    field.as_path().is_none_or(|own| overlaps(own, path))
}

struct PathChange<'p, 'v> {
    touched: Touched<'p>,
    path: &'p Path,
    entries: [Value<'v>; 2],
}

impl<'v> PathChange<'_, 'v> {
    /// The steps to the very value that has changed.
    fn steps(&self) -> Vec<Step<'_>> {
        let last = || {
            self.entries[1]
                .get(self.path)
                .as_array()
                .map_or(0, |array| array.len().saturating_sub(1))
        };
        self.path
            .steps()
            .chain(matches!(self.touched, Touched::End(_)).then(|| Step::Index(last())))
            .collect()
    }

    /// What was and what is at the first `len` of those.
    fn values(&self, steps: &[Step<'_>], len: usize) -> [Value<'v>; 2] {
        let [before, after] = self.entries.map(|entry| steps[..len].iter().fold(entry, Value::get));
        match self.touched {
            _ if len < steps.len() => [before, after],
            Touched::End(_) | Touched::Inserted(_) => [Value::MISSING, after],
            Touched::Removed(_) => [before, Value::MISSING],
            _ => [before, after],
        }
    }

    /// For a change below a path of an index of words.
    fn inside_text(
        &self,
        index: &'v StoredIndex,
        part: usize,
        own: &Path,
    ) -> Option<Replacement<'v>> {
        let steps = index.definition.is_words().then(|| self.steps())?;
        let is_on_the_way = |(own, step): (Step<'_>, &Step<'_>)| {
            own == *step || matches!((own, step), (Step::Each, Step::Index(_)))
        };
        if !(own.steps().len() < steps.len() && own.steps().zip(&steps).all(is_on_the_way)) {
            return None;
        }
        let root = index.description.as_ref().map(|own| own.root());
        let path = steps.iter().copied().collect();
        // Which strings are text can depend on a variant, and only the whole entry tells which that is.
        root.is_none_or(|root| root.is_the_same_in_every_variant(&path)).then(|| Replacement {
            values: self.values(&steps, steps.len()),
            part,
            rest: Path::new(),
            described: root.and_then(|root| root.follow_locally(&path)),
        })
    }

    /// For a change to one element of the array at a path's first `[*]`.
    fn in_element(
        &self,
        index: &'v StoredIndex,
        part: usize,
        own: &Path,
    ) -> Option<Replacement<'v>> {
        let depth = own.steps().position(|step| step == Step::Each)?;
        let steps = self.steps();
        let is_in_it = matches!(steps.get(depth), Some(Step::Index(_)))
            && own.steps().take(depth).eq(steps[..depth].iter().copied());
        // With no element that has a key, the entry has a key for that lack, unless this part is the first.
        let has_a_key = |entry: Value<'_>| {
            let is_there = &mut |value: Value<'_>| Ok(!value.is_null() && !value.is_missing());
            own.walk_locally(entry, is_there).unwrap_or(false)
        };
        (is_in_it
            && (part == 0
                || index.definition.is_words()
                || self.entries.into_iter().all(has_a_key)))
        .then(|| Replacement {
            values: self.values(&steps, depth + 1),
            part,
            rest: own.steps().skip(depth + 1).collect(),
            described: index
                .description
                .as_ref()
                .and_then(|description| description.root().follow_locally(own)),
        })
    }
}

fn overlaps(own: &Path, other: &Path) -> bool {
    // Keys that are numbers can be spelled in more than one way.
    let are_apart = |steps| matches!(steps, (Step::Key(own), Step::Key(other)) if own != other && !is_numeric_key(own));
    let is_tagged = |step: &Step<'_>| matches!(step, Step::Tagged(..));
    !own.steps()
        .zip(other.steps())
        .take_while(|(own, other)| !is_tagged(own) && !is_tagged(other))
        .any(are_apart)
}

#[inline]
fn is_numeric_key(key: &str) -> bool {
    key.ends_with(|last: char| last.is_ascii_digit()) && key.parse::<i128>().is_ok()
}
