//! A deserializer that gives nothing, and notes what a type asks it for.
//!
//! Serde's derives ask for a field by its type, as in `next_value::<V>()`. The tracer keeps that type as a
//! [`TypeToTrace`] and stops, so each field takes a run of its own, and none needs a value made up for it.

use std::any::{TypeId, type_name};
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::de::value::StrDeserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Visitor};

use crate::error::Result;
use crate::heap::Value;
use crate::model::{Marker, Strength};

/// A type that can be traced.
#[derive(Clone, Copy)]
pub(super) struct TypeToTrace<'de> {
    pub(super) id: TypeId,
    /// For messages.
    pub(super) name: &'static str,
    pub(super) load: fn(Value<'de>) -> Result<()>,
    run: fn(Tracer<'_, 'de>),
}

impl<'de> TypeToTrace<'de> {
    pub(super) fn of<T: Deserialize<'de>>() -> Self {
        Self {
            id: typeid::of::<T>(),
            name: type_name::<T>(),
            load: |value| value.decode::<T>().map(drop),
            run: |tracer| _ = T::deserialize(tracer),
        }
    }

    pub(super) fn trace(self, way: Way<'_, 'de>) -> Trace<'de> {
        let mut trace = Trace::default();
        // A type that unwraps the tracer's refusal has asked by then.
        _ = catch_unwind(AssertUnwindSafe(|| (self.run)(Tracer { way, trace: &mut trace })));
        trace
    }
}

/// Which part of a type a run is to reach.
#[derive(Clone, Copy, Default)]
pub(super) struct Way<'w, 'de> {
    pub(super) variant: Option<&'static str>,
    pub(super) field: Option<&'static str>,
    /// Values for the elements of a tuple that come before it.
    pub(super) earlier: &'w [Value<'de>],
}

#[derive(Default)]
pub(super) struct Trace<'de> {
    /// The options and types that it has gone through, from the outside in.
    pub(super) layers: Vec<Layer>,
    pub(super) asked: Asked,
    /// The type of the field or element that it has reached, or those of a map's keys and values.
    pub(super) inside: Vec<TypeToTrace<'de>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layer {
    Option,
    /// What a visitor makes.
    Type(TypeId, &'static str),
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Asked {
    /// Whatever is there.
    #[default]
    Any,
    Unit,
    Bool,
    Integer {
        bits: u32,
        is_signed: bool,
    },
    F32,
    F64,
    Text,
    Bytes,
    Sequence,
    Tuple(usize),
    Map,
    Struct(&'static [&'static str]),
    Enum(&'static [&'static str]),
    /// The one field of a variant.
    Content,
    Reference(Strength),
}

#[derive(Debug, thiserror::Error)]
#[error("the type has been traced")]
struct Stop;

impl de::Error for Stop {
    fn custom<T>(_: T) -> Self {
        Self
    }
}

struct Tracer<'t, 'de> {
    way: Way<'t, 'de>,
    trace: &'t mut Trace<'de>,
}

impl<'de> Tracer<'_, 'de> {
    fn note<V: Visitor<'de>>(&mut self, asked: Asked) {
        self.trace.layers.push(Layer::Type(typeid::of::<V::Value>(), type_name::<V::Value>()));
        self.trace.asked = asked;
    }

    /// A type of nothing but options and newtypes around itself would never ask for anything.
    fn may_go_on(&self) -> Result<(), Stop> {
        const MAX_LAYERS: usize = 32;
        if self.trace.layers.len() < MAX_LAYERS { Ok(()) } else { Err(Stop) }
    }

    fn reach<T: Deserialize<'de>, R>(&mut self) -> Result<R, Stop> {
        self.trace.inside.push(TypeToTrace::of::<T>());
        Err(Stop)
    }
}

macro_rules! leaves {
    ($($($method:ident)+ => $asked:expr;)+) => {$($(
        fn $method<V: Visitor<'de>>(mut self, _: V) -> Result<V::Value, Stop> {
            self.note::<V>($asked);
            Err(Stop)
        }
    )+)+};
}

impl<'de> de::Deserializer<'de> for Tracer<'_, 'de> {
    type Error = Stop;

    leaves! {
        deserialize_any deserialize_ignored_any => Asked::Any;
        deserialize_unit => Asked::Unit;
        deserialize_bool => Asked::Bool;
        deserialize_u8 => Asked::Integer { bits: 8, is_signed: false };
        deserialize_u16 => Asked::Integer { bits: 16, is_signed: false };
        deserialize_u32 => Asked::Integer { bits: 32, is_signed: false };
        deserialize_u64 => Asked::Integer { bits: 64, is_signed: false };
        deserialize_u128 => Asked::Integer { bits: 128, is_signed: false };
        deserialize_i8 => Asked::Integer { bits: 8, is_signed: true };
        deserialize_i16 => Asked::Integer { bits: 16, is_signed: true };
        deserialize_i32 => Asked::Integer { bits: 32, is_signed: true };
        deserialize_i64 => Asked::Integer { bits: 64, is_signed: true };
        deserialize_i128 => Asked::Integer { bits: 128, is_signed: true };
        deserialize_f32 => Asked::F32;
        deserialize_f64 => Asked::F64;
        deserialize_char deserialize_str deserialize_string deserialize_identifier => Asked::Text;
        deserialize_bytes deserialize_byte_buf => Asked::Bytes;
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Stop> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Stop> {
        self.may_go_on()?;
        self.trace.layers.push(Layer::Option);
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        mut self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Stop> {
        self.may_go_on()?;
        match Marker::named(name) {
            Some(Marker::Reference(strength)) => self.note::<V>(Asked::Reference(strength)),
            Some(_) => self.note::<V>(Asked::Any),
            None => {
                self.note::<V>(Asked::Any);
                return visitor.visit_newtype_struct(self);
            }
        }
        Err(Stop)
    }

    fn deserialize_seq<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Stop> {
        self.note::<V>(Asked::Sequence);
        visitor.visit_seq(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        mut self,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Stop> {
        self.note::<V>(Asked::Tuple(len));
        visitor.visit_seq(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Stop> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Stop> {
        self.note::<V>(Asked::Map);
        visitor.visit_map(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        mut self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Stop> {
        self.note::<V>(Asked::Struct(fields));
        visitor.visit_map(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        mut self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Stop> {
        self.note::<V>(Asked::Enum(variants));
        visitor.visit_enum(self)
    }
}

impl<'de> de::SeqAccess<'de> for Tracer<'_, 'de> {
    type Error = Stop;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        _: S,
    ) -> Result<Option<S::Value>, Stop> {
        Err(Stop)
    }

    fn next_element<T: Deserialize<'de>>(&mut self) -> Result<Option<T>, Stop> {
        match self.way.earlier.split_off_first() {
            Some(value) => value.decode().map(Some).map_err(|_| Stop),
            None => self.reach::<T, _>(),
        }
    }
}

impl<'de> de::MapAccess<'de> for Tracer<'_, 'de> {
    type Error = Stop;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Stop> {
        seed.deserialize(StrDeserializer::new(self.way.field.take().ok_or(Stop)?)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, _: S) -> Result<S::Value, Stop> {
        Err(Stop)
    }

    fn next_value<V: Deserialize<'de>>(&mut self) -> Result<V, Stop> {
        self.reach::<V, _>()
    }

    fn next_entry<K: Deserialize<'de>, V: Deserialize<'de>>(
        &mut self,
    ) -> Result<Option<(K, V)>, Stop> {
        self.trace.inside.push(TypeToTrace::of::<K>());
        self.reach::<V, _>()
    }
}

impl<'de> de::EnumAccess<'de> for Tracer<'_, 'de> {
    type Error = Stop;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<(S::Value, Self), Stop> {
        let name = self.way.variant.take().ok_or(Stop)?;
        Ok((seed.deserialize(StrDeserializer::new(name))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Tracer<'_, 'de> {
    type Error = Stop;

    fn unit_variant(self) -> Result<(), Stop> {
        self.trace.asked = Asked::Unit;
        Err(Stop)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, _: S) -> Result<S::Value, Stop> {
        Err(Stop)
    }

    fn newtype_variant<T: Deserialize<'de>>(mut self) -> Result<T, Stop> {
        self.trace.asked = Asked::Content;
        self.reach::<T, _>()
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Stop> {
        de::Deserializer::deserialize_tuple(self, len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Stop> {
        de::Deserializer::deserialize_struct(self, "", fields, visitor)
    }
}
