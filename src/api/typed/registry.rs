//! Every type in the program that derives `Object`.
//!
//! A tracer that meets one inside a foreign type knows only its id. It finds the description here, so that the
//! type's attributes count there too.

use std::any::{TypeId, type_name};
use std::sync::LazyLock;

use foldhash::HashMap;

use super::Object;
use super::describe::{Describing, Types};
use super::known::Known;
use crate::model::Ref;
use crate::schema::Declared;

/// The derive submits one for each type.
pub struct Registered(Registration);

enum Registration {
    Concrete {
        /// The type, and those around it that a tracer cannot take apart.
        uses: fn() -> [(TypeId, Describing); 5],
        name: fn() -> &'static str,
    },
    /// It has attributes. Its instances cannot be listed.
    Generic { module: &'static str, ident: &'static str },
}

inventory::collect!(Registered);

impl Registered {
    /// For a type with no parameters.
    pub const fn of<T: Object + Known>() -> Self {
        fn known<K: Known + 'static>() -> (TypeId, Describing) {
            (TypeId::of::<K>(), K::kind)
        }
        let uses = || {
            let boxed = (TypeId::of::<Box<T>>(), T::kind as Describing);
            [
                known::<T>(),
                boxed,
                known::<Option<T>>(),
                known::<Option<Box<T>>>(),
                known::<Ref<T>>(),
            ]
        };
        Self(Registration::Concrete { uses, name: type_name::<T> })
    }

    /// For a generic type that has attributes.
    pub const fn generic(module: &'static str, ident: &'static str) -> Self {
        Self(Registration::Generic { module, ident })
    }
}

pub(super) fn registered(id: TypeId) -> Option<Describing> {
    static BY_ID: LazyLock<HashMap<TypeId, Describing>> = LazyLock::new(|| {
        let uses = inventory::iter::<Registered>.into_iter().filter_map(|own| match own.0 {
            Registration::Concrete { uses, .. } => Some(uses()),
            Registration::Generic { .. } => None,
        });
        uses.flatten().collect()
    });
    BY_ID.get(&id).copied()
}

/// Whether `name` is that of an instance of a generic type with attributes. A name serves only to refuse.
pub(super) fn is_generic_with_attributes(name: &str) -> bool {
    let own = name.split('<').next().unwrap_or(name);
    inventory::iter::<Registered>.into_iter().any(|registered| match registered.0 {
        Registration::Generic { module, ident } => {
            own.starts_with(module) && own.rsplit("::").next() == Some(ident)
        }
        Registration::Concrete { .. } => false,
    })
}

/// A type with attributes that is among the parameters of the type with this name, or is that type.
pub(super) fn with_attributes_in(name: &str) -> Option<&str> {
    let mut is_target = false;
    for part in name.split(|c: char| "<>,()[]; &".contains(c)).filter(|part| !part.is_empty()) {
        if !is_target && (is_generic_with_attributes(part) || is_concrete_with_attributes(part)) {
            return Some(part);
        }
        is_target = part.ends_with("::Ref") || part.ends_with("::Weak");
    }
    None
}

fn is_concrete_with_attributes(wanted: &str) -> bool {
    inventory::iter::<Registered>.into_iter().any(|registered| match registered.0 {
        Registration::Concrete { uses, name } if name() == wanted => {
            let mut types = Types::partial();
            let kind = (uses()[0].1)(&mut types);
            Declared::of(types.described(&kind), true).map_or(true, |own| !own.indexes.is_empty())
        }
        _ => false,
    })
}
