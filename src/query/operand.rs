//! What a query compares with, keyed just as a stored value is.

use serde::Serialize;

use super::compile::bad_query;
use crate::engine::{Catalog, Objects};
use crate::error::{Error, Result};
use crate::heap::{
    Arena, Detached, Field, Linker, Reading, Scalar, Serialized, Value, with_scalar,
};
use crate::index::key;
use crate::model::{Address, OwnedValue, SoupNumber, Strength};
use crate::schema::{Collation, Hint};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Operand {
    /// As serde writes it.
    value: OwnedValue,
    /// The same with each `SystemTime` as microseconds, if it has one. That is how the times of
    /// entries are kept, and how `value!` writes one.
    with_micros: Option<OwnedValue>,
    hint: Hint,
}

/// A reference into a soup that is not there matches nothing, and is no error.
pub(super) struct OperandLinker<'c>(pub(super) &'c Catalog);

impl Linker for OperandLinker<'_> {
    fn soup_of(&self, address: Address, _: Strength) -> Result<SoupNumber> {
        Ok(self.0.soup_of(address)?.unwrap_or(SoupNumber::UNKNOWN))
    }
}

impl Operand {
    #[inline]
    pub(crate) fn of<V: Serialize + ?Sized>(value: &V) -> Result<Self> {
        let scalar = with_scalar(value, owned_scalar);
        let mut operand = match scalar {
            Some(value) => Self { value, ..Self::default() },
            None => Self::of_stored(Detached::of(value)?.value())?,
        };
        operand.hint = Hint::of::<V>(&operand.value);
        Ok(operand)
    }

    fn of_stored(value: Value<'_>) -> Result<Self> {
        let with_micros = has_time(value).then(|| with_micros(value)).transpose()?;
        Ok(Self { value: value.decode()?, with_micros, hint: Hint::None })
    }

    pub(crate) fn without_hint(self) -> Self {
        Self { hint: Hint::None, ..self }
    }

    pub(super) fn hint(&self) -> &Hint {
        &self.hint
    }

    pub(super) fn value(&self) -> &OwnedValue {
        &self.value
    }

    /// Each form in which an equal value may be stored.
    pub(super) fn forms(&self) -> impl DoubleEndedIterator<Item = &OwnedValue> {
        self.with_micros.iter().chain([&self.value])
    }

    /// Its microseconds, if it is a time.
    pub(super) fn micros(&self) -> Option<&OwnedValue> {
        self.with_micros.as_ref().filter(|micros| !matches!(micros, OwnedValue::Array(_)))
    }
}

fn owned_scalar(scalar: Scalar<'_>) -> OwnedValue {
    match scalar {
        Scalar::Text(text) => text.into(),
        Scalar::Int(n) => n.into(),
        Scalar::Float(x) => x.into(),
    }
}

/// What a program's closure has given, as it would be stored.
pub(crate) fn computed(value: &impl Serialize) -> Result<OwnedValue> {
    with_scalar(value, owned_scalar).map_or_else(|| Detached::of(value)?.value().decode(), Ok)
}

fn has_time(value: Value<'_>) -> bool {
    key::time_in(value).is_some() || value.as_array().into_iter().flatten().any(has_time)
}

fn with_micros(value: Value<'_>) -> Result<OwnedValue> {
    match (key::time_in(value), value.as_array()) {
        (Some((seconds, nanos)), _) => {
            Ok((u128::from(seconds) * 1_000_000 + u128::from(nanos / 1000)).into())
        }
        (_, Some(array)) => array.iter().map(with_micros).collect(),
        _ => value.decode(),
    }
}

/// Adds the key that `value` would have at `field`, unless it is null, and says whether it did.
#[inline]
pub(super) fn write_key(
    objects: &Objects,
    value: &OwnedValue,
    (field, collation): (&Field, Collation),
    out: &mut Vec<u8>,
) -> Result<bool> {
    match value {
        OwnedValue::String(text) => {
            if !key::write_text_as(text, field.reading(), collation, out) {
                return Err(unreadable(field, text));
            }
        }
        OwnedValue::Int(n) => key::write_integer(*n, out),
        other => {
            let mut arena = Arena::default();
            let root = arena.write_root(&OperandLinker(objects.catalog()), Serialized(other))?;
            return Ok(key::write_as(arena.value(root.into()), field.reading(), collation, out)?);
        }
    }
    Ok(true)
}

#[cold]
fn unreadable(field: &Field, text: &str) -> Error {
    let expected = match field.reading() {
        Reading::Time => "a time such as \"2027-01-31T08:00:00Z\"",
        Reading::Number => "a decimal such as \"9.50\"",
        Reading::Duration => "a duration such as \"PT1H30M\", with no months or years",
        Reading::Version => "a version such as \"1.0.0\"",
        _ => "one of the names that are ranked",
    };
    bad_query(format!(
        "at `{field}`, expected {expected}, found {:?}",
        text.chars().take(60).collect::<String>()
    ))
}
