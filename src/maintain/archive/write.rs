//! Writing an archive.

use std::io::{BufWriter, Read, Write};

use super::VERSION;
use crate::engine::{BlobReader, CATALOG, Entry, INFO, Objects};
use crate::error::Result;
use crate::gc::Marks;
use crate::heap::{Dialect, Heap, LongBlob, Value};
use crate::model::{OwnedValue, SoupNumber};
use crate::pages::Bounded;
use crate::value;

const PIECE_BYTES: u64 = 48 << 10;

pub(crate) fn write_archive(store: &Objects, page_size: u32, out: &mut dyn Write) -> Result<()> {
    let mut writer = ArchiveWriter { store, out: BufWriter::new(out), lines: 0 };
    writer.declarations(page_size)?;
    writer.objects()?;
    writer.line(value!({"end": writer.lines}), None)?;
    Ok(writer.out.flush()?)
}

struct ArchiveWriter<'w> {
    store: &'w Objects,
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
        let store = self.store;
        let head = value!({
            "smolsoup_archive": VERSION,
            "page_size": page_size,
            "next_soup": store.stored_next_id(CATALOG)? - 1,
            "next_loose_id": store.stored_next_id(SoupNumber::LOOSE)?,
        });
        self.line(head, None)?;
        for soup in store.catalog().soups() {
            let settings = store.catalog().settings(soup.number);
            let mut head = value!({
                "soup": soup.name.text(),
                "number": soup.number.0,
                "next_id": store.stored_next_id(soup.number)?,
                "times": settings.keeps_times,
                "indexes": settings.indexes.iter().map(|index| index.definition.to_value()).collect::<OwnedValue>(),
            });
            if let Some(description) = settings.description.as_ref().and_then(|own| own.to_value())
            {
                head.insert("description", description);
            }
            self.line(head, None)?;
        }
        Ok(())
    }

    fn objects(&mut self) -> Result<()> {
        let (store, mut steps) = (self.store, Bounded::new(self.store));
        for (name, value) in store.roots()? {
            self.line(value!({"root": name}), Some(value))?;
        }
        for soup in store.catalog().soups().map(|soup| store.handle(soup.number)) {
            if let Some(info) =
                Some(store.value((INFO, soup.number().0.into()))?).filter(|info| !info.is_missing())
            {
                self.line(value!({"info": soup.name()}), Some(info))?;
            }
            steps.step().0.for_each_entry(soup, |store, entry| self.object(store, entry))?;
        }
        let marks = Marks::of(steps.step().0)?;
        steps.step().0.for_each_entry(store.handle(SoupNumber::LOOSE), |store, object| {
            if marks.has(object.id()) { self.object(store, object) } else { Ok(()) }
        })
    }

    fn object(&mut self, store: &Objects, object: Entry<'_>) -> Result<()> {
        let name = object.reference().to_string();
        if LongBlob::of(object.value()).is_some() {
            return self.long_blob(name, BlobReader::open(store, object.reference())?);
        }
        let head = match store.subject(object, true)?.modified.as_i64() {
            Some(time) => value!({"object": name, "modified": time}),
            None => value!({"object": name}),
        };
        self.line(head, Some(object.value())).map_err(|error| error.in_object(object.reference()))
    }

    fn long_blob(&mut self, name: String, mut blob: BlobReader) -> Result<()> {
        self.line(value!({"blob": name, "bytes": blob.len()}), None)?;
        for _ in 0..blob.len().div_ceil(PIECE_BYTES) {
            let mut piece = Vec::new();
            blob.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)?;
            self.line(value!({"piece": OwnedValue::Blob(piece)}), None)?;
        }
        Ok(())
    }
}
