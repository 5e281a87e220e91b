//! Groups as the payloads of a sort. Only the process that has written these bytes reads them.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::Result;
use crate::heap::Fault;
use crate::model::{Address, OwnedValue, Ref, Weak};

pub(super) fn write(value: &impl Serialize, out: &mut Vec<u8>) {
    postcard::to_io(value, out).expect("a vector takes any bytes");
}

pub(super) fn read<T: DeserializeOwned>(payload: &[u8]) -> Result<T> {
    Ok(postcard::from_bytes(payload).map_err(|_| Fault::Malformed)?)
}

/// For `#[serde(with)]` on a value.
pub(super) fn serialize<S: Serializer>(value: &OwnedValue, out: S) -> Result<S::Ok, S::Error> {
    Tagged::from(value.clone()).serialize(out)
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<OwnedValue, D::Error> {
    Tagged::deserialize(input).map(OwnedValue::from)
}

/// A value that is written with the number of its variant, so that a format with no types can read it back.
#[derive(Serialize, Deserialize)]
pub(super) enum Tagged {
    Null,
    SomeNull(u8),
    Bool(bool),
    Int(i64),
    BigInt(String),
    Decimal(String),
    F32(f32),
    F64(f64),
    String(String),
    Symbol(String),
    Blob(Vec<u8>),
    Array(Vec<Self>),
    Dict(Vec<(String, Self)>),
    Pairs(Vec<(Self, Self)>),
    Ref([u8; Address::BYTES]),
    Weak([u8; Address::BYTES]),
}

/// The two enums have the same variants, so one `match` converts either way.
macro_rules! convert {
    ($from:ident to $to:ident, $reference:expr, $weak:expr) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                match value {
                    $from::Null => Self::Null,
                    $from::SomeNull(depth) => Self::SomeNull(depth),
                    $from::Bool(flag) => Self::Bool(flag),
                    $from::Int(n) => Self::Int(n),
                    $from::BigInt(digits) => Self::BigInt(digits),
                    $from::Decimal(digits) => Self::Decimal(digits),
                    $from::F32(x) => Self::F32(x),
                    $from::F64(x) => Self::F64(x),
                    $from::String(text) => Self::String(text),
                    $from::Symbol(text) => Self::Symbol(text),
                    $from::Blob(bytes) => Self::Blob(bytes),
                    $from::Array(all) => Self::Array(all.into_iter().map(Self::from).collect()),
                    $from::Dict(all) => {
                        Self::Dict(all.into_iter().map(|(key, own)| (key, own.into())).collect())
                    }
                    $from::Pairs(all) => Self::Pairs(
                        all.into_iter().map(|(key, own)| (key.into(), own.into())).collect(),
                    ),
                    $from::Ref(target) => Self::Ref($reference(target)),
                    $from::Weak(target) => Self::Weak($weak(target)),
                }
            }
        }
    };
}

convert!(OwnedValue to Tagged, |own: Ref| own.address.to_bytes(), |own: Weak| own.address.to_bytes());
convert!(Tagged to OwnedValue, |own| Ref::new(address(own)), |own| Weak::new(address(own)));

fn address(bytes: [u8; Address::BYTES]) -> Address {
    Address::from_bytes(&bytes).expect("they are as many as an address has")
}
