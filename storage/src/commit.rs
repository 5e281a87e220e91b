//! A snapshot of the store.

use std::sync::Arc;

use crate::{CommitNumber, Directory};

/// The store as one commit left it. Holding it pins the extents of its pages, and no others.
#[derive(Debug, Default)]
pub struct Commit {
    number: CommitNumber,
    directory: Directory,
}

impl Commit {
    pub(crate) fn new(number: CommitNumber, directory: Directory) -> Arc<Self> {
        Arc::new(Self { number, directory })
    }

    /// Which commit this is.
    pub fn number(&self) -> CommitNumber {
        self.number
    }

    /// Its pages.
    pub fn directory(&self) -> &Directory {
        &self.directory
    }
}
