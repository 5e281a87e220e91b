//! What lies on the way from an entry to a typed field, which decides how many values it has.

use crate::error::Result;

/// How a typed field is reached.
pub trait Route: 'static {
    /// The route after an option, a variant, an index or a key.
    type Optional: Route;
    /// The route after a reference.
    type Linked: Route;
    /// What a read gives.
    type Found<V>;

    #[doc(hidden)]
    const IS_LOCAL: bool;
    #[doc(hidden)]
    const IS_CERTAIN: bool = false;

    #[doc(hidden)]
    fn one<V>(value: V) -> Self::Found<V>;

    /// `None` if there has to be a value.
    #[doc(hidden)]
    fn gather<V>(values: impl Iterator<Item = Result<V>>) -> Option<Result<Self::Found<V>>>;
}

/// A route that stays inside the entry and leads to one place, so that a write can take it.
#[diagnostic::on_unimplemented(
    message = "a write changes one value inside one object, and this field lies beyond a reference or `any()`",
    note = "read the reference, and write to its target"
)]
pub trait Local: Route {}

/// Every entry has the field. A read gives its value.
pub enum One {}

/// It is inside an option, a variant, an array or a map. A read gives an `Option`.
pub enum Maybe {}

/// It is beyond a reference, whose target may be gone. A read gives an `Option`.
pub enum Linked {}

/// It is in any element of an array. A read gives a `Vec`.
pub enum Many {}

impl Route for One {
    type Optional = Maybe;
    type Linked = Linked;
    type Found<V> = V;
    const IS_LOCAL: bool = true;
    const IS_CERTAIN: bool = true;

    #[inline(always)]
    fn one<V>(value: V) -> V {
        value
    }

    #[inline]
    fn gather<V>(mut values: impl Iterator<Item = Result<V>>) -> Option<Result<V>> {
        values.next()
    }
}

impl Route for Maybe {
    type Optional = Self;
    type Linked = Linked;
    type Found<V> = Option<V>;
    const IS_LOCAL: bool = true;

    #[inline(always)]
    fn one<V>(value: V) -> Option<V> {
        Some(value)
    }

    #[inline]
    fn gather<V>(mut values: impl Iterator<Item = Result<V>>) -> Option<Result<Option<V>>> {
        Some(values.next().transpose())
    }
}

impl Route for Linked {
    type Optional = Self;
    type Linked = Self;
    type Found<V> = Option<V>;
    const IS_LOCAL: bool = false;

    #[inline(always)]
    fn one<V>(value: V) -> Option<V> {
        Some(value)
    }

    #[inline]
    fn gather<V>(mut values: impl Iterator<Item = Result<V>>) -> Option<Result<Option<V>>> {
        Some(values.next().transpose())
    }
}

impl Route for Many {
    type Optional = Self;
    type Linked = Self;
    type Found<V> = Vec<V>;
    const IS_LOCAL: bool = false;

    #[inline(always)]
    fn one<V>(value: V) -> Vec<V> {
        vec![value]
    }

    #[inline]
    fn gather<V>(values: impl Iterator<Item = Result<V>>) -> Option<Result<Vec<V>>> {
        Some(values.collect())
    }
}

impl Local for One {}

impl Local for Maybe {}
