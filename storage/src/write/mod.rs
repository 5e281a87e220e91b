//! The writer: new pages, commits, and giving a draft its name.

mod draft;
mod journal;
mod pages;
mod recorded;
mod shrink;
mod slot_watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};

pub(crate) use self::draft::Draft;
use self::journal::Journal;
use self::pages::ExtentWriter;
use self::shrink::Shrinker;
use self::slot_watch::SlotWatch;
use crate::directory::Difference;
use crate::format::header::VERSION_AT;
use crate::format::{DATA_START, FORMAT_VERSION};
use crate::locks::Claim;
use crate::ranges::RangeSet;
use crate::slots::Slots;
use crate::space::FileSpace;
use crate::{
    Commit, CommitNumber, Directory, Durability, Error, Extent, NewPage, Page, Publish, Result,
    Summary, recovery,
};

pub(crate) struct Writer {
    space: Arc<FileSpace>,
    pages: ExtentWriter,
    watch: Arc<SlotWatch>,
    /// Locked only to clone or swap, so that snapshots never wait for a commit.
    latest: RwLock<Arc<Commit>>,
    /// Whether the disk is known to hold the slots that this process saw, and the file's name. Until
    /// it is, nothing else may be written. It is put off so that a store that is only read is not touched.
    has_begun: AtomicBool,
    state: Mutex<State>,
}

struct State {
    journal: Journal,
    shrinker: Shrinker,
    /// Present until the file has a name.
    draft: Option<Draft>,
    is_of_older_format: bool,
}

impl Writer {
    /// Recovers the store, and says which commit had to be dropped, if any.
    pub fn open(space: &Arc<FileSpace>) -> Result<(Self, Option<CommitNumber>)> {
        let slots = Slots::read_as_writer(space.file(), false)?;
        let recovered = recovery::recover(space, &slots, &Directory::default())?;
        let dropped = recovered.dropped;
        let extents: RangeSet =
            recovered.commit.directory().iter().map(|page| page.extent().range()).collect();
        let tails_in_view = space.file().locks().claimed_by_others(Claim::Tail, &extents)?;
        (recovered.commit.directory().iter())
            .filter(|page| tails_in_view.contains(page.extent().start()))
            .for_each(Page::forbid_appends);
        let journal = Journal::resume(space, recovered)?;
        Ok((Self::start(space, journal, None, false)?, dropped))
    }

    pub fn create(
        space: &Arc<FileSpace>,
        draft: Draft,
        first_commit: CommitNumber,
    ) -> Result<Self> {
        let mut start = space.header().encode();
        start.resize(DATA_START as usize, 0);
        space.file().write(0, &start)?;
        let writer = Self::start(space, Journal::empty(space)?, Some(draft), true)?;
        writer.pages.set_next_commit(first_commit);
        Ok(writer)
    }

    fn start(
        space: &Arc<FileSpace>,
        journal: Journal,
        draft: Option<Draft>,
        has_begun: bool,
    ) -> Result<Self> {
        space.start_writing()?;
        space.file().locks().announce_recovered()?;
        let latest = journal.durable().clone();
        let is_of_older_format = space.file().read(VERSION_AT as u64, 1)? != [FORMAT_VERSION as u8];
        Ok(Self {
            space: space.clone(),
            pages: ExtentWriter::new(space, latest.number().next()),
            watch: journal.watch().clone(),
            latest: RwLock::new(latest),
            has_begun: AtomicBool::new(has_begun),
            state: Mutex::new(State {
                journal,
                shrinker: Shrinker::default(),
                draft,
                is_of_older_format,
            }),
        })
    }

    /// Refuses to go on if the file is no longer this process's own.
    pub fn require_own_file(&self) -> Result<()> {
        self.space.file().require_own_process()?;
        if self.space.is_cut_short()? {
            return Err(Error::Overwritten { path: self.space.file().path().into() });
        }
        self.watch.require_unchanged(self.space.file())
    }

    pub fn latest(&self) -> Arc<Commit> {
        self.latest.read().clone()
    }

    pub fn write_page(&self, page: NewPage<'_>) -> Result<Page> {
        self.begin()?;
        self.pages.write(page)
    }

    pub fn append(&self, page: &Page, bytes: &[u8], summary: Summary) -> Result<Page> {
        self.assert_own(page);
        self.begin()?;
        page.append(bytes, self.pages.next_commit(), summary)
    }

    pub fn commit(&self, mut directory: Directory, durability: Durability) -> Result<Arc<Commit>> {
        self.space.file().require_no_failed_sync()?;
        self.require_own_file()?;
        let State { journal, shrinker, draft, is_of_older_format } = &mut *self.state.lock();
        let mut commit = self.latest();
        let mut changed = self.note_differences(&directory, &commit, shrinker);
        if changed || shrinker.may_have_work(&self.space) {
            self.begin_with(journal)?;
        }

        // What a deferred commit moved would stay pinned by the last durable one.
        let mut move_checkpoint = false;
        if durability == Durability::Durable || draft.is_some() {
            let checkpoint = journal.checkpoint().filter(|_| draft.is_none());
            let moved = shrinker.move_down(&self.pages, &mut directory, checkpoint);
            changed |= moved.pages || moved.checkpoint;
            move_checkpoint = moved.checkpoint;
        }
        if changed || commit.number().next() < self.pages.next_commit() {
            commit = Commit::new(self.pages.next_commit(), directory);
        }
        if changed && *is_of_older_format {
            // Not before now, so that an aborted transaction leaves the file to older programs.
            self.space.file().write(VERSION_AT as u64, &[FORMAT_VERSION as u8])?;
            self.space.file().sync()?;
            *is_of_older_format = false;
        }
        if durability == Durability::Durable && draft.is_none() {
            journal.make_durable(&commit, move_checkpoint)?;
        }

        // Only now: a snapshot must not see a durable commit that a power cut could undo.
        self.pages.set_next_commit(commit.number().next());
        let replaced = std::mem::replace(&mut *self.latest.write(), commit.clone());
        drop(replaced);
        shrinker.trim(&self.space);
        Ok(commit)
    }

    pub fn flush(&self) -> Result<()> {
        self.space.file().require_no_failed_sync()?;
        self.require_own_file()?;
        let mut state = self.state.lock();
        match state.draft {
            Some(_) => Ok(()),
            None => state.journal.make_durable(&self.latest(), false),
        }
    }

    pub fn publish(&self, how: Publish) -> Result<()> {
        let (file, state) = (self.space.file(), &mut *self.state.lock());
        let Some(draft) = &mut state.draft else {
            return Err(Error::AlreadyExists { path: file.path().into() });
        };
        state.journal.record_unpublished(&self.latest())?;
        self.space.trim(u64::MAX);
        draft.name(file, how)?;
        let draft = state.draft.take();
        draft.map_or(Ok(()), |draft| draft.make_name_durable(file))
    }

    /// Leaves the file as a closed store should be: flushed, trimmed and sealed on disk.
    pub fn finish(&self) -> Result<()> {
        self.flush()?;
        let mut state = self.state.lock();
        if state.draft.is_some() || !self.has_begun.load(Ordering::Acquire) {
            return Ok(());
        }
        self.space.trim(u64::MAX);
        state.journal.sync_seal()?;
        self.space.file().require_in_place()
    }

    /// The extents of the last durable commit that hold an append which is not part of it.
    pub fn overgrown_extents(&self) -> Vec<Extent> {
        let durable = self.state.lock().journal.durable().clone();
        durable.directory().iter().filter(|page| !page.is_longest()).map(Page::extent).collect()
    }

    pub fn checkpoint(&self) -> Option<Extent> {
        self.state.lock().journal.checkpoint()
    }

    /// Runs `inspect` on the slots between commits. A draft has none yet.
    pub fn inspect_slots<T>(&self, inspect: impl FnOnce(Option<Slots>) -> Result<T>) -> Result<T> {
        let state = self.state.lock();
        let read = || Slots::read_as_writer(self.space.file(), true);
        inspect(state.draft.is_none().then(read).transpose()?)
    }

    /// Returns whether there are any.
    fn note_differences(
        &self,
        directory: &Directory,
        latest: &Commit,
        shrinker: &mut Shrinker,
    ) -> bool {
        let differences = directory.differences_from(latest.directory());
        for difference in &differences {
            if let Difference::Added(page) = difference {
                self.assert_own(page);
            }
        }
        shrinker.note(&differences);
        !differences.is_empty()
    }

    fn begin(&self) -> Result<()> {
        self.watch.require_unchanged(self.space.file())?;
        match self.has_begun.load(Ordering::Acquire) {
            true => Ok(()),
            false => self.begin_with(&mut self.state.lock().journal),
        }
    }

    fn begin_with(&self, journal: &mut Journal) -> Result<()> {
        if !self.has_begun.load(Ordering::Acquire) {
            journal.rewrite_slots()?;
            self.space.file().sync()?;
            // Whoever made the file may have been killed before its name was durable.
            self.space.file().sync_link_count()?;
            self.space.file().sync_folder()?;
            self.has_begun.store(true, Ordering::Release);
        }
        Ok(())
    }

    fn assert_own(&self, page: &Page) {
        assert!(std::ptr::eq(page.space(), &*self.space), "{page:?} belongs to another pager");
    }
}
