//! Keeping a query's results current from commit to commit.
//!
//! The results are kept in order, each with its key. After a commit, only the entries that have changed, or
//! whose paths lead through an object that has, are tested again. A query whose reads cannot be told from
//! its paths is run afresh, and the two lists are compared.

mod edits;
mod ranked;
mod reads;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

pub(crate) use self::edits::ListEdits;
use self::edits::ListPlaces;
use self::ranked::Ranked;
use self::reads::Reads;
use super::plan::Plan;
use super::position::Spot;
use super::prepared::Prepared;
use super::spec::Spec;
use super::state::State;
use crate::engine::{CATALOG, Objects, times_of};
use crate::error::Result;
use crate::history::Changes;
use crate::model::{Id, SoupNumber, sort_ids};

/// With a limit, at least this many more results are kept, to take the place of those that go.
const MIN_SPARE_RESULTS: usize = 64;

pub(crate) struct Live {
    spec: Spec<'static>,
    /// It serves only to test entries, which it can for as long as the soups' settings stay.
    prepared: Arc<Prepared<'static>>,
    results: Ranked,
    /// The last of the results, if the query has more.
    boundary: Option<Spot>,
    reads: Reads,
}

impl Live {
    pub(crate) fn new(state: &State, spec: Spec<'static>) -> Result<Self> {
        let reads = Reads::of(state, &spec)?;
        let (prepared, spots, boundary) = run(state, &spec)?;
        Ok(Self { results: Ranked::of(spots, spec.is_reversed), spec, prepared, boundary, reads })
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
        let mut changed: Vec<_> = changes.of(own).iter().map(|&(id, _)| id).collect();
        for (soup, ids) in changes.of_objects() {
            changed.extend(ids.iter().flat_map(|&(id, _)| self.reads.readers_of((soup, id))));
        }
        sort_ids(&mut changed);
        let mut touched = changed.clone();
        touched.extend(changes.of(times_of(own)).iter().map(|&(id, _)| id));
        sort_ids(&mut touched);

        let new_reads = self.reads.changes([old, new], own, &changed)?;
        let may_run_short = self.boundary.is_some()
            && self.results.len() < limit_of(&self.spec).saturating_add(touched.len());
        let edits = if changes.reset_soups([old, new]).next().is_some()
            || may_run_short
            || self.reads.are_unknown() && changes.soups().any(|soup| soup != CATALOG)
        {
            self.run_again(new, &changed)?
        } else {
            self.test_again([old, new], &touched, &changed)?
        };
        self.reads.apply(new_reads);
        Ok(edits)
    }

    fn run_again(&mut self, state: &State, changed: &[Id]) -> Result<ListEdits> {
        let (prepared, spots, boundary) = run(state, &self.spec)?;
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
        self.prepared = prepared;
        self.boundary = boundary;
        self.results = Ranked::of(spots, self.spec.is_reversed);
        Ok(ListEdits::of(placed))
    }

    fn test_again(
        &mut self,
        [old, new]: [&State; 2],
        touched: &[Id],
        changed: &[Id],
    ) -> Result<ListEdits> {
        let spot_in = |objects: &Objects, id| -> Result<Option<Spot>> {
            let entry = objects.get(objects.reference(self.soup(), id))?;
            let spot = entry.map(|entry| self.prepared.spot_in(entry)).transpose()?.flatten();
            let is_kept = |spot: &Spot| {
                self.boundary
                    .as_ref()
                    .is_none_or(|last| spot.compare(last, self.spec.is_reversed).is_le())
            };
            Ok(spot.filter(is_kept))
        };
        let mut moves = Vec::new();
        Objects::for_each_in([old, new], touched, |[old, new], &id| {
            moves.push((id, [spot_in(old, id)?, spot_in(new, id)?]));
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
        Ok(ListEdits::of(placed.collect()))
    }
}

fn limit_of(spec: &Spec<'_>) -> usize {
    spec.limit.map_or(usize::MAX, |limit| limit.try_into().unwrap_or(usize::MAX))
}

fn kept_of(spec: &Spec<'_>) -> usize {
    limit_of(spec).saturating_add(limit_of(spec).max(MIN_SPARE_RESULTS))
}

/// The results that are to be kept, and the last of them if there may be more.
fn run(
    state: &State,
    spec: &Spec<'static>,
) -> Result<(Arc<Prepared<'static>>, Vec<Spot>, Option<Spot>)> {
    let kept = kept_of(spec);
    let mut prepared =
        Prepared::new(state, Plan::new(state, spec)?, spec.limit.map(|_| kept as u64))?;
    let spots = prepared.spots(state, kept)?;
    Arc::get_mut(&mut prepared).expect("no stream is left").listed = None;
    let boundary = spots.last().filter(|_| spots.len() == kept).cloned();
    Ok((prepared, spots, boundary))
}
