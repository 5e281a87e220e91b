//! The kind of a field's type. What is written out is taken apart here, and the compiler is asked about the rest.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use serde_derive_internals::ungroup;
use syn::spanned::Spanned;
use syn::{GenericArgument, PathArguments, Type};

/// How many containers inside each other the compiler is asked to take off a type.
const MAX_ALIASED_CONTAINERS: usize = 5;

/// The last name of a type's path, and its type arguments.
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

/// Whether it is one of the types that are read where they lie.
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

pub fn kind_of(ty: &Type) -> TokenStream {
    let boxed = |ty| {
        let kind = kind_of(ty);
        quote!(::std::boxed::Box::new(#kind))
    };
    let array = |element, len| {
        let element = kind_of(element);
        quote!(__derived::Kind::array(#element, #len))
    };
    let (name, arguments) = name_and_arguments(ty);
    match (ungroup(ty), name.as_str(), &arguments[..]) {
        (Type::Paren(inside), ..) => kind_of(&inside.elem),
        (Type::Array(syn::TypeArray { elem, len, .. }), ..) => {
            array(elem, quote!(::std::option::Option::Some(#len)))
        }
        (Type::Slice(slice), ..) => array(&slice.elem, quote!(::std::option::Option::None)),
        (Type::Tuple(tuple), ..) if !tuple.elems.is_empty() => {
            let kinds = tuple.elems.iter().map(kind_of);
            quote!(__derived::Kind::Tuple(::std::vec![#(#kinds),*]))
        }
        (_, "str", []) => quote!(__derived::Kind::Text(__derived::Format::Any)),
        (_, "Box" | "Rc" | "Arc" | "Cow", [inside]) => kind_of(inside),
        (_, "Option", [inside]) => {
            let inside = boxed(inside);
            quote!(__derived::Kind::Optional(#inside))
        }
        (_, "Vec" | "VecDeque", [element, ..]) => {
            array(element, quote!(::std::option::Option::None))
        }
        (_, "BTreeSet" | "HashSet" | "IndexSet", [element, ..]) => {
            let element = kind_of(element);
            quote!(__derived::Kind::set(#element))
        }
        (_, "BTreeMap" | "HashMap" | "IndexMap", [key, value, ..]) => {
            let (key, value) = (boxed(key), boxed(value));
            quote!(__derived::Kind::Map { key: #key, value: #value })
        }
        _ => {
            // Errors point at the type, but names resolve as in the rest of the code, even inside a macro.
            let span = Span::call_site().located_at(ty.span());
            let probe = quote_spanned!(span=> let __probe = __derived::Probe::<#ty>(::std::marker::PhantomData););
            let innermost = quote_spanned!(span=> (&&__probe).kind(__types));
            let kind = (0..MAX_ALIASED_CONTAINERS).fold(innermost, |inside, _| {
                quote!({
                    let (__wrap, __probe) = (&&__probe).open();
                    let __inside = #inside;
                    __wrap(__types, __inside)
                })
            });
            quote!({ #probe #kind })
        }
    }
}
