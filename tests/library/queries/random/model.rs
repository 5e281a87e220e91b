//! The rules of queries, spelt out over plain values with no thought for speed.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;
use std::ops::{Bound, RangeBounds};
use std::sync::LazyLock;

use smolsoup::OwnedValue::{self, *};

/// Every number that the tests use, ascending, with equal ones together.
pub static NUMBERS: LazyLock<Vec<Vec<OwnedValue>>> = LazyLock::new(|| {
    let exact = 1_i64 << 53;
    let wide = 2_f64.powi(64);
    vec![
        vec![F64(f64::NEG_INFINITY)],
        vec![F64(-wide), (-(1_i128 << 64)).into()],
        vec![F64(-1.5)],
        vec![Int(-1), F32(-1.0)],
        vec![Int(0), F64(-0.0), BigInt("-0".into())],
        vec![F64(5e-324)],
        vec![F64(0.05), Decimal("5.0e-2".into())],
        vec![F64(0.1), F32(0.1), Decimal("0.10".into())],
        vec![Decimal("0.100000000000000000001".into())],
        vec![F64(0.1_f32.into())],
        vec![Int(1), F64(1.0)],
        vec![F64(1.5)],
        vec![Int(255)],
        vec![F64(255.5)],
        vec![Int(256)],
        vec![Int(exact), F64(exact as f64)],
        vec![Int(exact + 1)],
        vec![u64::MAX.into()],
        vec![F64(wide), (1_u128 << 64).into()],
        vec![F64(1e300)],
    ]
});

/// The derived order is the documented one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    /// Only in an array.
    Null,
    Bool(bool),
    Number(usize),
    NotANumber,
    Text(std::string::String),
    Array(Vec<Key>),
    Reference(u64),
}

type Text = std::string::String;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Collation {
    Exact,
    Caseless,
    Folded,
}

/// Right for the few letters that the tests use.
fn fold(text: &str, collation: Collation) -> Text {
    let caseless = || text.to_lowercase().replace("e\u{301}", "é").replace('ß', "ss");
    match collation {
        Collation::Exact => text.into(),
        Collation::Caseless => caseless(),
        Collation::Folded => caseless().replace('é', "e"),
    }
}

pub fn key(value: &OwnedValue, collation: Collation) -> Option<Key> {
    Some(match value {
        Null => return None,
        Bool(value) => Key::Bool(*value),
        String(text) | Symbol(text) => Key::Text(fold(text, collation)),
        Blob(_) | Array(_) => Key::Array(
            elements(value).iter().map(|one| key(one, collation).unwrap_or(Key::Null)).collect(),
        ),
        Ref(target) => Key::Reference(target.id()),
        Weak(target) => Key::Reference(target.id()),
        other => NUMBERS
            .iter()
            .position(|equals| equals.contains(other))
            .map_or(Key::NotANumber, Key::Number),
    })
}

fn are_equal(a: &OwnedValue, b: &OwnedValue, collation: Collation) -> bool {
    key(a, collation) == key(b, collation)
}

/// Null if it is missing.
pub fn get<'v>(entry: &'v OwnedValue, path: &str) -> &'v OwnedValue {
    let mut steps = path.split('.').filter(|step| !step.is_empty());
    steps.try_fold(entry, |value, step| value.get(step)).unwrap_or(&Null)
}

fn elements(value: &OwnedValue) -> Vec<OwnedValue> {
    match value {
        Array(elements) => elements.clone(),
        Blob(bytes) => bytes.iter().map(|&byte| byte.into()).collect(),
        _ => Vec::new(),
    }
}

fn strings(value: &OwnedValue) -> Vec<&str> {
    match value {
        String(text) | Symbol(text) => vec![text],
        Dict(fields) => fields.iter().flat_map(|(_, value)| strings(value)).collect(),
        Array(elements) => elements.iter().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

fn words(text: &str) -> Vec<Text> {
    let text = fold(text, Collation::Folded);
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(Text::from).collect()
}

fn words_in(entry: &OwnedValue, paths: &[&str]) -> Vec<Text> {
    paths.iter().flat_map(|path| strings(get(entry, path))).flat_map(words).collect()
}

#[derive(Clone, Debug)]
pub enum Condition {
    Equal(&'static str, OwnedValue),
    Unequal(&'static str, OwnedValue),
    Range(&'static str, Bound<OwnedValue>, Bound<OwnedValue>),
    Prefix(&'static str, OwnedValue),
    HasAll(Vec<OwnedValue>),
    HasAny(Vec<OwnedValue>),
    HasNone(Vec<OwnedValue>),
    HasExactly(Vec<OwnedValue>),
    Words {
        paths: Vec<&'static str>,
        text: Text,
        is_whole: bool,
    },
    Contains(&'static str, Text),
    KeyIsNoString(&'static str),
    IdIsOdd,
    In(&'static str, Vec<OwnedValue>),
    /// Some element of `tags`, taken as the field `a`, meets it.
    SomeTag(Box<Self>),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

impl Condition {
    /// Any other is an error.
    pub fn has_an_answer(&self) -> bool {
        match self {
            Self::Range(_, low, high) => {
                let bounds = [low, high].into_iter().filter_map(|bound| match bound {
                    Bound::Included(value) | Bound::Excluded(value) => {
                        Some(key(value, Collation::Exact))
                    }
                    Bound::Unbounded => None,
                });
                let types: Vec<_> = bounds
                    .map(|key| key.filter(|key| *key != Key::NotANumber).as_ref().map(discriminant))
                    .collect();
                types.iter().all(|one| one.is_some() && *one == types[0])
            }
            Self::Prefix(_, prefix) => matches!(prefix, String(_) | Symbol(_) | Blob(_) | Array(_)),
            Self::SomeTag(inside) | Self::Not(inside) => inside.has_an_answer(),
            Self::All(all) | Self::Any(all) => all.iter().all(Self::has_an_answer),
            _ => true,
        }
    }

    fn holds(&self, id: u64, entry: &OwnedValue, collation: Collation) -> bool {
        let key_at = |path| key(get(entry, path), collation);
        let is_among = |value: &OwnedValue, values: &[OwnedValue]| {
            values.iter().any(|other| are_equal(value, other, collation))
        };
        let own_tags = get(entry, "tags");
        let has = |tag| is_among(tag, &elements(own_tags));
        match self {
            Self::Equal(path, value) => are_equal(get(entry, path), value, collation),
            Self::Unequal(path, value) => !are_equal(get(entry, path), value, collation),
            Self::Range(path, low, high) => key_at(path).is_some_and(|own| {
                let like_own = |value| {
                    key(value, collation).filter(|key| discriminant(key) == discriminant(&own))
                };
                let bounds = [low, high].map(|bound| match bound {
                    Bound::Included(value) => like_own(value).map(Bound::Included),
                    Bound::Excluded(value) => like_own(value).map(Bound::Excluded),
                    Bound::Unbounded => Some(Bound::Unbounded),
                });
                let [Some(low), Some(high)] = bounds else { return false };
                (low, high).contains(&own)
            }),
            Self::Prefix(path, prefix) => match (key_at(path), key(prefix, collation)) {
                (Some(Key::Text(own)), Some(Key::Text(prefix))) => own.starts_with(&prefix),
                (Some(Key::Array(own)), Some(Key::Array(prefix))) => own.starts_with(&prefix),
                _ => false,
            },
            Self::HasAll(tags) => tags.iter().all(has),
            Self::HasAny(tags) => tags.iter().any(has),
            Self::HasNone(tags) => !tags.iter().any(has),
            Self::HasExactly(tags) => {
                matches!(own_tags, Null | Array(_) | Blob(_))
                    && tags.iter().all(has)
                    && elements(own_tags).iter().all(|own| is_among(own, tags))
            }
            Self::Words { paths, text, is_whole } => {
                !words(text).is_empty()
                    && words(text).iter().all(|wanted| {
                        let is_it = |own: &Text| {
                            if *is_whole { own == wanted } else { own.starts_with(wanted) }
                        };
                        words_in(entry, paths).iter().any(is_it)
                    })
            }
            Self::Contains(path, text) => strings(get(entry, path))
                .iter()
                .any(|own| fold(own, collation).contains(&fold(text, collation))),
            Self::KeyIsNoString(path) => !matches!(key_at(path), None | Some(Key::Text(_))),
            Self::IdIsOdd => id % 2 == 1,
            Self::In(path, values) => is_among(get(entry, path), values),
            Self::SomeTag(inside) => elements(own_tags)
                .into_iter()
                .any(|tag| inside.holds(id, &Dict(vec![("a".into(), tag)]), collation)),
            Self::Not(inside) => !inside.holds(id, entry, collation),
            Self::All(all) => all.iter().all(|one| one.holds(id, entry, collation)),
            Self::Any(all) => all.iter().any(|one| one.holds(id, entry, collation)),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// Each path, and whether it descends. `tags` has a key for each element.
    pub parts: Vec<(&'static str, bool)>,
    pub is_words: bool,
    pub is_unique: bool,
    pub collation: Collation,
}

/// A key for each part, if the entry has one.
pub type Parts = Vec<Option<Key>>;

impl Definition {
    pub fn has_many_keys(&self) -> bool {
        self.is_words || self.parts.iter().any(|(path, _)| *path == "tags")
    }

    pub fn keys(&self, entry: &OwnedValue) -> BTreeSet<Parts> {
        if self.is_words {
            let paths: Vec<_> = self.parts.iter().map(|(path, _)| *path).collect();
            let words = words_in(entry, &paths).into_iter();
            return words.map(|word| vec![Some(Key::Text(word))]).collect();
        }
        let mut keys = vec![Vec::new()];
        for &(path, _) in &self.parts {
            let value = get(entry, path);
            let values = if path == "tags" { elements(value) } else { vec![value.clone()] };
            let mut own: Vec<_> = values.iter().map(|value| key(value, self.collation)).collect();
            own.retain(Option::is_some);
            own.resize(own.len().max(1), None);
            let longer = |start: &Parts| {
                own.iter().map(|key| [&start[..], std::slice::from_ref(key)].concat()).collect()
            };
            keys = keys.iter().flat_map::<Vec<_>, _>(longer).collect();
        }
        keys.into_iter().filter(|parts| parts[0].is_some()).collect()
    }

    /// The keys that have to be unique.
    pub fn whole_keys(&self, entry: &OwnedValue) -> BTreeSet<Parts> {
        let mut keys = self.keys(entry);
        keys.retain(|parts| parts.iter().all(|part| !matches!(part, None | Some(Key::NotANumber))));
        keys
    }

    /// Compares as many parts as both have.
    fn compare(&self, a: &Parts, b: &Parts) -> Ordering {
        let parts = a.iter().zip(b).zip(&self.parts);
        parts.fold(Ordering::Equal, |order, ((a, b), &(_, is_descending))| {
            order.then(match (a, b) {
                (Some(a), Some(b)) if is_descending => b.cmp(a),
                (Some(a), Some(b)) => a.cmp(b),
                _ => a.is_none().cmp(&b.is_none()),
            })
        })
    }
}

#[derive(Clone, Debug)]
pub enum Order {
    Id,
    /// Each with whether it descends.
    Paths(Vec<(&'static str, bool)>),
    Index(Text, Definition),
}

#[derive(Clone, Debug)]
pub struct Search {
    pub conditions: Vec<Condition>,
    pub collation: Collation,
    pub order: Order,
    pub is_reversed: bool,
    pub limit: Option<u64>,
}

/// What a result is sorted by.
pub type Rank = (Parts, u64);

impl Search {
    pub fn compare(&self, (a, a_id): &Rank, (b, b_id): &Rank) -> Ordering {
        let turned = |order: Ordering| if self.is_reversed { order.reverse() } else { order };
        match &self.order {
            Order::Id => turned(a_id.cmp(b_id)),
            Order::Paths(paths) => {
                let by_part = |((a, b), &(_, descends)): ((&Option<Key>, &Option<Key>), _)| {
                    a.is_none().cmp(&b.is_none()).then(turned(if descends {
                        b.cmp(a)
                    } else {
                        a.cmp(b)
                    }))
                };
                a.iter()
                    .zip(b)
                    .zip(paths)
                    .map(by_part)
                    .fold(Ordering::Equal, Ordering::then)
                    .then(turned(a_id.cmp(b_id)))
            }
            Order::Index(_, index) => turned(index.compare(a, b).then(a_id.cmp(b_id))),
        }
    }
}

/// One soup.
#[derive(Clone, Default)]
pub struct Model {
    pub entries: BTreeMap<u64, OwnedValue>,
    /// The names sort by age.
    pub indexes: BTreeMap<Text, Definition>,
}

impl Model {
    pub fn results(&self, search: &Search) -> Vec<Rank> {
        let rank = |(&id, entry): (&u64, &OwnedValue)| {
            let holds = |condition: &Condition| condition.holds(id, entry, search.collation);
            search.conditions.iter().all(holds).then_some(())?;
            let parts = match &search.order {
                Order::Id => Vec::new(),
                Order::Paths(paths) => {
                    paths.iter().map(|(path, _)| key(get(entry, path), search.collation)).collect()
                }
                Order::Index(_, index) => {
                    index.keys(entry).into_iter().min_by(|a, b| index.compare(a, b))?
                }
            };
            Some((parts, id))
        };
        let mut results: Vec<_> = self.entries.iter().filter_map(rank).collect();
        results.sort_by(|a, b| search.compare(a, b));
        results.truncate(search.limit.map_or(usize::MAX, |limit| limit as usize));
        results
    }

    /// Whether a unique index would have to look beyond a reference for the tags.
    pub fn has_tags_out_of_reach(&self) -> bool {
        self.indexes.values().any(|index| index.is_unique && index.has_many_keys())
            && self.entries.values().any(|entry| matches!(get(entry, "tags"), Ref(_) | Weak(_)))
    }

    /// The name of each unique index that two entries have a key of, with each of those entries.
    pub fn clashes(&self) -> Vec<(Text, u64)> {
        let mut clashes = Vec::new();
        for (name, index) in self.indexes.iter().filter(|(_, index)| index.is_unique) {
            let mut holders = BTreeMap::new();
            for (&id, entry) in &self.entries {
                let others = index.whole_keys(entry).into_iter();
                let others = others.filter_map(|key| holders.insert(key, id));
                clashes.extend(others.flat_map(|other| [other, id]).map(|id| (name.clone(), id)));
            }
        }
        clashes
    }
}
