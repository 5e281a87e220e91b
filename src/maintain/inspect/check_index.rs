//! Checking that an index has exactly the keys of its soup's entries.

use crate::engine::{Objects, Soup};
use crate::error::{Error, Result};
use crate::index::key::{LENGTH, Posting, TOTAL_LENGTH, read_number};
use crate::index::{Duplicates, Indexes, KeyList, KeyRange, check_unique};
use crate::model::Id;
use crate::pages::{Bounded, Direction};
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
    let mut keys = KeyList::default();
    let (mut affected, mut matched, mut total_length) = (Vec::new(), 0, 0);
    steps.step().0.for_each_entry(soup, |store, entry| {
        keys.fill(index, store.subject(entry, index.definition.uses_times())?)?;
        for key in keys.iter() {
            let is_there = indexes
                .payload(store, index, key.bytes, entry.id())?
                .is_some_and(|own| own == key.payload);
            total_length += if key.bytes == [LENGTH] { read_number(key.payload) } else { 0 };
            if is_there { matched += 1 } else { affected.push(entry.id()) }
        }
        Ok(())
    })?;
    let (store, _) = steps.step();
    if matched + u64::from(total_length > 0) < indexes.count(store, index, KeyRange::default())? {
        affected.extend(stray_ids(store, soup, index)?);
    }
    affected.sort_unstable();
    affected.dedup();
    if !affected.is_empty() || total_length != indexes.total_length(store, number)? {
        return Ok(Some(("disagrees with its soup".into(), affected)));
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

/// The ids that the index has under a key that is not theirs.
fn stray_ids(store: &Objects, soup: Soup, index: &StoredIndex) -> Result<Vec<Id>> {
    let indexes = Indexes::default();
    let mut scan = indexes.scan(store, index, KeyRange::default(), Direction::Forward)?;
    let (mut keys, mut strays) = (KeyList::default(), Vec::new());
    while let Some(Posting { key, id, payload }) = scan.next_key()? {
        match store.get(soup.reference(id))? {
            Some(entry) => keys.fill(index, store.subject(entry, true)?)?,
            None => keys.clear(),
        }
        strays.extend((key != [TOTAL_LENGTH] && !keys.contains(key, payload)).then_some(id));
    }
    Ok(strays)
}
