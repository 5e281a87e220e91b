//! Who is using which part of the file.
//!
//! Everything in this process that refers to an extent does so through a [`Lease`]: pages,
//! snapshots and the last durable commit alike. What is leased is pinned with a lock, so that other
//! processes leave it alone. To a writer that knows the latest commit, what nobody pins is free.

mod free;
mod pins;
mod reserve;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use free::{Allocation, HUGE_PAGE_BYTES, Reach, Size};
pub(crate) use pins::Hold;
pub(crate) use reserve::Reserve;

use self::free::FreeSpace;
use self::pins::Pins;
use crate::epoch::EpochWatch;
use crate::file::StoreFile;
use crate::format::header::Header;
use crate::mapping::{Mapping, Mappings};
use crate::ranges::RangeSet;
use crate::{Error, Extent, Result};

pub(crate) struct FileSpace {
    file: Arc<StoreFile>,
    header: Header,
    epoch: EpochWatch,
    mappings: Mutex<Mappings>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    lease_counts: BTreeMap<Extent, u32>,
    free: FreeSpace,
    pins: Pins,
}

/// Keeps an extent from being reused or truncated away.
pub(crate) struct Lease {
    space: Arc<FileSpace>,
    extent: Extent,
}

impl FileSpace {
    pub fn new(file: Arc<StoreFile>, header: Header) -> Arc<Self> {
        Arc::new(Self {
            file,
            header,
            epoch: EpochWatch::default(),
            mappings: Mutex::default(),
            state: Mutex::default(),
        })
    }

    pub fn file(&self) -> &StoreFile {
        &self.file
    }

    pub fn header(&self) -> Header {
        self.header
    }

    pub fn epoch(&self) -> &EpochWatch {
        &self.epoch
    }

    pub fn mapping(&self, range: Range<u64>) -> Result<Arc<Mapping>> {
        self.mappings.lock().covering(&self.file, range)
    }

    /// Pages that are loaded from now on are mapped from the file as it is now.
    pub fn forget_mappings(&self) {
        *self.mappings.lock() = Mappings::default();
    }

    /// Leases an extent that a commit in the file refers to. It is safe to read if the slots name that
    /// commit afterwards.
    pub fn lease(self: &Arc<Self>, extent: Extent) -> Result<Lease> {
        let state = &mut *self.state.lock();
        if state.leases_meeting(extent.range()).any(|other| other != extent) {
            return Err(Error::damaged(
                self.file.path(),
                "the directory lists extents that overlap",
            ));
        }
        self.lease_within(state, extent)
    }

    /// For the pages that are found in a damaged file, which is never written to.
    pub fn lease_even_if_overlapping(self: &Arc<Self>, extent: Extent) -> Result<Lease> {
        self.lease_within(&mut self.state.lock(), extent)
    }

    pub fn is_leased(&self, extent: Extent) -> bool {
        self.state.lock().lease_counts.contains_key(&extent)
    }

    pub fn leased(&self) -> RangeSet {
        self.state.lock().lease_counts.keys().map(Extent::range).collect()
    }

    fn lease_within(self: &Arc<Self>, state: &mut State, extent: Extent) -> Result<Lease> {
        state.pins.pin(extent.range(), &self.file)?;
        state.free.remove(extent);
        *state.lease_counts.entry(extent).or_default() += 1;
        Ok(Lease { space: self.clone(), extent })
    }

    fn release(&self, extent: Extent) {
        let state = &mut *self.state.lock();
        let count = state.lease_counts.get_mut(&extent).expect("every lease is counted");
        *count -= 1;
        if *count > 0 {
            return;
        }
        state.lease_counts.remove(&extent);
        state.pins.release(extent, state.lease_counts.is_empty(), &self.file);
        state.release_space(extent, &self.file);
    }
}

impl State {
    fn leases_meeting(&self, range: Range<u64>) -> impl Iterator<Item = Extent> {
        let before_end = self.lease_counts.range(..Extent::new(range.end, 0)).rev();
        before_end.map(|(extent, _)| *extent).take_while(move |extent| extent.end() > range.start)
    }

    /// The part of `range` that is not leased.
    fn unleased(&self, range: Range<u64>) -> RangeSet {
        let mut rest = RangeSet::of(range.clone());
        let from = self
            .leases_meeting(range.start..range.start + 1)
            .last()
            .unwrap_or(Extent::new(range.start, 0));
        let leases = self.lease_counts.range(from..).map(|(extent, _)| extent);
        for extent in leases.take_while(|extent| extent.start() < range.end) {
            rest.remove(extent.range());
        }
        rest
    }
}

impl Lease {
    pub fn space(&self) -> &FileSpace {
        &self.space
    }

    pub fn extent(&self) -> Extent {
        self.extent
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.space.release(self.extent);
    }
}
