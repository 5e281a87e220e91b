//! What a workload read, boiled down so that it can be checked and cannot be optimized away.

use anyhow::{Result, ensure};

use crate::person::{Id, Person};

/// A summary of some values that does not depend on their order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Answer {
    pub rows: u64,
    digest: u64,
    sum: f64,
}

impl Answer {
    /// For a store that adds up `rows` numbers itself.
    pub fn total(rows: u64, sum: f64) -> Self {
        Self { rows, digest: 0, sum }
    }

    #[inline]
    pub fn add_float(&mut self, number: f64) {
        self.rows += 1;
        self.sum += number;
    }

    #[inline]
    pub fn add_integer(&mut self, number: u64) {
        self.rows += 1;
        self.digest = self.digest.wrapping_add(number);
    }

    #[inline]
    pub fn add_text(&mut self, text: &str) {
        self.add_integer(mix_text(0, text));
    }

    /// Adds every field. `id_of` gives the id behind the store's kind of reference.
    #[inline]
    pub fn add_person<F: Copy>(&mut self, person: &Person<F>, id_of: impl Fn(F) -> Id) {
        let Person { id, name, email, age, city, score, active, tags, address, friends } = person;
        let texts = [name, email, city, &address.street, &address.zip, &address.country];
        let hash = texts.into_iter().chain(tags).fold(*id, |hash, text| mix_text(hash, text));
        let numbers = [u64::from(*age), u64::from(*active)].into_iter().chain(friends.map(id_of));
        self.add_integer(numbers.fold(hash, mix));
        self.sum += score;
    }

    pub fn merge(self, other: Self) -> Self {
        let digest = self.digest.wrapping_add(other.digest);
        Self { rows: self.rows + other.rows, digest, sum: self.sum + other.sum }
    }

    pub fn check(self, expected: Self) -> Result<()> {
        // Floats that are added in another order round differently.
        let is_close = (self.sum - expected.sum).abs() <= expected.sum.abs() * 1e-11;
        ensure!(
            is_close && (self.rows, self.digest) == (expected.rows, expected.digest),
            "wrong answer: got {self:?}, expected {expected:?}"
        );
        Ok(())
    }
}

#[inline]
pub fn mix(hash: u64, number: u64) -> u64 {
    (hash ^ number).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23)
}

/// Takes eight bytes at a time, so that checking adds little to what is timed.
#[inline]
pub fn mix_text(hash: u64, text: &str) -> u64 {
    let (words, rest) = text.as_bytes().as_chunks();
    let rest = rest.iter().fold(1, |word, &byte| word << 8 | u64::from(byte));
    words.iter().map(|&word| u64::from_le_bytes(word)).fold(mix(hash, rest), mix)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer_for(person: &Person) -> Answer {
        let mut answer = Answer::default();
        answer.add_person(person, |id| id);
        answer
    }

    #[test]
    fn a_change_to_one_field_is_a_wrong_answer() {
        let person = Person::new(1, 100);
        let changes: [fn(&mut Person); 5] = [
            |person| person.score += 0.01,
            |person| person.active ^= true,
            |person| person.address.zip.push('0'),
            |person| person.tags.push(String::new()),
            |person| person.friends[2] += 1,
        ];
        assert!(answer_for(&person).check(answer_for(&person)).is_ok());
        for change in changes {
            let mut changed = person.clone();
            change(&mut changed);
            assert!(answer_for(&changed).check(answer_for(&person)).is_err());
        }
    }
}
