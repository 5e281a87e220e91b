//! The ways to end a transaction, and closing the store.

use crate::coverage::Event;
use crate::run::Run;

pub fn commit(run: &mut Run) {
    let (tx, script) = run.begin_with_edits();
    let loose_count_before = tx.loose_count();
    tx.commit().unwrap();
    run.note_commit(&script);

    let loose_count = run.store().read().unwrap().loose_count();
    if loose_count < loose_count_before {
        run.coverage.note(Event::GarbageCollectedByCommit);
    }
    if loose_count > run.model.loose_count() {
        run.coverage.note(Event::GarbageLeftByCommit);
    }
    run.has_deferred = false;
}

pub fn commit_deferred(run: &mut Run) {
    let (tx, script) = run.begin_with_edits();
    tx.commit_deferred().unwrap();
    run.note_commit(&script);
    run.has_deferred = true;
}

pub fn commit_and_compact(run: &mut Run) {
    let (tx, script) = run.begin_with_edits();
    tx.commit_and_compact().unwrap();
    run.note_commit(&script);
    run.has_deferred = false;
}

pub fn abort(run: &mut Run) {
    let (tx, script) = run.begin_with_edits();
    tx.abort();
    run.ids.note_abort(&script.all);
}

/// Held snapshots and diffs stay.
pub fn reopen(run: &mut Run) {
    while_closed(run, |_| {});
}

pub fn while_closed(run: &mut Run, work: impl FnOnce(&mut Run)) {
    run.close();
    work(run);
    run.open();
}
