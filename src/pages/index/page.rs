//! One index page as it lies in the file. Its summary points at its root node.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use smolsoup_storage::{PageReader, Summary, TRAILER_BYTES};

use super::node::{IndexSubtree, Node, Weight};
use crate::error::Result;
use crate::heap::{Arena, Fault, Offset, Space, Word, verified_block};
use crate::pages::body::{unverified_space, verified_space};
use crate::pages::layout::{Counts, Own};
use crate::pages::prefetch;

/// Until then only the chunks that hold the nodes are verified.
const NODES_BEFORE_VERIFYING_ALL: u32 = 64;

pub(crate) struct IndexPage {
    /// Set once the whole page is verified.
    whole: OnceLock<Space>,
    /// Until then, for the nodes that have been verified.
    unverified: Space,
    pub(super) page: PageReader,
    pub(super) weight: Weight,
    pub(super) dead_bytes: usize,
    pub(in crate::pages) root: Word,
    nodes_read: AtomicU32,
}

/// Where a leaf is in its page, and among the keys of its run.
#[derive(Clone, Copy)]
pub(super) struct LeafPlace {
    pub(super) pointer: Word,
    pub(super) before: Weight,
    len: u64,
}

impl LeafPlace {
    #[inline]
    pub(super) fn ranks(&self) -> Range<u64> {
        self.before.keys..self.before.keys + self.len
    }
}

impl IndexPage {
    pub(crate) fn new(page: PageReader) -> Self {
        let (Counts { entries, dead_bytes, holding_links: removals }, root) = Counts::of(&page);
        // A key takes two bytes at least, which bounds a walk through malformed nodes.
        let weight =
            Weight { keys: entries.min(page.body_len()) as u64, removals: removals as u64 };
        Self {
            whole: OnceLock::new(),
            unverified: unverified_space(&page),
            page,
            weight,
            dead_bytes,
            root: Word::pointer(root),
            nodes_read: AtomicU32::new(0),
        }
    }

    pub(super) fn live_bytes(&self) -> usize {
        self.page.body_len().saturating_sub(self.dead_bytes)
    }

    /// Verifies the whole page.
    pub(in crate::pages) fn whole(&self) -> Result<&Space> {
        let space = verified_space(&self.page, &self.unverified)?;
        Ok(self.whole.get_or_init(|| space))
    }

    /// Whether reading it would add plaintext to an encrypted store that has no room for more.
    #[inline]
    pub(super) fn is_over_budget(&self) -> bool {
        self.whole.get().is_none() && self.page.is_over_budget()
    }

    /// The same page, with plaintext that no snapshot shares.
    pub(super) fn unshared(&self) -> Self {
        Self::new(self.page.reader())
    }

    /// A heap to append to, through which nothing of the page is read.
    pub(super) fn to_append_to(&self) -> Space {
        self.unverified.share_frozen().unwrap_or_else(|| Space::after(self.page.body_len()))
    }

    #[inline(always)]
    pub(in crate::pages) fn node(&self, pointer: Word) -> Result<Node<'_>> {
        let at = pointer.target().ok_or(Fault::Malformed)?;
        let space = match self.whole.get() {
            Some(whole) => whole,
            None => self.verify_node(at)?,
        };
        prefetch::node(space.bytes_from(at));
        Ok(space.block(at).and_then(Node::read).ok_or(Fault::Malformed)?)
    }

    /// Gives the heap in which to read it.
    #[cold]
    fn verify_node(&self, at: Offset) -> Result<&Space> {
        let nodes_read = self.nodes_read.fetch_add(1, Relaxed);
        let is_time =
            nodes_read == NODES_BEFORE_VERIFYING_ALL.max(3 * self.page.reads_worth_the_whole());
        if (is_time || self.page.is_verified())
            && let Ok(whole) = self.whole()
        {
            return Ok(whole);
        }
        verified_block(&self.unverified, at, |range| self.page.verify_scattered(range))?;
        Ok(&self.unverified)
    }

    /// A child is lower than its parent, which is what ends every descent.
    #[inline(always)]
    pub(in crate::pages) fn child(&self, parent: &Node<'_>, index: usize) -> Result<Node<'_>> {
        let child = self.node(parent.child(index)?)?;
        if child.height < parent.height { Ok(child) } else { Err(Fault::Malformed.into()) }
    }

    /// Goes from the root to a leaf. `choose` picks a child, given a branch and the rank of its first key. `before` is
    /// the keys of the earlier pages.
    #[inline]
    pub(super) fn descend(
        &self,
        mut before: Weight,
        choose: impl Fn(&Node<'_>, u64) -> Result<usize, Fault>,
    ) -> Result<(Node<'_>, LeafPlace)> {
        let mut pointer = self.root;
        let mut node = self.node(pointer)?;
        while node.height > 0 {
            let child = choose(&node, before.keys)?;
            before = before + node.weight_before(child);
            pointer = node.child(child)?;
            node = self.child(&node, child)?;
        }
        Ok((node, LeafPlace { pointer, before, len: node.len as u64 }))
    }
}

/// Ends a write to an index page. It has no links, so its summary counts its removals in their place.
pub(super) fn seal(
    arena: &mut Arena,
    IndexSubtree { pointer, weight }: IndexSubtree,
) -> Result<Summary, Fault> {
    let dead_bytes = arena.tally.dead_bytes.min(arena.space().len());
    Own::Trailer.begin(arena, TRAILER_BYTES)?;
    let counts = Counts {
        entries: weight.keys as usize,
        dead_bytes,
        holding_links: weight.removals as usize,
    };
    Ok(counts.summary(pointer.target().ok_or(Fault::Malformed)?))
}
