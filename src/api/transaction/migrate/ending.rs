//! The end of a migration: each soup gets its new description, and all that it holds or leads to is made to fit.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::queue::{Pass, StepMembers};
use super::run::{Changing, Run};
use super::watch::Watch;
use crate::api::migration::history::is_up_to_date;
use crate::engine::Soup;
use crate::error::{Error, Result, printable};
use crate::model::SoupNumber;
use crate::schema::{Changes, Description, Work, compare, compare_targets};
use crate::write::migration::{
    Migration, conform_loose, for_each_loose, refusal, refuse_new_dead_links,
};

/// A soup that has its new description, and whose entries may not fit it yet.
struct Ending<'h> {
    soup: Soup,
    new: Arc<Description>,
    changing: Changing<'h>,
    migration: Migration,
}

impl<'h> Run<'_, 'h> {
    pub(super) fn end(mut self) -> Result<()> {
        // All the descriptions come first, since a reference is checked against that of its target's soup.
        let mut endings = Vec::new();
        for (name, new) in &self.history.soups {
            endings.extend(self.describe(name, new)?);
        }
        self.restore_other_soups()?;
        for ending in &endings {
            let old = ending.changing.former.description();
            let changes = old.map(|old| compare(old.root(), ending.new.root()));
            self.refuse_other_targets(ending, changes.as_ref())?;
            self.fit_entries(ending, changes.as_ref())?;
            self.fit_loose_objects(ending, changes.as_ref())?;
            ending.migration.finish(&mut self.tx.writing())?;
        }
        match self.start.as_ref().filter(|_| self.has_taken_store_step) {
            Some(start) => refuse_new_dead_links(&self.tx.writing(), start.state()),
            None => Ok(()),
        }
    }

    /// `None` if the soup is as it should be.
    fn describe(&mut self, name: &str, new: &Arc<Description>) -> Result<Option<Ending<'h>>> {
        let soup: Soup = self.tx.soup(name)?;
        let changing = self.soups.remove(&soup.number());
        let changing = changing.unwrap_or_else(|| Changing::of(self.tx.state(), soup.number()));
        let old = changing.former.description();
        let is_done = self.start.is_none() && old.is_some_and(|old| is_up_to_date(old, new));
        let new = old.map_or(new.clone(), |old| {
            Arc::new(Description::clone(new).after(old, changing.former.changes()))
        });
        self.tx.writing().engine().note_declared(soup.number(), new.clone());
        if is_done {
            return Ok(None);
        }
        let migration = Migration::begin(&mut self.tx.writing(), &changing.former, new.clone())?;
        Ok(Some(Ending { soup, new, changing, migration }))
    }

    /// Only a soup's struct could say whether what a step has left in it fits.
    fn restore_other_soups(&mut self) -> Result<()> {
        self.empty_queues()?;
        for (&soup, changing) in &self.soups {
            if !self.tx.state().catalog().has(soup) || changing.former.description().is_none() {
                continue;
            } else if changing.has_steps || self.has_changed(soup)? {
                let cause = "a step has changed it, so the schema has to list it with its struct";
                return Err(refusal(self.tx.state().handle(soup), cause));
            }
            changing.former.restore(&mut self.tx.writing())?;
        }
        Ok(())
    }

    /// Whether an entry has been added or changed since the start.
    fn has_changed(&self, soup: SoupNumber) -> Result<bool> {
        let Some(start) = &self.start else { return Ok(false) };
        let is_there = |_, [_, is_there]: [bool; 2]| {
            if is_there { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        Ok(self.tx.state().for_each_difference(start.state(), soup, is_there)?.is_break())
    }

    fn has_stepped(&self, ending: &Ending<'_>) -> bool {
        ending.changing.has_steps || self.has_taken_store_step
    }

    /// A reference to a type of another name is to the same struct only if no soup has the old one any more.
    fn refuse_other_targets(
        &self,
        ending: &Ending<'_>,
        changes: Option<&Changes<'_>>,
    ) -> Result<()> {
        let targets = changes.iter().flat_map(|changes| &changes.targets);
        for target in targets.filter(|_| !self.has_stepped(ending)) {
            if let Some([old, new]) = target.other_names()
                && self.tx.state().catalog().descriptions().any(|(_, own)| own.name() == old)
            {
                return Err(self.history.takes_a_step(ending.soup, format_args!(
                    "`{}` led to a `{old}`, and now leads to a `{new}` (if that struct was renamed, declare its soup first)",
                    target.path
                )));
            }
        }
        Ok(())
    }

    fn fit_entries(&mut self, ending: &Ending<'_>, changes: Option<&Changes<'_>>) -> Result<()> {
        let Ending { soup, new, changing, migration } = ending;
        let work = match changes.zip(changing.former.description()) {
            Some((changes, old)) if changes.obstacles.is_empty() && !changing.has_steps => {
                match (
                    self.has_taken_store_step && self.has_changed(soup.number())?,
                    old.is_loaded_by(new),
                ) {
                    (true, _) => Work::Rewrite,
                    (false, true) => changes.work,
                    (false, false) => changes.work.max(Work::Verify),
                }
            }
            _ => Work::Rewrite,
        };
        if work == Work::None {
            return Ok(());
        }
        self.tx.state().verify_afresh(soup.number())?;
        let entries = StepMembers::Entries(*soup);
        let queue = &changing.queue;
        let mut pass = Pass::new(self.tx, self.history, entries, queue.first_number());
        let mut watch = Watch::new(*soup, &changing.former, new);
        while let Some(entry) = pass.next(self.tx)? {
            if work == Work::Verify {
                migration.verify(self.tx.state(), entry.id())?;
                self.tx.writing().engine().limit_memory()?;
            } else {
                let value = migration.renamed(entry.id(), queue.applied_to(self.tx, entry)?)?;
                watch.note(&value)?;
                migration.write(&mut self.tx.writing(), entry.id(), value)?;
            }
        }
        queue.audit(self.tx, self.history, entries)?;
        self.start.as_ref().map_or(Ok(()), |start| watch.finish(start))
    }

    fn fit_loose_objects(
        &mut self,
        ending: &Ending<'_>,
        changes: Option<&Changes<'_>>,
    ) -> Result<()> {
        let compared = changes.map(compare_targets).unwrap_or_default();
        let has_stepped = self.has_stepped(ending) || !self.stepped_types.is_empty();
        let is_unchanged = |own: &Changes<'_>| own.work == Work::None && own.obstacles.is_empty();
        let all_are_unchanged =
            compared.iter().all(|(_, own)| own.as_ref().is_some_and(is_unchanged));
        if changes.is_some() && all_are_unchanged && !has_stepped {
            return Ok(());
        }
        let history = self.history;
        let soup = ending.soup;
        let stepped_types = &self.stepped_types;
        let has_taken_store_step = self.has_taken_store_step;
        self.tx.state().verify_afresh(SoupNumber::LOOSE)?;
        let writing = &mut self.tx.writing();
        for_each_loose(writing, (soup.number(), ending.new.root()), |writing, id, own| {
            let has_own_steps = has_taken_store_step
                || own.name().is_some_and(|name| stepped_types.contains_key(name));
            let all = compared.iter().filter(|(new, _)| new.is_same_place_as(own));
            let known = Vec::from_iter(all.filter_map(|(_, changes)| changes.as_ref()));
            let obstacle = known.iter().find_map(|changes| changes.obstacles.first());
            if let Some(obstacle) = obstacle.filter(|_| !has_own_steps) {
                let object = printable(&writing.reference::<()>(SoupNumber::LOOSE, id));
                let change = format_args!("in the loose object {object}, {obstacle}");
                return Err(history.takes_a_loose_step(soup, change));
            } else if !known.is_empty()
                && !has_own_steps
                && known.iter().all(|own| is_unchanged(own))
            {
                return Ok(());
            }
            match conform_loose(writing, id, own) {
                // Nothing has changed that it is known to have fitted, so it is no worse off.
                Err(Error::Mismatch { .. }) if known.is_empty() && !has_stepped => Ok(()),
                Err(error @ Error::Mismatch { .. }) => Err(history.takes_a_loose_step(soup, error)),
                conformed => conformed,
            }
        })
        .map(drop)
    }
}
