//! The soups of a whole store, with their one history.

use std::fmt;

use super::steps::{Failure, Steps};
use crate::api::Transaction;
use crate::api::typed::Object;
use crate::api::typed::describe::description_of;
use crate::schema::Description;

pub(in crate::api) type StoreStep<'s> = dyn Fn(&mut Transaction) -> Result<(), Failure> + 's;

pub(super) type Report<'s> = dyn Fn(Progress<'_>) + 's;

/// Takes the numbers of the last step, and of the last step of the store.
pub(super) type Describe = fn(u32, u32) -> Result<Description, String>;

pub(super) enum Part<'s> {
    Soup(String, Steps<'s>),
    Loose(Describe, Steps<'s>),
    Store(u32, Box<StoreStep<'s>>),
}

/// The structs of a store's soups, and the one numbered history that leads to them, for
/// [`Store::migrate`](crate::Store::migrate).
///
/// All its steps share one count. Those with the same number are taken in the order that they are given in.
///
/// ```
/// use serde::{Deserialize, Serialize};
/// use smolsoup::{Object, Schema, Steps, Store};
///
/// #[derive(Serialize, Deserialize, Object)]
/// struct Note { title: String }
///
/// let schema = Schema::new()
///     .soup::<Note>("notes")
///     .steps("notes", Steps::new().rename(1, "name", "title"))
///     .store_step(2, |tx| Ok(tx.remove_root("draft").map(drop)?))
///     .on_progress(|progress| eprintln!("{} of {}", progress.done, progress.total));
///
/// let store = Store::temporary()?;
/// store.migrate(&schema)?;
/// let notes = store.read()?.soup::<Note>("notes")?;
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct Schema<'s> {
    pub(super) soups: Vec<(String, Describe)>,
    pub(super) parts: Vec<Part<'s>>,
    pub(super) progress: Option<Box<Report<'s>>>,
}

/// How far one pass of a migration has come. Each step takes a pass, and each soup that has to be checked one more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress<'p> {
    /// The step that is being taken, if any.
    pub step: Option<u32>,
    /// The soup that is being read. `None` for loose objects, and for a step over the whole store.
    pub soup: Option<&'p str>,
    /// How many objects it has been through.
    pub done: u64,
    /// How many there are. A step over the whole store counts as one.
    pub total: u64,
}

impl<'s> Schema<'s> {
    /// No soups and no steps.
    pub fn new() -> Self {
        Self::default()
    }

    /// Declares a soup as it is to be after the last step, as [`Store::declare`](crate::Store::declare) does.
    pub fn soup<T: Object>(mut self, name: &str) -> Self {
        self.soups.push((name.into(), description_of::<T>));
        self
    }

    /// Adds steps for the entries of the soup that had this name at their place. A store without it passes over them.
    pub fn steps(mut self, soup: &str, steps: Steps<'s>) -> Self {
        self.parts.push(Part::Soup(soup.into(), steps));
        self
    }

    /// Adds steps for the loose objects that the soups lead to by a `Ref<T>` or a `Weak<T>`. Each object takes them once.
    pub fn loose_steps<T: Object>(mut self, steps: Steps<'s>) -> Self {
        self.parts.push(Part::Loose(description_of::<T>, steps));
        self
    }

    /// Adds a step that can do anything in the store, such as split, merge, rename or drop soups.
    ///
    /// While it runs, a soup takes any value and no `on_remove` rule acts. All is checked after the last step. A new
    /// store takes the step too, so it should get its soups by [`Transaction::soup`], which makes one that is missing.
    pub fn store_step(
        mut self,
        number: u32,
        change: impl Fn(&mut Transaction) -> Result<(), Failure> + 's,
    ) -> Self {
        self.parts.push(Part::Store(number, Box::new(change)));
        self
    }

    /// Has `report` called at the start and the end of each pass, and for every thousand objects.
    pub fn on_progress(mut self, report: impl Fn(Progress<'_>) + 's) -> Self {
        self.progress = Some(Box::new(report));
        self
    }
}

impl fmt::Debug for Schema<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.soups.iter().map(|(name, _)| name));
        f.debug_struct("Schema").field("soups", &names).finish_non_exhaustive()
    }
}
