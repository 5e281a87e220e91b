//! Giving a soup a new description, and its entries and indexes the form that goes with it.
//!
//! The caller makes it atomic. One entry is in memory at a time.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::writing::Writing;
use crate::engine::{Migrate, Soup};
use crate::error::{Error, Result};
use crate::heap::{Detached, Path, Reading, Serialized, Value};
use crate::index::{Duplicates, ForeignKey};
use crate::model::{Id, OwnedValue};
use crate::schema::{
    Description, Focus, Index, bring_up_to_date, change_that_needs_a_step, conform, fill_from,
    renamed_path, unknown_field,
};

pub(crate) struct Migration {
    soup: Soup,
    description: Arc<Description>,
    /// The last step that the soup has taken.
    old_step: u32,
    /// Those that were added to the soup and not declared, under their new paths.
    added_indexes: Vec<Index>,
    /// The new paths of the fields that had a rule already.
    ruled_paths: Vec<Path>,
}

impl Migration {
    /// Takes the indexes away and stores the description. `None` if the entries are to stay as they are.
    pub(crate) fn begin(
        writing: &mut Writing<'_>,
        soup: Soup,
        new: Description,
    ) -> Result<Option<Self>> {
        let (number, old) = (soup.number(), writing.catalog().description(soup.number()).cloned());
        if let Some(old) = &old {
            Self::check(soup, old, &new)?;
        }
        let description = Arc::new(if let Some(old) = &old { new.after(old) } else { new });
        writing.engine().note_declared(number, description.clone());
        let mut migration = Self {
            soup,
            description,
            old_step: old.as_ref().map_or(0, |old| old.step()),
            added_indexes: Vec::new(),
            ruled_paths: Vec::new(),
        };
        match &old {
            Some(old) if old.is_same_as(&migration.description) => return Ok(None),
            // Only the value of a default is another, and every entry has its own already.
            Some(old) if old.fingerprint() == migration.description.fingerprint() => {
                return migration.store_description(writing).map(|()| None);
            }
            _ => {}
        }
        writing.verify_afresh(number)?;
        let old_rules = old.iter().flat_map(|old| &old.declared().rules);
        migration.ruled_paths =
            old_rules.map(|rule| renamed_path(migration.description.root(), &rule.path)).collect();
        let is_declared = |name: &str| {
            old.as_ref()
                .is_some_and(|old| old.declared().indexes.iter().any(|index| index.name() == name))
        };
        let added =
            writing.catalog().indexes(number).iter().filter(|index| !is_declared(&index.name));
        migration.added_indexes = added
            .map(|index| migration.moved(&index.definition, old.as_deref()))
            .collect::<Result<_>>()?;
        writing.upkeep().drop_indexes(number, |_| true)?;
        migration.store_description(writing).map(|()| Some(migration))
    }

    /// Refuses to go back, and a change that takes a step if no new one has come with it.
    pub(crate) fn check(soup: Soup, old: &Description, new: &Description) -> Result<()> {
        if old.is_newer_than(new) {
            return Err(Error::Outdated { soup: soup.name().into() });
        }
        match change_that_needs_a_step(old, new).filter(|_| old.step() == new.step()) {
            Some(change) => Err(Error::CannotDeclare {
                soup: soup.name().into(),
                cause: format!(
                    "{change}; that takes a step, with the number {}",
                    u64::from(old.step()) + 1
                ),
            }),
            None => Ok(()),
        }
    }

    fn store_description(&self, writing: &mut Writing<'_>) -> Result<()> {
        writing.engine().edit_settings(self.soup.number(), |settings| {
            settings.description = Some(self.description.clone())
        })
    }

    /// An index under the present names of its fields. It leaves it to the new description how they are read.
    fn moved(&self, index: &Index, old: Option<&Description>) -> Result<Index> {
        let moved = |path: &Path| {
            let was_described = old
                .and_then(|old| old.root().follow_locally(path))
                .is_some_and(|own| own.reading() == path.reading());
            let path = renamed_path(self.description.root(), path);
            Ok(if was_described { path.read_as(Reading::Plain) } else { path })
        };
        let new = index.clone().with_paths(moved)?;
        let plain = index.clone().with_paths(|path| Ok(path.clone().read_as(Reading::Plain)))?;
        let is_named_by_its_fields =
            [index, &plain].iter().any(|own| own.name_by_fields() == index.name());
        Ok(if is_named_by_its_fields && !new.has_steps_of(index) {
            new.clone().named(&new.name_by_fields())
        } else {
            new
        })
    }

    pub(crate) fn old_step(&self) -> u32 {
        self.old_step
    }

    pub(crate) fn refusal(&self, cause: impl ToString) -> Error {
        Error::CannotDeclare { soup: self.soup.name().into(), cause: cause.to_string() }
    }

    /// Gives an entry's fields their present names, and fills in the defaults.
    pub(crate) fn bring_up_to_date(&self, value: &mut OwnedValue) -> Result<()> {
        bring_up_to_date(self.description.root(), value, 0)
    }

    /// Stores an entry's new form, if `T` reads all of it.
    pub(crate) fn write<T: Serialize + DeserializeOwned>(
        &self,
        writing: &mut Writing<'_>,
        id: Id,
        mut value: OwnedValue,
    ) -> Result<()> {
        let (root, entry) = (self.description.root(), self.soup.reference(id));
        let unfit = |error: Error| {
            self.refusal(format_args!("{}; a step has to change that", error.in_object(entry)))
        };
        let mut stored = Detached::of(&value)?;
        if let Some(path) = unknown_field(root, stored.value(), 0) {
            let cause = format!("`{}` has no such field", self.description.name());
            return Err(unfit(Error::Mismatch { entry: None, path: path.to_string(), cause }));
        }
        let loaded: T = stored.value().decode().map_err(unfit)?;
        if self.description.has_varying_defaults() {
            fill_from(root, &mut value, &Detached::of(&loaded)?.value().decode()?, 0);
            stored = Detached::of(&value)?;
        }
        // A write checks only what it changes.
        conform(
            &self.description,
            [Value::MISSING, stored.value()],
            Focus::default(),
            (&|_, _| None, &mut Default::default()),
        )
        .map_err(unfit)?;
        writing.write((self.soup.number(), id), Migrate(Serialized(&value))).map(drop)
    }

    /// Builds the indexes, and refuses a new rule over a dead link.
    pub(crate) fn finish(self, writing: &mut Writing<'_>) -> Result<()> {
        for index in self.description.declared().indexes.iter().chain(&self.added_indexes) {
            match writing.upkeep().add_index(self.soup, index.clone(), Duplicates::Refused) {
                Err(
                    error @ (Error::NoSuchField { .. }
                    | Error::IndexExists { .. }
                    | Error::BadIndex { .. }),
                ) if self.added_indexes.contains(index) => {
                    return Err(self.refusal(format_args!(
                        "{error}; drop the index {:?} first",
                        index.name()
                    )));
                }
                other => other?,
            }
        }
        self.check_new_rules(writing)
    }

    /// The links under the other rules are checked by the commit, as any are.
    fn check_new_rules(&self, writing: &Writing<'_>) -> Result<()> {
        for key in ForeignKey::of(writing.catalog(), self.soup.number()) {
            if !self.ruled_paths.iter().any(|path| path.has_steps_of(&key.rule.path)) {
                key.for_each_dead_link(writing.with_indexes(), |holder, target| {
                    Err(self.refusal(key.dead_link(writing, holder, target)))
                })?;
            }
        }
        Ok(())
    }
}
