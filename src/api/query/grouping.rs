//! Describing groups, and what to work out for each.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::any_condition::AnyCondition;
use super::condition::Condition;
use crate::api::paths::{GivenPath, OwnForm, PathIn, SortKey};
use crate::api::typed::reading_as_a_key;
use crate::engine::Entry;
use crate::error::Result;
use crate::heap::{Field, Path};
use crate::model::OwnedValue;
use crate::query::{
    AggregateSpec, Function, GroupSpec, Input, KeySpec, Period, SortField, bad_query, computed,
};
use crate::schema::Flaw;

/// Something to work out for each group of a query. It passes over null and missing values, and with a
/// `[*]` it takes every element.
pub struct Aggregate<T = OwnedValue> {
    pub(super) function: Function,
    pub(super) input: Input,
    own_form: Option<OwnForm>,
    flaw: Flaw,
    entries: PhantomData<fn() -> T>,
}

impl<T> Aggregate<T> {
    fn new(function: Function, path: impl PathIn<T>) -> Self {
        let mut flaw = Flaw::None;
        let mut path = GivenPath::of(&path);
        if let Function::Min | Function::Max = function {
            path = path.ordered();
        }
        let own_form = if function == Function::Mean { None } else { path.facts.own_form };
        Self {
            function,
            input: Input::Field(path.into_field(&mut flaw)),
            own_form,
            flaw,
            entries: PhantomData,
        }
    }

    /// The sum, which is 0 for no values. That of integers, decimals or durations is exact, up to 38 digits.
    /// Anything else there is an error, except a float.
    pub fn sum(field: impl PathIn<T>) -> Self {
        Self::new(Function::Sum, field)
    }

    /// The sum of what a closure makes of each entry: a number, a decimal, a duration, or `None` to pass over it.
    pub fn sum_with<N: Serialize>(
        compute: impl Fn(Entry<'_, T>) -> Result<N> + Send + Sync + 'static,
    ) -> Self {
        let input = Input::Closure(Arc::new(move |entry| computed(&compute(entry.cast())?)));
        Self {
            function: Function::Sum,
            input,
            own_form: None,
            flaw: Flaw::None,
            entries: PhantomData,
        }
    }

    /// The mean as a float, or null for no values. That of durations is in seconds.
    pub fn mean(field: impl PathIn<T>) -> Self {
        Self::new(Function::Mean, field)
    }

    /// The value that would be ordered first, or null for no values.
    pub fn min(field: impl PathIn<T>) -> Self {
        Self::new(Function::Min, field)
    }

    /// The value that would be ordered last, or null for no values.
    pub fn max(field: impl PathIn<T>) -> Self {
        Self::new(Function::Max, field)
    }
}

/// How to put the results of a query in groups, what to work out for each, and which groups to give. It is for
/// [`Query::groups`](crate::Query::groups).
///
/// Its conditions and its order see a group as a dict of `key`, `count`, and each aggregate under its name.
///
/// ```
/// # use smolsoup::{Aggregate, Condition, Descending, Grouping, value};
/// # let mut tx = smolsoup::Store::temporary()?.write()?;
/// # let sales = tx.soup("sales")?;
/// for (buyer, day, cents) in [("Ada", "2027-01-05", 300), ("Max", "2027-01-09", 90), ("Ada", "2027-02-01", 50)] {
///     tx.add(sales, &value!({"buyer": buyer, "day": day, "cents": cents}))?;
/// }
/// let best_months = Grouping::new()
///     .by("buyer")
///     .by_month("day")
///     .with("spent", Aggregate::sum("cents"))
///     .having(Condition::gt("spent", 60))
///     .order_by(Descending("spent"))
///     .limit(10);
/// let groups = tx.query(sales).groups(&best_months)?;
/// assert_eq!(groups.len(), 2);
/// assert_eq!(groups[0].key::<(String, String)>()?, ("Ada".into(), "2027-01".into()));
/// assert_eq!(groups[0].get::<u64>("spent")?, 300);
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[must_use = "a grouping does nothing until a query has it"]
pub struct Grouping<'f, T = OwnedValue> {
    pub(super) spec: GroupSpec<'f>,
    /// For each key, and for each aggregate.
    pub(super) key_forms: Vec<Option<OwnForm>>,
    pub(super) value_forms: Vec<Option<OwnForm>>,
    utc_offset_seconds: i32,
    pub(super) flaw: Flaw,
    entries: PhantomData<fn() -> T>,
}

impl<'f, T> Grouping<'f, T> {
    /// All the results as one group, until a key is given.
    pub fn new() -> Self {
        Self {
            spec: GroupSpec::default(),
            key_forms: Vec::new(),
            value_forms: Vec::new(),
            utc_offset_seconds: 0,
            flaw: Flaw::None,
            entries: PhantomData,
        }
    }

    fn with_key(mut self, key: KeySpec, own_form: Option<OwnForm>) -> Self {
        self.spec.keys.push(key);
        self.key_forms.push(own_form);
        self
    }

    /// Adds the value at `field` to the key. A key with several parts is a tuple, and one of them may have a `[*]`.
    pub fn by(mut self, field: impl PathIn<T>) -> Self {
        let key = KeySpec::Field(GivenPath::of(&field).into_field(&mut self.flaw));
        self.with_key(key, field.facts().own_form)
    }

    fn by_period(mut self, field: impl PathIn<T>, period: Period) -> Self {
        let field = GivenPath::of(&field).into_field(&mut self.flaw);
        let key = KeySpec::Period(field, period, self.utc_offset_seconds);
        self.with_key(key, None)
    }

    /// Adds the year of the time or date at `field`, as an integer.
    pub fn by_year(self, field: impl PathIn<T>) -> Self {
        self.by_period(field, Period::Year)
    }

    /// Adds its month, as text such as `2027-01`.
    pub fn by_month(self, field: impl PathIn<T>) -> Self {
        self.by_period(field, Period::Month)
    }

    /// Adds its day, as text such as `2027-01-31`, which the date types of chrono and jiff decode.
    pub fn by_day(self, field: impl PathIn<T>) -> Self {
        self.by_period(field, Period::Day)
    }

    /// Takes years, months and days on a clock that is so far ahead of UTC. Without this they are those of UTC. For a
    /// zone whose offset changes, group [by a closure](Self::by_closure).
    pub fn utc_offset_seconds(mut self, seconds: i32) -> Self {
        if seconds.unsigned_abs() > 26 * 3600 {
            self.flaw.note(Err(bad_query("no clock is more than 26 hours from UTC")), ());
        }
        self.utc_offset_seconds = seconds;
        for key in &mut self.spec.keys {
            if let KeySpec::Period(_, _, offset) = key {
                *offset = seconds;
            }
        }
        self
    }

    /// Adds what a closure makes of each entry. It compares as its type does, so a decimal compares as a number.
    ///
    /// A tuple or a struct that holds a time or a decimal is an error. Give each of its parts a closure of its own.
    pub fn by_closure<K: Serialize + DeserializeOwned>(
        mut self,
        compute: impl Fn(Entry<'_, T>) -> Result<K> + Send + Sync + 'static,
    ) -> Self {
        let reading = reading_as_a_key::<K>();
        if reading.is_none() {
            let cause = "a key that holds a time, a decimal or a set does not compare as a whole; give each part a closure";
            self.flaw.note(Err(bad_query(cause)), ());
        }
        let closure = Arc::new(move |entry: Entry<'_>| computed(&compute(entry.cast())?));
        let field = Field::Path(Path::new().read_as(reading.unwrap_or_default()));
        self.with_key(KeySpec::Closure(closure, field), None)
    }

    /// Works out an aggregate for each group, under a name.
    pub fn with(mut self, name: &str, aggregate: Aggregate<T>) -> Self {
        let Aggregate { function, input, own_form, flaw, .. } = aggregate;
        self.spec.aggregates.push(AggregateSpec { name: name.into(), function, input });
        self.value_forms.push(own_form);
        self.flaw.add(flaw);
        self
    }

    /// Keeps the groups that meet a condition.
    pub fn having(mut self, condition: Condition<'f>) -> Self {
        let AnyCondition { clause, flaw, .. } = condition.into_any();
        self.spec.having.push(clause);
        self.flaw.add(flaw);
        self
    }

    /// Orders the groups by one of their values, or one that is [`Descending`](crate::Descending). Calling it again
    /// breaks the ties, and what still ties comes in the order of the keys.
    pub fn order_by(mut self, key: impl SortKey<Path: PathIn<OwnedValue>>) -> Self {
        let (path, is_descending) = key.into_parts();
        let field = GivenPath::of(&path).into_field(&mut self.flaw);
        self.spec.order.push(SortField::new(field, is_descending));
        self
    }

    /// Turns the order of the groups round. Null stays last, as it does among entries.
    pub fn reverse(mut self) -> Self {
        self.spec.is_reversed = !self.spec.is_reversed;
        self
    }

    /// Leaves out the first `count` groups.
    pub fn offset(mut self, count: u64) -> Self {
        self.spec.offset = count;
        self
    }

    /// Keeps only the first `count` groups. A limit on the query applies to its entries.
    pub fn limit(mut self, count: u64) -> Self {
        self.spec.limit = Some(count);
        self
    }
}

impl<T> Default for Grouping<'_, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Clone for Grouping<'_, T> {
    fn clone(&self) -> Self {
        Self {
            spec: self.spec.clone(),
            key_forms: self.key_forms.clone(),
            value_forms: self.value_forms.clone(),
            flaw: self.flaw.clone(),
            ..*self
        }
    }
}

impl<T> fmt::Debug for Grouping<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.spec.aggregates.iter().map(|own| &own.name).collect();
        let mut grouping = f.debug_struct("Grouping");
        grouping
            .field("keys", &self.spec.keys.len())
            .field("aggregates", &names)
            .finish_non_exhaustive()
    }
}

impl<T> Clone for Aggregate<T> {
    fn clone(&self) -> Self {
        Self { input: self.input.clone(), flaw: self.flaw.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Aggregate<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.input {
            Input::Field(field) => write!(f, "{:?}({field})", self.function),
            Input::Closure(_) => write!(f, "{:?}(a closure)", self.function),
        }
    }
}
