//! Learning cheaply that some process has committed.

use std::sync::Arc;
use std::time::Duration;

use crate::format::slot::NUMBER_AT;
use crate::mapping::MappedSlots;
use crate::slots::Side;
use crate::space::FileSpace;
use crate::{CommitNumber, Result, platform};

/// A writer may be killed before it wakes anyone.
const LONGEST_SLEEP: Duration = Duration::from_millis(250);
/// How often to look, where nobody can wake a sleeper.
const POLL_INTERVAL: Duration = Duration::from_millis(3);

/// A hint that [`Pager::latest`](crate::Pager::latest) may have changed.
pub struct CommitSignal {
    slots: MappedSlots,
    space: Arc<FileSpace>,
}

/// What the slots showed when [`CommitSignal::wait`] last returned.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Seen([[u8; 4]; 2]);

impl CommitSignal {
    pub(crate) fn new(space: &Arc<FileSpace>) -> Result<Self> {
        let slots = space.file().map(MappedSlots::new)?;
        Ok(Self { slots, space: space.clone() })
    }

    /// Whether a commit after `number` has been finished. It makes no system call.
    #[inline]
    pub fn shows_commit_after(&self, number: CommitNumber) -> bool {
        Side::BOTH
            .into_iter()
            .all(|side| self.slots.number_at(side.offset() + NUMBER_AT) > number.0)
    }

    /// Sleeps until the slots are no longer as they were `seen`, or for a quarter of a second at most.
    pub fn wait(&self, seen: &mut Seen) {
        // The seal goes to the slot that is behind.
        let [first, second] = seen.0.map(u32::from_le_bytes);
        let side = if second < first { Side::Second } else { Side::First };
        let offset = side.offset() + NUMBER_AT;
        let expected = u32::from_ne_bytes(seen.0[side as usize]);
        if self.look() == *seen
            && !platform::wait_at(self.slots.map(), offset as usize, expected, LONGEST_SLEEP)
            && self.look() == *seen
        {
            std::thread::sleep(POLL_INTERVAL);
        }
        *seen = self.look();
    }

    /// Sleeps until anyone [wakes](Self::wake) the sleepers, or for `longest`.
    pub(crate) fn pause(&self, longest: Duration) {
        let offset = Side::First.offset() + NUMBER_AT;
        let expected = u32::from_ne_bytes(self.look().0[0]);
        if !platform::wait_at(self.slots.map(), offset as usize, expected, longest) {
            std::thread::sleep(longest.min(POLL_INTERVAL / 4));
        }
    }

    /// Ends every wait that is under way, in any process.
    pub fn wake(&self) {
        for side in Side::BOTH {
            platform::wake_at(self.slots.map(), (side.offset() + NUMBER_AT) as usize);
        }
    }

    /// Not through the mapping, which would kill an idle program whose file has been emptied.
    fn look(&self) -> Seen {
        Seen(Side::BOTH.map(|side| {
            let mut word = [0; 4];
            _ = self.space.file().read_into(side.offset() + NUMBER_AT, &mut word);
            word
        }))
    }
}
