//! What a program's type writes, in a heap of its own.

use serde::Serialize;

use super::compare::trail_to_difference;
use super::members::members;
use crate::error::Result;
use crate::heap::builder::{Builder, StructNames};
use crate::heap::{Arena, LinkNames, Linker, Scope, Serialized, Source, Value, Word};
use crate::model::SerdeError;

/// In it a struct is a dict, whose skipped fields are missing values, and a map is a list of pairs.
pub(crate) struct Written {
    arena: Arena,
    root: Word,
    struct_names: StructNames,
}

struct WithMarks<'n, S>(S, &'n mut StructNames);

impl<S: Source> Source for WithMarks<'_, S> {
    fn build(self, builder: &mut Builder<'_>) -> Result<(), SerdeError> {
        builder.build_marking_types(self.0).map(|names| *self.1 = names)
    }
}

impl Written {
    pub(crate) fn of(value: &impl Serialize, linker: &dyn Linker) -> Result<Self> {
        let (mut arena, mut struct_names) = (Arena::default(), Vec::new());
        let root = arena.write_root(linker, WithMarks(Serialized(value), &mut struct_names))?;
        Ok(Self { arena, root, struct_names })
    }

    /// The name and fields of the struct or variant that wrote `part`, if one did.
    pub(super) fn type_of(&self, part: Value<'_>) -> Option<(&'static str, Vec<u64>)> {
        let at = part.place.word().target()?;
        let found = self.struct_names.binary_search_by_key(&at, |&(at, _)| at).ok()?;
        Some((self.struct_names[found].1, members(part).map(|field| field.key.hash()).collect()))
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
