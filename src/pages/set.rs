//! All the pages of a store, as one snapshot or transaction sees them.

use std::sync::Arc;

use smolsoup_storage::Directory;

use super::layout::{PageKind, owner_of};
use super::run::Run;
use crate::model::SoupNumber;

static NO_PAGES: Run = Run::EMPTY;

/// A clone shares every run, so only a set with no open page may be cloned.
#[derive(Clone, Default)]
pub(crate) struct PageSet {
    /// What is in the file. An open page is listed as it was before it was opened.
    pub(crate) directory: Directory,
    /// Sorted by soup.
    runs: Vec<(SoupNumber, Arc<Run>)>,
}

impl PageSet {
    /// The pages of `directory`, with what `previous` has learnt about those that it has too.
    pub(crate) fn of(directory: Directory, previous: &Self) -> Self {
        let runs = directory.owners().filter_map(|owner| {
            let PageKind::Heap(soup) = PageKind::of(owner) else { return None };
            let run = match previous.position(soup) {
                Ok(at) if directory.same_pages(&previous.directory, owner) => {
                    previous.runs[at].1.clone()
                }
                _ => Arc::new(Run::of(directory.pages(owner), previous.run(soup))),
            };
            Some((soup, run))
        });
        Self { runs: runs.collect(), directory }
    }

    #[inline(always)]
    fn position(&self, soup: SoupNumber) -> Result<usize, usize> {
        self.runs.binary_search_by_key(&soup, |(number, _)| *number)
    }

    #[inline(always)]
    pub(crate) fn run(&self, soup: SoupNumber) -> &Run {
        self.position(soup).map_or(&NO_PAGES, |at| &self.runs[at].1)
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = (SoupNumber, &Run)> {
        self.runs.iter().map(|(soup, run)| (*soup, &**run))
    }

    /// Whether `soup` has the very same stored pages in both sets.
    pub(crate) fn has_same_pages(&self, other: &Self, soup: SoupNumber) -> bool {
        self.directory.same_pages(&other.directory, owner_of(soup))
    }

    #[inline]
    pub(super) fn run_mut(&mut self, soup: SoupNumber) -> &mut Run {
        let at = self.position(soup).unwrap_or_else(|at| {
            self.runs.insert(at, (soup, Arc::default()));
            at
        });
        let run = &mut self.runs[at].1;
        if Arc::strong_count(run) > 1 {
            *run = Arc::new(run.unshared());
        }
        Arc::get_mut(run).expect("the run was just made our own")
    }
}
