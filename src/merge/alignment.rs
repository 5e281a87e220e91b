//! Telling what one side has done to each element of an array: kept, changed, moved or removed it.

use std::collections::VecDeque;
use std::ops::Range;

use foldhash::HashMap;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::heap::{Value, fingerprint_in_any_key_order, identical};

/// Looking for the likest element compares each pair, so it is done only among this many pairs.
const MAX_PAIRS: usize = 1 << 12;

/// One version of an array.
pub(super) struct Sequence<'v> {
    pub(super) elements: Vec<Value<'v>>,
    /// Equal for elements that count as the same one: those with one key, or else with one value.
    pub(super) identities: Vec<u64>,
}

impl<'v> Sequence<'v> {
    pub(super) fn of(array: Value<'v>, key: Option<&str>) -> Self {
        let elements = Vec::from_iter(array.as_array().into_iter().flatten());
        let identity = |element: &Value<'_>| {
            fingerprint_in_any_key_order(key.map_or(*element, |key| element.get(key)))
        };
        Self { identities: elements.iter().map(identity).collect(), elements }
    }
}

/// What has become of one element of the base.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Removed,
    /// It is at this index, between the same neighbours. It may have been edited.
    Stayed(usize),
    /// Another value has taken its place, and has too little in common with it to be merged with it.
    Replaced(usize),
    Moved(usize),
}

impl Fate {
    pub(super) fn index(self) -> Option<usize> {
        match self {
            Self::Removed => None,
            Self::Stayed(index) | Self::Replaced(index) | Self::Moved(index) => Some(index),
        }
    }
}

/// An element that a side has put between two of the base.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    /// How many elements of the base come before it.
    pub(super) gap: usize,
    pub(super) index: usize,
    /// Its index in the base, if it was moved.
    pub(super) from: Option<usize>,
}

pub(super) struct Alignment {
    /// For each element of the base.
    pub(super) fates: Vec<Fate>,
    /// In order.
    pub(super) arrivals: Vec<Arrival>,
}

impl Alignment {
    pub(super) fn by_position(len: usize) -> Self {
        Self { fates: (0..len).map(Fate::Stayed).collect(), arrivals: Vec::new() }
    }

    pub(super) fn of(base: &Sequence<'_>, side: &Sequence<'_>, has_keys: bool) -> Self {
        let mut matcher = Matcher {
            base,
            side,
            fates: vec![Fate::Removed; base.elements.len()],
            origins: vec![None; side.elements.len()],
        };
        let mut hunks = Vec::new();
        for (tag, old, new) in differences(&base.identities, &side.identities) {
            if tag == DiffTag::Equal {
                old.zip(new).for_each(|(old, new)| matcher.pair(old, Fate::Stayed(new)));
            } else {
                hunks.push((old, new));
            }
        }
        matcher.find_moves();
        if !has_keys {
            for (old, new) in hunks {
                matcher.find_edits(old, new);
            }
        }
        matcher.finish()
    }
}

/// The stretches in which two sequences are equal, and those in which they are not.
fn differences(old: &[u64], new: &[u64]) -> Vec<(DiffTag, Range<usize>, Range<usize>)> {
    let shortest = Vec::from_iter(
        capture_diff_slices(Algorithm::Myers, old, new).iter().map(|op| op.as_tag_tuple()),
    );
    let gone: usize =
        shortest.iter().filter(|own| own.0 != DiffTag::Equal).map(|own| own.1.len()).sum();
    // Among equal elements, a change in place looks just like a removal here and an insertion there.
    if old.len() == new.len() && old.iter().zip(new).filter(|(old, new)| old != new).count() <= gone
    {
        let tag =
            |index: usize| if old[index] == new[index] { DiffTag::Equal } else { DiffTag::Replace };
        return Vec::from_iter(
            (0..old.len()).map(|index| (tag(index), index..index + 1, index..index + 1)),
        );
    }
    shortest
}

struct Matcher<'m, 'v> {
    base: &'m Sequence<'v>,
    side: &'m Sequence<'v>,
    fates: Vec<Fate>,
    /// For each element of the side, its index in the base.
    origins: Vec<Option<usize>>,
}

impl Matcher<'_, '_> {
    fn pair(&mut self, old: usize, fate: Fate) {
        self.fates[old] = fate;
        if let Some(new) = fate.index() {
            self.origins[new] = Some(old);
        }
    }

    fn find_moves(&mut self) {
        let mut gone = HashMap::<u64, VecDeque<usize>>::default();
        for old in (0..self.fates.len()).filter(|&old| self.fates[old] == Fate::Removed) {
            gone.entry(self.base.identities[old]).or_default().push_back(old);
        }
        for new in 0..self.origins.len() {
            if self.origins[new].is_none()
                && let Some(old) =
                    gone.get_mut(&self.side.identities[new]).and_then(VecDeque::pop_front)
            {
                self.pair(old, Fate::Moved(new));
            }
        }
    }

    /// Pairs the elements that have gone from one stretch with those that have come. A reference is never an edit of another.
    fn find_edits(&mut self, old: Range<usize>, new: Range<usize>) {
        let olds = old.filter(|&old| {
            self.fates[old] == Fate::Removed && self.base.elements[old].link().is_none()
        });
        let olds = Vec::from_iter(olds);
        let news = new
            .filter(|&new| self.origins[new].is_none() && self.side.elements[new].link().is_none());
        let news = Vec::from_iter(news);
        let are_similar =
            |old: usize, new: usize| are_similar(self.base.elements[old], self.side.elements[new]);
        let mut pairs = Vec::new();
        if olds.len() * news.len() <= MAX_PAIRS && olds.len() != news.len() {
            let mut rest = &news[..];
            for &old in &olds {
                if let Some(found) = rest.iter().position(|&new| are_similar(old, new)) {
                    pairs.push((old, Fate::Stayed(rest[found])));
                    rest = &rest[found + 1..];
                }
            }
        } else if olds.len() == news.len() {
            let fate = |old, new| {
                if are_similar(old, new) { Fate::Stayed(new) } else { Fate::Replaced(new) }
            };
            pairs.extend(olds.iter().zip(&news).map(|(&old, &new)| (old, fate(old, new))));
        }
        for (old, fate) in pairs {
            self.pair(old, fate);
        }
    }

    fn finish(self) -> Alignment {
        let mut arrivals = Vec::new();
        let mut gap = 0;
        for (index, from) in self.origins.into_iter().enumerate() {
            match from {
                Some(old) if !matches!(self.fates[old], Fate::Moved(_)) => gap = old + 1,
                _ => arrivals.push(Arrival { gap, index, from }),
            }
        }
        Alignment { fates: self.fates, arrivals }
    }
}

/// Whether one is likely to be an edit of the other: two dicts with half of their fields equal, or two arrays with
/// half of their elements.
fn are_similar(old: Value<'_>, new: Value<'_>) -> bool {
    if let (Some(old), Some(new)) = (old.as_dict(), new.as_dict()) {
        let equal = old.iter().filter(|&(key, value)| identical(value, new.get(key))).count();
        // What is inside a lone field is looked at when it is merged.
        let has_one_key = old.len() == 1 && old.keys().eq(new.keys());
        return has_one_key || 2 * equal >= old.len();
    }
    old.as_array().zip(new.as_array()).is_some_and(|(old, new)| {
        2 * old.iter().zip(new).filter(|&(old, new)| identical(old, new)).count() >= old.len()
    })
}
