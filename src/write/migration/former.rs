//! A soup between the steps of a migration, when it has left its old description and does not fit the new one yet.

use std::sync::Arc;

use super::indexes::after_change;
use crate::engine::{Objects, Reform};
use crate::error::{Error, Result};
use crate::heap::{Path, Serialized};
use crate::index::Duplicates;
use crate::model::{Id, OwnedValue, SoupNumber};
use crate::schema::kind::{Kind, Record};
use crate::schema::placed::{Action, Placed};
use crate::schema::{Description, Index, is_among};
use crate::write::Writing;

/// What the soup had when the migration began, and what has become of that.
pub(crate) struct Former {
    soup: SoupNumber,
    description: Option<Arc<Description>>,
    /// The names of the indexes that it has only because of that description.
    declared_indexes: Vec<String>,
    /// Indexes that were added to it, and cannot be kept until the end.
    set_aside: Vec<Index>,
    /// The changes that its entries have taken, or are about to.
    changes: Vec<Placed>,
    /// How many of those its indexes have followed.
    followed: usize,
}

impl Former {
    pub(crate) fn of(objects: &Objects, soup: SoupNumber) -> Self {
        let description = objects.catalog().description(soup).cloned();
        let declared = description.iter().flat_map(|own| &own.declared().indexes);
        let declared_indexes = declared.map(Index::name).collect();
        Self {
            soup,
            description,
            declared_indexes,
            set_aside: Default::default(),
            changes: Default::default(),
            followed: Default::default(),
        }
    }

    pub(crate) fn soup(&self) -> SoupNumber {
        self.soup
    }

    pub(crate) fn description(&self) -> Option<&Description> {
        self.description.as_deref()
    }

    pub(crate) fn changes(&self) -> &[Placed] {
        &self.changes
    }

    /// Whether a rename is one that the soup had made by an alias, before it was given a place. The old name may be
    /// another field's by now. That shows only while the entries are as the old description has them.
    pub(crate) fn has_made(&self, change: &Placed) -> bool {
        let Action::Rename(new_name) = &change.action else { return false };
        let renamed = change.holder.clone().key(new_name);
        let is_touched = |earlier: &Placed| is_among(&renamed, &[earlier.path()]);
        let holder = self.description().and_then(|old| old.root().follow_locally(&change.holder));
        let has_it = |record: &Record| record.members.iter().any(|member| member.name == *new_name);
        holder.is_some_and(|holder| matches!(holder.kind, Kind::Record(record) if !record.is_traced && has_it(record)))
            && !self.changes.iter().any(is_touched)
    }

    pub(crate) fn note_change(&mut self, change: &Placed) {
        self.changes.push(change.clone());
    }

    /// Where a path of the old description leads now.
    pub(crate) fn moved_path(&self, path: &Path) -> Path {
        self.changes.iter().fold(path.clone(), |path, change| change.moved_path(&path))
    }

    pub(super) fn ruled_paths(&self) -> impl Iterator<Item = Path> {
        let rules = self.description.iter().flat_map(|own| &own.declared().rules);
        rules.map(|rule| self.moved_path(&rule.path))
    }

    /// The indexes that were added to the soup and not declared, as they are after all the changes.
    pub(super) fn added_indexes(&self, objects: &Objects) -> Result<Vec<Index>> {
        let stored = objects.catalog().indexes(self.soup).iter();
        let added = stored.filter(|index| !self.declared_indexes.contains(&index.name));
        let all = added.map(|index| &index.definition).chain(&self.set_aside);
        all.map(|index| self.moved_index(index)).collect()
    }

    fn moved_index(&self, index: &Index) -> Result<Index> {
        let mut changes = self.changes[self.followed..].iter();
        changes.try_fold(index.clone(), |index, change| {
            after_change(&index, change, self.description())
        })
    }

    /// Lets the soup take any value, and sets its rules for removals aside.
    pub(crate) fn relax(&self, writing: &mut Writing<'_>) -> Result<()> {
        self.describe(writing, self.description().map(Description::relaxed).map(Arc::new))
    }

    /// For a soup that has turned out to be left as it was.
    pub(crate) fn restore(&self, writing: &mut Writing<'_>) -> Result<()> {
        self.describe(writing, self.description.clone())
    }

    fn describe(
        &self,
        writing: &mut Writing<'_>,
        description: Option<Arc<Description>>,
    ) -> Result<()> {
        let is_relaxed = |own: Option<&Arc<Description>>| own.map(|own| own.is_relaxed());
        if is_relaxed(writing.catalog().description(self.soup)) == is_relaxed(description.as_ref())
        {
            return Ok(());
        }
        writing.engine().edit_settings(self.soup, |settings| settings.description = description)
    }

    /// Stores the form that an entry has after some steps.
    pub(crate) fn write(
        &mut self,
        writing: &mut Writing<'_>,
        id: Id,
        value: &OwnedValue,
    ) -> Result<()> {
        match writing.write((self.soup, id), Reform(Serialized(value))) {
            // The entry that has the key may be about to give it up, so only the end can tell.
            Err(Error::Duplicate { .. }) => {
                let stored = writing.catalog().indexes(self.soup).iter();
                let unique = stored.filter(|index| index.definition.is_unique());
                let added = unique.filter(|index| !self.declared_indexes.contains(&index.name));
                self.set_aside.extend(added.map(|index| index.definition.clone()));
                writing.upkeep().drop_indexes(self.soup, |index| index.definition.is_unique())?;
                writing.write((self.soup, id), Reform(Serialized(value))).map(drop)
            }
            written => written.map(drop),
        }
    }

    /// Builds the indexes on renamed fields again, for the steps that follow to look things up in.
    pub(crate) fn move_indexes(&mut self, writing: &mut Writing<'_>) -> Result<()> {
        self.set_aside =
            self.set_aside.iter().map(|index| self.moved_index(index)).collect::<Result<_>>()?;
        let mut moved = Vec::new();
        for stored in writing.catalog().indexes(self.soup) {
            let index = self.moved_index(&stored.definition)?;
            if index != stored.definition {
                moved.push((
                    stored.name.clone(),
                    index,
                    self.declared_indexes.contains(&stored.name),
                ));
            }
        }
        let has_moved = |name: &String| moved.iter().any(|(old, ..)| old == name);
        writing.upkeep().drop_indexes(self.soup, |index| has_moved(&index.name))?;
        self.declared_indexes.retain(|name| !has_moved(name));
        self.followed = self.changes.len();

        let soup = writing.handle(self.soup);
        for (_, index, is_declared) in moved {
            match writing.upkeep().add_index(soup, index.clone(), Duplicates::Refused) {
                Err(Error::Duplicate { .. } | Error::IndexExists { .. }) => {
                    if !is_declared {
                        self.set_aside.push(index);
                    }
                }
                added => {
                    added?;
                    if is_declared {
                        self.declared_indexes.push(index.name());
                    }
                }
            }
        }
        Ok(())
    }
}
