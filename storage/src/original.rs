//! The file that a copy is made of.

use std::path::Path;

use crate::file::StoreFile;

/// An open store's file. A copy asks it, and not its path, which may mean another file by now.
#[derive(Clone, Copy)]
pub struct Original<'f>(pub(crate) &'f StoreFile);

impl Original<'_> {
    /// Whether `path` is one of the file's names.
    pub fn is_at(self, path: &Path) -> bool {
        self.0.is_at(path).unwrap_or(false)
    }
}
