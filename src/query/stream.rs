//! Taking a plan's results: one at a time, as ids, as a count, or in batches on several threads.

use std::sync::Arc;
use std::{panic, thread};

use super::compile::bad_query;
use super::logical::Logical;
use super::operators::{Batch, MAX_BATCH_LEN, Opening, Running};
use super::plan::{Goal, Node, Operator, Plan};
use super::position::Spot;
use super::search::Ranking;
use super::spec::{Order, Spec};
use super::state::State;
use crate::engine::{Entry, Objects};
use crate::error::Result;
use crate::model::Id;
use crate::pages::Row;

/// The entries of a batch are asked of memory at once, and should still be in the cache when the program reads them.
const MAX_LENT_BATCH_LEN: usize = 64;

/// Results that the program may borrow from for as long as it has the state.
pub(crate) struct Stream<'v, 'f> {
    state: &'v State,
    logical: Arc<Logical<'f>>,
    /// `None` at the end, and after an error.
    root: Option<Running<'v, 'f>>,
    batch: Batch<'v>,
    /// How many of the batch have been given.
    given: usize,
    next_len: usize,
    /// Whether the candidates that are no results have to be read apart from the state, so that their plaintext goes.
    is_over_budget: bool,
}

impl<'f> Plan<'f> {
    fn open<'v>(&self, state: &'v State, from: Option<&Spot>, is_along: bool) -> Running<'v, 'f> {
        let is_reversed = self.logical.is_reversed;
        Running::open(state, &self.root, Opening { from, is_along, is_reversed, last_id: None })
    }

    /// The results from `from` on, which is included, along the query's order or against it.
    pub(super) fn stream<'v>(
        &self,
        state: &'v State,
        from: Option<&Spot>,
        is_along: bool,
    ) -> Stream<'v, 'f> {
        let is_limited = matches!(self.root.operator, Operator::Limit { .. });
        Stream {
            state,
            logical: self.logical.clone(),
            root: Some(self.open(state, from, is_along)),
            batch: Batch::default(),
            given: 0,
            next_len: if is_limited { MAX_LENT_BATCH_LEN } else { 2 },
            is_over_budget: state.reads_at_once(2) == 1,
        }
    }

    /// Shows `visit` each result. It keeps none of them in memory.
    pub(super) fn for_each_entry(
        &self,
        state: &State,
        mut visit: impl FnMut(Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        let soup = self.logical.soup;
        self.open(state, None, true).any_batch(state, MAX_BATCH_LEN, |objects, batch| {
            let rows = batch.rows_mut(objects, soup)?;
            for (position, &row) in rows.iter().enumerate() {
                Row::prefetch_ahead(rows, position);
                visit(objects.entry_of(soup, row))?;
            }
            Ok(false)
        })
    }

    /// Adds every result to a total. If the plan reads the whole soup, it splits that among up to `threads` threads, and
    /// gives the total of each, in order of id.
    pub(super) fn fold<T: Send>(
        &self,
        state: &State,
        threads: usize,
        start: impl Fn() -> Result<T> + Sync,
        add: impl for<'o> Fn(&mut T, &'o Objects, &[Row<'o>]) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let soup = self.logical.soup;
        self.in_parts(state, threads, |mut part| {
            let mut total = start()?;
            part.any_batch(state, MAX_BATCH_LEN, |objects, batch| {
                add(&mut total, objects, batch.rows_mut(objects, soup)?).map(|()| false)
            })?;
            Ok(total)
        })
    }

    fn in_parts<'v, T: Send>(
        &self,
        state: &'v State,
        threads: usize,
        work: impl Fn(Running<'v, 'f>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        if threads == 1 || !is_filtered_scan(&self.root) {
            return Ok(vec![work(self.open(state, None, true))?]);
        }
        let starts = state.starts_of_parts(self.logical.soup.number(), threads);
        let work_on = &|part: usize| {
            let from = Spot { key: Vec::new(), id: starts[part] };
            let last_id = starts.get(part + 1).map(|next| next - 1);
            let opening = Opening { from: Some(&from), last_id, ..Opening::START };
            work(Running::open(state, &self.root, opening))
        };
        thread::scope(|scope| {
            let spawn = |part| thread::Builder::new().spawn_scoped(scope, move || work_on(part));
            let others = (1..starts.len()).map(spawn).collect::<Result<Vec<_>, _>>()?;
            let first = work_on(0);
            let others = others.into_iter().map(|other| other.join());
            let others =
                others.map(|done| done.unwrap_or_else(|cause| panic::resume_unwind(cause)));
            [first].into_iter().chain(others).collect()
        })
    }
}

fn is_filtered_scan(node: &Node<'_>) -> bool {
    match &node.operator {
        Operator::Filter(input, _) => is_filtered_scan(input),
        other => matches!(other, Operator::Scan),
    }
}

impl<'v> Stream<'v, '_> {
    /// The scores of the query's search, if it has one.
    pub(crate) fn ranking(&self) -> Option<&Arc<Ranking>> {
        self.logical.ranking.as_ref()
    }

    #[inline]
    pub(crate) fn next(&mut self) -> Result<Option<Entry<'v>>> {
        if self.given >= self.batch.rows().len() {
            return self.next_id()?.map_or(Ok(None), |_| self.current());
        }
        self.given += 1;
        Ok(Some(self.state.entry_of(self.logical.soup, self.batch.rows()[self.given - 1])))
    }

    /// Moves on, and reads no entry that the plan does not.
    #[inline]
    pub(crate) fn next_id(&mut self) -> Result<Option<Id>> {
        if self.given == self.batch.len() && !self.read_next_batch(0)? {
            return Ok(None);
        }
        self.given += 1;
        Ok(Some(self.batch.id_at(self.given - 1)))
    }

    /// The entry that it has last moved to. Its whole batch is read with it.
    #[inline]
    pub(crate) fn current(&mut self) -> Result<Option<Entry<'v>>> {
        if self.batch.rows().is_empty() {
            let read = self.batch.rows_mut(self.state, self.logical.soup).map(drop);
            read.inspect_err(|_| self.end())?;
        }
        let row = self.given.checked_sub(1).and_then(|place| self.batch.rows().get(place));
        Ok(row.map(|&row| self.state.entry_of(self.logical.soup, row)))
    }

    fn end(&mut self) {
        self.given = 0;
        self.batch.truncate(0);
        self.root = None;
    }

    /// Passes over up to `count` results, without reading them where it can.
    pub(crate) fn pass(&mut self, count: u64) -> Result<()> {
        let at_hand = count.min((self.batch.len() - self.given) as u64);
        self.given += at_hand as usize;
        if count > at_hand {
            self.read_next_batch(count - at_hand)?;
        }
        Ok(())
    }

    /// Leaves out `skipped` results, and reads some that follow. Says whether there are any.
    fn read_next_batch(&mut self, mut skipped: u64) -> Result<bool> {
        self.given = 0;
        self.batch.truncate(0);
        let Some(mut root) = self.root.take() else { return Ok(false) };
        let mut batch = std::mem::take(&mut self.batch);
        if skipped > 0 {
            skipped -= root.skip(skipped)?;
        }
        let mut len = self.next_len;
        self.next_len = MAX_LENT_BATCH_LEN.min(4 * len);
        while batch.len() == 0 {
            if !self.pull(&mut root, len, &mut batch)? {
                return Ok(false);
            }
            skipped -= batch.drop_first(skipped);
            len = MAX_BATCH_LEN.min(4 * len);
        }
        self.batch = batch;
        self.root = Some(root);
        Ok(true)
    }

    fn pull(&self, root: &mut Running<'v, '_>, len: usize, batch: &mut Batch<'v>) -> Result<bool> {
        if !self.is_over_budget {
            return root.pull(self.state, len, batch);
        }
        root.any_batch(self.state, len, |_, found| {
            batch.ids_mut().append(found.ids_mut());
            Ok(true)
        })?;
        Ok(batch.len() > 0)
    }
}

pub(crate) fn stream<'v, 'f>(state: &'v State, spec: &Spec<'f>) -> Result<Stream<'v, 'f>> {
    Ok(Plan::new(state, spec, Goal::Iterate)?.stream(state, None, true))
}

/// The results of a query that is in order of id, from `first` on.
pub(crate) fn stream_from<'v, 'f>(
    state: &'v State,
    spec: &Spec<'f>,
    first: Id,
) -> Result<Stream<'v, 'f>> {
    if spec.order != Order::Id || spec.offset > 0 || spec.limit.is_some() {
        return Err(bad_query("only one with no order, offset or limit can start at an id"));
    }
    let from = Spot { key: Vec::new(), id: first };
    Ok(Plan::new(state, spec, Goal::Seek)?.stream(state, Some(&from), true))
}

/// The id of each result. No entry is read that need not be tested.
pub(crate) fn ids(state: &State, spec: &Spec<'_>) -> Result<Vec<Id>> {
    Plan::new(state, spec, Goal::List)?.open(state, None, true).into_ids(state)
}

pub(crate) fn count(state: &State, spec: &Spec<'_>) -> Result<u64> {
    let plan = Plan::new(state, &spec.for_counting(), Goal::Count)?;
    let threads = if plan.logical.predicates.is_empty() { 1 } else { spec.threads };
    Ok(plan.in_parts(state, threads, |part| part.count(state))?.into_iter().sum())
}
