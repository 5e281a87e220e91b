//! The list of a store's pages, as a value.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Owner, Page};

/// Each owner's pages, sorted by their low keys. Clones share all that they have not changed.
#[derive(Clone, Debug, Default)]
pub struct Directory {
    /// No list is empty.
    lists: Arc<BTreeMap<Owner, Arc<Vec<Page>>>>,
}

/// One way in which a directory differs from an older one.
pub(crate) enum Difference<'a> {
    Removed(&'a Page),
    Grown { old: &'a Page, new: &'a Page },
    Added(&'a Page),
}

impl Directory {
    /// The pages of one owner, sorted by [`Page::low`].
    #[inline]
    pub fn pages(&self, owner: Owner) -> &[Page] {
        self.lists.get(&owner).map_or(&[], |pages| pages)
    }

    /// Every page, by owner and then by low key.
    pub fn iter(&self) -> impl Iterator<Item = &Page> {
        self.lists.values().flat_map(|pages| pages.iter())
    }

    /// The owners that have pages, in order.
    pub fn owners(&self) -> impl Iterator<Item = Owner> {
        self.lists.keys().copied()
    }

    /// Whether both share one untouched list for `owner`, or neither has any page of it.
    pub fn same_pages(&self, other: &Directory, owner: Owner) -> bool {
        self.lists.get(&owner).map(Arc::as_ptr) == other.lists.get(&owner).map(Arc::as_ptr)
    }

    /// Inserts a page, in place of any with the same owner and low key.
    pub fn put(&mut self, page: Page) {
        let pages = self.list_mut(page.owner());
        match position(pages, page.low()) {
            Ok(index) => pages[index] = page,
            Err(index) => pages.insert(index, page),
        }
    }

    /// Removes the page with this owner and low key, if there is one.
    pub fn remove(&mut self, owner: Owner, low: &[u8]) {
        match position(self.pages(owner), low) {
            Ok(_) if self.pages(owner).len() == 1 => self.remove_owner(owner),
            Ok(index) => drop(self.list_mut(owner).remove(index)),
            Err(_) => {}
        }
    }

    /// Removes every page of `owner`.
    pub fn remove_owner(&mut self, owner: Owner) {
        if self.lists.contains_key(&owner) {
            Arc::make_mut(&mut self.lists).remove(&owner);
        }
    }

    fn list_mut(&mut self, owner: Owner) -> &mut Vec<Page> {
        Arc::make_mut(Arc::make_mut(&mut self.lists).entry(owner).or_default())
    }

    /// A directory of `sorted` pages, which shares the lists that `previous` has already.
    pub(crate) fn from_sorted(sorted: &[Page], previous: &Directory) -> Self {
        let lists = sorted.chunk_by(|a, b| a.owner() == b.owner()).map(|pages| {
            let owner = pages[0].owner();
            let unchanged = previous.lists.get(&owner).filter(|old| {
                old.len() == pages.len() && old.iter().zip(pages).all(|(old, new)| old.same(new))
            });
            (owner, unchanged.cloned().unwrap_or_else(|| Arc::new(pages.to_vec())))
        });
        Self { lists: Arc::new(lists.collect()) }
    }

    pub(crate) fn find(&self, owner: Owner, low: &[u8]) -> Option<&Page> {
        let pages = self.pages(owner);
        position(pages, low).ok().map(|index| &pages[index])
    }

    pub(crate) fn page_count(&self) -> usize {
        self.lists.values().map(|pages| pages.len()).sum()
    }

    /// What turns `old` into this. A page's removal comes before its replacement's addition.
    pub(crate) fn differences_from<'a>(&'a self, old: &'a Directory) -> Vec<Difference<'a>> {
        let mut differences = Vec::new();
        let gone = old.owners().filter(|owner| !self.lists.contains_key(owner));
        for owner in gone.chain(self.owners().filter(|&owner| !self.same_pages(old, owner))) {
            compare_lists(old.pages(owner), self.pages(owner), &mut differences);
        }
        differences
    }
}

fn position(pages: &[Page], low: &[u8]) -> Result<usize, usize> {
    pages.binary_search_by(|page| page.low().cmp(low))
}

fn compare_lists<'a>(mut olds: &'a [Page], mut news: &'a [Page], out: &mut Vec<Difference<'a>>) {
    while let ([old, later_olds @ ..], [new, later_news @ ..]) = (olds, news) {
        if old.same(new) {
            (olds, news) = (later_olds, later_news);
        } else if new.extends(old) {
            out.push(Difference::Grown { old, new });
            (olds, news) = (later_olds, later_news);
        } else if old.low() > new.low() {
            out.push(Difference::Added(new));
            news = later_news;
        } else {
            out.push(Difference::Removed(old));
            olds = later_olds;
        }
    }
    out.extend(olds.iter().map(Difference::Removed));
    out.extend(news.iter().map(Difference::Added));
}
