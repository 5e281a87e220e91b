//! Going on from a typed field: to the fields of a struct, the elements of an array and the values of a map.

use std::any::TypeId;
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::marker::PhantomData;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::any_field::{FieldDeclaration, FieldPlace, Placing};
use super::field::Typed;
use super::foreign::known_or_traced;
use super::form::{Flattened, ForeignCollection, LacksDeriveObject, Lent, Operand, Owned, Plain};
use super::route::{Many, Route};
use crate::heap::{Scalar, Step, with_scalar};
use crate::model::{Ref, Weak};
use crate::schema::kind::Member;

/// A type that derives [`Object`](crate::Object), a tuple, or an option, a box or a reference around one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no typed fields",
    note = "add `#[derive(smolsoup::Object)]` to it"
)]
pub trait HasFields: 'static {
    /// Its fields, with a method for each.
    type Fields<Root: 'static, R: Route>: Send + Sync + 'static;

    #[doc(hidden)]
    fn fields_at<Root: 'static, R: Route>(place: FieldPlace) -> Self::Fields<Root, R>;
}

macro_rules! has_fields {
    ($($wrapper:ident: $route:ty, $place:ident => $inside:expr;)+) => {$(
        impl<T: HasFields> HasFields for $wrapper<T> {
            type Fields<Root: 'static, R: Route> = T::Fields<Root, $route>;

            fn fields_at<Root: 'static, R: Route>($place: FieldPlace) -> Self::Fields<Root, R> {
                T::fields_at::<Root, $route>($inside)
            }
        }
    )+};
}

has_fields! {
    Option: R::Optional, place => place.then(&[]);
    Box: R, place => place;
    Rc: R, place => place;
    Arc: R, place => place;
    Ref: R::Linked, place => place.target();
    Weak: R::Linked, place => place.target();
}

impl<Root: 'static, T: HasFields, R: Route, F: Plain> Typed<Root, T, R, F> {
    /// Its own fields. Their methods can be called on it directly, unless one has a name such as `range` or `eq`.
    #[inline]
    pub fn fields(&self) -> &T::Fields<Root, R> {
        let inside = self.as_any().inside(|place| Box::new(T::fields_at::<Root, R>(place)));
        inside.downcast_ref().expect("a field has one type")
    }
}

impl<Root: 'static, T: HasFields, R: Route, F: Plain> Deref for Typed<Root, T, R, F> {
    type Target = T::Fields<Root, R>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        self.fields()
    }
}

/// The typed fields of a tuple, which are named `_0`, `_1` and so on.
#[allow(clippy::type_complexity, reason = "it only lists the parameters")]
pub struct TupleFields<Root, T, R>(FieldPlace, PhantomData<fn() -> (Root, T, R)>);

macro_rules! tuples {
    ($(($($part:ident $method:ident $index:tt),+))+) => {$(
        impl<$($part: 'static),+> HasFields for ($($part,)+) {
            type Fields<Root: 'static, R: Route> = TupleFields<Root, Self, R>;

            fn fields_at<Root: 'static, R: Route>(place: FieldPlace) -> Self::Fields<Root, R> {
                TupleFields(place, PhantomData)
            }
        }

        impl<Root, R, $($part: Serialize + DeserializeOwned + 'static),+> TupleFields<Root, ($($part,)+), R> {$(
            /// The element with this index.
            pub fn $method(&self) -> Typed<Root, $part, R> {
                Typed::new(self.0.field(&FieldDeclaration {
                    owner: TypeId::of::<$part>,
                    number: usize::MAX,
                    member: |types| Member::unnamed(known_or_traced::<$part>(types)),
                    steps: &[Step::Index($index)],
                    placing: Placing::Own,
                    is_untagged: false,
                }))
            }
        )+}
    )+};
}

tuples! {
    (A _0 0)
    (A _0 0, B _1 1)
    (A _0 0, B _1 1, C _2 2)
    (A _0 0, B _1 1, C _2 2, D _3 3)
    (A _0 0, B _1 1, C _2 2, D _3 3, E _4 4)
    (A _0 0, B _1 1, C _2 2, D _3 3, E _4 4, G _5 5)
}

/// A type of std that is stored as an array, or an option or a box of one.
#[diagnostic::on_unimplemented(message = "`{Self}` is no array")]
pub trait Elements {
    /// The type of each.
    type Element: 'static;
}

macro_rules! elements {
    ($([$($generics:tt)*] $array:ty),+) => {$(
        impl<T: 'static $($generics)*> Elements for $array {
            type Element = T;
        }
    )+};
}

elements!(
    [] Vec<T>, [] VecDeque<T>, [] LinkedList<T>, [] BinaryHeap<T>, [] BTreeSet<T>, [, S] HashSet<T, S>,
    [] [T], [, const N: usize] [T; N], [+ Clone] Cow<'static, [T]>
);

/// A type of std that is stored as a map, or an option or a box of one.
#[diagnostic::on_unimplemented(message = "`{Self}` is no map")]
pub trait Keyed {
    /// The type of its keys.
    type Key;
    /// The type of its values.
    type Value;
}

impl<K, V, S> Keyed for HashMap<K, V, S> {
    type Key = K;
    type Value = V;
}

impl<K, V> Keyed for BTreeMap<K, V> {
    type Key = K;
    type Value = V;
}

macro_rules! wrappers {
    ($($wrapper:ident $(?$sized:ident)?),+) => {$(
        impl<A: Elements $(+ ?$sized)?> Elements for $wrapper<A> {
            type Element = A::Element;
        }

        impl<M: Keyed> Keyed for $wrapper<M> {
            type Key = M::Key;
            type Value = M::Value;
        }
    )+};
}

wrappers!(Option, Box ?Sized, Rc ?Sized, Arc ?Sized);

/// The form of a field whose type `T` is stored as an array.
pub trait Sequence<T> {
    /// The type of each element.
    type Element: 'static;
    /// The form of each element.
    type Inside;
}

/// The form of a field whose type `T` is stored as a map.
pub trait Mapping<T> {
    /// The type of its keys.
    type Key;
    /// The type of its values.
    type Value;
    /// The form of its values.
    type Inside;
}

macro_rules! containers_of_std {
    ($($form:ty => $inside:ty),+) => {$(
        impl<T: Elements> Sequence<T> for $form {
            type Element = T::Element;
            type Inside = $inside;
        }

        impl<T: Keyed> Mapping<T> for $form {
            type Key = T::Key;
            type Value = T::Value;
            type Inside = $inside;
        }
    )+};
}

containers_of_std!(Owned => Owned, Lent => Lent, LacksDeriveObject => Self, Flattened => Owned);

/// A map lends its key and its value apart, and so does not meet this bound.
impl<T, C: IntoIterator<Item: 'static>> Sequence<T> for ForeignCollection<C>
where
    for<'c> &'c C: IntoIterator<Item = &'c C::Item>,
{
    type Element = C::Item;
    type Inside = Owned;
}

impl<T, K, V, C: IntoIterator<Item = (K, V)>> Mapping<T> for ForeignCollection<C> {
    type Key = K;
    type Value = V;
    type Inside = Owned;
}

impl<Root, T, R, F: Sequence<T>> Typed<Root, T, R, F> {
    /// Every element. A condition on it holds if it does for any of them.
    #[inline]
    pub fn any(&self) -> &Typed<Root, F::Element, Many, F::Inside> {
        Typed::of(self.as_any().each())
    }

    /// The element at an index.
    pub fn at(&self, index: usize) -> Typed<Root, F::Element, R::Optional, F::Inside>
    where
        R: Route,
    {
        Typed::new(self.place().then(&[Step::Index(index)]))
    }
}

impl<Root, T, R: Route, F: Mapping<T>> Typed<Root, T, R, F> {
    /// The value under a key, which has to be stored as text or an integer.
    pub fn key(
        &self,
        key: impl Operand<F::Key> + Serialize,
    ) -> Typed<Root, F::Value, R::Optional, F::Inside> {
        let text = with_scalar(&key, |key| match key {
            Scalar::Text(text) => Some(text.to_string()),
            Scalar::Int(n) => Some(n.to_string()),
            Scalar::Float(_) => None,
        });
        Typed::new(text.flatten().map_or_else(
            || self.place().nowhere("only a key that is text or an integer can be in a path"),
            |key| self.place().then(&[Step::Key(&key)]),
        ))
    }
}
