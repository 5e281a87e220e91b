//! Offline compaction: everything that is alive, packed into a new file.
//!
//! The new file has no name until it is complete and synced, so a kill at any moment leaves the
//! old store or the new one.

use std::path::{Path, PathBuf};

use smolsoup_storage::CreateOptions;

use crate::destination::Destination;
use crate::error::{Error, Result};
use crate::live_copy::write_live_copy;
use crate::store::{OpenOptions, Standing, Store};

/// Compacts the store at `path` in place. See [`Compaction`].
///
/// # Errors
/// If the store is open anywhere, is damaged, or has a second hard link. It is then left as it was.
pub fn compact(path: impl AsRef<Path>) -> Result<Compacted> {
    Compaction::of(path).run()
}

/// Rewrites a store as small as it can be, with no garbage, free space or unreachable objects.
///
/// Ids, references and the file's permissions stay, and the file never gets longer. Commits keep a
/// store in shape on their own, so this is for shipping one, or for erasing what was removed.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let (path, copy) = (folder.path().join("a.soup"), folder.path().join("b.soup"));
/// # smolsoup::Store::create(&path)?.close()?;
/// let sizes = smolsoup::Compaction::of(&path).into_file(&copy).run()?;
/// assert!(sizes.bytes_after <= sizes.bytes_before);
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[must_use]
pub struct Compaction<'p> {
    path: PathBuf,
    output: Option<PathBuf>,
    overwrites: bool,
    options: OpenOptions,
    progress: Box<dyn FnMut(u64, u64) + 'p>,
}

/// What a [`Compaction`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Compacted {
    /// The length of the old file.
    pub bytes_before: u64,
    /// The length of the new one.
    pub bytes_after: u64,
}

impl<'p> Compaction<'p> {
    /// A compaction of the store at `path`, in place. No process may have the store open.
    pub fn of(path: impl AsRef<Path>) -> Self {
        let (path, options) = (path.as_ref().into(), OpenOptions::default());
        Self { path, output: None, overwrites: false, options, progress: Box::new(|_, _| {}) }
    }

    /// Writes a new store at `output`, and only reads the old one, which may then be in use. The
    /// new store is another store: it refuses references that were taken from the old.
    pub fn into_file(self, output: impl AsRef<Path>) -> Self {
        Self { output: Some(output.as_ref().into()), ..self }
    }

    /// Whether a file that is at the output's path may be replaced. By default that is an error.
    pub fn overwrite(self, overwrites: bool) -> Self {
        Self { overwrites, ..self }
    }

    /// Opens and writes the files with these options. The page size is always the old store's.
    pub fn options(self, options: OpenOptions) -> Self {
        Self { options, ..self }
    }

    /// Calls `progress` with the bytes read so far and their total.
    pub fn on_progress(self, progress: impl FnMut(u64, u64) + 'p) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Does it.
    ///
    /// # Errors
    /// If the store is damaged, or in use and to be replaced, or the output exists. No file changes.
    pub fn run(self) -> Result<Compacted> {
        let (store, destination, options) = match self.to_other_file()? {
            Some(job) => job,
            None => self.in_place()?,
        };
        let bytes_before = store.file_bytes()?;
        let copy =
            write_live_copy((&store, &store.read()?.0), &destination, options, self.progress)?;
        // Windows cannot replace a file that is mapped.
        drop(store);
        Ok(Compacted { bytes_before, bytes_after: destination.publish(&copy)? })
    }

    /// `None` if there is no output, or it is the store itself and may be replaced.
    fn to_other_file(&self) -> Result<Option<(Store, Destination, CreateOptions)>> {
        let Some(output) = &self.output else { return Ok(None) };
        let store = self.options.open_read_only(&self.path)?;
        let original = store.shared.pager.original();
        let destination =
            match Destination::other_than(original, output, self.overwrites, &self.options) {
                Err(Error::CopyOntoItself { .. }) if self.overwrites => return Ok(None),
                other => other?,
            };
        let options = self.options.for_creation(store.page_size());
        Ok(Some((store, destination, options)))
    }

    fn in_place(&self) -> Result<(Store, Destination, CreateOptions)> {
        let (destination, pager) = Destination::in_place(&self.path, &self.options)?;
        let options = CreateOptions {
            store_id: Some(pager.store_id()),
            copy_id: Some(pager.copy_id()),
            first_commit: pager.latest()?.number(),
            ..self.options.for_creation(pager.page_size())
        };
        Ok((Store::over(pager, Standing::Named)?, destination, options))
    }
}
