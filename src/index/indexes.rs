//! The indexes of one snapshot or transaction: their pages, and the changes that are not in those yet.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::affected::{Affected, affected, may_affect};
use super::extract::KeyList;
use super::foreign_keys::NewTargets;
use super::key::{Posting, THROUGH_REFERENCE, TOTAL_LENGTH, write_id, write_id_start};
use super::pending::{Overlay, Pending, PendingMark};
use super::scan::{KeyRange, Scan};
use super::spilled::SpilledKeys;
use super::unique::duplicate;
use crate::engine::{Change, Objects, Subject};
use crate::error::Result;
use crate::model::{Id, ObjectId, SoupNumber};
use crate::pages::{Bounded, Direction, IndexNumber};
use crate::schema::{Collation, StoredIndex};

#[derive(Default)]
pub(crate) struct Indexes {
    /// Empty in a snapshot.
    pending: Pending,
    /// Present once the pending keys have taken too much memory, so that any index may have side trees.
    spilled: Option<SpilledKeys>,
    /// The keys of the stale indexes that have been asked for.
    stale_keys: Mutex<BTreeMap<IndexNumber, Arc<Overlay>>>,
    /// For each index, an entry's keys before and after a change. Kept for the sake of their memory.
    keys: Vec<[KeyList; 2]>,
    new_targets: NewTargets,
}

pub(crate) struct IndexesMark(PendingMark);

impl Indexes {
    /// Logs the keys that a change gives and takes. If one is refused, none is logged.
    #[inline(always)]
    pub(crate) fn note(&mut self, change: &Change<'_>) -> Result<()> {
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

    /// Whether the main trees are known to have every key, but for those of words.
    #[inline]
    pub(crate) fn are_written(&self) -> bool {
        self.pending.is_empty() && self.spilled.is_none()
    }

    /// Comes before the pending keys go to side trees.
    pub(super) fn note_spill(&mut self, filter_bytes: usize) {
        let spilled = self.spilled.get_or_insert_with(|| SpilledKeys::new(filter_bytes));
        self.pending.unique_keys().for_each(|(index, key)| spilled.insert(index, key));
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
        Scan::new(objects, number, (overlay, self.pending.detours()), range, direction)
    }

    /// Shows `visit` each key in a range, within the budget of an encrypted store, until it says `true`. Says whether it did.
    pub(crate) fn any_key(
        &self,
        (objects, index): (&Objects, &StoredIndex),
        range: KeyRange,
        mut visit: impl FnMut(&Objects, Posting<'_>) -> Result<bool>,
    ) -> Result<bool> {
        let (mut steps, mut next) = (Bounded::new(objects), Some(range));
        while let Some(rest) = next.take() {
            let (objects, meter) = steps.step();
            let mut scan = self.scan(objects, index, rest.clone(), Direction::Forward)?;
            while let Some(posting) = scan.next_key()? {
                if visit(objects, posting)? {
                    return Ok(true);
                } else if meter.is_due() {
                    let mut low = posting.key.to_vec();
                    write_id(posting.id, posting.payload, &mut low);
                    low.push(0);
                    next = Some(KeyRange { low, ..rest });
                    break;
                }
            }
        }
        Ok(false)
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
            keys.fill(index, objects.subject(entry, index.definition.uses_times())?)?;
            for key in keys.iter() {
                let mut bytes = key.bytes.to_vec();
                write_id(entry.id(), key.payload, &mut bytes);
                all.push((bytes.into(), true));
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
        while let Some(Posting { id, .. }) = scan.next_key()? {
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
            keys.fill_by(index, Collation::Exact, subject)?;
            closest.extend(keys.iter().any(|key| exact.contains(&key.bytes)).then_some(id));
        }
        Ok(if closest.is_empty() { holders } else { closest })
    }

    /// Shows `visit` the keys that start with each prefix, which `write_prefix` makes of one of `items`. The
    /// prefixes have to ascend, and to share their first byte.
    #[inline]
    pub(crate) fn for_each_under<T: Copy>(
        &self,
        (objects, index): (&Objects, &StoredIndex),
        items: impl Iterator<Item = T>,
        write_prefix: impl Fn(T, &mut Vec<u8>),
        mut visit: impl FnMut(T, Posting<'_>),
    ) -> Result<()> {
        let (mut whole, mut prefix) = (None, Vec::new());
        for item in items {
            prefix.clear();
            write_prefix(item, &mut prefix);
            if whole.is_none() {
                whole = Some(self.scan(
                    objects,
                    index,
                    KeyRange::starting_with(&prefix[..1]),
                    Direction::Forward,
                )?);
            }
            if !whole
                .as_mut()
                .map_or(Ok(false), |scan| scan.jump_to(&prefix, |posting| visit(item, posting)))?
            {
                self.scan(objects, index, KeyRange::starting_with(&prefix), Direction::Forward)?
                    .for_each(|posting| visit(item, posting))?;
            }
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
            self.scan(objects, index, KeyRange::starting_with(&start), Direction::Forward)?;
        Ok(scan.next_key()?.map(|posting| posting.payload.to_vec()))
    }

    /// How many keys there are in a range.
    pub(crate) fn count(
        &self,
        objects: &Objects,
        index: &StoredIndex,
        range: KeyRange,
    ) -> Result<u64> {
        self.scan(objects, index, range, Direction::Forward)?.pass(u64::MAX)
    }

    /// Whether a path of the index meets a reference in some entry, so that its keys do not tell all.
    #[inline]
    pub(crate) fn meets_references(&self, objects: &Objects, index: &StoredIndex) -> Result<bool> {
        Ok(index.definition.may_meet_references()
            && self.first_holder(objects, index, &[THROUGH_REFERENCE])?.is_some())
    }

    /// The entry with the first key that starts with `prefix`.
    #[inline]
    pub(crate) fn first_holder(
        &self,
        objects: &Objects,
        index: &StoredIndex,
        prefix: &[u8],
    ) -> Result<Option<Id>> {
        if self.are_written() && !index.is_stale && !index.definition.is_words() {
            return first_stored_holder(objects, index.number, prefix);
        }
        let mut scan =
            self.scan(objects, index, KeyRange::starting_with(prefix), Direction::Forward)?;
        Ok(scan.next_key()?.map(|posting| posting.id))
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
        match (self.pending.holder(index.number, key), &self.spilled) {
            (Some(known), _) => Ok(known),
            (None, Some(spilled)) if spilled.may_contain(index.number, key) => {
                first_id_in_all_trees(objects, index.number, key)
            }
            (None, _) => first_stored_holder(objects, index.number, key),
        }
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
        Ok(is_there.then(|| Posting::split(&key)).transpose()?.map(|posting| posting.id))
    })
}

fn first_id_in_all_trees(
    objects: &Objects,
    index: IndexNumber,
    prefix: &[u8],
) -> Result<Option<Id>> {
    let (range, detours) = (KeyRange::starting_with(prefix), &Default::default());
    let mut scan = Scan::new(objects, index, (None, detours), range, Direction::Forward)?;
    Ok(scan.next_key()?.map(|posting| posting.id))
}

pub(super) fn stored_total_length(objects: &Objects, index: IndexNumber) -> Result<u64> {
    Ok(first_id_in_all_trees(objects, index, &[TOTAL_LENGTH])?.unwrap_or(0))
}
