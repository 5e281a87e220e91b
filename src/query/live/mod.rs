//! Keeping a query's results current from commit to commit.
//!
//! The results are kept in order, each with its key. After a commit, only the entries that have changed, or that read a
//! value which has changed in another object, are tested again. A query whose reads cannot be told from its paths is run
//! afresh, and the two lists are compared. So is a search whose scores have changed, though from the counts that it has.

mod edits;
mod ranked;
mod reads;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

pub(crate) use self::edits::ListEdits;
use self::edits::ListPlaces;
use self::ranked::Ranked;
use self::reads::Reads;
use super::logical::Logical;
use super::plan::{Goal, Plan};
use super::position::Spot;
use super::search::{Recount, Search};
use super::spec::Spec;
use super::state::State;
use crate::engine::{CATALOG, Objects, times_of};
use crate::error::Result;
use crate::history::Changes;
use crate::model::{Id, SoupNumber, sort_ids};

/// With a limit, at least this many more results are kept, to take the place of those that go.
const MIN_SPARE_RESULTS: usize = 64;

/// Testing one entry again costs about as much as passing over this many results.
const RESULTS_PER_TEST: usize = 32;

pub(crate) struct Live {
    spec: Spec<'static>,
    /// It serves only to test entries, which it can for as long as the soups' settings stay.
    logical: Arc<Logical<'static>>,
    results: Ranked,
    /// The last of the results, if the query has more.
    boundary: Option<Spot>,
    reads: Reads,
}

impl Live {
    pub(crate) fn new(state: &State, spec: Spec<'static>) -> Result<Self> {
        let QueryRun { logical, spots, boundary } = QueryRun::new(state, &spec)?;
        let mut reads = Reads::of(state, &spec, &logical);
        reads.replace_links(&[], reads.links_of(state, spots.iter().map(|spot| spot.id))?);
        Ok(Self { results: Ranked::of(spots, spec.is_reversed), spec, logical, boundary, reads })
    }

    pub(crate) fn soup(&self) -> SoupNumber {
        self.spec.soup.number()
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = Id> {
        self.results.from(0).take(limit_of(&self.spec)).map(|spot| spot.id)
    }

    /// Goes from `old` to `new`, and says how the results have changed. On an error it stays at `old`.
    pub(crate) fn advance(&mut self, old: &State, new: &State) -> Result<ListEdits> {
        let own = new.current(self.spec.soup)?.number();
        let is_wanted =
            |soup| [own, times_of(own), CATALOG].contains(&soup) || self.reads.may_be_of(soup);
        let changes =
            Changes::up_to(usize::MAX, [old, new], is_wanted)?.expect("there is no limit");
        let ids_in = |soup| changes.of(soup).iter().map(|&(id, _)| id);
        // These are told as changed, even if no value that the query reads has.
        let mut changed: Vec<_> = ids_in(own).collect();
        for (soup, ids) in changes.of_objects() {
            changed.extend(ids.iter().flat_map(|&(id, _)| self.reads.readers_of((soup, id))));
        }
        sort_ids(&mut changed);
        if changes.reset_soups([old, new]).next().is_some()
            || self.reads.are_unknown() && changes.soups().any(|soup| soup != CATALOG)
        {
            return self.start_afresh(new, &changed);
        }
        let mut touched = self.reads.affected([old, new], &changes)?;
        touched.extend(ids_in(own).chain(ids_in(times_of(own))));
        sort_ids(&mut touched);
        let old_links = self.reads.links_of(old, touched.iter().copied())?;
        let mut new_links = self.reads.links_of(new, touched.iter().copied())?;
        let edits = match self.spec_to_run([old, new], &touched)? {
            Some(spec) => {
                let run = QueryRun::new(new, &spec)?;
                new_links.extend(self.reads.links_of(new, run.spots.iter().map(|spot| spot.id))?);
                self.take_over(run, &changed)
            }
            None => self.test_again([old, new], &touched, &changed)?,
        };
        self.reads.replace_links(&old_links, new_links);
        Ok(edits)
    }

    /// `None` if it is enough to test the `touched` entries again.
    fn spec_to_run(
        &self,
        [old, new]: [&State; 2],
        touched: &[Id],
    ) -> Result<Option<Spec<'static>>> {
        let recount = match &self.logical.ranking {
            Some(ranking) => ranking.recount([old, new], self.logical.soup, touched)?,
            None => Recount::Same,
        };
        let may_run_short = self.boundary.is_some()
            && self.results.len() < limit_of(&self.spec).saturating_add(touched.len());
        // It does not know the results before its offset, of which any may have gone.
        let may_shift = self.spec.offset > 0 && !touched.is_empty();
        let counts = match recount {
            Recount::Same if !may_run_short && !may_shift => return Ok(None),
            Recount::Same | Recount::Unknown => None,
            Recount::Changed(counts) => Some(counts),
        };
        let search = self.spec.search.clone().map(|search| Search { counts, ..search });
        Ok(Some(Spec { search, ..self.spec.clone() }))
    }

    fn start_afresh(&mut self, state: &State, changed: &[Id]) -> Result<ListEdits> {
        let run = QueryRun::new(state, &self.spec)?;
        let mut reads = Reads::of(state, &self.spec, &run.logical);
        reads.replace_links(&[], reads.links_of(state, run.spots.iter().map(|spot| spot.id))?);
        self.reads = reads;
        Ok(self.take_over(run, changed))
    }

    /// Takes the results of a run in place of its own.
    fn take_over(&mut self, run: QueryRun, changed: &[Id]) -> ListEdits {
        let QueryRun { logical, spots, boundary } = run;
        let limit = limit_of(&self.spec);
        let olds = self.results.from(0).take(limit).enumerate();
        let mut olds: HashMap<_, _> = olds.map(|(place, spot)| (spot.id, (place, spot))).collect();
        let mut placed = Vec::new();
        for (place, spot) in spots.iter().take(limit).enumerate() {
            let old = olds.remove(&spot.id);
            let is_changed = changed.binary_search(&spot.id).is_ok();
            let has_same_key = old.is_some_and(|(_, old)| old == spot);
            if is_changed || !has_same_key {
                placed.push(ListPlaces {
                    id: spot.id,
                    old: old.map(|old| old.0),
                    new: Some(place),
                    has_same_key,
                    is_changed,
                });
            }
        }
        let gone = |(id, (place, _))| ListPlaces {
            id,
            old: Some(place),
            new: None,
            has_same_key: false,
            is_changed: false,
        };
        placed.extend(olds.into_iter().map(gone));
        self.logical = logical;
        self.boundary = boundary;
        self.results = Ranked::of(spots, self.spec.is_reversed);
        ListEdits::of(placed)
    }

    fn test_again(
        &mut self,
        [old, new]: [&State; 2],
        touched: &[Id],
        changed: &[Id],
    ) -> Result<ListEdits> {
        let spot_in = |state: &State, objects: &Objects, id| -> Result<Option<Spot>> {
            let entry = objects.get(objects.reference(self.soup(), id))?;
            let spot =
                entry.map(|entry| self.logical.spot_if_result(state, entry)).transpose()?.flatten();
            let is_kept = |spot: &Spot| {
                self.boundary
                    .as_ref()
                    .is_none_or(|last| spot.compare(last, self.spec.is_reversed).is_le())
            };
            Ok(spot.filter(is_kept))
        };
        // An entry that was not touched stays in its order. If there are many, a walk of the results finds them sooner.
        let mut retested = touched.to_vec();
        let are_many =
            changed.len().saturating_sub(touched.len()) > self.results.len() / RESULTS_PER_TEST;
        if !are_many {
            retested.extend(changed);
            sort_ids(&mut retested);
        }
        let mut moves = Vec::new();
        Objects::for_each_in([old, new], &retested, |[olds, news], &id| {
            moves.push((id, [spot_in(old, olds, id)?, spot_in(new, news, id)?]));
            Ok(())
        })?;
        moves.retain(|(_, spots)| spots.iter().any(Option::is_some));
        // These may be pushed over the limit, or drawn back within it.
        let limit = limit_of(&self.spec);
        let reach = moves.len();
        let near_limit = self.results.from(limit.saturating_sub(reach)).take(2 * reach);
        let touched: HashSet<_> = moves.iter().map(|(id, _)| *id).collect();
        moves.extend(
            near_limit
                .filter(|spot| !touched.contains(&spot.id))
                .map(|spot| (spot.id, [(); 2].map(|()| Some(spot.clone())))),
        );

        let places = |results: &Ranked, side: usize| {
            let place = |spot: &Option<Spot>| {
                spot.as_ref().map(|spot| results.place_of(spot)).filter(|&place| place < limit)
            };
            Vec::from_iter(moves.iter().map(|(_, spots)| place(&spots[side])))
        };
        let olds = places(&self.results, 0);
        for (_, [old, new]) in moves.iter().filter(|(_, [old, new])| old != new) {
            for old in old.iter() {
                self.results.remove(old);
            }
            for new in new.iter() {
                self.results.insert(new.clone());
            }
        }
        let news = places(&self.results, 1);
        if self.results.len() / 2 > kept_of(&self.spec) {
            self.boundary = self.results.truncate(kept_of(&self.spec));
        }
        let placed = moves.iter().zip(olds).zip(news).map(|(((id, spots), old), new)| ListPlaces {
            id: *id,
            old,
            new,
            has_same_key: spots[0] == spots[1],
            is_changed: changed.binary_search(id).is_ok(),
        });
        let mut edits = ListEdits::of(placed.collect());
        if are_many {
            let changed: HashSet<_> = changed.iter().copied().collect();
            let is_new =
                |place: usize| edits.inserted.binary_search_by_key(&place, |own| own.0).is_ok();
            let kept = self
                .ids()
                .enumerate()
                .filter(|(place, id)| changed.contains(id) && !is_new(*place));
            edits.changed = kept.collect();
        }
        Ok(edits)
    }
}

fn limit_of(spec: &Spec<'_>) -> usize {
    spec.limit.map_or(usize::MAX, |limit| limit.try_into().unwrap_or(usize::MAX))
}

fn kept_of(spec: &Spec<'_>) -> usize {
    limit_of(spec).saturating_add(limit_of(spec).max(MIN_SPARE_RESULTS))
}

/// What one run of the query has given.
struct QueryRun {
    logical: Arc<Logical<'static>>,
    /// The results that are to be kept.
    spots: Vec<Spot>,
    /// The last of them, if there may be more.
    boundary: Option<Spot>,
}

impl QueryRun {
    fn new(state: &State, spec: &Spec<'static>) -> Result<Self> {
        let kept = kept_of(spec);
        let spec = &Spec { limit: spec.limit.map(|_| kept as u64), ..spec.clone() };
        let plan = Plan::new(state, spec, Goal::List)?;
        let mut spots = Vec::new();
        plan.for_each_entry(state, |entry| {
            spots.extend(plan.logical.spot_of(entry)?);
            Ok(())
        })?;
        let boundary = spots.last().filter(|_| spots.len() == kept).cloned();
        Ok(Self { logical: plan.logical, spots, boundary })
    }
}
