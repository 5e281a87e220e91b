//! The kind of a field's type. Containers are told by their names, and the compiler is asked about the rest.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use serde_derive_internals::ungroup;
use syn::spanned::Spanned;
use syn::{GenericArgument, PathArguments, Type};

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

pub fn is_option(ty: &Type) -> bool {
    matches!(name_and_arguments(ty), (name, arguments) if name == "Option" && arguments.len() == 1)
}

/// Whether it is `String`, or options and vectors of that.
pub fn is_text(ty: &Type) -> bool {
    let (name, arguments) = name_and_arguments(ty);
    match (name.as_str(), &arguments[..]) {
        ("String", []) => true,
        ("Option" | "Vec", [inside]) => is_text(inside),
        _ => false,
    }
}

pub fn kind_of(ty: &Type) -> TokenStream {
    let boxed = |ty| {
        let kind = kind_of(ty);
        quote!(::std::boxed::Box::new(#kind))
    };
    let array = |element, len| {
        let element = boxed(element);
        quote!(__derived::Kind::Array { element: #element, len: #len })
    };
    let probe = |ty: &Type| quote_spanned!(ty.span()=> (&&__derived::Probe::<#ty>(::std::marker::PhantomData)));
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
        (_, "Vec" | "VecDeque" | "BTreeSet" | "HashSet" | "IndexSet", [element, ..]) => {
            array(element, quote!(::std::option::Option::None))
        }
        (_, "BTreeMap" | "HashMap" | "IndexMap", [key, value, ..]) => {
            let (key, value) = (boxed(key), boxed(value));
            quote!(__derived::Kind::Map { key: #key, value: #value })
        }
        (_, "Ref" | "Weak", [] | [_]) => {
            let (probe, is_weak) = (probe(arguments.first().unwrap_or(&ty)), name == "Weak");
            let target = if arguments.is_empty() {
                quote!(::std::option::Option::None)
            } else {
                quote!(#probe.name())
            };
            quote!(__derived::Kind::Reference { target: #target, is_weak: #is_weak })
        }
        _ => {
            let probe = probe(ty);
            quote!(#probe.kind(__types))
        }
    }
}
