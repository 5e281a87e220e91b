//! What it takes to bring the open pages back to each savepoint.
//!
//! Starting one takes constant time: a page is noted only when it is first touched afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smolsoup_storage::Directory;

use super::open::{OpenPage, PageMark};
use super::set::PageSet;
use super::soup_pages::HeapPage;
use crate::model::SoupNumber;

/// From the outermost in.
#[derive(Default)]
pub(super) struct Savepoints(Vec<PageSavepoint>);

pub(super) struct PageSavepoint {
    directory: Directory,
    /// The pages that were open already have lower serials.
    first_serial: u64,
    /// The soups whose pages have changed since.
    soups: BTreeSet<SoupNumber>,
    /// How those pages were, by serial, if they have changed since.
    marks: BTreeMap<u64, PageMark>,
    /// Those that have left their soups since.
    retired: Vec<(SoupNumber, Arc<OpenPage>)>,
}

impl Savepoints {
    pub(super) fn begin(&mut self, directory: Directory, first_serial: u64) -> usize {
        self.0.push(PageSavepoint {
            directory,
            first_serial,
            soups: Default::default(),
            marks: Default::default(),
            retired: Default::default(),
        });
        self.0.len() - 1
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn note_soup(&mut self, soup: SoupNumber) {
        if let Some(savepoint) = self.0.last_mut() {
            savepoint.soups.insert(soup);
        }
    }

    /// Comes before any change to an open page.
    #[inline]
    pub(super) fn note_page(&mut self, soup: SoupNumber, page: &OpenPage) {
        if let Some(savepoint) = self.0.last_mut().filter(|last| page.serial < last.first_serial) {
            savepoint.soups.insert(soup);
            savepoint.marks.entry(page.serial).or_insert_with(|| page.mark());
        }
    }

    /// Takes a page that has left its soup, and gives it back unless a savepoint needs it.
    pub(super) fn keep_if_needed(
        &mut self,
        soup: SoupNumber,
        page: Arc<OpenPage>,
    ) -> Option<Arc<OpenPage>> {
        let Some(savepoint) = self.0.last_mut().filter(|last| page.serial < last.first_serial)
        else {
            return Some(page);
        };
        savepoint.retired.push((soup, page));
        None
    }

    /// Ends a savepoint, and leaves what it has noted to the one around it.
    pub(super) fn release(&mut self, depth: usize) {
        while self.0.len() > depth {
            let (Some(inner), Some(outer)) = (self.0.pop(), self.0.last_mut()) else { return };
            outer.soups.extend(inner.soups);
            for (&serial, &mark) in inner.marks.range(..outer.first_serial) {
                outer.marks.entry(serial).or_insert(mark);
            }
            let needed =
                inner.retired.into_iter().filter(|(_, page)| page.serial < outer.first_serial);
            outer.retired.extend(needed);
        }
    }

    /// Ends a savepoint, to go back to it.
    pub(super) fn end(&mut self, depth: usize) -> PageSavepoint {
        // An inner one is left only if the program has leaked it.
        self.release(depth + 1);
        self.0.pop().expect("a mark has its savepoint")
    }
}

impl PageSavepoint {
    pub(super) fn take_soups(&mut self) -> BTreeSet<SoupNumber> {
        std::mem::take(&mut self.soups)
    }

    /// Gives `set` the directory that it had, and these soups their open pages.
    pub(super) fn restore(mut self, set: &mut PageSet, soups: &BTreeSet<SoupNumber>) {
        set.set_directory(self.directory);
        for &soup in soups {
            for page in set.reset_soup(soup).into_iter().flat_map(|own| own.pages) {
                if let HeapPage::Open(page) = page {
                    self.retired.push((soup, page));
                }
            }
        }
        for (soup, mut page) in self.retired {
            if page.serial >= self.first_serial {
                continue;
            } else if let Some(&mark) = self.marks.get(&page.serial) {
                Arc::get_mut(&mut page).expect("no walk outlasts a write").rewind(mark);
            }
            set.add_soup(soup);
            let own = set.soup_mut(soup);
            let end = own.index_of(page.low()).map_or(0, |index| index + 1);
            own.replace(end - page.stored.iter().len()..end, vec![HeapPage::Open(page)]);
        }
    }
}
