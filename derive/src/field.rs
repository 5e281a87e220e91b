//! A type's fields, with serde's attributes and ours.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use serde_derive_internals::ast::{self, Container, Data, Style};
use serde_derive_internals::attr::TagType;
use serde_derive_internals::name::{MultiName, Name};
use syn::{Error, Ident, Member, Result};

use crate::attributes::{Attributes, Site};
use crate::generics::Generics;

pub struct Shape<'a> {
    pub container: &'a Container<'a>,
    pub generics: Generics<'a>,
    pub attributes: Attributes,
    /// One for a struct, and one for each variant of an enum. None if serde does not store the type by its fields.
    pub bodies: Vec<Body<'a>>,
}

/// The fields of a struct, or of one variant.
pub struct Body<'a> {
    pub variant: Option<&'a ast::Variant<'a>>,
    pub style: Style,
    pub attributes: Attributes,
    /// Those that are stored.
    pub fields: Vec<Field<'a>>,
}

pub struct Field<'a> {
    pub serde: &'a ast::Field<'a>,
    pub attributes: Attributes,
    /// Its place among all the fields of its type, for the names of what is generated for it.
    pub number: usize,
}

impl<'a> Shape<'a> {
    pub fn of(container: &'a Container<'a>) -> Result<Self> {
        let serde = &container.attrs;
        let mut count = 0;
        let own_attributes = || Attributes::parse(&container.original.attrs, Site::Type);
        let mut is_opaque =
            serde.type_from().or(serde.type_try_from()).or(serde.type_into()).is_some();
        let bodies = match &container.data {
            Data::Struct(style, fields) => {
                let style = if serde.transparent() { Style::Newtype } else { *style };
                vec![Body::new(None, (style, fields), own_attributes()?, &mut count)?]
            }
            Data::Enum(variants) => {
                let has_own_form = |variant: &ast::Variant<'_>| {
                    variant.attrs.serialize_with().or(variant.attrs.deserialize_with()).is_some()
                };
                is_opaque |= variants.iter().any(has_own_form);
                if !own_attributes()?.indexes.is_empty() {
                    return Err(Error::new_spanned(
                        &container.ident,
                        "an index is on fields, so declare it in a variant",
                    ));
                }
                let stored = variants.iter().filter(|variant| !variant.attrs.skip_deserializing());
                let body = |variant: &'a ast::Variant<'a>| {
                    check_names(
                        variant.attrs.name(),
                        variant.attrs.aliases().iter().chain(
                            variant
                                .attrs
                                .skip_serializing()
                                .then(|| variant.attrs.name().serialize_name()),
                        ),
                    )?;
                    Body::new(
                        Some(variant),
                        (variant.style, &variant.fields),
                        Attributes::parse(&variant.original.attrs, Site::Type)?,
                        &mut count,
                    )
                };
                stored.map(body).collect::<Result<_>>()?
            }
        };
        let generics = Generics::of(container);
        let mut shape = Self { container, generics, attributes: own_attributes()?, bodies };
        if is_opaque && shape.has_attributes() {
            return Err(Error::new_spanned(
                &container.ident,
                "serde does not store this type by its fields, so they can have no `#[soup(…)]`",
            ));
        }
        if is_opaque {
            shape.bodies.clear();
        }
        Ok(shape)
    }

    pub fn has_attributes(&self) -> bool {
        self.bodies.iter().any(|body| {
            body.attributes.needs_a_place()
                || body.fields.iter().any(|field| field.attributes.needs_a_place())
        })
    }

    /// Whether a body is a variant that is stored with no name.
    pub fn is_untagged(&self, body: &Body<'_>) -> bool {
        let is_untagged = matches!(self.container.attrs.tag(), TagType::None);
        body.variant.is_some_and(|variant| is_untagged || variant.attrs.untagged())
    }
}

impl<'a> Body<'a> {
    fn new(
        variant: Option<&'a ast::Variant<'a>>,
        (style, all): (Style, &'a [ast::Field<'a>]),
        attributes: Attributes,
        count: &mut usize,
    ) -> Result<Self> {
        let mut fields = Vec::new();
        for serde in all {
            let own = Attributes::parse(&serde.original.attrs, Site::Field)?;
            let is_stored = !serde.attrs.skip_serializing();
            let has_name = is_stored && matches!(style, Style::Struct) && !serde.attrs.flatten();
            if own.needs_a_place() && (!is_stored || serde.attrs.flatten()) {
                return Err(Error::new_spanned(
                    serde.original,
                    "this field has no place of its own in the store, so put the attribute on one that has",
                ));
            } else if own.is_key && !has_name {
                return Err(Error::new_spanned(
                    serde.original,
                    "only a named field can be a `key`",
                ));
            } else if own.merge.is_some() && !has_name {
                return Err(Error::new_spanned(
                    serde.original,
                    "only a named field can say how it merges",
                ));
            } else if has_name && !serde.attrs.skip_deserializing() {
                check_names(serde.attrs.name(), serde.attrs.aliases())?;
            }
            if is_stored {
                fields.push(Field { serde, attributes: own, number: *count });
            }
            *count += 1;
        }
        Ok(Self { variant, style, attributes, fields })
    }

    pub fn field(&self, member: &Member) -> Result<&Field<'a>> {
        let field = self
            .fields
            .iter()
            .find(|field| field.serde.member == *member && !field.serde.attrs.flatten());
        let name = quote!(#member);
        field.ok_or_else(|| Error::new_spanned(member, format!("no field `{name}` is stored here")))
    }

    /// The variant of `Step` that leads to one of its fields, if that has a place of its own.
    pub fn step_to(&self, field: &Field<'_>) -> Option<TokenStream> {
        let name = field.name();
        let position = self.fields.iter().position(|own| own.number == field.number);
        match self.style {
            Style::Struct if !field.serde.attrs.flatten() => Some(quote!(Key(#name))),
            Style::Tuple => Some(quote!(Index(#position))),
            _ => None,
        }
    }
}

fn check_names<'n>(name: &MultiName, aliases: impl IntoIterator<Item = &'n Name>) -> Result<()> {
    let written = name.serialize_name();
    if name.deserialize_name() == written || aliases.into_iter().any(|alias| alias == written) {
        Ok(())
    } else {
        Err(Error::new(
            written.span,
            format!(
                "it is written as \"{written}\" and read under another name, so it could not be loaded"
            ),
        ))
    }
}

/// The names that it is read under, and not written under.
pub fn former_names<'n>(
    name: &'n MultiName,
    aliases: impl IntoIterator<Item = &'n Name>,
) -> TokenStream {
    let former = aliases
        .into_iter()
        .filter(|alias| *alias != name.serialize_name())
        .map(|alias| &alias.value);
    quote!(::std::vec![#(#former.into()),*])
}

impl Field<'_> {
    pub fn name(&self) -> &str {
        &self.serde.attrs.name().serialize_name().value
    }

    /// The function that describes it.
    pub fn member(&self) -> Ident {
        format_ident!("__member_{}", self.number)
    }

    /// The type that stands for its own functions for serde, if it has some.
    pub fn codec(&self) -> Option<Ident> {
        self.serde
            .attrs
            .serialize_with()
            .or(self.serde.attrs.deserialize_with())
            .map(|_| format_ident!("FunctionsOfField{}", self.number))
    }
}
