//! Finding an array inside a JSON value as it streams past.

use super::read::JsonReader;
use crate::error::{Error, Result};
use crate::heap::arena::Arena;
use crate::heap::fault::MAX_DEPTH;
use crate::heap::link::Linker;
use crate::heap::path::{Path, Step};
use crate::model::{Address, SoupNumber, Strength};

/// Accepts any reference, in a value that is only being passed over.
struct Ignored;

impl Linker for Ignored {
    fn soup_of(&self, _: Address, _: Strength) -> Result<SoupNumber> {
        Ok(SoupNumber::UNKNOWN)
    }
}

impl JsonReader<'_> {
    /// Reads one value. `elements` is called just inside the array at `path`, and reads past its end.
    pub(crate) fn at_array<T>(
        &mut self,
        path: &Path,
        elements: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if path.steps().any(|step| !matches!(step, Step::Key(_) | Step::Index(_))) {
            return Err(crate::error::Error::BadPath {
                text: path.to_string(),
                cause: "only keys and indexes lead into JSON that is being read",
            });
        }
        if path.steps().len() > MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        for step in path.steps() {
            if !self.enter(step)? {
                return Err(
                    self.error(format_args!("there is no `{step}` here, on the way to `{path}`"))
                );
            }
        }
        if !self.eat(b'[') {
            return Err(self.expected(&format!("an array at `{path}`")));
        }
        let result = elements(self)?;
        for step in path.steps().rev() {
            self.leave(step)?;
        }
        Ok(result)
    }

    /// Moves to the value at `step` in the container that comes next, if it has one.
    fn enter(&mut self, step: Step<'_>) -> Result<bool> {
        let [open, close] = brackets(step);
        let mut has_more = self.eat(open) && !self.eat(close);
        for position in 0.. {
            if !has_more {
                break;
            }
            match step {
                Step::Key(key) if self.next_key()? == key => return Ok(true),
                Step::Index(index) if position == index => return Ok(true),
                _ => self.pass_over()?,
            }
            has_more = self.has_next(close)?;
        }
        Ok(false)
    }

    /// Passes over the rest of the container that `step` was taken in.
    fn leave(&mut self, step: Step<'_>) -> Result<()> {
        while self.has_next(brackets(step)[1])? {
            if matches!(step, Step::Key(key) if self.next_key()? == key) {
                return Err(self.error(format_args!(
                    "the key `{step}` is repeated, so the path is ambiguous"
                )));
            }
            self.pass_over()?;
        }
        Ok(())
    }

    /// Checks the next value and drops it. An array goes an element at a time, so it can be long.
    fn pass_over(&mut self) -> Result<()> {
        let mut scratch = Arena::default();
        let is_array = self.eat(b'[');
        let mut has_more = !(is_array && self.eat(b']'));
        while has_more {
            scratch.attempt(|arena| arena.build(&Ignored, 0, &mut *self))?;
            scratch = scratch.recycled();
            has_more = is_array && self.has_next(b']')?;
        }
        Ok(())
    }
}

fn brackets(step: Step<'_>) -> [u8; 2] {
    if matches!(step, Step::Key(_)) { *b"{}" } else { *b"[]" }
}
