//! Making a store from an archive. The file appears only once all of it has been read and checked.

use std::io::{Read, Write};
use std::path::Path;

use super::VERSION;
use crate::error::{Error, Result};
use crate::heap::{Dialect, Heap, JsonReader, Serialized, Value, for_each_link};
use crate::index::Index;
use crate::model::{Address, Id, NameId, Ref, SoupNumber, check_soup_name};
use crate::pages::Purpose;
use crate::store::{CATALOG, Catalog, INFO, OpenOptions, Soup, Store, View, times_of};
use crate::transaction::{Duplicates, Transaction};

/// No kind of line has more.
const MAX_FIELDS: usize = 8;

impl Store {
    /// Makes a new store at `path` from what [`write_archive`](Self::write_archive) wrote. Ids that
    /// the old store had given out are not given out again.
    ///
    /// # Errors
    /// [`Error::Json`] with the line and cause if the archive is wrong or cut off, or an error if
    /// there is a file at `path`. Nothing is created.
    pub fn restore(path: impl AsRef<Path>, archive: impl Read) -> Result<Self> {
        Self::options().restore(path, archive)
    }
}

impl OpenOptions {
    /// See [`Store::restore`]. The page size is the archive's.
    pub fn restore(&self, path: impl AsRef<Path>, mut archive: impl Read) -> Result<Store> {
        let path = path.as_ref();
        if path.symlink_metadata().is_ok() {
            return Err(smolsoup_storage::Error::AlreadyExists { path: path.into() }.into());
        }
        let mut lines = Lines { reader: JsonReader::new(&mut archive, Dialect::Typed), count: 0 };
        let header = lines.header()?;
        let page_size = lines.number(&header, "page_size")?.try_into().unwrap_or(u32::MAX);
        let store = self.clone().page_size(page_size).draft(path)?;
        let mut restorer = Restorer { tx: store.write()?, lines, declared: Vec::new() };
        restorer.all(&header).map_err(|error| match error {
            Error::Json { .. } | Error::Io(_) | Error::Storage(_) => error,
            other => restorer.lines.reader.error(other),
        })?;
        restorer.tx.commit()?;
        store.publish()?;
        Ok(store)
    }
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
    tx: Transaction,
    lines: Lines<'r>,
    /// Each soup with whether it keeps times and its indexes, which are set up last.
    declared: Vec<(Soup, bool, Vec<Index>)>,
}

impl Restorer<'_> {
    fn all(&mut self, header: &Head) -> Result<()> {
        self.tx.trust_holding_links();
        self.tx.give_out_ids_below(CATALOG, self.lines.number(header, "next_soup")?.max(1) + 1);
        self.tx.give_out_ids_below(
            SoupNumber::LOOSE,
            self.lines.number(header, "next_loose_id")?.max(1),
        );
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
        let (lines, tx) = (&mut self.lines, &mut self.tx);
        let name = lines.field(head, "soup", |name| {
            name.as_str().filter(|name| tx.find_soup::<()>(name).is_none())
        })?;
        check_soup_name(name)?;
        let next_record = tx.upcoming_id(CATALOG)?;
        let number = lines.field(head, "number", |number| {
            let record = number.as_u64()?.checked_add(1).filter(|&record| record < next_record)?;
            Catalog::soup_of_record(record).filter(|&soup| !tx.catalog.has(soup))
        })?;
        tx.give_out_ids_below(number, lines.number(head, "next_id")?.max(1));
        tx.change_catalog(number, |catalog| catalog.set_name(number, Some(NameId::of_soup(name))))?;
        let indexes = lines.field(head, "indexes", |list| {
            list.as_array()?.iter().map(Index::from_value).collect()
        })?;
        self.declared.push((
            tx.handle(number),
            lines.field(head, "times", Value::as_bool)?,
            indexes,
        ));
        Ok(())
    }

    /// The object that a line names, which must have an id that was given out, and be new.
    fn new_object(&mut self, head: &Head) -> Result<Address> {
        let name: Ref = self.lines.field(head, head.kind(), Value::as_str)?.parse()?;
        let address = self.tx.target(name)?;
        if address.id >= self.tx.upcoming_id(address.soup)? {
            return Err(Error::BadReference {
                text: name.to_string(),
                cause: "its soup has not given out this id",
            });
        }
        if self.tx.contains(name)? { Err(Error::EntryExists(name)) } else { Ok(address) }
    }

    fn value(&mut self, head: &Head) -> Result<()> {
        let name = self.lines.field(head, head.kind(), Value::as_str)?;
        if head.kind() == "root" {
            return self.tx.set_root_source(name, &mut self.lines.reader);
        } else if head.kind() == "info" {
            let soup = View::soup::<()>(&self.tx, name)?.number;
            return self.tx.put_source(
                (INFO, soup.0.into()),
                Purpose::Change,
                &mut self.lines.reader,
            );
        }
        let address = self.new_object(head)?;
        self.tx.insert_source(address, &mut self.lines.reader)?;
        if head.get("modified").is_missing() {
            return Ok(());
        }
        let is_timed = self
            .declared
            .iter()
            .any(|(soup, keeps_times, _)| soup.number == address.soup && *keeps_times);
        let time = self.lines.field(head, "modified", |time| time.as_i64().filter(|_| is_timed))?;
        let place = (times_of(address.soup), address.id);
        self.tx.put_source(place, self.tx.purpose_of_inserting(place)?, Serialized(&time))
    }

    fn long_blob(&mut self, head: &Head) -> Result<()> {
        let blob = Ref::new(self.new_object(head)?);
        self.lines.field(head, "blob", |_| blob.is_loose().then_some(()))?;
        let (mut left, mut staged) =
            (self.lines.number(head, "bytes")?, self.tx.staged(std::io::empty())?);
        while left > 0 {
            let line = self.lines.head()?;
            let piece = self.lines.field(&line, "piece", |piece| {
                piece.as_bytes().filter(|piece| piece.len() as u64 <= left)
            })?;
            staged.write_all(piece)?;
            left -= piece.len() as u64;
        }
        self.tx.attach_as(blob, staged)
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
        self.check_holding_links()?;
        for (soup, keeps_times, indexes) in std::mem::take(&mut self.declared) {
            self.tx.keep_times(soup, keeps_times)?;
            indexes.into_iter().try_for_each(|index| {
                self.tx.add_index_with(soup, index, Duplicates::KeptIfOnceDistinct)
            })?;
        }
        Ok(())
    }

    fn check_holding_links(&self) -> Result<()> {
        for row in self.tx.pages.runs().flat_map(|(_, run)| run.holding_rows()) {
            let (row, mut held) = (row?, Vec::new());
            for_each_link(row.space, row.place.word, |link| {
                held.extend(link.is_holding().then_some(link))
            })?;
            held.iter().try_for_each(|link| {
                self.tx.entry::<()>(self.tx.reference(link.soup, link.id)).map(drop)
            })?;
        }
        Ok(())
    }
}
