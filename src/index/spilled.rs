//! The unique keys that a large transaction has sorted into side trees.
//!
//! Each new key would have to be looked for in all of those. A Bloom filter says of nearly all that they are not there.

use std::hash::BuildHasher;

use crate::pages::IndexNumber;

/// It only grows, so a rollback need not touch it.
pub(super) struct SpilledKeys {
    /// Empty until there is a key.
    words: Vec<u64>,
    word_count: usize,
    hasher: foldhash::quality::RandomState,
}

impl SpilledKeys {
    pub(super) fn new(bytes: usize) -> Self {
        Self { words: Vec::new(), word_count: bytes / 8, hasher: Default::default() }
    }

    pub(super) fn insert(&mut self, index: IndexNumber, key: &[u8]) {
        if self.words.is_empty() {
            self.words = vec![0; self.word_count];
        }
        let (place, bits) = self.bits_of(index, key);
        self.words[place] |= bits;
    }

    #[inline]
    pub(super) fn may_contain(&self, index: IndexNumber, key: &[u8]) -> bool {
        let (place, bits) = self.bits_of(index, key);
        self.words.get(place).is_some_and(|word| word & bits == bits)
    }

    /// Four bits of one word, so that a key costs one wait for memory.
    #[inline]
    fn bits_of(&self, index: IndexNumber, key: &[u8]) -> (usize, u64) {
        let hash = self.hasher.hash_one((index, key));
        let bits = (0..4).fold(0, |bits, part| bits | 1 << ((hash >> (6 * part)) % 64));
        ((((hash >> 32) * self.word_count as u64) >> 32) as usize, bits)
    }
}
