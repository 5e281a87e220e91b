//! What two versions of a value share, so that comparing them costs what has changed.
//!
//! A change copies the way to it, and shares every other block with the old version. Of a long array or map that is
//! all the other segments. What is shared is equal. What is not may be equal too, as after its page was collected.
//!
//! A member's *position* is its index in an array, or its place in a map's own order, with removed keys counted.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::array::{Array, MAX_SEGMENT_DEPTH, Segments};
use super::block::{Block, BlockKind};
use super::map::Map;
use super::space::Space;
use super::value::{Content, Value};
use super::word::Offset;

/// Whether both are the same stored block, as in two versions of a page that has only been appended to.
#[inline]
pub(super) fn is_shared(a: Value<'_>, b: Value<'_>) -> bool {
    a.place.word() == b.place.word()
        && a.place
            .word()
            .target()
            .is_some_and(|at| at.index() < common_bytes(a.scope.space, b.scope.space))
}

/// How many of their first bytes two heaps have in the very same memory.
#[inline]
fn common_bytes(a: &Space, b: &Space) -> usize {
    if std::ptr::eq(a, b) {
        a.len()
    } else if a.frozen().as_ptr() == b.frozen().as_ptr() {
        a.frozen().len().min(b.frozen().len())
    } else {
        0
    }
}

/// Members that both versions have in the same segments.
#[derive(Clone, Copy)]
struct SharedStretch {
    old_start: usize,
    new_start: usize,
    len: usize,
}

impl SharedStretch {
    fn old_end(&self) -> usize {
        self.old_start + self.len
    }

    fn new_end(&self) -> usize {
        self.new_start + self.len
    }
}

/// The positions between two stretches, in each version. The last gap reaches past the end.
pub(crate) struct Unshared {
    pub(crate) old: Range<usize>,
    pub(crate) new: Range<usize>,
}

/// The members that two versions of a container share.
pub(crate) struct Sharing {
    /// In the order of both versions. No two of them touch in both.
    stretches: Vec<SharedStretch>,
}

impl Sharing {
    /// Values that are not containers of one form share nothing.
    #[inline]
    pub(crate) fn between(old: Value<'_>, new: Value<'_>) -> Self {
        let may_have_segments = old.block().is_some_and(|block| {
            matches!(block.kind, BlockKind::SEGMENTS | BlockKind::SEGMENTED_MAP | BlockKind::PAIRS)
        });
        if may_have_segments { Self::of_containers(old, new) } else { Self::nothing() }
    }

    fn nothing() -> Self {
        Self { stretches: Vec::new() }
    }

    fn of_containers(old: Value<'_>, new: Value<'_>) -> Self {
        match (old.content(), new.content()) {
            (Content::Array(old), Content::Array(new)) => Self::of_arrays(old, new),
            (Content::Pairs(old), Content::Pairs(new))
                if Subtree::whole(old.list).has_children() =>
            {
                Self::of_arrays(old.list, new.list).in_pairs()
            }
            (Content::Dict(old), Content::Dict(new))
                if let Some(Map::Segmented { keys: old_keys, values: old_values, .. }) =
                    old.as_map()
                    && let Some(Map::Segmented { keys, values, .. }) = new.as_map() =>
            {
                let keys = Self::of_arrays(old_keys, keys).in_place();
                keys.intersection(&Self::of_arrays(old_values, values).in_place())
            }
            _ => Self::nothing(),
        }
    }

    /// Goes down both trees a level at a time, and no further into the segments that both have.
    fn of_arrays(old: Array<'_>, new: Array<'_>) -> Self {
        let common_bytes = common_bytes(old.scope.space, new.scope.space);
        if common_bytes == 0 {
            return Self::nothing();
        }
        let mut olds = vec![Subtree::whole(old)];
        let mut news = vec![Subtree::whole(new)];
        let mut found = Vec::new();
        for _ in 0..=MAX_SEGMENT_DEPTH {
            let candidates = olds.iter().filter(|old| old.block.at.index() < common_bytes);
            let old_starts: HashMap<_, _> =
                candidates.map(|old| (old.identity(), old.start)).collect();
            let mut shared = HashSet::default();
            for new in &news {
                if let Some(&old_start) = old_starts.get(&new.identity()) {
                    found.push(SharedStretch { old_start, new_start: new.start, len: new.len });
                    shared.insert(new.identity());
                }
            }
            olds.retain(|old| !shared.contains(&old.identity()));
            news.retain(|new| !shared.contains(&new.identity()));
            if !olds.iter().chain(&news).any(Subtree::has_children) {
                break;
            }
            olds = next_level(old.scope.space, &olds);
            news = next_level(new.scope.space, &news);
        }
        found.sort_unstable_by_key(|stretch| stretch.new_start);
        Self::joining(found)
    }

    /// Takes stretches in the order of the new version, and leaves out any that is out of order in the old.
    fn joining(found: Vec<SharedStretch>) -> Self {
        let mut stretches = Vec::<SharedStretch>::new();
        for next in found {
            match stretches.last_mut() {
                Some(last) if next.old_start < last.old_end() => {}
                Some(last)
                    if next.old_start == last.old_end() && next.new_start == last.new_end() =>
                {
                    last.len += next.len;
                }
                _ => stretches.push(next),
            }
        }
        Self { stretches }
    }

    /// From the elements of a list of keys and values to its whole pairs.
    fn in_pairs(self) -> Self {
        let mut stretches = Vec::new();
        for own in self.stretches.into_iter().filter(|own| own.old_start % 2 == own.new_start % 2) {
            let new_start = own.new_start.div_ceil(2);
            let len = (own.new_end() / 2).saturating_sub(new_start);
            stretches.push(SharedStretch { old_start: own.old_start.div_ceil(2), new_start, len });
        }
        Self { stretches }
    }

    /// Only the members that have the same position in both.
    pub(super) fn in_place(mut self) -> Self {
        self.stretches.retain(|stretch| stretch.old_start == stretch.new_start);
        self
    }

    /// Both must be [in place](Self::in_place).
    fn intersection(&self, other: &Self) -> Self {
        let mut stretches = Vec::new();
        for own in &self.stretches {
            let first = other.stretches.partition_point(|other| other.new_end() <= own.new_start);
            let later = other.stretches[first..].iter();
            for other in later.take_while(|other| other.new_start < own.new_end()) {
                let start = own.new_start.max(other.new_start);
                let len = own.new_end().min(other.new_end()) - start;
                stretches.push(SharedStretch { old_start: start, new_start: start, len });
            }
        }
        Self { stretches }
    }

    #[inline]
    pub(super) fn is_nothing(&self) -> bool {
        self.stretches.is_empty()
    }

    /// Where the versions may differ, in order.
    #[inline]
    pub(crate) fn gaps(&self) -> impl Iterator<Item = Unshared> {
        (0..=self.stretches.len()).map(|next| {
            let before = next.checked_sub(1).map(|before| &self.stretches[before]);
            let after = self.stretches.get(next);
            Unshared {
                old: before.map_or(0, SharedStretch::old_end)
                    ..after.map_or(usize::MAX, |own| own.old_start),
                new: before.map_or(0, SharedStretch::new_end)
                    ..after.map_or(usize::MAX, |own| own.new_start),
            }
        })
    }

    /// How many members both start with.
    pub(super) fn at_start(&self) -> usize {
        let first = self.stretches.first().filter(|own| own.old_start == 0 && own.new_start == 0);
        first.map_or(0, |first| first.len)
    }

    /// How many members both end with, given their lengths.
    pub(super) fn at_end(&self, old_len: usize, new_len: usize) -> usize {
        let last = self.stretches.last();
        last.filter(|own| own.old_end() == old_len && own.new_end() == new_len)
            .map_or(0, |own| own.len)
    }
}

/// A segment of an array, with the elements that it holds.
#[derive(Clone, Copy)]
struct Subtree<'h> {
    block: Block<'h>,
    start: usize,
    len: usize,
}

impl<'h> Subtree<'h> {
    fn whole(array: Array<'h>) -> Self {
        Self { block: array.block, start: 0, len: array.len() }
    }

    fn identity(&self) -> (Offset, usize) {
        (self.block.at, self.len)
    }

    fn has_children(&self) -> bool {
        self.block.kind == BlockKind::SEGMENTS
    }
}

/// Puts each node's children in its place. A malformed child is left out, and so counts as not shared.
fn next_level<'h>(space: &'h Space, level: &[Subtree<'h>]) -> Vec<Subtree<'h>> {
    let mut next = Vec::new();
    for parent in level {
        if !parent.has_children() {
            next.push(*parent);
            continue;
        }
        for (index, word) in parent.block.words().enumerate() {
            let start = Segments(parent.block).start(index);
            let end = Segments(parent.block).start(index + 1);
            let Some(block) = space.follow(word).filter(|_| start < end && end <= parent.len)
            else {
                break;
            };
            next.push(Subtree { block, start: parent.start + start, len: end - start });
        }
    }
    next
}
