//! What processes tell each other through locks on bytes far past the end of the file.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::time::SystemTime;

use crate::file::StoreFile;
use crate::format::{BLOCK_BYTES, MAX_FILE_BYTES};
use crate::platform::LockKind::{self, Exclusive, Shared};
use crate::platform::RangeLocks;
use crate::ranges::RangeSet;
use crate::{Access, Error, Result};

const FLAGS: u64 = 1 << 62;
/// Shared by every opener, or held by an exclusive one alone.
const OPEN: Range<u64> = FLAGS..FLAGS + 1;
/// Held by the one writer that may commit.
const WRITE_LOCK: Range<u64> = FLAGS + 2..FLAGS + 3;
/// Held by that writer once any unsealed record is its own commit in flight.
const RECOVERED: Range<u64> = FLAGS + 4..FLAGS + 5;
/// Held by that writer while it has no transaction, and will release the write lock when asked.
const IDLE: Range<u64> = FLAGS + 6..FLAGS + 7;
/// Held while a writer takes free space or changes the file's length.
const SPACE: Range<u64> = FLAGS + 8..FLAGS + 9;
/// Shared by every opener that may write, or held by a sole writer alone.
const WRITERS: Range<u64> = FLAGS + 10..FLAGS + 11;
/// Shared by every opener that has seen the header's epoch, or held alone by a writer that starts another.
const EPOCH: Range<u64> = FLAGS + 12..FLAGS + 13;
/// A writer that waits for the write lock locks the byte at its [`Ticket`].
const QUEUE: Range<u64> = FLAGS + (1 << 61)..FLAGS + (1 << 61) + (1 << 60);

/// From here on are two stretches, in which a lock covers numbers that are reserved: one for the first counter,
/// and one for all the others together.
const COUNTERS: u64 = 1 << 59;
const STRETCH_LEN: u64 = 1 << 58;

/// When a writer asked for the write lock. A wrong clock can only make the order unfair.
#[derive(Clone, Copy)]
pub(crate) struct Ticket(u64);

impl Ticket {
    pub const FIRST: Self = Self(QUEUE.start);
    pub const LAST: Self = Self(QUEUE.end - 1);

    pub fn now() -> Self {
        let micros = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as u64);
        Self(QUEUE.start + 1 + micros % (1 << 59))
    }

    fn own(self) -> Range<u64> {
        self.0..self.0 + 1
    }
}

/// Where the system cannot say which part of a range is locked, it is found to within this share.
const PARTS_OF_A_RANGE: u64 = 32;

/// A lock at one of these bases plus a file offset makes a claim on the byte at that offset.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(crate) enum Claim {
    /// It is being read: do not reuse or truncate it.
    Pin = 1 << 61,
    /// Its page has an uncommitted append that may be in view: do not append over that.
    Tail = 1 << 60,
}

impl Claim {
    fn lock_range(self, file_range: Range<u64>) -> Range<u64> {
        self as u64 + file_range.start..self as u64 + file_range.end
    }
}

pub(crate) struct Locks<'a> {
    file: &'a StoreFile,
    locks: &'a RangeLocks,
}

impl<'a> Locks<'a> {
    pub fn new(file: &'a StoreFile, locks: &'a RangeLocks) -> Self {
        Self { file, locks }
    }

    pub fn enter(&self, access: Access) -> Result<()> {
        let path = || self.file.path().into();
        let (kind, reason) = match access {
            Access::Exclusive => (Exclusive, "it is open elsewhere, and this needs it alone"),
            _ => (Shared, "it is being compacted or replaced"),
        };
        if !self.try_lock(OPEN, kind)? {
            return Err(Error::InUse { path: path(), reason });
        }
        let may_write = match access {
            Access::ReadOnly => true,
            Access::ReadWrite => self.try_lock(WRITERS, Shared)?,
            Access::SoleWriter | Access::Follower | Access::Exclusive => {
                self.try_lock(WRITERS, Exclusive)? && self.try_lock(WRITE_LOCK, Exclusive)?
            }
        };
        if may_write { Ok(()) } else { Err(Error::Locked { path: path() }) }
    }

    pub fn try_write_lock(&self) -> Result<bool> {
        self.try_lock(WRITE_LOCK, Exclusive)
    }

    pub fn is_write_lock_free(&self) -> Result<bool> {
        Ok(self.conflict(WRITE_LOCK, Shared)?.is_none())
    }

    /// Joins the waiters with this ticket, or the next one that nobody has.
    pub fn take_ticket(&self, mut ticket: Ticket) -> Result<Ticket> {
        while !self.try_lock(ticket.own(), Exclusive)? {
            ticket.0 += 1;
        }
        Ok(ticket)
    }

    pub fn return_ticket(&self, ticket: Ticket) -> Result<()> {
        self.unlock(ticket.own())
    }

    pub fn has_waiter_among(&self, tickets: Range<Ticket>) -> Result<bool> {
        let range = tickets.start.0..tickets.end.0;
        Ok(!range.is_empty() && self.conflict(range, Shared)?.is_some())
    }

    pub fn is_writer_idle(&self) -> Result<bool> {
        Ok(self.conflict(IDLE, Shared)?.is_some())
    }

    pub fn set_idle(&self, is_idle: bool) -> Result<()> {
        if is_idle { self.lock(IDLE, Exclusive) } else { self.unlock(IDLE) }
    }

    pub fn release_write_lock(&self) -> Result<()> {
        self.unlock(WRITE_LOCK.start..IDLE.end)
    }

    /// Runs `work` while no other opener takes free space or changes the file's length.
    pub fn with_space<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.lock(SPACE, Exclusive)?;
        let _unlock = Unlock(self, SPACE);
        work()
    }

    pub fn try_share_epoch(&self) -> Result<bool> {
        self.try_lock(EPOCH, Shared)
    }

    /// Tells `work` whether no other opener relies on the epoch. If none does, none can start to meanwhile.
    pub fn with_epoch_unshared(&self, work: impl FnOnce(bool) -> Result<()>) -> Result<()> {
        // Windows would find this opener's own lock in the way.
        self.unlock(EPOCH)?;
        let worked = {
            let _unlock = Unlock(self, EPOCH);
            self.try_lock(EPOCH, Exclusive).and_then(work)
        };
        self.lock(EPOCH, Shared).and(worked)
    }

    /// Tells other openers that a counter's numbers below `end` are taken, for as long as this one lasts. Two
    /// locks serve all counters, so this may take numbers from other counters too.
    pub fn reserve(&self, counter: u32, end: u64) -> Result<()> {
        let start = stretch_of(counter);
        self.lock(start..start + end.clamp(1, STRETCH_LEN), Shared)
    }

    /// The least number from `from` on that no other opener has reserved.
    pub fn first_unreserved(&self, counter: u32, from: u64) -> Result<u64> {
        let is_reserved = |number: u64| -> Result<bool> {
            let at = stretch_of(counter) + number;
            Ok(self.conflict(at..at + 1, Exclusive)?.is_some())
        };
        if from >= STRETCH_LEN || !is_reserved(from)? {
            return Ok(from);
        }
        let mut reserved = from;
        let mut free = STRETCH_LEN;
        while reserved + 1 < free {
            let middle = reserved.midpoint(free);
            if is_reserved(middle)? { reserved = middle } else { free = middle }
        }
        Ok(free)
    }

    pub fn is_open_elsewhere(&self) -> Result<bool> {
        // Windows would find this opener's own lock in the way.
        self.unlock(OPEN)?;
        Ok(self.conflict(OPEN, Exclusive)?.is_some() || !self.try_lock(OPEN, Shared)?)
    }

    pub fn announce_recovered(&self) -> Result<()> {
        self.lock(RECOVERED, Exclusive)
    }

    /// From now on readers take the newer of two records, if it verifies.
    pub fn withdraw_recovered(&self) -> Result<()> {
        self.unlock(RECOVERED)
    }

    pub fn another_writer_has_recovered(&self) -> Result<bool> {
        Ok(self.conflict(RECOVERED, Shared)?.is_some())
    }

    pub fn stop_writing(&self) -> Result<()> {
        if self.file.keeps_locks() { Ok(()) } else { self.unlock(WRITE_LOCK.start..QUEUE.end) }
    }

    pub fn leave(&self) -> Result<()> {
        self.unlock(COUNTERS..if self.file.keeps_locks() { FLAGS } else { QUEUE.end })
    }

    pub fn claim(&self, claim: Claim, file_range: Range<u64>) -> Result<()> {
        self.lock(claim.lock_range(file_range), Shared)
    }

    pub fn release(&self, claim: Claim, file_range: Range<u64>) -> Result<()> {
        self.unlock(claim.lock_range(file_range))
    }

    pub fn is_any_claimed_by_others(&self, claim: Claim) -> Result<bool> {
        Ok(self.conflict(claim.lock_range(0..MAX_FILE_BYTES), Exclusive)?.is_some())
    }

    /// The part of `ranges` on which other openers of the file make a claim.
    pub fn claimed_by_others(&self, claim: Claim, ranges: &RangeSet) -> Result<RangeSet> {
        let mut claimed = RangeSet::default();
        if ranges.is_empty() || !self.is_any_claimed_by_others(claim)? {
            return Ok(claimed);
        }
        let least_bytes =
            |range: &Range<u64>| ((range.end - range.start) / PARTS_OF_A_RANGE).max(BLOCK_BYTES);
        let mut unknown: Vec<_> = ranges.iter().map(|range| (least_bytes(&range), range)).collect();
        while let Some((least_bytes, range)) = unknown.pop() {
            let Some(lock) = self.conflict(claim.lock_range(range.clone()), Exclusive)? else {
                continue;
            };
            let mut found = lock.start - claim as u64..lock.end - claim as u64;
            if !RangeLocks::FINDS_EXACT_CONFLICTS && range.end - range.start > least_bytes {
                let middle = range.start.midpoint(range.end).next_multiple_of(BLOCK_BYTES);
                found = middle..middle;
            }
            let around = [range.start..found.start, found.end..range.end];
            unknown.extend(
                around.into_iter().filter(|rest| !rest.is_empty()).map(|rest| (least_bytes, rest)),
            );
            claimed.insert(found);
        }
        Ok(claimed)
    }

    fn try_lock(&self, range: Range<u64>, kind: LockKind) -> Result<bool> {
        self.call(|file| self.locks.try_lock(file, range, kind))
    }

    fn lock(&self, range: Range<u64>, kind: LockKind) -> Result<()> {
        self.call(|file| self.locks.lock(file, range, kind))
    }

    fn unlock(&self, range: Range<u64>) -> Result<()> {
        self.call(|file| self.locks.unlock(file, range))
    }

    fn conflict(&self, range: Range<u64>, kind: LockKind) -> Result<Option<Range<u64>>> {
        self.call(|file| self.locks.conflict(file, range, kind))
    }

    fn call<T>(&self, call: impl FnOnce(&File) -> io::Result<T>) -> Result<T> {
        self.file.require_own_process()?;
        call(self.file.handle()).map_err(Error::io(self.file.path(), "lock"))
    }
}

/// Where the stretch starts that covers a counter.
fn stretch_of(counter: u32) -> u64 {
    if counter == 0 { COUNTERS } else { COUNTERS + STRETCH_LEN }
}

/// Unlocks even after a panic.
struct Unlock<'a>(&'a Locks<'a>, Range<u64>);

impl Drop for Unlock<'_> {
    fn drop(&mut self) {
        let _ = self.0.unlock(self.1.clone());
    }
}
