//! When to collect, and how much.
//!
//! While there may be garbage, each commit earns some credit, which is spent in slices. The catalog has the moment
//! from which credit counts, so short-lived programs get there too.

use std::time::{Duration, Instant};

use super::allowance::{Allowance, SLICE_BYTES};
use crate::engine::{Clearing, Collection, Engine, GcDebt, ObjectChange, Objects};
use crate::error::Result;
use crate::model::{Id, SoupNumber};
use crate::pages::BLOB_OWNER;

/// Marking this much takes a small part of the time of a commit.
const CREDIT_BYTES_PER_COMMIT: u64 = 16 << 10;
/// More than it takes to mark an object and to sweep it, so that garbage cannot be made faster than it goes.
const CREDIT_BYTES_PER_OBJECT: u64 = 128;
const SLICE_TIME: Duration = Duration::from_millis(4);
const COMMITS_AFTER_DAMAGE: u64 = 1000;

/// What one transaction adds to the catalog's [`GcDebt`].
#[derive(Default)]
pub(crate) struct Debt {
    /// Whether it has made a loose object, or dropped a link that kept one alive.
    has_cause: bool,
    earned_bytes: u64,
    /// What it has stored links to, and the collection under way must not take for garbage.
    unmarked: Vec<Id>,
}

pub(crate) struct DebtMark {
    has_cause: bool,
    earned_bytes: u64,
    unmarked_len: usize,
}

impl Debt {
    #[inline]
    pub(crate) fn note(&mut self, change: &ObjectChange<'_>) {
        let is_new_and_loose = change.object().0 == SoupNumber::LOOSE && !change.presence()[0];
        self.has_cause |= is_new_and_loose || change.released_a_link();
        self.earned_bytes +=
            2 * change.added_bytes() + u64::from(is_new_and_loose) * CREDIT_BYTES_PER_OBJECT;
        if !change.unmarked().is_empty() {
            self.unmarked.extend(change.unmarked());
        }
    }

    pub(crate) fn note_clearing(&mut self, clearing: &Clearing<'_>) {
        self.has_cause |= clearing.released_a_link();
    }

    /// There is no garbage now.
    pub(crate) fn note_collection(&mut self) {
        self.has_cause = false;
    }

    pub(crate) fn unmarked(&self) -> &[Id] {
        &self.unmarked
    }

    pub(crate) fn mark(&self) -> DebtMark {
        DebtMark {
            has_cause: self.has_cause,
            earned_bytes: self.earned_bytes,
            unmarked_len: self.unmarked.len(),
        }
    }

    pub(crate) fn rewind(&mut self, mark: DebtMark) {
        self.has_cause = mark.has_cause;
        self.earned_bytes = mark.earned_bytes;
        self.unmarked.truncate(mark.unmarked_len);
    }

    /// Has the catalog say that there may be garbage, if this transaction is a cause of that.
    pub(crate) fn record(&self, engine: &mut Engine<'_>) -> Result<()> {
        if !self.has_cause {
            return Ok(());
        }
        let since = engine.catalog().gc_debt().map_or_else(|| now(engine), Ok)?;
        let collection =
            engine.catalog().collection().map(|own| Collection { needs_another: true, ..own });
        engine.set_gc(Some(since), collection)
    }

    /// What this commit is to do, if anything.
    pub(crate) fn allowance(&self, engine: &Engine<'_>) -> Result<Option<Allowance>> {
        if !self.has_cause && engine.catalog().gc_debt().is_none() {
            return Ok(None);
        }
        if let Some(bytes) = engine.file().tiny_slice_bytes() {
            return Ok(Some(Allowance::new(bytes, bytes, None)));
        }
        let now = now(engine)?;
        let since = engine.catalog().gc_debt().unwrap_or(now);
        let Some(commits) = now.commit.checked_sub(since.commit) else { return Ok(None) };
        let own = CREDIT_BYTES_PER_COMMIT + self.earned_bytes;
        // Growth counts double, since it adds to the cost as well.
        let saved = commits
            .saturating_mul(CREDIT_BYTES_PER_COMMIT)
            .saturating_add(2 * now.loose_bytes.saturating_sub(since.loose_bytes));
        let credit = own.saturating_add(saved).min(u64::MAX / 2);
        if has_graph_within(engine, own.max(credit.min(SLICE_BYTES)))? {
            return Ok(Some(Allowance::whole()));
        }
        // A sweep waits for no credit. It costs little more than the mark did, or than making the garbage.
        let is_due = engine.is_sweeping() || credit >= SLICE_BYTES;
        Ok(is_due.then(|| {
            Allowance::new(credit.max(SLICE_BYTES), own, Some(Instant::now() + SLICE_TIME))
        }))
    }

    /// The debt after a slice, which keeps the credit that is left of it.
    pub(crate) fn after(objects: &Objects, allowance: &Allowance) -> Result<GcDebt> {
        let now = now(objects)?;
        let left_commits = allowance.left_bytes() / CREDIT_BYTES_PER_COMMIT;
        Ok(GcDebt { commit: (now.commit + 1).saturating_sub(left_commits), ..now })
    }

    /// The debt after a collection has met damage, which it would meet again at once.
    pub(crate) fn after_damage(objects: &Objects) -> Result<GcDebt> {
        now(objects).map(|now| GcDebt { commit: now.commit + COMMITS_AFTER_DAMAGE, ..now })
    }
}

/// Whether the loose objects and the pages that hold them take no more than `bytes`.
fn has_graph_within(objects: &Objects, bytes: u64) -> Result<bool> {
    objects.read_pages(|pages| {
        let holding = pages.holding_soups().filter(|(soup, _)| *soup != SoupNumber::LOOSE);
        let mut parts = holding.map(|(_, own)| own.holding_bytes());
        // Only as many soups are looked at as it takes to tell.
        let left = bytes.checked_sub(pages.soup(SoupNumber::LOOSE).live_bytes());
        Ok(left.and_then(|left| parts.try_fold(left, u64::checked_sub)).is_some())
    })
}

fn now(objects: &Objects) -> Result<GcDebt> {
    let pieces = objects.directory().pages(BLOB_OWNER).iter().map(|piece| piece.body_len() as u64);
    let in_heaps = objects.read_pages(|pages| Ok(pages.soup(SoupNumber::LOOSE).live_bytes()))?;
    Ok(GcDebt { commit: objects.commit().number().0, loose_bytes: in_heaps + pieces.sum::<u64>() })
}
