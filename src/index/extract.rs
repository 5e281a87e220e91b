//! The keys that one entry has in one index.

use super::definition::{Index, IndexPart};
use super::field::Field;
use super::key::{self, MAX_KEY_BYTES, MISSING};
use super::text::{for_each_string, for_each_word};
use crate::error::{Error, Result};
use crate::heap::{Content, Fault, Value};

/// An entry, as indexes and queries see it.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'v> {
    pub(crate) value: Value<'v>,
    /// Missing unless it is kept and wanted.
    pub(crate) modified: Value<'v>,
}

impl<'v> Subject<'v> {
    #[inline]
    pub(crate) fn get(&self, field: &Field) -> Value<'v> {
        match field {
            Field::Path(path) => self.value.get(path),
            Field::Modified => self.modified,
        }
    }
}

/// Sorted, distinct keys, without ids. It is kept between entries for the sake of its memory.
#[derive(Default)]
pub(crate) struct KeyList {
    text: Vec<u8>,
    keys: Vec<Extracted>,
}

#[derive(Clone, Copy)]
struct Extracted {
    start: usize,
    end: usize,
    /// Whether no part is missing. Only such a key has to be unique.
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
        self.clear();
        if index.is_words() {
            for part in index.parts() {
                for_each_string(subject.get(&part.field), &mut |text| {
                    for_each_word(text, |word| self.add_word(word))
                })?;
            }
        } else {
            let is_container = |part: &IndexPart| {
                let value = subject.get(&part.field);
                !part.is_each
                    && matches!(
                        value.content(),
                        Content::Array(_) | Content::Dict(_) | Content::Pairs(_)
                    )
            };
            if index.is_unique() && index.parts().iter().any(is_container) {
                let cause = "an array or a dict has no key, so it cannot be kept unique; \
                             store a string or a blob there, or index each element";
                return Err(Error::BadIndex { name: index.name(), cause });
            }
            let each = index.parts().iter().find(|part| part.is_each);
            let elements = each.and_then(|part| subject.get(&part.field).as_array());
            let mut has_key = false;
            for (position, element) in elements.into_iter().flatten().enumerate() {
                has_key |= self.add(index, subject, Some((position, element)))?;
            }
            if !has_key {
                self.add(index, subject, None)?;
            }
        }
        if self.keys.iter().any(|key| key.end - key.start > MAX_KEY_BYTES) {
            return Err(Error::KeyTooLong { index: index.name() });
        }
        if self.keys.len() > 1 {
            let bytes = |key: &Extracted| &self.text[key.start..key.end];
            self.keys.sort_by(|a, b| bytes(a).cmp(bytes(b)));
            self.keys.dedup_by(|a, b| bytes(a) == bytes(b));
        }
        Ok(())
    }

    fn add_word(&mut self, word: &str) {
        let start = self.text.len();
        key::write_text(word, false, &mut self.text);
        self.keys.push(Extracted { start, end: self.text.len(), is_whole: true, element: 0 });
    }

    /// Adds the key with `element` for the part that is of each, if that makes one.
    #[inline]
    fn add(
        &mut self,
        index: &Index,
        subject: Subject<'_>,
        element: Option<(usize, Value<'_>)>,
    ) -> Result<bool, Fault> {
        let (start, mut is_whole) = (self.text.len(), true);
        for (position, part) in index.parts().iter().enumerate() {
            let part_start = self.text.len();
            let value = if part.is_each {
                element.map(|(_, value)| value)
            } else {
                Some(subject.get(&part.field))
            };
            if value
                .map_or(Ok(false), |value| key::write(value, index.is_folded(), &mut self.text))?
            {
                if part.is_descending {
                    key::invert(&mut self.text[part_start..]);
                }
            } else if position == 0 || (part.is_each && element.is_some()) {
                self.text.truncate(start);
                return Ok(false);
            } else {
                self.text.push(MISSING);
                is_whole = false;
            }
        }
        let element = element.map_or(0, |(position, _)| position);
        self.keys.push(Extracted { start, end: self.text.len(), is_whole, element });
        Ok(true)
    }

    /// One of the keys as JSON, for a message.
    pub(crate) fn describe(&self, key: &[u8], index: &Index, subject: Subject<'_>) -> String {
        const MAX_SHOWN_CHARS: usize = 200;
        let part = |part: &IndexPart| {
            let value = subject.get(&part.field);
            let json = if part.is_each {
                value.get(self.find(key).map_or(0, |key| key.element))
            } else {
                value
            }
            .to_string();
            let more = if json.chars().count() > MAX_SHOWN_CHARS { "…" } else { "" };
            json.chars().take(MAX_SHOWN_CHARS).collect::<String>() + more
        };
        match index.parts() {
            [only] => part(only),
            parts => format!("[{}]", parts.iter().map(part).collect::<Vec<_>>().join(",")),
        }
    }
}
