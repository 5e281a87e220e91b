//! Giving one value one change, as it would have had it at that place in the history.
//!
//! An alias or a default has no such place: the release that brought it may have come before a step, or after it. So
//! a step is shown a renamed field under [each name](crate::schema::aliases). Defaults and the new names of variants
//! cannot be shown both ways at once. The step is shown those, and is later run again without them, to see that they
//! have made no difference.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::api::View;
use crate::api::migration::steps::{Change, Closure};
use crate::model::OwnedValue;
use crate::schema::aliases::{Unsettled, add_copies, merge_copies};
use crate::schema::kind::Kind;
use crate::schema::placed::Placed;
use crate::schema::{
    Described, Description, Upgrades, differing_paths, fill_defaults, is_among, rename,
    rename_variants,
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
        later: impl IntoIterator<Item = &'p Placed, IntoIter: DoubleEndedIterator>,
    ) -> Self {
        let mut root = Kind::Named(0);
        if let Some(today) = today {
            later.into_iter().rev().for_each(|change| change.take_back(today.root(), &mut root));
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
    change: &'h Change<'h>,
    earlier: Earlier,
    /// The store just before a closure's step.
    pub(super) view: Option<View>,
    /// Whether a value has been shown something that may have come only later.
    has_guessed: Cell<bool>,
    /// The names that the closure has turned out to know fields by.
    old_names: RefCell<Vec<String>>,
}

/// Something that has no place in the history.
enum Unplaced {
    Default(String),
    Variant(String),
}

impl<'h> Stepping<'h> {
    pub(super) fn new(
        number: u32,
        change: &'h Change<'h>,
        earlier: Earlier,
        view: Option<View>,
    ) -> Self {
        Self {
            number,
            change,
            earlier,
            view,
            has_guessed: Cell::new(false),
            old_names: RefCell::default(),
        }
    }

    pub(super) fn apply(&self, value: &mut OwnedValue) -> Result<(), String> {
        match self.change {
            Change::Placed(placed) => placed.apply(self.earlier.root(), value),
            Change::Closure(step) => {
                if self.show_unplaced(value)?.is_some() {
                    self.has_guessed.set(true);
                }
                self.call(step, value)
            }
        }
    }

    fn show_unplaced(&self, value: &mut OwnedValue) -> Result<Option<Unplaced>, String> {
        let (own, Upgrades { has_former_names, has_defaults }) =
            (self.earlier.root(), self.earlier.upgrades);
        let mut unplaced = None;
        if has_defaults {
            unplaced = fill_defaults(own, value)
                .map_err(|error| error.to_string())?
                .map(Unplaced::Default);
        }
        if has_former_names {
            let renamed = rename_variants(own, value).map_err(|error| error.to_string())?;
            unplaced = renamed.map(Unplaced::Variant).or(unplaced);
        }
        Ok(unplaced)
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
        self.has_guessed.get()
    }

    /// Refuses a step whose result for `before` depends on something that has no place.
    pub(super) fn audit(&self, before: &OwnedValue) -> Result<(), String> {
        let Change::Closure(step) = self.change else { return Ok(()) };
        let outcome = |mut value: OwnedValue| {
            self.call(step, &mut value)?;
            self.show_unplaced(&mut value)?;
            rename(self.earlier.root(), &mut value).map_err(|error| error.to_string())?;
            Ok::<_, String>(value)
        };
        let shown = || {
            let mut value = before.clone();
            self.show_unplaced(&mut value).map(|unplaced| (unplaced, value))
        };
        let (Some(unplaced), value) = shown()? else { return Ok(()) };
        let with = outcome(value)?;
        let without = match catch_unwind(AssertUnwindSafe(|| outcome(before.clone()))) {
            Ok(Ok(without)) => without,
            // It cannot do without them, so they came first.
            Ok(Err(_)) => return Ok(()),
            Err(_) => {
                self.has_guessed.set(false);
                return Ok(());
            }
        };
        let mut differing = differing_paths(&with, &without);
        if !differing.is_empty() {
            // What comes from a clock or from chance differs anyway.
            let varying = differing_paths(&with, &outcome(shown()?.1)?);
            differing.retain(|path| !is_among(path, &varying));
        }
        let Some(path) = differing.first() else { return Ok(()) };
        let (cause, method) = match unplaced {
            Unplaced::Default(name) => {
                (format!("a new default, such as that of {name:?},"), "add_field")
            }
            Unplaced::Variant(name) => {
                (format!("a variant's new name, such as that of {name:?},"), "rename_variant")
            }
        };
        Err(format!(
            "its result at `{path}` depends on whether {cause} came before it; give that a place with `Steps::{method}`"
        ))
    }
}
