//! Reading `#[soup(…)]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Error, Expr, Ident, Result, Token};

use crate::indexes::IndexField;

#[derive(Default)]
pub struct Attributes {
    pub indexes: Vec<Index>,
    pub search: Option<Expr>,
    pub is_key: bool,
    /// A variant of `OnRemove`.
    pub on_remove: Option<Ident>,
    /// A variant of `MergeRule`.
    pub merge: Option<Ident>,
    /// A variant of `Reading`.
    order: Option<Ident>,
}

#[derive(Default)]
pub struct Index {
    /// None for the field that the attribute is on.
    pub fields: Vec<IndexField>,
    pub is_unique: bool,
    pub is_descending: bool,
    /// A variant of `Collation`.
    pub collation: Option<Ident>,
    pub only: Vec<(Ident, Expr)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    Field,
    /// A struct, an enum or a variant.
    Type,
}

impl Attributes {
    pub fn parse(attributes: &[Attribute], site: Site) -> Result<Self> {
        let mut all = Self::default();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("soup")) {
            let mut index = Index::default();
            let mut index_count = 0;
            let mut has_option = false;
            attribute.parse_nested_meta(|meta| {
                let name = meta.path.require_ident()?.to_string();
                match (name.as_str(), site) {
                    ("index" | "unique", _) => {
                        index.is_unique = name == "unique";
                        index_count += 1;
                        if site == Site::Type {
                            let fields;
                            syn::parenthesized!(fields in meta.input);
                            index
                                .fields
                                .extend(fields.parse_terminated(IndexField::parse, Token![,])?);
                            if index.fields.is_empty() {
                                return Err(meta.error("an index needs a field"));
                            }
                        }
                    }
                    ("order", _) => {
                        all.order = Some(choice(
                            &meta,
                            [
                                ("time", "Time"),
                                ("number", "Number"),
                                ("duration", "Duration"),
                                ("version", "Version"),
                                ("natural", "Natural"),
                                ("text", "Text"),
                            ],
                        )?)
                    }
                    ("on_remove", Site::Field) => {
                        all.on_remove = Some(choice(
                            &meta,
                            [
                                ("refuse", "Refuse"),
                                ("clear", "Clear"),
                                ("remove_holder", "RemoveHolder"),
                            ],
                        )?)
                    }
                    ("merge", Site::Field) => {
                        all.merge = Some(choice(&meta, [("counter", "Counter"), ("text", "Text")])?)
                    }
                    ("search", Site::Field) if meta.input.peek(Token![=]) => {
                        all.search = Some(meta.value()?.parse()?)
                    }
                    ("search", Site::Field) => all.search = Some(syn::parse_quote!(1)),
                    ("key", Site::Field) => all.is_key = true,
                    _ => {
                        index.option(&name, &meta, site)?;
                        has_option = true;
                    }
                }
                Ok(())
            })?;
            match index_count {
                0 if has_option => {
                    return Err(Error::new_spanned(
                        attribute,
                        "this is an option of an index, so it goes with `index` or `unique`",
                    ));
                }
                0 => {}
                1 => all.indexes.push(index),
                _ => {
                    return Err(Error::new_spanned(
                        attribute,
                        "each `#[soup(…)]` declares one index, and `unique` is one too",
                    ));
                }
            }
        }
        Ok(all)
    }

    /// `kind`, with the order that is asked for.
    pub fn ordered(&self, kind: TokenStream) -> TokenStream {
        match &self.order {
            Some(order) => {
                quote!(__derived::Kind::Ordered(::smolsoup::Reading::#order, ::std::boxed::Box::new(#kind)))
            }
            None => kind,
        }
    }

    /// Whether it has anything but an order, which only a value that has a place in the store can have.
    pub fn needs_a_place(&self) -> bool {
        !self.indexes.is_empty()
            || self.search.is_some()
            || self.is_key
            || self.on_remove.is_some()
            || self.merge.is_some()
    }
}

impl Index {
    fn option(&mut self, name: &str, meta: &ParseNestedMeta<'_>, site: Site) -> Result<()> {
        match name {
            "descending" => self.is_descending = true,
            "caseless" => self.collation = Some(format_ident!("Caseless")),
            "folded" => self.collation = Some(format_ident!("Folded")),
            "only_where" => meta.parse_nested_meta(|field| {
                self.only.push((field.path.require_ident()?.clone(), field.value()?.parse()?));
                Ok(())
            })?,
            _ => {
                let own = if site == Site::Field {
                    "`index`, `unique`, `search`, `on_remove`, `key`, `merge`"
                } else {
                    "`index(…)`, `unique(…)`"
                };
                return Err(meta.error(format!(
                    "expected {own}, `order`, `caseless`, `folded`, `descending` or `only_where(…)`"
                )));
            }
        }
        Ok(())
    }
}

/// Reads `= word`, and gives the variant that goes with the word.
fn choice<const N: usize>(meta: &ParseNestedMeta<'_>, choices: [(&str, &str); N]) -> Result<Ident> {
    let expected = || {
        meta.error(format!(
            "expected one of {}",
            choices.map(|(word, _)| format!("`= {word}`")).join(", ")
        ))
    };
    let word: Ident = meta.value().and_then(|value| value.parse()).map_err(|_| expected())?;
    choices
        .iter()
        .find(|(own, _)| word == own)
        .map(|(_, variant)| format_ident!("{variant}"))
        .ok_or_else(expected)
}
