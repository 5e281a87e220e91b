//! Working out which element of an array became which.
//!
//! An element keeps its unknown fields only if it is recognised. Giving it another's would be
//! worse than giving it none, so every rule here needs some evidence.

use foldhash::HashMap;

use super::compare::{Lookup, fingerprint, hash, is_view_of, same};
use crate::heap::array::Array;
use crate::heap::value::Value;

/// For each element of `view`, the element of `stored` that it was decoded from, where a set has
/// put them in another order.
pub(super) fn shuffled_origins(view: Array<'_>, stored: Array<'_>) -> Option<Vec<usize>> {
    // Only what every element has on both sides can tell elements apart.
    let is_plain = |value: Value<'_>| value.as_str().is_some() || value.as_i64().is_some();
    let mut keys: Vec<_> = view.get(0).as_dict().iter().flat_map(|dict| dict.keys()).collect();
    keys.retain(|key| view.iter().chain(stored).all(|element| is_plain(element.get(key))));
    let mark = |element: Value<'_>| match element.as_dict() {
        Some(dict) => keys.iter().fold(0, |sum, key| hash((sum, fingerprint(dict.get(key))))),
        None => fingerprint(element),
    };
    let mut candidates = Lookup::by_hash(stored.iter().map(mark).zip(0..));
    let origin = |element| {
        candidates.take_by_hash(mark(element), |&index| is_view_of(element, stored.get(index)))
    };
    view.iter().map(origin).collect()
}

/// For each element of `after`, the element of `before` that it came from.
pub(super) fn origins(before: &[Value<'_>], after: &[Value<'_>]) -> Vec<Option<usize>> {
    let mut matching = Matching {
        before,
        after,
        origins: vec![None; after.len()],
        taken: vec![false; before.len()],
    };
    matching.unchanged();
    matching.by_distinctive_fields();
    matching.by_position();
    matching.origins
}

struct Matching<'m, 'h> {
    before: &'m [Value<'h>],
    after: &'m [Value<'h>],
    origins: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl Matching<'_, '_> {
    fn pair(&mut self, new: usize, old: usize) {
        (self.origins[new], self.taken[old]) = (Some(old), true);
    }

    fn open_before(&self) -> Vec<usize> {
        (0..self.before.len()).filter(|&old| !self.taken[old]).collect()
    }

    fn open_after(&self) -> Vec<usize> {
        (0..self.after.len()).filter(|&new| self.origins[new].is_none()).collect()
    }

    /// Equal elements are the same one: first those that stayed put, then those that moved.
    fn unchanged(&mut self) {
        if self.before.len() == self.after.len() {
            let stayed = |&index: &usize| same(self.before[index], self.after[index]);
            let stayed: Vec<_> = (0..self.after.len()).filter(stayed).collect();
            stayed.into_iter().for_each(|index| self.pair(index, index));
        }
        let mut open =
            Lookup::new(self.open_before().into_iter().map(|old| (self.before[old], old)));
        for new in self.open_after() {
            let value = self.after[new];
            if let Some(old) = open.take(value, |&old| same(self.before[old], value)) {
                self.pair(new, old);
            }
        }
    }

    /// A field that one element alone had, and one alone has, speaks for their being the same.
    fn by_distinctive_fields(&mut self) {
        let (old_owners, new_owners) = (sole_owners(self.before), sole_owners(self.after));
        let mut votes = HashMap::<_, usize>::default();
        for (field, new) in new_owners {
            if let (Some(new), Some(&Some(old))) = (new, old_owners.get(&field)) {
                *votes.entry((new, old)).or_default() += 1;
            }
        }
        let mut votes: Vec<_> = votes.into_iter().collect();
        votes
            .sort_by_key(|&((new, old), count)| (std::cmp::Reverse(count), new.abs_diff(old), new));
        for ((new, old), _) in votes {
            if self.origins[new].is_none() && !self.taken[old] {
                self.pair(new, old);
            }
        }
    }

    /// Between two recognised elements, as many old ones as new ones were changed in place.
    fn by_position(&mut self) {
        for gap in self.open_after().chunk_by(|a, b| a + 1 == *b) {
            let first =
                gap[0].checked_sub(1).and_then(|left| self.origins[left]).map_or(0, |old| old + 1);
            let open = self.taken[first..].iter().take(gap.len() + 1).take_while(|taken| !**taken);
            if open.count() == gap.len() {
                gap.iter().zip(first..).for_each(|(&new, old)| self.pair(new, old));
            }
        }
    }
}

/// Each field, key and value together, with the element that has it if only one does.
fn sole_owners(elements: &[Value<'_>]) -> HashMap<u64, Option<usize>> {
    let mut owners = HashMap::default();
    for (index, element) in elements.iter().enumerate() {
        for (key, value) in element.as_dict().into_iter().flatten() {
            let field = hash((key, fingerprint(value)));
            owners.entry(field).and_modify(|owner| *owner = None).or_insert(Some(index));
        }
    }
    owners
}
