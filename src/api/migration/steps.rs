//! The numbered changes to the entries of one soup, or to the loose objects of one type.

use std::fmt;

use serde::Serialize;

use crate::api::View;
use crate::api::typed::describe::stored;
use crate::error::{Error, Result};
use crate::heap::{Path, Step, ToPath};
use crate::model::OwnedValue;
use crate::schema::Flaw;
use crate::schema::placed::{Action, Placed};

pub(in crate::api) type Failure = Box<dyn std::error::Error + Send + Sync>;
pub(in crate::api) type Closure<'s> = dyn Fn(&mut OwnedValue, &View) -> Result<(), Failure> + 's;

pub(in crate::api) enum StepChange<'s> {
    Closure(Box<Closure<'s>>),
    Placed(Placed),
}

impl StepChange<'_> {
    pub(in crate::api) fn as_placed(&self) -> Option<&Placed> {
        if let Self::Placed(placed) = self { Some(placed) } else { None }
    }
}

/// The changes to a soup's entries that a struct cannot say itself, for
/// [`Store::declare_with`](crate::Store::declare_with) or a [`Schema`](crate::Schema).
///
/// Each has the number of its step, and changes with one number are made in the order that they are given in. A soup
/// remembers the last number that it has taken. A step sees the entries as they were at its own place in the history,
/// so it is never edited once it has shipped.
///
/// A path names a field as it was called at that place. In it, `[*]` stands for every element of an array, and for
/// every value of a map.
///
/// ```
/// use smolsoup::{OwnedValue, Steps};
///
/// let steps = Steps::new()
///     .step(1, |task, _| {
///         let was_done = task.remove("done") == Some(OwnedValue::Bool(true));
///         task.insert("state", if was_done { "Closed" } else { "Open" });
///         Ok(())
///     })
///     .rename(2, "notes[*].text", "body")
///     .rename_variant(2, "state", "Closed", "Done");
/// ```
#[derive(Default)]
#[must_use]
pub struct Steps<'s> {
    pub(super) changes: Vec<(u32, StepChange<'s>)>,
    pub(super) flaw: Flaw,
}

impl<'s> Steps<'s> {
    /// No steps.
    pub fn new() -> Self {
        Self::default()
    }

    /// Changes each entry by a closure, which is also given a view of the store as it was just before this step.
    ///
    /// A field that the struct does not have is never dropped silently: a step has to remove it. The closure may be
    /// called more than once for an entry, so it should do nothing but change that.
    pub fn step(
        mut self,
        number: u32,
        change: impl Fn(&mut OwnedValue, &View) -> Result<(), Failure> + 's,
    ) -> Self {
        self.changes.push((number, StepChange::Closure(Box::new(change))));
        self
    }

    /// Gives a field another name. Its indexes move with it, and a later field can have the old name.
    pub fn rename(self, number: u32, field: impl ToPath, new_name: &str) -> Self {
        self.at_field(number, field, Ok(Action::Rename(new_name.into())))
    }

    /// Gives a variant of the enum at `field` another name. If the enum has a tag, `field` is the path of that.
    pub fn rename_variant(
        mut self,
        number: u32,
        field: impl ToPath,
        name: &str,
        new_name: &str,
    ) -> Self {
        let holder =
            self.flaw.note(field.to_path().map(|path| path.steps().collect()), Path::new());
        let action = Action::RenameVariant(new_name.into());
        self.changes
            .push((number, StepChange::Placed(Placed { holder, name: name.into(), action })));
        self
    }

    /// Stores `value` in each entry that lacks the field.
    pub fn add_field(self, number: u32, field: impl ToPath, value: impl Serialize) -> Self {
        self.at_field(number, field, stored(&value).map(Action::Add))
    }

    /// Removes a field, and its values for good.
    pub fn remove_field(self, number: u32, field: impl ToPath) -> Self {
        self.at_field(number, field, Ok(Action::Remove))
    }

    /// Says that the stored values of a field are right as they are, though it is now decoded in another way.
    pub fn keep_field(self, number: u32, field: impl ToPath) -> Self {
        self.at_field(number, field, Ok(Action::Keep))
    }

    fn at_field(mut self, number: u32, field: impl ToPath, action: Result<Action>) -> Self {
        let placed = field.to_path().and_then(|path| {
            let mut steps = path.steps();
            let Some(Step::Key(name)) = steps.next_back() else {
                let cause = "it has to end with the name of a field";
                return Err(Error::BadPath { text: path.to_string(), cause });
            };
            Ok(Some(Placed { holder: steps.collect(), name: name.into(), action: action? }))
        });
        let placed = self.flaw.note(placed, None);
        self.changes.extend(placed.map(|placed| (number, StepChange::Placed(placed))));
        self
    }
}

impl fmt::Debug for Steps<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.changes.iter().map(|(number, _)| number)).finish()
    }
}
