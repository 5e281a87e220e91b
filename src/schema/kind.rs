//! The kinds of value that a description is made of. The catalog holds them as serde writes them.

#![allow(missing_docs, reason = "they are public only for the derive's code")]

use serde::{Deserialize, Serialize};

use super::collation::Collation;
use super::definition::Literal;
use crate::heap::Reading;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Any,
    Null,
    Bool,
    Integer {
        bits: u32,
        is_signed: bool,
    },
    Float,
    Text(Format),
    Optional(Box<Kind>),
    Array {
        element: Box<Kind>,
        len: Option<usize>,
        /// Whether its order means nothing, and no element is there twice.
        is_set: bool,
    },
    Tuple(Vec<Kind>),
    Map {
        key: Box<Kind>,
        value: Box<Kind>,
    },
    /// `target` is the name of the type that it leads to, if that has a description of its own.
    Reference {
        target: Option<String>,
        is_weak: bool,
    },
    Record(Record),
    Enum(Enum),
    /// The type at this place in the description's list.
    Named(usize),
    Ordered(Reading, Box<Kind>),
    /// What only the program's own type can check, by the check at this place in its list.
    Checked {
        name: String,
        check: usize,
        inside: Box<Kind>,
    },
}

/// What a string has to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Any,
    Character,
    /// RFC 3339, with an offset.
    Instant,
    DateAndTime,
    Date,
    Decimal,
    Uuid,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub members: Vec<Member>,
    /// The kind of the values under any other key, if there may be some.
    pub rest: Option<Box<Kind>>,
    pub indexes: Vec<DeclaredIndex>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub former_names: Vec<String>,
    pub kind: Kind,
    pub absence: Absence,
    pub on_remove: Option<OnRemove>,
    /// Whether it tells the record from the others in an array.
    pub is_key: bool,
    /// Its weight, if a search looks at it.
    pub search: Option<f64>,
}

/// What it means if a member is not stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Absence {
    Refused,
    Null,
    /// This default, as typed JSON.
    Default(String),
    /// A default that is another each time, which only the program can make.
    Varies,
}

/// What the removal of an entry does to those that refer to it by some field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnRemove {
    Refuse,
    Clear,
    RemoveHolder,
}

/// An index on some members of a record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeclaredIndex {
    pub members: Vec<String>,
    pub is_unique: bool,
    pub is_descending: bool,
    pub collation: Collation,
    pub only: Vec<(String, Literal)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Enum {
    pub tagging: Tagging,
    pub variants: Vec<Variant>,
}

/// Where the name of a variant is stored, in serde's terms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tagging {
    External,
    Internal { tag: String },
    Adjacent { tag: String, content: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub name: String,
    pub former_names: Vec<String>,
    /// `None` for a unit variant.
    pub content: Option<Kind>,
}

impl Kind {
    pub fn array(element: Self, len: Option<usize>) -> Self {
        Self::Array { element: element.into(), len, is_set: false }
    }

    pub fn set(element: Self) -> Self {
        Self::Array { element: element.into(), len: None, is_set: true }
    }
}

impl Member {
    /// The name that `#[serde(tag)]` stores in a struct, and never reads.
    pub fn tag(name: &str) -> Self {
        let (kind, former_names) = (Kind::Text(Format::Any), Vec::new());
        Self {
            name: name.into(),
            former_names,
            kind,
            absence: Absence::Null,
            on_remove: None,
            is_key: false,
            search: None,
        }
    }
}

impl Record {
    pub(super) fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }

    /// The member that has this name, or once had.
    pub(super) fn successor_of(&self, name: &str) -> Option<&Member> {
        let had_it = |member: &&Member| member.former_names.iter().any(|former| former == name);
        self.member(name).or_else(|| self.members.iter().find(had_it))
    }
}

impl Enum {
    pub(super) fn variant(&self, name: &str) -> Option<&Variant> {
        self.variants.iter().find(|variant| variant.name == name)
    }

    /// The variant that has this name, or once had.
    pub(super) fn successor_of(&self, name: &str) -> Option<&Variant> {
        let had_it = |variant: &&Variant| variant.former_names.iter().any(|former| former == name);
        self.variant(name).or_else(|| self.variants.iter().find(had_it))
    }

    pub(super) fn tag(&self) -> Option<&str> {
        match &self.tagging {
            Tagging::External => None,
            Tagging::Internal { tag } | Tagging::Adjacent { tag, .. } => Some(tag),
        }
    }
}

/// A short list for a message.
pub(super) fn listed<'n>(names: impl Iterator<Item = &'n String>) -> String {
    const MAX_LISTED: usize = 24;
    let names: Vec<_> = names.map(|name| format!("{name:?}")).collect();
    if names.is_empty() {
        return "none".into();
    }
    names[..names.len().min(MAX_LISTED)].join(", ")
        + if names.len() > MAX_LISTED { " and more" } else { "" }
}
