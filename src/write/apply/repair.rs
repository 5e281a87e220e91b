//! Taking back the incoming changes that break a unique index, a foreign key or a tree.
//!
//! Taking one back can break a rule for another, which is then taken back too. That ends, since each place goes back at
//! most once. Where it can, only the field at fault goes back, so that the rest of an entry's changes stay.

use super::conflicts::{Conflict, ConflictKind};
use super::landing::{Landing, Rewrite, Waiting};
use super::merger::{Merger, is_refusal};
use crate::changeset::{cycles, tree_rules};
use crate::engine::{Objects, ROOTS, Remove, Stamp};
use crate::error::{Error, Result};
use crate::heap::{Delta, Field, Path, Step, Value, changed_fields, identical};
use crate::history::value_or_empty_roots;
use crate::index::{ForeignKey, Indexes};
use crate::merge::{Clash, Site, owned};
use crate::model::{Id, ObjectId, Ref};
use crate::schema::Rule;
use crate::schema::kind::OnRemove;
use crate::write::Writing;
use crate::write::removal::{clear_links, referring_soups};

/// Why a change goes back.
#[derive(Clone, Copy)]
pub(super) struct Cause {
    kind: ConflictKind,
    rival: Option<Ref>,
}

impl From<ConflictKind> for Cause {
    fn from(kind: ConflictKind) -> Self {
        Self { kind, rival: None }
    }
}

/// Is given the name of a field that has changed, with its value before and now. Says whether that is at fault.
pub(super) type Blame<'b> = &'b dyn Fn(&str, [Value<'_>; 2]) -> Result<bool>;

pub(super) struct Repair<'r, 'm> {
    pub(super) merger: &'r mut Merger<'m>,
    /// Entries that may be gone, and may still be linked to.
    gone: Vec<ObjectId>,
    allows_cycles: bool,
}

impl<'r, 'm> Repair<'r, 'm> {
    pub(super) fn new(merger: &'r mut Merger<'m>, allows_cycles: bool) -> Self {
        Self { merger, gone: Vec::new(), allows_cycles }
    }

    pub(super) fn land_waiting(&mut self, writing: &mut Writing<'_>) -> Result<()> {
        // Those that can land do so first, so that one which goes back takes its key from as few as possible.
        let mut refused = Vec::new();
        for waiting in self.merger.landing.take_waiting() {
            match waiting.land(writing) {
                Err(error) if is_refusal(&error) => refused.push(waiting),
                landed => landed?,
            }
        }
        for waiting in refused {
            self.land_without_key(writing, waiting)?;
        }
        Landing::clear(writing);
        Ok(())
    }

    fn land_without_key(&mut self, writing: &mut Writing<'_>, waiting: Waiting) -> Result<()> {
        let Waiting { entry, value_at, .. } = waiting;
        loop {
            let (index, cause) = match waiting.land(writing) {
                Err(Error::Duplicate { index, holder, .. }) => {
                    (index, Cause { kind: ConflictKind::Duplicate, rival: Some(holder) })
                }
                Err(error) if is_refusal(&error) => (String::new(), ConflictKind::Unfit.into()),
                landed => return landed,
            };
            let catalog = writing.shared_catalog().clone();
            let parts = catalog
                .indexes(entry.0)
                .iter()
                .filter(|own| own.name == index)
                .flat_map(|own| own.definition.parts());
            let is_indexed = |name: &str, _: [Value<'_>; 2]| {
                Ok(parts
                    .clone()
                    .any(|part| matches!(&part.keyed, Field::Path(path) if starts_at(path, name))))
            };
            if !self.take_back_fields(writing, [entry, value_at], cause, &is_indexed)? {
                return self.take_back_whole(writing, [entry, value_at], cause);
            }
        }
    }

    pub(super) fn run(&mut self, writing: &mut Writing<'_>) -> Result<()> {
        if writing.catalog().rules().next().is_some() {
            for object in self.merger.landing.written.iter().filter(|(soup, _)| !soup.is_hidden()) {
                self.gone.extend(writing.row(object)?.is_none().then_some(object));
            }
        }
        loop {
            let count = self.merger.conflicts.ids.len();
            self.mend_foreign_keys(writing)?;
            self.break_cycles(writing)?;
            self.mend_loose_links(writing)?;
            self.keep_edits_reachable(writing)?;
            if self.merger.conflicts.ids.len() == count {
                return Ok(());
            }
        }
    }

    fn mend_foreign_keys(&mut self, writing: &mut Writing<'_>) -> Result<()> {
        loop {
            let now @ (_, indexes) = writing.with_indexes();
            indexes.new_targets().for_each_lately_missing(now, |target| {
                self.gone.push(target);
                Ok(())
            })?;
            writing.new_targets().settle();
            let Some(target) = self.gone.pop() else { return Ok(()) };
            if writing.row(target)?.is_none() {
                self.mend_links_to(writing, target)?;
            }
        }
    }

    fn mend_links_to(&mut self, writing: &mut Writing<'_>, target: ObjectId) -> Result<()> {
        let before = self.merger.before;
        let catalog = writing.shared_catalog().clone();
        let spares_local = self.merger.options.source.is_some();
        let soups = referring_soups(writing, target.0)?
            .into_iter()
            .filter(|&soup| !spares_local || !catalog.is_local(soup));
        for key in soups.flat_map(|soup| ForeignKey::of(&catalog, soup)) {
            for (holder, _) in
                key.links_to(writing.with_indexes(), (target.0, Some(target.1)), usize::MAX)?
            {
                let holder = (key.holders, holder);
                if before.row(target)?.is_some() {
                    return self.take_back_whole(
                        writing,
                        [target; 2],
                        ConflictKind::StillReferredTo.into(),
                    );
                } else if had_link(before, holder, target)? {
                    // An earlier release has stored it dead.
                } else if key.rule.action == OnRemove::Clear {
                    self.clear_link(writing, key, holder, target)?;
                } else {
                    self.take_back(writing, holder, ConflictKind::DeadLink.into(), &|name, _| {
                        Ok(starts_at(&key.rule.path, name))
                    })?;
                }
            }
        }
        Ok(())
    }

    /// The holder stays, as it would if the removal had come later.
    fn clear_link(
        &mut self,
        writing: &mut Writing<'_>,
        key: ForeignKey<'_>,
        holder: ObjectId,
        target: ObjectId,
    ) -> Result<()> {
        let path = Path::from_iter(
            key.rule.path.steps().take(1).filter(|step| matches!(step, Step::Key(_))),
        );
        let lost = owned(writing.value(holder)?.get(&path))?;
        clear_links(writing, key, &[holder.1], &|own| own == target)?;
        let kept = owned(writing.value(holder)?.get(&path))?;
        if kept == lost {
            return Ok(());
        }
        self.merger.conflicts.add(
            writing,
            ConflictKind::DeadLink,
            holder,
            Clash { path, kept, lost },
        )
    }

    fn break_cycles(&mut self, writing: &mut Writing<'_>) -> Result<()> {
        if self.allows_cycles {
            return Ok(());
        }
        let before = self.merger.before;
        for (soup, _) in before.catalog().descriptions() {
            for rule in tree_rules(before, soup) {
                for cycle in
                    cycles(writing, (soup, rule), self.merger.landing.written.ids_in(soup))?
                {
                    let ids = Vec::from_iter(cycle.into_iter().map(|id| (soup, id)));
                    let is_wanted = match self.merger.options.source {
                        Some(source) => first_moved([source, writing], rule, &ids)?.is_none(),
                        None => false,
                    };
                    if let Some(moved) = first_moved([self.merger.before, writing], rule, &ids)?
                        .filter(|_| !is_wanted)
                    {
                        self.take_back(writing, moved, ConflictKind::Cycle.into(), &|name, _| {
                            Ok(starts_at(&rule.path, name))
                        })?;
                    }
                }
            }
        }
        Ok(())
    }

    pub(super) fn take_back(
        &mut self,
        writing: &mut Writing<'_>,
        object: ObjectId,
        cause: Cause,
        blame: Blame<'_>,
    ) -> Result<()> {
        if self.take_back_fields(writing, [object; 2], cause, blame)? || object.0 == ROOTS {
            return Ok(());
        }
        self.take_back_whole(writing, [object; 2], cause)
    }

    /// The incoming value of `object` is at `value_at`. Says whether any field has gone back.
    fn take_back_fields(
        &mut self,
        writing: &mut Writing<'_>,
        [object, value_at]: [ObjectId; 2],
        cause: Cause,
        blame: Blame<'_>,
    ) -> Result<bool> {
        let old = value_or_empty_roots(self.merger.before, object)?;
        let new = writing.value(value_at)?;
        let site = Site::of_entries(writing.catalog().description(object.0).map(|own| &**own));
        if old.as_dict().is_none()
            || new.as_dict().is_none()
            || !(object.0 == ROOTS || site.has_independent_keys(old, new))
        {
            return Ok(false);
        }
        let mut deltas = Vec::new();
        let mut clashes = Vec::new();
        for (name, values) in changed_fields(old, new) {
            if blame(name, values)? {
                let path = Path::new().key(name);
                clashes.push(Clash {
                    path: path.clone(),
                    kept: owned(values[0])?,
                    lost: owned(values[1])?,
                });
                deltas.push(Delta {
                    new: old.get(&path),
                    path,
                    old: Value::MISSING,
                    new_key: None,
                });
            }
        }
        if deltas.is_empty() {
            return Ok(false);
        }
        match (Rewrite { deltas: &deltas, whole: None, needs_check: false, stamp: Stamp::Kept })
            .write(writing, value_at)
        {
            Err(error) if is_refusal(&error) => return Ok(false),
            written => written?,
        }
        for clash in clashes {
            self.keep(writing, object, cause, clash)?;
        }
        Ok(true)
    }

    /// An entry that needs its old key takes it from the one that has come to have it, which goes back as well.
    pub(super) fn take_back_whole(
        &mut self,
        writing: &mut Writing<'_>,
        [object, value_at]: [ObjectId; 2],
        cause: Cause,
    ) -> Result<()> {
        let before = self.merger.before;
        if !self.take_out(writing, [object, value_at], cause)? {
            return Ok(());
        }
        let mut out = vec![object];
        while let Some(&object) = out.last() {
            let old = before.value(object)?;
            if old.is_missing() {
                self.gone.push(object);
                out.pop();
                continue;
            }
            let time = before.micros_of(object)?;
            match Rewrite::whole(old, Stamp::Given(time)).write(writing, object) {
                Err(error @ Error::Duplicate { holder, .. }) => {
                    let rival = writing.target(holder)?;
                    let cause = Cause {
                        kind: ConflictKind::Duplicate,
                        rival: Some(writing.reference(object.0, object.1)),
                    };
                    if !self.take_out(writing, [rival; 2], cause)? {
                        return Err(error);
                    }
                    out.push(rival);
                }
                written => {
                    written?;
                    out.pop();
                }
            }
        }
        Ok(())
    }

    /// Keeps the incoming value as a conflict, and removes the object. It does nothing to one that is as it was.
    fn take_out(
        &mut self,
        writing: &mut Writing<'_>,
        [object, value_at]: [ObjectId; 2],
        cause: Cause,
    ) -> Result<bool> {
        let old = self.merger.before.value(object)?;
        let new = writing.value(value_at)?;
        if identical(old, new) && object == value_at {
            return Ok(false);
        }
        let clash = Clash { path: Path::new(), kept: owned(old)?, lost: owned(new)? };
        self.keep(writing, object, cause, clash)?;
        writing.write(object, Remove)?;
        Ok(true)
    }

    fn keep(
        &mut self,
        writing: &mut Writing<'_>,
        object: ObjectId,
        cause: Cause,
        clash: Clash,
    ) -> Result<()> {
        let conflict =
            Conflict { rival: cause.rival, ..Conflict::new(writing, cause.kind, object, clash) };
        self.merger.conflicts.keep(writing, conflict)
    }
}

fn starts_at(path: &Path, field: &str) -> bool {
    path.steps().find(|step| !matches!(step, Step::Tagged(..))) == Some(Step::Key(field))
}

fn had_link(before: &Objects, (soup, holder): ObjectId, target: ObjectId) -> Result<bool> {
    for key in ForeignKey::of(before.catalog(), soup) {
        let links =
            key.links_to((before, &Indexes::default()), (target.0, Some(target.1)), usize::MAX)?;
        if links.iter().any(|&(own, _): &(Id, _)| own == holder) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The first entry that has another parent in the two states.
fn first_moved(
    states: [&Objects; 2],
    rule: &Rule,
    entries: &[ObjectId],
) -> Result<Option<ObjectId>> {
    for &entry in entries {
        if states[0].value(entry)?.get(&rule.path).link()
            != states[1].value(entry)?.get(&rule.path).link()
        {
            return Ok(Some(entry));
        }
    }
    Ok(None)
}
