//! The numbered steps of a soup's migrations.

use std::fmt;

use crate::api::View;
use crate::model::OwnedValue;

type Failure = Box<dyn std::error::Error + Send + Sync>;
type Step<'s> = Box<dyn Fn(&mut OwnedValue, &View) -> Result<(), Failure> + 's>;

/// The changes to a soup's entries that a struct cannot say itself, for
/// [`Store::declare_with`](crate::Store::declare_with). The soup remembers the last that it has taken.
///
/// A step is given each entry with its fields under today's names and with today's defaults, and a view of the
/// store as it was before the migration. A field that the struct does not have is never dropped silently: a step
/// has to remove it.
///
/// ```
/// use smolsoup::{OwnedValue, Steps};
///
/// let steps = Steps::new().step(1, |task, _| {
///     let was_done = task.remove("done") == Some(OwnedValue::Bool(true));
///     task.insert("state", if was_done { "Closed" } else { "Open" });
///     Ok(())
/// });
/// ```
#[derive(Default)]
#[must_use]
pub struct Steps<'s>(Vec<(u32, Step<'s>)>);

impl<'s> Steps<'s> {
    /// No steps.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the next step. They count from 1, and the first ones can be left out once every store has taken them.
    pub fn step(
        mut self,
        number: u32,
        change: impl Fn(&mut OwnedValue, &View) -> Result<(), Failure> + 's,
    ) -> Self {
        self.0.push((number, Box::new(change)));
        self
    }

    pub(in crate::api) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn last_number(&self) -> Result<u32, String> {
        let counts_up = self.0.windows(2).all(|pair| pair[0].0.checked_add(1) == Some(pair[1].0));
        match (self.0.first(), self.0.last()) {
            (Some((1.., _)), Some((last, _))) if counts_up => Ok(*last),
            (None, _) => Ok(0),
            _ => Err("its steps have to count up by one, from 1 or more".into()),
        }
    }

    /// Those that follow the one with this number.
    pub(in crate::api) fn after(&self, taken: u32) -> Result<&[(u32, Step<'s>)], String> {
        match &self.0[self.0.partition_point(|(number, _)| *number <= taken)..] {
            [(next, _), ..] if next - 1 > taken => Err(format!(
                "it has yet to take step {}, which this program no longer has",
                taken + 1
            )),
            rest => Ok(rest),
        }
    }
}

impl fmt::Debug for Steps<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|(number, _)| number)).finish()
    }
}
