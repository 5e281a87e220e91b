//! The contents of any container, in one form.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;

use super::compare::{fingerprint, hash, identical};
use crate::heap::{Content, Elements, Fields, Offset, Sharing, Value, Word};

/// Tells a value from the others in its heap.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Location(Offset, Word);

impl Location {
    pub(super) fn of(value: Value<'_>) -> Self {
        Self(value.place.at(), value.place.word())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Scalar,
    Array,
    /// In what a type writes, this is a struct.
    Dict,
    /// In what a type writes, this is a map.
    Pairs,
}

impl Kind {
    pub(super) fn of(value: Value<'_>) -> Self {
        if value.text_bytes().is_some() {
            return Self::Scalar;
        }
        match value.content() {
            Content::Array(_) => Self::Array,
            Content::Dict(_) => Self::Dict,
            Content::Pairs(_) => Self::Pairs,
            _ => Self::Scalar,
        }
    }

    pub(super) fn has_keys(self) -> bool {
        matches!(self, Self::Dict | Self::Pairs)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Key<'v> {
    /// An array's element has none.
    None,
    Text(&'v str),
    Other(Value<'v>),
}

impl<'v> Key<'v> {
    pub(super) fn is(self, other: Self) -> bool {
        match (self, other) {
            (Self::None, Self::None) => true,
            (Self::Text(own), Self::Text(other)) => own == other,
            (Self::Other(own), Self::Other(other)) => identical(own, other),
            _ => false,
        }
    }

    pub(super) fn hash(self) -> u64 {
        match self {
            Self::None => 0,
            Self::Text(text) => hash(text),
            Self::Other(value) => fingerprint(value),
        }
    }

    /// As a dict holds it. One that came from JSON has integers and booleans as text.
    pub(super) fn text(self) -> Option<Cow<'v, str>> {
        match self {
            Self::Text(text) => Some(text.into()),
            Self::Other(value) => {
                matches!(value.content(), Content::Int(_) | Content::BigInt(_) | Content::Bool(_))
                    .then(|| value.to_string().into())
            }
            Self::None => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Member<'v> {
    pub(super) key: Key<'v>,
    pub(super) value: Value<'v>,
}

#[derive(Clone)]
pub(super) enum Members<'v> {
    None,
    Array(Elements<'v>),
    Dict(Fields<'v>),
    Pairs(Elements<'v>),
}

pub(super) fn members(value: Value<'_>) -> Members<'_> {
    members_in(value, 0..usize::MAX)
}

/// Those in one of the gaps of a [`Sharing`].
#[inline]
pub(super) fn members_in(value: Value<'_>, positions: Range<usize>) -> Members<'_> {
    match value.content() {
        Content::Array(array) => Members::Array(array.iter_in(positions)),
        Content::Dict(dict) => Members::Dict(dict.iter_in(positions)),
        Content::Pairs(pairs) => Members::Pairs(pairs.list_in(positions)),
        _ => Members::None,
    }
}

/// The members of each version that the other does not share.
pub(super) fn unshared_members<'v>(
    sharing: &Sharing,
    old: Value<'v>,
    new: Value<'v>,
) -> [Vec<Member<'v>>; 2] {
    [
        sharing.gaps().flat_map(|gap| members_in(old, gap.old)).collect(),
        sharing.gaps().flat_map(|gap| members_in(new, gap.new)).collect(),
    ]
}

impl<'v> Iterator for Members<'v> {
    type Item = Member<'v>;

    #[inline]
    fn next(&mut self) -> Option<Member<'v>> {
        let (key, value) = match self {
            Self::None => return None,
            Self::Array(elements) => (Key::None, elements.next()?),
            Self::Dict(fields) => fields.next().map(|(key, value)| (Key::Text(key), value))?,
            Self::Pairs(list) => {
                let key = list.next()?;
                (key.as_str().map_or(Key::Other(key), Key::Text), list.next()?)
            }
        };
        Some(Member { key, value })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = match self {
            Self::None => 0,
            Self::Array(elements) => elements.len(),
            Self::Dict(fields) => fields.len(),
            Self::Pairs(list) => list.len() / 2,
        };
        (len, Some(len))
    }
}

impl ExactSizeIterator for Members<'_> {}

/// For each of `wanted`, the place of the one among `all` that has its key.
pub(super) fn match_keys(wanted: &[Member<'_>], all: &[Member<'_>]) -> Vec<Option<usize>> {
    let in_step = wanted.iter().zip(all).take_while(|(a, b)| a.key.is(b.key)).count();
    let rest = all.iter().enumerate().skip(in_step);
    let mut places: HashMap<_, _> =
        rest.map(|(place, member)| (member.key.hash(), place)).collect();
    let find = |member: &Member<'_>| {
        places.remove(&member.key.hash()).filter(|&place| all[place].key.is(member.key))
    };
    (0..in_step).map(Some).chain(wanted[in_step..].iter().map(find)).collect()
}

/// The places below `len` that are not among `matches`.
pub(super) fn unmatched(matches: &[Option<usize>], len: usize) -> Vec<usize> {
    let mut is_matched = vec![false; len];
    matches.iter().flatten().for_each(|&place| is_matched[place] = true);
    (0..len).filter(|&place| !is_matched[place]).collect()
}
