//! How values that serde has no word for pass through it unchanged.
//!
//! They are written as a newtype struct around a few bytes, and read as a newtype struct around a
//! map from a `char` to those bytes. Nothing that is stored is ever presented in either way, so no
//! integer, string, map or blob can be taken for one of them, even after serde has buffered it for
//! `flatten` or an untagged enum. The map is for a program's own newtype, which takes ours off a
//! buffered value.

use std::fmt;

use serde::de::{self, Expected, Unexpected};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use super::address::{Address, Strength};
use crate::error::Error;

/// The struct names that the heap's serializer and deserializer know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Marker {
    Reference(Strength),
    Symbol,
    /// The text of a number.
    Number,
    /// serde_json's `Number`, under `arbitrary_precision`: a struct around its text.
    JsonNumber,
    /// serde_json's `RawValue`: a struct around JSON text.
    RawJson,
}

impl Marker {
    #[inline]
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Reference(Strength::Strong) => "$smolsoup::Ref",
            Self::Reference(Strength::Weak) => "$smolsoup::Weak",
            Self::Symbol => "$smolsoup::Symbol",
            Self::Number => "$smolsoup::Number",
            Self::JsonNumber => "$serde_json::private::Number",
            Self::RawJson => "$serde_json::private::RawValue",
        }
    }

    #[inline]
    pub(crate) fn named(name: &str) -> Option<Self> {
        use Strength::{Strong, Weak};
        let strong = Self::Reference(Strong);
        let weak = Self::Reference(Weak);
        [strong, weak, Self::Symbol, Self::Number, Self::JsonNumber, Self::RawJson]
            .into_iter()
            .find(|marker| marker.name() == name)
    }
}

/// The inside of a marked value: a byte that says what it is, then an address or text.
pub(crate) enum Marked {
    Reference(Address, Strength),
    Symbol(String),
    Number(String),
}

impl Marked {
    /// Shows this to a visitor that is reading from a heap.
    pub(crate) fn visit<'de, V: de::Visitor<'de>>(
        &self,
        visitor: V,
    ) -> Result<V::Value, SerdeError> {
        self.with_bytes(|bytes| visit_marked(bytes, visitor))
    }

    /// The same for a reference, in a form that compiles to almost nothing.
    #[inline]
    pub(crate) fn visit_reference<'de, V: de::Visitor<'de>>(
        address: Address,
        strength: Strength,
        visitor: V,
    ) -> Result<V::Value, SerdeError> {
        visit_marked(&reference_bytes(address, strength), visitor)
    }

    /// `None` if `map` is a stored one.
    #[inline]
    pub(crate) fn from_map<'de, A: de::MapAccess<'de>>(
        mut map: A,
    ) -> Result<Option<Self>, A::Error> {
        match map.next_key_seed(IsMark) {
            Ok(Some(true)) => map.next_value().map(Some),
            _ => Ok(None),
        }
    }

    #[inline]
    fn with_bytes<R>(&self, take: impl FnOnce(&[u8]) -> R) -> R {
        match self {
            Self::Reference(address, strength) => take(&reference_bytes(*address, *strength)),
            Self::Symbol(text) => take(&[text.as_bytes(), &[2]].concat()),
            Self::Number(text) => take(&[text.as_bytes(), &[3]].concat()),
        }
    }

    #[inline]
    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        match Self::reference_in(bytes) {
            Some((address, strength)) => Some(Self::Reference(address, strength)),
            None => Self::text_in(bytes),
        }
    }

    #[inline]
    pub(crate) fn reference_in(bytes: &[u8]) -> Option<(Address, Strength)> {
        let (strength, address) = match bytes.split_last()? {
            (0, address) => (Strength::Strong, address),
            (1, address) => (Strength::Weak, address),
            _ => return None,
        };
        Some((Address::from_bytes(address)?, strength))
    }

    #[cold]
    fn text_in(bytes: &[u8]) -> Option<Self> {
        let (tag, rest) = bytes.split_last()?;
        let text = str::from_utf8(rest).ok()?.into();
        match tag {
            2 => Some(Self::Symbol(text)),
            3 => Some(Self::Number(text)),
            _ => None,
        }
    }
}

/// The tag comes last, so that an address is read back in the pieces that it was written in.
#[inline]
fn reference_bytes(address: Address, strength: Strength) -> [u8; 1 + Address::BYTES] {
    let mut bytes = [strength as u8; 1 + Address::BYTES];
    bytes[..Address::BYTES].copy_from_slice(&address.to_bytes());
    bytes
}

#[inline]
fn visit_marked<'de, V: de::Visitor<'de>>(
    bytes: &[u8],
    visitor: V,
) -> Result<V::Value, SerdeError> {
    visitor.visit_newtype_struct(de::value::MapDeserializer::new([(MARK, bytes)].into_iter()))
}

/// The key of a marked value's map.
pub(super) const MARK: char = '\u{FDD0}';

/// Fails on any key that is stored.
struct IsMark;

impl<'de> de::DeserializeSeed<'de> for IsMark {
    type Value = bool;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl de::Visitor<'_> for IsMark {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a reference")
    }

    #[inline]
    fn visit_char<E>(self, key: char) -> Result<bool, E> {
        Ok(key == MARK)
    }
}

impl Serialize for Marked {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_bytes(|bytes| serializer.serialize_bytes(bytes))
    }
}

impl<'de> Deserialize<'de> for Marked {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Inside;
        impl de::Visitor<'_> for Inside {
            type Value = Marked;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a reference")
            }

            #[inline]
            fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Marked, E> {
                Marked::from_bytes(bytes).ok_or_else(|| E::custom("expected a reference"))
            }
        }
        deserializer.deserialize_bytes(Inside)
    }
}

/// The error of the heap's serializer and deserializer.
///
/// Serde's buffers keep the error type of the format that they stand in for, so this type is
/// also how a reference tells that it is going to, or coming from, a heap.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct SerdeError(pub(crate) Box<Error>);

/// The error of our serializer that takes only a scalar, and allocates nothing to say so.
#[derive(Debug, thiserror::Error)]
#[error("the value is neither text nor a plain number")]
pub(crate) struct Declined;

impl serde::ser::Error for Declined {
    /// The value is then serialized in full, which meets the same error and reports it.
    fn custom<T>(_: T) -> Self {
        Self
    }
}

impl SerdeError {
    #[inline]
    pub(crate) fn is<E>() -> bool {
        typeid::of::<E>() == typeid::of::<Self>()
    }

    #[cold]
    pub(crate) fn into_inner(self) -> Error {
        *self.0
    }

    /// Records that the mismatch lies inside the value at `step`.
    #[cold]
    pub(crate) fn within(mut self, step: &str) -> Self {
        if let Error::Mismatch { path, .. } = &mut *self.0 {
            let dot = if path.is_empty() || path.starts_with('[') { "" } else { "." };
            *path = format!("{step}{dot}{path}");
        }
        self
    }
}

impl<E: Into<Error>> From<E> for SerdeError {
    #[cold]
    fn from(error: E) -> Self {
        Self(Box::new(error.into()))
    }
}

impl ser::Error for SerdeError {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Error::Unserializable { cause: cause.to_string() }.into()
    }
}

impl de::Error for SerdeError {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Error::Mismatch { entry: None, path: String::new(), cause: cause.to_string() }.into()
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Unit => Unexpected::Other("null"),
            Unexpected::Seq => Unexpected::Other("an array"),
            Unexpected::Map => Unexpected::Other("a dict"),
            Unexpected::Bytes(_) => Unexpected::Other("a blob"),
            Unexpected::NewtypeStruct => Unexpected::Other("a reference"),
            Unexpected::Str(text) if text.len() > 60 => Unexpected::Other("a string"),
            other => other,
        };
        de::Error::custom(format_args!("expected {expected}, found {found}"))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }
}
