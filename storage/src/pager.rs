//! The front door: an open store.

use std::fmt;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use crate::file::StoreFile;
use crate::follower::Follower;
use crate::format::header::Header;
use crate::slots::Slots;
use crate::space::FileSpace;
use crate::write::{Draft, Writer};
use crate::{
    Access, Commit, CommitNumber, CopyId, CreateOptions, Directory, Durability, Error, Layout,
    NewPage, OpenOptions, Original, PAGE_SIZES, Page, Publish, Result, SoleUse, StoreId, Summary,
    inspect, platform,
};

/// An open store. Dropping it closes it.
///
/// Pages and commits may outlive it: they then pin their extents as another process's would.
pub struct Pager {
    space: Arc<FileSpace>,
    is_writable: bool,
    dropped_commit: Option<CommitNumber>,
    /// `None` once closed. Every call holds it shared, so that closing waits for them.
    role: RwLock<Option<Role>>,
}

enum Role {
    Reader(Mutex<Follower>),
    Writer(Box<Writer>),
}

impl Pager {
    /// Opens an existing store, and recovers it if its last writer was cut off.
    pub fn open(path: &Path, options: OpenOptions) -> Result<Pager> {
        Self::over(Arc::new(StoreFile::open(path, &options)?), options.access)
    }

    /// Opens for reading the store at `path`, which is about to be replaced.
    pub fn open_in_sole_use(path: &Path, sole_use: &SoleUse) -> Result<Pager> {
        let file = sole_use.file().ok_or_else(|| Error::NotFound { path: path.into() })?;
        Self::over(file.clone(), Access::ReadOnly)
    }

    fn over(file: Arc<StoreFile>, access: Access) -> Result<Pager> {
        let header = inspect::read_header(&file)?;
        let space = FileSpace::new(file, header);
        if access == Access::ReadOnly {
            let mut follower = Follower::default();
            follower.latest(&space)?;
            let dropped = follower.dropped();
            return Ok(Self::new(space, Role::Reader(Mutex::new(follower)), dropped));
        }
        let (writer, dropped) = Writer::open(&space)?;
        Ok(Self::new(space, Role::Writer(Box::new(writer)), dropped))
    }

    /// Starts a new, writable store in the folder of `path`, with no name until it is
    /// [published](Self::publish). Until then it never syncs, and dropping it leaves nothing.
    pub fn draft(path: &Path, options: CreateOptions) -> Result<Pager> {
        Self::create(path, options, || Draft::create(path, false))
    }

    /// A draft that is never open to anyone whom `original` or the file that it is to replace keeps
    /// out. It takes the original's owner, group, permissions and access list, as far as it may.
    pub fn draft_of_copy(
        path: &Path,
        options: CreateOptions,
        original: Original<'_>,
        replaced: Option<&SoleUse>,
    ) -> Result<Pager> {
        Self::create(path, options, || {
            let (draft, file) = Draft::create(path, true)?;
            let replaced = replaced.and_then(SoleUse::file).map(|file| file.handle());
            platform::copy_access(original.0.handle(), replaced, &file)?;
            Ok((draft, file))
        })
    }

    /// A private store that never gets a name.
    pub fn temporary(options: CreateOptions) -> Result<Pager> {
        Self::create(Path::new("a temporary store"), options, Draft::temporary)
    }

    fn create(
        path: &Path,
        options: CreateOptions,
        create: impl FnOnce() -> std::io::Result<(Draft, File)>,
    ) -> Result<Pager> {
        let CreateOptions { page_size, store_id, copy_id, first_commit, io } = options;
        if !PAGE_SIZES.contains(&page_size) {
            let [bytes, min, max] =
                [page_size, *PAGE_SIZES.start(), *PAGE_SIZES.end()].map(|n| n as usize);
            return Err(Error::OutOfRange {
                path: path.into(),
                what: "a page size",
                bytes,
                min,
                max,
            });
        }
        let store_id = store_id.map_or_else(random_id, Ok).map_err(Error::io(path, "create"))?;
        let (draft, handle) = create().map_err(Error::io(path, "create"))?;
        let file = StoreFile::new(handle, path, io)?;
        file.locks().enter(Access::ReadWrite)?;
        let birth = [file.id(), copy_id.unwrap_or(file.id())];
        let space = FileSpace::new(Arc::new(file), Header::new(page_size, store_id, birth));
        let writer = Writer::create(&space, draft, first_commit)?;
        Ok(Self::new(space, Role::Writer(Box::new(writer)), None))
    }

    fn new(space: Arc<FileSpace>, role: Role, dropped_commit: Option<CommitNumber>) -> Self {
        let is_writable = matches!(role, Role::Writer(_));
        Self { space, is_writable, dropped_commit, role: RwLock::new(Some(role)) }
    }

    /// Gives a draft its name, durably and with all its commits. The pager stays usable.
    pub fn publish(&self, how: Publish) -> Result<()> {
        self.with_writer(|writer| writer.publish(how))
    }

    /// The file, for a copy to take after.
    pub fn original(&self) -> Original<'_> {
        Original(self.space.file())
    }

    /// Refuses a store whose file was removed or replaced, so that its commits are in no file.
    pub fn require_in_place(&self) -> Result<()> {
        self.space.file().require_in_place()
    }

    /// Refuses a writer whose file was overwritten, or that came into this process by a fork.
    pub fn require_own_file(&self) -> Result<()> {
        self.with_writer(Writer::require_own_file)
    }

    /// The latest commit: the same `Arc` for as long as nothing has changed.
    ///
    /// It never waits for the writer. A reader sees another process's durable commits only.
    pub fn latest(&self) -> Result<Arc<Commit>> {
        self.with_role(|role| match role {
            Role::Reader(follower) => follower.lock().latest(&self.space),
            Role::Writer(writer) => writer.require_own_file().map(|()| writer.latest()),
        })
    }

    /// Writes a page to a free extent, which is free again if the page is dropped uncommitted.
    ///
    /// Any thread may call this at any time.
    pub fn write_page(&self, page: NewPage<'_>) -> Result<Page> {
        self.with_writer(|writer| writer.write_page(page))
    }

    /// Writes up to [`Page::room`] bytes and a trailer after the body, and returns the longer page.
    ///
    /// # Panics
    ///
    /// If the page came from another pager.
    pub fn append(&self, page: &Page, bytes: &[u8], summary: Summary) -> Result<Page> {
        self.with_writer(|writer| writer.append(page, bytes, summary))
    }

    /// Makes `directory` the store's. On an error the latest commit stays as it was.
    ///
    /// A durable commit may also move a page to shrink the file, so build the next directory from
    /// the one that is returned.
    ///
    /// # Panics
    ///
    /// If a page came from another pager.
    pub fn commit(&self, directory: Directory, durability: Durability) -> Result<Arc<Commit>> {
        self.with_writer(|writer| writer.commit(directory, durability))
    }

    /// Makes deferred commits durable.
    pub fn flush(&self) -> Result<()> {
        self.with_role(|role| match role {
            Role::Reader(_) => Ok(()),
            Role::Writer(writer) => writer.flush(),
        })
    }

    /// Flushes, syncs the seal and unlocks, reporting what dropping would swallow.
    ///
    /// The pager is closed even if this fails. Closing again does nothing.
    pub fn close(&self) -> Result<()> {
        let mut guard = self.role.write();
        let Some(role) = guard.take() else {
            return Ok(());
        };
        let (finished, overgrown) = match &role {
            Role::Reader(_) => (Ok(()), Vec::new()),
            Role::Writer(writer) => (writer.finish(), writer.overgrown_extents()),
        };
        finished.and(self.space.close(&overgrown, || drop(role)))
    }

    /// The id chosen at creation.
    pub fn store_id(&self) -> StoreId {
        self.space.header().store_id
    }

    /// Which copy of the store this file is.
    pub fn copy_id(&self) -> CopyId {
        self.space.header().copy_id(self.space.file().id())
    }

    /// The page size chosen at creation.
    pub fn page_size(&self) -> u32 {
        self.space.header().page_size
    }

    /// The path as it was given.
    pub fn path(&self) -> &Path {
        self.space.file().path()
    }

    /// Whether it was opened for writing.
    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    /// The file's length.
    pub fn file_bytes(&self) -> Result<u64> {
        self.space.file().len()
    }

    /// The commit that opening had to drop, or may have: it was unfinished, or its record damaged.
    pub fn dropped_commit(&self) -> Option<CommitNumber> {
        self.dropped_commit
    }

    /// How the file divides, seen from `commit`.
    pub fn layout(&self, commit: &Commit) -> Result<Layout> {
        self.with_role(|role| {
            let checkpoint = match role {
                Role::Reader(follower) => follower.lock().checkpoint(),
                Role::Writer(writer) => writer.checkpoint(),
            };
            inspect::layout(&self.space, commit, checkpoint)
        })
    }

    /// Reads the header, the slots and the directory afresh, and lists what is wrong with them.
    ///
    /// [`Page::recheck`] does the same for a page.
    pub fn check(&self) -> Result<Vec<String>> {
        let file = self.space.file();
        self.with_role(|role| match role {
            Role::Writer(writer) => {
                writer.inspect_slots(|slots| inspect::check(file, slots.as_ref(), false))
            }
            Role::Reader(follower) => {
                let _only_holder = follower.lock();
                let hold = self.space.hold_pins();
                hold.pin_everything()?;
                let slots = Slots::read_as_reader(file)?;
                inspect::check(file, Some(&slots), slots.writer_is_live())
            }
        })
    }

    fn with_role<T>(&self, call: impl FnOnce(&Role) -> Result<T>) -> Result<T> {
        match &*self.role.read() {
            Some(role) => call(role),
            None => Err(Error::Closed { path: self.path().into() }),
        }
    }

    fn with_writer<T>(&self, call: impl FnOnce(&Writer) -> Result<T>) -> Result<T> {
        self.with_role(|role| match role {
            Role::Writer(writer) => call(writer),
            Role::Reader(_) => Err(Error::ReadOnly { path: self.path().into() }),
        })
    }
}

impl Drop for Pager {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

impl fmt::Debug for Pager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pager").field("path", &self.path()).finish_non_exhaustive()
    }
}

fn random_id() -> std::io::Result<StoreId> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)?;
    Ok(StoreId(u128::from_le_bytes(bytes)))
}
