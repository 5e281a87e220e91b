//! An open store.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use smolsoup_storage::{Commit, Pager, Publish};

use super::aborted_ids::forget_aborted_ids;
use super::notices::Subscribers;
use super::options::OpenOptions;
use super::throttle::Throttle;
use super::view::{Snapshot, View};
use super::writer_lock::{WriterGuard, WriterLock};
use crate::error::Result;
use crate::model::StoreTag;
use crate::pages::{BLOB_OWNER, piece_key};

/// An open store: one file of soups, named roots and loose objects.
///
/// Clone it to share it among threads. It closes when the last clone is dropped. One process has
/// a store open for writing at a time, and any number read beside it.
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
    pub(crate) shared: Arc<Shared>,
}

pub(crate) struct Shared {
    pub(crate) tag: StoreTag,
    /// Dropped before the pager, so that closing finds nothing pinned.
    latest: RwLock<Arc<View>>,
    pub(crate) pager: Arc<Pager>,
    writer_lock: Arc<WriterLock>,
    file_check: Throttle,
    pub(crate) next_blob_key: AtomicU64,
    pub(crate) subscribers: Subscribers,
    standing: Mutex<Standing>,
}

/// Whether a store's file has a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Named,
    Draft,
    Temporary,
}

impl Store {
    /// The default options, to change before opening.
    pub fn options() -> OpenOptions {
        OpenOptions::default()
    }

    /// Opens an existing store for reading and writing, and recovers it after a crash.
    ///
    /// # Errors
    /// [`Error::Storage`](crate::Error::Storage) if the file is missing, is not a store, is cut
    /// short, has a newer format or is open for writing elsewhere. The file is left untouched.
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

    /// Opens a store for reading. It never writes to the file, works beside a writer in another
    /// process, and each [`read`](Self::read) sees that writer's latest durable commit.
    pub fn open_read_only(path: impl AsRef<Path>) -> Result<Self> {
        Self::options().open_read_only(path)
    }

    /// Makes a store in a private file with no name, which is gone once the store and its snapshots are.
    pub fn temporary() -> Result<Self> {
        Self::options().temporary()
    }

    pub(crate) fn over(pager: Pager, standing: Standing) -> Result<Self> {
        let tag = StoreTag::of_file(pager.store_id().0, pager.copy_id().0);
        let view = View::of(tag, pager.latest()?, None)?;
        let last_blob_key =
            view.pages.directory.pages(BLOB_OWNER).last().map_or(0, |page| piece_key(page).0);
        let shared = Shared {
            tag,
            latest: RwLock::new(Arc::new(view)),
            pager: Arc::new(pager),
            writer_lock: Arc::default(),
            file_check: Throttle::new(),
            next_blob_key: AtomicU64::new(last_blob_key.wrapping_add(1)),
            subscribers: Subscribers::default(),
            standing: standing.into(),
        };
        Ok(Self { shared: Arc::new(shared) })
    }

    /// Gives a [draft](OpenOptions::draft) its name, durably and with all that was committed.
    ///
    /// # Errors
    /// If a file has appeared at that path meanwhile, or the store is temporary.
    pub fn publish(&self) -> Result<()> {
        let mut standing = self.shared.standing.lock();
        if *standing != Standing::Named {
            self.shared.pager.publish(Publish::New)?;
            *standing = Standing::Named;
        }
        Ok(())
    }

    /// A snapshot of the latest commit. It does not wait for the writer.
    ///
    /// # Errors
    /// If another program has overwritten the file. A store that is open for reading only also
    /// fails once its file was removed or replaced, since it would never see another commit.
    #[inline]
    pub fn read(&self) -> Result<Snapshot> {
        if !self.shared.pager.is_writable() {
            self.shared.pager.require_in_place()?;
        }
        self.shared.latest().map(Snapshot)
    }

    /// Makes [deferred commits](crate::Transaction::commit_deferred) durable.
    ///
    /// # Errors
    /// As for [`commit`](crate::Transaction::commit).
    pub fn flush(&self) -> Result<()> {
        let pager = &self.shared.pager;
        pager.flush()?;
        Ok(if pager.is_writable() { pager.require_in_place() } else { Ok(()) }?)
    }

    /// Flushes, and closes the store if this is its last clone. Dropping does the same, but
    /// cannot report a failure. Snapshots stay readable.
    pub fn close(self) -> Result<()> {
        self.flush()?;
        Arc::into_inner(self.shared).map_or(Ok(()), |shared| {
            let pager = shared.pager.clone();
            drop(shared);
            Ok(pager.close()?)
        })
    }

    /// The path that the store was opened by. That of a temporary store is empty.
    pub fn path(&self) -> &Path {
        match *self.shared.standing.lock() {
            Standing::Temporary => Path::new(""),
            _ => self.shared.pager.path(),
        }
    }

    /// The size of a full page, in bytes.
    pub fn page_size(&self) -> u32 {
        self.shared.pager.page_size()
    }

    /// The length of the file.
    pub fn file_bytes(&self) -> Result<u64> {
        Ok(self.shared.pager.file_bytes()?)
    }

    /// The number of a commit that opening had to drop, or may have.
    ///
    /// Usually a crash cut it short, so it had not returned and no program was told that it was
    /// safe. But a finished commit whose record was damaged, with a crash right after it, looks the same.
    pub fn dropped_commit(&self) -> Option<u64> {
        self.shared.pager.dropped_commit().map(|number| number.0)
    }

    /// Refuses a store that is read-only, or whose file is no longer its own.
    pub(crate) fn check_writable(&self) -> Result<()> {
        Ok(self.shared.pager.require_own_file()?)
    }
}

impl Shared {
    pub(crate) fn take_turn(&self, patience: Option<Duration>) -> Result<WriterGuard> {
        self.writer_lock.enter(patience)
    }

    /// The view of the latest commit.
    #[inline]
    pub(crate) fn latest(&self) -> Result<Arc<View>> {
        if self.pager.is_writable() {
            self.file_check.run_if_due(|| self.pager.require_own_file())?;
            return Ok(self.latest.read().clone());
        }
        let (known, commit) = (self.latest.read().clone(), self.pager.latest()?);
        if Arc::ptr_eq(&known.commit, &commit) {
            return Ok(known);
        }
        Ok(self.show(View::of(self.tag, commit, Some(&known))?))
    }

    /// Shows readers what the transaction `written` has committed. Nothing can fail by now.
    pub(crate) fn show_commit(&self, commit: Arc<Commit>, written: &View) -> Arc<View> {
        self.show(written.committed_as(commit))
    }

    fn show(&self, view: View) -> Arc<View> {
        let view = Arc::new(view);
        let mut latest = self.latest.write();
        let is_newest = view.commit_number() >= latest.commit_number();
        let old = is_newest.then(|| std::mem::replace(&mut *latest, view.clone()));
        // In this order, so that readers do not wait for the old view to be freed.
        drop(latest);
        drop(old);
        view
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if *self.standing.get_mut() != Standing::Named {
            forget_aborted_ids(self.tag);
        }
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.path()).finish()
    }
}
