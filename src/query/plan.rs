//! Choosing where a query's candidates come from, and whether they have to be sorted.
//!
//! An index that gives the order wins over the cheapest way to the candidates, unless it is much wider.

use std::fmt;
use std::sync::Arc;

use super::candidates::{Candidates, Finder};
use super::compile::Compiler;
use super::fit::Fit;
use super::position::Spot;
use super::search::Ranking;
use super::spec::{Order, SortField, Spec};
use super::state::State;
use super::test::{Evaluator, Predicate};
use crate::engine::{Entry, Soup};
use crate::error::Result;
use crate::index::KeyList;
use crate::index::key::{self, MISSING};
use crate::model::Id;
use crate::schema::Collation;

/// How many times wider than the narrowest an index may be, if it saves the sorting.
const ORDER_IS_WORTH: u64 = 8;

/// How a query would be answered. It prints as a line such as `index "age" (12 keys), then sort`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The index that the candidates come from, or the first of several.
    pub index: Option<String>,
    /// Where they come from: a scan, an index, a union, an intersection, a join, a traversal or a search.
    pub source: String,
    /// About how many keys or entries that reaches.
    pub candidates: u64,
    /// Whether each candidate is read and tested.
    pub filters: bool,
    /// Whether all the results are read and sorted before the first is given.
    pub sorts: bool,
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)?;
        f.write_str(if self.filters { ", then filter" } else { "" })?;
        f.write_str(if self.sorts { ", then sort" } else { "" })
    }
}

pub(super) enum Access {
    Scan,
    /// A walk of an index, which gives each candidate once.
    Walk(Fit),
    /// A list in order of id.
    List(Candidates),
}

pub(super) struct Plan<'f> {
    pub(super) soup: Soup,
    /// Those that the access does not decide come first.
    pub(super) tests: Vec<Predicate<'f>>,
    pub(super) open_tests: usize,
    pub(super) collation: Collation,
    pub(super) order: Order,
    /// The order that the candidates come in. If that is not the query's, it is by id or by its first field.
    pub(super) given_order: Order,
    pub(super) is_reversed: bool,
    pub(super) access: Access,
    /// The index that is the order, if one is.
    pub(super) ordering_fit: Option<Fit>,
    pub(super) ranking: Option<Arc<Ranking>>,
}

impl<'f> Plan<'f> {
    pub(super) fn new(state: &State, spec: &Spec<'f>) -> Result<Self> {
        let mut compiler = Compiler::new(state, spec)?;
        let soup = compiler.soup();
        let mut tests = compiler.tests(&spec.clauses)?;
        let ranking = match &spec.search {
            Some(search) => Some(Arc::new(Ranking::new(
                state,
                &mut compiler,
                search,
                few_candidates(state, spec, &tests)?,
            )?)),
            None => None,
        };
        tests.splice(..0, ranking.as_deref().map(Ranking::test));
        let (order, wanted) = orders(&mut compiler, spec)?;
        let (access, given_order, ordering_fit) = match &order {
            Order::Index(name) => {
                let index = state.stored_index(soup, name)?;
                let fit = match Fit::ignoring_condition(state, index, &tests, spec.collation)? {
                    fit if fit.meets_references => Fit::whole(state, index)?,
                    fit => fit,
                };
                if fit.has_each_once() {
                    (Access::Walk(fit.clone()), order.clone(), Some(fit))
                } else {
                    (Access::List(Candidates::of_fit(fit.clone())), Order::Id, Some(fit))
                }
            }
            _ => match choose(state, soup, &tests, (&wanted, spec.collation))? {
                walk @ Access::Walk(_) => (walk, wanted, None),
                other => (other, Order::Id, None),
            },
        };
        let decided = match &access {
            Access::Scan => &[],
            Access::Walk(fit) => fit.decided(),
            Access::List(candidates) => &candidates.decided,
        };
        let (closed, open): (Vec<_>, Vec<_>) =
            tests.into_iter().enumerate().partition(|(position, _)| decided.contains(position));
        Ok(Self {
            soup,
            open_tests: open.len(),
            tests: open.into_iter().chain(closed).map(|(_, test)| test).collect(),
            collation: spec.collation,
            order,
            given_order,
            is_reversed: spec.is_reversed,
            access,
            ordering_fit,
            ranking,
        })
    }

    pub(super) fn tester(&self) -> Evaluator {
        Evaluator::new(self.collation)
    }

    pub(super) fn index_name(&self) -> Option<&str> {
        match &self.access {
            Access::Scan => None,
            Access::Walk(fit) => Some(&fit.index.name),
            Access::List(candidates) => candidates
                .index_name()
                .or(self.ranking.as_ref().and_then(|ranking| ranking.index_name())),
        }
    }

    /// Where `entry` sorts in `order`. `None` if that is an index which it is not in.
    pub(super) fn spot_in(&self, order: &Order, entry: Entry<'_>) -> Result<Option<Spot>> {
        let mut key = Vec::new();
        match (order, &self.ordering_fit, &self.ranking) {
            (Order::Fields(fields), ..) => {
                for sort @ SortField { field, is_descending, .. } in fields {
                    let start = key.len();
                    if !key::write_as(
                        entry.first_at(field)?,
                        field.reading(),
                        self.collation,
                        &mut key,
                    )? {
                        // It is last in reverse too. For the first field, `Spot::compare` sees to that.
                        key.push(if start > 0 && self.is_reversed { 0 } else { MISSING });
                    } else if sort.unordered().contains(&key[start]) {
                        return Err(sort.refusal(entry, key[start]));
                    } else if *is_descending {
                        key::invert(&mut key[start..]);
                    }
                }
            }
            (Order::Index(_), Some(fit), _) => {
                let mut keys = KeyList::default();
                keys.fill(&fit.index, entry.subject())?;
                let first = keys
                    .iter()
                    .find(|key| fit.ranges.iter().any(|range| range.contains(key.bytes)));
                return Ok(first.map(|first| Spot { key: first.bytes.to_vec(), id: entry.id() }));
            }
            (Order::Relevance, _, Some(ranking)) => return Ok(ranking.spot_of(entry.id())),
            _ => {}
        }
        Ok(Some(Spot { key, id: entry.id() }))
    }
}

/// The only entries that can pass the tests, if those are few enough for a search to look at just them.
fn few_candidates(
    state: &State,
    spec: &Spec<'_>,
    tests: &[Predicate<'_>],
) -> Result<Option<Vec<Id>>> {
    let found = Finder::new(state, spec.soup.number(), spec.collation).find(tests)?;
    found
        .filter(|found| found.total_cost() < state.entry_count(spec.soup.number()) / 4)
        .map(|found| found.ids(state))
        .transpose()
}

/// The query's order, and the one that it would help to have the candidates in.
fn orders(compiler: &mut Compiler<'_>, spec: &Spec<'_>) -> Result<(Order, Order)> {
    let Order::Fields(given) = &spec.order else {
        return Ok((spec.order.clone(), spec.order.clone()));
    };
    let (fields, always_sort): (Vec<_>, Vec<_>) =
        given.iter().map(|sort| compiler.sort_field(sort)).collect::<Result<_>>()?;
    // The first field is enough to stop early by, unless that would pass over a later one that has no order.
    let can_stop_early = spec.limit.is_some() && !always_sort[1..].contains(&false);
    let wanted = Order::Fields(if can_stop_early { fields[..1].to_vec() } else { fields.clone() });
    Ok((Order::Fields(fields), wanted))
}

/// It is a walk only if that gives the order.
fn choose(
    state: &State,
    soup: Soup,
    tests: &[Predicate<'_>],
    (order, collation): (&Order, Collation),
) -> Result<Access> {
    let first_sort = if let Order::Fields(fields) = order { fields.first() } else { None };
    let mut fits = Vec::new();
    let mut in_order = None::<Fit>;
    let rank = |fit: &Fit| (fit.keys, std::cmp::Reverse(fit.used.len()));
    for index in
        state.usable_indexes(soup.number()).filter(|index| Fit::may_help(index, tests, first_sort))
    {
        let Some(fit) = Fit::new(state, index, tests, collation)? else { continue };
        let is_better = (!fit.used.is_empty() || first_sort.is_some())
            && in_order.as_ref().is_none_or(|best| rank(&fit) < rank(best));
        if is_better && fit.has_order(state, order, collation)? {
            if fit.used.len() == tests.len() && !tests.is_empty() {
                return Ok(Access::Walk(fit));
            }
            in_order = Some(fit.clone());
        }
        fits.push(fit);
    }
    let cheapest = Finder::new(state, soup.number(), collation).choose(tests, fits)?;
    // A list is in order of id as well. A walk only saves making it.
    let worth = if *order == Order::Id { 2 } else { ORDER_IS_WORTH };
    let is_worth_it = |fit: &Fit| {
        cheapest
            .as_ref()
            .is_none_or(|list| Candidates::cost_of_walk(fit) <= list.total_cost() * worth)
    };
    Ok(in_order
        .filter(is_worth_it)
        .map(Access::Walk)
        .or(cheapest.map(Access::List))
        .unwrap_or(Access::Scan))
}

pub(crate) fn explain(state: &State, spec: &Spec<'_>) -> Result<Explanation> {
    let plan = Plan::new(state, spec)?;
    let (source, candidates) = match (&plan.access, state.entry_count(plan.soup.number())) {
        (Access::Scan, entries) => (format!("scan ({entries} entries)"), entries),
        (Access::Walk(fit), _) => (fit.to_string(), fit.keys),
        (Access::List(candidates), _) => (candidates.to_string(), candidates.len),
    };
    Ok(Explanation {
        index: plan.index_name().map(String::from),
        source,
        candidates,
        filters: plan.open_tests > 0,
        sorts: plan.given_order == Order::Id && plan.order != Order::Id,
    })
}
