//! The four changes that can be made at a path.

use super::array::Splice;
use crate::error::{Error, Result};
use crate::heap::arena::Arena;
use crate::heap::block::BlockKind;
use crate::heap::dict::integer_key;
use crate::heap::element::HeapItem;
use crate::heap::fault::{Fault, MAX_DEPTH};
use crate::heap::identical;
use crate::heap::layout::FieldLayout;
use crate::heap::path::{Path, Step};
use crate::heap::record::{Record, RecordStart};
use crate::heap::shape::Key;
use crate::heap::space::Space;
use crate::heap::value::{Content, Place, Value};
use crate::heap::word::{Offset, Word};

/// A change with the value that it brings, first as a source and then as a written item.
#[derive(Clone, Copy)]
pub(crate) enum PathEdit<V> {
    Set(V),
    /// Adds to the end of the array at the path.
    Push(V),
    /// Goes before the element that the path ends at.
    Insert(V),
    Remove,
}

/// What a path cannot say of a key that is to be added, and another version of its map shows.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(crate) struct NewKey {
    /// Where in the map's own order it goes, if it can.
    pub(crate) position: usize,
    /// An empty map does not show that its keys are integers.
    pub(crate) is_integer: bool,
}

impl<V> PathEdit<V> {
    /// Writes the value, given how many containers it will lie inside.
    pub(crate) fn written(
        self,
        path: &Path,
        write: impl FnOnce(V, usize) -> Result<HeapItem>,
    ) -> Result<PathEdit<HeapItem>> {
        let depth = path.steps().len() + usize::from(matches!(self, Self::Push(_)));
        Ok(match self {
            _ if depth > MAX_DEPTH => return Err(Error::TooDeep),
            Self::Set(value) => PathEdit::Set(write(value, depth)?),
            Self::Push(value) => PathEdit::Push(write(value, depth)?),
            Self::Insert(value) => PathEdit::Insert(write(value, depth)?),
            Self::Remove => PathEdit::Remove,
        })
    }
}

impl Arena {
    /// The new root after `change`, or `None` if it changes nothing.
    pub(crate) fn edit(
        &mut self,
        root: Place,
        path: &Path,
        change: PathEdit<HeapItem>,
    ) -> Result<Option<Word>> {
        self.edit_adding(root, path, change, None)
    }

    /// The same, with `new_key` for the path's last step.
    pub(super) fn edit_adding(
        &mut self,
        root: Place,
        path: &Path,
        change: PathEdit<HeapItem>,
        new_key: Option<NewKey>,
    ) -> Result<Option<Word>> {
        path.require_single()?;
        match self.edit_inside(root, (path, 0), change, new_key)? {
            None => Ok(None),
            Some(Splice::Set(root)) => Ok(Some(self.root_for(root)?)),
            Some(_) => unreachable!("only a step can insert or remove"),
        }
    }

    /// What is to become of the value at `place`, which the steps before `position` lead to.
    fn edit_inside(
        &mut self,
        place: Place,
        (path, position): (&Path, usize),
        change: PathEdit<HeapItem>,
        new_key: Option<NewKey>,
    ) -> Result<Option<Splice>> {
        let container = self.value(place);
        let Some((step, Value { place: inside, .. })) = path.take_step(position, container) else {
            return self.edit_target(place, path, change);
        };
        if let Some(start) = place.word().target()
            && RecordStart::at(&self.space, start).is_some()
        {
            return self.edit_record(start, (path, position), change, new_key);
        }
        if inside.word() == Word::INVALID {
            return Err(Fault::Malformed.into());
        } else if inside.word() == Word::ABSENT {
            let may_append =
                position + 1 == path.steps().len() && matches!(change, PathEdit::Insert(_));
            // A query would find something there, so "it was not there" would mislead.
            if container.link().is_some() {
                return Err(refusal(
                    path,
                    position,
                    "is a reference, which a change does not follow; change its target",
                ));
            } else if let PathEdit::Remove = change {
                return Ok(None);
            } else if let Some(cause) = obstacle(container, step, may_append) {
                return Err(refusal(path, position, &cause));
            }
        }
        let Some(splice) = self.edit_inside(inside, (path, position + 1), change, new_key)? else {
            return Ok(None);
        };
        let is_new = inside.word() == Word::ABSENT;
        let new_key = new_key.filter(|_| is_new && position + 1 == path.steps().len());
        let word = match (step, splice) {
            (Step::Index(index), _) => self.splice(place.word(), &[(index, splice)])?,
            (Step::Key(key), Splice::Set(item))
                if is_new && let Some(key) = pair_key(self.value(place), key, new_key) =>
            {
                self.add_pair(place, key, item, new_key)?
            }
            (Step::Key(key), _) if let Some(key) = pair_key(self.value(place), key, None) => {
                self.change_pair(place, key, splice)?
            }
            (Step::Key(key), _) => {
                let dict = if is_nothing(place) { Word::EMPTY_DICT } else { place.word() };
                let value = if let Splice::Set(item) = splice { Some(item) } else { None };
                self.change_field(dict, inside, key, value, new_key.map(|key| key.position))?
            }
            _ => return Ok(Some(splice)),
        };
        Ok(Some(Splice::Set(HeapItem::Word(word))))
    }

    /// The same for a packed record.
    fn edit_record(
        &mut self,
        start: Offset,
        (path, position): (&Path, usize),
        change: PathEdit<HeapItem>,
        new_key: Option<NewKey>,
    ) -> Result<Option<Splice>> {
        let mark = self.mark();
        let record = Record::at(&self.space, start).ok_or(Fault::Malformed)?;
        if let Some((field, inside, next)) = field_at(&self.space, record, path, position) {
            match self.edit_inside(inside, (path, next), change, new_key)? {
                None => return Ok(None),
                Some(Splice::Set(item))
                    if let Some(copy) = self.copy_with_field(start, &field, item)? =>
                {
                    return Ok(Some(Splice::Set(HeapItem::Word(copy))));
                }
                Some(_) => self.rewind(mark),
            }
        }
        let unpacked = self.unpack(start)?;
        let splice = self.edit_inside(unpacked.into(), (path, position), change, new_key)?;
        if splice.is_none() {
            self.rewind(mark);
        }
        Ok(splice)
    }

    /// The same for the value that the whole path leads to.
    fn edit_target(
        &mut self,
        target: Place,
        path: &Path,
        change: PathEdit<HeapItem>,
    ) -> Result<Option<Splice>> {
        if self.value(target).is_invalid() {
            return Err(Fault::Malformed.into());
        }
        let last_step = || path.steps().rfind(|step| !matches!(step, Step::Tagged(..)));
        let refuse = |cause| Err(refusal(path, path.steps().len(), cause));
        let splice = match change {
            PathEdit::Set(item) if self.holds(target, item)? => return Ok(None),
            PathEdit::Set(item) => Splice::Set(item),
            PathEdit::Push(item) => Splice::Set(self.push(target, item, path)?),
            PathEdit::Insert(item) if let Some(Step::Index(_)) = last_step() => {
                Splice::Insert(item)
            }
            PathEdit::Insert(_) => {
                return refuse(
                    "is not an array element; end the path with an index, or use `push`",
                );
            }
            PathEdit::Remove if last_step().is_some() => Splice::Remove,
            PathEdit::Remove => return refuse("has nothing to be removed from"),
        };
        if !target.word().is_plain() && matches!(change, PathEdit::Set(_) | PathEdit::Remove) {
            self.discard(target.word())?;
        }
        Ok(Some(splice))
    }

    /// Whether the value at `place` is the same as `item` in every way that a program can see.
    #[inline]
    pub(crate) fn holds(&mut self, place: Place, item: HeapItem) -> Result<bool, Fault> {
        match (self.value(place).item(), item) {
            (HeapItem::Int(old), HeapItem::Int(new)) => return Ok(old == new),
            (HeapItem::F64(old), HeapItem::F64(new)) => return Ok(old.to_bits() == new.to_bits()),
            _ => {}
        }
        let mark = self.mark();
        let new = self.root_for(item)?;
        let is_same = identical(self.value(place), self.value(new.into()));
        self.rewind(mark);
        Ok(is_same)
    }

    /// Adds an integer that the map lacks, with its value. It goes last unless `new_key` has a place for it.
    fn add_pair(
        &mut self,
        map: Place,
        key: i64,
        value: HeapItem,
        new_key: Option<NewKey>,
    ) -> Result<Word, Fault> {
        let (list, len) = match self.value(map).content() {
            Content::Pairs(pairs) => (self.list_of_pairs(map)?, pairs.len()),
            _ => (Word::EMPTY_ARRAY, 0),
        };
        let at = 2 * new_key.map_or(len, |key| key.position.min(len));
        let list = self.splice(
            list,
            &[(at, Splice::Insert(HeapItem::Int(key))), (at, Splice::Insert(value))],
        )?;
        self.block_of_words(BlockKind::PAIRS, &[list])
    }

    /// Sets or removes the value under an integer that the map has.
    fn change_pair(&mut self, map: Place, key: i64, change: Splice) -> Result<Word, Fault> {
        let Content::Pairs(pairs) = self.value(map).content() else { return Err(Fault::Malformed) };
        let at = 2 * pairs.position_of(key).ok_or(Fault::Malformed)?;
        let list = self.list_of_pairs(map)?;
        let list = match change {
            Splice::Remove if pairs.len() == 1 => return Ok(Word::EMPTY_DICT),
            Splice::Remove => self.splice(list, &[(at, change), (at + 1, change)])?,
            _ => self.splice(list, &[(at + 1, change)])?,
        };
        self.block_of_words(BlockKind::PAIRS, &[list])
    }

    fn list_of_pairs(&self, map: Place) -> Result<Word, Fault> {
        self.value(map).block().and_then(|block| block.word_at(0)).ok_or(Fault::Malformed)
    }

    fn push(&mut self, array: Place, item: HeapItem, path: &Path) -> Result<HeapItem> {
        let array = self.value(if is_nothing(array) { Word::EMPTY_ARRAY.into() } else { array });
        let Some(len) = array.as_array().map(|array| array.len()) else {
            return Err(refusal(
                path,
                path.steps().len(),
                &format!("is {}, not an array", array.type_name()),
            ));
        };
        Ok(HeapItem::Word(self.splice(array.place.word(), &[(len, Splice::Insert(item))])?))
    }
}

/// The field of a record that the steps from `position` on lead to, with its value and the next position. `None` if
/// they end at a part of the record that cannot be replaced alone.
fn field_at(
    space: &Space,
    record: Record<'_>,
    path: &Path,
    position: usize,
) -> Option<(FieldLayout, Place, usize)> {
    let mut dict = record.layout.root()?;
    for (position, step) in path.steps().enumerate().skip(position) {
        let Step::Key(key) = step else { return None };
        let (slot, value) = record.find(space, dict, Key::new(key.as_bytes()))?;
        let field = record.layout.field(dict.number_of(slot))?;
        if !value.word().is_inline() {
            return Some((field, value, position + 1));
        }
        dict = field.as_dict()?;
    }
    None
}

/// The integer that `key` stands for, if `container` is a map of integers or is to become one.
fn pair_key(container: Value<'_>, key: &str, new_key: Option<NewKey>) -> Option<i64> {
    integer_key(key.as_bytes()).filter(|_| match container.content() {
        Content::Pairs(_) => true,
        Content::Dict(dict) => dict.is_empty() && new_key.is_some_and(|key| key.is_integer),
        _ => false,
    })
}

/// A dict or array is made where there is nothing yet.
fn is_nothing(place: Place) -> bool {
    place.word() == Word::ABSENT || place.word() == Word::NULL
}

/// Why `step` cannot be taken into `container`.
fn obstacle(container: Value<'_>, step: Step<'_>, may_append: bool) -> Option<String> {
    match (step, container.as_array()) {
        (Step::Key(_), _) if is_nothing(container.place) || container.as_dict().is_some() => None,
        (Step::Key(key), _) if pair_key(container, key, None).is_some() => None,
        (Step::Key(_), _) => Some(format!("is {}, not a dict", container.type_name())),
        (Step::Index(index), Some(array)) if index < array.len() + usize::from(may_append) => None,
        (Step::Index(_), Some(array)) => Some(format!("is an array of length {}", array.len())),
        (Step::Tagged(_, tag), _) => {
            container.get(step).is_missing().then(|| format!("is not the variant {tag:?}"))
        }
        _ => Some(format!("is {}, not an array", container.type_name())),
    }
}

/// The first `steps` of the path lead to the value that is in the way.
#[cold]
fn refusal(path: &Path, steps: usize, cause: &str) -> Error {
    let culprit: Path =
        path.steps().take(steps).filter(|step| !matches!(step, Step::Tagged(..))).collect();
    let cause = match culprit.steps().len() {
        0 => format!("the value {cause}"),
        _ => format!("`{culprit}` {cause}"),
    };
    Error::CannotChange { entry: None, path: path.to_string(), cause }
}
