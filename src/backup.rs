//! Backups: what is alive in one commit of a store that is in use.
//!
//! The copy has no name until it is complete and synced, so a kill leaves all of it or nothing.

use std::path::{Path, PathBuf};

use smolsoup_storage::CreateOptions;

use crate::destination::Destination;
use crate::error::Result;
use crate::live_copy::write_live_copy;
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
/// The copy is the same store: it has the original's ids and commit number, and takes its
/// references. It is as small as a [`Compaction`](crate::Compaction) would make it, holds no byte of
/// removed data, and is open to nobody whom the original keeps out.
///
/// This also saves a store whose file was removed or replaced while it was open.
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
    /// The old file stays until the new one is complete, and whoever it kept out stays out.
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
    pub fn run(self) -> Result<BackedUp> {
        let (store, pager) = (self.store, &self.store.shared.pager);
        let destination = Destination::other_than(
            pager.original(),
            &self.output,
            self.overwrites,
            &self.options,
        )?;
        let source = store.shared.latest()?;
        let options = CreateOptions {
            store_id: Some(pager.store_id()),
            first_commit: source.commit.number(),
            ..self.options.for_creation(pager.page_size())
        };
        let copy = write_live_copy((store, &source), &destination, options, self.progress)?;
        Ok(BackedUp { commit: source.commit_number(), file_bytes: destination.publish(&copy)? })
    }
}
