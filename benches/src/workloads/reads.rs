//! Warm reads on one thread, in nanoseconds a row.

use std::ops::Range;

use anyhow::Result;
use fastrand::Rng;

use crate::answer::Answer;
use crate::bench::Bench;
use crate::lineup::Lineup;
use crate::person::{Id, random_age, random_score};
use crate::report::Figure;
use crate::stores::{Change, Contender, Indexes};

/// How many random reads make a run.
const GETS: u64 = 200_000;
const THIRTIES: Range<u32> = 30..40;

/// Races the stores at reading random ids with `get`.
pub fn by_id(
    bench: &Bench,
    workload: &str,
    get: impl Fn(&dyn Contender, &[Id]) -> Result<Answer>,
) -> Result<Vec<Figure>> {
    let ids = |rng: &mut Rng| bench.random_ids(rng, GETS);
    bench
        .shared_lineup(Indexes::None)?
        .race(bench.runs, workload, ids, |store, ids| get(store, ids))
}

pub fn get_field(bench: &Bench) -> Result<Vec<Figure>> {
    by_id(bench, "get-field", |store, ids| store.get_field(ids))
}

pub fn get_field_by_keys(bench: &Bench) -> Result<Vec<Figure>> {
    by_id(bench, "get-field-keys", |store, ids| store.get_field_by_keys(ids))
}

pub fn get_integer(bench: &Bench) -> Result<Vec<Figure>> {
    by_id(bench, "get-integer", |store, ids| store.get_integer(ids))
}

pub fn get_many(bench: &Bench) -> Result<Vec<Figure>> {
    by_id(bench, "get-many", |store, ids| store.get_many(ids))
}

pub fn get_struct(bench: &Bench) -> Result<Vec<Figure>> {
    by_id(bench, "get-struct", |store, ids| store.get_struct(ids))
}

pub fn chase(bench: &Bench) -> Result<Vec<Figure>> {
    // A walk by any fixed rule soon falls into a short cycle, which fits in the CPU's cache.
    let walk = |rng: &mut Rng| -> (Id, Vec<u8>) {
        (bench.random_id(rng), (0..bench.scaled(GETS)).map(|_| rng.u8(..3)).collect())
    };
    let lineup = bench.shared_lineup(Indexes::None)?;
    lineup.race(bench.runs, "chase", walk, |store, (start, turns)| store.chase(*start, turns))
}

pub fn scan(bench: &Bench) -> Result<Vec<Figure>> {
    let lineup = bench.shared_lineup(Indexes::None)?;
    Ok([
        per_row(bench, lineup, "scan", |store| store.scan())?,
        per_row(bench, lineup, "scan-query/1-thread", |store| store.scan_by_query(1))?,
        per_row(bench, lineup, "scan-query/2-threads", |store| store.scan_by_query(2))?,
    ]
    .concat())
}

fn per_row(
    bench: &Bench,
    lineup: &Lineup,
    workload: &str,
    scan: impl Fn(&dyn Contender) -> Result<Answer>,
) -> Result<Vec<Figure>> {
    let mut figures = lineup.race(bench.runs, workload, |_| (), |store, ()| scan(store))?;
    // The answer counts the rows that match, but every row is read.
    let matching_share = lineup.model.scan()?.rows as f64 / bench.records as f64;
    figures.iter_mut().for_each(|figure| figure.value *= matching_share);
    Ok(figures)
}

pub fn index_get(bench: &Bench) -> Result<Vec<Figure>> {
    let emails = |rng: &mut Rng| bench.random_emails(rng, GETS);
    let lineup = bench.shared_lineup(Indexes::EmailAndAge)?;
    lineup.race(bench.runs, "index-get", emails, |store, emails| store.index_get(emails))
}

pub fn index_range(bench: &Bench) -> Result<Vec<Figure>> {
    let lineup = bench.shared_lineup(Indexes::EmailAndAge)?;
    lineup.race(bench.runs, "index-range", |_| (), |store, ()| store.index_range(THIRTIES))
}

/// Reads of stores that have had as many random changes as they have records, in a hundred commits.
pub fn after_changes(bench: &Bench) -> Result<Vec<Figure>> {
    let mut lineup = Lineup::load(bench, Indexes::None)?;
    let rng = &mut Rng::with_seed(0);
    for _ in 0..100 {
        let change = |_| {
            let score = Change::Score(random_score(rng));
            let age = Change::Age(random_age(rng));
            (bench.random_id(rng), if rng.bool() { score } else { age })
        };
        let changes = Vec::from_iter((0..bench.records.div_ceil(100)).map(change));
        lineup.model.update(&changes)?;
        lineup.seats.iter_mut().try_for_each(|seat| seat.store.update(&changes))?;
    }
    let ids = |rng: &mut Rng| bench.random_ids(rng, GETS);
    Ok([
        lineup.race(bench.runs, "changed/get-field", ids, |store, ids| store.get_field(ids))?,
        lineup.race(bench.runs, "changed/get-struct", ids, |store, ids| store.get_struct(ids))?,
        per_row(bench, &lineup, "changed/scan", |store| store.scan())?,
    ]
    .concat())
}
