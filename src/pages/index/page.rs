//! One index page as it lies in the file. Its summary points at its root node.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use smolsoup_storage::{PageReader, Summary, TRAILER_BYTES};

use super::node::Node;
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
    pub(super) counts: Counts,
    pub(in crate::pages) root: Word,
    nodes_read: AtomicU32,
}

impl IndexPage {
    pub(crate) fn new(page: PageReader) -> Self {
        let (counts, root) = Counts::of(&page);
        Self {
            whole: OnceLock::new(),
            unverified: unverified_space(&page),
            page,
            counts,
            root: Word::pointer(root),
            nodes_read: AtomicU32::new(0),
        }
    }

    pub(super) fn live_bytes(&self) -> usize {
        self.page.body_len().saturating_sub(self.counts.dead_bytes)
    }

    /// Verifies the whole page.
    pub(in crate::pages) fn whole(&self) -> Result<&Space> {
        let space = verified_space(&self.page, &self.unverified)?;
        Ok(self.whole.get_or_init(|| space))
    }

    /// The same for a copy, which must not give a fresh checksum to bytes that were damaged since they were read.
    pub(super) fn verify_afresh(&self) -> Result<()> {
        self.page.verify_afresh()?;
        self.whole().map(drop)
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
