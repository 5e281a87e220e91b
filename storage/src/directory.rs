//! The list of a store's pages, as a value.

use std::sync::Arc;

use crate::{Extent, NAMED_COMMITS, Owner, Page, SharedMap};

/// Each owner's pages, sorted by their low keys. Clones share all that they have not changed.
#[derive(Clone, Debug, Default)]
pub struct Directory {
    /// No list is empty.
    lists: SharedMap<Owner, Arc<Vec<Page>>>,
    page_count: usize,
    /// Of all its pages' extents.
    capacity_bytes: u64,
    /// It does not fall when that page goes.
    largest_extent_bytes: u64,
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
        self.lists.get(owner).map_or(&[], |pages| pages)
    }

    /// Every page, by owner and then by low key.
    pub fn iter(&self) -> impl Iterator<Item = &Page> {
        self.lists.iter().flat_map(|(_, pages)| pages.iter())
    }

    /// The owners whose pages have been touched between `other` and this, in order.
    pub fn changed_owners(&self, other: &Directory) -> Vec<Owner> {
        self.lists.differing_keys(&other.lists, Arc::ptr_eq)
    }

    /// Whether both share one untouched list for `owner`, or neither has any page of it.
    pub fn same_pages(&self, other: &Directory, owner: Owner) -> bool {
        self.lists.get(owner).map(Arc::as_ptr) == other.lists.get(owner).map(Arc::as_ptr)
    }

    /// Inserts a page, in place of any with the same owner and low key.
    pub fn put(&mut self, page: Page) {
        if self.lists.get(page.owner()).is_none() {
            return self.set_pages(page.owner(), vec![page]);
        }
        self.count_in(&page);
        let pages = self.lists.get_mut(page.owner()).map(Arc::make_mut).expect("it has a list");
        match position(pages, page.low()) {
            Ok(index) => {
                let old = std::mem::replace(&mut pages[index], page);
                self.count_out(&old);
            }
            Err(index) => pages.insert(index, page),
        }
    }

    /// Removes the page with this owner and low key, if there is one.
    pub fn remove(&mut self, owner: Owner, low: &[u8]) {
        let Ok(index) = position(self.pages(owner), low) else { return };
        match self.lists.get_mut(owner).filter(|pages| pages.len() > 1) {
            Some(pages) => {
                let old = Arc::make_mut(pages).remove(index);
                self.count_out(&old);
            }
            None => self.remove_owner(owner),
        }
    }

    /// Removes every page of `owner`.
    pub fn remove_owner(&mut self, owner: Owner) {
        self.set_pages(owner, Vec::new());
    }

    fn set_pages(&mut self, owner: Owner, pages: Vec<Page>) {
        for old in self.lists.get(owner).cloned().unwrap_or_default().iter() {
            self.count_out(old);
        }
        for page in &pages {
            self.count_in(page);
        }
        self.lists.set(owner, (!pages.is_empty()).then(|| Arc::new(pages)));
    }

    fn count_in(&mut self, page: &Page) {
        self.page_count += 1;
        self.capacity_bytes += page.extent().capacity_bytes();
        self.largest_extent_bytes = self.largest_extent_bytes.max(page.extent().capacity_bytes());
    }

    fn count_out(&mut self, page: &Page) {
        self.page_count -= 1;
        self.capacity_bytes -= page.extent().capacity_bytes();
    }

    /// The same pages, in the very lists of `previous` where that has them. What has changed is then quick to find.
    pub fn sharing_with(&self, previous: &Directory) -> Self {
        Self::from_sorted(&Vec::from_iter(self.iter().cloned()), previous)
    }

    /// A directory of `sorted` pages, which shares the lists that `previous` has already.
    pub(crate) fn from_sorted(sorted: &[Page], previous: &Directory) -> Self {
        let mut directory = previous.clone();
        for (owner, _) in previous.lists.iter() {
            if sorted.binary_search_by_key(&owner, Page::owner).is_err() {
                directory.remove_owner(owner);
            }
        }
        for pages in sorted.chunk_by(|a, b| a.owner() == b.owner()) {
            let old = previous.pages(pages[0].owner());
            if old.len() != pages.len() || !old.iter().zip(pages).all(|(old, new)| old.same(new)) {
                directory.set_pages(pages[0].owner(), pages.to_vec());
            }
        }
        directory
    }

    /// Where the pages of its named commits lie. One that several share comes for each.
    pub(crate) fn named_extents(&self) -> impl Iterator<Item = Extent> {
        let commits = self.pages(NAMED_COMMITS).iter().flat_map(Page::named_commit);
        commits.flat_map(|commit| Vec::from_iter(commit.directory().iter().map(Page::extent)))
    }

    pub(crate) fn find(&self, owner: Owner, low: &[u8]) -> Option<&Page> {
        let pages = self.pages(owner);
        position(pages, low).ok().map(|index| &pages[index])
    }

    pub(crate) fn page_count(&self) -> usize {
        self.page_count
    }

    pub(crate) fn capacity_bytes(&self) -> u64 {
        self.capacity_bytes
    }

    /// At least that of its largest page.
    pub(crate) fn largest_extent_bytes(&self) -> u64 {
        self.largest_extent_bytes
    }

    /// What turns `old` into this. A page's removal comes before its replacement's addition.
    pub(crate) fn differences_from<'a>(&'a self, old: &'a Directory) -> Vec<Difference<'a>> {
        let mut differences = Vec::new();
        for owner in self.changed_owners(old) {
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
            olds = later_olds;
            news = later_news;
        } else if new.extends(old) {
            out.push(Difference::Grown { old, new });
            olds = later_olds;
            news = later_news;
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
