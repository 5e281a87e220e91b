//! The repairs that concern loose objects: links to those that are gone, and edits that the collector would take.

use foldhash::HashMap;

use super::conflicts::{CONFLICTS_SOUP, ConflictKind, OnConflict};
use super::repair::Repair;
use crate::changeset::{reachable_at_all, reachable_from};
use crate::engine::{Copied, Objects, Put, UNDO};
use crate::error::Result;
use crate::heap::{Arena, Link, Value, for_each_link};
use crate::model::{Id, IdSet, ObjectId, SoupNumber, Strength};
use crate::write::Writing;
use crate::write::copy::copy_of;

impl Repair<'_, '_> {
    /// Takes back the changes that link to a loose object which has been collected here.
    pub(super) fn mend_loose_links(&mut self, writing: &mut Writing<'_>) -> Result<()> {
        let mut pending = writing.engine().take_awaited();
        if pending.is_empty() {
            return Ok(());
        }
        let mut holders = HashMap::<Id, Vec<ObjectId>>::default();
        for object in self.merger.landing.written.iter() {
            for held in held_by(writing.value(object)?)? {
                holders.entry(held).or_default().push(object);
            }
        }
        // An object that lacks a part of what it holds is being collected, and counts as gone.
        for &held in holders.keys().filter(|&&held| self.merger.before.is_being_swept(held)) {
            pending.push(held);
        }
        let mut missing = IdSet::default();
        while let Some(id) = pending.pop() {
            missing.insert(id);
            for holder in holders.remove(&id).unwrap_or_default() {
                let has_link = |_: &str, [_, new]: [Value<'_>; 2]| Ok(held_by(new)?.contains(&id));
                if held_by(writing.value(holder)?)?.contains(&id) {
                    self.take_back(writing, holder, ConflictKind::DeadLink.into(), &has_link)?;
                }
                if holder.0 == SoupNumber::LOOSE && writing.row(holder)?.is_none() {
                    pending.push(holder.1);
                }
            }
        }
        self.weaken_in_conflicts(writing, &missing)?;
        writing.engine().take_awaited();
        Ok(())
    }

    fn weaken_in_conflicts(&self, writing: &mut Writing<'_>, missing: &IdSet) -> Result<()> {
        let Some(soup) = writing.catalog().number_named(CONFLICTS_SOUP) else { return Ok(()) };
        let relink = &|link: Link| match link.is_holding() && missing.contains(link.id) {
            true => Link { strength: Strength::Weak, ..link },
            false => link,
        };
        for &id in &self.merger.conflicts.ids {
            let mut arena = Arena::default();
            let value = copy_of(writing.value((soup, id))?, &mut arena)?;
            writing.write((soup, id), Put(Copied { value, relink }))?;
        }
        Ok(())
    }

    /// Finds the loose objects that one side has edited and still reaches, and that nothing reaches after the merge.
    /// The incoming edits to them go back, and so do the incoming changes that have cut them off.
    pub(super) fn keep_edits_reachable(&mut self, writing: &mut Writing<'_>) -> Result<()> {
        let edited = std::mem::take(&mut self.merger.edited_loose);
        // The step that takes an undo back keeps them.
        if edited.iter().all(IdSet::is_empty) || self.merger.conflicts.policy == OnConflict::Refuse
        {
            return Ok(());
        }
        self.keep_reachable(writing, &edited, reachable_in_sight)?;
        // One side may have ended a conflict that alone holds an object which the other has edited.
        let before = self.merger.before;
        let conflicts = before.catalog().number_named(CONFLICTS_SOUP);
        if conflicts.is_some_and(|soup| before.entry_count(soup) > 0) {
            self.keep_reachable(writing, &edited, reachable_at_all)?;
        }
        Ok(())
    }

    fn keep_reachable(
        &mut self,
        writing: &mut Writing<'_>,
        [by_incoming, by_store]: &[IdSet; 2],
        reachable: Reach,
    ) -> Result<()> {
        let now = reachable(writing)?;
        let unreached =
            |ids: &IdSet| Vec::from_iter(ids.sorted().into_iter().filter(|&id| !now.contains(id)));
        let mut by_incoming = unreached(by_incoming);
        let mut cut_off = unreached(by_store);
        if by_incoming.is_empty() && cut_off.is_empty() {
            return Ok(());
        }
        if let Some(source) = self.merger.options.source {
            let in_source = reachable(source)?;
            by_incoming.retain(|&id| in_source.contains(id));
        }
        for &id in &by_incoming {
            let object = (SoupNumber::LOOSE, id);
            // What the incoming side has moved into it would go with it.
            let old = IdSet::from_iter(held_by(self.merger.before.value(object)?)?);
            cut_off.extend(
                held_by(writing.value(object)?)?.into_iter().filter(|&held| !old.contains(held)),
            );
            self.take_back_whole(writing, [object; 2], ConflictKind::Unreachable.into())?;
        }
        cut_off.extend(by_incoming);
        let ways = ways_to(self.merger.before, cut_off, &now, reachable)?;
        let held_one =
            |value: Value<'_>| Ok(held_by(value)?.into_iter().any(|id| ways.contains(id)));
        for object in Vec::from_iter(self.merger.landing.written.iter()) {
            if held_one(self.merger.before.value(object)?)? {
                self.take_back(
                    writing,
                    object,
                    ConflictKind::Unreachable.into(),
                    &|_, [old, _]| held_one(old),
                )?;
            }
        }
        Ok(())
    }
}

/// Finds the loose objects that count as reachable in a state.
type Reach = fn(&Objects) -> Result<IdSet>;

/// An object that only a conflict or an undo history holds is out of sight all the same.
fn reachable_in_sight(objects: &Objects) -> Result<IdSet> {
    let conflicts = objects.catalog().number_named(CONFLICTS_SOUP);
    reachable_from(objects, |soup| soup != UNDO && Some(soup) != conflicts)
}

/// The loose objects that were reachable, are not now, and are or led to one of the `targets`.
fn ways_to(before: &Objects, mut targets: Vec<Id>, now: &IdSet, reachable: Reach) -> Result<IdSet> {
    let lost = IdSet::from_iter(reachable(before)?.iter().filter(|&id| !now.contains(id)));
    let mut holders = HashMap::<Id, Vec<Id>>::default();
    before.for_each(lost.iter(), |before, id| {
        for held in held_by(before.value((SoupNumber::LOOSE, id))?)? {
            holders.entry(held).or_default().push(id);
        }
        Ok(())
    })?;
    let mut ways = IdSet::default();
    while let Some(id) = targets.pop() {
        if lost.contains(id) && ways.insert(id) {
            targets.extend(holders.remove(&id).unwrap_or_default());
        }
    }
    Ok(ways)
}

fn held_by(value: Value<'_>) -> Result<Vec<Id>> {
    let mut ids = Vec::new();
    if !value.is_missing() {
        for_each_link(value.scope.space, value.place, |link| {
            ids.extend(link.is_holding().then_some(link.id))
        })?;
    }
    Ok(ids)
}
