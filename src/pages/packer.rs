//! Collects neighbouring pages into new ones. Taking several is a merge, and making several a split.

use parking_lot::Mutex;
use smolsoup_storage::{NewPage, Page, Pager, Tail};

use super::base::Base;
use super::flush::Room;
use super::layout::owner_of;
use super::rows::{Direction, PageRows};
use super::soup_pages::HeapPage;
use super::table::Table;
use crate::error::Result;
use crate::heap::{Arena, BlockKind, Collector, Fault, WORD_BYTES, Word};
use crate::model::{Id, SoupNumber};

/// A page is split only once it is an eighth past full, so a full one is not split for one change.
pub(super) fn most_bytes(pager: &Pager) -> usize {
    let page_size = pager.page_size() as usize;
    page_size + page_size / 8
}

/// The sizes at which the next pages are cut.
pub(super) struct Cuts {
    /// So many pages at this size, and the rest at `last_bytes`.
    even: (usize, usize),
    last_bytes: usize,
}

impl Cuts {
    pub(super) fn full(pager: &Pager) -> Self {
        Self { even: (0, 0), last_bytes: pager.page_size() as usize }
    }

    /// Shares about `live_bytes` evenly among as few pages as will hold them.
    pub(super) fn even(live_bytes: usize, room: Room) -> Self {
        let eighth = room.page_bytes / 8;
        let parts = live_bytes.div_ceil(room.page_bytes + eighth).max(1);
        Self { even: (parts - 1, live_bytes / parts), last_bytes: room.page_bytes + 2 * eighth }
    }

    #[inline]
    pub(super) fn next_bytes(&self) -> usize {
        if self.even.0 > 0 { self.even.1 } else { self.last_bytes }
    }

    pub(super) fn advance(&mut self) {
        self.even.0 = self.even.0.saturating_sub(1);
    }
}

pub(super) struct Packer<'p> {
    pager: &'p Pager,
    soup: SoupNumber,
    tail: Tail,
    cuts: Cuts,
    pub(super) arena: Arena,
    rows: Vec<(Id, Word)>,
    /// The lowest id of the page that is being filled, once it is known.
    low: Option<Id>,
    next_id: Id,
    written: Vec<Page>,
    lock: Option<&'p Mutex<()>>,
}

impl<'p> Packer<'p> {
    /// A packer for about `live_bytes` that are expected to go on changing.
    pub(super) fn even(
        pager: &'p Pager,
        soup: SoupNumber,
        live_bytes: usize,
        room: Room,
        arena: Arena,
    ) -> Self {
        Self {
            // Removing an entry appends little, so on a full disk these pages can give their room back.
            tail: if room.is_short { Tail::ThirtySecond } else { Tail::Quarter },
            cuts: Cuts::even(live_bytes, room),
            arena,
            ..Self::tight(pager, soup)
        }
    }

    /// A packer that fills each page and leaves it no tail.
    pub(super) fn tight(pager: &'p Pager, soup: SoupNumber) -> Self {
        Self {
            pager,
            soup,
            tail: Tail::None,
            cuts: Cuts::full(pager),
            arena: Arena::default(),
            rows: Vec::new(),
            low: None,
            next_id: 1,
            written: Vec::new(),
            lock: None,
        }
    }

    pub(super) fn with_tail(self, tail: Tail) -> Self {
        Self { tail, ..self }
    }

    /// Holds `lock` while it writes a page. Pages that are written side by side leave gaps.
    pub(super) fn writing_under(self, lock: &'p Mutex<()>) -> Self {
        Self { lock: Some(lock), ..self }
    }

    pub(super) fn pack_all(
        mut self,
        pages: &[HeapPage],
        keeps_layout: bool,
        keeps: impl Fn(Id) -> bool,
        mut progress: impl FnMut(usize),
    ) -> Result<Vec<Page>> {
        if keeps_layout {
            self.cuts.last_bytes = usize::MAX;
        }
        for page in pages {
            // A reader of its own, so that what it decrypts is gone with it.
            let own = match page {
                HeapPage::Stored(stored) if !stored.page.is_verified() => {
                    Some(HeapPage::new(stored.page.reader()))
                }
                _ => None,
            };
            self.add(own.as_ref().unwrap_or(page), keeps_layout, &keeps)?;
            if keeps_layout {
                self.cut(self.next_id)?;
            }
            progress(page.used_bytes());
        }
        self.finish()
    }

    pub(super) fn add(
        &mut self,
        page: &HeapPage,
        keeps_layout: bool,
        keeps: impl Fn(Id) -> bool,
    ) -> Result<()> {
        let readable = page.readable_afresh()?;
        // A page that has been packed comes out as it is.
        let packs = !keeps_layout || readable.space.has_block_of(BlockKind::LAYOUT);
        let new_collector =
            || Collector::of_whole_heap(readable.space).making_shapes(!keeps_layout).packing(packs);
        let mut collector = new_collector();
        let mut rows = PageRows::new(readable, Direction::Forward.start(), Direction::Forward);
        self.low.get_or_insert(page.low());
        let owned = page.low().max(self.rows.last().map_or(0, |(last, _)| last + 1))
            ..readable.table.next_id;
        self.next_id = self.next_id.max(owned.end);
        while let Some((id, place)) = rows.next()? {
            if !owned.contains(&id) {
                return Err(Fault::Malformed.into());
            } else if !keeps(id) {
                continue;
            }
            if !self.rows.is_empty() && self.filled_bytes() >= self.cuts.next_bytes() {
                self.cut(id)?;
                collector.start_another_heap();
            }
            let mark = self.arena.mark();
            let start = self.filled_bytes();
            let mut root = collector.copy(place, &mut self.arena)?;
            let is_oversized =
                !keeps_layout && self.filled_bytes() - start > self.pager.page_size() as usize;
            if is_oversized && !self.rows.is_empty() {
                self.arena.rewind(mark);
                self.cut(id)?;
                collector = new_collector();
                root = collector.copy(place, &mut self.arena)?;
            }
            self.low.get_or_insert(id);
            self.rows.push((id, root));
            if is_oversized {
                // It stays alone, and the even shares that counted it no longer hold.
                self.cuts.even = (1, 0);
            }
        }
        Ok(())
    }

    fn filled_bytes(&self) -> usize {
        self.arena.space().len() + self.rows.len() * WORD_BYTES
    }

    /// Writes the page that is being filled, whose ids are all below `next_id`.
    fn cut(&mut self, next_id: Id) -> Result<()> {
        let Some(low) = self.low.filter(|_| !self.rows.is_empty()) else { return Ok(()) };
        let base_pointer = Base::write(&mut self.arena, &self.rows)?;
        let table = Table { base_pointer, next_id, ..Table::empty(low) };
        let summary = table.seal(&mut self.arena, self.rows.len())?;
        let owner = owner_of(self.soup);
        let body = self.arena.space().tail();
        let tail = self.tail;
        let page = NewPage { owner, low: &low.to_be_bytes(), body, summary, tail };
        let lock = self.lock.map(Mutex::lock);
        self.written.push(self.pager.write_page(page)?);
        drop(lock);
        self.arena = std::mem::take(&mut self.arena).recycled();
        self.rows.clear();
        self.cuts.advance();
        self.low = None;
        Ok(())
    }

    pub(super) fn finish(&mut self) -> Result<Vec<Page>> {
        self.cut(self.next_id)?;
        Ok(std::mem::take(&mut self.written))
    }
}
