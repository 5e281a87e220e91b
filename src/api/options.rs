//! The ways to open a store.

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use smolsoup_storage::{
    self as storage, Access, CreateOptions, Encryption, Io, Key, Pager, SystemIo, Upkeep,
};

use super::shared::Standing;
use super::store::Store;
use crate::error::{Error, Result};
use crate::maintain;

/// The size of a full page unless another is chosen: 4 MiB.
pub const DEFAULT_PAGE_SIZE: u32 = 4 << 20;

/// How to open or create a store. [`Store::options`] gives the defaults.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("big.soup");
/// use std::time::Duration;
///
/// let store = smolsoup::Store::options()
///     .page_size(16 << 20)
///     .wait_for_writer(Duration::from_secs(5))
///     .open_or_create(path)?;
/// assert_eq!(store.page_size(), 16 << 20);
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct OpenOptions {
    page_size: u32,
    least_page_size: u32,
    wait: Duration,
    is_sole_writer: bool,
    key: Option<Key>,
    budget_bytes: usize,
    upkeep: Upkeep,
    io: Arc<dyn Io>,
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self {
            page_size: DEFAULT_PAGE_SIZE,
            least_page_size: 1 << 20,
            wait: Duration::ZERO,
            is_sole_writer: false,
            key: None,
            budget_bytes: storage::DEFAULT_BUDGET_BYTES,
            upkeep: Upkeep { keeps_reserve: true, ..Upkeep::default() },
            io: Arc::new(SystemIo),
        }
    }
}

impl OpenOptions {
    /// The size of a full page in a new store, from 1 to 64 MiB. An existing store keeps its own.
    ///
    /// Larger pages share more strings and shapes. Smaller ones are quicker to collect.
    pub fn page_size(self, bytes: u32) -> Self {
        Self { page_size: bytes, ..self }
    }

    /// A page size from 256 bytes up, so that tests meet splits and merges all the time.
    #[doc(hidden)]
    pub fn tiny_page_size(self, bytes: u32) -> Self {
        Self { page_size: bytes, least_page_size: *storage::PAGE_SIZES.start(), ..self }
    }

    /// Keeps every other writer out until the store is closed. Readers can still open it.
    ///
    /// Opening then fails with [`StorageError::Locked`](crate::StorageError::Locked) if the store is open for
    /// writing elsewhere.
    pub fn sole_writer(self) -> Self {
        Self { is_sole_writer: true, ..self }
    }

    /// How long opening waits for a process that is in the way to close the store: a
    /// [sole writer](Self::sole_writer), or a compaction. By default it does not.
    pub fn wait_for_writer(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Opens an encrypted store with this key, and encrypts a new one. A store that is not encrypted is then refused.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("diary.soup");
    /// # let from_keychain = [7; 32];
    /// use smolsoup::{ErrorKind, Key, Store};
    ///
    /// Store::options().key(Key::from_bytes(&from_keychain)).create(&path)?;
    /// assert_eq!(Store::open(&path).unwrap_err().kind(), ErrorKind::Key);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn key(self, key: impl Into<Option<Key>>) -> Self {
        Self { key: key.into(), ..self }
    }

    /// How much decrypted data an encrypted store keeps in memory, beside what live snapshots have read.
    ///
    /// It is 512 MiB by default, and never less than 24 pages.
    pub fn plaintext_budget(self, bytes: usize) -> Self {
        Self { budget_bytes: bytes, ..self }
    }

    /// How long a [deferred commit](crate::Transaction::commit_deferred) may wait before a background thread
    /// makes it durable. It is one second by default.
    pub fn flush_delay(self, flush_delay: Duration) -> Self {
        Self { upkeep: Upkeep { flush_delay, ..self.upkeep }, ..self }
    }

    /// Passes every write, sync and resize through `io`, to count them or make them fail.
    pub fn io(self, io: Arc<dyn Io>) -> Self {
        Self { io, ..self }
    }

    /// See [`Store::open`].
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Store> {
        self.open_with(
            path.as_ref(),
            if self.is_sole_writer { Access::SoleWriter } else { Access::ReadWrite },
        )
    }

    /// See [`Store::open_read_only`].
    pub fn open_read_only(&self, path: impl AsRef<Path>) -> Result<Store> {
        self.open_with(path.as_ref(), Access::ReadOnly)
    }

    /// See [`Store::open_snapshot`].
    pub fn open_snapshot(&self, path: impl AsRef<Path>, name: &str) -> Result<Store> {
        Store::at_snapshot(Pager::open(path.as_ref(), self.for_access(Access::ReadOnly))?, name)
    }

    fn open_with(&self, path: &Path, access: Access) -> Result<Store> {
        Store::over(Pager::open(path, self.for_access(access))?, Standing::Named)
    }

    /// See [`Store::open_or_create`].
    pub fn open_or_create(&self, path: impl AsRef<Path>) -> Result<Store> {
        let path = path.as_ref();
        match self.open(path) {
            Err(Error::Storage(storage::Error::NotFound { .. })) => match self.create(path) {
                Err(Error::Storage(storage::Error::AlreadyExists { .. })) => self.open(path),
                created => created,
            },
            opened => opened,
        }
    }

    /// See [`Store::create`].
    pub fn create(&self, path: impl AsRef<Path>) -> Result<Store> {
        let store = self.draft(path)?;
        store.publish()?;
        Ok(store)
    }

    /// See [`Store::temporary`].
    pub fn temporary(&self) -> Result<Store> {
        Store::over(
            Pager::temporary(self.for_new_store(Path::new("a temporary store"))?)?,
            Standing::Temporary,
        )
    }

    /// Starts a new store that appears at `path` only on [`Store::publish`], whole. If it is
    /// dropped first, or the program is killed, nothing is left.
    pub fn draft(&self, path: impl AsRef<Path>) -> Result<Store> {
        Store::over(
            Pager::draft(path.as_ref(), self.for_new_store(path.as_ref())?)?,
            Standing::Draft,
        )
    }

    /// See [`Store::restore`]. The page size is the archive's.
    pub fn restore(&self, path: impl AsRef<Path>, mut archive: impl Read) -> Result<Store> {
        let options = |page_size| self.clone().page_size(page_size).for_new_store(path.as_ref());
        Store::over(maintain::restore(path.as_ref(), &mut archive, &options)?, Standing::Named)
    }

    /// The same, into a store that has no name.
    pub(super) fn restore_temporary(&self, mut archive: impl Read) -> Result<Store> {
        let name = Path::new("a temporary store");
        let options = |page_size| self.clone().page_size(page_size).for_new_store(name);
        let create = |options| Ok(Pager::temporary(options)?);
        Store::over(maintain::restore_into(&mut archive, &options, &create)?, Standing::Temporary)
    }

    fn for_new_store(&self, path: &Path) -> Result<CreateOptions> {
        if !(self.least_page_size..=*storage::PAGE_SIZES.end()).contains(&self.page_size) {
            return Err(Error::BadPageSize { bytes: self.page_size });
        }
        Ok(CreateOptions {
            page_size: self.page_size,
            is_sole_writer: self.is_sole_writer,
            encryption: self
                .key
                .as_ref()
                .map(|key| Encryption::new(key, None, path))
                .transpose()?,
            budget_bytes: self.budget_bytes,
            upkeep: self.upkeep,
            io: self.io.clone(),
            ..CreateOptions::default()
        })
    }

    pub(super) fn for_access(&self, access: Access) -> storage::OpenOptions {
        storage::OpenOptions {
            access,
            wait: self.wait,
            key: self.key.clone(),
            budget_bytes: self.budget_bytes,
            upkeep: self.upkeep,
            io: self.io.clone(),
        }
    }
}

impl fmt::Debug for OpenOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut options = f.debug_struct("OpenOptions");
        options
            .field("page_size", &self.page_size)
            .field("wait", &self.wait)
            .field("is_sole_writer", &self.is_sole_writer)
            .field("key", &self.key)
            .finish_non_exhaustive()
    }
}
