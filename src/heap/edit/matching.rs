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

pub(super) struct Origins {
    /// For each element after, the element before that it came from.
    pub(super) of_each: Vec<Option<usize>>,
    /// Whether another answer fits as well.
    pub(super) is_a_guess: bool,
}

pub(super) fn origins(before: &[Value<'_>], after: &[Value<'_>]) -> Origins {
    let (origins, taken) = (vec![None; after.len()], vec![false; before.len()]);
    let mut matching = Matching { before, after, origins, taken };
    let votes = votes(before, after);
    matching.unchanged();
    let has_a_tie = matching.by_votes(&votes);
    let is_a_guess = has_a_tie || matching.may_have_stayed_put(&votes);
    matching.by_position();
    Origins { of_each: matching.origins, is_a_guess }
}

/// The distinctive fields that two elements share. Numbers count for less than all else, since
/// programs renumber elements.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Votes {
    others: usize,
    numbers: usize,
}

/// By the element after and the element before.
type Ballot = HashMap<(usize, usize), Votes>;

/// A field that one element alone had, and one alone has, speaks for their being the same.
fn votes(before: &[Value<'_>], after: &[Value<'_>]) -> Ballot {
    let (old_owners, mut ballot) = (sole_owners(before), Ballot::default());
    for (field @ (_, is_number), new) in sole_owners(after) {
        if let (Some(new), Some(&Some(old))) = (new, old_owners.get(&field)) {
            let votes = ballot.entry((new, old)).or_default();
            *if is_number { &mut votes.numbers } else { &mut votes.others } += 1;
        }
    }
    ballot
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

    /// Says whether two pairs with equal votes wanted the same element.
    fn by_votes(&mut self, ballot: &Ballot) -> bool {
        let mut ranked: Vec<_> = ballot.iter().map(|(&pair, &votes)| (votes, pair)).collect();
        ranked
            .sort_by_key(|&(votes, (new, old))| (std::cmp::Reverse(votes), new.abs_diff(old), new));
        let mut has_a_tie = false;
        for equals in ranked.chunk_by(|a, b| a.0 == b.0) {
            let is_open = |this: &Self, (new, old): (usize, usize)| {
                this.origins[new].is_none() && !this.taken[old]
            };
            let open: Vec<_> =
                equals.iter().map(|&(_, pair)| pair).filter(|&pair| is_open(self, pair)).collect();
            for (new, old) in open {
                if is_open(self, (new, old)) { self.pair(new, old) } else { has_a_tie = true }
            }
        }
        has_a_tie
    }

    /// Whether one number is all that says that an element moved, where every element may instead
    /// have been changed in place: `[1, 2]` became `[2, 3]` either way.
    fn may_have_stayed_put(&self, ballot: &Ballot) -> bool {
        let moved_by_a_number = |(new, origin): (usize, &Option<usize>)| {
            let votes = origin.filter(|&old| old != new).and_then(|old| ballot.get(&(new, old)));
            votes == Some(&Votes { others: 0, numbers: 1 })
        };
        self.before.len() == self.after.len()
            && self.origins.contains(&None)
            && self.origins.iter().enumerate().any(moved_by_a_number)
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

/// Each field, as its hash and whether it is a number, with the element that has it if only one does.
fn sole_owners(elements: &[Value<'_>]) -> HashMap<(u64, bool), Option<usize>> {
    let mut owners = HashMap::default();
    for (index, element) in elements.iter().enumerate() {
        for (key, value) in element.as_dict().into_iter().flatten() {
            let is_number = value.as_f64().is_some() || value.as_bool().is_some();
            let field = (hash((key, fingerprint(value))), is_number);
            owners.entry(field).and_modify(|owner| *owner = None).or_insert(Some(index));
        }
    }
    owners
}
