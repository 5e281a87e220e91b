//! The fields of an index that is declared on a type, and the code that describes an index.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use serde_derive_internals::ast::Style;
use syn::parse::ParseStream;
use syn::{Error, Expr, Ident, Lit, Member, Result};

use crate::attributes::Index;
use crate::field::Body;

/// Such as `age`, `address.city descending` or `pets.any().name`.
pub struct IndexField {
    first: Member,
    /// The typed field that it ends at, by way of `__whole`, which is that of the first. `None` if that is all.
    inside: Option<TokenStream>,
    is_descending: bool,
}

impl IndexField {
    pub fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut field = Self::of(&input.parse()?)?;
        if let Some(word) = input.parse::<Option<Ident>>()? {
            if word != "descending" {
                return Err(Error::new_spanned(word, "expected `descending` or a comma"));
            }
            field.is_descending = true;
        }
        Ok(field)
    }

    fn of(path: &Expr) -> Result<Self> {
        let alone = |first| Ok(Self { first, inside: None, is_descending: false });
        let then = |start: &Expr, call: &dyn Fn(TokenStream) -> TokenStream| {
            let field = Self::of(start)?;
            Ok(Self { inside: Some(call(field.inside.unwrap_or(quote!(&__whole)))), ..field })
        };
        match path {
            Expr::Path(name) => alone(Member::Named(name.path.require_ident()?.clone())),
            Expr::Lit(syn::ExprLit { lit: Lit::Int(index), .. }) => {
                alone(Member::from(index.base10_parse::<usize>()?))
            }
            Expr::Field(field) => {
                let method = match &field.member {
                    Member::Named(name) => name.clone(),
                    Member::Unnamed(index) => format_ident!("_{}", index.index, span = index.span),
                };
                then(
                    &field.base,
                    &|outer| quote_spanned!(Span::call_site().located_at(method.span())=> __derived::fields_in(&#outer).#method()),
                )
            }
            Expr::MethodCall(call) if call.method == "any" && call.args.is_empty() => {
                then(&call.receiver, &|outer| quote!((#outer).any()))
            }
            other => Err(Error::new_spanned(
                other,
                "expected a field, as in `age`, `address.city` or `pets.any().name`",
            )),
        }
    }

    /// An expression for its `Indexed`.
    fn described(&self, body: &Body<'_>) -> Result<TokenStream> {
        let Self { inside, is_descending, .. } = self;
        let field = body.field(&self.first)?;
        let ty = field.serde.ty;
        let step = body.step_to(field);
        if inside.is_some() && field.codec().is_some() {
            let cause =
                "this field is stored by `#[serde(with)]`, so what is inside it is not known";
            return Err(Error::new_spanned(&self.first, cause));
        }
        let Some(step) = step.filter(|_| !matches!(body.style, Style::Newtype)) else {
            let cause = "this field is not stored under a name of its own, so put the attribute on it or inside it";
            return Err(Error::new_spanned(&self.first, cause));
        };
        let inside = inside.clone().unwrap_or(quote!(__whole));
        Ok(quote! {
            __types.indexed(
                ::smolsoup::Step::#step,
                || {
                    let __whole = __derived::whole::<#ty>();
                    ::smolsoup::ToPath::to_path(&#inside).map(::std::borrow::Cow::into_owned)
                },
                #is_descending,
            )
        })
    }
}

/// An expression for a `DeclaredIndex`. One that lists no fields is on what `own_path` leads to.
pub fn index(body: &Body<'_>, index: &Index, own_path: TokenStream) -> Result<TokenStream> {
    let Index { is_unique, is_descending, .. } = index;
    let members = match &index.fields[..] {
        [] => vec![quote!(__derived::Indexed::at(&#own_path, false))],
        fields => fields.iter().map(|field| field.described(body)).collect::<Result<_>>()?,
    };
    let collation = index.collation.clone().unwrap_or(format_ident!("Exact"));
    let only = index.only.iter().map(|(field, value)| {
        let field = body.field(&Member::Named(field.clone()))?;
        let name = field.name();
        let ty = field.serde.ty;
        Ok(quote!((#name.into(), __types.literal::<#ty>(#value))))
    });
    let only: Vec<_> = only.collect::<Result<_>>()?;
    Ok(quote! {
        __derived::DeclaredIndex {
            members: ::std::vec![#(#members),*],
            is_unique: #is_unique,
            is_descending: #is_descending,
            collation: __derived::Collation::#collation,
            only: ::std::vec![#(#only),*],
        }
    })
}
