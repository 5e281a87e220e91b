//! What ties a path to the entries and operands that it is used with. A path that is text fits any.

use serde::Serialize;

use crate::error::Result;
use crate::heap::{Detached, Field, Path, ToPath};
use crate::query::UNKNOWN_ORDER;
use crate::schema::Flaw;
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
    #[doc(hidden)]
    fn facts(&self) -> PathFacts {
        PathFacts::default()
    }
}

/// What a typed field knows beyond its path.
#[derive(Clone, Copy, Default)]
pub struct PathFacts {
    /// Whether its type says how it is read, so that an operand has nothing to add.
    pub(super) is_typed: bool,
    /// Whether a field on it has a default, and so may not be stored.
    pub(super) has_default: bool,
    /// Whether it leads to text in an order that only its type knows.
    pub(super) has_unknown_order: bool,
    /// `None` unless it leads to a field with `#[serde(with)]`.
    pub(super) own_form: Option<OwnForm>,
}

/// A path that a query has been given, without its types. So the code that takes it is compiled once.
pub(super) struct GivenPath {
    field: Field,
    flaw: Flaw,
    pub(super) facts: PathFacts,
}

impl GivenPath {
    #[inline]
    pub(super) fn of<T>(path: &impl PathIn<T>) -> Self {
        Self::new(path.to_field(), path.facts())
    }

    fn new(field: Result<Field>, facts: PathFacts) -> Self {
        let mut flaw = Flaw::None;
        let field = flaw.note(field, Field::Path(Path::new()));
        Self { field, flaw, facts }
    }

    /// The same path, for an order or a range.
    pub(super) fn ordered(mut self) -> Self {
        if self.facts.has_unknown_order {
            let cause = format!("at `{}` there is text {UNKNOWN_ORDER}", self.field);
            self.flaw.add(Flaw::UnlessDescribed { cause });
        }
        self
    }

    /// Gives its field, and adds what is wrong with it to `flaw`.
    pub(super) fn into_field(self, flaw: &mut Flaw) -> Field {
        if self.facts.has_default {
            flaw.add(Flaw::of_default(&self.field));
        }
        flaw.add(self.flaw);
        self.field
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
    /// How many of its steps have to lead somewhere before a write, if it lies in an option or a variant.
    #[doc(hidden)]
    fn required_steps(&self) -> Option<usize> {
        None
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
    #[inline]
    fn facts(&self) -> PathFacts {
        (**self).facts()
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
    fn required_steps(&self) -> Option<usize> {
        (**self).required_steps()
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
