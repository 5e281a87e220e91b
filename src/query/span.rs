//! A stretch of the key order, for one field.

use std::ops::Bound;

use crate::index::KeyRange;
use crate::index::key::{self, MISSING};

/// A place between keys: before or after all that start with some bytes.
#[derive(Clone)]
enum Cut {
    Before(Vec<u8>),
    After(Vec<u8>),
}

impl Cut {
    /// The same place in a descending part.
    fn mirrored(&self) -> Self {
        let inverted = |bytes: &[u8]| bytes.iter().map(|byte| !byte).collect();
        match self {
            Self::Before(bytes) => Self::After(inverted(bytes)),
            Self::After(bytes) => Self::Before(inverted(bytes)),
        }
    }

    fn bytes_after(&self, prefix: &[u8]) -> Vec<u8> {
        match self {
            Self::Before(bytes) => [prefix, bytes].concat(),
            Self::After(bytes) => {
                key::successor(&[prefix, bytes].concat()).unwrap_or(vec![MISSING])
            }
        }
    }
}

#[derive(Clone)]
pub(super) enum Span {
    /// Just this key.
    Key(Vec<u8>),
    Between(Box<Interval>),
}

#[derive(Clone)]
pub(super) struct Interval {
    from: Cut,
    to: Cut,
    ascending: KeyRange,
    is_of_text: bool,
}

impl Span {
    fn new(from: Cut, to: Cut, is_of_text: bool) -> Self {
        let ascending = KeyRange { low: from.bytes_after(&[]), high: Some(to.bytes_after(&[])) };
        Self::Between(Box::new(Interval { from, to, ascending, is_of_text }))
    }

    /// The keys that are in both, unless one is a single key.
    pub(super) fn intersection(&self, other: &Self) -> Option<Self> {
        let (Self::Between(own), Self::Between(other)) = (self, other) else { return None };
        let later = if own.ascending.low > other.ascending.low { own } else { other };
        let sooner = if own.ascending.high < other.ascending.high { own } else { other };
        Some(Self::new(later.from.clone(), sooner.to.clone(), own.is_of_text || other.is_of_text))
    }

    /// Every value but null.
    pub(super) fn any_value() -> Self {
        let [least, greatest] = key::ANY_TYPE;
        Self::new(Cut::Before(vec![least]), Cut::After(vec![greatest]), false)
    }

    /// The strings or arrays that start with the one that has this key. `None` for any other type.
    pub(super) fn starting_with(key: &[u8]) -> Option<Self> {
        let [least, above] = key::prefix_bounds(key)?;
        Some(Self::new(Cut::Before(least), Cut::Before(above), true))
    }

    /// The keys within the bounds that are of their type, or why there can be none.
    pub(super) fn between(low: Bound<Vec<u8>>, high: Bound<Vec<u8>>) -> Result<Self, &'static str> {
        let keys = [&low, &high].map(|bound| match bound {
            Bound::Included(key) | Bound::Excluded(key) => Some(key),
            Bound::Unbounded => None,
        });
        let is_of_text = keys.iter().flatten().any(|key| key::may_hold_text(key));
        let [least, greatest] = match keys.map(|key| key.map(|key| key::type_span(key))) {
            [Some(None), _] | [_, Some(None)] => {
                return Err(
                    "nothing is less or greater than null, NaN or a struct; for a struct, compare a field",
                );
            }
            [Some(a), Some(b)] if a != b => return Err("the bounds are of two types"),
            [a, b] => a.or(b).flatten().unwrap_or(key::ANY_TYPE),
        };
        let from = match low {
            Bound::Included(key) => Cut::Before(key),
            Bound::Excluded(key) => Cut::After(key),
            Bound::Unbounded => Cut::Before(vec![least]),
        };
        let to = match high {
            Bound::Included(key) => Cut::After(key),
            Bound::Excluded(key) => Cut::Before(key),
            Bound::Unbounded => Cut::After(vec![greatest]),
        };
        Ok(Self::new(from, to, is_of_text))
    }

    /// The one key that it holds, if so.
    pub(super) fn only_key(&self) -> Option<&[u8]> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }

    /// Whether a collation changes what it holds.
    pub(super) fn is_of_text(&self) -> bool {
        match self {
            Self::Key(key) => key::may_hold_text(key),
            Self::Between(interval) => interval.is_of_text,
        }
    }

    #[inline]
    fn low(&self) -> &[u8] {
        match self {
            Self::Key(key) => key,
            Self::Between(interval) => &interval.ascending.low,
        }
    }

    #[inline]
    fn contains(&self, key: &[u8]) -> bool {
        match self {
            Self::Key(own) => own == key,
            Self::Between(interval) => interval.ascending.contains(key),
        }
    }

    /// Whether one of `spans`, which are in order and apart, has this key.
    #[inline]
    pub(super) fn any_contains(spans: &[Self], key: &[u8]) -> bool {
        match spans {
            [only] => only.contains(key),
            _ => spans[..spans.partition_point(|span| span.low() <= key)]
                .last()
                .is_some_and(|span| span.contains(key)),
        }
    }

    /// The keys of an index that start with `prefix` and go on with a part that is in this span.
    pub(super) fn in_index(&self, prefix: &[u8], is_descending: bool) -> KeyRange {
        match self {
            Self::Key(key) => {
                let mut low = [prefix, key].concat();
                if is_descending {
                    key::invert(&mut low[prefix.len()..]);
                }
                KeyRange { high: key::successor(&low), low }
            }
            Self::Between(interval) if is_descending => KeyRange {
                low: interval.to.mirrored().bytes_after(prefix),
                high: Some(interval.from.mirrored().bytes_after(prefix)),
            },
            Self::Between(interval) => KeyRange {
                low: interval.from.bytes_after(prefix),
                high: Some(interval.to.bytes_after(prefix)),
            },
        }
    }
}
