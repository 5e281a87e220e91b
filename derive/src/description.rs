//! The code that describes a type to the store.

use proc_macro2::TokenStream;
use quote::quote;
use serde_derive_internals::ast::{Data, Style};
use serde_derive_internals::attr::{Default, TagType};
use syn::Result;

use crate::field::{Body, Field, Shape, former_names};
use crate::indexes::index;
use crate::types::kind_of;

/// A function for each field that describes it, and a type for each that has its own functions for serde.
pub fn members(shape: &Shape<'_>) -> TokenStream {
    shape.bodies.iter().flat_map(|body| &body.fields).map(|field| member(shape, field)).collect()
}

fn member(shape: &Shape<'_>, field: &Field<'_>) -> TokenStream {
    let function = field.member();
    let name = field.name();
    let parameters = shape.generics.parameters();
    let bounds = shape.generics.bounds();
    let codec = codec(shape, field);
    let kind = field.attributes.ordered(field_kind(shape, field));
    let attributes = attributes(shape, field);
    quote! {
        #codec
        fn #function<#parameters>(__types: &mut __derived::Types) -> __derived::Member #bounds {
            let mut __member = __derived::member(#name, #kind);
            #attributes
            __member
        }
    }
}

/// Statements that give `__member` what its attributes say. Most fields have none, and so get no code.
fn attributes(shape: &Shape<'_>, field: &Field<'_>) -> TokenStream {
    let serde = &field.serde.attrs;
    let some = quote!(::std::option::Option::Some);
    let mut code = TokenStream::new();
    if let Some(make_default) = default(shape, field) {
        code.extend(quote! {
            let __make_default: __derived::MakeDefault = #make_default;
            __member.absence = __derived::default_of(__make_default);
            __member.make_default = __derived::InProgram(#some(__make_default));
        });
    } else if serde.skip_deserializing() {
        code.extend(quote!(__member.absence = __derived::Absence::Null;));
    } else if serde.deserialize_with().is_some() {
        code.extend(quote!(__member.absence = __derived::Absence::Refused;));
    }
    if serde.aliases().iter().any(|alias| alias != serde.name().serialize_name()) {
        let former_names = former_names(serde.name(), serde.aliases());
        code.extend(quote!(__member.former_names = #former_names;));
    }
    if field.attributes.is_key {
        code.extend(quote!(__member.is_key = true;));
    }
    if let Some(action) = &field.attributes.on_remove {
        code.extend(quote!(__member.on_remove = #some(__derived::OnRemove::#action);));
    }
    if let Some(weight) = &field.attributes.search {
        code.extend(quote!(__member.search = #some((#weight) as f64);));
    }
    if let Some(rule) = &field.attributes.merge {
        code.extend(quote!(__member.merge = #some(__derived::MergeRule::#rule);));
    }
    code
}

/// A call of the function that describes a field.
fn member_of(shape: &Shape<'_>, field: &Field<'_>) -> TokenStream {
    let function = field.member();
    let arguments = shape.generics.arguments();
    quote!(#function::<#arguments>(__types))
}

fn option(inside: Option<TokenStream>) -> TokenStream {
    inside.map_or(
        quote!(::std::option::Option::None),
        |inside| quote!(::std::option::Option::Some(#inside)),
    )
}

fn codec(shape: &Shape<'_>, field: &Field<'_>) -> Option<TokenStream> {
    let generics = &shape.generics;
    let this = &shape.generics.this;
    let parameters = generics.parameters();
    let arguments = generics.arguments();
    let bounds = generics.bounds();
    let codec = field.codec()?;
    let serde = &field.serde.attrs;
    let ty = field.serde.ty;
    let serialize = serde
        .serialize_with()
        .map_or(quote!(__derived::serde::Serialize::serialize), |path| quote!(#path));
    let deserialize = match serde.deserialize_with() {
        _ if serde.skip_deserializing() => quote!(
            (|_| ::std::result::Result::Err(__derived::serde::de::Error::custom(
                "this field is never read"
            )))
        ),
        Some(path) => quote!(#path),
        None => quote!(__derived::serde::Deserialize::deserialize),
    };
    Some(quote! {
        pub struct #codec<#parameters>(::std::marker::PhantomData<fn() -> #this>) #bounds;

        impl<#parameters> __derived::Codec<#ty> for #codec<#arguments> #bounds {
            fn serialize<__S: __derived::serde::Serializer>(__value: &#ty, __to: __S) -> ::std::result::Result<__S::Ok, __S::Error> {
                #serialize(__value, __to)
            }

            fn deserialize<'de, __D: __derived::serde::Deserializer<'de>>(__from: __D) -> ::std::result::Result<#ty, __D::Error> {
                #deserialize(__from)
            }
        }
    })
}

fn field_kind(shape: &Shape<'_>, field: &Field<'_>) -> TokenStream {
    let ty = field.serde.ty;
    let arguments = shape.generics.arguments();
    match field.codec() {
        _ if field.serde.attrs.skip_deserializing() => quote!(__derived::Kind::Any),
        Some(codec) => quote!({
            let __probe = __derived::Probe::<__derived::Coded<#ty, #codec<#arguments>>>(::std::marker::PhantomData);
            let mut __shows = <__derived::Shows as ::std::default::Default>::default();
            (&&__probe).note_serialize(&mut __shows);
            (&&__probe).note_debug(&mut __shows);
            (&&__probe).note_deserialize(&mut __shows);
            __derived::coded::<#ty, #codec<#arguments>>(__types, __shows)
        }),
        None => kind_of(ty, &shape.generics),
    }
}

/// A closure that makes a field's default, if it has one.
fn default(shape: &Shape<'_>, field: &Field<'_>) -> Option<TokenStream> {
    let ty = field.serde.ty;
    let member = &field.serde.member;
    let this = &shape.generics.this;
    let default = match (field.serde.attrs.default(), shape.container.attrs.default()) {
        _ if field.serde.attrs.skip_deserializing() => return None,
        (Default::Default, _) => quote!(<#ty as ::std::default::Default>::default()),
        (Default::Path(path), _) => quote!(#path()),
        (_, Default::Default) => quote!(<#this as ::std::default::Default>::default().#member),
        (_, Default::Path(path)) => quote!({ let __whole: #this = #path(); __whole }.#member),
        _ => return None,
    };
    let arguments = shape.generics.arguments();
    Some(match field.codec() {
        Some(codec) => {
            quote!(|| __derived::stored(&__derived::Coded::<#ty, #codec<#arguments>>(#default, ::std::marker::PhantomData)))
        }
        None => quote!(|| { let __default: &#ty = &#default; __derived::stored(__default) }),
    })
}

/// The body of `Object::describe`.
pub fn kind(shape: &Shape<'_>) -> Result<TokenStream> {
    let kind = match (&shape.container.data, &shape.bodies[..]) {
        (_, []) => quote!(__derived::traced::<Self>(__types)),
        (Data::Struct(..), [body, ..]) => {
            content(shape, body)?.unwrap_or(quote!(__derived::Kind::Null))
        }
        (Data::Enum(_), _) => variants(shape)?,
    };
    Ok(shape.attributes.ordered(kind))
}

fn variants(shape: &Shape<'_>) -> Result<TokenStream> {
    let mut tagged = Vec::new();
    let mut untagged = Vec::new();
    let mut names = Vec::new();
    for (body, variant) in shape.bodies.iter().filter_map(|body| Some((body, &body.variant?.attrs)))
    {
        let name = &variant.name().serialize_name().value;
        let former_names = former_names(variant.name(), variant.aliases());
        let content = option(content(shape, body)?);
        let list = if shape.is_untagged(body) { &mut untagged } else { &mut tagged };
        list.push(quote!(__derived::Variant { name: #name.into(), former_names: #former_names, content: #content }));
        names.push(name);
    }
    let tagging = match shape.container.attrs.tag() {
        TagType::Internal { tag } => quote!(Internal { tag: #tag.into() }),
        TagType::Adjacent { tag, content } => {
            quote!(Adjacent { tag: #tag.into(), content: #content.into() })
        }
        TagType::External | TagType::None => quote!(External),
    };
    let enum_of = |tagging: TokenStream, variants: &[TokenStream]| {
        quote!(__derived::Kind::Enum(__derived::Enum {
            tagging: __derived::Tagging::#tagging,
            variants: ::std::vec![#(#variants),*],
            is_traced: false,
        }))
    };
    let kind = enum_of(tagging, &tagged);
    if !untagged.is_empty() {
        // Serde tries the variants that have a tag first, as if they were one untagged variant.
        if !tagged.is_empty() {
            let name = &shape.container.attrs.name().serialize_name().value;
            let content = option(Some(kind));
            untagged.insert(0, quote!(__derived::Variant { name: #name.into(), former_names: ::std::vec![], content: #content }));
        }
        let structure = option(Some(enum_of(quote!(Untagged), &untagged)));
        return Ok(quote!(__derived::untraced::<Self>(&[], #structure)));
    } else if !shape.bodies.iter().all(|body| matches!(body.style, Style::Unit)) {
        return Ok(kind);
    }
    let ranked = ranked(shape, &names);
    Ok(quote!(#kind.ordered(#ranked)))
}

/// The order of plain variants, which is that of their discriminants, as `derive(Ord)` has it.
fn ranked(shape: &Shape<'_>, names: &[&String]) -> TokenStream {
    let all = shape.container.original;
    let is_numbered = matches!(&all.data, syn::Data::Enum(own)
        if own.variants.iter().any(|variant| variant.discriminant.is_some())
            && own.variants.iter().all(|variant| variant.fields.is_empty()));
    let variants = shape.bodies.iter().filter_map(|body| body.variant).map(|own| &own.ident);
    let discriminants = variants.enumerate().map(|(place, variant)| {
        if is_numbered { quote!(Self::#variant as i128) } else { quote!(#place as i128) }
    });
    quote!(__derived::ranked(::std::vec![#((#discriminants, #names)),*]))
}

/// `None` if nothing is stored for it.
fn content(shape: &Shape<'_>, body: &Body<'_>) -> Result<Option<TokenStream>> {
    let indexes = body.attributes.indexes.iter().map(|own| index(body, own, TokenStream::new()));
    let indexes: Vec<_> = indexes.collect::<Result<_>>()?;
    if let Style::Struct = body.style {
        return record(shape, body, &indexes).map(Some);
    }
    let kinds = body.fields.iter().map(|field| unnamed(shape, body, field));
    let mut kinds: Vec<_> = kinds.collect::<Result<_>>()?;
    let tuple = quote!(__derived::Kind::Tuple(::std::vec![#(#kinds),*]));
    Ok(match body.style {
        Style::Tuple if indexes.is_empty() => Some(tuple),
        Style::Tuple => Some(quote! {
            __derived::Kind::Marked(
                ::std::boxed::Box::new(__derived::Marks { indexes: ::std::vec![#(#indexes),*], ..::std::default::Default::default() }),
                ::std::boxed::Box::new(#tuple),
            )
        }),
        _ => kinds.drain(..).next(),
    })
}

/// The kind of a field that is not stored under a name, with its attributes.
fn unnamed(shape: &Shape<'_>, body: &Body<'_>, field: &Field<'_>) -> Result<TokenStream> {
    let member = member_of(shape, field);
    if !field.attributes.needs_a_place() {
        return Ok(quote!(#member.kind));
    }
    if let Some((name, _)) = field.attributes.indexes.iter().flat_map(|own| &own.only).next() {
        return Err(syn::Error::new_spanned(name, "`only_where` needs a struct with named fields"));
    }
    let indexes = field
        .attributes
        .indexes
        .iter()
        .map(|own| index(body, own, quote!(::smolsoup::Path::new())));
    let indexes: Vec<_> = indexes.collect::<Result<_>>()?;
    Ok(quote!({
        let __derived::Member { kind: __kind, on_remove: __on_remove, search: __search, .. } = #member;
        let __marks = __derived::Marks { on_remove: __on_remove, search: __search, indexes: ::std::vec![#(#indexes),*] };
        __derived::Kind::Marked(::std::boxed::Box::new(__marks), ::std::boxed::Box::new(__kind))
    }))
}

fn record(shape: &Shape<'_>, body: &Body<'_>, indexes: &[TokenStream]) -> Result<TokenStream> {
    let mut code = TokenStream::new();
    // Serde stores the name of such a struct, and never reads it.
    if let (TagType::Internal { tag }, None) = (shape.container.attrs.tag(), body.variant) {
        code.extend(quote!(__record.members.push(__derived::Member::optional(#tag, __derived::Kind::Text(__derived::Format::Any)));));
    }
    for field in &body.fields {
        let member = member_of(shape, field);
        let name = field.name();
        code.extend(if field.serde.attrs.flatten() {
            quote!({
                let __inside = #member.kind;
                __types.flatten(&mut __record, __inside);
            })
        } else {
            quote!(__record.members.push(#member);)
        });
        for own in &field.attributes.indexes {
            let own = index(body, own, quote!(::smolsoup::Path::new().key(#name)))?;
            code.extend(quote!(__record.indexes.push(#own);));
        }
    }
    Ok(quote!({
        let mut __record = <__derived::Record as ::std::default::Default>::default();
        #code
        #(__record.indexes.push(#indexes);)*
        __derived::Kind::Record(__record)
    }))
}
