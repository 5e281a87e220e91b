//! A heap page as it lies in the file.
//!
//! No byte is read before its checksum has passed. The first few reads verify only the subchunks that
//! they reach, which keeps opening a store quick. After those the whole page is verified, and
//! reads cost nothing more.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use smolsoup_storage::{CHUNK_BYTES, PageReader, SUBCHUNK_BYTES};

use super::body::{unverified_space, verified_space};
use super::layout::{Counts, low_id};
use super::prefetch_hints::PrefetchHints;
use super::rows::Readable;
use super::table::Table;
use crate::error::Result;
use crate::heap::{Offset, Place, Space, WORD_BYTES, verify_reach};
use crate::model::Id;

const READS_BEFORE_VERIFYING_ALL: u32 = 16;
const READS_BEFORE_HINTS: u32 = 256;
/// A disk gives this much in the time of two small reads.
const MAX_FETCHED_TABLE_BYTES: usize = 256 << 10;

pub(crate) struct StoredPage {
    /// Set once the whole page is verified.
    whole: OnceLock<Whole>,
    /// Until then, for what has been verified in part.
    pub(super) unverified: Space,
    pub(super) page: PageReader,
    /// Set once the page has been read often.
    hints: OnceLock<PrefetchHints>,
    /// Counted only until then.
    reads: AtomicU32,
}

struct Whole {
    table: Table,
    space: Space,
}

impl StoredPage {
    pub(crate) fn new(page: PageReader) -> Self {
        Self {
            whole: OnceLock::new(),
            unverified: unverified_space(&page),
            page,
            hints: OnceLock::new(),
            reads: AtomicU32::new(0),
        }
    }

    /// The value of `id` if it has one, and the heap in which to read it.
    #[inline]
    pub(super) fn get(&self, id: Id) -> Result<(&Space, Option<Place>)> {
        match self.whole.get().filter(|_| self.hints.get().is_some()) {
            Some(Whole { table, space }) => Ok((space, table.get(space, id)?)),
            None => self.get_early(id),
        }
    }

    /// The same for an entry that is there, in a page that has been read often, with its likely layout.
    /// `None` means only that `get` has to be asked.
    #[inline(always)]
    pub(super) fn get_quickly(&self, id: Id) -> Option<(&Space, Place, Offset)> {
        let hints = self.hints.get()?;
        let Whole { table, space } = self.whole.get()?;
        let layout = hints.prefetch(space, id);
        Some((space, table.get(space, id).ok()??, layout))
    }

    #[inline]
    pub(super) fn prefetch_slot(&self, id: Id) {
        if let Some(Whole { table, space }) = self.whole.get() {
            table.base.prefetch_slot(space, id);
        }
    }

    #[cold]
    fn get_early(&self, id: Id) -> Result<(&Space, Option<Place>)> {
        let reads = self.reads.fetch_add(1, Relaxed);
        if reads == 0 {
            self.fetch_common_parts();
        }
        // Tried just once, so that the sound entries of a damaged page stay cheap to read.
        if reads == READS_BEFORE_VERIFYING_ALL.max(self.page.reads_worth_the_whole())
            || self.page.is_verified()
        {
            _ = self.readable();
        }
        let Some(Whole { table, space }) = self.whole.get() else {
            let place = self.get_checked_by(id, |range| self.verify(range))?;
            // An entry that fills its page is much quicker to walk in one piece.
            let whole = self.page.is_verified().then(|| self.readable()).and_then(Result::ok);
            return Ok((whole.map_or(&self.unverified, |whole| whole.space), place));
        };
        if reads >= READS_BEFORE_HINTS {
            self.hints.get_or_init(|| PrefetchHints::of(&table.base, space));
        }
        Ok((space, table.get(space, id)?))
    }

    /// Each read needs the table, which a collection leaves at the page's end, and the shapes and layouts at its start.
    fn fetch_common_parts(&self) {
        let table_bytes =
            (Counts::of(&self.page).0.entries * WORD_BYTES).min(MAX_FETCHED_TABLE_BYTES);
        let end = self.page.body_len();
        let table = end.saturating_sub(table_bytes + SUBCHUNK_BYTES)..end;
        self.page.expect_scattered_reads([table, 0..CHUNK_BYTES]);
    }

    /// Finds an entry, showing `verify` every byte that finding and reading it depend on.
    pub(super) fn get_checked_by(
        &self,
        id: Id,
        mut verify: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<Option<Place>> {
        let table = self.table_checked_by(&mut verify)?;
        let place = table.get_verified(&self.unverified, id, &mut verify)?;
        place.map_or(Ok(()), |place| verify_reach(&self.unverified, place, verify))?;
        Ok(place)
    }

    pub(super) fn table_checked_by(
        &self,
        verify: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<Table> {
        Table::read(&self.unverified, Counts::of(&self.page).1, low_id(&self.page), verify)
    }

    fn verify(&self, range: Range<usize>) -> Result<()> {
        Ok(self.page.verify_scattered(range)?)
    }

    /// Verifies the whole page.
    pub(super) fn readable(&self) -> Result<Readable<'_>> {
        let Whole { table, space } = match self.whole.get() {
            Some(whole) => whole,
            None => {
                let space = self.verified_space()?;
                let table = self.table_checked_by(|_| Ok(()))?;
                self.whole.get_or_init(|| Whole { table, space })
            }
        };
        Ok(Readable { space, table, changes: None })
    }

    pub(super) fn verified_space(&self) -> Result<Space> {
        verified_space(&self.page, &self.unverified)
    }

    pub(super) fn next_id(&self) -> Result<Id> {
        match self.whole.get() {
            Some(whole) => Ok(whole.table.next_id),
            None => Ok(self.table_checked_by(|range| self.verify(range))?.next_id),
        }
    }
}
