//! A cursor's plan for one state.
//!
//! A transaction goes on changing under its cursor. So the cursor walks the results as they were at its first move
//! there, and passes over those that have since been removed or no longer match.

use std::sync::Arc;

use super::logical::Logical;
use super::operators::sorted;
use super::plan::{Goal, Plan};
use super::position::Spot;
use super::sort::Sorted;
use super::spec::Spec;
use super::state::State;
use super::stream::Stream;
use crate::engine::Entry;
use crate::error::Result;
use crate::heap::Fault;
use crate::model::{Id, SoupNumber};

pub(super) enum Prepared<'f> {
    InSnapshot(Plan<'f>),
    /// A plan for the state that the transaction started from. Its results depend on this soup, or on any.
    InBase(Plan<'f>, Option<SoupNumber>),
    /// The transaction had written already, so the results were listed.
    Listed(Arc<Logical<'f>>, Arc<Sorted>),
}

/// The results from some place on.
pub(super) struct PreparedWalk<'v, 'f> {
    state: &'v State,
    logical: Arc<Logical<'f>>,
    source: WalkSource<'v, 'f>,
}

enum WalkSource<'v, 'f> {
    Current(Stream<'v, 'f>),
    OfBase(Stream<'v, 'f>),
    Listed { sorted: Arc<Sorted>, left: std::ops::Range<usize>, is_along: bool },
}

impl<'f> Prepared<'f> {
    pub(super) fn new(state: &State, spec: &Spec<'f>) -> Result<Self> {
        if !state.stamp().is_writing {
            return Plan::new(state, spec, Goal::Seek).map(Self::InSnapshot);
        }
        // A result within the limit may go, and the next then takes its place.
        let spec = &Spec { limit: None, ..spec.clone() };
        let depends_on = spec.is_local().then(|| spec.soup.number());
        // The base never changes, so it needs no list.
        let is_of_base = state.is_as_in_base(depends_on);
        let source = if is_of_base { state.base() } else { state };
        let plan = Plan::new(source, spec, Goal::Seek)?;
        plan.logical.settle(source)?;
        if is_of_base {
            return Ok(Self::InBase(plan, depends_on));
        }
        let plan = plan.always_sorted();
        Ok(Self::Listed(plan.logical.clone(), sorted(state, &plan.root)?))
    }

    pub(super) fn logical(&self) -> &Arc<Logical<'f>> {
        match self {
            Self::InSnapshot(plan) | Self::InBase(plan, _) => &plan.logical,
            Self::Listed(logical, _) => logical,
        }
    }

    /// Where an entry sorts, as it did at the first move. `None` if it is no result.
    pub(super) fn spot_of(&self, state: &State, entry: Entry<'_>) -> Result<Option<Spot>> {
        let logical = self.logical();
        match self {
            _ if !logical.passes(state, entry)? => Ok(None),
            Self::InSnapshot(_) => logical.spot_of(entry),
            Self::InBase(..) => match state.base().get(entry.reference())? {
                Some(old) => logical.spot_if_result(state.base(), old),
                None => Ok(None),
            },
            Self::Listed(_, sorted) => sorted.spot_of(entry.id()),
        }
    }

    pub(super) fn walk<'v>(
        &self,
        state: &'v State,
        from: Option<&Spot>,
        is_along: bool,
    ) -> Result<PreparedWalk<'v, 'f>> {
        let source = match self {
            Self::InBase(plan, soup) if !state.is_as_in_base(*soup) => {
                WalkSource::OfBase(plan.stream(state.base(), from, is_along))
            }
            Self::InBase(plan, _) => WalkSource::Current(plan.stream(state, from, is_along)),
            Self::InSnapshot(plan) => WalkSource::Current(plan.stream(state, from, is_along)),
            Self::Listed(_, sorted) => {
                let left = sorted.positions(from, is_along)?;
                WalkSource::Listed { sorted: sorted.clone(), left, is_along }
            }
        };
        Ok(PreparedWalk { state, logical: self.logical().clone(), source })
    }
}

impl<'v> PreparedWalk<'v, '_> {
    /// Passes over `skipped` results, and gives the next with its spot.
    pub(super) fn next(&mut self, mut skipped: u64) -> Result<Option<(Entry<'v>, Spot)>> {
        let logical = &*self.logical;
        let with_spot = |entry| Ok((entry, logical.spot_of(entry)?.ok_or(Fault::Malformed)?));
        loop {
            let spot = match &mut self.source {
                WalkSource::Current(stream) => {
                    stream.pass(skipped)?;
                    return stream.next()?.map(with_spot).transpose();
                }
                WalkSource::OfBase(stream) => {
                    stream.next()?.map(with_spot).transpose()?.map(|(_, spot)| spot)
                }
                WalkSource::Listed { sorted, left, is_along } => {
                    let position = if *is_along { left.next() } else { left.next_back() };
                    position.map(|position| sorted.spot(position)).transpose()?
                }
            };
            let Some(spot) = spot else { return Ok(None) };
            match current_result(self.state, logical, spot.id)? {
                Some(entry) if skipped == 0 => return Ok(Some((entry, spot))),
                Some(_) => skipped -= 1,
                None => {}
            }
        }
    }
}

/// The entry as it is now, if it is still a result.
fn current_result<'v>(
    state: &'v State,
    logical: &Logical<'_>,
    id: Id,
) -> Result<Option<Entry<'v>>> {
    let Some(entry) = state.get(logical.soup.reference(id))? else { return Ok(None) };
    Ok(logical.passes(state, entry)?.then_some(entry))
}
