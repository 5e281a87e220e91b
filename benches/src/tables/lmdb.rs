//! LMDB through heed, with integer keys for ids and appending loads.
#![allow(unsafe_code)]

use std::ops::{Bound, Range};
use std::path::Path;

use anyhow::Result;
use heed::types::Bytes;
use heed::{
    CommitOrAbort, Database, DatabaseOpener, Env, EnvOpenOptions, IntegerComparator, PutFlags,
    RoTxn, RwTxn, WithTls,
};

use super::{Reader, Rows, Table, Tables, Visit, VisitValue, Writer, id_in, key_of, name_of};
use crate::person::Id;

pub struct Lmdb {
    env: Env,
    tables: Vec<Handle>,
}

enum Handle {
    ById(Database<'static, Bytes, Bytes, IntegerComparator>),
    ByKey(Database<'static, Bytes, Bytes>),
}

/// Evaluates `$body` with a table's database, and with a key as that has it.
macro_rules! with {
    ($handle:expr, $key:ident, $database:ident => $body:expr) => {
        match $handle {
            Handle::ById($database) => {
                let $key = &id_in($key).to_ne_bytes()[..];
                $body
            }
            Handle::ByKey($database) => $body,
        }
    };
}

impl Lmdb {
    pub fn open(folder: &Path, tables: &[Table]) -> Result<Self> {
        // SAFETY: the folder is this run's own, and nothing but LMDB changes it while it is open.
        let env = unsafe { EnvOpenOptions::new().map_size(64 << 30).max_dbs(8).open(folder) }?;
        let handle = |&table: &Table| -> Result<_> {
            let created = env.create_databases_and_commit(env.write_txn()?, |opener, tx| {
                let options =
                    || DatabaseOpener::<WithTls>::database_options(opener).types::<Bytes, Bytes>();
                let by_id = table
                    .has_ids
                    .then(|| {
                        options()
                            .key_comparator::<IntegerComparator>()
                            .name(name_of(table))
                            .create(tx)
                    })
                    .transpose()?;
                let by_key = (!table.has_ids)
                    .then(|| options().name(name_of(table)).create(tx))
                    .transpose()?;
                heed::Result::Ok(CommitOrAbort::<_, ()>::Commit((by_id, by_key)))
            })?;
            let (by_id, by_key) = created.unwrap_commit();
            Ok(by_id.map(Handle::ById).or(by_key.map(Handle::ByKey)).expect("it is one of the two"))
        };
        Ok(Self { tables: tables.iter().map(handle).collect::<Result<_>>()?, env })
    }
}

impl Tables for Lmdb {
    fn load(&self, table: Table, rows: Rows<'_>) -> Result<()> {
        let mut tx = self.env.write_txn()?;
        rows(&mut |key, value| {
            Ok(
                with!(&self.tables[table.number], key, own => own.put_with_flags(&mut tx, PutFlags::APPEND, key, value))?,
            )
        })?;
        Ok(tx.commit()?)
    }

    fn read(&self, work: &mut dyn FnMut(&dyn Reader) -> Result<()>) -> Result<()> {
        let tx = self.env.read_txn()?;
        work(&Reading(&self.tables, &tx))
    }

    fn write(&self, work: &mut dyn FnMut(&mut dyn Writer) -> Result<()>) -> Result<()> {
        let mut writing = Writing(&self.tables, self.env.write_txn()?);
        work(&mut writing)?;
        Ok(writing.1.commit()?)
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.env.prepare_for_closing().wait();
        Ok(())
    }
}

struct Reading<'t>(&'t [Handle], &'t RoTxn<'t>);
struct Writing<'t>(&'t [Handle], RwTxn<'t>);

impl Reader for Reading<'_> {
    fn find(&self, table: Table, key: &[u8], visit: VisitValue<'_>) -> Result<bool> {
        Ok(with!(&self.0[table.number], key, own => own.get(self.1, key))?
            .map(visit)
            .transpose()?
            .is_some())
    }

    fn range(&self, table: Table, keys: Range<&[u8]>, visit: Visit<'_>) -> Result<()> {
        match &self.0[table.number] {
            Handle::ById(own) => {
                let [start, end] = [keys.start, keys.end].map(|key| id_in(key).to_ne_bytes());
                for row in
                    own.range(self.1, &(Bound::Included(&start[..]), Bound::Excluded(&end[..])))?
                {
                    let (key, value) = row?;
                    visit(&key_of(Id::from_ne_bytes(key.try_into()?)), value)?;
                }
            }
            Handle::ByKey(own) => {
                for row in
                    own.range(self.1, &(Bound::Included(keys.start), Bound::Excluded(keys.end)))?
                {
                    let (key, value) = row?;
                    visit(key, value)?;
                }
            }
        }
        Ok(())
    }
}

impl Reader for Writing<'_> {
    fn find(&self, table: Table, key: &[u8], visit: VisitValue<'_>) -> Result<bool> {
        Reading(self.0, &self.1).find(table, key, visit)
    }

    fn range(&self, table: Table, keys: Range<&[u8]>, visit: Visit<'_>) -> Result<()> {
        Reading(self.0, &self.1).range(table, keys, visit)
    }
}

impl Writer for Writing<'_> {
    fn put(&mut self, table: Table, key: &[u8], value: &[u8]) -> Result<()> {
        Ok(with!(&self.0[table.number], key, own => own.put(&mut self.1, key, value))?)
    }

    fn delete(&mut self, table: Table, key: &[u8]) -> Result<()> {
        Ok(with!(&self.0[table.number], key, own => own.delete(&mut self.1, key)).map(drop)?)
    }
}
