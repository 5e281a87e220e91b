//! The root directory, and the blocks of one page.

use std::ops::RangeInclusive;

use smolsoup_storage::Page;

use crate::engine::{CATALOG, INFO, LEDGER, MARK_SOUPS, Objects, ROOTS, Soup, UNDO, timed_by};
use crate::error::{Error, Result};
use crate::heap::BlockInfo;
use crate::model::{Id, SoupNumber};
use crate::pages::{self, Counts, PageKind, StoredPage, low_id};

/// What a page belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PageOwner {
    /// A soup.
    Soup(Soup),
    /// The index at this place in a soup's [list](crate::View::indexes).
    Index(Soup, usize),
    /// The times of a soup's entries.
    Times(Soup),
    /// The loose objects.
    Loose,
    /// The named roots.
    Roots,
    /// The list of soups, or their info.
    Catalog,
    /// A long blob.
    Blob,
    /// The list of the pages of a named snapshot.
    Snapshot,
    /// Nothing that this version knows, which `check` reports.
    Unknown,
}

/// One page, as the root directory lists it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PageInfo {
    /// Its place in the directory, from 0.
    pub number: usize,
    /// What it belongs to.
    pub owner: PageOwner,
    /// The ids that it owns. A soup's last page owns all up to `u64::MAX`. `None` for an index or a blob.
    pub ids: Option<RangeInclusive<u64>>,
    /// How many entries or keys it holds.
    pub entries: u64,
    /// Where its extent starts in the file.
    pub file_offset: u64,
    /// The size of its extent, with the free tail.
    pub extent_bytes: u64,
    /// The size of its body, live and dead.
    pub used_bytes: u64,
    /// The estimate of its garbage that commits go by. [`page_blocks`](crate::Snapshot::page_blocks) is exact.
    pub dead_bytes: u64,
    /// The commit that wrote it here.
    pub born: u64,
}

pub(crate) fn page_infos(store: &Objects) -> Vec<PageInfo> {
    let pages: Vec<_> = store.directory().iter().collect();
    let info =
        |number: usize| page_info(store, number, pages[number], pages.get(number + 1).copied());
    (0..pages.len()).map(info).collect()
}

pub(crate) fn page_blocks(store: &Objects, number: usize) -> Result<Vec<BlockInfo>> {
    let missing = || Error::NoSuchPage { number, count: store.directory().iter().count() };
    blocks_of(store, store.directory().iter().nth(number).ok_or_else(missing)?, true, |_| true)
}

/// Only the objects that `counts` accepts make blocks live.
pub(super) fn blocks_of(
    store: &Objects,
    page: &Page,
    with_contents: bool,
    counts: impl Fn(Id) -> bool,
) -> Result<Vec<BlockInfo>> {
    let blocks = store.read_pages(|_| match PageKind::of(page.owner()) {
        PageKind::Heap(_) => pages::blocks(
            &StoredPage::new(page.reader()),
            store.catalog().names(),
            with_contents,
            counts,
        ),
        PageKind::Index(_) => pages::index_blocks(page),
        PageKind::BlobPiece | PageKind::NamedSnapshot | PageKind::Unknown => Ok(Vec::new()),
    });
    blocks.map_err(|error| match error {
        Error::Malformed { .. } => {
            Error::Malformed { place: Some(format!("the page of {}", store.describe(page))) }
        }
        other => other,
    })
}

fn page_info(store: &Objects, number: usize, page: &Page, next: Option<&Page>) -> PageInfo {
    let kind = PageKind::of(page.owner());
    let owner = match kind {
        PageKind::Heap(SoupNumber::LOOSE) => PageOwner::Loose,
        PageKind::Heap(CATALOG | INFO | LEDGER | UNDO) => PageOwner::Catalog,
        PageKind::Heap(soup) if MARK_SOUPS.contains(&soup) => PageOwner::Catalog,
        PageKind::Heap(ROOTS) => PageOwner::Roots,
        PageKind::Heap(soup) if store.catalog().has(soup) => PageOwner::Soup(store.handle(soup)),
        PageKind::Heap(soup)
            if let Some(timed) =
                timed_by(soup).filter(|&timed| store.catalog().keeps_times(timed)) =>
        {
            PageOwner::Times(store.handle(timed))
        }
        PageKind::Index(run) if let Some((soup, place)) = store.catalog().find_index(run.index) => {
            PageOwner::Index(store.handle(soup), place)
        }
        PageKind::BlobPiece => PageOwner::Blob,
        PageKind::NamedSnapshot => PageOwner::Snapshot,
        _ => PageOwner::Unknown,
    };
    let next = next.filter(|next| next.owner() == page.owner());
    let last_id = next.map_or(Id::MAX, |next| low_id(next).saturating_sub(1));
    let counts =
        if kind == PageKind::NamedSnapshot { Counts::default() } else { Counts::of(page).0 };
    PageInfo {
        number,
        owner,
        ids: matches!(kind, PageKind::Heap(_)).then(|| low_id(page)..=last_id),
        entries: counts.entries as u64,
        file_offset: page.extent().start(),
        extent_bytes: page.extent().capacity_bytes(),
        used_bytes: page.body_len() as u64,
        dead_bytes: counts.dead_bytes.min(page.body_len()) as u64,
        born: page.born().0,
    }
}
