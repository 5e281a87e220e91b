//! A value as the input of any serializer: another heap, or another format.

use serde::ser::{Error as _, Serialize, Serializer};

use crate::error::Error;
use crate::heap::fault::{Budget, Fault};
use crate::heap::value::{Content, Value};
use crate::model::{OwnedValue, Symbol, serialize_number};

/// A missing value is written as null. Formats other than a store see a reference as its text.
impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.is_missing() {
            return serializer.serialize_none();
        }
        Replay { value: *self, depth: 0, budget: &Budget::new(self.scope.space) }
            .serialize(serializer)
    }
}

#[derive(Clone, Copy)]
struct Replay<'r> {
    value: Value<'r>,
    depth: usize,
    budget: &'r Budget,
}

impl Serialize for Replay<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fail = |fault: Fault| S::Error::custom(Error::from(fault));
        let inside = |len| {
            let depth = self.budget.enter(self.depth, len).map_err(fail)?;
            Ok(move |value| Replay { value, depth, budget: self.budget })
        };
        match self.value.content() {
            Content::Missing | Content::Invalid => Err(fail(Fault::Malformed)),
            Content::Null => serializer.serialize_none(),
            Content::SomeNull(depth) => OwnedValue::SomeNull(depth).serialize(serializer),
            Content::Bool(value) => serializer.serialize_bool(value),
            Content::Int(n) => serializer.serialize_i64(n),
            Content::BigInt(text) | Content::Decimal(text) => serialize_number(text, serializer),
            Content::F32(x) => serializer.serialize_f32(x),
            Content::F64(x) => serializer.serialize_f64(x),
            Content::String(text) => serializer.serialize_str(text),
            Content::Symbol(text) => Symbol(text).serialize(serializer),
            Content::Blob(bytes) => serializer.serialize_bytes(bytes),
            Content::LongBlob(_) => {
                Err(S::Error::custom("a long blob can only be read as a stream"))
            }
            Content::Ref(reference) => reference.serialize(serializer),
            Content::Weak(reference) => reference.serialize(serializer),
            Content::Array(array) => serializer.collect_seq(array.iter().map(inside(array.len())?)),
            Content::Dict(dict) => {
                let inside = inside(dict.len())?;
                serializer.collect_map(dict.iter().map(|(key, value)| (key, inside(value))))
            }
            Content::Pairs(pairs) => {
                let inside = inside(2 * pairs.len())?;
                serializer
                    .collect_map(pairs.iter().map(|(key, value)| (inside(key), inside(value))))
            }
        }
    }
}
