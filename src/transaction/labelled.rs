//! Taking in JSON that was exported with labels, so that no reference comes to mean another object.
//!
//! An entry keeps its id if that is free. Its soup then remembers whose ids it has, and a reference
//! from the exporting store is accepted only if it leads to such an id.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::Transaction;
use crate::error::{Error, Result};
use crate::heap::{Builder, Dialect, JsonReader, Label, Source};
use crate::model::{Address, Id, SerdeError, SoupNumber, StoreTag};
use crate::store::{Catalog, Imported};

/// No real id is this high, and the ids after it must not run out.
const MAX_KEPT_ID: Id = Id::MAX / 4;

/// The soups that have another store's ids, as one import finds and extends them.
#[derive(Default)]
pub(super) struct Origins(BTreeMap<SoupNumber, Origin>);

struct Origin {
    imported: Imported,
    /// Whether the soup has given out no id of its own since, so that it can take more.
    is_open: bool,
}

impl Origin {
    /// Says whether `id` is one of its ids now.
    fn take(&mut self, id: Id) -> bool {
        let ids = &mut self.imported.ids;
        if self.is_open && (ids.end..MAX_KEPT_ID).contains(&id) {
            ids.end = id + 1;
        }
        ids.contains(&id)
    }

    fn is_of(&self, store: StoreTag, soup: &str) -> bool {
        self.imported.store == store && self.imported.soup == soup
    }
}

/// The next value of a reader, with its references as they are meant here.
pub(super) struct Line<'l, 'r> {
    reader: &'l mut JsonReader<'r>,
    translate: Option<&'l dyn Fn(Address) -> Result<Address>>,
    is_last: bool,
}

impl Source for Line<'_, '_> {
    #[inline]
    fn build(self, builder: &mut Builder<'_>) -> Result<(), SerdeError> {
        match self.translate {
            Some(translate) => builder.build_translated(&mut *self.reader, translate)?,
            None => self.reader.build(builder)?,
        }
        Ok(if self.is_last { self.reader.expect_end() } else { Ok(()) }?)
    }
}

impl Transaction {
    /// Gives `write` the one value in `json`, and the address that it is to have if it is added to
    /// `soup` and keeps its id.
    pub(super) fn with_only_json<R>(
        &mut self,
        mut json: &[u8],
        dialect: Dialect,
        soup: Option<SoupNumber>,
        write: impl FnOnce(&mut Self, Line<'_, '_>, Option<Address>) -> Result<R>,
    ) -> Result<R> {
        let reader = &mut JsonReader::new(&mut json, dialect);
        let Some(label) = reader.label()? else {
            return write(self, Line { reader, translate: None, is_last: true }, None);
        };
        self.importing(|tx, origins| {
            tx.with_labelled(reader, &label, soup, origins, |tx, line, place| {
                write(tx, Line { is_last: true, ..line }, place)
            })
        })
    }

    /// Runs `import` whole or not at all.
    pub(super) fn importing<R>(
        &mut self,
        import: impl FnOnce(&mut Self, &mut Origins) -> Result<R>,
    ) -> Result<R> {
        let next_ids = self.next_ids.clone();
        let imported = self.atomically(|tx| {
            let mut origins = Origins::default();
            let result = import(tx, &mut origins)?;
            for (soup, Origin { imported, .. }) in origins.0 {
                if !imported.ids.is_empty() && tx.catalog.imported(soup) != Some(&imported) {
                    tx.change_catalog(soup, |catalog| {
                        catalog.options_mut(soup).imported = Some(imported)
                    })?;
                }
            }
            Ok(result)
        });
        // No reference has got out, so a second try can have the same ids.
        imported.inspect_err(|_| self.next_ids = next_ids)
    }

    /// Adds the reader's next value to `soup`.
    #[inline]
    pub(super) fn add_line(
        &mut self,
        soup: SoupNumber,
        reader: &mut JsonReader<'_>,
        origins: &mut Origins,
    ) -> Result<()> {
        let add = |tx: &mut Self, line: Line<'_, '_>, place| match place {
            Some(address) => tx.insert_source(address, line),
            None => tx.add_source(tx.handle::<()>(soup), line).map(drop),
        };
        match reader.label()? {
            Some(label) => self.with_labelled(reader, &label, Some(soup), origins, add),
            None => {
                origins.0.entry(soup).and_modify(|origin| origin.is_open = false);
                add(self, Line { reader, translate: None, is_last: false }, None)
            }
        }
    }

    fn with_labelled<R>(
        &mut self,
        reader: &mut JsonReader<'_>,
        label: &Label,
        soup: Option<SoupNumber>,
        origins: &mut Origins,
        write: impl FnOnce(&mut Self, Line<'_, '_>, Option<Address>) -> Result<R>,
    ) -> Result<R> {
        if origins.0.is_empty() {
            self.load_origins(origins)?;
        }
        let place = soup.map(|soup| self.kept_address(label, soup, origins)).transpose()?.flatten();
        let (catalog, shared) = (self.view.catalog.clone(), RefCell::new(&mut *origins));
        let translate =
            &|address| translate(address, label.store, &catalog, &mut shared.borrow_mut());
        let result =
            write(self, Line { reader, translate: Some(translate), is_last: false }, place)?;
        for (&soup, origin) in origins.0.iter().filter(|(_, origin)| origin.is_open) {
            self.give_out_ids_up_to(soup, origin.imported.ids.end)?;
        }
        Ok(result)
    }

    fn load_origins(&self, origins: &mut Origins) -> Result<()> {
        for soup in self.catalog.names.soups.iter().map(|soup| soup.number) {
            if let Some(imported) = self.catalog.imported(soup).cloned() {
                let is_open = self.upcoming_id(soup)? == imported.ids.end;
                origins.0.insert(soup, Origin { imported, is_open });
            }
        }
        Ok(())
    }

    /// Where the labelled entry goes in `soup`, unless its id is taken.
    fn kept_address(
        &mut self,
        label: &Label,
        soup: SoupNumber,
        origins: &mut Origins,
    ) -> Result<Option<Address>> {
        let next_id = self.upcoming_id(soup)?;
        let may_keep = if label.store == self.store {
            self.catalog.number_named(&label.soup) == Some(soup) && label.id < MAX_KEPT_ID
        } else {
            let origin = origins.0.entry(soup).or_insert_with(|| {
                let imported = Imported {
                    store: label.store,
                    soup: label.soup.clone(),
                    ids: next_id..next_id,
                };
                Origin { imported, is_open: true }
            });
            origin.is_of(label.store, &label.soup) && origin.take(label.id)
        };
        if !may_keep
            || self.pages.run(soup).get(label.id).map_err(|error| self.explain(error))?.is_some()
        {
            origins.0.entry(soup).and_modify(|origin| origin.is_open = false);
            return Ok(None);
        }
        self.give_out_ids_up_to(soup, label.id + 1)?;
        Ok(Some(self.reference::<()>(soup, label.id).address))
    }

    fn give_out_ids_up_to(&mut self, soup: SoupNumber, end: Id) -> Result<()> {
        let next_id = self.id_to_give_out(soup)?;
        self.next_ids.insert(soup, end.max(next_id));
        Ok(())
    }
}

/// What a reference that was exported from `store` means here.
fn translate(
    address: Address,
    store: StoreTag,
    catalog: &Catalog,
    origins: &mut Origins,
) -> Result<Address> {
    let namesake = catalog.soup_of(address)?;
    let own_tag = namesake
        .and_then(|soup| catalog.names.find(soup))
        .map(|soup| soup.lineage.tag_of(address.id));
    if store == catalog.names.store || own_tag == Some(store) {
        return Ok(address);
    }
    let name = address.name.text().unwrap_or_default();
    let candidates = origins.0.iter_mut().filter(|(_, origin)| origin.is_of(store, name));
    let cause = match candidates.min_by_key(|(soup, _)| Some(**soup) != namesake) {
        Some((&soup, origin)) => match origin.take(address.id) {
            true => return Ok(Address { soup, ..address }),
            false => {
                "its target could not keep its id here; import into a soup that has had no entries"
            }
        },
        None if name.is_empty() => {
            "only an archive takes a loose object or a dropped soup to another store"
        }
        None => {
            "it is from another store, and its soup has not been imported from there with its ids; first import that soup's typed export into a new soup"
        }
    };
    Err(Error::BadReference { text: address.to_string(), cause })
}
