//! Taking the store from one of its states to another, by writing what differs.
//!
//! Ids only ever go up. Loose objects are neither added nor removed outright: one comes back when something
//! that is written holds it, and goes when it is collected.

mod objects;
mod soups;

use super::writing::Writing;
use crate::engine::{Objects, RowRange};
use crate::error::{Error, Result};
use crate::gc::MarkSet;
use crate::heap::{Path, Rewind};
use crate::history::{Changes, Item};
use crate::model::SoupNumber;

struct Reversal<'r> {
    /// The state that is wanted.
    target: &'r Objects,
    /// The state that the changes led to.
    source: &'r Objects,
    changes: &'r Changes,
    /// If the store is known to be at `source`. Nothing can then be in the way, and entries get their old times too.
    exact: Option<Exact<'r>>,
}

#[derive(Clone, Copy)]
struct Exact<'r> {
    /// The loose objects that are reachable in the target. With `None`, all that it has come back.
    marks: Option<&'r MarkSet>,
    /// Whether the undo histories and the ledger are restored too.
    has_bookkeeping: bool,
}

/// Undoes the `changes` from `target` to `source`, and keeps what has changed since in other places.
pub(crate) fn revert(
    writing: &mut Writing<'_>,
    [target, source]: [&Objects; 2],
    changes: &Changes,
) -> Result<()> {
    writing.atomically(|writing| Reversal { target, source, changes, exact: None }.run(writing))
}

/// Takes a store that is at `source`, but for unreachable objects, to `target`.
pub(crate) fn restore(writing: &mut Writing<'_>, states: [&Objects; 2]) -> Result<()> {
    restore_reachable(writing, states, false)
}

/// The same for a copy of the store, which is to have the target's undo histories and its ledger too.
pub(crate) fn reproduce(writing: &mut Writing<'_>, states: [&Objects; 2]) -> Result<()> {
    restore_reachable(writing, states, true)?;
    // Of the states of a store that syncs, only the latest has the snapshots that show it.
    let [target, _] = states;
    if target.is_synced() { super::sync::end_opening(writing, target) } else { Ok(()) }
}

fn restore_reachable(
    writing: &mut Writing<'_>,
    [target, source]: [&Objects; 2],
    has_bookkeeping: bool,
) -> Result<()> {
    let changes = &Changes::between(target, source)?;
    let marks = Some(&MarkSet::of(target)?);
    Reversal { target, source, changes, exact: Some(Exact { marks, has_bookkeeping }) }
        .run(writing)?;
    writing.new_targets().forget();
    super::collect(writing).map(drop)
}

/// Takes all but the local soups from `source`, where the store is, to `target`. It leaves every loose object that
/// either has.
pub(super) fn rewind(writing: &mut Writing<'_>, [target, source]: [&Objects; 2]) -> Result<()> {
    rewind_changes(writing, [target, source], &Changes::of_shared(target, source)?)
}

/// The same for only some of what differs.
pub(super) fn rewind_changes(
    writing: &mut Writing<'_>,
    [target, source]: [&Objects; 2],
    changes: &Changes,
) -> Result<()> {
    let exact = Some(Exact { marks: None, has_bookkeeping: false });
    Reversal { target, source, changes, exact }.run(writing)?;
    writing.new_targets().forget();
    Ok(())
}

/// Gives the store the loose objects of `target` that it lacks, reachable or not.
pub(crate) fn bring_back_garbage(writing: &mut Writing<'_>, target: &Objects) -> Result<()> {
    writing.engine().await_loose_objects();
    target.any_row(RowRange::all(SoupNumber::LOOSE), |target, row| {
        if writing.row((SoupNumber::LOOSE, row.id))?.is_none() {
            objects::bring_back(writing, target, row.id)?;
        }
        Ok(false)
    })?;
    writing.engine().require_loose_objects()
}

/// Gives the store the loose objects of `target` that are awaited, with all that they hold.
pub(super) fn bring_back_awaited(writing: &mut Writing<'_>, target: &Objects) -> Result<()> {
    while let ids @ [_, ..] = &writing.engine().take_awaited()[..] {
        target.for_each(ids, |target, &id| objects::bring_back(writing, target, id))?;
    }
    Ok(())
}

impl Reversal<'_> {
    fn run(&self, writing: &mut Writing<'_>) -> Result<()> {
        let soups = self.soups_to_reset();
        for &soup in soups.iter() {
            self.check_soup(writing, soup, &soups)?;
        }
        writing.new_targets().settle();
        writing.engine().await_loose_objects();
        self.write_infos(writing)?;
        let indexes = self.reset_soups(writing, &soups)?;
        self.write_objects(writing)?;
        writing.engine().require_loose_objects()?;
        self.build_indexes(writing, indexes)?;
        self.check_rules(writing)
    }

    fn for_each<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        mut visit: impl FnMut(&Reversal<'_>, T) -> Result<()>,
    ) -> Result<()> {
        Objects::for_each_in([self.target, self.source], items, |[target, source], item| {
            visit(&Reversal { target, source, ..*self }, item)
        })
    }

    fn is_exact(&self) -> bool {
        self.exact.is_some()
    }
}

pub(super) fn conflict(item: Item, path: Option<&Path>) -> Error {
    let object = if let Item::Object(object) = item { Some(object) } else { None };
    let item = crate::error::printable(&item);
    Error::CannotRevert { object, item, path: path.map_or(String::new(), Path::to_string) }
}
