//! What the compiler is asked about a field's type. The derive itself sees only how the type is written.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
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

pub fn is_float(ty: &Type) -> bool {
    let (name, arguments) = name_and_arguments(ty);
    matches!(name.as_str(), "f32" | "f64") && arguments.is_empty()
}

/// What is written inside any options and boxes.
pub fn without_wrappers(ty: &Type) -> &Type {
    let (name, arguments) = name_and_arguments(ty);
    match (name.as_str(), &arguments[..]) {
        ("Option" | "Box" | "Rc" | "Arc", [inside]) => without_wrappers(inside),
        _ => ty,
    }
}

/// An expression for the kind of a type.
pub fn kind_of(ty: &Type, generics: &Generics<'_>) -> TokenStream {
    let mut learning = Learning::default();
    learning.add(ty, generics);
    let Learning { probes, learned } = learning;
    quote!({
        #probes
        __types.of_field::<#ty>(&[#(#learned),*])
    })
}

/// The code that asks the compiler about a type, and about each that is inside it.
#[derive(Default)]
struct Learning {
    /// Statements that make a probe for each.
    probes: TokenStream,
    /// An expression for each probe's answer.
    learned: Vec<TokenStream>,
}

impl Learning {
    fn add(&mut self, ty: &Type, generics: &Generics<'_>) {
        // Errors point at the type, but names resolve as in the rest of the code, even inside a macro.
        let span = Span::call_site().located_at(ty.span());
        let arguments = arguments(ty, generics);
        let mut value = quote_spanned!(span=> __derived::Probe::<#ty>(::std::marker::PhantomData));
        for _ in 0..=containers_to_take_off(ty, &arguments) {
            let probe = format_ident!("__probe_{}", self.learned.len(), span = span);
            self.probes.extend(quote_spanned!(span=> let #probe = #value;));
            self.learned.push(quote_spanned!(span=> (&&&&&&#probe).learned()));
            value = quote_spanned!(span=> (&&#probe).inside());
        }
        for argument in arguments {
            self.add(argument, generics);
        }
    }
}

/// Each costs the compiler time, so a name that is hardly ever an alias gets few.
fn containers_to_take_off(ty: &Type, arguments: &[&Type]) -> usize {
    let is_usual = match ungroup(ty) {
        Type::Path(_) => {
            let (name, _) = name_and_arguments(ty);
            matches!(name.as_str(), "Option" | "Vec" | "Box" | "Ref" | "Weak")
        }
        _ => true,
    };
    match arguments {
        [] if is_lent(ty) || is_float(ty) => 0,
        [_, ..] if is_usual => 1,
        _ => MAX_ALIASED_CONTAINERS,
    }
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
