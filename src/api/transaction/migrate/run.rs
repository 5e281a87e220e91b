//! Taking the steps of a migration.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use super::queue::{Pass, Queue, StepMembers};
use super::stepping::{Earlier, Stepping};
use crate::api::migration::history::{History, StepAction, cannot_migrate};
use crate::api::migration::steps::{Failure, StepChange};
use crate::api::{Progress, Transaction, View};
use crate::engine::{Objects, Reform, Soup};
use crate::error::{Result, printable};
use crate::heap::Serialized;
use crate::model::{Id, OwnedValue, SoupNumber};
use crate::query::State;
use crate::schema::{Description, Unplaced, Work, compare, rename};
use crate::write::migration::{Former, for_each_loose, refusal};

pub(super) struct Run<'r, 'h> {
    pub(super) tx: &'r mut Transaction,
    pub(super) history: &'h History<'h>,
    /// The store before the first step. `None` if there is no step to take.
    pub(super) start: Option<View>,
    /// The last step that the store had taken by then.
    taken: u32,
    /// The soups that a step has been near.
    pub(super) soups: BTreeMap<SoupNumber, Changing<'h>>,
    /// The loose objects of each type that has steps to take, as the old descriptions have them.
    loose_ids: BTreeMap<String, BTreeSet<Id>>,
    /// The types whose loose objects have taken a step, by name.
    pub(super) stepped_types: BTreeMap<String, Rc<RefCell<Unplaced>>>,
    pub(super) has_taken_store_step: bool,
}

/// A soup on its way.
pub(super) struct Changing<'h> {
    pub(super) former: Former,
    pub(super) queue: Queue<'h>,
    /// Whether it has had steps of its own.
    pub(super) has_steps: bool,
    /// Whether one of those was a closure, which can have changed anything.
    has_closures: bool,
    unplaced: Rc<RefCell<Unplaced>>,
}

impl Changing<'_> {
    pub(super) fn of(objects: &Objects, soup: SoupNumber) -> Self {
        Self {
            former: Former::of(objects, soup),
            queue: Queue::default(),
            has_steps: false,
            has_closures: false,
            unplaced: Rc::default(),
        }
    }
}

impl<'r, 'h> Run<'r, 'h> {
    pub(super) fn new(tx: &'r mut Transaction, history: &'h History<'h>) -> Result<Self> {
        let start = history.has_steps_left(tx.state(), None).then(|| frozen(tx)).transpose()?;
        let taken = history.taken_by_store(tx.state());
        Ok(Self {
            tx,
            history,
            start,
            taken,
            soups: Default::default(),
            loose_ids: Default::default(),
            stepped_types: Default::default(),
            has_taken_store_step: false,
        })
    }

    pub(super) fn take_steps(&mut self) -> Result<()> {
        if self.start.is_none() {
            return Ok(());
        }
        self.find_old_loose_objects()?;
        for (position, (number, action)) in self.history.steps.iter().enumerate() {
            match action {
                StepAction::Soup(name, change) => self.queue_change(position, name, change)?,
                _ if *number <= self.taken => {}
                StepAction::Loose(today, change) => self.change_loose(position, today, change)?,
                StepAction::Store(step) => self.change_store(position, step)?,
            }
        }
        Ok(())
    }

    fn changing(&mut self, soup: SoupNumber) -> &mut Changing<'h> {
        self.soups.entry(soup).or_insert_with(|| Changing::of(self.tx.state(), soup))
    }

    /// A closure is given the store with all the changes before it.
    fn view_for(&mut self, change: &StepChange<'_>) -> Result<Option<View>> {
        match change {
            StepChange::Closure(_) => self.empty_queues().and_then(|()| frozen(self.tx)).map(Some),
            StepChange::Placed(_) => Ok(None),
        }
    }

    fn queue_change(
        &mut self,
        position: usize,
        name: &str,
        change: &'h StepChange<'h>,
    ) -> Result<()> {
        let number = self.history.steps[position].0;
        let Some(soup) = self.tx.find_soup::<()>(name).map(Soup::number) else { return Ok(()) };
        let by_store = self.taken;
        if number <= self.changing(soup).former.description().map_or(by_store, Description::step) {
            return Ok(());
        }
        let has_taken_store_step = self.has_taken_store_step;
        let changing = self.changing(soup);
        let is_as_described = !changing.has_closures && !has_taken_store_step;
        changing.has_steps = true;
        changing.has_closures |= change.as_placed().is_none();
        if is_as_described
            && change.as_placed().is_some_and(|placed| changing.former.has_made(placed))
        {
            return Ok(());
        }
        let view = self.view_for(change)?;
        let earlier = Earlier::for_first(
            self.history.description(name),
            &self.history.changes_to_soup(position, name),
        );
        let changing = self.changing(soup);
        changing.queue.0.push(Stepping::new(
            number,
            change,
            earlier,
            view,
            changing.unplaced.clone(),
        ));
        if let StepChange::Placed(placed) = change {
            changing.former.note_change(placed);
        }
        Ok(())
    }

    pub(super) fn empty_queues(&mut self) -> Result<()> {
        for (&soup, changing) in self.soups.iter_mut().filter(|(_, own)| !own.queue.0.is_empty()) {
            let queue = std::mem::take(&mut changing.queue);
            let entries = StepMembers::Entries(self.tx.state().handle(soup));
            self.tx.state().verify_afresh(soup)?;
            changing.former.relax(&mut self.tx.writing())?;
            let mut pass = Pass::new(self.tx, self.history, entries, queue.first_number());
            while let Some(entry) = pass.next(self.tx)? {
                let value = queue.applied_to(self.tx, entry)?;
                changing.former.write(&mut self.tx.writing(), entry.id(), &value)?;
            }
            queue.audit(self.tx, self.history, entries)?;
            changing.former.move_indexes(&mut self.tx.writing())?;
        }
        Ok(())
    }

    /// A step may move the references that tell their types, so this comes before the first.
    fn find_old_loose_objects(&mut self) -> Result<()> {
        for (number, action) in &self.history.steps {
            if let (StepAction::Loose(today, _), true) = (action, *number > self.taken) {
                self.loose_ids.entry(today.name().into()).or_default();
            }
        }
        if self.loose_ids.is_empty() {
            return Ok(());
        }
        let described = self.tx.state().catalog().descriptions();
        for (soup, old) in Vec::from_iter(described.map(|(soup, old)| (soup, old.clone()))) {
            let met = for_each_loose(&mut self.tx.writing(), (soup, old.root()), |_, _, _| Ok(()))?;
            for (name, ids) in &mut self.loose_ids {
                ids.extend(met.ids_named(name));
            }
        }
        Ok(())
    }

    /// Adds those that only today's descriptions lead to, as when a step has made them or their struct has a new name.
    fn find_loose_objects(&mut self, position: usize, type_name: &str) -> Result<Vec<Id>> {
        let ids = self.loose_ids.entry(type_name.into()).or_default();
        for (name, today) in &self.history.soups {
            let Some(soup) = self.tx.find_soup::<()>(name) else { continue };
            let earlier = soup_at(self.history, position, name, today);
            let met = for_each_loose(
                &mut self.tx.writing(),
                (soup.number(), earlier.root()),
                |_, _, _| Ok(()),
            )?;
            ids.extend(met.ids_named(type_name));
        }
        let mut present = Vec::new();
        for &id in ids.iter() {
            present.extend(self.tx.state().row((SoupNumber::LOOSE, id))?.map(|_| id));
        }
        Ok(present)
    }

    fn change_loose(
        &mut self,
        position: usize,
        today: &Arc<Description>,
        change: &'h StepChange<'h>,
    ) -> Result<()> {
        let number = self.history.steps[position].0;
        self.empty_queues()?;
        self.tx.state().verify_afresh(SoupNumber::LOOSE)?;
        let unplaced = self.stepped_types.entry(today.name().into()).or_default().clone();
        let ids = self.find_loose_objects(position, today.name())?;
        let earlier =
            Earlier::for_first(Some(today), &self.history.changes_to_loose(position, today.name()));
        let queue =
            Queue(vec![Stepping::new(number, change, earlier, self.view_for(change)?, unplaced)]);
        let mut pass = Pass::new(self.tx, self.history, StepMembers::Loose(&ids), Some(number));
        while let Some(object) = pass.next(self.tx)? {
            let value = queue.applied_to(self.tx, object)?;
            self.tx
                .writing()
                .write((SoupNumber::LOOSE, object.id()), Reform(Serialized(&value)))?;
        }
        queue.audit(self.tx, self.history, StepMembers::Loose(&ids))
    }

    fn change_store(
        &mut self,
        position: usize,
        step: &dyn Fn(&mut Transaction) -> Result<(), Failure>,
    ) -> Result<()> {
        let number = self.history.steps[position].0;
        self.empty_queues()?;
        for soup in Vec::from_iter(self.tx.state().catalog().descriptions().map(|(soup, _)| soup)) {
            self.changing(soup);
            self.soups[&soup].former.relax(&mut self.tx.writing())?;
        }
        for (name, today) in &self.history.soups {
            if let Some(soup) = self.tx.find_soup(name) {
                self.store_defaults(position, soup, today)?;
            }
        }
        self.has_taken_store_step = true;
        let progress = Progress { step: Some(number), soup: None, done: 0, total: 1 };
        self.history.report(progress);
        step(self.tx)
            .map_err(|cause| cannot_migrate(format_args!("step {number} failed: {cause}")))?;
        self.history.report(Progress { done: 1, ..progress });
        Ok(())
    }

    /// A step over the store sees the defaults, as any does. It cannot be shown a field under two names, since it may
    /// load the entry.
    fn store_defaults(
        &mut self,
        position: usize,
        soup: Soup,
        today: &Arc<Description>,
    ) -> Result<()> {
        let earlier = soup_at(self.history, position, soup.name(), today);
        let changing = self.changing(soup.number());
        let is_unchanged = |old: &Description| {
            let changes = compare(old.root(), today.root());
            changes.work < Work::Rewrite && changes.obstacles.is_empty()
        };
        let may_differ =
            changing.has_steps || !changing.former.description().is_some_and(is_unchanged);
        if !may_differ || !(earlier.upgrades.has_defaults || earlier.upgrades.has_former_names) {
            return Ok(());
        }
        let number = self.history.steps[position].0;
        self.tx.state().verify_afresh(soup.number())?;
        let mut pass = Pass::new(self.tx, self.history, StepMembers::Entries(soup), Some(number));
        while let Some(entry) = pass.next(self.tx)? {
            let mut value: OwnedValue = self.tx.entry(entry)?.decode()?;
            if let Some(name) = rename(earlier.root(), &mut value)? {
                return Err(refusal(
                    soup,
                    format_args!(
                        "{} has {name:?}, which an alias renames, and nothing says whether that came before step {number}; \
                     give the rename a place with `Steps::rename` or `Steps::rename_variant`",
                        printable(&entry)
                    ),
                ));
            }
            let changing = self.soups.get_mut(&soup.number()).expect("it has been added above");
            if changing.unplaced.borrow_mut().show(earlier.root(), &mut value)? {
                rename(earlier.root(), &mut value)?;
                changing.former.write(&mut self.tx.writing(), entry.id(), &value)?;
            }
        }
        Ok(())
    }
}

/// A soup's description at a place in the history.
fn soup_at(
    history: &History<'_>,
    position: usize,
    name: &str,
    today: &Arc<Description>,
) -> Earlier {
    Earlier::new(
        Some(today),
        history.changes_to_soup(position, name).into_iter().filter_map(StepChange::as_placed),
    )
}

/// A view that the writes from now on do not change.
fn frozen(tx: &mut Transaction) -> Result<View> {
    Ok(View::new(State::of(tx.writing().frozen()?)))
}
