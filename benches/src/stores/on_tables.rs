//! The records in a store of [`Tables`]: rkyv values read in place with no validation, and indexes kept by hand.
#![allow(unsafe_code)]

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use rkyv::rancor;

use super::{Change, Contender, Indexes, StoreName};
use crate::answer::Answer;
use crate::person::{ArchivedPerson, Id, Person};
use crate::tables::{self, Reader, Table, Tables, id_in, key_of};

const PEOPLE: Table = Table { number: 0, has_ids: true };
const BY_EMAIL: Table = Table { number: 1, has_ids: false };
const BY_AGE: Table = Table { number: 2, has_ids: false };

pub struct OnTables {
    pub tables: Box<dyn Tables>,
    indexes: Indexes,
}

impl OnTables {
    pub fn open(store: StoreName, folder: &Path, indexes: Indexes) -> Result<Self> {
        let all: &[_] =
            if indexes == Indexes::None { &[PEOPLE] } else { &[PEOPLE, BY_EMAIL, BY_AGE] };
        Ok(Self { tables: tables::open(store, folder, all)?, indexes })
    }

    fn answer(
        &self,
        mut work: impl FnMut(&dyn Reader, &mut Answer) -> Result<()>,
    ) -> Result<Answer> {
        let mut answer = Answer::default();
        self.tables.read(&mut |reader| work(reader, &mut answer)).map(|()| answer)
    }
}

fn age_key(age: u32, id: Id) -> Vec<u8> {
    [&age.to_be_bytes()[..], &key_of(id)].concat()
}

#[inline]
fn with_person<T: Default>(
    reader: &dyn Reader,
    id: Id,
    mut read: impl FnMut(&ArchivedPerson<Id>) -> T,
) -> Result<T> {
    // SAFETY: only archived `Person`s are put in that table, and they may lie at any address.
    reader.get(PEOPLE, &key_of(id), |bytes| Ok(read(unsafe { rkyv::access_unchecked(bytes) })))
}

impl Contender for OnTables {
    fn load(&mut self, people: &[Person]) -> Result<()> {
        let mut bytes = Vec::new();
        self.tables.load(PEOPLE, &mut |put| {
            people.iter().try_for_each(|person| {
                bytes.clear();
                bytes = rkyv::api::high::to_bytes_in::<_, rancor::Error>(
                    person,
                    std::mem::take(&mut bytes),
                )?;
                put(&key_of(person.id), &bytes)
            })
        })?;
        if self.indexes == Indexes::None {
            return Ok(());
        }
        self.tables.write(&mut |writer| {
            people.iter().try_for_each(|Person { id, email, age, .. }| {
                ensure!(
                    !writer.find(BY_EMAIL, email.as_bytes(), &mut |_| Ok(()))?,
                    "{email} is taken"
                );
                writer.put(BY_EMAIL, email.as_bytes(), &key_of(*id))?;
                writer.put(BY_AGE, &age_key(*age, *id), &[])
            })
        })
    }

    fn get_field(&self, ids: &[Id]) -> Result<Answer> {
        self.answer(|reader, answer| {
            ids.iter().try_for_each(|&id| {
                with_person(reader, id, |person| answer.add_text(&person.address.zip))
            })
        })
    }

    fn get_integer(&self, ids: &[Id]) -> Result<Answer> {
        self.answer(|reader, answer| {
            ids.iter().try_for_each(|&id| {
                with_person(reader, id, |person| answer.add_integer(person.age.to_native().into()))
            })
        })
    }

    fn get_struct(&self, ids: &[Id]) -> Result<Answer> {
        let owned = |person: &ArchivedPerson<Id>| {
            rancor::ResultExt::always_ok(rkyv::deserialize::<Person, rancor::Panic>(person))
        };
        self.answer(|reader, answer| {
            ids.iter().try_for_each(|&id| {
                with_person(reader, id, |person| answer.add_person(&owned(person), |id| id))
            })
        })
    }

    fn chase(&self, mut id: Id, turns: &[u8]) -> Result<Answer> {
        self.answer(|reader, answer| {
            turns.iter().try_for_each(|&turn| {
                id = with_person(reader, id, |person| {
                    person.friends[usize::from(turn)].to_native()
                })?;
                answer.add_integer(id);
                Ok(())
            })
        })
    }

    fn scan(&self) -> Result<Answer> {
        self.answer(|reader, answer| {
            reader.scan(PEOPLE, &mut |_, bytes| {
                // SAFETY: as in `with_person`.
                let person: &ArchivedPerson<Id> = unsafe { rkyv::access_unchecked(bytes) };
                if person.active {
                    answer.add_float(person.score.to_native());
                }
                Ok(())
            })
        })
    }

    fn index_get(&self, emails: &[String]) -> Result<Answer> {
        self.answer(|reader, answer| {
            emails.iter().try_for_each(|email| {
                let id = reader.get(BY_EMAIL, email.as_bytes(), |id| Ok(id_in(id)))?;
                with_person(reader, id, |person| answer.add_text(&person.address.zip))
            })
        })
    }

    fn index_range(&self, ages: Range<u32>) -> Result<Answer> {
        self.answer(|reader, answer| {
            reader.range(
                BY_AGE,
                &age_key(ages.start, 0)[..]..&age_key(ages.end, 0),
                &mut |key, _| {
                    with_person(reader, id_in(key), |person| {
                        answer.add_float(person.score.to_native())
                    })
                },
            )
        })
    }

    fn update(&mut self, changes: &[(Id, Change)]) -> Result<()> {
        let mut bytes = Vec::new();
        self.tables.write(&mut |writer| {
            changes.iter().try_for_each(|&(id, change)| {
                (&*writer as &dyn Reader).get(PEOPLE, &key_of(id), |stored| {
                    stored.clone_into(&mut bytes);
                    Ok(())
                })?;
                // SAFETY: the bytes are a copy of an archived `Person`. Only numbers are assigned, so no relative pointer moves.
                let person = unsafe {
                    rkyv::access_unchecked_mut::<ArchivedPerson<Id>>(&mut bytes).unseal_unchecked()
                };
                match change {
                    Change::Score(score) => person.score = score.into(),
                    Change::Age(age) => {
                        if self.indexes == Indexes::EmailAndAge {
                            writer.delete(BY_AGE, &age_key(person.age.to_native(), id))?;
                            writer.put(BY_AGE, &age_key(age, id), &[])?;
                        }
                        person.age = age.into();
                    }
                }
                writer.put(PEOPLE, &key_of(id), &bytes)
            })
        })
    }

    fn defer_syncs(&mut self) -> Result<()> {
        self.tables.defer_syncs()
    }

    fn remove(&mut self, ids: &[Id]) -> Result<()> {
        self.tables
            .write(&mut |writer| ids.iter().try_for_each(|&id| writer.delete(PEOPLE, &key_of(id))))
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.tables.close()
    }
}
