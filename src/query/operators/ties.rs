//! Finishing an order whose first field is in order already.
//!
//! It sorts a stretch of its input at a time. A stretch ends only where the first field changes, so the stretches follow
//! each other in order.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::{Batch, Opening, Running};
use crate::engine::Objects;
use crate::error::Result;
use crate::query::logical::Logical;
use crate::query::plan::Node;
use crate::query::position::Spot;
use crate::query::sort::{Sorted, Sorter};
use crate::query::spec::Order;
use crate::query::state::State;

/// Each stretch costs a few allocations, and a long one delays its first result.
const MIN_STRETCH_LEN: usize = 64;

pub(in crate::query) struct SortTies<'v, 'f> {
    /// `None` at its end.
    input: Option<Running<'v, 'f>>,
    logical: Arc<Logical<'f>>,
    /// How many results of one stretch can be wanted.
    most: usize,
    from: Option<Spot>,
    is_along: bool,
    stretch: Sorter,
    stretch_len: usize,
    /// The first field's key of the last entry in the stretch.
    last_key: Vec<u8>,
    /// The stretches that have ended, each with the positions that are yet to be given.
    ready: VecDeque<(Sorted, Range<usize>)>,
}

impl<'v, 'f> SortTies<'v, 'f> {
    /// It can start at a spot only if the order has one field, since it has to know where that field's key ends.
    pub(super) fn new(
        state: &'v State,
        input: &Node<'f>,
        logical: Arc<Logical<'f>>,
        most: u64,
        opening: Opening<'_>,
    ) -> Self {
        debug_assert!(opening.from.is_none() || logical.order.fields().count() == 1);
        let first_tie = opening
            .from
            .map(|spot| Spot { key: spot.key.clone(), id: opening.direction().start() });
        let input = Running::open(state, input, Opening { from: first_tie.as_ref(), ..opening });
        let is_at_start = opening.from.is_none() && opening.is_along;
        let most = if is_at_start { most as usize } else { usize::MAX };
        Self {
            input: Some(input),
            stretch: Sorter::new(most, logical.is_reversed, logical.budget_bytes),
            logical,
            most,
            from: opening.from.cloned(),
            is_along: opening.is_along,
            stretch_len: 0,
            last_key: Vec::new(),
            ready: VecDeque::new(),
        }
    }

    pub(super) fn pull(
        &mut self,
        objects: &Objects,
        len: usize,
        batch: &mut Batch<'_>,
    ) -> Result<bool> {
        if self.ready.is_empty() {
            self.read_input(objects, len)?;
        }
        let Some((sorted, left)) = self.ready.front_mut() else { return Ok(self.input.is_some()) };
        let count = len.min(left.len());
        let ids = batch.ids_mut();
        if self.is_along {
            left.start += count;
            sorted.for_each_in(left.start - count..left.start, |record| ids.push(record.id))?;
        } else {
            left.end -= count;
            sorted.for_each_in(left.end..left.end + count, |record| ids.push(record.id))?;
            ids.reverse();
        }
        if left.start == left.end {
            self.ready.pop_front();
        }
        Ok(true)
    }

    fn read_input(&mut self, objects: &Objects, len: usize) -> Result<()> {
        let Some(input) = &mut self.input else { return Ok(()) };
        let logical = self.logical.clone();
        let Order::Fields(fields) = &logical.order else { unreachable!("only fields have ties") };
        let mut pulled = Batch::default();
        let has_more = input.pull(objects, len, &mut pulled)?;
        let rows = pulled.rows_mut(objects, logical.soup)?;
        let mut key = Vec::new();
        for &row in rows.iter() {
            let entry = objects.entry_of(logical.soup, row);
            key.clear();
            logical.write_fields(&fields[..1], entry, &mut key)?;
            if key != self.last_key {
                if self.stretch_len >= MIN_STRETCH_LEN.min(self.most).min(len) {
                    self.end_stretch()?;
                }
                self.last_key.clone_from(&key);
            }
            self.stretch_len += 1;
            self.stretch.add(row.id, |out| {
                if fields.len() > 1 {
                    return logical.write_sort_key(entry, out);
                }
                out.extend_from_slice(&key);
                Ok(true)
            })?;
        }
        if !has_more {
            self.input = None;
            self.end_stretch()?;
        }
        Ok(())
    }

    fn end_stretch(&mut self) -> Result<()> {
        let next = Sorter::new(self.most, self.logical.is_reversed, self.logical.budget_bytes);
        let sorted = std::mem::replace(&mut self.stretch, next).finish()?;
        let positions = sorted.positions(self.from.as_ref(), self.is_along)?;
        self.ready.push_back((sorted, positions));
        self.stretch_len = 0;
        Ok(())
    }
}
