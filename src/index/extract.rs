//! The keys that one entry has in one index.

use std::collections::BTreeMap;

use super::affected::Replacement;
use super::key::{self, LENGTH, MAX_KEY_BYTES, MAX_PAYLOAD_BYTES, MISSING, THROUGH_REFERENCE};
use super::words::{for_each_string, for_each_term};
use crate::engine::Subject;
use crate::error::{Error, Result};
use crate::heap::{Field, Path, Repeats, Step, Value};
use crate::schema::{Collation, Described, Index, Literal, StoredIndex};

/// Sorted, distinct keys, without ids. It is kept between entries for the sake of its memory.
#[derive(Default)]
pub(crate) struct KeyList {
    text: Vec<u8>,
    keys: Vec<Extracted>,
    /// What a path has met that it could not go on from.
    obstacle: Option<KeyObstacle>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum KeyObstacle {
    Array,
    Reference,
}

impl KeyObstacle {
    fn of(value: Value<'_>, step: Step<'_>) -> Option<Self> {
        let is_array =
            matches!(step, Step::Key(_)) && value.as_array().is_some_and(|array| !array.is_empty());
        value.link().map(|_| Self::Reference).or(is_array.then_some(Self::Array))
    }
}

#[derive(Clone, Copy)]
struct Extracted {
    start: usize,
    end: usize,
    /// The payload follows the key.
    payload_len: u8,
    is_whole: bool,
    /// Which of its path's values it came from, or for a word which field.
    origin: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Key<'k> {
    pub(crate) bytes: &'k [u8],
    /// How often the entry has it, up to 255. For a word, there is a count for each field.
    pub(crate) payload: &'k [u8],
    /// Whether no part is missing or NaN. Only such a key has to be unique.
    pub(crate) is_whole: bool,
}

/// Shows `visit` each value at a field without following references, and notes what was in the way.
#[inline]
fn walk<'v>(
    subject: Subject<'v>,
    field: &Field,
    obstacle: &mut Option<KeyObstacle>,
    visit: impl FnMut(Value<'v>) -> Result<bool>,
) -> Result<bool> {
    let (value, path) = subject.start_of(field)?;
    walk_path(value, path, obstacle, visit)
}

#[inline]
fn walk_path<'v>(
    value: Value<'v>,
    path: &Path,
    obstacle: &mut Option<KeyObstacle>,
    mut visit: impl FnMut(Value<'v>) -> Result<bool>,
) -> Result<bool> {
    let note = &mut |value: Value<'v>, step: Step<'_>| {
        *obstacle = (*obstacle).max(KeyObstacle::of(value, step));
        Ok(None)
    };
    path.walk(value, Repeats::Dropped, note, &mut visit)
}

/// The key that a partial index asks for. It is empty for null.
pub(crate) fn literal_key(literal: &Literal) -> Vec<u8> {
    let mut key = Vec::new();
    match literal {
        Literal::Null => {}
        Literal::Bool(value) => key.push(key::of_bool(*value)),
        Literal::Int(n) => key::write_integer(*n, &mut key),
        Literal::Text(text) => key::write_text(text, &mut key),
    }
    key
}

impl KeyList {
    pub(crate) fn clear(&mut self) {
        self.text.clear();
        self.keys.clear();
        self.obstacle = None;
    }

    #[inline]
    fn key(&self, key: &Extracted) -> Key<'_> {
        let payload = &self.text[key.end..key.end + usize::from(key.payload_len)];
        Key { bytes: &self.text[key.start..key.end], payload, is_whole: key.is_whole }
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = Key<'_>> {
        self.keys.iter().map(|key| self.key(key))
    }

    fn find(&self, wanted: &[u8]) -> Option<&Extracted> {
        let found = self.keys.binary_search_by(|key| self.text[key.start..key.end].cmp(wanted));
        found.ok().map(|at| &self.keys[at])
    }

    #[inline]
    pub(crate) fn has(&self, bytes: &[u8]) -> bool {
        self.find(bytes).is_some()
    }

    #[inline]
    pub(crate) fn contains(&self, bytes: &[u8], payload: &[u8]) -> bool {
        self.find(bytes).is_some_and(|own| self.key(own).payload == payload)
    }

    /// Replaces the list with the keys of `subject` in `index`.
    #[inline]
    pub(crate) fn fill(&mut self, index: &StoredIndex, subject: Subject<'_>) -> Result<()> {
        self.fill_by(index, index.definition.collation(), subject)
    }

    /// The same, as if the index compared strings in another way.
    #[inline]
    pub(crate) fn fill_by(
        &mut self,
        stored: &StoredIndex,
        collation: Collation,
        subject: Subject<'_>,
    ) -> Result<()> {
        self.clear();
        let index = &stored.definition;
        if !index.only().is_empty() && !self.has_wanted_values(index, subject)? {
            // It has no key but that for a reference in the way.
        } else if index.is_words() {
            self.add_words(stored, subject)?;
        } else {
            if let Some(many) = index.parts().iter().find(|part| part.has_many_keys()) {
                let mut obstacle = None;
                let mut place = 0;
                walk(subject, &many.keyed, &mut obstacle, |element| {
                    if !element.is_null() && !element.is_missing() {
                        self.add(index, collation, subject, Some((place, element)))?;
                    }
                    place += 1;
                    Ok(false)
                })?;
                self.obstacle = self.obstacle.max(obstacle);
            }
            if self.keys.is_empty() {
                self.add(index, collation, subject, None)?;
            }
        }
        if self.obstacle == Some(KeyObstacle::Reference) {
            self.push(&[THROUGH_REFERENCE], &[], false);
        }
        if self.keys.len() > 1 {
            self.count_repeats(index.is_words());
        }
        Ok(())
    }

    fn has_wanted_values(&mut self, index: &Index, subject: Subject<'_>) -> Result<bool> {
        let mut has_all = true;
        let mut obstacle = None;
        for (path, literal) in index.only() {
            let wanted = literal_key(literal);
            let mut own = Vec::new();
            has_all &= walk_path(subject.value, path, &mut obstacle, |value| {
                own.clear();
                Ok(key::write(value, Collation::Exact, &mut own).map(|_| own == wanted)?)
            })?;
        }
        self.obstacle = obstacle.filter(|obstacle| *obstacle == KeyObstacle::Reference);
        Ok(has_all)
    }

    fn sort(&mut self) {
        let bytes = |key: &Extracted| &self.text[key.start..key.end];
        self.keys.sort_by(|a, b| bytes(a).cmp(bytes(b)));
    }

    /// Sorts the keys, and turns those that are equal into one with its counts.
    fn count_repeats(&mut self, is_words: bool) {
        self.sort();
        let mut kept = 0;
        let mut next = 0;
        while let Some(&first) = self.keys.get(next) {
            let is_equal = |key: &&Extracted| {
                self.text[key.start..key.end] == self.text[first.start..first.end]
            };
            let mut counts = [0_u8; MAX_PAYLOAD_BYTES];
            let mut len = 0;
            for key in self.keys[next..].iter().take_while(is_equal) {
                let field = if is_words { key.origin.min(MAX_PAYLOAD_BYTES - 1) } else { 0 };
                counts[field] = counts[field].saturating_add(1);
                len = len.max(field + 1);
                next += 1;
            }
            self.keys[kept] = match payload_of(&counts[..len]) {
                [] => first,
                payload => {
                    let start = self.text.len();
                    self.text.extend_from_within(first.start..first.end);
                    let end = self.text.len();
                    self.text.extend_from_slice(payload);
                    Extracted { start, end, payload_len: len as u8, ..first }
                }
            };
            kept += 1;
        }
        self.keys.truncate(kept);
    }

    fn push(&mut self, bytes: &[u8], payload: &[u8], is_whole: bool) {
        let start = self.text.len();
        let end = self.text.len() + bytes.len();
        self.text.extend(bytes.iter().chain(payload));
        self.keys.push(Extracted {
            start,
            end,
            payload_len: payload.len() as u8,
            is_whole,
            origin: 0,
        });
    }

    fn add_words(&mut self, index: &StoredIndex, subject: Subject<'_>) -> Result<()> {
        let mut obstacle = None;
        for (field, part) in index.definition.parts().iter().enumerate() {
            let described = index
                .description
                .as_ref()
                .zip(part.keyed.as_path())
                .and_then(|(own, path)| own.root().follow_locally(path));
            walk(subject, &part.keyed, &mut obstacle, |value| {
                self.add_terms(value, described, field).map(|()| false)
            })?;
        }
        self.obstacle = self.obstacle.max(obstacle);
        self.push_length(self.keys.len() as u64);
        Ok(())
    }

    fn add_terms(
        &mut self,
        value: Value<'_>,
        described: Option<Described<'_>>,
        field: usize,
    ) -> Result<()> {
        let mut add = |term: &str| {
            let start = self.text.len();
            key::write_text(term, &mut self.text);
            self.keys.push(Extracted {
                start,
                end: self.text.len(),
                payload_len: 0,
                is_whole: false,
                origin: field,
            });
        };
        Ok(for_each_string(value, described, &mut |text| for_each_term(text, &mut add))?)
    }

    /// Adds the key for how many words the entry has.
    fn push_length(&mut self, len: u64) {
        if len > 0 {
            self.push(&[LENGTH], &len.to_be_bytes()[len.leading_zeros() as usize / 8..], false);
        }
    }

    /// Fills two empty lists with only the keys that a replacement changes, as they were and as they are.
    /// `stored` gives the payload that the entry has for a key. Says `false` if it takes the whole entry to tell.
    pub(super) fn fill_with_replaced(
        [old, new]: [&mut Self; 2],
        (index, subject): (&Index, Subject<'_>),
        replacement: &Replacement<'_>,
        mut stored: impl FnMut(&[u8]) -> Result<Option<Vec<u8>>>,
    ) -> Result<bool> {
        let mut changes = BTreeMap::<_, i64>::new();
        let mut growth = 0;
        for (value, sign) in replacement.values.into_iter().zip([-1, 1]) {
            new.add_replaced((index, subject), replacement, value)?;
            if new.obstacle.is_some() {
                return Ok(false);
            }
            for key in new.iter() {
                *changes.entry((key.bytes.to_vec(), key.is_whole)).or_default() += sign;
            }
            growth += sign * new.keys.len() as i64;
            new.clear();
        }
        let field = if index.is_words() { replacement.part.min(MAX_PAYLOAD_BYTES - 1) } else { 0 };
        for ((key, is_whole), change) in changes.into_iter().filter(|(_, change)| *change != 0) {
            let payload = stored(&key)?.inspect(|payload| old.push(&key, payload, is_whole));
            let mut counts = payload.as_deref().map_or(Vec::new(), counts_in);
            counts.resize(counts.len().max(field + 1), 0);
            if counts[field] == u8::MAX && change < 0 {
                return Ok(false);
            }
            counts[field] = (i64::from(counts[field]) + change).clamp(0, 255) as u8;
            if let Some(last) = counts.iter().rposition(|&count| count > 0) {
                new.push(&key, payload_of(&counts[..=last]), is_whole);
            }
        }
        if index.is_words() && growth != 0 {
            let len = key::read_number(&stored(&[LENGTH])?.unwrap_or_default());
            old.push_length(len);
            new.push_length(len.saturating_add_signed(growth));
        }
        old.sort();
        new.sort();
        Ok(true)
    }

    /// Adds a key for each use in one side of a replacement.
    fn add_replaced(
        &mut self,
        (index, subject): (&Index, Subject<'_>),
        Replacement { part, rest, described, .. }: &Replacement<'_>,
        value: Value<'_>,
    ) -> Result<()> {
        // A walk notes nothing at its first step, which here is not the path's first.
        let mut obstacle = rest.steps().next().and_then(|step| KeyObstacle::of(value, step));
        walk_path(value, rest, &mut obstacle, |value| {
            if index.is_words() {
                self.add_terms(value, *described, *part)?;
            } else if !value.is_null() && !value.is_missing() {
                self.add(index, index.collation(), subject, Some((0, value)))?;
            }
            Ok(false)
        })?;
        self.obstacle = self.obstacle.max(obstacle);
        Ok(())
    }

    /// Refuses what the index cannot take, unless the entry has had it all along.
    #[inline]
    pub(crate) fn check(&self, index: &Index, old: &Self) -> Result<()> {
        let is_too_long = |key: Key<'_>| key.bytes.len() > MAX_KEY_BYTES && !old.has(key.bytes);
        let cause = match self.obstacle.filter(|_| index.is_unique() && old.obstacle.is_none()) {
            _ if self.text.len() > MAX_KEY_BYTES && self.iter().any(is_too_long) => {
                return Err(Error::KeyTooLong { index: index.name() });
            }
            Some(KeyObstacle::Array) => {
                "it is unique, and its path meets an array; write `[*]` there, as in `emails[*].address`"
            }
            Some(KeyObstacle::Reference) => {
                "it is unique, and its path meets a reference; put it on the soup that the reference leads to"
            }
            None => return Ok(()),
        };
        Err(Error::BadIndex { name: index.name(), cause })
    }

    /// Adds a key, unless its first part is for elements and there is none. `element` is for the part that has many values, with its
    /// place among them.
    #[inline]
    fn add(
        &mut self,
        index: &Index,
        collation: Collation,
        subject: Subject<'_>,
        element: Option<(usize, Value<'_>)>,
    ) -> Result<()> {
        let start = self.text.len();
        let mut is_whole = true;
        for part in index.parts() {
            let part_start = self.text.len();
            let text = &mut self.text;
            let mut write =
                |value: Value<'_>| Ok(key::write_as(value, part.keyed.reading(), collation, text)?);
            if !part.has_many_keys() {
                walk(subject, &part.keyed, &mut self.obstacle, write)?;
            } else if let Some((_, element)) = element {
                write(element)?;
            }
            let key = &mut self.text[part_start..];
            is_whole &= !key.is_empty() && !key::is_nan(key);
            match key {
                [] if part_start == start && !index.has_keys_for_null() => return Ok(()),
                [] => self.text.push(MISSING),
                key if part.is_descending => key::invert(key),
                _ => {}
            }
        }
        let origin = element.map_or(0, |(place, _)| place);
        self.keys.push(Extracted { start, end: self.text.len(), payload_len: 0, is_whole, origin });
        Ok(())
    }

    /// The values that one of the keys was made from.
    pub(crate) fn values_of<'v>(
        &self,
        key: &[u8],
        index: &Index,
        subject: Subject<'v>,
    ) -> Result<Vec<Value<'v>>> {
        let origin = self.find(key).map_or(0, |key| key.origin);
        let values = index.parts().iter().map(|part| {
            let mut all = Vec::new();
            walk(subject, &part.keyed, &mut None, |value| {
                all.push(value);
                Ok(all.len() > origin)
            })?;
            Ok(all.pop().unwrap_or(Value::MISSING))
        });
        values.collect()
    }

    /// One of the keys as JSON, for a message.
    pub(crate) fn describe(
        &self,
        key: &[u8],
        index: &Index,
        subject: Subject<'_>,
    ) -> Result<String> {
        const MAX_SHOWN_CHARS: usize = 200;
        let shown = |value: Value<'_>| {
            let json = value.to_string();
            let more = if json.chars().count() > MAX_SHOWN_CHARS { "…" } else { "" };
            json.chars().take(MAX_SHOWN_CHARS).collect::<String>() + more
        };
        let parts: Vec<_> = self.values_of(key, index, subject)?.into_iter().map(shown).collect();
        Ok(match &parts[..] {
            [only] => only.clone(),
            parts => format!("[{}]", parts.join(",")),
        })
    }
}

/// How often each field has a key, from its payload.
fn counts_in(payload: &[u8]) -> Vec<u8> {
    if payload.is_empty() { vec![1] } else { payload.to_vec() }
}

/// Once, in the first field, is what most keys come to.
fn payload_of(counts: &[u8]) -> &[u8] {
    if counts == [1] { &[] } else { counts }
}
