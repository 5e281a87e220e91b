//! Taking a soup's indexes through a migration.
//!
//! An index stays if the new description makes the same keys of the same values. The writes of the migration then
//! keep it up, as any do. The others are dropped first and built last.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::engine::Soup;
use crate::error::{Error, Result};
use crate::heap::{Path, Reading};
use crate::index::{Duplicates, resolve};
use crate::schema::placed::Placed;
use crate::schema::{
    Description, Index, StoredIndex, Work, compare, renamed_path, renamed_variant,
};
use crate::write::Writing;

/// The indexes that a soup is to have after its migration.
pub(super) struct Wanted {
    soup: Soup,
    description: Arc<Description>,
    /// Those that were added to the soup and not declared, under their new names for fields and variants.
    added: Vec<Index>,
}

impl Wanted {
    pub(super) fn new(
        soup: Soup,
        added: Vec<Index>,
        old: Option<&Description>,
        description: Arc<Description>,
    ) -> Result<Self> {
        let added = added.iter().map(|index| moved(soup, index, old, &description));
        Ok(Self { soup, added: added.collect::<Result<_>>()?, description })
    }

    fn all(&self) -> impl Iterator<Item = &Index> {
        self.description.declared().indexes.iter().chain(&self.added)
    }

    /// Drops the indexes that cannot stay. The soup has its new description by now.
    pub(super) fn keep_or_drop(&self, writing: &mut Writing<'_>) -> Result<()> {
        let number = self.soup.number();
        let mut kept = BTreeMap::new();
        // One that cannot be resolved is refused when it is built.
        for index in self.all().filter_map(|index| resolve(writing, number, index.clone()).ok()) {
            if let Ok(stored) = writing.stored_index(self.soup, &index.name())
                && has_same_keys(stored, &index, &self.description)?
            {
                kept.insert(stored.name.clone(), index);
            }
        }
        writing.upkeep().drop_indexes(number, |index| !kept.contains_key(&index.name))?;
        writing.engine().edit_settings(number, |settings| {
            for stored in &mut settings.indexes {
                stored.definition = kept[&stored.name].clone();
                stored.description = Some(self.description.clone());
            }
        })
    }

    /// Builds those that the soup lacks.
    pub(super) fn build(&self, writing: &mut Writing<'_>) -> Result<()> {
        let number = self.soup.number();
        let mut names = Vec::new();
        for index in self.all() {
            match writing.upkeep().add_index(self.soup, index.clone(), Duplicates::Refused) {
                Err(
                    error @ (Error::NoSuchField { .. }
                    | Error::IndexExists { .. }
                    | Error::BadIndex { .. }),
                ) if self.added.contains(index) => return Err(in_the_way(self.soup, index, error)),
                other => names.push(other?),
            }
        }
        // Their order must not depend on which of them could stay.
        let place = |index: &StoredIndex| names.iter().position(|name| *name == index.name);
        writing.engine().edit_settings(number, |settings| settings.indexes.sort_by_key(place))
    }
}

fn in_the_way(soup: Soup, index: &Index, cause: impl std::fmt::Display) -> Error {
    super::refusal(soup, format_args!("{cause}; drop the index {:?} first", index.name()))
}

/// An index under the present names of its fields and variants. It leaves it to `new` how they are read.
fn moved(soup: Soup, index: &Index, old: Option<&Description>, new: &Description) -> Result<Index> {
    let moved_path = |path: &Path| Ok(renamed_path(new.root(), &without_old_reading(path, old)));
    let moved_text = |path: &Path, text: &str| match renamed_variant(new.root(), path, text) {
        Some(name) => Ok(name.to_string()),
        None => Err(in_the_way(soup, index, format_args!("`{path}` has no variant {text:?}"))),
    };
    named_after_move(index, index.clone().with_paths(moved_path)?.with_only_texts(moved_text)?)
}

/// An index after a change that has a place in the history.
pub(super) fn after_change(
    index: &Index,
    change: &Placed,
    old: Option<&Description>,
) -> Result<Index> {
    let moved_text = |path: &Path, text: &str| Ok(change.moved_text(path, text).to_string());
    let moved_path = |path: &Path| {
        let moved = change.moved_path(&without_old_reading(path, old));
        Ok(if moved.has_steps_of(path) { path.clone() } else { moved })
    };
    named_after_move(index, index.clone().with_only_texts(moved_text)?.with_paths(moved_path)?)
}

fn without_old_reading(path: &Path, old: Option<&Description>) -> Path {
    let described = old.and_then(|old| old.root().follow_locally(path));
    if described.is_some_and(|own| own.reading() == path.reading()) {
        path.clone().read_as(Reading::Plain)
    } else {
        path.clone()
    }
}

/// An index that was named by its fields takes their new names.
fn named_after_move(index: &Index, moved: Index) -> Result<Index> {
    let plain = index.clone().with_paths(|path| Ok(path.clone().read_as(Reading::Plain)))?;
    let is_named_by_its_fields =
        [index, &plain].iter().any(|own| own.name_by_fields() == index.name());
    Ok(if is_named_by_its_fields && !moved.has_steps_of(index) {
        moved.clone().named(&moved.name_by_fields())
    } else {
        moved
    })
}

/// Whether `wanted`, under the description `new`, makes the keys that `stored` has of the stored entries.
fn has_same_keys(stored: &StoredIndex, wanted: &Index, new: &Description) -> Result<bool> {
    let old = stored.description.as_deref();
    if stored.has_duplicates {
        return Ok(false);
    } else if wanted.is_words() {
        let has_same_text = |path: &Path| {
            let changes =
                compare(old?.root().follow_locally(path)?, new.root().follow_locally(path)?);
            let is_same = changes.obstacles.is_empty() && changes.work < Work::Rewrite;
            (is_same && !changes.changes_text).then_some(())
        };
        let mut paths = wanted.parts().iter().filter_map(|part| part.keyed.as_path());
        return Ok(stored.definition.has_keys_of(wanted)
            && paths.all(|path| has_same_text(path).is_some()));
    }
    // A variant that is added at the end changes no rank, and no entry has it yet.
    let with_added_variants = |path: &Path| {
        let readings =
            [old, Some(new)].map(|own| Some(own?.root().follow_locally(path)?.reading()));
        Ok(match readings {
            [Some(was @ Reading::Ranked(names)), Some(now @ Reading::Ranked(more))]
                if was == path.reading() && more.starts_with(names) =>
            {
                path.clone().read_as(now.clone())
            }
            _ => path.clone(),
        })
    };
    Ok(stored.definition.clone().with_paths(with_added_variants)?.has_keys_of(wanted))
}
