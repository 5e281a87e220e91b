//! Asking the compiler what a type can do, which the derive cannot tell from its name. It may be an alias.
//!
//! A method call on `&&Probe<T>` finds the trait's implementation for `&Probe<T>` if `T` meets its bounds, and
//! otherwise that for `Probe<T>`. With more references there are more such choices.

use std::any::TypeId;
use std::fmt::{Debug, Display};
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::describe::Describing;
use super::foreign::{self, OwnSerde};
use super::form::{Codec, Coded, ForeignCollection, LacksDeriveObject, Owned};
use super::inside::HasFields;
use super::known::Known;
use crate::heap::Detached;
use crate::schema::codec::Loading;

/// Stands for a type.
pub struct Probe<T: ?Sized>(pub PhantomData<T>);

/// How a type is to be described.
#[derive(Clone, Copy)]
pub struct Learned {
    pub(super) id: TypeId,
    pub(super) ability: Ability,
    pub(super) describe: Describing,
}

/// How much is known of a type. Inside a generic type the compiler tells less than where it is used.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ability {
    Loaded,
    Stored,
    Printed,
    Collected,
    Described,
    Derived,
}

/// Call it on `&&&&&&Probe<T>`.
pub trait Learn {
    /// `None` for a type that serde cannot load.
    fn learned(&self) -> Option<Learned>;
}

fn learned<T: ?Sized>(ability: Ability, describe: Describing) -> Option<Learned> {
    Some(Learned { id: typeid::of::<T>(), ability, describe })
}

impl<T: Known> Learn for &&&&&Probe<T> {
    fn learned(&self) -> Option<Learned> {
        learned::<T>(if T::IS_DERIVED { Ability::Derived } else { Ability::Described }, T::kind)
    }
}

impl<T> Learn for &&&&Probe<T>
where
    T: Serialize + DeserializeOwned + IntoIterator + FromIterator<T::Item>,
{
    fn learned(&self) -> Option<Learned> {
        learned::<T>(Ability::Collected, foreign::collection::<T>)
    }
}

impl<T: Serialize + DeserializeOwned + Debug> Learn for &&&Probe<T> {
    fn learned(&self) -> Option<Learned> {
        learned::<T>(Ability::Printed, foreign::printed::<T>)
    }
}

impl<T: Serialize + DeserializeOwned> Learn for &&Probe<T> {
    fn learned(&self) -> Option<Learned> {
        learned::<T>(Ability::Stored, foreign::stored::<T>)
    }
}

impl<T: DeserializeOwned> Learn for &Probe<T> {
    fn learned(&self) -> Option<Learned> {
        learned::<T>(Ability::Loaded, foreign::loaded::<T>)
    }
}

impl<T: ?Sized> Learn for Probe<T> {
    fn learned(&self) -> Option<Learned> {
        None
    }
}

/// Takes one container off a type. Call it on `&&Probe<T>`.
pub trait Open {
    /// The type of its values, or `()`.
    type Inside: ?Sized;

    /// Stands for that.
    fn inside(&self) -> Probe<Self::Inside> {
        Probe(PhantomData)
    }
}

impl<T: Known> Open for &Probe<T> {
    type Inside = T::Inside;
}

impl<T: ?Sized> Open for Probe<T> {
    type Inside = ();
}

/// What the type of a field with `#[serde(with)]` has of its own, to show what its codec has decoded.
#[derive(Default)]
pub struct Shows {
    pub(super) serialize: Option<Loading<Detached>>,
    pub(super) debug: Option<Loading<String>>,
    pub(super) own: Option<OwnSerde>,
}

macro_rules! shows {
    ($($trait:ident::$method:ident, $bound:path, $field:ident = $value:expr;)+) => {$(
        /// Call it on `&&Probe<Coded<T, C>>`.
        pub trait $trait {
            /// Notes one thing that the type can do, if it can.
            fn $method(&self, _shows: &mut Shows) {}
        }

        impl<T: $bound, C: Codec<T>> $trait for &Probe<Coded<T, C>> {
            fn $method(&self, shows: &mut Shows) {
                shows.$field = Some($value);
            }
        }

        impl<T> $trait for Probe<T> {}
    )+};
}

shows! {
    MaySerialize::note_serialize, Serialize,
        serialize = |value| Detached::of(&value.decode::<Coded<T, C>>()?.0);
    MayDebug::note_debug, Debug,
        debug = |value| Ok(format!("{:?}", value.decode::<Coded<T, C>>()?.0));
    MayDeserialize::note_deserialize, DeserializeOwned, own = OwnSerde::of::<T, C>();
}

/// Gives `false` for each constant that a [`Probe`] lacks, since its type does not meet the bound.
#[allow(missing_docs, reason = "each is named for its bound")]
pub trait Otherwise {
    const HAS_FIELDS: bool = false;
    const IS_KNOWN: bool = false;
    const IS_DISPLAYED: bool = false;
    const IS_COLLECTION: bool = false;
}

impl<T: ?Sized> Otherwise for Probe<T> {}

#[allow(missing_docs, reason = "it is named for its bound")]
impl<T: HasFields> Probe<T> {
    pub const HAS_FIELDS: bool = true;
}

#[allow(missing_docs, reason = "it is named for its bound")]
impl<T: Known> Probe<T> {
    pub const IS_KNOWN: bool = true;
}

#[allow(missing_docs, reason = "it is named for its bound")]
impl<T: Display + ?Sized> Probe<T> {
    pub const IS_DISPLAYED: bool = true;
}

#[allow(missing_docs, reason = "it is named for its bound")]
impl<T: IntoIterator + FromIterator<T::Item>> Probe<T> {
    pub const IS_COLLECTION: bool = true;
}

/// Chooses the form of a field by what the compiler has told of the type `T` that it holds.
pub struct FormOf<T: ?Sized, const IS_FOREIGN_COLLECTION: bool, const LACKS_DERIVE: bool>(
    PhantomData<T>,
);

/// The form that has been chosen.
pub trait Choice {
    /// The field is read as its own type in any of them.
    type Form;
}

impl<T: ?Sized> Choice for FormOf<T, false, false> {
    type Form = Owned;
}

impl<T: ?Sized> Choice for FormOf<T, false, true> {
    type Form = LacksDeriveObject;
}

impl<T, const LACKS_DERIVE: bool> Choice for FormOf<T, true, LACKS_DERIVE> {
    type Form = ForeignCollection<T>;
}
