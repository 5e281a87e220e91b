//! The changes since a page was collected: a persistent trie over its base table.
//!
//! It is keyed by an id's distance from the page's lowest, four bits a level. A node is a 16-bit
//! map of its children and a word for each. An absent word at the bottom is a removal.

use super::layout::Own;
use super::rows::Direction;
use crate::heap::{Arena, Block, Fault, Offset, Place, Space, WORD_BYTES, Word};
use crate::model::Id;

const DIGIT_BITS: u32 = 4;
const FANOUT: usize = 1 << DIGIT_BITS;
pub(super) const MAX_HEIGHT: u8 = (Id::BITS / DIGIT_BITS) as u8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Trie {
    pub(super) root: Word,
    /// 0 if the trie is empty.
    pub(super) height: u8,
    pub(super) low: Id,
}

#[derive(Clone, Copy)]
struct TrieNode<'h> {
    block: Block<'h>,
    bitmap: u16,
}

impl<'h> TrieNode<'h> {
    const WORDS: usize = Own::FIELDS + 2;

    #[inline]
    fn at(space: &'h Space, pointer: Word) -> Result<Self, Fault> {
        let block = Own::TrieNode.follow(space, pointer)?;
        let bitmap = block.payload[Own::FIELDS..]
            .first_chunk()
            .map_or(0, |bytes| u16::from_le_bytes(*bytes));
        let is_whole =
            block.payload.len() == Self::WORDS + bitmap.count_ones() as usize * WORD_BYTES;
        (bitmap != 0 && is_whole).then_some(Self { block, bitmap }).ok_or(Fault::Malformed)
    }

    #[inline]
    fn child(&self, digit: u32) -> Option<Place> {
        let byte =
            Self::WORDS + (self.bitmap & !(u16::MAX << digit)).count_ones() as usize * WORD_BYTES;
        let word = self.block.word_at(byte).filter(|_| self.bitmap >> digit & 1 == 1)?;
        Some(Place::new(self.block.at + byte, word))
    }
}

/// The digit of `key` in a node that is `level` above the bottom.
#[inline]
fn digit(key: u64, level: u8) -> u32 {
    (key >> (u32::from(level) * DIGIT_BITS)) as u32 % FANOUT as u32
}

impl Trie {
    pub(super) fn empty(low: Id) -> Self {
        Self { root: Word::NULL, height: 0, low }
    }

    #[inline]
    fn last_key(&self) -> Option<u64> {
        u64::MAX.checked_shr(Id::BITS - u32::from(self.height) * DIGIT_BITS)
    }

    /// The word for `id`, if it has changed. `before_reading` is shown each node first.
    #[inline]
    pub(super) fn get<E: From<Fault>>(
        &self,
        space: &Space,
        id: Id,
        mut before_reading: impl FnMut(Offset) -> Result<(), E>,
    ) -> Result<Option<Place>, E> {
        let Some(key) = id.checked_sub(self.low).filter(|&key| Some(key) <= self.last_key()) else {
            return Ok(None);
        };
        let mut place = Place::from(self.root);
        for level in (0..self.height).rev() {
            before_reading(place.word().target().ok_or(Fault::Malformed)?)?;
            let Some(child) = TrieNode::at(space, place.word())?.child(digit(key, level)) else {
                return Ok(None);
            };
            place = child;
        }
        Ok(Some(place))
    }

    /// The last id whose way down shares its first `depth` steps with that of `id`.
    pub(super) fn last_id_beside(&self, id: Id, depth: u8) -> Id {
        let below = Self { height: self.height - depth, ..*self }.last_key().unwrap_or(0);
        self.low.saturating_add((id - self.low) | below)
    }

    /// The nearest changed id, starting at `from`.
    pub(super) fn seek(
        &self,
        space: &Space,
        from: Id,
        direction: Direction,
    ) -> Result<Option<(Id, Place)>, Fault> {
        let key = self.last_key().and_then(|last| match direction {
            Direction::Forward => Some(from.saturating_sub(self.low)).filter(|&key| key <= last),
            Direction::Backward => from.checked_sub(self.low).map(|key| key.min(last)),
        });
        let Some(key) = key else { return Ok(None) };
        let found = seek_below(space, self.root.into(), self.height, Some(key), direction)?;
        found
            .map(|(key, place)| Ok((self.low.checked_add(key).ok_or(Fault::Malformed)?, place)))
            .transpose()
    }

    /// The last of the removed ids that follow `id` in its own node with no gap, or `id` itself.
    pub(super) fn last_removed_after(
        &self,
        space: &Space,
        id: Id,
        direction: Direction,
    ) -> Result<Id, Fault> {
        let mut bottom = Offset(0);
        let mut depth = 0;
        self.get(space, id, |node| {
            bottom = node;
            depth += 1;
            Ok::<_, Fault>(())
        })?;
        if depth == 0 || depth < self.height {
            return Ok(id);
        }
        let node = TrieNode::at(space, Word::pointer(bottom))?;
        let own = digit(id - self.low, 0);
        let change = |digit: u32| {
            Some(((id - Id::from(own)).checked_add(digit.into())?, node.child(digit)?.word()))
        };
        Ok(match direction {
            Direction::Forward => {
                direction.last_removed(id, (own..FANOUT as u32).map_while(change))
            }
            Direction::Backward => direction.last_removed(id, (0..own).rev().map_while(change)),
        })
    }

    /// A trie that also has `changes`, which are in order of id, and shares the untouched nodes.
    pub(super) fn with(mut self, arena: &mut Arena, changes: &[(Id, Word)]) -> Result<Self, Fault> {
        let Some(&(last_id, _)) = changes.last() else { return Ok(self) };
        while self.last_key() < Some(last_id - self.low) {
            if self.root != Word::NULL {
                self.root =
                    write_node(arena, &std::array::from_fn(|i| (i == 0).then_some(self.root)))?;
            }
            self.height += 1;
        }
        let root = Some(self.root).filter(|&root| root != Word::NULL);
        Ok(Self { root: self.rewrite(arena, root, self.height - 1, changes)?, ..self })
    }

    fn rewrite(
        &self,
        arena: &mut Arena,
        node: Option<Word>,
        level: u8,
        changes: &[(Id, Word)],
    ) -> Result<Word, Fault> {
        let mut children = [None; FANOUT];
        if let Some(pointer) = node {
            let node = TrieNode::at(arena.space(), pointer)?;
            children =
                std::array::from_fn(|digit| node.child(digit as u32).map(|place| place.word()));
            arena.note_copy_of(node.block.payload);
            arena.tally.dead_bytes += node.block.total_bytes();
        }
        let digit = |change: &(Id, Word)| digit(change.0 - self.low, level) as usize;
        for own in changes.chunk_by(|a, b| digit(a) == digit(b)) {
            let child = &mut children[digit(&own[0])];
            *child = Some(if level == 0 {
                own[0].1
            } else {
                self.rewrite(arena, *child, level - 1, own)?
            });
        }
        write_node(arena, &children)
    }

    /// The ids whose words are not those of an `older` trie of the same page, in order.
    pub(super) fn ids_changed_since(&self, space: &Space, older: &Self) -> Result<Vec<Id>, Fault> {
        let subtree = |trie: &Self| (trie.height > 0).then_some((trie.root, trie.height));
        let mut ids = Vec::new();
        let mut steps_left = space.len();
        let mut pending = Vec::from_iter(subtree(self).map(|own| (0, own, subtree(older))));
        while let Some((key, own @ (word, height), old)) = pending.pop() {
            // Each step takes a word of the page, unless a malformed trie shares its nodes.
            steps_left = steps_left.checked_sub(1).ok_or(Fault::Malformed)?;
            if old == Some(own) {
                continue;
            } else if height == 0 {
                ids.push(self.low.checked_add(key).ok_or(Fault::Malformed)?);
                continue;
            }
            let node = TrieNode::at(space, word)?;
            let level = height - 1;
            let old_node = old
                .filter(|old| old.1 == height)
                .map(|old| TrieNode::at(space, old.0))
                .transpose()?;
            for digit in (0..FANOUT as u32).rev() {
                let Some(child) = node.child(digit) else { continue };
                let old = match old_node {
                    Some(node) => node.child(digit).map(|child| (child.word(), level)),
                    // The trie has grown, and the older one is its first subtree.
                    None => old.filter(|_| digit == 0),
                };
                pending.push((key << DIGIT_BITS | u64::from(digit), (child.word(), level), old));
            }
        }
        Ok(ids)
    }

    /// Shows `is_new` each node, and goes below those that it has not seen.
    pub(super) fn for_each_node(
        &self,
        space: &Space,
        mut is_new: impl FnMut(Offset) -> bool,
    ) -> Result<(), Fault> {
        let mut pending = vec![(self.root, self.height)];
        while let Some((pointer, height)) = pending.pop() {
            if height > 0 && pointer.target().is_none_or(&mut is_new) {
                let node = TrieNode::at(space, pointer)?;
                let children = (0..FANOUT as u32).filter_map(|digit| node.child(digit));
                pending.extend(children.map(|child| (child.word(), height - 1)));
            }
        }
        Ok(())
    }
}

/// The nearest key from `bound` on, or the nearest of all, in a subtree of `height` levels.
fn seek_below(
    space: &Space,
    place: Place,
    height: u8,
    bound: Option<u64>,
    direction: Direction,
) -> Result<Option<(u64, Place)>, Fault> {
    let Some(level) = height.checked_sub(1) else { return Ok(Some((0, place))) };
    let node = TrieNode::at(space, place.word())?;
    let own_digit = bound.map(|key| digit(key, level));
    let mut candidates = u64::from(node.bitmap)
        & own_digit.map_or(u64::MAX, |digit| match direction {
            Direction::Forward => u64::MAX << digit,
            Direction::Backward => u64::MAX >> (63 - digit),
        });
    while let Some(digit) = direction.nearest_bit(candidates) {
        let child = node.child(digit).ok_or(Fault::Malformed)?;
        let bound = bound.filter(|_| own_digit == Some(digit));
        if let Some((key, place)) = seek_below(space, child, level, bound, direction)? {
            return Ok(Some((u64::from(digit) << (u32::from(level) * DIGIT_BITS) | key, place)));
        }
        candidates &= !(1 << digit);
    }
    Ok(None)
}

fn write_node(arena: &mut Arena, children: &[Option<Word>; FANOUT]) -> Result<Word, Fault> {
    let bitmap =
        children.iter().rfold(0_u16, |bitmap, child| bitmap << 1 | u16::from(child.is_some()));
    let pointer = Own::TrieNode.begin(arena, 2 + bitmap.count_ones() as usize * WORD_BYTES)?;
    arena.put_bytes(&bitmap.to_le_bytes());
    for &child in children.iter().flatten() {
        arena.put_word(child);
    }
    Ok(pointer)
}
