//! How a typed field's value is read, and what it can be given.

use std::borrow::{Borrow, Cow};
use std::marker::PhantomData;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::Result;
use crate::heap::Value;
use crate::model::Symbol;

/// How a field of the type `T` is read.
pub trait Form<T>: 'static {
    /// What a read gives.
    type Read<'v>;

    #[doc(hidden)]
    fn read<'v>(value: Value<'v>) -> Result<Self::Read<'v>>;

    /// The same without serde, if the value is plainly of this type.
    #[doc(hidden)]
    #[inline(always)]
    fn read_quickly(_: Value<'_>) -> Option<Self::Read<'_>> {
        None
    }
}

/// The field is read as its own type.
pub enum Owned {}

/// Like [`Owned`], for a struct or an enum that does not derive [`Object`](crate::Object). The compiler prints this
/// name when a program asks for a field inside it.
pub enum LacksDeriveObject {}

/// The field has `#[serde(flatten)]`, and is read from among the keys of the dict around it.
pub enum Flattened {}

/// Like [`Owned`], for a field that holds the collection `C` of another crate, such as an `IndexSet`.
pub struct ForeignCollection<C>(PhantomData<C>);

/// The field is read where it lies, and its strings are borrowed from the file.
pub enum Lent {}

/// The field is written and read by the functions of `#[serde(with)]`.
pub struct With<C>(PhantomData<C>);

impl<T: DeserializeOwned> Form<T> for Owned {
    type Read<'v> = T;

    #[inline(always)]
    fn read<'v>(value: Value<'v>) -> Result<T> {
        value.decode()
    }
}

impl<T: DeserializeOwned> Form<T> for LacksDeriveObject {
    type Read<'v> = T;

    fn read<'v>(value: Value<'v>) -> Result<T> {
        value.decode()
    }
}

impl<T: DeserializeOwned, C: 'static> Form<T> for ForeignCollection<C> {
    type Read<'v> = T;

    fn read<'v>(value: Value<'v>) -> Result<T> {
        value.decode()
    }
}

impl<T: DeserializeOwned> Form<T> for Flattened {
    type Read<'v> = T;

    fn read<'v>(value: Value<'v>) -> Result<T> {
        #[derive(Deserialize)]
        struct Around<T> {
            #[serde(flatten)]
            inside: T,
        }
        value.decode().map(|Around { inside }| inside)
    }
}

impl<T: Lend> Form<T> for Lent {
    type Read<'v> = T::Lent<'v>;

    #[inline(always)]
    fn read<'v>(value: Value<'v>) -> Result<T::Lent<'v>> {
        match T::lend(value) {
            Some(lent) => Ok(lent),
            None => value.decode(),
        }
    }

    #[inline(always)]
    fn read_quickly(value: Value<'_>) -> Option<T::Lent<'_>> {
        T::lend(value)
    }
}

impl<T, C: Codec<T>> Form<T> for With<C> {
    type Read<'v> = T;

    fn read<'v>(value: Value<'v>) -> Result<T> {
        value.decode().map(|Coded::<T, C>(value, _)| value)
    }
}

/// `String`, `bool` and the integers up to 64 bits, and options and vectors of them.
pub trait Lend {
    /// The same with `&str`.
    type Lent<'v>: Deserialize<'v>;

    /// The short way, if there is one.
    #[doc(hidden)]
    #[inline(always)]
    fn lend(_: Value<'_>) -> Option<Self::Lent<'_>> {
        None
    }
}

impl Lend for String {
    type Lent<'v> = &'v str;

    #[inline(always)]
    fn lend(value: Value<'_>) -> Option<&str> {
        value.as_str()
    }
}

macro_rules! scalars {
    ($($read:ident: $($scalar:ty),+;)+) => {$($(
        impl Lend for $scalar {
            type Lent<'v> = Self;

            #[inline(always)]
            fn lend(value: Value<'_>) -> Option<Self> {
                value.$read()?.try_into().ok()
            }
        }
    )+)+};
}

scalars! {
    as_bool: bool;
    as_u64: u8, u16, u32, u64, usize;
    as_i64: i8, i16, i32, i64, isize;
}

/// `String`, and options and vectors of it.
#[diagnostic::on_unimplemented(message = "`{Self}` holds no text")]
pub trait Text {}

impl Text for String {}

impl<T: Text> Text for Option<T> {}

impl<T: Text> Text for Vec<T> {}

/// The form of a field whose type `T` may hold text. That is any but a boolean or an integer.
pub trait MayHoldText<T> {}

impl<T: Text> MayHoldText<T> for Lent {}

impl<T> MayHoldText<T> for Owned {}

impl<T> MayHoldText<T> for LacksDeriveObject {}

impl<T, C> MayHoldText<T> for ForeignCollection<C> {}

impl<T, C> MayHoldText<T> for With<C> {}

impl<T: Lend> Lend for Option<T> {
    type Lent<'v> = Option<T::Lent<'v>>;

    #[inline(always)]
    fn lend(value: Value<'_>) -> Option<Self::Lent<'_>> {
        // Null is the outermost `None`, though an option inside would take it too.
        if value.is_null() { Some(None) } else { T::lend(value).map(Some) }
    }
}

impl<T: Lend> Lend for Vec<T> {
    type Lent<'v> = Vec<T::Lent<'v>>;
}

/// A field's own functions for serde.
pub trait Codec<T>: 'static {
    /// Writes a value.
    fn serialize<S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error>;

    /// Reads one.
    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error>;
}

impl<'de, T, C: Codec<T>> Deserialize<'de> for Coded<T, C> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        C::deserialize(deserializer).map(|value| Self(value, PhantomData))
    }
}

/// A value as `C` writes and reads it.
pub struct Coded<T, C>(pub T, pub PhantomData<C>);

impl<T, C: Codec<T>> Serialize for Coded<T, C> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        C::serialize(&self.0, serializer)
    }
}

/// What a field of the type `T` can be compared with or set to: a `T` or a reference to one, `&str` for a
/// type that holds text, and for an `Option` or a box also what is in it.
#[diagnostic::on_unimplemented(
    message = "this field holds a `{T}`, and is given a `{Self}`",
    label = "expected `{T}`"
)]
pub trait Operand<T> {}

#[diagnostic::do_not_recommend]
impl<T> Operand<T> for T {}

macro_rules! operands {
    ($([$($generic:ident)?] $field:ty: $given:ty),+) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generic)?> Operand<$field> for $given {}
    )+};
}

operands!([T] T: &T, [T] Option<T>: T, [T] Option<T>: &T, [T] Vec<T>: &[T]);

macro_rules! boxed_operands {
    ($($pointer:ident),+) => {$(
        operands!([T] $pointer<T>: T, [T] $pointer<T>: &T, [T] $pointer<[T]>: &[T]);
        operands!([T] Option<$pointer<T>>: T, [T] Option<$pointer<T>>: &T);
    )+};
}

boxed_operands!(Box, Rc, Arc);

macro_rules! text_operands {
    ($($text:ty),+) => {$(
        operands!([] $text: &str, [] $text: &&str, [] Option<$text>: &str, [] Option<$text>: &&str);
    )+};
}

text_operands!(String, Box<str>, Rc<str>, Arc<str>, Cow<'static, str>, PathBuf, Symbol);
text_operands!(Box<String>, Rc<String>, Arc<String>);

/// A form that stores a `V` as it would a `T`.
pub trait Accepts<T, V> {
    #[doc(hidden)]
    fn encoded(value: &V) -> impl Serialize;
}

/// A form that leaves the writing to serde's traits, so that what is inside a value has typed fields too.
#[diagnostic::on_unimplemented(
    message = "this field is stored by `#[serde(with)]`, so what is inside it is not known"
)]
pub trait Plain: 'static {}

macro_rules! plain_forms {
    ($([$($generic:ident)?] $form:ty),+) => {$(
        impl<$($generic: 'static)?> Plain for $form {}

        impl<T, V: Operand<T> + Serialize, $($generic)?> Accepts<T, V> for $form {
            #[inline]
            fn encoded(value: &V) -> impl Serialize {
                value
            }
        }
    )+};
}

plain_forms!([] Owned, [] Lent, [] LacksDeriveObject, [] Flattened, [C] ForeignCollection<C>);

impl<T, C: Codec<T>, V: Borrow<T>> Accepts<T, V> for With<C> {
    fn encoded(value: &V) -> impl Serialize {
        struct Lending<'v, T, C, V>(&'v V, PhantomData<(T, C)>);

        impl<T, C: Codec<T>, V: Borrow<T>> Serialize for Lending<'_, T, C, V> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                C::serialize(self.0.borrow(), serializer)
            }
        }
        Lending::<T, C, V>(value, PhantomData)
    }
}
