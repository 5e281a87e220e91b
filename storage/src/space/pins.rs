//! The locks that keep another process's writer off the extents leased here.
//!
//! A failure to unlock is ignored throughout: it only delays the reuse of some space.

use super::FileSpace;
use crate::file::StoreFile;
use crate::format::MAX_FILE_BYTES;
use crate::locks::Claim;
use crate::ranges::RangeSet;
use crate::{Extent, Result};

#[derive(Default)]
pub(super) struct Pins {
    locked: RangeSet,
    /// Whether a [`Hold`] is putting off every unlock.
    held: bool,
    /// Whether the pager has closed, so that the last lease takes all locks with it.
    closed: bool,
}

/// While this lives, pins only grow. Dropping it lets go of those that no lease needs.
pub(crate) struct Hold<'a>(&'a FileSpace);

impl Pins {
    pub fn release(&mut self, extent: Extent, was_last: bool, file: &StoreFile) {
        if self.held {
            return;
        }
        self.locked.remove(extent.range());
        let _ = match was_last && self.closed {
            true => file.locks().leave(),
            false => file.locks().unpin(extent.range()),
        };
    }

    /// Returns whether anything was not pinned before.
    fn pin(&mut self, ranges: RangeSet, file: &StoreFile) -> Result<bool> {
        let missing = ranges.without(&self.locked);
        for range in missing.iter() {
            file.locks().claim(Claim::Pin, range.clone())?;
            self.locked.insert(range);
        }
        Ok(!missing.is_empty())
    }
}

impl FileSpace {
    /// There must be only one hold at a time.
    pub fn hold_pins(&self) -> Hold<'_> {
        self.state.lock().pins.held = true;
        Hold(self)
    }

    /// Gives up writing and every lock, except what the pages that outlive the pager need.
    ///
    /// `drop_own` drops the pager's own leases. `overgrown` are the committed extents that hold
    /// an uncommitted append.
    pub fn close(&self, overgrown: &[Extent], drop_own: impl FnOnce()) -> Result<()> {
        let hold = self.hold_pins();
        self.state.lock().free = None;
        drop_own();
        self.forget_mappings();
        {
            let mut state = self.state.lock();
            state.pins.closed = true;
            for extent in overgrown.iter().filter(|&extent| state.lease_counts.contains_key(extent))
            {
                self.file.locks().claim(Claim::Tail, extent.range())?;
            }
            let leased = state.leased();
            state.pins.pin(leased, &self.file)?;
        }
        drop(hold);
        self.file.locks().stop_writing()
    }
}

impl Hold<'_> {
    /// Returns whether anything was not pinned before.
    pub fn pin(&self, ranges: RangeSet) -> Result<bool> {
        self.0.state.lock().pins.pin(ranges, &self.0.file)
    }

    pub fn pin_everything(&self) -> Result<()> {
        self.pin(RangeSet::of(0..MAX_FILE_BYTES)).map(drop)
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let (mut state, locks) = (self.0.state.lock(), self.0.file.locks());
        state.pins.held = false;
        if state.pins.closed && state.lease_counts.is_empty() {
            let _ = locks.leave();
            return;
        }
        for range in state.pins.locked.clone().without(&state.leased()).iter() {
            state.pins.locked.remove(range.clone());
            let _ = locks.unpin(range);
        }
    }
}
