//! Carrying out a plan. Each node becomes an operator that pulls batches from its inputs.
//!
//! Opening an operator reads nothing, so one that is never pulled costs nothing. An operator borrows no entry between
//! two pulls. Each pull is told which objects to read through, and so a long query keeps an encrypted store to its budget.

mod adaptive;
mod batch;
mod index_range;
mod lists;
mod merge;
mod simple;
mod ties;

use self::adaptive::Adaptive;
pub(super) use self::batch::Batch;
use self::index_range::IndexRange;
use self::lists::List;
pub(super) use self::lists::sorted;
use self::merge::Merge;
use self::simple::{Concat, Filtering, Follow, Limit, SoupScan};
use self::ties::SortTies;
use super::plan::{Node, Operator};
use super::position::Spot;
use super::state::State;
use crate::engine::Objects;
use crate::error::Result;
use crate::model::Id;
use crate::pages::Direction;

/// Few enough to stay in the processor's cache from a batch's first use to its last.
pub(super) const MAX_BATCH_LEN: usize = 512;

/// Where an operator starts, and which way it goes.
#[derive(Clone, Copy)]
pub(super) struct Opening<'o> {
    /// The first result may be this one. `None` is the near end.
    pub(super) from: Option<&'o Spot>,
    /// Whether it goes along the query's order or against it.
    pub(super) is_along: bool,
    /// Whether that order has been turned round.
    pub(super) is_reversed: bool,
    /// A scan ends with the page that has this id.
    pub(super) last_id: Option<Id>,
}

impl Opening<'_> {
    pub(super) const START: Self =
        Self { from: None, is_along: true, is_reversed: false, last_id: None };

    fn direction(self) -> Direction {
        if self.is_along != self.is_reversed { Direction::Forward } else { Direction::Backward }
    }

    fn first_id(self) -> Id {
        self.from.map_or(self.direction().start(), |spot| spot.id)
    }
}

/// An operator that is under way.
pub(super) enum Running<'v, 'f> {
    Scan(SoupScan<'v>),
    IndexRange(Box<IndexRange<'v>>),
    List(Box<List<'v, 'f>>),
    Follow(Box<Follow<'v, 'f>>),
    Merge(Merge<'v, 'f>),
    Concat(Concat<'v, 'f>),
    Filter(Box<Filtering<'v, 'f>>),
    Ties(Box<SortTies<'v, 'f>>),
    Limit(Box<Limit<'v, 'f>>),
    Adaptive(Box<Adaptive<'v, 'f>>),
}

impl<'v, 'f> Running<'v, 'f> {
    pub(super) fn open(state: &'v State, node: &Node<'f>, opening: Opening<'_>) -> Self {
        let open = |input: &Node<'f>| Self::open(state, input, opening);
        let open_all = || node.inputs().iter().map(open).collect();
        match &node.operator {
            Operator::Scan => Self::Scan(SoupScan::new(state, node.soup, opening)),
            Operator::IndexRange(fit, order) => {
                Self::IndexRange(Box::new(IndexRange::new(state, fit.clone(), *order, opening)))
            }
            Operator::Listed(..)
            | Operator::Targets(_)
            | Operator::SortIds(..)
            | Operator::Sort(..) => Self::List(Box::new(List::new(state, node, opening))),
            Operator::Follow(targets, index) => {
                let follow = Follow::new(state, open(targets), targets.soup, index.clone());
                Self::Follow(Box::new(follow))
            }
            Operator::Union(_) => Self::Merge(Merge::union(open_all(), opening.direction())),
            Operator::Intersect(_) => {
                Self::Merge(Merge::intersect(open_all(), opening.direction()))
            }
            Operator::Concat(_) => Self::Concat(Concat::new(open_all())),
            Operator::Filter(input, filter) => Self::Filter(Box::new(Filtering::new(
                state,
                open(input),
                node.soup,
                filter.clone(),
            ))),
            Operator::NullsLast(parts) => Self::Concat(Concat::nulls_last(state, parts, opening)),
            Operator::SortTies(input, logical, most) => {
                Self::Ties(Box::new(SortTies::new(state, input, logical.clone(), *most, opening)))
            }
            Operator::Limit { input, offset, limit } => {
                Self::Limit(Box::new(Limit::new(open(input), *offset, *limit)))
            }
            Operator::Adaptive { ways, patience } => {
                Self::Adaptive(Box::new(Adaptive::new(ways.each_ref().map(open), *patience)))
            }
        }
    }

    /// Looks at about `len` more candidates, and puts those that it gives in `batch`, which is empty. There may be
    /// none. Says `false` at the end.
    pub(super) fn pull<'o>(
        &mut self,
        objects: &'o Objects,
        len: usize,
        batch: &mut Batch<'o>,
    ) -> Result<bool> {
        debug_assert!(len > 0 && batch.len() == 0);
        match self {
            Self::Scan(own) => own.pull(objects, len, batch),
            Self::IndexRange(own) => own.pull(len, batch.ids_mut()),
            Self::List(own) => own.pull(len, batch.ids_mut()),
            Self::Follow(own) => own.pull(objects, len, batch),
            Self::Merge(own) => own.pull(objects, len, batch),
            Self::Concat(own) => own.pull(objects, len, batch),
            Self::Filter(own) => own.pull(objects, len, batch),
            Self::Ties(own) => own.pull(objects, len, batch),
            Self::Limit(own) => own.pull(objects, len, batch),
            Self::Adaptive(own) => own.pull(objects, len, batch),
        }
    }

    /// Passes over as many of the next `count` entries as it can without reading them, and gives how many that was.
    pub(super) fn skip(&mut self, count: u64) -> Result<u64> {
        match self {
            Self::Scan(own) => Ok(own.skip(count)),
            Self::IndexRange(own) => own.skip(count),
            Self::List(own) => own.skip(count),
            Self::Limit(own) => own.skip(count),
            _ => Ok(0),
        }
    }

    /// Shows `visit` each batch until it says `true`. The batches start at `first_len`, and grow.
    pub(super) fn any_batch(
        &mut self,
        state: &State,
        first_len: usize,
        mut visit: impl for<'o> FnMut(&'o Objects, &mut Batch<'o>) -> Result<bool>,
    ) -> Result<()> {
        let most = state.reads_at_once(MAX_BATCH_LEN);
        let mut len = first_len.clamp(1, most);
        state.repeat_until(|objects| {
            let mut batch = Batch::default();
            let has_more = self.pull(objects, len, &mut batch)?;
            len = most.min(4 * len);
            Ok(!has_more || batch.len() > 0 && visit(objects, &mut batch)?)
        })
    }

    pub(super) fn into_ids(mut self, state: &State) -> Result<Vec<Id>> {
        let mut ids = Vec::new();
        self.any_batch(state, MAX_BATCH_LEN, |_, batch| {
            match ids.is_empty() {
                true => ids = std::mem::take(batch.ids_mut()),
                false => ids.extend_from_slice(batch.ids_mut()),
            }
            Ok(false)
        })?;
        Ok(ids)
    }

    pub(super) fn count(mut self, state: &State) -> Result<u64> {
        let mut count = self.skip(u64::MAX)?;
        self.any_batch(state, MAX_BATCH_LEN, |_, batch| {
            count += batch.len() as u64;
            Ok(false)
        })?;
        Ok(count)
    }
}
