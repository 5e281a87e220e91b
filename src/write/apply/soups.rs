//! Changes to the soups themselves. What could get in the way of entries goes first, and what checks them comes last.

use super::conflicts::{Conflicts, OnConflict};
use super::merger::is_refusal;
use crate::changeset::Definition;
use crate::engine::{INFO, Objects};
use crate::error::{Error, Result};
use crate::index::Duplicates;
use crate::model::{OwnedValue, SoupNumber};
use crate::schema::Index;
use crate::write::Writing;

/// The change to a soup that the store has.
pub(crate) struct SoupEdit {
    pub(crate) soup: SoupNumber,
    /// `None` if the change makes the soup.
    pub(crate) old: Option<Definition>,
    /// `None` if it drops it.
    pub(crate) new: Option<Definition>,
    /// Whether the soup is to get the new description.
    pub(crate) takes_description: bool,
}

/// The soups that are on their way to other definitions.
pub(crate) struct Reshaping {
    duplicates: Duplicates,
    /// With whether it is without its description meanwhile.
    unfinished: Vec<(SoupNumber, Definition, bool)>,
    to_drop: Vec<SoupNumber>,
}

impl Reshaping {
    pub(crate) fn new(duplicates: Duplicates) -> Self {
        Self { duplicates, unfinished: Vec::new(), to_drop: Vec::new() }
    }

    /// Makes the soups that are to be renamed or dropped let go of the names that others want.
    pub(crate) fn free_names(
        writing: &mut Writing<'_>,
        edits: &[SoupEdit],
        wanted: &[&str],
    ) -> Result<()> {
        for edit in edits {
            let handle = writing.handle::<()>(edit.soup);
            let had_name = edit.old.as_ref().is_some_and(|old| old.name == handle.name());
            let keeps_name = edit.new.as_ref().is_some_and(|new| new.name == handle.name());
            if had_name && !keeps_name && wanted.contains(&handle.name()) {
                let name = free_name(writing, handle.name());
                writing.engine().rename_soup(handle.named(), &name)?;
            }
        }
        Ok(())
    }

    pub(crate) fn begin(
        &mut self,
        writing: &mut Writing<'_>,
        edit: SoupEdit,
        conflicts: &mut Conflicts,
    ) -> Result<()> {
        let SoupEdit { soup, old, new, takes_description } = edit;
        let (Some(new), Some(here)) = (new, Definition::of(writing, soup)) else {
            self.to_drop.push(soup);
            return Ok(());
        };
        if old.as_ref().is_some_and(|old| old.name != new.name) && here.name != new.name {
            let was_renamed = old.as_ref().is_some_and(|old| !here.name.starts_with(&old.name));
            if was_renamed || writing.catalog().number_named(&new.name).is_some() {
                conflicts.add_about_soup(
                    writing,
                    soup,
                    "name",
                    [&here.name, &new.name].map(|name| Some(name.into())),
                )?;
            } else {
                let named = writing.handle::<()>(soup).named();
                writing.engine().rename_soup(named, &new.name)?;
            }
        }
        let is_described_anew = takes_description && here.version() != new.version();
        let had_times = old.as_ref().is_some_and(|old| old.keeps_times);
        let mut wanted = Definition {
            indexes: merged_indexes(old.as_ref(), &here, &new),
            keeps_times: if had_times == new.keeps_times {
                here.keeps_times
            } else {
                new.keeps_times
            },
            description: if is_described_anew { new.description } else { here.description },
            ..here
        };
        wanted.keeps_times |= wanted.indexes.iter().any(Index::uses_times);
        writing.upkeep().drop_indexes(soup, |index| {
            is_described_anew || !wanted.has_index(&index.definition)
        })?;
        writing.engine().keep_times(soup, wanted.keeps_times)?;
        writing.engine().edit_settings(soup, |settings| {
            settings.is_local |= new.is_local;
            settings.description.take_if(|_| is_described_anew);
        })?;
        if writing.entry_count(soup) == 0 && old.is_none() {
            return self.complete(writing, soup, &wanted);
        }
        self.unfinished.push((soup, wanted, is_described_anew));
        Ok(())
    }

    fn complete(
        &self,
        writing: &mut Writing<'_>,
        soup: SoupNumber,
        wanted: &Definition,
    ) -> Result<()> {
        writing
            .engine()
            .edit_settings(soup, |settings| settings.description.clone_from(&wanted.description))?;
        wanted.indexes.iter().try_for_each(|index| self.add_index(writing, soup, index))
    }

    fn add_index(&self, writing: &mut Writing<'_>, soup: SoupNumber, index: &Index) -> Result<()> {
        let handle = writing.handle(soup);
        if writing.stored_index(handle, &index.name()).is_err() {
            writing.upkeep().add_index(handle, index.clone(), self.duplicates)?;
        }
        Ok(())
    }

    /// Gives the soups their new descriptions, so that those rules hold in what is left to do.
    pub(super) fn describe(&self, writing: &mut Writing<'_>) -> Result<()> {
        let mut lacking =
            self.unfinished.iter().filter(|(_, _, lacks_description)| *lacks_description);
        lacking.try_for_each(|(soup, wanted, _)| self.complete(writing, *soup, wanted))
    }

    /// A soup that the other side has added to or edited is not dropped.
    pub(super) fn finish(self, writing: &mut Writing<'_>, conflicts: &mut Conflicts) -> Result<()> {
        for (soup, wanted, _) in &self.unfinished {
            for index in &wanted.indexes {
                match self.add_index(writing, *soup, index) {
                    Err(error) if is_refusal(&error) || matches!(error, Error::BadIndex { .. }) => {
                        conflicts.add_about_soup(
                            writing,
                            *soup,
                            "index",
                            [None, Some(index.to_string().into())],
                        )?
                    }
                    added => added?,
                }
            }
        }
        for soup in self.to_drop {
            let handle = writing.handle(soup);
            if writing.entry_count(soup) == 0 && writing.row((INFO, soup.0.into()))?.is_none() {
                writing.clear(soup)?;
                writing.drop_soup(handle)?;
            } else if conflicts.policy == OnConflict::Keep {
                conflicts.add_about_soup(
                    writing,
                    soup,
                    "name",
                    [Some(OwnedValue::from(handle.name())), None],
                )?;
            }
        }
        Ok(())
    }
}

/// Those that the soup has, less those that the change drops, and with those that it adds under a free name.
fn merged_indexes(old: Option<&Definition>, here: &Definition, new: &Definition) -> Vec<Index> {
    let had = |index: &Index| old.is_some_and(|old| old.has_index(index));
    let mut indexes =
        Vec::from_iter(here.indexes.iter().filter(|own| new.has_index(own) || !had(own)).cloned());
    for index in new.indexes.iter().filter(|index| !had(index)) {
        if indexes.iter().all(|own| own.name() != index.name()) {
            indexes.push(index.clone());
        }
    }
    indexes
}

/// A name like `taken` that no soup has.
pub(crate) fn free_name(objects: &Objects, taken: &str) -> String {
    let stem = &taken[..taken.floor_char_boundary(200)];
    let mut names = (2_u64..).map(|number| format!("{stem} {number}"));
    names
        .find(|name| objects.catalog().number_named(name).is_none())
        .expect("a store has fewer soups than there are numbers")
}
