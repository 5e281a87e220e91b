//! Learning what a type does with a stored value, by showing it altered copies.
//!
//! Watching it decode would not do: for `flatten` and for most enums, serde first reads everything
//! into a buffer of its own.

use std::cell::OnceCell;

use foldhash::HashMap;
use serde::ser::{Error as _, Serialize, SerializeMap, Serializer};

use super::RoundTrip;
use super::compare::{identical, trail_to_difference};
use super::members::{Key, Kind, Location, Members, members};
use super::written::Written;
use crate::error::{Error, Result};
use crate::heap::fault::Budget;
use crate::heap::link::NumbersOnly;
use crate::heap::{Arena, Scope, Serialized, Value};

/// A type that reads this either fails, or writes something else than it did.
const UNLIKELY_TEXT: &str = "\u{FDD1} no value that is stored";

#[derive(Clone, Copy)]
enum Alteration<'a> {
    Spoil,
    /// The member has this key in place of its own.
    Rename(&'a str),
    /// The member has this key as well.
    Repeat(&'a str),
    Reverse,
}

type Alterations<'a> = HashMap<Location, Alteration<'a>>;

pub(super) struct Prober<'p> {
    stored: Value<'p>,
    before: Value<'p>,
    round_trip: RoundTrip<'p>,
    /// What the type writes a second time.
    again: OnceCell<Option<Written>>,
}

impl<'p> Prober<'p> {
    pub(super) fn new(stored: Value<'p>, before: Value<'p>, round_trip: RoundTrip<'p>) -> Self {
        Self { stored, before, round_trip, again: OnceCell::new() }
    }

    /// The stored value, and what the type writes for it.
    pub(super) fn values(&self) -> (Value<'p>, Value<'p>) {
        (self.stored, self.before)
    }

    /// Whether the type makes anything of one of these stored values.
    pub(super) fn reads_any(&self, values: impl Iterator<Item = Location>) -> Result<bool> {
        Ok(!self.writes_the_same(&values.map(|value| (value, Alteration::Spoil)).collect())?)
    }

    /// Whether the key of a stored value is another name for `field`.
    pub(super) fn is_alias(&self, value: Location, field: &str) -> Result<bool> {
        let only = |alteration| [(value, alteration)].into_iter().collect();
        Ok(self.writes_the_same(&only(Alteration::Rename(field)))?
            && self.written_for(&only(Alteration::Repeat(field)))?.is_none())
    }

    /// Whether the order of a stored map's keys shows in what the type writes.
    pub(super) fn keeps_order_of(&self, map: Location) -> bool {
        let written = self.written_for(&[(map, Alteration::Reverse)].into_iter().collect());
        let is_the_same =
            |written: &Written| identical(self.before, written.value(self.stored.scope.names));
        !written.is_ok_and(|written| written.as_ref().is_some_and(is_the_same))
    }

    fn writes_the_same(&self, alterations: &Alterations<'_>) -> Result<bool> {
        let Some(written) = self.written_for(alterations)? else { return Ok(false) };
        let names = self.stored.scope.names;
        let is_the_same =
            |again| trail_to_difference(written.value(names), self.before, again).is_empty();
        let again = || self.again.get_or_init(|| (self.round_trip)(self.stored).ok());
        Ok(is_the_same(self.before)
            || again().as_ref().is_some_and(|again| is_the_same(again.value(names))))
    }

    /// `None` if the type does not accept the altered copy.
    fn written_for(&self, alterations: &Alterations<'_>) -> Result<Option<Written>> {
        let mut arena = Arena::default();
        let root = arena.write_root(
            &NumbersOnly,
            Serialized(&Copy::altered(self.stored, alterations).root()),
        )?;
        let copy = Scope { space: arena.space(), names: self.stored.scope.names }.at(root.into());
        Ok((self.round_trip)(copy).ok())
    }
}

/// A value to serialize without its missing fields, and with some alterations.
pub(super) struct Copy<'c> {
    value: Value<'c>,
    alterations: Option<&'c Alterations<'c>>,
    budget: Budget,
}

impl<'c> Copy<'c> {
    pub(super) fn of(value: Value<'c>) -> Self {
        Self { value, alterations: None, budget: Budget::new(value.scope.space) }
    }

    fn altered(value: Value<'c>, alterations: &'c Alterations<'c>) -> Self {
        Self { alterations: Some(alterations), ..Self::of(value) }
    }

    pub(super) fn root(&self) -> impl Serialize {
        Part { copy: self, value: self.value, depth: 0 }
    }

    fn alteration_of(&self, value: Value<'_>) -> Option<Alteration<'c>> {
        self.alterations?.get(&Location::of(value)).copied()
    }
}

struct Part<'p> {
    copy: &'p Copy<'p>,
    value: Value<'p>,
    depth: usize,
}

impl Serialize for Part<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { copy, value, depth } = *self;
        let alteration = copy.alteration_of(value);
        if let Some(Alteration::Spoil) = alteration {
            return serializer.serialize_str(UNLIKELY_TEXT);
        } else if Kind::of(value) == Kind::Scalar {
            return value.serialize(serializer);
        }
        let inside = members(value);
        let depth = copy.budget.enter(depth, inside.len());
        let depth = depth.map_err(|fault| S::Error::custom(Error::from(fault)))?;
        let part = |value| Part { copy, value, depth };
        if let Members::Array(elements) = inside {
            return serializer.collect_seq(elements.map(part));
        }
        let mut inside: Vec<_> = inside.filter(|member| !member.value.is_missing()).collect();
        if let Some(Alteration::Reverse) = alteration {
            inside.reverse();
        }
        let mut map = serializer.serialize_map(None)?;
        for member in inside {
            let (alteration, value) = (copy.alteration_of(member.value), part(member.value));
            if let Some(Alteration::Rename(key) | Alteration::Repeat(key)) = alteration {
                map.serialize_entry(key, &value)?;
            }
            match (member.key, alteration) {
                (Key::None, _) | (_, Some(Alteration::Rename(_))) => {}
                (Key::Text(key), _) => map.serialize_entry(key, &value)?,
                (Key::Other(key), _) => map.serialize_entry(&part(key), &value)?,
            }
        }
        map.end()
    }
}
