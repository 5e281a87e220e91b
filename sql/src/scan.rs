//! One cursor's way through the rows that were found for it.
//!
//! While nothing is written, a scan borrows the store's state, and takes results as they come. A write needs that state
//! to itself, so each scan is first *detached*: it lists the ids that it has yet to give, and lets go.

use std::ops::RangeInclusive;
use std::rc::Rc;

use self_cell::self_cell;
use smolsoup::adapter::SavepointStack;
use smolsoup::{Entry, Query, Results, Snapshot, Soup, SoupIndex, View};

use crate::error::Result;

/// The state that a connection reads.
pub(crate) enum Source {
    Snapshot(Snapshot),
    Transaction(Box<SavepointStack>),
}

impl Source {
    #[inline]
    pub(crate) fn view(&self) -> &View {
        match self {
            Self::Snapshot(snapshot) => snapshot,
            Self::Transaction(tx) => tx,
        }
    }
}

/// Which rows a scan is to give.
pub(crate) enum Rows {
    /// The ids that have been put in its list.
    Listed,
    /// Those of them that have an entry.
    Candidates,
    /// The results of the first query, and then of the second.
    Results(Box<(Query<'static>, Option<Query<'static>>)>),
    /// The results of a query in order of id, or against it, as far as they are in a range.
    Within { query: Box<Query<'static>>, ids: RangeInclusive<u64>, is_reversed: bool },
}

/// What a scan lends to the code that finds its rows.
pub(crate) struct Workspace<'w, 'v> {
    pub(crate) view: &'v View,
    pub(crate) ids: &'w mut Vec<u64>,
    /// The index that was last used, with the number of the plan.
    pub(crate) index: &'w mut Option<(usize, SoupIndex<'v>)>,
}

struct Borrowed<'v> {
    view: &'v View,
    results: Option<Results<'v, 'static>>,
    entry: Option<Entry<'v>>,
    index: Option<(usize, SoupIndex<'v>)>,
}

self_cell!(
    struct Attachment {
        owner: Rc<Source>,
        #[not_covariant]
        dependent: Borrowed,
    }
);

pub(crate) struct Scan {
    attachment: Option<Attachment>,
    progress: Progress,
    /// The rows that SQLite has asked for the rowid of. In a `DELETE` they include all that it is going to remove.
    pub(crate) chosen: Vec<u64>,
}

struct Progress {
    soup: Soup,
    current: Option<u64>,
    /// They come after the results, from `given` on.
    ids: Vec<u64>,
    given: usize,
    may_be_gone: bool,
    later: Option<Query<'static>>,
    /// The results end at the first that is outside this.
    range: RangeInclusive<u64>,
}

impl Scan {
    pub(crate) fn new(soup: Soup) -> Self {
        let progress = Progress {
            soup,
            current: None,
            ids: Vec::new(),
            given: 0,
            may_be_gone: false,
            later: None,
            range: 0..=u64::MAX,
        };
        Self { attachment: None, progress, chosen: Vec::new() }
    }

    pub(crate) fn soup(&self) -> Soup {
        self.progress.soup
    }

    #[inline]
    fn attached<T>(
        &mut self,
        source: impl FnOnce() -> Result<Rc<Source>>,
        work: impl for<'v> FnOnce(&mut Progress, &mut Borrowed<'v>) -> Result<T>,
    ) -> Result<T> {
        let attachment = match &mut self.attachment {
            Some(attachment) => attachment,
            none => none.insert(Attachment::new(source()?, |source| Borrowed {
                view: source.view(),
                results: None,
                entry: None,
                index: None,
            })),
        };
        attachment.with_dependent_mut(|_, borrowed| work(&mut self.progress, borrowed))
    }

    /// Moves to the first of the rows that `find` names, and gives its id.
    #[inline]
    pub(crate) fn start(
        &mut self,
        source: impl FnOnce() -> Result<Rc<Source>>,
        find: impl for<'w, 'v> FnOnce(Workspace<'w, 'v>) -> Result<Rows>,
    ) -> Result<Option<u64>> {
        self.attached(source, |progress, borrowed| {
            let view = borrowed.view;
            borrowed.results = None;
            progress.ids.clear();
            progress.given = 0;
            progress.later = None;
            progress.range = 0..=u64::MAX;
            let rows =
                find(Workspace { view, ids: &mut progress.ids, index: &mut borrowed.index })?;
            progress.may_be_gone = matches!(rows, Rows::Candidates);
            match rows {
                Rows::Listed | Rows::Candidates => {}
                Rows::Results(queries) => {
                    borrowed.results = Some(queries.0.run(view).iter());
                    progress.later = queries.1;
                }
                Rows::Within { query, ids, is_reversed } => {
                    let first = if is_reversed { *ids.end() } else { *ids.start() };
                    borrowed.results = Some(query.run(view).iter_from(first));
                    progress.range = ids;
                }
            }
            progress.advance(borrowed)
        })
    }

    #[inline]
    pub(crate) fn advance(
        &mut self,
        source: impl FnOnce() -> Result<Rc<Source>>,
    ) -> Result<Option<u64>> {
        self.attached(source, Progress::advance)
    }

    /// Shows `look` the current entry. That is `None` if it has been removed since the scan came to it.
    #[inline]
    pub(crate) fn with_entry<T>(
        &mut self,
        source: impl FnOnce() -> Result<Rc<Source>>,
        look: impl for<'v> FnOnce(&'v View, Option<Entry<'v>>) -> Result<T>,
    ) -> Result<T> {
        self.attached(source, |progress, borrowed| {
            if borrowed.entry.is_none() {
                borrowed.entry = match (&mut borrowed.results, progress.current) {
                    (Some(results), _) => results.current()?,
                    (None, Some(id)) => borrowed.view.get(progress.soup.reference(id))?,
                    (None, None) => None,
                };
            }
            look(borrowed.view, borrowed.entry)
        })
    }

    pub(crate) fn detach(&mut self) -> Result<()> {
        let progress = &mut self.progress;
        progress.may_be_gone = true;
        let Some(mut attachment) = self.attachment.take() else { return Ok(()) };
        attachment.with_dependent_mut(|_, borrowed| {
            while let Some(id) = progress.next_result(borrowed)? {
                progress.ids.push(id);
            }
            Ok(())
        })
    }
}

impl Progress {
    #[inline]
    fn advance(&mut self, borrowed: &mut Borrowed<'_>) -> Result<Option<u64>> {
        borrowed.entry = None;
        self.current = match self.next_result(borrowed)? {
            Some(id) => Some(id),
            None => self.next_listed(borrowed)?,
        };
        Ok(self.current)
    }

    #[inline]
    fn next_result(&mut self, borrowed: &mut Borrowed<'_>) -> Result<Option<u64>> {
        while let Some(results) = &mut borrowed.results {
            if let Some(id) = results.next_id()?.filter(|id| self.range.contains(id)) {
                return Ok(Some(id));
            }
            borrowed.results = self.later.take().map(|query| query.run(borrowed.view).iter());
        }
        Ok(None)
    }

    #[inline]
    fn next_listed(&mut self, borrowed: &mut Borrowed<'_>) -> Result<Option<u64>> {
        while let Some(&id) = self.ids.get(self.given) {
            self.given += 1;
            if self.may_be_gone {
                borrowed.entry = borrowed.view.get(self.soup.reference(id))?;
            }
            if !self.may_be_gone || borrowed.entry.is_some() {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }
}
