//! One thread's right to change the store, and its commit until that is durable.

use std::sync::Arc;

use super::Writer;
use super::commits::Submission;
use super::queue::Front;
use crate::{Commit, CommitNumber, Directory, Durability, Result};

/// The right to make the next commit. No other thread or process has it until this is dropped.
pub struct Transaction {
    writer: Arc<Writer>,
    /// `None` once it has committed.
    base: Option<Arc<Commit>>,
    is_removal: bool,
    _front: Front,
}

/// A commit that later transactions of this process build on, and that nobody else sees yet.
///
/// Clones stand for the same commit. One of them has to be waited for.
#[derive(Clone)]
#[must_use = "a commit is finished by waiting for it"]
pub struct Pending {
    writer: Arc<Writer>,
    submission: Arc<Submission>,
}

impl Transaction {
    pub(super) fn new(writer: Arc<Writer>, base: Arc<Commit>, front: Front) -> Self {
        Self { writer, base: Some(base), is_removal: false, _front: front }
    }

    /// The commit to start from. It may still be [`Pending`].
    ///
    /// # Panics
    ///
    /// If the transaction has committed.
    pub fn base(&self) -> &Arc<Commit> {
        self.base.as_ref().expect("a transaction commits once")
    }

    /// Gives the commit this number, if that is later than the one that it would have. It comes before any write.
    pub fn skip_to(&self, number: CommitNumber) {
        self.writer.pages.set_next_commit(number.max(self.base().number().next()));
    }

    /// Says that it only removes data, and so may use up the file's reserve if the disk is full.
    pub fn note_removal(&mut self) {
        self.is_removal = true;
    }

    /// Starts to make `directory` the store's. Drop the transaction before waiting, so that the next one
    /// can share the sync.
    ///
    /// A durable commit may also move a page to shrink the file.
    ///
    /// # Errors
    ///
    /// Besides those of the file, the one with which the base has failed meanwhile.
    ///
    /// # Panics
    ///
    /// If a page came from another pager, or the transaction has committed.
    pub fn submit(&mut self, directory: Directory, durability: Durability) -> Result<Pending> {
        let base = self.base.take().expect("a transaction commits once");
        Ok(Pending {
            submission: self.writer.submit(base, directory, durability, self.is_removal)?,
            writer: self.writer.clone(),
        })
    }

    /// [Submits](Self::submit) and waits. On an error the latest commit stays as it was.
    pub fn commit(mut self, directory: Directory, durability: Durability) -> Result<Arc<Commit>> {
        let pending = self.submit(directory, durability)?;
        drop(self);
        pending.wait().map(|()| pending.commit().clone())
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.base = None;
        self.writer.end_transaction();
    }
}

impl Pending {
    /// What the store is to hold.
    pub fn commit(&self) -> &Arc<Commit> {
        &self.submission.commit
    }

    /// Returns once [`Pager::latest`](crate::Pager::latest) has the commit. On an error it never will.
    pub fn wait(&self) -> Result<()> {
        self.writer.wait_for(&self.submission)
    }

    /// Whether it has succeeded, once that is known.
    pub fn has_succeeded(&self) -> Option<bool> {
        self.submission.outcome.get().map(Result::is_ok)
    }
}
