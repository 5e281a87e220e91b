//! What is worked out once for each instance of a generic type, which can have no `static` of its own.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;

use parking_lot::RwLock;

use super::Object;
use super::any_field::FieldPlace;
use super::route::One;

/// The type that it is about, the type of the value, and which of several such values it is.
type Key = (TypeId, TypeId, usize);

static CACHE: RwLock<BTreeMap<Key, &'static (dyn Any + Send + Sync)>> =
    RwLock::new(BTreeMap::new());

pub(super) fn cached<V: Any + Send + Sync>(
    about: TypeId,
    number: usize,
    make: impl FnOnce() -> V,
) -> &'static V {
    let key = (about, TypeId::of::<V>(), number);
    let known = CACHE.read().get(&key).copied();
    let value = known.unwrap_or_else(|| {
        // With no lock held, since making it may need the cache too.
        let made = Box::new(make());
        *CACHE.write().entry(key).or_insert_with(|| Box::leak(made))
    });
    value.downcast_ref().expect("its key has its type")
}

pub(crate) fn fields_of<T: Object>() -> &'static T::Fields<T, One> {
    cached(TypeId::of::<T>(), 0, || T::fields_at(FieldPlace::ROOT))
}
