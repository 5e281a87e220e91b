//! `#[derive(Object)]` for smolsoup. Use it by way of that crate.

mod accessors;
mod attributes;
mod description;
mod field;
mod generics;
mod indexes;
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
/// | `#[soup(order = time)]` | Compares its text as a `time`, `number`, `duration`, `version` or `text`, or in `natural` order. |
///
/// | on a type | does |
/// |---|---|
/// | `#[soup(index(city, age))]`, `#[soup(unique(city, age))]` | Declares an index on several fields, with the same options. |
/// | `#[soup(index(address.city, age descending, pets.any().name))]` | The same, on fields inside others, each in its own direction. |
/// | `#[soup(order = number)]` | Gives the type that order, wherever it is a field. |
///
/// Each `#[soup(…)]` declares at most one index.
#[proc_macro_derive(Object, attributes(soup, serde))]
pub fn derive_object(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

fn expand(mut input: DeriveInput) -> Result<TokenStream> {
    if let Some(lifetime) = input.generics.lifetimes().next() {
        return Err(Error::new_spanned(
            lifetime,
            "an `Object` is stored, so it can have no lifetimes",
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
    let members = description::members(&shape);
    let kind = description::kind(&shape)?;
    let fields = accessors::fields(&shape);
    let this = &shape.generics.this;
    let name = &container.attrs.name().serialize_name().value;
    let parameters = shape.generics.parameters();
    let bounds = shape.generics.bounds();
    let (own_methods, registration) =
        if shape.generics.is_empty() { concrete_parts(&shape) } else { generic_parts(&shape) };
    Ok(quote! {
        #[allow(dead_code, deprecated, missing_docs, non_snake_case, private_interfaces, unused, clippy::all, clippy::pedantic)]
        const _: () = {
            use ::smolsoup::derived::{
                self as __derived, Learn as _, MayDebug as _, MayDeserialize as _, MaySerialize as _, Open as _,
                Otherwise as _,
            };
            use ::smolsoup::typed as __typed;

            #members
            #fields
            #registration

            impl<#parameters> __derived::Known for #this #bounds {
                type Inside = ();
                const IS_DERIVED: bool = true;

                fn kind(__types: &mut __derived::Types) -> __derived::Kind {
                    __types.named::<Self>()
                }
            }

            impl<#parameters> ::smolsoup::Object for #this #bounds {
                const NAME: &'static str = #name;

                #own_methods

                fn describe(__types: &mut __derived::Types) -> __derived::Kind {
                    #kind
                }
            }
        };
    })
}

/// The methods of `Object` that a type with no parameters has of its own, and its entry in the registry.
fn concrete_parts(shape: &field::Shape<'_>) -> (TokenStream, TokenStream) {
    let this = &shape.generics.this;
    let fields = accessors::struct_name(shape);
    let methods = quote! {
        fn fields() -> &'static Self::Fields<Self, __typed::One> {
            static FIELDS: #fields<#this, __typed::One> = #fields::__at(__derived::FieldPlace::ROOT);
            &FIELDS
        }
    };
    (methods, quote!(__derived::inventory::submit!(__derived::Registered::of::<#this>());))
}

/// The same for a generic type.
fn generic_parts(shape: &field::Shape<'_>) -> (TokenStream, TokenStream) {
    let types = shape.generics.type_parameters();
    let methods = quote! {
        fn parameters(__types: &mut __derived::Types) -> ::std::vec::Vec<::std::string::String> {
            ::std::vec![#(__types.parameter::<#types>()),*]
        }
    };
    let ident = shape.container.ident.to_string();
    let registration = shape.has_attributes().then(|| {
        quote!(__derived::inventory::submit!(__derived::Registered::generic(::std::module_path!(), #ident));)
    });
    (methods, registration.unwrap_or_default())
}
