//! Keeping a store's unsent changes apart from what a migration does.
//!
//! After a migration, every entry differs from the state that was synced. Other devices take the same steps, so only
//! the store's own changes may be merged with theirs. To keep those, the migration is run on the synced state too, and
//! the changes are then the diff between the two results.
//!
//! ```text
//! synced ---- own changes ----> now
//!   | migration                  | migration
//!   v                            v
//! migrated .. own changes ....> now'
//! ```

use super::added_between;
use super::twins::Twins;
use super::{adopt_names, finish_sweep, is_info_of_local, shared_soups_unlike, soups_of};
use crate::changeset::differences_in;
use crate::engine::{Copied, Objects, Remove, Restored, SyncSnapshot};
use crate::error::{Error, Result};
use crate::heap::{Arena, LongBlob, Rewind, Value};
use crate::model::{ObjectId, ObjectSet, SoupNumber};
use crate::write::Writing;
use crate::write::revert::{bring_back_awaited, rewind};

/// One of the states that the store keeps for sync, on its way through a migration.
pub(crate) struct EarlierState {
    /// The snapshot that is to have the result.
    result: SyncSnapshot,
    state: Objects,
    /// The store before the migration.
    now: Objects,
    /// The objects that differ between those two.
    changed: Vec<ObjectId>,
    migrated: Option<Objects>,
}

impl EarlierState {
    /// None, unless the store syncs.
    pub(crate) fn all(writing: &mut Writing<'_>) -> Result<Vec<Self>> {
        use SyncSnapshot::{
            Inherited, InheritedMigrated, Outgoing, OutgoingMigrated, Synced, SyncedMigrated,
        };
        if !writing.is_synced() {
            return Ok(Vec::new());
        }
        finish_sweep(writing)?;
        let now = writing.frozen()?;
        let mut all = Vec::new();
        for (which, result) in
            [(Synced, SyncedMigrated), (Outgoing, OutgoingMigrated), (Inherited, InheritedMigrated)]
        {
            let Some(state) = now.sync_snapshot(result)?.or(now.sync_snapshot(which)?) else {
                continue;
            };
            let mut changed = Vec::new();
            for soup in shared_soups_unlike([&state, &now]) {
                differences_in([&state, &now], soup, |states, id| {
                    changed.extend((!is_info_of_local(states, (soup, id))).then_some((soup, id)));
                    Ok(())
                })?;
            }
            all.push(Self { result, state, now: now.clone(), changed, migrated: None });
        }
        Ok(all)
    }

    /// If not, the store's own result does for both.
    pub(crate) fn needs_own_run(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Takes the store back to this state, for a run of the migration that the caller then undoes.
    pub(crate) fn rewind_to(&self, writing: &mut Writing<'_>) -> Result<()> {
        rewind(writing, [&self.state, &self.now])?;
        // The soups that the store has made since are empty there.
        for soup in soups_of(&self.now)? {
            if !writing.catalog().has(soup.named.number)
                && writing.catalog().number_of(soup.named.name).is_none()
            {
                writing.engine().bring_back_soup(soup)?;
            }
        }
        adopt_names(writing, &self.now)
    }

    /// The soups that this run has made get the same numbers in the next.
    pub(crate) fn note_result(&mut self, writing: &mut Writing<'_>) -> Result<()> {
        let migrated = self.migrated.insert(writing.frozen()?);
        let mut made = soups_of(migrated)?;
        made.retain(|soup| !self.now.catalog().has(soup.named.number));
        writing.engine().expect_soups(made);
        Ok(())
    }

    /// Keeps the result, once the store itself has been migrated.
    ///
    /// It is made from the store's own state, and differs from that only where the own changes do. So the two share
    /// their pages, and what a step takes from chance or the clock is no change.
    pub(crate) fn keep(self, writing: &mut Writing<'_>) -> Result<()> {
        writing.engine().expect_soups(Vec::new());
        let now = writing.frozen()?;
        let mark = writing.mark();
        let result = self.write_over(writing, &now).and_then(|()| writing.frozen());
        writing.rewind(mark);
        writing.engine().set_sync_snapshot(self.result, Some(&result?))
    }

    fn write_over(&self, writing: &mut Writing<'_>, now: &Objects) -> Result<()> {
        if !self.needs_own_run() {
            return Ok(());
        }
        // If the migration has refused the earlier state, the changed objects count as new. That loses no value.
        let empty = Objects::empty(now.tag());
        let migrated = self.migrated.as_ref().unwrap_or(&empty);
        let mut own = Vec::new();
        for object in added_between([&self.state, migrated])? {
            own.extend(self.now.row(object)?.is_none().then_some((migrated, object)));
        }
        let others = Vec::from_iter(
            added_between([&self.now, now])?.into_iter().map(|object| (now, object)),
        );
        let twins = Twins::between(&own, &others)?;
        let mut matched = ObjectSet::default();
        for object in twins.others() {
            matched.insert(object);
        }
        let only_now = others
            .iter()
            .map(|(_, object)| *object)
            .filter(|&object| !matched.contains(object) && self.migrated.is_some());
        for object in only_now
            .chain(self.changed.iter().copied())
            .filter(|object| object.0 != SoupNumber::LOOSE)
        {
            writing.write(object, Remove)?;
        }
        writing.engine().await_loose_objects();
        let only_earlier =
            own.iter().map(|(_, object)| *object).filter(|&object| twins.of(object) == object);
        for object in only_earlier.chain(self.changed.iter().copied()) {
            let mut arena = Arena::default();
            let [value] = twins.relinked([migrated.value(object)?], &mut arena)?;
            put(writing, object, value, migrated)?;
        }
        bring_back_awaited(writing, migrated)?;
        writing.engine().require_loose_objects()
    }
}

/// An entry that cannot be put back is left out, and then counts as new.
fn put(
    writing: &mut Writing<'_>,
    object: ObjectId,
    value: Value<'_>,
    from: &Objects,
) -> Result<()> {
    let has_soup = object.0.is_hidden() || writing.catalog().has(object.0);
    if value.is_missing() || !has_soup || LongBlob::of(value).is_some() {
        return Ok(());
    }
    let micros = from.micros_of(object)?;
    match writing.write(object, Restored { body: Copied { value, relink: &|link| link }, micros }) {
        Err(Error::Duplicate { .. }) => Ok(()),
        written => written.map(drop),
    }
}
