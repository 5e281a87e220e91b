//! fjall with one writer, loads by ingestion, and hash indexes in the blocks of tables that have ids.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use fjall::config::HashRatioPolicy;
use fjall::{
    KeyspaceCreateOptions, PersistMode, Readable, SingleWriterTxDatabase, SingleWriterTxKeyspace,
    SingleWriterWriteTx,
};

use super::{CACHE_BYTES, Reader, Rows, Table, Tables, Visit, VisitValue, Writer, name_of};

pub struct Fjall {
    tables: Vec<SingleWriterTxKeyspace>,
    database: SingleWriterTxDatabase,
    syncs: bool,
}

impl Fjall {
    pub fn open(folder: &Path, tables: &[Table]) -> Result<Self> {
        let database =
            SingleWriterTxDatabase::builder(folder).cache_size(CACHE_BYTES as u64).open()?;
        let options = |table: &Table| {
            let hashes = HashRatioPolicy::all(if table.has_ids { 8.0 } else { 0.0 });
            KeyspaceCreateOptions::default()
                .expect_point_read_hits(true)
                .data_block_hash_ratio_policy(hashes)
        };
        let tables =
            tables.iter().map(|table| database.keyspace(name_of(*table), || options(table)));
        Ok(Self { tables: tables.collect::<Result<_, _>>()?, database, syncs: true })
    }
}

impl Tables for Fjall {
    fn load(&self, table: Table, rows: Rows<'_>) -> Result<()> {
        let mut ingestion = self.tables[table.number].inner().start_ingestion()?;
        rows(&mut |key, value| Ok(ingestion.write(key, value)?))?;
        Ok(ingestion.finish()?)
    }

    fn read(&self, work: &mut dyn FnMut(&dyn Reader) -> Result<()>) -> Result<()> {
        work(&Opened(&self.tables, self.database.read_tx()))
    }

    fn write(&self, work: &mut dyn FnMut(&mut dyn Writer) -> Result<()>) -> Result<()> {
        let mut opened = Opened(&self.tables, self.database.write_tx());
        work(&mut opened)?;
        opened.1.commit()?;
        // After the writer's turn, so that another can write meanwhile.
        if self.syncs {
            self.database.persist(PersistMode::SyncData)?;
        }
        Ok(())
    }

    fn defer_syncs(&mut self) -> Result<()> {
        self.syncs = false;
        Ok(())
    }

    fn compact(&self) -> Result<()> {
        let compact = |own: &SingleWriterTxKeyspace| {
            own.inner().rotate_memtable_and_wait().and_then(|()| own.inner().major_compact())
        };
        Ok(self.tables.iter().try_for_each(compact)?)
    }
}

struct Opened<'t, T>(&'t [SingleWriterTxKeyspace], T);

impl<T: Readable> Reader for Opened<'_, T> {
    fn find(&self, table: Table, key: &[u8], visit: VisitValue<'_>) -> Result<bool> {
        Ok(self
            .1
            .get(&self.0[table.number], key)?
            .map(|value| visit(&value))
            .transpose()?
            .is_some())
    }

    fn range(&self, table: Table, keys: Range<&[u8]>, visit: Visit<'_>) -> Result<()> {
        self.1.range(&self.0[table.number], keys).try_for_each(|row| {
            let (key, value) = row.into_inner()?;
            visit(&key, &value)
        })
    }
}

impl Writer for Opened<'_, SingleWriterWriteTx<'_>> {
    fn put(&mut self, table: Table, key: &[u8], value: &[u8]) -> Result<()> {
        self.1.insert(&self.0[table.number], key, value);
        Ok(())
    }

    fn delete(&mut self, table: Table, key: &[u8]) -> Result<()> {
        self.1.remove(&self.0[table.number], key);
        Ok(())
    }
}
