//! From the slots to a commit. Nothing here writes, so readers and writers share it.

use std::sync::Arc;

use crate::recorded::Recorded;
use crate::slots::{Found, Side, Slots, Verdict};
use crate::space::Hold;
use crate::{CommitNumber, Page, Result};

/// The commit that counts.
#[derive(Clone, Default)]
pub(crate) struct Recovered {
    pub recorded: Arc<Recorded>,
    pub sealing: Sealing,
    /// A later commit that did not reach the disk whole.
    pub dropped: Option<CommitNumber>,
}

/// How far the slots show that a record is on the disk.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Sealing {
    /// It has been synced in this slot, and the other has the seal.
    Sealed(Side),
    /// Both slots have it, and neither says what the disk has.
    #[default]
    Equal,
    /// Only this slot has it.
    Unsealed(Side),
}

/// Decides which commit counts, and loads it. Pages of `previous` keep what was verified of them.
pub(crate) fn recover(hold: &Hold, slots: &Slots, previous: &Recorded) -> Result<Recovered> {
    let load =
        |Found { side, record, stored }, sealing: fn(Side) -> Sealing, dropped| -> Result<_> {
            Ok(Recovered {
                recorded: previous.followed_by(hold, record, stored)?.into(),
                sealing: sealing(side),
                dropped,
            })
        };
    match slots.verdict(hold.space().file())? {
        Verdict::Sealed(found) => load(found, Sealing::Sealed, None),
        Verdict::Equal(found) => load(found, |_| Sealing::Equal, None),
        Verdict::Durable { found, lost_successor } => {
            load(found, Sealing::Unsealed, lost_successor)
        }
        Verdict::Unsealed { newer, older } => {
            let number = newer.record.number;
            match load(newer, Sealing::Unsealed, None) {
                Ok(newer) if newer.reached_the_file() => return Ok(newer),
                Err(error) if !error.is_damage() => return Err(error),
                _ => {}
            }
            load(older, Sealing::Unsealed, Some(number))
        }
    }
}

impl Recovered {
    /// The pages that shared the record's sync, each with the body offset where that began.
    pub fn unsynced_pages(&self) -> impl Iterator<Item = (&Page, usize)> {
        self.recorded.commit().directory().iter().filter_map(|page| {
            let mut unsynced = self.recorded.record().unsynced.iter();
            let found = unsynced.find(|unsynced| unsynced.extent_start == page.extent().start())?;
            Some((page, page.stored_len().min(found.body_offset as usize)))
        })
    }

    fn reached_the_file(&self) -> bool {
        self.unsynced_pages().all(|(page, body_offset)| page.damage_from(body_offset).is_empty())
    }
}
