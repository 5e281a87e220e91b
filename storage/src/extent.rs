//! Places in the file.

use std::ops::Range;

/// A run of whole 4 KiB blocks of the file that holds one page or the directory's checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Extent {
    start: u64,
    capacity_bytes: u64,
}

impl Extent {
    pub(crate) fn new(start: u64, capacity_bytes: u64) -> Self {
        Self { start, capacity_bytes }
    }

    /// The file offset of its first byte.
    pub fn start(&self) -> u64 {
        self.start
    }

    /// Its length, free tail included.
    pub fn capacity_bytes(&self) -> u64 {
        self.capacity_bytes
    }

    /// The file offset just past its last byte.
    pub fn end(&self) -> u64 {
        self.start + self.capacity_bytes
    }

    pub(crate) fn range(&self) -> Range<u64> {
        self.start..self.end()
    }
}
