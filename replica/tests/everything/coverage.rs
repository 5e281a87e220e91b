//! Counting what has happened, so that a test which no longer reaches something fails.

use std::collections::BTreeMap;
use std::fmt;

use strum::{VariantArray, VariantNames};

use crate::edit::Edit;
use crate::steps::{STEPS, Step};

/// An outcome that only some steps of a kind have.
#[derive(Clone, Copy, strum::IntoStaticStr, strum::VariantArray)]
pub enum Event {
    SavepointKept,
    SavepointRolledBack,
    RefusedByUniqueIndex,
    RefusedByRule,
    PageAdded,
    PageDropped,
    PageRewritten,
    GarbageLeftByCommit,
    GarbageCollectedByCommit,
    MigratedWithoutStep,
    MigratedWithStep,
    OlderProgramRefused,
    UndidLastCommit,
    UndidBeneathLaterCommits,
    UndoRefused,
    MigrationUndone,
    LiveUpdate,
    WritersInterleaved,
    DeferredCommitLost,
    OlderStateRestored,
}

#[derive(Default)]
pub struct Coverage {
    counts: BTreeMap<&'static str, u64>,
}

impl Coverage {
    pub fn note(&mut self, event: Event) {
        self.count(event.into());
    }

    pub fn note_edit(&mut self, edit: &Edit) {
        self.count(edit.into());
    }

    pub fn note_step(&mut self, step: &Step) {
        self.count(step.name);
    }

    fn count(&mut self, name: &'static str) {
        *self.counts.entry(name).or_default() += 1;
    }

    /// The steps, edits and events that have not happened.
    pub fn missing(&self) -> Vec<&'static str> {
        let mut names: Vec<_> = STEPS.iter().map(|step| step.name).collect();
        names.extend(Edit::VARIANTS);
        names.extend(Event::VARIANTS.iter().map(<&str>::from));
        names.retain(|name| !self.counts.contains_key(name));
        names
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.counts.iter().try_for_each(|(name, count)| writeln!(f, "{count:>9} {name}"))
    }
}
