//! Telling whether the log has had the changes of some earlier state of a file.
//!
//! A file that is overwritten with its own earlier bytes goes on from there, so its history forks. An entry from a
//! copy's original therefore need not follow from the state that was copied.
//!
//! ```text
//! synced --- a --+-- b --> sent          the log has had a and b
//!                '-- c --> copied        after the file was put back; the copy alone may have c
//! ```
//!
//! A fork needs the file to be opened again, and each *opening* has an origin of its own. So within one opening the
//! commits form a line, and an origin with a commit number names a state. Each state lists the openings whose changes
//! it has had, as a vector clock does, and a patch carries what it adds to the list.
//!
//! The list may lack an opening, which only makes a copy more careful. It must never claim too late a commit.

use std::io::{Read, Write};

use crate::engine::{OPENINGS, Objects};
use crate::error::{Error, Result};
use crate::model::OwnedValue;
use crate::write::Writing;

/// The oldest are forgotten beyond this, since the list is written whole with each sync that has news.
const MAX_OPENINGS: usize = 512;
const OPENING_BYTES: usize = 16;

const LIST_KEY: &str = "list";
/// The origin of the opening that has last been ended.
const ENDED_KEY: &str = "ended";

/// The changes of one opening, up to a commit.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Opening {
    origin: u64,
    last_commit: u64,
}

/// Oldest first, and each origin once.
#[derive(Default)]
pub(super) struct Openings(Vec<Opening>);

impl Openings {
    pub(super) fn of(state: &Objects) -> Result<Self> {
        Ok(Self::from_bytes(state.value(OPENINGS)?.get(LIST_KEY).as_bytes().unwrap_or_default()))
    }

    /// Those that the second state has had more of than the first.
    pub(super) fn between([old, new]: [&Objects; 2]) -> Result<Self> {
        let old = Self::of(old)?;
        let mut new = Self::of(new)?;
        new.0.retain(|&opening| !old.includes(opening));
        Ok(new)
    }

    /// Whether these have had all the changes of `state`, whose opening has been [ended](end_opening).
    pub(super) fn descend_from(&self, state: &Objects) -> Result<bool> {
        let origin = state.ledger()?.origin;
        let last = Self::of(state)?.0.into_iter().find(|own| Some(own.origin) == origin);
        Ok(last.is_some_and(|last| self.includes(last)))
    }

    fn includes(&self, opening: Opening) -> bool {
        let is_as_late = |own: &Opening| own.last_commit >= opening.last_commit;
        self.0.iter().find(|own| own.origin == opening.origin).is_some_and(is_as_late)
    }

    pub(super) fn merge(&mut self, later: &Self) {
        for &opening in &later.0 {
            if !self.includes(opening) {
                self.0.retain(|own| own.origin != opening.origin);
                self.0.push(opening);
            }
        }
        self.0.drain(..self.0.len().saturating_sub(MAX_OPENINGS));
    }

    /// Makes this the store's list.
    pub(super) fn keep(&self, writing: &mut Writing<'_>) -> Result<()> {
        writing.set_in_ledger(OPENINGS, LIST_KEY, &OwnedValue::Blob(self.to_bytes()))
    }

    /// Writes the start of a patch.
    pub(super) fn write(&self, out: &mut dyn Write) -> Result<()> {
        out.write_all(&(self.0.len() as u16).to_le_bytes())?;
        Ok(out.write_all(&self.to_bytes())?)
    }

    /// Reads the start of a patch.
    pub(super) fn read(input: &mut dyn Read) -> Result<Self> {
        let mut count = [0; 2];
        input.read_exact(&mut count)?;
        let count = usize::from(u16::from_le_bytes(count));
        if count > MAX_OPENINGS {
            return Err(Error::cannot_apply("it is not an entry of a shared log"));
        }
        let mut bytes = vec![0; count * OPENING_BYTES];
        input.read_exact(&mut bytes)?;
        Ok(Self::from_bytes(&bytes))
    }

    fn to_bytes(&self) -> Vec<u8> {
        let numbers = self.0.iter().flat_map(|own| [own.origin, own.last_commit]);
        numbers.flat_map(u64::to_le_bytes).collect()
    }

    fn from_bytes(bytes: &[u8]) -> Self {
        let (numbers, _) = bytes.as_chunks::<8>();
        let (pairs, _) = numbers.as_chunks::<2>();
        let opening = |&[origin, last_commit]: &[[u8; 8]; 2]| Opening {
            origin: u64::from_le_bytes(origin),
            last_commit: u64::from_le_bytes(last_commit),
        };
        Self(pairs.iter().take(MAX_OPENINGS).map(opening).collect())
    }
}

/// Lists the present opening, as far as the commit `last_commit`.
pub(super) fn list_opening(writing: &mut Writing<'_>, last_commit: u64) -> Result<()> {
    let Some(origin) = writing.ledger()?.origin else { return Ok(()) };
    let mut openings = Openings::of(writing)?;
    openings.merge(&Openings(vec![Opening { origin, last_commit }]));
    openings.keep(writing)
}

/// Lists the opening that has led to the commit `last`, where the store is. Only the first call for an opening counts.
///
/// A backup or a compaction has the same data under a higher commit number, which in the opening itself stands for
/// another state. So those end the opening as they write the new file.
pub(crate) fn end_opening(writing: &mut Writing<'_>, last: &Objects) -> Result<()> {
    // Damage here must not stop other writes. The next sync reports it.
    let Some(origin) = last.ledger().ok().and_then(|ledger| ledger.origin) else { return Ok(()) };
    if last.value(OPENINGS)?.get(ENDED_KEY).as_u64() == Some(origin) {
        return Ok(());
    }
    // An opening that has left nothing to send would only push others out of the list.
    if last.is_synced() && super::has_changes(last).unwrap_or(true) {
        list_opening(writing, last.commit().number().0)?;
    }
    writing.set_in_ledger(OPENINGS, ENDED_KEY, &origin)
}
