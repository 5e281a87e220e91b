//! All the pages of a store, as one snapshot or transaction sees them.

use std::collections::BTreeSet;
use std::sync::Arc;

use smolsoup_storage::{Directory, Meter, SharedMap};

use super::bounded::Renew;
use super::index::{IndexNumber, Tree};
use super::layout::{PageKind, owner_of};
use super::run::Run;
use crate::model::SoupNumber;

static NO_PAGES: Run = Run::EMPTY;
static NO_KEYS: Tree = Tree::EMPTY;

/// A clone shares every run, so only a set with no open page may be cloned.
#[derive(Clone, Default)]
pub(crate) struct PageSet {
    pub(super) directory: Directory,
    runs: SharedMap<SoupNumber, Arc<Run>>,
    /// Every soup with a page that keeps a loose object alive, or is open and so may come to.
    holding_soups: SharedMap<SoupNumber, ()>,
    trees: SharedMap<IndexNumber, Arc<Tree>>,
}

impl PageSet {
    /// The pages of `directory`, with what this set has learnt about those that it has too.
    pub(crate) fn moved_to(&self, directory: &Directory) -> Self {
        let mut set = self.clone();
        for soup in set.set_directory(directory.clone()) {
            set.reset_run(soup);
        }
        set
    }

    /// Takes another directory, and gives the soups whose runs the caller has to see to.
    pub(super) fn set_directory(&mut self, directory: Directory) -> Vec<SoupNumber> {
        let mut soups = Vec::new();
        for owner in directory.changed_owners(&self.directory) {
            let pages = directory.pages(owner);
            match PageKind::of(owner) {
                PageKind::Heap(soup) => soups.push(soup),
                PageKind::Index(index) => {
                    let tree = (!pages.is_empty()).then(|| Tree::of(pages, self.tree(index)));
                    self.trees.set(index, tree.map(Arc::new));
                }
                PageKind::BlobPiece | PageKind::NamedSnapshot | PageKind::Unknown => {}
            }
        }
        self.directory = directory;
        soups
    }

    /// Gives a soup just the pages that the directory lists, and returns the run that it had.
    pub(super) fn reset_run(&mut self, soup: SoupNumber) -> Option<Run> {
        let (old, pages) = (self.runs.get(soup).cloned(), self.directory.pages(owner_of(soup)));
        let run = (!pages.is_empty()).then(|| Arc::new(Run::of(pages, self.run(soup))));
        self.runs.set(soup, run);
        self.note_whether_holding(soup);
        // One that another set shares has no open page to give back.
        old.and_then(Arc::into_inner)
    }

    /// What is in the file. An open page is listed as it was before it was opened.
    pub(crate) fn directory(&self) -> &Directory {
        &self.directory
    }

    #[inline]
    pub(crate) fn tree(&self, index: IndexNumber) -> &Tree {
        self.trees.get(index).map_or(&NO_KEYS, |tree| tree)
    }

    pub(crate) fn trees(&self) -> impl Iterator<Item = (IndexNumber, &Tree)> {
        self.trees.iter().map(|(index, tree)| (index, &**tree))
    }

    /// The trees that an index has beside its main one.
    #[inline]
    pub(crate) fn side_trees(
        &self,
        index: IndexNumber,
    ) -> impl Iterator<Item = (IndexNumber, &Tree)> {
        let after = |tree| self.trees.first_after(tree).map(|(next, tree)| (next, &**tree));
        std::iter::successors(after(index), move |&(last, _)| after(last))
            .take_while(move |(tree, _)| tree.main() == index)
    }

    pub(crate) fn indexes_with_side_trees(&self) -> BTreeSet<IndexNumber> {
        self.trees().filter(|(tree, _)| tree.main() != *tree).map(|(tree, _)| tree.main()).collect()
    }

    #[inline(always)]
    pub(crate) fn run(&self, soup: SoupNumber) -> &Run {
        self.runs.get(soup).map_or(&NO_PAGES, |run| run)
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = (SoupNumber, &Run)> {
        self.runs.iter().map(|(soup, run)| (soup, &**run))
    }

    /// The first soup from this one on that may keep a loose object alive, loose objects included.
    pub(crate) fn holding_soup_from(&self, soup: SoupNumber) -> Option<SoupNumber> {
        let own = self.holding_soups.get(soup).map(|()| soup);
        own.or_else(|| self.holding_soups.first_after(soup).map(|(next, ())| next))
    }

    /// The runs of all such soups.
    pub(crate) fn holding_runs(&self) -> impl Iterator<Item = (SoupNumber, &Run)> {
        self.holding_soups.iter().map(|(soup, ())| (soup, self.run(soup)))
    }

    pub(super) fn note_whether_holding(&mut self, soup: SoupNumber) {
        self.set_holding(soup, self.run(soup).may_hold());
    }

    fn set_holding(&mut self, soup: SoupNumber, is_holding: bool) {
        if self.holding_soups.get(soup).is_some() != is_holding {
            self.holding_soups.set(soup, is_holding.then_some(()));
        }
    }

    /// Whether `soup` has the very same stored pages in both sets.
    pub(crate) fn has_same_pages(&self, other: &Self, soup: SoupNumber) -> bool {
        self.directory.same_pages(&other.directory, owner_of(soup))
    }

    pub(crate) fn has_runs_of(&self, other: &Self) -> bool {
        self.runs.differing_keys(&other.runs, Arc::ptr_eq).is_empty()
    }

    /// Makes sure that a soup has a run, for [`run_mut`](Self::run_mut). It comes before any of its pages is opened.
    pub(super) fn add_run(&mut self, soup: SoupNumber) {
        self.set_holding(soup, true);
        if self.runs.get(soup).is_none() {
            self.runs.set(soup, Some(Arc::default()));
        }
    }

    #[inline(always)]
    pub(super) fn run_mut(&mut self, soup: SoupNumber) -> &mut Run {
        let run = self.runs.get_mut(soup).expect("the run was added");
        if Arc::strong_count(run) > 1 {
            *run = Arc::new(run.unshared());
        }
        Arc::get_mut(run).expect("the run was just made our own")
    }
}

impl Renew for PageSet {
    fn meter(&self) -> Meter {
        Meter::of(self.directory.iter().next())
    }

    /// A run with an open page is shared, so the copy has to be gone before the next write.
    fn renewed(&self, meter: &Meter) -> Self {
        let mut set = self.clone();
        for (soup, run) in self.runs().filter_map(|(soup, run)| Some((soup, run.renewed(meter)?))) {
            set.runs.set(soup, Some(Arc::new(run)));
        }
        for (index, tree) in self.trees() {
            set.trees.set(index, Some(Arc::new(tree.renewed(meter))));
        }
        set
    }
}
