//! Why an update is not made, and where.

use crate::error::Error;
use crate::heap::diff::members::{Location, members};
use crate::heap::{Path, Value};

#[derive(Clone, Copy)]
pub(super) enum Cause {
    /// It may have been changed, or removed and another put in its place.
    ChangedOrReplaced,
    /// It may have been changed where it is, or moved.
    ChangedOrMoved,
    /// It has left its key, and its like has come under another.
    OtherKey,
    Twins,
    UnplacedElements,
    UnwrittenField,
    ReadsBackOtherwise,
}

impl Cause {
    /// The refusal for `part`, which lies in `whole`.
    pub(super) fn of_part(self, whole: Value<'_>, part: Value<'_>) -> Error {
        self.at(&path_to(whole, Location::of(part)).unwrap_or_default())
    }

    pub(super) fn at(self, path: &Path) -> Error {
        let unknown = |doubt| {
            format!(
                "it holds data that this type does not know, and {doubt}. Change it by path (`set`, `push`, \
                 `remove_at`), or give the type a `#[serde(flatten)]` field that catches the rest"
            )
        };
        let cause = match self {
            Cause::ChangedOrReplaced => unknown("it is not clear whether it was changed or replaced (in a declared soup, `#[soup(key)]` tells that of an element)"),
            Cause::ChangedOrMoved => unknown("it is not clear whether it was changed or moved"),
            Cause::OtherKey => unknown("it is not clear whether that belongs to the equal value under another key"),
            Cause::Twins => unknown("it cannot be told from another that looks the same"),
            Cause::UnplacedElements => unknown("it is not clear which element that belongs to"),
            Cause::UnwrittenField => "the type reads a stored field that it does not write, as with \
                `skip_serializing`, so a change to that field would be lost. Change the object by path, or \
                update it through a struct without that field"
                .into(),
            Cause::ReadsBackOtherwise => "the type would read back something else, as when a cleared field \
                would come back from its default, or a field is written but not read. Change it by path"
                .into(),
        };
        Error::CannotChange { entry: None, path: path.to_string(), cause }
    }
}

fn path_to(value: Value<'_>, wanted: Location) -> Option<Path> {
    if Location::of(value) == wanted {
        return Some(Path::new());
    }
    let mut members = members(value).enumerate();
    members.find_map(|(position, member)| {
        Some(member.key.leading_to(position, &path_to(member.value, wanted)?))
    })
}
