//! A plain `Vec`: the limit for speed, and the source of the right answers. Nothing is durable.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Change, Contender, Indexes, MISSING};
use crate::answer::Answer;
use crate::person::{Id, Person};

pub struct InMemory {
    /// In order of id. Shared with the source of the records until it is changed.
    people: Arc<Vec<Person>>,
    has_gaps: bool,
    indexes: Indexes,
    by_email: HashMap<String, Id>,
    by_age: BTreeSet<(u32, Id)>,
}

impl InMemory {
    pub fn sharing(people: Arc<Vec<Person>>, indexes: Indexes) -> Self {
        let indexed = if indexes == Indexes::None { &[] } else { &people[..] };
        let by_email = indexed.iter().map(|person| (person.email.clone(), person.id)).collect();
        let by_age = indexed.iter().map(|person| (person.age, person.id)).collect();
        Self { people, has_gaps: false, indexes, by_email, by_age }
    }

    #[inline]
    fn position(&self, id: Id) -> Result<usize> {
        if self.has_gaps {
            return self.people.binary_search_by_key(&id, |person| person.id).ok().context(MISSING);
        }
        Ok(id as usize - 1)
    }

    #[inline]
    fn person(&self, id: Id) -> Result<&Person> {
        Ok(&self.people[self.position(id)?])
    }
}

impl Contender for InMemory {
    fn load(&mut self, people: &[Person]) -> Result<()> {
        *self = Self::sharing(Arc::new(people.to_vec()), self.indexes);
        Ok(())
    }

    fn get_field(&self, ids: &[Id]) -> Result<Answer> {
        let mut answer = Answer::default();
        for &id in ids {
            answer.add_text(&self.person(id)?.address.zip);
        }
        Ok(answer)
    }

    fn get_integer(&self, ids: &[Id]) -> Result<Answer> {
        let mut answer = Answer::default();
        for &id in ids {
            answer.add_integer(self.person(id)?.age.into());
        }
        Ok(answer)
    }

    fn get_struct(&self, ids: &[Id]) -> Result<Answer> {
        let mut answer = Answer::default();
        for &id in ids {
            answer.add_person(&std::hint::black_box(self.person(id)?.clone()), |id| id);
        }
        Ok(answer)
    }

    fn chase(&self, mut id: Id, turns: &[u8]) -> Result<Answer> {
        let mut answer = Answer::default();
        for &turn in turns {
            id = self.person(id)?.friends[usize::from(turn)];
            answer.add_integer(id);
        }
        Ok(answer)
    }

    fn scan(&self) -> Result<Answer> {
        let mut answer = Answer::default();
        for person in self.people.iter().filter(|person| person.active) {
            answer.add_float(person.score);
        }
        Ok(answer)
    }

    fn index_get(&self, emails: &[String]) -> Result<Answer> {
        let mut answer = Answer::default();
        for email in emails {
            answer.add_text(&self.person(*self.by_email.get(email).context(MISSING)?)?.address.zip);
        }
        Ok(answer)
    }

    fn index_range(&self, ages: Range<u32>) -> Result<Answer> {
        let mut answer = Answer::default();
        for &(_, id) in self.by_age.range((ages.start, 0)..(ages.end, 0)) {
            answer.add_float(self.person(id)?.score);
        }
        Ok(answer)
    }

    fn update(&mut self, changes: &[(Id, Change)]) -> Result<()> {
        for &(id, change) in changes {
            let position = self.position(id)?;
            let person = &mut Arc::make_mut(&mut self.people)[position];
            match change {
                Change::Score(score) => person.score = score,
                Change::Age(age) => {
                    if self.by_age.remove(&(std::mem::replace(&mut person.age, age), id)) {
                        self.by_age.insert((age, id));
                    }
                }
            }
        }
        Ok(())
    }

    fn defer_syncs(&mut self) -> Result<()> {
        Ok(())
    }

    fn remove(&mut self, ids: &[Id]) -> Result<()> {
        let gone: HashSet<_> = ids.iter().collect();
        let kept = self.people.iter().filter(|person| !gone.contains(&person.id));
        (self.people, self.has_gaps) = (Arc::new(kept.cloned().collect()), true);
        Ok(())
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
