//! Comparing well-formed values across heaps. Floats compare by their bits, and the order of a
//! dict's keys does not count, since a `HashMap` has none.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

use crate::heap::value::{Content, Value};

/// What a value is, leaving out what it contains.
#[derive(PartialEq, Eq, Hash)]
enum Outline<'h> {
    Nothing,
    Null(u8),
    Bool(bool),
    Int(i64),
    BigInt(&'h str),
    F32(u32),
    F64(u64),
    Text(&'h str),
    Blob(&'h [u8]),
    LongBlob(u64),
    Link(Option<crate::heap::link::Link>),
    Array(usize),
    Dict(usize),
    Pairs(usize),
}

fn outline(value: Value<'_>) -> Outline<'_> {
    match value.content() {
        Content::Missing | Content::Invalid => Outline::Nothing,
        Content::Null => Outline::Null(0),
        Content::SomeNull(depth) => Outline::Null(depth),
        Content::Bool(value) => Outline::Bool(value),
        Content::Int(n) => Outline::Int(n),
        Content::BigInt(digits) => Outline::BigInt(digits),
        Content::F32(x) => Outline::F32(x.to_bits()),
        Content::F64(x) => Outline::F64(x.to_bits()),
        Content::String(text) | Content::Symbol(text) => Outline::Text(text),
        Content::Blob(bytes) => Outline::Blob(bytes),
        Content::LongBlob(len) => Outline::LongBlob(len),
        Content::Ref(_) | Content::Weak(_) => Outline::Link(value.link()),
        Content::Array(array) => Outline::Array(array.len()),
        Content::Dict(dict) => Outline::Dict(dict.len()),
        Content::Pairs(pairs) => Outline::Pairs(pairs.len()),
    }
}

pub(crate) fn same(a: Value<'_>, b: Value<'_>) -> bool {
    outline(a) == outline(b)
        && match (a.content(), b.content()) {
            (Content::Array(a), Content::Array(b)) => a.iter().zip(b).all(|(a, b)| same(a, b)),
            (Content::Dict(a), Content::Dict(b)) => a.iter().all(|(key, a)| same(a, b.get(key))),
            (Content::Pairs(a), Content::Pairs(b)) => {
                let mut others = Lookup::new(b.iter().map(|(key, value)| (key, (key, value))));
                a.iter().all(|(key, a)| {
                    others.take(key, |&(other, b)| same(key, other) && same(a, b)).is_some()
                })
            }
            _ => true,
        }
}

/// Equal for values that are the [`same`].
pub(super) fn fingerprint(value: Value<'_>) -> u64 {
    let inside = match value.content() {
        Content::Array(array) => array.iter().fold(0, |sum, value| hash((sum, fingerprint(value)))),
        Content::Dict(dict) => dict
            .iter()
            .map(|(key, value)| hash((key, fingerprint(value))))
            .fold(0, u64::wrapping_add),
        Content::Pairs(pairs) => (pairs.iter())
            .map(|(key, value)| hash((fingerprint(key), fingerprint(value))))
            .fold(0, u64::wrapping_add),
        _ => 0,
    };
    hash((outline(value), inside))
}

pub(super) fn hash(parts: impl Hash) -> u64 {
    FixedState::default().hash_one(parts)
}

/// Finds things by the value that they belong to, each once and in order.
pub(super) struct Lookup<T>(foldhash::HashMap<u64, std::collections::VecDeque<T>>);

impl<T> Lookup<T> {
    pub(super) fn new<'h>(things: impl Iterator<Item = (Value<'h>, T)>) -> Self {
        Self::by_hash(things.map(|(value, thing)| (fingerprint(value), thing)))
    }

    pub(super) fn by_hash(things: impl Iterator<Item = (u64, T)>) -> Self {
        let mut lookup = Self(foldhash::HashMap::default());
        things.for_each(|(hash, thing)| lookup.0.entry(hash).or_default().push_back(thing));
        lookup
    }

    pub(super) fn take(&mut self, value: Value<'_>, is_it: impl Fn(&T) -> bool) -> Option<T> {
        self.take_by_hash(fingerprint(value), is_it)
    }

    pub(super) fn take_by_hash(&mut self, hash: u64, is_it: impl Fn(&T) -> bool) -> Option<T> {
        // Bounds the search where many different things share a hash.
        const MAX_TRIES: usize = 64;
        let candidates = self.0.get_mut(&hash)?;
        candidates.remove(candidates.iter().take(MAX_TRIES).position(is_it)?)
    }
}

/// Whether `view` could be what a struct made of `stored`: with fields left out or defaulted, and
/// numbers converted.
pub(super) fn is_view_of(view: Value<'_>, stored: Value<'_>) -> bool {
    match (view.content(), stored.content()) {
        (Content::Dict(view), Content::Dict(stored)) => view.iter().all(|(key, view)| {
            let stored = stored.get(key);
            stored.is_missing() || is_view_of(view, stored)
        }),
        // A set comes back in another order, which is the business of the merge inside it.
        (Content::Array(view), Content::Array(stored)) => {
            let mut pairs = view.iter().zip(stored);
            view.len() == stored.len()
                && (pairs.all(|(view, stored)| is_view_of(view, stored))
                    || super::matching::shuffled_origins(view, stored).is_some())
        }
        (Content::Pairs(view), Content::Pairs(stored)) => {
            let mut others = Lookup::new(stored.iter());
            view.iter()
                .all(|(key, view)| others.take(key, |&stored| is_view_of(view, stored)).is_some())
        }
        (Content::Pairs(view), Content::Dict(stored)) => {
            view.iter().all(|(key, view)| is_view_of(view, stored.get(&key.to_string())))
        }
        (Content::F32(x), _) => same(view, stored) || stored.as_f64().map(|x| x as f32) == Some(x),
        (Content::F64(x), _) => same(view, stored) || stored.as_f64() == Some(x),
        _ => same(view, stored),
    }
}

/// Whether `value` has a key, at any depth, that `other` lacks.
pub(crate) fn has_more_keys(value: Value<'_>, other: Value<'_>) -> bool {
    match (value.content(), other.content()) {
        (Content::Dict(dict), Content::Dict(other)) => dict.iter().any(|(key, value)| {
            other.get(key).is_missing() || has_more_keys(value, other.get(key))
        }),
        (Content::Array(array), Content::Array(other)) => {
            array.iter().zip(other).any(|(value, other)| has_more_keys(value, other))
        }
        _ => false,
    }
}
