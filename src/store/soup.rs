//! The handle of a soup.

use std::fmt;
use std::marker::PhantomData;

use crate::model::{Address, NameId, OwnedValue, Ref, SoupNumber, StoreTag};

/// A soup: a named collection of entries, each with an id that is never reused.
///
/// The handle is a small `Copy` value that is good in every snapshot and transaction of its store,
/// and follows the soup through a rename. A soup has no schema: `T` only says what this handle
/// writes and expects to read.
///
/// ```
/// use smolsoup::Store;
///
/// let store = Store::temporary()?;
/// let mut tx = store.write()?;
/// let scores = tx.soup::<u32>("scores")?;
/// tx.add(scores, &7)?;
/// tx.commit()?;
///
/// assert_eq!(store.read()?.load(scores.reference(1))?, Some(7));
/// # Ok::<(), smolsoup::Error>(())
/// ```
pub struct Soup<T = OwnedValue> {
    pub(crate) store: StoreTag,
    pub(crate) number: SoupNumber,
    name: NameId,
    entries: PhantomData<fn() -> T>,
}

impl<T> Soup<T> {
    pub(crate) fn new(store: StoreTag, number: SoupNumber, name: NameId) -> Self {
        Self { store, number, name, entries: PhantomData }
    }

    /// The name that the soup had when this handle was made.
    pub fn name(self) -> &'static str {
        self.name.text().unwrap_or_default()
    }

    /// A reference to the entry with this id, whether or not there is one.
    #[inline]
    pub fn reference(self, id: u64) -> Ref<T> {
        Ref::new(Address { store: self.store, soup: self.number, name: self.name, id })
    }

    /// The same soup, for entries of another type.
    pub fn cast<U>(self) -> Soup<U> {
        Soup::new(self.store, self.number, self.name)
    }

    /// The same soup, for any value.
    pub fn untyped(self) -> Soup {
        self.cast()
    }
}

impl<T> Clone for Soup<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Soup<T> {}

impl<T> PartialEq for Soup<T> {
    fn eq(&self, other: &Self) -> bool {
        (self.store, self.number) == (other.store, other.number)
    }
}

impl<T> Eq for Soup<T> {}

impl<T> std::hash::Hash for Soup<T> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.store, self.number).hash(state);
    }
}

impl<T> fmt::Debug for Soup<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Soup").field(&self.name()).finish()
    }
}
