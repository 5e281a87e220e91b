//! The definition of an index, which is data: the catalog keeps it, and every program obeys it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::collation::Collation;
use super::flaw::Flaw;
use crate::error::{Error, Result};
use crate::heap::{Detached, Field, Path, Reading, ToPath};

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
/// Index::on("emails[*].address").unique();
/// Index::on("title").unique().only_where("trashed", false);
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
    /// An entry has keys only if it has each of these values.
    only: Vec<(Path, Literal)>,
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
    /// The field, with a `[*]` after it if it is of each.
    pub(crate) keyed: Field,
}

impl IndexPart {
    fn new(field: Field, is_descending: bool, is_each: bool) -> Self {
        let keyed = if is_each { field.each() } else { field.clone() };
        Self { field, is_descending, is_each, keyed }
    }

    /// Whether it can give an entry many keys.
    #[inline]
    pub(crate) fn has_many_keys(&self) -> bool {
        matches!(&self.keyed, Field::Path(path) if path.has_each())
    }
}

/// A value that a partial index asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Literal {
    Null,
    Bool(bool),
    Int(i64),
    Text(String),
}

impl Literal {
    pub(crate) fn of(value: &impl Serialize) -> Result<Self> {
        let cause = "a partial index asks for null, a boolean, an integer or text".into();
        Detached::of(value)?.value().decode().map_err(|_| Error::BadQuery { cause })
    }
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
        self.parts.push(IndexPart::new(self.flaw.field(field), false, false));
        self
    }

    /// Makes the last field descending.
    pub fn descending(mut self) -> Self {
        if let Some(part) = self.parts.last_mut() {
            part.is_descending = true;
        }
        self
    }

    /// Gives each element of the array in the last field a key, as for tags.
    pub fn each(mut self) -> Self {
        if let Some(part) = self.parts.last_mut() {
            *part = IndexPart::new(part.field.clone(), part.is_descending, true);
        }
        self
    }

    /// Allows only one entry for each key. Entries that lack one of the fields are exempt.
    ///
    /// It refuses an entry in which a path meets a reference, or an array that it has no `[*]` for, since it
    /// could not keep that entry's values unique.
    pub fn unique(self) -> Self {
        Self { is_unique: true, ..self }
    }

    /// Leaves out the entries that do not have this value at this path: null, a boolean, an integer or
    /// text. A query uses such a *partial* index only if it asks for that value too.
    pub fn only_where(mut self, path: impl ToPath, value: impl Serialize) -> Self {
        let path = self.flaw.note(path.to_path().map(|path| path.into_owned()), Path::new());
        self.only.push((path, self.flaw.note(Literal::of(&value), Literal::Null)));
        self
    }

    pub(crate) fn only(&self) -> &[(Path, Literal)] {
        &self.only
    }

    /// The same index, with each path as `map` has it.
    pub(crate) fn with_paths(mut self, map: impl Fn(&Path) -> Result<Path>) -> Result<Self> {
        for part in &mut self.parts {
            if let (Field::Path(path), Field::Path(keyed)) = (&part.field, &part.keyed) {
                map(keyed)?;
                *part = IndexPart::new(Field::Path(map(path)?), part.is_descending, part.is_each);
            }
        }
        for (path, _) in &mut self.only {
            *path = map(path)?.read_as(Default::default());
        }
        Ok(self)
    }

    /// The same index, with each text that a partial index asks for as `map` has it.
    pub(crate) fn with_only_texts(
        mut self,
        map: impl Fn(&Path, &str) -> Result<String>,
    ) -> Result<Self> {
        for (path, literal) in &mut self.only {
            if let Literal::Text(text) = literal {
                *text = map(path, text)?;
            }
        }
        Ok(self)
    }

    /// Whether a path has a step after its first, and so can meet a reference.
    #[inline]
    pub(crate) fn may_meet_references(&self) -> bool {
        let paths = self.parts.iter().filter_map(|part| part.keyed.as_path());
        paths.chain(self.only.iter().map(|(path, _)| path)).any(|path| path.steps().len() > 1)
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
        self.name.clone().unwrap_or_else(|| self.name_by_fields())
    }

    pub(crate) fn name_by_fields(&self) -> String {
        let fields = self.parts.iter().map(|part| match &part.field {
            // The list changes with an enum, and the name must not.
            Field::Path(path) if matches!(path.reading(), Reading::Ranked(_)) => {
                path.steps().collect::<Path>().to_string()
            }
            other => other.to_string(),
        });
        let words = self.is_words.then(|| "words".to_string());
        words
            .into_iter()
            .chain(fields)
            .filter(|name| !name.is_empty())
            .collect::<Vec<_>>()
            .join(",")
    }

    /// Whether both give every entry the same keys, however they were spelled.
    pub(crate) fn has_keys_of(&self, other: &Self) -> bool {
        let traits = |own: &Self| (own.is_unique, own.collation, own.is_words, own.parts.len());
        let is_same = |(a, b): (&IndexPart, &IndexPart)| {
            (&a.keyed, a.is_descending) == (&b.keyed, b.is_descending)
        };
        traits(self) == traits(other)
            && self.only == other.only
            && self.parts.iter().zip(&other.parts).all(is_same)
    }

    /// Whether both are on the same paths, however those are read.
    pub(crate) fn has_steps_of(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&IndexPart, &IndexPart)| {
            a.field.as_path().zip(b.field.as_path()).is_none_or(|(a, b)| a.has_steps_of(b))
        };
        self.parts.iter().zip(&other.parts).all(is_same)
    }

    /// Its fields. An index of all words has the empty path.
    pub fn parts(&self) -> &[IndexPart] {
        &self.parts
    }

    /// Whether it allows only one entry for each key.
    pub fn is_unique(&self) -> bool {
        self.is_unique
    }

    /// Whether it leaves out the entries that lack [some value](Self::only_where).
    pub fn is_partial(&self) -> bool {
        !self.only.is_empty()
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
        self.is_words || self.parts.iter().any(IndexPart::has_many_keys)
    }

    /// The parts that one key is made of. A word is one part, whichever of the fields it is from.
    pub(crate) fn key_parts(&self) -> &[IndexPart] {
        if self.is_words { &self.parts[..1] } else { &self.parts }
    }

    /// The first part, if the index has a key for each value there, in ascending order.
    pub(crate) fn plain_first_part(&self) -> Option<&IndexPart> {
        Some(&self.parts[0])
            .filter(|first| !self.is_words && self.only().is_empty() && !first.is_descending)
    }

    /// Whether an entry has a key even if its first field is null or missing.
    #[inline]
    pub(crate) fn has_keys_for_null(&self) -> bool {
        !self.is_words && !self.parts[0].has_many_keys()
    }

    pub(crate) fn uses_times(&self) -> bool {
        self.parts.iter().any(|part| part.field == Field::Modified)
    }

    /// This definition with its name filled in, if it makes sense.
    pub(crate) fn checked(self) -> Result<Self> {
        self.flaw.check()?;
        let paths = self.parts.iter().filter_map(|part| part.keyed.as_path());
        paths.chain(self.only.iter().map(|(path, _)| path)).try_for_each(Path::check_each_steps)?;
        let each_count = self.parts.iter().filter(|part| part.has_many_keys()).count();
        let is_plain = |part: &IndexPart| {
            !part.is_descending && !part.is_each && part.field != Field::Modified
        };
        let cause = if !(1..=MAX_PARTS).contains(&self.parts.len()) {
            "an index has from 1 to 32 fields"
        } else if each_count > 1 && !self.is_words {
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

    pub(crate) fn record(&self) -> DefinitionRecord {
        let part = |part: &IndexPart| PartRecord {
            path: part.field.as_path().map(Path::to_string),
            descending: part.is_descending,
            each: part.is_each,
        };
        DefinitionRecord {
            name: self.name(),
            parts: self.parts.iter().map(part).collect(),
            unique: self.is_unique,
            folded: self.is_folded(),
            words: self.is_words,
            caseless: self.is_caseless(),
            only: self.only.iter().map(|(path, value)| (path.to_string(), value.clone())).collect(),
        }
    }

    /// `None` if it is malformed.
    pub(crate) fn of_record(record: DefinitionRecord) -> Option<Self> {
        let part = |part: PartRecord| {
            let field = part.path.map_or(Ok(Field::Modified), |path| path.to_field()).ok()?;
            Some(IndexPart::new(field, part.descending, part.each))
        };
        let collation = match (record.folded || record.words, record.caseless) {
            (true, _) => Collation::Folded,
            (false, true) => Collation::Caseless,
            (false, false) => Collation::Exact,
        };
        let index = Self {
            name: Some(record.name),
            parts: record.parts.into_iter().map(part).collect::<Option<_>>()?,
            is_unique: record.unique,
            collation,
            is_words: record.words,
            only: record
                .only
                .into_iter()
                .map(|(path, value)| Some((path.parse().ok()?, value)))
                .collect::<Option<_>>()?,
            flaw: Flaw::default(),
        };
        index.checked().ok()
    }
}

/// A definition as the catalog and archives hold it.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct DefinitionRecord {
    name: String,
    parts: Vec<PartRecord>,
    unique: bool,
    folded: bool,
    words: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    caseless: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    only: Vec<(String, Literal)>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct PartRecord {
    /// `None` for the entry's time.
    path: Option<String>,
    descending: bool,
    each: bool,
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
        for (position, (path, value)) in self.only.iter().enumerate() {
            write!(
                f,
                " {} {path} = {}",
                if position == 0 { "where" } else { "and" },
                serde_json::json!(value)
            )?;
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
