//! Backups: one commit of a store that is in use, copied page for page.
//!
//! The copy has no name until it is complete and synced, so a kill leaves all of it or nothing.

use std::path::{Path, PathBuf};

use crate::destination::Destination;
use crate::error::Result;
use crate::store::{OpenOptions, Store};

impl Store {
    /// Copies the latest commit to a new file, while writers go on. See [`Backup`].
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let copy = folder.path().join("monday.soup");
    /// use smolsoup::Store;
    ///
    /// let store = Store::temporary()?;
    /// let mut tx = store.write()?;
    /// let notes = tx.soup("notes")?;
    /// let note = tx.add(notes, &"Buy leeks")?;
    /// tx.commit()?;
    ///
    /// store.backup(&copy)?;
    /// assert_eq!(Store::open(&copy)?.read()?.load(note)?, Some("Buy leeks"));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is a file at `output` already, or the store is damaged. No file is made.
    pub fn backup(&self, output: impl AsRef<Path>) -> Result<BackedUp> {
        Backup::new(self, output).run()
    }
}

/// Copies one commit of an open store to another file, verifying every page on the way.
///
/// The copy is the same store: it has the original's ids, commit number and permissions, and takes
/// its references. Free space is left out, but not the removed data that pages still hold. A
/// [`Compaction`](crate::Compaction) leaves that out too.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let copy = folder.path().join("nightly.soup");
/// # let store = smolsoup::Store::temporary()?;
/// # store.backup(&copy)?;
/// let done = smolsoup::Backup::new(&store, &copy).overwrite(true).run()?;
/// assert_eq!(done.commit, store.read()?.commit_number());
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[must_use]
pub struct Backup<'b> {
    store: &'b Store,
    output: PathBuf,
    overwrites: bool,
    options: OpenOptions,
    progress: Box<dyn FnMut(u64, u64) + 'b>,
}

/// What a [`Backup`] made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BackedUp {
    /// The number of the commit that was copied.
    pub commit: u64,
    /// The length of the copy.
    pub file_bytes: u64,
}

impl<'b> Backup<'b> {
    /// A backup of `store` to the file `output`.
    pub fn new(store: &'b Store, output: impl AsRef<Path>) -> Self {
        let (output, options) = (output.as_ref().into(), OpenOptions::default());
        Self { store, output, overwrites: false, options, progress: Box::new(|_, _| {}) }
    }

    /// Whether a file that is at the output's path may be replaced. By default that is an error.
    /// The old file stays until the new one is complete, and hands its permissions on.
    pub fn overwrite(self, overwrites: bool) -> Self {
        Self { overwrites, ..self }
    }

    /// Writes the copy with these options. The page size is always the original's.
    pub fn options(self, options: OpenOptions) -> Self {
        Self { options, ..self }
    }

    /// Calls `progress` with the bytes copied so far and their total.
    pub fn on_progress(self, progress: impl FnMut(u64, u64) + 'b) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Does it.
    ///
    /// # Errors
    /// If the store is damaged, or the output exists, is in use or cannot be written. No file changes.
    pub fn run(mut self) -> Result<BackedUp> {
        let (original, options) = (&self.store.shared.pager, &self.options);
        let destination =
            Destination::claim_other(options, original.path(), &self.output, self.overwrites)?;
        let copy =
            destination.draft(options, original.page_size(), (Some(original.store_id()), None))?;

        let snapshot = self.store.read()?;
        let total = snapshot.commit.directory().iter().map(|page| page.body_len() as u64).sum();
        let mut done = 0;
        let filled = copy.fill_with(&snapshot.commit, |page| {
            done += page.body_len() as u64;
            (self.progress)(done, total);
        });
        filled.map_err(|error| snapshot.explain(error.into()))?;

        destination.publish(&copy)?;
        let file_bytes = copy.file_bytes()?;
        copy.close()?;
        Ok(BackedUp { commit: snapshot.commit_number(), file_bytes })
    }
}
