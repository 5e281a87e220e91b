//! How pages let go of plaintext, so that an encrypted store keeps to its budget.
//!
//! Values may be borrowed from what a reader has decrypted, so nothing is ever taken from a reader. Instead the pages
//! are *renewed*: they get empty readers, and the old ones go with their last snapshot. A `Meter` says when.

use std::sync::Arc;

use smolsoup_storage::Meter;

use super::flush::Packing;
use super::lows::Lows;
use super::set::PageSet;
use super::soup_pages::{HeapPage, SoupPages};
use super::writer::PageWriter;
use crate::error::Result;

impl SoupPages {
    /// For a walk that lends nothing of the page. Past the budget it gets plaintext of its own, which goes with it.
    pub(super) fn of_one_page(page: Option<&HeapPage>) -> Self {
        let page = page.map(|page| match page {
            HeapPage::Stored(stored) if stored.page.is_over_budget() => {
                HeapPage::new(stored.page.reader())
            }
            _ => page.clone(),
        });
        let lows = Lows::new(page.iter().map(HeapPage::low).collect());
        Self { lows, pages: Vec::from_iter(page) }
    }

    fn renewed(&self, meter: &Meter) -> Self {
        let renewed = |page: &HeapPage| match page {
            HeapPage::Stored(stored) if let Some(reader) = meter.renew(&stored.page) => {
                HeapPage::new(reader)
            }
            _ => page.clone(),
        };
        Self { pages: self.pages.iter().map(renewed).collect(), lows: self.lows.clone() }
    }
}

impl PageSet {
    /// The same pages, without the plaintext that `meter` lets go of. An open page is shared, so the copy has to be
    /// gone before the next write.
    pub(crate) fn renewed(&self, meter: &Meter) -> Self {
        let mut set = self.clone();
        for (soup, pages) in self.soups() {
            set.soups.set(soup, Some(Arc::new(pages.renewed(meter))));
        }
        for (index, runs) in self.indexes.iter() {
            let runs = runs.iter().map(|run| Arc::new(run.renewed(meter)));
            set.indexes.set(index, Some(runs.collect()));
        }
        set
    }
}

impl PageWriter {
    #[inline]
    pub(super) fn keep_budget(&mut self, set: &mut PageSet) -> Result<()> {
        if self.meter.is_due() { self.renew(set) } else { Ok(()) }
    }

    /// An open page keeps all of its plaintext, so those go to the file first.
    #[cold]
    fn renew(&mut self, set: &mut PageSet) -> Result<()> {
        self.flush_all(set, Packing::AsNeeded)?;
        *set = set.renewed(&self.meter);
        self.meter.restart();
        Ok(())
    }
}
