//! Looking up a key in one index.

use std::fmt;

use super::compile::write_operand;
use crate::error::{Error, Result};
use crate::heap::Fault;
use crate::index::key::{self, MISSING};
use crate::index::{Index, KeyRange, StoredIndex};
use crate::model::{Id, OwnedValue};
use crate::pages::Direction;
use crate::store::{Entry, Soup, View};

/// An index of a soup in one view, for looking up keys. [`Query`](super::Query) does ranges.
///
/// A key is a value, or for a compound index a tuple or an array of its first few parts. A folded
/// index folds it.
///
/// ```
/// use smolsoup::{Index, Store, value};
///
/// let store = Store::temporary()?;
/// let mut tx = store.write()?;
/// let people = tx.soup("people")?;
/// tx.add_index(people, Index::on("email").unique().folded())?;
/// tx.add_index(people, Index::on("boss"))?;
/// let ada = tx.add(people, &value!({"email": "ada@example.org"}))?;
/// let max = tx.add(people, &value!({"email": "max@example.org", "boss": ada}))?;
///
/// let found = tx.index(people, "email")?.get("Ada@Example.org")?;
/// assert_eq!(found.unwrap().reference(), ada);
/// let backlinks = tx.index(people, "boss")?.find(ada)?;
/// assert_eq!(backlinks[0].reference(), max);
/// # Ok::<(), smolsoup::Error>(())
/// ```
pub struct SoupIndex<'v, T = OwnedValue> {
    view: &'v View,
    soup: Soup<T>,
    index: &'v StoredIndex,
}

impl View {
    /// The index of a soup that has this name.
    ///
    /// # Errors
    /// [`Error::NoSuchIndex`], or [`Error::StaleIndex`].
    pub fn index<T>(&self, soup: Soup<T>, name: &str) -> Result<SoupIndex<'_, T>> {
        let soup = self.current(soup)?;
        Ok(SoupIndex { view: self, soup, index: self.usable_index(soup, name)? })
    }

    /// The bytes that the keys for `operand` start with. `None` if no entry can have such a key.
    #[inline]
    pub(super) fn index_key(
        &self,
        index: &StoredIndex,
        operand: &OwnedValue,
    ) -> Result<Option<Vec<u8>>> {
        let definition = &index.definition;
        let operands = if let OwnedValue::Array(parts) = operand {
            parts
        } else {
            std::slice::from_ref(operand)
        };
        if operands.is_empty()
            || operands.len() > if definition.is_words() { 1 } else { definition.parts().len() }
        {
            return Err(Error::BadKey {
                cause: "a key has a value for each of the index's first fields",
            });
        }
        let mut key = Vec::with_capacity(64);
        for (operand, part) in operands.iter().zip(definition.parts()) {
            let start = key.len();
            match write_operand(self, operand, definition.is_folded(), &mut key)? {
                true if part.is_descending => key::invert(&mut key[start..]),
                true => {}
                false if start == 0 || *operand != OwnedValue::Null => return Ok(None),
                false => key.push(MISSING),
            }
        }
        Ok(Some(key))
    }
}

impl<'v, T> SoupIndex<'v, T> {
    /// The entry with this key, or the first of them.
    #[inline]
    pub fn get(&self, key: impl Into<OwnedValue>) -> Result<Option<Entry<'v, T>>> {
        let Some(key) = self.view.index_key(self.index, &key.into())? else { return Ok(None) };
        self.view.first_holder(self.index.number, &key)?.map(|id| self.entry(id)).transpose()
    }

    /// Every entry with this key, once each, in the index's order. For an index on a reference,
    /// these are its backlinks.
    pub fn find(&self, key: impl Into<OwnedValue>) -> Result<Vec<Entry<'v, T>>> {
        let Some(key) = self.view.index_key(self.index, &key.into())? else {
            return Ok(Vec::new());
        };
        let find = || {
            let mut scan = self.view.scan(
                self.index.number,
                KeyRange::starting_with(&key),
                Direction::Forward,
            )?;
            let (mut entries, mut seen) = (Vec::new(), foldhash::HashSet::default());
            while let Some((_, id)) = scan.next_key()? {
                if !self.index.definition.has_many_keys() || seen.insert(id) {
                    entries.push(self.entry(id)?);
                }
            }
            Ok(entries)
        };
        find().map_err(|error| self.view.explain(error))
    }

    #[inline]
    fn entry(&self, id: Id) -> Result<Entry<'v, T>> {
        let entry = self.view.get(self.soup.reference(id))?;
        entry.ok_or_else(|| Error::from(Fault::Malformed).in_index(Some(&self.index.name)))
    }

    /// Its definition.
    pub fn definition(&self) -> &'v Index {
        &self.index.definition
    }

    /// How many keys it has.
    pub fn key_count(&self) -> Result<u64> {
        let scan = self.view.scan(self.index.number, KeyRange::default(), Direction::Forward);
        scan.and_then(|mut scan| scan.pass(u64::MAX)).map_err(|error| self.view.explain(error))
    }
}

impl<T> Clone for SoupIndex<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for SoupIndex<'_, T> {}

impl<T> fmt::Debug for SoupIndex<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SoupIndex").field(&self.soup).field(&self.index.name).finish()
    }
}
