//! Going on from a typed field: to the fields of a struct, the elements of an array and the values of a map.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::field::{FieldInfo, FieldPlace, Typed};
use super::foreign::known_or_traced;
use super::form::{Operand, Plain};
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
    fn fields_at<Root: 'static, R: Route>(place: FieldPlace<Root, R>) -> Self::Fields<Root, R>;
}

macro_rules! has_fields {
    ($($wrapper:ident: $route:ty, $place:ident => $inside:expr;)+) => {$(
        impl<T: HasFields> HasFields for $wrapper<T> {
            type Fields<Root: 'static, R: Route> = T::Fields<Root, $route>;

            fn fields_at<Root: 'static, R: Route>($place: FieldPlace<Root, R>) -> Self::Fields<Root, R> {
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
        self.inside(|place| T::fields_at(place.then(&[])))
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
pub struct TupleFields<Root, T, R>(FieldPlace<Root, R>, std::marker::PhantomData<fn() -> T>);

macro_rules! tuples {
    ($(($($part:ident $method:ident $index:tt),+))+) => {$(
        impl<$($part: 'static),+> HasFields for ($($part,)+) {
            type Fields<Root: 'static, R: Route> = TupleFields<Root, Self, R>;

            fn fields_at<Root: 'static, R: Route>(place: FieldPlace<Root, R>) -> Self::Fields<Root, R> {
                TupleFields(place, std::marker::PhantomData)
            }
        }

        impl<Root, R, $($part: Serialize + DeserializeOwned + 'static),+> TupleFields<Root, ($($part,)+), R> {$(
            /// The element with this index.
            pub fn $method(&self) -> Typed<Root, $part, R> {
                let info = FieldInfo::of::<$part>(usize::MAX, |types| Member::unnamed(known_or_traced::<$part>(types)));
                self.0.field(&[Step::Index($index)], info)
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

/// A type that is stored as an array, or an option of one.
#[diagnostic::on_unimplemented(message = "`{Self}` is no array")]
pub trait Elements {
    /// The type of each.
    type Element: 'static;
}

macro_rules! elements {
    ($([$($generics:tt)*] $array:ty),+) => {$(
        impl<T: 'static, $($generics)*> Elements for $array {
            type Element = T;
        }
    )+};
}

elements!([] Vec<T>, [] VecDeque<T>, [] BTreeSet<T>, [] Box<[T]>, [S] HashSet<T, S>, [const N: usize] [T; N]);

impl<A: Elements> Elements for Option<A> {
    type Element = A::Element;
}

impl<Root: 'static, T: Elements, R, F: Plain> Typed<Root, T, R, F> {
    /// Every element. A condition on it holds if it does for any of them.
    #[inline]
    pub fn any(&self) -> &Typed<Root, T::Element, Many, F> {
        self.inside(|place| Typed::new(place.then(&[Step::Each])))
    }

    /// The element at an index.
    pub fn at(&self, index: usize) -> Typed<Root, T::Element, R::Optional, F>
    where
        R: Route,
    {
        Typed::new(self.place().then(&[Step::Index(index)]))
    }
}

/// A type that is stored as a map, or an option of one.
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

impl<M: Keyed> Keyed for Option<M> {
    type Key = M::Key;
    type Value = M::Value;
}

impl<Root, T: Keyed, R: Route, F: Plain> Typed<Root, T, R, F> {
    /// The value under a key, which has to be stored as text or an integer.
    pub fn key(
        &self,
        key: impl Operand<T::Key> + Serialize,
    ) -> Typed<Root, T::Value, R::Optional, F::Inside> {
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
