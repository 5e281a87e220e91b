//! The newest runs of each index: the changes that a transaction has not yet written to pages.
//!
//! A change is only logged, which is cheap. The log is sorted into runs when it is written, or when one of the
//! transaction's own queries needs it. A rollback logs the opposite changes, so no run ever has to be taken apart.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashTable;
use parking_lot::Mutex;

use super::key::{LENGTH, Posting, read_number, write_id};
use crate::heap::{Rewind, spread};
use crate::model::Id;
use crate::pages::{IndexNumber, KeyCursor, MemoryRun};

/// A run in memory is merged with the one before it unless that is this many times as long.
const GROWTH: usize = 4;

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
    /// The indexes for which earlier logs were written as runs of their own, which are yet to be merged.
    pub(super) spilled: BTreeSet<IndexNumber>,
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
    sorted: Mutex<Sorted>,
}

/// The first so many changes of the log, as runs. The oldest of each index comes first.
#[derive(Default)]
struct Sorted {
    len: usize,
    runs: BTreeMap<IndexNumber, Vec<Arc<MemoryRun>>>,
}

pub(crate) struct PendingMark {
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

    /// The indexes of words whose entries have more or fewer words than before, each with how many more.
    pub(super) fn all_growth(&self) -> Vec<(IndexNumber, i64)> {
        self.log
            .growth
            .iter()
            .map(|(&index, &growth)| (index, growth))
            .filter(|own| own.1 != 0)
            .collect()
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
            let index = log.changes[position].index;
            let key = log.split(position).key;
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

    /// The changes to an index, for a cursor.
    #[inline]
    pub(super) fn runs(&self, index: IndexNumber) -> Vec<Arc<MemoryRun>> {
        if self.is_empty() {
            return Vec::new();
        }
        let sorted = &mut *self.sorted.lock();
        for (index, mut run) in self.sorted_from(sorted.len) {
            let runs = sorted.runs.entry(index).or_default();
            while let Some(older) = runs.pop_if(|older| older.len() < GROWTH * run.len()) {
                run = KeyCursor::merged(vec![older, Arc::new(run)]);
            }
            if run.len() > 0 {
                runs.push(Arc::new(run));
            }
        }
        sorted.len = self.log.changes.len();
        sorted.runs.get(&index).cloned().unwrap_or_default()
    }

    /// What the changes from position `first` on come to, as one run for each index that has any.
    pub(super) fn sorted_from(
        &self,
        first: usize,
    ) -> impl Iterator<Item = (IndexNumber, MemoryRun)> {
        let mut by_index = BTreeMap::<_, Vec<_>>::new();
        for (position, change) in (first..).zip(&self.log.changes[first..]) {
            by_index.entry(change.index).or_default().push((0, position));
        }
        by_index.into_iter().map(|(index, mut order)| {
            self.sort(&mut order);
            let mut run = MemoryRun::default();
            for (_, position) in order {
                run.push_or_cancel(self.log.key(position), !self.log.changes[position].is_present);
            }
            (index, run)
        })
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
                let rest = rest(*position);
                let mut bytes = [0; 8];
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
        self.unique = HashTable::new();
        self.hashed = 0;
        self.sorted = Mutex::default();
        std::mem::replace(&mut self.log, log)
    }
}

/// The pages have to go back to the same moment.
impl Rewind for Pending {
    type Mark = PendingMark;

    fn mark(&mut self) -> PendingMark {
        let outer_guarded_epoch = self.guarded_epoch.replace(self.epoch);
        PendingMark { epoch: self.epoch, len: self.log.changes.len(), outer_guarded_epoch }
    }

    fn release(&mut self, mark: PendingMark) {
        self.guarded_epoch = mark.outer_guarded_epoch;
        self.retired.retain(|(epoch, _)| Some(*epoch) <= mark.outer_guarded_epoch);
    }

    fn rewind(&mut self, mark: PendingMark) {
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
            let change = self.log.changes[position];
            let bytes = self.log.key(position).to_vec();
            let posting = Posting::split(&bytes).expect("a logged key has its id");
            self.log(change.index, posting, !change.is_present, change.is_unique);
        }
        let run = mark.len..self.log.changes.len();
        if !run.is_empty() {
            self.log.cancelled.push(run);
        }
        self.release(mark);
    }
}
