//! The writer's free space: what no lease covers.
//!
//! Another process may pin some of it, or have grown the file, so the locks and the length are asked
//! each time that free space is about to be overwritten or truncated. A pin taken after that is of no
//! concern: a reader trusts its pins only for a commit that was still the latest once it held them.

use std::ops::Range;
use std::sync::Arc;

use super::{FileSpace, Lease, Reserve, State};
use crate::file::StoreFile;
use crate::format::{BLOCK_BYTES, DATA_START, MAX_CAPACITY_BYTES};
use crate::locks::Claim;
use crate::ranges::RangeSet;
use crate::{Error, Extent, Result};

/// An aligned run of this size that is first written in one piece is mapped as one huge page.
pub(crate) const HUGE_PAGE_BYTES: u64 = 2 << 20;

#[derive(Default)]
pub(super) struct FreeSpace {
    ranges: RangeSet,
    /// As it was last seen.
    file_bytes: u64,
    /// Under the write lock, the file's length at the last commit. Growth past it is undone as soon as it is free.
    committed_file_bytes: Option<u64>,
    pub(super) reserve: Reserve,
}

/// Where an extent may be put.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    Anywhere,
    /// In a hole that ends by this offset.
    Below(u64),
    /// Past the end of the file, which no commit can refer to.
    PastTheEnd,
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
    /// How much of the free end is never cut off, if it has that much.
    pub reserve_bytes: u64,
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

    /// The same page with whatever tail a hole has room for, up to a third of what it wanted.
    pub fn tight(used_bytes: u64, tail_bytes: u64) -> Self {
        let least_bytes = used_bytes.next_multiple_of(BLOCK_BYTES);
        Self { least_bytes, ..Self::new(used_bytes, tail_bytes / 3) }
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
    pub fn remove(&mut self, extent: Extent) {
        self.ranges.remove(extent.range());
    }

    /// The free ranges that no other process pins.
    pub(super) fn usable(&self, file: &StoreFile) -> Result<RangeSet> {
        let pinned = file.locks().claimed_by_others(Claim::Pin, &self.ranges)?;
        Ok(self.ranges.clone().without(&pinned))
    }

    /// The one of `ranges` that ends the file, or else an empty range there.
    pub(super) fn free_end(&self, ranges: &RangeSet) -> Range<u64> {
        let last = ranges.iter().next_back().filter(|last| last.end == self.file_bytes);
        last.unwrap_or(self.file_bytes..self.file_bytes)
    }

    fn grow(&mut self, file_bytes: u64, file: &StoreFile) -> Result<()> {
        file.resize(file_bytes)?;
        self.ranges.insert(self.file_bytes..file_bytes);
        self.file_bytes = file_bytes;
        Ok(())
    }
}

impl State {
    pub(super) fn release_space(&mut self, extent: Extent, file: &StoreFile) {
        let free = &mut self.free;
        free.ranges.insert(extent.start()..extent.end().min(free.file_bytes));
        let Some(committed) = free.committed_file_bytes else { return };
        let end = free.free_end(&free.ranges);
        let is_mere_padding = end.start > committed && end.end - end.start < HUGE_PAGE_BYTES;
        if extent.end() > committed && !is_mere_padding {
            // On failure the space stays free, and a later commit tries again.
            let _ = self.truncate(committed, file);
        }
    }

    fn measure(&mut self, file: &StoreFile) -> Result<()> {
        // Part of a block at the end is left by a crash, and holds nothing.
        let file_bytes = file.len()? / BLOCK_BYTES * BLOCK_BYTES;
        if file_bytes < self.least_file_bytes() {
            return Err(Error::Overwritten { path: file.path().into() });
        }
        let gained = self.unleased(self.free.file_bytes.max(DATA_START)..file_bytes);
        for range in gained.iter() {
            self.free.ranges.insert(range);
        }
        self.free.ranges.remove(file_bytes..u64::MAX);
        self.free.file_bytes = file_bytes;
        Ok(())
    }

    /// No other process cuts off what is pinned, or anything at all while this one has the write lock.
    fn least_file_bytes(&self) -> u64 {
        match self.free.committed_file_bytes {
            Some(_) => self.free.file_bytes,
            None => self.lease_counts.last_key_value().map_or(DATA_START, |(last, _)| last.end()),
        }
    }

    /// Cuts off the usable end of the file, but not below `least_file_bytes`.
    fn truncate(&mut self, least_file_bytes: u64, file: &StoreFile) -> Result<()> {
        let end = |free: &FreeSpace| {
            RangeSet::of(free.free_end(&free.ranges).start.max(least_file_bytes)..free.file_bytes)
        };
        if end(&self.free).is_empty() {
            return Ok(());
        }
        file.locks().with_space(|| {
            self.measure(file)?;
            let end = end(&self.free);
            let free = &mut self.free;
            let pinned = file.locks().claimed_by_others(Claim::Pin, &end)?;
            let cut = free.free_end(&end.without(&pinned));
            if !cut.is_empty() {
                // A resize that is reported as failed may have happened all the same.
                if let Err(error) = file.resize(cut.start)
                    && file.len().is_ok_and(|file_bytes| file_bytes >= cut.end)
                {
                    return Err(error);
                }
                free.file_bytes = cut.start;
                free.committed_file_bytes = free.committed_file_bytes.map(|own| own.min(cut.start));
                free.ranges.remove(cut);
            }
            Ok(())
        })
    }
}

impl FileSpace {
    /// From now on the file may be cut. The latest commit must be leased.
    pub fn take_write_lock(&self) -> Result<()> {
        let state = &mut *self.state.lock();
        state.measure(&self.file)?;
        state.free.committed_file_bytes = Some(state.free.file_bytes);
        Ok(())
    }

    pub fn release_write_lock(&self) {
        self.state.lock().free.committed_file_bytes = None;
    }

    /// Leases the lowest hole that fits, or else the end of the file. `None` if that is out of reach.
    pub fn allocate(self: &Arc<Self>, size: Size, reach: Reach) -> Result<Option<Allocation>> {
        // Made outside the lock, since dropping a lease takes it.
        let mut lease = None;
        let mut padding = None;
        let mut grew_file = false;
        let mut guard = self.state.lock();
        let state = &mut *guard;
        let allocated = self.file.locks().with_space(|| {
            state.measure(&self.file)?;
            let free = &mut state.free;
            let mut holes = if reach == Reach::PastTheEnd {
                RangeSet::default()
            } else {
                free.usable(&self.file)?
            };
            if let Reach::Below(limit) = reach {
                let fit = size.first_fit(&holes).filter(|fit| fit.end() <= limit);
                lease = fit.map(|fit| self.lease_within(state, fit)).transpose()?;
                return Ok(());
            }
            let end = free.free_end(&holes);
            holes.remove(end.clone());
            let extent =
                size.first_fit(&holes).unwrap_or(Extent::new(end.start, size.wanted_bytes));

            grew_file = extent.end() > free.file_bytes;
            if grew_file {
                // Windows has no use for the padding, and could not cut it off again.
                let is_padded = extent.capacity_bytes() >= HUGE_PAGE_BYTES
                    && reach == Reach::Anywhere
                    && !cfg!(windows);
                let step = if is_padded { HUGE_PAGE_BYTES } else { 1 };
                let padding_bytes = extent.end().next_multiple_of(step) - extent.end();
                free.grow(extent.end() + padding_bytes, &self.file)?;
                if padding_bytes > 0 {
                    padding =
                        Some(self.lease_within(state, Extent::new(extent.end(), padding_bytes))?);
                }
            }
            lease = Some(self.lease_within(state, extent)?);
            Ok(())
        });
        drop(guard);
        allocated.map(|()| lease.map(|lease| Allocation { lease, grew_file, padding }))
    }

    /// The same, where the file may grow.
    pub fn allocate_or_grow(self: &Arc<Self>, size: Size, reach: Reach) -> Result<Allocation> {
        Ok(self.allocate(size, reach)?.expect("the end of the file is within reach"))
    }

    /// The free ranges below `limit` that no other process pins.
    pub fn holes_below(&self, limit: u64) -> Result<RangeSet> {
        let mut holes = self.state.lock().free.usable(&self.file)?;
        holes.remove(limit..u64::MAX);
        Ok(holes)
    }

    /// Whether the file is shorter than any smolsoup would have made it.
    pub fn is_cut_short(&self) -> Result<bool> {
        let state = self.state.lock();
        Ok(self.file.len()? < state.least_file_bytes())
    }

    pub fn usage(&self) -> Usage {
        let free = &self.state.lock().free;
        let free_end_bytes = free.file_bytes - free.free_end(&free.ranges).start;
        Usage {
            leased_bytes: free.file_bytes - DATA_START - free.ranges.total_bytes(),
            hole_bytes: free.ranges.total_bytes() - free_end_bytes,
            free_end_bytes,
            reserve_bytes: free.reserve.bytes,
        }
    }

    /// The file keeps what it has grown by, though that may come to be free.
    pub fn keep_growth(&self) {
        let free = &mut self.state.lock().free;
        free.committed_file_bytes = Some(free.file_bytes);
    }

    /// After a commit: cuts up to `most_bytes` off the free end of the file, and leaves the reserve.
    ///
    /// A failure is not reported, since the commit stands and the space is still free.
    pub fn trim(&self, most_bytes: u64) {
        let state = &mut *self.state.lock();
        let free = &state.free;
        let end_of_reserve = free.free_end(&free.ranges).start + free.reserve.bytes;
        let least_file_bytes = free.file_bytes.saturating_sub(most_bytes).max(end_of_reserve);
        let _ = state.truncate(least_file_bytes.next_multiple_of(BLOCK_BYTES), &self.file);
        state.free.committed_file_bytes = Some(state.free.file_bytes);
    }
}
