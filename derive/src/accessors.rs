//! The struct that has a method for each field of a type.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use serde_derive_internals::ast::{Style, Variant};
use serde_derive_internals::attr::{RenameRule, TagType};
use syn::Ident;
use syn::ext::IdentExt;

use crate::field::{Body, Field, Shape};
use crate::types::{is_float, is_lent, lacks_derive, without_wrappers};

pub fn struct_name(shape: &Shape<'_>) -> Ident {
    format_ident!("FieldsOf{}", shape.container.ident)
}

pub fn fields(shape: &Shape<'_>) -> TokenStream {
    let generics = &shape.generics;
    let this = &shape.generics.this;
    let parameters = generics.parameters();
    let arguments = generics.arguments();
    let bounds = generics.bounds();
    let name = struct_name(shape);
    let mut slot_count = 0_usize;
    let mut methods = TokenStream::new();
    let mut forms = TokenStream::new();
    for body in &shape.bodies {
        methods.extend(body.variant.map(|variant| variant_test(shape, body, variant)));
        for field in &body.fields {
            let (form, definition) = form(shape, field);
            let route =
                if body.variant.is_some() { quote!(__Route::Optional) } else { quote!(__Route) };
            let ty = field.serde.ty;
            let typed = quote!(::smolsoup::Typed<__Root, #ty, #route, #form>);
            methods.extend(method(shape, body, field, slot_count, &typed));
            forms.extend(definition);
            slot_count += 1;
        }
    }
    quote! {
        #forms

        pub struct #name<__Root, __Route: __typed::Route, #parameters> #bounds {
            __place: __derived::FieldPlace,
            __slots: [__derived::FieldSlot; #slot_count],
            __types: ::std::marker::PhantomData<fn() -> (__Root, __Route, #this)>,
        }

        impl<__Root: 'static, __Route: __typed::Route, #parameters> #name<__Root, __Route, #arguments> #bounds {
            const fn __at(__place: __derived::FieldPlace) -> Self {
                Self { __place, __slots: __derived::FieldSlot::all(), __types: ::std::marker::PhantomData }
            }

            #methods
        }

        impl<#parameters> __typed::HasFields for #this #bounds {
            type Fields<__Root: 'static, __Route: __typed::Route> = #name<__Root, __Route, #arguments>;

            fn fields_at<__Root: 'static, __Route: __typed::Route>(__place: __derived::FieldPlace) -> Self::Fields<__Root, __Route> {
                #name::__at(__place)
            }
        }
    }
}

fn method(
    shape: &Shape<'_>,
    body: &Body<'_>,
    field: &Field<'_>,
    slot: usize,
    typed: &TokenStream,
) -> TokenStream {
    let member = field.member();
    let name = method_name(body, field);
    let steps = steps(shape, body, field);
    let placing = match (body.variant, body.style) {
        _ if field.serde.attrs.flatten() => quote!(Flattened),
        (Some(_), Style::Newtype) => quote!(Content),
        _ => quote!(Own),
    };
    let is_untagged = shape.is_untagged(body);
    let visibility = match body.variant {
        Some(_) => &shape.container.original.vis,
        None => &field.serde.original.vis,
    };
    let this = &shape.generics.this;
    let arguments = shape.generics.arguments();
    let number = field.number;
    quote! {
        #[inline]
        #visibility fn #name(&self) -> &#typed {
            __derived::declared(&self.__slots[#slot], &self.__place, &__derived::FieldDeclaration {
                owner: ::std::any::TypeId::of::<#this>,
                number: #number,
                member: #member::<#arguments>,
                steps: &[#(::smolsoup::Step::#steps),*],
                placing: __derived::Placing::#placing,
                is_untagged: #is_untagged,
            })
        }
    }
}

/// The form of a field, and what has to be defined for that.
fn form(shape: &Shape<'_>, field: &Field<'_>) -> (TokenStream, Option<TokenStream>) {
    let ty = field.serde.ty;
    let arguments = shape.generics.arguments();
    let form = match field.codec() {
        Some(codec) => quote!(With<#codec<#arguments>>),
        None if field.serde.attrs.flatten() => quote!(Flattened),
        None if is_lent(ty) => quote!(Lent),
        None if is_float(ty) || shape.generics.is_mentioned_in(ty) => quote!(Owned),
        None => {
            let alias = format_ident!("FormOfField{}", field.number);
            let lacks_derive = lacks_derive(ty, &shape.generics);
            let held = without_wrappers(ty);
            let probe = quote!(<__derived::Probe<#held>>);
            let is_foreign_collection = quote!(#probe::IS_COLLECTION && !#probe::IS_KNOWN);
            let choice =
                quote!(__derived::FormOf<#held, { #is_foreign_collection }, { #lacks_derive }>);
            let form = quote!(<#choice as __derived::Choice>::Form);
            return (quote!(#alias), Some(quote!(type #alias = #form;)));
        }
    };
    (quote!(__typed::#form), None)
}

/// The variants of `Step` that lead from the type to a field.
fn steps(shape: &Shape<'_>, body: &Body<'_>, field: &Field<'_>) -> Vec<TokenStream> {
    let variant = body.variant.filter(|_| !shape.is_untagged(body));
    let mut steps = match (
        variant.map(|variant| &variant.attrs.name().serialize_name().value),
        shape.container.attrs.tag(),
    ) {
        (None, _) => Vec::new(),
        (Some(name), TagType::Internal { tag }) => vec![quote!(Tagged(#tag, #name))],
        (Some(name), TagType::Adjacent { tag, content }) => {
            vec![quote!(Tagged(#tag, #name)), quote!(Key(#content))]
        }
        (Some(name), _) => vec![quote!(Key(#name))],
    };
    steps.extend(body.step_to(field));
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
    let method = format_ident!("is_{}", snake_case(variant));
    let name = &variant.attrs.name().serialize_name().value;
    let own = &shape.container.ident;
    let ident = &variant.ident;
    let this = &shape.generics.this;
    let is_unit = matches!(body.style, Style::Unit);
    let test = match shape.container.attrs.tag() {
        _ if shape.is_untagged(body) => {
            quote!(loads_as::<__Root, #this>(|__value| ::std::matches!(__value, #own::#ident { .. }), #is_unit))
        }
        TagType::Internal { tag } | TagType::Adjacent { tag, .. } => {
            quote!(is_named(::std::option::Option::Some(#tag), #name))
        }
        _ if is_unit => {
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
