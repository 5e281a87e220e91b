//! The code that describes a type to the store.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde_derive_internals::ast::{Data, Style};
use serde_derive_internals::attr::{Default, TagType};
use syn::Result;

use crate::attributes::Index;
use crate::field::{Body, Field, Shape, former_names};
use crate::types::kind_of;

/// A function for each field that describes it, and a type for each that has its own functions for serde.
pub fn members(shape: &Shape<'_>) -> TokenStream {
    let member = |field: &Field<'_>| {
        let (serde, function, name, codec) =
            (&field.serde.attrs, field.member(), field.name(), codec(field));
        let (kind, absence) = (field.attributes.ordered(field_kind(field)), absence(shape, field));
        let (former_names, is_key) =
            (former_names(serde.name(), serde.aliases()), field.attributes.is_key);
        let on_remove = option(
            field.attributes.on_remove.as_ref().map(|action| quote!(__derived::OnRemove::#action)),
        );
        let search =
            option(field.attributes.search.as_ref().map(|weight| quote!((#weight) as f64)));
        quote! {
            #codec
            fn #function(__types: &mut __derived::Types) -> __derived::Member {
                let __kind = #kind;
                __derived::Member {
                    name: #name.into(),
                    former_names: #former_names,
                    absence: #absence,
                    kind: __kind,
                    on_remove: #on_remove,
                    is_key: #is_key,
                    search: #search,
                }
            }
        }
    };
    shape.bodies.iter().flat_map(|body| &body.fields).map(member).collect()
}

fn option(inside: Option<TokenStream>) -> TokenStream {
    inside.map_or(
        quote!(::std::option::Option::None),
        |inside| quote!(::std::option::Option::Some(#inside)),
    )
}

fn codec(field: &Field<'_>) -> Option<TokenStream> {
    let (codec, serde, ty) = (field.codec()?, &field.serde.attrs, field.serde.ty);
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
        pub enum #codec {}

        impl __derived::Codec<#ty> for #codec {
            fn serialize<__S: __derived::serde::Serializer>(__value: &#ty, __to: __S) -> ::std::result::Result<__S::Ok, __S::Error> {
                #serialize(__value, __to)
            }

            fn deserialize<'de, __D: __derived::serde::Deserializer<'de>>(__from: __D) -> ::std::result::Result<#ty, __D::Error> {
                #deserialize(__from)
            }
        }
    })
}

fn field_kind(field: &Field<'_>) -> TokenStream {
    let (serde, ty) = (&field.serde.attrs, field.serde.ty);
    match field.codec() {
        _ if serde.skip_deserializing() => quote!(__derived::Kind::Any),
        Some(codec) => {
            // The name of a module says what the stored form is, and its place in the program does not.
            let mut names = serde
                .serialize_with()
                .or(serde.deserialize_with())
                .into_iter()
                .flat_map(|path| path.path.segments.iter().rev());
            let is_telling =
                |name: &String| !matches!(name.as_str(), "serialize" | "deserialize" | "option");
            let name = names
                .by_ref()
                .map(|name| name.ident.to_string())
                .find(is_telling)
                .unwrap_or("its own functions".into());
            quote!(__types.coded::<#ty, #codec>(#name))
        }
        None => kind_of(ty),
    }
}

fn absence(shape: &Shape<'_>, field: &Field<'_>) -> TokenStream {
    let (serde, ty, member, ident) =
        (&field.serde.attrs, field.serde.ty, &field.serde.member, &shape.container.ident);
    let default = match (serde.default(), shape.container.attrs.default()) {
        _ if serde.skip_deserializing() => return quote!(__derived::Absence::Null),
        (Default::Default, _) => quote!(<#ty as ::std::default::Default>::default()),
        (Default::Path(path), _) => quote!(#path()),
        (_, Default::Default) => quote!(<#ident as ::std::default::Default>::default().#member),
        (_, Default::Path(path)) => quote!(#path().#member),
        _ if serde.deserialize_with().is_none() => return quote!(__derived::absence_of(&__kind)),
        _ => return quote!(__derived::Absence::Refused),
    };
    match field.codec() {
        Some(codec) => {
            quote!(__derived::default_of(|| __derived::Coded::<#ty, #codec>(#default, ::std::marker::PhantomData)))
        }
        None => quote!(__derived::default_of::<#ty>(|| #default)),
    }
}

/// The body of `Object::describe`.
pub fn kind(shape: &Shape<'_>) -> Result<TokenStream> {
    let kind = match (&shape.container.data, &shape.bodies[..]) {
        (_, []) => {
            return Ok(shape
                .attributes
                .ordered(quote!(__types.checked::<Self>(__derived::Kind::Any))));
        }
        (Data::Struct(..), [body, ..]) => {
            content(shape, body)?.unwrap_or(quote!(__derived::Kind::Null))
        }
        (Data::Enum(_), bodies) => variants(shape, bodies)?,
    };
    let kind = shape.attributes.ordered(quote!({
        let mut __is_known = true;
        let __kind = #kind;
        if __is_known { __kind } else { __types.checked::<Self>(__kind) }
    }));
    Ok(kind)
}

fn variants(shape: &Shape<'_>, bodies: &[Body<'_>]) -> Result<TokenStream> {
    let (mut variants, mut names) = (Vec::new(), Vec::new());
    for (body, variant) in bodies.iter().filter_map(|body| Some((body, &body.variant?.attrs))) {
        let (name, former_names) = (
            &variant.name().serialize_name().value,
            former_names(variant.name(), variant.aliases()),
        );
        let content = option(content(shape, body)?);
        variants.push(quote!(__derived::Variant { name: #name.into(), former_names: #former_names, content: #content }));
        names.push(name);
    }
    let tagging = match shape.container.attrs.tag() {
        TagType::Internal { tag } => quote!(Internal { tag: #tag.into() }),
        TagType::Adjacent { tag, content } => {
            quote!(Adjacent { tag: #tag.into(), content: #content.into() })
        }
        _ => quote!(External),
    };
    let kind = quote!(__derived::Kind::Enum(__derived::Enum { tagging: __derived::Tagging::#tagging, variants: ::std::vec![#(#variants),*] }));
    if !bodies.iter().all(|body| matches!(body.style, Style::Unit)) {
        return Ok(kind);
    }
    let ranked = ranked(shape, &names);
    Ok(quote!(__derived::Kind::Ordered(#ranked, ::std::boxed::Box::new(#kind))))
}

/// The order of plain variants, which is that of their discriminants, as `derive(Ord)` has it.
fn ranked(shape: &Shape<'_>, names: &[&String]) -> TokenStream {
    let (ident, all) = (&shape.container.ident, shape.container.original);
    let is_numbered = matches!(&all.data, syn::Data::Enum(own)
        if own.variants.iter().any(|variant| variant.discriminant.is_some())
            && own.variants.iter().all(|variant| variant.fields.is_empty()));
    let variants = shape.bodies.iter().filter_map(|body| body.variant).map(|own| &own.ident);
    let discriminants = variants.enumerate().map(|(place, variant)| match is_numbered {
        true => quote!(#ident::#variant as i128),
        false => quote!(#place as i128),
    });
    quote!(__derived::ranked(::std::vec![#((#discriminants, #names)),*]))
}

/// `None` if nothing is stored for it.
fn content(shape: &Shape<'_>, body: &Body<'_>) -> Result<Option<TokenStream>> {
    let members = body.fields.iter().map(Field::member);
    Ok(match body.style {
        Style::Unit => None,
        Style::Newtype => {
            body.fields.first().map(Field::member).map(|member| quote!(#member(__types).kind))
        }
        Style::Tuple => {
            Some(quote!(__derived::Kind::Tuple(::std::vec![#(#members(__types).kind),*])))
        }
        Style::Struct => Some(record(shape, body)?),
    })
}

fn record(shape: &Shape<'_>, body: &Body<'_>) -> Result<TokenStream> {
    let mut code = TokenStream::new();
    if let (TagType::Internal { tag }, None) = (shape.container.attrs.tag(), body.variant) {
        code.extend(quote!(__record.members.push(__derived::Member::tag(#tag));));
    }
    for field in &body.fields {
        let member = field.member();
        code.extend(match field.serde.attrs.flatten() {
            true => quote!({
                let __inside = #member(__types).kind;
                __is_known &= __types.flatten(&mut __record, &__inside);
            }),
            false => quote!(__record.members.push(#member(__types));),
        });
        for own in &field.attributes.indexes {
            code.extend(index(body, own, vec![field.name()])?);
        }
    }
    for own in &body.attributes.indexes {
        code.extend(index(
            body,
            own,
            own.fields.iter().map(|field| Ok(body.field(field)?.name())).collect::<Result<_>>()?,
        )?);
    }
    Ok(quote!({
        let mut __record = <__derived::Record as ::std::default::Default>::default();
        #code
        __derived::Kind::Record(__record)
    }))
}

fn index(body: &Body<'_>, index: &Index, members: Vec<&str>) -> Result<TokenStream> {
    let Index { is_unique, is_descending, .. } = index;
    let collation = index.collation.clone().unwrap_or(format_ident!("Exact"));
    let only = index.only.iter().map(|(field, value)| {
        let (name, ty) = body.field(field).map(|field| (field.name(), field.serde.ty))?;
        Ok(quote!((#name.into(), __types.literal::<#ty>(#value))))
    });
    let only: Vec<_> = only.collect::<Result<_>>()?;
    Ok(quote! {
        __record.indexes.push(__derived::DeclaredIndex {
            members: ::std::vec![#(#members.into()),*],
            is_unique: #is_unique,
            is_descending: #is_descending,
            collation: __derived::Collation::#collation,
            only: ::std::vec![#(#only),*],
        });
    })
}
