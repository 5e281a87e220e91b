//! How much collecting one commit does.

use std::time::Instant;

use crate::heap::Content;
use crate::pages::Row;

/// Less is not worth the writes that save a collection's progress.
pub(super) const SLICE_BYTES: u64 = 256 << 10;

/// Work is counted in bytes, about as many as it reads.
pub(crate) struct Allowance {
    left_bytes: u64,
    /// So much is done however long it takes, which keeps collecting in step with writing.
    assured_bytes: u64,
    /// For when pages have to be fetched, verified or decrypted, which bytes do not count.
    deadline: Option<Instant>,
    is_late: bool,
    calls: u32,
}

impl Allowance {
    pub(crate) fn whole() -> Self {
        Self::new(u64::MAX, u64::MAX, None)
    }

    pub(super) fn new(left_bytes: u64, assured_bytes: u64, deadline: Option<Instant>) -> Self {
        Self { left_bytes, assured_bytes, deadline, is_late: false, calls: 0 }
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.left_bytes > u64::MAX / 2
    }

    /// Whether its time has gone on other work, and its own commit has earned little of it.
    pub(crate) fn can_wait(&self) -> bool {
        self.assured_bytes < SLICE_BYTES / 4 && self.is_past_deadline()
    }

    fn is_past_deadline(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() > deadline)
    }

    pub(super) fn left_bytes(&self) -> u64 {
        self.left_bytes
    }

    #[inline]
    pub(crate) fn is_spent(&self) -> bool {
        self.left_bytes == 0 || self.is_late
    }

    #[inline]
    pub(super) fn spend(&mut self, bytes: u64) {
        const CALLS_PER_LOOK: u32 = 8;
        self.left_bytes = self.left_bytes.saturating_sub(bytes);
        self.assured_bytes = self.assured_bytes.saturating_sub(bytes);
        self.calls = self.calls.wrapping_add(1);
        if self.assured_bytes == 0 && self.calls.is_multiple_of(CALLS_PER_LOOK) {
            self.is_late |= self.is_past_deadline();
        }
    }

    /// A blob's bytes are not charged for. They may have to be verified though, so the deadline applies sooner.
    #[inline]
    pub(super) fn spend_on(&mut self, row: Row<'_>, bytes: u64) {
        if let Content::Blob(blob) = row.nameless_value().content() {
            self.assured_bytes = self.assured_bytes.saturating_sub(blob.len() as u64 / 2048);
        }
        self.spend(bytes);
    }
}
