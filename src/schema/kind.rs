//! The kinds of value that a description is made of. The catalog holds them as serde writes them.

#![allow(missing_docs, reason = "they are public only for the derive's code")]

use serde::{Deserialize, Serialize};

use super::codec::{Codec, Witness};
use super::collation::Collation;
use super::definition::Literal;
use crate::error::Result;
use crate::heap::{Dialect, Path, Reading};
use crate::model::OwnedValue;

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
    /// A float of either width. Only format 2 wrote it.
    Float,
    F32,
    F64,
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
    Reference {
        /// The name of the type that it leads to, if that derives `Object`.
        target: Option<String>,
        is_weak: bool,
        /// The kind of what it leads to, if that is known.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        inside: Option<Box<Kind>>,
    },
    Record(Record),
    Enum(Enum),
    /// The type at this place in the description's list.
    Named(usize),
    Ordered(Reading, Box<Kind>),
    Checked(Box<Checked>),
    /// A value with attributes that is not stored under a name, such as a tuple struct's field.
    Marked(Box<Marks>, Box<Kind>),
}

/// A value that only the program's own type can check in full.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    /// What is known of it all the same.
    pub(crate) inside: Kind,
    /// `None` in format 2, which knew such a type only by its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) witnesses: Option<Vec<Witness>>,
    /// Whether it refuses values by rules that cannot be seen, which may change with any build of the program.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) is_opaque: bool,
    #[serde(skip)]
    pub(crate) codec: InProgram<Codec>,
}

/// What only the program that has made a description has. It is not stored, and makes no difference.
#[derive(Clone, Debug)]
pub struct InProgram<T>(pub Option<T>);

impl<T> Default for InProgram<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> PartialEq for InProgram<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    pub on_remove: Option<OnRemove>,
    pub search: Option<f64>,
    pub indexes: Vec<DeclaredIndex>,
}

fn is_false(flag: &bool) -> bool {
    !flag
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
    /// The enums, options and foreign types whose keys are stored among its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flattened: Vec<Kind>,
    /// Whether it was found by tracing. Its members are then all the names that it reads, and any may be missing.
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_traced: bool,
}

/// Makes a field's default.
pub type MakeDefault = fn() -> Result<OwnedValue>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub former_names: Vec<String>,
    pub kind: Kind,
    pub absence: Absence,
    #[serde(skip)]
    pub make_default: InProgram<MakeDefault>,
    pub on_remove: Option<OnRemove>,
    /// Whether it tells the record from the others in an array.
    pub is_key: bool,
    /// Its weight, if a search looks at it.
    pub search: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merge: Option<MergeRule>,
}

/// How two changes to one field are put together, where they would otherwise conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeRule {
    Counter,
    Text,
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
    /// The removal is an error.
    Refuse,
    /// The reference is taken out.
    Clear,
    /// The entry that has the reference is removed too.
    RemoveHolder,
}

/// An index on some fields of a value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeclaredIndex {
    pub members: Vec<Indexed>,
    pub is_unique: bool,
    /// Whether the last field descends.
    pub is_descending: bool,
    pub collation: Collation,
    pub only: Vec<(String, Literal)>,
}

/// One field of a declared index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Indexed {
    Member(String),
    Inside { path: String, is_descending: bool },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Enum {
    pub tagging: Tagging,
    pub variants: Vec<Variant>,
    /// Whether it was found by tracing. Its variants are then all the names that it reads.
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_traced: bool,
}

/// Where the name of a variant is stored, in serde's terms.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tagging {
    External,
    Internal { tag: String },
    Adjacent { tag: String, content: String },
    Untagged,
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

    pub fn ordered(self, reading: Reading) -> Self {
        if reading == Reading::Plain { self } else { Self::Ordered(reading, self.into()) }
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self, Self::Integer { .. } | Self::Float | Self::F32 | Self::F64)
    }

    /// Shows `visit` this kind and each that is written out inside it, the innermost first.
    pub(super) fn for_each_mut(&mut self, visit: &mut impl FnMut(&mut Self)) {
        let inside: Vec<&mut Self> = match self {
            Self::Optional(inside) | Self::Ordered(_, inside) | Self::Marked(_, inside) => {
                vec![inside]
            }
            Self::Array { element, .. } => vec![element],
            Self::Tuple(kinds) => kinds.iter_mut().collect(),
            Self::Map { key, value } => vec![key, value],
            Self::Reference { inside, .. } => inside.as_deref_mut().into_iter().collect(),
            Self::Checked(checked) => vec![&mut checked.inside],
            Self::Record(record) => {
                let members = record.members.iter_mut().map(|member| &mut member.kind);
                members.chain(record.rest.as_deref_mut()).chain(&mut record.flattened).collect()
            }
            Self::Enum(of) => {
                of.variants.iter_mut().filter_map(|variant| variant.content.as_mut()).collect()
            }
            _ => Vec::new(),
        };
        for kind in inside {
            kind.for_each_mut(visit);
        }
        visit(self);
    }
}

impl Indexed {
    pub fn at(path: &Path, is_descending: bool) -> Self {
        match (&Vec::from_iter(path.steps())[..], is_descending) {
            ([crate::heap::Step::Key(name)], false) => Self::Member(name.to_string()),
            _ => Self::Inside { path: Path::from_iter(path.steps()).to_string(), is_descending },
        }
    }

    /// Its path, and whether it descends.
    pub(super) fn parts(&self) -> Result<(Path, bool)> {
        match self {
            Self::Member(name) => Ok((Path::new().key(name), false)),
            Self::Inside { path, is_descending } => Ok((path.parse()?, *is_descending)),
        }
    }
}

impl Member {
    /// One that may be missing, and has no attributes.
    pub fn optional(name: &str, kind: Kind) -> Self {
        Self {
            name: name.into(),
            former_names: Vec::new(),
            kind,
            absence: Absence::Null,
            make_default: InProgram(None),
            on_remove: None,
            is_key: false,
            search: None,
            merge: None,
        }
    }

    /// Stands for an element of a tuple.
    pub(crate) fn unnamed(kind: Kind) -> Self {
        Self { absence: Absence::Refused, ..Self::optional("", kind) }
    }

    /// What a write stores if it leaves the member out. The program makes it afresh, since it may be today's date.
    pub(super) fn default(&self) -> Result<Option<OwnedValue>> {
        match (&self.absence, self.make_default.0) {
            (Absence::Default(_) | Absence::Varies, Some(make)) => make().map(Some),
            (Absence::Default(json), None) => Dialect::Typed.read(json).map(Some),
            _ => Ok(None),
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
            Tagging::External | Tagging::Untagged => None,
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
