//! Giving objects the values that they had.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Reversal, conflict};
use crate::engine::{
    Copied, INFO, LEDGER, Objects, Put, ROOTS, ROOTS_ID, Remove, Revert, Stamp, Touched, UNDO,
    timed_by, times_of,
};
use crate::error::{Error, Result, printable};
use crate::heap::{Delta, LongBlob, Path, Step, Value, deltas, identical};
use crate::history::{Change, Item, value_or_empty_roots};
use crate::model::{Id, ObjectId, SoupNumber};
use crate::pages::Pieces;
use crate::schema::Description;
use crate::write::Writing;
use crate::write::removal::refuse_if_held;

impl Reversal<'_> {
    pub(super) fn write_infos(&self, writing: &mut Writing<'_>) -> Result<()> {
        for &(id, change) in self.changes.of(INFO) {
            let soup = SoupNumber(id as u32);
            if self.source.catalog().has(soup) && !writing.catalog().has(soup) {
                return Err(conflict(Item::Soup(self.source.handle(soup)), None));
            }
            self.write_object(writing, (INFO, id), change)?;
        }
        Ok(())
    }

    pub(super) fn write_objects(&self, writing: &mut Writing<'_>) -> Result<()> {
        let soups = self.changes.of_objects().filter(|(soup, _)| self.target.catalog().has(*soup));
        let all =
            soups.flat_map(|(soup, ids)| ids.iter().map(move |&(id, change)| ((soup, id), change)));
        // In this order, unique keys are given up before they are taken.
        let mut held_up = Vec::new();
        for wanted in [Change::Added, Change::Changed] {
            self.for_each(
                all.clone().filter(|&(_, change)| change == wanted),
                |own, (object, change)| {
                    match own.write_object(writing, object, change) {
                        Err(Error::Duplicate { .. }) => held_up.push(object),
                        other => other?,
                    }
                    Ok(())
                },
            )?;
        }
        // Entries may have swapped their keys.
        let mut taken_out = Vec::new();
        let mut merged = Vec::new();
        self.for_each(held_up.into_iter().chain(self.only_retimed()?), |own, object| {
            if identical(writing.value(object)?, own.source.value(object)?) {
                writing.write(object, Remove)?;
                taken_out.push(object);
            } else {
                merged.push(object);
            }
            Ok(())
        })?;
        self.for_each(merged, |own, object| own.write_object(writing, object, Change::Changed))?;
        self.for_each(taken_out, |own, object| own.patch(writing, object, &[], true))?;
        let roots = self.changes.of(ROOTS).iter().map(|_| ((ROOTS, ROOTS_ID), Change::Changed));
        let removed = all.filter(|&(_, change)| change == Change::Removed);
        self.for_each(removed.chain(roots), |own, (object, change)| {
            own.write_object(writing, object, change)
        })?;
        self.write_bookkeeping(writing)?;
        self.bring_back_loose_objects(writing)
    }

    fn write_bookkeeping(&self, writing: &mut Writing<'_>) -> Result<()> {
        let soups = [LEDGER, UNDO]
            .into_iter()
            .filter(|_| self.exact.is_some_and(|exact| exact.has_bookkeeping));
        let objects =
            soups.flat_map(|soup| self.changes.of(soup).iter().map(move |&(id, _)| (soup, id)));
        self.for_each(objects, |own, object| match own.target.value(object)? {
            value if value.is_missing() => writing.write(object, Remove).map(drop),
            value => writing.write(object, Put(Copied { value, relink: &|link| link })).map(drop),
        })
    }

    /// The entries that differ only in their times, if those are wanted.
    fn only_retimed(&self) -> Result<Vec<ObjectId>> {
        let mut entries = Vec::new();
        let soups = self.changes.soups().filter_map(timed_by);
        for soup in soups.filter(|&soup| self.is_exact() && self.target.catalog().keeps_times(soup))
        {
            for &(id, _) in self.changes.of(times_of(soup)) {
                let has_other_value =
                    self.changes.of(soup).binary_search_by_key(&id, |&(id, _)| id).is_ok();
                if !has_other_value && self.target.row((soup, id))?.is_some() {
                    entries.push((soup, id));
                }
            }
        }
        Ok(entries)
    }

    /// `change` is what led from the target to the source.
    fn write_object(
        &self,
        writing: &mut Writing<'_>,
        object: ObjectId,
        change: Change,
    ) -> Result<()> {
        let (soup, id) = object;
        let now = value_or_empty_roots(writing, object)?;
        let source = value_or_empty_roots(self.source, object)?;
        let is_loose = soup == SoupNumber::LOOSE;
        let marks = self.exact.map(|exact| exact.marks);
        if is_loose && change == Change::Removed && matches!(marks, Some(None)) {
            return bring_back(writing, self.target, id);
        } else if is_loose
            && (now.is_missing()
                || change == Change::Removed
                || marks.flatten().is_some_and(|marks| !marks.has(id)))
        {
            return Ok(());
        } else if !soup.is_hidden() && !writing.catalog().has(soup) {
            return Err(conflict(Item::Soup(self.target.handle(soup)), None));
        }
        let target = value_or_empty_roots(self.target, object)?;
        let later = if self.is_exact() { Vec::new() } else { deltas(source, now) };
        let (reordered, later): (Vec<_>, Vec<_>) =
            later.into_iter().partition(|delta| writing.is_immaterial(soup, delta));
        let mut own = deltas(source, target);
        let is_as_it_was_left = later.is_empty();
        if !is_as_it_was_left {
            own.retain(|delta| !self.source.is_immaterial(soup, delta));
        }
        for set in reordered.iter().filter(|delta| delta.old.as_array().is_some()) {
            widen(&mut own, &set.path, target);
        }
        if let Some(path) = first_overlap(&own, &later) {
            return Err(self.conflict_at(object, path));
        }
        match change {
            Change::Added if is_loose => Ok(()),
            Change::Added => writing.write(object, Remove).map(drop),
            _ => self.patch(writing, object, &own, is_as_it_was_left),
        }
    }

    fn patch(
        &self,
        writing: &mut Writing<'_>,
        object: ObjectId,
        deltas: &[Delta<'_>],
        is_whole: bool,
    ) -> Result<()> {
        let (soup, id) = object;
        // A value from before a step may well fit the description, and mean something else.
        let step_in =
            |state: &Objects| state.catalog().description(soup).map_or(0, |own| own.step());
        let now = writing.catalog();
        let then = self.target.catalog();
        // No description checks a loose object, so there any change of a struct may have been missed.
        let has_other_struct = |(own, old): &(SoupNumber, &Arc<Description>)| {
            now.description(*own).is_some_and(|new| !new.has_types_of(old))
        };
        let changed = match soup {
            SoupNumber::LOOSE => then.descriptions().find(has_other_struct).map(|(own, _)| own),
            _ => (step_in(writing) != step_in(self.target)).then_some(soup),
        };
        let item = match changed {
            Some(soup) => {
                Some(format!("the struct of {}", printable(&self.target.handle::<()>(soup).name())))
            }
            None => (now.store_step() != then.store_step()).then(|| "the store's schema".into()),
        };
        if let Some(item) = item.filter(|_| !self.is_exact()) {
            return Err(Error::CannotRevert { object: None, item, path: String::new() });
        }
        let stamp = if self.is_exact() && !soup.is_hidden() {
            Stamp::Given(self.target.time_of((soup, id))?.as_i64())
        } else {
            Stamp::Now
        };
        // A value that fitted this description once needs no check, which only some programs could make.
        let needs_check =
            !is_whole || !writing.catalog().has_same_description(self.target.catalog(), soup);
        let whole = is_whole.then(|| value_or_empty_roots(self.target, object)).transpose()?;
        if let Some(whole) = whole {
            add_pieces(writing, self.target, whole)?;
        }
        // One change is made in its place, so that an index on a long array makes only the keys that differ.
        let mut element = None;
        if let [only] = deltas
            && let Some(touched) = touched_by(only, &mut element)
        {
            writing.write(object, Revert { deltas, whole: None, touched, needs_check, stamp })?;
            // What is left to restore is the order of keys or of a set, which can be anywhere.
            let now = value_or_empty_roots(writing, object)?;
            if whole.is_none_or(|whole| identical(now, whole)) {
                return Ok(());
            }
            let patch = Revert { deltas: &[], whole, touched: Touched::Whole, needs_check, stamp };
            return writing.write(object, patch).map(drop);
        }
        let patch = Revert { deltas, whole, touched: Touched::Whole, needs_check, stamp };
        writing.write(object, patch).map(drop)
    }

    fn bring_back_loose_objects(&self, writing: &mut Writing<'_>) -> Result<()> {
        while let ids @ [_, ..] = &writing.engine().take_awaited()[..] {
            for object in ids.iter().map(|&id| (SoupNumber::LOOSE, id)) {
                self.target.entry(self.target.reference::<()>(object.0, object.1))?;
                self.patch(writing, object, &[], true)?;
            }
        }
        Ok(())
    }

    /// Refuses to leave a link that has a rule for removals without its target.
    pub(super) fn check_rules(&self, writing: &mut Writing<'_>) -> Result<()> {
        if self.is_exact() {
            return Ok(());
        }
        for (soup, ids) in self.changes.of_objects().filter(|(soup, _)| *soup != SoupNumber::LOOSE)
        {
            let gone = ids.iter().filter(|(_, change)| *change == Change::Added);
            for &(id, _) in gone {
                refuse_if_held(writing, (soup, Some(id)))?;
            }
        }
        let now @ (_, indexes) = writing.with_indexes();
        indexes.new_targets().for_each_lately_missing(now, |missing| {
            match self.target.row(missing)? {
                Some(_) => Err(self.conflict_at(missing, &Path::new())),
                // It was dead then too, so no later change is the cause. The commit decides.
                None => Ok(()),
            }
        })
    }

    fn conflict_at(&self, (soup, id): ObjectId, path: &Path) -> Error {
        let named = |soup| if self.source.catalog().has(soup) { self.source } else { self.target };
        match (soup, path.steps().next()) {
            (ROOTS, Some(Step::Key(name))) => {
                conflict(Item::Root(name.into()), Some(&path.steps().skip(1).collect()))
            }
            (ROOTS, _) => conflict(Item::Root(String::new()), None),
            (INFO, _) => conflict(
                Item::Info(named(SoupNumber(id as u32)).handle(SoupNumber(id as u32))),
                Some(path),
            ),
            _ => conflict(Item::Object(named(soup).reference(soup, id)), Some(path)),
        }
    }
}

/// Gives the store a loose object that it lacks, as `target` has it.
pub(super) fn bring_back(writing: &mut Writing<'_>, target: &Objects, id: Id) -> Result<()> {
    let value = target.entry_at((SoupNumber::LOOSE, id))?.value();
    add_pieces(writing, target, value)?;
    writing.write((SoupNumber::LOOSE, id), Put(Copied { value, relink: &|link| link })).map(drop)
}

/// If a value of `target` is a long blob, gives the store its pages.
fn add_pieces(writing: &mut Writing<'_>, target: &Objects, value: Value<'_>) -> Result<()> {
    if let Some(blob) = LongBlob::of(value) {
        let pieces =
            Pieces::of(target.directory(), blob)?.into_pages_of(writing.engine().pager())?;
        writing.engine().add_pages(pieces);
    }
    Ok(())
}

/// The part of an object that `delta` is confined to, unless that is all of it. `element` keeps a path for it.
fn touched_by<'p>(delta: &'p Delta<'_>, element: &'p mut Option<Path>) -> Option<Touched<'p>> {
    let path_of = |index| delta.path.clone().index(index);
    match delta.differing_elements().map(|[old, new]| (old.start, old.len(), new.len())) {
        Some((index, 0, 1)) => Some(Touched::Inserted(element.insert(path_of(index)))),
        Some((index, 1, 0)) => Some(Touched::Removed(element.insert(path_of(index)))),
        _ if delta.path.steps().len() == 0 => None,
        _ if delta.new.is_missing() => Some(Touched::Removed(&delta.path)),
        _ => Some(Touched::At(&delta.path)),
    }
}

/// Makes the deltas in a set one that replaces it whole, for when its elements have changed places.
fn widen<'v>(deltas: &mut Vec<Delta<'v>>, set: &Path, target: Value<'v>) {
    let count = deltas.len();
    deltas.retain(|delta| !delta.path.steps().take(set.steps().len()).eq(set.steps()));
    if deltas.len() < count {
        let new = set.steps().fold(target, |value, step| value.get(step));
        deltas.push(Delta { path: set.clone(), old: Value::MISSING, new, new_key: None });
    }
}

/// The first of the `later` places that is at, around or inside one of `own`.
fn first_overlap<'d>(own: &[Delta<'_>], later: &'d [Delta<'_>]) -> Option<&'d Path> {
    if later.is_empty() {
        return None;
    }
    let outer = |path: &Path| {
        Vec::from_iter(
            (0..=path.steps().len()).map(|len| Path::from_iter(path.steps().take(len)).to_string()),
        )
    };
    let places: HashSet<_> = own.iter().map(|delta| delta.path.to_string()).collect();
    let around: HashSet<_> = own.iter().flat_map(|delta| outer(&delta.path)).collect();
    let overlaps = |delta: &&Delta<'_>| {
        outer(&delta.path).iter().any(|path| places.contains(path))
            || around.contains(&delta.path.to_string())
    };
    later.iter().find(overlaps).map(|delta| &delta.path)
}
