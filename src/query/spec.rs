//! A query as data.

use std::ops::Bound;
use std::sync::Arc;

use super::compile::bad_query;
use super::operand::Operand;
use super::search::Search;
use super::traverse::Reach;
use crate::engine::{Entry, Soup};
use crate::error::{Error, printable};
use crate::heap::{Field, Reading, Value};
use crate::index::key::{RECORD, STRING};
use crate::schema::{Collation, Flaw};

/// A query without its types.
#[derive(Clone)]
pub(crate) struct Spec<'f> {
    pub(crate) soup: Soup,
    pub(crate) clauses: Vec<Clause<'f>>,
    pub(crate) search: Option<Search>,
    pub(crate) collation: Collation,
    pub(crate) order: Order,
    pub(crate) is_reversed: bool,
    pub(crate) limit: Option<u64>,
    /// The most threads that may work on it.
    pub(crate) threads: usize,
    pub(crate) flaw: Flaw,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Order {
    Id,
    /// Each breaks the ties of those before it.
    Fields(Vec<SortField>),
    Index(String),
    /// The best match of the search first.
    Relevance,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SortField {
    pub(crate) field: Field,
    pub(crate) is_descending: bool,
    /// Whether text there has no known order. The compiler works that out.
    pub(super) refuses_text: bool,
}

impl SortField {
    pub(crate) fn new(field: Field, is_descending: bool) -> Self {
        Self { field, is_descending, refuses_text: false }
    }

    /// The first bytes of the keys that have no order.
    pub(super) fn unordered(&self) -> &'static [u8] {
        if self.refuses_text { &[RECORD, STRING] } else { &[RECORD] }
    }

    /// The error for an entry whose key starts with one of those.
    #[cold]
    pub(super) fn refusal(&self, entry: Entry<'_>, first_byte: u8) -> Error {
        let entry = printable(&entry.reference());
        let field = &self.field;
        bad_query(match (first_byte, field.reading()) {
            (RECORD, _) => format!(
                "{entry} has a struct or dict at `{field}`, which has no order; order by its fields"
            ),
            (_, Reading::Plain) => format!("{entry} has text at `{field}`, {UNKNOWN_ORDER}"),
            _ => format!("{entry} has text at `{field}` that cannot be read in that way"),
        })
    }
}

pub(crate) const UNKNOWN_ORDER: &str = "from a type whose order is not known; give it `#[soup(order = …)]`, or derive `Object` for it if it is your own";

pub(crate) type EntryFilter<'f> = Arc<dyn Fn(Entry<'_>) -> bool + Send + Sync + 'f>;

pub(crate) type KeyFilter<'f> = Arc<dyn Fn(Value<'_>) -> bool + Send + Sync + 'f>;

/// A condition without its types.
#[derive(Clone)]
pub(crate) enum Clause<'f> {
    /// Some value at the field compares so.
    At(Field, Comparison<'f>),
    /// The array at the field has each of these.
    HasAll(Field, Vec<Operand>),
    /// It has no element but these.
    HasOnly(Field, Vec<Operand>),
    Words {
        scope: Vec<Field>,
        text: String,
        is_whole: bool,
    },
    Entry(EntryFilter<'f>),
    Reached(Reach),
    /// A result of that query refers to the entry at this field.
    ReferredBy(Box<Spec<'f>>, Field),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

#[derive(Clone)]
pub(crate) enum Comparison<'f> {
    In(Vec<Operand>),
    NotEqual(Operand),
    Range([Bound<Operand>; 2]),
    Prefix(Operand),
    Contains(String),
    Filter(KeyFilter<'f>),
}

impl Spec<'_> {
    /// Whether its results depend on no other soup.
    pub(super) fn is_local(&self) -> bool {
        let sorted = if let Order::Fields(fields) = &self.order { &fields[..] } else { &[] };
        self.search.is_none()
            && self.clauses.iter().all(Clause::is_local)
            && sorted.iter().all(|sort| is_local(&sort.field))
    }
}

impl Clause<'_> {
    fn is_local(&self) -> bool {
        match self {
            Self::At(field, _) => is_local(field),
            Self::Words { scope, .. } => scope.iter().all(is_local),
            Self::Not(clause) => clause.is_local(),
            Self::All(clauses) | Self::Any(clauses) => clauses.iter().all(Self::is_local),
            _ => false,
        }
    }
}

/// Any step after the first may be taken through a reference.
fn is_local(field: &Field) -> bool {
    field.as_path().is_none_or(|path| path.steps().len() <= 1)
}
