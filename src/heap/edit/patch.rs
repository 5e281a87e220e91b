//! Giving a value what one in another heap has at some paths.

use super::array::Splice;
use super::path::PathEdit;
use crate::error::Result;
use crate::heap::block::BlockKind;
use crate::heap::dict::integer_key;
use crate::heap::element::Item;
use crate::heap::{
    Arena, Collector, Delta, Link, Path, Place, Step, Value, Word, for_each_link, identical,
};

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
        let all =
            deltas.iter().flat_map(|delta| edits(delta).into_iter().map(move |edit| (delta, edit)));
        for (delta, (path, edit)) in all {
            let edit = edit.written(&path, |value, _| {
                self.originals.note(value)?;
                let Item::Word(word) = value.item() else { return Ok(value.item()) };
                for_each_link(value.scope.space, word, &mut on_link)?;
                Ok(Item::Word(Collector::new(value.scope.space).copy(word, self)?))
            })?;
            let (path, edit) = match edit {
                PathEdit::Set(item) if delta.has_integer_key => {
                    self.as_first_pair(root, &path, item)?.unwrap_or((path, edit))
                }
                _ => (path, edit),
            };
            root = self.edit(root, &path, edit)?.map_or(root, Place::from);
        }
        Ok(root.word())
    }

    /// If the map that `path` ends in is empty, the edit that makes it one with an integer for a key.
    fn as_first_pair(
        &mut self,
        root: Place,
        path: &Path,
        value: Item,
    ) -> Result<Option<(Path, PathEdit<Item>)>> {
        let map: Path = path.steps().take(path.steps().len() - 1).collect();
        let is_empty = map
            .steps()
            .fold(self.value(root), |value, step| value.get(step))
            .as_dict()
            .is_some_and(|dict| dict.is_empty());
        let (true, Some(Step::Key(key))) = (is_empty, path.steps().last()) else { return Ok(None) };
        let Some(key) = integer_key(key.as_bytes()) else { return Ok(None) };
        let list = self.splice(
            Word::EMPTY_ARRAY,
            &[(0, Splice::Insert(Item::Int(key))), (0, Splice::Insert(value))],
        )?;
        Ok(Some((map, PathEdit::Set(Item::Word(self.block_of_words(BlockKind::PAIRS, &[list])?)))))
    }
}

fn edits<'v>(Delta { path, old, new, .. }: &Delta<'v>) -> Vec<(Path, PathEdit<Value<'v>>)> {
    if let (Some(old), Some(new)) = (old.as_array(), new.as_array()) {
        let shorter = old.len().min(new.len());
        let start = old.iter().zip(new).take_while(|&(old, new)| identical(old, new)).count();
        let is_kept =
            |back: &usize| identical(old.get(old.len() - back), new.get(new.len() - back));
        let end = (1..=shorter - start).take_while(is_kept).count();
        let (removed, inserted) = (start..old.len() - end, start..new.len() - end);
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
