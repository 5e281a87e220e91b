//! A value as a run of bytes that means the same in any heap, as `docs/internals/format-changesets.md` describes it.
//!
//! Identical values give the same bytes, however each is packed. Texts and containers end with a mark and do not start
//! with their length, so two versions of a value share all the bytes before their first difference.

use super::builder::{Builder, Source};
use super::element::HeapItem;
use super::fault::{Budget, Fault};
use super::link::{Link, NumbersOnly};
use super::value::{Content, Value};
use super::word::Word;
use super::{Arena, Place};
use crate::error::{Error, Result};
use crate::model::{SerdeError, SoupNumber, Strength};

const NULL: u8 = 0;
const SOME_NULL: u8 = 1;
const FALSE: u8 = 2;
const TRUE: u8 = 3;
const INTEGER: u8 = 4;
const NUMBER_TEXT: u8 = 5;
const F32: u8 = 6;
const F64: u8 = 7;
const STRING: u8 = 8;
const SYMBOL: u8 = 9;
const BLOB: u8 = 10;
const ARRAY: u8 = 11;
const DICT: u8 = 12;
const PAIRS: u8 = 13;
const STRONG_LINK: u8 = 14;
const WEAK_LINK: u8 = 15;
/// The tags from here up to [`END`] are the integers from 0.
const ZERO: u8 = 0x80;
/// Ends a container. Like the next, it never occurs in UTF-8.
const END: u8 = 0xFE;
const END_OF_TEXT: u8 = 0xFF;

/// Says what a link is on the other side.
pub(crate) type Relink<'r> = dyn FnMut(Link) -> Result<Link> + 'r;

/// Adds the bytes of a value to `out`.
pub(crate) fn write_wire(
    value: Value<'_>,
    relink: &mut Relink<'_>,
    out: &mut Vec<u8>,
) -> Result<()> {
    WireWriter { relink, out, budget: Budget::new(value.scope.space) }.value(value, 0)
}

struct WireWriter<'w, 'r> {
    relink: &'w mut Relink<'r>,
    out: &'w mut Vec<u8>,
    budget: Budget,
}

impl WireWriter<'_, '_> {
    fn value(&mut self, value: Value<'_>, depth: usize) -> Result<()> {
        if let Some(link) = value.link() {
            return self.link(link);
        }
        match value.content() {
            Content::Null => self.out.push(NULL),
            Content::SomeNull(somes) => self.out.extend([SOME_NULL, somes]),
            Content::Bool(flag) => self.out.push(if flag { TRUE } else { FALSE }),
            Content::Int(n) => self.integer(n),
            Content::BigInt(text) | Content::Decimal(text) => self.tagged_text(NUMBER_TEXT, text),
            Content::F32(x) => self.tagged(F32, &x.to_le_bytes()),
            Content::F64(x) => self.tagged(F64, &x.to_le_bytes()),
            Content::String(text) => self.tagged_text(STRING, text),
            Content::Symbol(text) => self.tagged_text(SYMBOL, text),
            Content::Blob(bytes) => {
                self.out.push(BLOB);
                self.varint(bytes.len() as u64);
                self.out.extend_from_slice(bytes);
            }
            Content::Array(array) => {
                let depth = self.budget.enter(depth, array.len())?;
                self.out.push(ARRAY);
                for element in array {
                    self.value(element, depth)?;
                }
                self.out.push(END);
            }
            Content::Dict(dict) => {
                let depth = self.budget.enter(depth, dict.len())?;
                self.out.push(DICT);
                for (key, field) in dict {
                    self.text(key);
                    self.value(field, depth)?;
                }
                self.out.push(END);
            }
            Content::Pairs(pairs) => {
                let depth = self.budget.enter(depth, 2 * pairs.len())?;
                self.out.push(PAIRS);
                for (key, inside) in pairs.iter() {
                    self.value(key, depth)?;
                    self.value(inside, depth)?;
                }
                self.out.push(END);
            }
            Content::Missing
            | Content::Invalid
            | Content::LongBlob(_)
            | Content::Ref(_)
            | Content::Weak(_) => return Err(Fault::Malformed.into()),
        }
        Ok(())
    }

    fn link(&mut self, link: Link) -> Result<()> {
        let link = (self.relink)(link)?;
        self.out.push(if link.strength == Strength::Strong { STRONG_LINK } else { WEAK_LINK });
        self.varint(link.soup.0.into());
        self.varint(link.id);
        Ok(())
    }

    fn integer(&mut self, n: i64) {
        if (0..i64::from(END - ZERO)).contains(&n) {
            self.out.push(ZERO + n as u8);
        } else {
            self.out.push(INTEGER);
            self.varint(((n << 1) ^ (n >> 63)) as u64);
        }
    }

    fn tagged(&mut self, tag: u8, bytes: &[u8]) {
        self.out.push(tag);
        self.out.extend_from_slice(bytes);
    }

    fn tagged_text(&mut self, tag: u8, text: &str) {
        self.out.push(tag);
        self.text(text);
    }

    fn text(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
        self.out.push(END_OF_TEXT);
    }

    fn varint(&mut self, n: u64) {
        let mut buffer = [0; 10];
        self.out.extend_from_slice(
            postcard::to_slice(&n, &mut buffer).expect("a u64 takes ten bytes at most"),
        );
    }
}

impl Arena {
    /// Writes the value that is all of `bytes`. They may come from anyone.
    pub(crate) fn read_wire(&mut self, bytes: &[u8], relink: &mut Relink<'_>) -> Result<Place> {
        self.write_root(&NumbersOnly, WireReader { rest: bytes, relink }).map(Place::from)
    }
}

struct WireReader<'w, 'r> {
    rest: &'w [u8],
    relink: &'w mut Relink<'r>,
}

impl Source for WireReader<'_, '_> {
    fn build(mut self, builder: &mut Builder<'_>) -> Result<(), SerdeError> {
        self.value(builder)?;
        if self.rest.is_empty() { Ok(()) } else { Err(malformed()) }
    }
}

fn malformed() -> SerdeError {
    Error::bad_changeset("a value in it is malformed").into()
}

impl<'w> WireReader<'w, '_> {
    /// The builder refuses a value that is too deep, which bounds the recursion.
    fn value(&mut self, builder: &mut Builder<'_>) -> Result<(), SerdeError> {
        let [tag] = self.bytes()?;
        match tag {
            NULL => builder.push(HeapItem::NULL),
            SOME_NULL => {
                let [somes] = self.bytes()?;
                builder.push(HeapItem::Word(Word::null_inside(somes)));
            }
            FALSE | TRUE => builder.push(HeapItem::Word(Word::bool(tag == TRUE))),
            INTEGER => builder.push(HeapItem::Int(self.take()?)),
            ZERO..END => builder.push(HeapItem::Int((tag - ZERO).into())),
            NUMBER_TEXT => builder.number(self.text()?).map_err(|_| malformed())?,
            F32 => builder.push(HeapItem::F32(f32::from_le_bytes(self.bytes()?))),
            F64 => builder.push(HeapItem::F64(f64::from_le_bytes(self.bytes()?))),
            STRING => builder.string(self.text()?)?,
            SYMBOL => builder.symbol(self.text()?)?,
            BLOB => builder.blob(self.take()?)?,
            ARRAY => {
                let mut array = builder.begin_array()?;
                while !self.has_ended() {
                    self.value(builder)?;
                    builder.element_done(&mut array)?;
                }
                builder.end_array(array)?;
            }
            DICT => {
                let dict = builder.begin_dict()?;
                while !self.has_ended() {
                    builder.key(self.text()?)?;
                    self.value(builder)?;
                }
                builder.end_dict(dict)?;
            }
            PAIRS => {
                let mut list = builder.begin_array()?;
                while !self.has_ended() {
                    self.value(builder)?;
                    self.value(builder)?;
                    builder.element_done(&mut list)?;
                }
                builder.end_pairs(list)?;
            }
            STRONG_LINK | WEAK_LINK => {
                let strength = if tag == STRONG_LINK { Strength::Strong } else { Strength::Weak };
                let soup = SoupNumber(self.take()?);
                let id = self.take()?;
                builder.link((self.relink)(Link { soup, id, strength })?)?;
            }
            _ => return Err(malformed()),
        }
        Ok(())
    }

    fn has_ended(&mut self) -> bool {
        let after_end = self.rest.strip_prefix(&[END]);
        self.rest = after_end.unwrap_or(self.rest);
        after_end.is_some()
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], SerdeError> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(malformed)?;
        self.rest = rest;
        Ok(*bytes)
    }

    fn take<T: serde::Deserialize<'w>>(&mut self) -> Result<T, SerdeError> {
        let (taken, rest) = postcard::take_from_bytes(self.rest).map_err(|_| malformed())?;
        self.rest = rest;
        Ok(taken)
    }

    fn text(&mut self) -> Result<&'w str, SerdeError> {
        let len = memchr::memchr(END_OF_TEXT, self.rest).ok_or_else(malformed)?;
        let text = str::from_utf8(&self.rest[..len]).map_err(|_| malformed())?;
        self.rest = &self.rest[len + 1..];
        Ok(text)
    }
}
