//! The ordered key-value stores behind one trait, so that a workload is written once for all of them.
//!
//! Each has a cache that holds all its data, and syncs every commit.

mod canopydb;
mod fjall;
mod lmdb;
mod redb;

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::person::Id;
use crate::stores::StoreName;

pub const CACHE_BYTES: usize = 4 << 30;

#[derive(Clone, Copy)]
pub struct Table {
    /// Its place in the list that the store is opened with.
    pub number: usize,
    /// Whether its keys are ids, which a store may keep as integers. Those of [`key_of`] sort as the ids do.
    pub has_ids: bool,
}

pub fn key_of(id: Id) -> [u8; 8] {
    id.to_be_bytes()
}

/// The id that a key ends with.
#[inline]
pub fn id_in(key: &[u8]) -> Id {
    Id::from_be_bytes(*key.last_chunk().expect("the key ends with an id"))
}

/// Shows each of some rows to its argument.
pub type Rows<'r> = &'r mut dyn FnMut(Visit<'_>) -> Result<()>;
/// Takes a key and its value.
pub type Visit<'v> = &'v mut dyn FnMut(&[u8], &[u8]) -> Result<()>;
pub type VisitValue<'v> = &'v mut dyn FnMut(&[u8]) -> Result<()>;

pub trait Tables: Sync {
    /// Fills an empty table with rows that come in order, in the store's quickest way.
    fn load(&self, table: Table, rows: Rows<'_>) -> Result<()> {
        self.write(&mut |writer| rows(&mut |key, value| writer.put(table, key, value)))
    }

    fn read(&self, work: &mut dyn FnMut(&dyn Reader) -> Result<()>) -> Result<()>;

    /// One durable commit.
    fn write(&self, work: &mut dyn FnMut(&mut dyn Writer) -> Result<()>) -> Result<()>;

    /// Has later commits return without a sync.
    fn defer_syncs(&mut self) -> Result<()> {
        bail!("this store's syncs are deferred elsewhere")
    }

    fn compact(&self) -> Result<()> {
        bail!("this store is compacted elsewhere")
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

impl dyn Tables {
    pub fn load_from(
        &self,
        table: Table,
        mut rows: impl Iterator<Item = (Vec<u8>, Vec<u8>)>,
    ) -> Result<()> {
        self.load(table, &mut |put| rows.try_for_each(|(key, value)| put(&key, &value)))
    }
}

pub trait Reader {
    /// Says whether the key is there.
    fn find(&self, table: Table, key: &[u8], visit: VisitValue<'_>) -> Result<bool>;

    fn range(&self, table: Table, keys: Range<&[u8]>, visit: Visit<'_>) -> Result<()>;
}

pub trait Writer: Reader {
    fn put(&mut self, table: Table, key: &[u8], value: &[u8]) -> Result<()>;

    fn delete(&mut self, table: Table, key: &[u8]) -> Result<()>;
}

impl dyn Reader + '_ {
    /// What `read` makes of a value that has to be there.
    #[inline]
    pub fn get<T: Default>(
        &self,
        table: Table,
        key: &[u8],
        mut read: impl FnMut(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let mut found = T::default();
        ensure!(
            self.find(table, key, &mut |value| read(value).map(|value| found = value))?,
            "a key is missing"
        );
        Ok(found)
    }

    /// All of a table that has ids.
    pub fn scan(&self, table: Table, visit: Visit<'_>) -> Result<()> {
        self.range(table, &key_of(0)..&key_of(Id::MAX), visit)
    }
}

/// Opens or creates a store with these tables.
pub fn open(store: StoreName, folder: &Path, tables: &[Table]) -> Result<Box<dyn Tables>> {
    Ok(match store {
        StoreName::Lmdb => Box::new(lmdb::Lmdb::open(folder, tables)?),
        StoreName::Redb => Box::new(redb::Redb::open(folder, tables)?),
        StoreName::Fjall => Box::new(fjall::Fjall::open(folder, tables)?),
        StoreName::Canopydb => Box::new(canopydb::Canopydb::open(folder, tables)?),
        _ => bail!("{store} is no key-value store"),
    })
}

fn name_of(table: Table) -> &'static str {
    ["a", "b", "c", "d", "e", "f"][table.number]
}

/// A value as rkyv lays it out.
pub fn archive<T>(value: &T) -> Vec<u8>
where
    T: for<'a> rkyv::Serialize<
            rkyv::api::high::HighSerializer<
                Vec<u8>,
                rkyv::ser::allocator::ArenaHandle<'a>,
                rkyv::rancor::Panic,
            >,
        >,
{
    rkyv::rancor::ResultExt::always_ok(rkyv::api::high::to_bytes_in(value, Vec::with_capacity(256)))
}
