//! Changing arrays. A long one is cut into segments on its first change.
//!
//! A changed leaf is written afresh in the narrowest kind that fits, so kinds widen and narrow as
//! elements come and go.

use crate::heap::arena::Arena;
use crate::heap::array::{MAX_SEGMENT_DEPTH, Segments};
use crate::heap::block::BlockKind;
use crate::heap::containers::Segment;
use crate::heap::element::HeapItem;
use crate::heap::fault::Fault;
use crate::heap::value::Value;
use crate::heap::word::Word;

/// The length of the leaves that a long array is cut into.
const LEAF_LEN: usize = 256;
/// A leaf is cut when it is changed at this length or more.
const MAX_LEAF_LEN: usize = 2 * LEAF_LEN;

/// A change at one index of an array, as it was before any change.
#[derive(Clone, Copy)]
pub(in crate::heap) enum Splice<T = HeapItem> {
    Set(T),
    /// Goes before the element at the index, which may be the length.
    Insert(T),
    Remove,
}

impl Arena {
    /// Applies `splices`, which are in order of index. What they displace is the caller's to discard.
    pub(in crate::heap) fn splice(
        &mut self,
        array: Word,
        splices: &[(usize, Splice)],
    ) -> Result<Word, Fault> {
        let segments = self.splice_segment(array, 0, splices, 0)?;
        self.join(segments)
    }

    /// A new array that is ready to be changed cheaply.
    pub(in crate::heap) fn array_in_segments(
        &mut self,
        items: &mut [HeapItem],
    ) -> Result<Word, Fault> {
        let mut segments = Vec::new();
        self.write_leaves(items, &mut segments)?;
        self.join(segments)
    }

    /// What replaces `segment`, whose first element has index `start`.
    fn splice_segment(
        &mut self,
        segment: Word,
        start: usize,
        mut splices: &[(usize, Splice)],
        depth: usize,
    ) -> Result<Vec<Segment>, Fault> {
        let block = self.space.follow(segment);
        if let Some(block) = block {
            self.note_copy_of(block.payload);
            self.tally.dead_bytes += block.total_bytes();
        }
        let Some(node) = block.filter(|block| block.kind == BlockKind::SEGMENTS).map(Segments)
        else {
            return self.splice_leaf(segment, start, splices);
        };
        if depth == MAX_SEGMENT_DEPTH {
            return Err(Fault::Malformed);
        }
        let old: Vec<_> = (node.0.words().enumerate())
            .map(|(i, word)| (word, start + node.start(i)..start + node.start(i + 1)))
            .collect();
        let mut children = Vec::with_capacity(old.len() + 1);
        for (i, (word, range)) in old.iter().enumerate() {
            match take_before(&mut splices, (i + 1 < old.len()).then_some(range.end)) {
                [] => children.push(Segment { word: *word, len: range.len() }),
                own => children.extend(self.splice_segment(*word, range.start, own, depth + 1)?),
            }
        }
        self.group(&children)
    }

    fn splice_leaf(
        &mut self,
        leaf: Word,
        start: usize,
        mut splices: &[(usize, Splice)],
    ) -> Result<Vec<Segment>, Fault> {
        let len = self.value(leaf.into()).as_array().ok_or(Fault::Malformed)?.len();
        let step = if len < MAX_LEAF_LEN { MAX_LEAF_LEN } else { LEAF_LEN };
        let mut segments = Vec::new();
        let mut items = Vec::new();
        for first in (0..len.max(1)).step_by(step) {
            let own =
                take_before(&mut splices, (first + step < len).then_some(start + first + step));
            let array = self.value(leaf.into()).as_array().ok_or(Fault::Malformed)?;
            let mut old = array.iter().skip(first).take(step);
            let mut index = start + first;
            let mut unboxed_bytes = 0;
            let mut keep = |value: Value<'_>| {
                let item = value.item();
                if let (HeapItem::Int(_) | HeapItem::F32(_) | HeapItem::F64(_), Some(block)) =
                    (item, value.block())
                {
                    self.note_copy_of(block.payload);
                    unboxed_bytes += block.total_bytes();
                }
                item
            };
            for &(at, splice) in own {
                items.extend(old.by_ref().take(at.saturating_sub(index)).map(&mut keep));
                index = at;
                if let Splice::Set(item) | Splice::Insert(item) = splice {
                    items.push(item);
                }
                if let Splice::Set(_) | Splice::Remove = splice {
                    old.next();
                    index += 1;
                }
            }
            items.extend(old.map(keep));
            self.tally.dead_bytes += unboxed_bytes;
            self.write_leaves(&mut items, &mut segments)?;
            items.clear();
        }
        Ok(segments)
    }

    fn write_leaves(
        &mut self,
        items: &mut [HeapItem],
        out: &mut Vec<Segment>,
    ) -> Result<(), Fault> {
        let step = if items.len() <= MAX_LEAF_LEN { MAX_LEAF_LEN } else { LEAF_LEN };
        for items in items.chunks_mut(step) {
            out.push(Segment { word: self.leaf(items)?, len: items.len() });
        }
        Ok(())
    }
}

/// Takes the splices before index `end`, or all of them.
fn take_before<'s>(
    splices: &mut &'s [(usize, Splice)],
    end: Option<usize>,
) -> &'s [(usize, Splice)] {
    let taken;
    (taken, *splices) =
        splices.split_at(splices.partition_point(|(at, _)| end.is_none_or(|end| *at < end)));
    taken
}
