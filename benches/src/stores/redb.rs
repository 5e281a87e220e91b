//! redb with postcard values: a cache that holds the whole file, loads through an appending
//! cursor, values decoded only as far as the field that is wanted, and indexes kept by hand.

use std::ops::{Bound, Range};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use redb::{
    Builder, CompactionMode, ConcurrencyMode, Database, Durability, ReadOnlyTable,
    ReadableDatabase, ReadableTable, TableDefinition,
};
use serde::{Deserialize, Serialize};

use super::{Change, Contender, Indexes, MISSING};
use crate::answer::Answer;
use crate::person::{Id, Person};
use crate::tables::CACHE_BYTES;

const FILE: &str = "people.redb";

const PEOPLE: TableDefinition<Id, &[u8]> = TableDefinition::new("people");
/// Keys of bytes compare with no check for UTF-8.
const BY_EMAIL: TableDefinition<&[u8], Id> = TableDefinition::new("by_email");
const BY_AGE: TableDefinition<(u32, Id), ()> = TableDefinition::new("by_age");

pub struct Redb {
    database: Database,
    indexes: Indexes,
    durability: Durability,
}

/// The fields of a [`Person`] before its tags. Text is borrowed as bytes, so it is not validated.
#[derive(Serialize, Deserialize)]
struct Head<'v> {
    id: Id,
    name: &'v [u8],
    email: &'v [u8],
    age: u32,
    city: &'v [u8],
    score: f64,
    active: bool,
}

/// The fields after the tags.
#[derive(Deserialize)]
struct Tail<'v> {
    _street: &'v [u8],
    zip: &'v str,
    _country: &'v [u8],
    friends: [Id; 3],
}

#[inline]
fn head(value: &[u8]) -> Result<(Head<'_>, &[u8])> {
    Ok(postcard::take_from_bytes(value)?)
}

#[inline]
fn tail(value: &[u8]) -> Result<Tail<'_>> {
    let (tag_count, mut rest) = postcard::take_from_bytes::<usize>(head(value)?.1)?;
    for _ in 0..tag_count {
        rest = postcard::take_from_bytes::<&[u8]>(rest)?.1;
    }
    Ok(postcard::from_bytes(rest)?)
}

impl Redb {
    fn over(database: Database, indexes: Indexes) -> Self {
        Self { database, indexes, durability: Durability::Immediate }
    }

    pub fn create(folder: &Path, indexes: Indexes) -> Result<Self> {
        let database = Builder::new().set_cache_size(CACHE_BYTES).create(folder.join(FILE))?;
        Ok(Self::over(database, indexes))
    }

    pub fn open_shared(folder: &Path) -> Result<Self> {
        let mut builder = Builder::new();
        builder.set_cache_size(CACHE_BYTES).set_concurrency_mode(ConcurrencyMode::MultiWriter);
        Ok(Self::over(builder.open(folder.join(FILE))?, Indexes::None))
    }

    pub fn open(folder: &Path, indexes: Indexes) -> Result<Self> {
        let database = Builder::new().set_cache_size(CACHE_BYTES).open(folder.join(FILE))?;
        Ok(Self::over(database, indexes))
    }

    /// The default mode, which is the quicker of the two.
    pub fn compact(folder: &Path) -> Result<()> {
        let mut database = Self::open(folder, Indexes::None)?.database;
        database.compact(CompactionMode::Balanced)?;
        Ok(database.close()?)
    }

    fn people(&self) -> Result<ReadOnlyTable<Id, &'static [u8]>> {
        Ok(self.database.begin_read()?.open_table(PEOPLE)?)
    }
}

impl Contender for Redb {
    fn load(&mut self, people: &[Person]) -> Result<()> {
        let tx = self.database.begin_write()?;
        {
            let mut table = tx.open_table(PEOPLE)?;
            let mut bytes = Vec::new();
            let mut end = table.upper_bound_mut(Bound::<Id>::Unbounded)?;
            for person in people {
                bytes.clear();
                bytes = postcard::to_extend(person, bytes)?;
                end.insert_before(person.id, &bytes[..])?;
            }
            end.close()?;
        }
        if self.indexes == Indexes::EmailAndAge {
            let mut by_email = tx.open_table(BY_EMAIL)?;
            let mut by_age = tx.open_table(BY_AGE)?;
            for Person { id, email, age, .. } in people {
                ensure!(by_email.insert(email.as_bytes(), id)?.is_none(), "{email} is taken");
                by_age.insert((*age, *id), ())?;
            }
        }
        Ok(tx.commit()?)
    }

    fn get_field(&self, ids: &[Id]) -> Result<Answer> {
        let people = self.people()?;
        let mut answer = Answer::default();
        for id in ids {
            answer.add_text(tail(people.get(id)?.context(MISSING)?.value())?.zip);
        }
        Ok(answer)
    }

    fn get_integer(&self, ids: &[Id]) -> Result<Answer> {
        let people = self.people()?;
        let mut answer = Answer::default();
        for id in ids {
            let value = people.get(id)?.context(MISSING)?;
            let (_id, _name, _email, age): (Id, &[u8], &[u8], u32) =
                postcard::from_bytes(value.value())?;
            answer.add_integer(age.into());
        }
        Ok(answer)
    }

    fn get_struct(&self, ids: &[Id]) -> Result<Answer> {
        let people = self.people()?;
        let mut answer = Answer::default();
        for id in ids {
            let person: Person = postcard::from_bytes(people.get(id)?.context(MISSING)?.value())?;
            answer.add_person(&person, |id| id);
        }
        Ok(answer)
    }

    fn chase(&self, mut id: Id, turns: &[u8]) -> Result<Answer> {
        let people = self.people()?;
        let mut answer = Answer::default();
        for &turn in turns {
            id = tail(people.get(id)?.context(MISSING)?.value())?.friends[usize::from(turn)];
            answer.add_integer(id);
        }
        Ok(answer)
    }

    fn scan(&self) -> Result<Answer> {
        let people = self.people()?;
        let mut answer = Answer::default();
        for row in people.iter()? {
            if let Head { active: true, score, .. } = head(row?.1.value())?.0 {
                answer.add_float(score);
            }
        }
        Ok(answer)
    }

    fn index_get(&self, emails: &[String]) -> Result<Answer> {
        let tx = self.database.begin_read()?;
        let mut answer = Answer::default();
        let people = tx.open_table(PEOPLE)?;
        let by_email = tx.open_table(BY_EMAIL)?;
        for email in emails {
            let id = by_email.get(email.as_bytes())?.context(MISSING)?.value();
            answer.add_text(tail(people.get(id)?.context(MISSING)?.value())?.zip);
        }
        Ok(answer)
    }

    fn index_range(&self, ages: Range<u32>) -> Result<Answer> {
        let tx = self.database.begin_read()?;
        let mut answer = Answer::default();
        let people = tx.open_table(PEOPLE)?;
        let by_age = tx.open_table(BY_AGE)?;
        for row in by_age.range((ages.start, 0)..(ages.end, 0))? {
            let (_, id) = row?.0.value();
            answer.add_float(head(people.get(id)?.context(MISSING)?.value())?.0.score);
        }
        Ok(answer)
    }

    fn update(&mut self, changes: &[(Id, Change)]) -> Result<()> {
        let mut tx = self.database.begin_write()?;
        tx.set_durability(self.durability)?;
        {
            let mut people = tx.open_table(PEOPLE)?;
            let mut bytes = Vec::new();
            let is_indexed = self.indexes == Indexes::EmailAndAge;
            let mut by_age = is_indexed.then(|| tx.open_table(BY_AGE)).transpose()?;
            for &(id, change) in changes {
                let mut slot = people.get_mut(id)?.context(MISSING)?;
                let (mut head, rest) = head(slot.value())?;
                match change {
                    Change::Score(score) => head.score = score,
                    Change::Age(age) => {
                        if let Some(by_age) = &mut by_age {
                            by_age.remove((head.age, id))?;
                            by_age.insert((age, id), ())?;
                        }
                        head.age = age;
                    }
                }
                bytes.clear();
                bytes = postcard::to_extend(&head, bytes)?;
                bytes.extend_from_slice(rest);
                slot.insert(&bytes[..])?;
            }
        }
        Ok(tx.commit()?)
    }

    fn defer_syncs(&mut self) -> Result<()> {
        self.durability = Durability::None;
        Ok(())
    }

    fn remove(&mut self, ids: &[Id]) -> Result<()> {
        let tx = self.database.begin_write()?;
        let mut people = tx.open_table(PEOPLE)?;
        for id in ids {
            people.remove(id)?.context(MISSING)?;
        }
        drop(people);
        Ok(tx.commit()?)
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(self.database.close()?)
    }
}
