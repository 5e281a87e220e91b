//! Writes that go through a Rust value and back: `update`, and the checked writes.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Transaction;
use crate::api::Query;
use crate::engine::Soup;
use crate::error::{Error, Result};
use crate::heap::{Detached, Update, Value, Written};
use crate::model::Ref;

impl Transaction {
    /// Decodes an object, lets `change` alter it, and stores the result.
    ///
    /// Afterwards the object loads as what `change` left, and every field that `T` writes is stored
    /// under that name. Whatever `T` does not read or does not write is still there, so an older
    /// program does not erase what a newer one wrote. An untouched value keeps its stored spelling.
    ///
    /// An array element that holds such unknown data can be kept, moved or removed, as long as it is
    /// unchanged and can be told from the others. Any change that would put the data at risk is
    /// refused. If `T` knows the whole object, none is.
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
    /// [`Error::CannotChange`] if unknown data is at risk, or `T` would not read back what it wrote.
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
        let (target, catalog) = (self.state().target(object)?, self.state().catalog().clone());
        let mut value = self.entry(object)?.load()?;
        let before = Written::of(&value, &catalog)?;
        let result = change(&mut value)?;
        let after = Written::of(&value, &catalog)?;
        drop(value);

        let round_trip = &|stored: Value<'_>| Written::of(&stored.decode::<T>()?, &catalog);
        let element_keys = &|stored: Value<'_>| {
            let (description, mut found) = (
                catalog.description(target.0).filter(|own| own.declared().has_element_keys),
                Vec::new(),
            );
            description.inspect(|own| own.root().keyed_arrays(stored, 0, &mut found));
            found
        };
        let update = Update {
            before: &before,
            after: &after,
            round_trip,
            element_keys,
            names: catalog.names(),
        };
        self.writing().write(target, update)?;
        Ok(result)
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
        self.atomically(|tx| results.iter().try_for_each(|&entry| tx.update(entry, &mut change)))?;
        Ok(results.len() as u64)
    }

    /// Like [`add`](Self::add), but first makes sure that the value would be read back equal.
    ///
    /// Serde itself loses a few things, whatever the format: see the guide. This catches them.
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
        let written = Written::of(value, self.state().catalog())?;
        let read_back: T = (Detached::of(value)?.value().decode())
            .map_err(|error| Error::NoRoundTrip { cause: error.to_string() })?;
        let is_reflexive = PartialEq::eq(value, value);
        if read_back == *value
            || (!is_reflexive && written.is_like(&Written::of(&read_back, self.state().catalog())?))
        {
            return Ok(());
        }
        let cause = "it reads back as another value; look for untagged variants that overlap, or skipped fields";
        Err(Error::NoRoundTrip { cause: cause.to_string() })
    }
}
