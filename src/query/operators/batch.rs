//! What one operator hands to the next.

use crate::engine::{Objects, Soup};
use crate::error::{Error, Result};
use crate::model::Id;
use crate::pages::Row;

/// Some entries of one soup, in order. They stay ids until something has to read them.
#[derive(Default)]
pub(in crate::query) struct Batch<'o> {
    /// At most one of these two has anything.
    ids: Vec<Id>,
    rows: Vec<Row<'o>>,
}

impl<'o> Batch<'o> {
    #[inline]
    pub(in crate::query) fn len(&self) -> usize {
        self.ids.len() + self.rows.len()
    }

    #[inline]
    pub(in crate::query) fn ids_mut(&mut self) -> &mut Vec<Id> {
        self.ids.extend(self.rows.drain(..).map(|row| row.id));
        &mut self.ids
    }

    /// Reads the entries that have not been read yet.
    #[inline]
    pub(in crate::query) fn rows_mut(
        &mut self,
        objects: &'o Objects,
        soup: Soup,
    ) -> Result<&mut Vec<Row<'o>>> {
        objects.prefetch_slots(self.ids.iter().map(|&id| (soup.number(), id)));
        self.rows.reserve(self.ids.len());
        for id in self.ids.drain(..) {
            // Only an index can name an entry that is not there.
            let lacking =
                || Error::Malformed { place: Some(format!("an index of {:?}", soup.name())) };
            self.rows.push(objects.row((soup.number(), id))?.ok_or_else(lacking)?);
        }
        Ok(&mut self.rows)
    }

    /// The rows that have been read.
    #[inline]
    pub(in crate::query) fn rows(&self) -> &[Row<'o>] {
        &self.rows
    }

    #[inline]
    pub(in crate::query) fn id_at(&self, place: usize) -> Id {
        self.ids.get(place).copied().unwrap_or_else(|| self.rows[place].id)
    }

    pub(super) fn for_each_id(&self, visit: impl FnMut(Id)) {
        self.ids.iter().copied().chain(self.rows.iter().map(|row| row.id)).for_each(visit);
    }

    pub(super) fn retain(&mut self, keeps: impl Fn(Id) -> bool) {
        self.ids.retain(|&id| keeps(id));
        self.rows.retain(|row| keeps(row.id));
    }

    /// Drops the first `count`, or all that there are, and gives how many that was.
    pub(in crate::query) fn drop_first(&mut self, count: u64) -> u64 {
        let count = count.min(self.len() as u64) as usize;
        self.ids.drain(..count.min(self.ids.len()));
        self.rows.drain(..count.min(self.rows.len()));
        count as u64
    }

    pub(in crate::query) fn truncate(&mut self, len: u64) {
        let len = len.min(self.len() as u64) as usize;
        self.ids.truncate(len);
        self.rows.truncate(len);
    }
}
