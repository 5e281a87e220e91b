//! Applies a sorted batch of changes to an index. A page gets new copies of the changed nodes in
//! its tail, or is collected along with its changes when they do not fit or it is crowded.

use std::ops::Range;

use smolsoup_storage::{Directory, Page, Pager, TRAILER_BYTES, Tail};

use super::IndexNumber;
use super::node::{Level, Node};
use super::pack::KeyPacker;
use super::page::{IndexPage, seal};
use super::tree::Tree;
use crate::error::Result;
use crate::heap::{Arena, Fault, Tally, Word};
use crate::pages::bounded::Bounded;
use crate::pages::flush::{Packing, has_too_much_garbage, with_thin_neighbours};
use crate::pages::packer::Cuts;

/// Less than any change adds to a page that it is not alone in.
const LEAST_BYTES_PER_CHANGE: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct KeyChange<'k> {
    pub(crate) key: &'k [u8],
    /// Whether the key is to be there afterwards. With `None`, it is if it was not.
    pub(crate) is_present: Option<bool>,
}

impl<'k> KeyChange<'k> {
    pub(crate) fn toggling(key: &'k [u8]) -> Self {
        Self { key, is_present: None }
    }
}

/// Writes `changes`, which are sorted and distinct, and lists the new pages in `directory`.
pub(crate) fn apply_changes(
    pager: &Pager,
    directory: &mut Directory,
    (index, tree): (IndexNumber, &Tree),
    mut changes: &[KeyChange<'_>],
    packing: Packing,
) -> Result<()> {
    let (mut done, mut steps) = (0, Bounded::new(tree));
    while let Some(first) = changes.first() {
        let (tree, _) = steps.step();
        let at = tree.page_of(first.key);
        let before = |end: usize| {
            let next = tree.pages.get(end);
            next.map_or(changes, |next| {
                &changes[..changes.partition_point(|change| change.key < next.page.low())]
            })
        };
        let appended = match tree.pages.get(at) {
            Some(page) if packing != Packing::Always => {
                append(pager, page, before(at + 1), packing)?
            }
            _ => None,
        };
        let (range, pages) = match appended {
            Some(page) => (at..at + 1, vec![page]),
            None => {
                let range = to_collect(pager, tree, done, at, before(at + 1), packing);
                let pages =
                    collect(pager, (index, tree), range.clone(), before(range.end), packing)?;
                (range, pages)
            }
        };
        changes = &changes[before(range.end).len().max(1)..];
        done = range.end;
        tree.pages[range].iter().for_each(|old| directory.remove(old.page.owner(), old.page.low()));
        pages.into_iter().for_each(|page| directory.put(page));
    }
    Ok(())
}

/// About how large `pages` will be after `changes`.
fn bytes_after(pages: &[std::sync::Arc<IndexPage>], changes: &[KeyChange<'_>]) -> usize {
    let live_bytes: usize = pages.iter().map(|page| page.live_bytes()).sum();
    let keys: usize = pages.iter().map(|page| page.counts.entries).sum();
    let added = changes.iter().filter(|change| change.is_present != Some(false));
    match (keys + 2 * added.clone().count()).saturating_sub(changes.len()) {
        keys_after if keys > 0 => live_bytes * keys_after / keys,
        _ => added.map(|change| change.key.len()).sum(),
    }
}

/// The page at `at`, with its neighbours from `done` on if it will be thin.
fn to_collect(
    pager: &Pager,
    tree: &Tree,
    done: usize,
    at: usize,
    changes: &[KeyChange<'_>],
    packing: Packing,
) -> Range<usize> {
    let Some(own) = tree.pages.get(at..=at) else { return 0..0 };
    let size = |page: &std::sync::Arc<IndexPage>| page.live_bytes();
    let range = with_thin_neighbours(
        pager,
        &tree.pages[done..],
        at - done,
        bytes_after(own, changes),
        size,
        |page| !packing.cuts_small(pager) && page.verify_afresh().is_ok(),
    );
    done + range.start..done + range.end
}

fn collect(
    pager: &Pager,
    (index, tree): (IndexNumber, &Tree),
    range: Range<usize>,
    mut changes: &[KeyChange<'_>],
    packing: Packing,
) -> Result<Vec<Page>> {
    let pages = &tree.pages[range.clone()];
    pages.iter().try_for_each(|page| page.verify_afresh())?;
    // The first page owns every key below the second's, whatever low key it was left with.
    let low = pages.first().filter(|_| range.start > 0).map_or(&[][..], |page| page.page.low());
    let even_cuts = || Cuts::even(pager, bytes_after(pages, changes), packing);
    let (cuts, tail) = match pages {
        [] => (Cuts::full(pager), Tail::Eighth),
        // Removing a key appends a whole leaf. With a shorter tail, most commits would rewrite most of the index.
        _ if pager.is_short_of_space() => (even_cuts(), Tail::Eighth),
        _ => (even_cuts(), Tail::Quarter),
    };
    let mut packer = KeyPacker::new(pager, index, low, tail, cuts);
    let (mut keys, mut last) = (tree.keys_of_pages(range), Vec::new());
    while let Some(leaf) = keys.next_leaf()? {
        leaf.read_key(leaf.len - 1, &mut last)?;
        let own;
        (own, changes) =
            changes.split_at(changes.iter().take_while(|change| *change.key <= *last).count());
        match own {
            [] if !leaf.is_thin() => packer.push_leaf(&leaf)?,
            _ => merge(keys_of(leaf), own, |key| packer.push(key))?,
        }
    }
    merge(|_| Ok(false), changes, |key| packer.push(key))?;
    packer.finish()
}

/// Each call reads the next key of a node, and says whether there was one.
fn keys_of(node: Node<'_>) -> impl FnMut(&mut Vec<u8>) -> Result<bool> {
    let mut indexes = 0..node.len;
    move |key| Ok(indexes.next().map(|index| node.read_key(index, key)).transpose()?.is_some())
}

/// Gives `emit` the keys that `next_old` reads, as `changes` leave them.
fn merge(
    mut next_old: impl FnMut(&mut Vec<u8>) -> Result<bool>,
    changes: &[KeyChange<'_>],
    mut emit: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut old = Vec::new();
    let mut has_old = next_old(&mut old)?;
    for change in changes.iter().map(Some).chain([None]) {
        let mut was_there = false;
        while has_old && change.is_none_or(|change| *old <= *change.key) {
            was_there = change.is_some_and(|change| old == change.key);
            if !was_there {
                emit(&old)?;
            }
            has_old = next_old(&mut old)?;
        }
        if let Some(change) = change.filter(|change| change.is_present.unwrap_or(!was_there)) {
            emit(change.key)?;
        }
    }
    Ok(())
}

/// The page with `changes` in its tail, unless it is better collected.
fn append(
    pager: &Pager,
    page: &IndexPage,
    changes: &[KeyChange<'_>],
    packing: Packing,
) -> Result<Option<Page>> {
    let room = page.page.room();
    if changes.len() * LEAST_BYTES_PER_CHANGE > room {
        return Ok(None);
    }
    let tally = Tally { dead_bytes: page.counts.dead_bytes + TRAILER_BYTES, ..Tally::default() };
    let arena = Arena::over(page.to_append_to(), Word::NULL, tally);
    let (mut copier, mut top) = (PathCopier { page, arena, room }, Level::default());
    let root = page.node(page.root)?;
    if !copier.rewrite(root, changes, &mut top)? {
        return Ok(None);
    }
    let mut arena = copier.arena;
    let Some(root) = top.into_root(root.height, &mut arena)? else { return Ok(None) };
    let summary = seal(&mut arena, root)?;
    let (body, used_bytes) = (arena.space().tail(), arena.space().len());
    let is_crowded = has_too_much_garbage(pager, used_bytes, arena.tally.dead_bytes, 3)
        || used_bytes.saturating_sub(arena.tally.dead_bytes) > 2 * pager.page_size() as usize
            && root.1 > 1;
    if body.len() > room || is_crowded && packing != Packing::Least {
        return Ok(None);
    }
    arena.verify_originals()?;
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
        mut changes: &[KeyChange<'_>],
        parent: &mut Level,
    ) -> Result<bool> {
        self.arena.tally.dead_bytes += node.bytes().len();
        self.arena.note_copy_of(node.bytes());
        let (mut level, mut read_key) = (Level::default(), keys_of(node));
        if node.height == 0 {
            merge(read_key, changes, |key| {
                level.push(key, None);
                Ok(())
            })?;
        } else {
            let (mut key, mut next_key) = (Vec::new(), Vec::new());
            read_key(&mut key)?;
            for child in 0..node.len {
                let is_last = !read_key(&mut next_key)?;
                let own;
                (own, changes) = changes
                    .split_at(changes.partition_point(|change| is_last || *change.key < *next_key));
                if own.is_empty() {
                    let count = node
                        .start(child + 1)
                        .checked_sub(node.start(child))
                        .ok_or(Fault::Malformed)?;
                    level.push(&key, Some((node.child(child)?, count)));
                } else if !self.rewrite(self.page.child(&node, child)?, own, &mut level)? {
                    return Ok(false);
                }
                std::mem::swap(&mut key, &mut next_key);
            }
        }
        level.write_nodes(node.height, &mut self.arena, parent)?;
        Ok(self.arena.space().tail().len() <= self.room)
    }
}
