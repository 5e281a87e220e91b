//! OO7 in a key-value store: rkyv values read in place with no validation, and an index kept by hand.
#![allow(unsafe_code)]

use std::ops::{Deref, Range};
use std::path::Path;

use anyhow::Result;

use super::design::{ArchivedPart, Composite, Design, part_ids};
use super::{Database, Reading, Visited, Writing, toggled};
use crate::answer::Answer;
use crate::person::Id;
use crate::stores::StoreName;
use crate::tables::{self, Reader, Table, Tables, Writer, archive, id_in, key_of};

/// The ids of its children.
const ASSEMBLIES: Table = Table { number: 0, has_ids: true };
/// Its date, the id of its document, and those of its parts with the root first.
const COMPOSITES: Table = Table { number: 1, has_ids: true };
const DOCUMENTS: Table = Table { number: 2, has_ids: true };
const PARTS: Table = Table { number: 3, has_ids: true };
const BY_DATE: Table = Table { number: 4, has_ids: false };

pub(super) fn open(store: StoreName, folder: &Path) -> Result<Box<dyn Database>> {
    Ok(Box::new(tables::open(store, folder, &[ASSEMBLIES, COMPOSITES, DOCUMENTS, PARTS, BY_DATE])?))
}

fn list(numbers: impl IntoIterator<Item = u64>) -> Vec<u8> {
    numbers.into_iter().flat_map(key_of).collect()
}

fn record(composite: &Composite) -> Vec<u8> {
    list([composite.date.into(), composite.id].into_iter().chain(part_ids(composite.id)))
}

fn date_key(date: u32, part: Id) -> [u8; 12] {
    *(u128::from(date) << 64 | u128::from(part)).to_be_bytes().last_chunk().expect("it is longer")
}

impl Database for Box<dyn Tables> {
    fn load(&mut self, design: &Design) -> Result<()> {
        let (tables, row) = (&**self, |id: Id, value: Vec<u8>| (key_of(id).to_vec(), value));
        tables.load_from(
            ASSEMBLIES,
            &mut (1..)
                .zip(&design.assemblies)
                .map(|(id, children)| row(id, list(children.clone()))),
        )?;
        tables.load_from(
            COMPOSITES,
            &mut design.composites.values().map(|own| row(own.id, record(own))),
        )?;
        tables.load_from(
            DOCUMENTS,
            &mut design.composites.values().map(|own| row(own.id, own.document.clone().into())),
        )?;
        tables.load_from(PARTS, &mut design.parts().map(|(id, part)| row(id, archive(part))))?;
        let mut keys: Vec<_> = design.parts().map(|(id, part)| date_key(part.date, id)).collect();
        keys.sort_unstable();
        tables.load_from(BY_DATE, &mut keys.into_iter().map(|key| (key.into(), Vec::new())))
    }

    fn read(&self, work: &mut dyn FnMut(&dyn Reading) -> Result<()>) -> Result<()> {
        (**self).read(&mut |reader| work(&Opened(reader)))
    }

    fn write(&mut self, work: &mut dyn FnMut(&mut dyn Writing) -> Result<()>) -> Result<()> {
        (**self).write(&mut |writer| work(&mut Opened(Changing(writer, Vec::new()))))
    }

    fn close(self: Box<Self>) -> Result<()> {
        Tables::close(*self)
    }
}

struct Opened<T>(T);
/// With a buffer for the value that is being changed.
struct Changing<'w>(&'w mut dyn Writer, Vec<u8>);

impl<'w> Deref for Changing<'w> {
    type Target = dyn Reader + 'w;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

/// # Safety
/// `bytes` must be a value of [`PARTS`], where only archived parts are put. They may lie at any address.
#[inline]
unsafe fn part_in(bytes: &[u8]) -> &ArchivedPart<Id> {
    // SAFETY: the caller's promise.
    unsafe { rkyv::access_unchecked(bytes) }
}

impl<'r, T: Deref<Target = dyn Reader + 'r>> Reading for Opened<T> {
    fn children(&self, assembly: Id, out: &mut Vec<Id>) -> Result<()> {
        self.0.get(ASSEMBLIES, &key_of(assembly), |bytes| {
            out.extend(bytes.chunks(8).map(id_in));
            Ok(())
        })
    }

    fn root_part(&self, composite: Id) -> Result<Id> {
        self.0.get(COMPOSITES, &key_of(composite), |bytes| Ok(id_in(&bytes[..24])))
    }

    fn part(&self, id: Id) -> Result<Visited> {
        self.0.get(PARTS, &key_of(id), |bytes| {
            // SAFETY: it is a value of that table.
            let part = unsafe { part_in(bytes) };
            Ok((
                part.x.to_native(),
                part.connections.each_ref().map(|connection| connection.to.to_native()),
            ))
        })
    }

    fn built_on(&self, dates: Range<u32>, answer: &mut Answer) -> Result<()> {
        let visit = &mut |key: &[u8], _: &[u8]| {
            self.part(id_in(key)).map(|(x, _)| answer.add_integer(x.into()))
        };
        self.0.range(BY_DATE, &date_key(dates.start, 0)[..]..&date_key(dates.end, 0), visit)
    }

    fn scan(&self, answer: &mut Answer) -> Result<()> {
        self.0.scan(PARTS, &mut |_, bytes| {
            // SAFETY: it is a value of that table.
            answer.add_integer(unsafe { part_in(bytes) }.x.to_native().into());
            Ok(())
        })
    }
}

impl Changing<'_> {
    /// Copies a value into the buffer.
    fn fetch(&mut self, table: Table, id: Id) -> Result<()> {
        (&*self.0 as &dyn Reader).get(table, &key_of(id), |stored| {
            stored.clone_into(&mut self.1);
            Ok(())
        })
    }

    /// `change` may assign only numbers, so that no relative pointer moves.
    fn change_part<T>(
        &mut self,
        id: Id,
        change: impl FnOnce(&mut ArchivedPart<Id>) -> T,
    ) -> Result<T> {
        self.fetch(PARTS, id)?;
        // SAFETY: the buffer is a copy of an archived part.
        let result = change(unsafe {
            rkyv::access_unchecked_mut::<ArchivedPart<Id>>(&mut self.1).unseal_unchecked()
        });
        self.0.put(PARTS, &key_of(id), &self.1).map(|()| result)
    }
}

impl Writing for Opened<Changing<'_>> {
    fn swap_x_and_y(&mut self, part: Id) -> Result<()> {
        self.0.change_part(part, |part| std::mem::swap(&mut part.x, &mut part.y))
    }

    fn toggle_date(&mut self, id: Id) -> Result<()> {
        let old = self.0.change_part(id, |part| {
            let old = part.date.to_native();
            part.date = toggled(old).into();
            old
        })?;
        self.0.0.delete(BY_DATE, &date_key(old, id))?;
        self.0.0.put(BY_DATE, &date_key(toggled(old), id), &[])
    }

    fn insert(&mut self, composite: &Composite, assembly: Id) -> Result<()> {
        self.0.fetch(ASSEMBLIES, assembly)?;
        let (Changing(writer, children), key) = (&mut self.0, key_of(composite.id));
        writer.put(ASSEMBLIES, &key_of(assembly), &[&children[..], &key].concat())?;
        writer.put(COMPOSITES, &key, &record(composite))?;
        writer.put(DOCUMENTS, &key, composite.document.as_bytes())?;
        composite.parts_with_ids().try_for_each(|(id, part)| {
            writer.put(PARTS, &key_of(id), &archive(part))?;
            writer.put(BY_DATE, &date_key(part.date, id), &[])
        })
    }

    fn delete(&mut self, composite: Id, assembly: Id) -> Result<()> {
        let own = &mut self.0;
        own.fetch(ASSEMBLIES, assembly)?;
        own.0.put(ASSEMBLIES, &key_of(assembly), &own.1[..own.1.len() - 8])?;
        own.fetch(COMPOSITES, composite)?;
        let record = std::mem::take(&mut own.1);
        for key in record[16..].chunks(8) {
            // SAFETY: it is a value of that table.
            let date =
                own.get(PARTS, key, |bytes| Ok(unsafe { part_in(bytes) }.date.to_native()))?;
            own.0.delete(BY_DATE, &date_key(date, id_in(key)))?;
            own.0.delete(PARTS, key)?;
        }
        own.0.delete(DOCUMENTS, &record[8..16])?;
        own.0.delete(COMPOSITES, &key_of(composite))
    }
}
