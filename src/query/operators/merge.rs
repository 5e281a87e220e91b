//! The union or the intersection of inputs that come in order of id.

use super::{Batch, Running};
use crate::engine::Objects;
use crate::error::Result;
use crate::model::{Id, sort_ids};
use crate::pages::Direction;

pub(in crate::query) struct Merge<'v, 'f> {
    inputs: Vec<MergeInput<'v, 'f>>,
    is_union: bool,
    /// In a walk backward the ids are inverted with this while they are here, so that they always ascend.
    mask: Id,
}

struct MergeInput<'v, 'f> {
    operator: Running<'v, 'f>,
    /// Pulled, and not yet merged.
    ids: Vec<Id>,
    has_more: bool,
}

impl<'v, 'f> Merge<'v, 'f> {
    pub(super) fn union(inputs: Vec<Running<'v, 'f>>, direction: Direction) -> Self {
        let input = |operator| MergeInput { operator, ids: Vec::new(), has_more: true };
        let mask = if direction == Direction::Forward { 0 } else { Id::MAX };
        Self { inputs: inputs.into_iter().map(input).collect(), is_union: true, mask }
    }

    pub(super) fn intersect(inputs: Vec<Running<'v, 'f>>, direction: Direction) -> Self {
        Self { is_union: false, ..Self::union(inputs, direction) }
    }

    pub(super) fn pull(
        &mut self,
        objects: &Objects,
        len: usize,
        batch: &mut Batch<'_>,
    ) -> Result<bool> {
        for input in self.inputs.iter_mut().filter(|input| input.ids.is_empty()) {
            let mut pulled = Batch::default();
            input.has_more = input.operator.pull(objects, len, &mut pulled)?;
            input.ids.extend(pulled.ids_mut().iter().map(|id| id ^ self.mask));
        }
        if !self.is_union && self.inputs.iter().any(|input| !input.has_more) {
            self.inputs.clear();
        }
        self.inputs.retain(|input| input.has_more);
        // Every input has told all that it has up to the least of their last ids. One that is empty has told nothing.
        let Some(bound) = self.inputs.iter().map(|input| input.ids.last().copied()).min() else {
            return Ok(false);
        };
        let Some(bound) = bound else { return Ok(true) };
        let merged = batch.ids_mut();
        for (position, input) in self.inputs.iter_mut().enumerate() {
            let own = input.ids.drain(..input.ids.partition_point(|&id| id <= bound));
            if self.is_union || position == 0 {
                merged.extend(own);
                continue;
            }
            let mut own = own.peekable();
            merged.retain(|id| {
                while own.next_if(|other| other < id).is_some() {}
                own.peek() == Some(id)
            });
        }
        if self.is_union {
            sort_ids(merged);
        }
        for id in merged {
            *id ^= self.mask;
        }
        Ok(true)
    }
}
