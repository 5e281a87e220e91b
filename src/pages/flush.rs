//! Puts a page in the file by the cheapest way that keeps it in good order: appended to, written as
//! it is, collected, or dropped.
//!
//! New pages are written before any old one is let go, so a failure changes nothing.

use std::ops::Range;

use smolsoup_storage::{NewPage, Page, Pager, Tail};

use super::layout::{Counts, owner_of};
use super::packer::{Packer, most_bytes};
use super::soup_pages::{HeapPage, SoupPages};
use crate::error::Result;
use crate::heap::Arena;
use crate::model::SoupNumber;

/// Less garbage than this is not worth a collection, whatever its share of the page.
const MIN_DEAD_BYTES: usize = 8 << 10;

/// When a page that has changed is collected.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Packing {
    /// Only if the change does not fit in its tail. It is then cut into small pages, which fit whatever holes
    /// the file has. This needs the least room.
    Least,
    /// Also if it has too much garbage, or should be split.
    AsNeeded,
    Always,
}

/// How much room the disk has for a page that is collected. To find out can mean trying to grow the file.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub(super) is_short: bool,
    /// The size of a full new page.
    pub(super) page_bytes: usize,
}

impl Room {
    pub(super) fn of(pager: &Pager, packing: Packing) -> Self {
        let is_short = pager.is_short_of_space();
        let room = Self { is_short, page_bytes: pager.page_size() as usize };
        if is_short || packing == Packing::Least { room.in_small_pages(pager) } else { room }
    }

    /// Small pages fit whatever holes the file has.
    pub(super) fn in_small_pages(self, pager: &Pager) -> Self {
        Self { page_bytes: pager.page_size() as usize / 4, ..self }
    }
}

/// The flush of the page at `index` of a soup.
pub(super) struct Flush<'f> {
    pub(super) pager: &'f Pager,
    pub(super) spare: &'f mut Option<Arena>,
    pub(super) soup: SoupNumber,
    pub(super) soup_pages: &'f mut SoupPages,
    pub(super) index: usize,
    pub(super) packing: Packing,
}

/// The pages that are to take the place of some in the soup.
pub(super) struct Flushed {
    pub(super) replaced: Range<usize>,
    pub(super) pages: Vec<Page>,
    pub(super) is_collected: bool,
}

impl Flush<'_> {
    pub(super) fn write(mut self) -> Result<Flushed> {
        match &self.soup_pages.pages[self.index] {
            HeapPage::Open(open) if open.counts().entries == 0 => return Ok(self.replacing_own([])),
            HeapPage::Open(open) if self.packing != Packing::Always && !open.is_changed() => {
                return Ok(
                    self.replacing_own(open.stored.iter().map(|stored| Page::clone(&stored.page)))
                );
            }
            _ => {}
        }
        let may_write_tail = match self.packing {
            Packing::Least => {
                self.soup_pages.pages[self.index].stored().is_some() || !self.is_crowded()
            }
            Packing::AsNeeded => !self.is_crowded(),
            Packing::Always => false,
        };
        if may_write_tail && let Some(page) = self.write_tail()? {
            return Ok(self.replacing_own([page]));
        }
        self.collect()
    }

    fn replacing_own(&self, pages: impl IntoIterator<Item = Page>) -> Flushed {
        let replaced = self.index..self.index + 1;
        Flushed { replaced, pages: pages.into_iter().collect(), is_collected: false }
    }

    /// Whether the page has too much garbage, or should be split.
    fn is_crowded(&self) -> bool {
        let page = &self.soup_pages.pages[self.index];
        let pager = self.pager;
        let (dead_share, most_bytes) = match page.stored() {
            Some(_) => (3, most_bytes(pager) + pager.page_size() as usize / 4),
            None => (8, most_bytes(pager)),
        };
        has_too_much_garbage(pager, page.used_bytes(), page.counts().dead_bytes, dead_share)
            || (page.counts().entries > 1 && page.live_bytes() > most_bytes)
    }

    /// Writes an open page's tail as it is, if the stored page has room for that.
    fn write_tail(&mut self) -> Result<Option<Page>> {
        let page = self.soup_pages.open_page(self.index);
        let pager = self.pager;
        let stored = page.stored.as_ref();
        let room = stored.map_or(usize::MAX, |stored| stored.page.room());
        if page.arena.space().tail().len() > room {
            return Ok(None);
        }
        let mark = page.mark();
        let written = page.seal().map_err(Into::into).and_then(|summary| {
            page.arena.verify_originals()?;
            let body = page.arena.space().tail();
            Ok(match &page.stored {
                Some(_) if body.len() > room => None,
                Some(stored) => Some(pager.append(&stored.page, body, summary)?),
                None => {
                    let is_full = body.len() >= pager.page_size() as usize;
                    let tail = if is_full { Tail::Eighth } else { Tail::Quarter };
                    let owner = owner_of(self.soup);
                    let low = &page.low().to_be_bytes();
                    Some(pager.write_page(NewPage { owner, low, body, summary, tail })?)
                }
            })
        });
        if !matches!(written, Ok(Some(_))) {
            page.rewind(mark);
        }
        written
    }

    /// Collects the page, with its neighbours if it is thin.
    fn collect(&mut self) -> Result<Flushed> {
        let all = &self.soup_pages.pages;
        let pager = self.pager;
        let own_bytes = all[self.index].live_bytes();
        let size = HeapPage::live_bytes;
        let room = Room::of(pager, self.packing);
        let may_merge = |page: &HeapPage| page.readable_afresh().is_ok();
        let replaced = with_thin_neighbours(room, all, self.index, own_bytes, size, may_merge);
        let live_bytes = all[replaced.clone()].iter().map(size).sum();
        let mut packer =
            Packer::even(pager, self.soup, live_bytes, room, self.spare.take().unwrap_or_default());
        if replaced.end == all.len() && !room.is_short && is_growing(&all[self.index], pager) {
            packer = packer.with_tail(Tail::Whole);
        }
        packer.arena.reserve(live_bytes.min(most_bytes(pager)));
        for page in all[replaced.clone()].iter() {
            packer.add(page, false, |_| true)?;
        }
        let pages = packer.finish()?;
        *self.spare = Some(packer.arena);
        Ok(Flushed { replaced, pages, is_collected: true })
    }
}

/// Whether a soup's last page has run out of room through new entries, and can double. A small one is cheap to copy.
fn is_growing(page: &HeapPage, pager: &Pager) -> bool {
    let page_size = pager.page_size() as usize;
    let has_grown = page
        .stored()
        .is_some_and(|stored| page.counts().entries > Counts::of(&stored.page).0.entries);
    has_grown && (page_size / 16..page_size * 2 / 3).contains(&page.live_bytes())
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
    room: Room,
    pages: &[P],
    index: usize,
    mut live_bytes: usize,
    live_bytes_of: impl Fn(&P) -> usize,
    may_merge: impl Fn(&P) -> bool,
) -> Range<usize> {
    if live_bytes >= room.page_bytes / 2 {
        return index..index + 1;
    }
    // A damaged neighbour is left alone, so that it does not stop this commit.
    let mut takes = |page: &&P| {
        let fits = live_bytes + live_bytes_of(page) <= room.page_bytes && may_merge(page);
        live_bytes += if fits { live_bytes_of(page) } else { 0 };
        fits
    };
    let after = pages[index + 1..].iter().take_while(&mut takes).count();
    let before = pages[..index].iter().rev().take_while(&mut takes).count();
    index - before..index + 1 + after
}
