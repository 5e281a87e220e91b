//! Commits that give a diff, migrations among them, and reverting those. An undo can be undone in turn.

use smolsoup::{Diff, Error, Transaction};

use crate::coverage::Event;
use crate::merging::{Forecast, forecast_undo};
use crate::model::{Model, Version};
use crate::reading::assert_holds;
use crate::run::Run;
use crate::schema::{declare, go_back_to};

const MAX_CHANGES: usize = 5;

pub struct Change {
    diff: Diff,
    before: Model,
    after: Model,
}

pub fn commit_with_diff(run: &mut Run) {
    let before = run.model.clone();
    let (tx, script) = run.begin_with_edits();
    run.note_commit(&script);
    commit_as_change(run, tx, before);
}

/// The run's model already has the change.
fn commit_as_change(run: &mut Run, tx: Transaction, before: Model) {
    let diff = tx.commit_with_diff().unwrap();
    run.has_deferred = false;
    assert_holds(diff.before(), &before, "the snapshot before a diff");
    assert!(before == run.model || !diff.is_empty(), "the diff of a change is empty");
    if run.changes.len() == MAX_CHANGES {
        run.changes.remove(0);
    }
    run.changes.push(Change { diff, before, after: run.model.clone() });
}

pub fn migrate(run: &mut Run) {
    let mut tx = run.store().write().unwrap();
    let (version, event) = match run.model.version {
        Version::First if run.rng.u8(..4) > 0 => (Version::Second, Event::MigratedWithoutStep),
        Version::First | Version::Second => (Version::Third, Event::MigratedWithStep),
        Version::Third => {
            let refusal = declare(&mut tx, Version::Second);
            assert!(matches!(refusal, Err(Error::Outdated { .. })), "{refusal:?}");
            (Version::Third, Event::OlderProgramRefused)
        }
    };
    run.journal.note(format!("from {:?} to {version:?}", run.model.version));
    declare(&mut tx, version).unwrap();
    let before = run.model.clone();
    run.model.migrate(version);
    commit_as_change(run, tx, before);
    run.coverage.note(event);

    // A migration can be undone only until its soup changes, which is soon.
    if run.rng.u8(..3) == 0 {
        undo_at(run, run.changes.len() - 1);
    }
}

pub fn undo(run: &mut Run) {
    let count = run.changes.len();
    let place = if run.rng.bool() { count - 1 } else { run.rng.usize(..count) };
    undo_at(run, place);
}

fn undo_at(run: &mut Run, place: usize) {
    let Change { diff, before, after } = run.changes.remove(place);
    run.journal.note(format!("{diff:?}"));
    let is_last = diff.after().commit_number() == run.store().read().unwrap().commit_number();
    let mut tx = run.store().write().unwrap();
    if !is_last {
        // Garbage that is still there would come back with later changes, of which the model knows nothing.
        tx.collect().unwrap();
    }
    let outcome = tx.revert(&diff);
    let is_refusal = matches!(
        outcome,
        Err(Error::CannotRevert { .. } | Error::Duplicate { .. } | Error::StillReferredTo { .. })
    );
    match forecast_undo(&before, &after, &run.model) {
        Forecast::Gives(model) => {
            outcome.unwrap();
            let event = if before.version != after.version {
                Event::MigrationUndone
            } else if after == run.model {
                Event::UndidLastCommit
            } else {
                Event::UndidBeneathLaterCommits
            };
            run.coverage.note(event);
            let undone = std::mem::replace(&mut run.model, model);
            commit_as_change(run, tx, undone);
            go_back_to(run.store(), run.model.version);
        }
        Forecast::Refused => {
            assert!(is_refusal, "an undo that had to be refused gave {outcome:?}");
            run.coverage.note(Event::UndoRefused);
            // The comparison after the step shows that the refusal has changed nothing.
            tx.commit().unwrap();
        }
        Forecast::Unknown => {
            run.journal.note(format!("aborted after {outcome:?}"));
            tx.abort();
        }
    }
}
