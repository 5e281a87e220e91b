//! Checking that an index has exactly the keys of its soup's entries.

use crate::error::{Error, Result};
use crate::index::key::write_id;
use crate::index::{KeyList, KeyRange, StoredIndex};
use crate::model::Id;
use crate::pages::Direction;
use crate::store::{Soup, View};
use crate::transaction::{Duplicates, check_unique};

/// What is wrong with an index, and the entries that this affects.
pub(super) fn check_index(
    view: &View,
    soup: Soup,
    index: &StoredIndex,
) -> Result<Option<(String, Vec<Id>)>> {
    let tree = view.pages.tree(index.number);
    match tree.is_well_formed() {
        Ok(true) => {}
        Ok(false) | Err(Error::Malformed { .. }) => {
            return Ok(Some(("is malformed".into(), Vec::new())));
        }
        Err(error) => return Err(error),
    }
    if index.is_stale {
        return Ok(None);
    }
    let (mut keys, mut wanted, mut found) = (KeyList::default(), Vec::new(), Vec::new());
    let (mut affected, mut matched) = (Vec::new(), 0);
    for entry in view.entries(soup) {
        let entry = entry?;
        keys.fill(&index.definition, view.subject(entry, index.definition.uses_times())?)?;
        for (key, _) in keys.iter() {
            key.clone_into(&mut wanted);
            write_id(entry.id(), &mut wanted);
            let is_there =
                tree.keys_from(&wanted)?.next(Direction::Forward, &mut found)? && found == wanted;
            if is_there { matched += 1 } else { affected.push(entry.id()) }
        }
    }
    if matched < tree.len() {
        affected.extend(stray_ids(view, soup, index)?);
    }
    affected.sort_unstable();
    affected.dedup();
    if !affected.is_empty() {
        return Ok(Some(("disagrees with its soup".into(), affected)));
    }
    let is_unique = index.definition.is_unique() && !index.has_duplicates;
    match is_unique.then(|| check_unique(view, soup.number, index, Duplicates::Refused)) {
        Some(Err(Error::Duplicate { key, holder, .. })) => {
            Ok(Some((format!("has the key {key} twice"), vec![holder.id()])))
        }
        other => other.transpose().map(|_| None),
    }
}

/// The ids that the index has under a key that is not theirs.
fn stray_ids(view: &View, soup: Soup, index: &StoredIndex) -> Result<Vec<Id>> {
    let mut scan = view.scan(index, KeyRange::default(), Direction::Forward)?;
    let (mut keys, mut strays) = (KeyList::default(), Vec::new());
    while let Some((key, id)) = scan.next_key()? {
        match view.get(soup.reference(id))? {
            Some(entry) => keys.fill(&index.definition, view.subject(entry, true)?)?,
            None => keys.clear(),
        }
        strays.extend((!keys.contains(key)).then_some(id));
    }
    Ok(strays)
}
