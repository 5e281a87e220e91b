//! A type's parameters, and the bounds under which it is an `Object`.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use serde_derive_internals::ast::Container;
use serde_derive_internals::attr::Default;
use syn::{GenericParam, Ident, Type, WherePredicate, parse_quote};

use crate::types::arguments;

pub struct Generics<'a> {
    all: &'a syn::Generics,
    /// The type with its parameters, as in `Versioned<T>`.
    pub this: TokenStream,
    bounds: Vec<WherePredicate>,
}

impl<'a> Generics<'a> {
    pub fn of(container: &'a Container<'a>) -> Self {
        let ident = &container.ident;
        let all = container.generics;
        let (_, with_parameters, given) = all.split_for_impl();
        let mut own = Self {
            all,
            this: quote!(#ident #with_parameters),
            bounds: given.into_iter().flat_map(|given| given.predicates.iter().cloned()).collect(),
        };
        if own.is_empty() {
            return own;
        }
        let this = own.this.clone();
        own.require_serde(&this);
        for parameter in own.type_parameters() {
            own.bounds.push(parse_quote!(#parameter: 'static));
        }
        // Where serde has been told the bounds, a parameter may be a mere marker.
        let has_own_bounds = container.attrs.de_bound().is_some();
        if let Default::Default = container.attrs.default() {
            own.bounds.push(parse_quote!(#this: ::std::default::Default));
        }
        for field in container.data.all_fields() {
            let serde = &field.attrs;
            let ty = field.ty;
            if matches!(serde.default(), Default::Default) && own.is_mentioned_in(ty) {
                own.bounds.push(parse_quote!(#ty: ::std::default::Default));
            }
            let is_plain = !serde.skip_serializing()
                && !serde.skip_deserializing()
                && serde.serialize_with().or(serde.deserialize_with()).is_none();
            if is_plain && own.is_mentioned_in(field.ty) {
                if !has_own_bounds && serde.de_bound().is_none() {
                    own.require_serde_of_parameters(field.ty);
                } else {
                    own.require_serde(field.ty);
                }
            }
        }
        own
    }

    fn require_serde(&mut self, ty: &impl ToTokens) {
        let serde = quote!(::smolsoup::derived::serde);
        self.bounds.push(parse_quote!(#ty: #serde::Serialize + #serde::de::DeserializeOwned));
    }

    /// As serde does, it takes each parameter in a stored field to be stored, and each of its associated types.
    fn require_serde_of_parameters(&mut self, ty: &Type) {
        if let Type::Path(path) = ty {
            let first = path.path.segments.first();
            let last = path.path.segments.last();
            if last.is_some_and(|last| last.ident == "PhantomData") {
                return;
            } else if path.qself.is_some()
                || first.is_some_and(|first| self.type_parameters().contains(&&first.ident))
            {
                return self.require_serde(ty);
            }
        }
        for argument in arguments(ty, self) {
            self.require_serde_of_parameters(argument);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.params.is_empty()
    }

    pub fn type_parameters(&self) -> Vec<&'a Ident> {
        self.all.type_params().map(|parameter| &parameter.ident).collect()
    }

    pub fn is_mentioned_in(&self, ty: &Type) -> bool {
        fn mentions(tokens: TokenStream, names: &[&Ident]) -> bool {
            tokens.into_iter().any(|token| match token {
                TokenTree::Ident(ident) => names.contains(&&ident),
                TokenTree::Group(group) => mentions(group.stream(), names),
                _ => false,
            })
        }
        mentions(ty.to_token_stream(), &self.names())
    }

    fn names(&self) -> Vec<&'a Ident> {
        let name = |parameter: &'a GenericParam| match parameter {
            GenericParam::Type(own) => Some(&own.ident),
            GenericParam::Const(own) => Some(&own.ident),
            GenericParam::Lifetime(_) => None,
        };
        self.all.params.iter().filter_map(name).collect()
    }

    /// The parameters as they are declared, without their defaults. Each has a comma after it.
    pub fn parameters(&self) -> TokenStream {
        let declared = self.all.params.iter().map(|parameter| match parameter {
            GenericParam::Type(syn::TypeParam { ident, bounds, .. }) => quote!(#ident: #bounds),
            GenericParam::Const(syn::ConstParam { ident, ty, .. }) => quote!(const #ident: #ty),
            GenericParam::Lifetime(own) => quote!(#own),
        });
        quote!(#(#declared,)*)
    }

    /// The parameters as they are passed on. Each has a comma after it.
    pub fn arguments(&self) -> TokenStream {
        let names = self.names();
        quote!(#(#names,)*)
    }

    pub fn bounds(&self) -> TokenStream {
        let bounds = &self.bounds;
        quote!(where #(#bounds,)*)
    }
}
