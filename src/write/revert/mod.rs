//! Taking the store from one of its states to another, by writing what differs.
//!
//! Ids only ever go up. Loose objects are neither added nor removed outright: one comes back when something
//! that is written holds it, and goes when it is collected.

mod objects;
mod soups;

use super::writing::Writing;
use crate::engine::Objects;
use crate::error::{Error, Result};
use crate::gc::MarkSet;
use crate::heap::{Path, Rewind};
use crate::history::{Changes, Item};

struct Reversal<'r> {
    /// The state that is wanted.
    target: &'r Objects,
    /// The state that the changes led to.
    source: &'r Objects,
    changes: &'r Changes,
    /// If the store is known to be at `source`, the loose objects that are reachable in `target`. Nothing can
    /// then be in the way, and entries get their old times too.
    exact: Option<&'r MarkSet>,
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
pub(crate) fn restore(writing: &mut Writing<'_>, [target, source]: [&Objects; 2]) -> Result<()> {
    let changes = &Changes::between(target, source)?;
    let marks = &MarkSet::of(target)?;
    Reversal { target, source, changes, exact: Some(marks) }.run(writing)?;
    writing.new_targets().forget();
    super::collect(writing).map(drop)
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

fn conflict(item: Item, path: Option<&Path>) -> Error {
    let object = if let Item::Object(object) = item { Some(object) } else { None };
    let item = crate::error::printable(&item);
    Error::CannotRevert { object, item, path: path.map_or(String::new(), Path::to_string) }
}
