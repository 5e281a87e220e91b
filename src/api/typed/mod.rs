//! Typed fields and descriptions: what `#[derive(Object)]` builds on.
//!
//! A type is described by what serde does with it, and never by its name. The derive gives the structure of the
//! program's own types. A foreign type's comes from [tracing](trace) its `Deserialize`, and what a leaf means comes
//! from its [behaviour] on some probe values.

pub(crate) mod any_field;
mod behaviour;
mod cache;
mod conditions;
pub(crate) mod describe;
pub(crate) mod field;
pub(crate) mod foreign;
pub(crate) mod form;
pub(crate) mod inside;
pub(crate) mod known;
pub(crate) mod probe;
pub(crate) mod registry;
pub(crate) mod route;
mod sample;
mod trace;
mod tracer;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::cache::fields_of;
use self::describe::Types;
pub use self::field::Typed;
pub(super) use self::foreign::{reading_as_a_key, reading_of};
use self::inside::HasFields;
use self::route::One;
use crate::schema::kind::Kind;

/// A struct or an enum with [typed fields](Typed), which a soup can be [declared](crate::Store::declare) with.
/// Derive it beside serde's traits, with the crate's `derive` feature.
#[diagnostic::on_unimplemented(note = "add `#[derive(smolsoup::Object)]` to `{Self}`")]
pub trait Object: HasFields + Serialize + DeserializeOwned {
    /// Its name, as serde has it.
    #[doc(hidden)]
    const NAME: &'static str;

    /// Its fields, with a method for each.
    fn fields() -> &'static Self::Fields<Self, One> {
        fields_of::<Self>()
    }

    /// The names of its type parameters' types.
    #[doc(hidden)]
    fn parameters(_: &mut Types) -> Vec<String> {
        Vec::new()
    }

    #[doc(hidden)]
    fn describe(types: &mut Types) -> Kind;
}
