//! Puts open pages in the file, each by the cheapest way that keeps it in good order: appended to,
//! written as it is, collected, or dropped.
//!
//! New pages are written before any old one is let go, so a failure changes nothing.

use std::ops::Range;

use smolsoup_storage::{NewPage, Page, Pager, Tail};

use super::layout::owner_of;
use super::packer::{Packer, most_bytes};
use super::run::{HeapPage, Run};
use super::set::PageSet;
use super::writer::{PageWriter, open_page};
use crate::error::Result;
use crate::model::SoupNumber;

/// Less garbage than this is not worth a collection, whatever its share of the page.
const MIN_DEAD_BYTES: usize = 8 << 10;
const MIN_RESERVE_BYTES: usize = 1 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Settling {
    AsNeeded,
    Collecting,
}

impl PageWriter {
    /// Leaves no page open.
    pub(crate) fn settle_all(&mut self, set: &mut PageSet, settling: Settling) -> Result<()> {
        for soup in self.touched.clone() {
            let mut index = 0;
            while let Some(page) = set.run(soup).pages.get(index) {
                let is_open = matches!(page, HeapPage::Open(_));
                index = if is_open { self.settle(set, soup, index, settling)? } else { index + 1 };
            }
        }
        Ok(())
    }

    /// Settles one page, and gives the place in the run after whatever has replaced it.
    pub(super) fn settle(
        &mut self,
        set: &mut PageSet,
        soup: SoupNumber,
        index: usize,
        settling: Settling,
    ) -> Result<usize> {
        let (own, page) = (index..index + 1, &set.run(soup).pages[index]);
        let (range, pages) = match page {
            HeapPage::Stored(_) if settling == Settling::AsNeeded => return Ok(own.end),
            HeapPage::Open(open) if page.counts().entries == 0 => {
                let next_id = self.orphaned_next_ids.entry(soup).or_default();
                *next_id = open.table.next_id.max(*next_id);
                (own, Vec::new())
            }
            HeapPage::Open(open) if !open.is_changed() && settling == Settling::AsNeeded => {
                (own, open.stored.iter().map(|stored| stored.page.clone()).collect())
            }
            _ => self.write(set, soup, index, settling)?,
        };

        self.touched.insert(soup);
        let after = range.start + pages.len();
        let old =
            set.run_mut(soup).replace(range, pages.iter().cloned().map(HeapPage::new).collect());
        for page in old.iter().filter_map(HeapPage::stored).map(|stored| &stored.page) {
            if !pages.iter().any(|new| new.low() == page.low()) {
                set.directory.remove(page.owner(), page.low());
            }
        }
        pages.into_iter().for_each(|page| set.directory.put(page));
        self.retire(soup, old);
        Ok(after)
    }

    /// Appends to a page or collects it. Gives what was taken and what was made.
    fn write(
        &mut self,
        set: &mut PageSet,
        soup: SoupNumber,
        index: usize,
        settling: Settling,
    ) -> Result<(Range<usize>, Vec<Page>)> {
        let (own, page) = (index..index + 1, &set.run(soup).pages[index]);
        let reserve = reserve_bytes(&self.pager, page.used_bytes());
        if settling == Settling::AsNeeded
            && !self.is_crowded(page)
            && let Some(page) = self.write_tail(set, soup, index, reserve)?
        {
            return Ok((own, vec![page]));
        }
        match self.collect(set.run(soup), soup, index) {
            Err(error)
                if error.is_full() && self.only_removes && settling == Settling::AsNeeded => {}
            collected => return collected,
        }
        if let Some(page) = self.write_tail(set, soup, index, 0)? {
            self.is_running_out |= page.room() < reserve / 2 && !soup.is_hidden();
            return Ok((own, vec![page]));
        }
        let page = &set.run(soup).pages[own.clone()];
        Ok((own, Packer::for_holes(&self.pager, soup).pack_all(page, false, |_| true, |_| {})?))
    }

    /// Whether a page has too much garbage, or should be split.
    fn is_crowded(&self, page: &HeapPage) -> bool {
        let (counts, page_size) = (page.counts(), self.pager.page_size() as usize);
        let (dead_share, most_bytes) = match page.stored() {
            Some(_) => (3, most_bytes(&self.pager) + page_size / 4),
            None => (8, most_bytes(&self.pager)),
        };
        has_too_much_garbage(&self.pager, page.used_bytes(), counts.dead_bytes, dead_share)
            || (counts.entries > 1 && page.live_bytes() > most_bytes)
    }

    /// Writes an open page's tail as it is, if that leaves `reserve` bytes of its room.
    fn write_tail(
        &self,
        set: &mut PageSet,
        soup: SoupNumber,
        index: usize,
        reserve: usize,
    ) -> Result<Option<Page>> {
        let page = open_page(set, soup, index);
        let room = page
            .stored
            .as_ref()
            .map_or(usize::MAX, |stored| stored.page.room().saturating_sub(reserve));
        if page.arena.space().tail().len() > room {
            return Ok(None);
        }
        let mark = page.mark();
        let written = page.seal().map_err(Into::into).and_then(|summary| {
            let body = page.arena.space().tail();
            Ok(match &page.stored {
                Some(_) if body.len() > room => None,
                Some(stored) => Some(self.pager.append(&stored.page, body, summary)?),
                None => {
                    let is_full = body.len() >= self.pager.page_size() as usize;
                    let tail = if is_full { Tail::Eighth } else { Tail::Quarter };
                    let (owner, low) = (owner_of(soup), &page.low().to_be_bytes());
                    Some(self.pager.write_page(NewPage { owner, low, body, summary, tail })?)
                }
            })
        });
        if !matches!(written, Ok(Some(_))) {
            page.rewind(mark);
        }
        written
    }

    /// Collects a page, with its neighbours if it is thin. Gives what was taken and what was made.
    fn collect(
        &mut self,
        run: &Run,
        soup: SoupNumber,
        index: usize,
    ) -> Result<(Range<usize>, Vec<Page>)> {
        let own_bytes = run.pages[index].live_bytes();
        let is_readable = |page: &HeapPage| page.readable().is_ok();
        let range = with_thin_neighbours(
            &self.pager,
            &run.pages,
            index,
            own_bytes,
            HeapPage::live_bytes,
            is_readable,
        );
        let pages = &run.pages[range.clone()];
        let live_bytes = pages.iter().map(HeapPage::live_bytes).sum();
        let mut packer =
            Packer::even(&self.pager, soup, live_bytes, self.spare.take().unwrap_or_default());
        packer.arena.reserve(live_bytes.min(most_bytes(&self.pager)));
        pages.iter().try_for_each(|page| packer.add(page, false, |_| true))?;
        let written = packer.finish()?;
        self.spare = Some(packer.arena);
        Ok((range, written))
    }
}

/// The end of a page's tail that is kept for removals on a full disk, where it cannot be collected.
fn reserve_bytes(pager: &Pager, used_bytes: usize) -> usize {
    (used_bytes / 128).max(MIN_RESERVE_BYTES.min(pager.page_size() as usize / 16))
}

/// Whether more than one `share`th of a page is dead.
pub(super) fn has_too_much_garbage(
    pager: &Pager,
    used_bytes: usize,
    dead_bytes: usize,
    share: usize,
) -> bool {
    dead_bytes > (used_bytes / share).max(MIN_DEAD_BYTES.min(pager.page_size() as usize / 4))
}

/// The page at `index`, which has `live_bytes`, and if that is thin the neighbours that fit with it.
pub(super) fn with_thin_neighbours<P>(
    pager: &Pager,
    pages: &[P],
    index: usize,
    mut live_bytes: usize,
    live_bytes_of: impl Fn(&P) -> usize,
    is_readable: impl Fn(&P) -> bool,
) -> Range<usize> {
    let page_size = pager.page_size() as usize;
    if live_bytes >= page_size / 2 {
        return index..index + 1;
    }
    // A damaged neighbour is left alone, so that it does not stop this commit.
    let mut takes = |page: &&P| {
        let fits = live_bytes + live_bytes_of(page) <= page_size && is_readable(page);
        live_bytes += if fits { live_bytes_of(page) } else { 0 };
        fits
    };
    let after = pages[index + 1..].iter().take_while(&mut takes).count();
    let before = pages[..index].iter().rev().take_while(&mut takes).count();
    index - before..index + 1 + after
}
