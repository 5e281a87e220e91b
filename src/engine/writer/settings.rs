//! The writes to the catalog. Its records are objects too, and go by the one write path.

use std::sync::Arc;

use serde::Serialize;

use super::Engine;
use crate::engine::catalog::{CATALOG, Catalog, GcDebt, Settings, times_of};
use crate::engine::change::Touched;
use crate::engine::collection::{Collection, MARK_SOUPS};
use crate::engine::edit::{Edit, Put, Remove};
use crate::engine::ledger::{LEDGER_RECORD, Ledger};
use crate::engine::record::record_of;
use crate::error::{Error, Result};
use crate::heap::{NamedSoup, Serialized};
use crate::model::{Id, Lineage, NameId, ObjectId, SoupNumber, check_soup_name};
use crate::schema::Description;

/// A soup that can be brought back under its number, so that its handles and references are good again.
#[derive(Clone, Copy)]
pub(crate) struct ReturningSoup {
    pub(crate) named: NamedSoup,
    /// Above every id that it has given out.
    pub(crate) next_id: Id,
}

impl Engine<'_> {
    /// Changes what the catalog says of `soup`, in memory and in its record alike.
    pub(crate) fn edit_catalog(
        &mut self,
        soup: SoupNumber,
        edit: impl FnOnce(&mut Catalog),
    ) -> Result<()> {
        let mut catalog = self.catalog().clone();
        edit(&mut catalog);
        let object = (CATALOG, Catalog::record_id(soup));
        match record_of(&catalog, soup) {
            Some(record) => {
                self.write_object(object, Put(Serialized(&record)), &mut Touched::Whole)
            }
            None => self.write_object(object, Remove, &mut Touched::Whole),
        }?;
        self.objects.set_catalog(Arc::new(catalog));
        Ok(())
    }

    pub(crate) fn edit_settings(
        &mut self,
        soup: SoupNumber,
        edit: impl FnOnce(&mut Settings),
    ) -> Result<()> {
        self.edit_catalog(soup, |catalog| catalog.edit(soup, edit))
    }

    pub(crate) fn create_soup(&mut self, name: &str) -> Result<SoupNumber> {
        let name = self.unused_name(name)?;
        let is_it =
            |own: &&ReturningSoup| own.named.name == name && !self.catalog().has(own.named.number);
        if let Some(&soup) = self.writer.returning.iter().find(is_it) {
            return self.bring_back_soup(soup).map(|()| soup.named.number);
        }
        let lineage = Lineage::of(self.tag());
        self.note_addition();
        let soup = Catalog::soup_of_record(self.take_id(CATALOG)?).ok_or(Error::TooManySoups)?;
        self.edit_catalog(soup, |catalog| catalog.set_soup(soup, name, lineage))?;
        self.writer.ids.note_made(name, soup);
        Ok(soup)
    }

    /// Until the next call, [`create_soup`](Self::create_soup) brings back the first of these that has the name.
    pub(crate) fn expect_soups(&mut self, returning: Vec<ReturningSoup>) {
        self.writer.returning = returning;
    }

    /// Where the first expected soup with this name is in that list.
    pub(crate) fn rank_among_expected(&self, name: &str) -> Option<usize> {
        self.writer.returning.iter().position(|own| own.named.name.text() == Some(name))
    }

    /// It comes back empty, with no settings.
    pub(crate) fn bring_back_soup(&mut self, soup: ReturningSoup) -> Result<()> {
        let NamedSoup { number, name, lineage } = soup.named;
        self.note_addition();
        self.edit_catalog(number, |catalog| {
            catalog.set_soup(number, name, lineage);
            catalog.edit(number, |settings| settings.is_linked_from_loose = true);
        })?;
        let next_id = self.next_id(number)?.max(soup.next_id);
        self.give_out_ids_below(number, next_id);
        Ok(())
    }

    /// Writes one of the store's own records, which holds no link and which nothing else need learn of.
    pub(crate) fn write_ledger(&mut self, object: ObjectId, record: &impl Serialize) -> Result<()> {
        self.write_object(object, Put(Serialized(record)), &mut Touched::Whole).map(drop)
    }

    pub(crate) fn edit_ledger(&mut self, edit: impl FnOnce(&mut Ledger)) -> Result<()> {
        let old = self.ledger()?;
        let mut new = old.clone();
        edit(&mut new);
        if new == old { Ok(()) } else { self.write_ledger(LEDGER_RECORD, &new) }
    }

    pub(crate) fn rename_soup(&mut self, old: NamedSoup, name: &str) -> Result<()> {
        let name = self.unused_name(name)?;
        self.edit_catalog(old.number, |catalog| catalog.set_soup(old.number, name, old.lineage))?;
        self.writer.ids.note_name_given_up(old.name);
        Ok(())
    }

    /// Takes a soup that has been cleared out of the catalog.
    pub(crate) fn drop_soup(&mut self, soup: NamedSoup) -> Result<()> {
        let next_id = self.next_id(soup.number)?;
        self.raise_dropped_id_floor(next_id)?;
        self.edit_catalog(soup.number, |catalog| catalog.drop_soup(soup.number))?;
        self.writer.returning.retain(|own| own.named.number != soup.number);
        self.writer.ids.note_name_given_up(soup.name);
        Ok(())
    }

    pub(crate) fn raise_dropped_id_floor(&mut self, floor: Id) -> Result<()> {
        if floor <= self.catalog().dropped_id_floor().max(1) {
            return Ok(());
        }
        self.edit_catalog(SoupNumber::LOOSE, |catalog| catalog.raise_dropped_id_floor(floor))
    }

    /// Says that this program has a soup's struct, and so can make every check of its description.
    pub(crate) fn note_declared(&mut self, soup: SoupNumber, description: Arc<Description>) {
        self.writer.file.declarations().note(soup, description);
        self.writer.description = None;
    }

    pub(crate) fn keep_times(&mut self, soup: SoupNumber, keeps: bool) -> Result<()> {
        if self.catalog().keeps_times(soup) == keeps {
            return Ok(());
        } else if let Some(index) =
            self.catalog().indexes(soup).iter().find(|index| index.definition.uses_times())
        {
            let cause = "it needs the times, so drop it first";
            return Err(Error::BadIndex { name: index.name.clone(), cause });
        }
        self.edit_settings(soup, |settings| settings.keeps_times = keeps)?;
        if !keeps {
            self.writer.pages.clear(self.objects.parts_mut().0, times_of(soup));
        }
        Ok(())
    }

    pub(crate) fn unused_name(&self, name: &str) -> Result<NameId> {
        check_soup_name(name)?;
        match self.catalog().number_named(name) {
            Some(_) => Err(Error::SoupExists { name: name.to_string() }),
            None => Ok(NameId::of_soup(name)),
        }
    }

    pub(crate) fn note_bare_reference(&mut self, soup: SoupNumber) -> Result<()> {
        if self.catalog().name_of(soup).is_none()
            || self.catalog().settings(soup).has_bare_references
        {
            return Ok(());
        }
        self.edit_settings(soup, |settings| settings.has_bare_references = true)
    }

    /// Whether a loose object may refer to an entry of `soup`.
    pub(crate) fn is_linked_from_loose(&self, soup: SoupNumber) -> bool {
        self.catalog().settings(soup).is_linked_from_loose
            || self.writer.links.linked_from_loose().contains(&soup)
    }

    /// Writes to one of the [`MARK_SOUPS`], which nothing else need learn of.
    pub(crate) fn write_marks<'p>(&mut self, object: ObjectId, edit: impl Edit<'p>) -> Result<()> {
        self.write_object(object, edit, &mut Touched::Whole).map(drop)
    }

    /// Records how far collecting has got. Marks go with their collection.
    pub(crate) fn set_gc(
        &mut self,
        debt: Option<GcDebt>,
        collection: Option<Collection>,
    ) -> Result<()> {
        let before = (self.catalog().gc_debt(), self.catalog().collection());
        if before != (debt, collection) {
            self.edit_catalog(SoupNumber::LOOSE, |catalog| catalog.set_gc(debt, collection))?;
        }
        if before.1.is_some() && collection.is_none() {
            for soup in MARK_SOUPS {
                self.clear(soup).finish();
            }
        }
        Ok(())
    }
}
