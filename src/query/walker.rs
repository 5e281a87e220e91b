//! What cursors have in common: a place in the merged results of one or more soups.
//!
//! A place is a key and an id, not a pointer, so it means the same in any state. Each move starts
//! a stream from there.

use std::cmp::Ordering;
use std::sync::Arc;

use super::lookup::index_key;
use super::operand::{Operand, write_key};
use super::plan::Plan;
use super::position::{CursorPlace, Position, Spot};
use super::prepared::{Prepared, count};
use super::spec::{Order, Spec};
use super::state::{State, StateId};
use crate::engine::Entry;
use crate::error::{Error, Result};
use crate::index::key::{self, MISSING};
use crate::model::{Id, OwnedValue, Ref};
use crate::schema::MAX_PARTS;

#[derive(Clone)]
pub(crate) struct CursorWalker<'f> {
    /// The same query on each member's soup.
    specs: Vec<Spec<'f>>,
    /// For the states with these stamps.
    prepared: Vec<(StateId, Arc<Prepared<'f>>)>,
    /// The last result that the limit allows, or the start if that is none.
    last: CursorPlace,
    place: CursorPlace,
}

/// An entry, and where it sorts.
type Found<'v> = (Entry<'v>, CursorPlace);

impl<'f> CursorWalker<'f> {
    pub(crate) fn new(specs: Vec<Spec<'f>>) -> Self {
        Self { specs, prepared: Vec::new(), last: CursorPlace::End, place: CursorPlace::Start }
    }

    pub(crate) fn position(&self) -> Position {
        Position(self.place.clone())
    }

    /// Which of the states the walker's entry is in.
    pub(crate) fn member(&self) -> Option<usize> {
        if let CursorPlace::At(_, member) = self.place { Some(member) } else { None }
    }

    pub(crate) fn resume(&mut self, position: Position) {
        // A list that a transaction has outdated is made afresh. A snapshot's stays good.
        self.prepared.retain(|(stamp, _)| !stamp.is_writing);
        self.place = position.0;
    }

    fn prepare(&mut self, states: &[&State]) -> Result<()> {
        if self.prepared.iter().map(|(stamp, _)| stamp).eq(states.iter().map(|state| state.stamp()))
        {
            return Ok(());
        }
        let prepare = |(state, spec): (&&State, &Spec<'f>)| {
            let prepared = if state.stamp().is_writing {
                Prepared::frozen(state, spec)
            } else {
                Prepared::new(state, Plan::new(state, spec)?, spec.limit)
            };
            Ok((state.stamp().clone(), prepared?))
        };
        self.prepared = states.iter().zip(&self.specs).map(prepare).collect::<Result<_>>()?;
        self.last = CursorPlace::End;
        self.last = match self
            .specs
            .first()
            .and_then(|spec| spec.limit)
            .map(|limit| limit.checked_sub(1))
        {
            None => CursorPlace::End,
            Some(None) => CursorPlace::Start,
            Some(Some(skipped)) => {
                let found = self
                    .search(states, &CursorPlace::Start, true, false, skipped)
                    .inspect_err(|_| self.prepared.clear())?;
                found.map_or(CursorPlace::End, |(_, place)| place)
            }
        };
        Ok(())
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
        mut skipped: u64,
    ) -> Result<Option<Found<'v>>> {
        let spot = match (from, is_along) {
            (CursorPlace::Start, false) | (CursorPlace::End, true) => return Ok(None),
            (CursorPlace::At(spot, _), _) => Some(spot),
            _ => None,
        };
        let toward = |order: Ordering| if is_along { order } else { order.reverse() };
        let mut heads = Vec::new();
        for (member, (state, (_, prepared))) in states.iter().zip(&self.prepared).enumerate() {
            let mut walk = prepared.walk(state, spot, is_along)?;
            let next = move |skipped| {
                Ok::<_, Error>(
                    walk(skipped)?.map(|(entry, spot)| (entry, CursorPlace::At(spot, member))),
                )
            };
            heads.push((None, next));
        }
        for (head, next) in &mut heads {
            let is_passed = |(_, place): &Found<'_>| match toward(self.compare(place, from)) {
                Ordering::Equal => !includes_from,
                order => order.is_lt(),
            };
            *head = next(0)?;
            if head.as_ref().is_some_and(is_passed) {
                *head = next(0)?;
            }
        }
        loop {
            heads.retain(|(head, _)| head.is_some());
            let is_alone = heads.len() == 1;
            let place = |head: &Option<Found<'_>>| {
                head.as_ref().map_or(CursorPlace::End, |(_, place)| place.clone())
            };
            let first =
                heads.iter_mut().min_by(|a, b| toward(self.compare(&place(&a.0), &place(&b.0))));
            let Some((head, next)) = first else { return Ok(None) };
            if skipped == 0 {
                return Ok(head.take());
            }
            let passed = if is_alone { skipped } else { 1 };
            *head = next(passed - 1)?;
            skipped -= passed;
        }
    }

    /// Goes to the result that a search finds, or to the end that it runs into.
    fn go<'v>(
        &mut self,
        states: &[&'v State],
        from: CursorPlace,
        is_along: bool,
        includes_from: bool,
        skipped: u64,
    ) -> Result<Option<Entry<'v>>> {
        let is_past_limit = |place: &CursorPlace| self.compare(place, &self.last).is_gt();
        let found = if !is_along && is_past_limit(&from) {
            self.search(states, &self.last, false, true, skipped)?
        } else {
            self.search(states, &from, is_along, includes_from, skipped)?
                .filter(|(_, place)| !is_past_limit(place))
        };
        let (entry, place) = found.unzip();
        self.place = place.unwrap_or(if is_along { CursorPlace::End } else { CursorPlace::Start });
        Ok(entry)
    }

    pub(crate) fn move_by<'v>(
        &mut self,
        states: &[&'v State],
        distance: i64,
    ) -> Result<Option<Entry<'v>>> {
        self.prepare(states)?;
        let Some(skipped) = distance.unsigned_abs().checked_sub(1) else {
            let found = self.search(states, &self.place, true, true, 0)?;
            let is_here = |(_, place): &Found<'_>| {
                *place == self.place && self.compare(place, &self.last).is_le()
            };
            return Ok(found.filter(is_here).map(|(entry, _)| entry));
        };
        self.go(states, self.place.clone(), distance > 0, false, skipped)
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
        self.go(states, CursorPlace::At(spot, 0), true, true, 0)
    }

    /// The spot that is just ahead of every result with this key.
    fn spot_before(&self, state: &State, key: &OwnedValue) -> Result<Spot> {
        let plan = &self.prepared[0].1.plan;
        let mut bytes = Vec::new();
        match (&plan.order, &plan.ordering_fit, key) {
            (Order::Fields(fields), ..) => {
                match write_key(state, key, (&fields[0].field, plan.collation), &mut bytes)? {
                    true if fields[0].is_descending => key::invert(&mut bytes),
                    true => {}
                    false => bytes.push(MISSING),
                }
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
        if plan.is_reversed {
            // Above the id, or any further parts, that can follow these bytes.
            bytes.extend([MISSING; MAX_PARTS + 1]);
        }
        Ok(Spot { key: bytes, id: if plan.is_reversed { Id::MAX } else { 0 } })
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
                found => found?
                    .filter(|found| found.reference().address.soup == prepared.plan.soup.number()),
            };
            let spot = found.map(|found| prepared.spot_of(state, found)).transpose()?.flatten();
            if let Some(place) = spot
                .map(|spot| CursorPlace::At(spot, member))
                .filter(|place| self.compare(place, &self.last).is_le())
            {
                self.place = place;
                return Ok(found);
            }
        }
        Ok(None)
    }

    pub(crate) fn count(&self, states: &[&State]) -> Result<u64> {
        let total = states
            .iter()
            .zip(&self.specs)
            .map(|(state, spec)| count(state, spec))
            .sum::<Result<u64>>()?;
        Ok(total.min(self.specs.first().and_then(|spec| spec.limit).unwrap_or(u64::MAX)))
    }
}
