//! The stores, behind one trait.
//!
//! Each call does a whole batch, so the dynamic dispatch is outside the loops that are timed.
//! Every commit is synced before it returns, unless it is said to be deferred.

mod in_memory;
mod lmdb;
mod native;
mod on_tables;
mod redb;
mod smolsoup;
mod sqlite;

use std::fmt;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, bail};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

pub use self::in_memory::InMemory;
pub use self::smolsoup::{Linked, Smolsoup};
pub use self::sqlite::{SETTINGS as SQLITE_SETTINGS, Sqlite};
use self::{lmdb::Lmdb, on_tables::OnTables, redb::Redb};
use crate::answer::Answer;
use crate::person::{Id, Person};

pub const MISSING: &str = "a record or one of its fields is missing";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indexes {
    None,
    /// A unique index on `email`, and another on `age`.
    EmailAndAge,
}

/// A new value for one field.
#[derive(Clone, Copy)]
pub enum Change {
    Score(f64),
    Age(u32),
}

/// What every store can do. A read takes one snapshot unless it says otherwise.
pub trait Contender: Sync {
    /// Adds the records to an empty store, in one commit.
    fn load(&mut self, people: &[Person]) -> Result<()>;

    /// The `address.zip` of each id, in the quickest way that the store has.
    fn get_field(&self, ids: &[Id]) -> Result<Answer>;

    /// The same by plain string keys. A store with no such choice keeps its quickest way.
    fn get_field_by_keys(&self, ids: &[Id]) -> Result<Answer> {
        self.get_field(ids)
    }

    /// The same with a new snapshot for each id.
    fn get_field_afresh(&self, ids: &[Id]) -> Result<Answer> {
        ids.chunks(1).try_fold(Answer::default(), |all, id| Ok(all.merge(self.get_field(id)?)))
    }

    /// The same, in calls that take many ids each.
    fn get_many(&self, ids: &[Id]) -> Result<Answer> {
        self.get_field(ids)
    }

    /// The `age` of each id.
    fn get_integer(&self, ids: &[Id]) -> Result<Answer>;

    /// Each record as an owned struct.
    fn get_struct(&self, ids: &[Id]) -> Result<Answer>;

    /// The ids met on a walk that goes to `friends[turn]` for each turn.
    fn chase(&self, start: Id, turns: &[u8]) -> Result<Answer>;

    /// The sum of `score` where `active`.
    fn scan(&self) -> Result<Answer>;

    /// The same as a query. A store with no queries keeps its quickest way.
    fn scan_by_query(&self, _threads: usize) -> Result<Answer> {
        self.scan()
    }

    /// The `address.zip` of the record with each email.
    fn index_get(&self, emails: &[String]) -> Result<Answer>;

    /// The sum of `score` over a range of ages, through the index.
    fn index_range(&self, ages: Range<u32>) -> Result<Answer>;

    /// Makes the changes in one commit.
    fn update(&mut self, changes: &[(Id, Change)]) -> Result<()>;

    /// Has later updates wait for the disk as little as the store can, while a power cut still cannot damage it.
    fn defer_syncs(&mut self) -> Result<()>;

    /// Removes records from a store with no indexes, in one commit.
    fn remove(&mut self, ids: &[Id]) -> Result<()>;

    fn close(self: Box<Self>) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub enum StoreName {
    Smolsoup,
    Lmdb,
    Redb,
    Sqlite,
    Fjall,
    Canopydb,
    NativeDb,
    Vec,
    /// smolsoup with a key
    Encrypted,
    /// Needs the feature `sqlcipher`
    Sqlcipher,
}

impl StoreName {
    pub const USUAL: [Self; 5] = [Self::Smolsoup, Self::Lmdb, Self::Redb, Self::Sqlite, Self::Vec];

    pub fn has_files(self) -> bool {
        self != Self::Vec
    }

    /// Whether several processes can have it open for writing.
    pub fn takes_several_writers(self) -> bool {
        !matches!(self, Self::Vec | Self::Fjall | Self::Canopydb | Self::NativeDb)
    }

    /// Makes an empty store in `folder`, with its indexes declared.
    pub fn create(self, folder: &Path, indexes: Indexes) -> Result<Box<dyn Contender>> {
        Ok(match self {
            Self::Smolsoup => Box::new(Smolsoup::create(folder, indexes)?),
            Self::Encrypted => {
                Box::new(Smolsoup::create_with(&Smolsoup::encrypted(), folder, indexes)?)
            }
            Self::Sqlcipher => Box::new(Sqlite::open(folder)?.encrypted().with_tables(indexes)?),
            Self::Lmdb => Box::new(Lmdb::create(folder, indexes)?),
            Self::Redb => Box::new(Redb::create(folder, indexes)?),
            Self::Sqlite => Box::new(Sqlite::open(folder)?.with_tables(indexes)?),
            Self::Fjall | Self::Canopydb | Self::NativeDb => self.open(folder, indexes)?,
            Self::Vec => Box::new(InMemory::sharing(Default::default(), indexes)),
        })
    }

    /// Opens a store for reading and writing.
    pub fn open(self, folder: &Path, indexes: Indexes) -> Result<Box<dyn Contender>> {
        Ok(match self {
            Self::Smolsoup => Box::new(Smolsoup::open(folder)?),
            Self::Encrypted => {
                Box::new(Smolsoup::over(Smolsoup::encrypted().open(Smolsoup::file(folder))?)?)
            }
            Self::Sqlcipher => Box::new(Sqlite::open(folder)?.encrypted()),
            Self::Lmdb => Box::new(Lmdb::open(folder, indexes)?),
            Self::Redb => Box::new(Redb::open(folder, indexes)?),
            Self::Sqlite => Box::new(Sqlite::open(folder)?),
            Self::Fjall | Self::Canopydb => Box::new(OnTables::open(self, folder, indexes)?),
            Self::NativeDb => native::open(folder, indexes)?,
            Self::Vec => bail!("a Vec has no file to open"),
        })
    }

    /// Opens a store that other processes write to as well.
    pub fn open_shared(self, folder: &Path) -> Result<Box<dyn Contender>> {
        match self {
            Self::Redb => Ok(Box::new(Redb::open_shared(folder)?)),
            _ => self.open(folder, Indexes::None),
        }
    }

    /// Compacts a closed store, durably.
    pub fn compact(self, folder: &Path) -> Result<()> {
        match self {
            Self::Smolsoup => Smolsoup::compact(::smolsoup::Store::options(), folder),
            Self::Encrypted => Smolsoup::compact(Smolsoup::encrypted(), folder),
            Self::Sqlcipher => Sqlite::open(folder)?.encrypted().compact(),
            Self::Lmdb => Lmdb::compact(folder),
            Self::Redb => Redb::compact(folder),
            Self::Sqlite => Sqlite::open(folder)?.compact(),
            Self::Fjall | Self::Canopydb => {
                OnTables::open(self, folder, Indexes::None)?.tables.compact()
            }
            Self::NativeDb => native::compact(folder),
            Self::Vec => bail!("a Vec has no file to compact"),
        }
    }
}

impl fmt::Display for StoreName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
