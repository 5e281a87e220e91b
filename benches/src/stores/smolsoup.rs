//! smolsoup with its default options, through its public API.

use std::borrow::Borrow;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use smolsoup::{Aggregate, CopyOptions, Index, Key, OpenOptions, Path, Ref, Soup, Store, Value};

use super::{Change, Contender, Indexes, MISSING};
use crate::answer::Answer;
use crate::person::{Address, Id, Person};

/// The name of the soup.
const PEOPLE: &str = "people";

pub struct Smolsoup {
    pub store: Store,
    pub people: Soup,
    zip: Path,
    score: Path,
    age: Path,
    defers_syncs: bool,
}

/// A [`Person`] on its way in, with references for friends.
#[derive(Serialize)]
pub struct Linked<'p> {
    id: Id,
    name: &'p str,
    email: &'p str,
    age: u32,
    city: &'p str,
    score: f64,
    active: bool,
    tags: &'p [String],
    address: &'p Address,
    friends: [Ref; 3],
}

impl<'p> Linked<'p> {
    pub fn new(person: &'p Person, people: Soup) -> Self {
        let &Person { id, age, score, active, friends, .. } = person;
        let Person { name, email, city, tags, address, .. } = person;
        let friends = friends.map(|id| people.reference(id));
        Self { id, name, email, age, city, score, active, tags, address, friends }
    }
}

impl Smolsoup {
    pub fn file(folder: &std::path::Path) -> PathBuf {
        folder.join("people.soup")
    }

    pub fn create(folder: &std::path::Path, indexes: Indexes) -> Result<Self> {
        Self::create_with(&Store::options(), folder, indexes)
    }

    pub fn encrypted() -> OpenOptions {
        Store::options().key(Key::from_bytes(&[7; 32]))
    }

    pub fn create_with(
        options: &OpenOptions,
        folder: &std::path::Path,
        indexes: Indexes,
    ) -> Result<Self> {
        let store = options.create(Self::file(folder))?;
        let mut tx = store.write()?;
        let people: Soup = tx.create_soup(PEOPLE)?;
        if indexes == Indexes::EmailAndAge {
            tx.add_index(people, Index::on("email").unique())?;
            tx.add_index(people, Index::on("age"))?;
        }
        tx.commit()?;
        Self::over(store)
    }

    pub fn open(folder: &std::path::Path) -> Result<Self> {
        Self::over(Store::open(Self::file(folder))?)
    }

    pub fn over(store: Store) -> Result<Self> {
        let people = store.read()?.soup(PEOPLE)?;
        let zip = "address.zip".parse()?;
        let score = "score".parse()?;
        let age = "age".parse()?;
        Ok(Self { store, people, zip, score, age, defers_syncs: false })
    }

    pub fn compact(options: OpenOptions, folder: &std::path::Path) -> Result<()> {
        CopyOptions::new().files(options).compact(Self::file(folder))?;
        Ok(())
    }

    /// Adds the records in one commit, holding one at a time.
    pub fn add_all(&self, people: impl Iterator<Item = impl Borrow<Person>>) -> Result<()> {
        let mut tx = self.store.write()?;
        for person in people {
            tx.add(self.people.cast(), &Linked::new(person.borrow(), self.people))?;
        }
        Ok(tx.commit()?)
    }

    #[inline]
    fn get_texts(&self, ids: &[Id], select: impl Fn(Value<'_>) -> Value<'_>) -> Result<Answer> {
        let snapshot = self.store.read()?;
        let mut answer = Answer::default();
        for &id in ids {
            let entry = snapshot.entry(self.people.reference(id))?;
            answer.add_text(select(entry.value()).as_str().context(MISSING)?);
        }
        Ok(answer)
    }
}

impl Contender for Smolsoup {
    fn load(&mut self, people: &[Person]) -> Result<()> {
        self.add_all(people.iter())
    }

    fn get_field(&self, ids: &[Id]) -> Result<Answer> {
        self.get_texts(ids, |person| person.get(&self.zip))
    }

    fn get_field_by_keys(&self, ids: &[Id]) -> Result<Answer> {
        self.get_texts(ids, |person| person.get("address").get("zip"))
    }

    fn get_many(&self, ids: &[Id]) -> Result<Answer> {
        let snapshot = self.store.read()?;
        let mut answer = Answer::default();
        for ids in ids.chunks(1000) {
            for entry in snapshot.get_many(ids.iter().map(|&id| self.people.reference(id))) {
                answer.add_text(entry?.context(MISSING)?.get(&self.zip).as_str().context(MISSING)?);
            }
        }
        Ok(answer)
    }

    fn scan_by_query(&self, threads: usize) -> Result<Answer> {
        let snapshot = self.store.read()?;
        let totals = snapshot
            .query(self.people)
            .eq("active", true)
            .threads(threads)
            .aggregate([Aggregate::sum("score")])?;
        Ok(Answer::total(totals.count(), totals.value(0)?))
    }

    fn get_integer(&self, ids: &[Id]) -> Result<Answer> {
        let snapshot = self.store.read()?;
        let mut answer = Answer::default();
        for &id in ids {
            let entry = snapshot.entry(self.people.reference(id))?;
            answer.add_integer(entry.get(&self.age).as_u64().context(MISSING)?);
        }
        Ok(answer)
    }

    fn get_struct(&self, ids: &[Id]) -> Result<Answer> {
        let snapshot = self.store.read()?;
        let mut answer = Answer::default();
        for &id in ids {
            let person: Person<Ref> = snapshot.entry(self.people.reference(id))?.decode()?;
            answer.add_person(&person, Ref::id);
        }
        Ok(answer)
    }

    fn chase(&self, start: Id, turns: &[u8]) -> Result<Answer> {
        let snapshot = self.store.read()?;
        let mut answer = Answer::default();
        let friends = Path::new().key("friends");
        let mut here = self.people.reference(start);
        for &turn in turns {
            let friend = snapshot.entry(here)?.get(&friends).get(usize::from(turn));
            here = friend.as_reference().context(MISSING)?;
            answer.add_integer(here.id());
        }
        Ok(answer)
    }

    fn scan(&self) -> Result<Answer> {
        let snapshot = self.store.read()?;
        let mut answer = Answer::default();
        let active = Path::new().key("active");
        for entry in snapshot.entries(self.people) {
            let entry = entry?;
            if entry.get(&active).as_bool().context(MISSING)? {
                answer.add_float(entry.get(&self.score).as_f64().context(MISSING)?);
            }
        }
        Ok(answer)
    }

    fn index_get(&self, emails: &[String]) -> Result<Answer> {
        let snapshot = self.store.read()?;
        let mut answer = Answer::default();
        let by_email = snapshot.index(self.people, "email")?;
        for email in emails {
            let entry = by_email.get(email.as_str())?.context(MISSING)?;
            answer.add_text(entry.get(&self.zip).as_str().context(MISSING)?);
        }
        Ok(answer)
    }

    fn index_range(&self, ages: Range<u32>) -> Result<Answer> {
        let snapshot = self.store.read()?;
        let mut answer = Answer::default();
        // In the index's order, as the peers give them.
        for entry in snapshot.query(self.people).range("age", ages).order_by("age") {
            answer.add_float(entry?.get(&self.score).as_f64().context(MISSING)?);
        }
        Ok(answer)
    }

    fn update(&mut self, changes: &[(Id, Change)]) -> Result<()> {
        let mut tx = self.store.write()?;
        for &(id, change) in changes {
            match change {
                Change::Score(score) => tx.set(self.people.reference(id), &self.score, &score)?,
                Change::Age(age) => tx.set(self.people.reference(id), &self.age, &age)?,
            }
        }
        Ok(if self.defers_syncs { tx.commit_deferred() } else { tx.commit() }?)
    }

    fn defer_syncs(&mut self) -> Result<()> {
        self.defers_syncs = true;
        Ok(())
    }

    fn remove(&mut self, ids: &[Id]) -> Result<()> {
        let mut tx = self.store.write()?;
        for &id in ids {
            ensure!(tx.remove(self.people.reference(id))?, MISSING);
        }
        Ok(tx.commit()?)
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(self.store.close()?)
    }
}
