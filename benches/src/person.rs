//! The records: seeded people, about 260 bytes each as JSON.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

/// Ids count up from 1.
pub type Id = u64;

/// `Friend` is how a store refers to another record.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Serialize,
    Deserialize,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
)]
pub struct Person<Friend = Id> {
    pub id: Id,
    pub name: String,
    pub email: String,
    pub age: u32,
    pub city: String,
    pub score: f64,
    pub active: bool,
    pub tags: Vec<String>,
    pub address: Address,
    pub friends: [Friend; 3],
}

#[derive(
    Clone,
    Debug,
    PartialEq,
    Serialize,
    Deserialize,
    rkyv::Archive,
    rkyv::Serialize,
    rkyv::Deserialize,
)]
pub struct Address {
    pub street: String,
    pub zip: String,
    pub country: String,
}

const DOMAINS: [&str; 3] = ["example.com", "example.org", "example.net"];
const STREET_KINDS: [&str; 4] = ["Street", "Road", "Avenue", "Lane"];
const COUNTRIES: [&str; 8] =
    ["Brazil", "Canada", "France", "Germany", "India", "Japan", "Kenya", "United States"];

impl Person {
    /// The record with this id, among `population` others. It is the same on every call.
    pub fn new(id: Id, population: u64) -> Self {
        Self::revision(0, id, population)
    }

    /// Like [`new`](Self::new), with every field but the id drawn afresh for each `revision`.
    pub fn revision(revision: u64, id: Id, population: u64) -> Self {
        let rng = &mut Rng::with_seed(Rng::with_seed(revision << 48 | id).u64(..));
        let given = word(rng.u32(..2_000));
        let family = word(rng.u32(2_000..50_000));
        Self {
            id,
            name: format!("{} {}", capitalized(&given), capitalized(&family)),
            email: format!("{given}.{family}{id}@{}", DOMAINS[rng.usize(..DOMAINS.len())]),
            age: random_age(rng),
            city: capitalized(&word(rng.u32(..200) * 331 + 500)),
            score: random_score(rng),
            active: rng.bool(),
            tags: (0..rng.u8(..=4)).map(|_| word(rng.u32(..50) * 37 + 40)).collect(),
            address: Address::random(rng),
            friends: [(); 3].map(|()| rng.u64(1..=population)),
        }
    }
}

impl Address {
    fn random(rng: &mut Rng) -> Self {
        let number = rng.u32(1..10_000);
        let name = capitalized(&word(rng.u32(..10_000)));
        Self {
            street: format!("{number} {name} {}", STREET_KINDS[rng.usize(..STREET_KINDS.len())]),
            zip: format!("{:05}", rng.u32(..100_000)),
            country: COUNTRIES[rng.usize(..COUNTRIES.len())].into(),
        }
    }
}

pub fn random_age(rng: &mut Rng) -> u32 {
    rng.u32(18..90)
}

/// Hundredths, so that few scores fit in an `f32`.
pub fn random_score(rng: &mut Rng) -> f64 {
    f64::from(rng.u32(..100_000)) / 100.0
}

/// A different pronounceable word for each number.
fn word(mut number: u32) -> String {
    const CONSONANTS: &[u8; 8] = b"bdklmnrs";
    const VOWELS: &[u8; 5] = b"aeiou";
    let mut word = String::new();
    while number > 0 || word.len() < 4 {
        word.push(CONSONANTS[number as usize % 8].into());
        word.push(VOWELS[number as usize / 8 % 5].into());
        number /= 40;
    }
    word
}

fn capitalized(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}
