//! A heap page that a transaction is changing: the stored bytes, a tail in memory, and the new
//! value of each changed id.

use std::sync::Arc;

use smolsoup_storage::Summary;

use super::base::Base;
use super::changes::TableChanges;
use super::layout::Counts;
use super::rows::Readable;
use super::stored::StoredPage;
use super::table::{SEAL_BYTES, Table};
use crate::error::Result;
use crate::heap::{
    Arena, ArenaMark, Fault, MAX_ENTRY_BYTES, Place, Tally, WORD_BYTES, Word, footprint,
};
use crate::model::Id;

/// What a write makes of an object. The writer has already discarded the parts that it replaced.
#[derive(Clone, Copy)]
pub(crate) enum Outcome {
    Unchanged,
    Root(Word),
    Removed,
}

/// About what the undo log takes for each change, with its room to grow.
const CHANGE_MEMORY_BYTES: usize = 32;

pub(super) struct OpenPage {
    /// Counts up as a transaction opens pages.
    pub(super) serial: u64,
    /// `None` for a page that is not in the file yet.
    pub(super) stored: Option<Arc<StoredPage>>,
    pub(super) arena: Arena,
    pub(super) table: Table,
    /// A removed id has an absent word.
    changes: TableChanges,
    /// Each change's id, and what `changes` held for it before.
    undo_log: Vec<(Id, Option<Word>)>,
    entries: usize,
    before_last_change: PageMark,
}

/// A moment that an open page can go back to.
#[derive(Clone, Copy)]
pub(super) struct PageMark {
    arena: ArenaMark,
    changes: usize,
    entries: usize,
    next_id: Id,
}

impl OpenPage {
    pub(super) fn fresh(serial: u64, low: Id, arena: Arena) -> Self {
        let changes = Default::default();
        Self {
            before_last_change: PageMark {
                arena: arena.mark(),
                changes: 0,
                entries: 0,
                next_id: low,
            },
            serial,
            stored: None,
            arena,
            table: Table::empty(low),
            changes,
            undo_log: Default::default(),
            entries: 0,
        }
    }

    pub(super) fn over(serial: u64, stored: &Arc<StoredPage>) -> Result<Self> {
        let table = *stored.readable()?.table;
        let (Counts { entries, dead_bytes, holding_links }, _) = Counts::of(&stored.page);
        let tally = Tally { dead_bytes, holding_links, released_links: 0 };
        let arena = Arena::over(stored.verified_space()?, table.interned, tally);
        Ok(Self { stored: Some(stored.clone()), table, entries, ..Self::fresh(serial, 0, arena) })
    }

    pub(super) fn low(&self) -> Id {
        self.table.trie.low
    }

    pub(super) fn counts(&self) -> Counts {
        let Tally { dead_bytes, holding_links, .. } = self.arena.tally;
        Counts { entries: self.entries, dead_bytes, holding_links }
    }

    /// The size of the body, with a table slot for each change.
    #[inline]
    pub(super) fn used_bytes(&self) -> usize {
        self.arena.space().len() + self.changes.len() * WORD_BYTES
    }

    #[inline]
    pub(super) fn memory_bytes(&self) -> usize {
        self.arena.memory_bytes()
            + self.changes.memory_bytes()
            + self.undo_log.len() * CHANGE_MEMORY_BYTES
    }

    pub(super) fn is_changed(&self) -> bool {
        self.changes.len() > 0
    }

    pub(super) fn readable(&self) -> Readable<'_> {
        Readable { space: self.arena.space(), table: &self.table, changes: Some(&self.changes) }
    }

    #[inline]
    pub(super) fn get(&self, id: Id) -> Result<Option<Place>, Fault> {
        match self.changes.get(id) {
            Some(word) => Ok((word != Word::ABSENT).then(|| word.into())),
            None => self.table.get(self.arena.space(), id),
        }
    }

    /// Gives a value to an id that has none.
    #[inline]
    pub(super) fn insert(&mut self, id: Id, root: Word) {
        self.entries += 1;
        self.table.next_id = self.table.next_id.max(id + 1);
        self.record(id, root);
    }

    #[inline]
    pub(super) fn update(&mut self, id: Id, root: Word) -> Result<(), Fault> {
        let space = self.arena.space();
        if space.len() > MAX_ENTRY_BYTES && footprint(space, root.into())?.bytes > MAX_ENTRY_BYTES {
            return Err(Fault::TooLarge);
        }
        self.record(id, root);
        Ok(())
    }

    pub(super) fn remove(&mut self, id: Id) -> Result<(), Fault> {
        self.arena.tally.dead_bytes += 2 * WORD_BYTES;
        self.entries = self.entries.checked_sub(1).ok_or(Fault::Malformed)?;
        self.record(id, Word::ABSENT);
        Ok(())
    }

    #[inline]
    fn record(&mut self, id: Id, word: Word) {
        self.undo_log.push((id, self.changes.set(id, word)));
    }

    #[inline]
    pub(super) fn mark(&self) -> PageMark {
        PageMark {
            arena: self.arena.mark(),
            changes: self.undo_log.len(),
            entries: self.entries,
            next_id: self.table.next_id,
        }
    }

    /// Notes the moment that [`undo_last_change`](Self::undo_last_change) goes back to.
    #[inline]
    pub(super) fn start_change(&mut self) {
        self.before_last_change = self.mark();
    }

    pub(super) fn undo_last_change(&mut self) {
        self.rewind(self.before_last_change);
    }

    /// For when no mark is held. Gives the memory that this frees.
    #[inline]
    pub(super) fn forget_undo_log(&mut self) -> usize {
        self.undo_log.drain(..).len() * CHANGE_MEMORY_BYTES
    }

    pub(super) fn rewind(&mut self, mark: PageMark) {
        for (id, before) in self.undo_log.drain(mark.changes..).rev() {
            match before {
                Some(word) => _ = self.changes.set(id, word),
                None => self.changes.forget(id),
            }
        }
        self.entries = mark.entries;
        self.table.next_id = mark.next_id;
        self.arena.rewind(mark.arena);
    }

    /// Adds the changes to the table, so that the tail is ready for the file.
    pub(super) fn seal(&mut self) -> Result<Summary, Fault> {
        let mut rows = self.changes.in_order();
        let mut table = self.table;
        if self.stored.is_some() {
            table.trie = table.trie.with(&mut self.arena, &rows)?;
            self.arena.tally.dead_bytes += SEAL_BYTES;
        } else {
            rows.retain(|&(_, word)| word != Word::ABSENT);
            table.base_pointer = Base::write(&mut self.arena, &rows)?;
        }
        table.seal(&mut self.arena, self.entries)
    }
}
