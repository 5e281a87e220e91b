//! Writing incoming values in any order.
//!
//! An entry may come before the one that gives up its unique key. Its value then waits in a hidden soup, and the entry
//! is taken out meanwhile, so that two can swap their keys.

use crate::engine::{Remove, Revert, SCRATCH, Stamp, Touched};
use crate::error::{Error, Result};
use crate::heap::{Arena, Delta, Value};
use crate::model::{Id, ObjectId, ObjectSet};
use crate::write::Writing;
use crate::write::copy::copy_of;

/// What an object is to be given.
#[derive(Clone, Copy)]
pub(super) struct Rewrite<'r> {
    /// None of them has an old value, unless `whole` is given too.
    pub(super) deltas: &'r [Delta<'r>],
    pub(super) whole: Option<Value<'r>>,
    pub(super) needs_check: bool,
    pub(super) stamp: Stamp,
}

impl<'r> Rewrite<'r> {
    pub(super) fn whole(value: Value<'r>, stamp: Stamp) -> Self {
        Self { deltas: &[], whole: Some(value), needs_check: false, stamp }
    }

    pub(super) fn write(self, writing: &mut Writing<'_>, object: ObjectId) -> Result<()> {
        let Self { deltas, whole, needs_check, stamp } = self;
        let touched = match deltas {
            [only] if whole.is_none() && only.new.is_missing() => Touched::Removed(&only.path),
            [only] if whole.is_none() => Touched::At(&only.path),
            _ => Touched::Whole,
        };
        writing.write(object, Revert { deltas, whole, touched, needs_check, stamp }).map(drop)
    }
}

/// An entry whose value waits in the hidden soup.
#[derive(Clone, Copy)]
pub(super) struct Waiting {
    pub(super) entry: ObjectId,
    pub(super) value_at: ObjectId,
    needs_check: bool,
    stamp: Stamp,
}

impl Waiting {
    pub(super) fn land(self, writing: &mut Writing<'_>) -> Result<()> {
        let mut arena = Arena::default();
        let value = copy_of(writing.value(self.value_at)?, &mut arena)?;
        Rewrite { needs_check: self.needs_check, ..Rewrite::whole(value, self.stamp) }
            .write(writing, self.entry)
    }
}

#[derive(Default)]
pub(super) struct Landing {
    waiting: Vec<Waiting>,
    /// The objects that have been written or removed.
    pub(super) written: ObjectSet,
}

impl Landing {
    pub(super) fn write(
        &mut self,
        writing: &mut Writing<'_>,
        object: ObjectId,
        rewrite: Rewrite<'_>,
    ) -> Result<()> {
        match rewrite.write(writing, object) {
            Err(Error::Duplicate { .. }) => self.set_aside(writing, object, rewrite)?,
            written => written?,
        }
        self.written.insert(object);
        Ok(())
    }

    pub(super) fn remove(&mut self, writing: &mut Writing<'_>, object: ObjectId) -> Result<()> {
        self.written.insert(object);
        writing.write(object, Remove).map(drop)
    }

    fn set_aside(
        &mut self,
        writing: &mut Writing<'_>,
        entry: ObjectId,
        rewrite: Rewrite<'_>,
    ) -> Result<()> {
        let value_at = (SCRATCH, self.waiting.len() as Id + 1);
        if rewrite.whole.is_none() {
            let mut arena = Arena::default();
            Rewrite::whole(copy_of(writing.value(entry)?, &mut arena)?, Stamp::Kept)
                .write(writing, value_at)?;
        }
        rewrite.write(writing, value_at)?;
        writing.write(entry, Remove)?;
        self.waiting.push(Waiting {
            entry,
            value_at,
            needs_check: rewrite.needs_check,
            stamp: rewrite.stamp,
        });
        Ok(())
    }

    /// Once those have landed or been given up, the caller has to call [`clear`](Self::clear).
    pub(super) fn take_waiting(&mut self) -> Vec<Waiting> {
        std::mem::take(&mut self.waiting)
    }

    pub(super) fn clear(writing: &mut Writing<'_>) {
        if writing.entry_count(SCRATCH) > 0 {
            writing.engine().clear(SCRATCH).finish();
        }
    }
}
