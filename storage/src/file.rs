//! The open file: reads, writes and syncs whose errors name it.
//!
//! After a failed sync the kernel may have dropped the writes and forgotten the error, so a retry
//! could report success for bytes that are not on disk. From then on every change is refused.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::locks::Locks;
use crate::platform::{self, RangeLocks};
use crate::{Access, CopyId, Error, Io, OpenOptions, Result};

pub(crate) struct StoreFile {
    handle: File,
    id: CopyId,
    path: PathBuf,
    io: Arc<dyn Io>,
    range_locks: RangeLocks,
    sync_failure: OnceLock<String>,
}

impl StoreFile {
    pub fn new(handle: File, path: &Path, io: Arc<dyn Io>) -> Result<Self> {
        let identity = platform::lasting_identity(&handle).map_err(Error::io(path, "examine"))?;
        let id = CopyId(crc32fast::hash(&identity).clamp(1, u32::MAX - 1));
        let (range_locks, sync_failure) = Default::default();
        Ok(Self { handle, id, path: path.into(), io, range_locks, sync_failure })
    }

    /// Opens and locks the file that `path` names once the locks are held.
    pub fn open(path: &Path, options: &OpenOptions) -> Result<Self> {
        let refusal = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => Error::NotFound { path: path.into() },
            _ => Error::io(path, "open")(error),
        };
        loop {
            // Asked first, because opening a pipe would wait for its other end.
            let found = fs::metadata(path).map_err(refusal)?;
            if !found.is_file() {
                let reason = if found.is_dir() { "it is a folder" } else { "it is a special file" };
                return Err(Error::NotAStore { path: path.into(), reason });
            }
            let writable = options.access != Access::ReadOnly;
            let handle = File::options().read(true).write(writable).open(path).map_err(refusal)?;
            let file = Self::new(handle, path, options.io.clone())?;
            file.locks().enter(options.access, options.wait)?;
            // A compaction may have replaced the file before the locks were ours.
            if platform::path_names_file(path, &file.handle).map_err(refusal)? {
                return Ok(file);
            }
        }
    }

    pub fn handle(&self) -> &File {
        &self.handle
    }

    /// Differs from that of any copy of the file.
    pub fn id(&self) -> CopyId {
        self.id
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn locks(&self) -> Locks<'_> {
        Locks::new(self, &self.range_locks)
    }

    pub fn len(&self) -> Result<u64> {
        Ok(self.handle.metadata().map_err(Error::io(&self.path, "measure"))?.len())
    }

    pub fn require_len(&self, needed_bytes: u64) -> Result<()> {
        let file_bytes = self.len()?;
        if file_bytes < needed_bytes {
            return Err(Error::CutShort { path: self.path.clone(), file_bytes, needed_bytes });
        }
        Ok(())
    }

    pub fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        platform::read_at(&self.handle, offset, &mut bytes)
            .map_err(Error::io(&self.path, "read"))?;
        Ok(bytes)
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.require_no_failed_sync()?;
        self.io.write(&self.handle, offset, bytes).map_err(Error::io(&self.path, "write to"))
    }

    pub fn resize(&self, file_bytes: u64) -> Result<()> {
        self.require_no_failed_sync()?;
        self.io.resize(&self.handle, file_bytes).map_err(Error::io(&self.path, "resize"))
    }

    pub fn sync(&self) -> Result<()> {
        self.sync_with(|| self.io.sync(&self.handle))
    }

    /// Syncs. If that fails, one last write is tried: the offset and bytes that `undo` gives.
    pub fn sync_or_undo(&self, undo: impl FnOnce() -> (u64, Vec<u8>)) -> Result<()> {
        self.sync_with(|| {
            self.io.sync(&self.handle).inspect_err(|_| {
                let (offset, bytes) = undo();
                let _ = self.io.write(&self.handle, offset, &bytes);
            })
        })
    }

    pub fn sync_folder(&self, folder: &Path) -> Result<()> {
        self.sync_with(|| platform::sync_folder(folder))
    }

    fn sync_with(&self, sync: impl FnOnce() -> io::Result<()>) -> Result<()> {
        self.require_no_failed_sync()?;
        if let Err(error) = sync() {
            self.sync_failure.get_or_init(|| error.to_string());
        }
        self.require_no_failed_sync()
    }

    pub fn require_no_failed_sync(&self) -> Result<()> {
        match self.sync_failure.get() {
            Some(cause) => Err(Error::SyncFailed { path: self.path.clone(), cause: cause.clone() }),
            None => Ok(()),
        }
    }
}

impl Drop for StoreFile {
    fn drop(&mut self) {
        // Closing is not enough: a mapping or a forked child keeps the locks alive.
        let _ = self.locks().leave();
    }
}
