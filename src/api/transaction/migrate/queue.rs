//! The changes that some objects are about to take in one pass, and the passes themselves.

use super::stepping::Stepping;
use crate::api::migration::history::History;
use crate::api::{Progress, Transaction};
use crate::engine::Soup;
use crate::error::{Error, Result, printable};
use crate::model::{Id, OwnedValue, Ref, SoupNumber};
use crate::write::migration::refusal;

/// Only the first can be a closure, since a closure's view has to show all that came before it.
#[derive(Default)]
pub(super) struct Queue<'h>(pub(super) Vec<Stepping<'h>>);

impl Queue<'_> {
    pub(super) fn first_number(&self) -> Option<u32> {
        self.0.first().map(|stepping| stepping.number)
    }

    /// What the changes make of an object.
    pub(super) fn applied_to(&self, tx: &Transaction, object: Ref) -> Result<OwnedValue> {
        let mut value = tx.entry(object)?.decode()?;
        for stepping in &self.0 {
            stepping
                .apply(&mut value)
                .map_err(|cause| failure(tx, stepping.number, object, &cause))?;
        }
        Ok(value)
    }

    /// Comes after the pass, so that a step which counts its calls has had its first for each object in order.
    pub(super) fn audit(
        &self,
        tx: &Transaction,
        history: &History<'_>,
        objects: StepMembers<'_>,
    ) -> Result<()> {
        let Some(stepping) = self.0.first().filter(|stepping| stepping.needs_audit()) else {
            return Ok(());
        };
        let Some(view) = &stepping.view else { return Ok(()) };
        let mut pass = Pass::new(tx, history, objects, Some(stepping.number));
        while let Some(object) = pass.next(tx)?.filter(|_| stepping.needs_audit()) {
            let before = view.entry(object)?.decode()?;
            stepping
                .audit(&before)
                .map_err(|cause| failure(tx, stepping.number, object, &cause))?;
        }
        Ok(())
    }
}

fn failure(tx: &Transaction, number: u32, object: Ref, cause: &str) -> Error {
    let cause = format!("step {number} failed on {}: {cause}", printable(&object));
    if object.is_loose() {
        Error::CannotMigrate { cause }
    } else {
        refusal(tx.state().handle(object.address.soup), cause)
    }
}

/// What a pass goes over.
#[derive(Clone, Copy)]
pub(super) enum StepMembers<'m> {
    Entries(Soup),
    /// In order.
    Loose(&'m [Id]),
}

/// It holds nothing of the store, which can so be written as it goes. It reports its progress.
pub(super) struct Pass<'p> {
    history: &'p History<'p>,
    members: StepMembers<'p>,
    next_id: Id,
    progress: Progress<'p>,
}

impl<'p> Pass<'p> {
    pub(super) fn new(
        tx: &Transaction,
        history: &'p History<'p>,
        members: StepMembers<'p>,
        step: Option<u32>,
    ) -> Self {
        let (soup, total) = match members {
            StepMembers::Entries(soup) => {
                (Some(soup.name()), tx.state().entry_count(soup.number()))
            }
            StepMembers::Loose(ids) => (None, ids.len() as u64),
        };
        Self { history, members, next_id: 0, progress: Progress { step, soup, done: 0, total } }
    }

    pub(super) fn next(&mut self, tx: &Transaction) -> Result<Option<Ref>> {
        const REPORT_EVERY: u64 = 1000;
        let Progress { done, total, .. } = self.progress;
        if total > 0 && (done % REPORT_EVERY == 0 || done == total) {
            self.history.report(self.progress);
        }
        let object = match self.members {
            StepMembers::Entries(soup) => {
                let entry = tx.entries_in(soup, self.next_id..).next().transpose()?;
                entry.map(|entry| entry.reference())
            }
            StepMembers::Loose(ids) => {
                ids.get(done as usize).map(|&id| tx.state().reference(SoupNumber::LOOSE, id))
            }
        };
        self.next_id = object.map_or(Id::MAX, |object| object.id() + 1);
        self.progress.done += 1;
        Ok(object)
    }
}
