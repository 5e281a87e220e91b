//! Carrying out a plan: the entries that pass, in order, from any place and in either direction.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::fit::Fit;
use super::plan::{Access, Plan};
use super::position::Spot;
use super::prepared::{Currency, Listed, Prepared};
use super::search::Ranking;
use super::spec::Order;
use super::state::State;
use super::test::{Evaluator, is_null};
use crate::engine::{Entry, RowRange, Rows};
use crate::error::{Error, Result};
use crate::heap::Fault;
use crate::index::key::{self, MISSING};
use crate::index::{KeyRange, Scan};
use crate::model::Id;
use crate::pages::{Direction, Row};

/// Entries are found this many at a time, so that their waits for memory overlap.
const MAX_BATCH_LEN: usize = 32;

enum StreamSource<'v> {
    /// The soup itself, or only its entries that have no key for the order.
    Rows {
        range: RowRange,
        /// Set once a result has been taken from it.
        rows: Option<Rows<'v>>,
        only_keyless: bool,
    },
    Index(Box<Scan<'v>>),
    /// Keys that go the other way than the order. Each is walked by itself, so that its ids do not.
    Mirrored(KeyRange),
    Listed(Range<usize>, Direction),
}

impl StreamSource<'_> {
    /// Forward from `split`, or backward from just before it.
    fn listed(split: usize, len: usize, direction: Direction) -> Self {
        Self::Listed(if direction == Direction::Forward { split..len } else { 0..split }, direction)
    }
}

pub(crate) struct Stream<'v, 'f> {
    state: &'v State,
    prepared: Arc<Prepared<'f>>,
    direction: Direction,
    sources: VecDeque<StreamSource<'v>>,
    /// How many of the plan's tests a candidate has to pass.
    tests: usize,
    tester: Evaluator,
    /// Candidates that have been found, each with its place in the list if there is one.
    batch: VecDeque<(Row<'v>, usize)>,
    batch_len: usize,
    last_listed: Option<usize>,
}

impl<'v, 'f> Stream<'v, 'f> {
    /// The results from `from` on, which is included, along the query's order or against it.
    pub(super) fn new(
        prepared: Arc<Prepared<'f>>,
        state: &'v State,
        from: Option<&Spot>,
        is_along: bool,
    ) -> Result<Self> {
        let plan = &prepared.plan;
        let direction =
            if is_along != plan.is_reversed { Direction::Forward } else { Direction::Backward };
        let from_id = from.map_or(direction.start(), |spot| spot.id);
        let mut sources = VecDeque::new();
        match (&prepared.listed, &plan.access) {
            (Some(Listed::Ids(ids)), _) => {
                let before = ids.partition_point(|&id| {
                    id < from_id || (direction == Direction::Backward && id == from_id)
                });
                sources.push_back(StreamSource::listed(before, ids.len(), direction));
            }
            (Some(Listed::Spots(spots)), _) => {
                let is_before =
                    |spot: &Spot| match from.map(|from| spot.compare(from, plan.is_reversed)) {
                        Some(order) => order.is_lt() || (order.is_eq() && !is_along),
                        None => !is_along,
                    };
                let direction = if is_along { Direction::Forward } else { Direction::Backward };
                sources.push_back(StreamSource::listed(
                    spots.partition_point(is_before),
                    spots.len(),
                    direction,
                ));
            }
            (None, Access::Walk(fit)) => {
                // With a key and then without, or the other way round against the order.
                for has_key in [is_along, !is_along] {
                    let is_own = from.is_some_and(|from| from.has_no_key() != has_key);
                    if from.is_none() || is_own || has_key != is_along {
                        sources.extend(walk(
                            state,
                            (plan, fit),
                            has_key,
                            from.filter(|_| is_own),
                            direction,
                        )?);
                    }
                }
            }
            (None, _) => sources.push_back(StreamSource::Rows {
                range: RowRange::starting_at(plan.soup.number(), from_id, direction),
                rows: None,
                only_keyless: false,
            }),
        }
        let tests = match prepared.listed {
            _ if prepared.currency == Currency::Outdated => plan.tests.len(),
            Some(Listed::Spots(_)) => 0,
            _ => plan.open_tests,
        };
        let tester = plan.tester();
        let batch = VecDeque::new();
        Ok(Self {
            state,
            prepared,
            direction,
            sources,
            tests,
            tester,
            batch,
            batch_len: 1,
            last_listed: None,
        })
    }

    /// The scores of the query's search, if it has one.
    pub(crate) fn ranking(&self) -> Option<&Arc<Ranking>> {
        self.prepared.plan.ranking.as_ref()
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
            if self.tester.passes_all(&plan.tests[..self.tests], entry)? {
                self.last_listed = Some(listed_at);
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    /// Shows `visit` each result until it says `true`. Unlike [`next`](Self::next), it lends none of them for longer.
    pub(super) fn any(mut self, mut visit: impl FnMut(Entry<'_>) -> Result<bool>) -> Result<()> {
        while !self.sources.is_empty() && !self.any_of_next_sources(&mut visit)? {}
        Ok(())
    }

    /// The same for the first source if that is rows, and otherwise for all up to the next such. Says whether it stopped.
    fn any_of_next_sources(
        &mut self,
        visit: &mut impl FnMut(Entry<'_>) -> Result<bool>,
    ) -> Result<bool> {
        debug_assert!(self.batch.is_empty());
        let state = self.state;
        let prepared = self.prepared.clone();
        let plan = &prepared.plan;
        let tests = &plan.tests[..self.tests];
        let mut tester = plan.tester();
        let mut take = |entry: Entry<'_>| Ok(tester.passes_all(tests, entry)? && visit(entry)?);
        if let Some(&StreamSource::Rows { range, only_keyless, .. }) = self.sources.front() {
            self.sources.pop_front();
            return state.any_row(range, |objects, row| {
                let entry = objects.entry_of(plan.soup, row);
                Ok((!only_keyless || has_no_key(plan, entry)?) && take(entry)?)
            });
        }
        let next = || Ok(self.next_unread_id()?.map(|(id, _)| ((plan.soup.number(), id), ())));
        state.any_found(next, |objects, row, ()| match require_row(&prepared, row)? {
            Some(row) => take(objects.entry_of(plan.soup, row)),
            None => Ok(false),
        })
    }

    /// The next candidate's id, with its place in the list if there is one. `None` at a source of rows, or at the end.
    #[inline(always)]
    fn next_unread_id(&mut self) -> Result<Option<(Id, usize)>> {
        loop {
            let found = match (self.sources.front_mut(), &self.prepared.listed) {
                (Some(StreamSource::Index(scan)), _) => {
                    scan.next_key()?.map(|posting| (posting.id, 0))
                }
                (Some(StreamSource::Listed(range, direction)), Some(listed)) => {
                    let at = if *direction == Direction::Forward {
                        range.next()
                    } else {
                        range.next_back()
                    };
                    at.map(|at| match listed {
                        Listed::Ids(ids) => (ids[at], at),
                        Listed::Spots(spots) => (spots[at].id, at),
                    })
                }
                (Some(StreamSource::Mirrored(_)), _) => {
                    if self.open_next_key()? {
                        continue;
                    }
                    None
                }
                _ => return Ok(None),
            };
            if found.is_some() {
                return Ok(found);
            }
            self.sources.pop_front();
        }
    }

    /// Finds some more candidates, or moves on to the next source. `false` at the end.
    fn fill_batch(&mut self) -> Result<bool> {
        match self.sources.front() {
            None => return Ok(false),
            Some(StreamSource::Rows { .. }) => self.fill_from_rows()?,
            Some(_) => self.fill_from_ids()?,
        }
        self.batch_len = MAX_BATCH_LEN.min(2 * self.batch_len);
        Ok(true)
    }

    fn fill_from_rows(&mut self) -> Result<()> {
        let plan = &self.prepared.plan;
        let Some(StreamSource::Rows { range, rows, only_keyless }) = self.sources.front_mut()
        else {
            return Ok(());
        };
        let rows = rows.get_or_insert_with(|| self.state.rows(*range));
        for _ in 0..self.batch_len {
            let Some(row) = rows.next().transpose()? else {
                self.sources.pop_front();
                break;
            };
            if !*only_keyless || has_no_key(plan, self.state.entry_of(plan.soup, row))? {
                self.batch.push_back((row, 0));
            }
        }
        Ok(())
    }

    fn fill_from_ids(&mut self) -> Result<()> {
        let mut ids = [(0, 0); MAX_BATCH_LEN];
        let mut len = 0;
        while len < self.batch_len
            && let Some(id) = self.next_unread_id()?
        {
            ids[len] = id;
            len += 1;
        }
        for &(id, at) in &ids[..len] {
            let row = self.state.row((self.prepared.plan.soup.number(), id))?;
            self.batch.extend(require_row(&self.prepared, row)?.map(|row| (row, at)));
        }
        Ok(())
    }

    /// Puts the entries of the next key of a mirrored range ahead of it.
    fn open_next_key(&mut self) -> Result<bool> {
        let (Access::Walk(fit), Some(StreamSource::Mirrored(left))) =
            (&self.prepared.plan.access, self.sources.front_mut())
        else {
            return Ok(false);
        };
        let mut keys = self.state.scan(&fit.index, left.clone(), self.direction.opposite())?;
        let Some(posting) = keys.next_key()? else { return Ok(false) };
        let own = KeyRange::starting_with(posting.key);
        *left = left.clone().intersection(beyond(posting.key, self.direction.opposite()));
        self.sources.push_front(StreamSource::Index(Box::new(self.state.scan(
            &fit.index,
            own,
            self.direction,
        )?)));
        Ok(true)
    }

    /// Where the entry that was just given sorts.
    pub(super) fn spot(&self, entry: Entry<'_>) -> Result<Spot> {
        let plan = &self.prepared.plan;
        match (&self.prepared.listed, self.last_listed) {
            (Some(Listed::Spots(spots)), Some(at)) => Ok(spots[at].clone()),
            _ => Ok(plan.spot_in(&plan.given_order, entry)?.ok_or(Fault::Malformed)?),
        }
    }

    /// Whether the next ids of the first source are results as they are.
    fn needs_no_reading(&self) -> bool {
        self.batch.is_empty() && self.tests == 0 && self.prepared.currency != Currency::Outdated
    }

    /// The ids of up to `most` results.
    pub(super) fn ids(mut self, most: u64) -> Result<Vec<Id>> {
        let mut ids = Vec::new();
        while (ids.len() as u64) < most && !self.sources.is_empty() {
            if self.needs_no_reading()
                && let Some((id, _)) = self.next_unread_id()?
            {
                ids.push(id);
                continue;
            }
            self.any_of_next_sources(&mut |entry| {
                ids.push(entry.id());
                Ok(ids.len() as u64 == most)
            })?;
        }
        Ok(ids)
    }

    /// How many results there are, up to `most`.
    pub(super) fn count(mut self, most: u64) -> Result<u64> {
        let mut count = self.pass_unread(most)?;
        if count < most {
            self.any(|_| {
                count += 1;
                Ok(count == most)
            })?;
        }
        Ok(count)
    }

    /// Passes over up to `count` results, without reading them where it can. Gives how many.
    pub(crate) fn pass(&mut self, count: u64) -> Result<u64> {
        let mut passed = self.pass_unread(count)?;
        while passed < count && self.next()?.is_some() {
            passed += 1 + self.pass_unread(count - passed - 1)?;
        }
        Ok(passed)
    }

    /// The same, as far as no entry has to be read.
    fn pass_unread(&mut self, count: u64) -> Result<u64> {
        let mut passed = 0;
        while passed < count && self.needs_no_reading() {
            passed += match self.sources.front_mut() {
                Some(StreamSource::Index(scan)) => scan.pass(count - passed)?,
                Some(StreamSource::Listed(range, direction)) => {
                    let skipped = (count - passed).min(range.len() as u64) as usize;
                    match direction {
                        Direction::Forward => range.start += skipped,
                        Direction::Backward => range.end -= skipped,
                    }
                    skipped as u64
                }
                _ => 0,
            };
            if passed == count || self.next_unread_id()?.is_none() {
                break;
            }
            passed += 1;
        }
        Ok(passed)
    }
}

/// A listed entry can be gone only if the list is outdated.
#[inline]
fn require_row<'v>(prepared: &Prepared<'_>, row: Option<Row<'v>>) -> Result<Option<Row<'v>>> {
    if row.is_none() && prepared.currency != Currency::Outdated {
        return Err(Error::from(Fault::Malformed).in_index(prepared.plan.index_name()));
    }
    Ok(row)
}

/// Whether the entry has no value in the first field of the order.
fn has_no_key(plan: &Plan<'_>, entry: Entry<'_>) -> Result<bool> {
    let Order::Fields(fields) = &plan.given_order else { return Ok(false) };
    Ok(is_null(entry.first_at(&fields[0].field)?)?)
}

/// The keys that a walk meets after all that start with `prefix`.
fn beyond(prefix: &[u8], direction: Direction) -> KeyRange {
    match direction {
        Direction::Forward => {
            KeyRange { low: key::successor(prefix).unwrap_or(vec![MISSING]), high: None }
        }
        Direction::Backward => KeyRange { low: Vec::new(), high: Some(prefix.to_vec()) },
    }
}

/// The keys that a walk meets from one entry's on.
fn from_entry(mut key: Vec<u8>, id: Id, direction: Direction) -> KeyRange {
    key::write_id_start(id, &mut key);
    match direction {
        Direction::Forward => KeyRange { low: key, high: None },
        Direction::Backward => KeyRange { low: Vec::new(), high: key::successor(&key) },
    }
}

/// The part of an index walk that has keys for the order, or the part that has none.
fn walk<'v>(
    state: &'v State,
    (plan, fit): (&Plan<'_>, &Fit),
    has_key: bool,
    from: Option<&Spot>,
    direction: Direction,
) -> Result<Vec<StreamSource<'v>>> {
    let by_field = matches!(plan.given_order, Order::Fields(_));
    let allows_keyless = by_field && fit.is_open_ended;
    if !has_key && !allows_keyless {
        return Ok(Vec::new());
    } else if !has_key && fit.fixed_parts == 0 {
        // The index does not know these entries, so the soup is read, unless there are none.
        let has_all = fit.keys == state.entry_count(plan.soup.number());
        let first = from.map_or(direction.start(), |spot| spot.id);
        let range = RowRange::starting_at(plan.soup.number(), first, direction);
        return Ok(Vec::from_iter((!has_all).then_some(StreamSource::Rows {
            range,
            rows: None,
            only_keyless: true,
        })));
    }
    let missing = || [&fit.prefix[..], &[MISSING]].concat();
    let side = match (by_field, has_key) {
        (false, _) => KeyRange::default(),
        (true, true) => KeyRange { low: Vec::new(), high: Some(missing()) },
        (true, false) => KeyRange { low: missing(), high: None },
    };
    let is_mirrored = has_key && fit.is_mirrored(&plan.given_order);
    let from = from.map(|spot| {
        let mut key =
            [if let Order::Index(_) = plan.given_order { &[] } else { &fit.prefix[..] }, &spot.key]
                .concat();
        if is_mirrored {
            key::invert(&mut key[fit.prefix.len()..]);
        }
        (key, spot.id)
    });
    let within = |bounds: KeyRange, direction| {
        let bounds = bounds.intersection(side.clone());
        let mut ranges: Vec<_> = fit
            .ranges
            .iter()
            .map(|range| range.clone().intersection(bounds.clone()))
            .filter(|range| !range.is_empty())
            .collect();
        if direction == Direction::Backward {
            ranges.reverse();
        }
        ranges.into_iter()
    };
    let scan = |range| Ok(StreamSource::Index(Box::new(state.scan(&fit.index, range, direction)?)));
    if !is_mirrored {
        return within(
            from.map_or(KeyRange::default(), |(key, id)| from_entry(key, id, direction)),
            direction,
        )
        .map(scan)
        .collect();
    }
    let later_keys =
        from.as_ref().map_or(KeyRange::default(), |(key, _)| beyond(key, direction.opposite()));
    let own_key = from.map(|(key, id)| {
        KeyRange::starting_with(&key).intersection(from_entry(key, id, direction))
    });
    let own_key = own_key.into_iter().flat_map(|range| within(range, direction)).map(scan);
    own_key
        .chain(
            within(later_keys, direction.opposite()).map(|range| Ok(StreamSource::Mirrored(range))),
        )
        .collect()
}
