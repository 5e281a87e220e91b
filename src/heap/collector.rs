//! Cheney's copying collector.
//!
//! It copies one root at a time, breadth first, so each entry ends up in one piece. A block is
//! copied as it is, and its pointers are put right when the scan reaches it. The old heap is never
//! written. Containers are never shared and so need no forwarding; shapes, symbols and long strings
//! are forwarded through a side table, and short strings find each other by their text.
//!
//! A root that is a dict is the exception to copying as it is: it may be [packed](super::packing) on the way, or unpacked.

use foldhash::HashMap;

use super::arena::Arena;
use super::block::{Block, BlockKind};
use super::dict::Dict;
use super::element::HeapItem;
use super::fault::Fault;
use super::intern::{ShapeKeys, name_of};
use super::link::Link;
use super::map::Map;
use super::packing::Conversions;
use super::space::Space;
use super::value::{Place, Scope, Value, link_in};
use super::word::{Offset, Tagged, WORD_BYTES, Word};

/// A string up to this long is hashed again at each use, which is quicker than a side table.
const SHORT_TEXT_BYTES: usize = 256;

/// Words of the old heap that have been copied, and not yet scanned.
struct Unscanned<'h> {
    words: &'h [[u8; WORD_BYTES]],
    from: Offset,
    to: Offset,
}

/// A block of the old heap by its offset and kind, and its copy.
#[derive(Clone, Copy)]
struct Recent(Offset, BlockKind, Word);

const NOTHING_RECENT: Recent = Recent(Offset(0), BlockKind::OWNER, Word::NULL);
const RECENT_LEN: usize = 1024;

/// Copies values out of one heap and into one other.
pub(crate) struct Collector<'h> {
    from: &'h Space,
    /// Noting these saves parsing every block of the new heap to find them.
    unscanned: Vec<Unscanned<'h>>,
    /// The level before those, kept for the sake of its allocation.
    scanning: Vec<Unscanned<'h>>,
    /// The members of containers that have changed their form, each with the place for its word.
    unplaced: Vec<(Place, Offset)>,
    /// The copies of the shapes, symbols and long strings, by where those are.
    forwarded: HashMap<Offset, Word>,
    /// Those of the strings and shapes that were met last, each at its offset's hash. It may be empty.
    recent: Vec<Recent>,
    forwarded_bytes: usize,
    /// No block is copied twice, so running out means a cycle or shared containers.
    bytes_left: usize,
    /// The same for the values inside records, which take a bit or more each.
    inline_values_left: usize,
    packs: bool,
    /// Only a collector of a whole heap meets enough records to gain by them.
    conversions: Option<Box<Conversions>>,
    /// Whether maps that turn out to have the same keys are given a shape.
    makes_shapes: bool,
    relink: Option<&'h dyn Fn(Link) -> Link>,
}

impl<'h> Collector<'h> {
    pub(crate) fn new(from: &'h Space) -> Self {
        Self {
            unplaced: Vec::new(),
            inline_values_left: from.len().saturating_mul(8),
            packs: false,
            conversions: None,
            from,
            forwarded: HashMap::default(),
            recent: Vec::new(),
            unscanned: Vec::new(),
            scanning: Vec::new(),
            forwarded_bytes: 0,
            bytes_left: from.len(),
            makes_shapes: true,
            relink: None,
        }
    }

    /// A collector that takes longer to set up, and is quicker for each block.
    pub(crate) fn of_whole_heap(from: &'h Space) -> Self {
        Self {
            recent: vec![NOTHING_RECENT; RECENT_LEN],
            conversions: Some(Box::default()),
            ..Self::new(from)
        }
    }

    /// A collector that passes each link through `relink`.
    pub(crate) fn relinking(from: &'h Space, relink: &'h dyn Fn(Link) -> Link) -> Self {
        Self { relink: Some(relink), ..Self::new(from) }
    }

    pub(crate) fn making_shapes(self, makes_shapes: bool) -> Self {
        Self { makes_shapes, ..self }
    }

    /// Whether roots become packed records where they can. If not, records are unpacked.
    #[inline]
    pub(crate) fn packing(self, packs: bool) -> Self {
        Self { packs, ..self }
    }

    #[inline]
    pub(super) fn old_space(&self) -> &'h Space {
        self.from
    }

    /// A value of the old heap.
    #[inline(always)]
    pub(super) fn old(&self, place: Place) -> Value<'h> {
        Scope::nameless(self.from).at(place)
    }

    /// Forgets what was copied, since the next roots go to a heap that has none of it.
    pub(crate) fn start_another_heap(&mut self) {
        self.forwarded.clear();
        self.recent.fill(NOTHING_RECENT);
        if let Some(conversions) = &mut self.conversions {
            conversions.clear();
        }
        self.bytes_left += std::mem::take(&mut self.forwarded_bytes);
    }

    /// Copies the whole value of an object, to a word that can be read without lying in the heap.
    pub(crate) fn copy_root(&mut self, root: Place, to: &mut Arena) -> Result<Word, Fault> {
        let root = self.copy(root, to)?;
        to.root_for(HeapItem::Word(root))
    }

    /// Copies everything that `root` reaches.
    pub(crate) fn copy(&mut self, root: Place, to: &mut Arena) -> Result<Word, Fault> {
        self.unscanned.clear();
        self.unplaced.clear();
        let packed = if self.packs { self.pack(root, to)? } else { None };
        let root = match packed {
            Some(record) => record,
            None => self.evacuate_value(root, to)?,
        };
        let mut level = std::mem::take(&mut self.scanning);
        while !self.unscanned.is_empty() || !self.unplaced.is_empty() {
            while let Some((value, at)) = self.unplaced.pop() {
                let word = self.evacuate_value(value, to)?;
                to.set_word(at, word);
            }
            level.clear();
            std::mem::swap(&mut level, &mut self.unscanned);
            for next in &level {
                self.scan(next, to)?;
            }
        }
        self.scanning = level;
        Ok(root)
    }

    #[inline]
    fn pack(&mut self, root: Place, to: &mut Arena) -> Result<Option<Word>, Fault> {
        let Some(mut conversions) = self.conversions.take() else { return to.pack(self, root) };
        let packed = conversions.pack(self, root, to);
        self.conversions = Some(conversions);
        packed
    }

    /// Has the word at `at` in the new heap become a copy of `value`, now or later.
    #[inline]
    pub(super) fn copy_into(&mut self, value: Place, at: Offset, to: &mut Arena) {
        if value.word().is_plain() {
            to.set_word(at, value.word());
        } else {
            self.unplaced.push((value, at));
        }
    }

    /// Like [`evacuate`](Self::evacuate), for a value that may lie inside a record or a packed array.
    #[inline]
    fn evacuate_value(&mut self, place: Place, to: &mut Arena) -> Result<Word, Fault> {
        let value = self.old(place);
        match place.word().tagged() {
            Tagged::InlineText { .. } => to.string(value.text_bytes().ok_or(Fault::Malformed)?),
            Tagged::InlineDict { .. } => self.evacuate_record(place, to),
            Tagged::InlineArray { .. } => {
                let array = value.as_array().ok_or(Fault::Malformed)?;
                self.block_of_values(BlockKind::ARRAY, None, array.iter(), to)
            }
            Tagged::Element(_) => match value.item() {
                HeapItem::Word(_) => Err(Fault::Malformed),
                number => to.word_for(number),
            },
            _ => self.evacuate(place.word(), to),
        }
    }

    /// Copies a packed record, or a dict inside one, as a dict of words.
    fn evacuate_record(&mut self, place: Place, to: &mut Arena) -> Result<Word, Fault> {
        let dict = Dict::packed(self.old(place)).ok_or(Fault::Malformed)?;
        let shape = self.shape_of(&dict, to)?.ok_or(Fault::Malformed)?;
        let values = (0..dict.len()).map(|slot| dict.value_at(slot));
        self.block_of_values(BlockKind::DICT, Some(shape), values, to)
    }

    fn block_of_values(
        &mut self,
        kind: BlockKind,
        first: Option<Word>,
        values: impl ExactSizeIterator<Item = Value<'h>>,
        to: &mut Arena,
    ) -> Result<Word, Fault> {
        self.spend_inline(values.len())?;
        let pointer = to.begin_words(kind, first, values.len())?;
        for value in values {
            let at = to.space.end();
            to.put_word(Word::NULL);
            self.copy_into(value.place, at, to);
        }
        Ok(pointer)
    }

    #[inline]
    fn spend_inline(&mut self, values: usize) -> Result<(), Fault> {
        let left = self.inline_values_left.checked_sub(values);
        self.inline_values_left = left.ok_or(Fault::Malformed)?;
        Ok(())
    }

    /// The shape that a dict has in the new heap. A map has one only if that heap has it already.
    #[inline]
    pub(super) fn shape_of(
        &mut self,
        dict: &Dict<'h>,
        to: &mut Arena,
    ) -> Result<Option<Word>, Fault> {
        if let Some(shape) = dict.shape_pointer() {
            return self.copied_shape(shape, to).map(Some);
        }
        let list = dict.as_map().filter(|map| matches!(map, Map::Flat { .. })).and_then(key_list);
        Ok(list.and_then(|list| to.existing_shape(ShapeKeys(&list))))
    }

    #[inline(always)]
    fn copied_shape(&mut self, shape: Word, to: &mut Arena) -> Result<Word, Fault> {
        let at = shape.target().ok_or(Fault::Malformed)?;
        self.unless_recent(at, BlockKind::SHAPE, |this| this.shape(shape, to))
    }

    #[inline(always)]
    pub(super) fn evacuate_string(
        &mut self,
        at: Offset,
        text: &[u8],
        to: &mut Arena,
    ) -> Result<Word, Fault> {
        if text.len() <= SHORT_TEXT_BYTES {
            self.unless_recent(at, BlockKind::STRING, |_| to.string(text))
        } else {
            self.forward(at, |_| to.string(text))
        }
    }

    #[inline(always)]
    fn scan(&mut self, next: &Unscanned<'h>, to: &mut Arena) -> Result<(), Fault> {
        for (byte, bytes) in (0..).step_by(WORD_BYTES).zip(next.words) {
            let old = Word::load(*bytes, next.from + byte);
            if !old.is_plain() {
                let new = self.evacuate(old, to)?;
                to.set_word(next.to + byte, new);
            }
        }
        Ok(())
    }

    /// Copies the one block that `word` points at, if any.
    #[inline(always)]
    fn evacuate(&mut self, word: Word, to: &mut Arena) -> Result<Word, Fault> {
        match word.tagged() {
            Tagged::Pointer(at) => self.evacuate_block(at, to),
            Tagged::Link(link) => self.link(link, to),
            _ if word.is_plain() => Ok(word),
            _ => Err(Fault::Malformed),
        }
    }

    #[inline]
    fn link(&self, link: Link, to: &mut Arena) -> Result<Word, Fault> {
        to.link(self.relinked(link))
    }

    #[inline]
    pub(super) fn relinked(&self, link: Link) -> Link {
        self.relink.map_or(link, |relink| relink(link))
    }

    #[inline(always)]
    fn evacuate_block(&mut self, at: Offset, to: &mut Arena) -> Result<Word, Fault> {
        let block = self.from.block(at).ok_or(Fault::Malformed)?;
        match block.kind {
            BlockKind::STRING => self.evacuate_string(at, block.payload, to),
            BlockKind::SYMBOL => self.forward(at, |_| to.symbol(block.payload)),
            BlockKind::LINK | BlockKind::WEAK_LINK => {
                self.link(link_in(block).ok_or(Fault::Malformed)?, to)
            }
            BlockKind::DICT => {
                self.spend(&block)?;
                let shape = self.copied_shape(block.word_at(0).ok_or(Fault::Malformed)?, to)?;
                let pointer = self.copy_block(at, block, 1, to)?;
                let shape_at = Offset(to.space.end().0 - block.payload.len() as u32);
                to.set_word(shape_at, shape);
                Ok(pointer)
            }
            BlockKind::RECORD => {
                self.spend(&block)?;
                self.evacuate_record(Word::pointer(at).into(), to)
            }
            kind if kind.is_value() => {
                self.spend(&block)?;
                if kind == BlockKind::MAP
                    && let Some(dict) = self.map_as_dict(at, to)?
                {
                    return Ok(dict);
                }
                self.copy_block(at, block, 0, to)
            }
            _ => Err(Fault::Malformed),
        }
    }

    /// Copies the block at `at`, whose words are to be scanned from `first_word` on.
    #[inline(always)]
    fn copy_block(
        &mut self,
        at: Offset,
        block: Block<'h>,
        first_word: usize,
        to: &mut Arena,
    ) -> Result<Word, Fault> {
        let start = to.space.end();
        let header_bytes = block.at.index() - at.index();
        to.put_block(self.from.bytes_from(at), header_bytes + block.payload.len())?;
        let words = &block.payload.as_chunks().0[..block.word_count()];
        let skipped = first_word * WORD_BYTES;
        if let Some(words @ [_, ..]) = words.get(first_word..) {
            self.unscanned.push(Unscanned {
                words,
                from: block.at + skipped,
                to: start + (header_bytes + skipped),
            });
        }
        Ok(Word::pointer(start))
    }

    /// Copies the map at `at` as a dict, if its keys have earned a shape.
    #[cold]
    fn map_as_dict(&mut self, at: Offset, to: &mut Arena) -> Result<Option<Word>, Fault> {
        let map = self.from.block(at).ok_or(Fault::Malformed)?;
        let Some(shape) = self.shape_for_map(map, to)? else { return Ok(None) };
        let len = map.word_count() / 2;
        let words = &map.payload.as_chunks().0[len..2 * len];
        let pointer = to.begin_words(BlockKind::DICT, Some(shape), len)?;
        self.unscanned.push(Unscanned {
            words,
            from: map.at + len * WORD_BYTES,
            to: to.space.end(),
        });
        to.put_bytes(words.as_flattened());
        Ok(Some(pointer))
    }

    #[inline(always)]
    fn spend(&mut self, block: &Block<'_>) -> Result<(), Fault> {
        self.bytes_left =
            self.bytes_left.checked_sub(block.total_bytes()).ok_or(Fault::Malformed)?;
        Ok(())
    }

    #[inline]
    fn forward(
        &mut self,
        at: Offset,
        copy: impl FnOnce(&Space) -> Result<Word, Fault>,
    ) -> Result<Word, Fault> {
        if let Some(&word) = self.forwarded.get(&at) {
            return Ok(word);
        }
        let block = self.from.block(at).ok_or(Fault::Malformed)?;
        self.spend(&block)?;
        self.forwarded_bytes += block.total_bytes();
        let word = copy(self.from)?;
        self.forwarded.insert(at, word);
        Ok(word)
    }

    /// The copy of the string that `pointer` points at, if that was met lately.
    #[inline]
    pub(super) fn recent_string(&self, pointer: Word) -> Option<Word> {
        self.recent_copy(pointer.target()?, BlockKind::STRING)
    }

    #[inline]
    fn recent_copy(&self, at: Offset, kind: BlockKind) -> Option<Word> {
        let &Recent(other, other_kind, word) = self.recent.get(recent_place(at))?;
        (other == at && other_kind == kind).then_some(word)
    }

    #[inline(always)]
    fn unless_recent(
        &mut self,
        at: Offset,
        kind: BlockKind,
        copy: impl FnOnce(&mut Self) -> Result<Word, Fault>,
    ) -> Result<Word, Fault> {
        if let Some(word) = self.recent_copy(at, kind) {
            return Ok(word);
        }
        let word = copy(self)?;
        if let Some(old) = self.recent.get_mut(recent_place(at)) {
            *old = Recent(at, kind, word);
        }
        Ok(word)
    }

    #[cold]
    fn shape(&mut self, pointer: Word, to: &mut Arena) -> Result<Word, Fault> {
        let is_shape =
            self.from.follow(pointer).is_some_and(|block| block.kind == BlockKind::SHAPE);
        let at = pointer.target().filter(|_| is_shape).ok_or(Fault::Malformed)?;
        self.forward(at, |from| {
            to.shape(ShapeKeys(&name_of(from, pointer).ok_or(Fault::Malformed)?))
        })
    }

    fn shape_for_map(&self, block: Block<'h>, to: &mut Arena) -> Result<Option<Word>, Fault> {
        let map = Map::new(Scope::nameless(self.from), block).ok_or(Fault::Malformed)?;
        match key_list(map).filter(|_| self.makes_shapes) {
            Some(list) => to.earned_shape(ShapeKeys(&list)),
            None => Ok(None),
        }
    }
}

#[inline]
fn recent_place(at: Offset) -> usize {
    at.index() / 4 % RECENT_LEN
}

/// The keys of a flat map, if they suit a shape.
fn key_list(map: Map<'_>) -> Option<Vec<u8>> {
    let keys = (0..map.len()).map(|position| map.key(position).text_bytes());
    ShapeKeys::of(keys).filter(|list| !list.is_empty())
}
