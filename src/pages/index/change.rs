//! Applies a sorted batch of keys to one run. A page gets new copies of the changed nodes in its tail, or is
//! collected along with its changes when they do not fit or it is crowded.

use std::ops::Range;
use std::sync::Arc;

use smolsoup_storage::{Directory, Page, Pager, TRAILER_BYTES, Tail};

use super::memory::MemoryRun;
use super::node::{Level, Node};
use super::pack::KeyPacker;
use super::page::{IndexPage, seal};
use super::stored::StoredRun;
use crate::error::Result;
use crate::heap::{Arena, Fault, Tally, Word};
use crate::pages::flush::{Packing, Room, has_too_much_garbage, with_thin_neighbours};
use crate::pages::packer::Cuts;

/// Less than any change adds to a page that it is not alone in.
const LEAST_BYTES_PER_CHANGE: usize = 4;

/// Some of a batch.
#[derive(Clone)]
struct Batch<'k> {
    keys: &'k MemoryRun,
    ranks: Range<usize>,
    /// Whether it goes to the main run, below which a removal has nothing to remove.
    is_for_main: bool,
}

impl Batch<'_> {
    /// The keys that are less than `end`, or with `None` all.
    fn before(&self, end: Option<&[u8]>) -> Self {
        let end = end.map_or(self.ranks.end, |end| self.keys.rank_of(end, self.ranks.clone()));
        Self { ranks: self.ranks.start..end, ..*self }
    }

    /// Takes those off the front.
    fn take_before(&mut self, end: Option<&[u8]>) -> Self {
        let taken = self.before(end);
        self.ranks.start = taken.ranks.end;
        taken
    }

    /// Gives `emit` the keys that it and `old` have between them, with their signs. A key that both have cancels.
    fn merge(
        &self,
        old: Option<Node<'_>>,
        mut emit: impl FnMut(&[u8], bool) -> Result<()>,
    ) -> Result<()> {
        let mut ranks = self.ranks.clone();
        let mut emit = |key: &[u8], is_removal| {
            if is_removal && self.is_for_main { Ok(()) } else { emit(key, is_removal) }
        };
        let mut key = Vec::new();
        for (leaf, position) in old.iter().flat_map(|leaf| (0..leaf.len).map(move |at| (leaf, at)))
        {
            leaf.read_key(position, &mut key)?;
            let mut cancels = false;
            while !ranks.is_empty() && *self.keys.key(ranks.start) <= *key {
                cancels = *self.keys.key(ranks.start) == *key;
                if !cancels {
                    emit(self.keys.key(ranks.start), self.keys.is_removal(ranks.start))?;
                }
                ranks.start += 1;
            }
            if !cancels {
                emit(&key, leaf.is_removal(position))?;
            }
        }
        ranks.try_for_each(|rank| emit(self.keys.key(rank), self.keys.is_removal(rank)))
    }

    /// About how large `pages` will be after it.
    fn bytes_after(&self, pages: &[Arc<IndexPage>]) -> usize {
        let Range { start, end } = self.ranks;
        let live_bytes: usize = pages.iter().map(|page| page.live_bytes()).sum();
        let len: usize = pages.iter().map(|page| page.weight.keys as usize).sum();
        let removals = self.keys.removals_before(end) - self.keys.removals_before(start);
        let cancelled = if self.is_for_main { removals } else { 0 };
        let len_after = (len + self.ranks.len()).saturating_sub(2 * cancelled);
        (live_bytes * len_after)
            .checked_div(len)
            .unwrap_or(self.keys.start(end) - self.keys.start(start))
    }
}

/// Writes `keys` to `run`, and lists the new pages in `directory`.
pub(super) fn apply_changes(
    pager: &Pager,
    directory: &mut Directory,
    run: &StoredRun,
    keys: &MemoryRun,
    packing: Packing,
) -> Result<()> {
    let mut left = Batch { keys, ranks: 0..keys.len(), is_for_main: run.id.is_main() };
    let low = |page: usize| run.pages.get(page).map(|own| own.page.low());
    let mut done = 0;
    while !left.ranks.is_empty() {
        let at = run.page_of(keys.key(left.ranks.start));
        let own = left.before(low(at + 1));
        if own.ranks.is_empty() || at < done {
            return Err(Fault::Malformed.into());
        }
        let appended = match run.pages.get(at) {
            Some(page) if packing != Packing::Always => append(pager, page, own.clone(), packing)?,
            _ => None,
        };
        let (replaced, pages) = if let Some(page) = appended {
            left.take_before(low(at + 1));
            (at..at + 1, vec![page])
        } else {
            let mut room = Room::of(pager, packing);
            if !run.id.is_main() {
                // The newer runs keep changing in size, and so leave holes in the file.
                room = room.in_small_pages(pager);
            }
            let replaced = to_collect(run, done, at, &own, room);
            let batch = left.take_before(low(replaced.end));
            (replaced.clone(), collect(pager, run, replaced, batch, room)?)
        };
        done = replaced.end;
        for old in &run.pages[replaced] {
            directory.remove(old.page.owner(), old.page.low());
        }
        for page in pages {
            directory.put(page);
        }
    }
    Ok(())
}

/// The page at `at`, with its neighbours from `done` on if it will be thin.
fn to_collect(
    run: &StoredRun,
    done: usize,
    at: usize,
    batch: &Batch<'_>,
    room: Room,
) -> Range<usize> {
    let Some(own) = run.pages.get(at..=at) else { return 0..0 };
    let range = with_thin_neighbours(
        room,
        &run.pages[done..],
        at - done,
        batch.bytes_after(own),
        |page| page.live_bytes(),
        |page| page.page.verify_afresh().is_ok(),
    );
    done + range.start..done + range.end
}

fn collect(
    pager: &Pager,
    run: &StoredRun,
    replaced: Range<usize>,
    mut batch: Batch<'_>,
    room: Room,
) -> Result<Vec<Page>> {
    let pages = &run.pages[replaced.clone()];
    for page in pages.iter() {
        page.page.verify_afresh()?;
    }
    // The first page owns every key below the second's, whatever low key it was left with.
    let low = pages.first().filter(|_| replaced.start > 0).map_or(&[][..], |page| page.page.low());
    let even_cuts = || Cuts::even(batch.bytes_after(pages), room);
    let (cuts, tail) = match pages {
        [] if run.id.is_main() => (Cuts::full(pager), Tail::Eighth),
        _ if !run.id.is_main() || room.is_short => (even_cuts(), Tail::ThirtySecond),
        _ => (even_cuts(), Tail::Quarter),
    };
    let mut packer = KeyPacker::new(pager, run.id, low, tail, cuts);
    let mut reader = run.reader();
    let mut left = run.start(replaced.start).keys..run.start(replaced.end).keys;
    let mut end = Vec::new();
    while !left.is_empty() {
        let (leaf, ranks) = reader.leaf_with(left.start)?;
        if ranks.start != left.start || ranks.end > left.end {
            return Err(Fault::Malformed.into());
        }
        left.start = ranks.end;
        leaf.read_key(leaf.len - 1, &mut end)?;
        end.push(0);
        let own = batch.take_before(Some(&end));
        if own.ranks.is_empty() && !leaf.is_thin() {
            packer.push_leaf(&leaf)?;
        } else {
            own.merge(Some(leaf), |key, is_removal| packer.push(key, is_removal))?;
        }
    }
    batch.merge(None, |key, is_removal| packer.push(key, is_removal))?;
    packer.finish()
}

/// The page with `batch` in its tail, unless it is better collected.
fn append(
    pager: &Pager,
    shared: &IndexPage,
    batch: Batch<'_>,
    packing: Packing,
) -> Result<Option<Page>> {
    let room = shared.page.room();
    if batch.ranks.len() * LEAST_BYTES_PER_CHANGE > room {
        return Ok(None);
    }
    let own = shared.is_over_budget().then(|| shared.unshared());
    let page = own.as_ref().unwrap_or(shared);
    let tally = Tally { dead_bytes: page.dead_bytes + TRAILER_BYTES, ..Tally::default() };
    let mut copier =
        PathCopier { page, arena: Arena::over(page.to_append_to(), Word::NULL, tally), room };
    let mut top = Level::default();
    let root = page.node(page.root)?;
    let fits = copier.rewrite(root, batch, &mut top);
    // Damage can put keys out of order, and is then the cause to name.
    copier.arena.verify_originals()?;
    if !fits? {
        return Ok(None);
    }
    let mut arena = copier.arena;
    let Some(root) = top.into_root(root.height, &mut arena)? else { return Ok(None) };
    let summary = seal(&mut arena, root)?;
    let body = arena.space().tail();
    let used_bytes = arena.space().len();
    let is_crowded = has_too_much_garbage(pager, used_bytes, arena.tally.dead_bytes, 3)
        || used_bytes.saturating_sub(arena.tally.dead_bytes) > 2 * pager.page_size() as usize
            && root.weight.keys > 1;
    if body.len() > room || is_crowded && packing != Packing::Least {
        return Ok(None);
    }
    Ok(Some(pager.append(&page.page, body, summary)?))
}

struct PathCopier<'p> {
    page: &'p IndexPage,
    arena: Arena,
    room: usize,
}

impl PathCopier<'_> {
    /// Adds to `parent` the nodes that replace `node`. Gives up, with `false`, when out of room.
    fn rewrite(
        &mut self,
        node: Node<'_>,
        mut batch: Batch<'_>,
        parent: &mut Level,
    ) -> Result<bool> {
        self.arena.tally.dead_bytes += node.bytes().len();
        self.arena.note_copy_of(node.bytes());
        let mut level = Level::default();
        if node.height == 0 {
            batch.merge(Some(node), |key, is_removal| Ok(level.push_key(key, is_removal)?))?;
        } else {
            let mut key = Vec::new();
            let mut next_key = Vec::new();
            node.read_key(0, &mut key)?;
            for position in 0..node.len {
                let has_next = position + 1 < node.len;
                if has_next {
                    node.read_key(position + 1, &mut next_key)?;
                }
                let own = batch.take_before(has_next.then_some(&next_key));
                if own.ranks.is_empty() {
                    level.push_child(&key, node.subtree(position)?)?;
                } else if !self.rewrite(self.page.child(&node, position)?, own, &mut level)? {
                    return Ok(false);
                }
                std::mem::swap(&mut key, &mut next_key);
            }
        }
        level.write_nodes(node.height, &mut self.arena, parent)?;
        Ok(self.arena.space().tail().len() <= self.room)
    }
}
