//! Changes in the terms that a program uses: by object and path.

use std::fmt;

use super::changes::{Change, Changes};
use crate::engine::{INFO, Objects, ROOTS, ROOTS_ID, Soup};
use crate::error::Result;
use crate::heap::{Path, Value, changed_fields, deltas};
use crate::model::{ObjectId, Ref, SoupNumber};

/// Something in a store that can change.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Item {
    /// An entry or a loose object.
    Object(Ref),
    /// The named root with this name.
    Root(String),
    /// The [info](crate::View::info) of a soup.
    Info(Soup),
    /// A soup itself: its name, indexes and description, and whether it keeps times.
    Soup(Soup),
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object(object) => object.fmt(f),
            Self::Root(name) => write!(f, "the root {name:?}"),
            Self::Info(soup) => write!(f, "the info of the soup {:?}", soup.name()),
            Self::Soup(soup) => write!(f, "the soup {:?}", soup.name()),
        }
    }
}

/// One thing in a [`Diff`](crate::Diff).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// What differs.
    pub item: Item,
    /// How.
    pub change: Change,
    /// Where a changed value differs. The empty path is the value as a whole. An array is one place if
    /// elements were added, removed or moved. A map or a declared set that is only in another order is listed if
    /// nothing else differs.
    pub paths: Vec<Path>,
}

impl Difference {
    fn of_values(
        item: Item,
        [old, new]: [Value<'_>; 2],
        (state, soup): (&Objects, SoupNumber),
    ) -> Self {
        let change = Change::of([old, new].map(|value| !value.is_missing()));
        let mut deltas = if change == Change::Changed { deltas(old, new) } else { Vec::new() };
        if !deltas.iter().all(|delta| state.is_immaterial(soup, delta)) {
            deltas.retain(|delta| !state.is_immaterial(soup, delta));
        }
        Self { item, change, paths: deltas.into_iter().map(|delta| delta.path).collect() }
    }
}

/// Soups first, then their info, the objects and the roots.
pub(crate) fn differences<'v>(
    changes: &'v Changes,
    states: [&'v Objects; 2],
) -> impl Iterator<Item = Result<Difference>> + 'v {
    let handle = move |soup| latest_with(states, soup).handle(soup);
    let soups = changes.reset_soups(states).map(move |soup| {
        let change = Change::of(states.map(|state| state.catalog().has(soup)));
        Ok(Difference { item: Item::Soup(handle(soup)), change, paths: Vec::new() })
    });
    let infos = changes.of(INFO).iter();
    let infos = infos.map(move |&(id, _)| (Item::Info(handle(SoupNumber(id as u32))), (INFO, id)));
    let objects = changes.of_objects().flat_map(move |(soup, ids)| {
        let item = move |id| Item::Object(latest_with(states, soup).reference(soup, id));
        ids.iter().map(move |&(id, _)| (item(id), (soup, id)))
    });
    let values = Objects::map_in(states, infos.chain(objects), |[old, new], (item, object)| {
        Ok(Difference::of_values(item, [old.value(object)?, new.value(object)?], (new, object.0)))
    });
    let roots = changed_roots(changes, states).map_or_else(
        |error| vec![Err(error)],
        |roots| {
            roots
                .into_iter()
                .map(|(name, values)| {
                    Ok(Difference::of_values(Item::Root(name.into()), values, (states[1], ROOTS)))
                })
                .collect()
        },
    );
    soups.chain(values).chain(roots)
}

/// The state that a soup takes its name from.
pub(super) fn latest_with([old, new]: [&Objects; 2], soup: SoupNumber) -> &Objects {
    if new.catalog().has(soup) { new } else { old }
}

pub(super) fn changed_roots<'v>(
    changes: &Changes,
    [old, new]: [&'v Objects; 2],
) -> Result<Vec<(&'v str, [Value<'v>; 2])>> {
    if changes.of(ROOTS).is_empty() {
        return Ok(Vec::new());
    }
    // Roots that are no dict are damage, and must not pass for no change.
    old.roots()?;
    new.roots()?;
    let roots = (ROOTS, ROOTS_ID);
    Ok(changed_fields(value_or_empty_roots(old, roots)?, value_or_empty_roots(new, roots)?))
}

/// An object's value. The named roots are an empty dict until the first is set.
pub(crate) fn value_or_empty_roots(objects: &Objects, object: ObjectId) -> Result<Value<'_>> {
    let value = objects.value(object)?;
    Ok(if value.is_missing() && object == (ROOTS, ROOTS_ID) { Value::EMPTY_DICT } else { value })
}
