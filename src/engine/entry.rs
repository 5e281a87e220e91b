//! An object that has been found.

use std::fmt;
use std::ops::Deref;

use serde::Deserialize;

use super::objects::Objects;
use crate::error::Result;
use crate::heap::{Field, Path, Repeats, Selector, Value};
use crate::model::{ObjectId, OwnedValue, Ref};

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

    #[inline]
    pub(crate) fn objects(&self) -> &'v Objects {
        self.objects
    }

    pub(crate) fn values_at(&self, path: &Path) -> Result<Vec<Value<'v>>> {
        path.check_each_steps()?;
        self.objects.described(self.reference.address.soup, path)?;
        let mut values = Vec::new();
        self.walk(path, Repeats::Kept, |value| {
            if !value.is_missing() {
                values.push(value);
            }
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

    #[inline]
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

/// The fields of an entry, for queries.
impl<'v, T> Entry<'v, T> {
    #[inline]
    pub(crate) fn subject(&self) -> Subject<'v> {
        let address = self.reference.address;
        Subject { value: self.value, time: Time::Stored(self.objects, (address.soup, address.id)) }
    }

    /// Shows `visit` each value that a path leads to, through references and arrays, until it says `true`. Says
    /// whether it did.
    #[inline]
    pub(crate) fn walk(
        &self,
        path: &Path,
        repeats: Repeats,
        mut visit: impl FnMut(Value<'v>) -> Result<bool>,
    ) -> Result<bool> {
        path.walk(self.value, repeats, &mut self.objects.detour(), &mut visit)
    }

    /// The same for a field.
    #[inline]
    pub(crate) fn any_at(
        &self,
        field: &Field,
        repeats: Repeats,
        mut visit: impl FnMut(Value<'v>) -> Result<bool>,
    ) -> Result<bool> {
        let (value, path) = self.subject().start_of(field)?;
        path.walk(value, repeats, &mut self.objects.detour(), &mut visit)
    }

    /// The first value at a field, or a missing one.
    #[inline]
    pub(crate) fn first_at(&self, field: &Field) -> Result<Value<'v>> {
        let mut found = Value::MISSING;
        self.any_at(field, Repeats::Dropped, |value| {
            found = value;
            Ok(true)
        })?;
        Ok(found)
    }
}

/// One version of an entry, as an index sees it.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'v> {
    pub(crate) value: Value<'v>,
    time: Time<'v>,
}

#[derive(Clone, Copy)]
enum Time<'v> {
    /// It is read only if a field asks for it.
    Stored(&'v Objects, ObjectId),
    Given(Value<'v>),
}

impl<'v> Subject<'v> {
    pub(crate) fn with_time(value: Value<'v>, time: Value<'v>) -> Self {
        Self { value, time: Time::Given(time) }
    }

    /// The value that a field is found in, and the path to it from there. So the entry's time is a value like any other.
    #[inline]
    pub(crate) fn start_of<'f>(&self, field: &'f Field) -> Result<(Value<'v>, &'f Path)> {
        static WHOLE: Path = Path::EMPTY;
        match (field, self.time) {
            (Field::Path(path), _) => Ok((self.value, path)),
            (Field::Modified, Time::Given(time)) => Ok((time, &WHOLE)),
            (Field::Modified, Time::Stored(objects, entry)) => {
                Ok((objects.time_of(entry)?, &WHOLE))
            }
        }
    }
}
