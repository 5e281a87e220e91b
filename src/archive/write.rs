//! Writing an archive.

use std::io::{BufWriter, Read, Write};

use super::VERSION;
use crate::error::Result;
use crate::graph::Marks;
use crate::heap::{Dialect, Heap, LongBlob, Value};
use crate::model::{OwnedValue, SoupNumber};
use crate::store::{CATALOG, Entry, Store, View};
use crate::value;

const PIECE_BYTES: u64 = 48 << 10;

impl Store {
    /// Writes the latest commit as text from which [`restore`](Self::restore) makes the same store:
    /// ids, roots, cycles, blobs, every type of number, times and index definitions.
    ///
    /// Unreachable loose objects are left out. Equal stores give equal bytes.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// use smolsoup::Store;
    ///
    /// let store = Store::temporary()?;
    /// let mut tx = store.write()?;
    /// tx.set_root("answer", &42)?;
    /// tx.commit()?;
    ///
    /// let mut archive = Vec::new();
    /// store.write_archive(&mut archive)?;
    /// let restored = Store::restore(folder.path().join("restored.soup"), &archive[..])?;
    /// assert_eq!(restored.read()?.root("answer")?.as_i64(), Some(42));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the store is damaged, or `out` fails.
    pub fn write_archive(&self, mut out: impl Write) -> Result<()> {
        let view = self.read()?;
        let mut writer = ArchiveWriter { view: &view, out: BufWriter::new(&mut out), lines: 0 };
        writer.declarations(self.page_size())?;
        writer.objects()?;
        writer.line(value!({"end": writer.lines}), None)?;
        Ok(writer.out.flush()?)
    }
}

struct ArchiveWriter<'w> {
    view: &'w View,
    out: BufWriter<&'w mut dyn Write>,
    lines: u64,
}

impl ArchiveWriter<'_> {
    /// Writes the dict `head`, with `value` as its last field.
    fn line(&mut self, head: OwnedValue, value: Option<Value<'_>>) -> Result<()> {
        let head = Heap::from_value(&head)?.root().to_json()?;
        self.out.write_all(&head.as_bytes()[..head.len() - 1])?;
        if let Some(value) = value {
            self.out.write_all(br#","value":"#)?;
            value.write_json(Dialect::Typed, &mut self.out)?;
        }
        self.lines += 1;
        Ok(self.out.write_all(b"}\n")?)
    }

    fn declarations(&mut self, page_size: u32) -> Result<()> {
        let view = self.view;
        let head = value!({
            "smolsoup_archive": VERSION,
            "page_size": page_size,
            "next_soup": view.next_id_of(CATALOG)? - 1,
            "next_loose_id": view.next_id_of(SoupNumber::LOOSE)?,
        });
        self.line(head, None)?;
        for soup in view.soups() {
            let head = value!({
                "soup": soup.name(),
                "number": soup.number.0,
                "next_id": view.next_id_of(soup.number)?,
                "times": view.keeps_times(soup)?,
                "indexes": view.indexes(soup)?.iter().map(|index| index.to_value()).collect::<OwnedValue>(),
            });
            self.line(head, None)?;
        }
        Ok(())
    }

    fn objects(&mut self) -> Result<()> {
        let view = self.view;
        for (name, value) in view.roots()? {
            self.line(value!({"root": name}), Some(value))?;
        }
        for soup in view.soups() {
            if let Some(info) = Some(view.info(soup)?).filter(|info| !info.is_missing()) {
                self.line(value!({"info": soup.name()}), Some(info))?;
            }
            view.entries(soup).try_for_each(|entry| self.object(entry?))?;
        }
        let marks = Marks::of(view).map_err(|error| view.explain(error))?;
        let reachable =
            |object: &Result<Entry<'_>>| !matches!(object, Ok(object) if !marks.has(object.id()));
        view.loose_objects().filter(reachable).try_for_each(|object| self.object(object?))
    }

    fn object(&mut self, object: Entry<'_>) -> Result<()> {
        let name = object.reference().to_string();
        if LongBlob::of(object.value()).is_some() {
            return self.long_blob(name, object);
        }
        let head = match self.view.subject(object, true)?.modified.as_i64() {
            Some(time) => value!({"object": name, "modified": time}),
            None => value!({"object": name}),
        };
        self.line(head, Some(object.value())).map_err(|error| error.in_object(object.reference()))
    }

    fn long_blob(&mut self, name: String, object: Entry<'_>) -> Result<()> {
        let mut blob = self.view.open_blob(object.reference().cast())?;
        self.line(value!({"blob": name, "bytes": blob.len()}), None)?;
        for _ in 0..blob.len().div_ceil(PIECE_BYTES) {
            let mut piece = Vec::new();
            blob.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)?;
            self.line(value!({"piece": OwnedValue::Blob(piece)}), None)?;
        }
        Ok(())
    }
}
