//! Read-only mappings of the file.
//!
//! A mapping never moves, and each page keeps the one that it was first seen through. When the file
//! grows only the new part is mapped, so the address space stays in proportion to the file.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use memmap2::{MmapOptions, MmapRaw};

use crate::Result;
use crate::file::StoreFile;
use crate::format::DATA_START;
use crate::platform::{self, MAPPING_ALIGNMENT};
use crate::space::Lease;

/// An extent that none of this many mappings before it covers gets one of its own.
const MAX_CANDIDATES: usize = 8;

pub(crate) struct Mapping {
    start: u64,
    map: MmapRaw,
}

#[derive(Default)]
pub(crate) struct Mappings {
    /// By their start and end in the file.
    all: BTreeMap<(u64, u64), Weak<Mapping>>,
    /// The one that reaches furthest. It is kept even while no page lies in it.
    last: Option<Arc<Mapping>>,
    /// How many were in use when the others were last forgotten.
    in_use: usize,
}

impl Mappings {
    /// A mapping that covers `range`, which must lie in the file.
    pub fn covering(&mut self, file: &StoreFile, range: Range<u64>) -> Result<Arc<Mapping>> {
        let candidates = self.all.range(..=(range.start, u64::MAX)).rev().take(MAX_CANDIDATES);
        let mut covering = candidates.filter(|((_, end), _)| range.end <= *end);
        match covering.find_map(|(_, mapping)| mapping.upgrade()) {
            Some(mapping) => Ok(mapping),
            None => file.map(|file| self.add(file, range)),
        }
    }

    fn add(&mut self, file: &File, range: Range<u64>) -> io::Result<Arc<Mapping>> {
        let mapped_end = self.last.as_ref().map_or(0, |last| last.end());
        let file_bytes = file.metadata()?.len();
        let start = range.start.min(mapped_end) / MAPPING_ALIGNMENT * MAPPING_ALIGNMENT;
        let mapping = Arc::new(if range.end <= mapped_end {
            Mapping::new(
                file,
                start..range.end.next_multiple_of(MAPPING_ALIGNMENT).min(file_bytes).max(range.end),
            )?
        } else {
            // Address space may be rationed, and room to grow is only a convenience.
            let end = file_bytes.max(range.end);
            Mapping::new(file, start..end + platform::room_to_grow(end))
                .or_else(|_| Mapping::new(file, start..end))?
        });
        if self.all.len() > 2 * self.in_use {
            self.all.retain(|_, mapping| mapping.strong_count() > 0);
            self.in_use = self.all.len();
        }
        self.all.insert((start, mapping.end()), Arc::downgrade(&mapping));
        if mapping.end() > mapped_end {
            self.last = Some(mapping.clone());
        }
        Ok(mapping)
    }
}

impl Mapping {
    fn new(file: &File, range: Range<u64>) -> io::Result<Self> {
        let map = MmapOptions::new()
            .offset(range.start)
            .len((range.end - range.start) as usize)
            .map_raw_read_only(file)?;
        Ok(Self { start: range.start, map })
    }

    fn end(&self) -> u64 {
        self.start + self.map.len() as u64
    }
}

/// The header and the slots, which other processes write to at any time.
pub(crate) struct MappedSlots(Mapping);

impl MappedSlots {
    pub fn new(file: &File) -> io::Result<Self> {
        Mapping::new(file, 0..DATA_START).map(Self)
    }

    /// The number at an aligned offset.
    #[inline]
    pub fn number_at(&self, offset: u64) -> u64 {
        assert!(offset.is_multiple_of(8) && offset < DATA_START);
        // SAFETY: the address is aligned and lies in the mapping, and a relaxed load may read read-only memory.
        let number = unsafe { &*self.0.map.as_ptr().add(offset as usize).cast::<AtomicU64>() };
        u64::from_le(number.load(Relaxed))
    }

    pub fn map(&self) -> &MmapRaw {
        &self.0.map
    }
}

/// An extent that is mapped, and that no writer may reuse or truncate away.
pub(crate) struct MappedExtent {
    // Declared before the lease, so that it is unmapped before the file may be cut.
    mapping: Arc<Mapping>,
    lease: Lease,
}

impl MappedExtent {
    pub fn new(mapping: Arc<Mapping>, lease: Lease) -> Self {
        Self { mapping, lease }
    }

    pub fn lease(&self) -> &Lease {
        &self.lease
    }

    /// Asks the kernel to cache the file around `offset` in small pages. It is only a hint.
    pub fn split_huge_page(&self, offset: u64) {
        platform::split_huge_page(&self.mapping.map, (offset - self.mapping.start) as usize);
    }

    /// Asks the kernel to read just this range of the file, where a fault would read far around it.
    pub fn will_need(&self, range: Range<u64>) {
        let offset = (range.start - self.mapping.start) as usize;
        platform::will_need(&self.mapping.map, offset, (range.end - range.start) as usize);
    }

    /// Borrows bytes of the file that lie in this extent.
    ///
    /// # Safety
    ///
    /// They must be in the file, and must not be written to for as long as the borrow lasts.
    pub unsafe fn bytes(&self, range: Range<u64>) -> &[u8] {
        let extent = self.lease.extent();
        let Mapping { start, map } = &*self.mapping;
        assert!(extent.start().max(*start) <= range.start && range.start <= range.end);
        assert!(range.end <= extent.end().min(self.mapping.end()));
        let offset = (range.start - start) as usize;
        let len = (range.end - range.start) as usize;
        // SAFETY: the range lies within the mapping, which lives as long as the borrow. The lease
        // keeps it from being reused or truncated, and the caller vouches for the rest.
        unsafe { std::slice::from_raw_parts(map.as_ptr().add(offset), len) }
    }
}
