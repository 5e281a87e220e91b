//! Merging the incoming change to each object with what the store has.

use super::conflicts::{ConflictKind, Conflicts, OnConflict};
use super::landing::{Landing, Rewrite};
use super::repair::Repair;
use super::soups::Reshaping;
use crate::changeset::reachable_from;
use crate::engine::{INFO, Objects, Stamp};
use crate::error::{Error, Result};
use crate::heap::{
    Arena, ContainerKind, Delta, Link, Path, Serialized, Step, Value, deltas, identical,
};
use crate::history::value_or_empty_roots;
use crate::merge::{Clash, Merged, Site, ValueMerge, Versions, is_only_cleared, owned};
use crate::model::{Id, IdSet, ObjectId, SoupNumber};
use crate::write::Writing;

/// The change to one object.
pub(crate) struct Incoming<'i> {
    pub(crate) object: ObjectId,
    /// One with the empty path, or any number whose paths have only keys.
    pub(crate) deltas: &'i [Delta<'i>],
    /// When the entry was last changed, before and after.
    pub(crate) times: [Option<i64>; 2],
    /// Whether its values are known to fit the soup's description.
    pub(crate) is_trusted: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct MergeOptions<'o> {
    /// Whether the store may have some of the changes already.
    pub(crate) may_overlap: bool,
    /// The state that the changes have led to, if it is at hand. The rules of local soups are then the caller's.
    pub(crate) source: Option<&'o Objects>,
}

pub(crate) struct Merger<'m> {
    /// The store as it was. Each object comes once, so this has its existing value.
    pub(super) before: &'m Objects,
    pub(super) options: MergeOptions<'m>,
    pub(super) landing: Landing,
    pub(crate) conflicts: Conflicts,
    /// The loose objects that the incoming side has edited, and those that the store has.
    pub(super) edited_loose: [IdSet; 2],
    reachable_before: Option<IdSet>,
}

impl<'m> Merger<'m> {
    pub(crate) fn begin(
        writing: &mut Writing<'_>,
        before: &'m Objects,
        policy: OnConflict,
        options: MergeOptions<'m>,
    ) -> Self {
        writing.new_targets().settle();
        writing.engine().await_loose_objects();
        Self {
            before,
            options,
            landing: Landing::default(),
            conflicts: Conflicts::new(policy),
            edited_loose: Default::default(),
            reachable_before: None,
        }
    }

    /// Says that the store has edited a loose object since the state that the changes start from.
    pub(crate) fn note_own_edit(&mut self, loose: Id) {
        self.edited_loose[1].insert(loose);
    }

    pub(crate) fn written(&self) -> impl Iterator<Item = ObjectId> {
        self.landing.written.iter()
    }

    /// Keeps a conflict for an entry that stays, though the other side has removed it.
    pub(crate) fn note_refused_removal(
        &mut self,
        writing: &mut Writing<'_>,
        entry: ObjectId,
        value: Value<'_>,
    ) -> Result<()> {
        let clash = Clash { path: Path::new(), kept: owned(value)?, lost: None };
        self.conflicts.add(writing, ConflictKind::StillReferredTo, entry, clash)
    }

    /// `before` is the merger's own, or a walk's copy of that.
    pub(crate) fn take(
        &mut self,
        writing: &mut Writing<'_>,
        before: &Objects,
        incoming: &Incoming<'_>,
    ) -> Result<()> {
        let (soup, id) = incoming.object;
        let existing = value_or_empty_roots(before, incoming.object)?;
        let has_soup =
            writing.catalog().has(if soup == INFO { SoupNumber(id as u32) } else { soup })
                || soup.is_hidden() && soup != INFO;
        let whole = incoming.deltas.first().filter(|delta| delta.path.steps().len() == 0);
        match whole {
            Some(delta) if delta.new.is_missing() => {
                self.take_removal(writing, incoming.object, delta.old, existing)
            }
            Some(delta) if delta.old.is_missing() && identical(existing, delta.new) => Ok(()),
            Some(delta)
                if delta.old.is_missing()
                    && has_soup
                    && self.is_free(incoming.object, existing)? =>
            {
                let rewrite = Rewrite::whole(delta.new, self.stamp(before, incoming)?);
                self.write(
                    writing,
                    existing,
                    incoming,
                    Rewrite { needs_check: !incoming.is_trusted, ..rewrite },
                )
            }
            _ if existing.is_missing() && self.only_clears_links(incoming)? => Ok(()),
            _ if existing.is_missing() => {
                self.give_up(writing, ConflictKind::Removed, existing, incoming)
            }
            Some(delta) if identical(existing, delta.old) => {
                let deltas = &deltas(delta.old, delta.new);
                let stamp = self.stamp(before, incoming)?;
                self.note_incoming_edit(incoming.object);
                self.write(
                    writing,
                    existing,
                    incoming,
                    Rewrite {
                        deltas,
                        whole: Some(delta.new),
                        needs_check: !incoming.is_trusted,
                        stamp,
                    },
                )
            }
            _ => self.merge(writing, before, existing, incoming),
        }
    }

    /// A changeset may remove the target further on, so there any link that is only taken away counts. No value is lost by that.
    fn only_clears_links(&self, incoming: &Incoming<'_>) -> Result<bool> {
        let is_gone = |link: Link| match self.options.source {
            Some(source) => source.row((link.soup, link.id)).map(|row| row.is_none()),
            None => Ok(true),
        };
        for delta in incoming.deltas {
            if !is_only_cleared(delta.old, delta.new, &is_gone)? {
                return Ok(false);
            }
        }
        Ok(self.conflicts.policy == OnConflict::Keep)
    }

    /// Whether an incoming object can simply take this place. A loose object that nothing reaches is as good as gone.
    fn is_free(&mut self, (soup, id): ObjectId, existing: Value<'_>) -> Result<bool> {
        if existing.is_missing() || soup != SoupNumber::LOOSE || self.options.source.is_some() {
            return Ok(existing.is_missing());
        }
        let reachable = match self.reachable_before.take() {
            Some(reachable) => reachable,
            None => reachable_from(self.before, |_| true)?,
        };
        Ok(!self.reachable_before.insert(reachable).contains(id))
    }

    fn note_incoming_edit(&mut self, (soup, id): ObjectId) {
        if soup == SoupNumber::LOOSE {
            self.edited_loose[0].insert(id);
        }
    }

    /// A loose object is never removed outright. It goes when it is collected.
    fn take_removal(
        &mut self,
        writing: &mut Writing<'_>,
        object: ObjectId,
        base: Value<'_>,
        existing: Value<'_>,
    ) -> Result<()> {
        let is_gone = |link: Link| self.before.row((link.soup, link.id)).map(|row| row.is_none());
        let is_unchanged = is_only_cleared(base, existing, &is_gone)?;
        match (object.0 == SoupNumber::LOOSE, is_unchanged) {
            _ if existing.is_missing() => Ok(()),
            (true, true) => Ok(()),
            (true, false) => {
                self.note_own_edit(object.1);
                Ok(())
            }
            (false, true) => self.landing.remove(writing, object),
            (false, false) => {
                let clash = Clash { path: Path::new(), kept: owned(existing)?, lost: None };
                self.conflicts.add(writing, ConflictKind::Edited, object, clash)
            }
        }
    }

    fn merge(
        &mut self,
        writing: &mut Writing<'_>,
        before: &Objects,
        existing: Value<'_>,
        incoming: &Incoming<'_>,
    ) -> Result<()> {
        let catalog = writing.shared_catalog().clone();
        let root = Site::of_entries(catalog.description(incoming.object.0).map(|own| &**own));
        // An object that both sides have added is one that both have got from a third.
        let is_added = matches!(incoming.deltas, [only] if only.path.steps().len() == 0 && only.old.is_missing());
        let mut merge = ValueMerge {
            may_overlap: self.options.may_overlap || is_added,
            ..ValueMerge::default()
        };
        let mut arena = Arena::default();
        let mut taken = Vec::new();
        for delta in incoming.deltas {
            let Some((site, existing)) = find(root, existing, &delta.path) else {
                merge.clashes.extend(owned(delta.new)?.map(|lost| Clash {
                    path: delta.path.clone(),
                    kept: None,
                    lost: Some(lost),
                }));
                continue;
            };
            match merge.merge(
                site,
                &delta.path,
                Versions { base: delta.old, existing, incoming: delta.new },
            )? {
                Merged::Existing => {}
                Merged::Incoming => taken.push((delta, None)),
                Merged::Combined(value) => {
                    taken.push((delta, Some(arena.write_root(&*catalog, Serialized(&value))?)))
                }
            }
        }
        let deltas = Vec::from_iter(taken.into_iter().map(|(delta, combined)| Delta {
            path: delta.path.clone(),
            old: Value::MISSING,
            new: combined.map_or(delta.new, |root| arena.value(root.into())),
            new_key: delta.new_key,
        }));
        if !deltas.is_empty() {
            let needs_check = !incoming.is_trusted || merge.needs_check;
            let whole =
                deltas.first().filter(|delta| delta.path.steps().len() == 0).map(|delta| delta.new);
            let deltas = if whole.is_some() { &[] } else { &deltas[..] };
            let stamp = self.stamp(before, incoming)?;
            self.note_incoming_edit(incoming.object);
            self.write(writing, existing, incoming, Rewrite { deltas, whole, needs_check, stamp })?;
        }
        for clash in merge.clashes {
            self.conflicts.add(writing, ConflictKind::BothChanged, incoming.object, clash)?;
        }
        Ok(())
    }

    fn write(
        &mut self,
        writing: &mut Writing<'_>,
        existing: Value<'_>,
        incoming: &Incoming<'_>,
        rewrite: Rewrite<'_>,
    ) -> Result<()> {
        match self.landing.write(writing, incoming.object, rewrite) {
            Err(error) if is_refusal(&error) && self.conflicts.policy == OnConflict::Keep => {
                self.give_up(writing, ConflictKind::Unfit, existing, incoming)
            }
            written => written,
        }
    }

    /// Keeps all of a change as conflicts, and makes none of it.
    pub(crate) fn give_up(
        &mut self,
        writing: &mut Writing<'_>,
        kind: ConflictKind,
        existing: Value<'_>,
        incoming: &Incoming<'_>,
    ) -> Result<()> {
        for delta in incoming.deltas {
            let kept = existing.get(&delta.path);
            if !identical(kept, delta.new) {
                let clash =
                    Clash { path: delta.path.clone(), kept: owned(kept)?, lost: owned(delta.new)? };
                self.conflicts.add(writing, kind, incoming.object, clash)?;
            }
        }
        Ok(())
    }

    /// An undo counts as a change. Otherwise an entry gets the incoming time, or the later one if both sides have changed it.
    fn stamp(&self, before: &Objects, incoming: &Incoming<'_>) -> Result<Stamp> {
        let [old, new] = incoming.times;
        if self.conflicts.policy == OnConflict::Refuse || new.is_none() {
            return Ok(Stamp::Now);
        }
        let existing = before.time_of(incoming.object)?.as_i64();
        Ok(Stamp::Given(if existing == old { new } else { existing.max(new) }))
    }

    /// Makes the store sound again, and gives the ids of the conflicts. Cycles that the changes close on purpose stay.
    pub(crate) fn finish(
        mut self,
        writing: &mut Writing<'_>,
        soups: Reshaping,
        has_cycle: bool,
    ) -> Result<Vec<Id>> {
        let mut repair = Repair::new(&mut self, has_cycle);
        repair.land_waiting(writing)?;
        soups.describe(writing)?;
        repair.run(writing)?;
        writing.engine().require_loose_objects()?;
        soups.finish(writing, &mut self.conflicts)?;
        Ok(self.conflicts.ids)
    }
}

/// The site and the value that some keys lead to. `None` if there is nothing that could have the last of them.
fn find<'d, 'v>(
    mut site: Site<'d>,
    mut value: Value<'v>,
    path: &Path,
) -> Option<(Site<'d>, Value<'v>)> {
    for step in path.steps() {
        debug_assert!(matches!(step, Step::Key(_)), "a change never goes into an array");
        if !ContainerKind::of(value).has_keys() {
            return None;
        }
        site = site.inside(value, step);
        value = value.get(step);
    }
    Some((site, value))
}

/// Whether a write has failed for what its value is, and not for the disk or for damage.
pub(super) fn is_refusal(error: &Error) -> bool {
    matches!(
        error,
        Error::Mismatch { .. }
            | Error::CannotChange { .. }
            | Error::NoSuchField { .. }
            | Error::KeyTooLong { .. }
            | Error::Duplicate { .. }
    )
}
