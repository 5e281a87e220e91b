//! Values that own their data, for when there is no struct.

use std::fmt;
use std::time::SystemTime;

use serde::de::{self, MapAccess, SeqAccess};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::address::Strength;
use super::marker::MARK;
use super::marker::{Marked, Marker, SerdeError};
use super::number::{is_integer, json_keeps_digits, serialize_number};
use super::reference::{Ref, Weak};

/// Any value that a store can hold, as an ordinary Rust tree. [`value!`](crate::value) builds one.
///
/// ```
/// use smolsoup::{OwnedValue, value};
///
/// let mut point = value!({"x": 1, "y": 2.5});
/// *point.get_mut("x").unwrap() = 3.into();
/// assert_eq!(point.get("x"), Some(&OwnedValue::Int(3)));
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum OwnedValue {
    /// Null, which is also how `None` and `()` are stored.
    #[default]
    Null,
    /// Null inside this many `Some`s: `Some(None)` is `SomeNull(1)`.
    SomeNull(u8),
    /// True or false.
    Bool(bool),
    /// An integer that fits in 64 signed bits.
    Int(i64),
    /// Any other integer, in decimal. JSON's `-0` is one.
    BigInt(String),
    /// A number that no float prints as, such as `10.00`, as serde_json's `RawValue` or
    /// `arbitrary_precision` gave it.
    Decimal(String),
    /// A 32-bit float.
    F32(f32),
    /// A 64-bit float.
    F64(f64),
    /// Text.
    String(String),
    /// Text that each heap holds once. See [`Symbol`].
    Symbol(String),
    /// Bytes.
    Blob(Vec<u8>),
    /// Values in order.
    Array(Vec<OwnedValue>),
    /// Values under string keys, in order.
    Dict(Vec<(String, OwnedValue)>),
    /// A map with a key that is not a string.
    Pairs(Vec<(OwnedValue, OwnedValue)>),
    /// A strong reference.
    Ref(Ref),
    /// A weak reference.
    Weak(Weak),
}

impl OwnedValue {
    /// The value under `key`, if this is a dict that has it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Self::Dict(fields) = self else { return None };
        fields.iter().rfind(|(k, _)| k == key).map(|(_, value)| value)
    }

    /// Like [`get`](Self::get), for changing the value.
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Self::Dict(fields) = self else { return None };
        fields.iter_mut().rfind(|(k, _)| k == key).map(|(_, value)| value)
    }

    /// Sets the value under `key`, and says whether this is a dict, so that it could.
    pub fn insert(&mut self, key: &str, value: impl Into<Self>) -> bool {
        let Self::Dict(fields) = self else { return false };
        match fields.iter_mut().rfind(|(k, _)| k == key) {
            Some((_, old)) => *old = value.into(),
            None => fields.push((key.into(), value.into())),
        }
        true
    }

    /// Takes the value under `key` out, if this is a dict that has it.
    pub fn remove(&mut self, key: &str) -> Option<Self> {
        let Self::Dict(fields) = self else { return None };
        fields.extract_if(.., |(k, _)| k == key).last().map(|(_, value)| value)
    }

    /// The text, if this is a string or a symbol.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) | Self::Symbol(text) = self { Some(text) } else { None }
    }

    /// The number, if this is an integer that fits.
    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Int(n) = self { Some(*n) } else { None }
    }

    /// Any number, as the nearest `f64`.
    ///
    /// ```
    /// use smolsoup::value;
    ///
    /// let numbers = [value!(2), value!(0.5), value!("2")].map(|value| value.as_f64());
    /// assert_eq!(numbers, [Some(2.0), Some(0.5), None]);
    /// ```
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(n) => Some(*n as f64),
            Self::F32(x) => Some(f64::from(*x)),
            Self::F64(x) => Some(*x),
            Self::BigInt(text) | Self::Decimal(text) => text.parse().ok(),
            _ => None,
        }
    }

    fn of_marked(marked: Marked) -> Self {
        match marked {
            Marked::Reference(address, Strength::Strong) => Self::Ref(Ref::new(address)),
            Marked::Reference(address, Strength::Weak) => Self::Weak(Weak::new(address)),
            Marked::Symbol(text) => Self::Symbol(text),
            Marked::Number(text) => Self::number(text),
        }
    }

    fn number(text: String) -> Self {
        match text.parse() {
            Ok(n) if text != "-0" => Self::Int(n),
            _ if is_integer(&text) => Self::BigInt(text),
            _ => Self::Decimal(text),
        }
    }

    fn integer<N: TryInto<i64> + ToString + Copy>(n: N) -> Self {
        n.try_into().map_or_else(|_| Self::BigInt(n.to_string()), Self::Int)
    }
}

/// Text that is stored as a symbol.
///
/// A heap holds each symbol once, whichever commit wrote it, whereas equal strings from different
/// commits share a block only after a collection. A symbol reads back as any string does.
///
/// ```
/// use smolsoup::{Content, Symbol, heap::Heap};
///
/// let heap = Heap::from_value(&Symbol("pending"))?;
/// assert!(matches!(heap.root().content(), Content::Symbol("pending")));
/// assert_eq!(heap.root().as_str(), Some("pending"));
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol<S = String>(pub S);

impl<S: AsRef<str>> Serialize for Symbol<S> {
    fn serialize<Z: Serializer>(&self, serializer: Z) -> Result<Z::Ok, Z::Error> {
        serializer.serialize_newtype_struct(Marker::Symbol.name(), self.0.as_ref())
    }
}

impl<'de, S: Deserialize<'de>> Deserialize<'de> for Symbol<S> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        S::deserialize(deserializer).map(Self)
    }
}

macro_rules! conversions {
    ($($($type:ty),+ => $convert:expr;)+) => {$($(
        impl From<$type> for OwnedValue {
            fn from(value: $type) -> Self {
                $convert(value)
            }
        }
    )+)+};
}

conversions! {
    i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize => Self::integer;
    bool => Self::Bool;
    f32 => Self::F32;
    f64 => Self::F64;
    String => Self::String;
    &str, &String, char => |text| Self::String(String::from(text));
    () => |()| Self::Null;
}

/// Microseconds since 1970, as the times of entries are kept.
impl From<SystemTime> for OwnedValue {
    fn from(time: SystemTime) -> Self {
        match time.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(since) => since.as_micros().into(),
            Err(before) => (-(before.duration().as_micros() as i128)).into(),
        }
    }
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),+))+) => {$(
        /// An array, which is how the key of a compound index is given.
        impl<$($part: Into<Self>),+> From<($($part,)+)> for OwnedValue {
            fn from(tuple: ($($part,)+)) -> Self {
                Self::Array(vec![$(tuple.$index.into()),+])
            }
        }
    )+};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

impl<T> From<Ref<T>> for OwnedValue {
    fn from(reference: Ref<T>) -> Self {
        Self::Ref(reference.cast())
    }
}

impl<T> From<Weak<T>> for OwnedValue {
    fn from(reference: Weak<T>) -> Self {
        Self::Weak(reference.cast())
    }
}

impl<S: Into<String>> From<Symbol<S>> for OwnedValue {
    fn from(symbol: Symbol<S>) -> Self {
        Self::Symbol(symbol.0.into())
    }
}

impl<T: Into<Self>> From<Option<T>> for OwnedValue {
    fn from(option: Option<T>) -> Self {
        match option.map(Into::into) {
            None => Self::Null,
            Some(Self::Null) => Self::SomeNull(1),
            Some(Self::SomeNull(depth)) => Self::SomeNull(depth.saturating_add(1)),
            Some(value) => value,
        }
    }
}

impl<T: Into<Self>> From<Vec<T>> for OwnedValue {
    fn from(elements: Vec<T>) -> Self {
        elements.into_iter().collect()
    }
}

impl<T: Into<Self>> FromIterator<T> for OwnedValue {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Self::Array(elements.into_iter().map(Into::into).collect())
    }
}

impl Serialize for OwnedValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null | Self::SomeNull(0) => serializer.serialize_none(),
            Self::SomeNull(depth) => serializer.serialize_some(&Self::SomeNull(depth - 1)),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Int(n) => serializer.serialize_i64(*n),
            Self::BigInt(text) | Self::Decimal(text) => serialize_number(text, serializer),
            Self::F32(x) => serializer.serialize_f32(*x),
            Self::F64(x) => serializer.serialize_f64(*x),
            Self::String(text) => serializer.serialize_str(text),
            Self::Symbol(text) => Symbol(text).serialize(serializer),
            Self::Blob(bytes) => serializer.serialize_bytes(bytes),
            Self::Array(elements) => serializer.collect_seq(elements),
            Self::Dict(fields) => serializer.collect_map(fields.iter().map(|(k, v)| (k, v))),
            Self::Pairs(pairs) => serializer.collect_map(pairs.iter().map(|(k, v)| (k, v))),
            Self::Ref(reference) => reference.serialize(serializer),
            Self::Weak(reference) => reference.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for OwnedValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Tree)
    }
}

/// Builds an owned value from whatever it is shown. The heap marks symbols and long numbers for
/// this visitor, where others get a plain string or number.
pub(crate) struct Tree;

/// What [`Tree`] makes of the key of a marked value's map, and of nothing else.
const MARK_KEY: OwnedValue = OwnedValue::SomeNull(0);

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),+) => {$(
        fn $method<E>(self, value: $type) -> Result<OwnedValue, E> {
            Ok(value.into())
        }
    )+};
}

impl<'de> de::Visitor<'de> for Tree {
    type Value = OwnedValue;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    visit_scalars!(
        visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128,
        visit_f32: f32, visit_f64: f64, visit_str: &str, visit_string: String
    );

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<OwnedValue, E> {
        Ok(OwnedValue::Blob(bytes.to_vec()))
    }

    fn visit_unit<E>(self) -> Result<OwnedValue, E> {
        Ok(OwnedValue::Null)
    }

    fn visit_none<E>(self) -> Result<OwnedValue, E> {
        Ok(OwnedValue::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, inside: D) -> Result<OwnedValue, D::Error> {
        Ok(Some(OwnedValue::deserialize(inside)?).into())
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inside: D) -> Result<OwnedValue, D::Error> {
        OwnedValue::deserialize(inside)
    }

    fn visit_char<E>(self, character: char) -> Result<OwnedValue, E> {
        Ok(if character == MARK && SerdeError::is::<E>() { MARK_KEY } else { character.into() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<OwnedValue, A::Error> {
        let mut elements = Vec::new();
        while let Some(element) = seq.next_element()? {
            elements.push(element);
        }
        Ok(OwnedValue::Array(elements))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<OwnedValue, A::Error> {
        let mut pairs: Vec<(OwnedValue, OwnedValue)> = Vec::new();
        while let Some(key) = map.next_key()? {
            if key == MARK_KEY {
                return map.next_value::<Marked>().map(OwnedValue::of_marked);
            }
            if matches!(&key, OwnedValue::String(key) if key == Marker::JsonNumber.name())
                && json_keeps_digits()
            {
                return map.next_value().map(OwnedValue::number);
            }
            pairs.push((key, map.next_value()?));
        }
        if !pairs.iter().all(|(key, _)| matches!(key, OwnedValue::String(_))) {
            return Ok(OwnedValue::Pairs(pairs));
        }
        let fields = pairs.into_iter().filter_map(|(key, value)| match key {
            OwnedValue::String(key) => Some((key, value)),
            _ => None,
        });
        Ok(OwnedValue::Dict(fields.collect()))
    }
}
