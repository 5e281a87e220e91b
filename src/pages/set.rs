//! All the pages of a store, as one snapshot or transaction sees them.

use std::sync::Arc;

use smolsoup_storage::{Directory, Page, SharedMap};

use super::index::{IndexNumber, RunId, StoredRun};
use super::layout::{PageKind, owner_of};
use super::soup_pages::SoupPages;
use crate::model::SoupNumber;

static NO_PAGES: SoupPages = SoupPages::EMPTY;

/// A clone shares every page, so only a set with no open page may be cloned.
#[derive(Clone, Default)]
pub(crate) struct PageSet {
    pub(super) directory: Directory,
    pub(super) soups: SharedMap<SoupNumber, Arc<SoupPages>>,
    /// Every soup with a page that keeps a loose object alive, or is open and so may come to.
    holding_soups: SharedMap<SoupNumber, ()>,
    /// The sorted runs of each index, oldest first.
    pub(super) indexes: SharedMap<IndexNumber, Arc<[Arc<StoredRun>]>>,
}

impl PageSet {
    /// The pages of `directory`, with what this set has learnt about those that it has too.
    pub(crate) fn moved_to(&self, directory: &Directory) -> Self {
        let mut set = self.clone();
        for soup in set.set_directory(directory.clone()) {
            set.reset_soup(soup);
        }
        set
    }

    /// Takes another directory, and gives the soups whose pages the caller has to see to.
    pub(super) fn set_directory(&mut self, directory: Directory) -> Vec<SoupNumber> {
        let mut soups = Vec::new();
        for owner in directory.changed_owners(&self.directory) {
            let pages = directory.pages(owner);
            match PageKind::of(owner) {
                PageKind::Heap(soup) => soups.push(soup),
                PageKind::Index(id) => self.set_index_run(id, pages),
                PageKind::BlobPiece | PageKind::NamedSnapshot | PageKind::Unknown => {}
            }
        }
        self.directory = directory;
        soups
    }

    fn set_index_run(&mut self, id: RunId, pages: &[Page]) {
        let mut runs = self.index_runs(id.index).to_vec();
        let position = runs.partition_point(|run| run.id < id);
        let old = runs.get(position).is_some_and(|run| run.id == id).then(|| runs.remove(position));
        if !pages.is_empty() {
            runs.insert(position, Arc::new(StoredRun::of(id, pages, old.as_deref())));
        }
        self.indexes.set(id.index, (!runs.is_empty()).then(|| runs.into()));
    }

    pub(super) fn remove_runs(&mut self, ids: impl IntoIterator<Item = RunId>) {
        let mut directory = self.directory.clone();
        for id in ids {
            directory.remove_owner(id.owner());
        }
        self.set_directory(directory);
    }

    /// Gives a soup just the pages that the directory lists, and returns those that it had.
    pub(super) fn reset_soup(&mut self, soup: SoupNumber) -> Option<SoupPages> {
        let old = self.soups.get(soup).cloned();
        let pages = self.directory.pages(owner_of(soup));
        let own = (!pages.is_empty()).then(|| Arc::new(SoupPages::of(pages, self.soup(soup))));
        self.soups.set(soup, own);
        self.note_whether_holding(soup);
        // One that another set shares has no open page to give back.
        old.and_then(Arc::into_inner)
    }

    /// What is in the file. An open page is listed as it was before it was opened.
    pub(crate) fn directory(&self) -> &Directory {
        &self.directory
    }

    /// Oldest first.
    #[inline]
    pub(crate) fn index_runs(&self, index: IndexNumber) -> &[Arc<StoredRun>] {
        self.indexes.get(index).map_or(&[], |runs| runs)
    }

    /// Those that have keys.
    pub(super) fn indexes(&self) -> impl Iterator<Item = IndexNumber> {
        self.indexes.iter().map(|(index, _)| index)
    }

    #[inline]
    pub(crate) fn soup(&self, soup: SoupNumber) -> &SoupPages {
        self.soups.get(soup).map_or(&NO_PAGES, |pages| pages)
    }

    pub(crate) fn soups(&self) -> impl Iterator<Item = (SoupNumber, &SoupPages)> {
        self.soups.iter().map(|(soup, pages)| (soup, &**pages))
    }

    /// The first soup from this one on that may keep a loose object alive, loose objects included.
    pub(crate) fn holding_soup_from(&self, soup: SoupNumber) -> Option<SoupNumber> {
        let own = self.holding_soups.get(soup).map(|()| soup);
        own.or_else(|| self.holding_soups.first_after(soup).map(|(next, ())| next))
    }

    /// The pages of all such soups.
    pub(crate) fn holding_soups(&self) -> impl Iterator<Item = (SoupNumber, &SoupPages)> {
        self.holding_soups.iter().map(|(soup, ())| (soup, self.soup(soup)))
    }

    pub(super) fn note_whether_holding(&mut self, soup: SoupNumber) {
        self.set_holding(soup, self.soup(soup).may_hold());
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

    pub(crate) fn shares_soups_with(&self, other: &Self) -> bool {
        self.soups.differing_keys(&other.soups, Arc::ptr_eq).is_empty()
    }

    /// Makes sure that a soup is listed, for [`soup_mut`](Self::soup_mut). It comes before any of its pages is opened.
    pub(super) fn add_soup(&mut self, soup: SoupNumber) {
        self.set_holding(soup, true);
        if self.soups.get(soup).is_none() {
            self.soups.set(soup, Some(Arc::default()));
        }
    }

    #[inline]
    pub(super) fn soup_mut(&mut self, soup: SoupNumber) -> &mut SoupPages {
        Arc::make_mut(self.soups.get_mut(soup).expect("the soup was added"))
    }
}
