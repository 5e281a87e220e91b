//! The writer: the write lock, new pages, commits, and giving a draft its name.
//!
//! A process has the *write lock* from the start of a transaction until all that it has committed is durable
//! and no thread has a transaction. Without the lock it follows the other processes, as a reader does.

mod commits;
mod counters;
mod draft;
mod flusher;
mod journal;
mod pages;
mod queue;
mod shrink;
mod slot_watch;
mod successor;
mod transaction;
mod waiters;
mod write_lock;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use self::commits::Submission;
use self::counters::Counters;
pub(crate) use self::counters::read_reservations;
pub(crate) use self::draft::Draft;
use self::flusher::{FlushHandle, Owed};
use self::journal::Journal;
use self::pages::ExtentWriter;
use self::queue::Queue;
pub use self::queue::Refusal;
use self::shrink::Shrinker;
use self::slot_watch::SlotWatch;
pub use self::transaction::{Pending, Transaction};
use self::waiters::Waiters;
use crate::follower::Follower;
use crate::format::header::{DESCENT_AT, Descent, VERSION_AT};
use crate::format::key_sector::{KeySector, OFFSETS};
use crate::format::reservations::{RESERVATIONS_AT, Reservations};
use crate::format::{DATA_START, FORMAT_VERSION};
use crate::locks::Ticket;
use crate::recovery::Sealing;
use crate::slots::Slots;
use crate::space::{Allocation, FileSpace, Reach, Size};
use crate::{
    Access, Commit, CommitNumber, CommitSignal, Error, Extent, NewPage, Owner, Page, PageImage,
    Publish, Result, Summary, Tail, Upkeep, WrappedKey, inspect, keys,
};

/// How often to try for a hole between other processes' commits, before growing the file.
const STAGING_TRIES: usize = 8;

/// Its locks are taken in the order `state`, `journal`, `follower`.
pub(crate) struct Writer {
    space: Arc<FileSpace>,
    pages: ExtentWriter,
    watch: Arc<SlotWatch>,
    signal: CommitSignal,
    queue: Arc<Queue>,
    waiters: Waiters,
    /// Whether no other process may write, so that the write lock is never released.
    is_sole: bool,
    keeps_reserve: bool,
    flush_delay: Duration,
    flush_handle: FlushHandle,
    state: Mutex<State>,
    /// Present under the write lock. A sync holds this and not `state`, so that the next transaction can run.
    journal: Mutex<Option<Journal>>,
    follower: Mutex<Follower>,
    /// What snapshots see in place of the follower's commit. It is locked only to clone or swap, and comes
    /// and goes only while `follower` is locked.
    own: RwLock<Option<Arc<Commit>>>,
}

#[derive(Default)]
struct State {
    write_lock: Option<WriteLock>,
    has_transaction: bool,
    is_syncing: bool,
    /// The commits that nobody may see yet, oldest first.
    waiting: VecDeque<Arc<Submission>>,
    /// Why commits were last taken back.
    failure: Option<Arc<Error>>,
    shrinker: Shrinker,
    /// Present until the file has a name.
    draft: Option<Draft>,
    is_of_older_format: bool,
    has_written: bool,
    /// Whether the file's name is known to be durable.
    has_synced_name: bool,
    has_unsynced_seal: bool,
    has_renewed_epoch: bool,
    /// Whether the file has been seen to have its reserve, since it was opened or last lacked it.
    has_reserve: bool,
    /// Whether the disk had no room for the reserve at the last try.
    is_short_of_space: bool,
    /// Whether the flusher has this writer on its agenda.
    is_scheduled: bool,
}

struct WriteLock {
    /// What the next transaction starts from.
    tip: Arc<Commit>,
    checkpoint: Option<Extent>,
    /// Whether the disk is known to hold the slots that this process saw. Until it is, nothing else may
    /// be written. It is put off so that a store that is only read is not touched.
    is_settled: bool,
    /// Present if the slots lack something: a deferred commit, or a seal.
    owed_flush: Option<Owed>,
    counters: Counters,
    /// Whether other processes have been told that this one is idle.
    is_idle: bool,
    /// The pages that may have an append which no durable commit has.
    appended: BTreeSet<(Owner, Arc<[u8]>)>,
}

impl Writer {
    /// Recovers the store.
    pub fn open(space: &Arc<FileSpace>, access: Access, upkeep: Upkeep) -> Result<Arc<Self>> {
        let is_of_older_format = space.header().version < FORMAT_VERSION;
        let state = State { is_of_older_format, ..State::default() };
        let writer = Self::new(space, access, upkeep, state)?;
        let recovered = {
            let mut follower = writer.follower.lock();
            follower.latest(space)?;
            follower.recovered().clone()
        };
        let needs_lock = matches!(recovered.sealing, Sealing::Unsealed(_));
        if writer.is_sole
            || needs_lock && writer.waiters.try_write_lock(&space.file().locks(), Ticket::now())?
        {
            let state = &mut *writer.state.lock();
            writer.take_write_lock(state)?;
            writer.release_write_lock_if_done(state);
        }
        Ok(writer)
    }

    pub fn create(
        space: &Arc<FileSpace>,
        access: Access,
        upkeep: Upkeep,
        draft: Draft,
        first_commit: CommitNumber,
        reservations: &Reservations,
    ) -> Result<Arc<Self>> {
        let mut start = space.header().encode();
        start.resize(DATA_START as usize, 0);
        if let Some(unlocked) = space.file().unlocked() {
            let sector = key_sector(space, unlocked.encryption.wrapped()).encode();
            for &at in OFFSETS.iter() {
                start[at as usize..][..sector.len()].copy_from_slice(&sector);
            }
        }
        if *reservations != Reservations::default() {
            let bytes = reservations.encode();
            start[RESERVATIONS_AT as usize..][..bytes.len()].copy_from_slice(&bytes);
        }
        space.file().write(0, &start)?;
        space.epoch().require_same(space.file())?;
        let state = State { draft: Some(draft), has_synced_name: true, ..State::default() };
        let writer = Self::new(space, access, upkeep, state)?;
        if !writer.is_sole {
            writer.wait_for_write_lock(Ticket::now(), None)?;
        }
        writer.take_write_lock(&mut writer.state.lock())?;
        writer.pages.set_next_commit(first_commit);
        Ok(writer)
    }

    fn new(
        space: &Arc<FileSpace>,
        access: Access,
        upkeep: Upkeep,
        state: State,
    ) -> Result<Arc<Self>> {
        let signal = CommitSignal::new(space)?;
        Ok(Arc::new_cyclic(|own| Self {
            space: space.clone(),
            pages: ExtentWriter::new(space, CommitNumber::default()),
            watch: Arc::default(),
            signal,
            queue: Queue::new(space.file().identity()),
            waiters: Waiters::new(),
            is_sole: access != Access::ReadWrite,
            keeps_reserve: upkeep.keeps_reserve,
            flush_delay: upkeep.flush_delay,
            flush_handle: FlushHandle::of(own.clone()),
            state: Mutex::new(state),
            journal: Mutex::default(),
            follower: Mutex::new(Follower::of_writer()),
            own: RwLock::default(),
        }))
    }

    pub fn dropped_commit(&self) -> Option<CommitNumber> {
        self.follower.lock().dropped()
    }

    /// The least number of a counter, from `from` on, that no transaction has given out.
    pub fn first_unused(&self, counter: u32, from: u64) -> Result<u64> {
        match &mut self.state.lock().write_lock {
            Some(held) => held.counters.first_unused(self.space.file(), counter, from),
            None => Counters::default().first_unused(self.space.file(), counter, from),
        }
    }

    pub fn note_given_out(&self, counter: u32, end: u64) -> Result<()> {
        self.space.file().require_own_process()?;
        if let Some(held) = &mut self.state.lock().write_lock {
            held.counters.note_given_out(counter, end);
        }
        Ok(())
    }

    /// It refuses to go on if the file is no longer this process's own.
    pub fn latest(&self) -> Result<Arc<Commit>> {
        self.space.file().require_own_process()?;
        let mut follower = self.follower.lock();
        let own = self.own.read().clone();
        match own {
            Some(own) => self.require_own_file().map(|()| own),
            None => follower.latest(&self.space),
        }
    }

    /// For use under the write lock.
    fn require_own_file(&self) -> Result<()> {
        self.space.file().require_own_process()?;
        if self.space.is_cut_short()? {
            return Err(Error::Overwritten { path: self.space.file().path().into() });
        }
        self.watch.require_unchanged(self.space.file())
    }

    pub fn write_page(&self, page: NewPage<'_>) -> Result<Page> {
        self.pages.write(page, |size| self.allocate(size), |size| self.allocate_in_hole(size))
    }

    pub fn write_page_as_is(&self, page: &Page) -> Result<Page> {
        self.pages.copy(
            page,
            self.allocate(Size::new(page.extent().capacity_bytes() - page.tail_bytes(), 0))?,
        )
    }

    pub fn write_image(&self, image: &PageImage, parts: [&[u8]; 2], tail: Tail) -> Result<Page> {
        self.pages.write_image(image, parts, tail, |size| self.allocate(size))
    }

    pub fn append(&self, page: &Page, bytes: &[u8], summary: Summary) -> Result<Page> {
        self.prepare_to_append(page)?;
        page.append(bytes, self.pages.next_commit(), summary)
    }

    pub fn prepare_to_append(&self, page: &Page) -> Result<()> {
        self.assert_own(page);
        self.space.file().require_own_process()?;
        let mut state = self.state.lock();
        assert!(state.has_transaction, "only a transaction may append");
        self.prepare_to_write(&mut state)?
            .appended
            .insert((page.owner(), page.entry().low.clone()));
        Ok(())
    }

    fn allocate(&self, size: Size) -> Result<Allocation> {
        self.space.file().require_own_process()?;
        let state = &mut *self.state.lock();
        if state.write_lock.is_some() {
            self.prepare_to_write(state)?;
            return self.space.allocate_or_grow(size, Reach::Anywhere);
        }
        // A writer pins what it takes until the slots name it. So a hole that nobody pins is free if the
        // slots have not moved on by the time that it is pinned here.
        state.has_written = true;
        let mut follower = self.follower.lock();
        for _ in 0..STAGING_TRIES {
            self.pages.set_next_commit(follower.latest(&self.space)?.number().next());
            if follower.knows_all_in_use(&self.space)? {
                let allocation = self.space.allocate_or_grow(size, Reach::Anywhere)?;
                if follower.knows_all_in_use(&self.space)? {
                    return Ok(allocation);
                }
            }
        }
        self.space.allocate_or_grow(size, Reach::PastTheEnd)
    }

    /// For when the file cannot grow. Without the write lock it finds nothing.
    fn allocate_in_hole(&self, size: Size) -> Result<Option<Allocation>> {
        let state = self.state.lock();
        match &state.write_lock {
            Some(held) if held.is_settled => self.space.allocate(size, Reach::Below(u64::MAX)),
            _ => Ok(None),
        }
    }

    /// Comes before any write under the write lock.
    fn prepare_to_write<'s>(&self, state: &'s mut State) -> Result<&'s mut WriteLock> {
        self.watch.require_unchanged(self.space.file())?;
        self.settle(state)
    }

    /// Makes sure that the disk holds what the next commit builds on.
    fn settle<'s>(&self, state: &'s mut State) -> Result<&'s mut WriteLock> {
        let file = self.space.file();
        let held = state.write_lock.as_mut().expect("a write has the write lock");
        if !held.is_settled {
            self.with_journal(Journal::settle)?;
            held.is_settled = true;
        }
        if !state.has_synced_name {
            // Whoever made the file may have been killed before its name was durable.
            file.sync_link_count()?;
            file.sync_folder()?;
            keys::mend(file)?;
            state.has_synced_name = true;
        }
        if !state.has_renewed_epoch && state.draft.is_none() {
            self.space.epoch().renew(file)?;
            state.has_renewed_epoch = true;
        }
        state.has_written = true;
        Ok(held)
    }

    /// Not before the first commit, so that an aborted transaction leaves the file to older programs.
    fn upgrade_format(&self, state: &mut State) -> Result<()> {
        if state.is_of_older_format {
            self.space.file().write(VERSION_AT as u64, &[FORMAT_VERSION as u8])?;
            self.space.file().sync()?;
            state.is_of_older_format = false;
        }
        Ok(())
    }

    fn with_journal<T>(&self, call: impl FnOnce(&mut Journal) -> T) -> T {
        call(self.journal.lock().as_mut().expect("the write lock comes with a journal"))
    }

    pub fn publish(self: &Arc<Self>, how: Publish) -> Result<()> {
        let file = self.space.file();
        let state = &mut *self.state.lock();
        let (Some(draft), Some(held)) = (&mut state.draft, &mut state.write_lock) else {
            return Err(Error::AlreadyExists { path: file.path().into() });
        };
        held.checkpoint = self.with_journal(|journal| {
            journal.record_unpublished(&held.tip).map(|()| journal.checkpoint())
        })?;
        self.space.trim(u64::MAX);
        draft.name(file, how)?;
        held.owed_flush = None;
        held.counters.note_durable();
        let named = state.draft.take().map_or(Ok(()), |draft| draft.make_name_durable(file));
        self.release_write_lock_if_done(state);
        named
    }

    /// It takes a transaction, so that two changes do not mix.
    pub fn change_key(&self, _: &Transaction, key: WrappedKey) -> Result<()> {
        self.prepare_to_write(&mut self.state.lock())?;
        keys::change(self.space.file(), &key_sector(&self.space, key))
    }

    /// It is durable once the file is next synced.
    pub fn set_descent(&self, _: &Transaction, descent: Descent) -> Result<()> {
        self.prepare_to_write(&mut self.state.lock())?;
        self.space.file().write(DESCENT_AT as u64, &descent.encode())
    }

    /// Cuts off the free end of the file, unless someone is writing.
    pub fn trim(self: &Arc<Self>) -> Result<()> {
        let Some(_transaction) = self.begin_if_free()? else { return Ok(()) };
        let state = &mut *self.state.lock();
        let usage = self.space.usage();
        if usage.free_end_bytes > usage.reserve_bytes {
            self.prepare_to_write(state)?;
            self.space.trim(u64::MAX);
        }
        Ok(())
    }

    /// Leaves the file as a closed store should be: flushed, trimmed and sealed on disk. The write lock goes
    /// even if that fails.
    pub fn close(self: &Arc<Self>) -> Result<()> {
        // A forked child has no flusher to stop, and no write lock to release.
        self.space.file().require_own_process()?;
        self.flush_handle.close();
        let finished = self.finish();
        self.release_write_lock(&mut self.state.lock());
        finished
    }

    fn finish(self: &Arc<Self>) -> Result<()> {
        self.flush()?;
        let state = self.state.lock();
        let has_work = state.draft.is_none() && state.has_written;
        let has_unsynced_seal = state.has_unsynced_seal;
        drop(state);
        if !has_work {
            return Ok(());
        }
        self.trim()?;
        if has_unsynced_seal {
            self.space.file().sync()?;
        }
        self.space.file().require_in_place()
    }

    pub fn checkpoint(&self) -> Option<Extent> {
        let state = self.state.lock();
        let followed = || self.follower.lock().recovered().recorded.record().checkpoint_extent();
        state.write_lock.as_ref().map_or_else(followed, |held| held.checkpoint)
    }

    /// Lists what is wrong with the header, the slots and the directory. A draft has no slots yet.
    pub fn check(&self) -> Result<Vec<String>> {
        let file = self.space.file();
        let state = self.state.lock();
        if state.write_lock.is_none() {
            return self.follower.lock().check(&self.space);
        }
        self.with_journal(|_| {
            let slots = state.draft.is_none().then(|| Slots::read_as_writer(file, true));
            inspect::check(file, slots.transpose()?.as_ref(), false)
        })
    }

    fn assert_own(&self, page: &Page) {
        assert!(std::ptr::eq(page.space(), &*self.space), "{page:?} belongs to another pager");
    }
}

fn key_sector(space: &FileSpace, key: WrappedKey) -> KeySector {
    KeySector { store_id: space.header().store_id, page_size: space.header().page_size, key }
}
