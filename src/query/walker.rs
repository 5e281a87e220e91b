//! What cursors have in common: a place in the merged results of one or more soups.
//!
//! A place is a key and an id, not a pointer, so it means the same in any state. A move starts
//! a stream from there. In snapshots it reads ahead, so that most single steps need none.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::sync::Arc;

use super::bad_query;
use super::lookup::index_key;
use super::operand::{Operand, write_key};
use super::position::{CursorPlace, Position, Spot};
use super::prepared::Prepared;
use super::spec::{Order, Spec};
use super::state::{State, StateId};
use super::stream::count;
use crate::engine::Entry;
use crate::error::{Error, Result};
use crate::index::key::{self, MISSING};
use crate::model::{Id, OwnedValue, Ref};
use crate::schema::MAX_PARTS;

const MAX_READ_AHEAD: usize = 256;

#[derive(Clone)]
pub(crate) struct CursorWalker<'f> {
    /// The same query on each member's soup.
    specs: Vec<Spec<'f>>,
    /// For the states with these stamps.
    prepared: Vec<(StateId, Arc<Prepared<'f>>)>,
    /// The last result that the offset leaves out, or the start.
    before_first: CursorPlace,
    /// The last result that the limit allows, or the start if that is none.
    last: CursorPlace,
    place: CursorPlace,
    /// The fingerprint of the order that `place` is in, if that is not the walker's own.
    foreign_order: Option<u32>,
    ahead: ReadAhead,
}

/// The places that follow the walker's own in one direction.
#[derive(Clone, Default)]
struct ReadAhead {
    places: VecDeque<CursorPlace>,
    is_along: bool,
    /// How many single steps the walker has taken in that direction. It reads as many ahead.
    steps: usize,
}

/// An entry, and where it sorts.
type Found<'v> = (Entry<'v>, CursorPlace);

impl<'f> CursorWalker<'f> {
    pub(crate) fn new(specs: Vec<Spec<'f>>) -> Self {
        Self {
            specs,
            prepared: Vec::new(),
            before_first: CursorPlace::Start,
            last: CursorPlace::End,
            place: CursorPlace::Start,
            foreign_order: None,
            ahead: ReadAhead::default(),
        }
    }

    pub(crate) fn position(&self) -> Position {
        let has_key = matches!(self.place, CursorPlace::At(..));
        let order = self.foreign_order.or(self.own_order()).filter(|_| has_key);
        Position { place: self.place.clone(), order }
    }

    fn own_order(&self) -> Option<u32> {
        self.specs.first().map(Spec::order_fingerprint)
    }

    fn require_own_order(&self) -> Result<()> {
        if self.foreign_order.is_none() {
            return Ok(());
        }
        Err(bad_query("its cursor was resumed at a position from another order; reset the cursor"))
    }

    /// Which of the states the walker's entry is in.
    pub(crate) fn member(&self) -> Option<usize> {
        if let CursorPlace::At(_, member) = self.place { Some(member) } else { None }
    }

    pub(crate) fn resume(&mut self, position: Position) {
        // A list that a transaction has outdated is made afresh. A snapshot's stays good.
        self.prepared.retain(|(stamp, _)| !stamp.is_writing);
        self.jump_to(position.place);
        self.foreign_order = position.order.filter(|&order| Some(order) != self.own_order());
    }

    fn jump_to(&mut self, place: CursorPlace) {
        self.place = place;
        self.foreign_order = None;
        self.ahead = ReadAhead::default();
    }

    fn prepare(&mut self, states: &[&State]) -> Result<()> {
        if self.prepared.iter().map(|(stamp, _)| stamp).eq(states.iter().map(|state| state.stamp()))
        {
            return Ok(());
        }
        let prepare = |(state, spec): (&&State, &Spec<'f>)| {
            Ok((state.stamp().clone(), Arc::new(Prepared::new(state, spec)?)))
        };
        self.prepared = states.iter().zip(&self.specs).map(prepare).collect::<Result<_>>()?;
        self.ahead = ReadAhead::default();
        self.find_bounds(states).inspect_err(|_| self.prepared.clear())
    }

    fn find_bounds(&mut self, states: &[&State]) -> Result<()> {
        let Some(&Spec { offset, limit, .. }) = self.specs.first() else { return Ok(()) };
        let place_after = |count: u64| -> Result<CursorPlace> {
            let Some(skipped) = count.checked_sub(1) else { return Ok(CursorPlace::Start) };
            let found = self.search(states, &CursorPlace::Start, true, false, skipped)?;
            Ok(found.map_or(CursorPlace::End, |(_, place)| place))
        };
        let before_first = place_after(offset)?;
        let last = limit.map(|limit| place_after(offset.saturating_add(limit))).transpose()?;
        self.before_first = before_first;
        self.last = last.unwrap_or(CursorPlace::End);
        Ok(())
    }

    /// Whether the offset and the limit allow a result at this place.
    fn is_within_bounds(&self, place: &CursorPlace) -> bool {
        self.compare(place, &self.before_first).is_gt() && self.compare(place, &self.last).is_le()
    }

    fn compare(&self, a: &CursorPlace, b: &CursorPlace) -> Ordering {
        let is_reversed = self.specs.first().is_some_and(|spec| spec.is_reversed);
        match (a, b) {
            (CursorPlace::At(a, a_member), CursorPlace::At(b, b_member)) => {
                a.compare(b, is_reversed).then(a_member.cmp(b_member))
            }
            (CursorPlace::Start, CursorPlace::Start) | (CursorPlace::End, CursorPlace::End) => {
                Ordering::Equal
            }
            (CursorPlace::Start, _) | (_, CursorPlace::End) => Ordering::Less,
            _ => Ordering::Greater,
        }
    }

    /// The result that is `skipped` after the first from `from`, along the order or against it.
    fn search<'v>(
        &self,
        states: &[&'v State],
        from: &CursorPlace,
        is_along: bool,
        includes_from: bool,
        skipped: u64,
    ) -> Result<Option<Found<'v>>> {
        self.walk(states, from, is_along, includes_from)?(skipped)
    }

    /// The merged results from `from` on. Each call passes over so many, and gives the next.
    fn walk<'v>(
        &self,
        states: &[&'v State],
        from: &CursorPlace,
        is_along: bool,
        includes_from: bool,
    ) -> Result<impl FnMut(u64) -> Result<Option<Found<'v>>>> {
        let toward = move |order: Ordering| if is_along { order } else { order.reverse() };
        let spot = if let CursorPlace::At(spot, _) = from { Some(spot) } else { None };
        let is_at_far_end = *from == if is_along { CursorPlace::End } else { CursorPlace::Start };
        let mut members = Vec::new();
        for (member, (state, (_, prepared))) in states.iter().zip(&self.prepared).enumerate() {
            if is_at_far_end {
                break;
            }
            let mut walk = prepared.walk(state, spot, is_along)?;
            let mut next = move |skipped| -> Result<Option<Found<'v>>> {
                Ok(walk.next(skipped)?.map(|(entry, spot)| (entry, CursorPlace::At(spot, member))))
            };
            let is_passed = |(_, place): &Found<'_>| match toward(self.compare(place, from)) {
                Ordering::Equal => !includes_from,
                order => order.is_lt(),
            };
            let head = match next(0)? {
                Some(first) if is_passed(&first) => next(0)?,
                first => first,
            };
            members.push((head, next));
        }
        Ok(move |mut skipped: u64| {
            loop {
                // A head is read only when it is needed, since it may be past the limit, and damaged.
                for (head, next) in members.iter_mut().filter(|(head, _)| head.is_none()) {
                    *head = next(0)?;
                }
                members.retain(|(head, _)| head.is_some());
                let is_alone = members.len() == 1;
                let first = members.iter_mut().min_by(|(a, _), (b, _)| match (a, b) {
                    (Some((_, a)), Some((_, b))) => toward(self.compare(a, b)),
                    _ => Ordering::Equal,
                });
                let Some((head, next)) = first else { return Ok(None) };
                let taken = head.take();
                match skipped {
                    0 => return Ok(taken),
                    _ if is_alone => return next(skipped - 1),
                    _ => skipped -= 1,
                }
            }
        })
    }

    /// Goes to the result that a search finds, or to the end that it runs into. `read_ahead` is how many more to note.
    fn go<'v>(
        &mut self,
        states: &[&'v State],
        from: &CursorPlace,
        (is_along, includes_from): (bool, bool),
        skipped: u64,
        read_ahead: usize,
    ) -> Result<Option<Entry<'v>>> {
        let mut walk = match is_along {
            true if self.compare(from, &self.before_first).is_le() => {
                self.walk(states, &self.before_first, true, false)?
            }
            false if self.compare(from, &self.last).is_gt() => {
                self.walk(states, &self.last, false, true)?
            }
            _ => self.walk(states, from, is_along, includes_from)?,
        };
        let is_allowed = |(_, place): &Found<'_>| self.is_within_bounds(place);
        let (entry, place) = walk(skipped)?.filter(is_allowed).unzip();
        // An error ahead is left for the step that meets it.
        let later = std::iter::from_fn(|| walk(0).ok().flatten().filter(is_allowed));
        let read_ahead = if entry.is_some() { read_ahead } else { 0 };
        let places = later.take(read_ahead).map(|(_, place)| place).collect();
        drop(walk);
        self.jump_to(place.unwrap_or(if is_along { CursorPlace::End } else { CursorPlace::Start }));
        self.ahead.places = places;
        Ok(entry)
    }

    pub(crate) fn move_by<'v>(
        &mut self,
        states: &[&'v State],
        distance: i64,
    ) -> Result<Option<Entry<'v>>> {
        self.require_own_order()?;
        self.prepare(states)?;
        match distance.unsigned_abs() {
            0 => {
                let found = self.search(states, &self.place, true, true, 0)?;
                let is_here =
                    |(_, place): &Found<'_>| *place == self.place && self.is_within_bounds(place);
                Ok(found.filter(is_here).map(|(entry, _)| entry))
            }
            1 => self.step(states, distance > 0),
            steps => self.go(states, &self.place.clone(), (distance > 0, false), steps - 1, 0),
        }
    }

    fn step<'v>(&mut self, states: &[&'v State], is_along: bool) -> Result<Option<Entry<'v>>> {
        if self.ahead.is_along != is_along {
            self.ahead = ReadAhead::default();
        }
        let steps = self.ahead.steps;
        let entry = if let Some(CursorPlace::At(spot, member)) = self.ahead.places.front() {
            let soup = self.prepared[*member].1.logical().soup;
            let entry = states[*member].entry(soup.reference(spot.id))?;
            self.place = self.ahead.places.pop_front().expect("it has a front");
            Some(entry)
        } else {
            let may_change = states.iter().any(|state| state.stamp().is_writing);
            let read_ahead = if may_change { 0 } else { steps.min(MAX_READ_AHEAD) };
            self.go(states, &self.place.clone(), (is_along, false), 0, read_ahead)?
        };
        self.ahead.is_along = is_along;
        self.ahead.steps = steps + 1;
        Ok(entry)
    }

    pub(crate) fn seek<'v>(
        &mut self,
        states: &[&'v State],
        key: &Operand,
    ) -> Result<Option<Entry<'v>>> {
        self.prepare(states)?;
        let Some(&state) = states.first() else { return Ok(None) };
        let mut spot = self.spot_before(state, key.value())?;
        // A time is sought among microseconds, unless the results have times as serde writes them.
        if let Some(micros) = key.forms().next().filter(|&form| form != key.value()) {
            let in_micros = self.spot_before(state, micros)?;
            let shared_len =
                spot.key.iter().zip(&in_micros.key).take_while(|(a, b)| a == b).count();
            let start = spot.key.get(..=shared_len).unwrap_or_default();
            let from = CursorPlace::At(spot.clone(), 0);
            let mut has_times = false;
            for is_along in [true, false] {
                let neighbour = self.search(states, &from, is_along, true, 0)?;
                has_times |= matches!(neighbour, Some((_, CursorPlace::At(other, _))) if other.key.starts_with(start));
            }
            spot = if has_times { spot } else { in_micros };
        }
        self.go(states, &CursorPlace::At(spot, 0), (true, true), 0, 0)
    }

    /// The spot that is just ahead of every result with this key.
    fn spot_before(&self, state: &State, key: &OwnedValue) -> Result<Spot> {
        let logical = self.prepared[0].1.logical();
        let mut bytes = Vec::new();
        match (&logical.order, &logical.ordering_index, key) {
            (Order::Fields(fields), ..) => {
                match write_key(state, key, (&fields[0].field, logical.collation), &mut bytes)? {
                    true if fields[0].is_descending => key::invert(&mut bytes),
                    true => {}
                    false => bytes.push(MISSING),
                }
            }
            (Order::Nearest(_), ..) => {
                return Err(Error::BadKey { cause: "an order by distance has no key to seek" });
            }
            (Order::Relevance, ..) => {
                return Err(Error::BadKey { cause: "the results of a search have no key to seek" });
            }
            (Order::Index(_), Some(fit), _) => {
                bytes = index_key(state, &fit.index, key, fit.index.definition.collation())?
            }
            (_, _, OwnedValue::Int(id)) => return Ok(Spot { key: bytes, id: (*id).max(0) as Id }),
            _ => return Err(Error::BadKey { cause: "a cursor in order of id takes an id" }),
        }
        if logical.is_reversed {
            // Above the id, or any further parts, that can follow these bytes.
            bytes.extend([MISSING; MAX_PARTS + 1]);
        }
        Ok(Spot { key: bytes, id: if logical.is_reversed { Id::MAX } else { 0 } })
    }

    /// Goes to an entry if it is one of the results, and otherwise stays.
    pub(crate) fn seek_entry<'v>(
        &mut self,
        states: &[&'v State],
        entry: Ref,
    ) -> Result<Option<Entry<'v>>> {
        self.prepare(states)?;
        for (member, (state, (_, prepared))) in states.iter().zip(&self.prepared).enumerate() {
            let found = match state.get(entry) {
                Err(Error::OtherStore { .. }) if states.len() > 1 => None,
                found => found?.filter(|found| {
                    found.reference().address.soup == prepared.logical().soup.number()
                }),
            };
            let spot = found.map(|found| prepared.spot_of(state, found)).transpose()?.flatten();
            if let Some(place) = spot
                .map(|spot| CursorPlace::At(spot, member))
                .filter(|place| self.is_within_bounds(place))
            {
                self.jump_to(place);
                return Ok(found);
            }
        }
        Ok(None)
    }

    pub(crate) fn count(&self, states: &[&State]) -> Result<u64> {
        let Some(&Spec { offset, limit, .. }) = self.specs.first() else { return Ok(0) };
        let end = limit.map(|limit| limit.saturating_add(offset));
        let mut total = 0;
        for (state, spec) in states.iter().zip(&self.specs) {
            total += count(state, &Spec { offset: 0, limit: end, ..spec.clone() })?;
        }
        Ok(total.min(end.unwrap_or(u64::MAX)).saturating_sub(offset))
    }
}
