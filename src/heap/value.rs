//! A value, read where it lies.
//!
//! Every read is bounds-checked. What cannot be read is an invalid value, never a panic.

use super::array::Array;
use super::block::{Block, BlockKind};
use super::dict::{Dict, Pairs, integer_key};
use super::element::{ElementKind, HeapItem};
use super::link::{Link, LinkNames, NO_NAMES};
use super::path::Selector;
use super::record::Record;
use super::shape::{Key, Shape};
use super::space::{NO_SPACE, Space};
use super::word::{Offset, Tagged, WORD_BYTES, Word};
use crate::model::{NumberText, Ref, Strength, Weak, is_integer};

/// A heap, and the names that its links go by.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'h> {
    pub(crate) space: &'h Space,
    pub(crate) names: &'h LinkNames,
}

/// A value without its heap, to carry across a change to that heap.
///
/// It is one number, since a processor stalls when two stored halves are loaded as a whole.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place(u64);

impl Place {
    #[inline(always)]
    pub(crate) const fn new(at: Offset, word: Word) -> Self {
        Self((at.0 as u64) << 32 | word.bits() as u64)
    }

    /// A pointer has no need of where it lies, and so can carry a guess at the layout of the record that it points at.
    #[inline(always)]
    pub(crate) fn expecting_layout(self, layout: Offset) -> Self {
        if self.word().target().is_some() {
            Self::new(layout, self.word())
        } else {
            std::hint::cold_path();
            self
        }
    }

    /// Where the word lies. Only short strings, packed numbers and inline words need it.
    #[inline(always)]
    pub(crate) fn at(self) -> Offset {
        Offset((self.0 >> 32) as u32)
    }

    #[inline(always)]
    pub(crate) fn word(self) -> Word {
        Word::from_bits(self.0 as u32)
    }
}

impl From<Word> for Place {
    /// For a word that lies nowhere, and so cannot be a short string.
    #[inline]
    fn from(word: Word) -> Self {
        Self::new(Offset(u32::MAX >> 1), word)
    }
}

impl<'h> Scope<'h> {
    pub(crate) fn nameless(space: &'h Space) -> Self {
        Self { space, names: &NO_NAMES }
    }

    #[inline(always)]
    pub(crate) fn at(self, place: Place) -> Value<'h> {
        Value { scope: self, place }
    }

    #[inline(always)]
    pub(super) fn value(self, at: Offset, word: Word) -> Value<'h> {
        self.at(Place::new(at, word))
    }

    #[inline(always)]
    pub(crate) fn immediate(self, word: Word) -> Value<'h> {
        self.at(word.into())
    }

    /// The value in word number `slot` of a block.
    #[inline(always)]
    pub(super) fn slot(self, block: &Block<'h>, slot: usize) -> Value<'h> {
        let byte = slot * WORD_BYTES;
        self.value(block.at + byte, block.word_at(byte).unwrap_or(Word::INVALID))
    }
}

/// A value that is read where it lies, with nothing decoded or copied.
///
/// It borrows its heap or snapshot. Looking up something that is not there gives a *missing*
/// value, so lookups chain, and the `as_` methods give `None` for any other type.
///
/// ```
/// use smolsoup::heap::Heap;
///
/// let heap = Heap::from_json(r#"{"address": {"zip": "94110"}, "tags": ["new"]}"#)?;
/// let person = heap.root();
/// assert_eq!(person.get("address").get("zip").as_str(), Some("94110"));
/// assert_eq!(person.get("tags").get(0).as_str(), Some("new"));
/// assert!(person.get("phone").get("home").is_missing());
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Value<'h> {
    pub(crate) scope: Scope<'h>,
    pub(crate) place: Place,
}

/// What a [`Value`] holds, for matching on.
///
/// ```
/// use smolsoup::{Content, heap::Heap};
///
/// let heap = Heap::from_json("[1, 1.0]")?;
/// assert!(matches!(heap.root().get(0).content(), Content::Int(1)));
/// assert!(matches!(heap.root().get(1).content(), Content::F64(1.0)));
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Content<'h> {
    /// Nothing: the key or index that was asked for is not there.
    Missing,
    /// Bytes that are not a value. Decoding, export and `check` report them as errors.
    Invalid,
    /// Null, which is also how `None` and `()` are stored.
    Null,
    /// Null inside this many `Some`s: `Some(None)` is `SomeNull(1)`.
    SomeNull(u8),
    /// True or false.
    Bool(bool),
    /// An integer that fits in 64 signed bits.
    Int(i64),
    /// Any other integer, in decimal. JSON's `-0` is one.
    BigInt(&'h str),
    /// A number that no float prints as, such as `10.00`, as serde_json's `RawValue` or
    /// `arbitrary_precision` gave it.
    Decimal(&'h str),
    /// A 32-bit float.
    F32(f32),
    /// A 64-bit float.
    F64(f64),
    /// Text.
    String(&'h str),
    /// Text that the heap holds once.
    Symbol(&'h str),
    /// Bytes.
    Blob(&'h [u8]),
    /// A blob of this many bytes that lies outside the heap, to be read as a stream.
    LongBlob(u64),
    /// Values in order.
    Array(Array<'h>),
    /// Values under string keys.
    Dict(Dict<'h>),
    /// A map with a key that is not a string.
    Pairs(Pairs<'h>),
    /// A strong reference.
    Ref(Ref),
    /// A weak reference.
    Weak(Weak),
}

impl<'h> Value<'h> {
    pub(crate) const EMPTY_DICT: Self = Self::constant(Word::EMPTY_DICT);
    pub(crate) const MISSING: Self = Self::constant(Word::ABSENT);

    const fn constant(word: Word) -> Self {
        Self {
            scope: Scope { space: &NO_SPACE, names: &NO_NAMES },
            place: Place::new(Offset(0), word),
        }
    }

    /// What this value holds.
    #[inline]
    pub fn content(self) -> Content<'h> {
        self.read().unwrap_or(Content::Invalid)
    }

    #[inline]
    fn read(self) -> Option<Content<'h>> {
        Some(match self.place.word().tagged() {
            Tagged::Int(n) => Content::Int(n.into()),
            Tagged::Pointer(target) => return self.read_block(self.scope.space.block(target)?),
            Tagged::Link(link) => self.reference(link),
            Tagged::ShortString { .. } | Tagged::InlineText { .. } => {
                Content::String(self.as_str()?)
            }
            Tagged::InlineDict { .. } => Content::Dict(Dict::packed(self)?),
            Tagged::InlineArray { field } => Content::Array(Array::inline(self, field)?),
            Tagged::Null { inside_somes: 0 } => Content::Null,
            Tagged::Null { inside_somes } => Content::SomeNull(inside_somes),
            Tagged::Bool(value) => Content::Bool(value),
            Tagged::EmptyArray => Content::Array(Array::empty(self.scope)),
            Tagged::EmptyDict => Content::Dict(Dict::empty(self.scope)),
            Tagged::ShortFloat(x) => Content::F64(x),
            Tagged::Absent => Content::Missing,
            Tagged::Element(_) => self.number()?,
            Tagged::Invalid => return None,
        })
    }

    #[inline]
    fn read_block(self, block: Block<'h>) -> Option<Content<'h>> {
        let text = || smoothutf8::from_utf8(block.payload);
        Some(match block.kind {
            BlockKind::STRING => Content::String(text()?),
            BlockKind::SYMBOL => Content::Symbol(text()?),
            BlockKind::BLOB => Content::Blob(block.payload),
            BlockKind::INT | BlockKind::F32 | BlockKind::F64 => self.number()?,
            BlockKind::NUMBER_TEXT => match text()? {
                text if is_integer(text) => Content::BigInt(text),
                text => NumberText::parse(text).map(|_| Content::Decimal(text))?,
            },
            BlockKind::LINK | BlockKind::WEAK_LINK => self.reference(link_in(block)?),
            BlockKind::LONG_BLOB => Content::LongBlob(block.u64_at(0)?),
            BlockKind::PAIRS => Content::Pairs(Pairs::new(self.scope, block)?),
            BlockKind::RECORD => Content::Dict(Dict::packed(self)?),
            kind if kind.is_dict() => Content::Dict(Dict::new(self.scope, block)?),
            _ => Content::Array(Array::new(self.scope, block)?),
        })
    }

    #[inline]
    fn number(self) -> Option<Content<'h>> {
        match self.item() {
            HeapItem::Int(n) => Some(Content::Int(n)),
            HeapItem::F32(x) => Some(Content::F32(x)),
            HeapItem::F64(x) => Some(Content::F64(x)),
            HeapItem::Word(_) => None,
        }
    }

    #[inline]
    fn reference(self, link: Link) -> Content<'h> {
        let address = self.scope.names.address(link.soup, link.id);
        match link.strength {
            Strength::Strong => Content::Ref(Ref::new(address)),
            Strength::Weak => Content::Weak(Weak::new(address)),
        }
    }

    /// This value as a number if it is one that an array can pack, and otherwise its word.
    #[inline(always)]
    pub(crate) fn item(self) -> HeapItem {
        let space = self.scope.space;
        let number = match self.place.word().tagged() {
            Tagged::Int(n) => Some(HeapItem::Int(n.into())),
            Tagged::ShortFloat(x) => Some(HeapItem::F64(x)),
            Tagged::Element(kind) => kind.read(space.bytes_from(self.place.at())),
            Tagged::Pointer(target) => space.block(target).and_then(|block| match block.kind {
                BlockKind::F64 => ElementKind::F64.read(block.payload),
                BlockKind::INT => ElementKind::I64.read(block.payload),
                BlockKind::F32 => ElementKind::F32.read(block.payload),
                _ => None,
            }),
            _ => None,
        };
        number.unwrap_or(HeapItem::Word(self.place.word()))
    }

    #[inline(always)]
    pub(super) fn block(self) -> Option<Block<'h>> {
        self.scope.space.follow(self.place.word())
    }

    /// Looks inside this value, by one key (`&str`), one index (`usize`) or a [`Path`](super::Path).
    ///
    /// A `&str` is a single key even if it holds a dot. In a map of integers it is one's digits. References are not followed.
    #[inline(always)]
    pub fn get(self, selector: impl Selector) -> Self {
        selector.select(self)
    }

    /// The value under `key`. `on_found` is told the key's slot if this dict has a shape.
    #[inline(always)]
    pub(super) fn field(self, key: Key<'_>, on_found: impl FnOnce(usize)) -> Self {
        let space = self.scope.space;
        if let Some(block) = self.block()
            && block.kind == BlockKind::DICT
            && let Some(shape) = block.word_at(0).and_then(|word| Shape::at(space, word))
        {
            return match shape.slot_of(key).inspect(|&slot| on_found(slot)) {
                Some(slot) => self.scope.slot(&block, 1 + slot),
                None => self.scope.immediate(Word::ABSENT),
            };
        }
        let (slot, place) = self.field_outside_a_dict_block(key);
        if let Some(slot) = slot {
            on_found(slot.into());
        }
        self.scope.at(place)
    }

    #[inline(never)]
    fn field_outside_a_dict_block(self, key: Key<'_>) -> (Option<u8>, Place) {
        let space = self.scope.space;
        let Some((record, dict)) = Record::of_dict(space, self.place) else {
            return (None, self.field_without_shape(key));
        };
        match record.find(space, dict, key) {
            Some((slot, place)) => (Some(slot as u8), place),
            None => (None, Word::ABSENT.into()),
        }
    }

    #[cold]
    #[inline(never)]
    fn field_without_shape(self, key: Key<'_>) -> Place {
        if let Some(dict) = self.as_dict() {
            return dict.find(key).place;
        }
        let Content::Pairs(pairs) = self.content() else { return self.nothing_inside() };
        let position = integer_key(key.text).and_then(|wanted| pairs.position_of(wanted));
        position.map_or(Word::ABSENT.into(), |position| pairs.list.get(2 * position + 1).place)
    }

    #[inline(always)]
    pub(super) fn element(self, index: usize) -> Self {
        match self.as_array() {
            Some(array) => array.get(index),
            None => self.scope.at(self.nothing_inside()),
        }
    }

    /// Damage must not pass for a missing key.
    #[cold]
    fn nothing_inside(self) -> Place {
        if self.is_invalid() { Word::INVALID } else { Word::ABSENT }.into()
    }

    /// Whether the key or index that was asked for is not there.
    #[inline]
    pub fn is_missing(self) -> bool {
        self.place.word() == Word::ABSENT
    }

    /// Whether these bytes are not a value.
    #[inline]
    pub fn is_invalid(self) -> bool {
        !self.place.word().is_plain() && self.read().is_none()
    }

    /// Whether this is null. A missing value is not.
    #[inline]
    pub fn is_null(self) -> bool {
        self.place.word() == Word::NULL
    }

    /// The boolean, if this is one.
    #[inline]
    pub fn as_bool(self) -> Option<bool> {
        let is = |value| self.place.word() == Word::bool(value);
        (is(true) | is(false)).then_some(is(true))
    }

    /// The integer, if this is one that fits.
    #[inline]
    pub fn as_i64(self) -> Option<i64> {
        self.integer()
    }

    /// The integer, if this is one that fits.
    #[inline]
    pub fn as_u64(self) -> Option<u64> {
        self.integer()
    }

    /// The integer, if this is one that fits.
    pub fn as_i128(self) -> Option<i128> {
        self.integer()
    }

    /// The integer, if this is one that fits.
    pub fn as_u128(self) -> Option<u128> {
        self.integer()
    }

    #[inline(always)]
    fn integer<N: TryFrom<i64> + std::str::FromStr>(self) -> Option<N> {
        match self.item() {
            HeapItem::Int(n) => N::try_from(n).ok(),
            _ => self
                .number_text()
                .map(|digits| if digits == "-0" { "0" } else { digits })?
                .parse()
                .ok(),
        }
    }

    #[cold]
    fn number_text(self) -> Option<&'h str> {
        let (Content::BigInt(text) | Content::Decimal(text)) = self.content() else { return None };
        Some(text)
    }

    /// Any number, as the nearest `f64`.
    #[inline(always)]
    pub fn as_f64(self) -> Option<f64> {
        if let Some(x) = self.place.word().decimal() {
            return Some(x);
        }
        match self.item() {
            HeapItem::F64(x) => Some(x),
            HeapItem::F32(x) => Some(x.into()),
            HeapItem::Int(n) => Some(n as f64),
            HeapItem::Word(_) => self.number_text()?.parse().ok(),
        }
    }

    /// The digits of a float that its word holds as a decimal, and how many of them are after the point: at most seven.
    #[inline(always)]
    pub(crate) fn short_decimal(self) -> Option<(i32, u8)> {
        let word = self.place.word();
        Some((word.bits() as i32 >> 8, word.decimal_scale()?))
    }

    /// The text, if this is a string or a symbol.
    #[inline(always)]
    pub fn as_str(self) -> Option<&'h str> {
        smoothutf8::from_utf8(self.text_bytes()?)
    }

    /// The bytes of a string or a symbol, not checked for UTF-8.
    #[inline(always)]
    pub(crate) fn text_bytes(self) -> Option<&'h [u8]> {
        match self.place.word().tagged() {
            Tagged::Pointer(target) => {
                let block = self.scope.space.block(target)?;
                matches!(block.kind, BlockKind::STRING | BlockKind::SYMBOL).then_some(block.payload)
            }
            Tagged::ShortString { len } => {
                self.scope.space.bytes_from(self.place.at()).get(1..=len)
            }
            Tagged::InlineText { len } => self.scope.space.bytes_from(self.place.at()).get(..len),
            _ => None,
        }
    }

    pub(super) fn is_symbol(self) -> bool {
        self.block().is_some_and(|block| block.kind == BlockKind::SYMBOL)
    }

    /// The bytes, if this is a blob, or an array of bytes that was written in one piece.
    pub fn as_bytes(self) -> Option<&'h [u8]> {
        match self.content() {
            Content::Blob(bytes) => Some(bytes),
            Content::Array(array) => array.as_bytes(),
            _ => None,
        }
    }

    /// The array, if this is one.
    #[inline(always)]
    pub fn as_array(self) -> Option<Array<'h>> {
        match self.place.word().tagged() {
            Tagged::Pointer(target) => Array::new(self.scope, self.scope.space.block(target)?),
            Tagged::InlineArray { field } => Array::inline(self, field),
            Tagged::EmptyArray => Some(Array::empty(self.scope)),
            _ => None,
        }
    }

    /// The dict, if this is one.
    #[inline(always)]
    pub fn as_dict(self) -> Option<Dict<'h>> {
        match self.block() {
            Some(block) if block.kind != BlockKind::RECORD => {
                Dict::new(self.scope, Some(block).filter(|block| block.kind.is_dict())?)
            }
            None if self.place.word() == Word::EMPTY_DICT => Some(Dict::empty(self.scope)),
            _ => Dict::packed(self),
        }
    }

    /// The target, if this is a strong or a weak reference.
    #[inline(always)]
    pub fn as_reference(self) -> Option<Ref> {
        let link = self.link()?;
        Some(Ref::new(self.scope.names.address(link.soup, link.id)))
    }

    #[inline]
    pub(crate) fn link(self) -> Option<Link> {
        match self.place.word().tagged() {
            Tagged::Link(link) => Some(link),
            _ => link_in(self.block()?),
        }
    }

    /// The name of this value's type as messages use it, such as `an array`.
    pub fn type_name(self) -> &'static str {
        match self.content() {
            Content::Missing => "nothing",
            Content::Invalid => "an invalid value",
            Content::Null | Content::SomeNull(_) => "null",
            Content::Bool(_) => "a boolean",
            Content::Int(_) | Content::BigInt(_) => "an integer",
            Content::F32(_) | Content::F64(_) => "a float",
            Content::Decimal(_) => "a decimal",
            Content::String(_) => "a string",
            Content::Symbol(_) => "a symbol",
            Content::Blob(_) => "a blob",
            Content::LongBlob(_) => "a long blob",
            Content::Array(_) => "an array",
            Content::Dict(_) => "a dict",
            Content::Pairs(_) => "a map with keys that are not strings",
            Content::Ref(_) => "a reference",
            Content::Weak(_) => "a weak reference",
        }
    }
}

#[inline]
pub(super) fn link_in(block: Block<'_>) -> Option<Link> {
    match block.kind {
        BlockKind::LINK => Link::from_payload(block.payload, Strength::Strong),
        BlockKind::WEAK_LINK => Link::from_payload(block.payload, Strength::Weak),
        _ => None,
    }
}
