//! Other processes write, and are killed. The model then replays the transactions that the store has kept.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use smolsoup::Snapshot;

use crate::coverage::Event;
use crate::reading::{assert_holds, read};
use crate::run::Run;
use crate::writer::{Attempt, Orders, Report, Stamp, Writer, stamp_of};

const RACING_WRITERS: usize = 3;
/// It only keeps a failure from hanging.
const PATIENCE: Duration = Duration::from_secs(60);

/// What was seen while the writers ran.
#[derive(Default)]
struct Observed {
    reports: Vec<Report>,
    snapshots: Vec<Snapshot>,
}

pub fn run_and_kill(run: &mut Run) {
    let observed = if run.site.settings.has_races { race(run) } else { run_one_writer(run) };
    let mut attempts = BTreeMap::new();
    let mut acknowledged = BTreeSet::new();
    for report in observed.reports {
        match report {
            Report::Committing(attempt) => _ = attempts.insert(attempt.stamp, attempt),
            Report::Durable(stamp) => _ = acknowledged.insert(stamp),
            Report::Waiting => {}
        }
    }

    // A commit that was whole when its writer died may come to light only when the next writer starts.
    run.store().write().unwrap().abort();
    let last_stamp = stamp_of(&read(&run.store().read().unwrap()));
    let kept = take_chain(&mut attempts, stamp_of(&run.model), last_stamp);
    for lost in attempts.values() {
        assert!(!acknowledged.contains(&lost.stamp), "an acknowledged commit is lost: {lost:?}");
        if lost.is_deferred {
            run.coverage.note(Event::DeferredCommitLost);
        }
    }
    if kept.windows(2).any(|pair| pair[0].writer != pair[1].writer) {
        run.coverage.note(Event::WritersInterleaved);
    }

    let mut models = BTreeMap::from([(stamp_of(&run.model), run.model.clone())]);
    for attempt in kept {
        run.journal.note(format!("writer {}, deferred: {}", attempt.writer, attempt.is_deferred));
        run.describe(&attempt.script);
        run.note_commit(&attempt.script);
        models.insert(Some(attempt.stamp), run.model.clone());
    }
    for snapshot in observed.snapshots {
        let model = models.get(&stamp_of(&read(&snapshot))).expect("a commit was seen, and lost");
        assert_holds(&snapshot, model, "a snapshot that was taken beside other writers");
    }
    // They had to be flushed before another process could write.
    run.has_deferred = false;
}

/// Takes out the attempts that lead from one stamp to the other, in their order.
fn take_chain(
    attempts: &mut BTreeMap<Stamp, Attempt>,
    first: Option<Stamp>,
    last: Option<Stamp>,
) -> Vec<Attempt> {
    let mut chain = Vec::new();
    let mut stamp = last;
    while stamp != first {
        let attempt = stamp.and_then(|stamp| attempts.remove(&stamp));
        let attempt = attempt.expect("the store has a stamp that no writer has committed");
        stamp = attempt.found_stamp;
        chain.push(attempt);
    }
    chain.reverse();
    chain
}

/// It is killed at a place that the seed decides: in a transaction, perhaps after deferred commits.
fn run_one_writer(run: &mut Run) -> Observed {
    let (sender, reports) = channel();
    let transaction_count = run.rng.u64(1..5);
    let writer = Writer::start(&orders(run, transaction_count), sender);
    let mut observed = Observed::default();
    while !matches!(observed.reports.last(), Some(Report::Waiting)) {
        observed.wait_for_report(run, &reports);
    }
    writer.kill();
    observed
}

/// They are killed one after another, wherever each happens to be.
fn race(run: &mut Run) -> Observed {
    let (sender, reports) = channel();
    let mut writers = Vec::new();
    for _ in 0..RACING_WRITERS {
        writers.push(Writer::start(&orders(run, u64::MAX), sender.clone()));
    }
    drop(sender);
    let mut observed = Observed::default();
    for writer in writers {
        for _ in 0..run.rng.usize(1..6) {
            observed.wait_for_report(run, &reports);
        }
        std::thread::sleep(Duration::from_micros(run.rng.u64(..1500)));
        writer.kill();
    }
    observed.reports.extend(reports);
    observed
}

fn orders(run: &mut Run, transaction_count: u64) -> Orders {
    Orders { site: run.site.clone(), seed: run.rng.u64(..), transaction_count }
}

impl Observed {
    fn wait_for_report(&mut self, run: &Run, reports: &Receiver<Report>) {
        self.reports.push(reports.recv_timeout(PATIENCE).expect("no writer reports any more"));
        self.snapshots.push(run.store().read().unwrap());
    }
}
