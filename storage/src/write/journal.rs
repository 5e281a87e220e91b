//! The commit protocol: the order of records, syncs and seals.
//!
//! One slot always holds the last durable record on disk, and is left alone until a sync has put a
//! later one in the other. Whatever a slot may name, on disk or in the page cache, stays leased.

use std::sync::Arc;

use super::slot_watch::SlotWatch;
use super::successor::successor;
use crate::format::slot::{self, Mark};
use crate::listing::read_checkpoint;
use crate::recorded::Recorded;
use crate::recovery::{Recovered, Sealing};
use crate::slots::Side;
use crate::space::FileSpace;
use crate::{Commit, Extent, Result};

/// It lasts as long as the write lock is held.
pub(super) struct Journal {
    space: Arc<FileSpace>,
    watch: Arc<SlotWatch>,
    durable: Arc<Recorded>,
    /// The slot that is known to hold `durable` on disk.
    side: Side,
    seal: Seal,
    /// No seal may say that all is well while the disk may hold a record that has failed.
    mark: Mark,
    /// What the other slot may still name, because a write to it failed.
    in_doubt: Vec<Arc<Recorded>>,
}

/// How far the other slot is from holding a copy of the last durable record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Seal {
    Owed,
    Written,
    Synced,
}

impl Journal {
    /// Carries on from what recovery found. If that is not sealed, makes it durable and seals it.
    pub fn resume(
        space: &Arc<FileSpace>,
        watch: &Arc<SlotWatch>,
        recovered: &Recovered,
    ) -> Result<Self> {
        watch.start(space.file())?;
        let (side, mark) = match recovered.sealing {
            Sealing::Sealed(side) => (side, Mark::Seal),
            Sealing::Unsealed(side) => (side, Mark::None),
            Sealing::Equal => (Side::First, Mark::None),
        };
        let space = space.clone();
        let watch = watch.clone();
        let durable = recovered.recorded.clone();
        let journal =
            Self { space, watch, durable, side, seal: Seal::Synced, mark, in_doubt: Vec::new() };
        if let Sealing::Unsealed(_) = recovered.sealing {
            rewrite_unsynced(&journal.space, recovered)?;
            for side in [side, side.other()] {
                journal.rewrite_slot(side, Mark::None)?;
                journal.space.file().sync()?;
            }
        }
        Ok(journal)
    }

    /// What the next holder of the write lock is to find.
    pub fn outcome(&self) -> Recovered {
        let sealing = match (self.seal, self.mark) {
            (Seal::Owed, _) => Sealing::Unsealed(self.side),
            (_, Mark::Seal) => Sealing::Sealed(self.side),
            (_, Mark::None) => Sealing::Equal,
        };
        Recovered { recorded: self.durable.clone(), sealing, dropped: None }
    }

    pub fn durable(&self) -> &Arc<Commit> {
        self.durable.commit()
    }

    pub fn checkpoint(&self) -> Option<Extent> {
        self.durable.record().checkpoint_extent()
    }

    pub fn seal(&self) -> Seal {
        self.seal
    }

    pub fn make_durable(&mut self, commit: &Arc<Commit>, move_checkpoint: bool) -> Result<()> {
        if Arc::ptr_eq(commit, self.durable()) {
            return self.write_owed_seal();
        }
        // Readers could not tell a record in flight from the last commit, while that has no seal.
        if self.mark == Mark::Seal {
            self.write_owed_seal()?;
        }
        let (next, is_small) = successor(&self.durable, &self.space, commit, move_checkpoint)?;
        if !is_small {
            self.space.file().sync()?;
        }
        self.seal = Seal::Owed;
        self.mark = Mark::None;
        if let Err(error) = self.write_and_sync(&next) {
            self.in_doubt.push(next.into());
            let _ = self.write_owed_seal();
            return Err(error);
        }
        self.in_doubt.clear();
        self.side = self.side.other();
        self.mark = Mark::Seal;
        let replaced = std::mem::replace(&mut self.durable, next.into());
        if self.write_other_slot().is_err() {
            // The commit stands without its seal, so readers must not take it for one that is in flight.
            let _ = self.space.file().locks().withdraw_recovered();
            self.in_doubt.push(replaced);
        }
        Ok(())
    }

    fn write_and_sync(&self, next: &Recorded) -> Result<()> {
        let side = self.side.other();
        self.write_slot(side, &slot::encode(next.stored(), Mark::None))?;
        // A commit that is reported as failed should not appear after reopening.
        self.space.file().sync_or_undo(|| {
            self.watch.give_up();
            (side.offset(), slot::encode(self.durable.stored(), Mark::None))
        })
    }

    fn write_slot(&self, side: Side, bytes: &[u8]) -> Result<()> {
        self.watch.write(self.space.file(), side, bytes)
    }

    fn write_owed_seal(&mut self) -> Result<()> {
        if self.seal != Seal::Owed {
            return Ok(());
        }
        self.write_other_slot()?;
        self.space.file().locks().announce_recovered().inspect_err(|_| self.seal = Seal::Owed)
    }

    fn write_other_slot(&mut self) -> Result<()> {
        self.write_slot(self.side.other(), &slot::encode(self.durable.stored(), self.mark))?;
        self.seal = Seal::Written;
        Ok(())
    }

    /// Puts `commit` in both slots of a file that nobody can find yet, so that order is no matter.
    pub fn record_unpublished(&mut self, commit: &Arc<Commit>) -> Result<()> {
        self.durable = successor(&self.durable, &self.space, commit, false)?.0.into();
        self.mark = Mark::Seal;
        self.rewrite_slot(self.side, Mark::None)?;
        self.rewrite_slot(self.side.other(), Mark::Seal)
    }

    /// Equal slots in the page cache may be unequal on disk, and after a failed sync the kernel no
    /// longer knows it. So this writes both again, and syncs them.
    pub fn settle(&mut self) -> Result<()> {
        self.mark = Mark::None;
        for side in Side::BOTH {
            self.rewrite_slot(side, Mark::None)?;
        }
        self.space.file().sync()?;
        self.write_slot(self.side.other(), &slot::encode(self.durable.stored(), Mark::Seal))?;
        self.mark = Mark::Seal;
        Ok(())
    }

    fn rewrite_slot(&self, side: Side, mark: Mark) -> Result<()> {
        self.write_slot(
            side,
            &slot::encode_whole(self.durable.stored(), mark, self.space.header().is_encrypted),
        )
    }
}

/// Writes again what shared an unsealed record's sync: it may be in the page cache alone.
fn rewrite_unsynced(space: &FileSpace, recovered: &Recovered) -> Result<()> {
    let file = space.file();
    for (page, body_offset) in recovered.unsynced_pages() {
        let start = match body_offset {
            0 => page.extent().start(),
            _ => page.entry().body_start() + body_offset as u64,
        };
        file.write(start, &file.read(start, (page.entry().body_end() - start) as usize)?)?;
    }
    match recovered.recorded.record().checkpoint {
        Some(at) => file.write(at.start, &read_checkpoint(file, at)?),
        None => Ok(()),
    }
}
