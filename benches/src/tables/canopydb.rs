//! Canopydb with its log. A transaction opens only the trees that it uses.

use std::cell::OnceCell;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use canopydb::{Database, DbOptions, EnvOptions, Transaction, Tree};

use super::{CACHE_BYTES, Reader, Table, Tables, Visit, VisitValue, Writer, name_of};

pub struct Canopydb {
    database: Database,
    syncs: bool,
}

impl Canopydb {
    pub fn open(folder: &Path, tables: &[Table]) -> Result<Self> {
        let mut options = EnvOptions::new(folder);
        (options.page_cache_size, options.wait_bg_threads_on_drop) = (CACHE_BYTES, true);
        let database = Database::with_options(options, DbOptions::default())?;
        if database.begin_read()?.list_trees()?.is_empty() {
            let tx = database.begin_write()?;
            for &table in tables {
                tx.get_or_create_tree(name_of(table).as_bytes())?;
            }
            tx.commit_with(true)?;
        }
        Ok(Self { database, syncs: true })
    }
}

impl Tables for Canopydb {
    fn read(&self, work: &mut dyn FnMut(&dyn Reader) -> Result<()>) -> Result<()> {
        let tx = self.database.begin_read()?;
        work(&Opened(&tx, Default::default()))
    }

    fn write(&self, work: &mut dyn FnMut(&mut dyn Writer) -> Result<()>) -> Result<()> {
        let tx = self.database.begin_write()?;
        work(&mut Opened(&tx, Default::default()))?;
        Ok(tx.commit_with(self.syncs).map(drop)?)
    }

    fn defer_syncs(&mut self) -> Result<()> {
        self.syncs = false;
        Ok(())
    }

    fn compact(&self) -> Result<()> {
        Ok(self.database.compact()?)
    }
}

struct Opened<'t>(&'t Transaction, [OnceCell<Tree<'t>>; 6]);

impl<'t> Opened<'t> {
    #[inline]
    fn tree(&self, table: Table) -> Result<&Tree<'t>> {
        if let Some(tree) = self.1[table.number].get() {
            return Ok(tree);
        }
        let tree = self.0.get_tree(name_of(table).as_bytes())?.context("a tree is missing")?;
        Ok(self.1[table.number].get_or_init(|| tree))
    }

    fn tree_mut(&mut self, table: Table) -> Result<&mut Tree<'t>> {
        self.tree(table)?;
        Ok(self.1[table.number].get_mut().expect("it was just opened"))
    }
}

impl Reader for Opened<'_> {
    fn find(&self, table: Table, key: &[u8], visit: VisitValue<'_>) -> Result<bool> {
        Ok(self.tree(table)?.get(key)?.map(|value| visit(&value)).transpose()?.is_some())
    }

    fn range(&self, table: Table, keys: Range<&[u8]>, visit: Visit<'_>) -> Result<()> {
        self.tree(table)?.range(keys)?.try_for_each(|row| {
            let (key, value) = row?;
            visit(&key, &value)
        })
    }
}

impl Writer for Opened<'_> {
    fn put(&mut self, table: Table, key: &[u8], value: &[u8]) -> Result<()> {
        Ok(self.tree_mut(table)?.insert(key, value)?)
    }

    fn delete(&mut self, table: Table, key: &[u8]) -> Result<()> {
        Ok(self.tree_mut(table)?.delete(key).map(drop)?)
    }
}
