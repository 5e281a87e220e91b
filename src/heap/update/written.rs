//! What a program's type writes, with the marks that tell a struct from a map.

use std::cell::RefCell;
use std::rc::Rc;

use crate::error::Result;
use crate::heap::builder::{Builder, DictForm, TypeMarks};
use crate::heap::diff::compare::{first_difference, hash};
use crate::heap::diff::members::members;
use crate::heap::{Arena, Detached, LinkNames, Linker, Serialized, Source, Value};
use crate::model::SerdeError;

pub(crate) struct Written {
    value: Detached,
    marks: TypeMarks,
    spares: SpareArenas,
}

/// The arenas of values that have been dropped. They know the type's shapes, so the next value is quick to write there.
#[derive(Clone, Default)]
pub(crate) struct SpareArenas(Rc<RefCell<Vec<Arena>>>);

/// A fuller arena is not worth keeping.
const MAX_SPARE_BYTES: usize = 16 << 10;

impl Drop for Written {
    fn drop(&mut self) {
        if self.value.arena.space().len() < MAX_SPARE_BYTES {
            self.spares.0.borrow_mut().push(std::mem::take(&mut self.value.arena));
        }
    }
}

struct WithMarks<'m, S>(S, &'m mut TypeMarks);

impl<S: Source> Source for WithMarks<'_, S> {
    fn build(self, builder: &mut Builder<'_>) -> Result<(), SerdeError> {
        *self.1 = builder.build_with_marks(self.0)?;
        Ok(())
    }
}

impl Written {
    pub(crate) fn of(
        value: Serialized<'_>,
        names: &LinkNames,
        linker: &dyn Linker,
        spares: &SpareArenas,
    ) -> Result<Self> {
        let mut marks = TypeMarks::default();
        let arena = spares.0.borrow_mut().pop().unwrap_or_else(Arena::for_one_entry);
        let value = Detached::in_store(arena, names, linker, WithMarks(value, &mut marks))?;
        Ok(Self { value, marks, spares: spares.clone() })
    }

    pub(crate) fn value(&self) -> Value<'_> {
        self.value.value()
    }

    /// What wrote a dict. `None` for an empty one, and for a struct with a flattened field.
    pub(super) fn form_of(&self, dict: Value<'_>) -> Option<DictForm> {
        let at = dict.place.word().target()?;
        let found = self.marks.dicts.binary_search_by_key(&at, |&(at, _)| at).ok()?;
        Some(self.marks.dicts[found].1)
    }

    /// The fields that some struct has left out, by `skip_serializing_if`.
    pub(super) fn skipped_fields(&self) -> &[&'static str] {
        &self.marks.skipped
    }

    /// Tells the struct or variant that wrote a dict from others. Internally tagged variants share their name, so
    /// the fields count too, but for those in `optional`.
    pub(super) fn type_of(&self, dict: Value<'_>, optional: [&[&str]; 2]) -> Option<u64> {
        let form = self.form_of(dict).filter(|form| *form != DictForm::Map)?;
        let is_optional = |key: &str| optional.iter().any(|names| names.contains(&key));
        let keys =
            members(dict).filter_map(|member| member.key.text()).filter(|key| !is_optional(key));
        Some(keys.fold(hash(form), |sum, key| hash((sum, key))))
    }

    /// Whether both are the same but for order, which a `HashMap` or `HashSet` does not keep.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        first_difference(self.value(), other.value(), other.value()).is_none()
    }
}
