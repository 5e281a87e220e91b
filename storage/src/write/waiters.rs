//! The processes that wait for the write lock, in the order of asking.
//!
//! Nobody waits inside the kernel's lock call, so a waiter that has been suspended is never handed the
//! turn, and the others can pass it over.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::locks::{Locks, Ticket};
use crate::{CommitSignal, Result};

/// The least time to wait for an idle writer, which has only to notice and flush.
const IDLE_GRACE: Duration = Duration::from_secs(1);
/// A waiter that leaves the write lock free for this long is passed over.
const WAITER_GRACE: Duration = Duration::from_millis(100);
const SHORTEST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

pub(super) struct Waiters {
    /// Those with earlier tickets than this have been passed over.
    first: Mutex<Ticket>,
}

impl Waiters {
    pub fn new() -> Self {
        Self { first: Ticket::FIRST.into() }
    }

    pub fn has_one_before(&self, locks: &Locks, ticket: Ticket) -> Result<bool> {
        locks.has_waiter_among(*self.first.lock()..ticket)
    }

    /// Takes the write lock if it is free and nobody has asked before `ticket`.
    pub fn try_write_lock(&self, locks: &Locks, ticket: Ticket) -> Result<bool> {
        Ok(!self.has_one_before(locks, ticket)? && locks.try_write_lock()?)
    }

    /// Waits behind those with earlier tickets. Says whether the write lock came in time.
    pub fn wait_for_write_lock(
        &self,
        (locks, signal): (&Locks, &CommitSignal),
        ticket: Ticket,
        deadline: Option<Instant>,
    ) -> Result<bool> {
        if self.try_write_lock(locks, ticket)? {
            return Ok(true);
        }
        let mut ticket = locks.take_ticket(ticket)?;
        let has_come = self.wait((locks, signal), &mut ticket, deadline);
        _ = locks.return_ticket(ticket);
        has_come
    }

    fn wait(
        &self,
        (locks, signal): (&Locks, &CommitSignal),
        ticket: &mut Ticket,
        deadline: Option<Instant>,
    ) -> Result<bool> {
        let start = Instant::now();
        let mut pause = SHORTEST_PAUSE;
        let mut free_since = None;
        loop {
            // Asked first, since the idle writer may let go of both locks at any moment.
            let is_idle = deadline.is_some() && locks.is_writer_idle()?;
            if self.try_write_lock(locks, *ticket)? {
                return Ok(true);
            }
            let now = Instant::now();
            free_since = locks.is_write_lock_free()?.then(|| free_since.unwrap_or(now));
            if free_since.is_some_and(|since| now - since > WAITER_GRACE) {
                *self.first.lock() = *ticket;
            } else if deadline.is_some_and(|deadline| now >= deadline)
                && (!is_idle && free_since.is_none() || now - start > IDLE_GRACE)
            {
                return Ok(false);
            }
            signal.pause(pause);
            pause = LONGEST_PAUSE.min(pause * 3 / 2);
            if now.elapsed() > WAITER_GRACE {
                // The others may have passed this ticket over for good.
                locks
                    .return_ticket(std::mem::replace(ticket, locks.take_ticket(Ticket::now())?))?;
                free_since = None;
            }
        }
    }
}
