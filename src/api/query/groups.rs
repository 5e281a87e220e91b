//! Distinct values, and totals by group.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::builder::Query;
use super::condition::{field_of, require_order};
use crate::api::View;
use crate::api::paths::{OwnForm, PathIn};
use crate::api::typed::reading_of;
use crate::error::{Error, Result};
use crate::heap::{Detached, Field, Reading};
use crate::model::{Duration, DurationForm, OwnedValue};
use crate::query::{Function, Totals, aggregate, bad_query, is_unread};
use crate::schema::Flaw;

/// Something to work out for each group of a query. It passes over null and missing values, and with a
/// `[*]` it takes every element.
pub struct Aggregate<T = OwnedValue> {
    function: Function,
    field: Field,
    own_form: Option<OwnForm>,
    flaw: Flaw,
    entries: PhantomData<fn() -> T>,
}

impl<T> Aggregate<T> {
    fn new(function: Function, path: impl PathIn<T>) -> Self {
        let mut flaw = Flaw::None;
        if let Function::Min | Function::Max = function {
            require_order(&mut flaw, &path);
        }
        let own_form = path.own_form().filter(|_| function != Function::Mean);
        Self { function, field: field_of(&mut flaw, path), own_form, flaw, entries: PhantomData }
    }

    /// The sum, which is 0 for no values. That of integers, decimals or durations is exact, up to 38 digits.
    /// Anything else there is an error, except a float.
    pub fn sum(field: impl PathIn<T>) -> Self {
        Self::new(Function::Sum, field)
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

/// The results of a query that have one value at some field.
#[derive(Clone, Debug, PartialEq)]
pub struct Group(Totals, Arc<Request>);

/// What the groups of one call are of.
#[derive(Debug, PartialEq)]
struct Request {
    by: Option<Asking>,
    aggregates: Vec<(Function, Asking)>,
}

#[derive(Debug, PartialEq)]
struct Asking {
    field: Field,
    /// Whether any text there has been compared as text, for want of a reading.
    is_unread: bool,
    own_form: Option<OwnForm>,
}

impl Asking {
    /// The value as the field's own type, if a codec has stored it and that is what is asked for.
    fn by_codec<V: DeserializeOwned>(&self, value: &OwnedValue) -> Option<V> {
        let own = (self.own_form?.0)(Detached::of(value).ok()?.value()).ok()?;
        own.value().decode().ok()
    }

    /// Refuses to give text as a type that would have compared it in another way.
    fn decode<V: DeserializeOwned>(&self, value: &OwnedValue) -> Result<V> {
        if let Some(own) = self.by_codec(value) {
            return Ok(own);
        } else if self.is_unread
            && value.as_str().is_some()
            && let Some(reading) = own_reading::<V>()
        {
            let field = &self.field;
            return Err(bad_query(format!(
                "`{field}` has been compared as text, and is asked for as another type; write `{field}{reading}`"
            )));
        }
        decoded(value)
    }
}

/// How the text of a type compares, unless that is as text.
fn own_reading<V: DeserializeOwned>() -> Option<Reading> {
    Some(reading_of::<V>()).filter(|reading| !matches!(reading, Reading::Plain | Reading::Text))
}

impl Group {
    /// That value. It is null for the entries that have none, so take an `Option` if there may be some.
    pub fn key<K: DeserializeOwned>(&self) -> Result<K> {
        match &self.1.by {
            Some(by) => by.decode(&self.0.key),
            None => decoded(&self.0.key),
        }
    }

    /// How many entries it has.
    pub fn count(&self) -> u64 {
        self.0.count
    }

    /// What the aggregate at this place in the list has come to.
    pub fn value<V: DeserializeOwned>(&self, place: usize) -> Result<V> {
        let lacking = || {
            bad_query(format!(
                "it has {} aggregates, and none at place {place}",
                self.0.values.len()
            ))
        };
        let value = self.0.values.get(place).ok_or_else(lacking)?;
        let (function, asking) = &self.1.aggregates[place];
        let decoded = match function {
            Function::Sum if let Some(own) = asking.by_codec(value) => Ok(own),
            Function::Sum => decoded(value).or_else(|error| as_other_duration(value).ok_or(error)),
            _ => asking.decode(value),
        };
        decoded.map_err(|mut error| {
            if let Error::Mismatch { cause, .. } = &mut error {
                let function = format!("{function:?}").to_lowercase();
                *cause = format!("{cause}, as the {function} of `{}`", asking.field);
            }
            error
        })
    }
}

/// A sum of durations as a type that stores them in another form. A sum of nothing has no form at all.
fn as_other_duration<V: DeserializeOwned>(sum: &OwnedValue) -> Option<V> {
    let duration = match sum {
        OwnedValue::Int(0) => Duration::default(),
        _ => Detached::of(sum).ok()?.value().as_duration()?.0,
    };
    let mut forms = [DurationForm::Dict, DurationForm::Pair, DurationForm::Text].into_iter();
    // Text without a unit is a sum of decimals.
    let is_decimal = sum.as_str().is_some_and(|text| !text.contains('P'));
    forms.find_map(|form| decoded(&duration.to_value(form)).ok()).filter(|_| !is_decimal)
}

fn decoded<V: DeserializeOwned>(value: &OwnedValue) -> Result<V> {
    Detached::of(value)?.value().decode()
}

impl<T> Query<'_, T, &View> {
    /// A group for each distinct value at `field`, in their order, with the entries that have none last. With a
    /// `[*]`, an entry is in the group of each of its values, and an aggregate of that same array takes only the
    /// elements that have the group's value. A limit applies to the entries.
    ///
    /// ```
    /// # use smolsoup::{Aggregate, value};
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let stock = tx.soup("stock")?;
    /// for (shelf, kilos) in [("top", 2), ("low", 10), ("top", 3)] {
    ///     tx.add(stock, &value!({"shelf": shelf, "kilos": kilos}))?;
    /// }
    /// let groups = tx.query(stock).group_by("shelf", [Aggregate::sum("kilos"), Aggregate::mean("kilos")])?;
    /// let top = &groups[1];
    /// assert_eq!((top.key()?, top.count(), top.value(0)?, top.value(1)?), ("top".to_string(), 2, 5, 2.5));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn group_by(
        &self,
        field: impl PathIn<T>,
        aggregates: impl IntoIterator<Item = Aggregate<T>>,
    ) -> Result<Vec<Group>> {
        let mut flaw = Flaw::None;
        let by = field_of(&mut flaw, &field);
        self.groups(Some((by, field.own_form())), flaw, aggregates)
    }

    /// All the results as one group, whose key is null.
    pub fn aggregate(&self, aggregates: impl IntoIterator<Item = Aggregate<T>>) -> Result<Group> {
        Ok(self.groups(None, Flaw::None, aggregates)?.pop().expect("there is one group"))
    }

    fn groups(
        &self,
        by: Option<(Field, Option<OwnForm>)>,
        flaw: Flaw,
        aggregates: impl IntoIterator<Item = Aggregate<T>>,
    ) -> Result<Vec<Group>> {
        let mut spec = self.spec.clone();
        let mut functions = Vec::new();
        let mut own_forms = Vec::new();
        spec.flaw.add(flaw);
        for Aggregate { function, field, own_form, flaw, .. } in aggregates {
            spec.flaw.add(flaw);
            functions.push((function, field));
            own_forms.push(own_form);
        }
        let state = self.view.state();
        let groups = aggregate(state, &spec, by.as_ref().map(|(by, _)| by), &functions)?;
        let asking = |(field, own_form)| {
            is_unread(state, &spec, &field).map(|is_unread| Asking { field, is_unread, own_form })
        };
        let aggregates = functions.into_iter().zip(own_forms);
        let aggregates = aggregates
            .map(|((function, field), own_form)| Ok((function, asking((field, own_form))?)));
        let asked = Arc::new(Request {
            by: by.map(asking).transpose()?,
            aggregates: aggregates.collect::<Result<_>>()?,
        });
        Ok(groups.into_iter().map(|totals| Group(totals, asked.clone())).collect())
    }

    /// `field`, read as a `V` compares if nothing else says how.
    fn read_as<V: DeserializeOwned>(&self, field: Field) -> Field {
        match (own_reading::<V>(), field) {
            (Some(reading), Field::Path(path))
                if is_unread(self.view.state(), &self.spec, &Field::Path(path.clone()))
                    .is_ok_and(|is| is) =>
            {
                Field::Path(path.read_as(reading))
            }
            (_, field) => field,
        }
    }

    /// The result of one aggregate, as a `V`.
    fn total<V: DeserializeOwned>(&self, mut aggregate: Aggregate<T>) -> Result<V> {
        aggregate.field = self.read_as::<V>(aggregate.field);
        self.aggregate([aggregate])?.value(0)
    }

    /// The distinct values at `field`, in order, without null.
    pub fn distinct<V: DeserializeOwned>(&self, field: impl PathIn<T>) -> Result<Vec<V>> {
        let mut flaw = Flaw::None;
        let by = self.read_as::<V>(field_of(&mut flaw, &field));
        self.groups(Some((by, field.own_form())), flaw, [])?
            .iter()
            .filter(|group| group.0.key != OwnedValue::Null)
            .map(Group::key)
            .collect()
    }

    /// The [sum](Aggregate::sum) of the values at `field`.
    pub fn sum<V: DeserializeOwned>(&self, field: impl PathIn<T>) -> Result<V> {
        self.total(Aggregate::sum(field))
    }

    /// The [mean](Aggregate::mean) of the values at `field`, if there are any.
    pub fn mean(&self, field: impl PathIn<T>) -> Result<Option<f64>> {
        self.aggregate([Aggregate::mean(field)])?.value(0)
    }

    /// The [least](Aggregate::min) value at `field`, if there is any.
    pub fn min<V: DeserializeOwned>(&self, field: impl PathIn<T>) -> Result<Option<V>> {
        self.total(Aggregate::min(field))
    }

    /// The [greatest](Aggregate::max) value at `field`, if there is any.
    pub fn max<V: DeserializeOwned>(&self, field: impl PathIn<T>) -> Result<Option<V>> {
        self.total(Aggregate::max(field))
    }
}

impl<T> Clone for Aggregate<T> {
    fn clone(&self) -> Self {
        Self { field: self.field.clone(), flaw: self.flaw.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Aggregate<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({})", self.function, self.field)
    }
}
