//! Putting a conflict's lost value in the place of the kept one.

use super::conflicts::{Conflict, ConflictKind, conflict_at, step_of};
use super::merger::is_refusal;
use crate::engine::{AtPath, INFO, Objects, Put, ROOTS, ROOTS_ID, Remove};
use crate::error::{Error, Result};
use crate::heap::{Arena, Path, PathEdit, Rewind, Serialized, Step, fingerprint_in_any_key_order};
use crate::history::Item;
use crate::merge::owned;
use crate::model::{Id, ObjectId, OwnedValue};
use crate::write::Writing;
use crate::write::removal::{refuse_if_held, remove};

/// Which side of a conflict the store is to have. The other is kept as the conflict's lost value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Winner {
    /// What the store or the shared log has already: the conflict's `kept`.
    Existing,
    /// What was coming in: its `lost`.
    Incoming,
}

/// How a [`Conflict`] is to end.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Resolution {
    /// The store stays as it is.
    Kept,
    /// The lost value takes the place of the kept one.
    Lost,
    /// This value takes that place.
    Value(OwnedValue),
}

pub(crate) type Chooser<'c> = dyn FnMut(&Conflict) -> Winner + 'c;

/// Ends a conflict.
pub(crate) fn resolve(
    writing: &mut Writing<'_>,
    conflict: &Conflict,
    resolution: Resolution,
) -> Result<()> {
    let entry = writing.entry(conflict.entry)?.reference();
    writing.atomically(|writing| {
        match resolution {
            Resolution::Kept => {}
            Resolution::Lost => {
                require_as_it_was_left(writing, conflict)?;
                match (place_of(writing, conflict)?, &conflict.lost) {
                    ((object, path), None) if path.steps().len() == 0 && object.0 != INFO => {
                        _ = remove(writing, &[object])?
                    }
                    _ => put(writing, conflict, conflict.lost.as_ref())?,
                }
            }
            Resolution::Value(value) => {
                // An index may have come to mean another element.
                if conflict.path.steps().any(|step| matches!(step, Step::Index(_))) {
                    require_as_it_was_left(writing, conflict)?;
                }
                put(writing, conflict, Some(&value))?;
            }
        }
        writing.write(writing.target(entry)?, Remove).map(drop)
    })
}

/// Asks the program about each conflict that either side could win. A choice that would break a rule is not followed.
pub(crate) fn choose_winners(
    writing: &mut Writing<'_>,
    ids: &[Id],
    choose: &mut Chooser<'_>,
) -> Result<()> {
    use ConflictKind::{BothChanged, Duplicate, Edited, Removed};
    // From the back, so that the elements of an array keep their indexes.
    for &id in ids.iter().rev() {
        let conflict = conflict_at(writing, id)?;
        if matches!(conflict.kind, BothChanged | Removed | Edited | Duplicate)
            && choose(&conflict) == Winner::Incoming
        {
            match writing.atomically(|writing| swap(writing, conflict)) {
                Err(error) if is_refusal(&error) => {}
                Err(
                    Error::CannotResolve { .. }
                    | Error::StillReferredTo { .. }
                    | Error::NoSuchObject(_),
                ) => {}
                swapped => swapped?,
            }
        }
    }
    Ok(())
}

fn swap(writing: &mut Writing<'_>, conflict: Conflict) -> Result<()> {
    require_as_it_was_left(writing, &conflict)?;
    writing.new_targets().settle();
    let (object, path) = place_of(writing, &conflict)?;
    let kind = match conflict.kind {
        ConflictKind::Removed => ConflictKind::Edited,
        ConflictKind::Edited => ConflictKind::Removed,
        other => other,
    };
    let mut swapped = Conflict {
        kind,
        kept: conflict.lost.clone(),
        lost: conflict.kept.clone(),
        ..conflict.clone()
    };
    let mut gone = (path.steps().len() == 0 && conflict.lost.is_none()).then_some(object);
    if let Some(rival) = conflict.rival {
        let lost = owned(writing.entry(rival)?.value())?;
        let winner = Some(writing.reference(object.0, object.1));
        swapped = Conflict {
            item: Item::Object(rival),
            path: Path::new(),
            kept: None,
            lost,
            rival: winner,
            ..swapped
        };
        gone = Some(writing.target(rival)?);
        writing.write(writing.target(rival)?, Remove)?;
    }
    put(writing, &conflict, conflict.lost.as_ref())?;
    if let Some((soup, id)) = gone {
        refuse_if_held(writing, (soup, Some(id)))?;
    }
    let now @ (_, indexes) = writing.with_indexes();
    indexes.new_targets().for_each_lately_missing(now, |_| {
        Err(cannot_resolve("it links to an entry that is gone"))
    })?;
    let value = swapped.to_value(writing)?;
    writing.write(writing.target(conflict.entry)?, Put(Serialized(&value))).map(drop)
}

fn cannot_resolve(cause: &str) -> Error {
    Error::CannotResolve { cause: cause.into() }
}

/// The object that a conflict is about, and the path in that.
fn place_of(objects: &Objects, conflict: &Conflict) -> Result<(ObjectId, Path)> {
    let path = conflict.path.clone();
    match &conflict.item {
        Item::Object(object) => Ok((objects.target(*object)?, path)),
        Item::Root(name) => {
            Ok(((ROOTS, ROOTS_ID), [Step::Key(name)].into_iter().chain(path.steps()).collect()))
        }
        Item::Info(soup) => Ok(((INFO, objects.current(*soup)?.number().0.into()), path)),
        Item::Soup(_) => Err(cannot_resolve(
            "it is about a soup, so make that change yourself, and resolve it as kept",
        )),
    }
}

fn require_as_it_was_left(objects: &Objects, conflict: &Conflict) -> Result<()> {
    let (object, path) = place_of(objects, conflict)?;
    if step_of(objects, object.0) != conflict.step {
        return Err(cannot_resolve(
            "its soup has been migrated since, so give a value in today's form",
        ));
    }
    let now = objects.value(object)?.get(&path);
    let is_as_it_was = match &conflict.kept {
        None => now.is_missing() || is_element(&path),
        Some(kept) => {
            let mut arena = Arena::default();
            let kept = arena.write_root(objects.catalog(), Serialized(kept))?;
            fingerprint_in_any_key_order(arena.value(kept.into()))
                == fingerprint_in_any_key_order(now)
        }
    };
    if is_as_it_was {
        Ok(())
    } else {
        Err(cannot_resolve(
            "its place has been changed since, so give the value that it is to have",
        ))
    }
}

fn is_element(path: &Path) -> bool {
    matches!(path.steps().next_back(), Some(Step::Index(_)))
}

/// A removal here sets no rule off.
fn put(writing: &mut Writing<'_>, conflict: &Conflict, value: Option<&OwnedValue>) -> Result<()> {
    let (object, path) = place_of(writing, conflict)?;
    match value.map(|value| Serialized(value)) {
        Some(value) if path.steps().len() == 0 => writing.write(object, Put(value)),
        None if path.steps().len() == 0 => writing.write(object, Remove),
        Some(value) if conflict.kept.is_none() && is_element(&path) => {
            writing.write(object, AtPath(&path, PathEdit::Insert(value)))
        }
        Some(value) => writing.write(object, AtPath(&path, PathEdit::Set(value))),
        None => writing.write(object, AtPath(&path, PathEdit::<Serialized<'_>>::Remove)),
    }
    .map(drop)
}
