//! Giving a soup a new description, and its entries and indexes the form that goes with it.
//!
//! The caller makes it atomic. One entry is in memory at a time.

mod former;
mod indexes;
mod loose;

use std::sync::Arc;

pub(crate) use self::former::Former;
use self::indexes::Wanted;
pub(crate) use self::loose::{conform_loose, for_each_loose};
use super::writing::Writing;
use crate::engine::{Migrate, Objects, Soup};
use crate::error::{Error, Result};
use crate::heap::{Detached, Path, Serialized, Value};
use crate::index::ForeignKey;
use crate::model::{Id, OwnedValue};
use crate::schema::{
    Description, Focus, Rules, Upgrades, conform, rename, renamed_path, unknown_field,
};

pub(crate) struct Migration {
    soup: Soup,
    description: Arc<Description>,
    has_former_names: bool,
    indexes: Wanted,
    /// The new paths of the fields that had a rule already.
    ruled_paths: Vec<Path>,
}

impl Migration {
    /// Stores the description, and drops the indexes that cannot stay.
    pub(crate) fn begin(
        writing: &mut Writing<'_>,
        former: &Former,
        description: Arc<Description>,
    ) -> Result<Self> {
        let soup = writing.handle(former.soup());
        let indexes = Wanted::new(
            soup,
            former.added_indexes(writing)?,
            former.description(),
            description.clone(),
        )?;
        writing.engine().edit_settings(soup.number(), |settings| {
            settings.description = Some(description.clone())
        })?;
        indexes.keep_or_drop(writing)?;

        let renamed = |path: Path| renamed_path(description.root(), &path);
        let ruled_paths = former.ruled_paths().map(renamed).collect();
        let has_former_names = Upgrades::of(description.root()).has_former_names;
        Ok(Self { soup, description, has_former_names, indexes, ruled_paths })
    }

    /// An entry under its present names.
    pub(crate) fn renamed(&self, id: Id, mut value: OwnedValue) -> Result<OwnedValue> {
        if self.has_former_names {
            rename(self.description.root(), &mut value)
                .map_err(|error| self.takes_a_step(id, error))?;
        }
        Ok(value)
    }

    /// Stores an entry with its defaults, if the struct reads all of it.
    pub(crate) fn write(&self, writing: &mut Writing<'_>, id: Id, value: OwnedValue) -> Result<()> {
        let entry = (self.soup.number(), id);
        let written = match writing.write(entry, Migrate(Serialized(&value))) {
            // The entry that has the key may be about to give it up, so only the end can tell.
            Err(Error::Duplicate { .. }) => {
                writing.upkeep().drop_indexes(entry.0, |index| index.definition.is_unique())?;
                writing.write(entry, Migrate(Serialized(&value)))
            }
            written => written,
        };
        match written {
            Err(error @ Error::Mismatch { .. }) => Err(self.unfit(id, &value, error)),
            written => written.and_then(|_| self.require_load(writing, id)),
        }
    }

    /// Refuses an entry that the struct cannot load, or of which an opaque type would pass over a field.
    pub(crate) fn verify(&self, objects: &Objects, id: Id) -> Result<()> {
        self.require_load(objects, id)?;
        if !self.description.is_checked_in_full() {
            return Ok(());
        }
        let rules = Rules { other_type: &|_, _| None, allows_unknown_fields: false };
        let values = [Value::MISSING, objects.value((self.soup.number(), id))?];
        conform(self.description.root(), values, Focus::default(), rules, &mut Default::default())
            .map(drop)
            .map_err(|error| self.takes_a_step(id, error))
    }

    fn require_load(&self, objects: &Objects, id: Id) -> Result<()> {
        match self.description.load(objects.value((self.soup.number(), id))?) {
            Err(error @ Error::Mismatch { .. }) => Err(self.takes_a_step(id, error)),
            loaded => loaded,
        }
    }

    /// A field that the struct lacks is named before any other fault, which it is often the cause of.
    #[cold]
    fn unfit(&self, id: Id, value: &OwnedValue, error: Error) -> Error {
        let unknown = |stored: Detached| unknown_field(self.description.root(), stored.value(), 0);
        let error = Detached::of(value).ok().and_then(unknown).map_or(error, |path| {
            let cause = format!("`{}` has no such field", self.description.name());
            Error::Mismatch { entry: None, path: path.to_string(), cause }
        });
        self.takes_a_step(id, error)
    }

    fn takes_a_step(&self, id: Id, error: Error) -> Error {
        let error = error.in_object(self.soup.reference(id));
        refusal(self.soup, format_args!("{error}; a step has to change that"))
    }

    /// Builds the indexes that are lacking, and refuses a new rule over a dead link.
    pub(crate) fn finish(&self, writing: &mut Writing<'_>) -> Result<()> {
        self.indexes.build(writing)?;
        // The links under the other rules are checked by the commit, as any are.
        for key in ForeignKey::of(writing.catalog(), self.soup.number()) {
            if !self.ruled_paths.iter().any(|path| path.has_steps_of(&key.rule.path)) {
                key.for_each_dead_link(writing.with_indexes(), |holder, target| {
                    Err(refusal(self.soup, key.dead_link(writing, holder, target)))
                })?;
            }
        }
        Ok(())
    }
}

/// Refuses a link under a rule whose target has gone since `start`. No rule is obeyed between the steps of a migration.
pub(crate) fn refuse_new_dead_links(writing: &Writing<'_>, start: &Objects) -> Result<()> {
    for key in ForeignKey::all(writing.catalog()) {
        key.for_each_dead_link(writing.with_indexes(), |holder, target| {
            let was_dead =
                start.row(target)?.is_none() && start.row((key.holders, holder))?.is_some();
            if was_dead { Ok(()) } else { Err(key.dead_link(writing, holder, target)) }
        })?;
    }
    Ok(())
}

pub(crate) fn refusal(soup: Soup, cause: impl ToString) -> Error {
    Error::CannotDeclare { soup: soup.name().into(), cause: cause.to_string() }
}
