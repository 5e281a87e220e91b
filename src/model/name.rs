//! Soup names, interned for the life of the process.
//!
//! A reference is `Copy` and prints as `people/17`, so it holds a small number that stands for
//! the name. Names parsed from text can come from anyone, and so draw on a fixed allowance.

use std::collections::HashMap;
use std::sync::LazyLock;

use parking_lot::RwLock;

use crate::error::{Error, Result};

/// The longest name that a soup can have, in bytes.
pub const MAX_SOUP_NAME_BYTES: usize = 255;

/// How many names that belong to no known soup may be parsed.
const MAX_UNKNOWN_NAMES: usize = 16_384;

#[derive(Default)]
struct Names {
    texts: Vec<&'static str>,
    ids: HashMap<&'static str, NameId>,
    unknown: usize,
}

static NAMES: LazyLock<RwLock<Names>> = LazyLock::new(RwLock::default);

/// Stands for one soup name in this process. Never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NameId(pub(super) u32);

impl NameId {
    pub(crate) const NONE: Self = Self(u32::MAX);

    /// Interns the name of a soup that exists.
    pub(crate) fn of_soup(name: &str) -> Self {
        Self::find(name).unwrap_or_else(|| NAMES.write().insert(name))
    }

    /// Interns a name from outside, unless too many such names were seen.
    pub(super) fn of_text(name: &str) -> Option<Self> {
        Self::find(name).or_else(|| {
            let mut names = NAMES.write();
            names.unknown += 1;
            (names.unknown <= MAX_UNKNOWN_NAMES).then(|| names.insert(name))
        })
    }

    pub(crate) fn find(name: &str) -> Option<Self> {
        NAMES.read().ids.get(name).copied()
    }

    pub(crate) fn text(self) -> Option<&'static str> {
        NAMES.read().texts.get(self.0 as usize).copied()
    }
}

impl Names {
    fn insert(&mut self, name: &str) -> NameId {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        let text = String::from(name).leak();
        let id = NameId(self.texts.len() as u32);
        self.texts.push(text);
        self.ids.insert(text, id);
        id
    }
}

/// Refuses a name that would make `SOUP/ID` ambiguous.
pub(crate) fn check_soup_name(name: &str) -> Result<()> {
    let cause = if name.is_empty() {
        "it is empty"
    } else if name.len() > MAX_SOUP_NAME_BYTES {
        "it is longer than the limit of 255 bytes"
    } else if name.contains('/') {
        "it holds a `/`, which separates a soup from an id"
    } else if name.starts_with(['@', '#']) {
        "it starts with `@` or `#`, which mark loose objects and dropped soups"
    } else {
        return Ok(());
    };
    let name = name.chars().take(MAX_SOUP_NAME_BYTES).collect();
    Err(Error::BadSoupName { name, cause })
}
