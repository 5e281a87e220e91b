//! A query as data.

use std::borrow::Cow;
use std::ops::Bound;
use std::sync::Arc;

use super::compile::bad_query;
use super::nearest::Nearest;
use super::operand::Operand;
use super::search::Search;
use super::traverse::Reach;
use crate::engine::{Entry, Soup};
use crate::error::{Error, printable};
use crate::heap::{Field, Path, Reading, Value};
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
    /// How many results are left out, before the limit counts.
    pub(crate) offset: u64,
    pub(crate) limit: Option<u64>,
    /// The most threads that may work on it.
    pub(crate) threads: usize,
    /// The memory that a sort or a grouping may fill before it spills.
    pub(crate) budget_bytes: usize,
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
    Nearest(Nearest),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SortField {
    pub(crate) field: Field,
    pub(crate) is_descending: bool,
    /// Whether text there has no known order. The compiler works that out.
    pub(super) refuses_text: bool,
}

impl Order {
    /// The fields that it reads.
    pub(super) fn fields(&self) -> impl Iterator<Item = &Field> {
        let sorted = if let Self::Fields(fields) = self { &fields[..] } else { &[] };
        let vector = if let Self::Nearest(nearest) = self { Some(&nearest.field) } else { None };
        sorted.iter().map(|sort| &sort.field).chain(vector)
    }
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
    /// One element of the array at the field passes the whole clause, whose paths start at the entry all the same.
    Element(Field, Box<Self>),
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
    pub(super) fn is_limited(&self) -> bool {
        self.limit.is_some() || self.offset > 0
    }

    /// Whether an entry can pass every condition, and be no result.
    pub(super) fn order_decides_results(&self) -> bool {
        self.is_limited() || matches!(self.order, Order::Index(_))
    }

    /// A query with as many results, and an order only if that bears on their number.
    pub(super) fn for_counting(&self) -> Cow<'_, Self> {
        match self.order {
            Order::Id | Order::Index(_) => Cow::Borrowed(self),
            _ => Cow::Owned(Self { order: Order::Id, ..self.clone() }),
        }
    }

    /// Whether its results depend on no other soup.
    pub(super) fn is_local(&self) -> bool {
        self.search.is_none()
            && self.clauses.iter().all(Clause::is_local)
            && self.order.fields().all(is_local)
    }
}

impl Clause<'_> {
    /// Whether it looks only at what `path` leads to.
    pub(super) fn stays_within(&self, path: &Path) -> bool {
        let is_within = |field: &Field| field.as_path().is_some_and(|own| own.starts_with(path));
        match self {
            Self::At(field, _)
            | Self::HasAll(field, _)
            | Self::HasOnly(field, _)
            | Self::Element(field, _) => is_within(field),
            Self::Words { scope, .. } => scope.iter().all(is_within),
            Self::Entry(_) | Self::Reached(_) | Self::ReferredBy(..) => false,
            Self::Not(clause) => clause.stays_within(path),
            Self::All(all) | Self::Any(all) => all.iter().all(|clause| clause.stays_within(path)),
        }
    }

    /// Has each of its paths start at what `path` leads to.
    pub(crate) fn move_within(&mut self, path: &Path) {
        let move_field = |field: &mut Field| {
            if let Field::Path(own) = field {
                let steps: Path = path.steps().chain(own.steps()).collect();
                *own = steps.read_as(own.reading().clone());
            }
        };
        match self {
            Self::At(field, _) | Self::HasAll(field, _) | Self::HasOnly(field, _) => {
                move_field(field)
            }
            Self::Element(field, clause) => {
                move_field(field);
                clause.move_within(path);
            }
            Self::Words { scope, .. } => scope.iter_mut().for_each(move_field),
            Self::Entry(_) | Self::Reached(_) | Self::ReferredBy(..) => {}
            Self::Not(clause) => clause.move_within(path),
            Self::All(all) | Self::Any(all) => {
                for clause in all {
                    clause.move_within(path);
                }
            }
        }
    }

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

impl Spec<'_> {
    /// Tells orders apart whose keys cannot be compared. It is the same in every program, and in reverse.
    pub(super) fn order_fingerprint(&self) -> u32 {
        let order = match &self.order {
            Order::Id => return 0,
            Order::Fields(fields) => {
                let named = |sort: &SortField| format!("{} {}", sort.field, sort.is_descending);
                Vec::from_iter(fields.iter().map(named)).join(",")
            }
            Order::Index(name) => format!("index {name}"),
            Order::Relevance => "relevance".into(),
            Order::Nearest(nearest) => format!("nearest {}", nearest.field),
        };
        crc32fast::hash(format!("{order} {}", self.collation as u8).as_bytes())
    }
}
