//! The indexes of one snapshot or transaction: their pages, and the changes that are not in those yet.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::affected::{Affected, affected};
use super::extract::KeyList;
use super::key::{split_id, write_id};
use super::pending::{Overlay, Pending, PendingMark};
use super::scan::{KeyRange, Scan};
use super::unique::duplicate;
use crate::engine::{Change, Objects, Subject};
use crate::error::Result;
use crate::model::{Id, SoupNumber};
use crate::pages::{Direction, IndexNumber};
use crate::schema::{Collation, StoredIndex};

#[derive(Default)]
pub(crate) struct Indexes {
    /// Empty in a snapshot.
    pending: Pending,
    /// The keys of the stale indexes that have been asked for.
    stale_keys: Mutex<BTreeMap<IndexNumber, Arc<Overlay>>>,
    /// For each index, an entry's keys before and after a change. Kept for the sake of their memory.
    keys: Vec<[KeyList; 2]>,
}

pub(crate) struct IndexesMark(PendingMark);

impl Indexes {
    /// Logs the keys that a change gives and takes. If one is refused, none is logged.
    #[inline(always)]
    pub(crate) fn note(&mut self, change: &Change<'_>) -> Result<()> {
        match change.objects().catalog().indexes(change.object().0) {
            [] => Ok(()),
            indexes => self.note_in(change, indexes),
        }
    }

    fn note_in(&mut self, change: &Change<'_>, indexes: &[StoredIndex]) -> Result<()> {
        let mut keys = std::mem::take(&mut self.keys);
        keys.resize_with(keys.len().max(indexes.len()), Default::default);
        let logged = self.log(change, indexes, &mut keys);
        self.keys = keys;
        logged
    }

    fn log(
        &mut self,
        change: &Change<'_>,
        indexes: &[StoredIndex],
        keys: &mut [[KeyList; 2]],
    ) -> Result<()> {
        let (objects, (soup, id), subjects) =
            (change.objects(), change.object(), change.subjects()?);
        for (index, [old, new]) in indexes.iter().zip(&mut *keys) {
            self.fill(change, index, subjects, [old, new])
                .map_err(|error| error.in_object(objects.reference(soup, id)))?;
            new.check_lengths(&index.definition, old)?;
            let is_unique = index.definition.is_unique();
            for (key, _) in
                new.iter().filter(|&(key, is_whole)| is_unique && is_whole && !old.contains(key))
            {
                if let Some(holder) = self.unique_holder(objects, index, key)? {
                    return Err(duplicate(objects, index, key, soup, [holder, id]));
                }
            }
        }
        for (index, [old, new]) in indexes.iter().zip(&*keys) {
            for (from, to, is_present) in [(old, new, false), (new, old, true)] {
                for (key, is_whole) in from.iter().filter(|(key, _)| !to.contains(key)) {
                    let is_unique = is_whole && index.definition.is_unique();
                    self.pending.log(index.number, (key, id), is_present, is_unique);
                }
            }
        }
        Ok(())
    }

    /// Makes the keys that the change can affect, as they were and as they are.
    #[inline]
    fn fill(
        &mut self,
        change: &Change<'_>,
        index: &StoredIndex,
        subjects: [Option<Subject<'_>>; 2],
        [old, new]: [&mut KeyList; 2],
    ) -> Result<()> {
        old.clear();
        new.clear();
        if index.is_stale {
            self.stale_keys.get_mut().remove(&index.number);
            return Ok(());
        }
        match (affected(&index.definition, change.touched(), subjects), subjects) {
            (Affected::NoKey, _) => Ok(()),
            (Affected::Pushed(element), [_, Some(after)]) => {
                new.fill_with_element(&index.definition, after, element)?;
                new.retain(|key| {
                    let mut key = key.to_vec();
                    write_id(change.object().1, &mut key);
                    Ok(self.first_holder(change.objects(), index, &key)?.is_none())
                })
            }
            _ => [old, new].into_iter().zip(subjects).try_for_each(|(keys, subject)| {
                subject.map_or(Ok(()), |subject| keys.fill(&index.definition, subject))
            }),
        }
    }

    /// For when many entries go or come back at once.
    pub(crate) fn forget_stale_keys(&mut self) {
        self.stale_keys.get_mut().clear();
    }

    /// Whether the pages have every key.
    #[inline]
    pub(crate) fn are_written(&self) -> bool {
        self.pending.is_empty()
    }

    #[inline]
    pub(super) fn pending(&mut self) -> &mut Pending {
        &mut self.pending
    }

    pub(crate) fn scan<'v>(
        &'v self,
        objects: &'v Objects,
        index: &StoredIndex,
        range: KeyRange,
        direction: Direction,
    ) -> Result<Scan<'v>> {
        let (number, overlay) = match index.is_stale {
            true => (IndexNumber::NONE, Some(self.keys_in_memory(objects, index)?)),
            false => (index.number, self.pending.overlay(index.number)),
        };
        Scan::new((objects, number), (overlay, self.pending.detours()), range, direction)
    }

    /// Stands in for the pages of a stale index, for a program that asks for it by name.
    #[cold]
    fn keys_in_memory(&self, objects: &Objects, index: &StoredIndex) -> Result<Arc<Overlay>> {
        let mut built = self.stale_keys.lock();
        if let Some(keys) = built.get(&index.number) {
            return Ok(keys.clone());
        }
        let (mut keys, mut all) = (KeyList::default(), Vec::new());
        let soup =
            objects.catalog().find_index(index.number).map(|(soup, _)| objects.handle::<()>(soup));
        for entry in soup.into_iter().flat_map(|soup| objects.entries(soup, ..)) {
            let entry = entry?;
            keys.fill(&index.definition, objects.subject(entry, index.definition.uses_times())?)?;
            for (key, _) in keys.iter() {
                let mut key = key.to_vec();
                write_id(entry.id(), &mut key);
                all.push((key.into(), true));
            }
        }
        Ok(built.entry(index.number).or_insert(Arc::new(all.into_iter().collect())).clone())
    }

    /// The entries with a key that starts with `prefix`, once each, in the index's order.
    pub(crate) fn holders(
        &self,
        objects: &Objects,
        index: &StoredIndex,
        prefix: &[u8],
    ) -> Result<Vec<Id>> {
        let mut scan =
            self.scan(objects, index, KeyRange::starting_with(prefix), Direction::Forward)?;
        let (mut ids, mut seen) = (Vec::new(), foldhash::HashSet::default());
        while let Some((_, id)) = scan.next_key()? {
            ids.extend((!index.definition.has_many_keys() || seen.insert(id)).then_some(id));
        }
        Ok(ids)
    }

    /// For a unique index that may have a key twice: its holders, or only those among them whose
    /// strings are spelled as in one of the `exact` keys, if there are any.
    #[cold]
    pub(crate) fn closest_holders(
        &self,
        (objects, soup): (&Objects, SoupNumber),
        index: &StoredIndex,
        key: &[u8],
        exact: &[&[u8]],
    ) -> Result<Vec<Id>> {
        let (holders, mut closest, mut keys) =
            (self.holders(objects, index, key)?, Vec::new(), KeyList::default());
        for &id in &holders {
            let subject = objects.subject_at((soup, id))?;
            keys.fill_by(&index.definition, Collation::Exact, subject)?;
            closest.extend(keys.iter().any(|(key, _)| exact.contains(&key)).then_some(id));
        }
        Ok(if closest.is_empty() { holders } else { closest })
    }

    /// The entry with the first key that starts with `prefix`.
    #[inline]
    pub(crate) fn first_holder(
        &self,
        objects: &Objects,
        index: &StoredIndex,
        prefix: &[u8],
    ) -> Result<Option<Id>> {
        if self.pending.is_empty() && !index.is_stale {
            return first_stored_holder(objects, index.number, prefix);
        }
        let mut scan =
            self.scan(objects, index, KeyRange::starting_with(prefix), Direction::Forward)?;
        Ok(scan.next_key()?.map(|(_, id)| id))
    }

    /// The same, for a whole key of a unique index, which is quicker to find among pending changes.
    #[inline]
    pub(super) fn unique_holder(
        &mut self,
        objects: &Objects,
        index: &StoredIndex,
        key: &[u8],
    ) -> Result<Option<Id>> {
        if index.has_duplicates {
            return self.first_holder(objects, index, key);
        }
        self.pending
            .holder(index.number, key)
            .map_or_else(|| first_stored_holder(objects, index.number, key), Ok)
    }

    pub(crate) fn mark(&mut self) -> IndexesMark {
        IndexesMark(self.pending.mark())
    }

    /// Keeps what was done since `mark`.
    pub(crate) fn release(&mut self, mark: IndexesMark) {
        self.pending.release(&mark.0);
    }

    /// Undoes what was done since `mark`. The engine has to go back to that moment too.
    pub(crate) fn rewind(&mut self, mark: IndexesMark) {
        self.forget_stale_keys();
        self.pending.rewind(&mark.0);
    }
}

#[inline]
fn first_stored_holder(objects: &Objects, index: IndexNumber, prefix: &[u8]) -> Result<Option<Id>> {
    objects.read_pages(|pages| {
        let tree = pages.tree(index);
        if tree.len() == 0 {
            return Ok(None);
        }
        let mut key = Vec::with_capacity(prefix.len() + 16);
        let is_there =
            tree.keys_from(prefix)?.next(Direction::Forward, &mut key)? && key.starts_with(prefix);
        Ok(is_there.then(|| split_id(&key)).transpose()?.map(|(_, id)| id))
    })
}
