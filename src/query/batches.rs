//! Going through a whole soup a batch of entries at a time, for queries that give no entries back.
//!
//! Each test takes a whole batch, so what to do is decided once for many entries, and no branch depends on a verdict.

use std::{panic, thread};

use super::plan::{Access, Plan};
use super::spec::{Order, Spec};
use super::state::State;
use crate::error::Result;
use crate::model::Id;
use crate::pages::{Direction, Row};

/// Few enough to stay in the processor's cache from the first test to the last use.
const BATCH_LEN: usize = 512;

pub(super) struct Batches<'b, 'f> {
    state: &'b State,
    plan: &'b Plan<'f>,
    threads: usize,
}

impl<'b, 'f> Batches<'b, 'f> {
    /// `None` unless the plan reads every entry, and may keep all that it reads in memory.
    pub(super) fn new(state: &'b State, spec: &Spec<'_>, plan: &'b Plan<'f>) -> Option<Self> {
        let reads_all =
            matches!(plan.access, Access::Scan) && plan.order == Order::Id && spec.limit.is_none();
        (reads_all && state.fits_in_the_budget()).then_some(Self {
            state,
            plan,
            threads: spec.threads,
        })
    }

    /// Splits the soup into a part for each thread, and gives what each has made of its results, in order of id.
    pub(super) fn fold<T: Send>(
        &self,
        start: impl Fn() -> Result<T> + Sync,
        add: impl Fn(&mut T, &[Row<'b>]) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let soup = self.plan.soup.number();
        let starts =
            self.state.read_pages(|pages| Ok(pages.run(soup).starts_of_parts(self.threads)))?;
        let fold_part = &|part: usize| -> Result<T> {
            let (mut total, last) =
                (start()?, starts.get(part + 1).map_or(Id::MAX, |next| next - 1));
            self.for_each_between(starts[part], last, |rows| add(&mut total, rows))?;
            Ok(total)
        };
        thread::scope(|scope| {
            let spawn = |part| thread::Builder::new().spawn_scoped(scope, move || fold_part(part));
            let others = (1..starts.len()).map(spawn).collect::<Result<Vec<_>, _>>()?;
            let first = fold_part(0);
            let others = others
                .into_iter()
                .map(|other| other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
            [first].into_iter().chain(others).collect()
        })
    }

    /// The ids have to be those of whole pages.
    fn for_each_between(
        &self,
        first: Id,
        last: Id,
        mut visit: impl FnMut(&[Row<'b>]) -> Result<()>,
    ) -> Result<()> {
        let mut rows =
            self.state.rows_between(self.plan.soup.number(), first, last, Direction::Forward);
        let (mut tester, mut batch) = (self.plan.tester(self.state), Vec::with_capacity(BATCH_LEN));
        loop {
            batch.clear();
            rows.fill(&mut batch, BATCH_LEN)?;
            if batch.is_empty() {
                return Ok(());
            }
            self.plan
                .tests
                .iter()
                .try_for_each(|test| tester.retain(test, self.plan.soup, &mut batch))?;
            visit(&batch)?;
        }
    }
}
