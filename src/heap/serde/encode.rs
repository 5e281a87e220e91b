//! The serializer.

use serde::ser::{self, Serialize};

use super::scalar::{Scalar, with_scalar};
use crate::heap::builder::{Builder, DictForm, OpenArray, OpenDict, Source};
use crate::heap::element::HeapItem;
use crate::heap::json::RawText;
use crate::heap::word::Word;
use crate::model::{Marked, Marker, SerdeError};

type Encoded<T = ()> = Result<T, SerdeError>;

/// Any Rust value that serde can write. Its type is erased, so that the write path is compiled once and not for each of a
/// program's types.
#[derive(Clone, Copy)]
pub(crate) struct Serialized<'v>(pub(crate) &'v dyn Encode);

/// `Serialize`, for this one serializer.
pub(crate) trait Encode {
    fn encode(&self, builder: &mut Builder<'_>) -> Encoded;
}

impl<T: Serialize> Encode for T {
    fn encode(&self, builder: &mut Builder<'_>) -> Encoded {
        self.serialize(Encoder::new(builder))
    }
}

impl Source for Serialized<'_> {
    #[inline]
    fn build(self, builder: &mut Builder<'_>) -> Encoded {
        self.0.encode(builder)
    }
}

struct Encoder<'b, 'a> {
    builder: &'b mut Builder<'a>,
    /// What the string or bytes that come next stand for.
    marker: Option<Marker>,
}

impl<'b, 'a> Encoder<'b, 'a> {
    #[inline]
    fn new(builder: &'b mut Builder<'a>) -> Self {
        Self { builder, marker: None }
    }

    #[inline]
    fn item(self, item: HeapItem) -> Encoded {
        self.builder.push(item);
        Ok(())
    }

    /// Opens the dict that holds a variant's contents under its name.
    fn open_variant(&mut self, variant: &str) -> Encoded<OpenDict> {
        let dict = self.builder.begin_dict()?;
        self.builder.key(variant)?;
        Ok(dict)
    }

    #[inline]
    fn sequence(self, variant: Option<OpenDict>) -> Encoded<ArrayEncoder<'b, 'a>> {
        Ok(ArrayEncoder { array: self.builder.begin_array()?, builder: self.builder, variant })
    }

    #[inline]
    fn fields(
        self,
        name: &'static str,
        variant: Option<OpenDict>,
    ) -> Encoded<StructEncoder<'b, 'a>> {
        let form = StructForm::Dict(self.builder.begin_dict()?, name);
        Ok(StructEncoder { builder: self.builder, form, variant })
    }
}

macro_rules! integers {
    ($($method:ident: $type:ty),+) => {$(
        #[inline]
        fn $method(self, n: $type) -> Encoded {
            match i64::try_from(n) {
                Ok(n) => self.item(HeapItem::Int(n)),
                Err(_) => self.builder.number(itoa::Buffer::new().format(n)),
            }
        }
    )+};
}

impl<'b, 'a> ser::Serializer for Encoder<'b, 'a> {
    type Ok = ();
    type Error = SerdeError;
    type SerializeSeq = ArrayEncoder<'b, 'a>;
    type SerializeTuple = ArrayEncoder<'b, 'a>;
    type SerializeTupleStruct = ArrayEncoder<'b, 'a>;
    type SerializeTupleVariant = ArrayEncoder<'b, 'a>;
    type SerializeMap = MapEncoder<'b, 'a>;
    type SerializeStruct = StructEncoder<'b, 'a>;
    type SerializeStructVariant = StructEncoder<'b, 'a>;

    integers!(
        serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64,
        serialize_i128: i128, serialize_u8: u8, serialize_u16: u16, serialize_u32: u32,
        serialize_u64: u64, serialize_u128: u128
    );

    #[inline]
    fn serialize_bool(self, value: bool) -> Encoded {
        self.item(HeapItem::Word(Word::bool(value)))
    }

    #[inline]
    fn serialize_f32(self, x: f32) -> Encoded {
        self.item(HeapItem::F32(x))
    }

    #[inline]
    fn serialize_f64(self, x: f64) -> Encoded {
        self.item(HeapItem::F64(x))
    }

    fn serialize_char(self, character: char) -> Encoded {
        self.serialize_str(character.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Encoded {
        match self.marker {
            None => Ok(self.builder.string(text)?),
            Some(Marker::Symbol) => Ok(self.builder.symbol(text)?),
            Some(Marker::Number | Marker::JsonNumber) => self.builder.number(text),
            Some(Marker::RawJson) => RawText(text.as_bytes()).build(self.builder),
            Some(Marker::Reference(strength)) => self.builder.reference(text.parse()?, strength),
        }
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Encoded {
        match self.marker.and_then(|_| Marked::reference_in(bytes)) {
            Some((address, strength)) => self.builder.reference(address, strength),
            None => Ok(self.builder.blob(bytes)?),
        }
    }

    #[inline]
    fn serialize_none(self) -> Encoded {
        self.item(HeapItem::NULL)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Encoded {
        value.serialize(Encoder::new(self.builder))?;
        Ok(self.builder.wrap_in_some()?)
    }

    fn serialize_unit(self) -> Encoded {
        self.serialize_none()
    }

    fn serialize_unit_struct(self, _: &'static str) -> Encoded {
        self.serialize_none()
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Encoded {
        Ok(self.builder.string(variant)?)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Encoded {
        value.serialize(Encoder { builder: self.builder, marker: Marker::named(name) })
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        mut self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Encoded {
        let dict = self.open_variant(variant)?;
        value.serialize(Encoder::new(self.builder))?;
        close_variant(self.builder, Some(dict))
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Encoded<ArrayEncoder<'b, 'a>> {
        self.sequence(None)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Encoded<ArrayEncoder<'b, 'a>> {
        self.sequence(None)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Encoded<ArrayEncoder<'b, 'a>> {
        self.sequence(None)
    }

    fn serialize_tuple_variant(
        mut self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Encoded<ArrayEncoder<'b, 'a>> {
        let dict = self.open_variant(variant)?;
        self.sequence(Some(dict))
    }

    fn serialize_map(self, len: Option<usize>) -> Encoded<MapEncoder<'b, 'a>> {
        let dict = self.builder.begin_dict()?;
        // A struct with a flattened field comes as a map too, but cannot give its length.
        let is_map = len.is_some();
        Ok(MapEncoder { builder: self.builder, dict, pairs: None, is_map, awaits_value: false })
    }

    #[inline]
    fn serialize_struct(self, name: &'static str, _: usize) -> Encoded<StructEncoder<'b, 'a>> {
        match Marker::named(name) {
            Some(marker) => Ok(StructEncoder {
                builder: self.builder,
                form: StructForm::Text(marker),
                variant: None,
            }),
            None => self.fields(name, None),
        }
    }

    fn serialize_struct_variant(
        mut self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Encoded<StructEncoder<'b, 'a>> {
        let dict = self.open_variant(variant)?;
        self.fields(variant, Some(dict))
    }
}

#[inline]
fn close_variant(builder: &mut Builder<'_>, variant: Option<OpenDict>) -> Encoded {
    if let Some(dict) = variant {
        builder.end_dict(dict)?;
        builder.mark_dict(DictForm::Variant);
    }
    Ok(())
}

struct ArrayEncoder<'b, 'a> {
    builder: &'b mut Builder<'a>,
    array: OpenArray,
    variant: Option<OpenDict>,
}

macro_rules! sequences {
    ($($trait:ident::$method:ident),+) => {$(
        impl ser::$trait for ArrayEncoder<'_, '_> {
            type Ok = ();
            type Error = SerdeError;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, element: &T) -> Encoded {
                element.serialize(Encoder::new(self.builder))?;
                Ok(self.builder.element_done(&mut self.array)?)
            }

            #[inline]
            fn end(self) -> Encoded {
                self.builder.end_array(self.array)?;
                close_variant(self.builder, self.variant)
            }
        }
    )+};
}

sequences!(
    SerializeSeq::serialize_element,
    SerializeTuple::serialize_element,
    SerializeTupleStruct::serialize_field,
    SerializeTupleVariant::serialize_field
);

struct StructEncoder<'b, 'a> {
    builder: &'b mut Builder<'a>,
    form: StructForm,
    variant: Option<OpenDict>,
}

#[derive(Clone, Copy)]
enum StructForm {
    Dict(OpenDict, &'static str),
    /// The struct's one field is the text of the value that it stands for.
    Text(Marker),
}

macro_rules! structs {
    ($($trait:ident),+) => {$(
        impl ser::$trait for StructEncoder<'_, '_> {
            type Ok = ();
            type Error = SerdeError;

            #[inline]
            fn serialize_field<T: Serialize + ?Sized>(&mut self, key: &'static str, value: &T) -> Encoded {
                let marker = match self.form {
                    StructForm::Dict(..) => self.builder.key(key).map(|()| None)?,
                    StructForm::Text(marker) => Some(marker),
                };
                value.serialize(Encoder { builder: self.builder, marker })
            }

            #[inline]
            fn skip_field(&mut self, key: &'static str) -> Encoded {
                self.builder.mark_skipped(key);
                Ok(())
            }

            #[inline]
            fn end(self) -> Encoded {
                if let StructForm::Dict(dict, name) = self.form {
                    self.builder.end_dict(dict)?;
                    self.builder.mark_dict(DictForm::Struct(name));
                }
                close_variant(self.builder, self.variant)
            }
        }
    )+};
}

structs!(SerializeStruct, SerializeStructVariant);

/// A map, which is a dict until it has a key that is not a string.
struct MapEncoder<'b, 'a> {
    builder: &'b mut Builder<'a>,
    dict: OpenDict,
    pairs: Option<OpenArray>,
    is_map: bool,
    awaits_value: bool,
}

impl MapEncoder<'_, '_> {
    /// Keys and values must take turns, or the map would be malformed.
    fn take_turn(&mut self, is_value: bool) -> Encoded {
        if std::mem::replace(&mut self.awaits_value, !is_value) == is_value {
            return Ok(());
        }
        Err(ser::Error::custom("a map must give a key and a value in turn"))
    }
}

impl ser::SerializeMap for MapEncoder<'_, '_> {
    type Ok = ();
    type Error = SerdeError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Encoded {
        self.take_turn(false)?;
        if self.pairs.is_none() {
            let written = with_scalar(key, |key| match key {
                Scalar::Text(key) => Some(self.builder.key(key)),
                Scalar::Int(_) | Scalar::Float(_) => None,
            });
            match written.flatten() {
                Some(written) => return Ok(written?),
                None => self.pairs = Some(self.builder.continue_as_pairs(self.dict)?),
            }
        }
        key.serialize(Encoder::new(self.builder))
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Encoded {
        self.take_turn(true)?;
        value.serialize(Encoder::new(self.builder))?;
        Ok(self.pairs.as_mut().map_or(Ok(()), |list| self.builder.element_done(list))?)
    }

    fn end(mut self) -> Encoded {
        self.take_turn(false)?;
        match self.pairs {
            Some(list) => self.builder.end_pairs(list)?,
            None => self.builder.end_dict(self.dict)?,
        }
        if self.is_map {
            self.builder.mark_dict(DictForm::Map);
        }
        Ok(())
    }
}
