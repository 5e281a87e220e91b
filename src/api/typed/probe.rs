//! Asking the compiler what a type is, which the derive cannot tell from its name. It may be an alias.
//!
//! A method call on `&&Probe<T>` finds the trait that is implemented for `&Probe<T>` if `T` meets its bounds,
//! and otherwise the one for `Probe<T>`.

use std::any::type_name;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::Object;
use super::describe::{Types, ordered};
use crate::model::{Ref, Weak};
use crate::schema::kind::Kind;
use crate::schema::{known_kind, reading_of};

/// Stands for a type.
pub struct Probe<T>(pub PhantomData<T>);

/// What a strong or weak reference leads to.
pub struct Target<T, const IS_WEAK: bool>(PhantomData<T>);

/// Makes a container's kind of that of its values.
type Wrap = fn(&mut Types, Kind) -> Kind;

/// A container.
pub trait Container {
    /// The type of its values.
    type Inside;

    /// Takes one container off the type.
    fn open(&self) -> (Wrap, Probe<Self::Inside>);
}

macro_rules! containers {
    ($([$($generics:tt)*] $container:ty => $inside:ty, $wrap:expr;)+) => {$(
        impl<T, $($generics)*> Container for &Probe<$container> {
            type Inside = $inside;

            fn open(&self) -> (Wrap, Probe<$inside>) {
                ($wrap, Probe(PhantomData))
            }
        }
    )+};
}

containers! {
    [] Option<T> => T, |_, kind| Kind::Optional(kind.into());
    [] Box<T> => T, |_, kind| kind;
    [] Rc<T> => T, |_, kind| kind;
    [] Arc<T> => T, |_, kind| kind;
    [] Vec<T> => T, |_, kind| Kind::array(kind, None);
    [] VecDeque<T> => T, |_, kind| Kind::array(kind, None);
    [const N: usize] [T; N] => T, |_, kind| Kind::array(kind, Some(N));
    [] BTreeSet<T> => T, |_, kind| Kind::set(kind);
    [S] HashSet<T, S> => T, |_, kind| Kind::set(kind);
    [K: DeserializeOwned] BTreeMap<K, T> => T, map::<K>;
    [K: DeserializeOwned, S] HashMap<K, T, S> => T, map::<K>;
    [] Ref<T> => Target<T, false>, |_, kind| kind;
    [] Weak<T> => Target<T, true>, |_, kind| kind;
}

fn map<K: DeserializeOwned>(types: &mut Types, value: Kind) -> Kind {
    Kind::Map { key: OtherValue::kind(&Probe::<K>(PhantomData), types).into(), value: value.into() }
}

/// Any other type.
pub trait NoContainer: Sized {
    /// Leaves the type as it is.
    fn open(&self) -> (Wrap, Self);
}

impl<T> NoContainer for Probe<T> {
    fn open(&self) -> (Wrap, Self) {
        (|_, kind| kind, Self(PhantomData))
    }
}

/// A type that derives [`Object`], or a reference to one.
pub trait Derived {
    /// The kind of its values.
    fn kind(&self, types: &mut Types) -> Kind;
}

impl<T: Object> Derived for &Probe<T> {
    fn kind(&self, types: &mut Types) -> Kind {
        types.named::<T>()
    }
}

impl<T: Object, const IS_WEAK: bool> Derived for &Probe<Target<T, IS_WEAK>> {
    fn kind(&self, _: &mut Types) -> Kind {
        Kind::Reference { target: Some(T::NAME.into()), is_weak: IS_WEAK }
    }
}

/// Any other type.
pub trait OtherValue {
    /// The kind of its values.
    fn kind(&self, types: &mut Types) -> Kind;
}

impl<T: DeserializeOwned> OtherValue for Probe<T> {
    fn kind(&self, types: &mut Types) -> Kind {
        known_kind(type_name::<T>())
            .map_or_else(|| types.checked::<T>(Kind::Any), |kind| ordered(reading_of::<T>(), kind))
    }
}

/// A reference to any other type.
pub trait OtherTarget {
    /// The kind of such a reference.
    fn kind(&self, types: &mut Types) -> Kind;
}

impl<T, const IS_WEAK: bool> OtherTarget for Probe<Target<T, IS_WEAK>> {
    fn kind(&self, _: &mut Types) -> Kind {
        Kind::Reference { target: None, is_weak: IS_WEAK }
    }
}
