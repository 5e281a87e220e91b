//! A transaction's hold on the pages that it changes.
//!
//! Pages are opened on first touch. A full one goes to the file at once, and all of them go when
//! they take too much memory, so a transaction of any size needs little. None of that is visible
//! until the directory is committed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use smolsoup_storage::{Directory, Pager};

use super::layout::owner_of;
use super::open::{OpenPage, PageMark};
use super::run::{HeapPage, Run};
use super::set::PageSet;
use super::settle::Settling;
use crate::error::Result;
use crate::heap::{Arena, MAX_ENTRY_BYTES, or_undo};
use crate::model::{Id, SoupNumber};

const MAX_OPEN_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The id is above all others, so it can start a page.
    Add,
    Change,
    Remove,
}

pub(crate) struct PageWriter {
    pub(super) pager: Arc<Pager>,
    /// The soups that may have open pages.
    pub(super) touched: BTreeSet<SoupNumber>,
    /// The next ids that emptied pages took with them.
    pub(crate) orphaned_next_ids: BTreeMap<SoupNumber, Id>,
    /// Whether a link that kept a loose object alive has died.
    pub(crate) released_a_link: bool,
    /// About how much this transaction has written.
    pub(crate) added_bytes: u64,
    /// Whether it has done nothing but remove, so that it may use the room kept for a full disk.
    pub(crate) only_removes: bool,
    /// Whether a page has used up half of that room.
    pub(crate) is_running_out: bool,
    page_size: usize,
    open_bytes: usize,
    next_serial: u64,
    /// A savepoint can go back to the pages with serials below this.
    guarded_serial: Option<u64>,
    /// Such pages, once they have left their runs.
    retired: Vec<(SoupNumber, Box<OpenPage>)>,
    /// An empty arena with its memory still allocated.
    pub(super) spare: Option<Arena>,
}

/// A savepoint, as far as pages go.
pub(crate) struct WriterMark {
    directory: Directory,
    open: BTreeMap<u64, PageMark>,
    outer_guarded_serial: Option<u64>,
}

/// Takes back one change, if nothing else has happened since.
pub(crate) struct Undo {
    soup: SoupNumber,
    index: usize,
    mark: PageMark,
    /// Whether there is anything to take back.
    pub(crate) has_effect: bool,
}

impl PageWriter {
    pub(crate) fn new(pager: Arc<Pager>) -> Self {
        Self {
            page_size: pager.page_size() as usize,
            pager,
            touched: BTreeSet::new(),
            orphaned_next_ids: BTreeMap::new(),
            released_a_link: false,
            added_bytes: 0,
            only_removes: true,
            is_running_out: false,
            open_bytes: 0,
            next_serial: 0,
            guarded_serial: None,
            retired: Vec::new(),
            spare: None,
        }
    }

    /// Runs `change` on the page that owns `id`. If it fails, nothing has changed.
    #[inline(always)]
    pub(crate) fn change<T>(
        &mut self,
        set: &mut PageSet,
        (soup, id): (SoupNumber, Id),
        purpose: Purpose,
        change: impl FnOnce(&mut OpenPage) -> Result<T>,
    ) -> Result<(T, Undo)> {
        let index = match self.ready(set.run(soup), id, purpose) {
            Some(index) => index,
            None => self.open(set, soup, id, purpose)?,
        };
        let page = open_page(set, soup, index);
        let (mark, bytes_before) = (page.mark(), page.memory_bytes());
        let result = or_undo(page, change, |page| page.rewind(mark))?;
        let has_effect = page.mark().changes > mark.changes;
        if !has_effect {
            page.rewind(mark);
        }
        let added_bytes = page.memory_bytes().saturating_sub(bytes_before);
        self.open_bytes += added_bytes;
        self.added_bytes += added_bytes as u64;
        self.released_a_link |= page.arena.tally.released_a_link;
        Ok((result, Undo { soup, index, mark, has_effect }))
    }

    pub(crate) fn undo(set: &mut PageSet, undo: Undo) {
        open_page(set, undo.soup, undo.index).rewind(undo.mark);
    }

    /// The place in the run of the page for `id`, if it is plain that it can be changed as it is.
    #[inline(always)]
    fn ready(&self, run: &Run, id: Id, purpose: Purpose) -> Option<usize> {
        let index = run.index_of(id)?;
        let HeapPage::Open(page) = &run.pages[index] else { return None };
        let most_bytes = if purpose == Purpose::Add { self.page_size } else { MAX_ENTRY_BYTES };
        (page.used_bytes() < most_bytes && !self.has_too_much_open()).then_some(index)
    }

    #[inline]
    fn has_too_much_open(&self) -> bool {
        self.open_bytes > MAX_OPEN_BYTES.clamp(3 * self.page_size, 16 * self.page_size)
    }

    /// Makes the page for `id` an open one with room to spare, and gives its place in the run.
    fn open(
        &mut self,
        set: &mut PageSet,
        soup: SoupNumber,
        id: Id,
        purpose: Purpose,
    ) -> Result<usize> {
        let page_size = self.page_size;
        if self.has_too_much_open() {
            self.settle_all(set, Settling::AsNeeded)?;
        }
        let run = set.run(soup);
        let index = match run.index_of(id).map(|index| (index, &run.pages[index])) {
            Some((index, page)) if purpose == Purpose::Add && page.live_bytes() >= page_size => {
                self.settle(set, soup, index, Settling::AsNeeded)?;
                None
            }
            // Pointers reach twice the largest entry, which leaves no room for its garbage too.
            Some((index, page))
                if page.used_bytes() > MAX_ENTRY_BYTES && page.counts().dead_bytes > page_size =>
            {
                self.settle(set, soup, index, Settling::Collecting)?;
                set.run(soup).index_of(id)
            }
            Some((index, HeapPage::Open(_))) => return Ok(index),
            found => found.map(|(index, _)| index),
        };

        self.touched.insert(soup);
        let (serial, run) = (self.next_serial, set.run_mut(soup));
        self.next_serial += 1;
        let Some(index) = index else {
            let (index, low) = run.index_of(id).map_or((0, 1), |full| (full + 1, id));
            let page = OpenPage::fresh(serial, low, self.spare.take().unwrap_or_default());
            run.replace(index..index, vec![HeapPage::Open(Box::new(page))]);
            return Ok(index);
        };
        if let HeapPage::Stored(stored) = &run.pages[index] {
            run.pages[index] = HeapPage::Open(Box::new(OpenPage::over(serial, stored)?));
        }
        Ok(index)
    }

    /// Disposes of pages that have left their run.
    pub(super) fn retire(&mut self, soup: SoupNumber, pages: Vec<HeapPage>) {
        for page in pages {
            let HeapPage::Open(page) = page else { continue };
            self.open_bytes = self.open_bytes.saturating_sub(page.memory_bytes());
            if Some(page.serial) < self.guarded_serial {
                self.retired.push((soup, page));
            } else if page.stored.is_none() && page.memory_bytes() <= MAX_OPEN_BYTES {
                self.spare = Some(page.arena.recycled());
            }
        }
    }

    /// Removes every page of a soup, without reading any.
    pub(crate) fn clear(&mut self, set: &mut PageSet, soup: SoupNumber) {
        if set.run(soup).pages.is_empty() {
            return;
        }
        self.touched.insert(soup);
        self.released_a_link |= set.run(soup).holding_bytes() > 0;
        set.directory.remove_owner(owner_of(soup));
        let run = std::mem::take(set.run_mut(soup));
        self.retire(soup, run.pages);
    }

    pub(crate) fn has_savepoint(&self) -> bool {
        self.guarded_serial.is_some()
    }

    pub(crate) fn mark(&mut self, set: &PageSet) -> WriterMark {
        let pages = self.touched.iter().flat_map(|&soup| &set.run(soup).pages);
        let open = pages.filter_map(|page| match page {
            HeapPage::Open(page) => Some((page.serial, page.mark())),
            HeapPage::Stored(_) => None,
        });
        let outer_guarded_serial = self.guarded_serial.replace(self.next_serial);
        WriterMark { directory: set.directory.clone(), open: open.collect(), outer_guarded_serial }
    }

    /// Keeps what was done since `mark`.
    pub(crate) fn release(&mut self, mark: &WriterMark) {
        self.guarded_serial = mark.outer_guarded_serial;
        self.retired.retain(|(_, page)| Some(page.serial) < mark.outer_guarded_serial);
    }

    /// Undoes what was done since `mark`.
    pub(crate) fn rewind(&mut self, set: &mut PageSet, mark: &WriterMark) {
        set.set_directory(mark.directory.clone());
        let mut reopened: Vec<_> =
            self.retired.extract_if(.., |(_, page)| mark.open.contains_key(&page.serial)).collect();
        for &soup in &self.touched {
            let run = Run::of(set.directory.pages(owner_of(soup)), set.run(soup));
            for page in std::mem::replace(set.run_mut(soup), run).pages {
                if let HeapPage::Open(page) = page {
                    reopened.push((soup, page));
                }
            }
        }
        self.open_bytes = 0;
        for (soup, mut page) in reopened {
            let Some(&page_mark) = mark.open.get(&page.serial) else { continue };
            page.rewind(page_mark);
            self.open_bytes += page.memory_bytes();
            let run = set.run_mut(soup);
            let end = run.index_of(page.low()).map_or(0, |index| index + 1);
            run.replace(end - page.stored.iter().len()..end, vec![HeapPage::Open(page)]);
        }
        self.release(mark);
    }
}

#[inline]
pub(super) fn open_page(set: &mut PageSet, soup: SoupNumber, index: usize) -> &mut OpenPage {
    match &mut set.run_mut(soup).pages[index] {
        HeapPage::Open(page) => page,
        HeapPage::Stored(_) => unreachable!("the page was opened"),
    }
}
