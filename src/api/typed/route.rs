//! What lies on the way from an entry to a typed field, which decides how many values it has.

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

    /// The values that have been read so far.
    #[doc(hidden)]
    type Gathering<V>: Default;

    /// Takes in a value, and says whether that is enough.
    #[doc(hidden)]
    fn gather<V>(gathering: &mut Self::Gathering<V>, value: V) -> bool;

    /// `None` if there has to be a value, and there was none.
    #[doc(hidden)]
    fn finish<V>(gathering: Self::Gathering<V>) -> Option<Self::Found<V>>;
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

    type Gathering<V> = Option<V>;

    fn gather<V>(gathering: &mut Option<V>, value: V) -> bool {
        *gathering = Some(value);
        true
    }

    fn finish<V>(gathering: Option<V>) -> Option<V> {
        gathering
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

    type Gathering<V> = Option<V>;

    fn gather<V>(gathering: &mut Option<V>, value: V) -> bool {
        *gathering = Some(value);
        true
    }

    fn finish<V>(gathering: Option<V>) -> Option<Option<V>> {
        Some(gathering)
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

    type Gathering<V> = Option<V>;

    fn gather<V>(gathering: &mut Option<V>, value: V) -> bool {
        *gathering = Some(value);
        true
    }

    fn finish<V>(gathering: Option<V>) -> Option<Option<V>> {
        Some(gathering)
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

    type Gathering<V> = Vec<V>;

    fn gather<V>(gathering: &mut Vec<V>, value: V) -> bool {
        gathering.push(value);
        false
    }

    fn finish<V>(gathering: Vec<V>) -> Option<Vec<V>> {
        Some(gathering)
    }
}

impl Local for One {}

impl Local for Maybe {}
