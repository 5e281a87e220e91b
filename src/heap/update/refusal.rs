//! Why an update is not made, and where.

use super::members::{Key, Location, members};
use crate::error::Error;
use crate::heap::{Path, Step, Value};

const WAYS_OUT: &str = "Change it by path (`set`, `push`, `remove_at`), or give the type a \
    `#[serde(flatten)]` field that catches the rest";

#[derive(Clone, Copy)]
pub(super) enum Risk {
    /// It may have been changed, or removed and another put in its place.
    ChangedOrReplaced,
    /// It may have been changed where it is, or moved.
    ChangedOrMoved,
    OtherVariant,
    Twins,
    UnreadElements,
    Overwritten,
}

pub(super) struct Refusal {
    /// In what the type wrote.
    at: Location,
    /// `None` if the result would not read back.
    risk: Option<Risk>,
}

impl Refusal {
    pub(super) fn risking(at: Location, risk: Risk) -> Self {
        Self { at, risk: Some(risk) }
    }

    pub(super) fn unreadable(at: Location) -> Self {
        Self { at, risk: None }
    }

    /// `whole` is the value that the location is in.
    pub(super) fn into_error(self, whole: Value<'_>) -> Error {
        let unknown = |risk| {
            let doubt = match risk {
                Risk::ChangedOrReplaced => "it is not clear whether it was changed or replaced",
                Risk::ChangedOrMoved => "it is not clear whether it was changed or moved",
                Risk::OtherVariant => "it has become another variant",
                Risk::Twins => "it cannot be told from another that looks the same",
                Risk::UnreadElements => "some of that is whole elements, which have no place now",
                Risk::Overwritten => "a new field would overwrite that",
            };
            format!("it holds data that this type does not know, and {doubt}. {WAYS_OUT}")
        };
        let cause = self.risk.map_or_else(
            || {
                format!(
                    "the type would read back something else, as when a cleared field would come \
                     back from its default, or a field is written but not read. {WAYS_OUT}"
                )
            },
            unknown,
        );
        let mut steps = Vec::new();
        find(whole, self.at, &mut steps);
        let steps =
            steps.iter().map(|(index, key)| key.as_deref().map_or(Step::Index(*index), Step::Key));
        Error::CannotChange { entry: None, path: steps.collect::<Path>().to_string(), cause }
    }
}

/// Adds to `steps` each place and key on the way to `wanted`.
fn find(value: Value<'_>, wanted: Location, steps: &mut Vec<(usize, Option<String>)>) -> bool {
    Location::of(value) == wanted
        || members(value).enumerate().any(|(index, member)| {
            let is_inside = find(member.value, wanted, steps);
            if is_inside {
                steps.insert(0, (index, Key::text(member.key).map(String::from)));
            }
            is_inside
        })
}
