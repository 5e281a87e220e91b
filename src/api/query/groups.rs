//! Distinct values, and aggregates by group.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::builder::Query;
use super::grouping::{Aggregate, Grouping};
use crate::api::View;
use crate::api::paths::{OwnForm, PathIn};
use crate::api::typed::reading_of;
use crate::engine::Entry;
use crate::error::{Error, Result};
use crate::heap::{Detached, Field, Path, Reading};
use crate::model::{Duration, DurationForm, OwnedValue};
use crate::query::{
    Function, Input, KeySpec, Spec, Totals, aggregate, bad_query, extreme_by_index, is_unread,
};

/// The results of a query that have one key.
#[derive(Clone, Debug, PartialEq)]
pub struct Group(Totals, Arc<Request>);

/// What the groups of one call are of.
#[derive(Debug, PartialEq)]
struct Request {
    keys: Vec<Asking>,
    aggregates: Vec<(String, Function, Asking)>,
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
    /// That key, which is a tuple if it has several parts. A part is null for the entries that have no value there, so
    /// take an `Option` if there may be some.
    pub fn key<K: DeserializeOwned>(&self) -> Result<K> {
        match (&self.1.keys[..], &self.0.key) {
            ([only], key) => only.decode(key),
            (parts, OwnedValue::Array(stored)) => {
                let own = |(part, value): (&Asking, &OwnedValue)| {
                    part.by_codec(value).unwrap_or_else(|| value.clone())
                };
                let by_codecs = decoded(&parts.iter().zip(stored).map(own).collect());
                by_codecs.or_else(|_| decoded(&self.0.key))
            }
            (_, key) => decoded(key),
        }
    }

    /// What the aggregate with this [name](Grouping::with) has come to.
    pub fn get<V: DeserializeOwned>(&self, name: &str) -> Result<V> {
        let place = self.1.aggregates.iter().position(|(own, ..)| own == name);
        self.value(
            place
                .ok_or_else(|| bad_query(format!("it has no aggregate with the name {name:?}")))?,
        )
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
        let (_, function, asking) = &self.1.aggregates[place];
        let decoded = match function {
            Function::Sum if let Some(own) = asking.by_codec(value) => Ok(own),
            Function::Sum => decoded(value).or_else(|error| {
                as_other_duration(value).or_else(|| as_number(value)).ok_or(error)
            }),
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

/// A sum of decimals, which is text, as a type that takes a number.
fn as_number<V: DeserializeOwned>(sum: &OwnedValue) -> Option<V> {
    Detached::of_json(sum.as_str()?).ok()?.value().decode().ok()
}

fn decoded<V: DeserializeOwned>(value: &OwnedValue) -> Result<V> {
    Detached::of(value)?.value().decode()
}

fn with_all<'f, T>(
    grouping: Grouping<'f, T>,
    aggregates: impl IntoIterator<Item = Aggregate<T>>,
) -> Grouping<'f, T> {
    aggregates.into_iter().fold(grouping, |grouping, aggregate| grouping.with("", aggregate))
}

/// # Groups and aggregates
impl<'f, T> Query<'f, T, &View> {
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
        self.groups(&with_all(Grouping::new().by(field), aggregates))
    }

    /// All the results as one group, whose key is null.
    pub fn aggregate(&self, aggregates: impl IntoIterator<Item = Aggregate<T>>) -> Result<Group> {
        Ok(self.groups(&with_all(Grouping::new(), aggregates))?.pop().expect("there is one group"))
    }

    /// The groups that a [`Grouping`] asks for: by several keys, by a part of a time or by a closure, and with
    /// conditions, an order and a limit of their own.
    pub fn groups(&self, grouping: &Grouping<'_, T>) -> Result<Vec<Group>> {
        let mut groups = Vec::new();
        self.visit_groups(grouping, &mut |group| {
            groups.push(group);
            Ok(())
        })?;
        Ok(groups)
    }

    /// Shows `visit` each of those [groups](Self::groups), and stops at its first error.
    ///
    /// It keeps no list of them, and so stays within the query's [budget](Self::memory_budget) however many there are.
    pub fn for_each_group<E: From<Error>>(
        &self,
        grouping: &Grouping<'_, T>,
        mut visit: impl FnMut(Group) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut own_error = None;
        let visited = self.visit_groups(grouping, &mut |group| {
            visit(group).map_err(|error| {
                own_error = Some(error);
                bad_query("the program has stopped it")
            })
        });
        own_error.map_or_else(|| Ok(visited?), Err)
    }

    fn visit_groups(
        &self,
        grouping: &Grouping<'_, T>,
        visit: &mut dyn FnMut(Group) -> Result<()>,
    ) -> Result<()> {
        let spec = self.spec_for(grouping);
        let request = self.request(&spec, grouping)?;
        let visit = &mut |totals| visit(Group(totals, request.clone()));
        aggregate(self.view.state(), &spec, &grouping.spec, visit)
    }

    fn spec_for(&self, grouping: &Grouping<'_, T>) -> Spec<'f> {
        let mut spec = self.spec.clone();
        spec.flaw.add(grouping.flaw.clone());
        spec
    }

    fn request(&self, spec: &Spec<'_>, grouping: &Grouping<'_, T>) -> Result<Arc<Request>> {
        let asking = |field: Option<&Field>, own_form| -> Result<Asking> {
            let is_unread =
                field.map(|field| is_unread(self.view.state(), spec, field)).transpose()?;
            let field = field.cloned().unwrap_or(Field::Path(Path::new()));
            Ok(Asking { field, is_unread: is_unread == Some(true), own_form })
        };
        let mut request = Request { keys: Vec::new(), aggregates: Vec::new() };
        for (key, &own_form) in grouping.spec.keys.iter().zip(&grouping.key_forms) {
            let field = if let KeySpec::Field(field) = key { Some(field) } else { None };
            request.keys.push(asking(field, own_form)?);
        }
        for (own, &own_form) in grouping.spec.aggregates.iter().zip(&grouping.value_forms) {
            let field = if let Input::Field(field) = &own.input { Some(field) } else { None };
            request.aggregates.push((own.name.clone(), own.function, asking(field, own_form)?));
        }
        Ok(Arc::new(request))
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
        let Input::Field(field) = &mut aggregate.input else {
            return self.aggregate([aggregate])?.value(0);
        };
        *field = self.read_as::<V>(field.clone());
        let field = field.clone();
        let function = aggregate.function;
        let grouping = with_all(Grouping::new(), [aggregate]);
        let spec = self.spec_for(&grouping);
        let Some(extreme) = extreme_by_index(self.view.state(), &spec, function, &field)? else {
            return self.groups(&grouping)?[0].value(0);
        };
        let totals = Totals { key: OwnedValue::Null, count: 0, values: vec![extreme] };
        Group(totals, self.request(&spec, &grouping)?).value(0)
    }

    /// The distinct values at `field`, in order, without null.
    pub fn distinct<V: DeserializeOwned>(&self, field: impl PathIn<T>) -> Result<Vec<V>> {
        let mut grouping = Grouping::new().by(field);
        if let [KeySpec::Field(field)] = &mut grouping.spec.keys[..] {
            *field = self.read_as::<V>(field.clone());
        }
        let groups = self.groups(&grouping)?;
        groups.iter().filter(|group| group.0.key != OwnedValue::Null).map(Group::key).collect()
    }

    /// The [sum](Aggregate::sum_with) of what a closure makes of each result.
    ///
    /// ```
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let lines = tx.soup::<(u32, f64)>("lines")?;
    /// tx.add(lines, &(2, 0.25))?;
    /// tx.add(lines, &(1, 0.2))?;
    /// let total: f64 = tx.query(lines).sum_with(|line| line.load().map(|(count, price)| f64::from(count) * price))?;
    /// assert_eq!(total, 0.7);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn sum_with<N: Serialize + DeserializeOwned>(
        &self,
        compute: impl Fn(Entry<'_, T>) -> Result<N> + Send + Sync + 'static,
    ) -> Result<N> {
        self.total(Aggregate::sum_with(compute))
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
