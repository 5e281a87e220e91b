//! Floats, formatted text and foreign types, whose values may have to be spelled in another way.

use super::Checker;
use crate::error::{Error, Result};
use crate::heap::{Content, Detached, Path, Reading, Value, identical};
use crate::model::OwnedValue;
use crate::schema::codec::Codec;
use crate::schema::described::Described;
use crate::schema::formats::other_spellings;
use crate::schema::kind::Kind;
use crate::schema::rewriting::{Rewritten, as_its_type_writes_it, rewritten};

impl<'v> Checker<'v, '_> {
    /// Says whether a number of another type is one that the float can take. It is stored as it would load.
    pub(super) fn float(&mut self, kind: &Kind, number: Value<'_>) -> Result<bool> {
        const EXACT_IN_F32: u64 = 1 << 24;
        let Some(x) = number.as_f64() else { return Ok(false) };
        let loaded = match kind {
            _ if number.as_i64().is_some_and(|n| n.unsigned_abs() <= EXACT_IN_F32) => {
                return Ok(true);
            }
            _ if !x.is_finite() => {
                return Ok(matches!(number.content(), Content::F32(_) | Content::F64(_)));
            }
            Kind::F32 if (x as f32).is_infinite() => return Ok(false),
            Kind::F32 => OwnedValue::F32(number.decode()?),
            Kind::F64 => OwnedValue::F64(x),
            _ => return Ok(true),
        };
        let is_text = matches!(number.content(), Content::Decimal(_));
        if is_text
            || Reading::Number.reads_alike(number, Detached::of(&loaded)?.value()) != Some(true)
        {
            self.repair(None, loaded, false);
        }
        Ok(true)
    }

    /// A value that is text in some format, or that the program's own type has to check.
    pub(super) fn text_or_foreign(
        &mut self,
        own: Described<'_>,
        [old, new]: [Value<'v>; 2],
    ) -> Result<()> {
        let witnesses = own.checked.and_then(|own| own.witnesses.as_deref()).unwrap_or_default();
        let format = match own.kind {
            Kind::Text(format) if own.checked.is_none() || !format.corners().is_empty() => {
                Some(format)
            }
            _ => None,
        };
        let is_allowed = |text: Option<&str>| {
            format.zip(text).is_some_and(|(format, text)| format.allows(text, witnesses))
        };
        if is_allowed(new.as_str()) || identical(old, new) {
            return Ok(());
        }
        let codec = own.checked.and_then(|checked| checked.codec.0.as_ref());
        // Some types take a number for their text, and would leave a field with both.
        let is_of_its_form = format.is_none() || new.as_str().is_some();
        let refusal = match codec.filter(|_| is_of_its_form) {
            Some(codec) => match self.by_codec(own, codec, new) {
                Ok(()) => return Ok(()),
                Err(refusal) => refusal,
            },
            None if format.is_some() => self.unexpected(own, new),
            None => {
                let cause = "only a program that has declared the soup can check this value";
                return Err(self.refuse(None, cause.into()));
            }
        };
        let spellings = other_spellings(new, own.reading());
        let allowed = spellings.iter().find(|spelling| is_allowed(spelling.as_str())).cloned();
        let spelled = allowed.or_else(|| as_its_type_writes_it(own, codec?, new, &spellings));
        self.repair(None, spelled.ok_or(refusal)?, true);
        Ok(())
    }

    fn by_codec(&mut self, own: Described<'_>, codec: &Codec, new: Value<'v>) -> Result<()> {
        match rewritten(own, codec, new) {
            Ok(Rewritten::Same) => {}
            Ok(Rewritten::As(value)) => self.repair(None, value, false),
            Ok(Rewritten::Without(_)) if self.rules.allows_unknown_fields => {}
            Ok(Rewritten::Without(field)) => {
                let path = Path::from_iter(self.steps.iter().copied().chain(field.steps()));
                let cause = "there is no such field".into();
                return Err(Error::Mismatch { entry: None, path: path.to_string(), cause });
            }
            Err(error) => return Err(self.refuse(None, error.to_string())),
        }
        Ok(())
    }
}
