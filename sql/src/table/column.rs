//! One column of a table: where its values lie in an entry, and how SQL sees them.

use smolsoup::adapter::time_as_text;
use smolsoup::inspect::{FieldKind, FieldSchema};
use smolsoup::{Content, Entry, Path, Reading, Ref, Soup, Value, View};

use super::origin::OriginColumn;
use super::survey::{Seen, ValueType};
use crate::cell::{Affinity, Cell};
use crate::collations::{self, BINARY, BUILT_IN};
use crate::error::Result;

/// A column of a [`Table`](super::Table).
#[derive(Clone, Debug)]
pub struct Column {
    /// It differs from the field's key only where SQL could not tell that from another.
    pub(crate) name: String,
    pub(crate) place: Place,
    /// The way to its value. It is empty unless that is a field.
    pub(crate) path: Path,
    pub(crate) style: Style,
    pub(crate) declared_type: String,
    pub(crate) affinity: Affinity,
    pub(crate) collation: String,
    /// How the store's queries and indexes read its text.
    pub(crate) reading: Reading,
    /// Whether the schema promises that each value is as the style expects.
    pub(crate) is_certain: bool,
    /// Whether it is of a type that may refuse some operands of a query.
    pub(crate) is_opaque: bool,
    pub(crate) is_nullable: bool,
    pub(crate) default: ColumnDefault,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Id,
    Field(String),
    /// The whole of an entry that is no dict.
    Entry,
}

#[derive(Clone, Debug)]
pub(crate) enum Style {
    Any,
    Boolean,
    Integer,
    Float,
    /// A number that is shown as text, so that it keeps its digits.
    Digits,
    Text,
    /// A character or a UUID.
    Formatted,
    /// The name of one of these variants.
    Variant(Vec<String>),
    /// Text that compares by the column's reading, or a time in another form.
    Ordered,
    SystemTime,
    Bytes,
    Json,
    Reference(Box<Target>),
}

#[derive(Clone, Debug)]
pub(crate) struct Target {
    /// A reference into this soup is shown as its target's key. Any other is shown as a name, which joins to nothing.
    pub(crate) soup: Option<Soup>,
    /// `None` if the key is the id.
    pub(crate) key: Option<Column>,
    pub(crate) is_weak: bool,
    /// Whether the target may be missing until the commit.
    pub(crate) is_deferred: bool,
}

/// What an `INSERT` stores if it does not name the column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ColumnDefault {
    Null,
    /// The store fills it in.
    OfSchema,
    Expression(String),
    /// One more than the greatest so far.
    NextNumber,
}

impl Column {
    fn new(place: Place, style: Style, reading: Reading) -> Self {
        let (name, path) = match &place {
            Place::Field(key) => (key.as_str(), Path::new().key(key)),
            Place::Id | Place::Entry => ("value", Path::new()),
        };
        let declared_type = match &style {
            Style::Any => "",
            Style::Boolean => "BOOLEAN",
            Style::Integer | Style::Reference(_) => "INTEGER",
            Style::Float => "REAL",
            Style::Bytes => "BLOB",
            _ => "TEXT",
        };
        let collation = match style {
            Style::Digits => collations::name_of(&Reading::Number),
            Style::SystemTime => collations::name_of(&Reading::Time),
            Style::Ordered => collations::name_of(&reading),
            _ => None,
        };
        Self {
            name: name.into(),
            place,
            path,
            style,
            declared_type: declared_type.into(),
            affinity: Affinity::of_type(declared_type),
            collation: collation.unwrap_or(BINARY).into(),
            reading,
            is_certain: false,
            is_opaque: false,
            is_nullable: true,
            default: ColumnDefault::Null,
        }
    }

    pub(super) fn of_id(origin: &OriginColumn) -> Self {
        let column = Self::new(Place::Id, Style::Integer, Reading::Plain);
        Self { name: origin.name.clone(), is_certain: true, ..column }
    }

    /// `target` is asked only for a reference.
    pub(super) fn of_field(
        field: &FieldSchema,
        target: impl FnOnce() -> Result<Target>,
    ) -> Result<Self> {
        let has_collation = collations::name_of(&field.reading).is_some();
        let style = match &field.kind {
            FieldKind::Reference { .. } => Style::Reference(target()?.into()),
            FieldKind::SystemTime => Style::SystemTime,
            FieldKind::Bool => Style::Boolean,
            FieldKind::Integer { bits: ..=64, .. } => Style::Integer,
            FieldKind::Integer { .. } => Style::Digits,
            FieldKind::Float => Style::Float,
            FieldKind::Text | FieldKind::Formatted | FieldKind::Any if has_collation => {
                Style::Ordered
            }
            // The time crate writes an array of numbers. A list of times has the same reading.
            FieldKind::Array if field.is_opaque && field.reading == Reading::Time => Style::Ordered,
            FieldKind::Text => Style::Text,
            FieldKind::Formatted => Style::Formatted,
            FieldKind::Bytes => Style::Bytes,
            FieldKind::Enum { is_plain: true } => {
                Style::Variant(field.parts.iter().map(|variant| variant.name.clone()).collect())
            }
            FieldKind::Array | FieldKind::Map | FieldKind::Struct { .. } => Style::Json,
            _ => Style::Any,
        };
        let is_certain = match style {
            Style::Any | Style::Json => false,
            Style::SystemTime => true,
            Style::Ordered => field.kind == FieldKind::Formatted,
            _ => !field.is_opaque,
        };
        // A type with rules of its own may write anything, such as text for what it reads as a number.
        let style = match style {
            Style::Boolean | Style::Integer | Style::Float | Style::Variant(_)
                if field.is_opaque =>
            {
                Style::Any
            }
            other => other,
        };
        let mut column = Self::new(Place::Field(field.name.clone()), style, field.reading.clone());
        if field.kind == (FieldKind::Integer { bits: 64, is_signed: false }) {
            column.order_big_integers();
        }
        column.is_certain = is_certain;
        column.is_opaque = field.is_opaque;
        column.is_nullable = field.is_optional || matches!(column.style, Style::Any);
        if field.default.is_some() {
            column.default = ColumnDefault::OfSchema;
        }
        Ok(column)
    }

    pub(super) fn of_survey(seen: &Seen, view: &View) -> Self {
        use ValueType::*;
        let types = Vec::from_iter(seen.types().map(|(own, _)| own).filter(|&own| own != Null));
        let style = match types[..] {
            [Boolean] => Style::Boolean,
            [Integer] | [Integer, Float] => Style::Integer,
            [Float] => Style::Float,
            [Decimal] | [Integer | Float, Decimal] | [Integer, Float, Decimal] => Style::Digits,
            [Text] => Style::Text,
            [Bytes] => Style::Bytes,
            [Array] | [Dict] | [Array, Dict] => Style::Json,
            [Reference] => Style::Reference(Box::new(Target {
                soup: seen.target().and_then(|name| view.find_soup(name)),
                key: None,
                is_weak: seen.has_weak_references,
                is_deferred: false,
            })),
            _ => Style::Any,
        };
        let mut column =
            Self::new(seen.key.clone().map_or(Place::Entry, Place::Field), style, Reading::Plain);
        if types == [Integer, Float] {
            column.declared_type = "NUMERIC".into();
        }
        if seen.has_big_integers && matches!(column.style, Style::Integer) {
            column.order_big_integers();
        }
        column
    }

    /// Those beyond an INTEGER are text, which would sort by its first digit.
    fn order_big_integers(&mut self) {
        self.collation = collations::name_of(&Reading::Number).unwrap_or(BINARY).into();
    }

    pub(crate) fn has_big_integers(&self) -> bool {
        matches!(self.style, Style::Integer) && !BUILT_IN.contains(&&*self.collation)
    }

    /// Makes it look as it did in SQLite, unless a struct has since given its field another type.
    pub(super) fn restore(&mut self, origin: &OriginColumn) {
        let affinity = Affinity::of_type(&origin.declared_type);
        let is_as_imported = match &self.style {
            Style::Any | Style::Text | Style::Bytes => true,
            Style::Boolean | Style::Integer | Style::Float => affinity != Affinity::Text,
            Style::Reference(target) => target.key.is_some() || affinity != Affinity::Text,
            _ => false,
        };
        if !is_as_imported || self.is_opaque {
            return;
        }
        // SQLite would hide a column that has this word in its type.
        self.declared_type = origin.declared_type.clone();
        if self.declared_type.to_ascii_uppercase().contains("HIDDEN") {
            self.declared_type = self.declared_type.replace(' ', "_") + "_";
        }
        self.affinity = affinity;
        let collation =
            BUILT_IN.into_iter().find(|name| name.eq_ignore_ascii_case(&origin.collation));
        self.collation = collation.unwrap_or(BINARY).into();
        // Only SQL keeps NULL out of a column of mixed types.
        self.is_nullable &= !origin.is_not_null;
        self.default = match &origin.default {
            _ if origin.is_numbered => ColumnDefault::NextNumber,
            Some(expression) => ColumnDefault::Expression(expression.clone()),
            None => self.default.clone(),
        };
    }

    /// Whether SQL can see NULL here. It sees NaN so too.
    pub(crate) fn may_show_null(&self) -> bool {
        match self.style {
            _ if self.is_id() => false,
            Style::Float => true,
            _ => self.is_nullable || !self.is_certain,
        }
    }

    /// Its name in SQL.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The key of its field. `None` if it is the entry's id, or the whole entry.
    pub fn key(&self) -> Option<&str> {
        if let Place::Field(key) = &self.place { Some(key) } else { None }
    }

    /// Whether it is the entry's id.
    pub fn is_id(&self) -> bool {
        self.place == Place::Id
    }

    /// Whether it can be NULL.
    pub fn is_nullable(&self) -> bool {
        self.is_nullable
    }

    /// Whether leaving it out gives it a value.
    pub fn has_default(&self) -> bool {
        self.default != ColumnDefault::Null
    }

    /// Whether its text is text, whatever it looks like.
    pub fn holds_text(&self) -> bool {
        match &self.style {
            Style::Reference(target) => target.key.as_ref().is_some_and(Self::holds_text),
            Style::Ordered => self.reading != Reading::Number,
            Style::Text | Style::Formatted | Style::Variant(_) | Style::SystemTime => true,
            _ => {
                self.affinity == Affinity::Text
                    && !matches!(self.style, Style::Digits | Style::Json)
            }
        }
    }

    /// Whether it takes a number as text, to keep all its digits.
    pub fn keeps_digits(&self) -> bool {
        match self.style {
            Style::Ordered => self.reading == Reading::Number,
            _ => matches!(self.style, Style::Digits | Style::Integer),
        }
    }

    /// Whether nothing says what it holds.
    pub fn holds_anything(&self) -> bool {
        matches!(self.style, Style::Any)
    }

    /// Whether it holds booleans, arrays, dicts or references, which SQL shows as something else.
    pub fn is_translated(&self) -> bool {
        matches!(self.style, Style::Boolean | Style::Json | Style::Reference(_))
    }

    /// Its stored value in an entry. It is missing for the id.
    #[inline(always)]
    pub fn value_in<'v>(&self, entry: Entry<'v>) -> Value<'v> {
        match self.place {
            Place::Field(_) => entry.get(&self.path),
            Place::Entry if entry.as_dict().is_none() => entry.value(),
            // No dict has an element.
            Place::Entry | Place::Id => entry.get(usize::MAX),
        }
    }

    /// What SQL sees in an entry. The usual values are read in line, so that their cells never pass through memory.
    #[inline(always)]
    pub fn read<'v>(&self, view: &'v View, entry: Entry<'v>) -> Result<Cell<'v>> {
        if self.is_id() {
            return Ok(Cell::Integer(entry.id() as i64));
        }
        let value = self.value_in(entry);
        Ok(match &self.style {
            Style::Integer if let Some(n) = value.as_i64() => Cell::Integer(n),
            Style::Float if let Content::F64(x) = value.content() => Cell::real(x),
            Style::Text if let Some(text) = value.as_str() => Cell::Text(text.into()),
            Style::Reference(target)
                if target.key.is_none()
                    && let Some(own) = target.in_soup(value) =>
            {
                Cell::Integer(own.id() as i64)
            }
            _ => self.cell_of(view, value)?,
        })
    }

    #[inline(never)]
    fn cell_of<'v>(&self, view: &'v View, value: Value<'v>) -> Result<Cell<'v>> {
        Ok(match &self.style {
            Style::Float
                if self.affinity == Affinity::Real
                    && let Some(n) = value.as_i64() =>
            {
                Cell::Real(n as f64)
            }
            Style::Reference(target)
                if let Some((own, key)) = target.in_soup(value).zip(target.key.as_ref()) =>
            {
                return view.get(own)?.map_or(Ok(Cell::Null), |entry| key.read(view, entry));
            }
            Style::Digits if value.as_f64().is_some_and(f64::is_finite) => {
                Cell::Text(value.to_json()?.into())
            }
            Style::Ordered | Style::SystemTime
                if value.as_str().is_none()
                    && let Some(time) = time_as_text(value) =>
            {
                Cell::Text(time.into())
            }
            Style::Bytes if let Some(bytes) = value.as_bytes() => Cell::Blob(bytes.into()),
            // An array of bytes that has been changed by path lies in pieces.
            Style::Bytes if self.is_certain && value.as_array().is_some() => {
                Cell::Blob(value.decode::<Vec<u8>>()?.into())
            }
            _ => return Cell::of(value),
        })
    }
}

impl Target {
    #[inline]
    fn in_soup(&self, value: Value<'_>) -> Option<Ref> {
        value.as_reference().filter(|&own| self.soup.is_some_and(|soup| soup.is_soup_of(own)))
    }
}
