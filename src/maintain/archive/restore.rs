//! Making a store from an archive. The file appears only once all of it has been read and checked.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use smolsoup_storage::{CreateOptions, Pager, Publish};

use super::VERSION;
use crate::engine::{AtPath, CATALOG, Catalog, INFO, Put, ROOTS, ROOTS_ID, times_of};
use crate::error::{Error, Result};
use crate::heap::{self, Dialect, Heap, JsonReader, PathEdit, Serialized, Value};
use crate::maintain::loader::Loader;
use crate::model::{Id, Lineage, NameId, ObjectId, Ref, SoupNumber, check_soup_name};
use crate::schema::{Description, Index};

/// No kind of line has more.
const MAX_FIELDS: usize = 8;

/// `options` says how to make a store with the archive's page size.
pub(crate) fn restore(
    path: &Path,
    archive: &mut dyn Read,
    options: &dyn Fn(u32) -> Result<CreateOptions>,
) -> Result<Arc<Pager>> {
    if path.symlink_metadata().is_ok() {
        return Err(smolsoup_storage::Error::AlreadyExists { path: path.into() }.into());
    }
    let mut lines = Lines { reader: JsonReader::new(archive, Dialect::Typed), count: 0 };
    let header = lines.header()?;
    let page_size = lines.number(&header, "page_size")?.try_into().unwrap_or(u32::MAX);
    let next_soup = lines.field(&header, "next_soup", |number| number.as_u64()?.try_into().ok())?;
    let loader = Loader::new(Pager::draft(path, options(page_size)?)?, SoupNumber(next_soup))?;
    let mut restorer = Restorer { loader, lines, declared: BTreeMap::new() };
    restorer.all(&header).map_err(|error| match error {
        Error::Json { .. } | Error::Io(_) | Error::Storage(_) => error,
        other => restorer.lines.reader.error(other),
    })?;
    let pager = restorer.loader.commit()?.0.pager().clone();
    pager.publish(Publish::New)?;
    Ok(pager)
}

/// The fields of a line, up to any `value`. The first says what the line is.
struct Head {
    fields: Vec<(String, Heap)>,
    has_value: bool,
}

impl Head {
    fn kind(&self) -> &str {
        self.fields.first().map_or("", |(key, _)| key)
    }

    fn get(&self, key: &str) -> Value<'_> {
        self.fields
            .iter()
            .find(|(other, _)| other == key)
            .map_or(Value::MISSING, |(_, heap)| heap.root())
    }
}

struct Lines<'r> {
    reader: JsonReader<'r>,
    count: u64,
}

impl Lines<'_> {
    fn header(&mut self) -> Result<Head> {
        const NOT_AN_ARCHIVE: &str =
            "this is not a smolsoup archive; to read plain JSON, import it";
        if self.reader.peek()? != Some(b'{') {
            return Err(self.reader.error(NOT_AN_ARCHIVE));
        }
        let head = self.head()?;
        match head.get("smolsoup_archive").as_u64() {
            Some(VERSION) => Ok(head),
            Some(_) => Err(self
                .reader
                .error("this archive has a newer version; upgrade smolsoup to read it")),
            None => Err(self.reader.error(NOT_AN_ARCHIVE)),
        }
    }

    fn head(&mut self) -> Result<Head> {
        if self.reader.peek()?.is_none() {
            return Err(self.reader.error("the archive is cut off: it has no `end` line"));
        } else if !self.reader.eat(b'{') {
            return Err(self.reader.expected("`{`"));
        }
        self.count += 1;
        let mut head = Head { fields: Vec::new(), has_value: false };
        while head.fields.len() < MAX_FIELDS {
            let key = self.reader.next_key()?;
            head.has_value = key == "value";
            if head.has_value {
                break;
            }
            head.fields.push((key, Heap::from_source(&mut self.reader)?));
            if !self.reader.has_next(b'}')? {
                break;
            }
        }
        Ok(head)
    }

    fn field<'h, T>(
        &mut self,
        head: &'h Head,
        key: &str,
        read: impl FnOnce(Value<'h>) -> Option<T>,
    ) -> Result<T> {
        read(head.get(key))
            .ok_or_else(|| self.reader.error(format_args!("`{key}` is missing or wrong")))
    }

    fn number(&mut self, head: &Head, key: &str) -> Result<u64> {
        self.field(head, key, |value| value.as_u64().filter(|&n| n <= Id::MAX / 4))
    }
}

struct Restorer<'r> {
    loader: Loader,
    lines: Lines<'r>,
    declared: BTreeMap<SoupNumber, Declared>,
}

/// What a soup is given once its entries are in.
struct Declared {
    keeps_times: bool,
    indexes: Vec<Index>,
    description: Option<Arc<Description>>,
}

impl Restorer<'_> {
    fn all(&mut self, header: &Head) -> Result<()> {
        self.loader
            .give_out_ids_below(SoupNumber::LOOSE, self.lines.number(header, "next_loose_id")?)?;
        loop {
            let head = self.lines.head()?;
            match (head.kind(), head.has_value) {
                ("soup", false) => self.soup(&head)?,
                ("blob", false) => self.long_blob(&head)?,
                ("end", false) => return self.finish(&head),
                ("object" | "root" | "info", true) => {
                    self.value(&head)?;
                    if !self.lines.reader.eat(b'}') {
                        return Err(self.lines.reader.expected("`}` after the value"));
                    }
                }
                _ => return Err(self.lines.reader.error("an archive has no line like this")),
            }
        }
    }

    fn soup(&mut self, head: &Head) -> Result<()> {
        let next_record = self.loader.writing().engine().next_id(CATALOG)?;
        let (lines, catalog) = (&mut self.lines, self.loader.objects().catalog());
        let name = lines.field(head, "soup", |name| {
            name.as_str().filter(|name| catalog.number_named(name).is_none())
        })?;
        check_soup_name(name)?;
        let number = lines.field(head, "number", |number| {
            let record = number.as_u64()?.checked_add(1).filter(|&record| record < next_record)?;
            Catalog::soup_of_record(record).filter(|&soup| !catalog.has(soup))
        })?;
        let lineage = Lineage::of(self.loader.objects().tag());
        self.loader.declare(
            number,
            NameId::of_soup(name),
            lineage,
            lines.number(head, "next_id")?,
        )?;
        let indexes = lines.field(head, "indexes", |list| {
            list.as_array()?.iter().map(Index::from_value).collect()
        })?;
        let description = lines.field(head, "description", |value| {
            if value.is_missing() {
                Some(None)
            } else {
                Description::from_value(value).map(|own| Some(Arc::new(own)))
            }
        })?;
        self.declared.insert(
            number,
            Declared {
                keeps_times: lines.field(head, "times", Value::as_bool)?,
                indexes,
                description,
            },
        );
        Ok(())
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
        let name = self.lines.field(head, head.kind(), Value::as_str)?;
        if head.kind() == "root" {
            let (path, set) = (heap::Path::new().key(name), PathEdit::Set(&mut self.lines.reader));
            return self.loader.writing().write((ROOTS, ROOTS_ID), AtPath(&path, set)).map(drop);
        }
        let (soup, id) = match head.kind() {
            "info" => (INFO, self.loader.objects().soup::<()>(name)?.number().0.into()),
            _ => self.new_object(head)?,
        };
        self.loader.writing().write((soup, id), Put(&mut self.lines.reader))?;
        if head.get("modified").is_missing() {
            return Ok(());
        }
        let is_timed = self.declared.get(&soup).is_some_and(|own| own.keeps_times);
        let time = self.lines.field(head, "modified", |time| time.as_i64().filter(|_| is_timed))?;
        self.loader.writing().write((times_of(soup), id), Put(Serialized(&time))).map(drop)
    }

    fn long_blob(&mut self, head: &Head) -> Result<()> {
        let (soup, id) = self.new_object(head)?;
        self.lines.field(head, "blob", |_| (soup == SoupNumber::LOOSE).then_some(()))?;
        let (mut left, mut staged) =
            (self.lines.number(head, "bytes")?, self.loader.writing().engine().stage_blob());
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
        let (counted, found) = (self.lines.number(end, "end")?, self.lines.count - 1);
        if counted != found {
            return Err(self.lines.reader.error(format_args!(
                "the archive had {counted} lines before this one, and has {found}"
            )));
        } else if self.lines.reader.peek()?.is_some() {
            return Err(self.lines.reader.expected("the end of the archive"));
        }
        self.loader.end_objects()?;
        for (soup, Declared { keeps_times, indexes, description }) in
            std::mem::take(&mut self.declared)
        {
            self.loader.describe(soup, description)?;
            self.loader.writing().engine().keep_times(soup, keeps_times)?;
            indexes.into_iter().try_for_each(|index| self.loader.add_index(soup, index))?;
        }
        Ok(())
    }
}
