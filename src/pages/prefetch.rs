//! Asks for an entry's cache lines all at once, so that reading it waits for memory only once.

#![allow(unsafe_code)]

use crate::heap::{Place, Space};

/// A walk asks memory for the entry that is this far ahead.
pub(super) const ROWS_AHEAD: usize = 24;

/// A packed entry goes on from its root block. One that was appended as it was built ends with it.
const NEIGHBOURS: [isize; 3] = [0, 64, -64];

/// Starts loading the cache lines on both sides of a byte of a heap's frozen part. Past that it loads something useless.
#[inline(always)]
pub(super) fn around(space: &Space, at: usize) {
    for distance in NEIGHBOURS {
        line(space.frozen().as_ptr().wrapping_add(at).wrapping_offset(distance));
    }
}

/// Starts loading the entry whose word is at `place`.
#[inline(always)]
pub(super) fn entry(space: &Space, place: Place) {
    around(space, place.word().target().unwrap_or_default().index());
}

/// Starts loading the first cache line of `bytes`.
#[inline]
pub(super) fn start(bytes: &[u8]) {
    line(bytes.as_ptr());
}

/// Starts loading the block that a stored word points at. For any other word it loads something useless.
#[inline(always)]
pub(super) fn target_of(word: &[u8; 4]) {
    block(word.as_ptr().wrapping_offset((i32::from_le_bytes(*word) >> 2) as isize));
}

/// Starts loading as much as a dict of a dozen fields takes.
#[inline(always)]
pub(super) fn block(start: *const u8) {
    line(start);
    line(start.wrapping_add(48));
}

/// Starts loading the rest of the index node that `bytes` start with.
#[inline]
pub(super) fn node(bytes: &[u8]) {
    for distance in (64..=512).step_by(64) {
        line(bytes.as_ptr().wrapping_add(distance));
    }
}

#[cfg(target_arch = "x86_64")]
#[inline]
fn line(address: *const u8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 has SSE, and a prefetch never faults, whatever the address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}

#[cfg(not(target_arch = "x86_64"))]
fn line(_: *const u8) {}
