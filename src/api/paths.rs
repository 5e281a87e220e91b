//! What ties a path to the entries and operands that it is used with. A path that is text fits any.

use serde::Serialize;

use crate::error::Result;
use crate::heap::{Detached, Field, Path, ToPath, Value};
use crate::schema::codec::Loading;

/// Turns a value as a field's codec stores it into what the field's type would write by itself.
#[derive(Clone, Copy, Debug)]
pub struct OwnForm(pub(crate) Loading<Detached>);

/// It only says how a result is given, so it makes no difference between two of those.
impl PartialEq for OwnForm {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// A path into the entries of a `Soup<T>`: text, a [`Path`], a [`Field`], or a [typed field](crate::Typed) of `T`.
#[diagnostic::on_unimplemented(
    message = "this is no path or field of `{T}`",
    label = "not a field of `{T}`"
)]
pub trait PathIn<T>: ToPath {
    /// Whether a field on it has a default, and so may not be stored.
    #[doc(hidden)]
    fn has_default(&self) -> bool {
        false
    }

    /// Whether its type says how it is read, so that an operand has nothing to add.
    #[doc(hidden)]
    fn is_typed(&self) -> bool {
        false
    }

    /// Whether it leads to text in an order that only its type knows.
    #[doc(hidden)]
    fn has_unknown_order(&self) -> bool {
        false
    }

    /// `None` unless it leads to a field with `#[serde(with)]`.
    #[doc(hidden)]
    fn own_form(&self) -> Option<OwnForm> {
        None
    }
}

/// A path whose values can be compared with a `V`, or set to one.
#[diagnostic::on_unimplemented(
    message = "this is no path or field of `{T}`",
    label = "not a field of `{T}`"
)]
pub trait Takes<T, V>: PathIn<T> {
    /// The value as the field would store it.
    #[doc(hidden)]
    fn encoded(value: &V) -> impl Serialize;
}

/// A path to an array whose elements can be compared with a `V`, or be one.
#[diagnostic::on_unimplemented(
    message = "this is no array in `{T}`",
    label = "not an array field of `{T}`"
)]
pub trait TakesElement<T, V>: PathIn<T> {}

/// A path that a write can take. A typed field is one unless it goes through a reference or `any()`.
#[diagnostic::on_unimplemented(
    message = "a write changes one value inside one object, and this is no path to one"
)]
pub trait LocalPath: ToPath {
    /// Refuses to write inside an option that is empty, or a variant that the entry does not have.
    #[doc(hidden)]
    fn check_holder<'v>(&self, _entry: impl FnOnce() -> Result<Value<'v>>) -> Result<()> {
        Ok(())
    }
}

macro_rules! fits_any {
    ($($path:ty),+) => {$(
        impl<T> PathIn<T> for $path {}

        impl<T, V: Serialize> Takes<T, V> for $path {
            #[inline]
            fn encoded(value: &V) -> impl Serialize {
                value
            }
        }

        impl<T, V> TakesElement<T, V> for $path {}

        impl LocalPath for $path {}
    )+};
}

fits_any!(str, String, Path, Field);

impl<T, P: PathIn<T> + ?Sized> PathIn<T> for &P {
    fn has_default(&self) -> bool {
        (**self).has_default()
    }

    fn is_typed(&self) -> bool {
        (**self).is_typed()
    }

    fn has_unknown_order(&self) -> bool {
        (**self).has_unknown_order()
    }

    fn own_form(&self) -> Option<OwnForm> {
        (**self).own_form()
    }
}

impl<T, V, P: Takes<T, V> + ?Sized> Takes<T, V> for &P {
    #[inline]
    fn encoded(value: &V) -> impl Serialize {
        P::encoded(value)
    }
}

impl<T, V, P: TakesElement<T, V> + ?Sized> TakesElement<T, V> for &P {}

impl<P: LocalPath + ?Sized> LocalPath for &P {
    #[inline]
    fn check_holder<'v>(&self, entry: impl FnOnce() -> Result<Value<'v>>) -> Result<()> {
        (**self).check_holder(entry)
    }
}

/// A path to order by, with the greatest value first.
///
/// ```
/// # use smolsoup::{Descending, value};
/// # let mut tx = smolsoup::Store::temporary()?.write()?;
/// # let people = tx.soup("people")?;
/// for (name, age) in [("Max", 29), ("Eve", 36), ("Ada", 36)] {
///     tx.add(people, &value!({"name": name, "age": age}))?;
/// }
/// assert_eq!(tx.query(people).order_by(Descending("age")).order_by("name").ids()?, [3, 2, 1]);
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descending<P>(pub P);

/// What [`Query::order_by`](crate::Query::order_by) takes: a path, or one that is [`Descending`].
pub trait SortKey {
    /// The type of the path.
    type Path;

    /// The path, and whether it descends.
    fn into_parts(self) -> (Self::Path, bool);
}

impl<P: ToPath> SortKey for P {
    type Path = P;

    fn into_parts(self) -> (P, bool) {
        (self, false)
    }
}

impl<P> SortKey for Descending<P> {
    type Path = P;

    fn into_parts(self) -> (P, bool) {
        (self.0, true)
    }
}
