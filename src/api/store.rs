//! An open store.

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use smolsoup_storage::Pager;

use super::blob::BlobWriter;
use super::options::OpenOptions;
use super::shared::{Shared, Standing};
use super::transaction::Transaction;
use super::view::Snapshot;
use crate::error::Result;

/// An open store: one file of soups, named roots and loose objects.
///
/// Clone it to share it among threads. It closes when the last clone is dropped. Any number of
/// processes can have it open. Those that write take turns, a transaction at a time.
///
/// | to | see |
/// |---|---|
/// | open or make a store | [Opening](#opening) |
/// | take a [`Snapshot`] or start a [`Transaction`] | [Reading and writing](#reading-and-writing) |
/// | tie a struct to a soup | [Declaring and migrating soups](#declaring-and-migrating-soups) |
/// | hear of changes | [Live queries](#live-queries), [Notices of commits](#notices-of-commits) |
/// | go back | [Undo and redo](#undo-and-redo), [Named snapshots](#named-snapshots) |
/// | look after the file | [Checks, statistics and backups](#checks-statistics-and-backups), [Encryption](#encryption) |
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("team.soup");
/// use smolsoup::Store;
///
/// let store = Store::open_or_create(&path)?;
/// let mut tx = store.write()?;
/// tx.set_root("motto", "Correct, then simple, then fast")?;
/// tx.commit()?;
///
/// let reader = Store::open_read_only(&path)?;
/// assert!(reader.read()?.root("motto")?.as_str().is_some());
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
    /// How long `write` waits.
    patience: Option<Duration>,
}

/// # Opening
impl Store {
    /// The default options, to change before opening.
    pub fn options() -> OpenOptions {
        OpenOptions::default()
    }

    /// Opens an existing store for reading and writing, and recovers it after a crash.
    ///
    /// # Errors
    /// [`Error::Storage`](crate::Error::Storage) if the file is missing, is not a store, is cut
    /// short, has a newer format or has a [sole writer](OpenOptions::sole_writer). The file is left untouched.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::options().open(path)
    }

    /// Like [`open`](Self::open), but makes an empty store if there is no file.
    pub fn open_or_create(path: impl AsRef<Path>) -> Result<Self> {
        Self::options().open_or_create(path)
    }

    /// Makes an empty store.
    ///
    /// # Errors
    /// If there is a file at `path` already.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::options().create(path)
    }

    /// Opens a store for reading. It never writes to the file, works beside writers in other
    /// processes, and each [`read`](Self::read) sees their latest durable commit.
    pub fn open_read_only(path: impl AsRef<Path>) -> Result<Self> {
        Self::options().open_read_only(path)
    }

    /// Opens a store for reading as it was in a [named snapshot](Self::create_snapshot). Every read, check and
    /// backup is then of that.
    pub fn open_snapshot(path: impl AsRef<Path>, name: &str) -> Result<Self> {
        Self::options().open_snapshot(path, name)
    }

    pub(super) fn at_snapshot(pager: Pager, name: &str) -> Result<Self> {
        Ok(Self {
            shared: Arc::new(Shared::open(pager.into(), Standing::Named, Some(name))?),
            patience: None,
        })
    }

    /// Makes a store in a private file with no name, which is gone once the store and its snapshots are.
    pub fn temporary() -> Result<Self> {
        Self::options().temporary()
    }

    /// Makes a new store at `path` from what [`write_archive`](Self::write_archive) wrote. Ids that
    /// the old store had given out are not given out again.
    ///
    /// # Errors
    /// [`Error::Json`](crate::Error::Json) with the line and cause if the archive is wrong or cut off, or an error if
    /// there is a file at `path`. Nothing is created.
    pub fn restore(path: impl AsRef<Path>, archive: impl Read) -> Result<Self> {
        Self::options().restore(path, archive)
    }

    pub(super) fn over(pager: impl Into<Arc<Pager>>, standing: Standing) -> Result<Self> {
        Ok(Self { shared: Arc::new(Shared::open(pager.into(), standing, None)?), patience: None })
    }

    pub(super) fn shared(&self) -> &Shared {
        &self.shared
    }

    pub(super) fn patience(&self) -> Option<Duration> {
        self.patience
    }

    /// Gives a [draft](OpenOptions::draft) its name, durably and with all that was committed.
    ///
    /// # Errors
    /// If a file has appeared at that path meanwhile, or the store is temporary.
    pub fn publish(&self) -> Result<()> {
        self.shared.publish()
    }
}

/// # Reading and writing
impl Store {
    /// A snapshot of the latest commit. It does not wait for any writer.
    ///
    /// # Errors
    /// If another program has overwritten the file. A store that is open for reading only also
    /// fails once its file was removed or replaced, since it would never see another commit.
    ///
    /// [`Error::Outdated`](crate::Error::Outdated) once a newer program has migrated a soup that this one has
    /// [declared](Self::declare), so that its struct would load wrong values. [`write`](Self::write) has that too.
    #[inline]
    pub fn read(&self) -> Result<Snapshot> {
        let snapshot = self.latest()?;
        self.shared.file().declarations().require_fit(snapshot.state())?;
        Ok(snapshot)
    }

    /// The same, for work that does not depend on the program's structs.
    #[inline]
    pub(super) fn latest(&self) -> Result<Snapshot> {
        if !self.shared.pager().is_writable() {
            self.shared.pager().require_in_place()?;
        }
        self.shared.latest()
    }

    /// Starts a write transaction. Threads and processes that wait for the write lock get it in the order of asking.
    ///
    /// # Errors
    /// [`Error::AlreadyWriting`](crate::Error::AlreadyWriting) if this thread has one, or an error if the store is read-only.
    pub fn write(&self) -> Result<Transaction> {
        self.fitting(self.begin()?)
    }

    /// The same, for work that does not depend on the program's structs.
    pub(super) fn begin(&self) -> Result<Transaction> {
        Transaction::begin(&self.shared, self.patience)
    }

    fn fitting(&self, tx: Transaction) -> Result<Transaction> {
        self.shared.file().declarations().require_fit(tx.state()).map(|()| tx)
    }

    /// Like [`write`](Self::write), but waits for no transaction. It waits up to a second for a process
    /// that only has deferred commits to flush, or that is first in line and has not taken the write lock yet.
    ///
    /// # Errors
    /// [`Error::Busy`](crate::Error::Busy) if another thread or process is writing.
    pub fn try_write(&self) -> Result<Transaction> {
        self.write_within(Duration::ZERO)
    }

    /// Like [`write`](Self::write), but waits only so long, or as long as [`try_write`](Self::try_write) would.
    ///
    /// # Errors
    /// [`Error::Busy`](crate::Error::Busy) if another thread or process is still writing by then.
    pub fn write_within(&self, patience: Duration) -> Result<Transaction> {
        self.fitting(Transaction::begin(&self.shared, Some(patience))?)
    }

    /// The same store, on which [`write`](Self::write) and every call that makes a commit of its own wait only so long.
    #[must_use]
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience: Some(patience), ..self }
    }

    /// Starts a [`Blob`](crate::Blob), to be written now and [attached](Transaction::attach) later.
    ///
    /// # Errors
    /// If the store is read-only.
    pub fn stage_blob(&self) -> Result<BlobWriter> {
        self.shared.pager().require_own_file()?;
        Ok(BlobWriter::new(self.shared.clone()))
    }

    /// Makes [deferred commits](crate::Transaction::commit_deferred) durable.
    ///
    /// # Errors
    /// As for [`commit`](crate::Transaction::commit).
    pub fn flush(&self) -> Result<()> {
        let pager = self.shared.pager();
        pager.flush()?;
        Ok(if pager.is_writable() { pager.require_in_place() } else { Ok(()) }?)
    }

    /// Flushes, and closes the store if this is its last clone. Dropping does the same, but
    /// cannot report a failure. Snapshots stay readable.
    pub fn close(self) -> Result<()> {
        self.flush()?;
        Arc::into_inner(self.shared).map_or(Ok(()), |shared| {
            let pager = shared.pager().clone();
            drop(shared);
            Ok(pager.close()?)
        })
    }
}

/// # Facts about the file
impl Store {
    /// The path that the store was opened by. That of a temporary store is empty.
    pub fn path(&self) -> &Path {
        match self.shared.standing() {
            Standing::Temporary => Path::new(""),
            _ => self.shared.pager().path(),
        }
    }

    /// The size of a full page, in bytes.
    pub fn page_size(&self) -> u32 {
        self.shared.pager().page_size()
    }

    /// Gives each commit only this much collecting to do, so that tests meet unfinished collections all the time.
    #[doc(hidden)]
    pub fn use_tiny_slices(&self, bytes: u64) {
        self.shared.file().set_tiny_slice_bytes(bytes);
    }

    /// Gives entries times that are this far ahead, so that tests meet devices whose clocks are wrong.
    #[doc(hidden)]
    pub fn use_wrong_clock(&self, seconds: u32) {
        self.shared.file().set_clock_error_seconds(seconds);
    }

    /// The length of the file.
    pub fn file_bytes(&self) -> Result<u64> {
        Ok(self.shared.pager().file_bytes()?)
    }

    /// The number of a commit that recovery has had to drop since the store was opened, or may have.
    ///
    /// Usually a crash cut it short, so it had not returned and no program was told that it was
    /// safe. But a finished commit whose record was damaged, with a crash right after it, looks the same.
    pub fn dropped_commit(&self) -> Option<u64> {
        self.shared.pager().dropped_commit().map(|number| number.0)
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.path()).finish()
    }
}
