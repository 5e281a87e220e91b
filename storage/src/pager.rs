//! The front door: an open store.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use crate::file::StoreFile;
use crate::follower::Follower;
use crate::format::header::Header;
use crate::keys::{self, Unlocked};
use crate::platform::UnsharedFile;
use crate::space::FileSpace;
use crate::write::{Draft, Writer, read_reservations};
use crate::{
    Access, Commit, CommitNumber, CommitSignal, CopyId, CreateOptions, Descent, Directory,
    Encryption, Error, Layout, Meter, NAMED_COMMITS, NewPage, OpenOptions, Original, PAGE_SIZES,
    Page, PageImage, Publish, Refusal, Reservations, Result, SoleUse, StoreId, Summary, Tail,
    Transaction, WrappedKey, inspect, platform,
};

/// An open store. Dropping it closes it.
///
/// Pages and commits may outlive it: they then pin their extents as another process's would.
pub struct Pager {
    space: Arc<FileSpace>,
    is_writable: bool,
    /// `None` once closed. Every call holds it shared, so that closing waits for them.
    role: RwLock<Option<Role>>,
}

enum Role {
    Reader(Mutex<Follower>),
    Writer(Arc<Writer>),
}

impl Pager {
    /// Opens an existing store, and recovers it if its last writer was cut off.
    pub fn open(path: &Path, options: OpenOptions) -> Result<Pager> {
        Self::over(Arc::new(StoreFile::open(path, &options)?), &options)
    }

    /// Opens for reading the store at `path`, which is about to be replaced.
    pub fn open_in_sole_use(
        path: &Path,
        sole_use: &SoleUse,
        options: OpenOptions,
    ) -> Result<Pager> {
        let file = sole_use.file().ok_or_else(|| Error::NotFound { path: path.into() })?;
        Self::over(file.clone(), &OpenOptions { access: Access::ReadOnly, ..options })
    }

    fn over(file: Arc<StoreFile>, options: &OpenOptions) -> Result<Pager> {
        let header = inspect::read_header(&file)?;
        let access = options.access;
        keys::unlock(&file, &header, options)?;
        let space = FileSpace::new(file, header);
        if access == Access::ReadOnly {
            let mut follower = Follower::default();
            follower.latest(&space)?;
            return Ok(Self::new(space, Role::Reader(Mutex::new(follower))));
        }
        let writer = Writer::open(&space, access, options.upkeep)?;
        Ok(Self::new(space, Role::Writer(writer)))
    }

    /// Starts a new, writable store in the folder of `path`, with no name until it is
    /// [published](Self::publish). Until then it never syncs, and dropping it leaves nothing.
    pub fn draft(path: &Path, options: CreateOptions) -> Result<Pager> {
        let is_private = options.is_private;
        Self::create(path, options, || Draft::create(path, is_private))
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
        create: impl FnOnce() -> std::io::Result<(Draft, UnsharedFile)>,
    ) -> Result<Pager> {
        let CreateOptions {
            page_size,
            store_id,
            copy_id,
            first_commit,
            is_sole_writer,
            encryption,
            budget_bytes,
            io,
            descent,
            upkeep,
            reservations,
            ..
        } = options;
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
        let access = if is_sole_writer { Access::SoleWriter } else { Access::ReadWrite };
        file.locks().enter(access)?;
        let birth = [file.id(), copy_id.unwrap_or(file.id())];
        let header =
            Header { descent, ..Header::new(page_size, store_id, birth, encryption.is_some()) };
        if let Some(encryption) = encryption {
            file.set_unlocked(Unlocked::new(encryption, &header, budget_bytes));
        }
        let space = FileSpace::new(Arc::new(file), header);
        let writer = Writer::create(&space, access, upkeep, draft, first_commit, &reservations)?;
        Ok(Self::new(space, Role::Writer(writer)))
    }

    fn new(space: Arc<FileSpace>, role: Role) -> Self {
        let is_writable = matches!(role, Role::Writer(_));
        Self { space, is_writable, role: RwLock::new(Some(role)) }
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

    /// Refuses a store that is open for reading only, was overwritten, or came into this process by a fork.
    pub fn require_own_file(&self) -> Result<()> {
        self.with_writer(|writer| writer.latest().map(drop))
    }

    /// The latest commit: the same `Arc` for as long as nothing has changed.
    ///
    /// It never waits for a transaction. Of other processes it sees the durable commits only.
    pub fn latest(&self) -> Result<Arc<Commit>> {
        self.with_role(|role| match role {
            Role::Reader(follower) => follower.lock().latest(&self.space),
            Role::Writer(writer) => writer.latest(),
        })
    }

    /// A cheap way to learn of other processes' commits.
    pub fn commit_signal(&self) -> Result<CommitSignal> {
        CommitSignal::new(&self.space)
    }

    /// Waits until no other thread or process has a transaction. They get theirs in the order of asking.
    pub fn begin(&self) -> Result<Transaction> {
        let refusal =
            |_| Error::InUse { path: self.path().into(), reason: "this thread is writing to it" };
        self.begin_within(None)?.map_err(refusal)
    }

    /// Like [`begin`](Self::begin), but gives up after `patience`, if there is one. A process that has only
    /// deferred commits to flush gets a moment more.
    pub fn begin_within(&self, patience: Option<Duration>) -> Result<Result<Transaction, Refusal>> {
        self.with_writer(|writer| writer.begin(patience))
    }

    /// Says that the running transaction has given out a counter's numbers below `end`. They stay used, for
    /// every process, even if the transaction is dropped or its commit fails.
    pub fn note_given_out(&self, counter: u32, end: u64) -> Result<()> {
        self.with_writer(|writer| writer.note_given_out(counter, end))
    }

    /// The least number of a counter, from `from` on, that no transaction has
    /// [given out](Self::note_given_out) and lost. `from` is what the latest commit has recorded.
    pub fn first_unused(&self, counter: u32, from: u64) -> Result<u64> {
        self.with_writer(|writer| writer.first_unused(counter, from))
    }

    /// The numbers of lost transactions, for a file that is to replace this one.
    pub fn reservations(&self) -> Result<Reservations> {
        read_reservations(self.space.file())
    }

    /// Writes a page to a free extent, which is free again if the page is dropped uncommitted.
    ///
    /// Any thread may call this at any time, and it waits for no transaction.
    pub fn write_page(&self, page: NewPage<'_>) -> Result<Page> {
        self.with_writer(|writer| writer.write_page(page))
    }

    pub(crate) fn write_page_as_is(&self, page: &Page) -> Result<Page> {
        self.with_writer(|writer| writer.write_page_as_is(page))
    }

    /// Makes the page of `image` from a page that it starts with, if any, and the `rest` of its stored bytes.
    /// `None` if those are not what it is made of.
    ///
    /// `start` is appended to if it is in the transaction's base and has room.
    pub fn write_image(
        &self,
        base: &Directory,
        image: &PageImage,
        (start, rest): (Option<&Page>, &[u8]),
        tail: Tail,
    ) -> Result<Option<Page>> {
        if !image.is_made_of(start, rest) || image.sort_key().0 == NAMED_COMMITS {
            return Ok(None);
        }
        let is_in_base =
            |page: &Page| base.find(page.owner(), page.low()).is_some_and(|own| own.same(page));
        self.with_writer(|writer| match start {
            Some(page)
                if is_in_base(page)
                    && page.is_longest()
                    && page.tail_bytes() >= rest.len() as u64 =>
            {
                writer.prepare_to_append(page)?;
                page.grow(image.entry_at(page.extent(), page.born()), rest)
            }
            Some(page) => {
                writer.write_image(image, [page.stored_bytes(0..page.stored_len())?, rest], tail)
            }
            None => writer.write_image(image, [rest, &[]], tail),
        })
        .map(Some)
    }

    /// What the file has to do with a replica, as it was when it was opened.
    pub fn descent(&self) -> Descent {
        self.space.header().descent
    }

    /// Changes that. It is durable with the next commit, unless the file stops being a follower: that is at once.
    pub fn set_descent(&self, transaction: &Transaction, descent: Descent) -> Result<()> {
        self.with_writer(|writer| writer.set_descent(transaction, descent))?;
        if descent.is_follower { Ok(()) } else { self.space.file().sync() }
    }

    /// Tells this file from the one that a compaction puts in its place.
    pub fn file_id(&self) -> CopyId {
        self.space.file().id()
    }

    /// Cuts off the free end of the file, unless someone is writing. This is for pages that were written
    /// outside a transaction and then dropped.
    pub fn trim(&self) -> Result<()> {
        self.with_writer(Writer::trim)
    }

    /// Whether a page was read or written by this pager, and so may be put in its directories.
    pub fn owns(&self, page: &Page) -> bool {
        std::ptr::eq(page.space(), &*self.space)
    }

    /// Writes up to [`Page::room`] bytes and a trailer after the body, and returns the longer page.
    ///
    /// # Panics
    ///
    /// If the page came from another pager, or there is no transaction.
    pub fn append(&self, page: &Page, bytes: &[u8], summary: Summary) -> Result<Page> {
        self.with_writer(|writer| writer.append(page, bytes, summary))
    }

    /// Whether the disk is too full for the file to keep its reserve. Ask before rewriting a page: it should
    /// then become several small ones, which take less room to rewrite again, with short tails.
    pub fn is_short_of_space(&self) -> bool {
        self.with_writer(|writer| Ok(writer.is_short_of_space())).unwrap_or(false)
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
        let finished = match &role {
            Role::Reader(_) => Ok(()),
            Role::Writer(writer) => writer.close(),
        };
        finished.and(self.space.close(|| drop(role)))
    }

    /// The data key, wrapped as the file has it now. `None` if the store is not encrypted.
    pub fn encryption(&self) -> Option<Encryption> {
        keys::encryption(self.space.file())
    }

    /// Atomically wraps the store's own data key in another way.
    pub fn change_key(&self, transaction: &Transaction, key: WrappedKey) -> Result<()> {
        assert!(
            self.encryption().is_some_and(|own| own.wrapped().has_key_of(&key)),
            "the data key is another"
        );
        self.with_writer(|writer| writer.change_key(transaction, key))
    }

    /// For work that goes through this store.
    pub fn meter(&self) -> Meter {
        Meter::new(self.space.file().unlocked().map(|own| &own.budget))
    }

    /// How much plaintext is in memory. `None` if the store is not encrypted.
    pub fn plaintext_bytes(&self) -> Option<u64> {
        self.space.file().unlocked().map(|own| own.budget.resident_bytes())
    }

    /// Has `call` told, on the thread that reads, whenever a frame is decrypted while the budget is nearly used up.
    pub fn on_memory_pressure(&self, call: impl Fn() + Send + Sync + 'static) {
        if let Some(unlocked) = self.space.file().unlocked() {
            unlocked.budget.on_pressure(Box::new(call));
        }
    }

    /// The id chosen at creation.
    pub fn store_id(&self) -> StoreId {
        self.space.header().store_id
    }

    /// Which copy of the store this file is.
    pub fn copy_id(&self) -> CopyId {
        let [first_file, copy_id] = self.space.header().birth;
        if self.space.file().has_id(first_file) { copy_id } else { self.file_id() }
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

    /// The last commit that recovery has had to drop, or may have: it was unfinished, or damaged.
    pub fn dropped_commit(&self) -> Option<CommitNumber> {
        match self.role.read().as_ref()? {
            Role::Reader(follower) => follower.lock().dropped(),
            Role::Writer(writer) => writer.dropped_commit(),
        }
    }

    /// How the file divides, seen from `commit`.
    pub fn layout(&self, commit: &Commit) -> Result<Layout> {
        self.with_role(|role| {
            let checkpoint = match role {
                Role::Reader(follower) => {
                    follower.lock().recovered().recorded.record().checkpoint_extent()
                }
                Role::Writer(writer) => writer.checkpoint(),
            };
            inspect::layout(&self.space, commit, checkpoint)
        })
    }

    /// Reads the header, the slots and the directory afresh, and lists what is wrong with them.
    ///
    /// [`Page::recheck`] does the same for a page.
    pub fn check(&self) -> Result<Vec<String>> {
        self.with_role(|role| match role {
            Role::Writer(writer) => writer.check(),
            Role::Reader(follower) => follower.lock().check(&self.space),
        })
    }

    fn with_role<T>(&self, call: impl FnOnce(&Role) -> Result<T>) -> Result<T> {
        match &*self.role.read() {
            Some(role) => call(role),
            None => Err(Error::Closed { path: self.path().into() }),
        }
    }

    fn with_writer<T>(&self, call: impl FnOnce(&Arc<Writer>) -> Result<T>) -> Result<T> {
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
