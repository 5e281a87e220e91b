//! Undo histories that are kept in the store.

use super::Transaction;
use crate::api::{Store, View};
use crate::error::Result;
use crate::write::undo::{PendingStep, Stack, UndoHistory};

/// # Undo and redo
impl Transaction {
    /// Makes all of this transaction one step of the undo history with this name, in the same commit.
    ///
    /// A transaction that changes nothing is no step. Any other takes away what could be redone.
    ///
    /// ```
    /// let store = smolsoup::Store::temporary()?;
    /// let mut tx = store.write()?;
    /// tx.set_root("colour", "red")?;
    /// tx.record_undo("edits", "Paint");
    /// tx.commit()?;
    ///
    /// assert_eq!(store.undo("edits")?.as_deref(), Some("Paint"));
    /// assert!(store.read()?.root("colour")?.is_missing());
    /// store.redo("edits")?;
    /// assert_eq!(store.read()?.root("colour")?.as_str(), Some("red"));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn record_undo(&mut self, history: &str, label: &str) {
        self.undo_step = Some(Box::new(PendingStep {
            history: history.into(),
            label: label.into(),
            joins: false,
        }));
    }

    /// The same, but if the history's last step has this label and nothing can be redone, this transaction becomes a
    /// part of that step. Use it for typing or dragging.
    pub fn join_undo(&mut self, history: &str, label: &str) {
        self.undo_step = Some(Box::new(PendingStep {
            history: history.into(),
            label: label.into(),
            joins: true,
        }));
    }

    /// Takes back the last step of a history, and gives its label. `None` if there is none.
    ///
    /// Later changes stay, from this device or from another, even in the same entry or array.
    ///
    /// # Errors
    /// [`Error::CannotRevert`](crate::Error::CannotRevert) names a place that has been changed again since. The
    /// transaction is then as it was, and [`discard_undo`](Self::discard_undo) gets past that step.
    pub fn undo(&mut self, history: &str) -> Result<Option<String>> {
        UndoHistory(history).step_back(&mut self.writing(), Stack::Done)
    }

    /// Takes back the last [`undo`](Self::undo), in the same way.
    pub fn redo(&mut self, history: &str) -> Result<Option<String>> {
        UndoHistory(history).step_back(&mut self.writing(), Stack::Undone)
    }

    /// Forgets the step that `undo` would take back, and gives its label. Its changes stay.
    pub fn discard_undo(&mut self, history: &str) -> Result<Option<String>> {
        UndoHistory(history).discard(&mut self.writing(), Stack::Done)
    }

    /// Forgets all steps of a history, and with them the old values that they keep in the file.
    pub fn clear_undo(&mut self, history: &str) -> Result<()> {
        UndoHistory(history).clear(&mut self.writing())
    }

    /// Sets how many steps a history keeps. The oldest go first. The default is 100.
    pub fn set_undo_limit(&mut self, history: &str, steps: usize) -> Result<()> {
        UndoHistory(history).set_limit(&mut self.writing(), steps)
    }
}

/// # Undo histories
impl View {
    /// The labels of the steps that can be undone, the next one first.
    pub fn undo_labels(&self, history: &str) -> Result<Vec<String>> {
        UndoHistory(history).labels(self.state(), Stack::Done)
    }

    /// The labels of the steps that can be redone, the next one first.
    pub fn redo_labels(&self, history: &str) -> Result<Vec<String>> {
        UndoHistory(history).labels(self.state(), Stack::Undone)
    }
}

/// # Undo and redo
impl Store {
    /// [`Transaction::undo`], as a commit of its own.
    pub fn undo(&self, history: &str) -> Result<Option<String>> {
        let mut tx = self.write()?;
        let label = tx.undo(history)?;
        tx.commit().map(|()| label)
    }

    /// [`Transaction::redo`], as a commit of its own.
    pub fn redo(&self, history: &str) -> Result<Option<String>> {
        let mut tx = self.write()?;
        let label = tx.redo(history)?;
        tx.commit().map(|()| label)
    }
}
