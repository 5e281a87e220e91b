//! Which of an entry's keys a change can affect, so that the others need not be made.

use super::definition::Index;
use super::extract::Subject;
use super::field::Field;
use crate::heap::{Path, Step};

/// The part of an entry that a change is confined to.
#[derive(Clone, Copy)]
pub(crate) enum Touched<'p> {
    Whole,
    /// The value at this path.
    At(&'p Path),
    /// An element that is pushed onto the array at this path.
    End(&'p Path),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Affected {
    #[default]
    NoKey,
    /// The entry keeps its keys, and may gain that of its last element.
    LastElement,
    AnyKey,
}

impl Touched<'_> {
    /// `before` is the entry before the change.
    #[inline]
    pub(crate) fn affects(self, index: &Index, before: Subject<'_>) -> Affected {
        let (Self::At(path) | Self::End(path)) = self else { return Affected::AnyKey };
        let mut parts = index.parts().iter().filter(|part| overlaps(&part.field, path));
        match (parts.next(), parts.next(), self) {
            (None, ..) => Affected::NoKey,
            (Some(part), None, Self::End(_))
                if part.is_each
                    && !index.is_words()
                    && matches!(&part.field, Field::Path(own) if own == path)
                    // With no element that has a key, the entry may have a key for that lack.
                    && before.get(&part.field).as_array().is_some_and(|array| array.iter().any(|element| !element.is_null())) =>
            {
                Affected::LastElement
            }
            _ => Affected::AnyKey,
        }
    }
}

fn overlaps(field: &Field, path: &Path) -> bool {
    // Keys that are numbers can be spelled in more than one way.
    let are_apart = |steps| matches!(steps, (Step::Key(own), Step::Key(other)) if own != other && own.parse::<i128>().is_err());
    match field {
        Field::Path(own) => !own.steps().zip(path.steps()).any(are_apart),
        Field::Modified => true,
    }
}
