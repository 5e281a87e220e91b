//! Filling an empty store in one durable commit.

use anyhow::Result;
use fastrand::Rng;

use crate::bench::Bench;
use crate::lineup::Seat;
use crate::report::{Figure, Unit};
use crate::stores::{InMemory, Indexes};
use crate::timing::interleaved;

/// How many whole records are read back after each load, besides a scan of all.
const SAMPLE: u64 = 10_000;

pub fn load(bench: &Bench) -> Result<Vec<Figure>> {
    measure(bench, "load", Indexes::None)
}

pub fn load_indexed(bench: &Bench) -> Result<Vec<Figure>> {
    measure(bench, "load-indexed", Indexes::EmailAndAge)
}

fn measure(bench: &Bench, workload: &str, indexes: Indexes) -> Result<Vec<Figure>> {
    let model = InMemory::sharing(bench.people().clone(), indexes);
    let stores = &bench.stores;
    let medians = interleaved(bench.runs, stores.len(), |run, store| {
        let (seat, seconds) = Seat::load(bench, stores[store], indexes)?;
        let seat = seat.reopened(indexes)?;
        let rng = &mut Rng::with_seed(run);
        let ids = bench.random_ids(rng, SAMPLE);
        let emails = bench.random_emails(rng, SAMPLE);
        seat.check(&model, |store| Ok(store.scan()?.merge(store.get_struct(&ids)?)))?;
        if indexes == Indexes::EmailAndAge {
            seat.check(&model, |store| {
                Ok(store.index_get(&emails)?.merge(store.index_range(50..52)?))
            })?;
        }
        Ok(seconds)
    })?;
    Ok(Figure::each(workload, stores, medians, Unit::Seconds))
}
