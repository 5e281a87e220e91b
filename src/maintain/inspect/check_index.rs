//! Checking that an index has exactly the keys of its soup's entries.

use std::hash::{BuildHasher, RandomState};
use std::num::Wrapping;

use crate::engine::{Objects, Soup};
use crate::error::{Error, Result};
use crate::index::key::{LENGTH, Posting, TOTAL_LENGTH, read_number};
use crate::index::{Duplicates, Indexes, KeyList, KeyRange, check_unique};
use crate::model::{Id, sort_ids};
use crate::pages::Bounded;
use crate::schema::StoredIndex;

/// What is wrong with an index, and the entries that this affects.
pub(super) fn check_index(
    steps: &mut Bounded<'_, Objects>,
    soup: Soup,
    index: &StoredIndex,
) -> Result<Option<(String, Vec<Id>)>> {
    let (indexes, number) = (&Indexes::default(), index.number);
    match steps.step().0.read_pages(|pages| {
        pages
            .trees()
            .filter(|(tree, _)| tree.main() == number)
            .try_fold(true, |all, (_, tree)| Ok(all && tree.is_well_formed()?))
    }) {
        Ok(true) => {}
        Ok(false) | Err(Error::Malformed { .. }) => {
            return Ok(Some(("is malformed".into(), Vec::new())));
        }
        Err(error) => return Err(error),
    }
    if index.is_stale {
        return Ok(None);
    }
    let (store, _) = steps.step();
    if !has_keys_of_entries(store, soup, index)? {
        return Ok(Some(("disagrees with its soup".into(), misindexed_ids(store, soup, index)?)));
    }
    let is_unique = index.definition.is_unique() && !index.has_duplicates;
    match is_unique
        .then(|| check_unique((store, indexes), soup.number(), index, Duplicates::Refused))
    {
        Some(Err(Error::Duplicate { key, holder, .. })) => {
            Ok(Some((format!("has the key {key} twice"), vec![holder.id()])))
        }
        other => other.transpose().map(|_| None),
    }
}

/// Compares sums of hashes, so that it reads both the soup and the index in their own order.
fn has_keys_of_entries(store: &Objects, soup: Soup, index: &StoredIndex) -> Result<bool> {
    let (hasher, mut keys) = (RandomState::new(), KeyList::default());
    let hash = |key: &[u8], id: Id, payload: &[u8]| Wrapping(hasher.hash_one((key, id, payload)));
    let (mut sum, mut total_length) = (Wrapping(0), 0);
    store.for_each_entry(soup, |store, entry| {
        keys.fill(index, store.subject(entry, index.definition.uses_times())?)?;
        for key in keys.iter() {
            sum += hash(key.bytes, entry.id(), key.payload);
            total_length += if key.bytes == [LENGTH] { read_number(key.payload) } else { 0 };
        }
        Ok(())
    })?;
    if total_length > 0 {
        sum += hash(&[TOTAL_LENGTH], total_length, &[]);
    }
    Indexes::default().any_key(
        (store, index),
        KeyRange::default(),
        |_, Posting { key, id, payload }| {
            sum -= hash(key, id, payload);
            Ok(false)
        },
    )?;
    Ok(sum.0 == 0)
}

/// The ids that lack one of their keys in the index, or are there under another.
fn misindexed_ids(store: &Objects, soup: Soup, index: &StoredIndex) -> Result<Vec<Id>> {
    let (indexes, mut keys, mut ids) = (Indexes::default(), KeyList::default(), Vec::new());
    store.for_each_entry(soup, |store, entry| {
        keys.fill(index, store.subject(entry, index.definition.uses_times())?)?;
        for key in keys.iter() {
            let stored = indexes.payload(store, index, key.bytes, entry.id())?;
            ids.extend(stored.is_none_or(|own| own != key.payload).then(|| entry.id()));
        }
        Ok(())
    })?;
    indexes.any_key(
        (store, index),
        KeyRange::default(),
        |store, Posting { key, id, payload }| {
            match store.get(soup.reference(id))? {
                Some(entry) => keys.fill(index, store.subject(entry, true)?)?,
                None => keys.clear(),
            }
            ids.extend((key != [TOTAL_LENGTH] && !keys.contains(key, payload)).then_some(id));
            Ok(false)
        },
    )?;
    sort_ids(&mut ids);
    Ok(ids)
}
