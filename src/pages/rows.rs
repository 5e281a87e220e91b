//! Walking one page's entries in order of id.
//!
//! Three layers can hold an id, and the newest wins: the open transaction's changes, the trie, and
//! the base table.

use super::base::Stretch;
use super::changes::TableChanges;
use super::table::Table;
use crate::heap::{Fault, Place, Space, Word};
use crate::model::Id;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Forward,
    Backward,
}

impl Direction {
    /// The id that a walk of everything starts at.
    pub(crate) fn start(self) -> Id {
        if self == Self::Forward { 0 } else { Id::MAX }
    }

    pub(crate) fn opposite(self) -> Self {
        if self == Self::Forward { Self::Backward } else { Self::Forward }
    }

    #[inline(always)]
    pub(crate) fn step(self, id: Id) -> Option<Id> {
        if self == Self::Forward { id.checked_add(1) } else { id.checked_sub(1) }
    }

    /// Whether a walk meets `a` before `b`.
    #[inline(always)]
    pub(crate) fn is_before<T: Ord>(self, a: T, b: T) -> bool {
        if self == Self::Forward { a < b } else { a > b }
    }

    /// How far from `id` the `changes`, which come in this direction, are removals with no gap.
    pub(super) fn last_removed(self, id: Id, changes: impl Iterator<Item = (Id, Word)>) -> Id {
        let mut last = id;
        for (next, word) in changes.skip_while(|&(next, _)| next == id) {
            if Some(next) != self.step(last) || word != Word::ABSENT {
                break;
            }
            last = next;
        }
        last
    }

    pub(super) fn nearest_bit(self, bits: u64) -> Option<u32> {
        let highest = bits.checked_ilog2()?;
        Some(if self == Self::Forward { bits.trailing_zeros() } else { highest })
    }
}

/// A page whose bytes are all verified.
#[derive(Clone, Copy)]
pub(super) struct Readable<'p> {
    pub(super) space: &'p Space,
    pub(super) table: &'p Table,
    pub(super) changes: Option<&'p TableChanges>,
}

#[derive(Clone)]
pub(super) struct PageRows<'p> {
    pub(super) page: Readable<'p>,
    direction: Direction,
    from: Option<Id>,
    /// The next change over the base table, once it has been looked for.
    change: Option<Option<(Id, Place)>>,
    /// Each row takes a word or a change. More than that means a malformed trie.
    changes_left: usize,
    /// The slots of a flat table that lie between the last row and the next change.
    stretch: Stretch<'p>,
}

impl<'p> PageRows<'p> {
    pub(super) fn new(page: Readable<'p>, from: Id, direction: Direction) -> Self {
        let changes_left = page.space.len() + page.changes.map_or(0, TableChanges::len) + 1;
        Self {
            page,
            direction,
            from: Some(from),
            change: None,
            changes_left,
            stretch: Stretch::default(),
        }
    }

    /// The next row, if the stretch of slots that it is in has that.
    #[inline(always)]
    pub(super) fn next_nearby(&mut self) -> Option<(Id, Place)> {
        self.stretch.prefetch_ahead();
        self.stretch.find(|(_, place)| place.word() != Word::ABSENT)
    }

    /// Up to `most` such rows.
    #[inline(always)]
    pub(super) fn take_nearby(
        &mut self,
        most: usize,
    ) -> impl Iterator<Item = (Id, Place)> + use<'p> {
        self.stretch.split_off(most).filter(|(_, place)| place.word() != Word::ABSENT)
    }

    #[inline(always)]
    pub(super) fn next(&mut self) -> Result<Option<(Id, Place)>, Fault> {
        loop {
            let row = match self.stretch.next() {
                Some(row) => Some(row),
                None => self.seek()?,
            };
            if row.is_none_or(|(_, place)| place.word() != Word::ABSENT) {
                return Ok(row);
            }
        }
    }

    /// The next row, which may be absent.
    #[inline(never)]
    fn seek(&mut self) -> Result<Option<(Id, Place)>, Fault> {
        if let Some(from) = self.from {
            let change = match self.change {
                Some(change) => change,
                None => self.seek_change(from)?,
            };
            let row =
                match (self.page.table.base.seek(self.page.space, from, self.direction), change) {
                    (Some(row), _) if self.direction.is_before(row.0, from) => {
                        return Err(Fault::Malformed);
                    }
                    (Some(row), None) => row,
                    (Some(row), Some(change)) if self.direction.is_before(row.0, change.0) => row,
                    (_, Some(change)) => {
                        self.change = None;
                        let (id, place) = change;
                        (
                            if place.word() == Word::ABSENT {
                                self.last_removed_after(id)?
                            } else {
                                id
                            },
                            place,
                        )
                    }
                    (None, None) => return Ok(None),
                };
            self.from = self.direction.step(row.0);
            if let (Direction::Forward, Some(from), Some(change)) =
                (self.direction, self.from, self.change)
            {
                let end = change.map_or(Id::MAX, |(id, _)| id);
                self.stretch = self.page.table.base.stretch(self.page.space, from..end);
                self.from = Some(from + self.stretch.len() as Id);
            }
            return Ok(Some(row));
        }
        Ok(None)
    }

    /// Passes over a run of removed ids quickly, since a queue's front is one long run.
    fn last_removed_after(&self, id: Id) -> Result<Id, Fault> {
        let Readable { space, table, changes } = self.page;
        let next_pending = changes.and_then(|changes| changes.seek(id, self.direction));
        if let Some(changes) = changes.filter(|_| next_pending.is_some_and(|(next, _)| next == id))
        {
            return Ok(changes.last_removed_after(id, self.direction));
        }
        let last = table.trie.last_removed_after(space, id, self.direction)?;
        let is_overridden =
            next_pending.is_some_and(|(next, _)| !self.direction.is_before(last, next));
        Ok(if is_overridden { id } else { last })
    }

    fn seek_change(&mut self, from: Id) -> Result<Option<(Id, Place)>, Fault> {
        self.changes_left = self.changes_left.checked_sub(1).ok_or(Fault::Malformed)?;
        let committed = self.page.table.trie.seek(self.page.space, from, self.direction)?;
        let pending = self.page.changes.and_then(|changes| changes.seek(from, self.direction));
        let change = match (committed, pending) {
            (Some(older), Some((id, _))) if self.direction.is_before(older.0, id) => committed,
            (_, Some((id, word))) => Some((id, word.into())),
            (_, None) => committed,
        };
        Ok(*self.change.insert(change))
    }
}
