//! Giving a value what one in another heap has at some paths.

use super::path::{NewKey, PathEdit};
use crate::error::Result;
use crate::heap::diff::deltas_with_whole_bytes;
use crate::heap::element::HeapItem;
use crate::heap::{Arena, Collector, Delta, Link, Path, Place, Value, Word, for_each_link};

/// An array that differs in more elements than this is written afresh.
const MAX_SPLICED_ELEMENTS: usize = 64;

/// Edits at paths, whose values lie in another heap. It borrows nothing of the value that it is to change.
pub(crate) struct Patch<'n> {
    edits: Vec<(Path, PathEdit<Value<'n>>, Option<NewKey>)>,
}

impl<'n> Patch<'n> {
    /// Puts each delta's new value in the place of its old one.
    pub(crate) fn of(deltas: &[Delta<'n>]) -> Self {
        Self::with_values(deltas, |value| value, true)
    }

    /// Turns `old` into `new`, except perhaps for the order of its keys.
    pub(crate) fn between(old: Value<'_>, new: Value<'n>) -> Self {
        Self::with_values(
            &deltas_with_whole_bytes(old, new),
            |value| new.scope.at(value.place),
            false,
        )
    }

    fn with_values<'d>(
        deltas: &[Delta<'d>],
        keep: impl Fn(Value<'d>) -> Value<'n>,
        splices_bytes: bool,
    ) -> Self {
        let mut edits = Vec::new();
        // Once the keys that go are gone, each new one finds the position that it has in the other heap.
        for delta in deltas.iter().filter(|delta| delta.new.is_missing()) {
            edits.push((delta.path.clone(), PathEdit::Remove, None));
        }
        for delta in deltas.iter().filter(|delta| !delta.new.is_missing()) {
            let Delta { path, new, new_key, .. } = delta;
            if let (Some([removed, inserted]), Some(array)) =
                (delta.differing_elements(), new.as_array())
                && removed.len() + inserted.len()
                    <= MAX_SPLICED_ELEMENTS.min(array.len() - inserted.len())
                && (splices_bytes || new.as_bytes().is_none())
            {
                for _ in removed {
                    edits.push((path.clone().index(inserted.start), PathEdit::Remove, None));
                }
                for index in inserted {
                    edits.push((
                        path.clone().index(index),
                        PathEdit::Insert(keep(array.get(index))),
                        None,
                    ));
                }
            } else {
                edits.push((path.clone(), PathEdit::Set(keep(*new)), *new_key));
            }
        }
        Self { edits }
    }

    pub(crate) fn len(&self) -> usize {
        self.edits.len()
    }

    /// Gives the new root.
    pub(crate) fn apply(
        &self,
        arena: &mut Arena,
        mut root: Place,
        mut on_link: impl FnMut(Link),
    ) -> Result<Word> {
        for (path, edit, new_key) in &self.edits {
            let mark = arena.mark();
            let edit = edit.written(path, |value, _| {
                arena.originals.note(value)?;
                let HeapItem::Word(_) = value.item() else { return Ok(value.item()) };
                for_each_link(value.scope.space, value.place, &mut on_link)?;
                Ok(HeapItem::Word(Collector::new(value.scope.space).copy(value.place, arena)?))
            })?;
            match arena.edit_adding(root, path, edit, *new_key)? {
                Some(changed) => root = changed.into(),
                // The copy is not used, so its references must not be counted.
                None => arena.rewind(mark),
            }
        }
        Ok(root.word())
    }
}
