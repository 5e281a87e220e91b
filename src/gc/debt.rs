//! When to look for unreachable loose objects.
//!
//! A mark costs as much as the graph is large, so it runs only once the writes since there could
//! first be garbage outweigh that cost. The catalog has that moment, so short-lived programs get
//! there too.

use crate::engine::{Change, Clearing, Engine, GcDebt, Objects};
use crate::error::Result;
use crate::model::SoupNumber;
use crate::pages::{BLOB_OWNER, Run};

/// Marking this much takes a small part of the time of a commit.
const CREDIT_BYTES_PER_COMMIT: u64 = 16 << 10;

/// What one transaction adds to the catalog's [`GcDebt`]. A savepoint keeps a copy.
#[derive(Clone, Copy, Default)]
pub(crate) struct Debt {
    /// Whether it has made a loose object, or dropped a link that kept one alive.
    has_cause: bool,
    written_bytes: u64,
}

impl Debt {
    #[inline]
    pub(crate) fn note(&mut self, change: &Change<'_>) {
        let is_new_and_loose = change.object().0 == SoupNumber::LOOSE && !change.presence()[0];
        self.has_cause |= is_new_and_loose || change.released_a_link();
        self.written_bytes += change.added_bytes();
    }

    pub(crate) fn note_clearing(&mut self, clearing: &Clearing<'_>) {
        self.has_cause |= clearing.released_a_link();
    }

    /// Whether it is time for a mark.
    pub(crate) fn is_due(&self, objects: &Objects) -> Result<bool> {
        let Some(since) = self.since(objects)? else { return Ok(false) };
        let now = now(objects)?;
        // Growth counts double, since it adds to the cost as well.
        let grown_bytes = now.loose_bytes.saturating_sub(since.loose_bytes) + self.written_bytes;
        let commits = now.commit.saturating_sub(since.commit) + 1;
        let credit =
            commits.saturating_mul(CREDIT_BYTES_PER_COMMIT).saturating_add(2 * grown_bytes);
        let bytes = |(soup, run): (_, &Run)| {
            if soup == SoupNumber::LOOSE { run.live_bytes() } else { run.holding_bytes() }
        };
        // Only as many soups are looked at as it takes to tell.
        objects.read_pages(|pages| {
            Ok(pages.runs().map(bytes).try_fold(credit, u64::checked_sub).is_some())
        })
    }

    /// Leaves the mark to a later commit.
    pub(crate) fn postpone(&self, engine: &mut Engine<'_>) -> Result<()> {
        record(engine, self.since(engine)?)
    }

    /// Starts to count afresh, after a mark that could not be finished.
    pub(crate) fn restart(engine: &mut Engine<'_>) -> Result<()> {
        record(engine, Some(now(engine)?))
    }

    /// Notes that there is no garbage now.
    pub(crate) fn clear(&mut self, engine: &mut Engine<'_>) -> Result<()> {
        record(engine, None).inspect(|()| self.has_cause = false)
    }

    fn since(&self, objects: &Objects) -> Result<Option<GcDebt>> {
        match objects.catalog().gc_debt() {
            None if self.has_cause => now(objects).map(Some),
            recorded => Ok(recorded),
        }
    }
}

fn now(objects: &Objects) -> Result<GcDebt> {
    let pieces = objects.directory().pages(BLOB_OWNER).iter().map(|piece| piece.body_len() as u64);
    let in_heaps = objects.read_pages(|pages| Ok(pages.run(SoupNumber::LOOSE).live_bytes()))?;
    Ok(GcDebt { commit: objects.commit().number().0, loose_bytes: in_heaps + pieces.sum::<u64>() })
}

fn record(engine: &mut Engine<'_>, debt: Option<GcDebt>) -> Result<()> {
    if engine.catalog().gc_debt() == debt {
        return Ok(());
    }
    engine.edit_catalog(SoupNumber::LOOSE, |catalog| catalog.set_gc_debt(debt))
}
