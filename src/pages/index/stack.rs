//! Writing to an index: which run a batch of keys goes to, and when runs are merged.
//!
//! In the main run, each key of a small batch would cost a leaf and the path to it. So a batch goes to the newest run
//! whose *limit* it fits, and a run that grows past its limit is merged into the next older one. Each limit is a
//! sixth of the one before. So an index of a million keys has up to six runs, and a key is written about twenty times.
//!
//! Only neighbours in the stack are merged. That keeps the additions and removals of a key alternating.

use std::sync::Arc;

use smolsoup_storage::{Page, Pager};

use super::change::apply_changes;
use super::cursor::KeyCursor;
use super::memory::MemoryRun;
use super::stored::StoredRun;
use super::{IndexNumber, MAX_DEPTH, RunId};
use crate::error::Result;
use crate::pages::flush::Packing;
use crate::pages::set::PageSet;

/// How many times the limit of a run goes into that of the next older one.
const GROWTH: u64 = 6;
/// A run of this many keys is cheap enough to change in every commit.
const SMALL_RUN_LEN: u64 = 256;
/// Into a run that is larger than this many pages, keys are moved a page at a time.
const MAX_PAGES_MERGED_AT_ONCE: usize = 3;
/// A merge holds this much of its keys in memory at a time.
const MERGE_BATCH_BYTES: usize = 8 << 20;

/// The runs of one index. A failure can leave some of a change done.
pub(crate) struct Stack<'s> {
    pub(in crate::pages) pager: &'s Pager,
    pub(in crate::pages) set: &'s mut PageSet,
    pub(in crate::pages) index: IndexNumber,
    pub(in crate::pages) packing: Packing,
    /// Whether the transaction has done the one merge that a full disk has room for.
    pub(in crate::pages) has_merged_on_full_disk: &'s mut bool,
}

impl Stack<'_> {
    /// Writes a transaction's changes, and leaves each run within its limit if there is room for that.
    pub(crate) fn write(&mut self, keys: MemoryRun) -> Result<()> {
        let top = self.top_depth();
        if self.packing == Packing::Least {
            return self.apply(top, &keys);
        }
        // Writing an index afresh takes less room than listing more changes than it has keys.
        let replaces_most = keys.len() as u64 > self.runs().iter().map(|run| run.len()).sum();
        if self.packing == Packing::AsNeeded && self.pager.is_short_of_space() && !replaces_most {
            self.apply(top, &keys)?;
            return self.merge_on_full_disk();
        }
        let mut carried = Vec::new();
        let depth = self.carry(keys.len() as u64, top, &mut carried);
        if carried.is_empty() {
            self.apply(depth, &keys)?;
        } else {
            self.merge(&carried, vec![Arc::new(keys)], depth)?;
        }
        while let Some(run) = self.newest_past_its_limit() {
            self.sink(run)?;
        }
        Ok(())
    }

    /// Writes some of a large transaction's changes as a new run. Its last [`write`](Self::write) merges all such runs
    /// at once, so a bulk load is a merge sort.
    pub(crate) fn spill(&mut self, keys: MemoryRun) -> Result<()> {
        match self.top_depth() {
            MAX_DEPTH => self.write(keys),
            top => self.apply(top + 1, &keys),
        }
    }

    fn runs(&self) -> &[Arc<StoredRun>] {
        self.set.index_runs(self.index)
    }

    fn run_at(&self, depth: u8) -> Option<&Arc<StoredRun>> {
        self.runs().iter().find(|run| run.id == RunId::at_depth(self.index, depth))
    }

    /// The limit of each depth, from the main run's own length down to the first that is small.
    fn limits(&self) -> impl Iterator<Item = u64> {
        let merges_all = self.packing == Packing::Always;
        let main_len = self.run_at(0).filter(|_| !merges_all).map_or(0, |main| main.len());
        std::iter::successors(Some(main_len), |&limit| {
            (limit > SMALL_RUN_LEN).then_some(limit / GROWTH)
        })
    }

    fn limit(&self, depth: u8) -> u64 {
        self.limits().nth(depth.into()).unwrap_or(0)
    }

    /// Where new keys enter the stack.
    fn top_depth(&self) -> u8 {
        let newest = self.runs().last().map_or(0, |run| run.id.depth);
        newest.max(self.limits().count() as u8 - 1)
    }

    fn newest_past_its_limit(&self) -> Option<Arc<StoredRun>> {
        let is_past =
            |run: &&Arc<StoredRun>| run.id.depth > 0 && run.len() > self.limit(run.id.depth);
        self.runs().iter().rev().find(is_past).cloned()
    }

    /// Finds the depth, from `depth` down, whose limit `len` keys fit. The runs on the way have to go along, and are
    /// added to `carried`.
    fn carry(&self, mut len: u64, mut depth: u8, carried: &mut Vec<Arc<StoredRun>>) -> u8 {
        while depth > 0 && len > self.limit(depth) {
            if let Some(run) = self.run_at(depth) {
                len += run.len();
                carried.push(run.clone());
            }
            depth -= 1;
        }
        depth
    }

    /// Moves all or some of a run to an older one.
    fn sink(&mut self, run: Arc<StoredRun>) -> Result<()> {
        let mut carried = vec![run.clone()];
        let depth = self.carry(run.len(), run.id.depth - 1, &mut carried);
        let older = self.runs().iter().rev().find(|other| other.id < run.id).cloned();
        let Some(older) = older.filter(|_| carried.len() == 1) else {
            return self.merge(&carried, Vec::new(), depth);
        };
        if older.id.depth < depth && !is_dense(&run, &older)? {
            self.merge(&carried, Vec::new(), depth)
        } else if older.live_bytes() > MAX_PAGES_MERGED_AT_ONCE * self.pager.page_size() as usize
            && run.len() <= 2 * self.limit(run.id.depth)
        {
            self.move_one_page_of_keys(&carried, &older)
        } else {
            self.merge(&carried, Vec::new(), older.id.depth)
        }
    }

    /// A removal adds keys to the newer runs, and frees nothing until they reach the main run. The file's reserve has room
    /// for few of them, and for rewriting few pages at once. So each commit moves one page's keys straight there.
    fn merge_on_full_disk(&mut self) -> Result<()> {
        let newer: Vec<_> = self.runs().iter().filter(|run| !run.id.is_main()).cloned().collect();
        let newer_bytes: usize = newer.iter().map(|run| run.live_bytes()).sum();
        if *self.has_merged_on_full_disk || newer_bytes < self.pager.page_size() as usize / 8 {
            return Ok(());
        }
        *self.has_merged_on_full_disk = true;
        match self.run_at(0).cloned() {
            Some(main) => self.move_one_page_of_keys(&newer, &main),
            None => self.merge(&newer, Vec::new(), 0),
        }
    }

    /// Moves the keys for the page of `older` that gets the most. So a commit's work does not grow with the index.
    fn move_one_page_of_keys(&mut self, newer: &[Arc<StoredRun>], older: &StoredRun) -> Result<()> {
        let low_of = |page: usize| {
            older.pages.get(page).map(|own| if page == 0 { &[] } else { own.page.low() })
        };
        let mut starts = vec![0; older.pages.len() + 1];
        for run in newer {
            verify_afresh(run)?;
            let mut reader = run.reader();
            for (page, start) in starts.iter_mut().enumerate() {
                *start += low_of(page).map_or(Ok(run.len()), |low| reader.rank_of(low))?;
            }
        }
        let fullest = (0..older.pages.len())
            .max_by_key(|&page| starts[page + 1].saturating_sub(starts[page]));
        let fullest = fullest.expect("a run has a page");
        let keys_of = |runs: &[Arc<StoredRun>]| -> Result<MemoryRun> {
            let runs = runs.iter().map(|run| &**run);
            let low = low_of(fullest).unwrap_or_default();
            let mut keys = MemoryRun::default();
            KeyCursor::for_merging(runs, Vec::new(), low, low_of(fullest + 1))?
                .fill(&mut keys, usize::MAX)?;
            Ok(keys)
        };
        self.apply(older.id.depth, &keys_of(newer)?)?;
        let mut moved = 0;
        for run in newer {
            // Written to their own run again, the keys cancel. The next merge into it will collect the garbage.
            let keys = keys_of(std::slice::from_ref(run))?;
            self.apply_to(run, &keys, Packing::Least)?;
            moved += keys.len();
        }
        if moved == 0 { Err(crate::heap::Fault::Malformed.into()) } else { Ok(()) }
    }

    fn merge(
        &mut self,
        stored: &[Arc<StoredRun>],
        in_memory: Vec<Arc<MemoryRun>>,
        depth: u8,
    ) -> Result<()> {
        for run in stored.iter() {
            verify_afresh(run)?;
        }
        let mut keys =
            KeyCursor::for_merging(stored.iter().map(|run| &**run), in_memory, &[], None)?;
        let mut batch = MemoryRun::default();
        loop {
            batch.truncate(0);
            keys.fill(&mut batch, MERGE_BATCH_BYTES)?;
            if batch.len() == 0 {
                break;
            }
            self.apply(depth, &batch)?;
        }
        self.set.remove_runs(stored.iter().map(|run| run.id));
        Ok(())
    }

    fn apply(&mut self, depth: u8, keys: &MemoryRun) -> Result<()> {
        let empty = || Arc::new(StoredRun::of(RunId::at_depth(self.index, depth), &[], None));
        let run = self.run_at(depth).cloned().unwrap_or_else(empty);
        self.apply_to(&run, keys, self.packing)
    }

    fn apply_to(&mut self, run: &StoredRun, keys: &MemoryRun, packing: Packing) -> Result<()> {
        let mut directory = self.set.directory.clone();
        apply_changes(self.pager, &mut directory, run, keys, packing)?;
        self.set.set_directory(directory);
        Ok(())
    }
}

/// A merge must not give a fresh checksum to bytes that were damaged since they were read.
fn verify_afresh(run: &StoredRun) -> Result<()> {
    Ok(run.pages.iter().try_for_each(|own| Page::verify_afresh(&own.page))?)
}

/// Whether the keys of `run` lie so close together in `older` that they are cheap to write there, as rising keys do.
fn is_dense(run: &StoredRun, older: &StoredRun) -> Result<bool> {
    const SAMPLES: u64 = 8;
    const MAX_MEAN_GAP: u64 = 2;
    /// One gap, as between the two ends of a queue, must not outweigh all the others.
    const MAX_GAP: u64 = 8;
    let mut own = run.reader();
    let mut other = older.reader();
    let mut key = Vec::new();
    let mut gaps = 0;
    for sample in 0..SAMPLES {
        let first = (run.len() - 1) * sample / SAMPLES;
        own.read(first, &mut key)?;
        let start = other.rank_of(&key)?;
        own.read((first + 1).min(run.len() - 1), &mut key)?;
        gaps += other.rank_of(&key)?.saturating_sub(start).min(MAX_GAP);
    }
    Ok(gaps <= SAMPLES * MAX_MEAN_GAP)
}
