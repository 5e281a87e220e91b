//! A guess at where an entry lies, so that it can be on its way from memory while its slot is.
//!
//! A random read waits for the slot and then for the entry. The places of a few entries take so
//! little room that they stay in the cache, and those between are usually evenly spaced.

use super::base::Base;
use super::prefetch;
use crate::heap::Space;
use crate::model::Id;

const STEP: u64 = 32;

/// With larger entries than this, a guess would be off by more than is fetched.
const MAX_ENTRY_BYTES: u32 = 512;

pub(super) struct PrefetchHints {
    first: Id,
    offsets: Box<[u32]>,
}

impl PrefetchHints {
    pub(super) fn of(base: &Base, space: &Space) -> Self {
        let ids = base.flat_ids();
        let offset = |id| base.get(space, id).and_then(|place| place.word().target());
        let offsets = ids.clone().step_by(STEP as usize).map(|id| offset(id).unwrap_or_default().0);
        Self { first: ids.start, offsets: offsets.collect() }
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, space: &Space, id: Id) {
        let slot = id.wrapping_sub(self.first);
        let index = (slot / STEP) as usize;
        if let Some(&[before, after]) = self.offsets.get(index..index + 2)
            && let span = after.wrapping_sub(before)
            && span <= STEP as u32 * MAX_ENTRY_BYTES
        {
            let guess = u64::from(before) + u64::from(span) * (slot % STEP) / STEP;
            prefetch::around(space, guess as usize);
        }
    }
}
