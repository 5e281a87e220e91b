//! Ending a transaction.

use smolsoup_storage::Durability;

use super::Transaction;
use crate::error::{Error, Result};
use crate::model::{Id, SoupNumber};
use crate::pages::Settling;
use crate::store::{CATALOG, Catalog};

impl Transaction {
    /// Makes the changes durable and visible, all at once. When it returns they survive a power cut.
    ///
    /// A page that it touched is collected if its tail is full or too much of it is dead, and now
    /// and then unreachable loose objects are too.
    ///
    /// # Errors
    /// If the file cannot be written, or a reference was stored to an id that has not been given
    /// out. The transaction is then aborted, and the store is as it was.
    ///
    /// [`StorageError::Replaced`](crate::StorageError::Replaced) if the file was removed, or another
    /// was put in its place. The open store then has the changes, and no file does, so save it with
    /// [`Store::backup`](crate::Store::backup).
    pub fn commit(self) -> Result<()> {
        self.finish(Settling::AsNeeded, Durability::Durable)
    }

    /// Commits without waiting for the disk.
    ///
    /// This process sees the changes at once. They become durable, and visible to other processes,
    /// at the next durable commit, [`flush`](crate::Store::flush) or closing. A crash before that
    /// loses them whole, and cannot damage the store.
    ///
    /// ```
    /// # let store = smolsoup::Store::temporary()?;
    /// for position in 0..100 {
    ///     let mut tx = store.write()?;
    ///     tx.set_root("scroll", &position)?;
    ///     tx.commit_deferred()?;
    /// }
    /// store.flush()?;
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn commit_deferred(self) -> Result<()> {
        self.finish(Settling::AsNeeded, Durability::Deferred)
    }

    /// Like [`commit`](Self::commit), but collects every page that was touched.
    pub fn commit_and_compact(self) -> Result<()> {
        self.finish(Settling::Collecting, Durability::Durable)
    }

    /// Undoes everything, as dropping does.
    pub fn abort(self) {}

    fn finish(mut self, settling: Settling, durability: Durability) -> Result<()> {
        self.check_links_reach_given_ids()?;
        if self.catalog.may_have_stale_index && !self.writer.only_removes {
            self.rebuild_all_stale_indexes()?;
        }
        self.collect_if_due()?;
        self.write_keys(settling)?;
        self.settle(settling).map_err(|error| self.explain(error))?;
        if self.writer.is_running_out {
            // This makes room to collect that page next time. The commit is good without it.
            _ = self.atomically(|tx| tx.make_stale(|_| true).and_then(|()| tx.settle(settling)));
        }
        self.view.release_base();
        let commit = self.shared.pager.commit(self.view.pages.directory.clone(), durability)?;
        self.next_ids.clear();
        let committed = self.shared.show_commit(commit, &self.view);
        if self.notice_log.has_changes {
            self.shared
                .subscribers
                .announce(committed.commit_number(), self.notice_log.changes().as_deref());
        }
        if durability == Durability::Durable {
            self.shared.pager.require_in_place()?;
        }
        Ok(())
    }

    fn check_links_reach_given_ids(&mut self) -> Result<()> {
        for (soup, id) in std::mem::take(&mut self.links.highest) {
            // For a dropped soup, what must never be given out again is its number.
            let (counter, used) = if self.catalog.has(soup) {
                (soup, id)
            } else {
                (CATALOG, Catalog::record_id(soup))
            };
            let next_id = self.upcoming_id(counter)?;
            if used >= next_id {
                let cause = "no object has ever had this id";
                return Err(Error::BadReference {
                    text: self.reference::<()>(soup, id).to_string(),
                    cause,
                });
            }
            self.next_ids.insert(counter, next_id);
        }
        Ok(())
    }

    /// Writes the open pages, and records each next id that no page has a record of.
    fn settle(&mut self, settling: Settling) -> Result<()> {
        loop {
            self.writer.settle_all(&mut self.view.pages, settling)?;
            let wanted = self.next_ids.iter().chain(&self.writer.orphaned_next_ids);
            let mut unrecorded: Vec<(SoupNumber, Id)> = Vec::new();
            for (&soup, &next_id) in
                wanted.filter(|&(&soup, _)| soup == CATALOG || self.catalog.has(soup))
            {
                if next_id > self.catalog.id_floor(soup) && next_id > self.next_id_of(soup)? {
                    unrecorded.push((soup, next_id));
                }
            }
            if unrecorded.is_empty() {
                return Ok(());
            }
            for (soup, next_id) in unrecorded {
                let floor = next_id.max(self.catalog.id_floor(soup));
                self.change_catalog(soup, |catalog| _ = catalog.id_floors.insert(soup, floor))?;
            }
        }
    }
}
