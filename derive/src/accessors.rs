//! The struct that has a method for each field of a type.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use serde_derive_internals::ast::{Style, Variant};
use serde_derive_internals::attr::{RenameRule, TagType};
use syn::Ident;
use syn::ext::IdentExt;

use crate::field::{Body, Field, Shape};
use crate::types::is_lent;

pub fn fields(shape: &Shape<'_>) -> TokenStream {
    let (ident, name) =
        (&shape.container.ident, format_ident!("FieldsOf{}", shape.container.ident));
    let (mut slots, mut types, mut methods) = (Vec::new(), Vec::new(), TokenStream::new());
    for body in &shape.bodies {
        methods.extend(body.variant.map(|variant| variant_test(shape, body, variant)));
        for (position, field) in body.fields.iter().enumerate() {
            let (slot, ty) = (field.member(), typed(body, field));
            let (method, steps) = (method_name(body, field), steps(shape, body, (position, field)));
            let is_content = body.variant.is_some() && matches!(body.style, Style::Newtype);
            let make = if is_content { quote!(content) } else { quote!(field) };
            let visibility = if body.variant.is_some() {
                &shape.container.original.vis
            } else {
                &field.serde.original.vis
            };
            methods.extend(quote! {
                #[inline]
                #visibility fn #method(&self) -> &#ty {
                    static INFO: __derived::FieldInfo = __derived::FieldInfo::new(#slot);
                    self.#slot.get_or_init(|| self.__place.#make(&[#(::smolsoup::Step::#steps),*], &INFO))
                }
            });
            slots.push(slot);
            types.push(ty);
        }
    }
    quote! {
        pub struct #name<__Root, __Route: __typed::Route> {
            __place: __derived::Place<__Root, __Route>,
            #(#slots: ::std::sync::OnceLock<#types>,)*
        }

        impl<__Root: 'static, __Route: __typed::Route> #name<__Root, __Route> {
            #methods
        }

        impl __typed::HasFields for #ident {
            type Fields<__Root: 'static, __Route: __typed::Route> = #name<__Root, __Route>;

            fn fields_at<__Root: 'static, __Route: __typed::Route>(__place: __derived::Place<__Root, __Route>) -> #name<__Root, __Route> {
                #name { __place, #(#slots: ::std::sync::OnceLock::new(),)* }
            }
        }
    }
}

fn typed(body: &Body<'_>, field: &Field<'_>) -> TokenStream {
    let (ty, route) = (
        field.serde.ty,
        if body.variant.is_some() { quote!(__Route::Optional) } else { quote!(__Route) },
    );
    let form = match field.codec() {
        Some(codec) => quote!(With<#codec>),
        None if is_lent(ty) => quote!(Lent),
        None => quote!(Owned),
    };
    quote!(::smolsoup::Typed<__Root, #ty, #route, __typed::#form>)
}

/// The variants of `Step` that lead from the type to a field.
fn steps(
    shape: &Shape<'_>,
    body: &Body<'_>,
    (position, field): (usize, &Field<'_>),
) -> Vec<TokenStream> {
    let mut steps = match (
        body.variant.map(|variant| &variant.attrs.name().serialize_name().value),
        shape.container.attrs.tag(),
    ) {
        (None, _) => Vec::new(),
        (Some(name), TagType::Internal { tag }) => vec![quote!(Tagged(#tag, #name))],
        (Some(name), TagType::Adjacent { tag, content }) => {
            vec![quote!(Tagged(#tag, #name)), quote!(Key(#content))]
        }
        (Some(name), _) => vec![quote!(Key(#name))],
    };
    let name = field.name();
    steps.extend(match body.style {
        Style::Struct if !field.serde.attrs.flatten() => Some(quote!(Key(#name))),
        Style::Tuple => Some(quote!(Index(#position))),
        _ => None,
    });
    steps
}

fn snake_case(variant: &Variant<'_>) -> String {
    RenameRule::SnakeCase.apply_to_variant(&variant.ident.unraw().to_string())
}

/// `title`, `inner` or `_0` in a struct, and `circle_radius`, `circle` or `circle_0` in a variant.
fn method_name(body: &Body<'_>, field: &Field<'_>) -> Ident {
    let name = match (body.variant.map(snake_case), &field.serde.member, body.style) {
        (None, syn::Member::Named(own), _) => return own.clone(),
        (None, _, Style::Newtype) => "inner".into(),
        (Some(variant), _, Style::Newtype) => variant,
        (Some(variant), syn::Member::Named(own), _) => format!("{variant}_{}", own.unraw()),
        (variant, syn::Member::Unnamed(own), _) => {
            format!("{}_{}", variant.unwrap_or_default(), own.index)
        }
    };
    match name.as_str() {
        "crate" | "self" | "super" => format_ident!("{name}_"),
        _ => Ident::new_raw(&name, Span::call_site()),
    }
}

fn variant_test(shape: &Shape<'_>, body: &Body<'_>, variant: &Variant<'_>) -> TokenStream {
    let (method, name) =
        (format_ident!("is_{}", snake_case(variant)), &variant.attrs.name().serialize_name().value);
    let test = match shape.container.attrs.tag() {
        TagType::Internal { tag } | TagType::Adjacent { tag, .. } => {
            quote!(is_named(::std::option::Option::Some(#tag), #name))
        }
        _ if matches!(body.style, Style::Unit) => {
            quote!(is_named(::std::option::Option::None, #name))
        }
        _ => quote!(has_key(#name)),
    };
    let visibility = &shape.container.original.vis;
    quote! {
        #visibility fn #method<'f>(&self) -> ::smolsoup::Condition<'f, __Root> {
            self.__place.#test
        }
    }
}
