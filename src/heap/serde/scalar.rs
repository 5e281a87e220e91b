//! A look at a value that is only text or a number, with no heap to write it to.

use std::marker::PhantomData;

use serde::ser::{self, Impossible, Serialize};

use crate::model::{Declined, Marker};

pub(crate) enum Scalar<'s> {
    Text(&'s str),
    Int(i64),
    Float(f64),
}

/// Shows `take` the value as it would be stored. `None` if it is anything else.
#[inline]
pub(crate) fn with_scalar<R>(
    value: &(impl Serialize + ?Sized),
    take: impl FnOnce(Scalar<'_>) -> R,
) -> Option<R> {
    value.serialize(Peek(take, PhantomData)).ok()
}

struct Peek<F, R>(F, PhantomData<R>);

type Never<R> = Impossible<R, Declined>;

macro_rules! decline {
    ($result:ty: $($method:ident($($argument:ty),*)),+) => {$(
        fn $method(self, $(_: $argument),*) -> Result<$result, Declined> {
            Err(Declined)
        }
    )+};
}

macro_rules! integers {
    ($($method:ident: $type:ty),+) => {$(
        #[inline]
        fn $method(self, n: $type) -> Result<R, Declined> {
            i64::try_from(n).map(|n| self.0(Scalar::Int(n))).map_err(|_| Declined)
        }
    )+};
}

impl<F: FnOnce(Scalar<'_>) -> R, R> ser::Serializer for Peek<F, R> {
    type Ok = R;
    type Error = Declined;
    type SerializeSeq = Never<R>;
    type SerializeTuple = Never<R>;
    type SerializeTupleStruct = Never<R>;
    type SerializeTupleVariant = Never<R>;
    type SerializeMap = Never<R>;
    type SerializeStruct = Never<R>;
    type SerializeStructVariant = Never<R>;

    #[inline]
    fn serialize_f64(self, x: f64) -> Result<R, Declined> {
        Ok(self.0(Scalar::Float(x)))
    }

    integers!(
        serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64,
        serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64
    );

    #[inline]
    fn serialize_str(self, text: &str) -> Result<R, Declined> {
        Ok(self.0(Scalar::Text(text)))
    }

    fn serialize_char(self, character: char) -> Result<R, Declined> {
        self.serialize_str(character.encode_utf8(&mut [0; 4]))
    }

    fn serialize_unit_variant(self, _: &str, _: u32, name: &str) -> Result<R, Declined> {
        self.serialize_str(name)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Result<R, Declined> {
        match Marker::named(name) {
            None | Some(Marker::Symbol) => value.serialize(self),
            Some(_) => Err(Declined),
        }
    }

    fn serialize_some<T: ?Sized>(self, _: &T) -> Result<R, Declined> {
        Err(Declined)
    }

    fn serialize_newtype_variant<T: ?Sized>(
        self,
        _: &str,
        _: u32,
        _: &str,
        _: &T,
    ) -> Result<R, Declined> {
        Err(Declined)
    }

    decline!(R:
        serialize_bool(bool), serialize_f32(f32), serialize_bytes(&[u8]),
        serialize_none(), serialize_unit(), serialize_unit_struct(&str)
    );
    decline!(Never<R>:
        serialize_seq(Option<usize>), serialize_tuple(usize), serialize_tuple_struct(&str, usize),
        serialize_tuple_variant(&str, u32, &str, usize), serialize_map(Option<usize>),
        serialize_struct(&str, usize), serialize_struct_variant(&str, u32, &str, usize)
    );
}
