//! The read-only mapping of the file.
//!
//! A mapping never moves. When the file outgrows it a longer one is made, and each page keeps the
//! one that it was first seen through.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;

use memmap2::{MmapOptions, MmapRaw};

use crate::platform;

pub(crate) struct Mapping(MmapRaw);

impl Mapping {
    /// Maps at least the first `file_bytes` of the file, which must be that long.
    pub fn new(file: &File, file_bytes: u64) -> io::Result<Self> {
        let map = |bytes: u64| MmapOptions::new().len(bytes as usize).map_raw_read_only(file);
        // Address space may be rationed, and room to grow is only a convenience.
        map(platform::mapping_bytes(file_bytes)).or_else(|_| map(file_bytes)).map(Self)
    }

    pub fn len(&self) -> u64 {
        self.0.len() as u64
    }

    /// Asks the kernel to cache the file around `offset` in small pages. It is only a hint.
    pub fn split_huge_page(&self, offset: u64) {
        platform::split_huge_page(&self.0, offset as usize);
    }

    /// Borrows bytes of the file. They must be written bytes of a page, whose lease outlives the
    /// borrow: only `Page` calls this.
    pub fn written_bytes(&self, range: Range<u64>) -> &[u8] {
        assert!(range.start <= range.end && range.end <= self.len());
        let len = (range.end - range.start) as usize;
        // SAFETY: the range lies within the mapping, which lives as long as the borrow. The lease
        // keeps every writer from reusing or truncating the extent, and appends go only past the
        // longest version of a page, so the bytes stay in the file and do not change.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().add(range.start as usize), len) }
    }
}
