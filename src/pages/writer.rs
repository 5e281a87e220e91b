//! A transaction's hold on the pages that it changes.
//!
//! Pages are opened on first touch. A full one goes to the file at once, and all of them go when
//! they take too much memory, so a transaction of any size needs little. None of that is visible
//! until the directory is committed.

use std::collections::BTreeSet;
use std::sync::Arc;

use smolsoup_storage::{Meter, Page, Pager};

use super::flush::{Flush, Packing};
use super::index::{IndexNumber, Stack};
use super::layout::owner_of;
use super::open::{OpenPage, Outcome};
use super::pieces::{BLOB_OWNER, piece_key, pieces_with_key};
use super::savepoints::Savepoints;
use super::set::PageSet;
use super::soup_pages::{HeapPage, Row, SoupPages};
use crate::error::Result;
use crate::heap::{Arena, MAX_ENTRY_BYTES, Place, or_undo};
use crate::model::{Id, ObjectId, SoupNumber};

const MAX_OPEN_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The id is above all others, so it can start a page.
    Add,
    Change,
}

pub(crate) struct PageWriter {
    pager: Arc<Pager>,
    page_size: usize,
    /// The soups that may have open pages.
    touched: BTreeSet<SoupNumber>,
    has_collected: bool,
    has_merged_on_full_disk: bool,
    open_bytes: usize,
    next_serial: u64,
    savepoints: Savepoints,
    /// An empty arena with its memory still allocated.
    spare: Option<Arena>,
    pub(super) meter: Meter,
}

/// One object's change in its page. It holds until the next write to that soup or the next flush.
pub(crate) struct PageChange {
    object: ObjectId,
    /// The page's place in its soup.
    index: usize,
    before: Option<Place>,
    after: Option<Place>,
    added_bytes: usize,
    released_a_link: bool,
}

impl PageChange {
    #[inline]
    pub(crate) fn object(&self) -> ObjectId {
        self.object
    }

    /// Whether the object was there before, and whether it is now.
    #[inline]
    pub(crate) fn presence(&self) -> [bool; 2] {
        [self.before.is_some(), self.after.is_some()]
    }

    /// The object before and after. A page is only added to, so both are still in it.
    #[inline]
    pub(crate) fn rows<'p>(&self, set: &'p PageSet) -> [Option<Row<'p>>; 2] {
        let (soup, id) = self.object;
        let HeapPage::Open(page) = &set.soup(soup).pages[self.index] else {
            unreachable!("a change is read before its page is flushed")
        };
        let space = page.arena.space();
        [self.before, self.after].map(|place| Some(Row { id, space, place: place? }))
    }

    #[inline]
    pub(crate) fn added_bytes(&self) -> usize {
        self.added_bytes
    }

    /// Whether a link that kept a loose object alive has died.
    #[inline]
    pub(crate) fn released_a_link(&self) -> bool {
        self.released_a_link
    }

    pub(crate) fn has_emptied_its_page(&self, set: &PageSet) -> bool {
        self.after.is_none() && set.soup(self.object.0).pages[self.index].counts().entries == 0
    }

    pub(crate) fn undo(self, set: &mut PageSet) {
        set.soup_mut(self.object.0).open_page(self.index).undo_last_change();
    }
}

impl PageWriter {
    pub(crate) fn new(pager: Arc<Pager>) -> Self {
        Self {
            page_size: pager.page_size() as usize,
            meter: pager.meter(),
            pager,
            touched: BTreeSet::new(),
            has_collected: false,
            has_merged_on_full_disk: false,
            open_bytes: 0,
            next_serial: 0,
            savepoints: Savepoints::default(),
            spare: None,
        }
    }

    /// Writes the open pages to the file if they take too much memory, and keeps plaintext to its budget.
    #[inline]
    pub(crate) fn limit_memory(&mut self, set: &mut PageSet) -> Result<()> {
        if self.open_bytes > MAX_OPEN_BYTES.clamp(3 * self.page_size, 16 * self.page_size) {
            self.flush_all(set, Packing::AsNeeded)?;
        }
        self.keep_budget(set)
    }

    /// Gives an object what `write` makes of its value. If that fails, nothing has changed.
    #[inline]
    pub(crate) fn change(
        &mut self,
        set: &mut PageSet,
        (soup, id): ObjectId,
        purpose: Purpose,
        write: impl FnOnce(&mut Arena, Option<Place>) -> Result<Outcome>,
    ) -> Result<Option<PageChange>> {
        let index = match self.ready(set.soup(soup), id, purpose) {
            Some(index) => index,
            None => self.open(set, soup, id, purpose)?,
        };
        let page = set.soup_mut(soup).open_page(index);
        self.savepoints.note_page(soup, page);
        if self.savepoints.is_empty() {
            self.open_bytes = self.open_bytes.saturating_sub(page.forget_undo_log());
        }
        page.start_change();
        let bytes_before = page.memory_bytes();
        let released_before = page.arena.tally.released_links;
        let before = if purpose == Purpose::Add { None } else { page.get(id)? };
        let change = |page: &mut OpenPage| -> Result<_> {
            let outcome = write(&mut page.arena, before)?;
            match outcome {
                Outcome::Unchanged => page.undo_last_change(),
                Outcome::Root(root) if before.is_none() => page.insert(id, root),
                Outcome::Root(root) => page.update(id, root)?,
                Outcome::Removed => page.remove(id)?,
            }
            Ok(outcome)
        };
        let after = match or_undo(page, change, OpenPage::undo_last_change)? {
            Outcome::Unchanged => return Ok(None),
            Outcome::Root(root) => Some(root.into()),
            Outcome::Removed => None,
        };
        let added_bytes = page.memory_bytes().saturating_sub(bytes_before);
        self.open_bytes += added_bytes;
        let released_a_link = page.arena.tally.released_links > released_before;
        let object = (soup, id);
        Ok(Some(PageChange { object, index, before, after, added_bytes, released_a_link }))
    }

    /// The place in the soup of the page for `id`, if it is plain that it can be changed as it is.
    #[inline]
    fn ready(&self, soup_pages: &SoupPages, id: Id, purpose: Purpose) -> Option<usize> {
        let index = soup_pages.index_of(id)?;
        let HeapPage::Open(page) = &soup_pages.pages[index] else { return None };
        let most_bytes = if purpose == Purpose::Add { self.page_size } else { MAX_ENTRY_BYTES };
        (page.used_bytes() < most_bytes).then_some(index)
    }

    /// Makes the page for `id` an open one with room to spare, and gives its place in the soup.
    fn open(
        &mut self,
        set: &mut PageSet,
        soup: SoupNumber,
        id: Id,
        purpose: Purpose,
    ) -> Result<usize> {
        let page_size = self.page_size;
        let soup_pages = set.soup(soup);
        let index = match soup_pages.index_of(id).map(|index| (index, &soup_pages.pages[index])) {
            Some((index, page)) if purpose == Purpose::Add && page.live_bytes() >= page_size => {
                self.flush(set, soup, index, Packing::AsNeeded)?;
                None
            }
            // Pointers reach twice the largest entry, which leaves no room for its garbage too.
            Some((index, page))
                if page.used_bytes() > MAX_ENTRY_BYTES && page.counts().dead_bytes > page_size =>
            {
                self.flush(set, soup, index, Packing::Always)?;
                set.soup(soup).index_of(id)
            }
            Some((index, HeapPage::Open(_))) => return Ok(index),
            found => found.map(|(index, _)| index),
        };

        self.touched.insert(soup);
        self.savepoints.note_soup(soup);
        set.add_soup(soup);
        let serial = self.next_serial;
        let soup_pages = set.soup_mut(soup);
        self.next_serial += 1;
        let Some(index) = index else {
            let (index, low) = soup_pages.index_of(id).map_or((0, 1), |full| (full + 1, id));
            let page = OpenPage::fresh(serial, low, self.spare.take().unwrap_or_default());
            soup_pages.replace(index..index, vec![HeapPage::Open(Arc::new(page))]);
            return Ok(index);
        };
        if let HeapPage::Stored(stored) = &soup_pages.pages[index] {
            soup_pages.pages[index] = HeapPage::Open(Arc::new(OpenPage::over(serial, stored)?));
        }
        Ok(index)
    }

    /// Leaves no page open.
    pub(crate) fn flush_all(&mut self, set: &mut PageSet, packing: Packing) -> Result<()> {
        while let Some(&soup) = self.touched.first() {
            let mut index = 0;
            while let Some(page) = set.soup(soup).pages.get(index) {
                let is_open = matches!(page, HeapPage::Open(_));
                index = if is_open { self.flush(set, soup, index, packing)? } else { index + 1 };
            }
            if index == 0 {
                set.reset_soup(soup);
            }
            set.note_whether_holding(soup);
            self.touched.remove(&soup);
        }
        Ok(())
    }

    /// Puts one page in the file, and gives the place in the soup after whatever has replaced it.
    fn flush(
        &mut self,
        set: &mut PageSet,
        soup: SoupNumber,
        index: usize,
        packing: Packing,
    ) -> Result<usize> {
        let soup_pages = set.soup_mut(soup);
        match &soup_pages.pages[index] {
            HeapPage::Stored(_) if packing != Packing::Always => return Ok(index + 1),
            HeapPage::Stored(_) => self.savepoints.note_soup(soup),
            HeapPage::Open(page) => self.savepoints.note_page(soup, page),
        }
        let flush =
            Flush { pager: &self.pager, spare: &mut self.spare, soup, soup_pages, index, packing };
        let flushed = flush.write()?;
        self.has_collected |= flushed.is_collected;

        let pages = flushed.pages;
        let start = flushed.replaced.start;
        let appended_to = soup_pages.pages[index].stored().map(|stored| &stored.page);
        let readers =
            pages.iter().map(|page| HeapPage::new(page.reader_beside(appended_to))).collect();
        let old = soup_pages.replace(flushed.replaced, readers);
        for page in old.iter().filter_map(HeapPage::stored).map(|stored| &stored.page) {
            if !pages.iter().any(|new| new.low() == page.low()) {
                set.directory.remove(page.owner(), page.low());
            }
        }
        let after = start + pages.len();
        for page in pages {
            set.directory.put(page);
        }
        self.retire(soup, old);
        Ok(after)
    }

    /// Disposes of pages that have left their soups.
    fn retire(&mut self, soup: SoupNumber, pages: Vec<HeapPage>) {
        for page in pages {
            let HeapPage::Open(page) = page else { continue };
            self.open_bytes = self.open_bytes.saturating_sub(page.memory_bytes());
            if let Some(page) = self.savepoints.keep_if_needed(soup, page)
                && let Some(page) = Arc::into_inner(page)
                && page.stored.is_none()
                && page.memory_bytes() <= MAX_OPEN_BYTES
            {
                self.spare = Some(page.arena.recycled());
            }
        }
    }

    /// Removes every page of a soup, without reading any.
    pub(crate) fn clear(&mut self, set: &mut PageSet, soup: SoupNumber) {
        self.savepoints.note_soup(soup);
        set.directory.remove_owner(owner_of(soup));
        self.retire(soup, set.reset_soup(soup).map_or(Vec::new(), |soup_pages| soup_pages.pages));
    }

    pub(crate) fn stack<'s>(
        &'s mut self,
        set: &'s mut PageSet,
        index: IndexNumber,
        packing: Packing,
    ) -> Stack<'s> {
        let has_merged_on_full_disk = &mut self.has_merged_on_full_disk;
        Stack { pager: &self.pager, set, index, packing, has_merged_on_full_disk }
    }

    pub(crate) fn clear_keys(&mut self, set: &mut PageSet, index: IndexNumber) {
        set.remove_runs(Vec::from_iter(
            set.index_runs(index).iter().map(|soup_pages| soup_pages.id),
        ));
    }

    /// For pages that are no heap and no index: pieces of blobs, and named snapshots.
    pub(crate) fn add_pages(&mut self, set: &mut PageSet, pages: Vec<Page>) {
        for page in pages {
            set.directory.put(page);
        }
    }

    pub(crate) fn remove_page(&mut self, set: &mut PageSet, page: &Page) {
        set.directory.remove(page.owner(), page.low());
    }

    pub(crate) fn drop_blob(&mut self, set: &mut PageSet, key: u64) {
        let own = pieces_with_key(&set.directory, key).to_vec();
        for piece in own.iter().rev() {
            self.remove_page(set, piece);
        }
    }

    /// Drops the pieces of the long blobs whose keys `keeps` does not accept.
    pub(crate) fn retain_blobs(&mut self, set: &mut PageSet, keeps: impl Fn(u64) -> bool) {
        let before = set.directory.clone();
        let dead = before.pages(BLOB_OWNER).iter().rev().filter(|piece| !keeps(piece_key(piece).0));
        for piece in dead {
            set.directory.remove(BLOB_OWNER, piece.low());
        }
    }

    /// Whether it has collected a heap page.
    pub(crate) fn has_collected(&self) -> bool {
        self.has_collected
    }

    /// Gives how many savepoints lie around the new one.
    pub(crate) fn begin_savepoint(&mut self, set: &PageSet) -> usize {
        self.savepoints.begin(set.directory.clone(), self.next_serial)
    }

    /// Keeps what was done since the savepoint at `depth`.
    pub(crate) fn release(&mut self, depth: usize) {
        self.savepoints.release(depth);
    }

    /// Undoes what was done since the savepoint at `depth`.
    pub(crate) fn rewind(&mut self, set: &mut PageSet, depth: usize) {
        let open_bytes = |set: &PageSet, soups: &BTreeSet<_>| -> usize {
            soups.iter().map(|&soup| set.soup(soup).open_bytes()).sum()
        };
        let mut savepoint = self.savepoints.end(depth);
        let soups = savepoint.take_soups();
        self.open_bytes = self.open_bytes.saturating_sub(open_bytes(set, &soups));
        savepoint.restore(set, &soups);
        self.open_bytes += open_bytes(set, &soups);
        self.touched.extend(soups);
    }
}
