//! Makes what an edit has written fit its soup's description, or refuses it.

use super::catalog::Catalog;
use super::change::Touched;
use super::links::LinkRecorder;
use crate::error::Result;
use crate::heap::{Arena, Dialect, PathEdit, Place, Value, WholeText, Word, identical};
use crate::pages::Outcome;
use crate::schema::{Description, Focus, conform};

/// Gives the entry the defaults that it lacks, so that queries see what the struct would. Those can lie
/// outside the part that was touched.
pub(super) fn conformed(
    (description, catalog): (&Description, &Catalog),
    (arena, links): (&mut Arena, &LinkRecorder<'_>),
    (old, mut root): (Option<Place>, Word),
    touched: &mut Touched<'_>,
) -> Result<Outcome> {
    let steps: Vec<_> = touched.path().into_iter().flat_map(|path| path.steps()).collect();
    let is_last_element = matches!(touched, Touched::End(_));
    let (scope, sets) = arena.with_sets();
    let values = [old.map_or(Value::MISSING, |old| scope.at(old)), scope.at(root.into())];
    // A name that no soup has may be a struct that reads part of another, or one that is yet to be renamed.
    let other_type = &|soup, name: &str| {
        let own = catalog.description(soup).filter(|own| own.name() != name)?;
        catalog.description_named(name).map(|_| own.name().to_string())
    };
    let defaults =
        conform(description, values, Focus { steps: &steps, is_last_element }, (other_type, sets))?;
    for (path, json) in &defaults {
        let default = PathEdit::Set(WholeText(json.as_bytes(), Dialect::Typed));
        let default = default.written(path, |source, depth| arena.build(links, depth, source))?;
        (root, *touched) =
            (arena.edit(root.into(), path, default)?.unwrap_or(root), Touched::Whole);
    }
    let is_as_it_was =
        |old| !defaults.is_empty() && identical(arena.value(old), arena.value(root.into()));
    Ok(if old.is_some_and(is_as_it_was) { Outcome::Unchanged } else { Outcome::Root(root) })
}
