//! Savepoints: transactions inside a transaction.

use std::ops::{Deref, DerefMut};

use super::Transaction;
use crate::heap::Rewind;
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
        Savepoint { mark: Some(self.mark()), transaction: self }
    }
}

impl Rewind for Transaction {
    type Mark = Mark;

    fn mark(&mut self) -> Mark {
        self.writing().mark()
    }

    fn release(&mut self, mark: Mark) {
        self.writing().release(mark);
    }

    fn rewind(&mut self, mark: Mark) {
        self.writing().rewind(mark);
    }
}

impl Savepoint<'_> {
    /// Keeps its changes as part of the transaction, which still has to be committed.
    pub fn commit(mut self) {
        if let Some(mark) = self.mark.take() {
            self.transaction.release(mark);
        }
    }

    /// Undoes its changes.
    pub fn rollback(self) {}
}

impl Drop for Savepoint<'_> {
    fn drop(&mut self) {
        if let Some(mark) = self.mark.take() {
            self.transaction.rewind(mark);
        }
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
