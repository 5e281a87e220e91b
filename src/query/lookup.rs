//! Looking up a key in one index.

use std::fmt;

use serde::Serialize;

use super::operand::{Operand, write_key};
use super::state::State;
use crate::engine::{Entry, Soup};
use crate::error::{Error, Result};
use crate::heap::Fault;
use crate::index::KeyRange;
use crate::index::key::{self, MISSING};
use crate::index::words::Sought;
use crate::model::{Id, OwnedValue};
use crate::pages::Direction;
use crate::schema::{Collation, Index, StoredIndex};

/// An index of a soup in one view, for looking up keys. [`Query`](crate::Query) does ranges.
///
/// A key is anything that serde can write. For a compound index it is a tuple of the first few
/// parts, so an array that is the first part goes inside one: `(hash,)`. The index's own rules for
/// case and accents apply.
///
/// ```
/// use smolsoup::{Index, Store, value};
///
/// let store = Store::temporary()?;
/// let mut tx = store.write()?;
/// let people = tx.soup("people")?;
/// tx.add_index(people, Index::on("email").unique().caseless())?;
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
    state: &'v State,
    soup: Soup<T>,
    index: &'v StoredIndex,
    /// Whether its path meets a reference in some entry, so that its keys do not tell all.
    meets_references: bool,
}

/// The bytes that the keys for `value` start with.
#[inline]
pub(super) fn index_key(
    state: &State,
    index: &StoredIndex,
    value: &OwnedValue,
    collation: Collation,
) -> Result<Vec<u8>> {
    let parts = index.definition.key_parts();
    let values = match value {
        OwnedValue::Array(values) if parts.len() > 1 => values,
        value => std::slice::from_ref(value),
    };
    if !(1..=parts.len()).contains(&values.len()) {
        return Err(Error::BadKey {
            cause: "a key has a value for each of the index's first fields",
        });
    }
    let mut key = Vec::with_capacity(64);
    for (value, part) in values.iter().zip(parts) {
        let start = key.len();
        match write_key(state, value, (&part.keyed, collation), &mut key)? {
            true if part.is_descending => key::invert(&mut key[start..]),
            true => {}
            false if start > 0 => key.push(MISSING),
            false => {
                let cause = "null is no key; a query's `eq` finds the entries whose field is null";
                return Err(Error::BadKey { cause });
            }
        }
    }
    Ok(key)
}

impl<'v, T> SoupIndex<'v, T> {
    pub(crate) fn new(state: &'v State, soup: Soup<T>, name: &str) -> Result<Self> {
        let soup = state.current(soup)?;
        let index = state.stored_index(soup, name)?;
        Ok(Self { state, soup, index, meets_references: state.meets_references(index)? })
    }

    /// The entry with this key, or the first of them.
    ///
    /// # Errors
    /// [`Error::BadKey`] for null, for too many parts, or for anything but one word in an index of words.
    #[inline]
    pub fn get(&self, key: impl Serialize) -> Result<Option<Entry<'v, T>>> {
        for form in Operand::of(&key)?.forms() {
            let key = self.key_of(form)?;
            let holder = if self.index.has_duplicates
                || (self.index.is_stale && self.definition().is_unique())
            {
                let exact = index_key(self.state, self.index, form, Collation::Exact)?;
                self.state
                    .indexes()
                    .closest_holders((self.state, self.soup.number()), self.index, &key, &[&exact])?
                    .first()
                    .copied()
            } else if self.is_whole_key(form) {
                self.state.indexes().holder_of_key(self.state, self.index, &key)?
            } else {
                self.state.indexes().first_holder(self.state, self.index, &key)?
            };
            if let Some(id) = holder {
                return self.entry(id).map(Some);
            }
        }
        Ok(None)
    }

    /// Every entry with this key, once each, in the index's order. For an index on a reference,
    /// these are its backlinks.
    ///
    /// # Errors
    /// As for [`get`](Self::get).
    pub fn find(&self, key: impl Serialize) -> Result<Vec<Entry<'v, T>>> {
        let mut ids = Vec::new();
        for form in Operand::of(&key)?.forms() {
            ids.extend(self.state.indexes().holders(
                self.state,
                self.index,
                &self.key_of(form)?,
            )?);
        }
        ids.into_iter().map(|id| self.entry(id)).collect()
    }

    /// Puts the ids of the first `most` entries with this key in `ids`, and reads none of the entries.
    ///
    /// # Errors
    /// As for [`get`](Self::get).
    pub fn find_ids(&self, key: &OwnedValue, most: usize, ids: &mut Vec<u64>) -> Result<()> {
        ids.clear();
        let bytes = self.key_of(key)?;
        let indexes = self.state.indexes();
        let is_unique =
            self.definition().is_unique() && !self.index.has_duplicates && !self.index.is_stale;
        if is_unique && self.is_whole_key(key) {
            ids.extend(indexes.holder_of_key(self.state, self.index, &bytes)?);
        } else if self.definition().has_many_keys() {
            *ids = indexes.holders(self.state, self.index, &bytes)?;
        } else {
            let range = KeyRange::starting_with(&bytes);
            self.state.scan(self.index, &range, Direction::Forward)?.add_ids(most, ids)?;
        }
        ids.truncate(most);
        Ok(())
    }

    /// Whether it has a value for each part of the index.
    #[inline]
    fn is_whole_key(&self, key: &OwnedValue) -> bool {
        let parts = self.definition().key_parts().len();
        parts == 1 || matches!(key, OwnedValue::Array(values) if values.len() == parts)
    }

    #[inline]
    fn key_of(&self, value: &OwnedValue) -> Result<Vec<u8>> {
        if self.meets_references {
            let cause =
                "its path meets a reference, so it does not have every value; a query finds them";
            return Err(Error::BadIndex { name: self.index.name.clone(), cause });
        }
        let is_one_word = |text| matches!(Sought::all_in(text, true)[..], [Sought::Term(ref term)] if *term == Collation::Folded.apply(text));
        if self.definition().is_words()
            && !matches!(value, OwnedValue::String(text) if is_one_word(text))
        {
            return Err(Error::BadKey {
                cause: "it is not one word; a query's `words` finds any text",
            });
        }
        index_key(self.state, self.index, value, self.definition().collation())
    }

    #[inline]
    fn entry(&self, id: Id) -> Result<Entry<'v, T>> {
        let entry = self.state.get(self.soup.reference(id))?;
        entry.ok_or_else(|| Error::from(Fault::Malformed).in_index(Some(&self.index.name)))
    }

    /// Its definition.
    pub fn definition(&self) -> &'v Index {
        &self.index.definition
    }

    /// How many keys it has, not counting the entries whose first field is null or missing.
    pub fn key_count(&self) -> Result<u64> {
        self.state.scan(self.index, &KeyRange::of_values(), Direction::Forward)?.pass(u64::MAX)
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
