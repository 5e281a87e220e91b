//! Typed fields and descriptions: what `#[derive(Object)]` builds on.

mod conditions;
pub(crate) mod describe;
pub(crate) mod field;
pub(crate) mod form;
pub(crate) mod inside;
pub(crate) mod probe;
pub(crate) mod route;
mod steps;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::describe::Types;
pub use self::field::Typed;
use self::inside::HasFields;
use self::route::One;
pub use self::steps::Steps;
use crate::error::{Error, Result};
use crate::schema::Description;
use crate::schema::kind::Kind;

/// A struct or an enum with [typed fields](Typed), which a soup can be [declared](crate::Store::declare) with.
/// Derive it beside serde's traits, with the crate's `derive` feature.
#[diagnostic::on_unimplemented(note = "add `#[derive(smolsoup::Object)]` to `{Self}`")]
pub trait Object: HasFields + Serialize + DeserializeOwned {
    /// Its name, as serde has it.
    #[doc(hidden)]
    const NAME: &'static str;

    /// Its fields, with a method for each.
    fn fields() -> &'static Self::Fields<Self, One>;

    #[doc(hidden)]
    fn describe(types: &mut Types) -> Kind;
}

pub(super) fn description_of<T: Object>(soup: &str, steps: &Steps<'_>) -> Result<Description> {
    let mut types = Types::default();
    types.named::<T>();
    let description = steps.last_number().and_then(|step| types.into_description(step));
    description.map_err(|cause| Error::CannotDeclare { soup: soup.into(), cause })
}
