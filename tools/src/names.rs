//! The names of soups and objects as people type them, and what they name in a store.

use std::str::FromStr;

use anyhow::{Result, anyhow};
use smolsoup::{Entry, Ref, Soup, View};

const MAX_NAMES_LISTED: usize = 8;
const LEAST_SIMILARITY: f64 = 0.6;

/// `people/17` or `@17`. Unlike a [`Ref`], it can be parsed before its store is open.
#[derive(Clone, Debug)]
pub enum ObjectName {
    Entry { soup: String, id: u64 },
    Loose(Ref),
}

impl FromStr for ObjectName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let name = match text.rsplit_once('/') {
            Some((soup, id)) => id.parse().ok().map(|id| Self::Entry { soup: soup.into(), id }),
            None => text.parse().ok().map(Self::Loose),
        };
        name.ok_or("expected SOUP/ID, such as people/17, or @ID for a loose object")
    }
}

impl ObjectName {
    /// A reference to the object, which need not exist.
    pub fn reference(&self, view: &View) -> Result<Ref> {
        match self {
            Self::Entry { soup, id } => Ok(find_soup(view, soup)?.reference(*id)),
            Self::Loose(reference) => Ok(*reference),
        }
    }

    pub fn find<'v>(&self, view: &'v View) -> Result<Entry<'v>> {
        Ok(view.entry(self.reference(view)?)?)
    }
}

/// `people`, `people/17` or `@17`.
#[derive(Clone, Debug)]
pub enum SoupOrObject {
    Soup(String),
    Object(ObjectName),
}

impl FromStr for SoupOrObject {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.contains('/') || text.starts_with('@') {
            return text.parse().map(Self::Object);
        }
        Ok(Self::Soup(text.into()))
    }
}

/// The soup with this name, or an error that offers the names that there are.
pub fn find_soup(view: &View, name: &str) -> Result<Soup> {
    view.soup(name).map_err(|error| {
        let names: Vec<_> = view.soups().map(Soup::name).collect();
        anyhow!("{error}. {}", suggestion(name, &names))
    })
}

/// The name that `wanted` is most likely a misspelling of.
pub fn nearest<'k>(wanted: &str, known: &[&'k str]) -> Option<&'k str> {
    let wanted = wanted.to_lowercase();
    let similarity =
        |name: &str| strsim::normalized_damerau_levenshtein(&wanted, &name.to_lowercase());
    let nearest = known.iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
    nearest.copied().filter(|name| similarity(name) >= LEAST_SIMILARITY)
}

/// A sentence that helps someone who typed `wanted` where only `known` names exist.
pub fn suggestion(wanted: &str, known: &[&str]) -> String {
    match nearest(wanted, known) {
        Some(name) => format!("Did you mean {name:?}?"),
        None if known.is_empty() => "There are none.".into(),
        None => {
            let listed = known.iter().take(MAX_NAMES_LISTED).map(|name| format!("{name:?}"));
            let more = if known.len() > MAX_NAMES_LISTED { " and more" } else { "" };
            format!("Choose from {}{more}.", listed.collect::<Vec<_>>().join(", "))
        }
    }
}
