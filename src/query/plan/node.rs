//! The tree of operators, each with what it is expected to give and to cost.

use std::sync::{Arc, OnceLock};

use super::cost;
use super::fit::Fit;
use crate::engine::{SharedIndex, Soup};
use crate::model::{Id, SoupNumber};
use crate::query::logical::Logical;
use crate::query::predicate::Predicate;
use crate::query::referrers::Referrers;
use crate::query::sort::Sorted;
use crate::query::state::State;
use crate::schema::Collation;

/// It gives entries of one soup.
#[derive(Clone)]
pub(in crate::query) struct Node<'f> {
    pub(in crate::query) soup: Soup,
    pub(in crate::query) operator: Operator<'f>,
    pub(in crate::query) yields: Yields,
    /// How many entries it is expected to give.
    pub(in crate::query) rows: f64,
    /// The work before the first of them.
    pub(super) startup: f64,
    /// The work for all of them.
    pub(in crate::query) cost: f64,
}

/// The order in which a node gives its entries, and whether it has read them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::query) enum Yields {
    RowsById,
    RowsByKey,
    IdsById,
    /// In some other order, and once each.
    IdsByKey,
    /// In some other order, and maybe more than once.
    IdsWithRepeats,
}

#[derive(Clone)]
pub(in crate::query) enum Operator<'f> {
    /// Every entry of the soup.
    Scan,
    /// The entries with a key in some ranges of an index.
    IndexRange(Arc<Fit>, KeyOrder),
    /// Entries that were found when the query was compiled, and how.
    Listed(Arc<[Id]>, Arc<str>),
    /// The entries that the results of another query refer to.
    Targets(Arc<Referrers<'f>>),
    /// The entries that refer to those of the input, by this index of references, in the input's order.
    Follow(Box<Node<'f>>, SharedIndex),
    /// The entries of any input. All come in order of id.
    Union(Vec<Node<'f>>),
    /// Those of every input, likewise.
    Intersect(Vec<Node<'f>>),
    /// Those of each input, one input after the other.
    Concat(Vec<Node<'f>>),
    /// The entries that have a value at the first field of the order, in its order, and then the others.
    NullsLast(Box<[Node<'f>; 2]>),
    Filter(Box<Node<'f>>, Filter<'f>),
    /// The input in order of id, and once each. It keeps that, for a cursor that opens it again.
    SortIds(Box<Node<'f>>, Arc<OnceLock<Arc<[Id]>>>),
    Sort(Box<Node<'f>>, Arc<Sort<'f>>),
    /// The same for an input that is in the order of the first field, with how many results from the start are wanted.
    SortTies(Box<Node<'f>>, Arc<Logical<'f>>, u64),
    Limit {
        input: Box<Node<'f>>,
        offset: u64,
        limit: u64,
    },
    /// Two ways to the same results in the same order. The first is quicker if the results are spread evenly through its
    /// input. If they turn out not to be, and it has looked at `patience` entries, the second takes over.
    Adaptive {
        ways: Box<[Node<'f>; 2]>,
        patience: u64,
    },
}

/// What a walk of an index stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::query) enum KeyOrder {
    /// The order of its keys, or of ids if the predicates allow one key.
    OfIndex,
    /// An order by its first free parts, with null last in either direction.
    OfFields,
    /// The same, with the values going the other way than the keys. Equal ones still go by id.
    Mirrored,
}

#[derive(Clone)]
pub(in crate::query) struct Filter<'f> {
    pub(in crate::query) predicates: Arc<[Predicate<'f>]>,
    pub(in crate::query) collation: Collation,
    /// Whether the entries are the targets of references, so that a path goes on through one that is a reference too.
    pub(in crate::query) is_at_far_end: bool,
}

pub(in crate::query) struct Sort<'f> {
    pub(in crate::query) logical: Arc<Logical<'f>>,
    /// How many results from the start are wanted.
    pub(in crate::query) most: u64,
    /// Kept for a cursor that opens it again.
    pub(in crate::query) sorted: OnceLock<Arc<Sorted>>,
}

impl Yields {
    pub(in crate::query) fn is_by_id(self) -> bool {
        matches!(self, Self::RowsById | Self::IdsById)
    }

    /// What it takes to have an entry at hand.
    pub(super) fn cost_to_read(self) -> f64 {
        match self {
            Self::RowsById | Self::RowsByKey => 0.0,
            Self::IdsById => cost::READ_BY_ID,
            Self::IdsByKey | Self::IdsWithRepeats => cost::READ_BY_KEY,
        }
    }
}

impl<'f> Node<'f> {
    pub(super) fn scan(state: &State, soup: Soup) -> Self {
        let rows = state.entry_count(soup.number()) as f64;
        // Loose objects can have no index.
        let startup = if soup.number() == SoupNumber::LOOSE { 0.0 } else { cost::SCAN_HANDICAP };
        let cost = startup + rows * cost::READ_NEXT;
        Self { soup, operator: Operator::Scan, yields: Yields::RowsById, rows, startup, cost }
    }

    pub(super) fn index_range(soup: Soup, fit: Arc<Fit>, order: KeyOrder) -> Self {
        let yields = match fit.has_each_once() {
            true if fit.allows_one_key() => Yields::IdsById,
            true => Yields::IdsByKey,
            false => Yields::IdsWithRepeats,
        };
        let rows = fit.keys as f64;
        let cost = cost::SEEK * fit.ranges.len().max(1) as f64 + rows * cost::KEY;
        let operator = Operator::IndexRange(fit, order);
        Self { soup, operator, yields, rows, startup: cost::SEEK, cost }
    }

    pub(super) fn listed(soup: Soup, ids: Arc<[Id]>, origin: Arc<str>) -> Self {
        let rows = ids.len() as f64;
        let operator = Operator::Listed(ids, origin);
        Self { soup, operator, yields: Yields::IdsById, rows, startup: 0.0, cost: 0.0 }
    }

    pub(super) fn targets(state: &State, soup: Soup, referrers: Arc<Referrers<'f>>) -> Self {
        let rows = referrers.plan.root.rows.min(state.entry_count(soup.number()) as f64);
        let cost = referrers.cost_of_list() + rows * cost::READ_NEXT;
        let operator = Operator::Targets(referrers);
        Self { soup, operator, yields: Yields::IdsById, rows, startup: cost, cost }
    }

    /// The `rows` entries of `soup` that refer to those of this node.
    pub(super) fn followed(self, soup: Soup, index: SharedIndex, rows: f64) -> Self {
        let has_repeats = index.definition.has_many_keys() || self.yields == Yields::IdsWithRepeats;
        let yields = if has_repeats { Yields::IdsWithRepeats } else { Yields::IdsByKey };
        // Targets that ascend often have their references in the leaf at hand.
        let seek = if self.yields.is_by_id() { cost::SEEK / 4.0 } else { cost::SEEK };
        let startup = self.startup + cost::SEEK;
        let cost = self.cost + cost::SEEK + self.rows * seek + rows * cost::KEY;
        Self {
            soup,
            operator: Operator::Follow(Box::new(self), index),
            yields,
            rows,
            startup,
            cost,
        }
    }

    pub(super) fn union(soup: Soup, inputs: Vec<Self>) -> Self {
        let rows = inputs.iter().map(|input| input.rows).sum();
        Self::merged(soup, inputs, rows, Operator::Union)
    }

    pub(super) fn intersect(soup: Soup, inputs: Vec<Self>, rows: f64) -> Self {
        Self::merged(soup, inputs, rows, Operator::Intersect)
    }

    fn merged(
        soup: Soup,
        inputs: Vec<Self>,
        rows: f64,
        operator: fn(Vec<Self>) -> Operator<'f>,
    ) -> Self {
        let inputs: Vec<_> = inputs.into_iter().map(Self::by_id).collect();
        let startup = inputs.iter().map(|input| input.startup).sum();
        let cost = inputs.iter().map(|input| input.cost + input.rows * cost::SORT_ID).sum();
        Self { soup, operator: operator(inputs), yields: Yields::IdsById, rows, startup, cost }
    }

    pub(super) fn concat(soup: Soup, inputs: Vec<Self>, yields: Yields) -> Self {
        let inputs = match <[_; 1]>::try_from(inputs) {
            Ok([only]) => return only,
            Err(inputs) => inputs,
        };
        let rows = inputs.iter().map(|input| input.rows).sum();
        let startup = inputs.first().map_or(0.0, |first| first.startup);
        let cost = inputs.iter().map(|input| input.cost).sum();
        Self { soup, operator: Operator::Concat(inputs), yields, rows, startup, cost }
    }

    /// The same entries in order of id, and once each.
    pub(super) fn by_id(self) -> Self {
        if self.yields.is_by_id() {
            return self;
        }
        let Self { soup, rows, .. } = self;
        let cost = self.cost + rows * cost::SORT_ID;
        let operator = Operator::SortIds(Box::new(self), Arc::default());
        Self { soup, operator, yields: Yields::IdsById, rows, startup: cost, cost }
    }

    /// Those that pass, which are expected to be `rows`.
    pub(super) fn filtered(self, filter: Filter<'f>, rows: f64) -> Self {
        debug_assert!(self.yields != Yields::IdsWithRepeats);
        if filter.predicates.is_empty() {
            return self;
        }
        let Self { soup, startup, .. } = self;
        let yields = if self.yields.is_by_id() { Yields::RowsById } else { Yields::RowsByKey };
        let each = self.yields.cost_to_read() + filter.predicates[0].cost();
        let cost = self.cost + self.rows * each;
        let rows = rows.min(self.rows);
        Self {
            soup,
            operator: Operator::Filter(Box::new(self), filter),
            yields,
            rows,
            startup,
            cost,
        }
    }

    /// The first `most` in the query's order.
    pub(super) fn sorted(self, logical: &Arc<Logical<'f>>, most: u64) -> Self {
        let Self { soup, .. } = self;
        let rows = self.rows.min(most as f64);
        let cost = self.cost
            + self.rows * (self.yields.cost_to_read() + cost::TOP_ROW)
            + rows * (cost::SORT_ROW - cost::TOP_ROW);
        let sort = Sort { logical: logical.clone(), most, sorted: OnceLock::new() };
        let operator = Operator::Sort(Box::new(self), Arc::new(sort));
        Self { soup, operator, yields: Yields::IdsByKey, rows, startup: cost, cost }
    }

    /// In the query's order, for a node that is in that of its first field.
    pub(super) fn with_sorted_ties(self, logical: &Arc<Logical<'f>>, most: u64) -> Self {
        let Self { soup, rows, startup, .. } = self;
        let cost = self.cost + self.cost_of_ties(rows);
        let operator = Operator::SortTies(Box::new(self), logical.clone(), most);
        Self { soup, operator, yields: Yields::IdsByKey, rows, startup, cost }
    }

    /// The work of sorting the ties among its first `rows` entries.
    pub(super) fn cost_of_ties(&self, rows: f64) -> f64 {
        rows.min(self.rows) * (self.yields.cost_to_read() + cost::SORT_ROW)
    }

    pub(super) fn then_nulls(self, nulls: Self) -> Self {
        let Self { soup, rows, startup, .. } = self;
        let cost = self.cost + nulls.cost;
        let operator = Operator::NullsLast(Box::new([self, nulls]));
        Self { soup, operator, yields: Yields::IdsByKey, rows, startup, cost }
    }

    pub(super) fn limited(self, offset: u64, limit: u64) -> Self {
        let Self { soup, yields, startup, .. } = self;
        let rows = (self.rows - offset as f64).clamp(0.0, limit as f64);
        let cost = self.cost_of_first(offset as f64 + limit as f64);
        let operator = Operator::Limit { input: Box::new(self), offset, limit };
        Self { soup, operator, yields, rows, startup, cost }
    }

    /// This, until it has cost as much as all of `fallback` would.
    pub(super) fn or_else(self, fallback: Self) -> Self {
        let Self { soup, rows, startup, cost, .. } = self;
        let each = if self.yields.is_by_id() { cost::READ_NEXT } else { cost::READ_BY_KEY };
        let patience = (fallback.cost / (each + cost::PREDICATE)) as u64;
        let yields = if self.yields.is_by_id() { Yields::RowsById } else { Yields::RowsByKey };
        let operator = Operator::Adaptive { ways: Box::new([self, fallback]), patience };
        Self { soup, operator, yields, rows, startup, cost }
    }

    /// The work for its first `rows` entries, if they are spread evenly.
    pub(super) fn cost_of_first(&self, rows: f64) -> f64 {
        let share = if rows < self.rows { rows / self.rows } else { 1.0 };
        self.startup + (self.cost - self.startup) * share
    }

    /// The work for all its entries, with each at hand.
    pub(super) fn cost_with_reading(&self) -> f64 {
        let each = if self.yields.is_by_id() { 0.0 } else { cost::SORT_ID };
        self.cost + self.rows * (each + self.yields.cost_to_read().min(cost::READ_BY_ID))
    }

    pub(in crate::query) fn inputs(&self) -> &[Self] {
        match &self.operator {
            Operator::Scan | Operator::IndexRange(..) | Operator::Listed(..) => &[],
            Operator::Targets(referrers) => std::slice::from_ref(&referrers.plan.root),
            Operator::Union(inputs) | Operator::Intersect(inputs) | Operator::Concat(inputs) => {
                inputs
            }
            Operator::Follow(input, _)
            | Operator::Filter(input, _)
            | Operator::SortIds(input, _)
            | Operator::Sort(input, _)
            | Operator::SortTies(input, ..)
            | Operator::Limit { input, .. } => std::slice::from_ref(input),
            Operator::Adaptive { ways, .. } | Operator::NullsLast(ways) => &ways[..],
        }
    }
}
