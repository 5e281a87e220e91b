//! Savepoints: transactions inside a transaction.

use std::ops::{Deref, DerefMut};

use super::Transaction;
use crate::error::Result;
use crate::write::Mark;

/// A part of a transaction that can be undone alone. Dropping it rolls it back.
///
/// It dereferences to the transaction, and savepoints nest. Ids that were given out in one that
/// is rolled back are not given out again.
///
/// ```
/// # let store = smolsoup::Store::temporary()?;
/// let mut tx = store.write()?;
/// let scores = tx.soup("scores")?;
///
/// let mut kept = tx.savepoint();
/// kept.add(scores, &1)?;
/// kept.commit();
///
/// let mut undone = tx.savepoint();
/// undone.add(scores, &2)?;
/// undone.rollback();
///
/// assert_eq!(tx.count(scores)?, 1);
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[must_use = "a savepoint that is dropped is rolled back"]
pub struct Savepoint<'t> {
    transaction: &'t mut Transaction,
    /// `None` once it is committed.
    mark: Option<Mark>,
}

impl Transaction {
    /// Starts a savepoint.
    pub fn savepoint(&mut self) -> Savepoint<'_> {
        Savepoint { mark: Some(self.writing().mark()), transaction: self }
    }

    /// Runs `work` so that it happens whole or not at all.
    pub(super) fn atomically<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut savepoint = self.savepoint();
        let result = work(&mut savepoint)?;
        savepoint.commit();
        Ok(result)
    }
}

impl Savepoint<'_> {
    /// Keeps its changes as part of the transaction, which still has to be committed.
    pub fn commit(mut self) {
        self.mark.take().into_iter().for_each(|mark| self.transaction.writing().release(mark));
    }

    /// Undoes its changes.
    pub fn rollback(self) {}
}

impl Drop for Savepoint<'_> {
    fn drop(&mut self) {
        self.mark.take().into_iter().for_each(|mark| self.transaction.writing().rewind(mark));
    }
}

impl Deref for Savepoint<'_> {
    type Target = Transaction;

    fn deref(&self) -> &Transaction {
        self.transaction
    }
}

impl DerefMut for Savepoint<'_> {
    fn deref_mut(&mut self) -> &mut Transaction {
        self.transaction
    }
}
