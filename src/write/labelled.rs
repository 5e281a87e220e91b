//! Taking in JSON that was exported with labels, so that no reference comes to mean another object.
//!
//! An entry keeps its id if that is free. Its soup then remembers whose ids it has, and a reference
//! from the exporting store is accepted only if it leads to such an id.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::writing::Writing;
use crate::engine::{Catalog, Engine, Imported, Put};
use crate::error::{Error, Result};
use crate::heap::{Builder, JsonReader, Label, Rewind, Source};
use crate::model::{Address, Id, SerdeError, SoupNumber, StoreTag};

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

impl<'l, 'r> Line<'l, 'r> {
    /// A value with no label.
    #[inline]
    pub(super) fn plain(reader: &'l mut JsonReader<'r>) -> Self {
        Self { reader, translate: None, is_last: false }
    }

    /// The same, if nothing may follow it.
    pub(super) fn last(self) -> Self {
        Self { is_last: true, ..self }
    }

    /// Adds it to `soup`, under the id that it keeps if there is one.
    #[inline]
    pub(super) fn add(
        self,
        writing: &mut Writing<'_>,
        soup: SoupNumber,
        kept_id: Option<Id>,
    ) -> Result<Id> {
        match kept_id {
            Some(id) => writing.write((soup, id), Put(self)).map(|_| id),
            None => writing.add(soup, self),
        }
    }
}

impl Origins {
    /// Runs `import` whole or not at all.
    pub(super) fn importing<'t, R>(
        writing: &mut Writing<'t>,
        import: impl FnOnce(&mut Writing<'t>, &mut Self) -> Result<R>,
    ) -> Result<R> {
        let ids = writing.engine().mark_ids();
        let imported = writing.atomically(|writing| {
            let mut origins = Self::default();
            let result = import(writing, &mut origins)?;
            for (soup, Origin { imported, .. }) in origins.0 {
                if !imported.ids.is_empty()
                    && writing.catalog().settings(soup).imported.as_ref() != Some(&imported)
                {
                    writing
                        .engine()
                        .edit_settings(soup, |settings| settings.imported = Some(imported))?;
                }
            }
            Ok(result)
        });
        // No reference has got out, so a second try can have the same ids.
        imported.inspect_err(|_| writing.engine().take_back_ids(ids))
    }

    /// Adds the reader's next value to `soup`.
    #[inline]
    pub(super) fn add_line(
        &mut self,
        writing: &mut Writing<'_>,
        soup: SoupNumber,
        reader: &mut JsonReader<'_>,
    ) -> Result<Id> {
        let Some(label) = reader.label()? else {
            self.close(soup);
            return Line::plain(reader).add(writing, soup, None);
        };
        self.with_labelled(writing, reader, &label, Some(soup), |writing, line, id| {
            line.add(writing, soup, id)
        })
    }

    /// Gives `write` the value after a label, and the id that it keeps if it is added to `soup`.
    pub(super) fn with_labelled<'t, R>(
        &mut self,
        writing: &mut Writing<'t>,
        reader: &mut JsonReader<'_>,
        label: &Label,
        soup: Option<SoupNumber>,
        write: impl FnOnce(&mut Writing<'t>, Line<'_, '_>, Option<Id>) -> Result<R>,
    ) -> Result<R> {
        if self.0.is_empty() {
            self.load(writing.engine())?;
        }
        let keeps_id =
            soup.map_or(Ok(false), |soup| self.keep_id(writing.engine(), label, soup))?;
        let catalog = writing.catalog().clone();
        let shared = RefCell::new(&mut *self);
        let translate =
            &|address| translate(address, label.store, &catalog, &mut shared.borrow_mut());
        let line = Line { reader, translate: Some(translate), is_last: false };
        let result = write(writing, line, keeps_id.then_some(label.id))?;
        for (&soup, origin) in self.0.iter().filter(|(_, origin)| origin.is_open) {
            writing.engine().give_out_ids_up_to(soup, origin.imported.ids.end)?;
        }
        Ok(result)
    }

    fn load(&mut self, engine: &mut Engine<'_>) -> Result<()> {
        let catalog = engine.catalog().clone();
        for soup in catalog.soups().map(|soup| soup.number) {
            if let Some(imported) = catalog.settings(soup).imported.clone() {
                let is_open = engine.next_id(soup)? == imported.ids.end;
                self.0.insert(soup, Origin { imported, is_open });
            }
        }
        Ok(())
    }

    fn close(&mut self, soup: SoupNumber) {
        self.0.entry(soup).and_modify(|origin| origin.is_open = false);
    }

    /// Gives out the labelled entry's id in `soup`, unless it is taken, and says whether it did.
    fn keep_id(
        &mut self,
        engine: &mut Engine<'_>,
        label: &Label,
        soup: SoupNumber,
    ) -> Result<bool> {
        let next_id = engine.next_id(soup)?;
        let may_keep = if label.store == engine.tag() {
            engine.catalog().number_named(&label.soup) == Some(soup) && label.id < MAX_KEPT_ID
        } else {
            let origin = self.0.entry(soup).or_insert_with(|| {
                let imported = Imported {
                    store: label.store,
                    soup: label.soup.clone(),
                    ids: next_id..next_id,
                };
                Origin { imported, is_open: true }
            });
            origin.is_of(label.store, &label.soup) && origin.take(label.id)
        };
        if !may_keep || engine.row((soup, label.id))?.is_some() {
            self.close(soup);
            return Ok(false);
        }
        engine.give_out_ids_up_to(soup, label.id + 1).map(|()| true)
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
        .and_then(|soup| catalog.names().find(soup))
        .map(|soup| soup.lineage.tag_of(address.id));
    if store == catalog.names().store() || own_tag == Some(store) {
        return Ok(address);
    }
    let name = address.name.text().unwrap_or_default();
    let candidates = origins.0.iter_mut().filter(|(_, origin)| origin.is_of(store, name));
    let cause = match candidates.min_by_key(|(soup, _)| Some(**soup) != namesake) {
        Some((&soup, origin)) => {
            if origin.take(address.id) {
                return Ok(Address { soup, ..address });
            } else {
                "its target could not keep its id here; import into a soup that has had no entries"
            }
        }
        None if name.is_empty() => {
            "only an archive takes a loose object or a dropped soup to another store"
        }
        None => {
            "it is from another store, and its soup has not been imported from there with its ids; first import that soup's typed export into a new soup"
        }
    };
    Err(Error::BadReference { text: address.to_string(), cause })
}
