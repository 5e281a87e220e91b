//! An object that has been found.

use std::fmt;
use std::ops::Deref;

use serde::Deserialize;

use super::objects::Objects;
use crate::error::Result;
use crate::heap::{Field, Path, Selector, Value};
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
    objects: &'v Objects,
    reference: Ref<T>,
    value: Value<'v>,
}

impl<'v, T> Entry<'v, T> {
    #[inline(always)]
    pub(super) fn new(objects: &'v Objects, reference: Ref<T>, value: Value<'v>) -> Self {
        Self { objects, reference, value }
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
        Entry { objects: self.objects, reference: self.reference.cast(), value: self.value }
    }

    /// Looks inside the object. A key, an index or a [`Path`](crate::Path) gives a [`Value`], as
    /// [`Value::get`] does. A [typed field](crate::Typed) gives a result with its own type.
    #[inline(always)]
    pub fn get<S: Select<T>>(self, selector: S) -> S::Output<'v> {
        selector.select_in(self)
    }

    #[inline(always)]
    pub(crate) fn objects(&self) -> &'v Objects {
        self.objects
    }

    pub(crate) fn values_at(&self, path: &Path) -> Result<Vec<Value<'v>>> {
        path.check_each_steps()?;
        self.objects.described(self.reference.address.soup, path)?;
        let mut values = Vec::new();
        self.objects.any_at(self.value, path, |value| {
            values.extend((!value.is_missing()).then_some(value));
            Ok(false)
        })?;
        Ok(values)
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
        self.require_current_type()?;
        self.decode()
    }

    #[inline(always)]
    pub(crate) fn require_current_type(&self) -> Result<()> {
        self.objects.require_current_type::<T>(self.reference.address.soup)
    }
}

/// What [`Entry::get`] takes.
#[diagnostic::on_unimplemented(message = "`{Self}` is no key, index, path or field of `{T}`")]
pub trait Select<T> {
    /// What it finds.
    type Output<'v>;

    /// Looks inside `entry`.
    fn select_in<'v>(self, entry: Entry<'v, T>) -> Self::Output<'v>;
}

impl<T, S: Selector> Select<T> for S {
    type Output<'v> = Value<'v>;

    #[inline(always)]
    fn select_in<'v>(self, entry: Entry<'v, T>) -> Value<'v> {
        entry.value.get(self)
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
    /// Shows `visit` each value at a field until it says `true`, and says whether it did.
    #[inline]
    pub(crate) fn any_at(
        &self,
        objects: &'v Objects,
        field: &Field,
        mut visit: impl FnMut(Value<'v>) -> Result<bool>,
    ) -> Result<bool> {
        match field {
            Field::Path(path) => objects.any_at(self.value, path, visit),
            Field::Modified => visit(self.modified),
        }
    }

    /// The value at a field that has no `[*]`.
    #[inline]
    pub(crate) fn get(&self, objects: &'v Objects, field: &Field) -> Result<Value<'v>> {
        let mut found = Value::MISSING;
        self.any_at(objects, field, |value| {
            found = value;
            Ok(true)
        })?;
        Ok(found)
    }
}
