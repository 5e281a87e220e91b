//! Which of an entry's keys a change can affect, so that the others need not be made.

use super::words::for_each_string;
use crate::engine::{Subject, Touched};
use crate::heap::{Field, Path, Step, Value};
use crate::schema::Index;

#[derive(Clone, Copy)]
pub(super) enum Affected<'v> {
    NoKey,
    /// The entry keeps its keys, and may gain those of this element, which was pushed.
    Pushed(Value<'v>),
    AnyKey,
}

#[inline]
pub(super) fn affected<'v>(
    index: &Index,
    touched: Touched<'_>,
    subjects: [Option<Subject<'v>>; 2],
) -> Affected<'v> {
    let (Touched::At(path) | Touched::End(path), [Some(before), Some(after)]) = (touched, subjects)
    else {
        return Affected::AnyKey;
    };
    let mut parts = index.parts().iter().filter(|part| overlaps(&part.field, path));
    let Some(part) = parts.next() else { return Affected::NoKey };
    let (Field::Path(own), None) = (&part.field, parts.next()) else { return Affected::AnyKey };
    let (before, after) = (before.value.get(path), after.value.get(path));
    let pushed = || {
        after.as_array().map_or(Value::MISSING, |array| after.get(array.len().saturating_sub(1)))
    };
    // How many steps lead from the indexed value to the touched one.
    let steps_inside = (path.steps().len().checked_sub(own.steps().len()))
        .filter(|_| own.steps().zip(path.steps()).all(|(own, other)| own == other));
    match (touched, steps_inside) {
        (Touched::End(_), Some(_)) if index.is_words() => Affected::Pushed(pushed()),
        (Touched::At(_), Some(1..))
            if index.is_words() && has_no_text(before) && has_no_text(after) =>
        {
            Affected::NoKey
        }
        // With no element that has a key, the entry may have a key for that lack.
        (Touched::End(_), Some(0))
            if part.is_each
                && before
                    .as_array()
                    .is_some_and(|array| array.iter().any(|element| !element.is_null())) =>
        {
            Affected::Pushed(pushed())
        }
        _ => Affected::AnyKey,
    }
}

fn has_no_text(value: Value<'_>) -> bool {
    let mut has_text = false;
    for_each_string(value, &mut |_| has_text = true).is_ok() && !has_text
}

fn overlaps(field: &Field, path: &Path) -> bool {
    // Keys that are numbers can be spelled in more than one way.
    let are_apart = |steps| matches!(steps, (Step::Key(own), Step::Key(other)) if own != other && own.parse::<i128>().is_err());
    match field {
        Field::Path(own) => !own.steps().zip(path.steps()).any(are_apart),
        Field::Modified => true,
    }
}
