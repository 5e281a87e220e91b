//! A plan made ready to run, with the lists that it needs.

use std::sync::Arc;

use super::batches::Batches;
use super::plan::{Access, Plan};
use super::position::Spot;
use super::spec::{Order, Spec};
use super::state::State;
use super::stream::Stream;
use crate::engine::{Entry, Objects};
use crate::error::Result;
use crate::model::{Id, SoupNumber};
use crate::pages::Row;

/// It is good for one state.
pub(super) struct Prepared<'f> {
    pub(super) plan: Plan<'f>,
    pub(super) listed: Option<Listed>,
    pub(super) currency: Currency,
}

/// How the entries that a plan walks stand to those of the state that it is run in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Currency {
    Current,
    /// They may have changed since they were listed.
    Outdated,
    /// They are those of the state that a transaction started from. They depend on this soup, or on any.
    OfBase(Option<SoupNumber>),
}

pub(super) enum Listed {
    /// Candidates in order of id.
    Ids(Vec<Id>),
    /// Results in the query's order.
    Spots(Vec<Spot>),
}

impl<'f> Prepared<'f> {
    /// `most` is how many results from the start will be wanted, if that is known.
    pub(super) fn new(state: &State, plan: Plan<'f>, most: Option<u64>) -> Result<Arc<Self>> {
        let listed = match &plan.access {
            Access::List(candidates) => Some(Listed::Ids(candidates.ids(state)?)),
            _ => None,
        };
        let prepared = Arc::new(Self { plan, listed, currency: Currency::Current });
        if prepared.plan.given_order == prepared.plan.order {
            Ok(prepared)
        } else {
            prepared.sorted(state, most)
        }
    }

    /// The results as they are now, for a walk that goes on while they change.
    pub(super) fn frozen(state: &State, spec: &Spec<'f>) -> Result<Arc<Self>> {
        let depends_on = spec.is_local().then(|| spec.soup.number());
        // The base never changes, so it needs no list.
        let is_of_base = state.is_as_in_base(depends_on);
        let source = if is_of_base { state.base() } else { state };
        let mut frozen = Self::new(source, Plan::new(source, spec)?, None)?;
        if !is_of_base && !matches!(frozen.listed, Some(Listed::Spots(_))) {
            frozen = frozen.sorted(state, None)?;
        }
        let currency = if is_of_base { Currency::OfBase(depends_on) } else { Currency::Outdated };
        Arc::get_mut(&mut frozen).expect("no stream is left").currency = currency;
        Ok(frozen)
    }

    fn sorted(mut self: Arc<Self>, state: &State, most: Option<u64>) -> Result<Arc<Self>> {
        let spots = self.first_spots(
            state,
            most.map_or(usize::MAX, |most| most.try_into().unwrap_or(usize::MAX)),
        )?;
        let own = Arc::get_mut(&mut self).expect("no stream is left");
        (own.listed, own.plan.given_order) = (Some(Listed::Spots(spots)), own.plan.order.clone());
        Ok(self)
    }

    /// Where the first results sort, in order.
    fn first_spots(self: &Arc<Self>, state: &State, most: usize) -> Result<Vec<Spot>> {
        let plan = &self.plan;
        if let (Order::Relevance, Some(ranking), Some(Listed::Ids(ids)), 0) =
            (&plan.order, &plan.ranking, &self.listed, plan.open_tests)
        {
            return Ok(ranking.first_spots(ids, plan.is_reversed, most));
        }
        let sort = |spots: &mut Vec<Spot>| {
            spots.sort_by(|a, b| a.compare(b, plan.is_reversed));
            spots.truncate(most);
        };
        let mut spots = Vec::new();
        let mut last_key = None;
        Stream::new(self.clone(), state, None, true)?.any(|entry| {
            // If they come in the order of the first field, only the ties of the last that is wanted can get ahead of it.
            if matches!(plan.given_order, Order::Fields(_)) && spots.len() + 1 >= most {
                let key = plan.spot_in(&plan.given_order, entry)?.map(|spot| spot.key);
                if *last_key.get_or_insert_with(|| key.clone()) != key {
                    return Ok(true);
                }
            }
            spots.extend(plan.spot_in(&plan.order, entry)?);
            if spots.len() > most.saturating_mul(2).max(1024) {
                sort(&mut spots);
            }
            Ok(false)
        })?;
        sort(&mut spots);
        Ok(spots)
    }

    /// Where the first `most` results sort.
    pub(super) fn spots(self: &Arc<Self>, state: &State, most: usize) -> Result<Vec<Spot>> {
        if let Some(Listed::Spots(spots)) = &self.listed {
            return Ok(spots.iter().take(most).cloned().collect());
        }
        let mut spots = Vec::new();
        Stream::new(self.clone(), state, None, true)?.any(|entry| {
            spots.extend(self.plan.spot_in(&self.plan.order, entry)?);
            Ok(spots.len() >= most)
        })?;
        Ok(spots)
    }

    /// Where an entry sorts, as the list has it if there is one. `None` if it is no result.
    pub(super) fn spot_of(&self, state: &State, entry: Entry<'_>) -> Result<Option<Spot>> {
        match (self.currency, &self.listed) {
            (Currency::Current, _) => self.spot_in(entry),
            _ if self.as_it_is_now(state, entry)?.is_none() => Ok(None),
            (Currency::Outdated, Some(Listed::Spots(spots))) => {
                Ok(spots.iter().find(|spot| spot.id == entry.id()).cloned())
            }
            _ => {
                let old = state.base().get(entry.reference())?;
                Ok(old.map(|old| self.spot_in(old)).transpose()?.flatten())
            }
        }
    }

    pub(super) fn spot_in(&self, entry: Entry<'_>) -> Result<Option<Spot>> {
        let passes = self.plan.tester().passes_all(&self.plan.tests, entry)?;
        Ok(self.plan.spot_in(&self.plan.order, entry)?.filter(|_| passes))
    }

    /// What `state` has for an entry of its base, if that is still a result.
    fn as_it_is_now<'v>(&self, state: &'v State, old: Entry<'_>) -> Result<Option<Entry<'v>>> {
        let Some(entry) = state.get(old.reference())? else { return Ok(None) };
        Ok(self.plan.tester().passes_all(&self.plan.tests, entry)?.then_some(entry))
    }

    /// A walk from `from` on. Each call skips so many results, and gives the next with its spot.
    pub(super) fn walk<'v>(
        self: &Arc<Self>,
        state: &'v State,
        from: Option<&Spot>,
        is_along: bool,
    ) -> Result<impl FnMut(u64) -> Result<Option<(Entry<'v>, Spot)>> + use<'v, 'f>> {
        let may_be_outdated =
            matches!(self.currency, Currency::OfBase(soup) if !state.is_as_in_base(soup));
        let source = if may_be_outdated { state.base() } else { state };
        let prepared = self.clone();
        let mut stream = Stream::new(self.clone(), source, from, is_along)?;
        Ok(move |mut skipped: u64| {
            if !may_be_outdated {
                stream.pass(skipped)?;
                return stream.next()?.map(|entry| Ok((entry, stream.spot(entry)?))).transpose();
            }
            while let Some(old) = stream.next()? {
                match prepared.as_it_is_now(state, old)? {
                    Some(entry) if skipped == 0 => return Ok(Some((entry, stream.spot(old)?))),
                    Some(_) => skipped -= 1,
                    None => {}
                }
            }
            Ok(None)
        })
    }
}

/// The results from the first on. The caller stops at the limit.
pub(crate) fn stream<'v, 'f>(state: &'v State, spec: &Spec<'f>) -> Result<Stream<'v, 'f>> {
    Stream::new(Prepared::new(state, Plan::new(state, spec)?, spec.limit)?, state, None, true)
}

/// Shows `visit` each result up to the limit. It keeps none of them in memory.
pub(super) fn for_each_result(
    state: &State,
    plan: Plan<'_>,
    limit: Option<u64>,
    mut visit: impl FnMut(Entry<'_>) -> Result<()>,
) -> Result<()> {
    let prepared = Prepared::new(state, plan, limit)?;
    let mut left = limit.unwrap_or(u64::MAX);
    if left == 0 {
        return Ok(());
    }
    Stream::new(prepared, state, None, true)?.any(|entry| {
        left -= 1;
        visit(entry).map(|()| left == 0)
    })
}

/// The id of each result. No entry is read that need not be tested.
pub(crate) fn ids(state: &State, spec: &Spec<'_>) -> Result<Vec<Id>> {
    let plan = Plan::new(state, spec)?;
    let most = spec.limit.unwrap_or(u64::MAX);
    let is_every_candidate = plan.open_tests == 0
        && plan.order == Order::Id
        && !plan.is_reversed
        && spec.limit.is_none();
    match &plan.access {
        Access::List(list) if is_every_candidate => list.ids(state),
        Access::Walk(fit) if is_every_candidate => fit.ids(state),
        _ => Stream::new(Prepared::new(state, plan, spec.limit)?, state, None, true)?.ids(most),
    }
}

pub(crate) fn count(state: &State, spec: &Spec<'_>) -> Result<u64> {
    let order = if let Order::Index(_) = spec.order { spec.order.clone() } else { Order::Id };
    let most = spec.limit.unwrap_or(u64::MAX);
    let mut plan = Plan::new(state, &Spec { order, ..spec.clone() })?;
    match &plan.access {
        Access::Scan if plan.tests.is_empty() => {
            return Ok(state.entry_count(plan.soup.number()).min(most));
        }
        Access::Scan if let Some(batches) = Batches::new(state, spec, &plan) => {
            let add = |count: &mut u64, _: &Objects, rows: &[Row<'_>]| {
                *count += rows.len() as u64;
                Ok(())
            };
            return Ok(batches.fold(|| Ok(0), add)?.into_iter().sum());
        }
        // For counting, the index's own order is as good as any, and needs no list of ids.
        Access::List(list) if let Some(fit) = list.fit().filter(|fit| fit.has_each_once()) => {
            plan.given_order = Order::Index(fit.index.name.clone());
            plan.access = Access::Walk(fit.clone());
        }
        _ => {}
    }
    plan.order = plan.given_order.clone();
    Stream::new(Prepared::new(state, plan, None)?, state, None, true)?.count(most)
}
