//! Writing one array or dict, in the smallest form that its contents allow.

use super::arena::Arena;
use super::array::{HOLEY_HEADER_BYTES, SEGMENT_BYTES};
use super::block::BlockKind;
use super::element::{ElementKind, HeapItem};
use super::fault::Fault;
use super::intern::ShapeKeys;
use super::map;
use super::word::{WORD_BYTES, Word};

/// The most children that a node of a segmented array has.
pub(super) const MAX_FANOUT: usize = 64;

/// A part of a long array: a leaf, or a node over other segments.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub(super) word: Word,
    pub(super) len: usize,
}

impl Arena {
    /// An array in one block. A holey one must have fewer than 2¹⁶ items.
    #[inline]
    pub(super) fn leaf(&mut self, items: &mut [HeapItem]) -> Result<Word, Fault> {
        if items.is_empty() {
            return Ok(Word::EMPTY_ARRAY);
        }
        let Some(kind) = ElementKind::narrowest(items) else {
            return self.words_block(BlockKind::ARRAY, None, items);
        };
        let present = items.iter().filter(|item| !item.is_null()).count();
        let data_bytes = present << kind.width_log2();
        let pointer = if present == items.len() {
            self.begin(kind.block_kind(), data_bytes)?
        } else {
            self.begin_holey(kind, items, data_bytes)?
        };
        kind.pack(items, &mut self.space.tail);
        Ok(pointer)
    }

    fn begin_holey(
        &mut self,
        kind: ElementKind,
        items: &[HeapItem],
        data_bytes: usize,
    ) -> Result<Word, Fault> {
        let len = u16::try_from(items.len()).expect("leaves are written in short pieces");
        let payload_bytes = HOLEY_HEADER_BYTES + items.len().div_ceil(8) + data_bytes;
        let pointer = self.begin(BlockKind::HOLEY, payload_bytes)?;
        self.put_bytes(&[kind as u8]);
        self.put_bytes(&len.to_le_bytes());
        for eight in items.chunks(8) {
            self.put_bytes(&[eight.iter().rfold(0, |bits, n| bits << 1 | u8::from(!n.is_null()))]);
        }
        Ok(pointer)
    }

    /// Writes the blocks that numbers need, so that every item is a word.
    #[inline]
    fn write_blocks_of(&mut self, items: &mut [HeapItem]) -> Result<(), Fault> {
        for item in items {
            if !matches!(item, HeapItem::Word(_)) {
                *item = HeapItem::Word(self.word_for(*item)?);
            }
        }
        Ok(())
    }

    #[inline]
    fn put_items(&mut self, items: &[HeapItem]) {
        let at = self.space.end();
        self.space.tail.resize(self.space.tail.len() + items.len() * WORD_BYTES, 0);
        let slots = self.space.tail_from(at).as_chunks_mut().0;
        for (i, (slot, item)) in slots.iter_mut().zip(items).enumerate() {
            if let HeapItem::Word(word) = item {
                *slot = word.store(at + i * WORD_BYTES);
            }
        }
    }

    #[inline]
    fn words_block(
        &mut self,
        kind: BlockKind,
        first: Option<Word>,
        items: &mut [HeapItem],
    ) -> Result<Word, Fault> {
        self.write_blocks_of(items)?;
        let pointer = self.begin_words(kind, first, items.len())?;
        self.put_items(items);
        Ok(pointer)
    }

    /// Writes the header of an array, or of a dict and its `shape`. The caller must go on to write `len` words.
    #[inline]
    pub(super) fn begin_words(
        &mut self,
        kind: BlockKind,
        shape: Option<Word>,
        len: usize,
    ) -> Result<Word, Fault> {
        let pointer = self.begin(kind, (shape.iter().len() + len) * WORD_BYTES)?;
        if let Some(shape) = shape {
            self.put_word(shape);
        }
        Ok(pointer)
    }

    /// Puts `segments` under as few nodes as can hold them.
    pub(super) fn group(&mut self, segments: &[Segment]) -> Result<Vec<Segment>, Fault> {
        if segments.len() <= 1 {
            return Ok(segments.to_vec());
        }
        let per_node = segments.len().div_ceil(segments.len().div_ceil(MAX_FANOUT));
        let node = |children: &[Segment]| {
            let word = self.begin(BlockKind::SEGMENTS, children.len() * SEGMENT_BYTES)?;
            for child in children.iter() {
                self.put_word(child.word);
            }
            let mut len = 0;
            for child in children {
                len += child.len;
                self.put_bytes(&u32::try_from(len).map_err(|_| Fault::TooLarge)?.to_le_bytes());
            }
            Ok(Segment { word, len })
        };
        segments.chunks(per_node).map(node).collect()
    }

    /// The array that `segments` make up.
    pub(super) fn join(&mut self, mut segments: Vec<Segment>) -> Result<Word, Fault> {
        while segments.len() > 1 {
            segments = self.group(&segments)?;
        }
        Ok(segments.first().map_or(Word::EMPTY_ARRAY, |root| root.word))
    }

    /// A dict. A repeated key keeps its first place and its last value.
    #[inline]
    pub(super) fn dict(
        &mut self,
        keys: ShapeKeys<'_>,
        values: &mut [HeapItem],
    ) -> Result<Word, Fault> {
        if values.is_empty() {
            return Ok(Word::EMPTY_DICT);
        }
        if keys.suits_a_shape(values.len())
            && let Some(shape) = self.existing_shape(keys)
        {
            return self.words_block(BlockKind::DICT, Some(shape), values);
        }
        self.dict_with_new_keys(keys, values)
    }

    fn dict_with_new_keys(
        &mut self,
        list: ShapeKeys<'_>,
        values: &mut [HeapItem],
    ) -> Result<Word, Fault> {
        let keys: Vec<_> = list.keys().collect();
        if keys.len() != values.len() {
            return Err(Fault::Malformed);
        }
        let mut order: Vec<_> = (0..keys.len() as u32).collect();
        order.sort_by_key(|&position| keys[position as usize]);
        if order.windows(2).any(|pair| keys[pair[0] as usize] == keys[pair[1] as usize]) {
            return self.dict_with_repeats(&keys, &order, values);
        }
        if list.suits_a_shape(keys.len())
            && let Some(shape) = self.earned_shape(list)?
        {
            return self.words_block(BlockKind::DICT, Some(shape), values);
        }

        let key_words: Vec<_> =
            keys.iter().map(|key| self.string(key)).collect::<Result<_, _>>()?;
        self.write_blocks_of(values)?;
        let pointer = self.begin(BlockKind::MAP, map::payload_bytes(keys.len()))?;
        for key in key_words {
            self.put_word(key);
        }
        self.put_items(values);
        let width = map::position_bytes(keys.len());
        for position in order.iter() {
            self.put_bytes(&position.to_le_bytes()[..width]);
        }
        Ok(pointer)
    }

    fn dict_with_repeats(
        &mut self,
        keys: &[&[u8]],
        order: &[u32],
        values: &[HeapItem],
    ) -> Result<Word, Fault> {
        let mut kept = vec![None; keys.len()];
        for repeats in order.chunk_by(|&a, &b| keys[a as usize] == keys[b as usize]) {
            for &position in repeats {
                let earlier = kept[repeats[0] as usize].replace(values[position as usize]);
                if let Some(HeapItem::Word(word)) = earlier {
                    self.discard(word)?;
                }
            }
        }
        let mut list = Vec::new();
        let kept_keys = keys.iter().zip(&kept).filter(|(_, value)| value.is_some());
        for (key, _) in kept_keys {
            ShapeKeys::push(key, &mut list);
        }
        self.dict(ShapeKeys(&list), &mut kept.into_iter().flatten().collect::<Vec<_>>())
    }
}
