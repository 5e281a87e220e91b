//! Filling a new store with objects whose ids are known: what a restore and a salvage do.
//!
//! Objects go by the one write path, in any order. Indexes are added last, so that each is built once.

use std::sync::Arc;

use smolsoup_storage::{Durability, Pager, Transaction};

use crate::engine::{CATALOG, Catalog, Objects, SnapshotInfo, Soup, StoreFile};
use crate::error::Result;
use crate::index::{Duplicates, Indexes};
use crate::model::{Id, Lineage, NameId, SoupNumber};
use crate::pages::Packing;
use crate::schema::{Description, Index};
use crate::write::{Parts, Writing, collect};

pub(super) struct Loader {
    objects: Objects,
    indexes: Indexes,
    parts: Parts,
    transaction: Transaction,
    file: Arc<StoreFile>,
}

impl Loader {
    /// `draft` is empty. The soups that were ever made in it are to have numbers below `next_soup`.
    pub(super) fn new(draft: Pager, next_soup: SoupNumber) -> Result<Self> {
        let mut loader = Self::over(draft)?;
        loader.give_out_ids_below(CATALOG, Catalog::record_id(next_soup))?;
        loader.writing().engine().await_loose_objects();
        Ok(loader)
    }

    /// Goes on from what `draft` has.
    pub(super) fn over(draft: Pager) -> Result<Self> {
        let (file, objects) = StoreFile::open(draft.into())?;
        let parts = Parts::new(file.clone());
        let transaction = file.pager().begin()?;
        Ok(Self { objects, indexes: Indexes::default(), parts, transaction, file })
    }

    pub(super) fn objects(&self) -> &Objects {
        &self.objects
    }

    pub(super) fn writing(&mut self) -> Writing<'_> {
        self.parts.on((&mut self.objects, &mut self.indexes))
    }

    /// Adds a soup, or with no name describes the loose objects.
    pub(super) fn declare(
        &mut self,
        soup: SoupNumber,
        name: NameId,
        lineage: Lineage,
        next_id: Id,
    ) -> Result<()> {
        self.writing()
            .engine()
            .edit_catalog(soup, |catalog| catalog.set_soup(soup, name, lineage))?;
        self.give_out_ids_below(soup, next_id)
    }

    pub(super) fn give_out_ids_below(&mut self, soup: SoupNumber, next_id: Id) -> Result<()> {
        let mut writing = self.writing();
        // The process may have given out ids that the old file does not know of.
        let next_id = next_id.max(writing.engine().next_id(soup)?);
        writing.engine().give_out_ids_below(soup, next_id);
        Ok(())
    }

    /// Comes after the last object. It refuses if one holds a loose object that has not come.
    pub(super) fn end_objects(&mut self) -> Result<()> {
        self.writing().engine().require_loose_objects()
    }

    /// Comes after the last object too. Each of them fitted it when it was written.
    pub(super) fn describe(
        &mut self,
        soup: SoupNumber,
        description: Option<Arc<Description>>,
    ) -> Result<()> {
        self.writing().engine().edit_settings(soup, |settings| settings.description = description)
    }

    pub(super) fn keep_local(&mut self, soup: SoupNumber) -> Result<()> {
        self.writing().engine().edit_settings(soup, |settings| settings.is_local = true)
    }

    pub(super) fn add_index(&mut self, soup: SoupNumber, index: Index) -> Result<()> {
        let soup = self.objects.handle(soup);
        self.writing().upkeep().add_index(soup, index, Duplicates::KeptIfOnceDistinct).map(drop)
    }

    /// Drops a soup, whatever refers to its entries.
    pub(super) fn drop_soup(&mut self, soup: Soup) -> Result<()> {
        self.writing().clear(soup.number())?;
        self.writing().drop_soup(soup)
    }

    /// Keeps what has been loaded so far as a named snapshot.
    pub(super) fn create_snapshot(&mut self, info: &SnapshotInfo) -> Result<()> {
        let mut writing = self.writing();
        // A collection that was under way would take the objects that come back later for garbage.
        collect(&mut writing)?;
        writing.prepare_commit(Packing::AsNeeded)?;
        writing.engine().create_snapshot(info)
    }

    pub(super) fn commit(mut self) -> Result<(Arc<StoreFile>, Objects)> {
        self.writing().prepare_commit(Packing::AsNeeded)?;
        let writing = self.parts.on((&mut self.objects, &mut self.indexes));
        let (pending, committed) = writing.submit(&mut self.transaction, Durability::Durable)?;
        pending.wait()?;
        self.parts.note_success(&committed);
        Ok((self.file, committed))
    }
}
