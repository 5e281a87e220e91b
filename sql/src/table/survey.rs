//! Finding the fields of a soup that has no schema, by reading all its entries.

use foldhash::HashMap;
use smolsoup::{Content, Ref, Soup, Value, View};

use crate::error::Result;

/// The types that a [`survey`] tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is what its name says")]
pub enum ValueType {
    Null,
    Boolean,
    Integer,
    Float,
    Decimal,
    Text,
    Bytes,
    Array,
    Dict,
    Reference,
}

impl ValueType {
    const ALL: [Self; 10] = {
        use ValueType::*;
        [Null, Boolean, Integer, Float, Decimal, Text, Bytes, Array, Dict, Reference]
    };
}

/// What the entries of a soup have under one key.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    /// `None` for the entries that are no dicts, and so have no keys.
    pub key: Option<String>,
    counts: [u64; ValueType::ALL.len()],
    /// The soups that its references lead into, as far as the second. `None` stands for the loose objects.
    targets: Vec<Option<&'static str>>,
    pub(super) has_big_integers: bool,
    pub(super) has_weak_references: bool,
}

impl Seen {
    /// Each type that some entry has there, with the number of such entries.
    pub fn types(&self) -> impl Iterator<Item = (ValueType, u64)> {
        ValueType::ALL.into_iter().zip(self.counts).filter(|&(_, count)| count > 0)
    }

    /// The soup that all its references lead into, if there is one.
    pub fn target(&self) -> Option<&'static str> {
        if let [only] = self.targets[..] { only } else { None }
    }

    fn note(&mut self, value: Value<'_>) {
        let value_type = match value.content() {
            Content::Bool(_) => ValueType::Boolean,
            Content::Int(_) => ValueType::Integer,
            Content::BigInt(_) => {
                self.has_big_integers = true;
                ValueType::Integer
            }
            Content::F32(_) | Content::F64(_) => ValueType::Float,
            Content::Decimal(_) => ValueType::Decimal,
            Content::String(_) | Content::Symbol(_) => ValueType::Text,
            Content::Blob(_) => ValueType::Bytes,
            Content::Array(_) => ValueType::Array,
            Content::Dict(_) | Content::Pairs(_) => ValueType::Dict,
            Content::Ref(target) => self.note_reference(target),
            Content::Weak(target) => {
                self.has_weak_references = true;
                self.note_reference(target.into())
            }
            _ => ValueType::Null,
        };
        self.counts[value_type as usize] += 1;
    }

    fn note_reference(&mut self, target: Ref) -> ValueType {
        if self.targets.len() < 2 && !self.targets.contains(&target.soup_name()) {
            self.targets.push(target.soup_name());
        }
        ValueType::Reference
    }
}

/// The top-level keys of a soup's entries, in the order in which they are first met.
pub fn survey(view: &View, soup: Soup) -> Result<Vec<Seen>> {
    let mut all = Vec::<Seen>::new();
    let mut places = HashMap::<Option<&str>, usize>::default();
    // Most entries have the keys of the one before, in the same order.
    let mut last_keys = Vec::<(&str, usize)>::new();
    for entry in view.query(soup) {
        let entry = entry?;
        let mut place_of = |key, all: &mut Vec<Seen>| {
            *places.entry(key).or_insert_with(|| {
                all.push(Seen { key: key.map(String::from), ..Seen::default() });
                all.len() - 1
            })
        };
        let Some(dict) = entry.as_dict() else {
            let place = place_of(None, &mut all);
            all[place].note(entry.value());
            continue;
        };
        for (position, (key, value)) in dict.iter().enumerate() {
            if last_keys.get(position).is_none_or(|&(last, _)| last != key) {
                last_keys.truncate(position);
                last_keys.push((key, place_of(Some(key), &mut all)));
            }
            all[last_keys[position].1].note(value);
        }
    }
    Ok(all)
}
