//! Checking that an index has exactly the keys of its soup's entries.

use std::hash::{BuildHasher, RandomState};
use std::num::Wrapping;

use crate::engine::{Objects, Soup};
use crate::error::{Error, Result};
use crate::index::key::{LENGTH, Posting, TOTAL_LENGTH, read_number};
use crate::index::{Duplicates, Indexes, KeyList, KeyRange, check_unique};
use crate::model::{Id, sort_ids};
use crate::pages::Direction;
use crate::schema::StoredIndex;

/// What is wrong with an index, and the entries that this affects.
pub(super) fn check_index(
    store: &Objects,
    soup: Soup,
    index: &StoredIndex,
) -> Result<Option<(String, Vec<Id>)>> {
    let indexes = &Indexes::default();
    for run in store.index_runs(index.number) {
        match store.read_pages(|_| run.is_well_formed()) {
            Ok(true) => {}
            Ok(false) | Err(Error::Malformed { .. }) => {
                return Ok(Some(("is malformed".into(), Vec::new())));
            }
            Err(error) => return Err(error),
        }
    }
    if index.is_stale {
        return Ok(None);
    }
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
    let hasher = RandomState::new();
    let mut keys = KeyList::default();
    let hash = |key: &[u8], id: Id, payload: &[u8]| Wrapping(hasher.hash_one((key, id, payload)));
    let mut sum = Wrapping(0);
    let mut total_length = 0;
    store.for_each_entry(soup, |entry| {
        keys.fill(index, entry.subject())?;
        for key in keys.iter() {
            sum += hash(key.bytes, entry.id(), key.payload);
            total_length += if key.bytes == [LENGTH] { read_number(key.payload) } else { 0 };
        }
        Ok(())
    })?;
    if total_length > 0 {
        sum += hash(&[TOTAL_LENGTH], total_length, &[]);
    }
    let indexes = Indexes::default();
    let all = || indexes.scan(store, index, &KeyRange::default(), Direction::Forward);
    let mut count = 0;
    all()?.for_each(|Posting { key, id, payload }| {
        sum -= hash(key, id, payload);
        count += 1;
    })?;
    // The signs of the keys give the count, and only their number gives the keys.
    if all()?.pass(u64::MAX)? != count {
        return Ok(false);
    }
    Ok(sum.0 == 0)
}

/// The ids that lack one of their keys in the index, or are there under another.
fn misindexed_ids(store: &Objects, soup: Soup, index: &StoredIndex) -> Result<Vec<Id>> {
    let indexes = Indexes::default();
    let mut keys = KeyList::default();
    let mut ids = Vec::new();
    store.for_each_entry(soup, |entry| {
        keys.fill(index, entry.subject())?;
        for key in keys.iter() {
            let stored = indexes.payload(store, index, key.bytes, entry.id())?;
            if stored.is_none_or(|own| own != key.payload) {
                ids.push(entry.id());
            }
        }
        Ok(())
    })?;
    indexes.scan(store, index, &KeyRange::default(), Direction::Forward)?.any(
        |store, Posting { key, id, payload }| {
            match store.get(soup.reference(id))? {
                Some(entry) => keys.fill(index, entry.subject())?,
                None => keys.clear(),
            }
            if key != [TOTAL_LENGTH] && !keys.contains(key, payload) {
                ids.push(id);
            }
            Ok(false)
        },
    )?;
    sort_ids(&mut ids);
    Ok(ids)
}
