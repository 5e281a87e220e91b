//! Writes that go through a Rust value and back: `update`, and the checked writes.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Transaction;
use crate::api::Query;
use crate::engine::{AtPath, Soup, Update};
use crate::error::{Error, Result};
use crate::heap::{
    Detached, Merging, Observe, PathEdit, Rewind, Serialized, SpareArenas, Value, Written,
    only_changed_scalar,
};
use crate::model::Ref;

/// What the program's type has made of an object. With this, the rest of an update need not be generic.
struct Updated<'u> {
    before: Written,
    after: Written,
    round_trip: &'u dyn Fn(&Transaction, Value<'_>) -> Result<Written>,
    observe: Observe<'u>,
}

/// # Changing an object as a struct
impl Transaction {
    /// Decodes an object, lets `change` alter it, and stores the result.
    ///
    /// Afterwards the object loads as what `change` left, and every field that `T` writes is stored
    /// under that name. A value that was not touched keeps its stored spelling.
    ///
    /// Stored data that `T` does not know stays, so an older program does not erase what a newer one
    /// wrote. Such data stays with its key, with its element's `#[soup(key)]`, or with an element that
    /// is unchanged and unique. Any other change that would put it at risk is refused. If `T` reads and
    /// writes the whole object, no change is refused.
    ///
    /// ```
    /// # use smolsoup::value;
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Person { age: u32 }
    ///
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// # let people = tx.soup("people")?;
    /// let ada = tx.add(people, &value!({"name": "Ada", "age": 36}))?;
    /// tx.update(ada.cast(), |person: &mut Person| person.age += 1)?;
    /// assert_eq!(tx.entry(ada)?.to_json()?, r#"{"name":"Ada","age":37}"#);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NoSuchObject`], [`Error::Mismatch`] if the object is not a `T`, or
    /// [`Error::CannotChange`] if unknown data is at risk, if `T` reads a stored field that it does not
    /// write, or if `T` would not read back what it wrote.
    pub fn update<T, R>(&mut self, object: Ref<T>, change: impl FnOnce(&mut T) -> R) -> Result<R>
    where
        T: Serialize + DeserializeOwned,
    {
        self.try_update(object, |value| Ok(change(value)))
    }

    /// Like [`update`](Self::update), but writes nothing if `change` fails.
    pub fn try_update<T, R, E>(
        &mut self,
        object: Ref<T>,
        change: impl FnOnce(&mut T) -> Result<R, E>,
    ) -> Result<R, E>
    where
        T: Serialize + DeserializeOwned,
        E: From<Error>,
    {
        self.update_in(object, change, &SpareArenas::default())
    }

    fn update_in<T, R, E>(
        &mut self,
        object: Ref<T>,
        change: impl FnOnce(&mut T) -> Result<R, E>,
        spares: &SpareArenas,
    ) -> Result<R, E>
    where
        T: Serialize + DeserializeOwned,
        E: From<Error>,
    {
        let mut value = self.entry(object)?.load()?;
        let before = self.written(Serialized(&value), spares)?;
        let result = change(&mut value)?;
        let after = self.written(Serialized(&value), spares)?;
        drop(value);

        let update = Updated {
            before,
            after,
            round_trip: &|tx, value| tx.written(Serialized(&value.decode::<T>()?), spares),
            observe: &|value, observer| value.decode_observed::<T>(Some(observer)).map(drop),
        };
        self.store_update(object.cast(), update)?;
        Ok(result)
    }

    fn written(&self, value: Serialized<'_>, spares: &SpareArenas) -> Result<Written> {
        let catalog = self.state().catalog();
        Written::of(value, catalog.names(), catalog, spares)
    }

    fn store_update(&mut self, object: Ref, update: Updated<'_>) -> Result<()> {
        let Updated { before, after, round_trip, observe } = update;
        let target = self.state().target(object)?;
        let catalog = self.state().catalog();
        let entry = self.entry(object)?;
        let element_keys = || {
            let mut found = Vec::new();
            if let Some(own) =
                catalog.description(target.0).filter(|own| own.declared().has_element_keys)
            {
                own.root().keyed_arrays(entry.value(), 0, &mut found);
            }
            found
        };
        let merging = Merging {
            stored: entry.value(),
            before: &before,
            round_trip: &|value| round_trip(self, value),
            observe,
            element_keys: &element_keys,
        };
        let merged = merging.merged(&after).map_err(|error| error.in_object(entry.reference()))?;
        let merged = merged.as_ref().map_or(after.value(), Detached::value);
        // Told the path, indexes and checks look at nothing else.
        match only_changed_scalar(entry.value(), merged) {
            Some((path, value)) => {
                self.writing().write(target, AtPath(&path, PathEdit::Set(Serialized(&value))))?
            }
            None => self.writing().write(target, Update(merged))?,
        };
        Ok(())
    }

    /// [Updates](Self::update) each result of a query once, all or none, and says how many there were.
    pub fn update_where<T>(
        &mut self,
        query: &Query<'_, T>,
        mut change: impl FnMut(&mut T),
    ) -> Result<u64>
    where
        T: Serialize + DeserializeOwned,
    {
        let results = query.run(self).references()?;
        let spares = &SpareArenas::default();
        let mut change = |value: &mut T| -> Result<()> {
            change(value);
            Ok(())
        };
        self.atomically(|tx| {
            results.iter().try_for_each(|&entry| tx.update_in(entry, &mut change, spares))
        })?;
        Ok(results.len() as u64)
    }

    /// Like [`add`](Self::add), but first makes sure that the value would be read back equal.
    ///
    /// Serde itself loses a few things, whatever the format: see `docs/modelling.md`. This catches them.
    ///
    /// ```
    /// #[derive(serde::Serialize, serde::Deserialize, PartialEq)]
    /// #[serde(untagged)]
    /// enum Amount { Cents(u32), Euros(u32) }
    ///
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// let amounts = tx.soup("amounts")?;
    /// assert!(tx.add_checked(amounts, &Amount::Cents(5)).is_ok());
    /// assert!(tx.add_checked(amounts, &Amount::Euros(5)).is_err());
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NoRoundTrip`].
    pub fn add_checked<T>(&mut self, soup: Soup<T>, value: &T) -> Result<Ref<T>>
    where
        T: Serialize + DeserializeOwned + PartialEq,
    {
        self.check_round_trip(value)?;
        self.add(soup, value)
    }

    /// Like [`replace`](Self::replace), with the check of [`add_checked`](Self::add_checked).
    pub fn replace_checked<T>(&mut self, object: Ref<T>, value: &T) -> Result<()>
    where
        T: Serialize + DeserializeOwned + PartialEq,
    {
        self.check_round_trip(value)?;
        self.replace(object, value)
    }

    /// The check of [`add_checked`](Self::add_checked) alone, to go before any other write.
    ///
    /// A value that is not equal to itself, because it holds a NaN, passes if what is read back
    /// would be stored the same.
    pub fn check_round_trip<T>(&self, value: &T) -> Result<()>
    where
        T: Serialize + DeserializeOwned + PartialEq,
    {
        let spares = &SpareArenas::default();
        let write = |value: &T| self.written(Serialized(value), spares);
        let written = write(value)?;
        let read_back: T = (Detached::of(value)?.value().decode())
            .map_err(|error| Error::NoRoundTrip { cause: error.to_string() })?;
        let is_reflexive = PartialEq::eq(value, value);
        if read_back == *value || (!is_reflexive && written.is_like(&write(&read_back)?)) {
            return Ok(());
        }
        let cause = "it reads back as another value; look for untagged variants that overlap, or skipped fields";
        Err(Error::NoRoundTrip { cause: cause.to_string() })
    }
}
