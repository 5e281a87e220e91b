//! What processes tell each other through locks on bytes far past the end of the file.

use std::fs::File;
use std::io;
use std::ops::Range;

use crate::file::StoreFile;
use crate::format::{BLOCK_BYTES, MAX_FILE_BYTES};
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
        if access != Access::ReadOnly && !self.try_lock(WRITER, Exclusive)? {
            return Err(Error::Locked { path: path() });
        }
        Ok(())
    }

    pub fn is_open_elsewhere(&self) -> Result<bool> {
        // Windows would find this opener's own lock in the way.
        self.unlock(OPEN)?;
        Ok(self.conflict(OPEN, Exclusive)?.is_some() || !self.try_lock(OPEN, Shared)?)
    }

    pub fn announce_recovered(&self) -> Result<()> {
        self.lock(RECOVERED, Exclusive)
    }

    pub fn another_writer_has_recovered(&self) -> Result<bool> {
        Ok(self.conflict(RECOVERED, Shared)?.is_some())
    }

    pub fn stop_writing(&self) -> Result<()> {
        if self.file.keeps_locks() { Ok(()) } else { self.unlock(WRITER.start..RECOVERED.end) }
    }

    pub fn leave(&self) -> Result<()> {
        self.unlock(Claim::Tail as u64..if self.file.keeps_locks() { FLAGS } else { RECOVERED.end })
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
