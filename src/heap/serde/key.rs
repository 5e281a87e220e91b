//! Writes a map's key if it is text, and declines anything else.

use serde::ser::{self, Impossible, Serialize};

use crate::heap::builder::Builder;
use crate::heap::fault::Fault;
use crate::model::Marker;

pub(super) struct KeyWriter<'b, 'a>(pub(super) &'b mut Builder<'a>);

#[derive(Debug, thiserror::Error)]
#[error("the key is not text")]
pub(super) struct NotWritten;

impl ser::Error for NotWritten {
    /// The key is then serialized as a value, which meets the same error and reports it.
    fn custom<T>(_: T) -> Self {
        Self
    }
}

type Written = Result<(), Fault>;
type Never = Impossible<Written, NotWritten>;

macro_rules! decline {
    ($result:ty: $($method:ident($($argument:ty),*)),+) => {$(
        fn $method(self, $(_: $argument),*) -> Result<$result, NotWritten> {
            Err(NotWritten)
        }
    )+};
}

impl ser::Serializer for KeyWriter<'_, '_> {
    type Ok = Written;
    type Error = NotWritten;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStruct = Never;
    type SerializeStructVariant = Never;

    fn serialize_str(self, key: &str) -> Result<Written, NotWritten> {
        Ok(self.0.key(key))
    }

    fn serialize_char(self, key: char) -> Result<Written, NotWritten> {
        self.serialize_str(key.encode_utf8(&mut [0; 4]))
    }

    fn serialize_unit_variant(self, _: &str, _: u32, key: &str) -> Result<Written, NotWritten> {
        self.serialize_str(key)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        key: &T,
    ) -> Result<Written, NotWritten> {
        match Marker::named(name) {
            None | Some(Marker::Symbol) => key.serialize(self),
            Some(_) => Err(NotWritten),
        }
    }

    fn serialize_some<T: ?Sized>(self, _: &T) -> Result<Written, NotWritten> {
        Err(NotWritten)
    }

    fn serialize_newtype_variant<T: ?Sized>(
        self,
        _: &str,
        _: u32,
        _: &str,
        _: &T,
    ) -> Result<Written, NotWritten> {
        Err(NotWritten)
    }

    decline!(Written:
        serialize_bool(bool), serialize_i8(i8), serialize_i16(i16), serialize_i32(i32),
        serialize_i64(i64), serialize_u8(u8), serialize_u16(u16), serialize_u32(u32),
        serialize_u64(u64), serialize_f32(f32), serialize_f64(f64), serialize_bytes(&[u8]),
        serialize_none(), serialize_unit(), serialize_unit_struct(&str)
    );

    decline!(Never:
        serialize_seq(Option<usize>), serialize_tuple(usize), serialize_tuple_struct(&str, usize),
        serialize_tuple_variant(&str, u32, &str, usize), serialize_map(Option<usize>),
        serialize_struct(&str, usize), serialize_struct_variant(&str, u32, &str, usize)
    );
}
