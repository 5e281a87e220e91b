//! Makes what an edit has written fit its soup's description, or refuses it.

use super::catalog::Catalog;
use super::change::Touched;
use super::links::LinkRecorder;
use crate::error::Result;
use crate::heap::{Arena, PathEdit, Place, Scope, Serialized, Value, Word, identical};
use crate::pages::Outcome;
use crate::schema::{Description, Focus, Repair, Rules, conform};

/// What an edit has left of an entry.
pub(super) struct Edited {
    pub(super) old: Option<Place>,
    pub(super) root: Word,
    /// Whether the old value says nothing of the new one, as it was written under another description.
    pub(super) is_migrated: bool,
}

/// Gives the entry the defaults that it lacks, and other repairs, so that queries see what the struct would. Those
/// can lie outside the part that was touched.
pub(super) fn conformed(
    (description, catalog): (&Description, &Catalog),
    (arena, links): (&mut Arena, &LinkRecorder<'_>),
    Edited { old, mut root, is_migrated }: Edited,
    touched: &mut Touched<'_>,
) -> Result<Outcome> {
    let steps: Vec<_> = touched.path().into_iter().flat_map(|path| path.steps()).collect();
    let focus = Focus { steps: &steps, is_last_element: matches!(touched, Touched::End(_)) };
    let (scope, sets) = arena.with_sets();
    let scope = Scope { names: catalog.names(), ..scope };
    let fitting = old.filter(|_| !is_migrated).map_or(Value::MISSING, |old| scope.at(old));
    let other_type = &|soup, name: &str| catalog.other_type_than(soup, name);
    let rules = Rules { other_type, allows_unknown_fields: false };
    let repairs =
        conform(description.root(), [fitting, scope.at(root.into())], focus, rules, sets)?;
    for Repair { path, value, .. } in &repairs {
        let repair = PathEdit::Set(Serialized(value));
        let repair = repair.written(path, |source, depth| arena.build(links, depth, source))?;
        root = arena.edit(root.into(), path, repair)?.unwrap_or(root);
        *touched = Touched::Whole;
    }
    let is_as_it_was = |old| {
        (is_migrated || !repairs.is_empty())
            && identical(arena.value(old), arena.value(root.into()))
    };
    Ok(if old.is_some_and(is_as_it_was) { Outcome::Unchanged } else { Outcome::Root(root) })
}
