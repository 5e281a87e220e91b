//! Giving a value what one in another heap has at some paths.

use super::path::PathEdit;
use crate::error::Result;
use crate::heap::element::Item;
use crate::heap::{Arena, Collector, Delta, Link, Path, Place, Value, Word, for_each_link};

/// An array that differs in more elements than this is written afresh.
const MAX_SPLICED_ELEMENTS: usize = 64;

impl Arena {
    /// Puts each delta's new value where `root` has its old one, and gives the new root.
    pub(crate) fn patch(
        &mut self,
        root: Place,
        deltas: &[Delta<'_>],
        mut on_link: impl FnMut(Link),
    ) -> Result<Word> {
        let mut root = root;
        // Once the keys that go are gone, each new one finds the position that it has in the other heap.
        let (removals, others): (Vec<_>, Vec<_>) =
            deltas.iter().partition(|own| own.new.is_missing());
        let in_order = removals.into_iter().chain(others);
        let all =
            in_order.flat_map(|delta| edits(delta).into_iter().map(move |edit| (delta, edit)));
        for (delta, (path, edit)) in all {
            let edit = edit.written(&path, |value, _| {
                self.originals.note(value)?;
                let Item::Word(word) = value.item() else { return Ok(value.item()) };
                for_each_link(value.scope.space, word, &mut on_link)?;
                Ok(Item::Word(Collector::new(value.scope.space).copy(word, self)?))
            })?;
            root = self.edit_adding(root, &path, edit, delta.new_key)?.map_or(root, Place::from);
        }
        Ok(root.word())
    }
}

fn edits<'v>(delta: &Delta<'v>) -> Vec<(Path, PathEdit<Value<'v>>)> {
    let Delta { path, new, .. } = delta;
    if let (Some([removed, inserted]), Some(new)) = (delta.differing_elements(), new.as_array()) {
        let (start, end) = (inserted.start, new.len() - inserted.end);
        if start + end > 0
            && removed.len() + inserted.len() <= MAX_SPLICED_ELEMENTS.min(start + end)
        {
            let removals = removed.map(|_| (path.clone().index(start), PathEdit::Remove));
            return removals
                .chain(inserted.map(|at| (path.clone().index(at), PathEdit::Insert(new.get(at)))))
                .collect();
        }
    }
    vec![(path.clone(), if new.is_missing() { PathEdit::Remove } else { PathEdit::Set(*new) })]
}
