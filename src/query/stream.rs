//! Carrying out a plan: the entries that pass, in order, from any place and in either direction.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::compile::bad_query;
use super::plan::{Fit, Plan};
use super::position::Spot;
use super::spec::{Order, Spec};
use super::state::State;
use crate::engine::{Entry, Rows, Subject};
use crate::error::{Error, Result, printable};
use crate::heap::Fault;
use crate::index::key::{self, MISSING};
use crate::index::{KeyList, KeyRange, Scan};
use crate::model::Id;
use crate::pages::{Direction, Row};

/// Entries are found this many at a time, so that their waits for memory overlap.
const MAX_BATCH_LEN: usize = 32;

/// A plan, with the list of results if it needs one. It is good for one state of one state.
pub(super) struct Prepared<'f> {
    pub(super) plan: Plan<'f>,
    listed: Option<Listed>,
    currency: Currency,
}

/// How the entries that a plan walks stand to those of the state that it is run in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Currency {
    Current,
    /// They may have changed since they were listed.
    Outdated,
    /// They are those of the state that a transaction started from.
    OfBase,
}

enum Listed {
    /// Candidates in order of id.
    Ids(Vec<Id>),
    /// Results in the query's order.
    Spots(Vec<Spot>),
}

impl<'f> Prepared<'f> {
    /// `most` is how many results from the start will be wanted, if that is known.
    pub(super) fn new(state: &State, spec: &Spec<'f>, most: Option<u64>) -> Result<Arc<Self>> {
        let mut plan = Plan::new(state, spec)?;
        let order = std::mem::replace(&mut plan.order, Order::Id);
        let listed = match &plan.fit {
            Some(fit) if !plan.is_in_order => Some(Listed::Ids(candidate_ids(state, fit)?)),
            _ => None,
        };
        if plan.is_in_order || order == Order::Id {
            return Ok(Arc::new(Self {
                plan: Plan { order, ..plan },
                listed,
                currency: Currency::Current,
            }));
        }
        Arc::new(Self { plan, listed, currency: Currency::Current }).sorted(state, order, most)
    }

    /// The results as they are now, for a walk that goes on while they change.
    pub(super) fn frozen(state: &State, spec: &Spec<'f>) -> Result<Arc<Self>> {
        if state.is_as_in_base(spec.soup.number()) {
            // The base never changes, so no list is needed.
            let mut frozen = Self::new(state.base(), spec, None)?;
            Arc::get_mut(&mut frozen).expect("no stream is left").currency = Currency::OfBase;
            return Ok(frozen);
        }
        let mut frozen = Self::new(state, spec, None)?;
        if !matches!(frozen.listed, Some(Listed::Spots(_))) {
            let order = frozen.plan.order.clone();
            frozen = frozen.sorted(state, order, None)?;
        }
        Arc::get_mut(&mut frozen).expect("no stream is left").currency = Currency::Outdated;
        Ok(frozen)
    }

    /// Reads every result, and lists them in `order`.
    fn sorted(
        self: Arc<Self>,
        state: &State,
        order: Order,
        most: Option<u64>,
    ) -> Result<Arc<Self>> {
        let most = most.map_or(usize::MAX, |most| most.try_into().unwrap_or(usize::MAX));
        let sort = |spots: &mut Vec<Spot>| {
            spots.sort_by(|a, b| a.compare(b, self.plan.is_reversed));
            spots.truncate(most);
        };
        let (mut stream, mut spots) = (self.stream(state, None, true)?, Vec::new());
        while let Some(entry) = stream.next()? {
            spots.extend(self.plan.spot_in(&order, state, entry)?);
            if spots.len() > most.saturating_mul(2).max(1024) {
                sort(&mut spots);
            }
        }
        sort(&mut spots);
        drop(stream);
        let plan = Arc::into_inner(self).expect("no stream is left").plan;
        Ok(Arc::new(Self {
            plan: Plan { order, ..plan },
            listed: Some(Listed::Spots(spots)),
            currency: Currency::Current,
        }))
    }

    /// Where an entry sorts, as the list has it if there is one. `None` if it is no result.
    pub(super) fn spot_of(&self, state: &State, entry: Entry<'_>) -> Result<Option<Spot>> {
        match (self.currency, &self.listed) {
            (Currency::Current, _) => self.spot_in(state, entry),
            _ if self.as_it_is_now(state, entry)?.is_none() => Ok(None),
            (Currency::Outdated, Some(Listed::Spots(spots))) => {
                Ok(spots.iter().find(|spot| spot.id == entry.id()).cloned())
            }
            _ => {
                let old = state.base().get(entry.reference())?;
                Ok(old.map(|old| self.spot_in(state.base(), old)).transpose()?.flatten())
            }
        }
    }

    fn spot_in(&self, state: &State, entry: Entry<'_>) -> Result<Option<Spot>> {
        let passes = self.plan.passes(state, entry, self.plan.tests.len(), &mut Vec::new())?;
        Ok(self.plan.spot_in(&self.plan.order, state, entry)?.filter(|_| passes))
    }

    /// What `view` has for an entry of its base, if that is still a result.
    fn as_it_is_now<'v>(&self, state: &'v State, old: Entry<'_>) -> Result<Option<Entry<'v>>> {
        let Some(entry) = state.get(old.reference())? else { return Ok(None) };
        let passes = self.plan.passes(state, entry, self.plan.tests.len(), &mut Vec::new())?;
        Ok(passes.then_some(entry))
    }

    /// A walk from `from` on. Each call skips so many results, and gives the next with its spot.
    pub(super) fn walk<'v>(
        self: &Arc<Self>,
        state: &'v State,
        from: Option<&Spot>,
        is_along: bool,
    ) -> Result<impl FnMut(u64) -> Result<Option<(Entry<'v>, Spot)>> + use<'v, 'f>> {
        let may_be_outdated =
            self.currency == Currency::OfBase && !state.is_as_in_base(self.plan.soup.number());
        let source = if may_be_outdated { state.base() } else { state };
        let mut stream = self.stream(source, from, is_along)?;
        Ok(move |mut skipped: u64| {
            if !may_be_outdated {
                stream.pass(skipped)?;
                return stream.next()?.map(|entry| Ok((entry, stream.spot(entry)?))).transpose();
            }
            while let Some(old) = stream.next()? {
                match stream.prepared.as_it_is_now(state, old)? {
                    Some(entry) if skipped == 0 => return Ok(Some((entry, stream.spot(old)?))),
                    Some(_) => skipped -= 1,
                    None => {}
                }
            }
            Ok(None)
        })
    }

    /// The results from `from` on, which is included, along the query's order or against it.
    pub(super) fn stream<'v>(
        self: &Arc<Self>,
        state: &'v State,
        from: Option<&Spot>,
        is_along: bool,
    ) -> Result<Stream<'v, 'f>> {
        let plan = &self.plan;
        let direction =
            if is_along != plan.is_reversed { Direction::Forward } else { Direction::Backward };
        let from_id = from.map_or(direction.start(), |spot| spot.id);
        let mut sources = VecDeque::new();
        match (&self.listed, &plan.fit) {
            (Some(Listed::Ids(ids)), _) => {
                let before = ids.partition_point(|&id| {
                    id < from_id || (direction == Direction::Backward && id == from_id)
                });
                sources.push_back(Source::listed(before, ids.len(), direction));
            }
            (Some(Listed::Spots(spots)), _) => {
                let is_before =
                    |spot: &Spot| match from.map(|from| spot.compare(from, plan.is_reversed)) {
                        Some(order) => order.is_lt() || (order.is_eq() && !is_along),
                        None => !is_along,
                    };
                let direction = if is_along { Direction::Forward } else { Direction::Backward };
                sources.push_back(Source::listed(
                    spots.partition_point(is_before),
                    spots.len(),
                    direction,
                ));
            }
            (None, None) => sources.push_back(Source::Rows {
                rows: plan.rows(state, from_id, direction),
                only_keyless: false,
            }),
            (None, Some(fit)) => {
                // With a key and then without, or the other way round against the order.
                for has_key in [is_along, !is_along] {
                    let is_own = from.is_some_and(|from| from.has_no_key() != has_key);
                    if from.is_none() || is_own || has_key != is_along {
                        sources.extend(plan.walk(
                            state,
                            fit,
                            has_key,
                            from.filter(|_| is_own),
                            direction,
                        )?);
                    }
                }
            }
        }
        let tests = match self.listed {
            _ if self.currency == Currency::Outdated => plan.tests.len(),
            Some(Listed::Spots(_)) => 0,
            _ => plan.open_tests,
        };
        let (batch, scratch) = Default::default();
        Ok(Stream {
            state,
            prepared: self.clone(),
            sources,
            tests,
            batch,
            batch_len: 1,
            scratch,
            last_listed: None,
        })
    }
}

fn candidate_ids(state: &State, fit: &Fit) -> Result<Vec<Id>> {
    let mut ids = Vec::new();
    for range in &fit.ranges {
        let mut scan = state.scan(&fit.index, range.clone(), Direction::Forward)?;
        while let Some((_, id)) = scan.next_key()? {
            ids.push(id);
        }
    }
    // Each key's ids are in order already, and this sort merges such runs.
    ids.sort();
    ids.dedup();
    Ok(ids)
}

impl Plan<'_> {
    #[inline]
    fn subject<'v>(&self, state: &'v State, entry: Entry<'v>) -> Result<Subject<'v>> {
        state.subject(entry, self.uses_times)
    }

    /// Whether `entry` passes the first `count` tests.
    #[inline]
    fn passes(
        &self,
        state: &State,
        entry: Entry<'_>,
        count: usize,
        scratch: &mut Vec<u8>,
    ) -> Result<bool> {
        for test in &self.tests[..count] {
            if !test.passes(entry, self.subject(state, entry)?, self.collation, scratch)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Where `entry` sorts in `order`. `None` if that is an index which it is not in.
    pub(super) fn spot_in(
        &self,
        order: &Order,
        state: &State,
        entry: Entry<'_>,
    ) -> Result<Option<Spot>> {
        let (subject, mut key) = (self.subject(state, entry)?, Vec::new());
        match (order, &self.fit) {
            (Order::Fields(fields), _) => {
                for field in fields {
                    let start = key.len();
                    if !key::write(subject.get(field), self.collation, &mut key)? {
                        // It is last in reverse too. For the first field, `Spot::compare` sees to that.
                        key.push(if start > 0 && self.is_reversed { 0 } else { MISSING });
                    } else if key[start] == key::RECORD {
                        return Err(bad_query(format!(
                            "{} has a struct or dict at `{field}`, which has no order; order by its fields",
                            printable(&entry.reference())
                        )));
                    }
                }
            }
            (Order::Index(_), Some(fit)) => {
                let mut keys = KeyList::default();
                keys.fill(&fit.index.definition, subject)?;
                let is_allowed =
                    |(key, _): &(&[u8], bool)| fit.ranges.iter().any(|range| range.contains(key));
                let Some((first, _)) = keys.iter().find(is_allowed) else { return Ok(None) };
                key = first.to_vec();
            }
            _ => {}
        }
        Ok(Some(Spot { key, id: entry.id() }))
    }

    fn rows<'v>(&self, state: &'v State, from: Id, direction: Direction) -> Rows<'v> {
        let to = if direction == Direction::Forward { Id::MAX } else { 0 };
        state.rows_between(self.soup.number(), from, to, direction)
    }

    /// The part of an index walk that has keys for the order, or the part that has none.
    fn walk<'v>(
        &self,
        state: &'v State,
        fit: &Fit,
        has_key: bool,
        from: Option<&Spot>,
        direction: Direction,
    ) -> Result<Vec<Source<'v>>> {
        let (by_field, mut range) = (matches!(self.order, Order::Fields(_)), KeyRange::default());
        let missing = [&fit.prefix[..], &[MISSING]].concat();
        let allows_keyless = by_field && fit.is_open_ended();
        if !has_key && !allows_keyless {
            return Ok(Vec::new());
        } else if !has_key && fit.fixed_parts == 0 {
            // The index does not know these entries, so the soup is read, unless there are none.
            let key_count = KeyRange::default().stored_count(state, fit.index.number)?;
            let has_all =
                state.indexes().are_written() && key_count == state.entry_count(self.soup.number());
            let rows = self.rows(state, from.map_or(direction.start(), |spot| spot.id), direction);
            return Ok(Vec::from_iter(
                (!has_all).then_some(Source::Rows { rows, only_keyless: true }),
            ));
        } else if by_field {
            let side = if has_key {
                KeyRange { low: Vec::new(), high: Some(missing) }
            } else {
                KeyRange { low: missing, high: None }
            };
            range = range.intersection(side);
        }
        if let Some(spot) = from {
            let mut bytes = [
                if matches!(self.order, Order::Index(_)) { &[] } else { &fit.prefix[..] },
                &spot.key,
            ]
            .concat();
            key::write_id(spot.id, &mut bytes);
            range = range.intersection(match direction {
                Direction::Forward => KeyRange { low: bytes, high: None },
                Direction::Backward => KeyRange { low: Vec::new(), high: key::successor(&bytes) },
            });
        }
        let scan = |part: &KeyRange| {
            state.scan(&fit.index, part.clone().intersection(range.clone()), direction)
        };
        let mut sources = fit
            .ranges
            .iter()
            .map(|part| Ok(Source::Index(Box::new(scan(part)?))))
            .collect::<Result<Vec<_>>>()?;
        if direction == Direction::Backward {
            sources.reverse();
        }
        Ok(sources)
    }
}

enum Source<'v> {
    /// The soup itself, or only its entries that have no key for the order.
    Rows {
        rows: Rows<'v>,
        only_keyless: bool,
    },
    Index(Box<Scan<'v>>),
    Listed(Range<usize>, Direction),
}

impl Source<'_> {
    /// Forward from `split`, or backward from just before it.
    fn listed(split: usize, len: usize, direction: Direction) -> Self {
        Self::Listed(if direction == Direction::Forward { split..len } else { 0..split }, direction)
    }
}

pub(crate) struct Stream<'v, 'f> {
    state: &'v State,
    prepared: Arc<Prepared<'f>>,
    sources: VecDeque<Source<'v>>,
    /// How many of the plan's tests a candidate has to pass.
    tests: usize,
    /// Candidates that have been found, each with its place in the list if there is one.
    batch: VecDeque<(Row<'v>, usize)>,
    batch_len: usize,
    scratch: Vec<u8>,
    last_listed: Option<usize>,
}

impl<'v, 'f> Stream<'v, 'f> {
    /// The results from the first on. The caller stops at the limit.
    pub(crate) fn of(state: &'v State, spec: &Spec<'f>) -> Result<Self> {
        Prepared::new(state, spec, spec.limit)?.stream(state, None, true)
    }

    #[inline]
    pub(crate) fn next(&mut self) -> Result<Option<Entry<'v>>> {
        self.find_next().inspect_err(|_| {
            self.sources.clear();
            self.batch.clear();
        })
    }

    #[inline]
    fn find_next(&mut self) -> Result<Option<Entry<'v>>> {
        while !self.batch.is_empty() || self.fill_batch()? {
            let Some((row, listed_at)) = self.batch.pop_front() else { continue };
            let plan = &self.prepared.plan;
            let entry = self.state.entry_of(plan.soup, row);
            let passes = plan.passes(self.state, entry, self.tests, &mut self.scratch);
            if passes.map_err(|error| error.in_object(entry.reference()))? {
                self.last_listed = Some(listed_at);
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    /// Finds some more candidates, or moves on to the next source. `false` at the end.
    fn fill_batch(&mut self) -> Result<bool> {
        let Prepared { plan, listed, currency } = &*self.prepared;
        let Some(source) = self.sources.front_mut() else { return Ok(false) };
        let (mut ids, mut len, mut has_ended) = ([(0, 0); MAX_BATCH_LEN], 0, false);
        for _ in 0..self.batch_len {
            let id = match source {
                Source::Index(scan) => scan.next_key()?.map(|(_, id)| (id, 0)),
                Source::Listed(range, direction) => {
                    let at = if *direction == Direction::Forward {
                        range.next()
                    } else {
                        range.next_back()
                    };
                    at.zip(listed.as_ref()).map(|(at, listed)| match listed {
                        Listed::Ids(ids) => (ids[at], at),
                        Listed::Spots(spots) => (spots[at].id, at),
                    })
                }
                Source::Rows { rows, only_keyless } => match rows.next().transpose()? {
                    Some(row) => {
                        let spot = || {
                            plan.spot_in(
                                &plan.order,
                                self.state,
                                self.state.entry_of(plan.soup, row),
                            )
                        };
                        if !*only_keyless || spot()?.is_some_and(|spot| spot.has_no_key()) {
                            self.batch.push_back((row, 0));
                        }
                        continue;
                    }
                    None => None,
                },
            };
            has_ended = id.is_none();
            let Some(id) = id else { break };
            (ids[len], len) = (id, len + 1);
        }
        for &(id, at) in &ids[..len] {
            match self.state.row((plan.soup.number(), id))? {
                Some(row) => self.batch.push_back((row, at)),
                None if *currency == Currency::Outdated => {}
                None => {
                    return Err(Error::from(Fault::Malformed)
                        .in_index(plan.fit.as_ref().map(|fit| &*fit.index.name)));
                }
            }
        }
        if has_ended {
            self.sources.pop_front();
        }
        self.batch_len = MAX_BATCH_LEN.min(2 * self.batch_len);
        Ok(true)
    }

    /// Where the entry that was just given sorts.
    pub(super) fn spot(&self, entry: Entry<'_>) -> Result<Spot> {
        let plan = &self.prepared.plan;
        match (&self.prepared.listed, self.last_listed) {
            (Some(Listed::Spots(spots)), Some(at)) => Ok(spots[at].clone()),
            _ => Ok(plan.spot_in(&plan.order, self.state, entry)?.ok_or(Fault::Malformed)?),
        }
    }

    /// Passes over up to `count` results, without reading them where it can. Gives how many.
    pub(crate) fn pass(&mut self, count: u64) -> Result<u64> {
        let mut passed = 0;
        while passed < count {
            let is_unread = self.batch.is_empty()
                && self.tests == 0
                && self.prepared.currency != Currency::Outdated;
            let (wanted, source) = (count - passed, self.sources.front_mut().filter(|_| is_unread));
            let skipped = match source {
                Some(Source::Index(scan)) => scan.pass(wanted)?,
                Some(Source::Listed(range, direction)) => {
                    let skipped = wanted.min(range.len() as u64) as usize;
                    *range = if *direction == Direction::Forward {
                        range.start + skipped..range.end
                    } else {
                        range.start..range.end - skipped
                    };
                    skipped as u64
                }
                _ => 0,
            };
            if skipped == 0 && self.next()?.is_none() {
                break;
            }
            passed += skipped.max(1);
        }
        Ok(passed)
    }
}

pub(crate) fn count(state: &State, spec: &Spec<'_>) -> Result<u64> {
    let (most, mut spec) = (spec.limit.unwrap_or(u64::MAX), Spec { limit: None, ..spec.clone() });
    if let Order::Fields(_) = spec.order {
        spec.order = Order::Id;
    }
    let plan = Plan::new(state, &spec)?;
    match &plan.fit {
        None if plan.tests.is_empty() => {
            return Ok(state.entry_count(plan.soup.number()).min(most));
        }
        // For counting, the index's own order is as good as any, and needs no list of ids.
        Some(fit) if fit.has_no_repeats() => spec.order = Order::Index(fit.index.name.clone()),
        _ => {}
    }
    Stream::of(state, &spec)?.pass(most)
}
