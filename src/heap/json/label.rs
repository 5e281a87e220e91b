//! The label that says which entry of which store a line of typed JSON was.
//!
//! It is a dict's first key: `{"$smolsoup":{"entry":"people/2","store":"…"},"name":"Max"}`. A value
//! that has no key of its own goes inside the label, as its `value`.

use std::io::Write;

use super::Dialect;
use super::read::{JsonReader, Opened};
use super::write::write_string;
use crate::error::Result;
use crate::heap::Value;
use crate::model::{Id, StoreTag, parse_id};

const KEY: &str = r#""$smolsoup""#;

pub(crate) struct Label {
    pub(crate) store: StoreTag,
    pub(crate) soup: String,
    pub(crate) id: Id,
}

impl Label {
    pub(crate) fn write_with(&self, value: Value<'_>, out: &mut impl Write) -> Result<()> {
        write!(out, r#"{{{KEY}:{{"entry":"#)?;
        write_string(&format!("{}/{}", self.soup, self.id), out)?;
        write!(out, r#","store":"{:016x}""#, self.store.0)?;
        let mut json = Vec::new();
        value.write_json(Dialect::Typed, &mut json)?;
        let parts: [&[u8]; 3] = match value.as_dict() {
            Some(dict) if !dict.is_empty() => [b"},", &json[1..], b""],
            _ => [br#","value":"#, &json, b"}}"],
        };
        Ok(parts.into_iter().try_for_each(|part| out.write_all(part))?)
    }
}

impl JsonReader<'_> {
    /// Reads the label of the next value, if it has one. The value itself must be read next.
    pub(crate) fn label(&mut self) -> Result<Option<Label>> {
        if self.dialect() != Dialect::Typed || !self.eat(b'{') {
            return Ok(None);
        }
        self.set_opened(Opened::Dict);
        if !self.eat_text(KEY) {
            return Ok(None);
        }
        let label =
            self.label_fields().ok_or_else(|| self.expected("a label as `export` writes one"))?;
        if self.eat(b',') && self.eat_text(r#""value""#) && self.eat(b':') {
            self.set_opened(Opened::Label);
        } else if !self.eat(b'}') || (!self.eat(b',') && self.peek()? != Some(b'}')) {
            return Err(self.expected("the end of the label"));
        }
        Ok(Some(label))
    }

    fn label_fields(&mut self) -> Option<Label> {
        let mut text_after = |before: &[&str]| {
            before.iter().all(|token| self.eat_text(token)).then(|| self.next_string())?
        };
        let entry = text_after(&[":", "{", r#""entry""#, ":"])?;
        let store = text_after(&[",", r#""store""#, ":"])?;
        let (soup, id) = entry.rsplit_once('/')?;
        let store = StoreTag(u64::from_str_radix(&store, 16).ok()?);
        Some(Label { store, soup: soup.into(), id: parse_id(id)? })
    }
}
