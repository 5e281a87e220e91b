//! Where the bytes of a store go.

use std::collections::BTreeMap;

use smolsoup_storage::{Extent, NAMED_COMMITS, Page, Pager};

use super::pages::{PageInfo, PageOwner, blocks_of, page_infos};
use crate::engine::{Objects, SnapshotInfo};
use crate::error::Result;
use crate::gc::MarkSet;
use crate::index::{Indexes, KeyRange};
use crate::model::SoupNumber;
use crate::pages::piece_key;

/// How the extents of some pages divide.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// How many pages.
    pub pages: u64,
    /// In blocks that something reaches.
    pub live_bytes: u64,
    /// In garbage: old versions, removed entries and unreachable loose objects.
    pub dead_bytes: u64,
    /// The rest of the extents: free tails, and each page's header.
    pub tail_bytes: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.pages += other.pages;
        self.live_bytes += other.live_bytes;
        self.dead_bytes += other.dead_bytes;
        self.tail_bytes += other.tail_bytes;
    }
}

/// The size of one soup.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SoupStats {
    /// Its name.
    pub name: String,
    /// How many entries it has.
    pub entries: u64,
    /// What its pages take, with the times of its entries if it keeps those.
    pub usage: Usage,
    /// Its indexes, oldest first.
    pub indexes: Vec<IndexStats>,
}

/// The size of one index.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct IndexStats {
    /// Its name.
    pub name: String,
    /// How many keys it has.
    pub keys: u64,
    /// What its pages take.
    pub usage: Usage,
}

/// What a named snapshot costs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SnapshotStats {
    /// Which it is.
    pub snapshot: SnapshotInfo,
    /// In pages that only it has. Dropping it frees these.
    pub own_bytes: u64,
    /// In pages that the latest commit or another named snapshot has too.
    pub shared_bytes: u64,
}

/// Where the bytes of a store go. [`Store::stats`](crate::Store::stats) measures it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// The commit that was measured.
    pub commit: u64,
    /// The length of the file.
    pub file_bytes: u64,
    /// The size of a full page.
    pub page_size: u32,
    /// The file's header, its commit slots and the root directory.
    pub directory_bytes: u64,
    /// Held only by named snapshots.
    pub named_snapshot_bytes: u64,
    /// Each named snapshot, oldest first.
    pub snapshots: Vec<SnapshotStats>,
    /// Held only by older snapshots in any process, or by writes that are not yet committed.
    pub snapshot_bytes: u64,
    /// Between extents, ready to be used again.
    pub free_bytes: u64,
    /// All the pages together.
    pub total: Usage,
    /// Each page, with exact figures.
    pub pages: Vec<(PageInfo, Usage)>,
    /// Each soup, oldest first.
    pub soups: Vec<SoupStats>,
    /// How many loose objects there are.
    pub loose_objects: u64,
    /// How many of them nothing reaches. They are waiting to be collected.
    pub unreachable_objects: u64,
    /// What only those take. It is a part of the dead bytes of `loose` and `blobs`.
    pub unreachable_bytes: u64,
    /// The pages of the loose objects.
    pub loose: Usage,
    /// The pages of long blobs.
    pub blobs: Usage,
    /// The pages of the catalog, the named roots, the collector's marks and the lists of the named snapshots.
    pub catalog: Usage,
    /// For each [kind of block](crate::heap::BlockInfo::kind), how many are live and their bytes.
    pub blocks: BTreeMap<&'static str, (u64, u64)>,
}

pub(crate) fn stats(
    pager: &Pager,
    store: &Objects,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<Stats> {
    let layout = pager.layout(store.commit())?;
    let mut stats = Stats {
        commit: store.commit().number().0,
        file_bytes: layout.file_bytes,
        page_size: pager.page_size(),
        directory_bytes: layout.header_bytes
            + layout.checkpoint.map_or(0, |extent| extent.capacity_bytes()),
        named_snapshot_bytes: layout.named_bytes,
        snapshots: snapshot_stats(store),
        snapshot_bytes: layout.snapshot_bytes,
        free_bytes: layout.free_bytes,
        loose_objects: store.entry_count(SoupNumber::LOOSE),
        ..Stats::default()
    };
    let mut by_soup = foldhash::HashMap::<_, Usage>::default();
    let marks = store.catalog().gc_debt().map(|_| MarkSet::of(store)).transpose()?;
    stats.unreachable_objects =
        marks.as_ref().map_or(0, |marks| stats.loose_objects - marks.count());
    let marks = marks.filter(|_| stats.unreachable_objects > 0);
    let infos = page_infos(store);
    let count = infos.len() as u64;
    for (info, page) in infos.into_iter().zip(store.directory().iter()) {
        let tail_bytes = info.extent_bytes - info.used_bytes;
        let mut usage = Usage { pages: 1, live_bytes: info.used_bytes, dead_bytes: 0, tail_bytes };
        let mut blocks = blocks_of(store, page, false, |_| true)?;
        match (&marks, &info.owner) {
            (Some(marks), PageOwner::Loose) => {
                let all = std::mem::replace(
                    &mut blocks,
                    blocks_of(store, page, false, |id| marks.has(id))?,
                );
                let only_all =
                    all.iter().zip(&blocks).filter(|(old, new)| old.is_live && !new.is_live);
                stats.unreachable_bytes +=
                    only_all.map(|(block, _)| u64::from(block.bytes)).sum::<u64>();
            }
            (Some(marks), PageOwner::Blob) if !marks.has_blob(piece_key(page).0) => {
                usage.live_bytes = 0;
                usage.dead_bytes = info.used_bytes;
                stats.unreachable_bytes += info.used_bytes;
            }
            _ => {}
        }
        for block in blocks {
            let bytes = u64::from(block.bytes);
            if block.is_live {
                let (kind_count, kind_bytes) = stats.blocks.entry(block.kind).or_default();
                *kind_count += 1;
                *kind_bytes += bytes;
            } else {
                usage.live_bytes -= bytes;
                usage.dead_bytes += bytes;
            }
        }
        *match info.owner {
            PageOwner::Soup(soup) | PageOwner::Times(soup) => {
                by_soup.entry((soup, None)).or_default()
            }
            PageOwner::Index(soup, position) => by_soup.entry((soup, Some(position))).or_default(),
            PageOwner::Loose => &mut stats.loose,
            PageOwner::Blob => &mut stats.blobs,
            _ => &mut stats.catalog,
        } += usage;
        stats.total += usage;
        stats.pages.push((info, usage));
        progress(stats.total.pages, count);
    }
    for soup in store.catalog().soups().map(|soup| store.handle(soup.number)) {
        let entries = store.entry_count(soup.number());
        let usage = by_soup.remove(&(soup, None)).unwrap_or_default();
        let indexes =
            store.catalog().indexes(soup.number()).iter().enumerate().map(|(position, index)| {
                Ok(IndexStats {
                    name: index.name.clone(),
                    keys: if index.is_stale {
                        0
                    } else {
                        Indexes::default().count(store, index, KeyRange::of_values())?
                    },
                    usage: by_soup.remove(&(soup, Some(position))).unwrap_or_default(),
                })
            });
        stats.soups.push(SoupStats {
            name: soup.name().to_string(),
            entries,
            usage,
            indexes: indexes.collect::<Result<_>>()?,
        });
    }
    Ok(stats)
}

fn snapshot_stats(store: &Objects) -> Vec<SnapshotStats> {
    let pages = store.directory().pages(NAMED_COMMITS);
    let extents = |page: &Page| {
        Vec::from_iter(
            page.named_commit()
                .iter()
                .flat_map(|commit| commit.directory().iter())
                .map(Page::extent),
        )
    };
    let mut users = foldhash::HashMap::<Extent, u32>::default();
    let all = store.directory().iter().map(Page::extent).chain(pages.iter().flat_map(extents));
    for extent in all {
        *users.entry(extent).or_default() += 1;
    }
    let of_page = |page: &Page| {
        let (own, shared) = extents(page).into_iter().partition(|extent| users[extent] == 1);
        let [own_bytes, shared_bytes] = [own, shared]
            .map(|all: Vec<Extent>| all.iter().map(Extent::capacity_bytes).sum::<u64>());
        SnapshotStats {
            snapshot: SnapshotInfo::of(page),
            own_bytes: own_bytes + page.extent().capacity_bytes(),
            shared_bytes,
        }
    };
    let mut all: Vec<_> = pages.iter().map(of_page).collect();
    all.sort_by_key(|stats| stats.snapshot.commit);
    all
}
