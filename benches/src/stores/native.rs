//! native_db with its default codec, its own secondary keys, and a cache that holds the whole file.

use std::marker::PhantomData;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use native_db::transaction::RTransaction;
use native_db::{Builder, Database, Models, ToInput, ToKey, native_db};
use native_model::{Model, native_model};
use serde::{Deserialize, Serialize};

use super::{Change, Contender, Indexes, MISSING};
use crate::answer::Answer;
use crate::person::{Id, Person};
use crate::tables::CACHE_BYTES;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[native_model(id = 1, version = 1)]
#[native_db(primary_key(id -> u64))]
struct Plain {
    person: Person,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[native_model(id = 2, version = 1)]
#[native_db(primary_key(id -> u64), secondary_key(email -> String, unique), secondary_key(age -> u32))]
struct Indexed {
    person: Person,
}

impl Indexed {
    fn email(&self) -> String {
        self.person.email.clone()
    }

    fn age(&self) -> u32 {
        self.person.age
    }
}

trait Record: ToInput + Clone + Sync {
    fn new(person: Person) -> Self;
    fn into_person(self) -> Person;
}

macro_rules! records {
    ($($name:ident),*) => {$(
        impl $name {
            fn id(&self) -> Id {
                self.person.id
            }
        }

        impl Record for $name {
            fn new(person: Person) -> Self {
                Self { person }
            }

            fn into_person(self) -> Person {
                self.person
            }
        }
    )*};
}
records!(Plain, Indexed);

static MODELS: LazyLock<Models> = LazyLock::new(|| {
    let mut models = Models::new();
    models.define::<Plain>().expect("it is the first");
    models.define::<Indexed>().expect("it has another id");
    models
});

struct Native<R>(Database<'static>, PhantomData<R>);

fn database(folder: &Path) -> Result<Database<'static>> {
    let mut builder = Builder::new();
    let path = folder.join("people.native");
    builder.set_cache_size(CACHE_BYTES);
    Ok(if path.exists() { builder.open(&MODELS, path) } else { builder.create(&MODELS, path) }?)
}

pub fn open(folder: &Path, indexes: Indexes) -> Result<Box<dyn Contender>> {
    Ok(match indexes {
        Indexes::None => Box::new(Native::<Plain>(database(folder)?, PhantomData)),
        Indexes::EmailAndAge => Box::new(Native::<Indexed>(database(folder)?, PhantomData)),
    })
}

pub fn compact(folder: &Path) -> Result<()> {
    Ok(database(folder)?.compact().map(drop)?)
}

impl<R: Record> Native<R> {
    fn person(tx: &RTransaction<'_>, id: Id) -> Result<Person> {
        Ok(tx.get().primary::<R>(id)?.context(MISSING)?.into_person())
    }

    fn each(&self, ids: &[Id], add: impl Fn(&mut Answer, &Person)) -> Result<Answer> {
        let tx = self.0.r_transaction()?;
        let mut answer = Answer::default();
        ids.iter()
            .try_for_each(|&id| Self::person(&tx, id).map(|person| add(&mut answer, &person)))
            .map(|()| answer)
    }
}

impl<R: Record> Contender for Native<R> {
    fn load(&mut self, people: &[Person]) -> Result<()> {
        let tx = self.0.rw_transaction()?;
        for person in people {
            tx.insert(R::new(person.clone()))?;
        }
        Ok(tx.commit()?)
    }

    fn get_field(&self, ids: &[Id]) -> Result<Answer> {
        self.each(ids, |answer, person| answer.add_text(&person.address.zip))
    }

    fn get_integer(&self, ids: &[Id]) -> Result<Answer> {
        self.each(ids, |answer, person| answer.add_integer(person.age.into()))
    }

    fn get_struct(&self, ids: &[Id]) -> Result<Answer> {
        self.each(ids, |answer, person| answer.add_person(person, |id| id))
    }

    fn chase(&self, mut id: Id, turns: &[u8]) -> Result<Answer> {
        let tx = self.0.r_transaction()?;
        let mut answer = Answer::default();
        for &turn in turns {
            id = Self::person(&tx, id)?.friends[usize::from(turn)];
            answer.add_integer(id);
        }
        Ok(answer)
    }

    fn scan(&self) -> Result<Answer> {
        let tx = self.0.r_transaction()?;
        let mut answer = Answer::default();
        for record in tx.scan().primary::<R>()?.all()? {
            if let Person { active: true, score, .. } = record?.into_person() {
                answer.add_float(score);
            }
        }
        Ok(answer)
    }

    fn index_get(&self, emails: &[String]) -> Result<Answer> {
        let tx = self.0.r_transaction()?;
        let mut answer = Answer::default();
        for email in emails {
            let record = tx.get().secondary::<Indexed>(IndexedKey::email, email.clone())?;
            answer.add_text(&record.context(MISSING)?.person.address.zip);
        }
        Ok(answer)
    }

    fn index_range(&self, ages: Range<u32>) -> Result<Answer> {
        let tx = self.0.r_transaction()?;
        let mut answer = Answer::default();
        for record in tx.scan().secondary::<Indexed>(IndexedKey::age)?.range(ages)? {
            answer.add_float(record?.person.score);
        }
        Ok(answer)
    }

    fn update(&mut self, changes: &[(Id, Change)]) -> Result<()> {
        let tx = self.0.rw_transaction()?;
        for &(id, change) in changes {
            let old = tx.get().primary::<R>(id)?.context(MISSING)?;
            let mut person = old.clone().into_person();
            match change {
                Change::Score(score) => person.score = score,
                Change::Age(age) => person.age = age,
            }
            tx.update(old, R::new(person))?;
        }
        Ok(tx.commit()?)
    }

    /// It has no such setting.
    fn defer_syncs(&mut self) -> Result<()> {
        Ok(())
    }

    fn remove(&mut self, ids: &[Id]) -> Result<()> {
        let tx = self.0.rw_transaction()?;
        for &id in ids {
            tx.remove(tx.get().primary::<R>(id)?.context(MISSING)?)?;
        }
        Ok(tx.commit()?)
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
