//! What a unique index makes of two entries with one key.

use super::extract::KeyList;
use super::indexes::Indexes;
use super::key::Posting;
use super::scan::KeyRange;
use crate::engine::Objects;
use crate::error::{Error, Result};
use crate::heap::{Content, Value, identical};
use crate::model::{Id, SoupNumber};
use crate::pages::Direction;
use crate::schema::StoredIndex;

/// What a unique index that is being built makes of entries with the same key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Duplicates {
    Refused,
    /// For a copy: they stay if older rules may have told their keys apart.
    KeptIfOnceDistinct,
    /// For an index that has had these entries all along.
    Kept,
}

/// Says whether there are duplicates that may stay. Equal keys are neighbours, so one walk finds any.
pub(crate) fn check_unique(
    (objects, indexes): (&Objects, &Indexes),
    soup: SoupNumber,
    index: &StoredIndex,
    duplicates: Duplicates,
) -> Result<bool> {
    let mut previous = Vec::new();
    let mut holder = 0;
    let mut has_duplicates = false;
    indexes.scan(objects, index, &KeyRange::of_values(), Direction::Forward)?.any(
        |objects, Posting { key, id, .. }| {
            if key == previous
                && let Some(was_distinct) = clash(objects, index, key, soup, [holder, id])?
            {
                has_duplicates = true;
                match duplicates {
                    Duplicates::Kept => return Ok(true),
                    Duplicates::KeptIfOnceDistinct if was_distinct => {}
                    _ => return Err(duplicate(objects, index, key, soup, [holder, id])),
                }
            }
            key.clone_into(&mut previous);
            holder = id;
            Ok(false)
        },
    )?;
    Ok(has_duplicates)
}

/// If `key` has to be unique in both entries, whether older rules may have told their values apart.
fn clash(
    objects: &Objects,
    index: &StoredIndex,
    key: &[u8],
    soup: SoupNumber,
    [holder, other]: [Id; 2],
) -> Result<Option<bool>> {
    let values_of = |id: Id| {
        let subject = objects.entry_at((soup, id))?.subject();
        let mut keys = KeyList::default();
        keys.fill(index, subject)?;
        let is_whole = keys.iter().any(|other| other.bytes == key && other.is_whole);
        is_whole.then(|| keys.values_of(key, &index.definition, subject)).transpose()
    };
    let is_container = |value: Value<'_>| {
        matches!(value.content(), Content::Array(_) | Content::Dict(_) | Content::Pairs(_))
    };
    let both = values_of(other)?.zip(values_of(holder)?);
    Ok(both.map(|(own, others)| {
        own.iter().zip(&others).any(|(&a, &b)| is_container(a) || !identical(a, b))
    }))
}

/// The error for the second of two entries that have the same key.
#[cold]
pub(super) fn duplicate(
    objects: &Objects,
    index: &StoredIndex,
    key: &[u8],
    soup: SoupNumber,
    [holder, other]: [Id; 2],
) -> Error {
    let described = || {
        let subject = objects.entry_at((soup, other))?.subject();
        let mut keys = KeyList::default();
        keys.fill(index, subject)?;
        let key = keys.describe(key, &index.definition, subject)?;
        Ok(Error::Duplicate {
            index: index.name.clone(),
            key,
            holder: objects.reference(soup, holder),
        })
    };
    described().unwrap_or_else(|error| error)
}
