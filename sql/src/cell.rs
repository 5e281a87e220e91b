//! SQL's five types of value, and its rules for turning one into another.

use std::borrow::Cow;
use std::cmp::Ordering;

use rusqlite::types::{Assign, Null, ToSql, ValueRef};
use smolsoup::{Content, OwnedValue, Value};

use crate::error::{Error, Result};

/// One value as SQL has it.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell<'c> {
    /// NULL.
    Null,
    /// An INTEGER.
    Integer(i64),
    /// A REAL. It is never NaN.
    Real(f64),
    /// TEXT.
    Text(Cow<'c, str>),
    /// A BLOB.
    Blob(Cow<'c, [u8]>),
}

impl<'c> Cell<'c> {
    /// How SQL sees a value that nothing else is known about. A number that no INTEGER or REAL holds is text, with all
    /// its digits. A reference is its name, and an array or a dict is JSON.
    #[inline]
    pub fn of(value: Value<'c>) -> Result<Self> {
        Ok(match value.content() {
            Content::Missing | Content::Null | Content::SomeNull(_) => Self::Null,
            Content::Bool(value) => Self::Integer(value.into()),
            Content::Int(n) => Self::Integer(n),
            Content::BigInt("-0") => Self::Integer(0),
            Content::F64(x) => Self::real(x),
            // An f32 counts as the decimal that it prints as, in queries too.
            Content::F32(x) => Self::real(x.to_string().parse().unwrap_or(x.into())),
            Content::String(text)
            | Content::Symbol(text)
            | Content::BigInt(text)
            | Content::Decimal(text) => Self::Text(text.into()),
            Content::Blob(bytes) => Self::Blob(bytes.into()),
            Content::Ref(target) => Self::Text(target.to_string().into()),
            Content::Weak(target) => Self::Text(target.to_string().into()),
            _ => Self::Text(value.to_json()?.into()),
        })
    }

    /// # Errors
    /// If it is text, and not UTF-8.
    #[inline]
    pub fn of_sql(value: ValueRef<'c>) -> Result<Self> {
        Ok(match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(n) => Self::Integer(n),
            ValueRef::Real(x) => Self::Real(x),
            ValueRef::Blob(bytes) => Self::Blob(bytes.into()),
            ValueRef::Text(bytes) => {
                let not_utf8 = |_| Error::refused("a text is not UTF-8; cast it as a BLOB");
                Self::Text(std::str::from_utf8(bytes).map_err(not_utf8)?.into())
            }
        })
    }

    pub(crate) fn as_sql(&self) -> ValueRef<'_> {
        match self {
            Self::Null => ValueRef::Null,
            Self::Integer(n) => ValueRef::Integer(*n),
            Self::Real(x) => ValueRef::Real(*x),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        }
    }

    #[inline]
    pub(crate) fn real(x: f64) -> Self {
        if x.is_nan() { Self::Null } else { Self::Real(x) }
    }

    /// The same, with a copy of what it borrows.
    pub fn into_owned(self) -> Cell<'static> {
        match self {
            Self::Null => Cell::Null,
            Self::Integer(n) => Cell::Integer(n),
            Self::Real(x) => Cell::Real(x),
            Self::Text(text) => Cell::Text(text.into_owned().into()),
            Self::Blob(bytes) => Cell::Blob(bytes.into_owned().into()),
        }
    }

    /// The stored value of the same type.
    pub fn into_value(self) -> OwnedValue {
        match self {
            Self::Null => OwnedValue::Null,
            Self::Integer(n) => OwnedValue::Int(n),
            Self::Real(x) => OwnedValue::F64(x),
            Self::Text(text) => OwnedValue::String(text.into_owned()),
            Self::Blob(bytes) => OwnedValue::Blob(bytes.into_owned()),
        }
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self, Self::Integer(_) | Self::Real(_))
    }

    /// The integer that it equals, if it is a number.
    pub(crate) fn as_integer(&self) -> Option<i64> {
        match *self {
            Self::Integer(n) => Some(n),
            Self::Real(x) => (x.fract() == 0.0 && x.abs() < i64::MAX as f64).then_some(x as i64),
            _ => None,
        }
    }

    /// Text that spells a number becomes that number, as before a comparison with a numeric column.
    #[inline]
    pub(crate) fn numeric(self) -> Self {
        match &self {
            Self::Text(text) => number_in(text).unwrap_or(self),
            _ => self,
        }
    }

    /// The order of `ORDER BY`, with text by its bytes.
    pub fn compare(&self, other: &Cell<'_>) -> Ordering {
        let rank = |cell: &Cell<'_>| match cell {
            Cell::Null => 0,
            Cell::Integer(_) | Cell::Real(_) => 1,
            Cell::Text(_) => 2,
            Cell::Blob(_) => 3,
        };
        // No integer has more digits than an i128 keeps of a float.
        let mixed = |n: i64, x: f64| {
            i128::from(n).cmp(&(x.floor() as i128)).then(compare_reals(x.floor(), x))
        };
        match (self, other) {
            (Self::Integer(a), Cell::Integer(b)) => a.cmp(b),
            (&Self::Real(a), &Cell::Real(b)) => compare_reals(a, b),
            (&Self::Integer(a), &Cell::Real(b)) => mixed(a, b),
            (&Self::Real(a), &Cell::Integer(b)) => mixed(b, a).reverse(),
            (Self::Text(a), Cell::Text(b)) => (**a).cmp(b),
            (Self::Blob(a), Cell::Blob(b)) => (**a).cmp(b),
            _ => rank(self).cmp(&rank(other)),
        }
    }
}

fn compare_reals(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or(Ordering::Equal)
}

impl ToSql for Cell<'_> {
    #[inline(always)]
    fn into_sql(self, place: Assign<'_>) -> rusqlite::Result<()> {
        self.to_sql(place)
    }

    #[inline(always)]
    fn to_sql(&self, place: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Null => Null.to_sql(place),
            Self::Integer(n) => n.to_sql(place),
            Self::Real(x) => x.to_sql(place),
            Self::Text(text) => (**text).to_sql(place),
            Self::Blob(bytes) => (**bytes).to_sql(place),
        }
    }
}

/// The number that SQLite reads in a text, if all of the text is one.
pub(crate) fn number_in(text: &str) -> Option<Cell<'static>> {
    let text = text.trim_matches(is_space);
    if !text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'+' | b'-' | b'.' | b'e' | b'E')) {
        return None;
    }
    text.parse().map(Cell::Integer).ok().or_else(|| text.parse().map(Cell::Real).ok())
}

pub(crate) fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t'..='\r')
}

/// The type that a column prefers, and converts to where that loses nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Affinity {
    None,
    Text,
    Numeric,
    Real,
}

impl Affinity {
    /// By SQLite's rules, in which INTEGER differs from NUMERIC only in a cast.
    pub(crate) fn of_type(declared_type: &str) -> Self {
        let name = declared_type.to_ascii_uppercase();
        let has_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        if has_any(&["INT"]) {
            Self::Numeric
        } else if has_any(&["CHAR", "CLOB", "TEXT"]) {
            Self::Text
        } else if has_any(&["BLOB"]) || name.is_empty() {
            Self::None
        } else if has_any(&["REAL", "FLOA", "DOUB"]) {
            Self::Real
        } else {
            Self::Numeric
        }
    }

    pub(crate) fn is_numeric(self) -> bool {
        matches!(self, Self::Numeric | Self::Real)
    }
}
