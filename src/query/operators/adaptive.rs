//! Giving up on a way to the results that has turned out to be slow.

use foldhash::HashSet;

use super::{Batch, Running};
use crate::engine::Objects;
use crate::error::Result;
use crate::model::Id;

pub(in crate::query) struct Adaptive<'v, 'f> {
    first: Running<'v, 'f>,
    fallback: Running<'v, 'f>,
    /// How many more candidates the first way may look at.
    patience: u64,
    /// What the first way has given, and the fallback must not give again.
    given: Vec<Id>,
    repeats: HashSet<Id>,
}

impl<'v, 'f> Adaptive<'v, 'f> {
    pub(super) fn new([first, fallback]: [Running<'v, 'f>; 2], patience: u64) -> Self {
        Self { first, fallback, patience, given: Vec::new(), repeats: HashSet::default() }
    }

    pub(super) fn pull<'o>(
        &mut self,
        objects: &'o Objects,
        len: usize,
        batch: &mut Batch<'o>,
    ) -> Result<bool> {
        if self.patience > 0 {
            let len = self.patience.min(len as u64);
            let has_more = self.first.pull(objects, len as usize, batch)?;
            batch.for_each_id(|id| self.given.push(id));
            self.patience -= if has_more { len } else { 0 };
            return Ok(has_more);
        }
        self.repeats.extend(self.given.drain(..));
        let has_more = self.fallback.pull(objects, len, batch)?;
        batch.retain(|id| !self.repeats.contains(&id));
        Ok(has_more)
    }
}
