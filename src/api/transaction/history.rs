//! Writes that go back to an earlier state, or keep one.

use super::Transaction;
use crate::api::Diff;
use crate::engine::{Objects, SnapshotInfo, is_kept_for_sync};
use crate::error::{Error, Result};
use crate::write;

/// # Reverting a diff
impl Transaction {
    /// Undoes a diff: what differs gets back the value that it had [before](Diff::before). Later changes in
    /// other places stay, even in the same entry. To redo, revert the diff of this transaction.
    ///
    /// Entries come back under their ids, and so do the loose objects and blobs that they held, even if those
    /// have been collected. No id is given out again.
    ///
    /// ```
    /// # let store = smolsoup::Store::temporary()?;
    /// let mut tx = store.write()?;
    /// tx.set_root("colour", "red")?;
    /// let painted = tx.commit_with_diff()?;
    ///
    /// let mut tx = store.write()?;
    /// tx.revert(&painted)?;
    /// let undone = tx.commit_with_diff()?;
    /// assert!(store.read()?.root("colour")?.is_missing());
    ///
    /// let mut tx = store.write()?;
    /// tx.revert(&undone)?;
    /// assert_eq!(tx.root("colour")?.as_str(), Some("red"));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::CannotRevert`] names what has changed again since. A unique index, a description or a rule for
    /// removals can refuse too. The transaction is then as it was.
    pub fn revert(&mut self, diff: &Diff) -> Result<()> {
        if diff.states()[0].tag() != self.state().tag() {
            return Err(Error::OtherStore { what: "the diff".into() });
        }
        write::revert(&mut self.writing(), diff.states(), diff.changes()?)
    }

    // These are for a transaction that has written nothing.

    pub(in crate::api) fn create_snapshot(&mut self, name: &str) -> Result<SnapshotInfo> {
        refuse_own_snapshot(name)?;
        let snapshot = SnapshotInfo::now(name, self.commit_number());
        self.writing().engine().create_snapshot(&snapshot).map(|()| snapshot)
    }

    pub(in crate::api) fn drop_snapshot(&mut self, name: &str) -> Result<()> {
        refuse_own_snapshot(name)?;
        self.writing().engine().drop_snapshot(name)
    }

    pub(in crate::api) fn restore_snapshot(&mut self, name: &str) -> Result<()> {
        let snapshot = self.state().snapshot(name)?;
        let now = Objects::clone(self.state());
        write::restore(&mut self.writing(), [&snapshot, &now])?;
        write::apply::restore_receipts(&mut self.writing(), &snapshot)
    }
}

fn refuse_own_snapshot(name: &str) -> Result<()> {
    if is_kept_for_sync(name) {
        return Err(Error::BadSnapshotName {
            name: name.into(),
            cause: "the store uses it for sync",
        });
    }
    Ok(())
}
