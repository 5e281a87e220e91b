//! Giving out ids.

use std::collections::BTreeMap;

use super::Engine;
use crate::error::Result;
use crate::heap::NamedSoup;
use crate::model::{Id, Lineage, SoupNumber};

impl Engine<'_> {
    /// The id that `soup` gives out next.
    #[inline]
    pub(crate) fn next_id(&mut self, soup: SoupNumber) -> Result<Id> {
        self.writer.ids.next(self.objects, soup)
    }

    /// The same, once this file has a branch of its own for the id to be in.
    #[inline]
    pub(crate) fn id_to_give_out(&mut self, soup: SoupNumber) -> Result<Id> {
        let id = self.next_id(soup)?;
        let tag = self.tag();
        let copied =
            self.catalog().names().find(soup).filter(|soup| soup.lineage.newest_tag() != tag);
        if let Some(NamedSoup { name, lineage, .. }) = copied {
            let is_first = (soup, id) == (SoupNumber::LOOSE, 1);
            let lineage = if is_first { Lineage::of(tag) } else { lineage.branched(id, tag) };
            self.edit_catalog(soup, |catalog| catalog.set_soup(soup, name, lineage))?;
        }
        Ok(id)
    }

    /// Counts the ids below `next_id` as given out. It must not be less than the soup's next id.
    #[inline]
    pub(crate) fn give_out_ids_below(&mut self, soup: SoupNumber, next_id: Id) {
        self.writer.ids.set_next(soup, next_id);
    }

    /// The same for any `end`.
    pub(crate) fn give_out_ids_up_to(&mut self, soup: SoupNumber, end: Id) -> Result<()> {
        self.id_to_give_out(soup).map(|next_id| self.give_out_ids_below(soup, end.max(next_id)))
    }

    pub(crate) fn take_id(&mut self, soup: SoupNumber) -> Result<Id> {
        self.id_to_give_out(soup).inspect(|id| self.give_out_ids_below(soup, id + 1))
    }

    pub(crate) fn mark_ids(&self) -> BTreeMap<SoupNumber, Id> {
        self.writer.ids.all_next().clone()
    }

    /// Takes back the ids that were given out since `mark`. No reference to one may have got out.
    pub(crate) fn take_back_ids(&mut self, mark: BTreeMap<SoupNumber, Id>) {
        self.writer.ids.take_back(mark);
    }

    /// The same for all that the transaction has given out. Nothing may be written after.
    pub(crate) fn take_back_all_ids(&mut self) {
        self.writer.ids.take_back(BTreeMap::new());
    }
}
