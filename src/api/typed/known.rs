//! The types whose kinds the library can state outright: its own, those of std, and those that derive `Object`.

use std::any::TypeId;
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::describe::{Describing, Types};
use super::foreign::{known_or_traced, untraced};
use crate::api::Blob;
use crate::model::{OwnedValue, Ref, Symbol, Weak};
use crate::schema::kind::{Format, Kind};

/// A type that need not be traced.
pub trait Known {
    /// The type of its values if it is a container, which has to be learned too.
    type Inside: ?Sized;

    /// Whether it derives `Object`.
    const IS_DERIVED: bool = false;

    /// The kind of its values.
    fn kind(types: &mut Types) -> Kind;
}

const fn integer(bits: u32, is_signed: bool) -> Kind {
    Kind::Integer { bits, is_signed }
}

macro_rules! primitives {
    ($($($type:ty),+ => |$types:pat_param| $kind:expr;)+) => {
        $($(
            impl Known for $type {
                type Inside = ();

                fn kind($types: &mut Types) -> Kind {
                    $kind
                }
            }
        )+)+

        pub(super) fn primitive(id: TypeId) -> Option<Describing> {
            $($(
                if id == TypeId::of::<$type>() {
                    return Some(<$type>::kind);
                } else if id == TypeId::of::<Option<$type>>() {
                    return Some(<Option<$type>>::kind);
                }
            )+)+
            None
        }
    };
}

primitives! {
    String, Box<str>, Rc<str>, Arc<str>, Cow<'static, str>, PathBuf, Symbol => |_| Kind::Text(Format::Any);
    () => |_| Kind::Null;
    bool => |_| Kind::Bool;
    char => |_| Kind::Text(Format::Character);
    u8 => |_| integer(8, false);
    u16 => |_| integer(16, false);
    u32 => |_| integer(32, false);
    u64, usize => |_| integer(64, false);
    u128 => |_| integer(128, false);
    i8 => |_| integer(8, true);
    i16 => |_| integer(16, true);
    i32 => |_| integer(32, true);
    i64, isize => |_| integer(64, true);
    i128 => |_| integer(128, true);
    f32 => |_| Kind::F32;
    f64 => |_| Kind::F64;
    OwnedValue, Blob => |_| Kind::Any;
    // These are dicts that have keys of their own, where a traced struct would have no order.
    Duration => |_| untraced::<Self>(&[r#"{"secs":1,"nanos":0}"#], None);
    SystemTime => |_| untraced::<Self>(&[r#"{"secs_since_epoch":1,"nanos_since_epoch":0}"#], None);
}

macro_rules! containers {
    ($([$($generics:tt)*] $($container:ty),+ => |$types:ident| $kind:expr;)+) => {
        $(containers!(@each [$($generics)*] $types $kind; $($container),+);)+
    };
    (@each $generics:tt $types:ident $kind:expr; $($container:ty),+) => {
        $(containers!(@one $generics $types $kind; $container);)+
    };
    (@one [$($generics:tt)*] $types:ident $kind:expr; $container:ty) => {
        impl<$($generics)*> Known for $container {
            type Inside = T;

            fn kind($types: &mut Types) -> Kind {
                $kind
            }
        }
    };
}

containers! {
    [T] Option<T> => |types| Kind::Optional(Box::new(types.of::<T>()));
    [T] Box<T>, Rc<T>, Arc<T> => |types| types.of::<T>();
    [T] Vec<T>, VecDeque<T>, Box<[T]>, Rc<[T]>, Arc<[T]> => |types| Kind::array(types.of::<T>(), None);
    [T: Clone] Cow<'static, [T]> => |types| Kind::array(types.of::<T>(), None);
    [T, const N: usize] [T; N] => |types| Kind::array(types.of::<T>(), Some(N));
    [T] BTreeSet<T> => |types| Kind::set(types.of::<T>());
    [T, S] HashSet<T, S> => |types| Kind::set(types.of::<T>());
    [K: Serialize + DeserializeOwned, T] BTreeMap<K, T> => |types| map::<K, T>(types);
    [K: Serialize + DeserializeOwned, T, S] HashMap<K, T, S> => |types| map::<K, T>(types);
    [T] Ref<T> => |types| types.reference(typeid::of::<T>(), false);
    [T] Weak<T> => |types| types.reference(typeid::of::<T>(), true);
}

fn map<K: Serialize + DeserializeOwned, T>(types: &mut Types) -> Kind {
    Kind::Map { key: known_or_traced::<K>(types).into(), value: types.of::<T>().into() }
}

macro_rules! tuples {
    ($(($($part:ident),+))+) => {$(
        impl<$($part: Serialize + DeserializeOwned),+> Known for ($($part,)+) {
            type Inside = ();

            fn kind(types: &mut Types) -> Kind {
                Kind::Tuple(vec![$(known_or_traced::<$part>(types)),+])
            }
        }
    )+};
}

tuples! {
    (A) (A, B) (A, B, C) (A, B, C, D) (A, B, C, D, E) (A, B, C, D, E, F) (A, B, C, D, E, F, G)
    (A, B, C, D, E, F, G, H)
}
