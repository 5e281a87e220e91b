//! Spares a loop of snapshots the system calls that look for a fork or an overwritten file.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

/// Less than it takes to fork, or to open a file and write a store over it.
const INTERVAL_NANOS: u64 = 10_000;

pub(super) struct Throttle {
    start: Instant,
    due_nanos: AtomicU64,
}

impl Throttle {
    pub(super) fn new() -> Self {
        Self { start: Instant::now(), due_nanos: AtomicU64::new(0) }
    }

    /// Runs `check`, unless it has only just passed.
    #[inline]
    pub(super) fn run_if_due<E>(&self, check: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
        let now = self.start.elapsed().as_nanos() as u64;
        if now < self.due_nanos.load(Relaxed) {
            return Ok(());
        }
        check().inspect(|()| self.due_nanos.store(now + INTERVAL_NANOS, Relaxed))
    }
}
