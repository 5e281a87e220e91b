//! Giving a soup a new description, and its entries and indexes the form that goes with it.
//!
//! The caller makes it atomic. One entry is in memory at a time, and none is read if all stay as they are.

mod indexes;

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::indexes::Wanted;
use super::writing::Writing;
use crate::engine::{Migrate, Soup};
use crate::error::{Error, Result};
use crate::heap::{Detached, Path, Serialized, Value};
use crate::index::ForeignKey;
use crate::model::{Id, OwnedValue};
use crate::schema::{
    Description, Focus, bring_up_to_date, compare, conform, fill_from, renamed_path, unknown_field,
};

pub(crate) struct Migration {
    soup: Soup,
    description: Arc<Description>,
    /// The last step that the soup has taken.
    old_step: u32,
    rewrites_entries: bool,
    indexes: Wanted,
    /// The new paths of the fields that had a rule already.
    ruled_paths: Vec<Path>,
}

impl Migration {
    /// Stores the description, and drops the indexes that cannot stay. `None` if the soup has that description.
    pub(crate) fn begin(
        writing: &mut Writing<'_>,
        soup: Soup,
        new: Description,
    ) -> Result<Option<Self>> {
        let (number, old) = (soup.number(), writing.catalog().description(soup.number()).cloned());
        let old = old.as_deref();
        let (rewrites_entries, description) = match old {
            Some(old) => (Self::check(soup, old, &new)?, Arc::new(new.after(old))),
            None => (true, Arc::new(new)),
        };
        writing.engine().note_declared(number, description.clone());
        if old.is_some_and(|old| old.is_same_as(&description)) {
            return Ok(None);
        } else if rewrites_entries {
            writing.verify_afresh(number)?;
        }
        let indexes = Wanted::new(writing, soup, old, description.clone())?;
        writing
            .engine()
            .edit_settings(number, |settings| settings.description = Some(description.clone()))?;
        indexes.keep_or_drop(writing)?;

        let old_rules = old.iter().flat_map(|old| &old.declared().rules);
        let ruled_paths =
            old_rules.map(|rule| renamed_path(description.root(), &rule.path)).collect();
        let old_step = old.map_or(0, Description::step);
        Ok(Some(Self { soup, description, old_step, rewrites_entries, indexes, ruled_paths }))
    }

    /// Refuses to go back, and a change that takes a step if no new one has come with it. Otherwise it says whether
    /// the entries have to be rewritten.
    pub(crate) fn check(soup: Soup, old: &Description, new: &Description) -> Result<bool> {
        if old.is_newer_than(new) {
            return Err(Error::Outdated { soup: soup.name().into() });
        } else if old.step() < new.step() {
            return Ok(true);
        }
        let next_step = u64::from(old.step()) + 1;
        let effects = compare(old.root(), new.root()).map_err(|change| {
            refusal(soup, format_args!("{change}; that takes a step, with the number {next_step}"))
        })?;
        Ok(effects.touches_values)
    }

    pub(crate) fn rewrites_entries(&self) -> bool {
        self.rewrites_entries
    }

    pub(crate) fn old_step(&self) -> u32 {
        self.old_step
    }

    pub(crate) fn refusal(&self, cause: impl ToString) -> Error {
        refusal(self.soup, cause)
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
        let stored = Detached::of(&value)?;
        if let Err(error) = self.complete::<T>(&mut value, &stored) {
            return Err(self.unfit(id, stored.value(), error));
        }
        let entry = (self.soup.number(), id);
        match writing.write(entry, Migrate(Serialized(&value))) {
            // The entry that has the key may be about to give it up, so only the end can tell.
            Err(Error::Duplicate { .. }) => {
                writing.upkeep().drop_indexes(entry.0, |index| index.definition.is_unique())?;
                writing.write(entry, Migrate(Serialized(&value))).map(drop)
            }
            written => written.map(drop),
        }
    }

    /// Gives `value` the defaults that only `T` can make, and checks all of it. `stored` is a copy of it.
    fn complete<T: Serialize + DeserializeOwned>(
        &self,
        value: &mut OwnedValue,
        stored: &Detached,
    ) -> Result<()> {
        // A write checks only what it changes.
        let check = |value: Value<'_>| {
            let (values, sets) = ([Value::MISSING, value], &mut Default::default());
            conform(&self.description, values, Focus::default(), (&|_, _| None, sets)).map(drop)
        };
        let loaded: T = stored.value().decode()?;
        if !self.description.has_varying_defaults() {
            return check(stored.value());
        }
        fill_from(self.description.root(), value, &Detached::of(&loaded)?.value().decode()?, 0);
        check(Detached::of(value)?.value())
    }

    /// A field that the struct lacks is named before any other fault, which it is often the cause of.
    #[cold]
    fn unfit(&self, id: Id, value: Value<'_>, error: Error) -> Error {
        let error = unknown_field(self.description.root(), value, 0).map_or(error, |path| {
            let cause = format!("`{}` has no such field", self.description.name());
            Error::Mismatch { entry: None, path: path.to_string(), cause }
        });
        let error = error.in_object(self.soup.reference(id));
        self.refusal(format_args!("{error}; a step has to change that"))
    }

    /// Builds the indexes that are lacking, and refuses a new rule over a dead link.
    pub(crate) fn finish(self, writing: &mut Writing<'_>) -> Result<()> {
        self.indexes.build(writing)?;
        // The links under the other rules are checked by the commit, as any are.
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

fn refusal(soup: Soup, cause: impl ToString) -> Error {
    Error::CannotDeclare { soup: soup.name().into(), cause: cause.to_string() }
}
