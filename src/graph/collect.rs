//! Collecting unreachable loose objects, on demand and when a commit finds it due.
//!
//! A mark costs as much as the graph is large, so it runs only once the writes since there could
//! first be garbage outweigh that cost. The catalog has that moment, so short-lived programs get
//! there too.

use super::mark::Marks;
use crate::error::{ErrorKind, Result};
use crate::model::{Id, SoupNumber};
use crate::pages::{BLOB_OWNER, Direction, piece_key};
use crate::store::{GcDebt, View};
use crate::transaction::Transaction;

/// Marking this much takes a small part of the time of a commit.
const CREDIT_BYTES_PER_COMMIT: u64 = 16 << 10;
const SWEEP_BATCH_LEN: usize = 4096;

impl Transaction {
    /// Removes the loose objects and long blobs that no entry or named root reaches, cycles
    /// included, and says how many there were.
    ///
    /// Commits do this on their own from time to time, so it is only needed to have it done now.
    /// An object that this transaction has added but not yet referred to is collected too.
    ///
    /// ```
    /// # use smolsoup::value;
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// let hen = tx.add_loose(&value!({}))?;
    /// let egg = tx.add_loose(&value!({"from": hen}))?;
    /// tx.set(hen, "from", &egg)?;
    /// tx.set_root("farm", &hen)?;
    /// assert_eq!(tx.collect()?, 0);
    ///
    /// tx.remove_root("farm")?;
    /// assert_eq!(tx.collect()?, 2);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn collect(&mut self) -> Result<u64> {
        let collected = self.atomically(|tx| {
            let marks = Marks::of(tx)?;
            let collected = tx.sweep(&marks)?;
            tx.record_gc_debt(None)?;
            Ok(collected)
        });
        let collected = collected.map_err(|error| self.explain(error))?;
        // Inside a savepoint the garbage may yet come back, so the debt has to stay.
        if !self.writer.has_savepoint() {
            (self.writer.released_a_link, self.made_loose_object) = (false, false);
        }
        Ok(collected)
    }

    fn sweep(&mut self, marks: &Marks) -> Result<u64> {
        let (mut collected, mut from) = (0, 1);
        loop {
            let rows =
                self.pages.run(SoupNumber::LOOSE).rows_between(from, Id::MAX, Direction::Forward);
            let ids =
                rows.map(|row| Ok(row?.id)).filter(|id| !matches!(id, Ok(id) if marks.has(*id)));
            let dead: Vec<Id> = ids.take(SWEEP_BATCH_LEN).collect::<Result<_>>()?;
            let Some(last) = dead.last() else { break };
            from = last.saturating_add(1);
            for id in dead {
                collected += u64::from(self.remove_object(SoupNumber::LOOSE, id)?);
            }
        }
        let before = self.pages.directory.clone();
        for piece in before.pages(BLOB_OWNER).iter().rev() {
            if !marks.blob_keys.contains(&piece_key(piece).0) {
                self.view.pages.directory.remove(BLOB_OWNER, piece.low());
            }
        }
        Ok(collected)
    }

    pub(crate) fn collect_if_due(&mut self) -> Result<()> {
        let has_cause = self.writer.released_a_link || self.made_loose_object;
        if !has_cause && self.catalog.gc_debt.is_none() {
            return Ok(());
        }
        let (commit, loose_bytes) = (self.commit_number(), loose_bytes(self));
        let now = GcDebt { commit, loose_bytes };
        let since = self.catalog.gc_debt.unwrap_or(now);
        // Growth counts double, since it adds to the cost as well.
        let credit = (commit.saturating_sub(since.commit) + 1)
            .saturating_mul(CREDIT_BYTES_PER_COMMIT)
            .saturating_add(
                2 * (loose_bytes.saturating_sub(since.loose_bytes) + self.writer.added_bytes),
            );
        if credit < mark_bytes(self) {
            return self.record_gc_debt(Some(since));
        }
        match self.collect() {
            // Damage elsewhere hides what is reachable. It must not stop this commit.
            Err(error) if error.kind() == ErrorKind::Damage => self.record_gc_debt(Some(now)),
            other => other.map(drop),
        }
    }

    pub(crate) fn record_gc_debt(&mut self, gc_debt: Option<GcDebt>) -> Result<()> {
        if self.catalog.gc_debt == gc_debt {
            return Ok(());
        }
        self.change_catalog(SoupNumber::LOOSE, |catalog| catalog.gc_debt = gc_debt)
    }
}

/// What loose objects and long blobs take.
fn loose_bytes(view: &View) -> u64 {
    let pieces = view.pages.directory.pages(BLOB_OWNER).iter().map(|piece| piece.body_len() as u64);
    view.pages.run(SoupNumber::LOOSE).live_bytes() + pieces.sum::<u64>()
}

/// How much a mark has to read.
fn mark_bytes(view: &View) -> u64 {
    let bytes = |(soup, run): (_, &crate::pages::Run)| {
        if soup == SoupNumber::LOOSE { run.live_bytes() } else { run.holding_bytes() }
    };
    view.pages.runs().map(bytes).sum()
}
