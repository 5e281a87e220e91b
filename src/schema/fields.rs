//! A soup's schema as plain data, for tools that have no Rust type for it.

use super::codec::typed_json;
use super::described::Described;
use super::description::Description;
use super::kind::{Absence, Format, Kind, Member, OnRemove, Record, Tagging};
use crate::error::Result;
use crate::heap::{Detached, Dialect, Reading};
use crate::model::OwnedValue;

/// A type that has itself in several fields would otherwise be listed in very many places.
const MAX_LISTED_FIELDS: usize = 10_000;

/// A field of a declared soup, or its entry as a whole. [`View::schema`](crate::View::schema) gives it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FieldSchema {
    /// Its key. For the entry it is the name of the struct, and for the elements of an array or a map it is empty.
    pub name: String,
    /// Its key when the soup was first declared, if that was by [`declare_fields`](crate::Transaction::declare_fields).
    /// It follows aliases and renaming steps, so a tool can know a field after a program has renamed it.
    pub first_name: Option<String>,
    /// What it holds.
    pub kind: FieldKind,
    /// How its text compares.
    pub reading: Reading,
    /// Whether it can be null or missing.
    pub is_optional: bool,
    /// Whether its type has rules that only the program knows. Its `kind` is then a hint, and no promise.
    pub is_opaque: bool,
    /// What a write stores if it leaves the field out.
    pub default: Option<OwnedValue>,
    /// What becomes of its references when their target is removed.
    pub on_remove: Option<OnRemove>,
    /// The fields of a struct, the elements of a tuple, the variants of an enum, or the one kind of value in an array or a map.
    /// It is empty where a type recurs inside itself.
    pub parts: Vec<FieldSchema>,
}

/// What a [`FieldSchema`] holds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum FieldKind {
    /// Any value.
    Any,
    /// True or false.
    Bool,
    /// An integer.
    Integer {
        /// Its width.
        bits: u32,
        /// Whether it can be negative.
        is_signed: bool,
    },
    /// A float, or an integer that a float holds exactly.
    Float,
    /// Any string.
    Text,
    /// A string in a format that the store checks: a character, a UUID, or what the field's reading reads.
    Formatted,
    /// A `SystemTime`.
    SystemTime,
    /// Bytes.
    Bytes,
    /// A reference.
    Reference {
        /// The name of the struct that it leads to, if that is known.
        target: Option<String>,
        /// Whether it is a `Weak`.
        is_weak: bool,
    },
    /// An array, a set or a tuple.
    Array,
    /// A map.
    Map,
    /// A struct.
    Struct {
        /// Whether it can have other keys than its `parts`.
        is_open: bool,
    },
    /// An enum.
    Enum {
        /// Whether each value is just the name of a variant.
        is_plain: bool,
    },
}

impl FieldSchema {
    /// A field that has to be there, and has no default and no rule.
    pub fn new(name: &str, kind: FieldKind) -> Self {
        Self {
            name: name.into(),
            first_name: None,
            kind,
            reading: Reading::Plain,
            is_optional: false,
            is_opaque: false,
            default: None,
            on_remove: None,
            parts: Vec::new(),
        }
    }

    pub(crate) fn of_entries(description: &Description) -> Result<Self> {
        let mut entry = Lister { around: Vec::new(), listed: 0 }
            .field(description.name(), description.root())?;
        for field in &mut entry.parts {
            field.first_name = description.first_name_of(&field.name).map(String::from);
        }
        Ok(entry)
    }

    /// `None` for a kind that only a Rust type can declare.
    pub(crate) fn to_member(&self) -> Result<Option<Member>> {
        let kind = match &self.kind {
            FieldKind::Any => Kind::Any,
            FieldKind::Bool => Kind::Bool,
            &FieldKind::Integer { bits, is_signed } => Kind::Integer { bits, is_signed },
            FieldKind::Float => Kind::F64,
            FieldKind::Text => Kind::Text(Format::Any),
            FieldKind::Bytes => Kind::array(Kind::Integer { bits: 8, is_signed: false }, None),
            FieldKind::Reference { target, is_weak } => {
                Kind::Reference { target: target.clone(), is_weak: *is_weak, inside: None }
            }
            _ => return Ok(None),
        };
        let kind = kind.ordered(self.reading.clone());
        let kind = if self.is_optional { Kind::Optional(kind.into()) } else { kind };
        let absence = match &self.default {
            Some(default) => Absence::Default(typed_json(Detached::of(default)?.value())?),
            None if self.is_optional => Absence::Null,
            None => Absence::Refused,
        };
        Ok(Some(Member {
            absence,
            on_remove: self.on_remove,
            ..Member::optional(&self.name, kind)
        }))
    }
}

struct Lister<'d> {
    /// The kinds that the walk is inside.
    around: Vec<&'d Kind>,
    listed: usize,
}

impl<'d> Lister<'d> {
    fn field(&mut self, name: &str, own: Described<'d>) -> Result<FieldSchema> {
        self.listed += 1;
        let mut field = FieldSchema::new(name, kind_of(own));
        field.is_optional = own.is_optional || *own.kind == Kind::Null;
        field.is_opaque = own.checked.is_some() && field.kind != FieldKind::Formatted;
        field.reading = own.reading().clone();
        field.on_remove = own.marks().find_map(|marks| marks.on_remove);
        let recurs = self.around.iter().any(|&kind| std::ptr::eq(kind, own.kind));
        let has_room = self.listed < MAX_LISTED_FIELDS || self.around.is_empty();
        if !recurs && has_room && field.kind != FieldKind::Bytes {
            self.around.push(own.kind);
            field.parts = self.parts(own)?;
            self.around.pop();
        }
        Ok(field)
    }

    fn parts(&mut self, own: Described<'d>) -> Result<Vec<FieldSchema>> {
        match own.kind {
            Kind::Record(record) => self.members(own, record),
            Kind::Array { element: inside, .. } | Kind::Map { value: inside, .. } => {
                Ok(vec![self.field("", own.at(inside))?])
            }
            Kind::Tuple(kinds) => {
                let numbered = kinds.iter().enumerate();
                numbered.map(|(place, kind)| self.field(&place.to_string(), own.at(kind))).collect()
            }
            Kind::Enum(of) => {
                let variants = of.variants.iter();
                variants
                    .map(|variant| self.field(&variant.name, own.content(of, variant)))
                    .collect()
            }
            _ => Ok(Vec::new()),
        }
    }

    fn members(&mut self, own: Described<'d>, record: &'d Record) -> Result<Vec<FieldSchema>> {
        let mut fields = Vec::new();
        for member in &record.members {
            let mut field = self.field(&member.name, own.at(&member.kind))?;
            field.on_remove = member.on_remove.or(field.on_remove);
            field.is_optional |= member.absence == Absence::Null;
            if let Absence::Default(json) = &member.absence {
                field.default = Some(Dialect::Typed.read(json)?);
            }
            fields.push(field);
        }
        Ok(fields)
    }
}

fn kind_of(own: Described<'_>) -> FieldKind {
    let mut witnesses = own.checked.iter().flat_map(|own| own.witnesses.iter().flatten());
    match own.kind {
        _ if own.is_optional_twice() => FieldKind::Any,
        _ if witnesses.any(|own| own.form.starts_with(r#"{"secs_since_epoch":"#)) => {
            FieldKind::SystemTime
        }
        Kind::Bool => FieldKind::Bool,
        &Kind::Integer { bits, is_signed } => FieldKind::Integer { bits, is_signed },
        Kind::Float | Kind::F32 | Kind::F64 => FieldKind::Float,
        Kind::Text(Format::Any) => FieldKind::Text,
        Kind::Text(_) => FieldKind::Formatted,
        Kind::Array { element, is_set: false, .. }
            if **element == (Kind::Integer { bits: 8, is_signed: false }) =>
        {
            FieldKind::Bytes
        }
        Kind::Array { .. } | Kind::Tuple(_) => FieldKind::Array,
        Kind::Map { .. } => FieldKind::Map,
        Kind::Reference { target, is_weak, .. } => {
            FieldKind::Reference { target: target.clone(), is_weak: *is_weak }
        }
        Kind::Record(record) => {
            FieldKind::Struct { is_open: record.rest.is_some() || !record.flattened.is_empty() }
        }
        Kind::Enum(of) => FieldKind::Enum {
            is_plain: of.tagging == Tagging::External
                && of.variants.iter().all(|variant| variant.content.is_none()),
        },
        _ => FieldKind::Any,
    }
}
