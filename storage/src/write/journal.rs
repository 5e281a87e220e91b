//! The commit protocol: the order of records, syncs and seals.
//!
//! One slot always holds the last durable record on disk, and is left alone until a sync has put a
//! later one in the other. Whatever a slot may name, on disk or in the page cache, stays leased.

use std::sync::Arc;

use super::recorded::Recorded;
use super::slot_watch::SlotWatch;
use crate::format::slot;
use crate::recovery::{self, Recovered};
use crate::slots::Side;
use crate::space::FileSpace;
use crate::{Commit, Extent, Result};

pub(super) struct Journal {
    space: Arc<FileSpace>,
    watch: Arc<SlotWatch>,
    durable: Recorded,
    /// The slot that is known to hold `durable` on disk.
    side: Side,
    seal: Seal,
    /// What the other slot may still name, because a write to it failed.
    in_doubt: Vec<Recorded>,
}

/// How far the other slot is from holding a copy of the last durable record.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Seal {
    Owed,
    Written,
    Synced,
}

impl Journal {
    pub fn empty(space: &Arc<FileSpace>) -> Result<Self> {
        Self::new(space, Recorded::default(), Side::First)
    }

    /// Carries on from what recovery found. If that is not sealed, makes it durable and seals it.
    pub fn resume(space: &Arc<FileSpace>, recovered: Recovered) -> Result<Self> {
        if !recovered.is_sealed {
            rewrite_unsynced(space, &recovered)?;
        }
        let Recovered { found, commit, is_sealed, .. } = recovered;
        let journal = Self::new(space, Recorded::found(space, commit, found.record), found.side)?;
        if !is_sealed {
            for side in [journal.side, journal.side.other()] {
                journal.rewrite_slot(side)?;
                space.file().sync()?;
            }
        }
        Ok(journal)
    }

    fn new(space: &Arc<FileSpace>, durable: Recorded, side: Side) -> Result<Self> {
        let watch = Arc::new(SlotWatch::new(space.file())?);
        Ok(Self {
            space: space.clone(),
            watch,
            durable,
            side,
            seal: Seal::Synced,
            in_doubt: Vec::new(),
        })
    }

    pub fn watch(&self) -> &Arc<SlotWatch> {
        &self.watch
    }

    pub fn durable(&self) -> &Arc<Commit> {
        &self.durable.commit
    }

    pub fn checkpoint(&self) -> Option<Extent> {
        self.durable.record.checkpoint_extent()
    }

    pub fn make_durable(&mut self, commit: &Arc<Commit>, move_checkpoint: bool) -> Result<()> {
        if Arc::ptr_eq(commit, self.durable()) {
            return self.write_owed_seal();
        }
        let (next, is_small) = self.durable.successor(&self.space, commit, move_checkpoint)?;
        if !is_small {
            self.space.file().sync()?;
        }
        self.seal = Seal::Owed;
        if let Err(error) = self.write_and_sync(&next) {
            self.in_doubt.push(next);
            let _ = self.write_owed_seal();
            return Err(error);
        }
        self.in_doubt.clear();
        self.side = self.side.other();
        let replaced = std::mem::replace(&mut self.durable, next);
        // The commit stands without its seal, but until then readers take the one before.
        if self.write_owed_seal().is_err() {
            self.in_doubt.push(replaced);
        }
        Ok(())
    }

    fn write_and_sync(&self, next: &Recorded) -> Result<()> {
        let side = self.side.other();
        self.write_slot(side, &slot::encode(&next.encoded))?;
        // A commit that is reported as failed should not turn up after reopening.
        self.space.file().sync_or_undo(|| {
            self.watch.give_up();
            (side.offset(), slot::encode(&self.durable.encoded))
        })
    }

    fn write_slot(&self, side: Side, bytes: &[u8]) -> Result<()> {
        let file = self.space.file();
        self.watch.write(file, || file.write(side.offset(), bytes))
    }

    fn write_owed_seal(&mut self) -> Result<()> {
        if self.seal == Seal::Owed {
            self.write_slot(self.side.other(), &slot::encode(&self.durable.encoded))?;
            self.seal = Seal::Written;
        }
        Ok(())
    }

    pub fn sync_seal(&mut self) -> Result<()> {
        self.write_owed_seal()?;
        if self.seal == Seal::Written {
            self.space.file().sync()?;
            self.seal = Seal::Synced;
        }
        Ok(())
    }

    /// Puts `commit` in both slots of a file that nobody can find yet, so that order is no matter.
    pub fn record_unpublished(&mut self, commit: &Arc<Commit>) -> Result<()> {
        (self.durable, _) = self.durable.successor(&self.space, commit, false)?;
        self.rewrite_slots()
    }

    /// Equal slots in the page cache may be unequal on disk, and after a failed sync the kernel no
    /// longer knows it. Writing them again makes the next sync cover both.
    pub fn rewrite_slots(&self) -> Result<()> {
        Side::BOTH.into_iter().try_for_each(|side| self.rewrite_slot(side))
    }

    fn rewrite_slot(&self, side: Side) -> Result<()> {
        self.write_slot(side, &slot::encode_whole(&self.durable.encoded))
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
    match recovered.found.record.checkpoint {
        Some(at) => file.write(at.start, &recovery::read_checkpoint(file, at)?),
        None => Ok(()),
    }
}
