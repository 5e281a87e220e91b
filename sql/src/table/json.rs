//! Taking back an array or a dict that SQL has seen as JSON.
//!
//! JSON does not tell an `f32` from a float, or a reference from a dict. So whatever is spelled as it was in the old
//! value keeps the type and the digits that it had there, even if it has moved.

use foldhash::HashMap;
use smolsoup::{Dialect, OwnedValue};

use crate::error::{Error, Result};

/// The keys by which JSON stands for the values that it lacks.
const MARKERS: [&str; 7] = ["$ref", "$weak", "$blob", "$pairs", "$some", "$f32", "$f64"];

pub(super) fn value_of_json(json: &str, old: Option<&OwnedValue>) -> Result<OwnedValue> {
    let new = Dialect::Plain.read(json)?;
    let mut restorer = Restorer { json, beyond_json: HashMap::default() };
    let Some(old) = old else { return restorer.restored(new, None) };
    restorer.note(old)?;
    restorer.restored(new, Some(Old { stored: old, plain: &Dialect::Plain.read(json_of(old)?)? }))
}

struct Restorer<'r> {
    json: &'r str,
    /// The old values that JSON lacks, by what their JSON is read as. `None` if two that differ are read alike.
    beyond_json: HashMap<Vec<u8>, Option<OwnedValue>>,
}

#[derive(Clone, Copy)]
struct Old<'o> {
    stored: &'o OwnedValue,
    /// What its JSON is read as.
    plain: &'o OwnedValue,
}

impl Restorer<'_> {
    fn note(&mut self, old: &OwnedValue) -> Result<()> {
        match old {
            OwnedValue::Array(elements) => {
                elements.iter().try_for_each(|element| self.note(element))
            }
            OwnedValue::Dict(fields) if !is_marker(old) => {
                fields.iter().try_for_each(|(_, field)| self.note(field))
            }
            OwnedValue::Null | OwnedValue::Bool(_) | OwnedValue::Int(_) | OwnedValue::String(_) => {
                Ok(())
            }
            OwnedValue::F64(_) | OwnedValue::BigInt(_) | OwnedValue::Symbol(_) => Ok(()),
            _ if !self.is_still_spelled(old) => Ok(()),
            _ => {
                let plain = Dialect::Plain.read(json_of(old)?)?;
                let known = self.beyond_json.entry(json_of(&plain)?).or_insert(Some(old.clone()));
                known.take_if(|known| known != old);
                Ok(())
            }
        }
    }

    /// Two long decimals can be read as the same float.
    fn is_still_spelled(&self, old: &OwnedValue) -> bool {
        !matches!(old, OwnedValue::Decimal(digits) if digits.len() > f64::DIGITS as usize && !self.json.contains(digits))
    }

    fn restored(&self, new: OwnedValue, old: Option<Old<'_>>) -> Result<OwnedValue> {
        let is_container =
            matches!(new, OwnedValue::Array(_) | OwnedValue::Dict(_)) && !is_marker(&new);
        if !is_container {
            return self.restored_leaf(new, old);
        }
        Ok(match new {
            OwnedValue::Array(elements) => {
                let elements = elements.into_iter().enumerate();
                elements
                    .map(|(index, own)| self.restored(own, old.and_then(|old| old.element(index))))
                    .collect::<Result<_>>()?
            }
            OwnedValue::Dict(fields) => {
                let olds = old.map(Old::fields).unwrap_or_default();
                let field = |(key, own): (String, _)| {
                    let own = self.restored(own, olds.get(&*key).copied())?;
                    Ok((key, own))
                };
                OwnedValue::Dict(fields.into_iter().map(field).collect::<Result<_>>()?)
            }
            other => other,
        })
    }

    fn restored_leaf(&self, new: OwnedValue, old: Option<Old<'_>>) -> Result<OwnedValue> {
        if let Some(old) = old.filter(|old| *old.plain == new && self.is_still_spelled(old.stored))
        {
            return Ok(old.stored.clone());
        } else if !matches!(new, OwnedValue::F64(_) | OwnedValue::Dict(_)) {
            return Ok(new);
        }
        let json = json_of(&new)?;
        Ok(match self.beyond_json.get(&json) {
            Some(Some(moved)) => moved.clone(),
            Some(None) => {
                return Err(Error::refused(format!(
                    "the old value has two parts of different types that JSON spells as {}, so neither can be moved in SQL",
                    String::from_utf8_lossy(json.trim_ascii_end())
                )));
            }
            None => Dialect::Typed.read(json).unwrap_or(new),
        })
    }
}

impl<'o> Old<'o> {
    fn element(self, index: usize) -> Option<Self> {
        let (OwnedValue::Array(stored), OwnedValue::Array(plain)) = (self.stored, self.plain)
        else {
            return None;
        };
        Some(Self { stored: stored.get(index)?, plain: plain.get(index)? })
    }

    fn fields(self) -> HashMap<&'o str, Self> {
        let (OwnedValue::Dict(stored), OwnedValue::Dict(plain)) = (self.stored, self.plain) else {
            return HashMap::default();
        };
        stored
            .iter()
            .zip(plain)
            .map(|((key, stored), (_, plain))| (key.as_str(), Self { stored, plain }))
            .collect()
    }
}

fn is_marker(value: &OwnedValue) -> bool {
    matches!(value, OwnedValue::Dict(fields) if fields.len() == 1 && MARKERS.contains(&&*fields[0].0))
}

fn json_of(value: &OwnedValue) -> Result<Vec<u8>> {
    let mut json = Vec::new();
    Dialect::Plain.write(value, &mut json)?;
    Ok(json)
}
