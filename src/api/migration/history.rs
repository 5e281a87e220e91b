//! A program's structs and steps in one list, and what can be told from holding them against a store's catalog.

use std::sync::Arc;

use super::schema::{Describe, Part, Progress, Report, Schema, StoreStep};
use super::steps::{StepChange, Steps};
use crate::engine::{Objects, Soup};
use crate::error::{Error, Result};
use crate::schema::{Description, Work, compare};
use crate::write::migration::refusal;

pub(in crate::api) struct History<'h> {
    /// Each soup's name, and its description after the last step.
    pub(in crate::api) soups: Vec<(&'h str, Arc<Description>)>,
    /// In the order that they are taken in.
    pub(in crate::api) steps: Vec<(u32, StepAction<'h>)>,
    /// Whether it is that of the whole store, and not of one soup with its own count.
    is_of_store: bool,
    progress: Option<&'h Report<'h>>,
}

pub(in crate::api) enum StepAction<'h> {
    Soup(&'h str, &'h StepChange<'h>),
    Loose(Arc<Description>, &'h StepChange<'h>),
    Store(&'h StoreStep<'h>),
}

const BAD_NUMBERS: &str = "its steps have to count up by one, from 1 or more";

pub(in crate::api) fn cannot_migrate(cause: impl ToString) -> Error {
    Error::CannotMigrate { cause: cause.to_string() }
}

impl<'h> History<'h> {
    pub(in crate::api) fn of_soup(
        name: &'h str,
        describe: Describe,
        steps: &'h Steps<'h>,
    ) -> Result<Self> {
        let refuse = |cause: String| Error::CannotDeclare { soup: name.into(), cause };
        steps.flaw.check()?;
        let steps =
            steps.changes.iter().map(|(number, change)| (*number, StepAction::Soup(name, change)));
        let steps = Vec::from_iter(steps);
        let last = last_number(&steps).ok_or_else(|| refuse(BAD_NUMBERS.into()))?;
        let soups = vec![(name, Arc::new(describe(last, 0).map_err(refuse)?))];
        Ok(Self { soups, steps, is_of_store: false, progress: None })
    }

    pub(in crate::api) fn of_store(schema: &'h Schema<'h>) -> Result<Self> {
        let mut steps = Vec::new();
        for part in &schema.parts {
            if let Part::Soup(_, own) | Part::Loose(_, own) = part {
                own.flaw.check()?;
                if !own.changes.is_sorted_by_key(|(number, _)| number) {
                    return Err(cannot_migrate(BAD_NUMBERS));
                }
            }
            match part {
                Part::Soup(name, own) => steps.extend(
                    own.changes
                        .iter()
                        .map(|(number, change)| (*number, StepAction::Soup(name, change))),
                ),
                Part::Loose(describe, own) => {
                    let description = Arc::new(describe(0, 0).map_err(cannot_migrate)?);
                    let action = |change| StepAction::Loose(description.clone(), change);
                    steps.extend(
                        own.changes.iter().map(|(number, change)| (*number, action(change))),
                    );
                }
                Part::Store(number, step) => steps.push((*number, StepAction::Store(step))),
            }
        }
        steps.sort_by_key(|(number, _)| *number);
        let last = last_number(&steps).ok_or_else(|| cannot_migrate(BAD_NUMBERS))?;
        let mut soups: Vec<(&str, _)> = Vec::new();
        for (name, describe) in &schema.soups {
            let refuse = |cause| Error::CannotDeclare { soup: name.clone(), cause };
            if soups.iter().any(|(own, _)| own == name) {
                return Err(refuse("the schema has it twice".into()));
            }
            soups.push((name, Arc::new(describe(last, last).map_err(refuse)?)));
        }
        if soups.is_empty() {
            return Err(cannot_migrate("the schema has no soup"));
        }
        // Only a step over the store can have renamed or dropped a soup.
        let last_ones =
            steps.iter().rev().take_while(|(_, action)| !matches!(action, StepAction::Store(_)));
        for (_, action) in last_ones {
            if let StepAction::Soup(name, _) = action
                && soups.iter().all(|(own, _)| own != name)
            {
                return Err(cannot_migrate(format_args!(
                    "{name:?} has steps, so the schema has to list it with its struct"
                )));
            }
        }
        Ok(Self { soups, steps, is_of_store: true, progress: schema.progress.as_deref() })
    }

    /// For soups that have taken all their steps.
    pub(in crate::api) fn of_descriptions(soups: Vec<(&'h str, Arc<Description>)>) -> Self {
        Self { soups, steps: Vec::new(), is_of_store: false, progress: None }
    }

    /// Whether it gives a soup that the store has another description, or takes a step.
    pub(in crate::api) fn changes_soups(&self, objects: &Objects) -> bool {
        let is_changed = |(name, new): &(&str, Arc<Description>)| {
            let old = objects
                .catalog()
                .number_named(name)
                .map(|soup| objects.catalog().description(soup));
            old.is_some_and(|old| old.is_none_or(|old| !old.has_types_of(new)))
        };
        self.soups.iter().any(is_changed) || self.has_steps_left(objects, None)
    }

    pub(in crate::api) fn declared_soups(&self, objects: &Objects) -> Vec<u32> {
        self.soups
            .iter()
            .filter_map(|(name, _)| objects.catalog().number_named(name))
            .map(|soup| soup.0)
            .collect()
    }

    pub(in crate::api) fn description(&self, soup: &str) -> Option<&Arc<Description>> {
        self.soups.iter().find(|(name, _)| *name == soup).map(|(_, description)| description)
    }

    pub(in crate::api) fn report(&self, progress: Progress<'_>) {
        if let Some(report) = self.progress {
            report(progress);
        }
    }

    fn last_number(&self) -> u32 {
        self.soups.iter().map(|(_, description)| description.step()).max().unwrap_or(0)
    }

    /// The last step that the store has taken, as far as this history is concerned.
    pub(in crate::api) fn taken_by_store(&self, objects: &Objects) -> u32 {
        if self.is_of_store { objects.catalog().store_step() } else { 0 }
    }

    /// The changes from `position` on, for the loose objects of the type with this name.
    pub(in crate::api) fn changes_to_loose(
        &self,
        position: usize,
        name: &str,
    ) -> Vec<&'h StepChange<'h>> {
        let change = |(_, action): &(u32, StepAction<'h>)| match action {
            StepAction::Loose(own, change) if own.name() == name => Some(*change),
            _ => None,
        };
        self.steps[position..].iter().filter_map(change).collect()
    }

    /// The changes from `position` on, for the soup with this name.
    pub(in crate::api) fn changes_to_soup(
        &self,
        position: usize,
        soup: &str,
    ) -> Vec<&'h StepChange<'h>> {
        let change = |(_, action): &(u32, StepAction<'h>)| match action {
            StepAction::Soup(name, change) if *name == soup => Some(*change),
            _ => None,
        };
        self.steps[position..].iter().filter_map(change).collect()
    }

    /// Whether a step has yet to be taken. `soup` narrows that to those which can change its entries.
    pub(in crate::api) fn has_steps_left(&self, objects: &Objects, soup: Option<&str>) -> bool {
        let by_store = self.taken_by_store(objects);
        self.steps.iter().any(|(number, action)| match action {
            StepAction::Soup(name, _) => {
                let taken = |own: Soup| {
                    objects.catalog().description(own.number()).map_or(by_store, |own| own.step())
                };
                soup.is_none_or(|soup| soup == *name)
                    && objects.find_soup(name).is_some_and(|own| *number > taken(own))
            }
            StepAction::Loose(..) => soup.is_none() && *number > by_store,
            StepAction::Store(_) => *number > by_store,
        })
    }

    /// Refuses to go back, to pass over a step, and a change that takes a step if none has come with it.
    pub(in crate::api) fn check(&self, objects: &Objects) -> Result<()> {
        let catalog = objects.catalog();
        let by_store = self.taken_by_store(objects);
        if catalog.descriptions().any(|(_, own)| own.is_relaxed()) {
            return Err(cannot_migrate("a step cannot declare a soup"));
        }
        if let Some((soup, _)) = catalog
            .descriptions()
            .find(|(_, own)| self.is_of_store && own.store_step() > self.last_number())
        {
            return Err(Error::Outdated { soup: objects.handle::<()>(soup).name().into() });
        }
        let first_number = self.steps.first().map_or(1, |(number, _)| *number);
        let lacking = |taken: u32| {
            format!("it has yet to take step {}, which this program no longer has", taken + 1)
        };
        if by_store > 0 && first_number - 1 > by_store {
            return Err(cannot_migrate(lacking(by_store)));
        }
        for (name, new) in &self.soups {
            let Some(soup) = objects.find_soup(name) else { continue };
            let old = catalog.description(soup.number());
            let taken = old.map_or(0, |old| old.step());
            if taken > self.last_number() {
                return Err(Error::Outdated { soup: soup.name().into() });
            } else if first_number - 1 > taken.max(by_store)
                && objects.entry_count(soup.number()) > 0
            {
                return Err(refusal(soup, lacking(taken)));
            }
            let is_free =
                first_number - 1 > taken.max(by_store) || self.has_steps_left(objects, Some(name));
            if let Some(old) = old.filter(|old| !is_free && !old.has_types_of(new))
                && let Some(obstacle) = compare(old.root(), new.root()).obstacles.first()
            {
                return Err(if old.has_succeeded(new) {
                    Error::Outdated { soup: soup.name().into() }
                } else {
                    self.takes_a_step(soup, obstacle)
                });
            }
        }
        Ok(())
    }

    pub(in crate::api) fn takes_a_step(&self, soup: Soup, change: impl std::fmt::Display) -> Error {
        let next = u64::from(self.last_number()) + 1;
        refusal(
            soup,
            format_args!("{change}; this change takes a migration step, with the number {next}"),
        )
    }

    pub(in crate::api) fn takes_a_loose_step(
        &self,
        soup: Soup,
        change: impl std::fmt::Display,
    ) -> Error {
        refusal(
            soup,
            format_args!("{change}; this change takes a migration step, in `Schema::loose_steps`"),
        )
    }

    /// Each soup with its description, if nothing has to be written. A store that cannot be written need only hold
    /// its values as the structs do.
    pub(in crate::api) fn settled(
        &self,
        objects: &Objects,
        is_writable: bool,
    ) -> Option<Vec<(Soup, Arc<Description>)>> {
        let settled = |(name, new): &(&str, Arc<Description>)| {
            let soup = objects.find_soup(name)?;
            let old = objects.catalog().description(soup.number())?;
            let is_settled = if is_writable {
                is_up_to_date(old, new)
            } else {
                old.has_types_of(new) || compare(old.root(), new.root()).work < Work::Rewrite
            };
            is_settled.then(|| (soup, new.clone()))
        };
        let all = self.soups.iter().map(settled).collect::<Option<_>>();
        all.filter(|_| !self.has_steps_left(objects, None))
    }
}

pub(in crate::api) fn is_up_to_date(old: &Description, new: &Description) -> bool {
    old.is_same_as(new) && old.store_step() >= new.store_step() && old.is_loaded_by(new)
}

/// `None` unless the numbers count up from 1 or more, with no gap.
fn last_number(steps: &[(u32, StepAction<'_>)]) -> Option<u32> {
    let counts_up =
        steps.windows(2).all(|pair| matches!(pair[1].0.checked_sub(pair[0].0), Some(0 | 1)));
    let starts_well = steps.first().is_none_or(|(number, _)| *number > 0);
    (counts_up && starts_well).then(|| steps.last().map_or(0, |(number, _)| *number))
}
