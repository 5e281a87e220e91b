//! The one write path. Every change to an object comes through [`Engine::write`].

mod numbering;
mod settings;

use std::ops::Deref;
use std::sync::Arc;
use std::time::SystemTime;

use smolsoup_storage::{Durability, Page, Pager, Pending, Transaction};

pub(crate) use self::settings::ReturningSoup;
use super::blob::StagedBlob;
use super::catalog::{CATALOG, Catalog, ROOTS, times_of};
use super::change::{Clearing, ObjectChange, Touched};
use super::collection::MARK_SOUPS;
use super::conforming::{Edited, conformed};
use super::edit::{Edit, Expects, Put, Remove, Stamp};
use super::file::StoreFile;
use super::ids::Ids;
use super::links::{Links, LinksMark};
use super::objects::Objects;
use crate::error::{Error, Result};
use crate::heap::{LongBlob, Rewind, Serialized};
use crate::model::{Id, ObjectId, OwnedValue, SoupNumber};
use crate::pages::{IndexNumber, Outcome, Packing, PageChange, PageWriter, Purpose, Row, Stack};
use crate::schema::Description;

/// What a transaction keeps beside its objects.
pub(crate) struct Writer {
    pages: PageWriter,
    ids: Ids,
    links: Links,
    /// Whether it has done nothing but remove, so that it may use the room that is kept for a full disk.
    only_removes: bool,
    /// The time that changed entries are given, once there is one.
    time: Option<SystemTime>,
    /// The description that was last written by, as it is stored and as this program has it.
    description: Option<(Arc<Description>, Arc<Description>)>,
    /// Soups that are gone, and that a new soup with the same name is to be the return of.
    returning: Vec<ReturningSoup>,
    file: Arc<StoreFile>,
}

impl Writer {
    pub(crate) fn new(file: Arc<StoreFile>) -> Self {
        let pages = PageWriter::new(file.pager().clone());
        let ids = Ids::new(file.clone());
        Self {
            pages,
            ids,
            links: Links::default(),
            only_removes: true,
            time: None,
            description: None,
            returning: Vec::new(),
            file,
        }
    }

    /// The engine that writes to `objects`. A writer serves one set of objects all its life.
    #[inline]
    pub(crate) fn on<'t>(&'t mut self, objects: &'t mut Objects) -> Engine<'t> {
        Engine { objects, writer: self }
    }

    /// Its commit has succeeded, so its ids do not count as aborted.
    pub(crate) fn note_success(&mut self, committed: &Objects) {
        self.ids.note_commit(committed.catalog());
        // That puts what it has declared in force. If the state does not fit, the next read says so.
        _ = self.file.declarations().require_fit(committed);
    }
}

/// Objects that can be written to. A call that fails or panics changes nothing.
pub(crate) struct Engine<'t> {
    objects: &'t mut Objects,
    writer: &'t mut Writer,
}

/// To an object's value, and to its time. The second is boxed to keep the usual write small.
type PageChanges = (PageChange, Option<Box<PageChange>>);

pub(crate) struct EngineMark {
    /// How many savepoints of the pages lie around this one.
    depth: usize,
    catalog: Arc<Catalog>,
    links: LinksMark,
}

impl Deref for Engine<'_> {
    type Target = Objects;

    #[inline]
    fn deref(&self) -> &Objects {
        self.objects
    }
}

impl Engine<'_> {
    /// Applies an edit to an object, sets its time if its soup keeps those, and says what has changed.
    #[inline]
    pub(crate) fn write<'e, 'p: 'e, E: Edit<'p>>(
        &'e mut self,
        object: ObjectId,
        edit: E,
    ) -> Result<Option<ObjectChange<'e>>> {
        let mut touched = edit.touched();
        self.writer.only_removes &= edit.is_removal();
        let written = self.write_object(object, edit, &mut touched)?;
        Ok(written
            .map(|pages| ObjectChange::new(self.objects, touched, pages, 0, &self.writer.links)))
    }

    /// Makes a staged blob the value of a loose object whose id has been given out.
    pub(crate) fn write_blob(
        &mut self,
        id: Id,
        mut blob: StagedBlob,
    ) -> Result<Option<ObjectChange<'_>>> {
        let edit = Put(blob.finish(&self.writer.file)?);
        let written = self.write_object((SoupNumber::LOOSE, id), edit, &mut Touched::Whole)?;
        let bytes = blob.written_bytes();
        self.add_pages(blob.into_pieces());
        Ok(written.map(|pages| {
            ObjectChange::new(self.objects, Touched::Whole, pages, bytes, &self.writer.links)
        }))
    }

    #[inline]
    fn write_object<'p, E: Edit<'p>>(
        &mut self,
        object: ObjectId,
        edit: E,
        touched: &mut Touched<'_>,
    ) -> Result<Option<PageChanges>> {
        self.limit_memory()?;
        let purpose = self.purpose(object, E::EXPECTS)?;
        let stamp = if E::EXPECTS == Expects::Removal { Stamp::Given(None) } else { edit.stamp() };
        let Some(value) = self.edit_page(object, purpose, edit, touched)? else { return Ok(None) };
        match self.check_and_stamp(&value, E::EXPECTS, stamp) {
            Ok(time) => {
                if object.0 == SoupNumber::LOOSE && E::EXPECTS != Expects::New {
                    self.drop_replaced_blob(&value);
                }
                Ok(Some((value, time)))
            }
            Err(error) => {
                self.writer.links.forget_whole();
                value.undo(self.objects.parts_mut().0);
                Err(error)
            }
        }
    }

    /// The pieces of a long blob belong to one object, and go with its value.
    fn drop_replaced_blob(&mut self, change: &PageChange) {
        let key = |row: Option<Row<'_>>| Some(LongBlob::of(row?.nameless_value())?.key);
        if let [Some(before), after] = change.rows(self.objects.page_set()).map(key)
            && after != Some(before)
        {
            self.writer.pages.drop_blob(self.objects.parts_mut().0, before);
        }
    }

    pub(crate) fn file(&self) -> &StoreFile {
        &self.writer.file
    }

    /// Every write does this. Long work that only reads calls it now and then.
    #[inline]
    pub(crate) fn limit_memory(&mut self) -> Result<()> {
        self.objects.change_pages(|set, _| self.writer.pages.limit_memory(set))
    }

    #[inline]
    fn purpose(&self, (soup, id): ObjectId, expects: Expects) -> Result<Purpose> {
        Ok(match expects {
            Expects::New => Purpose::Add,
            Expects::Removal | Expects::Present => Purpose::Change,
            Expects::Either if soup == CATALOG || MARK_SOUPS.contains(&soup) => Purpose::Change,
            Expects::Either if id >= self.objects.read_pages(|set| set.soup(soup).next_id())? => {
                Purpose::Add
            }
            Expects::Either => Purpose::Change,
        })
    }

    #[inline]
    fn edit_page<'p, E: Edit<'p>>(
        &mut self,
        (soup, id): ObjectId,
        purpose: Purpose,
        edit: E,
        touched: &mut Touched<'_>,
    ) -> Result<Option<PageChange>> {
        let Writer { pages, links, file, description, .. } = &mut *self.writer;
        let description = self
            .objects
            .catalog()
            .description(soup)
            .filter(|own| edit.needs_check() && !own.is_relaxed())
            .map(|stored| {
                description.take_if(|(known, _)| !Arc::ptr_eq(known, stored));
                &description
                    .get_or_insert_with(|| {
                        (stored.clone(), file.declarations().own_form(soup, stored))
                    })
                    .1
            });
        let changed = self.objects.change_pages(|set, catalog| {
            let links = links.recorder(catalog);
            pages.change(set, (soup, id), purpose, |arena, old| {
                // The named roots are an empty dict until the first is set.
                if E::EXPECTS == Expects::Present && old.is_none() && soup != ROOTS {
                    return Err(Error::NoSuchObject(catalog.reference(soup, id)));
                }
                match (edit.apply(arena, old, &links)?, description) {
                    (Outcome::Root(root), Some(own)) => {
                        let edited = Edited { old, root, is_migrated: E::MIGRATES };
                        conformed((own, catalog), (arena, &links), edited, touched)
                    }
                    (outcome, _) => Ok(outcome),
                }
            })
        });
        changed.map_err(|error| error.in_object(self.objects.reference(soup, id)))
    }

    /// Checks the links that were just written, and sets or removes the entry's time.
    #[inline]
    fn check_and_stamp(
        &mut self,
        change: &PageChange,
        expects: Expects,
        stamp: Stamp,
    ) -> Result<Option<Box<PageChange>>> {
        let (soup, id) = change.object();
        let Writer { ids, links, .. } = &mut *self.writer;
        let objects = &*self.objects;
        links.check_written(objects, (soup, id), |soup| ids.next(objects, soup))?;
        // An empty page is dropped, and then only the transaction knows which ids it had.
        if expects == Expects::Removal
            && (soup == CATALOG || !soup.is_hidden())
            && change.has_emptied_its_page(objects.page_set())
        {
            ids.next(objects, soup)?;
        }
        if self.catalog().keeps_times(soup) {
            Ok(self.stamp((times_of(soup), id), expects, stamp)?.map(Box::new))
        } else {
            Ok(None)
        }
    }

    fn stamp(
        &mut self,
        time: ObjectId,
        expects: Expects,
        stamp: Stamp,
    ) -> Result<Option<PageChange>> {
        let value = match stamp {
            Stamp::Kept => return Ok(None),
            Stamp::Given(None) => {
                return self.edit_page(time, Purpose::Change, Remove, &mut Touched::Whole);
            }
            Stamp::Given(Some(micros)) => OwnedValue::from(micros),
            Stamp::Now => {
                OwnedValue::from(*self.writer.time.get_or_insert_with(|| self.writer.file.now()))
            }
        };
        self.edit_page(
            time,
            self.purpose(time, expects)?,
            Put(Serialized(&value)),
            &mut Touched::Whole,
        )
    }

    /// Starts to remove every entry of a soup. Their ids are not given out again.
    pub(crate) fn clear(&mut self, soup: SoupNumber) -> Clearing<'_> {
        Clearing::new(self.objects, &mut self.writer.pages, soup)
    }

    pub(crate) fn stage_blob(&self) -> StagedBlob {
        StagedBlob::new(self.writer.file.clone())
    }

    pub(crate) fn pager(&self) -> &Pager {
        self.writer.file.pager()
    }

    pub(crate) fn add_pages(&mut self, pages: Vec<Page>) {
        self.note_addition();
        self.writer.pages.add_pages(self.objects.parts_mut().0, pages);
    }

    pub(super) fn remove_page(&mut self, page: &Page) {
        self.writer.pages.remove_page(self.objects.parts_mut().0, page);
    }

    /// Drops the pieces of the long blobs whose keys `keeps` does not accept.
    pub(crate) fn retain_blobs(&mut self, keeps: impl Fn(u64) -> bool) {
        self.writer.pages.retain_blobs(self.objects.parts_mut().0, keeps);
    }

    /// From now on a loose object may be held before it is written, as in a copy of a cycle.
    pub(crate) fn await_loose_objects(&mut self) {
        self.writer.links.start_awaiting();
    }

    /// Those that are held and have not come. They are awaited no longer.
    pub(crate) fn take_awaited(&mut self) -> Vec<Id> {
        self.writer.links.take_awaited()
    }

    /// Ends that, and refuses if one of them has not come.
    pub(crate) fn require_loose_objects(&mut self) -> Result<()> {
        let missing = self.writer.links.stop_awaiting();
        missing.map_or(Ok(()), |id| Err(Error::NoSuchObject(self.reference(SoupNumber::LOOSE, id))))
    }

    // The pages of indexes, which hold plain byte strings as far as the engine knows.

    pub(crate) fn change_index(
        &mut self,
        index: IndexNumber,
        packing: Packing,
        change: impl FnOnce(&mut Stack<'_>) -> Result<()>,
    ) -> Result<()> {
        self.objects
            .change_pages(|set, _| change(&mut self.writer.pages.stack(set, index, packing)))
    }

    pub(crate) fn clear_keys(&mut self, index: IndexNumber) {
        self.writer.pages.clear_keys(self.objects.parts_mut().0, index);
    }

    /// Whether it has collected a heap page.
    pub(crate) fn has_collected(&self) -> bool {
        self.writer.pages.has_collected()
    }

    pub(crate) fn only_removes(&self) -> bool {
        self.writer.only_removes
    }

    /// For something that takes space, and is no write to an object.
    pub(crate) fn note_addition(&mut self) {
        self.writer.only_removes = false;
    }

    #[inline]
    pub(crate) fn page_size(&self) -> usize {
        self.writer.file.pager().page_size() as usize
    }

    // The commit.

    /// Refuses a link to an id that has not been given out, and records which soups loose objects link to.
    pub(crate) fn finish_links(&mut self) -> Result<()> {
        self.writer.links.forget_whole();
        let Writer { ids, links, .. } = &mut *self.writer;
        links.check_early(self.objects, |soup| ids.next(self.objects, soup))?;
        for soup in links.linked_from_loose().clone() {
            if self.catalog().name_of(soup).is_some()
                && !self.catalog().settings(soup).is_linked_from_loose
            {
                self.edit_settings(soup, |settings| settings.is_linked_from_loose = true)?;
            }
        }
        Ok(())
    }

    /// Writes the open pages, and records each next id that no page has a record of.
    pub(crate) fn flush(&mut self, packing: Packing) -> Result<()> {
        loop {
            self.objects.change_pages(|set, _| self.writer.pages.flush_all(set, packing))?;
            let catalog = self.catalog();
            let mut unrecorded = Vec::new();
            for (&soup, &next_id) in self.writer.ids.all_next() {
                if (soup == CATALOG || catalog.has(soup))
                    && next_id > catalog.id_floor(soup)
                    && next_id > self.stored_next_id(soup)?
                {
                    unrecorded.push((soup, next_id));
                }
            }
            if unrecorded.is_empty() {
                return Ok(());
            }
            for (soup, next_id) in unrecorded {
                self.edit_settings(soup, |settings| {
                    settings.id_floor = settings.id_floor.max(next_id)
                })?;
            }
        }
    }

    /// Starts to commit what has been flushed, and gives the objects of that commit. Nothing may be written after.
    pub(crate) fn submit(
        &mut self,
        transaction: &mut Transaction,
        durability: Durability,
    ) -> Result<(Pending, Objects)> {
        self.writer.ids.submit();
        if self.only_removes() {
            transaction.note_removal();
        }
        let pending = transaction.submit(self.directory().clone(), durability)?;
        let objects = self.objects.committed_as(pending.commit().clone());
        Ok((pending, objects))
    }
}

impl Rewind for Engine<'_> {
    type Mark = EngineMark;

    fn mark(&mut self) -> EngineMark {
        let depth = self.writer.pages.begin_savepoint(self.objects.page_set());
        EngineMark {
            depth,
            catalog: self.objects.shared_catalog().clone(),
            links: self.writer.links.mark(),
        }
    }

    fn release(&mut self, mark: EngineMark) {
        self.writer.pages.release(mark.depth);
    }

    fn rewind(&mut self, mark: EngineMark) {
        self.writer.pages.rewind(self.objects.parts_mut().0, mark.depth);
        self.objects.set_catalog(mark.catalog);
        self.writer.links.rewind(mark.links);
    }
}
