//! Making a store from an archive. The file appears only once all of it has been read and checked.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use smolsoup_storage::{CommitNumber, CreateOptions, Pager, Publish};

use super::lines::{Head, Lines};
use crate::engine::{
    AtPath, CATALOG, Catalog, INFO, Put, ROOTS, ROOTS_ID, Remove, Restored, SnapshotInfo, UNDO,
};
use crate::error::{Error, Result};
use crate::heap::{self, Dialect, JsonReader, PathEdit, Value};
use crate::maintain::loader::Loader;
use crate::model::{Lineage, NameId, ObjectId, Ref, SoupNumber, check_soup_name};
use crate::schema::{Description, Index};

/// Far beyond any real commit, and far below the highest that a file can have.
const MAX_COMMIT: u64 = 1 << 61;

/// `options` says how to make a store with the archive's page size.
pub(crate) fn restore(
    path: &Path,
    archive: &mut dyn Read,
    options: &dyn Fn(u32) -> Result<CreateOptions>,
) -> Result<Arc<Pager>> {
    if path.symlink_metadata().is_ok() {
        return Err(smolsoup_storage::Error::AlreadyExists { path: path.into() }.into());
    }
    let pager = restore_into(archive, options, &|options| Ok(Pager::draft(path, options)?))?;
    pager.publish(Publish::New)?;
    Ok(pager)
}

/// `create` makes the empty store.
pub(crate) fn restore_into(
    archive: &mut dyn Read,
    options: &dyn Fn(u32) -> Result<CreateOptions>,
    create: &dyn Fn(CreateOptions) -> Result<Pager>,
) -> Result<Arc<Pager>> {
    let mut lines = Lines { reader: JsonReader::new(archive, Dialect::Typed), count: 0 };
    let header = lines.header()?;
    let page_size = lines.number(&header, "page_size")?.try_into().unwrap_or(u32::MAX);
    let last_snapshot = lines.field(&header, "last_snapshot", |commit| {
        if commit.is_missing() {
            Some(0)
        } else {
            commit.as_u64().filter(|&commit| commit < MAX_COMMIT)
        }
    })?;
    let next_soup = next_soup(&mut lines, &header)?;
    // Snapshots keep their numbers, so the store's must not start again.
    let options =
        CreateOptions { first_commit: CommitNumber(last_snapshot + 1), ..options(page_size)? };
    let loader = Loader::new(create(options)?, next_soup)?;
    let mut restorer = Restorer { loader, lines, last_snapshot, unfinished: BTreeMap::new() };
    restorer.all(&header).map_err(|error| match error {
        Error::Json { .. } | Error::Io(_) | Error::Storage(_) => error,
        other => restorer.lines.reader.error(other),
    })?;
    Ok(restorer.loader.commit()?.0.pager().clone())
}

fn next_soup(lines: &mut Lines<'_>, head: &Head) -> Result<SoupNumber> {
    lines.field(head, "next_soup", |number| number.as_u64()?.try_into().ok()).map(SoupNumber)
}

struct Restorer<'r> {
    loader: Loader,
    lines: Lines<'r>,
    /// The commit of the newest snapshot.
    last_snapshot: u64,
    /// The soups that are to be given their description and indexes at the end of this state.
    unfinished: BTreeMap<SoupNumber, DeferredSettings>,
}

/// What a soup is given once its entries are in.
struct DeferredSettings {
    indexes: Vec<Index>,
    description: Option<Arc<Description>>,
}

impl DeferredSettings {
    fn of(catalog: &Catalog, soup: SoupNumber) -> Self {
        let indexes = catalog.indexes(soup).iter().map(|index| index.definition.clone());
        Self { indexes: indexes.collect(), description: catalog.description(soup).cloned() }
    }

    fn is_same_as(&self, other: &Self) -> bool {
        let stored = |own: &Self| own.description.as_deref().and_then(Description::to_value);
        self.indexes.iter().map(Index::record).eq(other.indexes.iter().map(Index::record))
            && stored(self) == stored(other)
    }
}

impl Restorer<'_> {
    fn all(&mut self, header: &Head) -> Result<()> {
        self.loader
            .give_out_ids_below(SoupNumber::LOOSE, self.lines.number(header, "next_loose_id")?)?;
        let mut is_first_state = true;
        loop {
            let head = self.lines.head()?;
            match (head.kind(), head.has_value) {
                ("soup", false) => self.soup(&head, is_first_state)?,
                ("blob", false) => self.long_blob(&head)?,
                ("end", false) => return self.finish(&head),
                ("object" | "root" | "info" | "undo", true) => {
                    self.value(&head)?;
                    if !self.lines.reader.eat(b'}') {
                        return Err(self.lines.reader.expected("`}` after the value"));
                    }
                }
                ("snapshot", false) => {
                    self.snapshot(&head)?;
                    self.begin_later_state()?;
                    is_first_state = false;
                }
                ("removed_undo", false) if !is_first_state => {
                    let id = self.lines.number(&head, "removed_undo")?;
                    self.loader.writing().write((UNDO, id), Remove)?;
                }
                ("dropped" | "removed" | "removed_root" | "removed_info", false)
                    if !is_first_state =>
                {
                    self.removal(&head)?
                }
                _ => return Err(self.lines.reader.error("an archive has no line like this")),
            }
        }
    }

    /// In a later state the soup may be there already, and may take the name of one whose line is yet to come.
    fn soup(&mut self, head: &Head, is_first_state: bool) -> Result<()> {
        let next_record = self.loader.writing().engine().next_id(CATALOG)?;
        let lines = &mut self.lines;
        let catalog = self.loader.objects().catalog();
        let name = lines.field(head, "soup", |name| {
            name.as_str().filter(|name| !is_first_state || catalog.number_named(name).is_none())
        })?;
        check_soup_name(name)?;
        let number = lines.field(head, "number", |number| {
            let record = number.as_u64()?.checked_add(1).filter(|&record| record < next_record)?;
            let soup = Catalog::soup_of_record(record).filter(|&soup| soup != SoupNumber::LOOSE)?;
            (!is_first_state || !catalog.has(soup)).then_some(soup)
        })?;
        let next_id = lines.number(head, "next_id")?;
        let indexes = lines.field(head, "indexes", |list| {
            list.as_array()?.iter().map(|index| Index::of_record(index.decode().ok()?)).collect()
        })?;
        let description = lines.field(head, "description", |value| {
            if value.is_missing() {
                Some(None)
            } else {
                Description::from_value(value).map(|own| Some(Arc::new(own)))
            }
        })?;
        let keeps_times = lines.field(head, "times", Value::as_bool)?;
        let declared = DeferredSettings { indexes, description };
        let is_unchanged = !self.unfinished.contains_key(&number)
            && declared.is_same_as(&DeferredSettings::of(catalog, number));

        let lineage = Lineage::of(self.loader.objects().tag());
        self.loader.declare(number, NameId::of_soup(name), lineage, next_id)?;
        if !is_unchanged {
            self.declare_at_end(number, declared)?;
        }
        if head.get("local").as_bool() == Some(true) {
            self.loader.keep_local(number)?;
        }
        self.loader.writing().engine().keep_times(number, keeps_times)
    }

    fn declare_at_end(&mut self, soup: SoupNumber, declared: DeferredSettings) -> Result<()> {
        self.unfinished.insert(soup, declared);
        self.loader.writing().upkeep().drop_indexes(soup, |_| true)
    }

    fn snapshot(&mut self, head: &Head) -> Result<()> {
        let name = self.lines.field(head, "snapshot", Value::as_str)?;
        let last_snapshot = self.last_snapshot;
        let commit = self
            .lines
            .field(head, "commit", |commit| commit.as_u64().filter(|&own| own <= last_snapshot))?;
        let created = self.lines.field(head, "created", Value::as_u64)?;
        self.end_state()?;
        self.loader.create_snapshot(&SnapshotInfo::at(name, commit, created))
    }

    fn begin_later_state(&mut self) -> Result<()> {
        let head = self.lines.head()?;
        let next_record = Catalog::record_id(next_soup(&mut self.lines, &head)?);
        self.loader.give_out_ids_below(CATALOG, next_record)?;
        self.loader
            .give_out_ids_below(SoupNumber::LOOSE, self.lines.number(&head, "next_loose_id")?)?;
        let mut writing = self.loader.writing();
        writing.engine().raise_dropped_id_floor(self.lines.number(&head, "next_id_of_dropped")?)?;
        writing.engine().await_loose_objects();

        // Entries whose keys were distinct only by older rules could not be added under such an index.
        let catalog = writing.catalog().clone();
        for (soup, _) in catalog.all_indexes().filter(|(_, index)| index.has_duplicates) {
            self.declare_at_end(soup, DeferredSettings::of(&catalog, soup))?;
        }
        Ok(())
    }

    fn removal(&mut self, head: &Head) -> Result<()> {
        let name = self.lines.field(head, head.kind(), Value::as_str)?;
        let mut writing = self.loader.writing();
        let was_there = match head.kind() {
            "dropped" => {
                let soup = writing.soup(name)?;
                self.unfinished.remove(&soup.number());
                return self.loader.drop_soup(soup);
            }
            "removed_root" => {
                let remove = PathEdit::<&mut JsonReader<'_>>::Remove;
                writing.write((ROOTS, ROOTS_ID), AtPath(&heap::Path::new().key(name), remove))?
            }
            "removed_info" => {
                writing.write((INFO, writing.soup::<()>(name)?.number().0.into()), Remove)?
            }
            _ => writing.write(writing.target(name.parse::<Ref>()?)?, Remove)?,
        };
        if was_there {
            Ok(())
        } else {
            Err(self.lines.reader.error("it removes something that the archive has not added"))
        }
    }

    /// The object that a line names, which must have an id that was given out, and be new.
    fn new_object(&mut self, head: &Head) -> Result<ObjectId> {
        let name: Ref = self.lines.field(head, head.kind(), Value::as_str)?.parse()?;
        let mut writing = self.loader.writing();
        let (soup, id) = writing.target(name)?;
        if id >= writing.engine().next_id(soup)? {
            let cause = "its soup has not given out this id";
            return Err(Error::BadReference { text: name.to_string(), cause });
        }
        if writing.get(name)?.is_some() { Err(Error::EntryExists(name)) } else { Ok((soup, id)) }
    }

    fn value(&mut self, head: &Head) -> Result<()> {
        if head.kind() == "undo" {
            let id = self.lines.number(head, "undo")?.max(1);
            return self.loader.writing().write((UNDO, id), Put(&mut self.lines.reader)).map(drop);
        }
        let name = self.lines.field(head, head.kind(), Value::as_str)?;
        if head.kind() == "root" {
            let path = heap::Path::new().key(name);
            let set = PathEdit::Set(&mut self.lines.reader);
            return self.loader.writing().write((ROOTS, ROOTS_ID), AtPath(&path, set)).map(drop);
        }
        if head.kind() == "info" {
            let info = (INFO, self.loader.objects().soup::<()>(name)?.number().0.into());
            return self.loader.writing().write(info, Put(&mut self.lines.reader)).map(drop);
        }
        let (soup, id) = self.new_object(head)?;
        let is_timed = self.loader.objects().catalog().keeps_times(soup);
        let micros = self.lines.field(head, "modified", |time| {
            if time.is_missing() {
                Some(None)
            } else {
                time.as_i64().filter(|_| is_timed).map(Some)
            }
        })?;
        let restored = Restored { body: &mut self.lines.reader, micros };
        self.loader.writing().write((soup, id), restored).map(drop)
    }

    fn long_blob(&mut self, head: &Head) -> Result<()> {
        let (soup, id) = self.new_object(head)?;
        self.lines.field(head, "blob", |_| (soup == SoupNumber::LOOSE).then_some(()))?;
        let mut left = self.lines.number(head, "bytes")?;
        let mut staged = self.loader.writing().engine().stage_blob();
        while left > 0 {
            let line = self.lines.head()?;
            let piece = self.lines.field(&line, "piece", |piece| {
                piece.as_bytes().filter(|piece| piece.len() as u64 <= left)
            })?;
            staged.write_all(piece)?;
            left -= piece.len() as u64;
        }
        self.loader.writing().write_blob(id, staged)
    }

    fn finish(&mut self, end: &Head) -> Result<()> {
        let counted = self.lines.number(end, "end")?;
        let found = self.lines.count - 1;
        if counted != found {
            return Err(self.lines.reader.error(format_args!(
                "the archive had {counted} lines before this one, and has {found}"
            )));
        } else if self.lines.reader.peek()?.is_some() {
            return Err(self.lines.reader.expected("the end of the archive"));
        }
        self.end_state()
    }

    fn end_state(&mut self) -> Result<()> {
        let catalog = self.loader.objects().catalog();
        if let Some(soup) =
            catalog.soups().find(|soup| catalog.number_of(soup.name) != Some(soup.number))
        {
            return Err(Error::SoupExists { name: soup.name.text().unwrap_or_default().into() });
        }
        self.loader.end_objects()?;
        for (soup, DeferredSettings { indexes, description }) in
            std::mem::take(&mut self.unfinished)
        {
            self.loader.describe(soup, description)?;
            for index in indexes {
                self.loader.add_index(soup, index)?;
            }
        }
        Ok(())
    }
}
