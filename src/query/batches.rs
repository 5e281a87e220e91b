//! Going through a whole soup a batch of entries at a time, for queries that give no entries back.
//!
//! Each test takes a whole batch, so what to do is decided once for many entries, and no branch depends on a verdict.

use std::{panic, thread};

use super::plan::{Access, Plan};
use super::spec::{Order, Spec};
use super::state::State;
use crate::engine::{Objects, RowRange};
use crate::error::Result;
use crate::model::Id;
use crate::pages::Row;

pub(super) struct Batches<'b, 'f> {
    state: &'b State,
    plan: &'b Plan<'f>,
    threads: usize,
}

impl<'b, 'f> Batches<'b, 'f> {
    /// `None` unless the plan reads every entry.
    pub(super) fn new(state: &'b State, spec: &Spec<'_>, plan: &'b Plan<'f>) -> Option<Self> {
        let reads_all =
            matches!(plan.access, Access::Scan) && plan.order == Order::Id && spec.limit.is_none();
        reads_all.then_some(Self { state, plan, threads: spec.threads })
    }

    /// Splits the soup into a part for each thread, and gives what each has made of its results, in order of id.
    pub(super) fn fold<T: Send>(
        &self,
        start: impl Fn() -> Result<T> + Sync,
        add: impl for<'v> Fn(&mut T, &'v Objects, &[Row<'v>]) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let soup = self.plan.soup.number();
        let starts = self.state.starts_of_parts(soup, self.threads);
        let fold_part = &|part: usize| -> Result<T> {
            let mut total = start()?;
            let mut tester = self.plan.tester();
            let last = starts.get(part + 1).map_or(Id::MAX, |next| next - 1);
            let range = RowRange { from: starts[part], to: last, ..RowRange::all(soup) };
            self.state.any_batch(range, |objects, rows| {
                for test in &self.plan.tests {
                    tester.retain(test, objects, self.plan.soup, rows)?;
                }
                add(&mut total, objects, rows).map(|()| false)
            })?;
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
}
