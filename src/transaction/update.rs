//! Writes that go through a Rust value and back: `update`, and the checked writes.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Transaction;
use super::entries::write_root;
use crate::error::{Error, Result};
use crate::heap::{Arena, Merge, Scope, Serialized, Value, Word, has_more_keys, same};
use crate::model::{Address, Ref};
use crate::pages::Purpose;
use crate::store::Soup;

/// A value in a heap of its own, outside any page.
struct Encoded {
    arena: Arena,
    root: Word,
}

impl Encoded {
    fn value(&self) -> Value<'_> {
        self.arena.value(self.root.into())
    }
}

impl Transaction {
    /// Decodes an object, lets `change` alter it, and writes only what it altered.
    ///
    /// Fields that `T` does not know are kept, at any depth, so an older program does not erase
    /// what a newer one wrote. An array element keeps them for as long as it can be recognised: by
    /// being unchanged, by a field that sets it apart, or by its place. Where that would be a guess,
    /// the update is refused.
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
    /// [`Error::CannotChange`].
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
        let Address { soup, id, .. } = self.target(object)?;
        let catalog = self.view.catalog.clone();
        self.change((soup, id), Purpose::Change, |page, linker| {
            let stored = page.get(id)?.ok_or(Error::NoSuchObject(object.cast()))?;
            let scope = Scope { space: page.arena.space(), names: &catalog.names };
            let (mut value, known_keys) = scope.at(stored).decode_noting_keys::<T>()?;
            let before = encode(&value, linker)?;
            let result = change(&mut value);
            if result.is_err() {
                return Ok(result);
            }
            let after = encode(&value, linker)?;
            let versions = [before.value(), after.value()];
            let merged =
                page.arena.attempt(|arena| Merge::run(arena, stored, &known_keys, versions))?;
            if merged.added_a_key {
                // An alias that serde hid from us would now be a second copy of its field, or would
                // still feed one that was cleared.
                let scope = Scope { space: page.arena.space(), names: &catalog.names };
                let read_back: T = scope.at(merged.root.map_or(stored, Into::into)).decode()?;
                if merged.cleared_an_unstored_key
                    && has_more_keys(encode(&read_back, linker)?.value(), after.value())
                {
                    let cause = "a cleared field would come back, from its alias or its default";
                    return Err(Error::CannotChange {
                        entry: None,
                        path: String::new(),
                        cause: cause.into(),
                    });
                }
            }
            merged.root.map_or(Ok(()), |root| page.update(id, root))?;
            Ok(result)
        })?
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
        let links = super::WrittenLinks::default();
        let linker = links.linker(&self.view.catalog);
        let written = encode(value, &linker)?;
        let scope = Scope { space: written.arena.space(), names: &self.view.catalog.names };
        let read_back: T = (scope.at(written.root.into()).decode())
            .map_err(|error| Error::NoRoundTrip { cause: error.to_string() })?;
        let is_reflexive = PartialEq::eq(value, value);
        if read_back == *value
            || (!is_reflexive && same(written.value(), encode(&read_back, &linker)?.value()))
        {
            return Ok(());
        }
        let cause = "it reads back as another value; look for untagged variants that overlap, or skipped fields";
        Err(Error::NoRoundTrip { cause: cause.to_string() })
    }
}

fn encode(value: &impl Serialize, linker: &dyn crate::heap::Linker) -> Result<Encoded> {
    let mut arena = Arena::default();
    let root = write_root(&mut arena, linker, Serialized(value))?;
    Ok(Encoded { arena, root })
}
