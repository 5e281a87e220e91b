//! Telling whether a field's texts repeat often enough to be shared.
//!
//! Text that lies inside its record is read with no further wait for memory, and needs no pointer and no header. Text that
//! is shared is stored once. Only hashes are kept here, since a wrong guess costs room and nothing else.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;

use crate::heap::block::SHORT_HEADER_BYTES;

const MIN_HASHES: usize = 1 << 9;
/// About as many as a page has entries.
const MAX_HASHES: usize = 1 << 15;
/// Once it has seen that many texts, it looks at only one burst in so many. Most fields have shown their habits by then.
const BURST_LEN: usize = 1 << 11;
const BURST_SHARE: usize = 8;

/// What sharing costs for each use: a narrow pointer and a header, less the end that inline text has.
const SHARING_BYTES: usize = 3;
/// A few chance repeats do not save this much.
const CONVINCING_BYTES: usize = 64;

/// The hashes of recent texts, each at the place that its low bits give.
#[derive(Default)]
pub(super) struct Repeats {
    hashes: Vec<u32>,
    seen: usize,
}

/// How many bytes sharing would have saved in one field of late.
#[derive(Default)]
pub(super) struct Saving(usize);

impl Repeats {
    /// Takes in a field's next text, and says whether the field should be shared from now on.
    #[inline]
    pub(super) fn favour_sharing(&mut self, text: &[u8], saving: &mut Saving) -> bool {
        self.samples_next() && self.sample_favours_sharing(text, saving)
    }

    /// Counts a text, and says whether it is one of those to be looked at.
    #[inline]
    pub(super) fn samples_next(&mut self) -> bool {
        self.seen += 1;
        self.seen <= MAX_HASHES || (self.seen / BURST_LEN).is_multiple_of(BURST_SHARE)
    }

    #[inline]
    pub(super) fn sample_favours_sharing(&mut self, text: &[u8], saving: &mut Saving) -> bool {
        let saved = if self.is_repeat(text) { SHORT_HEADER_BYTES + text.len() } else { 0 };
        saving.0 = (saving.0 + saved).saturating_sub(SHARING_BYTES);
        saving.0 > CONVINCING_BYTES
    }

    #[inline]
    fn is_repeat(&mut self, text: &[u8]) -> bool {
        if 2 * self.seen >= self.hashes.len() && self.hashes.len() < MAX_HASHES {
            self.grow();
        }
        // The seed is fixed, so that the same values always get the same layouts.
        let mut hasher = FixedState::default().build_hasher();
        hasher.write(text);
        let hash = hasher.finish() as u32;
        let place = hash as usize & (self.hashes.len() - 1);
        std::mem::replace(&mut self.hashes[place], hash) == hash
    }

    #[cold]
    fn grow(&mut self) {
        let len = MIN_HASHES.max(4 * self.hashes.len());
        for hash in std::mem::replace(&mut self.hashes, vec![0; len]) {
            self.hashes[hash as usize & (len - 1)] = hash;
        }
    }
}
