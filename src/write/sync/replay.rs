//! Merging a store's own changes into the state that the log has come to.
//!
//! Both ends of the changes are at hand as states of the same file. So they need no changeset and no names, and a
//! conflict can keep the whole of an entry.

use super::local_soups::gone_from_under_local_soups;
use super::twins::Twins;
use super::{Overlap, added_between, is_info_of_local, is_local, shared_soups_unlike, unshared};
use crate::changeset::{Definition, Version, changed_soups, differences_in, reachable_at_all};
use crate::engine::{Objects, ROOTS, ROOTS_ID, ReturningSoup};
use crate::error::Result;
use crate::heap::{
    Arena, Delta, NamedSoup, Path, Scope, Value, changed_fields, for_each_link, identical,
};
use crate::history::value_or_empty_roots;
use crate::index::Duplicates;
use crate::model::{Id, IdSet, NameId, ObjectId, ObjectSet, SoupNumber};
use crate::write::Writing;
use crate::write::apply::{
    ConflictKind, Conflicts, Incoming, MergeOptions, Merger, OnConflict, Reshaping, SoupEdit,
    free_name,
};
use crate::write::removal::obey_rules_after;

pub(super) struct Replay<'r> {
    /// The state that the store had last synced.
    pub(super) synced: &'r Objects,
    /// The same, after the migrations that the store has taken since.
    pub(super) base: &'r Objects,
    /// If `base` is the state in which the file was copied, and its original has sent that: the last synced state before.
    pub(super) before_inherited: Option<&'r Objects>,
    pub(super) mine: &'r Objects,
    pub(super) overlap: Overlap,
}

/// A replay that is under way.
pub(super) struct Merging<'m, 'r> {
    pub(super) replay: &'m Replay<'r>,
    pub(super) theirs: &'m Objects,
    pub(super) merger: Merger<'m>,
    soups: Reshaping,
    twins: Twins,
    contested: IdSet,
}

impl Replay<'_> {
    /// Gives the ids of the conflicts.
    pub(super) fn run(&self, writing: &mut Writing<'_>) -> Result<Vec<Id>> {
        let theirs = &writing.frozen()?;
        let options =
            MergeOptions { may_overlap: self.overlap != Overlap::None, source: Some(self.mine) };
        let (twins, orphans) = self.find_twins(theirs)?;
        let merger = Merger::begin(writing, theirs, OnConflict::Keep, options);
        let mut merging = Merging {
            replay: self,
            theirs,
            merger,
            soups: Reshaping::new(Duplicates::Refused),
            twins,
            contested: self.contested_loose(theirs)?,
        };
        merging.reshape_soups(writing)?;
        let states = [self.base, self.mine];
        for soup in shared_soups_unlike(states) {
            differences_in(states, soup, |states, id| {
                let object = (soup, id);
                if soup == ROOTS {
                    merging.take_roots(writing, states)
                } else if is_info_of_local(states, object) || merging.is_new_loose(object)? {
                    Ok(())
                } else {
                    merging.take(
                        writing,
                        object,
                        [states[0].value(object)?, states[1].value(object)?],
                    )
                }
            })?;
        }
        differences_in([self.synced, self.mine], SoupNumber::LOOSE, |[_, mine], id| {
            let object = (SoupNumber::LOOSE, id);
            if !merging.contested.contains(id) && merging.is_new_loose(object)? {
                merging.take(writing, object, [Value::MISSING, mine.value(object)?])?;
            }
            Ok(())
        })?;
        for object in merging.contested.sorted().into_iter().map(|id| (SoupNumber::LOOSE, id)) {
            merging.take(writing, object, [Value::MISSING, self.mine.value(object)?])?;
        }
        differences_in([self.base, theirs], SoupNumber::LOOSE, |[base, _], id| {
            if base.row((SoupNumber::LOOSE, id))?.is_some() {
                merging.merger.note_own_edit(id);
            }
            Ok(())
        })?;
        if let Some(before) = self.before_inherited {
            merging.keep_inherited(writing, before)?;
        }
        merging.adopt_orphans(writing, orphans)?;
        merging.keep_refused_removals(writing)?;
        let conflicts = merging.merger.finish(writing, merging.soups, false)?;
        let gone = gone_from_under_local_soups([self.mine, writing])?;
        obey_rules_after(writing, &gone).map(|()| conflicts)
    }

    /// The loose objects that the store uses and has yet to send, and that another device has sent with other values.
    /// The synced state has the store's own values for those, so no diff from it shows them.
    fn contested_loose(&self, theirs: &Objects) -> Result<IdSet> {
        let mut ids = Vec::new();
        Objects::for_each_in(
            [self.mine, theirs],
            unshared(self.synced)?.sorted(),
            |[mine, theirs], id| {
                let object = (SoupNumber::LOOSE, id);
                let [own, other] = [mine.value(object)?, theirs.value(object)?];
                ids.extend(
                    (!own.is_missing() && !other.is_missing() && !identical(own, other))
                        .then_some(id),
                );
                Ok(())
            },
        )?;
        if !ids.is_empty() {
            let used = reachable_at_all(self.mine)?;
            ids.retain(|&id| used.contains(id));
        }
        Ok(IdSet::from_iter(ids))
    }

    /// The objects that a migration has made here have been made in the log too, under other names. So may those that
    /// a store has inherited from before it was put back. Gives too the entries of the first kind that have no twin.
    fn find_twins(&self, theirs: &Objects) -> Result<(Twins, ObjectSet)> {
        let by_migration = added_between([self.synced, self.base])?;
        let mut own = Vec::from_iter(by_migration.iter().map(|&object| (self.base, object)));
        if self.overlap == Overlap::RolledBack {
            own.extend(
                added_between([self.base, self.mine])?
                    .into_iter()
                    .map(|object| (self.mine, object)),
            );
        }
        let mut others = Vec::new();
        if !own.is_empty() {
            for object in added_between([self.mine, theirs])? {
                others.extend(self.synced.row(object)?.is_none().then_some((theirs, object)));
            }
        }
        let twins = Twins::between(&own, &others)?;
        let mut orphans = ObjectSet::default();
        for object in by_migration
            .into_iter()
            .filter(|&own| own.0 != SoupNumber::LOOSE && twins.of(own) == own)
        {
            orphans.insert(object);
        }
        Ok((twins, orphans))
    }
}

impl Merging<'_, '_> {
    /// A migrated base has the store's new loose objects too, since those never go. It says nothing of where they start from.
    fn is_new_loose(&self, object: ObjectId) -> Result<bool> {
        let is_single = object.0 == SoupNumber::LOOSE && self.twins.of(object) == object;
        let is_contested = object.0 == SoupNumber::LOOSE && self.contested.contains(object.1);
        Ok(is_contested || is_single && self.replay.synced.row(object)?.is_none())
    }

    fn reshape_soups(&mut self, writing: &mut Writing<'_>) -> Result<()> {
        let Replay { synced, mine, .. } = *self.replay;
        let mut edits = Vec::new();
        let mut to_make = Vec::new();
        let mut wanted = Vec::new();
        for (soup, [old, new]) in changed_soups([synced, mine])?
            .into_iter()
            .filter(|(soup, _)| !is_local([synced, mine], *soup))
        {
            wanted.extend(new.as_ref().map(|new| new.name.clone()));
            if writing.catalog().has(soup) {
                edits.push(SoupEdit { soup, old, new, takes_description: false });
            } else if old.is_none() {
                to_make.push(soup);
            }
        }
        Reshaping::free_names(writing, &edits, &Vec::from_iter(wanted.iter().map(String::as_str)))?;
        for edit in edits {
            self.soups.begin(writing, edit, &mut self.merger.conflicts)?;
        }
        to_make.into_iter().try_for_each(|soup| {
            bring_back_soup(writing, mine, soup, &mut self.soups, &mut self.merger.conflicts)
        })
    }

    pub(super) fn take(
        &mut self,
        writing: &mut Writing<'_>,
        (soup, id): ObjectId,
        values: [Value<'_>; 2],
    ) -> Result<()> {
        let Replay { base, mine, .. } = *self.replay;
        if !soup.is_hidden() && !writing.catalog().has(soup) && values[0].is_missing() {
            bring_back_soup(writing, mine, soup, &mut self.soups, &mut self.merger.conflicts)?;
        }
        let mut arena = Arena::default();
        let [old, new] =
            self.twins.relinked(values, &mut arena)?.map(|own| adopted_by(self.theirs, own));
        // They differ only in a store that has no program to migrate its own changes.
        let [own, others] = [mine, &**writing]
            .map(|state| state.catalog().description(soup).map(|own| Version::of(own)));
        let is_trusted = own == others || !writing.catalog().has(soup) || !mine.catalog().has(soup);
        let object = self.twins.of((soup, id));
        let deltas = &[Delta { path: Path::new(), old, new, new_key: None }];
        let times = [base.micros_of((soup, id))?, mine.micros_of((soup, id))?];
        let incoming = &Incoming { object, deltas, times, is_trusted };
        if !is_trusted && own.map_or(0, |own| own.step) != others.map_or(0, |own| own.step) {
            return self.merger.give_up(
                writing,
                ConflictKind::Unfit,
                self.theirs.value(object)?,
                incoming,
            );
        }
        self.merger.take(writing, self.theirs, incoming)
    }

    fn take_roots(&mut self, writing: &mut Writing<'_>, [base, mine]: [&Objects; 2]) -> Result<()> {
        let object = (ROOTS, ROOTS_ID);
        let mut arena = Arena::default();
        let [old, new] = self.twins.relinked(
            [value_or_empty_roots(base, object)?, value_or_empty_roots(mine, object)?],
            &mut arena,
        )?;
        let [old, new] = [old, new].map(|own| adopted_by(self.theirs, own));
        let changed = changed_fields(old, new).into_iter();
        let deltas = &Vec::from_iter(changed.map(|(name, [old, new])| Delta {
            path: Path::new().key(name),
            old,
            new,
            new_key: None,
        }));
        self.merger.take(
            writing,
            self.theirs,
            &Incoming { object, deltas, times: [None; 2], is_trusted: true },
        )
    }

    /// An entry that only this store's migration has made comes along if a change of its own links to it.
    fn adopt_orphans(&mut self, writing: &mut Writing<'_>, orphans: ObjectSet) -> Result<()> {
        let mut pending =
            if orphans.is_empty() { Vec::new() } else { Vec::from_iter(self.merger.written()) };
        let mut adopted = ObjectSet::default();
        while let Some(holder) = pending.pop() {
            let mut targets = Vec::new();
            if let Some(row) = writing.row(holder)? {
                for_each_link(row.space, row.place, |link| targets.push((link.soup, link.id)))?;
            }
            for target in targets
                .into_iter()
                .filter(|&target| orphans.contains(target) && adopted.insert(target))
            {
                self.take(writing, target, [Value::MISSING, self.replay.mine.value(target)?])?;
                pending.push(target);
            }
        }
        Ok(())
    }
}

/// A value from another state of the file, with its links read as those of `state`.
///
/// A merge turns links into references and back. A reference says which file gave out its id, and is refused if the
/// soup's lineage says otherwise. Two states can disagree on that: about a twin, whose id only one of them has given
/// out, and about a soup that has been dropped and has come back.
pub(super) fn adopted_by<'v>(state: &'v Objects, value: Value<'v>) -> Value<'v> {
    Value { scope: Scope { names: state.catalog().names(), ..value.scope }, ..value }
}

/// Gives the store a soup of `mine` that the log lacks, with no entries.
fn bring_back_soup(
    writing: &mut Writing<'_>,
    mine: &Objects,
    soup: SoupNumber,
    soups: &mut Reshaping,
    conflicts: &mut Conflicts,
) -> Result<()> {
    let (Some(named), Some(new)) = (mine.catalog().names().find(soup), Definition::of(mine, soup))
    else {
        return Ok(());
    };
    let is_taken = writing.catalog().number_of(named.name).is_some();
    let name = if is_taken { free_name(writing, &new.name) } else { new.name.clone() };
    let named = NamedSoup { name: NameId::of_soup(&name), ..named };
    writing
        .engine()
        .bring_back_soup(ReturningSoup { named, next_id: mine.stored_next_id(soup)? })?;
    if is_taken {
        conflicts.add_about_soup(
            writing,
            soup,
            "name",
            [Some(name.into()), Some(new.name.as_str().into())],
        )?;
    }
    soups.begin(
        writing,
        SoupEdit { soup, old: None, new: Some(new), takes_description: true },
        conflicts,
    )
}
