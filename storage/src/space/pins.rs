//! The locks that keep other processes' writers off the extents leased here.
//!
//! A failure to unlock is ignored throughout: it only delays the reuse of some space.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::FileSpace;
use crate::file::StoreFile;
use crate::format::MAX_FILE_BYTES;
use crate::locks::Claim;
use crate::ranges::RangeSet;
use crate::{Extent, Result};

#[derive(Default)]
pub(super) struct Pins {
    locked: RangeSet,
    /// The extents whose tails are claimed too.
    tails: BTreeSet<Extent>,
    /// While a [`Hold`] is putting off every unlock, what may need one.
    held: Option<RangeSet>,
    /// Whether the pager has closed, so that the last lease takes all locks with it.
    closed: bool,
}

/// While this lives, pins only grow. Dropping it lets go of those that no lease needs.
pub(crate) struct Hold<'a>(&'a Arc<FileSpace>);

impl Pins {
    pub fn release(&mut self, extent: Extent, was_last: bool, file: &StoreFile) {
        if self.tails.remove(&extent) {
            let _ = file.locks().release(Claim::Tail, extent.range());
        }
        match &mut self.held {
            Some(held) => held.insert(extent.range()),
            None if was_last && self.closed => _ = file.locks().leave(),
            None => self.unpin(extent.range(), file),
        }
    }

    pub fn pin(&mut self, range: Range<u64>, file: &StoreFile) -> Result<()> {
        if self.locked.covers(&range) {
            return Ok(());
        }
        for missing in RangeSet::of(range).without(&self.locked).iter() {
            file.locks().claim(Claim::Pin, missing.clone())?;
            self.locked.insert(missing);
        }
        Ok(())
    }

    fn unpin(&mut self, range: Range<u64>, file: &StoreFile) {
        self.locked.remove(range.clone());
        let _ = file.locks().release(Claim::Pin, range);
    }
}

impl FileSpace {
    /// There must be only one hold at a time.
    pub fn hold_pins(self: &Arc<Self>) -> Hold<'_> {
        self.state.lock().pins.held = Some(RangeSet::default());
        Hold(self)
    }

    /// Keeps other processes from appending to a leased extent, for as long as it is leased.
    pub fn claim_tail(&self, extent: Extent) -> Result<()> {
        let pins = &mut self.state.lock().pins;
        if !pins.tails.contains(&extent) {
            self.file.locks().claim(Claim::Tail, extent.range())?;
            pins.tails.insert(extent);
        }
        Ok(())
    }

    /// Gives up every lock, except what the pages that outlive the pager need.
    ///
    /// `drop_own` drops the pager's own leases.
    pub fn close(self: &Arc<Self>, drop_own: impl FnOnce()) -> Result<()> {
        let hold = self.hold_pins();
        self.release_write_lock();
        drop_own();
        self.forget_mappings();
        self.state.lock().pins.closed = true;
        drop(hold);
        self.file.locks().stop_writing()
    }
}

impl Hold<'_> {
    pub fn space(&self) -> &Arc<FileSpace> {
        self.0
    }

    /// Pins neighbours with one lock, which is quicker than a lock for each lease.
    pub fn pin(&self, ranges: &RangeSet) -> Result<()> {
        let pins = &mut self.0.state.lock().pins;
        for range in ranges.iter() {
            pins.held.get_or_insert_default().insert(range.clone());
            pins.pin(range, &self.0.file)?;
        }
        Ok(())
    }

    pub fn pin_everything(&self) -> Result<()> {
        self.pin(&RangeSet::of(0..MAX_FILE_BYTES))
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let state = &mut *self.0.state.lock();
        let file = &*self.0.file;
        let held = state.pins.held.take().unwrap_or_default();
        if state.pins.closed && state.lease_counts.is_empty() {
            let _ = file.locks().leave();
            return;
        }
        for range in held.iter() {
            for range in state.unleased(range).iter() {
                state.pins.unpin(range, file);
            }
        }
    }
}
