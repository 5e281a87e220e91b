//! The ids that have been given out, none of which may be given out again.

use std::collections::BTreeSet;

use crate::edit::{Done, Edit};
use crate::model::Id;

#[derive(Clone, Default)]
pub struct Ids {
    /// By transactions that were committed, even in a savepoint that was rolled back.
    committed: BTreeSet<(&'static str, Id)>,
    /// By transactions that this process has aborted. It could still have a reference with one.
    aborted: BTreeSet<(&'static str, Id)>,
}

impl Ids {
    pub fn note_commit(&mut self, edits: &[Done]) {
        for id in edits.iter().filter_map(new_id_of) {
            self.assert_unused(id);
            self.committed.insert(id);
        }
    }

    pub fn note_abort(&mut self, edits: &[Done]) {
        for id in edits.iter().filter_map(new_id_of) {
            self.assert_unused(id);
            self.aborted.insert(id);
        }
    }

    pub fn forget_aborted(&mut self) {
        self.aborted.clear();
    }

    fn assert_unused(&self, id: (&'static str, Id)) {
        assert!(!self.committed.contains(&id), "{id:?} was given out before, and committed");
        assert!(!self.aborted.contains(&id), "{id:?} was given out before, and aborted");
    }
}

/// With the name of the sequence that it is from.
fn new_id_of(done: &Done) -> Option<(&'static str, Id)> {
    let sequence = match done.edit {
        Edit::AddPerson(_) => "people",
        Edit::AddProject(_) => "projects",
        Edit::AddTask(_) => "tasks",
        _ => "loose objects",
    };
    done.new_id.map(|id| (sequence, id))
}
