//! What processes tell each other through locks on bytes far past the end of the file.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::file::StoreFile;
use crate::format::MAX_FILE_BYTES;
use crate::platform::LockKind::{self, Exclusive, Shared};
use crate::platform::RangeLocks;
use crate::ranges::RangeSet;
use crate::{Access, Error, Result};

const FLAGS: u64 = 1 << 62;
/// Shared by every opener, or held by an exclusive one alone.
const OPEN: Range<u64> = FLAGS..FLAGS + 1;
/// Held by the one writer.
const WRITER: Range<u64> = FLAGS + 2..FLAGS + 3;
/// Held by the writer once any unsealed record is its own commit in flight.
const RECOVERED: Range<u64> = FLAGS + 4..FLAGS + 5;

const POLL_INTERVAL: Duration = Duration::from_millis(2);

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

    pub fn enter(&self, access: Access, wait: Duration) -> Result<()> {
        let path = || self.file.path().into();
        let (kind, reason) = match access {
            Access::Exclusive => (Exclusive, "it is open elsewhere, and this needs it alone"),
            _ => (Shared, "it is being compacted"),
        };
        if !self.try_lock(OPEN, kind)? {
            return Err(Error::InUse { path: path(), reason });
        }
        let started = Instant::now();
        while access != Access::ReadOnly && !self.try_lock(WRITER, Exclusive)? {
            if started.elapsed() >= wait {
                return Err(Error::Locked { path: path() });
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    pub fn announce_recovered(&self) -> Result<()> {
        self.lock(RECOVERED, Exclusive)
    }

    pub fn another_writer_has_recovered(&self) -> Result<bool> {
        Ok(self.conflict(RECOVERED, Shared)?.is_some())
    }

    pub fn stop_writing(&self) -> Result<()> {
        self.unlock(WRITER.start..RECOVERED.end)
    }

    pub fn leave(&self) -> Result<()> {
        self.unlock(Claim::Tail as u64..RECOVERED.end)
    }

    pub fn claim(&self, claim: Claim, file_range: Range<u64>) -> Result<()> {
        self.lock(claim.lock_range(file_range), Shared)
    }

    pub fn unpin(&self, file_range: Range<u64>) -> Result<()> {
        self.unlock(Claim::Pin.lock_range(file_range))
    }

    /// The part of `ranges` on which other openers of the file make a claim.
    pub fn claimed_by_others(&self, claim: Claim, ranges: &RangeSet) -> Result<RangeSet> {
        let mut claimed = RangeSet::default();
        if ranges.is_empty()
            || self.conflict(claim.lock_range(0..MAX_FILE_BYTES), Exclusive)?.is_none()
        {
            return Ok(claimed);
        }
        let mut unknown: Vec<_> = ranges.iter().collect();
        while let Some(range) = unknown.pop() {
            if let Some(lock) = self.conflict(claim.lock_range(range.clone()), Exclusive)? {
                let found = lock.start - claim as u64..lock.end - claim as u64;
                let around = [range.start..found.start, found.end..range.end];
                unknown.extend(around.into_iter().filter(|rest| !rest.is_empty()));
                claimed.insert(found);
            }
        }
        Ok(claimed)
    }

    fn try_lock(&self, range: Range<u64>, kind: LockKind) -> Result<bool> {
        self.named(self.locks.try_lock(self.file.handle(), range, kind))
    }

    fn lock(&self, range: Range<u64>, kind: LockKind) -> Result<()> {
        self.named(self.locks.lock(self.file.handle(), range, kind))
    }

    fn unlock(&self, range: Range<u64>) -> Result<()> {
        self.named(self.locks.unlock(self.file.handle(), range))
    }

    fn conflict(&self, range: Range<u64>, kind: LockKind) -> Result<Option<Range<u64>>> {
        self.named(self.locks.conflict(self.file.handle(), range, kind))
    }

    fn named<T>(&self, result: std::io::Result<T>) -> Result<T> {
        result.map_err(Error::io(self.file.path(), "lock"))
    }
}
