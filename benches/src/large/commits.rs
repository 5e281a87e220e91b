//! A long series of one-entry commits: what they write and sync, and how slow the slowest are.

use anyhow::Result;
use fastrand::Rng;

use super::counting_io::CountingIo;
use crate::bench::Bench;
use crate::lineup::Seat;
use crate::person::random_score;
use crate::report::{Figure, Unit};
use crate::stores::{Change, Contender, InMemory, Indexes, Smolsoup, StoreName};
use crate::timing::{median, percentile, timed};

const COMMITS: u64 = 100_000;

pub fn one_entry_each(bench: &Bench) -> Result<Vec<Figure>> {
    let folder = Seat::load(bench, StoreName::Smolsoup, Indexes::None)?.0.close()?;
    let (store, io) = CountingIo::open(&Smolsoup::file(folder.path()))?;
    let mut store = Smolsoup::over(store)?;
    let rng = &mut Rng::with_seed(0);
    let ids = bench.random_ids(rng, COMMITS);
    let changes: Vec<_> = ids.iter().map(|&id| (id, Change::Score(random_score(rng)))).collect();

    let mut seconds = Vec::new();
    let mut syncs = Vec::new();
    for change in changes.chunks(1) {
        let syncs_before = io.syncs();
        seconds.push(timed(|| store.update(change))?.1);
        syncs.push(io.syncs() - syncs_before);
    }

    let mut model = InMemory::sharing(bench.people().clone(), Indexes::None);
    model.update(&changes)?;
    store.get_struct(&ids)?.check(model.get_struct(&ids)?)?;
    let count = changes.len() as f64;
    Ok(vec![
        Figure::ours("commit-mean", seconds.iter().sum::<f64>() / count, Unit::Microseconds),
        Figure::ours("commit-p99.99", percentile(&mut seconds, 0.9999), Unit::Milliseconds),
        Figure::ours("commit-slowest", percentile(&mut seconds, 1.0), Unit::Milliseconds),
        Figure::ours("commit-syncs-median", median(&mut syncs), Unit::Count),
        Figure::ours("commit-syncs-mean", io.syncs() / count, Unit::Count),
        Figure::ours("commit-written", io.written_bytes() / count, Unit::Kibibytes),
    ])
}
