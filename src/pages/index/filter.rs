//! A Bloom filter of a stored run, which spares most lookups a search in the runs above the main one.
//!
//! It is never stored. A run builds it once it has been searched so often that the filter would have cost no more.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

const KEYS_PER_WORD: u64 = 5;
/// 8 MiB. A longer run gets a fuller filter.
const MAX_WORDS: u64 = 1 << 20;

/// A key as a filter takes it, so that one lookup hashes its key once for all the runs.
#[derive(Clone, Copy)]
pub(crate) struct KeyHash(u64);

impl KeyHash {
    #[inline]
    pub(crate) fn of(key: &[u8]) -> Self {
        Self(FixedState::default().hash_one(key))
    }
}

pub(super) struct Filter {
    words: Vec<u64>,
}

impl Filter {
    pub(super) fn for_keys(count: u64) -> Self {
        Self { words: vec![0; (count / KEYS_PER_WORD + 1).min(MAX_WORDS) as usize] }
    }

    pub(super) fn insert(&mut self, key: KeyHash) {
        let (position, bits) = self.bits_of(key);
        self.words[position] |= bits;
    }

    #[inline]
    pub(super) fn may_contain(&self, key: KeyHash) -> bool {
        let (position, bits) = self.bits_of(key);
        self.words[position] & bits == bits
    }

    /// Four bits of one word, so that a key costs one wait for memory.
    #[inline]
    fn bits_of(&self, KeyHash(hash): KeyHash) -> (usize, u64) {
        let bits = (0..4).fold(0, |bits, part| bits | 1 << ((hash >> (6 * part)) % 64));
        ((((hash >> 32) * self.words.len() as u64) >> 32) as usize, bits)
    }
}
