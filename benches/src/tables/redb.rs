//! redb, with integer keys for ids and loads through an appending cursor. A transaction opens only the tables that it uses.

use std::cell::OnceCell;
use std::ops::{Bound, Range};
use std::path::Path;

use anyhow::Result;
use redb::{
    Builder, Database, Key, ReadOnlyTable, ReadTransaction, ReadableDatabase, ReadableTable,
    TableDefinition, WriteTransaction,
};

use super::{
    CACHE_BYTES, Reader, Rows, Table, Tables, Visit, VisitValue, Writer, id_in, key_of, name_of,
};
use crate::person::Id;

type Bytes = &'static [u8];

pub struct Redb(Database);

fn definition<K: Key>(table: Table) -> TableDefinition<'static, K, Bytes> {
    TableDefinition::new(name_of(table))
}

impl Redb {
    pub fn open(folder: &Path, _: &[Table]) -> Result<Self> {
        Ok(Self(Builder::new().set_cache_size(CACHE_BYTES).create(folder.join("tables.redb"))?))
    }
}

impl Tables for Redb {
    fn load(&self, table: Table, rows: Rows<'_>) -> Result<()> {
        let tx = self.0.begin_write()?;
        if table.has_ids {
            let mut own = tx.open_table(definition::<Id>(table))?;
            let mut end = own.upper_bound_mut(Bound::<Id>::Unbounded)?;
            rows(&mut |key, value| Ok(end.insert_before(id_in(key), value)?))?;
            end.close()?;
        } else {
            let mut own = tx.open_table(definition::<Bytes>(table))?;
            let mut end = own.upper_bound_mut(Bound::<&[u8]>::Unbounded)?;
            rows(&mut |key, value| Ok(end.insert_before(key, value)?))?;
            end.close()?;
        }
        Ok(tx.commit()?)
    }

    fn read(&self, work: &mut dyn FnMut(&dyn Reader) -> Result<()>) -> Result<()> {
        work(&Opened::new(&self.0.begin_read()?))
    }

    fn write(&self, work: &mut dyn FnMut(&mut dyn Writer) -> Result<()>) -> Result<()> {
        let tx = self.0.begin_write()?;
        work(&mut Opened::new(&tx))?;
        Ok(tx.commit()?)
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(self.0.close()?)
    }
}

trait Transaction {
    type Table<K: Key + 'static>: ReadableTable<K, Bytes>;

    fn open<K: Key>(&self, table: Table) -> Result<Self::Table<K>>;
}

impl Transaction for &ReadTransaction {
    type Table<K: Key + 'static> = ReadOnlyTable<K, Bytes>;

    fn open<K: Key>(&self, table: Table) -> Result<Self::Table<K>> {
        Ok(self.open_table(definition(table))?)
    }
}

impl<'t> Transaction for &'t WriteTransaction {
    type Table<K: Key + 'static> = redb::Table<'t, K, Bytes>;

    fn open<K: Key>(&self, table: Table) -> Result<Self::Table<K>> {
        Ok(self.open_table(definition(table))?)
    }
}

enum Handle<T: Transaction> {
    ById(T::Table<Id>),
    ByKey(T::Table<Bytes>),
}

struct Opened<T: Transaction> {
    tx: T,
    tables: [OnceCell<Handle<T>>; 6],
}

impl<T: Transaction> Opened<T> {
    fn new(tx: T) -> Self {
        Self { tx, tables: Default::default() }
    }

    #[inline]
    fn table(&self, table: Table) -> Result<&Handle<T>> {
        if let Some(handle) = self.tables[table.number].get() {
            return Ok(handle);
        }
        let handle = if table.has_ids {
            Handle::ById(self.tx.open(table)?)
        } else {
            Handle::ByKey(self.tx.open(table)?)
        };
        Ok(self.tables[table.number].get_or_init(|| handle))
    }

    fn table_mut(&mut self, table: Table) -> Result<&mut Handle<T>> {
        self.table(table)?;
        Ok(self.tables[table.number].get_mut().expect("it was just opened"))
    }
}

impl<T: Transaction> Reader for Opened<T> {
    fn find(&self, table: Table, key: &[u8], visit: VisitValue<'_>) -> Result<bool> {
        let found = match self.table(table)? {
            Handle::ById(own) => own.get(id_in(key))?,
            Handle::ByKey(own) => own.get(key)?,
        };
        Ok(found.map(|value| visit(value.value())).transpose()?.is_some())
    }

    fn range(&self, table: Table, keys: Range<&[u8]>, visit: Visit<'_>) -> Result<()> {
        match self.table(table)? {
            Handle::ById(own) => {
                own.range(id_in(keys.start)..id_in(keys.end))?.try_for_each(|row| {
                    let (key, value) = row?;
                    visit(&key_of(key.value()), value.value())
                })
            }
            Handle::ByKey(own) => own.range(keys)?.try_for_each(|row| {
                let (key, value) = row?;
                visit(key.value(), value.value())
            }),
        }
    }
}

impl Writer for Opened<&WriteTransaction> {
    fn put(&mut self, table: Table, key: &[u8], value: &[u8]) -> Result<()> {
        Ok(match self.table_mut(table)? {
            Handle::ById(own) => own.insert(id_in(key), value).map(drop),
            Handle::ByKey(own) => own.insert(key, value).map(drop),
        }?)
    }

    fn delete(&mut self, table: Table, key: &[u8]) -> Result<()> {
        Ok(match self.table_mut(table)? {
            Handle::ById(own) => own.remove(id_in(key)).map(drop),
            Handle::ByKey(own) => own.remove(key).map(drop),
        }?)
    }
}
