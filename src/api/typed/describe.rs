//! Making a description from a program's types. The derive writes the calls.

use std::any::{TypeId, type_name};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Object;
use super::form::{Codec, Coded, Operand};
use crate::heap::{Dialect, Reading};
use crate::schema::kind::{Absence, Kind, Record};
use crate::schema::{Check, Described, Description, Literal, reading_of, short_name};

/// The types of one description, as far as they have been met.
#[derive(Default)]
pub struct Types {
    all: Vec<(String, Kind)>,
    ids: Vec<TypeId>,
    checks: Vec<Check>,
    /// The first attribute that cannot be obeyed.
    problem: Option<String>,
}

impl Types {
    pub(super) fn into_description(self, step: u32) -> Result<Description, String> {
        self.problem.map_or_else(|| Description::new(self.all, self.checks, step), Err)
    }

    pub(super) fn reading_of(&self, kind: &Kind) -> Reading {
        Described::new(&self.all, kind).reading().clone()
    }

    pub(super) fn named<T: Object>(&mut self) -> Kind {
        Kind::Named(self.ids.iter().position(|id| *id == TypeId::of::<T>()).unwrap_or_else(|| {
            // It has its place before its fields are described, which may have this type again.
            let place = self.all.len();
            self.ids.push(TypeId::of::<T>());
            self.all.push((T::NAME.into(), Kind::Any));
            self.all[place].1 = T::describe(self);
            place
        }))
    }

    /// A value that only `T` itself can check. `inside` is what is known of it all the same.
    pub fn checked<T: DeserializeOwned>(&mut self, inside: Kind) -> Kind {
        self.checked_by::<T>(|value| value.decode::<T>().map(drop), "", inside)
    }

    /// A field of the type `T` that the program's own functions write and read.
    pub fn coded<T, C: Codec<T>>(&mut self, functions: &str) -> Kind {
        self.checked_by::<T>(|value| value.decode::<Coded<T, C>>().map(drop), functions, Kind::Any)
    }

    fn checked_by<T>(&mut self, check: Check, functions: &str, inside: Kind) -> Kind {
        // Making a field optional is no change of its type.
        let name = short_name(type_name::<T>());
        let name = name
            .strip_prefix("Option<")
            .and_then(|name| name.strip_suffix('>'))
            .filter(|_| !functions.is_empty())
            .unwrap_or(&name);
        let name =
            if functions.is_empty() { name.into() } else { format!("{name} with {functions}") };
        self.checks.push(check);
        ordered(
            reading_of::<T>(),
            Kind::Checked { name, check: self.checks.len() - 1, inside: Box::new(inside) },
        )
    }

    /// Takes the members of a flattened field into `record`. Says `false` if they are not known.
    pub fn flatten(&mut self, record: &mut Record, kind: &Kind) -> bool {
        let inside = Described::new(&self.all, kind);
        match inside.kind {
            Kind::Record(own) if !inside.is_optional => {
                record.members.extend_from_slice(&own.members);
                record.indexes.extend_from_slice(&own.indexes);
                record.rest = record.rest.take().or(own.rest.clone());
                !inside.is_checked()
            }
            Kind::Map { value, .. } => record.rest.replace(value.clone()).is_none(),
            _ => {
                record.rest = Some(Box::new(Kind::Any));
                false
            }
        }
    }

    /// The value that a partial index asks of a field of the type `T`.
    pub fn literal<T>(&mut self, value: impl Operand<T> + Serialize) -> Literal {
        let cause = "`only_where` asks for `None`, a boolean, an integer, text or a unit variant";
        Literal::of(&value)
            .inspect_err(|_| self.problem = Some(cause.into()))
            .unwrap_or(Literal::Null)
    }
}

pub(super) fn ordered(reading: Reading, kind: Kind) -> Kind {
    if reading == Reading::Plain { kind } else { Kind::Ordered(reading, Box::new(kind)) }
}

/// The order of an enum's variants, which come with their discriminants.
pub fn ranked(mut variants: Vec<(i128, &str)>) -> Reading {
    variants.sort_unstable();
    Reading::Ranked(variants.into_iter().map(|(_, name)| name.into()).collect())
}

/// What it means if a field is not stored, where `make` gives its default.
pub fn default_of<V: Serialize>(make: impl Fn() -> V) -> Absence {
    let json = || {
        let mut json = Vec::new();
        Dialect::Typed.write(&make(), &mut json).ok()?;
        String::from_utf8(json).ok()
    };
    match (json(), json()) {
        (Some(first), Some(second)) if first == second && first == "null" => Absence::Null,
        (Some(first), Some(second)) if first == second => Absence::Default(first),
        _ => Absence::Varies,
    }
}

/// What it means if a field with no default is not stored.
pub fn absence_of(kind: &Kind) -> Absence {
    match kind {
        Kind::Optional(_) => Absence::Null,
        Kind::Ordered(_, inside) => absence_of(inside),
        _ => Absence::Refused,
    }
}
