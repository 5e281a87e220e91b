//! An object that has been found.

use std::fmt;
use std::ops::Deref;

use serde::Deserialize;

use crate::error::Result;
use crate::heap::{Field, Value};
use crate::model::{OwnedValue, Ref};

/// An entry or a loose object, where it lies. It is a [`Value`] that knows its own reference.
///
/// Its bytes have passed their checksums, so reading inside it cannot fail.
///
/// ```
/// use smolsoup::{Store, value};
///
/// let store = Store::temporary()?;
/// let mut tx = store.write()?;
/// let people = tx.soup("people")?;
/// let ada = tx.add(people, &value!({"name": "Ada"}))?;
///
/// let entry = tx.entry(ada)?;
/// assert_eq!(entry.reference(), ada);
/// assert_eq!(entry.get("name").as_str(), Some("Ada"));
/// # Ok::<(), smolsoup::Error>(())
/// ```
pub struct Entry<'v, T = OwnedValue> {
    reference: Ref<T>,
    value: Value<'v>,
}

impl<'v, T> Entry<'v, T> {
    #[inline(always)]
    pub(super) fn new(reference: Ref<T>, value: Value<'v>) -> Self {
        Self { reference, value }
    }

    /// A reference to this object, which outlives the snapshot.
    #[inline]
    pub fn reference(&self) -> Ref<T> {
        self.reference
    }

    /// The object's id in its soup.
    #[inline]
    pub fn id(&self) -> u64 {
        self.reference.id()
    }

    /// The same object, expected to be of another type.
    #[inline]
    pub fn cast<U>(self) -> Entry<'v, U> {
        Entry { reference: self.reference.cast(), value: self.value }
    }

    /// The object's value.
    #[inline]
    pub fn value(&self) -> Value<'v> {
        self.value
    }

    /// Decodes the object as any type that fits. `&str` and `&[u8]` fields borrow from the file.
    ///
    /// # Errors
    /// [`Error::Mismatch`](crate::Error::Mismatch), with the entry, the path, and the types
    /// expected and found.
    #[inline]
    pub fn decode<U: Deserialize<'v>>(&self) -> Result<U> {
        self.value.decode().map_err(|error| error.in_object(self.reference.cast()))
    }

    /// Decodes the object as the type of its reference.
    ///
    /// # Errors
    /// As for [`decode`](Self::decode).
    #[inline]
    pub fn load(&self) -> Result<T>
    where
        T: Deserialize<'v>,
    {
        self.decode()
    }
}

impl<'v, T> Deref for Entry<'v, T> {
    type Target = Value<'v>;

    #[inline]
    fn deref(&self) -> &Value<'v> {
        &self.value
    }
}

impl<T> Clone for Entry<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Entry<'_, T> {}

impl<T> fmt::Debug for Entry<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Entry").field(&self.reference).field(&self.value).finish()
    }
}

/// An entry, as indexes and queries see it.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'v> {
    pub(crate) value: Value<'v>,
    /// Missing unless it is kept and wanted.
    pub(crate) modified: Value<'v>,
}

impl<'v> Subject<'v> {
    #[inline]
    pub(crate) fn get(&self, field: &Field) -> Value<'v> {
        match field {
            Field::Path(path) => self.value.get(path),
            Field::Modified => self.modified,
        }
    }
}
