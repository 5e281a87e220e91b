//! Declaring a struct that has changed, beside loading the same records.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use smolsoup::{Object, OwnedValue, Steps, Store};

use crate::bench::Bench;
use crate::person::Person;
use crate::report::{Figure, Unit};
use crate::timing::{median, timed};

#[derive(Serialize, Deserialize, Object)]
enum Plan {
    Free,
    Paid,
}

#[derive(Serialize, Deserialize, Object)]
enum MorePlans {
    Free,
    Paid,
    Sponsored,
}

#[derive(Serialize, Deserialize, Object)]
struct First {
    name: String,
    #[soup(unique)]
    email: String,
    #[soup(index)]
    age: u32,
    #[soup(index)]
    plan: Plan,
    score: f64,
    tags: Vec<String>,
    street: String,
}

/// It has a new `Option`, a new variant and a wider integer.
#[derive(Serialize, Deserialize, Object)]
struct Second {
    name: String,
    #[soup(unique)]
    email: String,
    #[soup(index)]
    age: u64,
    #[soup(index)]
    plan: MorePlans,
    score: f64,
    tags: Vec<String>,
    street: String,
    nickname: Option<String>,
}

impl First {
    fn of(person: &Person) -> Self {
        Self {
            name: person.name.clone(),
            email: person.email.clone(),
            age: person.age,
            plan: if person.active { Plan::Paid } else { Plan::Free },
            score: person.score,
            tags: person.tags.clone(),
            street: person.address.street.clone(),
        }
    }
}

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let records = Vec::from_iter(bench.people().iter().map(First::of));
    let mut compatible = Vec::new();
    let mut rewrite_over_load = Vec::new();
    let mut rewrite_over_plain_load = Vec::new();
    for _ in 0..bench.runs {
        let folder = bench.folder()?;
        let store = Store::create(folder.path().join("people.soup"))?;
        let load = timed(|| load(&store, &records))?.1;
        compatible.push(timed(|| Ok(store.declare::<Second>("people")?))?.1);
        let (people, rewrite) = timed(|| Ok(store.declare_with::<Second>("people", &negation())?))?;
        rewrite_over_load.push(rewrite / load);

        rewrite_over_plain_load.push(without_indexes(bench, &records)?);

        let last = store.read()?.load(people.reference(bench.records))?;
        ensure!(
            last.map(|person| -person.score) == records.last().map(|person| person.score),
            "the step has not been taken"
        );
    }
    Ok(vec![
        Figure::ours("migrate-compatible", median(&mut compatible), Unit::Milliseconds),
        Figure::ours("migrate-over-load", median(&mut rewrite_over_load), Unit::Ratio),
        Figure::ours("migrate-plain", median(&mut rewrite_over_plain_load), Unit::Ratio),
    ])
}

/// The same step in a soup with no index, over the time of loading one that is not even declared.
fn without_indexes(bench: &Bench, records: &[First]) -> Result<f64> {
    #[derive(Serialize, Deserialize, Object)]
    struct Unindexed {
        name: String,
        email: String,
        age: u32,
        plan: Plan,
        score: f64,
        tags: Vec<String>,
        street: String,
    }
    let folder = bench.folder()?;
    let store = Store::create(folder.path().join("people.soup"))?;
    let load = timed(|| {
        let mut tx = store.write()?;
        let people = tx.soup("people")?;
        records.iter().try_for_each(|record| tx.add(people, record).map(drop))?;
        Ok(tx.commit()?)
    })?;
    store.declare::<Unindexed>("people")?;
    let rewrite = timed(|| Ok(store.declare_with::<Unindexed>("people", &negation())?))?;
    Ok(rewrite.1 / load.1)
}

fn load(store: &Store, records: &[First]) -> Result<()> {
    let people = store.declare("people")?;
    let mut tx = store.write()?;
    for record in records {
        tx.add(people, record)?;
    }
    Ok(tx.commit()?)
}

/// Changes a field of every entry.
fn negation() -> Steps<'static> {
    Steps::new().step(1, |person, _| {
        let score = person.get("score").and_then(OwnedValue::as_f64).ok_or("it has no score")?;
        person.insert("score", -score);
        Ok(())
    })
}
