//! Writes sorted keys as new index pages, with full nodes. This is how those pages are collected,
//! split and merged.

use smolsoup_storage::{NewPage, Page, Pager, Tail};

use super::cursor::KeyCursor;
use super::node::{IndexSubtree, Level, Node, shared_len};
use super::page::seal;
use super::{IndexNumber, RunId};
use crate::error::Result;
use crate::heap::{Arena, BlockKind, Fault};
use crate::pages::packer::Cuts;
use crate::pages::rows::Direction;
use crate::pages::set::PageSet;

pub(super) struct KeyPacker<'p> {
    pager: &'p Pager,
    run: RunId,
    tail: Tail,
    cuts: Cuts,
    arena: Arena,
    /// The keys of the leaf that is being filled, and the page's leaves before it.
    leaf: Level,
    leaves: Level,
    /// The last key of those leaves.
    last: Vec<u8>,
    low: Vec<u8>,
    written: Vec<Page>,
}

impl<'p> KeyPacker<'p> {
    /// `low` is the lowest key that the first page is to own.
    pub(super) fn new(pager: &'p Pager, run: RunId, low: &[u8], tail: Tail, cuts: Cuts) -> Self {
        Self {
            pager,
            run,
            tail,
            cuts,
            arena: Default::default(),
            leaf: Default::default(),
            leaves: Default::default(),
            last: Default::default(),
            low: low.to_vec(),
            written: Default::default(),
        }
    }

    #[inline]
    pub(super) fn push(&mut self, key: &[u8], is_removal: bool) -> Result<()> {
        if self.leaf.len() == 0 || self.leaf.is_full_without(key) {
            self.start_leaf(key)?;
        }
        Ok(self.leaf.push_key(key, is_removal)?)
    }

    /// Adds all the keys of a leaf. It has no pointers, so its bytes are good anywhere.
    pub(super) fn push_leaf(&mut self, leaf: &Node<'_>) -> Result<()> {
        let mut first = Vec::new();
        leaf.read_key(0, &mut first)?;
        self.start_leaf(&first)?;
        let pointer = self.arena.block(BlockKind::OWNER, leaf.bytes())?;
        self.leaves
            .push_child(&first, IndexSubtree { pointer, weight: leaf.weight_before(leaf.len) })?;
        Ok(leaf.read_key(leaf.len - 1, &mut self.last)?)
    }

    /// Ends the leaf that is being filled, and the page if that is full.
    fn start_leaf(&mut self, first: &[u8]) -> Result<()> {
        // The branches are yet to come, and take about an eighth as much as the leaves.
        let is_page_full = self.arena.space().len() * 9 / 8 >= self.cuts.next_bytes();
        self.end_leaf()?;
        if *self.last >= *first {
            return Err(Fault::Malformed.into());
        } else if is_page_full && self.leaves.len() > 0 {
            self.end_page()?;
            self.low = first[..=shared_len(&self.last, first)].to_vec();
        }
        Ok(())
    }

    fn end_leaf(&mut self) -> Result<(), Fault> {
        if self.leaf.len() > 0 {
            self.leaf.write_node(0..self.leaf.len(), 0, &mut self.arena, &mut self.leaves)?;
            self.leaf.keys.key(self.leaf.len() - 1).clone_into(&mut self.last);
            self.leaf.keys.truncate(0);
        }
        Ok(())
    }

    fn end_page(&mut self) -> Result<()> {
        let Some(root) = std::mem::take(&mut self.leaves).into_root(0, &mut self.arena)? else {
            return Ok(());
        };
        let summary = seal(&mut self.arena, root)?;
        let owner = self.run.owner();
        let body = self.arena.space().tail();
        let tail = self.tail;
        self.written.push(self.pager.write_page(NewPage {
            owner,
            low: &self.low,
            body,
            summary,
            tail,
        })?);
        self.arena = std::mem::take(&mut self.arena).recycled();
        self.cuts.advance();
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Vec<Page>> {
        self.end_leaf()?;
        self.end_page()?;
        Ok(self.written)
    }
}

/// Packs a whole index into full pages with no tails, for offline compaction.
pub(crate) fn repack(
    to: &Pager,
    set: &PageSet,
    index: IndexNumber,
    tail: Tail,
) -> Result<Vec<Page>> {
    let mut packer = KeyPacker::new(to, RunId::at_depth(index, 0), &[], tail, Cuts::full(to));
    let runs = set.index_runs(index).iter().map(|run| &**run);
    KeyCursor::new(runs, Vec::new(), &[], None, Direction::Forward)?
        .for_each_starting(&[], |key| packer.push(key, false))?;
    packer.finish()
}
