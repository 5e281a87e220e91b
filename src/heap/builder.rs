//! Builds a value from a stream of events, as JSON and serde produce them.
//!
//! The contents of open containers wait on a stack, and a container is written when it closes. So
//! a value ends up in one piece, with no tree in between. Only the small parts of a new entry are
//! [kept back](super::pending), so that they can be packed.

use super::arena::Arena;
use super::block::BlockKind;
use super::containers::Segment;
use super::element::{ElementKind, HeapItem};
use super::fault::{Fault, MAX_DEPTH};
use super::intern::ShapeKeys;
use super::layout::MAX_LAYOUT_FIELDS;
use super::link::{Link, Linker, Translating};
use super::pending::Pending;
use super::word::{Tagged, WORD_BYTES, Word};
use crate::error::Error;
use crate::model::{Address, NumberText, SerdeError, Strength, is_integer};

/// A long array is written in pieces of this many elements, so that the stack stays small.
const PIECE_LEN: usize = 1 << 15;

/// Kept by the arena between values, for the sake of its allocations.
#[derive(Default)]
pub(super) struct Stacks {
    items: Vec<HeapItem>,
    keys: Vec<u8>,
    pending: Pending,
}

/// What wrote a dict.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum DictForm {
    /// With the name of the struct or of its variant.
    Struct(&'static str),
    /// The dict of one key that holds a variant's contents.
    Variant,
    Map,
}

/// What a value's bytes do not say of the type that wrote it.
#[derive(Default)]
pub(super) struct TypeMarks {
    /// In ascending order of offset.
    pub(super) dicts: Vec<(super::Offset, DictForm)>,
    /// The names of the fields that were skipped.
    pub(super) skipped: Vec<&'static str>,
}

pub(crate) struct Builder<'a> {
    arena: &'a mut Arena,
    linker: &'a dyn Linker,
    stacks: Stacks,
    depth: usize,
    /// Kept only when asked for.
    marks: Option<TypeMarks>,
}

pub(super) struct OpenArray {
    start: usize,
    pieces: Vec<Segment>,
}

#[derive(Clone, Copy)]
pub(super) struct OpenDict {
    start: usize,
    keys_start: usize,
}

/// Something that can be written to a heap as one value.
pub(crate) trait Source {
    fn build(self, builder: &mut Builder<'_>) -> Result<(), SerdeError>;
}

impl Arena {
    /// Writes `source` as the whole value of an object. If that fails, nothing has changed.
    #[inline]
    pub(crate) fn write_root(
        &mut self,
        linker: &dyn Linker,
        source: impl Source,
    ) -> Result<Word, Error> {
        self.write_object(linker, source, false)
    }

    /// The same, as a packed record if it `may_pack` and the value fits a layout.
    #[inline]
    pub(crate) fn write_object(
        &mut self,
        linker: &dyn Linker,
        source: impl Source,
        may_pack: bool,
    ) -> Result<Word, Error> {
        let may_pack = may_pack && self.prospects.favour_trying();
        self.attempt(|arena| {
            let item = Builder::new(arena, linker, 0, may_pack).build(source)?;
            Ok(arena.root_for(item)?)
        })
    }

    /// Writes `source` as a value that is to lie inside `depth` containers.
    #[inline]
    pub(crate) fn build(
        &mut self,
        linker: &dyn Linker,
        depth: usize,
        source: impl Source,
    ) -> Result<HeapItem, Error> {
        Builder::new(self, linker, depth, false).build(source)
    }
}

impl<'a> Builder<'a> {
    #[inline]
    fn new(arena: &'a mut Arena, linker: &'a dyn Linker, depth: usize, may_pack: bool) -> Self {
        let mut stacks = std::mem::take(&mut arena.stacks);
        stacks.pending.start(may_pack);
        Self { arena, linker, stacks, depth, marks: None }
    }

    #[inline]
    fn build(mut self, source: impl Source) -> Result<HeapItem, Error> {
        source.build(&mut self).map_err(|error| *error.0)?;
        Ok(self.finish()?)
    }

    fn finish(mut self) -> Result<HeapItem, Fault> {
        let item = self.pop();
        let item = self.stacks.pending.write_root(item, self.arena)?;
        if self.stacks.items.capacity() <= 2 * PIECE_LEN && self.stacks.items.is_empty() {
            self.arena.stacks = self.stacks;
        }
        Ok(item)
    }

    /// Builds `source` with each of its references passed through `translate`.
    pub(crate) fn build_translated(
        &mut self,
        source: impl Source,
        translate: &dyn Fn(Address) -> Result<Address, Error>,
    ) -> Result<(), SerdeError> {
        let linker = &Translating { translate, linker: self.linker };
        let stacks = std::mem::take(&mut self.stacks);
        let mut inner =
            Builder { arena: self.arena, linker, stacks, depth: self.depth, marks: None };
        let built = source.build(&mut inner);
        self.stacks = inner.stacks;
        built
    }

    pub(super) fn build_with_marks(
        &mut self,
        source: impl Source,
    ) -> Result<TypeMarks, SerdeError> {
        // A mark needs its dict's offset.
        self.stacks.pending.stop();
        self.marks = Some(TypeMarks::default());
        source.build(self)?;
        Ok(self.marks.take().unwrap_or_default())
    }

    /// Notes what wrote the dict that has just ended.
    #[inline]
    pub(super) fn mark_dict(&mut self, form: DictForm) {
        if let (Some(marks), Some(HeapItem::Word(dict))) =
            (&mut self.marks, self.stacks.items.last())
        {
            marks.dicts.extend(dict.target().map(|at| (at, form)));
        }
    }

    #[inline]
    pub(super) fn mark_skipped(&mut self, field: &'static str) {
        if let Some(marks) = &mut self.marks
            && !marks.skipped.contains(&field)
        {
            marks.skipped.push(field);
        }
    }

    #[inline]
    pub(super) fn push(&mut self, item: HeapItem) {
        self.stacks.items.push(item);
    }

    #[inline]
    fn push_word(&mut self, word: Result<Word, Fault>) -> Result<(), Fault> {
        self.push(HeapItem::Word(word?));
        Ok(())
    }

    #[inline]
    fn pop(&mut self) -> HeapItem {
        self.stacks.items.pop().expect("a value was built")
    }

    #[inline]
    pub(super) fn string(&mut self, text: &str) -> Result<(), Fault> {
        let kept = self.stacks.pending.keep_text(text.as_bytes());
        let word = kept.map_or_else(|| self.arena.string(text.as_bytes()), Ok);
        self.push_word(word)
    }

    pub(super) fn symbol(&mut self, text: &str) -> Result<(), Fault> {
        let word = self.arena.symbol(text.as_bytes());
        self.push_word(word)
    }

    pub(crate) fn blob(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let word = self.arena.block(BlockKind::BLOB, bytes);
        self.push_word(word)
    }

    /// Any number as JSON writes it, in the smallest form that prints as the same text.
    #[inline]
    pub(super) fn number(&mut self, text: &str) -> Result<(), SerdeError> {
        let prints_so = |x: &f64| zmij::Buffer::new().format(*x) == text;
        if let Ok(n) = text.parse()
            && is_integer(text)
            && text != "-0"
        {
            self.push(HeapItem::Int(n));
        } else if NumberText::parse(text).is_none() {
            return Err(Error::Unserializable { cause: format!("{text:?} is not a number") }.into());
        } else if let Some(x) = text.parse().ok().filter(prints_so) {
            self.push(HeapItem::F64(x));
        } else {
            let word = self.arena.block(BlockKind::NUMBER_TEXT, text.as_bytes());
            self.push_word(word)?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn reference(&mut self, to: Address, strength: Strength) -> Result<(), SerdeError> {
        let soup = self.linker.soup_of(to, strength)?;
        Ok(self.link(Link { soup, id: to.id, strength })?)
    }

    #[inline]
    pub(super) fn link(&mut self, link: Link) -> Result<(), Fault> {
        let word = self.arena.link(link);
        self.push_word(word)
    }

    /// Puts the last value inside a `Some`, which shows only if that value is null.
    #[inline]
    pub(super) fn wrap_in_some(&mut self) -> Result<(), Fault> {
        if let Some(HeapItem::Word(word)) = self.stacks.items.last_mut()
            && let Tagged::Null { inside_somes } = word.tagged()
        {
            *word = Word::null_inside(inside_somes.checked_add(1).ok_or(Fault::TooDeep)?);
        }
        Ok(())
    }

    #[inline]
    fn descend(&mut self) -> Result<(), Fault> {
        self.depth += 1;
        if self.depth <= MAX_DEPTH { Ok(()) } else { Err(Fault::TooDeep) }
    }

    #[inline]
    pub(super) fn begin_array(&mut self) -> Result<OpenArray, Fault> {
        self.descend()?;
        Ok(OpenArray { start: self.stacks.items.len(), pieces: Vec::new() })
    }

    /// To be called after each element.
    #[inline]
    pub(super) fn element_done(&mut self, array: &mut OpenArray) -> Result<(), Fault> {
        if self.stacks.items.len() - array.start >= PIECE_LEN {
            self.write_pieces(array)?;
        }
        Ok(())
    }

    #[cold]
    fn write_pieces(&mut self, array: &mut OpenArray) -> Result<(), Fault> {
        for items in self.stacks.items[array.start..].chunks_mut(PIECE_LEN) {
            self.stacks.pending.write_all(items, self.arena)?;
            match array.pieces.last_mut() {
                Some(last) if self.arena.extend_packed(last.word, items)? => {
                    last.len += items.len()
                }
                _ => array.pieces.push(Segment { word: self.arena.leaf(items)?, len: items.len() }),
            }
        }
        self.stacks.items.truncate(array.start);
        Ok(())
    }

    #[inline]
    pub(super) fn end_array(&mut self, mut array: OpenArray) -> Result<(), Fault> {
        self.depth -= 1;
        let Stacks { items, pending, .. } = &mut self.stacks;
        let items = &mut items[array.start..];
        let word = if array.pieces.is_empty() && items.len() <= PIECE_LEN {
            match pending.keep_array(items) {
                Some(kept) => Ok(kept),
                None => pending.write_all(items, self.arena).and_then(|()| self.arena.leaf(items)),
            }
        } else {
            self.write_pieces(&mut array)?;
            self.arena.join(array.pieces)
        };
        self.stacks.items.truncate(array.start);
        self.push_word(word)
    }

    #[inline]
    pub(super) fn begin_dict(&mut self) -> Result<OpenDict, Fault> {
        self.descend()?;
        Ok(OpenDict { start: self.stacks.items.len(), keys_start: self.stacks.keys.len() })
    }

    /// To be followed by the key's value.
    #[inline]
    pub(super) fn key(&mut self, key: &str) -> Result<(), Fault> {
        let Stacks { items, keys, .. } = &mut self.stacks;
        self.arena.check_room(keys.len() + key.len() + items.len())?;
        ShapeKeys::push(key.as_bytes(), keys);
        Ok(())
    }

    #[inline]
    pub(super) fn end_dict(&mut self, dict: OpenDict) -> Result<(), Fault> {
        self.depth -= 1;
        let Stacks { items, keys, pending } = &mut self.stacks;
        let own_keys = ShapeKeys(&keys[dict.keys_start..]);
        let values = &mut items[dict.start..];
        let word = if pending.takes_dict_at(self.depth)
            && (1..MAX_LAYOUT_FIELDS).contains(&values.len())
            && own_keys.suits_a_shape(values.len())
            && let Some(shape) = self.arena.existing_shape(own_keys)
        {
            Ok(pending.keep_dict(shape, values))
        } else {
            pending.write_all(values, self.arena).and_then(|()| self.arena.dict(own_keys, values))
        };
        items.truncate(dict.start);
        keys.truncate(dict.keys_start);
        self.push_word(word)
    }

    /// Turns an open dict into an open list of keys and values, on meeting a key that is no string.
    pub(super) fn continue_as_pairs(&mut self, dict: OpenDict) -> Result<OpenArray, Fault> {
        let values = self.stacks.items.split_off(dict.start);
        let keys = self.stacks.keys.split_off(dict.keys_start);
        for (key, value) in ShapeKeys(&keys).keys().zip(values) {
            let key = self.arena.string(key);
            self.push_word(key)?;
            self.push(value);
        }
        Ok(OpenArray { start: dict.start, pieces: Vec::new() })
    }

    pub(super) fn end_pairs(&mut self, list: OpenArray) -> Result<(), Fault> {
        self.end_array(list)?;
        let list = self.pop();
        let list = self.stacks.pending.write(list, self.arena)?;
        let list = self.arena.word_for(list)?;
        let word = self.arena.block_of_words(BlockKind::PAIRS, &[list]);
        self.push_word(word)
    }
}

impl Arena {
    /// Adds `items` to the long packed array at `array`, if they fit its kind and nothing was
    /// written after it. This keeps a long `Vec<u8>` or `Vec<f64>` in one block.
    fn extend_packed(&mut self, array: Word, items: &[HeapItem]) -> Result<bool, Fault> {
        let (Some(start), Some(block)) = (array.target(), self.space.follow(array)) else {
            return Ok(false);
        };
        let (Some(kind), Some(needed)) =
            (ElementKind::of_block(block.kind), ElementKind::narrowest(items))
        else {
            return Ok(false);
        };
        if !kind.holds(needed)
            || block.end() != self.space.end()
            || items.iter().any(|n| n.is_null())
        {
            return Ok(false);
        }
        let added_bytes = items.len() << kind.width_log2();
        let payload_bytes = (block.payload.len() + added_bytes) as u32;
        self.check_room(added_bytes)?;
        kind.pack(items, &mut self.space.tail);
        let long_size = self.space.tail_from(start + super::block::SHORT_HEADER_BYTES);
        long_size[..WORD_BYTES].copy_from_slice(&payload_bytes.to_le_bytes());
        Ok(true)
    }
}
