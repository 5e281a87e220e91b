//! The heap pages of one soup, in order of id.

use std::sync::Arc;

use smolsoup_storage::{Page, PageReader};

use super::layout::{Counts, low_id};
use super::lows::Lows;
use super::open::OpenPage;
use super::prefetch;
use super::rows::{Direction, PageRows, Readable};
use super::stored::StoredPage;
use crate::error::Result;
use crate::heap::{Link, Offset, Place, Scope, Space, Value, for_each_link};
use crate::model::Id;

/// A page that is in the file, or one that the transaction is changing.
#[derive(Clone)]
pub(super) enum HeapPage {
    Stored(Arc<StoredPage>),
    /// Shared only with a walk that is under way, which no write can interrupt.
    Open(Arc<OpenPage>),
}

impl HeapPage {
    pub(super) fn new(page: PageReader) -> Self {
        Self::Stored(Arc::new(StoredPage::new(page)))
    }

    pub(super) fn low(&self) -> Id {
        match self {
            Self::Stored(stored) => low_id(&stored.page),
            Self::Open(open) => open.low(),
        }
    }

    /// What the file has of this page.
    pub(super) fn stored(&self) -> Option<&Arc<StoredPage>> {
        match self {
            Self::Stored(stored) => Some(stored),
            Self::Open(open) => open.stored.as_ref(),
        }
    }

    #[inline]
    pub(super) fn counts(&self) -> Counts {
        match self {
            Self::Stored(stored) => Counts::of(&stored.page).0,
            Self::Open(open) => open.counts(),
        }
    }

    #[inline]
    pub(super) fn used_bytes(&self) -> usize {
        match self {
            Self::Stored(stored) => stored.page.body_len(),
            Self::Open(open) => open.used_bytes(),
        }
    }

    /// An estimate.
    #[inline]
    pub(super) fn live_bytes(&self) -> usize {
        self.used_bytes().saturating_sub(self.counts().dead_bytes)
    }

    pub(super) fn readable(&self) -> Result<Readable<'_>> {
        match self {
            Self::Stored(stored) => stored.readable(),
            Self::Open(open) => Ok(open.readable()),
        }
    }

    /// The same for a copy, which must not give a fresh checksum to bytes that were damaged since they were read.
    pub(super) fn readable_afresh(&self) -> Result<Readable<'_>> {
        if let Some(stored) = self.stored() {
            stored.page.verify_afresh()?;
        }
        if let Self::Open(open) = self {
            open.arena.originals.verify()?;
        }
        self.readable()
    }
}

/// An entry, found.
#[derive(Clone, Copy)]
pub(crate) struct Row<'p> {
    pub(crate) id: Id,
    pub(crate) space: &'p Space,
    pub(crate) place: Place,
}

impl<'p> Row<'p> {
    /// Starts to load the row that a walk of `rows` will come to a while after the one `at`.
    #[inline]
    pub(crate) fn prefetch_ahead(rows: &[Self], at: usize) {
        if let Some(later) = rows.get(at + prefetch::ROWS_AHEAD) {
            let offset = later.place.word().target().unwrap_or_default();
            prefetch::block(later.space.frozen().as_ptr().wrapping_add(offset.index()));
        }
    }

    /// Its value, with no catalog to name what it refers to.
    pub(crate) fn nameless_value(&self) -> Value<'p> {
        Scope::nameless(self.space).at(self.place)
    }

    #[inline]
    pub(crate) fn for_each_link(&self, visit: impl FnMut(Link)) -> Result<()> {
        Ok(for_each_link(self.space, self.place, visit)?)
    }
}

#[derive(Clone, Default)]
pub(crate) struct SoupPages {
    pub(super) lows: Lows,
    pub(super) pages: Vec<HeapPage>,
}

impl SoupPages {
    pub(super) const EMPTY: Self = Self { lows: Lows::NONE, pages: Vec::new() };

    /// `pages`, with what `previous` has learnt about those that it has too.
    pub(super) fn of(pages: &[Page], previous: &Self) -> Self {
        let lows: Vec<_> = pages.iter().map(low_id).collect();
        let mut known = previous.lows.all().iter().zip(&previous.pages).peekable();
        let pages = pages.iter().zip(&lows).map(|(page, low)| {
            while known.next_if(|(other, _)| *other < low).is_some() {}
            let stored = known.peek().and_then(|(_, known)| known.stored());
            match stored {
                Some(stored) if stored.page.same(page) => HeapPage::Stored(stored.clone()),
                _ => HeapPage::new(page.reader_beside(stored.map(|stored| &stored.page))),
            }
        });
        Self { pages: pages.collect(), lows: Lows::new(lows) }
    }

    /// Puts `pages` in the place of those at `range`, and gives those back.
    pub(super) fn replace(
        &mut self,
        range: std::ops::Range<usize>,
        pages: Vec<HeapPage>,
    ) -> Vec<HeapPage> {
        self.lows.replace(range.clone(), pages.iter().map(HeapPage::low));
        self.pages.splice(range, pages).collect()
    }

    #[inline]
    pub(super) fn open_page(&mut self, index: usize) -> &mut OpenPage {
        match &mut self.pages[index] {
            HeapPage::Open(page) => Arc::get_mut(page).expect("no walk outlasts a write"),
            HeapPage::Stored(_) => unreachable!("the page was opened"),
        }
    }

    /// The memory that its open pages take.
    pub(super) fn open_bytes(&self) -> usize {
        let bytes =
            |page: &HeapPage| if let HeapPage::Open(page) = page { page.memory_bytes() } else { 0 };
        self.pages.iter().map(bytes).sum()
    }

    /// The page that owns `id`.
    #[inline]
    pub(super) fn index_of(&self, id: Id) -> Option<usize> {
        self.lows.index_of(id)
    }

    /// The usual case of [`get`](Self::get), which has no error to carry, with the entry's likely layout.
    /// `None` means only that `get` has to be asked.
    #[inline(always)]
    pub(crate) fn get_quickly(&self, id: Id) -> Option<(Row<'_>, Offset)> {
        let HeapPage::Stored(stored) = self.pages.get(self.index_of(id)?)? else { return None };
        let (space, place, layout) = stored.get_quickly(id)?;
        prefetch::entry(space, place);
        Some((Row { id, space, place }, layout))
    }

    #[inline]
    pub(crate) fn get(&self, id: Id) -> Result<Option<Row<'_>>> {
        let (space, place) = match self.index_of(id).and_then(|index| self.pages.get(index)) {
            None => return Ok(None),
            Some(HeapPage::Stored(stored)) => stored.get(id)?,
            Some(HeapPage::Open(open)) => (open.arena.space(), open.get(id)?),
        };
        Ok(place.inspect(|&place| prefetch::entry(space, place)).map(|place| Row {
            id,
            space,
            place,
        }))
    }

    /// Starts to load what [`get`](Self::get) reads first.
    #[inline]
    pub(crate) fn prefetch_slot(&self, id: Id) {
        if let Some(HeapPage::Stored(stored)) =
            self.index_of(id).and_then(|index| self.pages.get(index))
        {
            stored.prefetch_slot(id);
        }
    }

    pub(crate) fn entry_count(&self) -> u64 {
        self.pages.iter().map(|page| page.counts().entries as u64).sum()
    }

    /// An estimate.
    pub(crate) fn live_bytes(&self) -> u64 {
        self.pages.iter().map(|page| page.live_bytes() as u64).sum()
    }

    /// The same, for the pages that keep a loose object alive.
    pub(crate) fn holding_bytes(&self) -> u64 {
        let holding = self.pages.iter().filter(|page| page.counts().holding_links > 0);
        holding.map(|page| page.live_bytes().max(1) as u64).sum()
    }

    /// Whether a page keeps a loose object alive, or is open and so may come to.
    pub(super) fn may_hold(&self) -> bool {
        self.pages
            .iter()
            .any(|own| matches!(own, HeapPage::Open(_)) || own.counts().holding_links > 0)
    }

    /// Above every id that these pages have held.
    pub(crate) fn next_id(&self) -> Result<Id> {
        match self.pages.last() {
            None => Ok(1),
            Some(HeapPage::Stored(stored)) => stored.next_id(),
            Some(HeapPage::Open(open)) => Ok(open.table.next_id),
        }
    }

    /// Splits the pages evenly into at most so many parts, and gives the id at which each starts.
    pub(crate) fn starts_of_parts(&self, most: usize) -> Vec<Id> {
        let lows = self.lows.all();
        let parts = most.min(self.pages.len());
        [0].into_iter().chain((1..parts).map(|part| lows[lows.len() * part / parts])).collect()
    }

    /// The entries from `from` to `to`, both included.
    pub(crate) fn rows_between(&self, from: Id, to: Id, direction: Direction) -> SoupRows<'_> {
        let (low, high) = if direction == Direction::Forward { (from, to) } else { (to, from) };
        let end = self.index_of(high).map_or(0, |last| last + 1);
        let pages = self.pages.get(self.index_of(low).unwrap_or(0)..end).unwrap_or_default();
        SoupRows { pages: pages.iter(), rows: None, from, direction, only_holding: false }
    }
}

/// Walks a soup. A page that cannot be read gives one error, and the walk goes on after it. The
/// last page is walked to its end, so the caller stops at its own bound.
#[derive(Clone)]
pub(crate) struct SoupRows<'p> {
    pages: std::slice::Iter<'p, HeapPage>,
    rows: Option<PageRows<'p>>,
    from: Id,
    direction: Direction,
    only_holding: bool,
}

impl<'p> SoupRows<'p> {
    /// Passes over the pages that keep no loose object alive.
    pub(crate) fn only_holding(self) -> Self {
        Self { only_holding: true, ..self }
    }

    /// The next row, if it is in the next slot of a table. That cannot fail, and so is much quicker.
    #[inline(always)]
    pub(crate) fn next_nearby(&mut self) -> Option<Row<'p>> {
        let rows = self.rows.as_mut()?;
        rows.next_nearby().map(|(id, place)| Row { id, space: rows.page.space, place })
    }

    /// Takes the next row into `batch`, and then up to `len` in all from the same page.
    pub(crate) fn fill(&mut self, batch: &mut Vec<Row<'p>>, len: usize) -> Result<()> {
        let Some(first) = self.next().transpose()? else { return Ok(()) };
        let rows = self.rows.as_mut().expect("a row has its page");
        let row = |(id, place)| Row { id, place, ..first };
        batch.push(first);
        while batch.len() < len {
            batch.extend(rows.take_nearby(len - batch.len()).map(row));
            if batch.len() < len {
                let Some(next) = rows.next()? else { break };
                batch.push(row(next));
            }
        }
        Ok(())
    }

    #[cold]
    fn next_page(&mut self) -> Option<Result<()>> {
        let is_wanted = |page: &&HeapPage| !self.only_holding || page.counts().holding_links > 0;
        self.rows = None;
        let page = match self.direction {
            Direction::Forward => self.pages.find(is_wanted),
            Direction::Backward => self.pages.rfind(is_wanted),
        };
        Some(
            page?
                .readable()
                .map(|page| self.rows = Some(PageRows::new(page, self.from, self.direction))),
        )
    }
}

impl<'p> Iterator for SoupRows<'p> {
    type Item = Result<Row<'p>>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(rows) = &mut self.rows {
                match rows.next() {
                    Ok(Some((id, place))) => {
                        return Some(Ok(Row { id, space: rows.page.space, place }));
                    }
                    Ok(None) => {}
                    Err(fault) => {
                        self.rows = None;
                        return Some(Err(fault.into()));
                    }
                }
            }
            if let Err(error) = self.next_page()? {
                return Some(Err(error));
            }
        }
    }
}
