//! How the strings of a key are compared.

use anyhow::Result;
use smolsoup::{Field, Index, Path, Soup, View};

use crate::condition::SoupQuery;

#[derive(Clone, Copy)]
pub(super) enum Case {
    Exact,
    Caseless,
    Folded,
}

impl Case {
    /// An upsert has to take for equal what a unique index on its key does.
    pub(super) fn of_unique_index(view: &View, soup: Soup, key: &Path) -> Result<Self> {
        let is_on_key = |index: &&Index| matches!(index.parts(), [part] if matches!(&part.field, Field::Path(own) if own.steps().eq(key.steps())));
        Ok(
            match view.indexes(soup)?.into_iter().filter(is_on_key).find(|index| index.is_unique())
            {
                Some(index) if index.is_folded() => Self::Folded,
                Some(index) if index.is_caseless() => Self::Caseless,
                _ => Self::Exact,
            },
        )
    }

    pub(super) fn query(self, view: &View, soup: Soup) -> SoupQuery<'_> {
        match self {
            Self::Exact => view.query(soup),
            Self::Caseless => view.query(soup).caseless(),
            Self::Folded => view.query(soup).folded(),
        }
    }

    pub(super) fn index(self, key: &Path) -> Index {
        match self {
            Self::Exact => Index::on(key),
            Self::Caseless => Index::on(key).caseless(),
            Self::Folded => Index::on(key).folded(),
        }
    }
}
