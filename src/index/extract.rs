//! The keys that one entry has in one index.

use super::key::{self, MAX_KEY_BYTES, MISSING};
use super::words::{for_each_string, for_each_term};
use crate::engine::Subject;
use crate::error::{Error, Result};
use crate::heap::{Fault, Value};
use crate::schema::{Collation, Index, IndexPart};

/// Sorted, distinct keys, without ids. It is kept between entries for the sake of its memory.
#[derive(Default)]
pub(crate) struct KeyList {
    text: Vec<u8>,
    keys: Vec<Extracted>,
    element_key: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Extracted {
    start: usize,
    end: usize,
    /// Whether no part is missing or NaN. Only such a key has to be unique.
    is_whole: bool,
    /// The element that it came from, in an index of each.
    element: usize,
}

impl KeyList {
    pub(crate) fn clear(&mut self) {
        self.text.clear();
        self.keys.clear();
    }

    /// Each key, and whether no part of it is missing.
    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&[u8], bool)> {
        self.keys.iter().map(|key| (&self.text[key.start..key.end], key.is_whole))
    }

    fn find(&self, wanted: &[u8]) -> Option<&Extracted> {
        let found = self.keys.binary_search_by(|key| self.text[key.start..key.end].cmp(wanted));
        found.ok().map(|at| &self.keys[at])
    }

    #[inline]
    pub(crate) fn contains(&self, key: &[u8]) -> bool {
        self.find(key).is_some()
    }

    /// Replaces the list with the keys of `subject` in `index`.
    #[inline]
    pub(crate) fn fill(&mut self, index: &Index, subject: Subject<'_>) -> Result<()> {
        self.fill_by(index, index.collation(), subject)
    }

    /// The same, as if the index compared strings in another way.
    #[inline]
    pub(crate) fn fill_by(
        &mut self,
        index: &Index,
        collation: Collation,
        subject: Subject<'_>,
    ) -> Result<()> {
        self.clear();
        if index.is_words() {
            for part in index.parts() {
                for_each_string(subject.get(&part.field), &mut |text| {
                    for_each_term(text, |term| self.add_term(term))
                })?;
            }
        } else if let Some(each) = index.parts().iter().find(|part| part.is_each) {
            let mut element_key = std::mem::take(&mut self.element_key);
            key::for_each_element(
                subject.get(&each.field),
                collation,
                &mut element_key,
                |place, key| {
                    if key != [key::NULL] {
                        self.add(index, collation, subject, Some((place, key)))?;
                    }
                    Ok(false)
                },
            )?;
            self.element_key = element_key;
        }
        if self.keys.is_empty() && !index.is_words() {
            self.add(index, collation, subject, None)?;
        }
        self.sort();
        Ok(())
    }

    #[inline]
    fn sort(&mut self) {
        if self.keys.len() > 1 {
            let bytes = |key: &Extracted| &self.text[key.start..key.end];
            self.keys.sort_by(|a, b| bytes(a).cmp(bytes(b)));
            self.keys.dedup_by(|a, b| bytes(a) == bytes(b));
        }
    }

    /// Replaces the list with the keys that one `element` gives, in an index of each or of words.
    pub(super) fn fill_with_element(
        &mut self,
        index: &Index,
        subject: Subject<'_>,
        element: Value<'_>,
    ) -> Result<()> {
        self.clear();
        let mut key = Vec::new();
        if index.is_words() {
            for_each_string(element, &mut |text| for_each_term(text, |term| self.add_term(term)))?;
        } else if key::write(element, index.collation(), &mut key)? {
            let each = index.parts().iter().find(|part| part.is_each);
            let array = each.and_then(|each| subject.get(&each.field).as_array());
            let place = array.map_or(0, |array| array.len().saturating_sub(1));
            self.add(index, index.collation(), subject, Some((place, &key)))?;
        }
        self.sort();
        Ok(())
    }

    pub(super) fn retain(&mut self, mut keeps: impl FnMut(&[u8]) -> Result<bool>) -> Result<()> {
        for key in std::mem::take(&mut self.keys) {
            self.keys.extend(keeps(&self.text[key.start..key.end])?.then_some(key));
        }
        Ok(())
    }

    /// Refuses a key that is past the limit, unless it is among the `old` ones.
    #[inline]
    pub(crate) fn check_lengths(&self, index: &Index, old: &Self) -> Result<()> {
        let is_too_long = |(key, _): (&[u8], bool)| key.len() > MAX_KEY_BYTES && !old.contains(key);
        match self.text.len() > MAX_KEY_BYTES && self.iter().any(is_too_long) {
            true => Err(Error::KeyTooLong { index: index.name() }),
            false => Ok(()),
        }
    }

    fn add_term(&mut self, term: &str) {
        let start = self.text.len();
        key::write_text(term, &mut self.text);
        self.keys.push(Extracted { start, end: self.text.len(), is_whole: true, element: 0 });
    }

    /// Adds a key, unless its first part is missing. `element` is the place and key of the element
    /// for the part that is of each.
    #[inline]
    fn add(
        &mut self,
        index: &Index,
        collation: Collation,
        subject: Subject<'_>,
        element: Option<(usize, &[u8])>,
    ) -> Result<(), Fault> {
        let (start, mut is_whole) = (self.text.len(), true);
        for part in index.parts() {
            let part_start = self.text.len();
            if !part.is_each {
                key::write(subject.get(&part.field), collation, &mut self.text)?;
            } else if let Some((_, key)) = element {
                self.text.extend_from_slice(key);
            }
            let key = &mut self.text[part_start..];
            is_whole &= !key.is_empty() && !key::is_nan(key);
            match key {
                [] if part_start == start => return Ok(()),
                [] => self.text.push(MISSING),
                key if part.is_descending => key::invert(key),
                _ => {}
            }
        }
        let element = element.map_or(0, |(place, _)| place);
        self.keys.push(Extracted { start, end: self.text.len(), is_whole, element });
        Ok(())
    }

    /// The values that one of the keys was made from.
    pub(crate) fn values_of<'v>(
        &self,
        key: &[u8],
        index: &Index,
        subject: Subject<'v>,
    ) -> Vec<Value<'v>> {
        let element = self.find(key).map_or(0, |key| key.element);
        let value = |part: &IndexPart| match subject.get(&part.field) {
            array if part.is_each => array.get(element),
            value => value,
        };
        index.parts().iter().map(value).collect()
    }

    /// One of the keys as JSON, for a message.
    pub(crate) fn describe(&self, key: &[u8], index: &Index, subject: Subject<'_>) -> String {
        const MAX_SHOWN_CHARS: usize = 200;
        let shown = |value: Value<'_>| {
            let json = value.to_string();
            let more = if json.chars().count() > MAX_SHOWN_CHARS { "…" } else { "" };
            json.chars().take(MAX_SHOWN_CHARS).collect::<String>() + more
        };
        let parts: Vec<_> = self.values_of(key, index, subject).into_iter().map(shown).collect();
        match &parts[..] {
            [only] => only.clone(),
            parts => format!("[{}]", parts.join(",")),
        }
    }
}
