//! A sorted run in memory: a transaction's own changes, or a batch on its way from some runs to another.

use std::ops::Range;

/// Distinct keys in ascending order, each added or removed.
#[derive(Default)]
pub(crate) struct MemoryRun {
    text: Vec<u8>,
    ends: Vec<usize>,
    /// How many of the keys up to each are removals.
    removals: Vec<u32>,
}

impl MemoryRun {
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn text_bytes(&self) -> usize {
        self.text.len()
    }

    #[inline]
    pub(crate) fn push(&mut self, key: &[u8], is_removal: bool) {
        debug_assert!(self.last().is_none_or(|last| last < key), "keys come in order");
        self.removals.push(self.removals_before(self.len()) as u32 + u32::from(is_removal));
        self.text.extend_from_slice(key);
        self.ends.push(self.text.len());
    }

    /// The same for a key that may be the last one again. A key's changes alternate, so two in a row cancel.
    #[inline]
    pub(crate) fn push_or_cancel(&mut self, key: &[u8], is_removal: bool) {
        if self.last() == Some(key) {
            self.truncate(self.len() - 1);
        } else {
            self.push(key, is_removal);
        }
    }

    pub(super) fn truncate(&mut self, len: usize) {
        self.text.truncate(self.start(len));
        self.ends.truncate(len);
        self.removals.truncate(len);
    }

    #[inline]
    pub(super) fn last(&self) -> Option<&[u8]> {
        Some(self.key(self.len().checked_sub(1)?))
    }

    /// How many bytes the keys before `rank` take.
    #[inline]
    pub(super) fn start(&self, rank: usize) -> usize {
        rank.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    #[inline]
    pub(super) fn key(&self, rank: usize) -> &[u8] {
        &self.text[self.start(rank)..self.ends[rank]]
    }

    #[inline]
    pub(super) fn removals_before(&self, rank: usize) -> usize {
        rank.checked_sub(1).map_or(0, |before| self.removals[before] as usize)
    }

    #[inline]
    pub(super) fn is_removal(&self, rank: usize) -> bool {
        self.removals_before(rank + 1) > self.removals_before(rank)
    }

    /// The first of `ranks` whose key is not less than `key`, or their end.
    pub(super) fn rank_of(&self, key: &[u8], mut ranks: Range<usize>) -> usize {
        while !ranks.is_empty() {
            let middle = ranks.start.midpoint(ranks.end);
            if self.key(middle) < key {
                ranks.start = middle + 1;
            } else {
                ranks.end = middle;
            }
        }
        ranks.start
    }
}
