//! Who is using which part of the file.
//!
//! Everything in this process that refers to an extent does so through a [`Lease`]: pages,
//! snapshots and the last durable commit alike. In a writer, what is not leased is free. Anywhere
//! else, what is leased is pinned with a lock, so that the writer leaves it alone.

mod free;
mod pins;

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

pub(crate) use free::{Allocation, HUGE_PAGE_BYTES, Size};
pub(crate) use pins::Hold;

use self::free::FreeSpace;
use self::pins::Pins;
use crate::file::StoreFile;
use crate::format::header::Header;
use crate::mapping::{Mapping, Mappings};
use crate::ranges::RangeSet;
use crate::{Error, Extent, Result};

pub(crate) struct FileSpace {
    file: Arc<StoreFile>,
    header: Header,
    mappings: Mutex<Mappings>,
    /// What to map in place of the file's own handle.
    newer_handle: OnceLock<File>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    lease_counts: BTreeMap<Extent, u32>,
    /// Present while this process is the writer.
    free: Option<FreeSpace>,
    pins: Pins,
}

/// Keeps an extent from being reused or truncated away.
pub(crate) struct Lease {
    space: Arc<FileSpace>,
    extent: Extent,
}

impl FileSpace {
    pub fn new(file: Arc<StoreFile>, header: Header) -> Arc<Self> {
        let (mappings, newer_handle, state) = Default::default();
        Arc::new(Self { file, header, mappings, newer_handle, state })
    }

    pub fn file(&self) -> &StoreFile {
        &self.file
    }

    pub fn header(&self) -> Header {
        self.header
    }

    pub fn mapping(&self, range: Range<u64>) -> Result<Arc<Mapping>> {
        self.mappings
            .lock()
            .covering(self.newer_handle.get().unwrap_or(self.file.handle()), range)
            .map_err(Error::io(self.file.path(), "map"))
    }

    /// Pages that are loaded from now on are mapped from the file as it is now.
    pub fn map_afresh(&self) {
        _ = self.file.opened_afresh().map(|handle| self.newer_handle.set(handle));
        self.forget_mappings();
    }

    fn forget_mappings(&self) {
        *self.mappings.lock() = Mappings::default();
    }

    /// Leases an extent that a commit in the file refers to. A reader must have pinned it.
    pub fn lease(self: &Arc<Self>, extent: Extent) -> Lease {
        self.lease_within(&mut self.state.lock(), extent)
    }

    pub fn leased(&self) -> RangeSet {
        self.state.lock().leased()
    }

    fn lease_within(self: &Arc<Self>, state: &mut State, extent: Extent) -> Lease {
        *state.lease_counts.entry(extent).or_default() += 1;
        Lease { space: self.clone(), extent }
    }

    fn release(&self, extent: Extent) {
        let state = &mut *self.state.lock();
        let count = state.lease_counts.get_mut(&extent).expect("every lease is counted");
        *count -= 1;
        if *count > 0 {
            return;
        }
        state.lease_counts.remove(&extent);
        match &mut state.free {
            Some(free) => free.release(extent, &self.file),
            None => state.pins.release(extent, state.lease_counts.is_empty(), &self.file),
        }
    }
}

impl State {
    fn leased(&self) -> RangeSet {
        self.lease_counts.keys().map(Extent::range).collect()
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
