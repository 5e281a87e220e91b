//! Writing only what a closure changed.
//!
//! A stored value is decoded into a struct, which is encoded *before* and *after* the closure
//! runs. The difference between those two is applied to the stored value, so whatever the struct
//! does not know is left as it was.

use foldhash::HashMap;

use super::array::Splice;
use super::compare::{Lookup, has_more_keys, is_view_of, same};
use super::dict::FieldChange;
use super::matching::{origins, shuffled_origins};
use crate::heap::arena::Arena;
use crate::heap::array::Array;
use crate::heap::collector::Collector;
use crate::heap::dict::{Dict, Pairs};
use crate::heap::element::Item;
use crate::heap::fault::Fault;
use crate::heap::value::{Content, Place, Value};
use crate::heap::word::{Offset, Word};

/// For each stored dict that was decoded into a struct or enum, the keys that this type accepts.
pub(crate) type KnownKeys = HashMap<Offset, &'static [&'static str]>;

pub(crate) struct Merge<'m> {
    arena: &'m mut Arena,
    /// Copies out of the heap that holds the value after.
    collector: Collector<'m>,
    known_keys: &'m KnownKeys,
    added_a_key: bool,
    cleared_an_unstored_key: bool,
}

pub(crate) struct Outcome {
    /// `None` if nothing changed.
    pub(crate) root: Option<Word>,
    /// Whether a changed field was missing from its stored dict.
    pub(crate) added_a_key: bool,
    /// Whether a cleared one was, and so had its value from somewhere else.
    pub(crate) cleared_an_unstored_key: bool,
}

type Merged = Result<Option<Item>, Fault>;

impl<'m> Merge<'m> {
    /// `stored` is only entered as far as `before` leads.
    pub(crate) fn run(
        arena: &'m mut Arena,
        stored: Place,
        known_keys: &'m KnownKeys,
        [before, after]: [Value<'m>; 2],
    ) -> Result<Outcome, Fault> {
        let collector = Collector::new(after.scope.space);
        let mut merge = Self {
            arena,
            collector,
            known_keys,
            added_a_key: false,
            cleared_an_unstored_key: false,
        };
        let item = merge.value(stored, before, after)?;
        let root = item.map(|item| merge.arena.root_for(item)).transpose()?;
        let Self { added_a_key, cleared_an_unstored_key, .. } = merge;
        Ok(Outcome { root, added_a_key, cleared_an_unstored_key })
    }

    fn value(&mut self, stored: Place, before: Value<'m>, after: Value<'m>) -> Merged {
        match (self.arena.value(stored).content(), before.content(), after.content()) {
            (Content::Dict(_), Content::Dict(old), Content::Dict(new)) => {
                self.dict(stored, old, new)
            }
            _ if same(before, after) => Ok(None),
            // Bytes stay in one piece, as a string does, so that they can be borrowed.
            (Content::Array(_), ..) if after.as_bytes().is_some() => {
                self.replace(stored, after).map(Some)
            }
            (Content::Array(array), Content::Array(old), Content::Array(new)) => {
                match decoded_order(old, array) {
                    Some(order) => self.array(stored, &order, old, new),
                    None => self.replace(stored, after).map(Some),
                }
            }
            (Content::Pairs(_), Content::Pairs(old), Content::Pairs(new)) => {
                self.pairs(stored, old, new)
            }
            (Content::Dict(_), Content::Pairs(old), _)
                if let Some(fields) = numbered_fields(old, after) =>
            {
                self.numbered_dict(stored, &fields)
            }
            _ => self.replace(stored, after).map(Some),
        }
    }

    /// Merges into a dict from JSON that was read as a map with integer keys.
    fn numbered_dict(&mut self, stored: Place, fields: &[(String, [Value<'m>; 2])]) -> Merged {
        let is_stored_so = |(key, [old, _]): &(String, [Value<'_>; 2])| {
            old.is_missing() || self.field(stored, key).word != Word::ABSENT
        };
        // A key such as `07` was read as a number that is written another way.
        let renames_keys = !fields.iter().all(is_stored_so);
        let word = if renames_keys { Word::EMPTY_DICT } else { stored.word };
        if renames_keys {
            self.arena.discard(stored.word)?;
        }
        let mut changes = Vec::new();
        for (key, [old, new]) in fields {
            let field = self.field(word.into(), key);
            if new.is_missing() {
                self.arena.discard(field.word)?;
                changes.push((key.as_str(), None));
            } else {
                let old = if renames_keys { Value::MISSING } else { *old };
                changes
                    .extend(self.value(field, old, *new)?.map(|item| (key.as_str(), Some(item))));
            }
        }
        Ok(Some(Item::Word(self.arena.change_fields(word, &changes)?)))
    }

    fn replace(&mut self, stored: Place, new: Value<'m>) -> Result<Item, Fault> {
        self.arena.discard(stored.word)?;
        self.collector.copy_item(new, self.arena)
    }

    fn field(&self, dict: Place, key: &str) -> Place {
        self.arena.value(dict).get(key).place
    }

    fn dict(&mut self, stored: Place, before: Dict<'m>, after: Dict<'m>) -> Merged {
        let cleared = before.keys().filter(|key| after.get(key).is_missing());
        let is_unstored = |key: &str| self.field(stored, key).word == Word::ABSENT;
        let clears_an_unstored_key = cleared.clone().any(is_unstored);
        let changes_an_unstored_key = clears_an_unstored_key
            || after.iter().any(|(key, new)| is_unstored(key) && !same(before.get(key), new));

        // A key that the struct reads but does not write is an alias. Once the field that it feeds
        // may have changed, the alias has to give way to the field's own name.
        let known = stored.word.target().and_then(|at| self.known_keys.get(&at));
        let mut aliases: Vec<_> = (known.into_iter().flat_map(|keys| keys.iter().copied()))
            .filter(|key| changes_an_unstored_key && !is_unstored(key))
            .filter(|key| before.get(key).is_missing() && after.get(key).is_missing())
            .collect();

        self.added_a_key |= changes_an_unstored_key;
        self.cleared_an_unstored_key |= clears_an_unstored_key;

        let (mut changes, renames): (Vec<FieldChange<'m>>, _) = (Vec::new(), !aliases.is_empty());
        for (key, new) in after {
            let (field, old) = (self.field(stored, key), before.get(key));
            let merged = if field.word == Word::ABSENT && renames {
                let feeds_it = |alias: &&str| is_view_of(old, self.arena.value(stored).get(*alias));
                Some(match aliases.iter().position(feeds_it).map(|at| aliases.remove(at)) {
                    Some(alias) => {
                        changes.push((alias, None));
                        let fed = self.field(stored, alias);
                        self.value(fed, old, new)?.unwrap_or_else(|| self.arena.value(fed).item())
                    }
                    None => self.replace(field, new)?,
                })
            } else {
                self.value(field, old, new)?
            };
            changes.extend(merged.map(|item| (key, Some(item))));
        }
        for key in cleared.chain(aliases) {
            let field = self.field(stored, key);
            if field.word != Word::ABSENT {
                self.arena.discard(field.word)?;
                changes.push((key, None));
            }
        }
        if changes.is_empty() {
            return Ok(None);
        }
        Ok(Some(Item::Word(self.arena.change_fields(stored.word, &changes)?)))
    }

    fn array(
        &mut self,
        stored: Place,
        order: &Order,
        before: Array<'m>,
        after: Array<'m>,
    ) -> Merged {
        let (head, tail) = match order {
            Order::Kept => unchanged_ends(before, after),
            Order::Shuffled(_) => (0, 0),
        };
        let middle = |array: Array<'m>| -> Vec<_> {
            array.iter().skip(head).take(array.len() - head - tail).collect()
        };
        let (old, new) = (middle(before), middle(after));
        let stored_index = |old: usize| match order {
            Order::Kept => head + old,
            Order::Shuffled(origins) => origins[old],
        };

        let origins = origins(&old, &new);
        let has_unknown_fields = |(index, &element)| {
            has_more_keys(self.arena.value(stored).get(stored_index(index)), element)
        };
        if origins.is_a_guess && old.iter().enumerate().any(has_unknown_fields) {
            return Err(Fault::Ambiguous);
        }
        let mut is_kept = vec![false; old.len()];
        let mut splices = Vec::new();
        for (position, origin) in origins.of_each.into_iter().enumerate() {
            let item = match origin {
                None => self.collector.copy_item(new[position], self.arena)?,
                Some(origin) => {
                    is_kept[origin] = true;
                    let element = self.arena.value(stored).get(stored_index(origin)).place;
                    match self.value(element, old[origin], new[position])? {
                        Some(item) => item,
                        None if stored_index(origin) == head + position => continue,
                        None => self.arena.value(element).item(),
                    }
                }
            };
            let splice =
                if position < old.len() { Splice::Set(item) } else { Splice::Insert(item) };
            splices.push((head + position.min(old.len()), splice));
        }
        splices.extend((new.len()..old.len()).map(|position| (head + position, Splice::Remove)));
        for gone in (0..old.len()).filter(|&origin| !is_kept[origin]) {
            self.arena.discard(self.arena.value(stored).get(stored_index(gone)).place.word)?;
        }
        Ok(Some(Item::Word(self.arena.splice(stored.word, &splices)?)))
    }

    fn pairs(&mut self, stored: Place, before: Pairs<'m>, after: Pairs<'m>) -> Merged {
        let Content::Pairs(pairs) = self.arena.value(stored).content() else {
            return Err(Fault::Malformed);
        };
        let list = self.arena.value(stored).block().and_then(|block| block.word_at(0));
        let list = list.ok_or(Fault::Malformed)?;
        let stored_pairs: Vec<_> =
            pairs.iter().map(|(key, value)| (key.place, value.place)).collect();
        let mut old = Lookup::new(before.iter().map(|pair| (pair.0, pair)));
        let mut new = Lookup::new(after.iter().map(|(key, _)| key).zip(0..));
        let new_pairs: Vec<_> = after.iter().collect();
        let mut is_placed = vec![false; new_pairs.len()];

        let mut splices = Vec::new();
        for (index, &(key_place, value)) in stored_pairs.iter().enumerate() {
            let key = self.arena.value(key_place);
            let old_pair = old.take(key, |&(other, _)| same(key, other));
            let position = new.take(key, |&position| same(key, new_pairs[position].0));
            if let (Some((_, old_value)), Some(position)) = (old_pair, position) {
                is_placed[position] = true;
                let merged = self.value(value, old_value, new_pairs[position].1)?;
                splices.extend(merged.map(|item| (2 * index + 1, Splice::Set(item))));
            } else {
                self.arena.discard(key_place.word)?;
                self.arena.discard(value.word)?;
                splices.extend([(2 * index, Splice::Remove), (2 * index + 1, Splice::Remove)]);
            }
        }
        for (&(key, value), _) in new_pairs.iter().zip(is_placed).filter(|(_, placed)| !placed) {
            for part in [key, value] {
                let item = self.collector.copy_item(part, self.arena)?;
                splices.push((2 * stored_pairs.len(), Splice::Insert(item)));
            }
        }
        let list = Item::Word(self.arena.splice(list, &splices)?);
        Ok(Some(Item::Word(self.arena.copy_with_word(stored.word, 0, list)?)))
    }
}

/// Each integer key of either map as text, with its value before and after.
fn numbered_fields<'m>(
    before: Pairs<'m>,
    after: Value<'m>,
) -> Option<Vec<(String, [Value<'m>; 2])>> {
    let after: Vec<_> = match after.content() {
        Content::Pairs(pairs) => pairs.iter().collect(),
        Content::Dict(dict) if dict.is_empty() => Vec::new(),
        _ => return None,
    };
    let mut fields = std::collections::BTreeMap::new();
    for (side, (key, value)) in
        before.iter().map(|pair| (0, pair)).chain(after.into_iter().map(|pair| (1, pair)))
    {
        fields.entry(key.as_i128()?).or_insert([Value::MISSING; 2])[side] = value;
    }
    Some(fields.into_iter().map(|(key, values)| (key.to_string(), values)).collect())
}

/// How the elements of a decoded array stand to the stored ones.
enum Order {
    Kept,
    /// The stored index of each.
    Shuffled(Vec<usize>),
}

fn decoded_order(decoded: Array<'_>, stored: Array<'_>) -> Option<Order> {
    if decoded.len() != stored.len() {
        None
    } else if decoded.iter().zip(stored).all(|(view, stored)| is_view_of(view, stored)) {
        Some(Order::Kept)
    } else {
        shuffled_origins(decoded, stored).map(Order::Shuffled)
    }
}

/// How many elements are the same at the start, and then at the end.
fn unchanged_ends(before: Array<'_>, after: Array<'_>) -> (usize, usize) {
    let head = before.iter().zip(after).take_while(|&(old, new)| same(old, new)).count();
    let from_end = |array: Array<'_>, back: usize| array.len() - 1 - back;
    let tail = (0..before.len().min(after.len()) - head)
        .take_while(|&back| {
            same(before.get(from_end(before, back)), after.get(from_end(after, back)))
        })
        .count();
    (head, tail)
}
