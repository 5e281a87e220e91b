//! LMDB through heed: integer keys, appending loads, rkyv values read in place with no validation,
//! and indexes kept by hand.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use heed::byteorder::NativeEndian;
use heed::types::{Bytes, Str, U32, U64};
use heed::{
    CommitOrAbort, CompactionOption, Database, DatabaseFlags, DatabaseOpener, Env, EnvFlags,
    EnvOpenOptions, FlagSetMode, IntegerComparator, PutFlags, RoTxn, WithTls,
};
use rkyv::rancor;

use super::{Change, Contender, Indexes, MISSING};
use crate::answer::Answer;
use crate::person::{ArchivedPerson, Id, Person};

/// Address space only: the file grows as it is written.
const MAP_BYTES: usize = 64 << 30;

type IdCodec = U64<NativeEndian>;
type AgeCodec = U32<NativeEndian>;

pub struct Lmdb {
    env: Env,
    indexes: Indexes,
    people: Database<'static, IdCodec, Bytes, IntegerComparator>,
    by_email: Database<'static, Str, IdCodec>,
    by_age: Database<'static, AgeCodec, IdCodec, IntegerComparator, IntegerComparator>,
}

/// Applies `$method`, which is `create` or `open`, to the three databases.
macro_rules! databases {
    ($opener:ident.$method:ident($tx:ident)) => {{
        let options = || DatabaseOpener::<WithTls>::database_options($opener);
        let people = options().types::<IdCodec, Bytes>().key_comparator::<IntegerComparator>();
        let by_age = options().types::<AgeCodec, IdCodec>().key_comparator::<IntegerComparator>();
        heed::Result::Ok(CommitOrAbort::<_, ()>::Commit((
            { people }.name("people").$method($tx)?,
            options().types::<Str, IdCodec>().name("by_email").$method($tx)?,
            by_age
                .dup_sort_comparator::<IntegerComparator>()
                .flags(DatabaseFlags::DUP_SORT | DatabaseFlags::DUP_FIXED)
                .name("by_age")
                .$method($tx)?,
        )))
    }};
}

impl Lmdb {
    pub fn create(folder: &Path, indexes: Indexes) -> Result<Self> {
        let env = open_env(folder)?;
        let (people, by_email, by_age) = env
            .create_databases_and_commit(env.write_txn()?, |opener, tx| {
                databases!(opener.create(tx))
            })?
            .unwrap_commit();
        Ok(Self { env, indexes, people, by_email, by_age })
    }

    pub fn open(folder: &Path, indexes: Indexes) -> Result<Self> {
        let env = open_env(folder)?;
        let (people, by_email, by_age) = env
            .open_databases_and_commit(env.read_txn()?, |opener, tx| databases!(opener.open(tx)))?
            .unwrap_commit();
        let ((people, by_email), by_age) =
            people.zip(by_email).zip(by_age).context("a database is missing")?;
        Ok(Self { env, indexes, people, by_email, by_age })
    }

    /// This drops free pages, but leaves half-empty ones as they are.
    pub fn compact(folder: &Path) -> Result<()> {
        let copy = folder.join("copy.mdb");
        open_env(folder)?.copy_to_path(&copy, CompactionOption::Enabled)?.sync_all()?;
        fs::rename(copy, folder.join("data.mdb"))?;
        if cfg!(unix) {
            File::open(folder)?.sync_all()?;
        }
        Ok(())
    }

    #[inline]
    fn person<'t>(&self, tx: &'t RoTxn<'_>, id: Id) -> Result<&'t ArchivedPerson<Id>> {
        // SAFETY: the bytes are a value of `people`.
        Ok(unsafe { archived(self.people.get(tx, &id)?.context(MISSING)?) })
    }
}

fn open_env(folder: &Path) -> Result<Env> {
    // SAFETY: the folder is this run's own, and nothing but LMDB changes it while it is open.
    Ok(unsafe { EnvOpenOptions::new().map_size(MAP_BYTES).max_dbs(3).open(folder) }?)
}

/// # Safety
/// `bytes` must be a value of the `people` database.
#[inline]
unsafe fn archived(bytes: &[u8]) -> &ArchivedPerson<Id> {
    // SAFETY: only archived `Person`s are put there, and rkyv's `unaligned` feature lets them lie
    // at any address.
    unsafe { rkyv::access_unchecked(bytes) }
}

impl Contender for Lmdb {
    fn load(&mut self, people: &[Person]) -> Result<()> {
        let mut tx = self.env.write_txn()?;
        let mut bytes = Vec::new();
        for person in people {
            bytes.clear();
            bytes = rkyv::api::high::to_bytes_in::<_, rancor::Error>(person, bytes)?;
            let Person { id, email, age, .. } = person;
            self.people.put_with_flags(&mut tx, PutFlags::APPEND, id, &bytes)?;
            if self.indexes == Indexes::EmailAndAge {
                self.by_email.put_with_flags(&mut tx, PutFlags::NO_OVERWRITE, email, id)?;
                self.by_age.put_with_flags(&mut tx, PutFlags::APPEND_DUP, age, id)?;
            }
        }
        Ok(tx.commit()?)
    }

    fn get_field(&self, ids: &[Id]) -> Result<Answer> {
        let tx = self.env.read_txn()?;
        let mut answer = Answer::default();
        for &id in ids {
            answer.add_text(&self.person(&tx, id)?.address.zip);
        }
        Ok(answer)
    }

    fn get_integer(&self, ids: &[Id]) -> Result<Answer> {
        let tx = self.env.read_txn()?;
        let mut answer = Answer::default();
        for &id in ids {
            answer.add_integer(self.person(&tx, id)?.age.to_native().into());
        }
        Ok(answer)
    }

    fn get_struct(&self, ids: &[Id]) -> Result<Answer> {
        let tx = self.env.read_txn()?;
        let mut answer = Answer::default();
        for &id in ids {
            let person = rkyv::deserialize::<Person, rancor::Error>(self.person(&tx, id)?)?;
            answer.add_person(&person, |id| id);
        }
        Ok(answer)
    }

    fn chase(&self, mut id: Id, turns: &[u8]) -> Result<Answer> {
        let tx = self.env.read_txn()?;
        let mut answer = Answer::default();
        for &turn in turns {
            id = self.person(&tx, id)?.friends[usize::from(turn)].to_native();
            answer.add_integer(id);
        }
        Ok(answer)
    }

    fn scan(&self) -> Result<Answer> {
        let tx = self.env.read_txn()?;
        let mut answer = Answer::default();
        for row in self.people.remap_key_type::<Bytes>().iter(&tx)? {
            // SAFETY: the bytes are a value of `people`.
            let person = unsafe { archived(row?.1) };
            if person.active {
                answer.add_float(person.score.to_native());
            }
        }
        Ok(answer)
    }

    fn index_get(&self, emails: &[String]) -> Result<Answer> {
        let tx = self.env.read_txn()?;
        let mut answer = Answer::default();
        for email in emails {
            let id = self.by_email.get(&tx, email)?.context(MISSING)?;
            answer.add_text(&self.person(&tx, id)?.address.zip);
        }
        Ok(answer)
    }

    fn index_range(&self, ages: Range<u32>) -> Result<Answer> {
        let tx = self.env.read_txn()?;
        let mut answer = Answer::default();
        for row in self.by_age.range(&tx, &ages)? {
            answer.add_float(self.person(&tx, row?.1)?.score.to_native());
        }
        Ok(answer)
    }

    fn update(&mut self, changes: &[(Id, Change)]) -> Result<()> {
        let mut tx = self.env.write_txn()?;
        let mut bytes = Vec::new();
        for (id, change) in changes {
            self.people.get(&tx, id)?.context(MISSING)?.clone_into(&mut bytes);
            // SAFETY: the bytes are a copy of a value of `people`. Only numbers are assigned, so
            // no relative pointer moves.
            let person = unsafe {
                rkyv::access_unchecked_mut::<ArchivedPerson<Id>>(&mut bytes).unseal_unchecked()
            };
            match *change {
                Change::Score(score) => person.score = score.into(),
                Change::Age(age) => {
                    if self.indexes == Indexes::EmailAndAge {
                        self.by_age.delete_one_duplicate(&mut tx, &person.age.to_native(), id)?;
                        self.by_age.put(&mut tx, &age, id)?;
                    }
                    person.age = age.into();
                }
            }
            self.people.put(&mut tx, id, &bytes)?;
        }
        Ok(tx.commit()?)
    }

    /// With no sync at all, a power cut can damage it.
    fn defer_syncs(&mut self) -> Result<()> {
        // SAFETY: no other thread is setting flags.
        Ok(unsafe { self.env.set_flags(EnvFlags::NO_META_SYNC, FlagSetMode::Enable) }?)
    }

    fn remove(&mut self, ids: &[Id]) -> Result<()> {
        let mut tx = self.env.write_txn()?;
        for id in ids {
            ensure!(self.people.delete(&mut tx, id)?, MISSING);
        }
        Ok(tx.commit()?)
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.env.prepare_for_closing().wait();
        Ok(())
    }
}
