//! Choosing how the results get their order.
//!
//! The *safe* plan finds all the results by the cheapest way, and then sorts them. A *walk* goes through entries that
//! come in order already, and so can stop when it has enough. That is a bet on the results being spread evenly, so a
//! walk that could cost more than the safe plan has that as its fallback.

use std::sync::Arc;

use super::access::{Access, After, Planner, Way};
use super::fit::Fit;
use super::node::{Filter, KeyOrder, Node, Operator};
use crate::error::Result;
use crate::query::logical::Logical;
use crate::query::predicate::{Predicate, ValuePredicate};
use crate::query::spec::{Order, SortField};

/// A program that sets no limit is expected to take this share of the results before it has seen enough.
const SHARE_TAKEN: f64 = 1.0 / 8.0;

/// How many results from the start are wanted.
#[derive(Clone, Copy)]
pub(super) enum Wanted {
    All,
    /// As many as the program goes on asking for.
    Some,
    AtMost(u64),
}

impl<'f> Planner<'_, 'f> {
    /// With `must_seek`, the plan can be opened at any place in the order.
    pub(super) fn in_order(
        self,
        logical: &Arc<Logical<'f>>,
        wanted: Wanted,
        must_seek: bool,
    ) -> Result<Node<'f>> {
        let most = if let Wanted::AtMost(most) = wanted { most } else { u64::MAX };
        let fields = if let Order::Fields(fields) = &logical.order { &fields[..] } else { &[] };
        let fits = self.fits(fields.first())?;
        let access = self.access(&fits)?;
        let safe = match logical.order {
            Order::Id => self.cheapest(&access, After::OrderById),
            Order::Relevance => self.cheapest(&access, After::Count).sorted(logical, most),
            _ => self.cheapest(&access, After::Read).sorted(logical, most),
        };
        let walks = match logical.order {
            Order::Id => self.walks_by_id(&fits, &access),
            Order::Fields(_) => {
                let may_sort_ties = fields.len() == 1 || !must_seek;
                self.walks_by_fields(logical, fields, &fits, &access, may_sort_ties)?
            }
            _ => Vec::new(),
        };
        let rows = match wanted {
            Wanted::All => f64::INFINITY,
            Wanted::Some => access.rows * SHARE_TAKEN,
            Wanted::AtMost(most) => most as f64,
        };
        let expected = |walk: &Walk<'f>| {
            walk.node.cost_of_first(rows)
                + if walk.has_ties { walk.node.cost_of_ties(rows) } else { 0.0 }
        };
        let best = walks.into_iter().min_by(|a, b| expected(a).total_cmp(&expected(b)));
        let Some(walk) = best.filter(|walk| expected(walk) <= safe.cost_of_first(rows)) else {
            return Ok(safe);
        };
        let is_a_bet = walk.node.cost > safe.cost && !walk.is_exact();
        let node = if is_a_bet { walk.node.or_else(safe) } else { walk.node };
        Ok(if walk.has_ties { node.with_sorted_ties(logical, most) } else { node })
    }

    fn walks_by_id(self, fits: &[Arc<Fit>], access: &Access<'f>) -> Vec<Walk<'f>> {
        let Some(cheapest) = &access.way else { return Vec::new() };
        if cheapest.node.rows < 2.0 {
            return Vec::new();
        }
        let with_one_key = fits.iter().filter(|fit| fit.has_each_once() && fit.allows_one_key());
        let ways = with_one_key.map(|fit| self.way_by(fit, KeyOrder::OfIndex)).chain([self.scan()]);
        ways.map(|way| Walk { node: self.filtered(way, access.rows), has_ties: false }).collect()
    }

    fn walks_by_fields(
        self,
        logical: &Logical<'f>,
        fields: &[SortField],
        fits: &[Arc<Fit>],
        access: &Access<'f>,
        may_sort_ties: bool,
    ) -> Result<Vec<Walk<'f>>> {
        let mut walks = Vec::new();
        if logical.may_refuse_later_field {
            return Ok(walks);
        }
        for fit in fits {
            let Some(order) = fit.order_by_first(self.state, &fields[0], self.collation)? else {
                continue;
            };
            let has_ties = !fit.breaks_ties_by(fields, order, logical.is_reversed);
            if may_sort_ties || !has_ties {
                let node = self.filtered(self.way_by(fit, order), access.rows);
                walks.push(Walk { node, has_ties });
            }
        }
        if may_sort_ties && let Some(with_value) = self.in_order_of_targets(&fields[0])? {
            let is_null = Filter {
                predicates: [Predicate::At(fields[0].field.clone(), ValuePredicate::Null)].into(),
                collation: self.collation,
                is_at_far_end: false,
            };
            let with_none = self.scan().node.filtered(is_null, 0.0);
            let node = with_value.then_nulls(with_none);
            let node = self.filtered(Way { node, decided: Vec::new() }, access.rows);
            walks.push(Walk { node, has_ties: true });
        }
        Ok(walks)
    }

    /// The results of a query whose order is an index. `is_ordered` is false if any order will do.
    pub(super) fn by_index(
        self,
        logical: &Arc<Logical<'f>>,
        fit: &Fit,
        is_ordered: bool,
    ) -> Node<'f> {
        let way = self.way_by(&Arc::new(fit.clone()), KeyOrder::OfIndex);
        let rows = way.node.rows;
        if fit.has_each_once() {
            return self.filtered(way, rows);
        }
        let node = self.filtered(Way { node: way.node.by_id(), ..way }, rows);
        if is_ordered { node.sorted(logical, u64::MAX) } else { node }
    }
}

/// The results in order, without a sort of them all.
struct Walk<'f> {
    node: Node<'f>,
    /// Whether only the first field is in order.
    has_ties: bool,
}

impl Walk<'_> {
    /// Whether every key that it reads is a result.
    fn is_exact(&self) -> bool {
        matches!(self.node.operator, Operator::IndexRange(..))
    }
}
