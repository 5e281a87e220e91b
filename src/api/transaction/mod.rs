//! A write transaction: how it starts and ends. The other files here have its writes.

// Rustdoc lists the methods of `Transaction` in the order of these groups.
mod entries;
mod paths;
mod update;

mod graph;
mod soups;

mod migrate;
mod savepoint;
mod undo;

mod changesets;
mod history;
mod rebase;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

pub use savepoint::{Savepoint, SavepointStack};
use smolsoup_storage::Durability;

use super::diff::Diff;
use super::shared::Shared;
use super::view::{Snapshot, View};
use crate::engine::Objects;
use crate::error::Result;
use crate::history::Changes;
use crate::pages::Packing;
use crate::query::State;
use crate::write::undo::PendingStep;
use crate::write::{Parts, Writing, sync};

/// A write transaction. It reads its own writes through [`View`], and dropping it aborts it.
///
/// A call that fails or panics changes nothing, so the transaction can go on. A store has one transaction at a
/// time, in all processes. It can be of any size: finished pages go to the file as it runs, unseen until the commit.
///
/// | to | see |
/// |---|---|
/// | write whole entries | [Adding, replacing and removing entries](#adding-replacing-and-removing-entries) |
/// | change part of one | [Changing one field](#changing-one-field-or-a-named-root), [Changing an object as a struct](#changing-an-object-as-a-struct) |
/// | store shared or large data | [Loose objects and blobs](#loose-objects-and-blobs) |
/// | make soups | [Soups and indexes](#soups-and-indexes), [Declaring and migrating soups](#declaring-and-migrating-soups) |
/// | take changes back | [Savepoints](#savepoints), [Undo and redo](#undo-and-redo), [Reverting a diff](#reverting-a-diff) |
/// | merge with another copy | [Changesets, conflicts and sync](#changesets-conflicts-and-sync) |
/// | end it | [Committing and aborting](#committing-and-aborting) |
/// | read | [`View`] |
///
/// ```
/// use smolsoup::{Store, value};
///
/// let store = Store::temporary()?;
/// let mut tx = store.write()?;
/// let people = tx.soup("people")?;
/// let ada = tx.add(people, &value!({"name": "Ada", "age": 36}))?;
/// tx.set(ada, "age", &37)?;
/// assert_eq!(tx.entry(ada)?.get("age").as_i64(), Some(37));
/// tx.commit()?;
/// # Ok::<(), smolsoup::Error>(())
/// ```
///
/// Any write may collect a page, so a value cannot be kept across one:
///
/// ```compile_fail,E0502
/// let store = smolsoup::Store::temporary()?;
/// let mut tx = store.write()?;
/// let motto = tx.root("motto")?.as_str();
/// tx.set_root("motto", "Something else")?;
/// println!("{motto:?}");
/// # Ok::<(), smolsoup::Error>(())
/// ```
///
/// A transaction stays on its thread:
///
/// ```compile_fail,E0277
/// let tx = smolsoup::Store::temporary()?.write()?;
/// std::thread::spawn(move || drop(tx));
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[must_use = "a transaction that is dropped is aborted"]
pub struct Transaction {
    view: View,
    parts: Parts,
    /// After those, so that the next writer finds this one's pages released and its ids reserved.
    right_to_write: smolsoup_storage::Transaction,
    store: Arc<Shared>,
    /// What it is to be recorded as when it commits.
    undo_step: Option<Box<PendingStep>>,
    /// Whether it is migrating the state of a shared log, and not the store's own.
    is_rebasing: bool,
}

/// # Committing and aborting
impl Transaction {
    pub(super) fn begin(store: &Arc<Shared>, patience: Option<Duration>) -> Result<Self> {
        let (right_to_write, base) = store.begin(patience)?;
        let view = View::new(base.state().fork());
        let parts = Parts::new(store.file().clone());
        let mut tx = Self {
            view,
            parts,
            right_to_write,
            store: store.clone(),
            undo_step: None,
            is_rebasing: false,
        };
        if !store.file().has_committed() {
            sync::note_opening(&mut tx.writing())?;
        }
        Ok(tx)
    }

    pub(super) fn shared(&self) -> &Shared {
        &self.store
    }

    /// Every write goes by this.
    #[inline]
    pub(super) fn writing(&mut self) -> Writing<'_> {
        self.parts.on(self.view.state_mut().parts_mut())
    }

    /// Makes the changes durable and visible, all at once. When it returns they survive a power cut.
    ///
    /// Threads that commit at about the same time share one sync.
    ///
    /// A page that it touched is collected if its tail is full or too much of it is dead, and now
    /// and then unreachable loose objects are too.
    ///
    /// # Errors
    /// If the file cannot be written, a reference was stored to an id that has not been given out, or a field with
    /// an `on_remove` rule was given a [dead link](crate::Error::DeadLink). The transaction is then aborted, and the
    /// store is as it was. It also fails if it started from another thread's commit that has failed.
    ///
    /// [`StorageError::Replaced`](crate::StorageError::Replaced) if the file was removed, or another
    /// was put in its place. The open store then has the changes, and no file does, so save it with
    /// [`Store::backup`](crate::Store::backup).
    pub fn commit(self) -> Result<()> {
        self.finish(Packing::AsNeeded, Durability::Durable).map(drop)
    }

    /// Like [`commit`](Self::commit), and gives just what this transaction has changed, to
    /// [revert](Self::revert) later.
    pub fn commit_with_diff(mut self) -> Result<Diff> {
        // Before the commit, so that an error still means that there was none.
        self.prepare_commit(Packing::AsNeeded)?;
        let before = Snapshot::new(State::of(Objects::clone(self.state().base())));
        let changes = Changes::between(before.state(), self.state())?;
        Ok(Diff::new(before, self.submit(Durability::Durable)?, changes))
    }

    /// Commits without waiting for the disk.
    ///
    /// This process sees the changes at once. They become durable, and visible to other processes,
    /// after [about a second](crate::OpenOptions::flush_delay). That happens sooner at a durable commit,
    /// a [`flush`](crate::Store::flush) or closing, or when another process wants to write. A crash before
    /// then loses them whole, and cannot damage the store.
    ///
    /// ```
    /// # let store = smolsoup::Store::temporary()?;
    /// for position in 0..100 {
    ///     let mut tx = store.write()?;
    ///     tx.set_root("scroll", &position)?;
    ///     tx.commit_deferred()?;
    /// }
    /// store.flush()?;
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn commit_deferred(self) -> Result<()> {
        self.finish(Packing::AsNeeded, Durability::Deferred).map(drop)
    }

    /// Like [`commit`](Self::commit), but collects every page that was touched, so that tests meet collected pages.
    #[doc(hidden)]
    pub fn commit_and_compact(self) -> Result<()> {
        self.finish(Packing::Always, Durability::Durable).map(drop)
    }

    /// Undoes everything, as dropping does. The ids that it has given out are never used again.
    pub fn abort(self) {}

    /// Like [`abort`](Self::abort), but leaves no gap in the ids: the next transaction gives them out again.
    ///
    /// A reference or a soup's handle from this transaction would then mean another object. So this is for a
    /// program that keeps none, such as a command that is about to end.
    pub fn abort_and_reuse_ids(mut self) {
        self.writing().engine().take_back_all_ids();
    }

    fn finish(mut self, packing: Packing, durability: Durability) -> Result<Snapshot> {
        self.prepare_commit(packing)?;
        self.submit(durability)
    }

    fn prepare_commit(&mut self, packing: Packing) -> Result<()> {
        let state = self.state();
        let checked = state.indexes().new_targets().require((state, state.indexes()), state.base());
        // If the file has been overwritten, its pages look damaged, and that is the cause to name.
        checked
            .and_then(|()| self.record_undo_step())
            .and_then(|()| self.writing().prepare_commit(packing))
            .map_err(|error| {
                self.store.pager().require_own_file().map_or_else(Into::into, |()| error)
            })
    }

    fn record_undo_step(&mut self) -> Result<()> {
        let Some(step) = self.undo_step.take() else { return Ok(()) };
        let before = Objects::clone(self.state().base());
        step.record(&mut self.writing(), &before)
    }

    fn submit(mut self, durability: Durability) -> Result<Snapshot> {
        self.view.state_mut().release_base();
        let writing = self.parts.on(self.view.state_mut().parts_mut());
        let (pending, objects) = writing.submit(&mut self.right_to_write, durability)?;
        let Self { store, mut parts, view, right_to_write, .. } = self;
        let committed = store.feed().note_submission(pending.clone(), objects);
        // The next transaction runs while this one waits for the disk, and may share its sync.
        drop((view, right_to_write));
        let outcome = pending.wait();
        store.feed().show_submitted_and(None)?;
        outcome?;
        store.file().note_commit();
        parts.note_success(committed.state());
        if durability == Durability::Durable {
            store.pager().require_in_place()?;
        }
        Ok(committed)
    }
}

impl Deref for Transaction {
    type Target = View;

    #[inline]
    fn deref(&self) -> &View {
        &self.view
    }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Transaction").field(&self.view).finish()
    }
}
