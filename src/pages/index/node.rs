//! A node of an index tree: sorted keys, with what they all start with written once.
//!
//! ```text
//! | height | width | count | where the prefix and each suffix end | children | removals | prefix | suffixes |
//! ```
//!
//! Only a branch has children, each a pointer and a running count of keys. Its keys are its children's first keys.
//! Only a node with a removal in or below it has the running count of those, which a bit of the width says.

use std::ops::{Add, Range};

use super::memory::MemoryRun;
use crate::heap::{Arena, Block, Fault, WORD_BYTES, Word};
use crate::pages::layout::Own;

/// Nodes are cut at about this size. A change copies one for each level.
const NODE_BYTES: usize = 512;
const HEADER_BYTES: usize = Own::FIELDS + 4;
const COUNT_BYTES: usize = 4;
const CHILD_BYTES: usize = WORD_BYTES + COUNT_BYTES;
const HAS_REMOVALS: u8 = 0x80;

/// How many keys there are somewhere, and how many of those are removals.
#[derive(Clone, Copy, Default)]
pub(super) struct Weight {
    pub(super) keys: u64,
    pub(super) removals: u64,
}

impl Add for Weight {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { keys: self.keys + other.keys, removals: self.removals + other.removals }
    }
}

/// A node that has been written.
#[derive(Clone, Copy)]
pub(super) struct IndexSubtree {
    pub(super) pointer: Word,
    pub(super) weight: Weight,
}

#[derive(Clone, Copy)]
pub(in crate::pages) struct Node<'h> {
    block: Block<'h>,
    /// 0 for a leaf.
    pub(in crate::pages) height: u8,
    pub(in crate::pages) len: usize,
    /// Whether the ends are `u32`s, not `u16`s.
    is_wide: bool,
    children_byte: usize,
    removals_byte: Option<u32>,
    text: &'h [u8],
}

impl<'h> Node<'h> {
    #[inline]
    pub(in crate::pages) fn read(block: Block<'h>) -> Option<Self> {
        let &[_, height, width, low, high] = block.payload.first_chunk()?;
        let len = usize::from(u16::from_le_bytes([low, high]));
        let has_removals = width & HAS_REMOVALS != 0;
        let width = width & !HAS_REMOVALS;
        if Own::of(&block) != Some(Own::IndexNode) || !matches!(width, 2 | 4) || len == 0 {
            return None;
        }
        let children_byte = HEADER_BYTES + (1 + len) * usize::from(width);
        let children_end = children_byte + if height > 0 { len * CHILD_BYTES } else { 0 };
        let text =
            block.payload.get(children_end + if has_removals { len * COUNT_BYTES } else { 0 }..)?;
        let removals_byte = has_removals.then_some(children_end as u32);
        Some(Self { block, height, len, is_wide: width == 4, children_byte, removals_byte, text })
    }

    pub(super) fn bytes(&self) -> &'h [u8] {
        self.block.payload
    }

    /// Where piece `index` ends. The prefix is piece 0.
    #[inline(always)]
    fn end(&self, index: usize) -> Option<usize> {
        if self.is_wide {
            return self.block.u32_at(HEADER_BYTES + 4 * index).map(|end| end as usize);
        }
        Some(
            u16::from_le_bytes(*self.block.payload.get(HEADER_BYTES + 2 * index..)?.first_chunk()?)
                .into(),
        )
    }

    #[inline(always)]
    fn prefix(&self) -> Option<&'h [u8]> {
        self.text.get(..self.end(0)?)
    }

    #[inline(always)]
    fn suffix(&self, index: usize) -> Option<&'h [u8]> {
        self.text.get(self.end(index)?..self.end(index + 1)?)
    }

    /// Puts key `index` in `out`.
    #[inline]
    pub(super) fn read_key(&self, index: usize, out: &mut Vec<u8>) -> Result<(), Fault> {
        out.clear();
        let (prefix, suffix) = self.prefix().zip(self.suffix(index)).ok_or(Fault::Malformed)?;
        out.extend_from_slice(prefix);
        out.extend_from_slice(suffix);
        Ok(())
    }

    /// Shows `visit` each key in a range until it says `false`, and gives how many it has accepted. `key` is scratch.
    #[inline(always)]
    pub(super) fn for_each_key<E: From<Fault>>(
        &self,
        indexes: Range<usize>,
        key: &mut Vec<u8>,
        visit: &mut impl FnMut(&[u8]) -> Result<bool, E>,
    ) -> Result<usize, E> {
        const SHORT: usize = 16;
        let prefix = self.prefix().ok_or(Fault::Malformed)?;
        prefix.clone_into(key);
        key.resize(prefix.len() + SHORT, 0);
        let mut start = self.end(indexes.start).ok_or(Fault::Malformed)?;
        for index in indexes.clone() {
            let end = self.end(index + 1).ok_or(Fault::Malformed)?;
            let suffix = self.text.get(start..end).ok_or(Fault::Malformed)?;
            // A copy of a fixed length needs no call.
            match (self.text[start..].first_chunk::<SHORT>(), key[prefix.len()..].first_chunk_mut())
            {
                (Some(short), Some(room)) if suffix.len() <= SHORT => *room = *short,
                _ => {
                    key.resize(key.len().max(prefix.len() + suffix.len()), 0);
                    key[prefix.len()..][..suffix.len()].copy_from_slice(suffix);
                }
            }
            if !visit(&key[..prefix.len() + suffix.len()])? {
                return Ok(index - indexes.start);
            }
            start = end;
        }
        Ok(indexes.len())
    }

    /// How many of the keys are less than `key`.
    #[inline]
    pub(super) fn count_below(&self, key: &[u8]) -> Result<usize, Fault> {
        let prefix = self.prefix().ok_or(Fault::Malformed)?;
        let (_, rest) = key.split_at(shared_len(prefix, key));
        if let Some(own) = prefix.get(key.len() - rest.len()) {
            return Ok(if rest.first() < Some(own) { 0 } else { self.len });
        }
        let wanted = head(rest, rest.len());
        let mut candidates = 0..self.len;
        while !candidates.is_empty() {
            let middle = candidates.start.midpoint(candidates.end);
            if self.is_below(middle, rest, wanted)? {
                candidates.start = middle + 1;
            } else {
                candidates.end = middle;
            }
        }
        Ok(candidates.start)
    }

    /// Whether suffix `index` is less than some bytes, which come with their [`head`].
    #[inline(always)]
    fn is_below(&self, index: usize, bytes: &[u8], wanted: u64) -> Result<bool, Fault> {
        let (start, end) = self.end(index).zip(self.end(index + 1)).ok_or(Fault::Malformed)?;
        let suffix = self.text.get(start..end).ok_or(Fault::Malformed)?;
        let own = head(&self.text[start..], suffix.len());
        Ok(if own == wanted { suffix < bytes } else { own < wanted })
    }

    /// Whether it is so small that it should share a node with its neighbours.
    pub(super) fn is_thin(&self) -> bool {
        self.block.payload.len() < NODE_BYTES / 3
    }

    #[inline]
    pub(in crate::pages) fn child(&self, index: usize) -> Result<Word, Fault> {
        self.block.word_at(self.children_byte + index * CHILD_BYTES).ok_or(Fault::Malformed)
    }

    /// The keys in or below the places before `index`, which may be the length.
    #[inline]
    pub(super) fn weight_before(&self, index: usize) -> Weight {
        let Some(last) = index.checked_sub(1) else { return Weight::default() };
        let count_at = |byte: usize| self.block.u32_at(byte).map_or(0, u64::from);
        let keys = match self.height {
            0 => index as u64,
            _ => count_at(self.children_byte + last * CHILD_BYTES + WORD_BYTES),
        };
        let removals =
            self.removals_byte.map_or(0, |byte| count_at(byte as usize + last * COUNT_BYTES));
        Weight { keys, removals }
    }

    #[inline]
    pub(super) fn is_removal(&self, index: usize) -> bool {
        self.removals_byte.is_some()
            && self.weight_before(index + 1).removals > self.weight_before(index).removals
    }

    pub(super) fn subtree(&self, index: usize) -> Result<IndexSubtree, Fault> {
        let [start, end] = [index, index + 1].map(|index| self.weight_before(index));
        let keys = end.keys.checked_sub(start.keys).ok_or(Fault::Malformed)?;
        let removals = end.removals.checked_sub(start.removals).ok_or(Fault::Malformed)?;
        Ok(IndexSubtree { pointer: self.child(index)?, weight: Weight { keys, removals } })
    }
}

/// The first eight of the `len` bytes that `bytes` start with, as a number. Where two of those differ, the
/// bytes compare in the same way.
#[inline(always)]
fn head(bytes: &[u8], len: usize) -> u64 {
    let eight = match bytes.first_chunk() {
        Some(eight) => u64::from_be_bytes(*eight),
        None => bytes.iter().rfold(0, |head, &byte| head >> 8 | u64::from(byte) << 56),
    };
    eight & !u64::MAX.unbounded_shr(8 * len.min(8) as u32)
}

#[inline]
pub(super) fn shared_len(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// Sorted keys that are waiting to be written as nodes of one height.
#[derive(Default)]
pub(super) struct Level {
    pub(super) keys: MemoryRun,
    /// For a branch, each key's child.
    children: Vec<IndexSubtree>,
}

impl Level {
    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    /// The keys come from stored nodes, so one that is out of order is damage.
    #[inline]
    pub(super) fn push_key(&mut self, key: &[u8], is_removal: bool) -> Result<(), Fault> {
        if self.keys.last().is_some_and(|last| last >= key) {
            return Err(Fault::Malformed);
        }
        self.keys.push(key, is_removal);
        Ok(())
    }

    pub(super) fn push_child(
        &mut self,
        first_key: &[u8],
        child: IndexSubtree,
    ) -> Result<(), Fault> {
        self.children.push(child);
        self.push_key(first_key, false)
    }

    /// Whether a leaf of these keys would be too large with `key` after them.
    #[inline]
    pub(super) fn is_full_without(&self, key: &[u8]) -> bool {
        // Sharing a prefix only ever helps, so the sum without it decides most cases.
        self.len() > 0
            && self.keys.text_bytes() + key.len() + 2 * self.len() > NODE_BYTES
            && self.node_bytes(shared_len(self.keys.key(0), key)) + key.len() > NODE_BYTES
    }

    fn node_bytes(&self, prefix_len: usize) -> usize {
        let each = 2 + if self.children.is_empty() { 0 } else { CHILD_BYTES };
        self.text_bytes(&(0..self.len()), prefix_len) + self.len() * each
    }

    fn text_bytes(&self, ranks: &Range<usize>, prefix_len: usize) -> usize {
        self.keys.start(ranks.end) - self.keys.start(ranks.start) - (ranks.len() - 1) * prefix_len
    }

    fn prefix_len(&self, ranks: &Range<usize>) -> usize {
        shared_len(self.keys.key(ranks.start), self.keys.key(ranks.end - 1))
    }

    fn weight_of(&self, rank: usize) -> Weight {
        let own = Weight { keys: 1, removals: self.keys.is_removal(rank).into() };
        self.children.get(rank).map_or(own, |child| child.weight)
    }

    /// Writes the keys as few nodes of even size as will hold them, and adds those to `parent`.
    pub(super) fn write_nodes(
        &self,
        height: u8,
        arena: &mut Arena,
        parent: &mut Self,
    ) -> Result<(), Fault> {
        let len = self.len();
        if len == 0 {
            return Ok(());
        }
        let bytes = self.node_bytes(self.prefix_len(&(0..len)));
        // A branch takes two children however long their keys, so that each level is smaller.
        let least = if height == 0 { 1 } else { 2 };
        let count = bytes.div_ceil(NODE_BYTES).min(len / least).max(len.div_ceil(u16::MAX.into()));
        for part in 0..count {
            self.write_node(len * part / count..len * (part + 1) / count, height, arena, parent)?;
        }
        Ok(())
    }

    pub(super) fn write_node(
        &self,
        ranks: Range<usize>,
        height: u8,
        arena: &mut Arena,
        parent: &mut Self,
    ) -> Result<(), Fault> {
        debug_assert_eq!(height > 0, !self.children.is_empty());
        let first_key = self.keys.key(ranks.start);
        let prefix_len = self.prefix_len(&ranks);
        let suffixes = || ranks.clone().map(|rank| &self.keys.key(rank)[prefix_len..]);
        let pieces = || std::iter::once(&first_key[..prefix_len]).chain(suffixes());
        let text_bytes = self.text_bytes(&ranks, prefix_len);
        let width = if text_bytes > u16::MAX.into() { 4 } else { 2 };
        let children = self.children.get(ranks.clone()).unwrap_or_default();
        let weight = ranks.clone().fold(Weight::default(), |sum, rank| sum + self.weight_of(rank));
        let counted = if weight.removals > 0 { ranks.clone() } else { 0..0 };

        let table_bytes =
            (1 + ranks.len()) * width + children.len() * CHILD_BYTES + counted.len() * COUNT_BYTES;
        let pointer = Own::IndexNode.begin(arena, 4 + table_bytes + text_bytes)?;
        arena.put_bytes(&[height, width as u8 | if counted.is_empty() { 0 } else { HAS_REMOVALS }]);
        arena.put_bytes(&(ranks.len() as u16).to_le_bytes());
        let mut end = 0;
        for piece in pieces() {
            end += piece.len() as u32;
            match width {
                2 => arena.put_bytes(&(end as u16).to_le_bytes()),
                _ => arena.put_bytes(&end.to_le_bytes()),
            }
        }
        let mut keys = 0;
        for child in children {
            keys += child.weight.keys;
            arena.put_word(child.pointer);
            arena.put_bytes(&(keys as u32).to_le_bytes());
        }
        let mut removals = 0;
        for rank in counted {
            removals += self.weight_of(rank).removals;
            arena.put_bytes(&(removals as u32).to_le_bytes());
        }
        for piece in pieces() {
            arena.put_bytes(piece);
        }
        parent.push_child(first_key, IndexSubtree { pointer, weight })
    }

    /// Writes branches over these nodes of `height` until there is one.
    pub(super) fn into_root(
        mut self,
        mut height: u8,
        arena: &mut Arena,
    ) -> Result<Option<IndexSubtree>, Fault> {
        while self.len() > 1 {
            height = height.checked_add(1).ok_or(Fault::Malformed)?;
            let mut parent = Self::default();
            self.write_nodes(height, arena, &mut parent)?;
            self = parent;
        }
        Ok(self.children.first().copied())
    }
}
