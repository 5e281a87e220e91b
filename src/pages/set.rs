//! All the pages of a store, as one snapshot or transaction sees them.

use std::sync::Arc;

use smolsoup_storage::Directory;

use super::index::{IndexNumber, Tree};
use super::layout::{PageKind, owner_of};
use super::run::Run;
use crate::model::SoupNumber;

static NO_PAGES: Run = Run::EMPTY;
static NO_KEYS: Tree = Tree::EMPTY;

/// A clone shares every run, so only a set with no open page may be cloned.
#[derive(Clone, Default)]
pub(crate) struct PageSet {
    /// What is in the file. An open page is listed as it was before it was opened.
    pub(crate) directory: Directory,
    /// Sorted by soup.
    runs: Vec<(SoupNumber, Arc<Run>)>,
    trees: Vec<(IndexNumber, Arc<Tree>)>,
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
        Self { runs: runs.collect(), trees: previous.trees_in(&directory), directory }
    }

    fn trees_in(&self, directory: &Directory) -> Vec<(IndexNumber, Arc<Tree>)> {
        let tree = |index: IndexNumber| match self.shared_tree(index) {
            Some(tree) if directory.same_pages(&self.directory, index.owner()) => tree.clone(),
            _ => Arc::new(Tree::of(directory.pages(index.owner()), self.tree(index))),
        };
        directory
            .owners()
            .filter_map(IndexNumber::of_owner)
            .map(|index| (index, tree(index)))
            .collect()
    }

    /// Takes a directory that differs in its index pages. The runs are the caller's to see to.
    pub(crate) fn set_directory(&mut self, directory: Directory) {
        (self.trees, self.directory) = (self.trees_in(&directory), directory);
    }

    pub(crate) fn clear_index(&mut self, index: IndexNumber) {
        self.directory.remove_owner(index.owner());
        self.trees.retain(|(number, _)| *number != index);
    }

    #[inline]
    fn shared_tree(&self, index: IndexNumber) -> Option<&Arc<Tree>> {
        self.trees
            .binary_search_by_key(&index, |(number, _)| *number)
            .ok()
            .map(|at| &self.trees[at].1)
    }

    #[inline]
    pub(crate) fn tree(&self, index: IndexNumber) -> &Tree {
        self.shared_tree(index).map_or(&NO_KEYS, |tree| tree)
    }

    pub(crate) fn trees(&self) -> impl Iterator<Item = (IndexNumber, &Tree)> {
        self.trees.iter().map(|(index, tree)| (*index, &**tree))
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
