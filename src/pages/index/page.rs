//! One index page as it lies in the file. Its summary points at its root node.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use smolsoup_storage::{PageReader, Summary, TRAILER_BYTES};

use super::node::Node;
use crate::error::Result;
use crate::heap::{Arena, Fault, Offset, Space, Word, verified_block};
use crate::pages::layout::{Counts, Own};
use crate::pages::prefetch;

/// Until then only the chunks that hold the nodes are verified.
const NODES_BEFORE_VERIFYING_ALL: u32 = 64;

pub(crate) struct IndexPage {
    pub(in crate::pages) space: Space,
    pub(super) page: PageReader,
    pub(super) counts: Counts,
    pub(in crate::pages) root: Word,
    is_verified: AtomicBool,
    nodes_read: AtomicU32,
}

impl IndexPage {
    pub(crate) fn new(page: PageReader) -> Self {
        let (counts, root) = Counts::of(&page);
        let (space, is_verified) = (Space::new(page.unverified_body()), page.is_verified().into());
        Self {
            space,
            page,
            counts,
            root: Word::pointer(root),
            is_verified,
            nodes_read: AtomicU32::new(0),
        }
    }

    pub(super) fn live_bytes(&self) -> usize {
        self.space.len().saturating_sub(self.counts.dead_bytes)
    }

    pub(in crate::pages) fn verify_all(&self) -> Result<()> {
        self.page.verify_all()?;
        self.is_verified.store(true, Release);
        Ok(())
    }

    #[inline(always)]
    pub(in crate::pages) fn node(&self, pointer: Word) -> Result<Node<'_>> {
        let at = pointer.target().ok_or(Fault::Malformed)?;
        if !self.is_verified.load(Acquire) {
            self.verify_node(at)?;
        }
        prefetch::node(self.space.bytes_from(at));
        Ok(self.space.block(at).and_then(Node::read).ok_or(Fault::Malformed)?)
    }

    #[cold]
    fn verify_node(&self, at: Offset) -> Result<()> {
        if self.nodes_read.fetch_add(1, Relaxed)
            != NODES_BEFORE_VERIFYING_ALL.max(3 * self.page.reads_worth_the_whole())
            || self.verify_all().is_err()
        {
            verified_block(&self.space, at, |range| self.page.verify_scattered(range))?;
        }
        Ok(())
    }

    /// A child is lower than its parent, which is what ends every descent.
    #[inline(always)]
    pub(in crate::pages) fn child(&self, parent: &Node<'_>, index: usize) -> Result<Node<'_>> {
        let child = self.node(parent.child(index)?)?;
        if child.height < parent.height { Ok(child) } else { Err(Fault::Malformed.into()) }
    }

    /// How many of the page's keys are less than `key`, and the leaf that the last of them is in
    /// with the rank of its first key.
    #[inline]
    pub(super) fn rank_of(&self, key: &[u8]) -> Result<(usize, (Node<'_>, usize))> {
        let (mut node, mut start) = (self.node(self.root)?, 0);
        while node.height > 0 {
            let child = node.count_below(key)?.saturating_sub(1);
            start += node.start(child);
            node = self.child(&node, child)?;
        }
        Ok((start + node.count_below(key)?, (node, start)))
    }

    /// The leaf that holds the key of `rank`, and the rank of its first key.
    pub(super) fn leaf_of(&self, rank: usize) -> Result<(Node<'_>, usize)> {
        let (mut node, mut start) = (self.node(self.root)?, 0);
        while node.height > 0 {
            let child =
                (1..node.len).take_while(|&child| start + node.start(child) <= rank).count();
            start += node.start(child);
            node = self.child(&node, child)?;
        }
        if rank - start < node.len { Ok((node, start)) } else { Err(Fault::Malformed.into()) }
    }
}

/// Ends a write to an index page.
pub(super) fn seal(arena: &mut Arena, (root, entries): (Word, usize)) -> Result<Summary, Fault> {
    let dead_bytes = arena.tally.dead_bytes.min(arena.space().len());
    Own::Trailer.begin(arena, TRAILER_BYTES)?;
    Ok(Counts { entries, dead_bytes, holding_links: 0 }
        .summary(root.target().ok_or(Fault::Malformed)?))
}
