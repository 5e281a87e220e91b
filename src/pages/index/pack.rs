//! Writes sorted keys as new index pages, with full nodes. This is how those pages are collected,
//! split and merged.

use smolsoup_storage::{NewPage, Page, Pager, Tail};

use super::IndexNumber;
use super::merged::MergedKeys;
use super::node::{Level, Node, shared_len};
use super::page::seal;
use crate::error::Result;
use crate::heap::{Arena, BlockKind, Fault};
use crate::pages::bounded::Bounded;
use crate::pages::packer::Cuts;
use crate::pages::rows::Direction;
use crate::pages::set::PageSet;

pub(super) struct KeyPacker<'p> {
    pager: &'p Pager,
    index: IndexNumber,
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
    pub(super) fn new(
        pager: &'p Pager,
        index: IndexNumber,
        low: &[u8],
        tail: Tail,
        cuts: Cuts,
    ) -> Self {
        let (arena, leaf, leaves, last, written) = Default::default();
        Self { pager, index, tail, cuts, arena, leaf, leaves, last, low: low.to_vec(), written }
    }

    #[inline]
    pub(super) fn push(&mut self, key: &[u8]) -> Result<()> {
        match self.leaf.len().checked_sub(1) {
            Some(last) if self.leaf.key(last) >= key => return Err(Fault::Malformed.into()),
            Some(_) if !self.leaf.is_full_without(key) => {}
            _ => self.start_leaf(key)?,
        }
        self.leaf.push(key, None);
        Ok(())
    }

    /// Adds all the keys of a leaf. It has no pointers, so its bytes are good anywhere.
    pub(super) fn push_leaf(&mut self, leaf: &Node<'_>) -> Result<()> {
        let mut first = Vec::new();
        leaf.read_key(0, &mut first)?;
        self.start_leaf(&first)?;
        let pointer = self.arena.block(BlockKind::OWNER, leaf.bytes())?;
        self.leaves.push(&first, Some((pointer, leaf.len)));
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
            self.leaf.key(self.leaf.len() - 1).clone_into(&mut self.last);
            self.leaf.clear();
        }
        Ok(())
    }

    fn end_page(&mut self) -> Result<()> {
        let Some(root) = std::mem::take(&mut self.leaves).into_root(0, &mut self.arena)? else {
            return Ok(());
        };
        let summary = seal(&mut self.arena, root)?;
        let (owner, body, tail) = (self.index.owner(), self.arena.space().tail(), self.tail);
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
    let mut packer = KeyPacker::new(to, index, &[], tail, Cuts::full(to));
    let (mut steps, mut key) = (Bounded::new(set), Vec::new());
    loop {
        let (set, meter) = steps.step();
        let mut keys = MergedKeys::new(set, index, |tree| Ok(tree.rank_of(&key)?..tree.len()))?;
        loop {
            if !keys.next(Direction::Forward, &mut key)? {
                return packer.finish();
            }
            packer.push(&key)?;
            if meter.is_due() {
                break key.push(0);
            }
        }
    }
}
