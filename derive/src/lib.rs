//! `#[derive(Object)]` for smolsoup. Use it by way of that crate.

mod accessors;
mod attributes;
mod description;
mod field;
mod types;

use proc_macro2::TokenStream;
use quote::quote;
use serde_derive_internals::ast::Container;
use serde_derive_internals::{Ctxt, Derive, replace_receiver};
use syn::{DeriveInput, Error, Result, parse_macro_input};

/// Gives a struct or an enum typed fields, and a description to declare a soup with. It honours serde's
/// attributes, and adds these.
///
/// | on a field | does |
/// |---|---|
/// | `#[soup(index)]`, `#[soup(unique)]` | Declares an index. On an array it has a key for each element. |
/// | … with `caseless`, `folded` or `descending` | Says how that index compares. |
/// | … with `only_where(trashed = false)` | Leaves out of it the entries that do not have this value. |
/// | `#[soup(search)]`, `#[soup(search = 3.0)]` | Makes a search look at the field, with this weight. |
/// | `#[soup(on_remove = refuse)]` | Refuses to remove an entry while this field refers to it. |
/// | `#[soup(on_remove = clear)]` | Empties the option, or takes out the element, that holds the link. |
/// | `#[soup(on_remove = remove_holder)]` | Removes this entry too. |
/// | `#[soup(key)]` | Tells this struct from the others in an array, for `update`. |
/// | `#[soup(order = time)]` | Compares its text as a `time`, a `number` or `text`, or in `natural` order. |
///
/// | on a type | does |
/// |---|---|
/// | `#[soup(index(city, age))]`, `#[soup(unique(city, age))]` | Declares an index on several fields, with the same options. |
/// | `#[soup(order = number)]` | Gives the type that order, wherever it is a field. |
///
/// Each `#[soup(…)]` declares at most one index.
#[proc_macro_derive(Object, attributes(soup, serde))]
pub fn derive_object(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

fn expand(mut input: DeriveInput) -> Result<TokenStream> {
    if !input.generics.params.is_empty() {
        return Err(Error::new_spanned(
            &input.generics,
            "an `Object` is stored, so it can have no lifetimes or type parameters",
        ));
    }
    replace_receiver(&mut input);
    let context = Ctxt::new();
    let container =
        Container::from_ast(&context, &input, Derive::Deserialize, &syn::parse_quote!(__private));
    context.check()?;
    let container =
        container.ok_or_else(|| Error::new_spanned(&input.ident, "serde cannot store this"))?;

    let shape = field::Shape::of(&container)?;
    let (members, kind) = (description::members(&shape), description::kind(&shape)?);
    let (fields, ident, name) = (
        accessors::fields(&shape),
        &container.ident,
        &container.attrs.name().serialize_name().value,
    );
    Ok(quote! {
        #[allow(dead_code, deprecated, missing_docs, non_snake_case, private_interfaces, unused, clippy::all, clippy::pedantic)]
        const _: () = {
            use ::smolsoup::derived::{self as __derived, Container as _, Derived as _, NoContainer as _, OtherTarget as _, OtherValue as _};
            use ::smolsoup::typed as __typed;

            #members
            #fields

            impl ::smolsoup::Object for #ident {
                const NAME: &'static str = #name;

                fn fields() -> &'static Self::Fields<Self, __typed::One> {
                    static FIELDS: ::std::sync::OnceLock<<#ident as __typed::HasFields>::Fields<#ident, __typed::One>> = ::std::sync::OnceLock::new();
                    FIELDS.get_or_init(|| <Self as __typed::HasFields>::fields_at(__derived::Place::root()))
                }

                fn describe(__types: &mut __derived::Types) -> __derived::Kind {
                    #kind
                }
            }
        };
    })
}
