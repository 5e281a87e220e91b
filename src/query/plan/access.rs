//! Choosing indexes: the cheapest way to the entries of a soup that pass some predicates, in any order.
//!
//! Each index offers a way, and so does each predicate that is a list, an `or`, or a path through a reference. The
//! cheapest is taken, and narrowed by the others where that costs less than reading the entries.

use std::sync::Arc;

use super::cost;
use super::fit::Fit;
use super::node::{Filter, KeyOrder, Node, Yields};
use crate::engine::Soup;
use crate::error::Result;
use crate::query::predicate::Predicate;
use crate::query::spec::SortField;
use crate::query::state::State;
use crate::schema::Collation;

/// Fewer candidates than this are just read.
const FEW_ROWS: f64 = 32.0;
/// More entries than this are read in order of id, which is worth sorting their ids for.
const MANY_ROWS: f64 = 500.0;

/// Some candidates, among which are all the entries that pass.
#[derive(Clone)]
pub(super) struct Way<'f> {
    pub(super) node: Node<'f>,
    /// The positions of the predicates that each candidate passes.
    pub(super) decided: Vec<usize>,
}

/// The cheapest way, and what the others have told.
pub(super) struct Access<'f> {
    /// `None` if there is only the scan.
    pub(super) way: Option<Way<'f>>,
    /// How many entries are expected to pass every predicate.
    pub(super) rows: f64,
}

/// Plans for the entries of one soup that pass some predicates.
#[derive(Clone, Copy)]
pub(super) struct Planner<'p, 'f> {
    pub(super) state: &'p State,
    pub(super) soup: Soup,
    pub(super) predicates: &'p [Predicate<'f>],
    pub(super) collation: Collation,
    /// How many references lie between the query's own soup and this one.
    pub(super) joins: usize,
}

impl<'f> Planner<'_, 'f> {
    pub(super) fn entries(self) -> f64 {
        self.state.entry_count(self.soup.number()) as f64
    }

    /// The indexes that serve a predicate, or may give an order by `first_sort`.
    pub(super) fn fits(self, first_sort: Option<&SortField>) -> Result<Vec<Arc<Fit>>> {
        let mut fits = Vec::new();
        for index in self.state.usable_indexes(self.soup.number()) {
            if Fit::may_help(index, self.predicates, first_sort) {
                let index = &self.state.catalog().shared_index(self.soup.number(), index);
                let fit = Fit::new(self.state, index, self.predicates, self.collation)?;
                fits.extend(fit.map(Arc::new));
            }
        }
        Ok(fits)
    }

    pub(super) fn way_by(self, fit: &Arc<Fit>, order: KeyOrder) -> Way<'f> {
        let node = Node::index_range(self.soup, fit.clone(), order);
        Way { node, decided: fit.decided().to_vec() }
    }

    pub(super) fn scan(self) -> Way<'f> {
        Way { node: Node::scan(self.state, self.soup), decided: Vec::new() }
    }

    pub(super) fn access(self, fits: &[Arc<Fit>]) -> Result<Access<'f>> {
        let useful = fits.iter().filter(|fit| !fit.used.is_empty());
        let mut ways: Vec<_> = useful.map(|fit| self.way_by(fit, KeyOrder::OfIndex)).collect();
        for (position, predicate) in self.predicates.iter().enumerate() {
            let (node, is_exact) = match predicate {
                Predicate::Among(ids, origin) => {
                    (Node::listed(self.soup, ids.clone(), origin.clone()), true)
                }
                Predicate::ReferredBy(referrers) => {
                    (Node::targets(self.state, self.soup, referrers.clone()), true)
                }
                Predicate::Any(branches) if let Some(union) = self.union(branches)? => union,
                _ => continue,
            };
            ways.push(Way { node, decided: Vec::from_iter(is_exact.then_some(position)) });
        }
        self.add_joins(&mut ways)?;
        ways.sort_by(|a, b| {
            let by_cost = a.node.cost_with_reading().total_cmp(&b.node.cost_with_reading());
            by_cost.then(b.decided.len().cmp(&a.decided.len()))
        });
        Ok(self.narrowed(ways))
    }

    /// The first of `ways`, with those of the others that are worth intersecting with it.
    fn narrowed(self, ways: Vec<Way<'f>>) -> Access<'f> {
        let entries = self.entries().max(1.0);
        let mut chosen = Vec::new();
        let mut decided = Vec::new();
        let mut candidates = entries;
        let mut estimated = Vec::new();
        let mut rows = entries;
        for Way { node, decided: own } in ways {
            let share = (node.rows / entries).min(1.0);
            if chosen.is_empty() || own.iter().all(|position| !estimated.contains(position)) {
                rows *= share;
                estimated.extend(&own);
            }
            let adds_a_predicate = own.iter().any(|position| !decided.contains(position));
            let saved = candidates * (1.0 - share) * (cost::READ_BY_KEY + cost::PREDICATE);
            if chosen.is_empty() || adds_a_predicate && candidates > FEW_ROWS && node.cost < saved {
                candidates *= share;
                decided.extend(own);
                chosen.push(node);
            }
        }
        let unknown = (0..self.predicates.len()).filter(|position| !estimated.contains(position));
        rows *= cost::UNKNOWN_SHARE.powi(unknown.count().min(3) as i32);
        let node = match chosen.len() {
            0 | 1 => chosen.pop(),
            _ => Some(Node::intersect(self.soup, chosen, candidates)),
        };
        Access { way: node.map(|node| Way { node, decided }), rows }
    }

    /// Also says whether each of its entries passes one of the branches.
    fn union(self, branches: &[Predicate<'f>]) -> Result<Option<(Node<'f>, bool)>> {
        let mut inputs = Vec::new();
        let mut is_exact = true;
        for branch in branches {
            let planner = Planner { predicates: branch.conjuncts(), ..self };
            let Some(way) = planner.access(&planner.fits(None)?)?.way else { return Ok(None) };
            is_exact &= planner.is_decided_by(&way);
            inputs.push(way.node);
        }
        Ok(Some((Node::union(self.soup, inputs), is_exact)))
    }

    pub(super) fn is_decided_by(self, way: &Way<'f>) -> bool {
        (0..self.predicates.len()).all(|position| way.decided.contains(&position))
    }

    /// Just the entries that pass, in the order of `way`. `rows` is how many that is expected to be.
    pub(super) fn filtered(self, way: Way<'f>, rows: f64) -> Node<'f> {
        let open = self.predicates.iter().enumerate();
        let open = open.filter(|(position, _)| !way.decided.contains(position));
        let filter = Filter {
            predicates: open.map(|(_, predicate)| predicate.clone()).collect(),
            collation: self.collation,
            is_at_far_end: self.joins > 0,
        };
        way.node.filtered(filter, rows)
    }

    /// Just the entries that pass, once each, by the cheaper of `access` and a scan.
    pub(super) fn cheapest(self, access: &Access<'f>, after: After) -> Node<'f> {
        let total = |node: &Node<'f>| match after {
            After::Count | After::OrderById => node.cost,
            After::Read => node.cost + node.rows * node.yields.cost_to_read(),
        };
        let by_way = access.way.clone().map(|way| {
            let is_read = after == After::Read || !self.is_decided_by(&way);
            let sorts_ids = way.node.yields == Yields::IdsWithRepeats
                || after == After::OrderById
                || is_read && way.node.rows > MANY_ROWS;
            let node = if sorts_ids { way.node.by_id() } else { way.node };
            self.filtered(Way { node, ..way }, access.rows)
        });
        match by_way {
            Some(node) if total(&node) <= cost::SCAN_HANDICAP => node,
            _ => {
                let by_scan = self.filtered(self.scan(), access.rows);
                by_way.filter(|node| total(node) <= total(&by_scan)).unwrap_or(by_scan)
            }
        }
    }
}

/// What is done with the entries that a node gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum After {
    /// Their ids are enough, in any order.
    Count,
    Read,
    OrderById,
}
