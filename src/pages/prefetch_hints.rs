//! A guess at where an entry lies, so that it can be on its way from memory while its slot is.
//!
//! A random read waits for the slot and then for the entry. The places of a few entries take so
//! little room that they stay in the cache, and those between are usually evenly spaced.
//! Neighbours usually have the same layout too, so that can be read before the entry arrives.

use super::base::Base;
use super::prefetch;
use crate::heap::{Offset, Space, layout_at};
use crate::model::Id;

const STEP: u64 = 32;

/// With larger entries than this, a guess would be off by more than is fetched.
const MAX_ENTRY_BYTES: u32 = 512;

pub(super) struct PrefetchHints {
    first: Id,
    samples: Box<[Sample]>,
}

/// Where an entry and its layout start.
#[derive(Clone, Copy)]
struct Sample {
    entry: Offset,
    layout: Offset,
}

impl PrefetchHints {
    pub(super) fn of(base: &Base, space: &Space) -> Self {
        let ids = base.flat_ids();
        let sample = |id| {
            let entry = base.get(space, id).and_then(|place| place.word().target());
            let layout = entry.and_then(|entry| layout_at(space, entry));
            Sample { entry: entry.unwrap_or_default(), layout: layout.unwrap_or_default() }
        };
        Self { first: ids.start, samples: ids.step_by(STEP as usize).map(sample).collect() }
    }

    /// Starts loading an entry, and gives its likely layout.
    #[inline(always)]
    pub(super) fn prefetch(&self, space: &Space, id: Id) -> Offset {
        let slot = id.wrapping_sub(self.first);
        let index = (slot / STEP) as usize;
        let Some(&[before, after]) = self.samples.get(index..index + 2) else { return Offset(0) };
        let span = after.entry.0.wrapping_sub(before.entry.0);
        if span <= STEP as u32 * MAX_ENTRY_BYTES {
            let guess = u64::from(before.entry.0) + u64::from(span) * (slot % STEP) / STEP;
            prefetch::around(space, guess as usize);
        }
        before.layout
    }
}
