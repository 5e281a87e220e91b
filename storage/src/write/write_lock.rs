//! Taking the write lock from other processes, and handing it on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::counters::Counters;
use super::journal::Journal;
use super::queue::{Front, Refusal};
use super::{State, Transaction, WriteLock, Writer};
use crate::locks::{Claim, Ticket};
use crate::ranges::RangeSet;
use crate::recovery::{Recovered, Sealing};
use crate::slots::Slots;
use crate::{Directory, Page, Result};

impl Writer {
    /// Waits behind the threads and processes that asked earlier, for ever if there is no `patience`.
    pub fn begin(
        self: &Arc<Self>,
        patience: Option<Duration>,
    ) -> Result<Result<Transaction, Refusal>> {
        let file = self.space.file();
        let ticket = Ticket::now();
        // Before the wait, since in a forked child the write lock may never come.
        file.require_own_process()?;
        let deadline = patience.and_then(|patience| Instant::now().checked_add(patience));
        let front = match self.queue.enter(deadline) {
            Ok(front) => front,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let mut state = self.state.lock();
        if state.write_lock.is_some()
            && self.may_release_write_lock(&state)
            && self.waiters.has_one_before(&file.locks(), ticket)?
        {
            // If that fails, the write lock stays, and so this transaction gets it.
            _ = MutexGuard::unlocked(&mut state, || self.flush());
        }
        if state.write_lock.is_some() {
            self.require_own_file()?;
        } else if MutexGuard::unlocked(&mut state, || self.wait_for_write_lock(ticket, deadline))? {
            self.take_write_lock(&mut state)?;
        } else {
            return Ok(Err(Refusal::Busy));
        }
        Ok(Ok(self.start_transaction(&mut state, front)))
    }

    pub(super) fn wait_for_write_lock(
        &self,
        ticket: Ticket,
        deadline: Option<Instant>,
    ) -> Result<bool> {
        self.waiters.wait_for_write_lock(
            (&self.space.file().locks(), &self.signal),
            ticket,
            deadline,
        )
    }

    /// Does not wait, or ask anyone to hand over.
    pub(super) fn begin_if_free(self: &Arc<Self>) -> Result<Option<Transaction>> {
        self.space.file().require_own_process()?;
        let Ok(front) = self.queue.enter(Some(Instant::now())) else { return Ok(None) };
        let mut state = self.state.lock();
        if state.write_lock.is_none() {
            if !self.waiters.try_write_lock(&self.space.file().locks(), Ticket::now())? {
                return Ok(None);
            }
            self.take_write_lock(&mut state)?;
        }
        Ok(Some(self.start_transaction(&mut state, front)))
    }

    fn start_transaction(self: &Arc<Self>, state: &mut State, front: Front) -> Transaction {
        let held = state.write_lock.as_mut().expect("the write lock was taken");
        self.set_idle(held, false);
        state.has_transaction = true;
        Transaction::new(self.clone(), held.tip.clone(), front)
    }

    pub(super) fn end_transaction(&self) {
        if self.space.file().require_own_process().is_ok() {
            let state = &mut *self.state.lock();
            state.has_transaction = false;
            if let Some(held) = &mut state.write_lock {
                // Other commits may keep the write lock from being released.
                let file = self.space.file();
                if held.counters.has_given_out()
                    && state.draft.is_none()
                    && self.watch.require_unchanged(file).is_ok()
                {
                    _ = held.counters.outlast_a_kill(file);
                }
                held.counters.note_end_of_transaction();
            }
            self.release_write_lock_if_done(state);
            if state.write_lock.is_none() {
                self.signal.wake();
            }
        }
    }

    /// Catches up, once the file has granted the write lock. On an error it is not held any more.
    pub(super) fn take_write_lock(&self, state: &mut State) -> Result<()> {
        self.catch_up_with_write_lock(state).inspect_err(|_| {
            self.watch.give_up();
            self.space.release_write_lock();
            let _ = self.space.file().locks().release_write_lock();
        })
    }

    fn catch_up_with_write_lock(&self, state: &mut State) -> Result<()> {
        self.space.file().require_no_failed_sync()?;
        let mut journal = self.journal.lock();
        let mut follower = self.follower.lock();
        let recovered = match state.draft {
            Some(_) => Recovered::default(),
            None => follower.catch_up_under_write_lock(&self.space)?.clone(),
        };
        let tip = recovered.recorded.commit().clone();
        self.space.take_write_lock()?;
        self.space.set_reserve(self.reserve_for(state, tip.directory()));
        self.avoid_claimed_tails(tip.directory())?;
        let resumed = Journal::resume(&self.space, &self.watch, &recovered)?;
        self.space.file().locks().announce_recovered()?;

        self.pages.set_next_commit(tip.number().next());
        follower.forget();
        *self.own.write() = Some(tip.clone());
        let is_sealed = matches!(recovered.sealing, Sealing::Sealed(_));
        state.write_lock = Some(WriteLock {
            tip,
            checkpoint: journal.insert(resumed).checkpoint(),
            // A file that has only just been opened may be a copy, which nobody has synced.
            is_settled: state.draft.is_some() || is_sealed && state.has_synced_name,
            owed_flush: None,
            counters: Counters::default(),
            is_idle: false,
            appended: Default::default(),
        });
        Ok(())
    }

    fn avoid_claimed_tails(&self, directory: &Directory) -> Result<()> {
        let locks = self.space.file().locks();
        if locks.is_any_claimed_by_others(Claim::Tail)? {
            let extents: RangeSet = directory.iter().map(|page| page.extent().range()).collect();
            let claimed = locks.claimed_by_others(Claim::Tail, &extents)?;
            directory
                .iter()
                .filter(|page| claimed.contains(page.extent().start()))
                .for_each(Page::forbid_appends);
        }
        Ok(())
    }

    fn may_release_write_lock(&self, state: &State) -> bool {
        !self.is_sole && state.draft.is_none()
    }

    /// Releases the write lock if nothing needs it. A flush that is owed is left to the flusher.
    pub(super) fn release_write_lock_if_done(&self, state: &mut State) {
        self.schedule_flush(state);
        let is_busy = state.has_transaction || state.is_syncing || !state.waiting.is_empty();
        let is_done = !is_busy && self.may_release_write_lock(state);
        let Some(held) = state.write_lock.as_mut().filter(|_| is_done) else { return };
        if held.owed_flush.is_some() && self.space.file().require_no_failed_sync().is_ok() {
            self.set_idle(held, true);
        } else {
            self.release_write_lock(state);
        }
    }

    pub(super) fn release_write_lock(&self, state: &mut State) {
        let Some(held) = state.write_lock.take() else { return };
        let file = self.space.file();
        let journal = self.journal.lock().take().expect("the write lock comes with a journal");
        let durable = journal.durable();
        let appended =
            held.appended.iter().filter_map(|(owner, low)| durable.directory().find(*owner, low));
        // Without the claim, another process could write over an append that this one still shows.
        for page in appended.filter(|page| !page.is_longest()) {
            _ = self.space.claim_tail(page.extent());
        }

        let mut follower = self.follower.lock();
        let is_unchanged = self.watch.require_unchanged(file);
        if is_unchanged.is_ok() && state.draft.is_none() {
            held.counters.hand_over(file);
        }
        // If they are not as this process left them, the follower is to find out why.
        let slots = is_unchanged.and_then(|()| Slots::read_as_writer(file, false));
        follower.resume(slots.unwrap_or_default(), journal.outcome());
        // Deferred commits that can never be flushed stay in view, so that a backup can save them.
        let shown = self.own.write().take_if(|own| Arc::ptr_eq(own, durable));
        self.watch.give_up();
        self.space.release_write_lock();
        if !file.keeps_locks() {
            let _ = file.locks().release_write_lock();
        }
        drop((follower, shown));
    }

    fn set_idle(&self, held: &mut WriteLock, is_idle: bool) {
        // It is only a hint to those who would rather not wait.
        if held.is_idle != is_idle && self.space.file().locks().set_idle(is_idle).is_ok() {
            held.is_idle = is_idle;
        }
    }
}
