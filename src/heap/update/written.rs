//! What a program's type writes, in a heap of its own.

use serde::Serialize;

use super::compare::trail_to_difference;
use crate::error::Result;
use crate::heap::builder::Builder;
use crate::heap::{Arena, LinkNames, Linker, Scope, Serialized, Source, Value, Word};
use crate::model::SerdeError;

/// In it a struct is a dict, whose skipped fields are missing values, and a map is a list of pairs.
pub(crate) struct Written {
    arena: Arena,
    root: Word,
}

struct WithMarks<S>(S);

impl<S: Source> Source for WithMarks<S> {
    fn build(self, builder: &mut Builder<'_>) -> Result<(), SerdeError> {
        builder.mark_types();
        self.0.build(builder)
    }
}

impl Written {
    pub(crate) fn of(value: &impl Serialize, linker: &dyn Linker) -> Result<Self> {
        let mut arena = Arena::default();
        let root = arena.write_root(linker, WithMarks(Serialized(value)))?;
        Ok(Self { arena, root })
    }

    pub(super) fn value<'v>(&'v self, names: &'v LinkNames) -> Value<'v> {
        Scope { space: self.arena.space(), names }.at(self.root.into())
    }

    /// Whether both are the same but for order, which a `HashMap` or `HashSet` does not keep.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|written| written.arena.value(written.root.into()));
        trail_to_difference(own, other, other).is_empty()
    }
}
