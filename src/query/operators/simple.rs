//! The operators that keep next to nothing between two batches.

use std::collections::VecDeque;

use super::{Batch, Opening, Running};
use crate::engine::{Objects, RowRange, SharedIndex, Soup};
use crate::error::Result;
use crate::index::key;
use crate::model::Id;
use crate::query::plan::{Filter, Node};
use crate::query::predicate::Evaluator;
use crate::query::state::State;

pub(in crate::query) struct SoupScan<'v> {
    state: &'v State,
    soup: Soup,
    /// `None` at the end.
    left: Option<RowRange>,
}

impl<'v> SoupScan<'v> {
    pub(super) fn new(state: &'v State, soup: Soup, opening: Opening<'_>) -> Self {
        let mut left =
            RowRange::starting_at(soup.number(), opening.first_id(), opening.direction());
        left.to = opening.last_id.unwrap_or(left.to);
        Self { state, soup, left: Some(left) }
    }

    pub(super) fn pull<'o>(
        &mut self,
        objects: &'o Objects,
        len: usize,
        batch: &mut Batch<'o>,
    ) -> Result<bool> {
        let Some(range) = self.left else { return Ok(false) };
        let rows = batch.rows_mut(objects, self.soup)?;
        rows.reserve(len);
        objects.rows(range).fill(rows, len)?;
        let next = rows.last().and_then(|row| range.direction.step(row.id));
        self.left = next.map(|from| RowRange { from, ..range });
        Ok(!rows.is_empty())
    }

    /// Only the soup as a whole is counted without reading it.
    pub(super) fn skip(&mut self, count: u64) -> u64 {
        let entries = self.state.entry_count(self.soup.number());
        let is_whole = |range: &mut RowRange| {
            range.from == range.direction.start() && range.to == range.direction.opposite().start()
        };
        self.left.take_if(|range| count >= entries && is_whole(range)).map_or(0, |_| entries)
    }
}

pub(in crate::query) struct Filtering<'v, 'f> {
    input: Running<'v, 'f>,
    soup: Soup,
    filter: Filter<'f>,
    evaluator: Evaluator<'v>,
}

impl<'v, 'f> Filtering<'v, 'f> {
    pub(super) fn new(
        state: &'v State,
        input: Running<'v, 'f>,
        soup: Soup,
        filter: Filter<'f>,
    ) -> Self {
        let evaluator = Evaluator::new(state, filter.collation).at_far_end(filter.is_at_far_end);
        Self { input, soup, filter, evaluator }
    }

    pub(super) fn pull<'o>(
        &mut self,
        objects: &'o Objects,
        len: usize,
        batch: &mut Batch<'o>,
    ) -> Result<bool> {
        let has_more = self.input.pull(objects, len, batch)?;
        let rows = batch.rows_mut(objects, self.soup)?;
        for predicate in self.filter.predicates.iter() {
            self.evaluator.retain(predicate, objects, self.soup, rows)?;
        }
        Ok(has_more)
    }
}

pub(in crate::query) struct Follow<'v, 'f> {
    state: &'v State,
    targets: Running<'v, 'f>,
    target_soup: Soup,
    index: SharedIndex,
    /// The referring entries of the last targets that are yet to be given, with the next one last.
    waiting: Vec<Id>,
}

impl<'v, 'f> Follow<'v, 'f> {
    pub(super) fn new(
        state: &'v State,
        targets: Running<'v, 'f>,
        target_soup: Soup,
        index: SharedIndex,
    ) -> Self {
        Self { state, targets, target_soup, index, waiting: Vec::new() }
    }

    pub(super) fn pull(
        &mut self,
        objects: &Objects,
        len: usize,
        batch: &mut Batch<'_>,
    ) -> Result<bool> {
        if self.waiting.is_empty() {
            let mut targets = Batch::default();
            // Most targets have several referring entries.
            if !self.targets.pull(objects, len.div_ceil(4), &mut targets)? {
                return Ok(false);
            }
            let soup = self.target_soup.number();
            // One cursor serves for as long as the targets ascend.
            for ascending in targets.ids_mut().chunk_by(|a, b| a < b) {
                self.state.indexes().for_each_under(
                    (self.state, &self.index),
                    ascending.iter().copied(),
                    |id, prefix| key::write_link((soup, id), prefix),
                    |_, posting| self.waiting.push(posting.id),
                )?;
            }
            self.waiting.reverse();
        }
        let first = self.waiting.len().saturating_sub(len);
        batch.ids_mut().extend(self.waiting.drain(first..).rev());
        Ok(true)
    }
}

pub(in crate::query) struct Concat<'v, 'f> {
    inputs: VecDeque<Running<'v, 'f>>,
}

impl<'v, 'f> Concat<'v, 'f> {
    pub(super) fn new(inputs: Vec<Running<'v, 'f>>) -> Self {
        Self { inputs: inputs.into() }
    }

    /// The entries that have a value for an order, and then those that have none. If it is to start among the latter, it
    /// gives them all.
    pub(super) fn nulls_last(
        state: &'v State,
        [values, nulls]: &[Node<'f>; 2],
        opening: Opening<'_>,
    ) -> Self {
        let open = |node, from| Running::open(state, node, Opening { from, ..opening });
        Self::new(match (opening.from, opening.is_along) {
            (Some(spot), true) if spot.has_no_key() => vec![open(nulls, None)],
            (from, true) => vec![open(values, from), open(nulls, None)],
            (Some(spot), false) if !spot.has_no_key() => vec![open(values, Some(spot))],
            (_, false) => vec![open(nulls, None), open(values, None)],
        })
    }

    pub(super) fn pull<'o>(
        &mut self,
        objects: &'o Objects,
        len: usize,
        batch: &mut Batch<'o>,
    ) -> Result<bool> {
        while let Some(input) = self.inputs.front_mut() {
            if input.pull(objects, len, batch)? {
                return Ok(true);
            }
            self.inputs.pop_front();
        }
        Ok(false)
    }
}

pub(in crate::query) struct Limit<'v, 'f> {
    input: Running<'v, 'f>,
    /// How many are yet to be left out, and then to be given.
    offset: u64,
    limit: u64,
    /// How many candidates to look at for each result that is wanted. It grows while they do not pass.
    greed: u64,
}

impl<'v, 'f> Limit<'v, 'f> {
    pub(super) fn new(input: Running<'v, 'f>, offset: u64, limit: u64) -> Self {
        Self { input, offset, limit, greed: 1 }
    }

    pub(super) fn pull<'o>(
        &mut self,
        objects: &'o Objects,
        len: usize,
        batch: &mut Batch<'o>,
    ) -> Result<bool> {
        if self.limit == 0 {
            return Ok(false);
        }
        self.skip_offset()?;
        let wanted = self.offset.saturating_add(self.limit).saturating_mul(self.greed);
        self.greed = self.greed.saturating_mul(4);
        let has_more = self.input.pull(objects, wanted.min(len as u64) as usize, batch)?;
        self.offset -= batch.drop_first(self.offset);
        batch.truncate(self.limit);
        self.limit -= batch.len() as u64;
        Ok(has_more)
    }

    pub(super) fn skip(&mut self, count: u64) -> Result<u64> {
        self.skip_offset()?;
        let skipped = if self.offset == 0 { self.input.skip(count.min(self.limit))? } else { 0 };
        self.limit -= skipped;
        Ok(skipped)
    }

    fn skip_offset(&mut self) -> Result<()> {
        if self.offset > 0 {
            self.offset -= self.input.skip(self.offset)?;
        }
        Ok(())
    }
}
