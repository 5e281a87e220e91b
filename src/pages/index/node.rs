//! A node of an index tree: sorted keys, with what they all start with written once.
//!
//! After its height, its width and a `u16` count come where the prefix and each suffix end, then in
//! a branch a pointer and a running count for each child, then the prefix and the suffixes. A
//! branch's keys are its children's first keys.

use std::hint::select_unpredictable;

use crate::heap::{Arena, Block, Fault, WORD_BYTES, Word};
use crate::pages::layout::Own;

/// Nodes are cut at about this size. A change copies one for each level.
const NODE_BYTES: usize = 512;
const HEADER_BYTES: usize = Own::FIELDS + 4;
const CHILD_BYTES: usize = WORD_BYTES + 4;

#[derive(Clone, Copy)]
pub(in crate::pages) struct Node<'h> {
    block: Block<'h>,
    /// 0 for a leaf.
    pub(in crate::pages) height: u8,
    pub(in crate::pages) len: usize,
    /// Whether the ends are `u32`s, not `u16`s.
    is_wide: bool,
    children_byte: usize,
    text: &'h [u8],
}

impl<'h> Node<'h> {
    #[inline]
    pub(in crate::pages) fn read(block: Block<'h>) -> Option<Self> {
        let &[_, height, width, low, high] = block.payload.first_chunk()?;
        let len = usize::from(u16::from_le_bytes([low, high]));
        if Own::of(&block) != Some(Own::IndexNode) || !matches!(width, 2 | 4) || len == 0 {
            return None;
        }
        let children_byte = HEADER_BYTES + (1 + len) * usize::from(width);
        let text =
            block.payload.get(children_byte + if height > 0 { len * CHILD_BYTES } else { 0 }..)?;
        Some(Self { block, height, len, is_wide: width == 4, children_byte, text })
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
        indexes: std::ops::Range<usize>,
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
        let (mut low, mut len) = (0, self.len);
        while len > 1 {
            let middle = low + len / 2;
            low = select_unpredictable(self.is_below(middle, (rest, wanted))?, middle, low);
            len -= len / 2;
        }
        Ok(low + usize::from(self.is_below(low, (rest, wanted))?))
    }

    /// Whether suffix `index` is less than some bytes, which come with their [`head`].
    #[inline(always)]
    fn is_below(&self, index: usize, (bytes, wanted): (&[u8], u64)) -> Result<bool, Fault> {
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

    /// How many keys lie below the children before `index`, which may be the length.
    #[inline]
    pub(super) fn start(&self, index: usize) -> usize {
        match index.checked_sub(1) {
            Some(before) if self.height > 0 => self
                .block
                .u32_at(self.children_byte + before * CHILD_BYTES + WORD_BYTES)
                .unwrap_or(0) as usize,
            _ => index,
        }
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
    text: Vec<u8>,
    ends: Vec<usize>,
    /// For a branch, each key's child and how many keys lie below it.
    pub(super) children: Vec<(Word, usize)>,
}

impl Level {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    fn start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    pub(super) fn key(&self, index: usize) -> &[u8] {
        &self.text[self.start(index)..self.ends[index]]
    }

    #[inline]
    pub(super) fn push(&mut self, key: &[u8], child: Option<(Word, usize)>) {
        self.text.extend_from_slice(key);
        self.ends.push(self.text.len());
        self.children.extend(child);
    }

    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
        self.children.clear();
    }

    /// Whether a node of these keys would be too large with `key` after them.
    #[inline]
    pub(super) fn is_full_without(&self, key: &[u8]) -> bool {
        // Sharing a prefix only ever helps, so the sum without it decides most cases.
        self.len() > 0
            && self.text.len() + key.len() + 2 * self.len() > NODE_BYTES
            && self.node_bytes(0..self.len(), shared_len(self.key(0), key)) + key.len() > NODE_BYTES
    }

    fn node_bytes(&self, keys: std::ops::Range<usize>, prefix_len: usize) -> usize {
        let each = 2 + if self.children.is_empty() { 0 } else { CHILD_BYTES };
        self.start(keys.end) - self.start(keys.start) - (keys.len() - 1) * prefix_len
            + keys.len() * each
    }

    fn prefix_len(&self, keys: &std::ops::Range<usize>) -> usize {
        shared_len(self.key(keys.start), self.key(keys.end - 1))
    }

    /// Writes the keys as few nodes of even size as will hold them, and adds those to `parent`.
    pub(super) fn write_nodes(
        &self,
        height: u8,
        arena: &mut Arena,
        parent: &mut Self,
    ) -> Result<(), Fault> {
        if self.len() == 0 {
            return Ok(());
        }
        let bytes = self.node_bytes(0..self.len(), self.prefix_len(&(0..self.len())));
        // A branch takes two children however long their keys, so that each level is smaller.
        let least = if height == 0 { 1 } else { 2 };
        let count = bytes
            .div_ceil(NODE_BYTES)
            .min(self.len() / least)
            .max(self.len().div_ceil(u16::MAX.into()));
        (0..count).try_for_each(|part| {
            self.write_node(
                self.len() * part / count..self.len() * (part + 1) / count,
                height,
                arena,
                parent,
            )
        })
    }

    pub(super) fn write_node(
        &self,
        keys: std::ops::Range<usize>,
        height: u8,
        arena: &mut Arena,
        parent: &mut Self,
    ) -> Result<(), Fault> {
        let prefix_len = self.prefix_len(&keys);
        let suffixes = || keys.clone().map(|index| &self.key(index)[prefix_len..]);
        let pieces = || std::iter::once(&self.key(keys.start)[..prefix_len]).chain(suffixes());
        let text_bytes =
            self.start(keys.end) - self.start(keys.start) - (keys.len() - 1) * prefix_len;
        let width = if text_bytes > u16::MAX.into() { 4 } else { 2 };
        let children = self.children.get(keys.clone()).unwrap_or_default();

        let field_bytes = 4 + (1 + keys.len()) * width + children.len() * CHILD_BYTES + text_bytes;
        let pointer = Own::IndexNode.begin(arena, field_bytes)?;
        arena.put_bytes(&[height, width as u8]);
        arena.put_bytes(&(keys.len() as u16).to_le_bytes());
        let mut end = 0;
        for piece in pieces() {
            end += piece.len() as u32;
            match width {
                2 => arena.put_bytes(&(end as u16).to_le_bytes()),
                _ => arena.put_bytes(&end.to_le_bytes()),
            }
        }
        let mut below = 0;
        for &(child, count) in children {
            below += count;
            arena.put_word(child);
            arena.put_bytes(&(below as u32).to_le_bytes());
        }
        pieces().for_each(|piece| arena.put_bytes(piece));
        parent.push(
            self.key(keys.start),
            Some((pointer, if height == 0 { keys.len() } else { below })),
        );
        Ok(())
    }

    /// Writes branches over these nodes of `height` until there is one. Gives it and its count.
    pub(super) fn into_root(
        mut self,
        mut height: u8,
        arena: &mut Arena,
    ) -> Result<Option<(Word, usize)>, Fault> {
        while self.len() > 1 {
            height = height.checked_add(1).ok_or(Fault::Malformed)?;
            let mut parent = Self::default();
            self.write_nodes(height, arena, &mut parent)?;
            self = parent;
        }
        Ok(self.children.first().copied())
    }
}
