//! Working out what to store, once a program has changed an object through its own type.
//!
//! There are three values: the *stored* one, and what the type writes *before* and *after* the change. *Unknown
//! data* is whatever is stored and is not in `before`.
//!
//! ```text
//! stored --+
//!          +--> origin: which stored part each written part was read from --+
//! before --+                                                                +--> merged --> read back as `after`?
//! after  -------------------------------------------------------------------+
//! ```
//!
//! Unknown data stays with its key, with its element's `#[soup(key)]`, or with an element that is unchanged and unique.
//! A change that could lose it or give it to another element is refused.

mod align;
mod merge;
mod origin;
mod refusal;
mod written;

use self::origin::{KnownNames, ReadFrom};
use self::refusal::Cause;
pub(crate) use self::written::{SpareArenas, Written};
use super::diff::compare::first_difference;
use super::link::NumbersOnly;
use super::{Arena, Content, Detached, Path, Value, Word, identical};
use crate::error::{Error, Result};

/// Loads a value as the program's type, and writes that again.
pub(crate) type RoundTrip<'r> = &'r dyn Fn(Value<'_>) -> Result<Written>;

/// Loads a value as the program's type, and tells of each struct and enum in it which names that knows.
pub(crate) type Observe<'o> = &'o dyn Fn(Value<'_>, super::serde::Observer<'_>) -> Result<()>;

/// One update of one object.
pub(crate) struct Merging<'m> {
    pub(crate) stored: Value<'m>,
    pub(crate) before: &'m Written,
    pub(crate) round_trip: RoundTrip<'m>,
    pub(crate) observe: Observe<'m>,
    /// The stored arrays whose elements are known by a field, each with that field's name.
    pub(crate) element_keys: &'m dyn Fn() -> Vec<(Word, String)>,
}

impl Merging<'_> {
    /// The value to store: `after`, with the unknown data and with the stored spelling of what has not changed.
    /// `None` if that is just `after`.
    pub(crate) fn merged(&self, after: &Written) -> Result<Option<Detached>> {
        if !identical(self.stored, self.before.value()) {
            // The type has not read all of it.
            self.stored.validate()?;
            let names = KnownNames::of(self)?;
            let origin = ReadFrom::of(self, &names)?;
            let merged = merge::merged(self, &names, &origin, after)?;
            match self.require_read_back(merged.value(), after.value()) {
                // A stored spelling can read differently beside a new value, and no spelling is worth a refusal.
                Err(Error::CannotChange { .. }) if !origin.has_unknown => {}
                checked => return checked.map(|()| Some(merged)),
            }
        }
        self.require_read_back(after.value(), after.value())?;
        Ok(None)
    }

    fn require_read_back(&self, result: Value<'_>, after: Value<'_>) -> Result<()> {
        let difference = match (self.round_trip)(result) {
            Err(Error::Mismatch { .. }) => Some(Path::new()),
            Err(error) => return Err(error),
            Ok(found) if first_difference(after, found.value(), found.value()).is_none() => None,
            Ok(found) => first_difference(after, found.value(), (self.round_trip)(result)?.value()),
        };
        difference.map_or(Ok(()), |path| Err(Cause::ReadsBackOtherwise.at(&path)))
    }

    /// Writes a value that is made of parts of the three.
    fn build(&self, source: impl super::Source) -> Result<Detached> {
        Detached::in_store(Arena::for_one_entry(), self.stored.scope.names, &NumbersOnly, source)
    }
}

/// The one field in which two dicts differ, with what `new` has there, if that is no container.
pub(crate) fn only_changed_scalar<'n>(old: Value<'_>, new: Value<'n>) -> Option<(Path, Value<'n>)> {
    let (old, new) =
        old.as_dict().zip(new.as_dict()).filter(|(old, new)| old.len() == new.len())?;
    let mut changed = None;
    for ((old_key, old), (key, new)) in old.iter().zip(new.iter()) {
        if old_key != key || !identical(old, new) && changed.replace((key, new)).is_some() {
            return None;
        }
    }
    let (key, value) = changed?;
    let is_container =
        matches!(value.content(), Content::Array(_) | Content::Dict(_) | Content::Pairs(_));
    (!is_container).then(|| (Path::new().key(key), value))
}
