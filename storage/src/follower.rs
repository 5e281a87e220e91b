//! Following the commits of other processes.
//!
//! A writer reuses an extent only after the slots have moved on from the commits that refer to
//! it, and only if it is not pinned. So a commit is safe to read if its extents were pinned before
//! a moment at which the slots named it.

use std::sync::Arc;

use crate::format::header::Header;
use crate::recorded::Recorded;
use crate::recovery::{self, Recovered, Sealing};
use crate::slots::Slots;
use crate::space::{FileSpace, Hold};
use crate::{Commit, CommitNumber, Error, Result, inspect};

/// How often to chase a busy writer's new extents before pinning the whole file for a moment.
const CHASES: usize = 3;

#[derive(Default)]
pub(crate) struct Follower {
    /// What `recovered` was loaded from.
    slots: Option<Slots>,
    recovered: Recovered,
    /// Whether the mappings are known to show the file that writers write to.
    has_fresh_mappings: bool,
    /// The last commit that recovery has had to drop, or may have.
    dropped: Option<CommitNumber>,
}

impl Follower {
    /// For a process that has opened the file for writing.
    pub fn of_writer() -> Self {
        Self { has_fresh_mappings: true, ..Self::default() }
    }

    pub fn latest(&mut self, space: &Arc<FileSpace>) -> Result<Arc<Commit>> {
        if !self.is_current(space)? {
            let mut previous = self.recovered.recorded.clone();
            // The first writer may have moved the file, on an overlay file system.
            if self.slots.is_some() && !self.has_fresh_mappings {
                space.forget_mappings();
                previous = Arc::default();
            }
            let hold = space.hold_pins();
            let had_slots = self.slots.is_some();
            let (slots, recovered) = match Self::chase(&hold, &previous)? {
                Some(found) => found,
                None => Self::recover(&hold, &previous)?,
            };
            self.move_on(space, slots, recovered)?;
            self.has_fresh_mappings |= had_slots;
        } else if space.is_cut_short()? {
            return Err(overwritten(space));
        }
        Ok(self.recovered.recorded.commit().clone())
    }

    /// Catches up while this process has the write lock, so that the slots keep still.
    pub fn catch_up_under_write_lock(&mut self, space: &Arc<FileSpace>) -> Result<&Recovered> {
        if !self.is_current(space)? || matches!(self.recovered.sealing, Sealing::Unsealed(_)) {
            let hold = space.hold_pins();
            let slots = Slots::read_as_writer(space.file(), false)?;
            let recovered = recovery::recover(&hold, &slots, &self.recovered.recorded)?;
            self.move_on(space, slots, recovered)?;
        }
        Ok(&self.recovered)
    }

    /// Lets go of the commit under the write lock, while the writer has later ones.
    pub fn forget(&mut self) {
        (self.slots, self.recovered) = Default::default();
    }

    /// Goes on from this process's own last commit, before it releases the write lock. `slots` are as it left them.
    pub fn resume(&mut self, slots: Slots, recovered: Recovered) {
        self.slots = Some(slots);
        self.recovered = recovered;
    }

    pub fn recovered(&self) -> &Recovered {
        &self.recovered
    }

    pub fn dropped(&self) -> Option<CommitNumber> {
        self.dropped
    }

    /// Whether all that any slot may name, on disk too, is leased here or pinned by a writer.
    pub fn knows_all_in_use(&self, space: &FileSpace) -> Result<bool> {
        let now = Slots::read_as_reader(space.file())?;
        Ok(self.slots.as_ref().is_some_and(|slots| slots.have_bytes_of(&now))
            && (matches!(self.recovered.sealing, Sealing::Sealed(_)) || now.has_commit_in_flight()))
    }

    /// Lists what is wrong with the header, the slots and the directory.
    pub fn check(&mut self, space: &Arc<FileSpace>) -> Result<Vec<String>> {
        let hold = space.hold_pins();
        hold.pin_everything()?;
        let slots = Slots::read_as_reader(space.file())?;
        inspect::check(space.file(), Some(&slots), slots.writer_is_live())
    }

    /// Whether the slots still mean the commit that was loaded. It refuses a file that now holds another store,
    /// or another copy of this one.
    fn is_current(&self, space: &FileSpace) -> Result<bool> {
        let file = space.file();
        file.require_own_process()?;
        let is_own = |header: Header| {
            (header.store_id, header.birth) == (space.header().store_id, space.header().birth)
        };
        match &self.slots {
            Some(slots) if slots.are_unchanged(file).unwrap_or(false) => {
                // A commit that was in flight counts once its writer lets go, even with no seal.
                let was_in_flight = slots.writer_is_live()
                    && matches!(self.recovered.sealing, Sealing::Unsealed(_));
                Ok(!was_in_flight || file.locks().another_writer_has_recovered()?)
            }
            Some(_) if !inspect::read_header(file).is_ok_and(is_own) => Err(overwritten(space)),
            _ => space.epoch().require_same(file).map(|()| false),
        }
    }

    fn move_on(&mut self, space: &FileSpace, slots: Slots, recovered: Recovered) -> Result<()> {
        if recovered.recorded.record().number < self.recovered.recorded.record().number {
            return Err(overwritten(space));
        }
        self.dropped = recovered.dropped.or(self.dropped);
        self.resume(slots, recovered);
        Ok(())
    }

    /// The usual way, which pins no more than it needs. Gives up on anything unusual.
    fn chase(hold: &Hold, previous: &Recorded) -> Result<Option<(Slots, Recovered)>> {
        let file = hold.space().file();
        for _ in 0..CHASES {
            let slots = Slots::read_as_reader(file)?;
            if !slots.verdict(file).is_ok_and(|verdict| verdict.is_plain()) {
                break;
            }
            // This fails if a writer has just reused the checkpoint. Real damage is found again.
            let Ok(recovered) = recovery::recover(hold, &slots, previous) else { continue };
            if slots.are_unchanged(file)? {
                return Ok(Some((slots, recovered)));
            }
        }
        Ok(None)
    }

    fn recover(hold: &Hold, previous: &Recorded) -> Result<(Slots, Recovered)> {
        let file = hold.space().file();
        hold.pin_everything()?;
        loop {
            let slots = Slots::read_as_reader(file)?;
            let is_plain = slots.verdict(file).is_ok_and(|verdict| verdict.is_plain());
            let recovered = recovery::recover(hold, &slots, previous);
            // A writer that started meanwhile may have erased the record and reused its tails.
            if is_plain || slots.are_unchanged(file)? {
                return Ok((slots, recovered?));
            }
        }
    }
}

fn overwritten(space: &FileSpace) -> Error {
    Error::Overwritten { path: space.file().path().into() }
}
