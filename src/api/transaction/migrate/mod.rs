//! Declaring structs, which migrates the store if they have changed.
//!
//! A migration takes the steps that are left, in order, and then gives each soup its new description.
//!
//! ```text
//! steps      a soup's changes wait in a queue until a later step has to see them
//! the end    each soup takes its queue, its renames and its defaults in one pass, and is checked
//! then       the loose objects that it leads to, its indexes and its rules
//! ```
//!
//! So one step costs one pass over the entries, and a change that leaves them as they are costs none.

mod ending;
mod queue;
mod run;
mod stepping;
mod watch;

use self::run::Run;
use super::Transaction;
use crate::api::migration::history::History;
use crate::api::typed::Object;
use crate::api::typed::describe::description_of;
use crate::api::{Schema, Steps};
use crate::engine::Soup;
use crate::error::{ErrorKind, Result};
use crate::heap::Rewind;
use crate::write::sync::EarlierState;

/// # Declaring and migrating soups
impl Transaction {
    /// Like [`Store::declare`](crate::Store::declare), as part of this transaction.
    pub fn declare<T: Object>(&mut self, name: &str) -> Result<Soup<T>> {
        self.declare_with(name, &Steps::new())
    }

    /// Like [`Store::declare_with`](crate::Store::declare_with), as part of this transaction.
    pub fn declare_with<T: Object>(&mut self, name: &str, steps: &Steps<'_>) -> Result<Soup<T>> {
        self.take_history(&History::of_soup(name, description_of::<T>, steps)?)?;
        self.soup(name)
    }

    /// Like [`Store::migrate`](crate::Store::migrate), as part of this transaction.
    pub fn migrate(&mut self, schema: &Schema<'_>) -> Result<()> {
        self.take_history(&History::of_store(schema)?)
    }

    pub(in crate::api) fn take_history(&mut self, history: &History<'_>) -> Result<()> {
        history.check(self.state())?;
        self.atomically(|tx| {
            let mut earlier = Vec::new();
            if !tx.is_rebasing && history.changes_soups(tx.state()) {
                earlier = EarlierState::all(&mut tx.writing())?;
            }
            for state in earlier.iter_mut().filter(|state| state.needs_own_run()) {
                tx.try_history_on(state, history)?;
            }
            tx.run_history(history)?;
            for state in earlier {
                state.keep(&mut tx.writing())?;
            }
            let declared = history.declared_soups(tx.state());
            tx.writing()
                .engine()
                .edit_ledger(|ledger| ledger.undeclared.retain(|soup| !declared.contains(soup)))
        })
    }

    fn run_history(&mut self, history: &History<'_>) -> Result<()> {
        let mut run = Run::new(self, history)?;
        run.take_steps()?;
        run.end()
    }

    /// Migrates a state that the store keeps for sync, and leaves the store as it was.
    fn try_history_on(&mut self, state: &mut EarlierState, history: &History<'_>) -> Result<()> {
        let mut trial = self.savepoint();
        state.rewind_to(&mut trial.writing())?;
        match history.check(trial.state()).and_then(|()| trial.run_history(history)) {
            Ok(()) => state.note_result(&mut trial.writing()),
            // The store's own changes may have mended just what the migration refuses there.
            Err(error) if matches!(error.kind(), ErrorKind::BadInput | ErrorKind::Conflict) => {
                Ok(())
            }
            Err(error) => Err(error),
        }
    }
}
