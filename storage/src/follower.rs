//! A reader that follows the commits of a writer in another process.
//!
//! The writer reuses an extent only after the slots have moved on from the commits that refer to
//! it, and only if it is not pinned. So a commit is safe to read if its extents were pinned before
//! a moment at which the slots named it.

use std::sync::Arc;

use crate::format::header::Header;
use crate::recovery::{self, Listing};
use crate::slots::{Slots, Verdict};
use crate::space::{FileSpace, Hold};
use crate::{Commit, CommitNumber, Directory, Error, Extent, Result, inspect};

/// How often to chase a busy writer's new extents before pinning the whole file for a moment.
const CHASES: usize = 3;

#[derive(Default)]
pub(crate) struct Follower {
    /// What `commit` was loaded from.
    slots: Option<Slots>,
    commit: Arc<Commit>,
    checkpoint: Option<Extent>,
    dropped: Option<CommitNumber>,
    has_seen_a_change: bool,
    /// Where the commit's last page ends.
    needed_bytes: u64,
}

impl Follower {
    pub fn latest(&mut self, space: &Arc<FileSpace>) -> Result<Arc<Commit>> {
        let file = space.file();
        file.require_own_process()?;
        let overwritten = || Error::Overwritten { path: file.path().into() };
        let is_unchanged =
            self.slots.as_ref().map(|slots| slots.are_unchanged(file).unwrap_or(false));
        if is_unchanged != Some(true) {
            let own_header = |header: Header| {
                (header.store_id, header.birth) == (space.header().store_id, space.header().birth)
            };
            if is_unchanged.is_some() && !inspect::read_header(file).is_ok_and(own_header) {
                return Err(overwritten());
            }
            // The first writer may have moved the file, on an overlay file system.
            let mut previous = self.commit.directory().clone();
            if is_unchanged.is_some() && !self.has_seen_a_change {
                space.map_afresh();
                previous = Directory::default();
            }
            let hold = space.hold_pins();
            let mut next = match Self::chase(space, &hold, &previous)? {
                Some(next) => next,
                None => Self::recover(space, &hold, &previous)?,
            };
            if next.commit.number() < self.commit.number() {
                return Err(overwritten());
            }
            next.has_seen_a_change = is_unchanged.is_some();
            // Sealing changes the slots but not the commit.
            if next.commit.number() == self.commit.number()
                && next.commit.directory().differences_from(self.commit.directory()).is_empty()
            {
                next.commit = self.commit.clone();
            }
            next.needed_bytes =
                next.commit.directory().iter().map(|page| page.extent().end()).max().unwrap_or(0);
            *self = next;
        } else if file.len()? < self.needed_bytes {
            return Err(overwritten());
        }
        Ok(self.commit.clone())
    }

    pub fn checkpoint(&self) -> Option<Extent> {
        self.checkpoint
    }

    pub fn dropped(&self) -> Option<CommitNumber> {
        self.dropped
    }

    /// The usual way, which pins no more than it needs. Gives up on anything unusual.
    fn chase(space: &Arc<FileSpace>, hold: &Hold, previous: &Directory) -> Result<Option<Self>> {
        let file = space.file();
        for _ in 0..CHASES {
            let slots = Slots::read_as_reader(file)?;
            let (Verdict::Sealed(found) | Verdict::Durable { found, lost_successor: None }) =
                slots.verdict(file)?
            else {
                break;
            };
            // This fails if the writer has just reused the checkpoint. Real damage is found again.
            let Ok(listing) = Listing::read(file, &found.record) else {
                continue;
            };
            let pinned_more = hold.pin(listing.extents().map(|extent| extent.range()).collect())?;
            if !pinned_more || slots.are_unchanged(file)? {
                let commit = listing.into_commit(space, found.record.number, previous)?;
                let checkpoint = found.record.checkpoint_extent();
                return Ok(Some(Self {
                    slots: Some(slots),
                    commit,
                    checkpoint,
                    ..Self::default()
                }));
            }
        }
        Ok(None)
    }

    fn recover(space: &Arc<FileSpace>, hold: &Hold, previous: &Directory) -> Result<Self> {
        hold.pin_everything()?;
        loop {
            let slots = Slots::read_as_reader(space.file())?;
            let recovered = recovery::recover(space, &slots, previous);
            // A writer that started meanwhile may have erased the record and reused its tails.
            if slots.writer_is_live() || slots.are_unchanged(space.file())? {
                let recovery::Recovered { found, commit, dropped, .. } = recovered?;
                let checkpoint = found.record.checkpoint_extent();
                return Ok(Self {
                    slots: Some(slots),
                    commit,
                    checkpoint,
                    dropped,
                    ..Self::default()
                });
            }
        }
    }
}
