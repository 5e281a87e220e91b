//! Salvage: all that is intact in a damaged store, copied to a new one, with a list of the rest.
//!
//! The damaged file is only read. Nothing is saved that fails a checksum, and whatever the root
//! directory does not vouch for is named in the report.

mod copier;
mod orphans;
mod report;
mod soups;
mod survey;

use std::path::{Path, PathBuf};

use smolsoup_storage::{CreateOptions, DamagedFile};

use self::copier::Copier;
pub use self::report::Salvaged;
use self::survey::Survey;
use crate::destination::Destination;
use crate::error::Result;
use crate::live_copy::write_live_copy;
use crate::store::{OpenOptions, Standing, Store};

/// Copies all that is intact in the store at `path` to a new store at `output`. See [`Salvage`].
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let (path, saved) = (folder.path().join("a.soup"), folder.path().join("b.soup"));
/// use smolsoup::Store;
///
/// let mut tx = Store::create(&path)?.write()?;
/// let (kept, lost) = (tx.soup("kept")?, tx.soup("lost")?);
/// let (ada, max) = (tx.add(kept, &"Ada Lovelace")?, tx.add(lost, &"Max Planck")?);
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
    Salvage::new(path, output).run()
}

/// Makes a sound store from what is intact in a damaged one, even one that does not open.
///
/// Objects keep their ids, no id is given out again, and indexes are built afresh. An object that
/// depends on a damaged byte is left out, and references to it resolve to nothing. Loose objects
/// that only lost objects referred to are kept under the named root `lost+found`.
///
/// Where the root directory is gone, pages are found by their own headers, and the last written
/// is taken. That can be out of date, so all of it is listed in [`Salvaged::doubts`].
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let (path, saved) = (folder.path().join("a.soup"), folder.path().join("b.soup"));
/// # smolsoup::Store::create(&path)?.close()?;
/// let report = smolsoup::Salvage::new(&path, &saved).overwrite(true).run()?;
/// assert!(report.is_complete());
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[must_use]
pub struct Salvage<'p> {
    path: PathBuf,
    output: PathBuf,
    overwrites: bool,
    options: OpenOptions,
    progress: Box<dyn FnMut(u64, u64) + 'p>,
}

impl<'p> Salvage<'p> {
    /// A salvage of the store at `path` into the file `output`.
    pub fn new(path: impl AsRef<Path>, output: impl AsRef<Path>) -> Self {
        let (path, output) = (path.as_ref().into(), output.as_ref().into());
        let (options, progress) = (OpenOptions::default(), Box::new(|_, _| {}));
        Self { path, output, overwrites: false, options, progress }
    }

    /// Whether a file that is at the output's path may be replaced. By default that is an error.
    pub fn overwrite(self, overwrites: bool) -> Self {
        Self { overwrites, ..self }
    }

    /// Writes the new store with these options. The page size is always the old store's.
    pub fn options(self, options: OpenOptions) -> Self {
        Self { options, ..self }
    }

    /// Calls `progress` with the pages read so far and their total.
    pub fn on_progress(self, progress: impl FnMut(u64, u64) + 'p) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Does it. The new store appears only once it is complete.
    ///
    /// # Errors
    /// As for [`salvage`], or if the output cannot be written. Damage is in the report.
    pub fn run(mut self) -> Result<Salvaged> {
        let damaged = DamagedFile::of(&self.path)?;
        let destination = Destination::other_than(
            damaged.original(),
            &self.output,
            self.overwrites,
            &self.options,
        )?;
        let options = CreateOptions {
            store_id: Some(damaged.store_id),
            ..self.options.for_creation(damaged.page_size)
        };
        // Not marked as a draft, which would forget the ids that aborted writes to the original gave out.
        let store =
            Store::over(destination.draft(damaged.original(), options.clone())?, Standing::Named)?;

        let survey = Survey::of(&damaged);
        let report = Copier::new(store.write()?, &survey)?.run(&mut self.progress)?;
        // Loose objects turn out to be unreachable only once they have been copied.
        let copy = write_live_copy((&store, &store.read()?.0), &destination, options, |_, _| {})?;
        drop((store, survey));
        destination.publish(&copy)?;
        Ok(report)
    }
}
