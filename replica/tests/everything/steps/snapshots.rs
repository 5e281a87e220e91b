//! Held and named snapshots.

use crate::reading::assert_holds;
use crate::run::Run;
use crate::schema::go_back_to;

const MAX_HELD: usize = 3;

pub fn hold(run: &mut Run) {
    if run.held.len() == MAX_HELD {
        let (snapshot, model) = run.held.remove(run.rng.usize(..MAX_HELD));
        assert_holds(&snapshot, &model, "a held snapshot");
    }
    run.held.push((run.store().read().unwrap(), run.model.clone()));
}

pub fn create(run: &mut Run) {
    let name = format!("snapshot {}", run.rng.u32(..));
    run.store().create_snapshot(&name).unwrap();
    run.named.push((name, run.model.clone()));
}

pub fn restore(run: &mut Run) {
    let (name, model) = run.rng.choice(&run.named).unwrap().clone();
    run.journal.note(name.clone());
    run.store().restore_snapshot(&name).unwrap();
    go_back_to(run.store(), model.version);
    run.model = model;
}

pub fn remove(run: &mut Run) {
    let (name, model) = run.named.remove(run.rng.usize(..run.named.len()));
    run.journal.note(name.clone());
    let snapshot = run.store().read_snapshot(&name).unwrap();
    run.store().drop_snapshot(&name).unwrap();
    assert_holds(&snapshot, &model, "a named snapshot that was dropped while it was held");
}
