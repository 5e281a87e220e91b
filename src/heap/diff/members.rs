//! The contents of any container, in one form.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;

use super::compare::{fingerprint, hash, identical};
use crate::heap::{Content, Elements, Fields, Offset, Path, Sharing, Step, Value, Word};

/// Tells a value from the others in its heap.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::heap) struct Location(Offset, Word);

impl Location {
    pub(in crate::heap) fn of(value: Value<'_>) -> Self {
        Self(value.place.at(), value.place.word())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ContainerKind {
    Scalar,
    Array,
    Dict,
    Pairs,
}

impl ContainerKind {
    pub(crate) fn of(value: Value<'_>) -> Self {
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

    pub(crate) fn has_keys(self) -> bool {
        matches!(self, Self::Dict | Self::Pairs)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum MemberKey<'v> {
    /// An array's element has none.
    None,
    Text(&'v str),
    Other(Value<'v>),
}

impl<'v> MemberKey<'v> {
    pub(in crate::heap) fn is(self, other: Self) -> bool {
        match (self, other) {
            (Self::None, Self::None) => true,
            (Self::Text(own), Self::Text(other)) => own == other,
            (Self::Other(own), Self::Other(other)) => identical(own, other),
            _ => false,
        }
    }

    pub(in crate::heap) fn hash(self) -> u64 {
        match self {
            Self::None => 0,
            Self::Text(text) => hash(text),
            Self::Other(value) => fingerprint(value),
        }
    }

    /// The path through the member that has this key and position, and on by `rest`.
    pub(in crate::heap) fn leading_to(self, position: usize, rest: &Path) -> Path {
        let key = self.text();
        let step = key.as_deref().map_or(Step::Index(position), Step::Key);
        [step].into_iter().chain(rest.steps()).collect()
    }

    /// As a dict holds it. One that came from JSON has integers and booleans as text.
    pub(crate) fn text(self) -> Option<Cow<'v, str>> {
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
pub(crate) struct ValueMember<'v> {
    pub(crate) key: MemberKey<'v>,
    pub(crate) value: Value<'v>,
}

#[derive(Clone)]
pub(crate) enum Members<'v> {
    None,
    Array(Elements<'v>),
    Dict(Fields<'v>),
    Pairs(Elements<'v>),
}

pub(crate) fn members(value: Value<'_>) -> Members<'_> {
    members_in(value, 0..usize::MAX)
}

/// Those in one of the gaps of a [`Sharing`].
#[inline]
pub(in crate::heap) fn members_in(value: Value<'_>, positions: Range<usize>) -> Members<'_> {
    match value.content() {
        Content::Array(array) => Members::Array(array.iter_in(positions)),
        Content::Dict(dict) => Members::Dict(dict.iter_in(positions)),
        Content::Pairs(pairs) => Members::Pairs(pairs.list_in(positions)),
        _ => Members::None,
    }
}

/// The members of each version that the other does not share.
pub(in crate::heap) fn unshared_members<'v>(
    sharing: &Sharing,
    old: Value<'v>,
    new: Value<'v>,
) -> [Vec<ValueMember<'v>>; 2] {
    [
        sharing.gaps().flat_map(|gap| members_in(old, gap.old)).collect(),
        sharing.gaps().flat_map(|gap| members_in(new, gap.new)).collect(),
    ]
}

impl<'v> Iterator for Members<'v> {
    type Item = ValueMember<'v>;

    #[inline]
    fn next(&mut self) -> Option<ValueMember<'v>> {
        let (key, value) = match self {
            Self::None => return None,
            Self::Array(elements) => (MemberKey::None, elements.next()?),
            Self::Dict(fields) => {
                fields.next().map(|(key, value)| (MemberKey::Text(key), value))?
            }
            Self::Pairs(list) => {
                let key = list.next()?;
                (key.as_str().map_or(MemberKey::Other(key), MemberKey::Text), list.next()?)
            }
        };
        Some(ValueMember { key, value })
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
pub(crate) fn match_keys(
    wanted: &[ValueMember<'_>],
    all: &[ValueMember<'_>],
) -> Vec<Option<usize>> {
    let in_step = wanted.iter().zip(all).take_while(|(a, b)| a.key.is(b.key)).count();
    let rest = all.iter().enumerate().skip(in_step);
    let mut places: HashMap<_, _> =
        rest.map(|(place, member)| (member.key.hash(), place)).collect();
    let find = |member: &ValueMember<'_>| {
        places.remove(&member.key.hash()).filter(|&place| all[place].key.is(member.key))
    };
    (0..in_step).map(Some).chain(wanted[in_step..].iter().map(find)).collect()
}

/// The places below `len` that are not among `matches`.
pub(in crate::heap) fn unmatched(matches: &[Option<usize>], len: usize) -> Vec<usize> {
    let mut is_matched = vec![false; len];
    for &place in matches.iter().flatten() {
        is_matched[place] = true;
    }
    (0..len).filter(|&place| !is_matched[place]).collect()
}

impl serde::Serialize for MemberKey<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::None => serializer.serialize_none(),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Other(value) => value.serialize(serializer),
        }
    }
}
