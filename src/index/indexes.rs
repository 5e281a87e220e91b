//! The indexes of one snapshot or transaction: their pages, and the changes that are not in those yet.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::affected::{Affected, affected, may_affect};
use super::extract::KeyList;
use super::foreign_keys::NewTargets;
use super::key::{Posting, THROUGH_REFERENCE, TOTAL_LENGTH, stem_of, successor, write_id_start};
use super::pending::{Pending, PendingMark};
use super::scan::{KeyRange, Scan};
use super::unique::duplicate;
use crate::engine::{ObjectChange, Objects, Subject};
use crate::error::Result;
use crate::heap::Rewind;
use crate::model::{Id, ObjectId, SoupNumber};
use crate::pages::{Direction, IndexNumber, KeyHash, MemoryRun, StoredRun};
use crate::schema::{Collation, StoredIndex};

#[derive(Default)]
pub(crate) struct Indexes {
    /// Empty in a snapshot.
    pending: Pending,
    /// The keys of the stale indexes that have been asked for.
    stale_keys: Mutex<BTreeMap<IndexNumber, Vec<Arc<MemoryRun>>>>,
    /// For each index, an entry's keys before and after a change. Kept for the sake of their memory.
    keys: Vec<[KeyList; 2]>,
    new_targets: NewTargets,
}

/// An index's runs in the file, and those in memory.
type Runs<'v> = (&'v [Arc<StoredRun>], Vec<Arc<MemoryRun>>);

impl Indexes {
    /// Logs the keys that a change gives and takes. If one is refused, none is logged.
    #[inline]
    pub(crate) fn note(&mut self, change: &ObjectChange<'_>) -> Result<()> {
        match change.objects().catalog().indexes(change.object().0) {
            [] => Ok(()),
            indexes
                if let (Some(path), [true, true]) =
                    (change.touched().path(), change.presence())
                    && !indexes.iter().any(|index| may_affect(index, path)) =>
            {
                Ok(())
            }
            indexes => self.note_in(change, indexes),
        }
    }

    fn note_in(&mut self, change: &ObjectChange<'_>, indexes: &[StoredIndex]) -> Result<()> {
        let mut keys = std::mem::take(&mut self.keys);
        keys.resize_with(keys.len().max(indexes.len()), Default::default);
        let logged = self.log(change, indexes, &mut keys);
        self.keys = keys;
        logged
    }

    fn log(
        &mut self,
        change: &ObjectChange<'_>,
        indexes: &[StoredIndex],
        keys: &mut [[KeyList; 2]],
    ) -> Result<()> {
        let objects = change.objects();
        let (soup, id) = change.object();
        let subjects = change.subjects();
        for (index, [old, new]) in indexes.iter().zip(&mut *keys) {
            self.fill(change, index, subjects, [old, new])
                .map_err(|error| error.in_object(objects.reference(soup, id)))?;
            new.check(&index.definition, old)?;
            let is_unique = index.definition.is_unique();
            for key in new.iter().filter(|key| is_unique && key.is_whole && !old.has(key.bytes)) {
                if let Some(holder) = self.unique_holder(objects, index, key.bytes)? {
                    return Err(duplicate(objects, index, key.bytes, soup, [holder, id]));
                }
            }
        }
        for (index, [old, new]) in indexes.iter().zip(&*keys) {
            for (from, to, is_present) in [(old, new, false), (new, old, true)] {
                for key in from.iter().filter(|key| !to.contains(key.bytes, key.payload)) {
                    let posting = Posting { key: key.bytes, id, payload: key.payload };
                    self.pending.log(
                        index.number,
                        posting,
                        is_present,
                        key.is_whole && index.definition.is_unique(),
                    );
                    if is_present {
                        self.new_targets.note(objects.catalog(), (soup, index), key.bytes);
                    }
                }
            }
        }
        Ok(())
    }

    /// Makes the keys that the change can affect, as they were and as they are.
    #[inline]
    fn fill(
        &mut self,
        change: &ObjectChange<'_>,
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
        match (affected(index, change.touched(), subjects), subjects) {
            (Affected::NoKey, _) => return Ok(()),
            (Affected::Some(replacement), [_, Some(after)]) => {
                let stored =
                    |key: &[u8]| self.payload(change.objects(), index, key, change.object().1);
                if KeyList::fill_with_replaced(
                    [old, new],
                    (&index.definition, after),
                    &replacement,
                    stored,
                )? {
                    return Ok(());
                }
            }
            _ => {}
        }
        [old, new].into_iter().zip(subjects).try_for_each(|(keys, subject)| {
            subject.map_or(Ok(()), |subject| keys.fill(index, subject))
        })
    }

    /// Logs the keys of an entry for an index that is being built.
    pub(super) fn log_first_keys(
        &mut self,
        objects: &Objects,
        (soup, id): ObjectId,
        index: &StoredIndex,
        keys: &KeyList,
    ) {
        for key in keys.iter() {
            let posting = Posting { key: key.bytes, id, payload: key.payload };
            self.pending.log(index.number, posting, true, false);
            self.new_targets.note(objects.catalog(), (soup, index), key.bytes);
        }
    }

    pub(crate) fn new_targets(&self) -> &NewTargets {
        &self.new_targets
    }

    pub(crate) fn new_targets_mut(&mut self) -> &mut NewTargets {
        &mut self.new_targets
    }

    /// For when many entries go or come back at once.
    pub(crate) fn forget_stale_keys(&mut self) {
        self.stale_keys.get_mut().clear();
    }

    #[inline]
    pub(super) fn pending(&mut self) -> &mut Pending {
        &mut self.pending
    }

    pub(crate) fn scan<'v>(
        &'v self,
        objects: &'v Objects,
        index: &StoredIndex,
        range: &KeyRange,
        direction: Direction,
    ) -> Result<Scan<'v>> {
        let (stored, in_memory) = self.runs(objects, index)?;
        Scan::new(
            objects,
            stored.iter().map(|run| &**run),
            in_memory,
            &range.low,
            range.high.as_deref(),
            direction,
        )
    }

    #[inline]
    fn runs<'v>(&self, objects: &'v Objects, index: &StoredIndex) -> Result<Runs<'v>> {
        if index.is_stale {
            return Ok((&[], self.keys_in_memory(objects, index)?));
        }
        Ok((objects.index_runs(index.number), self.pending.runs(index.number)))
    }

    /// Stands in for the pages of a stale index, for a program that asks for it by name.
    #[cold]
    fn keys_in_memory(
        &self,
        objects: &Objects,
        index: &StoredIndex,
    ) -> Result<Vec<Arc<MemoryRun>>> {
        let mut built = self.stale_keys.lock();
        if let Some(runs) = built.get(&index.number) {
            return Ok(runs.clone());
        }
        let mut keys = KeyList::default();
        let mut all = Pending::default();
        let (soup, _) =
            objects.catalog().find_index(index.number).expect("the index is in the catalog");
        objects.for_each_entry(objects.handle(soup), |entry| {
            keys.fill(index, entry.subject())?;
            for key in keys.iter() {
                all.log(
                    index.number,
                    Posting { key: key.bytes, id: entry.id(), payload: key.payload },
                    true,
                    false,
                );
            }
            Ok(())
        })?;
        Ok(built.entry(index.number).or_insert(all.runs(index.number)).clone())
    }

    /// The entries with a key that starts with `prefix`, once each, in the index's order.
    pub(crate) fn holders(
        &self,
        objects: &Objects,
        index: &StoredIndex,
        prefix: &[u8],
    ) -> Result<Vec<Id>> {
        let mut scan =
            self.scan(objects, index, &KeyRange::starting_with(prefix), Direction::Forward)?;
        let mut ids = Vec::new();
        let mut seen = foldhash::HashSet::default();
        while let Some(Posting { id, .. }) = scan.next_key()? {
            if !index.definition.has_many_keys() || seen.insert(id) {
                ids.push(id);
            }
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
        let holders = self.holders(objects, index, key)?;
        let mut closest = Vec::new();
        let mut keys = KeyList::default();
        for &id in &holders {
            let subject = objects.entry_at((soup, id))?.subject();
            keys.fill_by(index, Collation::Exact, subject)?;
            if keys.iter().any(|key| exact.contains(&key.bytes)) {
                closest.push(id);
            }
        }
        Ok(if closest.is_empty() { holders } else { closest })
    }

    /// Shows `visit` the keys that start with each prefix, which `write_prefix` makes of one of `items`. The
    /// prefixes have to ascend.
    #[inline]
    pub(crate) fn for_each_under<T: Copy>(
        &self,
        (objects, index): (&Objects, &StoredIndex),
        items: impl Iterator<Item = T>,
        write_prefix: impl Fn(T, &mut Vec<u8>),
        mut visit: impl FnMut(T, Posting<'_>),
    ) -> Result<()> {
        let mut scan = None;
        let mut prefix = Vec::new();
        for item in items {
            prefix.clear();
            write_prefix(item, &mut prefix);
            let scan = match &mut scan {
                Some(scan) => scan,
                None => scan.insert(self.scan(
                    objects,
                    index,
                    &KeyRange { low: prefix.clone(), high: None },
                    Direction::Forward,
                )?),
            };
            scan.for_each_starting(&prefix, |posting| visit(item, posting))?;
        }
        Ok(())
    }

    /// How many words the entries have between them, in an index of words.
    pub(crate) fn total_length(&self, objects: &Objects, index: IndexNumber) -> Result<u64> {
        Ok(stored_total_length(objects, index)?.saturating_add_signed(self.pending.growth(index)))
    }

    /// What an entry has under a key, if it has that key.
    pub(crate) fn payload(
        &self,
        objects: &Objects,
        index: &StoredIndex,
        key: &[u8],
        id: Id,
    ) -> Result<Option<Vec<u8>>> {
        let mut start = key.to_vec();
        write_id_start(id, &mut start);
        let mut scan =
            self.scan(objects, index, &KeyRange::starting_with(&start), Direction::Forward)?;
        Ok(scan.next_key()?.map(|posting| posting.payload.to_vec()))
    }

    /// How many keys there are in a range.
    pub(crate) fn count(
        &self,
        objects: &Objects,
        index: &StoredIndex,
        range: KeyRange,
    ) -> Result<u64> {
        self.scan(objects, index, &range, Direction::Forward)?.count()
    }

    /// Whether a path of the index meets a reference in some entry, so that its keys do not tell all.
    #[inline]
    pub(crate) fn meets_references(&self, objects: &Objects, index: &StoredIndex) -> Result<bool> {
        Ok(index.definition.may_meet_references()
            && self.holder_of_key(objects, index, &[THROUGH_REFERENCE])?.is_some())
    }

    /// The entry with the first key that starts with `prefix`.
    pub(crate) fn first_holder(
        &self,
        objects: &Objects,
        index: &StoredIndex,
        prefix: &[u8],
    ) -> Result<Option<Id>> {
        let mut scan =
            self.scan(objects, index, &KeyRange::starting_with(prefix), Direction::Forward)?;
        Ok(scan.next_key()?.map(|posting| posting.id))
    }

    /// The same for a whole key, which most runs can rule out without a search.
    #[inline]
    pub(crate) fn holder_of_key(
        &self,
        objects: &Objects,
        index: &StoredIndex,
        key: &[u8],
    ) -> Result<Option<Id>> {
        let (stored, in_memory) = self.runs(objects, index)?;
        first_id_with_key(objects, stored, in_memory, key)
    }

    /// The same for a unique index, whose pending changes need not be sorted for it.
    #[inline]
    pub(super) fn unique_holder(
        &mut self,
        objects: &Objects,
        index: &StoredIndex,
        key: &[u8],
    ) -> Result<Option<Id>> {
        if index.has_duplicates {
            return self.holder_of_key(objects, index, key);
        }
        match self.pending.holder(index.number, key) {
            Some(known) => Ok(known),
            None => first_id_with_key(objects, objects.index_runs(index.number), Vec::new(), key),
        }
    }
}

impl Rewind for Indexes {
    type Mark = PendingMark;

    fn mark(&mut self) -> PendingMark {
        self.pending.mark()
    }

    fn release(&mut self, mark: PendingMark) {
        self.pending.release(mark);
    }

    fn rewind(&mut self, mark: PendingMark) {
        self.forget_stale_keys();
        self.pending.rewind(mark);
    }
}

#[inline]
fn first_id_with_key(
    objects: &Objects,
    stored: &[Arc<StoredRun>],
    in_memory: Vec<Arc<MemoryRun>>,
    key: &[u8],
) -> Result<Option<Id>> {
    // One bit for each run that may have the key. A stack has fewer runs than that.
    let mut wanted = 0_u128;
    let hash = KeyHash::of(key);
    for (position, run) in stored.iter().enumerate() {
        let may_have_it = run.may_contain(hash, stem_of).map_err(|error| objects.explain(error))?;
        wanted |= u128::from(may_have_it) << position;
    }
    if wanted == 0 && in_memory.is_empty() {
        return Ok(None);
    }
    let runs = stored
        .iter()
        .enumerate()
        .filter(|(position, _)| wanted >> position & 1 == 1)
        .map(|(_, run)| &**run);
    // With one run nothing cancels, so its first key tells, and the end of the range need not be found.
    let is_merged = wanted.count_ones() as usize + in_memory.len() > 1;
    let high = if is_merged { successor(key) } else { None };
    let mut scan = Scan::new(objects, runs, in_memory, key, high.as_deref(), Direction::Forward)?;
    Ok(scan.next_key()?.filter(|posting| posting.key == key).map(|posting| posting.id))
}

/// An index of words has it in the place of an id.
pub(super) fn stored_total_length(objects: &Objects, index: IndexNumber) -> Result<u64> {
    Ok(first_id_with_key(objects, objects.index_runs(index), Vec::new(), &[TOTAL_LENGTH])?
        .unwrap_or(0))
}
