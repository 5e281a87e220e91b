//! The three kinds of copy: a backup, a compaction and a salvage.

use std::fmt;
use std::path::Path;

use smolsoup_storage::{Access, Key};

use super::options::OpenOptions;
use super::store::Store;
use crate::error::Result;
use crate::maintain::{self, BackedUp, Compacted, CopyJob, Protection, Salvaged};

/// Compacts the store at `path` in place. See [`CopyOptions::compact`].
///
/// # Errors
/// If the store is open anywhere, is damaged, or has a second hard link. It is then left as it was.
pub fn compact(path: impl AsRef<Path>) -> Result<Compacted> {
    CopyOptions::new().compact(path)
}

/// Copies all that is intact in the store at `path` to a new store at `output`. See [`CopyOptions::salvage`].
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("a.soup");
/// # let saved = folder.path().join("b.soup");
/// use smolsoup::Store;
///
/// let mut tx = Store::create(&path)?.write()?;
/// let kept = tx.soup("kept")?;
/// let lost = tx.soup("lost")?;
/// let ada = tx.add(kept, &"Ada Lovelace")?;
/// let max = tx.add(lost, &"Max Planck")?;
/// tx.commit()?;
///
/// let mut bytes = std::fs::read(&path)?;
/// let at = bytes.windows(6).position(|text| text == b"Planck").unwrap();
/// bytes[at] ^= 1;
/// std::fs::write(&path, bytes)?;
///
/// let report = smolsoup::salvage(&path, &saved)?;
/// assert!(report.losses[0].affects(max));
/// assert_eq!(Store::open(&saved)?.read()?.load(ada)?, Some("Ada Lovelace"));
/// # Ok::<(), smolsoup::Error>(())
/// ```
///
/// # Errors
/// If there is a file at `output` already, or the one at `path` shows no trace of being a store.
pub fn salvage(path: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<Salvaged> {
    CopyOptions::new().salvage(path, output)
}

/// How to back up, compact or salvage a store.
///
/// Each writes a new file with live data only, which holds no byte of what was removed, unless a named
/// snapshot shows it. It is open to
/// nobody whom the original keeps out. The file has no name until it is complete and synced. So a
/// failure or a kill at any moment leaves all of it or nothing.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let copy = folder.path().join("nightly.soup");
/// # let store = smolsoup::Store::temporary()?;
/// # store.backup(&copy)?;
/// let done = smolsoup::CopyOptions::new().overwrite(true).backup(&store, &copy)?;
/// assert_eq!(done.commit, store.read()?.commit_number());
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[must_use]
pub struct CopyOptions<'p> {
    overwrites: bool,
    files: OpenOptions,
    protection: Protection,
    progress: Box<dyn FnMut(u64, u64) + 'p>,
}

impl<'p> CopyOptions<'p> {
    /// The defaults.
    pub fn new() -> Self {
        Self {
            overwrites: false,
            files: OpenOptions::default(),
            protection: Protection::AsOriginal,
            progress: Box::new(|_, _| {}),
        }
    }

    /// Whether a file that is at the output's path may be replaced. By default that is an error.
    /// The old file stays until the new one is complete, and whoever it kept out stays out.
    pub fn overwrite(self, overwrites: bool) -> Self {
        Self { overwrites, ..self }
    }

    /// Opens and writes the files with these options. Their [key](OpenOptions::key) is the original's, and the
    /// page size is always.
    pub fn files(self, files: OpenOptions) -> Self {
        Self { files, ..self }
    }

    /// Encrypts the copy with a new data key, which `key` opens. By default a copy is encrypted just as its original is.
    pub fn encrypt(self, key: Key) -> Self {
        Self { protection: Protection::NewKey(key), ..self }
    }

    /// Writes the copy in the clear.
    pub fn decrypt(self) -> Self {
        Self { protection: Protection::Plain, ..self }
    }

    /// Calls `progress` with the work that is done and its total: bytes, or for a salvage pages.
    pub fn on_progress(self, progress: impl FnMut(u64, u64) + 'p) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Copies the latest commit of an open store, while writers go on. Every page is verified on the way.
    ///
    /// The copy is the same store: it has the original's ids, commit number and named snapshots, and takes its references.
    /// This also saves a store whose file was removed or replaced while it was open.
    ///
    /// # Errors
    /// If the store is damaged, or the output exists, is in use or cannot be written.
    pub fn backup(mut self, store: &Store, output: impl AsRef<Path>) -> Result<BackedUp> {
        let shared = store.shared();
        maintain::backup(shared.file(), shared.latest()?.state(), output.as_ref(), self.job())
    }

    /// Rewrites a store in place, as small as it can be.
    ///
    /// Ids, references and the file's permissions stay, and so do named snapshots, with all that they show.
    /// Without those, the file never gets longer. Commits keep a
    /// store in shape on their own, so this is for shipping one, or for erasing what was removed.
    ///
    /// # Errors
    /// If the store is open anywhere, is damaged, or has a second hard link.
    pub fn compact(mut self, path: impl AsRef<Path>) -> Result<Compacted> {
        maintain::compact(path.as_ref(), None, self.job())
    }

    /// Like [`compact`](Self::compact), but only reads the store, which may then be in use. The output
    /// is another store: it refuses references that were taken from the first.
    ///
    /// # Errors
    /// If the store is damaged, or the output exists, is in use or cannot be written.
    pub fn compact_into(
        mut self,
        path: impl AsRef<Path>,
        output: impl AsRef<Path>,
    ) -> Result<Compacted> {
        maintain::compact(path.as_ref(), Some(output.as_ref()), self.job())
    }

    /// Makes a sound store from what is intact in a damaged one, even one that does not open.
    ///
    /// Objects keep their ids, no id is given out again, and indexes are built afresh. An object that
    /// depends on a damaged byte is left out, and references to it resolve to nothing. Loose objects
    /// that only lost objects referred to are kept under the named root `lost+found`. Named snapshots
    /// are not copied, and count as losses.
    ///
    /// Where the root directory is gone, pages are found by their own headers, and the last written
    /// is taken. That can be out of date, so all of it is listed in [`Salvaged::doubts`].
    ///
    /// # Errors
    /// If the output exists or cannot be written, or the file shows no trace of being a store. Damage is
    /// in the report.
    pub fn salvage(mut self, path: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<Salvaged> {
        maintain::salvage(path.as_ref(), output.as_ref(), self.job())
    }

    fn job(&mut self) -> CopyJob<'_> {
        let files = self.files.for_access(Access::Exclusive);
        CopyJob {
            overwrites: self.overwrites,
            files,
            protection: self.protection.clone(),
            progress: &mut self.progress,
        }
    }
}

impl Default for CopyOptions<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for CopyOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut options = f.debug_struct("CopyOptions");
        options
            .field("overwrites", &self.overwrites)
            .field("files", &self.files)
            .finish_non_exhaustive()
    }
}
