//! The 4-byte value.
//!
//! | low bits | the other bits |
//! |---|---|
//! | `1` | a signed 31-bit integer |
//! | `00` | the distance from this word to a block, modulo 2³⁰ |
//! | `010` | a strong link: a 5-bit soup number, then a 24-bit id |
//! | `110` | a 5-bit code, then 3 bytes that belong to it |
//!
//! In a [`Word`] a pointer holds the block's offset in the heap. It is relative only as stored.

use std::ops::Add;

use super::element::ElementKind;
use super::link::Link;
use crate::model::{SoupNumber, Strength};

pub(crate) const WORD_BYTES: usize = 4;

/// A position in a heap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Offset(pub(crate) u32);

impl Offset {
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Add<usize> for Offset {
    type Output = Self;

    #[inline]
    fn add(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes as u32))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Word(u32);

/// A word, taken apart.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Tagged {
    Int(i32),
    Pointer(Offset),
    Link(Link),
    /// The text is the word's own last bytes.
    ShortString {
        len: usize,
    },
    Null {
        inside_somes: u8,
    },
    Bool(bool),
    EmptyArray,
    EmptyDict,
    ShortFloat(f64),
    /// No value: a hole in an object table, or a key that a dict lacks.
    Absent,
    /// A number in a packed array. Never stored.
    Element(ElementKind),
    /// Text inside a packed record, which starts at the word's place. Never stored.
    InlineText {
        len: usize,
    },
    /// A field of the packed record that starts at the word's place. Never stored.
    InlineDict {
        field: usize,
    },
    /// Likewise.
    InlineArray {
        field: usize,
    },
    Invalid,
}

const SHORT_STRING_BYTES: usize = 3;
const NULL: u8 = 4;
const FALSE: u8 = 5;
const TRUE: u8 = 6;
const EMPTY_ARRAY: u8 = 7;
const EMPTY_DICT: u8 = 8;
const SHORT_FLOAT: u8 = 9;
const ABSENT: u8 = 10;
/// The first of eight, for a signed 24-bit number over 1, 10, and so on up to 10⁷.
const DECIMAL: u8 = 16;
const POWERS_OF_TEN: [f64; 8] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];
pub(super) const MAX_DECIMAL_SCALE: u8 = POWERS_OF_TEN.len() as u8 - 1;
/// For a part that the builder keeps back. It reads as invalid.
const PENDING: u8 = 26;
const INLINE_TEXT: u8 = 27;
const INLINE_DICT: u8 = 28;
const INLINE_ARRAY: u8 = 29;
const ELEMENT: u8 = 30;
const INVALID: u8 = 31;

/// The low bits of an f64 that must be zero for the rest to fit in a word.
const SHORT_FLOAT_SHIFT: u32 = 40;

impl Word {
    pub(crate) const NULL: Self = Self::immediate(NULL, 0);
    pub(crate) const EMPTY_ARRAY: Self = Self::immediate(EMPTY_ARRAY, 0);
    pub(crate) const EMPTY_DICT: Self = Self::immediate(EMPTY_DICT, 0);
    pub(crate) const ABSENT: Self = Self::immediate(ABSENT, 0);
    pub(crate) const INVALID: Self = Self::immediate(INVALID, 0);

    const fn immediate(code: u8, payload: u32) -> Self {
        Self(payload << 8 | (code as u32) << 3 | 0b110)
    }

    #[inline]
    pub(crate) fn pointer(target: Offset) -> Self {
        Self(target.0 << 2)
    }

    #[inline]
    pub(crate) fn bool(value: bool) -> Self {
        Self::immediate(if value { TRUE } else { FALSE }, 0)
    }

    pub(crate) fn null_inside(somes: u8) -> Self {
        Self::immediate(NULL, somes.into())
    }

    #[inline]
    pub(crate) fn element(kind: ElementKind) -> Self {
        Self::immediate(ELEMENT, kind as u32)
    }

    #[inline]
    pub(super) fn inline_text(len: usize) -> Self {
        Self::immediate(INLINE_TEXT, len as u32)
    }

    #[inline]
    pub(super) fn inline_dict(field: usize) -> Self {
        Self::immediate(INLINE_DICT, field as u32)
    }

    #[inline]
    pub(super) fn inline_array(field: usize) -> Self {
        Self::immediate(INLINE_ARRAY, field as u32)
    }

    #[inline]
    pub(super) fn pending(number: usize) -> Self {
        Self::immediate(PENDING, number as u32)
    }

    #[inline]
    pub(super) fn pending_number(self) -> Option<usize> {
        (self.0 as u8 == Self::immediate(PENDING, 0).0 as u8).then_some(self.0 as usize >> 8)
    }

    /// Whether it stands for a part of a packed record.
    #[inline]
    pub(super) fn is_inline(self) -> bool {
        self.0 & 0b111 == 0b110 && (INLINE_TEXT..=INLINE_ARRAY).contains(&(self.0 as u8 >> 3))
    }

    #[inline]
    pub(crate) fn int(n: i64) -> Option<Self> {
        (-(1 << 30)..1 << 30).contains(&n).then_some(Self((n as u32) << 1 | 1))
    }

    #[inline]
    pub(crate) fn float(x: f64) -> Option<Self> {
        let bits = x.to_bits();
        if bits.trailing_zeros() >= SHORT_FLOAT_SHIFT {
            return Some(Self::immediate(SHORT_FLOAT, (bits >> SHORT_FLOAT_SHIFT) as u32));
        }
        // If any number of decimals gives `x` exactly, so does the most that fit.
        let fitting =
            POWERS_OF_TEN.iter().filter(|&power| x.abs() * power < f64::from((1 << 23) - 1));
        Self::decimal_of(x, fitting.count().checked_sub(1)? as u8)
    }

    /// `x` as a whole number over 10 to the power of `scale`, if that is exact and fits.
    #[inline]
    pub(super) fn decimal_of(x: f64, scale: u8) -> Option<Self> {
        let power = POWERS_OF_TEN.get(usize::from(scale))?;
        let digits = (x * power + 0.5_f64.copysign(x)) as i32;
        let is_exact = (f64::from(digits) / power).to_bits() == x.to_bits();
        (is_exact && (-(1 << 23)..1 << 23).contains(&digits))
            .then_some(Self::immediate(DECIMAL + scale, digits as u32))
    }

    #[inline]
    pub(crate) fn string(text: &[u8]) -> Option<Self> {
        (text.len() <= SHORT_STRING_BYTES).then(|| {
            let payload = text.iter().rfold(0, |payload, &byte| payload << 8 | u32::from(byte));
            Self::immediate(text.len() as u8, payload)
        })
    }

    #[inline]
    pub(crate) fn link(link: Link) -> Option<Self> {
        (link.strength == Strength::Strong && link.soup.0 < 1 << 5 && link.id < 1 << 24)
            .then_some(Self((link.id as u32) << 8 | link.soup.0 << 3 | 0b010))
    }

    /// Reads the word whose bytes lie at `at`.
    #[inline]
    pub(crate) fn load(bytes: [u8; WORD_BYTES], at: Offset) -> Self {
        let raw = u32::from_le_bytes(bytes);
        Self(if raw & 0b11 == 0 { raw.wrapping_add(at.0 << 2) } else { raw })
    }

    /// The bytes that stand for this word at `at`.
    #[inline]
    pub(crate) fn store(self, at: Offset) -> [u8; WORD_BYTES] {
        if self.0 & 0b11 == 0 { self.0.wrapping_sub(at.0 << 2) } else { self.0 }.to_le_bytes()
    }

    #[inline]
    pub(super) const fn bits(self) -> u32 {
        self.0
    }

    #[inline]
    pub(super) fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    #[inline]
    pub(crate) fn target(self) -> Option<Offset> {
        (self.0 & 0b11 == 0).then_some(Offset(self.0 >> 2))
    }

    #[inline(always)]
    pub(super) fn decimal(self) -> Option<f64> {
        Some(f64::from(self.0 as i32 >> 8) / POWERS_OF_TEN[usize::from(self.decimal_scale()?)])
    }

    #[inline(always)]
    pub(super) fn decimal_scale(self) -> Option<u8> {
        (self.0 & 0b1100_0111 == Self::immediate(DECIMAL, 0).0)
            .then_some(self.0 as u8 >> 3 & MAX_DECIMAL_SCALE)
    }

    /// Whether this is a stored value that refers to nothing, and so is copied as it is.
    #[inline]
    pub(crate) fn is_plain(self) -> bool {
        const CODES: u32 = ((1 << ABSENT) - 1) | 0xFF << DECIMAL;
        (self.0 & 1 == 1) | (self.0 & 0b111 == 0b110) & (CODES >> (self.0 as u8 >> 3) & 1 == 1)
    }

    #[inline(always)]
    pub(crate) fn tagged(self) -> Tagged {
        if self.0 & 1 == 1 {
            return Tagged::Int(self.0 as i32 >> 1);
        }
        if let Some(target) = self.target() {
            return Tagged::Pointer(target);
        }
        let code = self.0 as u8 >> 3;
        let payload = self.0 >> 8;
        if self.0 & 0b100 == 0 {
            let soup = SoupNumber(code.into());
            return Tagged::Link(Link { soup, id: payload.into(), strength: Strength::Strong });
        }
        match code {
            0..NULL => Tagged::ShortString { len: code.into() },
            NULL => Tagged::Null { inside_somes: payload as u8 },
            FALSE => Tagged::Bool(false),
            TRUE => Tagged::Bool(true),
            EMPTY_ARRAY => Tagged::EmptyArray,
            EMPTY_DICT => Tagged::EmptyDict,
            SHORT_FLOAT => {
                Tagged::ShortFloat(f64::from_bits(u64::from(payload) << SHORT_FLOAT_SHIFT))
            }
            ABSENT => Tagged::Absent,
            INLINE_TEXT => Tagged::InlineText { len: payload as usize },
            INLINE_DICT => Tagged::InlineDict { field: payload as usize },
            INLINE_ARRAY => Tagged::InlineArray { field: payload as usize },
            ELEMENT => {
                ElementKind::numbered(payload as u8).map_or(Tagged::Invalid, Tagged::Element)
            }
            _ => self.decimal().map_or(Tagged::Invalid, Tagged::ShortFloat),
        }
    }
}
