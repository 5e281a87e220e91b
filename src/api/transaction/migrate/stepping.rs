//! Giving one value one change, as it would have had it at that place in the history.
//!
//! An alias or a default has no such place: the release that brought it may have come before a step, or after it. So
//! a step is shown a renamed field under [each name](crate::schema::aliases). Defaults and the new names of variants
//! cannot be shown both ways at once. The step is shown those, and is later run again without them, to see that they
//! have made no difference.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;

use crate::api::View;
use crate::api::migration::steps::{Closure, StepChange};
use crate::model::OwnedValue;
use crate::schema::aliases::{Unsettled, add_copies, merge_copies};
use crate::schema::kind::Kind;
use crate::schema::placed::{Action, Placed};
use crate::schema::{
    Described, Description, Unplaced, Upgrades, differing_paths, is_among, rename,
};

/// Today's description, with the changes that have a later place taken back.
pub(super) struct Earlier {
    today: Option<Arc<Description>>,
    root: Kind,
    pub(super) upgrades: Upgrades,
}

impl Earlier {
    pub(super) fn new<'p>(
        today: Option<&Arc<Description>>,
        later: impl IntoIterator<Item = &'p Placed>,
    ) -> Self {
        Self::of(today, later.into_iter().map(|change| (change, false)).collect())
    }

    /// The description for making the first of some changes.
    ///
    /// A change can be given its place after it has shipped as a default or an alias, so a store may have it already,
    /// and the renames that follow it up to the next closure too. A field is not added beside itself under such a name.
    pub(super) fn for_first(today: Option<&Arc<Description>>, changes: &[&StepChange<'_>]) -> Self {
        let [StepChange::Placed(Placed { action: Action::Add(_), .. }), rest @ ..] = changes else {
            return Self::new(today, changes.iter().filter_map(|change| change.as_placed()));
        };
        let adjacent = rest.iter().take_while(|change| change.as_placed().is_some()).count();
        let later = rest
            .iter()
            .enumerate()
            .filter_map(|(place, change)| Some((change.as_placed()?, place < adjacent)));
        Self::of(today, later.collect())
    }

    /// Each of `later` says whether it may have been made already.
    fn of(today: Option<&Arc<Description>>, later: Vec<(&Placed, bool)>) -> Self {
        let mut root = Kind::Named(0);
        if let Some(today) = today {
            for (change, may_be_made) in later.into_iter().rev() {
                change.take_back(today.root(), &mut root, may_be_made);
            }
        }
        let own = Self { today: today.cloned(), root, upgrades: Upgrades::default() };
        Self { upgrades: Upgrades::of(own.root()), ..own }
    }

    pub(super) fn root(&self) -> Described<'_> {
        match &self.today {
            Some(today) => today.root().at(&self.root),
            None => Described::new(&[], &Kind::Any),
        }
    }
}

/// A change at its place.
pub(super) struct Stepping<'h> {
    pub(super) number: u32,
    change: &'h StepChange<'h>,
    earlier: Earlier,
    /// The store just before a closure's step.
    pub(super) view: Option<View>,
    /// What this step and the earlier ones for the same objects have been shown.
    unplaced: Rc<RefCell<Unplaced>>,
    /// Whether the closure has panicked for want of that. It is then not tried again.
    has_panicked: Cell<bool>,
    /// The names that the closure has turned out to know fields by.
    old_names: RefCell<Vec<String>>,
}

impl<'h> Stepping<'h> {
    pub(super) fn new(
        number: u32,
        change: &'h StepChange<'h>,
        earlier: Earlier,
        view: Option<View>,
        unplaced: Rc<RefCell<Unplaced>>,
    ) -> Self {
        Self {
            number,
            change,
            earlier,
            view,
            unplaced,
            has_panicked: Default::default(),
            old_names: Default::default(),
        }
    }

    pub(super) fn apply(&self, value: &mut OwnedValue) -> Result<(), String> {
        match self.change {
            StepChange::Placed(placed) => placed.apply(self.earlier.root(), value),
            StepChange::Closure(step) => {
                self.show_unplaced(value).and_then(|()| self.call(step, value))
            }
        }
    }

    fn show_unplaced(&self, value: &mut OwnedValue) -> Result<(), String> {
        let Upgrades { has_former_names, has_defaults } = self.earlier.upgrades;
        if has_former_names || has_defaults {
            self.unplaced
                .borrow_mut()
                .show(self.earlier.root(), value)
                .map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    fn call(&self, step: &Closure<'_>, value: &mut OwnedValue) -> Result<(), String> {
        let view = self.view.as_ref().expect("a closure has a view");
        let call =
            |value: &mut OwnedValue| step(value, view).map_err(|failure| failure.to_string());
        if !self.earlier.upgrades.has_former_names {
            return call(value);
        }
        loop {
            let mut shown = value.clone();
            let has_copies = add_copies(self.earlier.root(), &mut shown, &self.old_names.borrow());
            if !has_copies.map_err(|error| error.to_string())? {
                return call(value);
            }
            call(&mut shown)?;
            match merge_copies(&mut shown) {
                Ok(()) => {
                    *value = shown;
                    return Ok(());
                }
                // It is from before the rename, so it is run again as it was then.
                Err(Unsettled::Removed(name)) if !self.old_names.borrow().contains(&name) => {
                    self.old_names.borrow_mut().push(name)
                }
                Err(Unsettled::Removed(name) | Unsettled::Conflict(name)) => {
                    return Err(format!(
                        "an alias renames {name:?}, and the step does not show which came first; give the rename a place with `Steps::rename`"
                    ));
                }
            }
        }
    }

    pub(super) fn needs_audit(&self) -> bool {
        !self.unplaced.borrow().is_empty() && !self.has_panicked.get()
    }

    /// Refuses a step whose result for `before` depends on something that has no place.
    pub(super) fn audit(&self, before: &OwnedValue) -> Result<(), String> {
        let StepChange::Closure(step) = self.change else { return Ok(()) };
        let own = self.earlier.root();
        let outcome = |mut value: OwnedValue| {
            self.call(step, &mut value)?;
            Unplaced::default()
                .show(own, &mut value)
                .and_then(|_| rename(own, &mut value))
                .map_err(|error| error.to_string())?;
            Ok::<_, String>(value)
        };
        let shown = || {
            let mut value = before.clone();
            self.show_unplaced(&mut value).map(|()| value)
        };
        let mut forms =
            self.unplaced.borrow().forms_without(own, before).map_err(|error| error.to_string())?;
        let first = shown()?;
        forms.retain(|form| *form != first);
        if forms.is_empty() {
            return Ok(());
        }
        let with = outcome(first)?;
        for form in forms {
            let without = catch_unwind(AssertUnwindSafe(|| outcome(form)));
            self.has_panicked.set(self.has_panicked.get() || without.is_err());
            // If it cannot do without them, they came first.
            let Ok(Ok(without)) = without else { continue };
            let mut differing = differing_paths(&with, &without);
            if !differing.is_empty() {
                // What comes from a clock or from chance differs anyway.
                let varying = differing_paths(&with, &outcome(shown()?)?);
                differing.retain(|path| !is_among(path, &varying));
            }
            if let Some(path) = differing.first() {
                return Err(format!(
                    "its result at `{path}` depends on what came before it: {}",
                    self.ways_out()
                ));
            }
        }
        Ok(())
    }

    fn ways_out(&self) -> String {
        let unplaced = self.unplaced.borrow();
        let defaults = unplaced
            .defaults
            .iter()
            .map(|name| format!("the default of {name:?} a place with `Steps::add_field`"));
        let variants = unplaced
            .variants
            .iter()
            .map(|name| format!("the name {name:?} a place with `Steps::rename_variant`"));
        format!("give {}", Vec::from_iter(defaults.chain(variants)).join(", or "))
    }
}
