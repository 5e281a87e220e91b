//! The open file: reads, writes and syncs whose errors name it.
//!
//! After a failed sync the kernel may have dropped the writes and forgotten the error, so a retry
//! could report success for bytes that are not on disk. From then on every change is refused.

use std::fs::{self, File};
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::crypto::Cipher;
use crate::keys::Unlocked;
use crate::locks::Locks;
use crate::platform::{self, FileIdentity, RangeLocks, UnsharedFile};
use crate::{Access, CopyId, Error, Io, Naming, OpenOptions, Result, inspect};

const POLL_INTERVAL: Duration = Duration::from_millis(2);

pub(crate) struct StoreFile {
    /// It has the locks.
    handle: UnsharedFile,
    /// What to sync through, where the system needs another handle for that.
    sync_handle: OnceLock<Option<File>>,
    identity: FileIdentity,
    /// The file's id, and the id that it has for a program that cannot learn its time of birth.
    ids: [CopyId; 2],
    /// As it was given, for messages.
    path: PathBuf,
    /// The absolute path without links, once the file has a name.
    real_path: OnceLock<PathBuf>,
    io: Arc<dyn Io>,
    /// As it was in the process that opened it. A forked child has neither the file nor its locks.
    fork_count: u32,
    range_locks: RangeLocks,
    /// Whether the locks are to outlast the pager, until the file is dropped.
    keeps_locks: AtomicBool,
    sync_failure: OnceLock<String>,
    /// Set before anything but the header is read, if the file is encrypted.
    unlocked: OnceLock<Unlocked>,
}

impl StoreFile {
    pub fn new(handle: UnsharedFile, path: &Path, io: Arc<dyn Io>) -> Result<Self> {
        Ok(Self {
            identity: platform::identity(&handle).map_err(Error::io(path, "examine"))?,
            ids: ids_of(&handle).map_err(Error::io(path, "examine"))?,
            handle,
            sync_handle: OnceLock::new(),
            path: path.into(),
            real_path: OnceLock::new(),
            io,
            fork_count: platform::fork_count(),
            range_locks: RangeLocks::default(),
            keeps_locks: AtomicBool::new(false),
            sync_failure: OnceLock::new(),
            unlocked: OnceLock::new(),
        })
    }

    /// Opens and locks the file that `path` names once the locks are held.
    pub fn open(path: &Path, options: &OpenOptions) -> Result<Self> {
        let started = Instant::now();
        loop {
            // The file is closed between tries, since Windows cannot replace one that is open.
            match Self::try_open(path, options) {
                Err(Error::Locked { .. } | Error::InUse { .. })
                    if started.elapsed() < options.wait =>
                {
                    std::thread::sleep(POLL_INTERVAL)
                }
                Ok(None) => {}
                Ok(Some(file)) => return Ok(file),
                Err(error) => return Err(error),
            }
        }
    }

    /// `None` if the file was replaced before the locks were ours, as by a compaction.
    fn try_open(path: &Path, options: &OpenOptions) -> Result<Option<Self>> {
        let refusal = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => Error::NotFound { path: path.into() },
            _ => Error::io(path, "open")(error),
        };
        // Asked first, because opening a pipe would wait for its other end.
        let found = fs::metadata(path).map_err(refusal)?;
        if !found.is_file() {
            let reason = if found.is_dir() { "it is a folder" } else { "it is a special file" };
            return Err(Error::NotAStore { path: path.into(), reason });
        }
        let writable = options.access != Access::ReadOnly;
        let open = || File::options().read(true).write(writable).open(path);
        let handle = UnsharedFile::open(open).map_err(refusal)?;
        let file = Self::new(handle, path, options.io.clone())?;
        let is_follower =
            || inspect::read_header(&file).is_ok_and(|header| header.descent.is_follower);
        if matches!(options.access, Access::ReadWrite | Access::SoleWriter) && is_follower() {
            return Err(Error::Follower { path: path.into() });
        }
        file.locks().enter(options.access)?;
        file.set_real_path(real_path(path).map_err(refusal)?);
        Ok(file.is_at(path).map_err(refusal)?.then_some(file))
    }

    pub fn handle(&self) -> &File {
        &self.handle
    }

    /// Makes a mapping of the file as it is now.
    pub fn map<T>(&self, map: impl FnOnce(&File) -> io::Result<T>) -> Result<T> {
        self.require_own_process()?;
        let reopened = platform::reopen_to_map(&self.handle);
        map(reopened.as_ref().unwrap_or(&self.handle)).map_err(Error::io(&self.path, "map"))
    }

    #[inline]
    pub fn unlocked(&self) -> Option<&Unlocked> {
        self.unlocked.get()
    }

    pub fn set_unlocked(&self, unlocked: Unlocked) {
        self.unlocked.get_or_init(|| unlocked);
    }

    pub fn cipher(&self) -> Option<&Cipher> {
        self.unlocked().map(|own| own.encryption.cipher())
    }

    pub fn identity(&self) -> FileIdentity {
        self.identity
    }

    /// Differs from that of any copy of the file.
    pub fn id(&self) -> CopyId {
        self.ids[0]
    }

    /// Whether `id` is what some program has taken for this file's.
    pub fn has_id(&self, id: CopyId) -> bool {
        self.ids.contains(&id)
    }

    /// The same, though an overlay file system may have moved the file since it was opened.
    pub fn has_id_now(&self, id: CopyId) -> bool {
        self.has_id(id) || self.map(ids_of).is_ok_and(|ids| ids.contains(&id))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn real_path(&self) -> Option<&Path> {
        self.real_path.get().map(PathBuf::as_path)
    }

    pub fn set_real_path(&self, path: PathBuf) {
        self.real_path.get_or_init(|| path);
    }

    pub fn is_at(&self, path: &Path) -> io::Result<bool> {
        let found = platform::identity_at(path)?;
        // An overlay file system gives a file another identity when it is first written to.
        Ok(found == self.identity || found == platform::identity(&self.handle)?)
    }

    pub fn link_count(&self) -> Result<u64> {
        platform::link_count(&self.handle).map_err(Error::io(&self.path, "examine"))
    }

    /// Refuses a file that nobody will find again. One that was only renamed will do.
    pub fn require_in_place(&self) -> Result<()> {
        let is_lost = match self.real_path() {
            None => false,
            // To look at a path is to open it there, which costs too much for every commit.
            Some(_) if cfg!(windows) => self.link_count()? == 0,
            Some(path) => match self.is_at(path) {
                Ok(is_there) => !is_there,
                Err(_) => self.link_count()? == 0,
            },
        };
        if is_lost { Err(Error::Replaced { path: self.path.clone() }) } else { Ok(()) }
    }

    pub fn require_own_process(&self) -> Result<()> {
        if self.fork_count == platform::fork_count() {
            Ok(())
        } else {
            Err(Error::Forked { path: self.path.clone() })
        }
    }

    pub fn locks(&self) -> Locks<'_> {
        Locks::new(self, &self.range_locks)
    }

    pub fn keep_locks(&self) {
        self.keeps_locks.store(true, Ordering::Relaxed);
    }

    pub fn keeps_locks(&self) -> bool {
        self.keeps_locks.load(Ordering::Relaxed)
    }

    pub fn len(&self) -> Result<u64> {
        platform::file_bytes(&self.handle).map_err(Error::io(&self.path, "measure"))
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
        self.read_into(offset, &mut bytes).map(|()| bytes)
    }

    pub fn read_into(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        platform::read_at(&self.handle, offset, bytes).map_err(Error::io(&self.path, "read"))
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.change(|io| io.write(&self.handle, offset, bytes))?
            .map_err(Error::io(&self.path, "write to"))
    }

    /// Writes a note for the other processes that are running. It need not reach the disk, so it is tried even
    /// after a failed sync.
    pub fn write_note(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.require_own_process()?;
        self.io.write(&self.handle, offset, bytes).map_err(Error::io(&self.path, "write to"))
    }

    pub fn resize(&self, file_bytes: u64) -> Result<()> {
        self.change(|io| io.resize(&self.handle, file_bytes))?
            .map_err(Error::io(&self.path, "resize"))
    }

    pub fn name(
        &self,
        how: Naming,
        mut carry_out: impl FnMut() -> io::Result<()>,
    ) -> Result<io::Result<()>> {
        self.change(|io| io.name(how, &mut carry_out))
    }

    pub fn sync(&self) -> Result<()> {
        self.sync_with(|io| io.sync(self.sync_handle()))
    }

    /// Syncs. If that fails, one last write is tried: the offset and bytes that `undo` gives.
    pub fn sync_or_undo(&self, undo: impl FnOnce() -> (u64, Vec<u8>)) -> Result<()> {
        self.sync_with(|io| {
            io.sync(self.sync_handle()).inspect_err(|_| {
                let (offset, bytes) = undo();
                let _ = io.write(&self.handle, offset, &bytes);
            })
        })
    }

    pub fn sync_link_count(&self) -> Result<()> {
        self.sync_with(|io| io.sync_link_count(self.sync_handle()))
    }

    /// Syncs the folder that holds the file's name.
    pub fn sync_folder(&self) -> Result<()> {
        let folder = self.real_path().and_then(Path::parent);
        folder.map_or(Ok(()), |folder| {
            self.sync_with(|io| io.sync_folder(self.sync_handle(), folder))
        })
    }

    fn sync_handle(&self) -> &File {
        let own = self.sync_handle.get_or_init(|| platform::reopen_to_sync(&self.handle));
        own.as_ref().unwrap_or(&self.handle)
    }

    fn sync_with(&self, sync: impl FnOnce(&dyn Io) -> io::Result<()>) -> Result<()> {
        if let Err(error) = self.change(sync)? {
            self.sync_failure.get_or_init(|| error.to_string());
        }
        self.require_no_failed_sync()
    }

    /// A panic in a program's own `Io` leaves the disk in as much doubt as a failed sync does.
    fn change(&self, change: impl FnOnce(&dyn Io) -> io::Result<()>) -> Result<io::Result<()>> {
        self.require_own_process()?;
        self.require_no_failed_sync()?;
        Ok(panic::catch_unwind(AssertUnwindSafe(|| change(&*self.io))).unwrap_or_else(|cause| {
            self.sync_failure.get_or_init(|| "a panic".into());
            panic::resume_unwind(cause)
        }))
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
        // Closing is not enough: a mapping may keep the locks alive.
        *self.keeps_locks.get_mut() = false;
        let _ = self.locks().leave();
    }
}

fn ids_of(handle: &File) -> io::Result<[CopyId; 2]> {
    let id = |identity: Vec<u8>| CopyId(crc32fast::hash(&identity).clamp(1, u32::MAX - 1));
    Ok(platform::lasting_identities(handle)?.map(id))
}

/// Absolute, so that it outlasts a change of folder, and behind any links.
pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| std::path::absolute(path))
}
