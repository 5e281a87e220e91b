//! What the compiler is asked about a field's type. The derive itself sees only how the type is written.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use serde_derive_internals::ungroup;
use syn::spanned::Spanned;
use syn::{GenericArgument, PathArguments, Type};

use crate::generics::Generics;

/// How many containers inside each other the compiler is asked to take off a name, which may be an alias.
const MAX_ALIASED_CONTAINERS: usize = 6;

/// The last name of a type's path, and what stands in its angle brackets.
fn name_and_arguments(ty: &Type) -> (String, Vec<&Type>) {
    let Type::Path(path) = ungroup(ty) else { return Default::default() };
    let Some(last) = path.path.segments.last() else { return Default::default() };
    let arguments = if let PathArguments::AngleBracketed(own) = &last.arguments {
        Some(&own.args)
    } else {
        None
    };
    let types = arguments.into_iter().flatten().filter_map(|argument| {
        if let GenericArgument::Type(ty) = argument { Some(ty) } else { None }
    });
    (last.ident.to_string(), types.collect())
}

/// The types that are written directly inside a type.
pub fn arguments<'t>(ty: &'t Type, generics: &Generics<'_>) -> Vec<&'t Type> {
    // The name of a constant is parsed as a type. One that is left out wrongly is found by way of its container.
    let may_be_a_constant = |argument: &Type| {
        let (name, arguments) = name_and_arguments(argument);
        !name.is_empty()
            && arguments.is_empty()
            && !name.contains(char::is_lowercase)
            && !generics.type_parameters().iter().any(|parameter| *parameter == &name)
    };
    match ungroup(ty) {
        Type::Paren(inside) => vec![&inside.elem],
        Type::Array(array) => vec![&array.elem],
        Type::Slice(slice) => vec![&slice.elem],
        Type::Tuple(tuple) => tuple.elems.iter().collect(),
        _ => name_and_arguments(ty).1.into_iter().filter(|own| !may_be_a_constant(own)).collect(),
    }
}

/// Whether it is written as one of the types that are read where they lie.
pub fn is_lent(ty: &Type) -> bool {
    let (name, arguments) = name_and_arguments(ty);
    match (name.as_str(), &arguments[..]) {
        (
            "String" | "bool" | "u8" | "u16" | "u32" | "u64" | "usize" | "i8" | "i16" | "i32"
            | "i64" | "isize",
            [],
        ) => true,
        ("Option" | "Vec", [inside]) => is_lent(inside),
        _ => false,
    }
}

/// An expression for the kind of a type.
pub fn kind_of(ty: &Type, generics: &Generics<'_>) -> TokenStream {
    let learning = learning(ty, generics);
    quote!(__types.in_scope(|__types| { #learning __types.of::<#ty>() }))
}

/// Statements that tell `__types` of a type, and of each that is inside it.
fn learning(ty: &Type, generics: &Generics<'_>) -> TokenStream {
    // Errors point at the type, but names resolve as in the rest of the code, even inside a macro.
    let span = Span::call_site().located_at(ty.span());
    let learn = quote_spanned!(span=> __types.learn((&&&&&&__probe).learned()););
    let mut code = quote_spanned!(span=> let __probe = __derived::Probe::<#ty>(::std::marker::PhantomData); #learn);
    let arguments = arguments(ty, generics);
    let is_plain = is_lent(ty) || !matches!(ungroup(ty), Type::Path(_)) && !arguments.is_empty();
    let containers = match (is_plain, arguments.is_empty()) {
        (true, true) => 0,
        (true, false) => 1,
        (false, _) => MAX_ALIASED_CONTAINERS,
    };
    for _ in 0..containers {
        code.extend(quote_spanned!(span=> let __probe = (&&__probe).inside(); #learn));
    }
    code.extend(arguments.into_iter().map(|argument| learning(argument, generics)));
    code
}

/// A constant that says whether the values in a type are of a struct or an enum that lacks the derive.
pub fn lacks_derive(ty: &Type, generics: &Generics<'_>) -> TokenStream {
    let probe = quote!(<__derived::Probe<#ty>>);
    let arguments = arguments(ty, generics);
    // What can be displayed is a value in itself, such as a time, unless it is a reference.
    match arguments.get(1).or(arguments.first()) {
        Some(inside) => {
            let inside = lacks_derive(inside, generics);
            quote!(!#probe::HAS_FIELDS && (#probe::IS_KNOWN || !#probe::IS_DISPLAYED) && #inside)
        }
        None => quote!(!#probe::IS_KNOWN && !#probe::IS_DISPLAYED),
    }
}
