//! Group commit: one sync for all the commits that were made while the last sync ran.
//!
//! A commit becomes the tip at once, so that the next transaction can start from it. Whichever waiting
//! thread finds no sync under way records the newest tip. If that fails, every commit that was waiting
//! is taken back.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};

use parking_lot::{Mutex, MutexGuard};

use super::flusher::Owed;
use super::journal::Seal;
use super::{State, Writer, pages};
use crate::directory::Difference;
use crate::space::{Reach, Reserve, Size};
use crate::{Commit, Directory, Durability, Error, NAMED_COMMITS, Result};

/// A commit on its way to being seen.
pub(super) struct Submission {
    pub commit: Arc<Commit>,
    durability: Durability,
    moves_checkpoint: bool,
    pub outcome: OnceLock<Result<(), Arc<Error>>>,
    /// The threads that sleep until there is an outcome, or until one of them is to sync.
    sleepers: Mutex<Vec<Thread>>,
}

impl Submission {
    fn new(commit: Arc<Commit>, durability: Durability, moves_checkpoint: bool) -> Arc<Self> {
        Arc::new(Self {
            commit,
            durability,
            moves_checkpoint,
            outcome: OnceLock::new(),
            sleepers: Mutex::default(),
        })
    }
}

impl Writer {
    /// Makes `directory` the tip, if `base` still is.
    pub(super) fn submit(
        &self,
        base: Arc<Commit>,
        mut directory: Directory,
        durability: Durability,
        is_removal: bool,
    ) -> Result<Arc<Submission>> {
        self.space.file().require_no_failed_sync()?;
        self.require_own_file()?;
        let state = &mut *self.state.lock();
        let Some(held) = state.write_lock.as_ref().filter(|held| Arc::ptr_eq(&held.tip, &base))
        else {
            let closed = || Error::Closed { path: self.space.file().path().into() };
            return Err(state.failure.as_deref().map_or_else(closed, Error::duplicate));
        };
        let checkpoint = held.checkpoint;
        let differences = directory.differences_from(base.directory());
        for difference in &differences {
            if let Difference::Added(page) = difference {
                self.assert_own(page);
            }
        }
        state.shrinker.note(&differences);
        let mut changed = !differences.is_empty();
        if changed || state.shrinker.may_have_work(&self.space) {
            self.settle(state)?;
        }
        if changed {
            self.keep_reserve(state, &directory, &differences, is_removal)?;
        }
        for difference in &differences {
            if let Difference::Added(page) | Difference::Grown { new: page, .. } = difference {
                page.keep_for_good();
            }
        }

        // What a deferred commit moved would stay pinned by the last durable one.
        let mut moves_checkpoint = false;
        if durability == Durability::Durable || state.draft.is_some() {
            let moved = state.shrinker.move_down(&self.pages, &mut directory, checkpoint);
            changed |= moved.pages || moved.checkpoint;
            moves_checkpoint = moved.checkpoint;
        }
        if changed {
            self.upgrade_format(state)?;
        }
        let commit = if changed || base.number().next() < self.pages.next_commit() {
            Commit::new(self.pages.next_commit(), directory)
        } else {
            base.clone()
        };
        drop(base);
        let is_exposed_to_kill = durability == Durability::Deferred && state.draft.is_none();
        let durability = if state.draft.is_some() { Durability::Deferred } else { durability };
        let submission = Submission::new(commit, durability, moves_checkpoint);
        let held = state.write_lock.as_mut().expect("a commit has the write lock");
        if is_exposed_to_kill {
            // A disk that fails is for the flush to report.
            _ = held.counters.outlast_a_kill(self.space.file());
        }
        held.counters.note_submission();
        self.enqueue(state, submission.clone());
        Ok(submission)
    }

    /// A draft has none, so that a copy is as small as it can be.
    pub(super) fn reserve_for(&self, state: &State, directory: &Directory) -> Reserve {
        if self.keeps_reserve && state.draft.is_none() {
            Reserve::of(directory, self.space.header().page_size)
        } else {
            Reserve::default()
        }
    }

    /// Grows the file until it has the reserve that `directory` needs. On a full disk it refuses a commit that
    /// takes free space, unless that is a removal.
    fn keep_reserve(
        &self,
        state: &mut State,
        directory: &Directory,
        differences: &[Difference],
        is_removal: bool,
    ) -> Result<()> {
        let reserve = self.reserve_for(state, directory);
        let takes_space = differences.iter().any(|own| matches!(own, Difference::Added(_)));
        if takes_space || !state.has_reserve {
            // A named commit may go on holding what this one gives up.
            let frees_space = directory.pages(NAMED_COMMITS).is_empty();
            let freed = differences.iter().filter_map(|difference| match difference {
                Difference::Removed(page) if frees_space => Some(page.extent()),
                _ => None,
            });
            let grown = self.grow_by(self.space.shortfall(reserve, freed)?);
            state.has_reserve = grown.is_ok() && state.draft.is_none();
            state.is_short_of_space = grown.as_ref().is_err_and(Error::is_full);
            match grown {
                Err(error) if error.is_full() && (is_removal || !takes_space) => {}
                other => other?,
            }
        }
        self.space.set_reserve(reserve);
        Ok(())
    }

    /// Whether the disk has no room for the reserve. If the file is not known to have it, this tries to get it.
    pub fn is_short_of_space(&self) -> bool {
        let state = &mut *self.state.lock();
        let tip = state.write_lock.as_ref().map(|held| held.tip.clone());
        if let Some(tip) = tip.filter(|_| !state.has_reserve && state.draft.is_none()) {
            // Any other failure will meet the write that is to follow too.
            let prepared = self.prepare_to_write(state).map(drop);
            _ = prepared.and_then(|()| self.keep_reserve(state, tip.directory(), &[], true));
        }
        state.is_short_of_space
    }

    /// The new space is written, since only that takes it from the disk.
    fn grow_by(&self, bytes: u64) -> Result<()> {
        if bytes > 0 {
            let allocation = self.space.allocate_or_grow(Size::new(bytes, 0), Reach::PastTheEnd)?;
            let _zeros = pages::fill(allocation, &[])?;
            self.space.keep_growth();
        }
        Ok(())
    }

    pub fn flush(self: &Arc<Self>) -> Result<()> {
        self.space.file().require_own_process()?;
        self.space.file().require_no_failed_sync()?;
        let mut state = self.state.lock();
        let Some(held) = state.write_lock.as_ref().filter(|_| state.draft.is_none()) else {
            drop(state);
            return self.latest().map(drop);
        };
        self.require_own_file()?;
        let submission = Submission::new(held.tip.clone(), Durability::Durable, false);
        self.enqueue(&mut state, submission.clone());
        drop(state);
        self.wait_for(&submission)
    }

    fn enqueue(&self, state: &mut State, submission: Arc<Submission>) {
        let held = state.write_lock.as_mut().expect("a commit has the write lock");
        if !Arc::ptr_eq(&held.tip, &submission.commit) {
            held.tip = submission.commit.clone();
            self.pages.set_next_commit(held.tip.number().next());
        }
        state.waiting.push_back(submission);
        self.show(state, 0);
    }

    /// Shows the oldest `durable` submissions, and the deferred ones that only they held up.
    fn show(&self, state: &mut State, durable: usize) {
        let deferred = state
            .waiting
            .iter()
            .skip(durable)
            .take_while(|next| next.durability == Durability::Deferred);
        let count = durable + deferred.count();
        let (Some(last), Some(held)) = (count.checked_sub(1), &mut state.write_lock) else {
            return;
        };
        // Only now: a snapshot must not see a durable commit that a power cut could undo.
        let commit = &state.waiting[last].commit;
        let mut own = self.own.write();
        let replaced = own.replace(commit.clone());
        let previous =
            durable.checked_sub(1).map(|last| &state.waiting[last].commit).or(replaced.as_ref());
        if !previous.is_some_and(|previous| Arc::ptr_eq(previous, commit)) {
            held.owed_flush =
                Some(held.owed_flush.map_or_else(Owed::from_now, Owed::after_another_commit));
        }
        // Under the same lock, so that whoever sees the one sees the other.
        for shown in state.waiting.iter().take(count) {
            _ = shown.outcome.set(Ok(()));
        }
        drop((own, replaced));
        state.waiting.drain(..count);
        if held.is_settled {
            state.shrinker.trim(&self.space);
        }
    }

    pub(super) fn wait_for(self: &Arc<Self>, submission: &Submission) -> Result<()> {
        loop {
            if let Some(outcome) = submission.outcome.get() {
                return outcome.as_ref().map_err(|error| error.duplicate()).copied();
            }
            self.space.file().require_own_process()?;
            let state = self.state.lock();
            if submission.outcome.get().is_some() {
                continue;
            } else if state.is_syncing {
                submission.sleepers.lock().push(thread::current());
                drop(state);
                thread::park();
            } else {
                self.sync_tip(state);
            }
        }
    }

    /// Makes the tip durable, and says whether that has succeeded.
    ///
    /// If no submission is waiting, this flushes the deferred commits, and later ones need not wait for it.
    pub(super) fn sync_tip(&self, mut guard: MutexGuard<'_, State>) -> bool {
        let state = &mut guard;
        let count = state.waiting.len();
        let commit = state.write_lock.as_ref().expect("a sync has the write lock").tip.clone();
        let moves_checkpoint = state.waiting.iter().any(|submission| submission.moves_checkpoint);
        state.is_syncing = true;
        let recorded = MutexGuard::unlocked(state, || {
            let record =
                || self.with_journal(|journal| journal.make_durable(&commit, moves_checkpoint));
            // The other threads must not wait for ever for one whose `Io` has panicked.
            panic::catch_unwind(AssertUnwindSafe(record))
        });
        drop(commit);
        let state = &mut **state;
        state.is_syncing = false;
        let (recorded, cause) = match recorded {
            Ok(recorded) => (recorded, None),
            Err(cause) => {
                let path = self.space.file().path().into();
                (Err(Error::SyncFailed { path, cause: "a panic".into() }), Some(cause))
            }
        };
        let has_succeeded = recorded.is_ok();
        let all = Vec::from_iter(state.waiting.iter().cloned());
        match recorded {
            Ok(()) => self.show(state, count),
            Err(error) if count > 0 => self.take_back_waiting(state, error.into()),
            Err(_) => {}
        }
        self.note_sync(state);
        // The thread that is to start the next sync comes first, so that the disk is not left idle.
        let take_sleepers =
            |submission: &Arc<Submission>| std::mem::take(&mut *submission.sleepers.lock());
        let mut sleepers =
            state.waiting.iter().map(take_sleepers).find(|own| !own.is_empty()).unwrap_or_default();
        sleepers.extend(
            all.into_iter()
                .filter(|own| own.outcome.get().is_some())
                .flat_map(|own| take_sleepers(&own)),
        );
        self.release_write_lock_if_done(state);
        drop(guard);
        sleepers.iter().for_each(Thread::unpark);
        self.signal.wake();
        if let Some(cause) = cause {
            panic::resume_unwind(cause);
        }
        has_succeeded
    }

    fn note_sync(&self, state: &mut State) {
        let held = state.write_lock.as_mut().expect("a sync has the write lock");
        let shown =
            self.own.read().clone().expect("the holder of the write lock shows its own commit");
        self.with_journal(|journal| {
            state.has_unsynced_seal |= journal.seal() == Seal::Written;
            held.checkpoint = journal.checkpoint();
            let durable = journal.durable();
            let owes_flush = journal.seal() == Seal::Owed || !Arc::ptr_eq(&shown, durable);
            held.owed_flush = owes_flush.then(Owed::from_now);
            if !Arc::ptr_eq(&held.tip, durable) {
                return;
            }
            held.counters.note_durable();
            // A transaction that is running may be about to write the append that it has noted.
            if !state.has_transaction {
                held.appended.retain(|(owner, low)| {
                    durable.directory().find(*owner, low).is_some_and(|page| !page.is_longest())
                });
            }
        });
    }

    fn take_back_waiting(&self, state: &mut State, error: Arc<Error>) {
        let held = state.write_lock.as_mut().expect("a sync has the write lock");
        held.tip =
            self.own.read().clone().expect("the holder of the write lock shows its own commit");
        held.counters.note_failure();
        self.pages.set_next_commit(held.tip.number().next());
        for failed in state.waiting.drain(..) {
            _ = failed.outcome.set(Err(error.clone()));
        }
        state.failure = Some(error);
    }
}
