//! Savepoints: transactions inside a transaction.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::Transaction;
use crate::error::Result;
use crate::index::PendingMark;
use crate::model::{Id, SoupNumber};
use crate::pages::WriterMark;
use crate::store::Catalog;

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

struct Mark {
    pages: WriterMark,
    keys: PendingMark,
    notice_log_len: usize,
    catalog: Arc<Catalog>,
    highest_links: BTreeMap<SoupNumber, Id>,
}

impl Transaction {
    /// Starts a savepoint.
    pub fn savepoint(&mut self) -> Savepoint<'_> {
        let pages = self.writer.mark(&self.view.pages);
        let mark = Mark {
            pages,
            keys: self.view.pending.mark(),
            notice_log_len: self.notice_log.len(),
            catalog: self.view.catalog.clone(),
            highest_links: self.links.highest.clone(),
        };
        Savepoint { transaction: self, mark: Some(mark) }
    }

    /// Runs `work` so that it happens whole or not at all.
    pub(crate) fn atomically<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut savepoint = self.savepoint();
        let result = work(&mut savepoint)?;
        savepoint.commit();
        Ok(result)
    }
}

impl Savepoint<'_> {
    /// Keeps its changes as part of the transaction, which still has to be committed.
    pub fn commit(mut self) {
        if let Some(mark) = self.mark.take() {
            self.transaction.writer.release(&mark.pages);
            self.transaction.view.pending.release(&mark.keys);
        }
    }

    /// Undoes its changes.
    pub fn rollback(self) {}
}

impl Drop for Savepoint<'_> {
    fn drop(&mut self) {
        if let Some(mark) = self.mark.take() {
            let Transaction { writer, view, links, notice_log, .. } = self.transaction;
            writer.rewind(&mut view.pages, &mark.pages);
            (view.catalog, links.highest) = (mark.catalog, mark.highest_links);
            view.forget_stale_keys();
            view.pending.rewind(&mark.keys);
            notice_log.truncate(mark.notice_log_len);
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
