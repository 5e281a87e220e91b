//! Savepoints: transactions inside a transaction.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use super::Transaction;
use crate::heap::Rewind;
use crate::model::{Id, SoupNumber};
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

/// # Savepoints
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

/// A transaction with savepoints that begin and end by calls, as those of SQL do, and not with a scope.
///
/// The ids that were given out in one that is rolled back are given out again, so keep no reference from there.
///
/// ```
/// # let store = smolsoup::Store::temporary()?;
/// let mut tx = smolsoup::adapter::SavepointStack::new(store.write()?);
/// let scores = tx.soup("scores")?;
/// tx.push_savepoint();
/// tx.add(scores, &1)?;
/// tx.roll_back_savepoint();
/// assert_eq!(tx.add(scores, &2)?.id(), 1);
/// tx.into_transaction().commit()?;
/// # Ok::<(), smolsoup::Error>(())
/// ```
pub struct SavepointStack {
    transaction: Transaction,
    /// Each with the next id of each soup.
    marks: Vec<(Mark, BTreeMap<SoupNumber, Id>)>,
}

impl SavepointStack {
    /// With no savepoint yet.
    pub fn new(transaction: Transaction) -> Self {
        Self { transaction, marks: Vec::new() }
    }

    /// Starts a savepoint inside the others.
    pub fn push_savepoint(&mut self) {
        let ids = self.transaction.writing().engine().mark_ids();
        self.marks.push((self.transaction.mark(), ids));
    }

    /// Ends the innermost savepoint, if there is one, and keeps its changes.
    pub fn release_savepoint(&mut self) {
        if let Some((mark, _)) = self.marks.pop() {
            self.transaction.release(mark);
        }
    }

    /// Ends the innermost savepoint, if there is one, and undoes its changes.
    pub fn roll_back_savepoint(&mut self) {
        if let Some((mark, ids)) = self.marks.pop() {
            self.transaction.rewind(mark);
            self.transaction.writing().engine().take_back_ids(ids);
        }
    }

    /// Releases all its savepoints.
    pub fn into_transaction(mut self) -> Transaction {
        while !self.marks.is_empty() {
            self.release_savepoint();
        }
        self.transaction
    }
}

impl Deref for SavepointStack {
    type Target = Transaction;

    fn deref(&self) -> &Transaction {
        &self.transaction
    }
}

impl DerefMut for SavepointStack {
    fn deref_mut(&mut self) -> &mut Transaction {
        &mut self.transaction
    }
}
