//! The store's side of sync, for code that carries a shared log. A program uses the `smolsoup-replica` crate instead.
//!
//! The log is a series of *patches*, which every device takes in the same order. The store knows nothing of where
//! they lie. It keeps a *note* for that, and changes the note in the same commit as its own state.
//!
//! 1. If the log has new patches, [`rebase`](SyncState::rebase) onto them.
//! 2. [`set_aside`](SyncState::set_aside) the store's own changes, and send what
//!    [`write_outgoing`](SyncState::write_outgoing) writes as the log's next patch.
//! 3. If that has got there, [`confirm`](SyncState::confirm) it. If another device was first, start again.

use std::fmt;
use std::io::{Read, Write};

use super::store::Store;
use super::transaction::Transaction;
use super::view::Snapshot;
use crate::engine::{Membership, Objects, SyncSnapshot};
use crate::error::{Error, Result};
use crate::write::apply::{Conflict, Winner};
use crate::write::sync;
pub use crate::write::sync::Overlap;

/// Does in a transaction what the program does when it starts: it declares its soups.
pub type Migrate<'m> = dyn FnMut(&mut Transaction) -> Result<()> + 'm;

/// What a log has that a store has not read yet.
pub struct Fetched<'f> {
    /// In order. They are read while the store's write lock is held, so they should be on this device by now.
    pub patches: &'f mut dyn Iterator<Item = Box<dyn Read + 'f>>,
    /// Whether the first is a [checkpoint](SyncState::write_checkpoint), or the log's first patch.
    pub starts_afresh: bool,
    /// Whether they can have some of the store's own changes. If so, they should end with the first patch that can,
    /// since a later one may take such a change back.
    pub overlap: Overlap,
    /// It is called if they are from before a step that the store has taken.
    pub migrate: Option<&'f mut Migrate<'f>>,
    /// Says which side wins each conflict in which either could.
    pub choose: &'f mut dyn FnMut(&Conflict) -> Winner,
}

/// Where a store stands with its log, at one commit.
///
/// Each call that writes is a commit of its own, and gives `None` if another thread or process has synced since this was read.
pub struct SyncState<'s> {
    store: &'s Store,
    snapshot: Snapshot,
    membership: Option<Membership>,
}

impl<'s> SyncState<'s> {
    /// Reads it from the latest commit.
    pub fn of(store: &'s Store) -> Result<Self> {
        let mut snapshot = store.latest()?;
        if snapshot.state().is_unnoted_copy() {
            store.begin()?.commit()?;
            snapshot = store.latest()?;
        }
        Ok(Self { store, membership: snapshot.state().ledger()?.sync, snapshot })
    }

    fn objects(&self) -> &Objects {
        self.snapshot.state()
    }

    /// The note that was last given. It stays after [`leave`](Self::leave).
    pub fn note(&self) -> Option<&[u8]> {
        self.membership.as_ref().map(|own| &own.note[..])
    }

    /// Whether the store has joined a log, and not left it.
    pub fn is_member(&self) -> bool {
        self.objects().is_synced()
    }

    /// Tells this file from its copies.
    pub fn file_id(&self) -> u32 {
        self.objects().tag().copy_id()
    }

    /// Whether the note was written by the file that this one is a copy of.
    pub fn is_copy(&self) -> bool {
        self.membership.as_ref().is_some_and(|own| own.is_copy)
    }

    /// Whether it had changes that were not synced when it was copied.
    pub fn inherits_changes(&self) -> bool {
        self.membership.as_ref().is_some_and(|own| own.inherits_changes)
    }

    /// The [ids](Self::file_id) of the files in between, if it is a copy of a copy and may have inherited changes from those too.
    pub fn copied_through(&self) -> &[u32] {
        self.membership.as_ref().map_or(&[], |own| &own.copied_through)
    }

    /// Whether anything has been written since the store last synced. It may be nothing that has to be sent.
    pub fn has_changes(&self) -> Result<bool> {
        sync::has_changes(self.objects())
    }

    /// Makes all the changes so far outgoing, and says whether there are any. `note` is told the same.
    pub fn set_aside(&self, note: impl FnOnce(bool) -> Vec<u8>) -> Result<Option<bool>> {
        self.commit(|tx| sync::set_aside(&mut tx.writing(), note))
    }

    /// Writes the patch of the outgoing changes. It has the same changes each time.
    pub fn write_outgoing(&self, mut output: impl Write) -> Result<()> {
        let states = [&self.kept(SyncSnapshot::Synced)?, &self.kept(SyncSnapshot::Outgoing)?];
        sync::write_patch(states, self.objects(), &mut output).map(drop)
    }

    /// Writes one patch that leads from nothing to what the log had when the store last read it.
    pub fn write_checkpoint(&self, mut output: impl Write) -> Result<()> {
        let states = [&Objects::empty(self.objects().tag()), &self.kept(SyncSnapshot::Synced)?];
        sync::write_patch(states, self.objects(), &mut output).map(drop)
    }

    fn kept(&self, which: SyncSnapshot) -> Result<Objects> {
        self.objects().snapshot(which.name())
    }

    /// Says that the outgoing changes are the log's next patch.
    pub fn confirm(&self, note: Vec<u8>) -> Result<Option<()>> {
        self.commit(|tx| sync::confirm(&mut tx.writing(), note))
    }

    /// Takes in other devices' patches, and merges the store's own changes on top of them, outgoing or not. Gives the
    /// new conflicts.
    ///
    /// # Errors
    /// [`Error::UpgradeNeeded`] if the log has newer structs, and [`Error::CannotSync`] if it has another history.
    pub fn rebase(&self, fetched: Fetched<'_>, note: Vec<u8>) -> Result<Option<Vec<Conflict>>> {
        self.commit(|tx| tx.rebase(fetched, note))
    }

    /// Drops the states that the store keeps for sync. All its data stays.
    pub fn leave(&self) -> Result<Option<()>> {
        self.commit(|tx| sync::leave(&mut tx.writing()))
    }

    fn commit<T>(&self, work: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<Option<T>> {
        let mut tx = self.store.begin()?;
        if tx.state().ledger()?.sync != self.membership
            || tx.state().is_synced() != self.is_member()
        {
            return Ok(None);
        }
        match work(&mut tx) {
            Ok(done) => tx.commit().map(|()| Some(done)),
            // A device may be told this every few seconds, and no reference has got out.
            Err(error @ Error::UpgradeNeeded { .. }) => {
                tx.abort_and_reuse_ids();
                Err(error)
            }
            Err(error) => Err(error),
        }
    }
}

impl fmt::Debug for SyncState<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SyncState").field(&self.snapshot).finish()
    }
}
