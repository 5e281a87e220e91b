//! Reading the lines of an archive, with errors that name the line.

use super::{VERSION_WITH_ONE_STATE, VERSION_WITH_SNAPSHOTS};
use crate::error::Result;
use crate::heap::{Heap, JsonReader, Value};
use crate::model::Id;

/// No kind of line has more.
const MAX_FIELDS: usize = 8;

/// The fields of a line, up to any `value`. The first says what the line is.
pub(super) struct Head {
    fields: Vec<(String, Heap)>,
    pub(super) has_value: bool,
}

impl Head {
    pub(super) fn kind(&self) -> &str {
        self.fields.first().map_or("", |(key, _)| key)
    }

    pub(super) fn get(&self, key: &str) -> Value<'_> {
        self.fields
            .iter()
            .find(|(other, _)| other == key)
            .map_or(Value::MISSING, |(_, heap)| heap.root())
    }
}

pub(super) struct Lines<'r> {
    pub(super) reader: JsonReader<'r>,
    /// How many have been begun.
    pub(super) count: u64,
}

impl Lines<'_> {
    pub(super) fn header(&mut self) -> Result<Head> {
        const NOT_AN_ARCHIVE: &str =
            "this is not a smolsoup archive; to read plain JSON, import it";
        if self.reader.peek()? != Some(b'{') {
            return Err(self.reader.error(NOT_AN_ARCHIVE));
        }
        let head = self.head()?;
        match head.get("smolsoup_archive").as_u64() {
            Some(VERSION_WITH_ONE_STATE | VERSION_WITH_SNAPSHOTS) => Ok(head),
            Some(_) => Err(self
                .reader
                .error("this archive has a newer version; upgrade smolsoup to read it")),
            None => Err(self.reader.error(NOT_AN_ARCHIVE)),
        }
    }

    pub(super) fn head(&mut self) -> Result<Head> {
        if self.reader.peek()?.is_none() {
            return Err(self.reader.error("the archive is cut off: it has no `end` line"));
        } else if !self.reader.eat(b'{') {
            return Err(self.reader.expected("`{`"));
        }
        self.count += 1;
        let mut head = Head { fields: Vec::new(), has_value: false };
        while head.fields.len() < MAX_FIELDS {
            let key = self.reader.next_key()?;
            head.has_value = key == "value";
            if head.has_value {
                break;
            }
            head.fields.push((key, Heap::from_source(&mut self.reader)?));
            if !self.reader.has_next(b'}')? {
                break;
            }
        }
        Ok(head)
    }

    pub(super) fn field<'h, T>(
        &mut self,
        head: &'h Head,
        key: &str,
        read: impl FnOnce(Value<'h>) -> Option<T>,
    ) -> Result<T> {
        read(head.get(key))
            .ok_or_else(|| self.reader.error(format_args!("`{key}` is missing or wrong")))
    }

    pub(super) fn number(&mut self, head: &Head, key: &str) -> Result<u64> {
        self.field(head, key, |value| value.as_u64().filter(|&n| n <= Id::MAX / 4))
    }
}
