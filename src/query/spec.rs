//! A query as data.

use std::ops::Bound;
use std::sync::Arc;

use super::operand::Operand;
use crate::engine::{Entry, Soup};
use crate::heap::{Field, Value};
use crate::schema::{Collation, Flaw};

/// A query without its types.
#[derive(Clone)]
pub(crate) struct Spec<'f> {
    pub(crate) soup: Soup,
    pub(crate) conditions: Vec<Condition<'f>>,
    pub(crate) collation: Collation,
    pub(crate) order: Order,
    pub(crate) is_reversed: bool,
    pub(crate) limit: Option<u64>,
    pub(crate) flaw: Flaw,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Order {
    Id,
    /// Each breaks the ties of those before it.
    Fields(Vec<Field>),
    Index(String),
}

pub(crate) type EntryFilter<'f> = Arc<dyn Fn(Entry<'_>) -> bool + Send + Sync + 'f>;

pub(crate) type KeyFilter<'f> = Arc<dyn Fn(Value<'_>) -> bool + Send + Sync + 'f>;

#[derive(Clone)]
pub(crate) enum Condition<'f> {
    Equal(Field, Operand),
    Range(Field, Bound<Operand>, Bound<Operand>),
    Prefix(Field, Operand),
    HasAny(Field, Vec<Operand>),
    HasAll(Field, Vec<Operand>),
    /// An array with no element but these.
    HasOnly(Field, Vec<Operand>),
    Words {
        scope: Vec<Field>,
        text: String,
        is_whole: bool,
    },
    Contains(Field, String),
    Key(Field, KeyFilter<'f>),
    Entry(EntryFilter<'f>),
    Not(Box<Self>),
}
