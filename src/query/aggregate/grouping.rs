//! What to group by and to work out for each group, as data.

use std::sync::Arc;

use crate::engine::Entry;
use crate::error::Result;
use crate::heap::Field;
use crate::model::OwnedValue;
use crate::query::spec::{Clause, SortField};

pub(crate) type Closure = Arc<dyn Fn(Entry<'_>) -> Result<OwnedValue> + Send + Sync>;

/// Groups come in the order of their keys, and null last, unless it has an order.
#[derive(Clone, Default)]
pub(crate) struct GroupSpec<'f> {
    /// With none, all the results are one group.
    pub(crate) keys: Vec<KeySpec>,
    pub(crate) aggregates: Vec<AggregateSpec>,
    /// The conditions and the order see a group as a dict of its `key`, its `count`, and its aggregates by name.
    pub(crate) having: Vec<Clause<'f>>,
    pub(crate) order: Vec<SortField>,
    pub(crate) is_reversed: bool,
    pub(crate) offset: u64,
    pub(crate) limit: Option<u64>,
}

#[derive(Clone)]
pub(crate) enum KeySpec {
    Field(Field),
    /// The year, month or day of a time, this many seconds ahead of UTC.
    Period(Field, Period, i32),
    /// With an empty path that says how the closure's text is read.
    Closure(Closure, Field),
}

#[derive(Clone, Copy)]
pub(crate) enum Period {
    Year,
    Month,
    Day,
}

#[derive(Clone)]
pub(crate) struct AggregateSpec {
    pub(crate) name: String,
    pub(crate) function: Function,
    pub(crate) input: Input,
}

#[derive(Clone)]
pub(crate) enum Input {
    Field(Field),
    Closure(Closure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Sum,
    Mean,
    Min,
    Max,
}

/// Of one group.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Totals {
    /// An array if there are several keys.
    pub(crate) key: OwnedValue,
    pub(crate) count: u64,
    /// One for each aggregate.
    pub(crate) values: Vec<OwnedValue>,
}

impl KeySpec {
    pub(crate) fn field(&self) -> Option<&Field> {
        match self {
            Self::Field(field) | Self::Period(field, ..) => Some(field),
            Self::Closure(..) => None,
        }
    }
}
