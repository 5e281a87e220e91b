//! The writer's free space: what no lease covers.
//!
//! A reader in another process may still pin some of it, so the locks are asked each time that
//! free space is about to be overwritten or truncated. A pin taken after that is of no concern: a
//! reader trusts its pins only for a commit that was still the latest once it held them.

use std::ops::Range;
use std::sync::Arc;

use super::{FileSpace, Lease, State};
use crate::file::StoreFile;
use crate::format::{BLOCK_BYTES, DATA_START, MAX_CAPACITY_BYTES};
use crate::locks::Claim;
use crate::ranges::RangeSet;
use crate::{Extent, Result};

/// An aligned run of this size that is first written in one piece is mapped as one huge page.
pub(crate) const HUGE_PAGE_BYTES: u64 = 2 << 20;

pub(super) struct FreeSpace {
    ranges: RangeSet,
    file_bytes: u64,
    /// The file's length at the last commit. Growth past it is undone as soon as it is free.
    committed_file_bytes: u64,
}

/// The capacities that would do for an extent.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    least_bytes: u64,
    wanted_bytes: u64,
    most_bytes: u64,
}

pub(crate) struct Allocation {
    pub lease: Lease,
    /// Whether the file grew for it, so that some of it has never been written.
    pub grew_file: bool,
    /// Further growth, up to the end of a huge page, for the caller to fill and then drop.
    pub padding: Option<Lease>,
}

/// How the file divides, leaving out the header and the slots.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    pub leased_bytes: u64,
    pub hole_bytes: u64,
    pub free_end_bytes: u64,
}

impl Size {
    pub fn new(used_bytes: u64, tail_bytes: u64) -> Self {
        Self {
            least_bytes: (used_bytes + tail_bytes / 3).next_multiple_of(BLOCK_BYTES),
            wanted_bytes: (used_bytes + tail_bytes).next_multiple_of(BLOCK_BYTES),
            most_bytes: (used_bytes + tail_bytes * 3 / 2)
                .next_multiple_of(BLOCK_BYTES)
                .min(MAX_CAPACITY_BYTES),
        }
    }

    /// The lowest fit, which keeps the end of the file free.
    pub fn first_fit(self, holes: &RangeSet) -> Option<Extent> {
        let hole = holes.iter().find(|hole| hole.end - hole.start >= self.least_bytes)?;
        let hole_bytes = hole.end - hole.start;
        // Share the hole evenly among pages like this one, rather than leave a useless sliver.
        let sharers = ((hole_bytes + self.wanted_bytes / 2) / self.wanted_bytes).max(1);
        let share_bytes = hole_bytes / sharers / BLOCK_BYTES * BLOCK_BYTES;
        let suits = (self.least_bytes..=self.most_bytes).contains(&share_bytes);
        let bytes = if suits { share_bytes } else { self.wanted_bytes.min(hole_bytes) };
        Some(Extent::new(hole.start, bytes))
    }
}

impl FreeSpace {
    pub fn release(&mut self, extent: Extent, file: &StoreFile) {
        self.ranges.insert(extent.range());
        let end = self.free_end(&self.ranges);
        let is_mere_padding =
            end.start > self.committed_file_bytes && end.end - end.start < HUGE_PAGE_BYTES;
        if extent.end() > self.committed_file_bytes && !is_mere_padding {
            // On failure the space stays free, and a later commit tries again.
            let _ = self.truncate(self.committed_file_bytes, file);
        }
    }

    /// The free ranges that no other process pins.
    fn usable(&self, file: &StoreFile) -> Result<RangeSet> {
        let pinned = file.locks().claimed_by_others(Claim::Pin, &self.ranges)?;
        Ok(self.ranges.clone().without(&pinned))
    }

    /// The one of `ranges` that ends the file, or else an empty range there.
    fn free_end(&self, ranges: &RangeSet) -> Range<u64> {
        let last = ranges.iter().next_back().filter(|last| last.end == self.file_bytes);
        last.unwrap_or(self.file_bytes..self.file_bytes)
    }

    /// Cuts off the usable end of the file, but not below `least_file_bytes`.
    fn truncate(&mut self, least_file_bytes: u64, file: &StoreFile) -> Result<()> {
        let end =
            RangeSet::of(self.free_end(&self.ranges).start.max(least_file_bytes)..self.file_bytes);
        let pinned = file.locks().claimed_by_others(Claim::Pin, &end)?;
        let cut = self.free_end(&end.without(&pinned));
        if !cut.is_empty() {
            // A resize that is reported as failed may have happened all the same.
            if let Err(error) = file.resize(cut.start)
                && file.len().is_ok_and(|file_bytes| file_bytes >= cut.end)
            {
                return Err(error);
            }
            self.file_bytes = cut.start;
            self.committed_file_bytes = self.committed_file_bytes.min(cut.start);
            self.ranges.remove(cut);
        }
        Ok(())
    }

    fn grow(&mut self, file_bytes: u64, file: &StoreFile) -> Result<()> {
        file.resize(file_bytes)?;
        self.ranges.insert(self.file_bytes..file_bytes);
        self.file_bytes = file_bytes;
        Ok(())
    }
}

impl State {
    fn free(&mut self) -> &mut FreeSpace {
        self.free.as_mut().expect("only an open writer manages free space")
    }
}

impl FileSpace {
    /// Takes all that is not leased by now to be free.
    pub fn start_writing(&self) -> Result<()> {
        // Part of a block at the end is left by a crash, and holds nothing.
        let file_bytes = self.file.len()? / BLOCK_BYTES * BLOCK_BYTES;
        let mut state = self.state.lock();
        let ranges = RangeSet::of(DATA_START..file_bytes).without(&state.leased());
        state.free = Some(FreeSpace { ranges, file_bytes, committed_file_bytes: file_bytes });
        Ok(())
    }

    /// Leases the lowest hole that fits, or else the end of the file.
    pub fn allocate(self: &Arc<Self>, size: Size) -> Result<Allocation> {
        let state = &mut *self.state.lock();
        let free = state.free();
        let mut holes = free.usable(&self.file)?;
        let end = free.free_end(&holes);
        holes.remove(end.clone());
        let extent = size.first_fit(&holes).unwrap_or(Extent::new(end.start, size.wanted_bytes));

        let grew_file = extent.end() > free.file_bytes;
        let mut padding = None;
        if grew_file {
            // Windows has no use for the padding, and could not cut it off again.
            let is_padded = extent.capacity_bytes() >= HUGE_PAGE_BYTES && !cfg!(windows);
            let step = if is_padded { HUGE_PAGE_BYTES } else { 1 };
            let padding_bytes = extent.end().next_multiple_of(step) - extent.end();
            free.grow(extent.end() + padding_bytes, &self.file)?;
            padding = (padding_bytes > 0)
                .then(|| self.take(state, Extent::new(extent.end(), padding_bytes)));
        }
        Ok(Allocation { lease: self.take(state, extent), grew_file, padding })
    }

    /// Leases the lowest hole that fits below `limit`, if there is one.
    pub fn allocate_below(self: &Arc<Self>, size: Size, limit: u64) -> Result<Option<Allocation>> {
        let state = &mut *self.state.lock();
        let fit = size.first_fit(&state.free().usable(&self.file)?);
        let lease = fit.filter(|fit| fit.end() <= limit).map(|fit| self.take(state, fit));
        Ok(lease.map(|lease| Allocation { lease, grew_file: false, padding: None }))
    }

    fn take(self: &Arc<Self>, state: &mut State, extent: Extent) -> Lease {
        state.free().ranges.remove(extent.range());
        self.lease_within(state, extent)
    }

    /// The free ranges below `limit` that no other process pins.
    pub fn holes_below(&self, limit: u64) -> Result<RangeSet> {
        let mut holes = self.state.lock().free().usable(&self.file)?;
        holes.remove(limit..u64::MAX);
        Ok(holes)
    }

    /// Whether the file is shorter than this writer left it.
    pub fn is_cut_short(&self) -> Result<bool> {
        let mut state = self.state.lock();
        Ok(self.file.len()? < state.free().file_bytes)
    }

    pub fn usage(&self) -> Usage {
        let mut state = self.state.lock();
        let free = state.free();
        let free_end_bytes = free.file_bytes - free.free_end(&free.ranges).start;
        Usage {
            leased_bytes: free.file_bytes - DATA_START - free.ranges.total_bytes(),
            hole_bytes: free.ranges.total_bytes() - free_end_bytes,
            free_end_bytes,
        }
    }

    /// After a commit: cuts up to `most_bytes` off the free end of the file.
    ///
    /// A failure is not reported, since the commit stands and the space is still free.
    pub fn trim(&self, most_bytes: u64) {
        let mut state = self.state.lock();
        let free = state.free();
        let least_file_bytes = free.file_bytes.saturating_sub(most_bytes);
        let _ = free.truncate(least_file_bytes.next_multiple_of(BLOCK_BYTES), &self.file);
        free.committed_file_bytes = free.file_bytes;
    }
}
