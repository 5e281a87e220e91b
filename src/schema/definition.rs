//! The definition of an index, which is data: the catalog keeps it, and every program obeys it.

use std::fmt;

use super::collation::Collation;
use super::flaw::Flaw;
use crate::error::{Error, Result};
use crate::heap::{Field, Path, ToPath, Value};
use crate::model::OwnedValue;
use crate::value;

pub(crate) const MAX_PARTS: usize = 32;

/// The definition of an index, for [`Transaction::add_index`](crate::Transaction::add_index).
///
/// An entry has a key unless its first field is missing or null. If a later field is, it sorts last
/// among its like.
///
/// ```
/// use smolsoup::Index;
///
/// Index::on("email").unique().caseless();
/// Index::on("city").then("age").descending().named("oldest by city");
/// Index::on("tags").each();
/// Index::words_in(["title", "body"]);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Index {
    name: Option<String>,
    parts: Vec<IndexPart>,
    is_unique: bool,
    collation: Collation,
    is_words: bool,
    flaw: Flaw,
}

/// One field of an [`Index`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IndexPart {
    /// What is indexed.
    pub field: Field,
    /// Whether greater values come first.
    pub is_descending: bool,
    /// Whether the field is an array, with a key for each element.
    pub is_each: bool,
}

impl Index {
    /// An index on one field, ascending.
    pub fn on(field: impl ToPath) -> Self {
        Self::default().then(field)
    }

    /// An index of the words in all the strings of an entry, for [`Query::words`](crate::Query::words).
    pub fn words() -> Self {
        Self::words_in([Path::new()])
    }

    /// An index of the words in the strings at or below some paths, for a
    /// [`Query::words_in`](crate::Query::words_in) of the same paths.
    pub fn words_in(paths: impl IntoIterator<Item = impl ToPath>) -> Self {
        paths.into_iter().fold(
            Self { is_words: true, collation: Collation::Folded, ..Self::default() },
            Self::then,
        )
    }

    /// Adds a field, which orders the entries that agree in those before it.
    pub fn then(mut self, field: impl ToPath) -> Self {
        self.parts.push(IndexPart {
            field: self.flaw.field(field),
            is_descending: false,
            is_each: false,
        });
        self
    }

    /// Makes the last field descending.
    pub fn descending(mut self) -> Self {
        self.parts.last_mut().into_iter().for_each(|part| part.is_descending = true);
        self
    }

    /// Gives each element of the array in the last field a key, as for tags.
    pub fn each(mut self) -> Self {
        self.parts.last_mut().into_iter().for_each(|part| part.is_each = true);
        self
    }

    /// Allows only one entry for each key. Entries that lack one of the fields are exempt.
    pub fn unique(self) -> Self {
        Self { is_unique: true, ..self }
    }

    /// Compares strings without regard to case, for queries that [do the same](crate::Query::caseless).
    pub fn caseless(self) -> Self {
        Self { collation: Collation::Caseless, ..self }
    }

    /// Compares strings without regard to case and accents, for queries that [fold](crate::Query::folded).
    /// That makes `peña` and `pena` one key, so a unique index mostly wants [`caseless`](Self::caseless).
    pub fn folded(self) -> Self {
        Self { collation: Collation::Folded, ..self }
    }

    /// Gives the index a name other than its fields'.
    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.to_string()), ..self }
    }

    /// Its name in its soup. Unless one was given, that is its fields with commas between, after
    /// `words` for an index of words.
    pub fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| {
            let fields = self.parts.iter().map(|part| part.field.to_string());
            let words = self.is_words.then(|| "words".to_string());
            words
                .into_iter()
                .chain(fields)
                .filter(|name| !name.is_empty())
                .collect::<Vec<_>>()
                .join(",")
        })
    }

    /// Its fields. An index of all words has the empty path.
    pub fn parts(&self) -> &[IndexPart] {
        &self.parts
    }

    /// Whether it allows only one entry for each key.
    pub fn is_unique(&self) -> bool {
        self.is_unique
    }

    /// Whether it ignores case and accents. An index of words always does.
    pub fn is_folded(&self) -> bool {
        self.collation == Collation::Folded
    }

    /// Whether it ignores case, but not accents.
    pub fn is_caseless(&self) -> bool {
        self.collation == Collation::Caseless
    }

    pub(crate) fn collation(&self) -> Collation {
        self.collation
    }

    /// Whether its keys are words.
    pub fn is_words(&self) -> bool {
        self.is_words
    }

    /// Whether an entry can have more than one key.
    pub(crate) fn has_many_keys(&self) -> bool {
        self.is_words || self.parts.iter().any(|part| part.is_each)
    }

    pub(crate) fn uses_times(&self) -> bool {
        self.parts.iter().any(|part| part.field == Field::Modified)
    }

    /// This definition with its name filled in, if it makes sense.
    pub(crate) fn checked(self) -> Result<Self> {
        self.flaw.check()?;
        let each_count = self.parts.iter().filter(|part| part.is_each).count();
        let is_plain = |part: &IndexPart| {
            !part.is_descending && !part.is_each && part.field != Field::Modified
        };
        let cause = if !(1..=MAX_PARTS).contains(&self.parts.len()) {
            "an index has from 1 to 32 fields"
        } else if each_count > 1 {
            "only one field can have a key for each element"
        } else if self.is_words
            && (self.is_unique || self.is_caseless() || !self.parts.iter().all(is_plain))
        {
            "an index of words takes only paths, is always folded, and cannot be unique"
        } else {
            return Ok(Self { name: Some(self.name()), ..self });
        };
        Err(Error::BadIndex { name: self.name(), cause })
    }

    /// As the catalog and archives hold it.
    pub(crate) fn to_value(&self) -> OwnedValue {
        let part = |part: &IndexPart| {
            let path =
                if let Field::Path(path) = &part.field { Some(path.to_string()) } else { None };
            value!({"path": path, "descending": part.is_descending, "each": part.is_each})
        };
        let mut fields = vec![
            ("name", self.name().into()),
            ("parts", self.parts.iter().map(part).collect()),
            ("unique", self.is_unique.into()),
            ("folded", self.is_folded().into()),
            ("words", self.is_words.into()),
        ];
        fields.extend(self.is_caseless().then(|| ("caseless", true.into())));
        OwnedValue::Dict(fields.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    pub(crate) fn from_value(value: Value<'_>) -> Option<Self> {
        let part = |part: Value<'_>| {
            let path = part.get("path");
            let field =
                if path.is_null() { Field::Modified } else { path.as_str()?.to_field().ok()? };
            Some(IndexPart {
                field,
                is_descending: part.get("descending").as_bool()?,
                is_each: part.get("each").as_bool()?,
            })
        };
        let is_words = value.get("words").as_bool()?;
        let index = Self {
            name: Some(value.get("name").as_str()?.to_string()),
            parts: value
                .get("parts")
                .as_array()?
                .iter()
                .take(MAX_PARTS + 1)
                .map(part)
                .collect::<Option<_>>()?,
            is_unique: value.get("unique").as_bool()?,
            collation: match value.get("folded").as_bool()? || is_words {
                true => Collation::Folded,
                false if value.get("caseless").as_bool() == Some(true) => Collation::Caseless,
                false => Collation::Exact,
            },
            is_words,
            flaw: Flaw::default(),
        };
        index.checked().ok()
    }
}

/// Prints the definition without the name: `city, age descending (unique)`.
impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_words { "words in " } else { "" })?;
        for (position, part) in self.parts.iter().enumerate() {
            f.write_str(if position > 0 { ", " } else { "" })?;
            f.write_str(if part.is_each { "each of " } else { "" })?;
            match part.field.to_string() {
                field if field.is_empty() => f.write_str("the whole entry")?,
                field => f.write_str(&field)?,
            }
            f.write_str(if part.is_descending { " descending" } else { "" })?;
        }
        let traits = [
            (self.is_unique, "unique"),
            (self.is_caseless(), "caseless"),
            (self.is_folded() && !self.is_words, "folded"),
        ];
        let traits: Vec<_> =
            traits.into_iter().filter_map(|(has_it, name)| has_it.then_some(name)).collect();
        if traits.is_empty() { Ok(()) } else { write!(f, " ({})", traits.join(", ")) }
    }
}
