//! The changes to indexes that a transaction has not yet written to their pages.
//!
//! They are only logged, which is cheap, and sorted once when they are written. Two views of the
//! log are brought up to date when they are asked for: a hash table for checking unique keys, and
//! a sorted map for the transaction's own queries. A rollback logs the opposite changes, so neither
//! view ever has to be rebuilt.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use hashbrown::HashTable;
use parking_lot::Mutex;

use super::key::{LENGTH, Posting, read_number, write_id};
use crate::heap::spread;
use crate::model::Id;
use crate::pages::{IndexNumber, KeyChange};

/// For each index, whether each changed key, with its id, is there now.
pub(super) type Overlay = BTreeMap<Box<[u8]>, bool>;

#[derive(Clone, Copy)]
struct Logged {
    /// Where its key starts. The next change's start is where it ends.
    start: usize,
    index: IndexNumber,
    is_present: bool,
    is_unique: bool,
}

#[derive(Default)]
struct Log {
    text: Vec<u8>,
    changes: Vec<Logged>,
    /// The runs of changes that rollbacks have cancelled, each with its opposites, in order.
    cancelled: Vec<Range<usize>>,
    /// How many words each index of words has gained.
    growth: BTreeMap<IndexNumber, i64>,
}

impl Log {
    #[inline]
    fn key(&self, position: usize) -> &[u8] {
        let end = self.changes.get(position + 1).map_or(self.text.len(), |next| next.start);
        &self.text[self.changes[position].start..end]
    }

    #[inline]
    fn split(&self, position: usize) -> Posting<'_> {
        Posting::split(self.key(position)).expect("a logged key has its id")
    }
}

#[derive(Default)]
pub(super) struct Pending {
    log: Log,
    /// How many logged keys the transaction's own queries have had to step over.
    detours: AtomicUsize,
    /// Counts the times that the log was written out.
    epoch: u64,
    /// Logs that were written out, which a savepoint may yet go back to.
    retired: Vec<(u64, Log)>,
    /// The epoch of the innermost savepoint.
    guarded_epoch: Option<u64>,
    /// The last change to each unique key, with its hash, among the first `hashed` changes.
    unique: HashTable<(u32, u32)>,
    hashed: usize,
    hasher: foldhash::fast::RandomState,
    /// The overlays of the first so many changes.
    sorted: Mutex<(usize, BTreeMap<IndexNumber, Arc<Overlay>>)>,
}

pub(super) struct PendingMark {
    epoch: u64,
    len: usize,
    outer_guarded_epoch: Option<u64>,
}

impl Pending {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.log.changes.is_empty()
    }

    /// What the log takes, and will take to sort.
    #[inline]
    pub(super) fn memory_bytes(&self) -> usize {
        self.log.text.len() + 56 * self.log.changes.len()
    }

    /// Whether stepping over logged keys has cost more than writing the log would. A queue that is
    /// drained from the front, or a count after each write, would otherwise take quadratic time.
    #[inline]
    pub(super) fn is_in_the_way(&mut self) -> bool {
        *self.detours.get_mut() > 256 + 4 * self.log.changes.len()
    }

    pub(super) fn detours(&self) -> &AtomicUsize {
        &self.detours
    }

    /// Notes that an entry has gained or lost a key. It must not have had, or must have had, it.
    #[inline]
    pub(super) fn log(
        &mut self,
        index: IndexNumber,
        Posting { key, id, payload }: Posting<'_>,
        is_present: bool,
        is_unique: bool,
    ) {
        self.log.changes.push(Logged { start: self.log.text.len(), index, is_present, is_unique });
        self.log.text.extend_from_slice(key);
        write_id(id, payload, &mut self.log.text);
        if key == [LENGTH] {
            *self.log.growth.entry(index).or_default() +=
                read_number(payload) as i64 * if is_present { 1 } else { -1 };
        }
    }

    pub(super) fn growth(&self, index: IndexNumber) -> i64 {
        self.log.growth.get(&index).copied().unwrap_or(0)
    }

    /// Each unique key that has been given or taken.
    pub(super) fn unique_keys(&self) -> impl Iterator<Item = (IndexNumber, &[u8])> {
        let unique = self.log.changes.iter().enumerate().filter(|(_, change)| change.is_unique);
        unique.map(|(position, change)| (change.index, self.log.split(position).key))
    }

    /// The entry that has a unique key, or that none has, if the log knows.
    pub(super) fn holder(&mut self, index: IndexNumber, key: &[u8]) -> Option<Option<Id>> {
        let log = &self.log;
        let hash = |index: IndexNumber, key: &[u8]| self.hasher.hash_one((index, key)) as u32;
        let is_of = |position: u32, index, key: &[u8]| {
            log.changes[position as usize].index == index && log.split(position as usize).key == key
        };
        for position in
            (self.hashed..log.changes.len()).filter(|&position| log.changes[position].is_unique)
        {
            let (index, key) = (log.changes[position].index, log.split(position).key);
            let hash = hash(index, key);
            let is_it = |&(other, at): &(u32, u32)| other == hash && is_of(at, index, key);
            self.unique
                .entry(spread(hash), is_it, |&(hash, _)| spread(hash))
                .insert((hash, position as u32));
        }
        self.hashed = log.changes.len();
        let hash = hash(index, key);
        let &(_, at) = self
            .unique
            .find(spread(hash), |&(other, at)| other == hash && is_of(at, index, key))?;
        Some(log.changes[at as usize].is_present.then(|| log.split(at as usize).id))
    }

    #[inline]
    pub(super) fn overlay(&self, index: IndexNumber) -> Option<Arc<Overlay>> {
        if self.is_empty() {
            return None;
        }
        let (done, overlays) = &mut *self.sorted.lock();
        for (position, change) in self.log.changes.iter().enumerate().skip(*done) {
            Arc::make_mut(overlays.entry(change.index).or_default())
                .insert(self.log.key(position).into(), change.is_present);
        }
        *done = self.log.changes.len();
        overlays.get(&index).cloned()
    }

    /// Shows `write` each index that has changes, with what they come to for each key, in order.
    pub(super) fn for_each_index<E>(
        &self,
        mut write: impl FnMut(IndexNumber, Vec<KeyChange<'_>>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut by_index = BTreeMap::<_, Vec<_>>::new();
        for (position, change) in self.log.changes.iter().enumerate() {
            by_index.entry(change.index).or_default().push((0, position));
        }
        for (index, mut order) in by_index {
            self.sort(&mut order);
            let mut changes: Vec<KeyChange<'_>> = Vec::with_capacity(order.len());
            for (_, position) in order {
                let change = KeyChange {
                    key: self.log.key(position),
                    is_present: Some(self.log.changes[position].is_present),
                };
                // A key's changes are opposites by turns, so two in a row come to nothing.
                if changes.pop_if(|last| last.key == change.key).is_none() {
                    changes.push(change);
                }
            }
            write(index, changes)?;
        }
        Ok(())
    }

    /// Sorts positions by key and then by themselves. It goes eight bytes at a time, held beside
    /// each position, so that comparing two does not wait for memory.
    fn sort(&self, order: &mut [(u64, usize)]) {
        let mut pending = vec![(order, 0)];
        while let Some((group, depth)) = pending.pop() {
            let rest = |position: usize| self.log.key(position).get(depth..).unwrap_or_default();
            if group.len() <= 8 {
                group.sort_unstable_by_key(|&(_, position)| (rest(position), position));
                continue;
            }
            let mut has_more = false;
            for (digit, position) in group.iter_mut() {
                let (rest, mut bytes) = (rest(*position), [0; 8]);
                match rest.first_chunk() {
                    Some(whole) => bytes = *whole,
                    None => bytes[..rest.len()].copy_from_slice(rest),
                }
                has_more |= rest.len() > 8;
                *digit = u64::from_be_bytes(bytes);
            }
            group.sort_unstable_by_key(|&(digit, position)| {
                u128::from(digit) << 64 | position as u128
            });
            let ties =
                group.chunk_by_mut(|a, b| a.0 == b.0).filter(|ties| has_more && ties.len() > 1);
            pending.extend(ties.map(|ties| (ties, depth + 8)));
        }
    }

    /// Starts afresh, once the changes are in their pages.
    pub(super) fn clear(&mut self) {
        let log = self.replace_log(Log::default());
        if self.guarded_epoch == Some(self.epoch) {
            self.retired.push((self.epoch, log));
        }
        self.epoch += 1;
    }

    fn replace_log(&mut self, log: Log) -> Log {
        (self.unique, self.hashed, self.sorted, self.detours) = Default::default();
        std::mem::replace(&mut self.log, log)
    }

    pub(super) fn mark(&mut self) -> PendingMark {
        let outer_guarded_epoch = self.guarded_epoch.replace(self.epoch);
        PendingMark { epoch: self.epoch, len: self.log.changes.len(), outer_guarded_epoch }
    }

    /// Keeps what was done since `mark`.
    pub(super) fn release(&mut self, mark: &PendingMark) {
        self.guarded_epoch = mark.outer_guarded_epoch;
        self.retired.retain(|(epoch, _)| Some(*epoch) <= mark.outer_guarded_epoch);
    }

    /// Undoes what was done since `mark`. The pages go back to that moment too.
    pub(super) fn rewind(&mut self, mark: &PendingMark) {
        if let Some(at) = self.retired.iter().position(|(epoch, _)| *epoch == mark.epoch) {
            let (epoch, log) = self.retired.swap_remove(at);
            self.replace_log(log);
            self.epoch = epoch;
        }
        let mut position = self.log.changes.len();
        while position > mark.len {
            // To undo an inner rollback again would double the log at each level.
            if let Some(run) = self.log.cancelled.pop_if(|run| run.end == position) {
                position = run.start;
                continue;
            }
            position -= 1;
            let (change, bytes) = (self.log.changes[position], self.log.key(position).to_vec());
            let posting = Posting::split(&bytes).expect("a logged key has its id");
            self.log(change.index, posting, !change.is_present, change.is_unique);
        }
        let run = mark.len..self.log.changes.len();
        self.log.cancelled.extend((!run.is_empty()).then_some(run));
        self.release(mark);
    }
}
