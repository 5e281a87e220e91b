//! The four changes that can be made at a path.

use super::array::Splice;
use crate::error::{Error, Result};
use crate::heap::arena::Arena;
use crate::heap::block::BlockKind;
use crate::heap::dict::integer_key;
use crate::heap::element::Item;
use crate::heap::fault::{Fault, MAX_DEPTH};
use crate::heap::path::{Path, Step};
use crate::heap::update::identical;
use crate::heap::value::{Content, Place, Value};
use crate::heap::word::Word;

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

impl<V> PathEdit<V> {
    /// Writes the value, given how many containers it will lie inside.
    pub(crate) fn written(
        self,
        path: &Path,
        write: impl FnOnce(V, usize) -> Result<Item>,
    ) -> Result<PathEdit<Item>> {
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
        change: PathEdit<Item>,
    ) -> Result<Option<Word>> {
        path.require_single()?;
        let (mut steps, mut places) = (Vec::with_capacity(path.steps().len()), vec![root]);
        for (position, step) in path.steps().enumerate() {
            let container = self.value(places[steps.len()]);
            let inside = container.get(step);
            if inside.is_invalid() {
                return Err(Fault::Malformed.into());
            } else if inside.is_missing() && matches!(change, PathEdit::Remove) {
                return Ok(None);
            }
            let may_append =
                position + 1 == path.steps().len() && matches!(change, PathEdit::Insert(_));
            if let Some(cause) = obstacle(container, step, may_append) {
                return Err(refusal(path, &steps, &cause));
            } else if let Step::Tagged(..) = step {
                continue;
            }
            steps.push(step);
            places.push(inside.place);
        }

        let target = places.pop().unwrap_or(root);
        if let PathEdit::Set(item) = change
            && self.holds(target, item)?
        {
            return Ok(None);
        }
        let mut splice = match (change, steps.last()) {
            (PathEdit::Set(item), _) => Splice::Set(item),
            (PathEdit::Push(item), _) => Splice::Set(self.push(target, item, path, &steps)?),
            (PathEdit::Insert(item), Some(Step::Index(_))) => Splice::Insert(item),
            (PathEdit::Insert(_), _) => {
                return Err(refusal(path, &steps, "is not an array element"));
            }
            (PathEdit::Remove, Some(_)) => Splice::Remove,
            (PathEdit::Remove, None) => {
                return Err(refusal(path, &steps, "has nothing to be removed from"));
            }
        };
        if matches!(change, PathEdit::Set(_) | PathEdit::Remove) {
            self.discard(target.word)?;
        }
        for (step, container) in steps.iter().zip(places).rev() {
            splice = Splice::Set(Item::Word(match (*step, splice) {
                (Step::Index(index), splice) => self.splice(container.word, &[(index, splice)])?,
                (Step::Key(key), splice)
                    if let Some(key) = pair_key(self.value(container), key) =>
                {
                    self.change_pair(container, key, splice)?
                }
                (Step::Key(key), splice) => {
                    let dict =
                        if is_nothing(container) { Word::EMPTY_DICT } else { container.word };
                    let value = if let Splice::Set(item) = splice { Some(item) } else { None };
                    self.change_fields(dict, &[(key, value)])?
                }
                _ => unreachable!("no other step was kept"),
            }));
        }
        let Splice::Set(root) = splice else { unreachable!("only a step can insert or remove") };
        Ok(Some(self.root_for(root)?))
    }

    /// Whether the value at `place` is the same as `item` in every way that a program can see.
    pub(crate) fn holds(&mut self, place: Place, item: Item) -> Result<bool, Fault> {
        let mark = self.mark();
        let new = self.root_for(item)?;
        let is_same = identical(self.value(place), self.value(new.into()));
        self.rewind(mark);
        Ok(is_same)
    }

    /// Sets or removes the value under an integer.
    fn change_pair(&mut self, map: Place, key: i64, change: Splice) -> Result<Word, Fault> {
        let Content::Pairs(pairs) = self.value(map).content() else { return Err(Fault::Malformed) };
        let (list, len) = (
            self.value(map).block().and_then(|block| block.word_at(0)).ok_or(Fault::Malformed)?,
            2 * pairs.len(),
        );
        let list = match (pairs.position_of(key).map(|position| 2 * position), change) {
            (Some(_), Splice::Remove) if len == 2 => return Ok(Word::EMPTY_DICT),
            (Some(at), Splice::Remove) => self.splice(list, &[(at, change), (at + 1, change)])?,
            (Some(at), _) => self.splice(list, &[(at + 1, change)])?,
            (None, Splice::Set(value)) => self.splice(
                list,
                &[(len, Splice::Insert(Item::Int(key))), (len, Splice::Insert(value))],
            )?,
            (None, _) => list,
        };
        self.block_of_words(BlockKind::PAIRS, &[list])
    }

    fn push(&mut self, array: Place, item: Item, path: &Path, steps: &[Step<'_>]) -> Result<Item> {
        let array = self.value(if is_nothing(array) { Word::EMPTY_ARRAY.into() } else { array });
        let Some(len) = array.as_array().map(|array| array.len()) else {
            return Err(refusal(path, steps, &format!("is {}, not an array", array.type_name())));
        };
        Ok(Item::Word(self.splice(array.place.word, &[(len, Splice::Insert(item))])?))
    }
}

fn pair_key(container: Value<'_>, key: &str) -> Option<i64> {
    integer_key(key.as_bytes()).filter(|_| matches!(container.content(), Content::Pairs(_)))
}

/// A dict or array is made where there is nothing yet.
fn is_nothing(place: Place) -> bool {
    place.word == Word::ABSENT || place.word == Word::NULL
}

/// Why `step` cannot be taken into `container`.
fn obstacle(container: Value<'_>, step: Step<'_>, may_append: bool) -> Option<String> {
    match (step, container.as_array()) {
        (Step::Key(_), _) if is_nothing(container.place) || container.as_dict().is_some() => None,
        (Step::Key(key), _) if pair_key(container, key).is_some() => None,
        (Step::Key(_), _) => Some(format!("is {}, not a dict", container.type_name())),
        (Step::Index(index), Some(array)) if index < array.len() + usize::from(may_append) => None,
        (Step::Index(_), Some(array)) => Some(format!("is an array of length {}", array.len())),
        (Step::Tagged(_, tag), _) => {
            container.get(step).is_missing().then(|| format!("is not the variant {tag:?}"))
        }
        _ => Some(format!("is {}, not an array", container.type_name())),
    }
}

fn refusal(path: &Path, culprit: &[Step<'_>], cause: &str) -> Error {
    let cause = match culprit {
        [] => format!("the value {cause}"),
        steps => format!("`{}` {cause}", steps.iter().copied().collect::<Path>()),
    };
    Error::CannotChange { entry: None, path: path.to_string(), cause }
}
