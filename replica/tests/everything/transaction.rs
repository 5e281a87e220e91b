//! Filling a transaction with random edits and savepoints, in step with a model.

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use smolsoup::Transaction;

use crate::choosing::choose_edit;
use crate::coverage::{Coverage, Event};
use crate::edit::{Done, Edit, Refusal};
use crate::model::Model;
use crate::performing::perform;
use crate::reading::assert_holds;

const MAX_SAVEPOINT_DEPTH: u32 = 3;

/// What a transaction has done.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Script {
    /// The edits that a commit keeps.
    pub kept: Vec<Done>,
    /// Those and the ones that were rolled back, whose ids are used up too.
    pub all: Vec<Done>,
}

impl Script {
    pub fn replay_on(&self, model: &mut Model) {
        for done in &self.kept {
            model.apply(&done.edit, done.new_id);
        }
        model.collect();
    }
}

pub struct Filler<'f> {
    rng: &'f mut Rng,
    coverage: &'f mut Coverage,
    model: Model,
    script: Script,
}

impl<'f> Filler<'f> {
    pub fn new(rng: &'f mut Rng, coverage: &'f mut Coverage, model: Model) -> Self {
        Self { rng, coverage, model, script: Script::default() }
    }

    pub fn fill(mut self, tx: &mut Transaction) -> Script {
        // Small transactions append to pages, and large ones split them.
        let edit_count = match self.rng.u8(..8) {
            0 => self.rng.usize(40..120),
            1..4 => 1,
            _ => self.rng.usize(2..12),
        };
        self.make_edits(tx, edit_count, 0);
        self.script
    }

    fn make_edits(&mut self, tx: &mut Transaction, count: usize, depth: u32) {
        for _ in 0..count {
            match self.rng.u8(..40) {
                0..3 if depth < MAX_SAVEPOINT_DEPTH => self.use_savepoint(tx, depth + 1),
                3 => self.compare(tx),
                _ => {
                    let edit = choose_edit(self.rng, &self.model);
                    self.make(tx, edit);
                }
            }
        }
    }

    fn use_savepoint(&mut self, tx: &mut Transaction, depth: u32) {
        let model_before = self.model.clone();
        let kept_before = self.script.kept.len();
        let mut savepoint = tx.savepoint();
        let edit_count = self.rng.usize(1..8);
        self.make_edits(&mut savepoint, edit_count, depth);
        if self.rng.bool() {
            savepoint.commit();
            self.coverage.note(Event::SavepointKept);
        } else {
            savepoint.rollback();
            self.model = model_before;
            self.script.kept.truncate(kept_before);
            self.coverage.note(Event::SavepointRolledBack);
        }
    }

    /// A transaction reads its own writes, through indexes too.
    fn compare(&self, tx: &Transaction) {
        let mut reachable = self.model.clone();
        reachable.collect();
        assert_holds(tx, &reachable, &format!("a transaction after {:?}", self.script.kept.last()));
    }

    fn make(&mut self, tx: &mut Transaction, edit: Edit) {
        match perform(tx, self.model.version, &edit) {
            Ok(new_id) => {
                self.model.apply(&edit, new_id);
                if let Edit::Collect = edit {
                    assert_eq!(tx.loose_count(), self.model.loose_count(), "after `collect`");
                }
                self.coverage.note_edit(&edit);
                let done = Done { edit, new_id };
                self.script.kept.push(done.clone());
                self.script.all.push(done);
            }
            Err(refusal) => {
                assert_eq!(Some(refusal), self.model.refusal_of(&edit), "{edit:?}");
                self.coverage.note(match refusal {
                    Refusal::NameIsTaken => Event::RefusedByUniqueIndex,
                    Refusal::LeadsProject => Event::RefusedByRule,
                });
            }
        }
    }
}
