//! The kinds of step. Each leaves the store open, and the run's model equal to it.

mod commits;
mod copies;
mod keys;
mod replicas;
mod snapshots;
mod undo;
mod writers;

pub use replicas::Replication;
pub use undo::Change;

use crate::run::Run;

pub struct Step {
    pub name: &'static str,
    /// How often it is chosen, against the others.
    weight: u32,
    is_possible: fn(&Run) -> bool,
    pub take: fn(&mut Run),
}

pub const COMMIT: &str = "commit";

pub static STEPS: [Step; 23] = [
    step(COMMIT, 20, commits::commit),
    step("commit deferred", 8, commits::commit_deferred),
    step("commit and compact", 2, commits::commit_and_compact),
    step("abort", 5, commits::abort),
    step("flush", 1, |run| run.flush()),
    step("reopen", 2, commits::reopen),
    step("kill other writers", 4, writers::run_and_kill),
    step("commit with a diff", 12, undo::commit_with_diff),
    step("migrate", 2, undo::migrate),
    step("undo", 14, undo::undo).only_if(|run| !run.changes.is_empty()),
    step("hold a snapshot", 3, snapshots::hold),
    step("name a snapshot", 3, snapshots::create).only_if(|run| run.named.len() < 3),
    step("restore a snapshot", 2, snapshots::restore).only_if(|run| !run.named.is_empty()),
    step("drop a snapshot", 2, snapshots::remove).only_if(|run| !run.named.is_empty()),
    step("back up", 2, copies::back_up),
    step("archive", 2, copies::archive),
    step("compact", 1, copies::compact),
    step("change the key", 2, keys::change_key).only_if(is_encrypted),
    step("change the data key", 1, keys::change_data_key).only_if(is_encrypted),
    step("push", 4, replicas::push),
    step("restore from the replica", 2, replicas::restore),
    step("follow the replica", 3, replicas::follow),
    step("prune the replica", 1, replicas::prune),
];

const fn step(name: &'static str, weight: u32, take: fn(&mut Run)) -> Step {
    Step { name, weight, is_possible: |_| true, take }
}

impl Step {
    const fn only_if(self, is_possible: fn(&Run) -> bool) -> Self {
        Self { is_possible, ..self }
    }
}

fn is_encrypted(run: &Run) -> bool {
    run.site.settings.is_encrypted
}

pub fn choose(run: &mut Run) -> &'static Step {
    let mut lots = Vec::new();
    for step in STEPS.iter().filter(|step| (step.is_possible)(run)) {
        lots.extend((0..step.weight).map(|_| step));
    }
    run.rng.choice(lots).unwrap()
}
