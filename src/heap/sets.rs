//! Telling whether a change has given a long array an element twice, without reading all of it each time.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::array::Array;
use super::diff::compare::{fingerprint, identical};
use super::value::Value;
use super::word::Offset;

/// A shorter array is quick to search.
const MIN_LEN: usize = 64;
/// A table costs about as much as this many searches.
const SEARCHES_BEFORE_TABLE: u8 = 4;
/// A table counts as no more memory than this, so that a huge one does not have its page flushed and start over.
const MAX_COUNTED_BYTES: usize = 1 << 20;

/// What is known of the sets in one heap that have been changed, by where each array's newest version is.
#[derive(Default)]
pub(crate) struct KnownSets {
    by_array: BTreeMap<Offset, KnownSet>,
    memory_bytes: usize,
}

#[derive(Default)]
struct KnownSet {
    searches: u8,
    /// Has the fingerprint of each element, with the index where that once was.
    table: HashMap<u64, usize>,
}

impl KnownSets {
    /// `new` is `old` with at most one new element, at `index`. Says whether it has that one twice.
    pub(crate) fn has_twice(&mut self, [old, new]: [Value<'_>; 2], index: Option<usize>) -> bool {
        let Some(array) = new.as_array() else { return false };
        let mut known =
            old.place.word().target().and_then(|at| self.by_array.remove(&at)).unwrap_or_default();
        let had_table = !known.table.is_empty();
        let has_twice = index.is_some_and(|index| known.has_twice(old, array, index));
        if !had_table {
            self.memory_bytes += MAX_COUNTED_BYTES.min(32 * known.table.len());
        }
        // A change that is refused is undone, and the old version is the newest again.
        let newest = if has_twice { old } else { new };
        if let Some(at) = newest.place.word().target().filter(|_| array.len() >= MIN_LEN) {
            self.by_array.insert(at, known);
        }
        has_twice
    }

    #[inline]
    pub(super) fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    /// For when the bytes from `end` on are undone.
    pub(super) fn forget_from(&mut self, end: Offset) {
        while self.by_array.last_key_value().is_some_and(|(&at, _)| at >= end) {
            self.by_array.pop_last();
        }
    }
}

impl KnownSet {
    fn has_twice(&mut self, old: Value<'_>, array: Array<'_>, index: usize) -> bool {
        let added = array.get(index);
        let is_twin = |(other, element)| other != index && identical(element, added);
        if self.table.is_empty() {
            self.searches = self.searches.saturating_add(1);
            if self.searches <= SEARCHES_BEFORE_TABLE {
                return array.iter().enumerate().any(is_twin);
            }
            // Of the old version, which stays if this change is refused.
            let elements = old.as_array().into_iter().flatten();
            self.table.extend(elements.map(fingerprint).zip(0..));
        }
        let fingerprint = fingerprint(added);
        let Some(&hint) = self.table.get(&fingerprint) else {
            self.table.insert(fingerprint, index);
            return false;
        };
        is_twin((hint, array.get(hint))) || array.iter().enumerate().any(is_twin)
    }
}
