//! What a query's operand has to be, and what its type says about how it compares.

use super::described::{Described, Tag};
use super::kind::{Format, Kind, Tagging, Variant};
use crate::heap::{Detached, Reading};
use crate::model::{Duration, Instant, NumberText, OwnedValue};

/// What an operand says of a path that has no reading, in a soup with no description of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Hint {
    #[default]
    None,
    /// Its type is read in this way.
    Is(Reading),
    /// Its type is not known, and its text could be read in this way.
    LooksLike(Reading),
}

impl Hint {
    /// An operand has only `Serialize`, so its type cannot be probed. What it writes says what it is, and its
    /// type's crate says whether that is more than a string's looks. Nothing that is stored depends on this.
    #[inline]
    pub(crate) fn of<V: ?Sized>(written: &OwnedValue) -> Self {
        match written {
            OwnedValue::String(_) | OwnedValue::Array(_) => {
                Self::of_type(std::any::type_name::<V>(), written)
            }
            _ => Self::None,
        }
    }

    #[inline]
    fn of_type(type_name: &str, written: &OwnedValue) -> Self {
        // The usual operands, which the compiler can work out.
        if type_name.ends_with("&str") || type_name.ends_with("::String") {
            return Self::None;
        }
        Self::of_other_type(innermost(type_name), written)
    }

    fn of_other_type(type_name: &str, written: &OwnedValue) -> Self {
        let krate = type_name.split_once("::").map_or("core", |(krate, _)| krate);
        match (krate, looks(written)) {
            ("core", _) if type_name.contains("Ipv4") => Self::Is(Reading::Natural),
            ("core" | "alloc" | "std" | "serde_json" | "smolsoup", _) | (_, Reading::Plain) => {
                Self::None
            }
            ("time", Reading::Number) => Self::Is(Reading::Duration),
            ("time", Reading::Time) if type_name.contains("Duration") => {
                Self::Is(Reading::Duration)
            }
            ("chrono", Reading::Time) if written.as_str().is_none() => Self::None,
            ("chrono" | "jiff" | "time", reading @ (Reading::Time | Reading::Duration))
            | ("rust_decimal" | "bigdecimal", reading @ Reading::Number)
            | ("semver", reading @ Reading::Version) => Self::Is(reading),
            (_, reading) if written.as_str().is_some() => Self::LooksLike(reading),
            _ => Self::None,
        }
    }
}

fn looks(written: &OwnedValue) -> Reading {
    let is_version = |text: &str| {
        let core = text.split(['-', '+']).next().unwrap_or(text);
        core.split('.').count() == 3 && core.split('.').all(|part| part.parse::<u64>().is_ok())
    };
    match written {
        OwnedValue::String(text) if Instant::parse(text).is_some() => Reading::Time,
        OwnedValue::String(text) if NumberText::parse(text).is_some() => Reading::Number,
        OwnedValue::String(text) if text.contains('P') && Duration::parse(text).is_some() => {
            Reading::Duration
        }
        OwnedValue::String(text) if is_version(text) => Reading::Version,
        OwnedValue::Array(parts) if matches!(parts.len(), 2 | 6 | 9) => Reading::Time,
        _ => Reading::Plain,
    }
}

/// A type's name without the references, options and boxes around it.
fn innermost(mut type_name: &str) -> &str {
    loop {
        type_name = type_name.trim_start_matches('&').trim_start_matches("'_, ");
        let is_wrapper = |name: &str| {
            let last = name.rsplit("::").next().unwrap_or(name);
            matches!(last, "Option" | "Box" | "Rc" | "Arc" | "Cow")
        };
        match type_name.split_once('<') {
            Some((name, inside)) if is_wrapper(name) => type_name = inside,
            Some((name, _)) => return name,
            None => return type_name,
        }
    }
}

impl Described<'_> {
    fn may_write_text(self) -> bool {
        let mut witnesses = self.checked.iter().flat_map(|own| own.witnesses.iter().flatten());
        witnesses.any(|own| own.written.as_ref().is_some_and(|written| written.starts_with('"')))
    }

    /// Whether it is a quantity that is stored as text in a format which the store cannot read.
    pub(crate) fn is_unreadable(self) -> bool {
        *self.kind == Kind::Text(Format::Any)
            && self.checked.is_some_and(|own| own.is_opaque)
            && self.reading().is_quantity()
    }

    /// Refuses an operand that no value of this kind could be compared with. `told` is the path's own reading.
    pub(crate) fn check_operand(self, operand: &OwnedValue, told: &Reading) -> Result<(), String> {
        use OwnedValue::*;
        let is_number = matches!(operand, Int(_) | BigInt(_) | Decimal(_) | F32(_) | F64(_));
        let is_read_as = |reading| *told == reading || *self.reading() == reading;
        let fits = match (self.kind, operand) {
            (Kind::Any, _) => true,
            (Kind::Enum(of), _) if of.tagging == Tagging::Untagged => true,
            // What such a type asks for need not be what it writes.
            (kind, _) if self.may_write_text() && kind.is_number() => true,
            (Kind::Text(Format::Any), _) if self.checked.is_some() => true,
            (_, Null | SomeNull(_)) => self.is_optional || *self.kind == Kind::Null,
            (kind, _) if kind.is_number() => is_number,
            (Kind::Text(_), _) if is_number => {
                is_read_as(Reading::Number) || is_read_as(Reading::Duration)
            }
            (Kind::Text(_), Dict(_) | Array(_)) => {
                is_read_as(Reading::Time) || is_read_as(Reading::Duration)
            }
            (Kind::Text(Format::Uuid), String(text)) => !text.contains(char::is_uppercase),
            (Kind::Enum(of), String(name) | Symbol(name)) => {
                let is_named = |variant: &Variant| {
                    self.tag == Tag::Itself || (of.tag().is_none() && variant.content.is_none())
                };
                of.variant(name).is_some_and(is_named)
            }
            (Kind::Bool, Bool(_))
            | (Kind::Text(_), String(_) | Symbol(_))
            | (Kind::Reference { .. }, Ref(_) | Weak(_))
            | (Kind::Array { .. } | Kind::Tuple(_), Array(_) | Blob(_))
            | (Kind::Record(_) | Kind::Map { .. } | Kind::Enum(_), Dict(_) | Pairs(_)) => true,
            _ => false,
        };
        let found = || {
            Detached::of(operand).map_or("another value".into(), |value| {
                value.value().to_string().chars().take(60).collect::<std::string::String>()
            })
        };
        if fits { Ok(()) } else { Err(format!("expected {}, found {}", self.expected(), found())) }
    }
}
