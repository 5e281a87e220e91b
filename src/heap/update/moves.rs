//! Following the parts that hold unknown data when they leave their places.
//!
//! Such a part is recognised only by being unchanged and the only one of its looks.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::compare::{fingerprint, identical};
use super::members::{Kind, Location, members};
use super::refusal::{Refusal, Risk};
use crate::heap::Value;

/// The most parts among which an exchange of places is looked for.
const MAX_EXCHANGED: usize = 8;

/// A stored value, and what the type wrote for it before the change.
#[derive(Clone, Copy)]
pub(super) struct Old<'v> {
    pub(super) stored: Value<'v>,
    pub(super) written: Value<'v>,
}

struct Departure<'v> {
    old: Old<'v>,
    /// Where the departures inside this one end. They follow it in the list.
    end: usize,
    has_arrived: bool,
}

#[derive(Default)]
pub(super) struct Moves<'v> {
    departures: Vec<Departure<'v>>,
    /// By fingerprint. The last is the first to try.
    by_looks: HashMap<u64, Vec<usize>>,
    /// What was changed under its key, by fingerprint, and the fingerprint of what it became.
    changed: HashMap<u64, (Value<'v>, u64)>,
    /// The fingerprints of the parts with no unknown data that have left their places.
    known: HashSet<u64>,
    /// The departures that something unrecognised has taken the place of.
    replaced: HashSet<Location>,
    /// The keys of each kind of struct that is new.
    new_structs: HashSet<Vec<u64>>,
}

impl<'v> Moves<'v> {
    pub(super) fn is_empty(&self) -> bool {
        self.departures.is_empty() && self.changed.is_empty()
    }

    /// Notes a part that has left its place. `add_inside` notes those in it.
    pub(super) fn add_departure(&mut self, old: Old<'v>, add_inside: impl FnOnce(&mut Self)) {
        let place = self.departures.len();
        self.departures.push(Departure { old, end: 0, has_arrived: false });
        if Kind::of(old.written) != Kind::Scalar {
            self.by_looks.entry(fingerprint(old.written)).or_default().push(place);
            add_inside(self);
        }
        self.departures[place].end = self.departures.len();
    }

    pub(super) fn add_known_departure(&mut self, written: Value<'_>) {
        self.known.insert(fingerprint(written));
    }

    pub(super) fn is_known_departure(&self, new: Value<'_>) -> bool {
        self.known.contains(&fingerprint(new))
    }

    pub(super) fn add_change(&mut self, written: Value<'v>, new: Value<'_>) {
        self.changed.insert(fingerprint(written), (written, fingerprint(new)));
    }

    /// Whether `new` is `written` with one value changed, whatever other changed part it now looks
    /// like. Counts and states often come to equal a neighbour's. Parts that have exchanged their
    /// looks may have exchanged places.
    pub(super) fn is_changed_in_place(&self, written: Value<'_>, new: Value<'_>) -> bool {
        let (was, is) = (fingerprint(written), fingerprint(new));
        let became = |looks: &u64| self.changed.get(looks).map(|&(_, new)| new);
        let mut chain = std::iter::successors(Some(is), became).take(MAX_EXCHANGED);
        self.changed.contains_key(&is)
            && !self.by_looks.contains_key(&is)
            && !chain.any(|looks| looks == was)
            && differ_in_one_value(written, new)
    }

    pub(super) fn add_replacement(&mut self, old: Old<'v>) {
        self.replaced.insert(Location::of(old.stored));
    }

    /// The part that `new` is, if it is one that has left its place.
    pub(super) fn recognise(&mut self, new: Value<'v>) -> Result<Option<Old<'v>>, Refusal> {
        let looks = fingerprint(new);
        if let Some(&(changed, _)) =
            self.changed.get(&looks).filter(|(changed, _)| identical(*changed, new))
        {
            return Err(Refusal::risking(Location::of(changed), Risk::ChangedOrMoved));
        }
        let Some(candidates) = self.by_looks.get_mut(&looks) else { return Ok(None) };
        let place = candidates[candidates.len() - 1];
        candidates.truncate(1.max(candidates.len() - 1));
        let (old, span) = (self.departures[place].old, self.span(place));
        let twin = self.departures[self.by_looks[&looks][self.by_looks[&looks].len() - 1]].old;
        let is_clear = identical(old.written, new)
            && !self.known.contains(&looks)
            && old.stored.validate().is_ok()
            && identical(old.stored, twin.stored)
            && !self.departures[span.clone()].iter().any(|part| part.has_arrived);
        if !is_clear {
            return Err(Refusal::risking(Location::of(old.written), Risk::Twins));
        }
        self.departures[span].iter_mut().for_each(|part| part.has_arrived = true);
        Ok(Some(old))
    }

    fn span(&self, place: usize) -> Range<usize> {
        place..self.departures[place].end
    }

    pub(super) fn add_new_struct(&mut self, new: Value<'_>) {
        self.new_structs.insert(keys_of(new));
    }

    /// Refuses to drop a part that something new may be a changed form of.
    pub(super) fn check_dropped(&self) -> Result<(), Refusal> {
        let includes =
            |all: &[u64], some: &[u64]| some.iter().all(|key| all.binary_search(key).is_ok());
        let may_be_new = |old: &Old<'_>| {
            let is_like = |keys: Vec<u64>| {
                self.new_structs
                    .iter()
                    .any(|new| !new.is_empty() && (includes(new, &keys) || includes(&keys, new)))
            };
            self.replaced.contains(&Location::of(old.stored))
                || (Kind::of(old.written) == Kind::Dict && is_like(keys_of(old.written)))
        };
        let mut dropped =
            self.departures.iter().filter(|part| !part.has_arrived).map(|part| part.old);
        match dropped.find(may_be_new) {
            Some(old) => Err(Refusal::risking(Location::of(old.written), Risk::ChangedOrReplaced)),
            None => Ok(()),
        }
    }
}

fn keys_of(fields: Value<'_>) -> Vec<u64> {
    let mut keys: Vec<_> = members(fields).map(|field| field.key.hash()).collect();
    keys.sort_unstable();
    keys
}

fn differ_in_one_value(old: Value<'_>, new: Value<'_>) -> bool {
    let mut pairs = members(old).zip(members(new));
    let mut differing = pairs.clone().filter(|(old, new)| !identical(old.value, new.value));
    members(old).len() == members(new).len()
        && pairs.all(|(old, new)| old.key.is(new.key))
        && match (differing.next(), differing.next()) {
            (Some((old, new)), None) => {
                !Kind::of(old.value).has_keys() || differ_in_one_value(old.value, new.value)
            }
            _ => false,
        }
}
