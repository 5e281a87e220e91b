//! The free space that the file keeps, so that data can be removed when the disk is full.
//!
//! A removal rewrites pages, and so needs room before it gives any back. The *reserve* is that room. It is no
//! special place: any transaction writes to any free space. But a commit has to leave enough free space behind,
//! by growing the file if need be, and only a removal may commit when that fails.

use super::FileSpace;
use crate::{Directory, Extent, Result};

/// A large store keeps this share of its size, but between so many full pages.
const SHARE_OF_STORE: u64 = 16;
const LEAST_PAGES: u64 = 3;
const MOST_PAGES: u64 = 16;

#[derive(Clone, Copy, Default)]
pub(crate) struct Reserve {
    pub(super) bytes: u64,
    /// A smaller hole does not count, since some page would not fit into it.
    least_hole_bytes: u64,
}

impl Reserve {
    /// No store needs more than room for a second copy of itself.
    pub fn of(directory: &Directory, page_size: u32) -> Self {
        let page_bytes = u64::from(page_size);
        let store_bytes = directory.capacity_bytes();
        let bytes = (store_bytes / SHARE_OF_STORE)
            .clamp(LEAST_PAGES * page_bytes, MOST_PAGES * page_bytes)
            .min(store_bytes);
        // Only a page with one huge entry is larger, and to remove that entry takes no room.
        let largest_bytes = directory.largest_extent_bytes().min(page_bytes * 3 / 2);
        Self { bytes, least_hole_bytes: largest_bytes.min(bytes) }
    }
}

impl FileSpace {
    /// From now on, trimming leaves that much of the file's free end.
    pub fn set_reserve(&self, reserve: Reserve) {
        self.state.lock().free.reserve = reserve;
    }

    /// By how much the file has to grow to have `reserve`, once the `freed` extents are free.
    pub fn shortfall(&self, reserve: Reserve, freed: impl Iterator<Item = Extent>) -> Result<u64> {
        let free = &self.state.lock().free;
        let mut ranges = free.usable(&self.file)?;
        for extent in freed {
            ranges.insert(extent.range());
        }
        let end = free.free_end(&ranges);
        ranges.remove(end.clone());
        let holes = ranges.iter().map(|hole| hole.end - hole.start);
        let hole_bytes: u64 = holes.filter(|&bytes| bytes >= reserve.least_hole_bytes).sum();
        let needed_at_end = match reserve.bytes.saturating_sub(hole_bytes) {
            0 => 0,
            missing_bytes => missing_bytes.max(reserve.least_hole_bytes),
        };
        Ok(needed_at_end.saturating_sub(end.end - end.start))
    }
}
