//! Changes to one field of random records.

use anyhow::Result;
use fastrand::Rng;

use crate::bench::Bench;
use crate::lineup::Lineup;
use crate::person::{Id, random_age, random_score};
use crate::report::{Figure, Unit};
use crate::stores::{Change, Contender, Indexes};
use crate::timing::{interleaved, timed};

/// What one run writes. Its figure is the mean time of a commit.
struct Plan {
    commits: u64,
    changes_per_commit: u64,
    change: fn(&mut Rng) -> Change,
    indexes: Indexes,
    is_deferred: bool,
    unit: Unit,
}

impl Plan {
    fn small_commits(bench: &Bench) -> Self {
        Self {
            commits: bench.scaled(2_000),
            changes_per_commit: 1,
            change: |rng| Change::Score(random_score(rng)),
            indexes: Indexes::None,
            is_deferred: false,
            unit: Unit::Microseconds,
        }
    }
}

pub fn commit(bench: &Bench) -> Result<Vec<Figure>> {
    measure(bench, "commit", &Plan::small_commits(bench))
}

pub fn commit_indexed(bench: &Bench) -> Result<Vec<Figure>> {
    let plan = Plan {
        change: |rng| Change::Age(random_age(rng)),
        indexes: Indexes::EmailAndAge,
        ..Plan::small_commits(bench)
    };
    measure(bench, "commit-indexed", &plan)
}

pub fn commit_deferred(bench: &Bench) -> Result<Vec<Figure>> {
    // Enough for the work that a store puts off to fall inside the run.
    let plan =
        Plan { commits: bench.scaled(50_000), is_deferred: true, ..Plan::small_commits(bench) };
    measure(bench, "commit-deferred", &plan)
}

pub fn batch(bench: &Bench) -> Result<Vec<Figure>> {
    let plan = Plan {
        commits: 10,
        changes_per_commit: bench.scaled(100_000),
        unit: Unit::Seconds,
        ..Plan::small_commits(bench)
    };
    measure(bench, "batch", &plan)
}

fn measure(bench: &Bench, workload: &str, plan: &Plan) -> Result<Vec<Figure>> {
    let mut lineup = Lineup::load(bench, plan.indexes)?;
    if plan.is_deferred {
        lineup.seats.iter_mut().try_for_each(|seat| seat.store.defer_syncs())?;
    }
    let rng = &mut Rng::with_seed(0);
    let run_length = plan.commits * plan.changes_per_commit;
    let changes: Vec<(Id, Change)> =
        (0..bench.runs * run_length).map(|_| (bench.random_id(rng), (plan.change)(rng))).collect();
    let runs: Vec<_> = changes.chunks(run_length as usize).collect();

    let medians = interleaved(bench.runs, lineup.seats.len(), |run, seat| {
        let mut commits = runs[run as usize].chunks(plan.changes_per_commit as usize);
        let store = &mut lineup.seats[seat].store;
        let ((), seconds) = timed(|| commits.try_for_each(|changes| store.update(changes)))?;
        Ok(seconds / plan.commits as f64)
    })?;
    let figures = Figure::each(workload, lineup.names(), medians, plan.unit);

    let Lineup { mut model, seats } = lineup;
    model.update(&changes)?;
    let changed: Vec<Id> = changes.iter().take(100_000).map(|&(id, _)| id).collect();
    for seat in seats {
        let seat = seat.reopened(plan.indexes)?;
        seat.check(&model, |store| Ok(store.scan()?.merge(store.get_struct(&changed)?)))?;
        if plan.indexes == Indexes::EmailAndAge {
            seat.check(&model, |store| store.index_range(30..50))?;
        }
    }
    Ok(figures)
}
