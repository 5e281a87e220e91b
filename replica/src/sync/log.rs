//! A shared log, as a program calls it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use object_store::ObjectStore;
use smolsoup::{OpenOptions, Store};
use smolsoup_storage::Key;

use super::device::Device;
use super::objects::LogObjects;
use super::transport::Transport;
use crate::error::{Error, Result};
use crate::location::Location;
use crate::remote::Remote;

/// A place through which any number of devices sync one store. Making this value sends no request.
///
/// ```
/// use smolsoup::Store;
/// use smolsoup_replica::SharedLog;
///
/// let folder = tempfile::tempdir()?;
/// let log = SharedLog::in_folder(folder.path().join("log"))?;
///
/// let laptop = Store::create(folder.path().join("laptop.soup"))?;
/// let mut tx = laptop.write()?;
/// tx.set_root("motto", "Leeks first")?;
/// tx.commit()?;
/// log.device(&laptop).sync()?;
///
/// let phone = log.download(folder.path().join("phone.soup"))?;
/// assert_eq!(phone.read()?.root("motto")?.as_str(), Some("Leeks first"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct SharedLog {
    objects: LogObjects,
}

impl SharedLog {
    /// The log at `file:///FOLDER`, or at `s3://BUCKET/PREFIX` with the usual `AWS_*` variables.
    pub fn at(url: &str) -> Result<Self> {
        Self::of(Location::of_url(url)?)
    }

    /// The log in a folder that all devices reach directly. The first sync makes that, for its owner alone.
    pub fn in_folder(path: impl AsRef<Path>) -> Result<Self> {
        Self::of(Location::of_folder(path.as_ref())?)
    }

    /// The log in any object store that can refuse to overwrite. Messages call it `name`.
    pub fn in_store(store: Arc<dyn ObjectStore>, name: &str) -> Result<Self> {
        Self::of(Location::in_store(store, name))
    }

    /// The log that a program's own [`Transport`] leads to. Messages call it `name`.
    pub fn over(transport: Arc<dyn Transport>, name: &str) -> Self {
        Self { objects: LogObjects::new(transport, name.into()) }
    }

    fn of(location: Location) -> Result<Self> {
        let remote = Remote::new(location)?;
        let name = remote.name();
        Ok(Self::over(Arc::new(remote), &name))
    }

    /// The way to its objects, for a transport that adds to it, such as by counting bytes.
    pub fn transport(&self) -> Arc<dyn Transport> {
        self.objects.transport.clone()
    }

    /// Gives the key of an encrypted log. A log that is started with a key is encrypted, and an encrypted store needs one.
    #[must_use]
    pub fn with_key(mut self, key: impl Into<Option<Key>>) -> Self {
        self.objects.key = key.into();
        self
    }

    /// A store's part in this log. Its first [`sync`](Device::sync) starts the log, or joins it.
    ///
    /// A store can join if it is empty, or is a copy of one that syncs with the log.
    pub fn device(&self, store: &Store) -> Device {
        Device::new(self.objects.clone(), store)
    }

    /// Makes a new store at `path` from the log, encrypted with the log's key if it has one. The file appears only once it is whole.
    ///
    /// # Errors
    /// If there is a file at `path`, or no store has started the log.
    pub fn download(&self, path: impl AsRef<Path>) -> Result<Store> {
        self.download_with(path, &Store::options().key(self.objects.key.clone()))
    }

    /// The same, with the store's own options.
    pub fn download_with(&self, path: impl AsRef<Path>, options: &OpenOptions) -> Result<Store> {
        if self.objects.is_empty()? {
            return Err(Error::NoLog { log: self.objects.name.clone() });
        }
        let store = options.draft(path)?;
        self.device(&store).sync()?;
        store.publish()?;
        Ok(store)
    }
}

impl fmt::Debug for SharedLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SharedLog").field(&self.objects.name).finish()
    }
}
