//! Distinct values, and totals by group.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::builder::Query;
use super::condition::field_of;
use crate::api::View;
use crate::api::paths::PathIn;
use crate::error::{Error, Result};
use crate::heap::{Detached, Field};
use crate::model::OwnedValue;
use crate::query::{Function, Totals, aggregate, bad_query};
use crate::schema::Flaw;

/// Something to work out for each group of a query. It passes over null and missing values, and with a
/// `[*]` it takes every element.
pub struct Aggregate<T = OwnedValue> {
    function: Function,
    field: Field,
    flaw: Flaw,
    entries: PhantomData<fn() -> T>,
}

impl<T> Aggregate<T> {
    fn new(function: Function, path: impl PathIn<T>) -> Self {
        let mut flaw = Flaw::None;
        Self { function, field: field_of(&mut flaw, path), flaw, entries: PhantomData }
    }

    /// The sum, which is 0 for no values. That of integers or decimals is exact, up to 38 digits. Anything but
    /// a number there is an error.
    pub fn sum(field: impl PathIn<T>) -> Self {
        Self::new(Function::Sum, field)
    }

    /// The mean as a float, or null for no values.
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
pub struct Group(Totals, Arc<[(Function, Field)]>);

impl Group {
    /// That value. It is null for the entries that have none, so take an `Option` if there may be some.
    pub fn key<K: DeserializeOwned>(&self) -> Result<K> {
        decoded(&self.0.key)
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
        decoded(self.0.values.get(place).ok_or_else(lacking)?).map_err(|mut error| {
            if let (Error::Mismatch { cause, .. }, (function, field)) = (&mut error, &self.1[place])
            {
                *cause = format!(
                    "{cause}, as the {} of `{field}`",
                    format!("{function:?}").to_lowercase()
                );
            }
            error
        })
    }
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
        let by = field_of(&mut flaw, field);
        self.groups(Some(by), flaw, aggregates)
    }

    /// All the results as one group, whose key is null.
    pub fn aggregate(&self, aggregates: impl IntoIterator<Item = Aggregate<T>>) -> Result<Group> {
        Ok(self.groups(None, Flaw::None, aggregates)?.pop().expect("there is one group"))
    }

    fn groups(
        &self,
        by: Option<Field>,
        flaw: Flaw,
        aggregates: impl IntoIterator<Item = Aggregate<T>>,
    ) -> Result<Vec<Group>> {
        let (mut spec, mut functions) = (self.spec.clone(), Vec::new());
        spec.flaw.add(flaw);
        for Aggregate { function, field, flaw, .. } in aggregates {
            spec.flaw.add(flaw);
            functions.push((function, field));
        }
        let functions = Arc::<[_]>::from(functions);
        let groups = aggregate(self.view.state(), &spec, by.as_ref(), &functions)?;
        Ok(groups.into_iter().map(|totals| Group(totals, functions.clone())).collect())
    }

    /// The distinct values at `field`, in order, without null.
    pub fn distinct<V: DeserializeOwned>(&self, field: impl PathIn<T>) -> Result<Vec<V>> {
        self.group_by(field, [])?
            .iter()
            .filter(|group| group.0.key != OwnedValue::Null)
            .map(Group::key)
            .collect()
    }

    /// The [sum](Aggregate::sum) of the values at `field`.
    pub fn sum<V: DeserializeOwned>(&self, field: impl PathIn<T>) -> Result<V> {
        self.aggregate([Aggregate::sum(field)])?.value(0)
    }

    /// The [mean](Aggregate::mean) of the values at `field`, if there are any.
    pub fn mean(&self, field: impl PathIn<T>) -> Result<Option<f64>> {
        self.aggregate([Aggregate::mean(field)])?.value(0)
    }

    /// The [least](Aggregate::min) value at `field`, if there is any.
    pub fn min<V: DeserializeOwned>(&self, field: impl PathIn<T>) -> Result<Option<V>> {
        self.aggregate([Aggregate::min(field)])?.value(0)
    }

    /// The [greatest](Aggregate::max) value at `field`, if there is any.
    pub fn max<V: DeserializeOwned>(&self, field: impl PathIn<T>) -> Result<Option<V>> {
        self.aggregate([Aggregate::max(field)])?.value(0)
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
