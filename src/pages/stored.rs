//! A heap page as it lies in the file.
//!
//! No byte is read before its checksum has passed. The first few reads verify only the chunks that
//! they reach, which keeps opening a store quick. After those the whole page is verified, and
//! reads cost nothing more.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use smolsoup_storage::PageReader;

use super::layout::{Counts, low_id};
use super::prefetch_hints::PrefetchHints;
use super::rows::Readable;
use super::table::Table;
use crate::error::Result;
use crate::heap::{Place, Space, verify_reach};
use crate::model::Id;

const READS_BEFORE_VERIFYING_ALL: u32 = 16;
const READS_BEFORE_HINTS: u32 = 256;

pub(crate) struct StoredPage {
    /// Set once the whole page is verified.
    table: OnceLock<Table>,
    pub(super) space: Space,
    pub(super) page: PageReader,
    /// Set once the page has been read often.
    hints: OnceLock<PrefetchHints>,
    /// Counted only until then.
    reads: AtomicU32,
}

impl StoredPage {
    pub(crate) fn new(page: PageReader) -> Self {
        let space = Space::new(page.unverified_body());
        Self {
            table: OnceLock::new(),
            space,
            page,
            hints: OnceLock::new(),
            reads: AtomicU32::new(0),
        }
    }

    #[inline(always)]
    pub(super) fn get(&self, id: Id) -> Result<Option<Place>> {
        let (Some(table), Some(hints)) = (self.table.get(), self.hints.get()) else {
            return self.get_early(id);
        };
        hints.prefetch(&self.space, id);
        Ok(table.get(&self.space, id)?)
    }

    #[inline]
    pub(super) fn prefetch_slot(&self, id: Id) {
        self.table.get().into_iter().for_each(|table| table.base.prefetch_slot(&self.space, id));
    }

    #[cold]
    fn get_early(&self, id: Id) -> Result<Option<Place>> {
        let reads = self.reads.fetch_add(1, Relaxed);
        // Tried just once, so that the sound entries of a damaged page stay cheap to read.
        if reads == READS_BEFORE_VERIFYING_ALL.max(self.page.reads_worth_the_whole())
            || self.page.is_verified()
        {
            _ = self.readable();
        }
        let Some(table) = self.table.get() else {
            return self.get_checked_by(id, |range| self.verify(range));
        };
        if reads >= READS_BEFORE_HINTS {
            self.hints.get_or_init(|| PrefetchHints::of(&table.base, &self.space));
        }
        Ok(table.get(&self.space, id)?)
    }

    /// Finds an entry, showing `verify` every byte that finding and reading it depend on.
    pub(super) fn get_checked_by(
        &self,
        id: Id,
        mut verify: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<Option<Place>> {
        let table = self.table_checked_by(&mut verify)?;
        let place = table.get_verified(&self.space, id, &mut verify)?;
        place.map_or(Ok(()), |place| verify_reach(&self.space, place.word(), verify))?;
        Ok(place)
    }

    pub(super) fn table_checked_by(
        &self,
        verify: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<Table> {
        Table::read(&self.space, Counts::of(&self.page).1, low_id(&self.page), verify)
    }

    fn verify(&self, range: Range<usize>) -> Result<()> {
        Ok(self.page.verify_scattered(range)?)
    }

    /// Verifies the whole page.
    pub(super) fn readable(&self) -> Result<Readable<'_>> {
        let table = match self.table.get() {
            Some(table) => table,
            None => {
                self.page.verify_all()?;
                let table = self.table_checked_by(|_| Ok(()))?;
                self.table.get_or_init(|| table)
            }
        };
        Ok(Readable { space: &self.space, table, changes: None })
    }

    pub(super) fn next_id(&self) -> Result<Id> {
        match self.table.get() {
            Some(table) => Ok(table.next_id),
            None => Ok(self.table_checked_by(|range| self.verify(range))?.next_id),
        }
    }
}
