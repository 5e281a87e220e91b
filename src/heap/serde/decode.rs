//! The deserializer. Strings and bytes are lent from the heap.
//!
//! Its generic functions are compiled again for each of a program's types. So they use `match` where a combinator and its
//! closure would be compiled again too, and leave errors to functions that are not generic.

use std::cell::Cell;
use std::convert::Infallible;
use std::fmt;

use serde::de::value::{BorrowedBytesDeserializer, BorrowedStrDeserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Error as _, Expected, Unexpected, Visitor};
use serde::forward_to_deserialize_any;

use crate::error::Result;
use crate::heap::array::{Array, Elements};
use crate::heap::dict::{Dict, Fields, Pairs};
use crate::heap::element::HeapItem;
use crate::heap::fault::{Budget, Fault, MAX_DEPTH};
use crate::heap::path::Step;
use crate::heap::value::{Content, Place, Scope, Value};
use crate::heap::word::{Tagged, Word};
use crate::model::{Marked, Marker, Narrowest, SerdeError, Stored, Strength, Tree, is_integer};

type Decoded<T> = Result<T, SerdeError>;

impl<'h> Value<'h> {
    /// Decodes this value with serde. `&str` and `&[u8]` fields borrow from the heap.
    ///
    /// A missing value decodes as `None`. [`OwnedValue`](crate::OwnedValue) takes anything.
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct Person<'a> { name: &'a str, age: u8 }
    ///
    /// let heap = smolsoup::heap::Heap::from_json(r#"{"name": "Ada", "age": 36}"#)?;
    /// let person: Person = heap.root().decode()?;
    /// assert_eq!((person.name, person.age), ("Ada", 36));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Mismatch`](crate::Error::Mismatch), with the path and the types expected and found.
    #[inline]
    pub fn decode<T: Deserialize<'h>>(self) -> Result<T> {
        self.decode_observed(None)
    }

    #[inline]
    pub(crate) fn decode_observed<T: Deserialize<'h>>(
        self,
        observer: Option<Observer<'_>>,
    ) -> Result<T> {
        let context = &Context::new(self.scope, observer);
        match T::deserialize(Decoder { context, place: self.place }) {
            Ok(decoded) => Ok(decoded),
            Err(error) => Err(error.into_inner()),
        }
    }
}

/// Is told of each value that a struct or an enum reads, with the names of its fields or variants.
pub(crate) type Observer<'o> = &'o dyn Fn(Value<'_>, &'static [&'static str]);

/// What all the decoders of one value share.
struct Context<'c, 'h> {
    scope: Scope<'h>,
    budget: Budget,
    /// Of the value that is being decoded.
    nesting: Cell<Nesting>,
    observer: Option<Observer<'c>>,
}

#[derive(Clone, Copy, Default)]
struct Nesting {
    depth: u32,
    /// How many options and newtypes were entered at this value. A recursive type never stops.
    wrappers: u32,
}

/// Puts the nesting back when it is dropped, since a visitor may go on after an error.
struct Nested<'c> {
    nesting: &'c Cell<Nesting>,
    outside: Nesting,
}

impl Drop for Nested<'_> {
    #[inline]
    fn drop(&mut self) {
        self.nesting.set(self.outside);
    }
}

impl<'c, 'h> Context<'c, 'h> {
    #[inline]
    fn new(scope: Scope<'h>, observer: Option<Observer<'c>>) -> Self {
        Self { scope, budget: Budget::new(scope.space), nesting: Cell::default(), observer }
    }

    /// Goes into a container of `len` values.
    #[inline]
    fn enter(&self, len: usize) -> Result<Nested<'_>, Fault> {
        let depth = self.budget.enter(self.nesting.get().depth as usize, len)? as u32;
        Ok(self.nest(Nesting { depth, wrappers: 0 }))
    }

    /// Goes into an option or a newtype.
    #[inline]
    fn unwrap(&self) -> Result<Nested<'_>, Fault> {
        let Nesting { depth, wrappers } = self.nesting.get();
        if wrappers as usize > MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        Ok(self.nest(Nesting { depth, wrappers: wrappers + 1 }))
    }

    #[inline]
    fn nest(&self, inside: Nesting) -> Nested<'_> {
        Nested { nesting: &self.nesting, outside: self.nesting.replace(inside) }
    }
}

/// It is no larger than two registers, since one is passed on for each value.
#[derive(Clone, Copy)]
struct Decoder<'c, 'h> {
    context: &'c Context<'c, 'h>,
    place: Place,
}

impl<'h> Decoder<'_, 'h> {
    #[inline]
    fn value(self) -> Value<'h> {
        self.context.scope.at(self.place)
    }

    #[inline]
    fn at(self, value: Value<'h>) -> Self {
        Self { place: value.place, ..self }
    }

    #[inline]
    fn array<V: Visitor<'h>>(self, array: Array<'h>, visitor: V) -> Decoded<V::Value> {
        let _inside = self.context.enter(array.len())?;
        let mut access = ArrayAccess { context: self.context, elements: array.iter() };
        let decoded = visitor.visit_seq(&mut access);
        match access.elements.len() {
            left @ 1.. if decoded.is_ok() => Err(too_many_elements(array.len(), left)),
            _ => decoded,
        }
    }

    #[inline]
    fn dict<V: Visitor<'h>>(self, dict: Dict<'h>, visitor: V) -> Decoded<V::Value> {
        let _inside = self.context.enter(dict.len())?;
        visitor.visit_map(&mut DictAccess { last: self, fields: dict.iter(), key: "" })
    }

    /// Apart from the usual cases, so that those stay short.
    #[inline(never)]
    fn any<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
        let is_exact = typeid::of::<V>() == typeid::of::<Tree>();
        match self.value().content() {
            Content::Missing if self.context.nesting.get().depth == 0 => visitor.visit_none(),
            Content::Missing | Content::Invalid => Err(Fault::Malformed.into()),
            Content::Null => visitor.visit_unit(),
            Content::SomeNull(_) => de::Deserializer::deserialize_option(self, visitor),
            Content::Bool(value) => visitor.visit_bool(value),
            // Serde's buffers take only an unsigned integer for a variant's index.
            Content::Int(n @ 0..) => visitor.visit_u64(n as u64),
            Content::Int(n) => visitor.visit_i64(n),
            Content::BigInt(text) | Content::Decimal(text) if is_exact => {
                Marked::Number(text.into()).visit(visitor)
            }
            Content::BigInt(text) | Content::Decimal(text) => Self::number(text, visitor),
            Content::F32(x) => visitor.visit_f32(x),
            Content::F64(x) => visitor.visit_f64(x),
            Content::Symbol(text) if is_exact => Marked::Symbol(text.into()).visit(visitor),
            Content::String(text) | Content::Symbol(text) => visitor.visit_borrowed_str(text),
            Content::Blob(bytes) => visitor.visit_borrowed_bytes(bytes),
            Content::LongBlob(_) => {
                Err(SerdeError::invalid_type(Unexpected::Other("a long blob"), &visitor))
            }
            Content::Ref(to) => Marked::Reference(to.address, Strength::Strong).visit(visitor),
            Content::Weak(to) => Marked::Reference(to.address, Strength::Weak).visit(visitor),
            Content::Array(array) => self.array(array, visitor),
            Content::Dict(dict) => self.dict(dict, visitor),
            Content::Pairs(pairs) => self.pairs(pairs, visitor),
        }
    }

    fn pairs<V: Visitor<'h>>(self, pairs: Pairs<'h>, visitor: V) -> Decoded<V::Value> {
        let _inside = self.context.enter(pairs.list.len())?;
        visitor.visit_map(PairList { last_key: self, list: pairs.list.iter() })
    }

    /// The error for a value that is not what a visitor has asked for. Unlike `any`, it is not compiled again for each
    /// of a program's structs.
    #[cold]
    fn mismatch(self, expected: &dyn Expected) -> SerdeError {
        let Err(error) = self.any(Refusal(expected));
        error
    }

    fn number<V: Visitor<'h>>(text: &str, visitor: V) -> Decoded<V::Value> {
        match Narrowest::of(text) {
            Narrowest::U64(n) => visitor.visit_u64(n),
            Narrowest::I128(n) => visitor.visit_i128(n),
            Narrowest::U128(n) => visitor.visit_u128(n),
            Narrowest::Digits => visit_json_text(Marker::JsonNumber, text, visitor),
            Narrowest::F64(x) => visitor.visit_f64(x),
            Narrowest::None => {
                let found = if is_integer(text) {
                    "an integer of over 128 bits"
                } else {
                    "a number that no float holds"
                };
                Err(SerdeError::invalid_type(Unexpected::Other(found), &visitor))
            }
        }
    }

    fn raw_json<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
        // Format 1 stored the struct that serde_json wraps the text in.
        match self.value().get(Marker::RawJson.name()).as_str() {
            Some(text) => visit_json_text(Marker::RawJson, text, visitor),
            None => visit_json_text(Marker::RawJson, &self.value().to_json()?, visitor),
        }
    }
}

/// A visitor that takes nothing, and says what another has expected.
struct Refusal<'e>(&'e dyn Expected);

impl Visitor<'_> for Refusal<'_> {
    type Value = Infallible;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cold]
fn too_many_elements(found: usize, left: usize) -> SerdeError {
    SerdeError::custom(format_args!("expected {} elements, found {found}", found - left))
}

/// Shows text to one of serde_json's own types, in the form that its own parser does.
fn visit_json_text<'h, V: Visitor<'h>>(
    marker: Marker,
    text: &str,
    visitor: V,
) -> Decoded<V::Value> {
    visitor.visit_map(de::value::MapDeserializer::new([(marker.name(), text)].into_iter()))
}

macro_rules! decode_integers {
    ($($method:ident)+) => {$(
        #[inline]
        fn $method<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
            match self.value().as_i64() {
                Some(n) => visitor.visit_i64(n),
                None => self.deserialize_any(visitor),
            }
        }
    )+};
}

impl<'h> de::Deserializer<'h> for Decoder<'_, 'h> {
    type Error = SerdeError;

    #[inline]
    fn deserialize_any<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
        if typeid::of::<V>() == typeid::of::<Stored>()
            && let Some(link) = self.value().link()
        {
            let address = self.context.scope.names.address(link.soup, link.id);
            return Marked::visit_reference(address, link.strength, visitor);
        }
        self.any(visitor)
    }

    decode_integers!(
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    );

    #[inline]
    fn deserialize_bool<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
        match self.value().as_bool() {
            Some(value) => visitor.visit_bool(value),
            None => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_f32<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
        match self.value().as_f64() {
            // Serde would make it infinite.
            Some(x) if x.is_finite() && (x as f32).is_infinite() => {
                Err(SerdeError::invalid_value(Unexpected::Other("a larger number"), &visitor))
            }
            _ => self.deserialize_f64(visitor),
        }
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
        match self.value().item() {
            HeapItem::F32(x) => visitor.visit_f32(x),
            HeapItem::Int(n) => visitor.visit_i64(n),
            HeapItem::F64(x) => visitor.visit_f64(x),
            _ if let Some(x) = self.value().as_f64().filter(|x| x.is_finite()) => {
                visitor.visit_f64(x)
            }
            _ => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
        match self.value().as_str() {
            Some(text) => visitor.visit_borrowed_str(text),
            None => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_string<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bytes<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
        if let Some(bytes) = self.value().as_bytes() {
            return visitor.visit_borrowed_bytes(bytes);
        }
        // A byte array that was changed by path lies in pieces, and has to be copied.
        match self.value().as_array().and_then(|array| array.to_vec()) {
            Some(bytes) => visitor.visit_byte_buf(bytes),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
        match self.place.word().tagged() {
            Tagged::Null { inside_somes: 0 } => visitor.visit_none(),
            Tagged::Null { inside_somes } => visitor.visit_some(
                self.at(self.context.scope.immediate(Word::null_inside(inside_somes - 1))),
            ),
            Tagged::Absent if self.context.nesting.get().depth == 0 => visitor.visit_none(),
            Tagged::Absent => Err(Fault::Malformed.into()),
            _ => {
                let _inside = self.context.unwrap()?;
                visitor.visit_some(self)
            }
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'h>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Decoded<V::Value> {
        let strength = match Marker::named(name) {
            // A reference asks in this way only behind an adapter that hides our error type.
            Some(Marker::Reference(strength)) => strength,
            Some(Marker::RawJson) => return self.raw_json(visitor),
            _ => {
                let _inside = self.context.unwrap()?;
                return visitor.visit_newtype_struct(self);
            }
        };
        match self.value().as_reference() {
            Some(target) if self.value().link().is_some_and(|link| link.strength == strength) => {
                visitor.visit_string(target.to_string())
            }
            _ => {
                Err(SerdeError::invalid_type(Unexpected::Other(self.value().type_name()), &visitor))
            }
        }
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
        if let Some(array) = self.value().as_array() {
            return self.array(array, visitor);
        }
        match self.value().content() {
            Content::Blob(bytes) => {
                de::value::SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor)
            }
            _ => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'h>>(self, _: usize, visitor: V) -> Decoded<V::Value> {
        self.deserialize_seq(visitor)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'h>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        if let Some(observer) = self.context.observer {
            observer(self.value(), fields);
        }
        if let Some(dict) = self.value().as_dict() {
            return self.dict(dict, visitor);
        }
        match self.value().content() {
            Content::Array(array) => self.array(array, visitor),
            Content::Pairs(pairs) => self.pairs(pairs, visitor),
            _ => Err(self.mismatch(&visitor)),
        }
    }

    /// A key of a map that is no dict. A struct with a flattened field takes any scalar for one.
    fn deserialize_identifier<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
        match self.value().content() {
            Content::Null => visitor.visit_unit(),
            Content::Bool(value) => visitor.visit_bool(value),
            Content::Int(n @ 0..) => visitor.visit_u64(n as u64),
            Content::Int(n) => visitor.visit_i64(n),
            Content::BigInt(text) if let Ok(n) = text.parse() => visitor.visit_u64(n),
            Content::F32(x) => visitor.visit_f32(x),
            Content::F64(x) => visitor.visit_f64(x),
            Content::String(text) | Content::Symbol(text) => visitor.visit_borrowed_str(text),
            Content::Blob(bytes) => visitor.visit_borrowed_bytes(bytes),
            _ => Err(self.mismatch(&visitor)),
        }
    }

    fn deserialize_enum<V: Visitor<'h>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        if let Some(observer) = self.context.observer {
            observer(self.value(), variants);
        }
        if let Some(name) = self.value().as_str() {
            return visitor.visit_enum(BorrowedStrDeserializer::new(name));
        }
        match self
            .value()
            .as_dict()
            .filter(|dict| dict.len() == 1)
            .and_then(|dict| dict.iter().next())
        {
            Some((name, value)) => {
                let _inside = self.context.enter(1)?;
                visitor.visit_enum(VariantDict { name, inside: self.at(value) })
            }
            None if self.value().is_invalid() => Err(Fault::Malformed.into()),
            None => {
                Err(SerdeError::invalid_type(Unexpected::Other(self.value().type_name()), &visitor))
            }
        }
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
        if self.place.word() == Word::INVALID {
            return Err(Fault::Malformed.into());
        }
        visitor.visit_unit()
    }

    fn deserialize_tuple_struct<V: Visitor<'h>>(
        self,
        _: &str,
        _: usize,
        visitor: V,
    ) -> Decoded<V::Value> {
        self.deserialize_seq(visitor)
    }

    forward_to_deserialize_any!(<W: Visitor<'h>> char unit unit_struct map);
}

struct ArrayAccess<'c, 'h> {
    context: &'c Context<'c, 'h>,
    elements: Elements<'h>,
}

impl<'h> de::SeqAccess<'h> for ArrayAccess<'_, 'h> {
    type Error = SerdeError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'h>>(&mut self, seed: S) -> Decoded<Option<S::Value>> {
        let index = self.elements.next_index();
        let Some(place) = self.elements.next_place() else { return Ok(None) };
        match seed.deserialize(Decoder { context: self.context, place }) {
            Ok(element) => Ok(Some(element)),
            Err(error) => Err(within(error, Step::Index(index))),
        }
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.elements.len())
    }
}

#[cold]
fn within(error: SerdeError, step: Step<'_>) -> SerdeError {
    error.within(&step.to_string())
}

#[cold]
fn under_key(error: SerdeError, key: Value<'_>) -> SerdeError {
    error.within(&format!("[{key}]"))
}

struct DictAccess<'c, 'h> {
    /// At the value of the last key.
    last: Decoder<'c, 'h>,
    fields: Fields<'h>,
    key: &'h str,
}

impl<'h> de::MapAccess<'h> for DictAccess<'_, 'h> {
    type Error = SerdeError;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'h>>(&mut self, seed: S) -> Decoded<Option<S::Value>> {
        let Some((key, value)) = self.fields.next() else { return Ok(None) };
        self.key = key;
        self.last.place = value.place;
        Ok(Some(seed.deserialize(KeyDecoder(key))?))
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'h>>(&mut self, seed: S) -> Decoded<S::Value> {
        match seed.deserialize(self.last) {
            Ok(value) => Ok(value),
            Err(error) => Err(within(error, Step::Key(self.key))),
        }
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.fields.len())
    }
}

/// A dict's key. It can be read as an integer or a boolean too, as a map that came from JSON needs.
#[derive(Clone, Copy)]
struct KeyDecoder<'h>(&'h str);

macro_rules! parse_keys {
    ($visit:ident: $($method:ident)+) => {$(
        fn $method<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
            match self.0.parse() {
                Ok(parsed) => visitor.$visit(parsed),
                Err(_) => self.deserialize_any(visitor),
            }
        }
    )+};
}

impl<'h> de::Deserializer<'h> for KeyDecoder<'h> {
    type Error = SerdeError;

    #[inline]
    fn deserialize_any<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_borrowed_str(self.0)
    }

    parse_keys!(visit_i64: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    parse_keys!(visit_u64: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    parse_keys!(visit_i128: deserialize_i128);
    parse_keys!(visit_u128: deserialize_u128);
    parse_keys!(visit_bool: deserialize_bool);

    fn deserialize_bytes<V: Visitor<'h>>(self, visitor: V) -> Decoded<V::Value> {
        BorrowedBytesDeserializer::new(self.0.as_bytes()).deserialize_any(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'h>>(self, _: &str, visitor: V) -> Decoded<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'h>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Decoded<V::Value> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.0))
    }

    forward_to_deserialize_any! {
        <W: Visitor<'h>> f32 f64 char str string byte_buf option unit unit_struct seq tuple
        tuple_struct map struct identifier ignored_any
    }
}

struct PairList<'c, 'h> {
    last_key: Decoder<'c, 'h>,
    list: Elements<'h>,
}

impl<'h> de::MapAccess<'h> for PairList<'_, 'h> {
    type Error = SerdeError;

    fn next_key_seed<S: DeserializeSeed<'h>>(&mut self, seed: S) -> Decoded<Option<S::Value>> {
        let Some(key) = self.list.next() else { return Ok(None) };
        self.last_key.place = key.place;
        Ok(Some(seed.deserialize(self.last_key)?))
    }

    fn next_value_seed<S: DeserializeSeed<'h>>(&mut self, seed: S) -> Decoded<S::Value> {
        let value = self.list.next().ok_or(Fault::Malformed)?;
        match seed.deserialize(self.last_key.at(value)) {
            Ok(value) => Ok(value),
            Err(error) => Err(under_key(error, self.last_key.value())),
        }
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.list.len() / 2)
    }
}

/// An enum's variant with contents: a dict of one key.
struct VariantDict<'c, 'h> {
    name: &'h str,
    inside: Decoder<'c, 'h>,
}

impl<'c, 'h> VariantDict<'c, 'h> {
    fn contents<T>(self, decode: impl FnOnce(Decoder<'c, 'h>) -> Decoded<T>) -> Decoded<T> {
        decode(self.inside).map_err(|error| within(error, Step::Key(self.name)))
    }
}

impl<'h> de::EnumAccess<'h> for VariantDict<'_, 'h> {
    type Error = SerdeError;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'h>>(self, seed: S) -> Decoded<(S::Value, Self)> {
        Ok((seed.deserialize(KeyDecoder(self.name))?, self))
    }
}

impl<'h> de::VariantAccess<'h> for VariantDict<'_, 'h> {
    type Error = SerdeError;

    fn unit_variant(self) -> Decoded<()> {
        self.contents(<()>::deserialize)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'h>>(self, seed: S) -> Decoded<S::Value> {
        self.contents(|inside| seed.deserialize(inside))
    }

    fn tuple_variant<V: Visitor<'h>>(self, _: usize, visitor: V) -> Decoded<V::Value> {
        self.contents(|inside| de::Deserializer::deserialize_seq(inside, visitor))
    }

    fn struct_variant<V: Visitor<'h>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        self.contents(|inside| de::Deserializer::deserialize_struct(inside, "", fields, visitor))
    }
}
