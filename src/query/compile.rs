//! A query's conditions as tests on key bytes, and how an entry is put to them.

use std::borrow::Cow;
use std::ops::Bound;

use super::builder::{Condition, EntryFilter, KeyFilter, Spec};
use super::span::Span;
use crate::error::{Error, Result};
use crate::heap::{Arena, Content, Fault, Linker, Serialized, Value};
use crate::index::text::{fold, for_each_string, for_each_word};
use crate::index::{Field, Subject, key};
use crate::model::{Address, OwnedValue, SoupNumber, Strength};
use crate::store::{Catalog, Entry, View};

pub(super) enum Test<'f> {
    Never,
    /// The field's key is in the span.
    Key(Field, Span),
    /// The field is equal to something that has no key.
    Equal(Field, Vec<u8>),
    /// The field is an array with one of these, each as [`write_exactly`] gives it.
    HasAny(Field, Vec<Vec<u8>>),
    HasOnly(Field, Vec<Vec<u8>>),
    /// Some word is this one, or starts with it.
    Word {
        scope: Vec<Field>,
        word: String,
        is_whole: bool,
    },
    Contains(Field, String),
    KeyFilter(Field, KeyFilter<'f>),
    EntryFilter(EntryFilter<'f>),
    Not(Box<Self>),
}

/// A reference into a soup that is not there matches nothing, and is no error.
struct OperandLinker<'c>(&'c Catalog);

impl Linker for OperandLinker<'_> {
    fn soup_of(&self, address: Address, _: Strength) -> Result<SoupNumber> {
        Ok(self.0.soup_of(address)?.unwrap_or(SoupNumber::UNKNOWN))
    }
}

/// Gives `read` an operand as a value in a heap, so that it is keyed just as stored values are.
fn with_stored<R>(
    view: &View,
    operand: &OwnedValue,
    read: impl FnOnce(Value<'_>) -> Result<R, Fault>,
) -> Result<R> {
    let mut arena = Arena::default();
    let item = arena.build(&OperandLinker(&view.catalog), 0, Serialized(operand))?;
    let root = arena.root_for(item)?;
    Ok(read(arena.value(root.into()))?)
}

/// Adds the key of an operand to `out`, and says whether it has one.
#[inline]
pub(super) fn write_operand(
    view: &View,
    operand: &OwnedValue,
    folds: bool,
    out: &mut Vec<u8>,
) -> Result<bool> {
    match operand {
        OwnedValue::String(text) => key::write_text(text, folds, out),
        OwnedValue::Int(n) => key::write_integer(*n, out),
        other => return with_stored(view, other, |value| key::write(value, folds, out)),
    }
    Ok(true)
}

/// Writes any value so that equal ones give the same bytes. For one with a key, that is the key.
/// Says `false` if it holds a NaN, and so equals nothing.
fn write_exactly(value: Value<'_>, folds: bool, out: &mut Vec<u8>) -> Result<bool, Fault> {
    const END: u8 = 0;
    if key::write(value, folds, out)? {
        return Ok(true);
    }
    let mut is_comparable = true;
    let mut encoded = |value| {
        let mut bytes = Vec::new();
        is_comparable &= write_exactly(value, folds, &mut bytes)?;
        Ok::<_, Fault>(bytes)
    };
    let (tag, mut parts): (u8, Vec<_>) = match value.content() {
        Content::Missing | Content::Null => (1, Vec::new()),
        Content::SomeNull(depth) => (2, vec![vec![depth]]),
        Content::Array(array) => (3, array.iter().map(encoded).collect::<Result<_, _>>()?),
        Content::Dict(dict) => {
            let field = |(name, value)| {
                let mut bytes = Vec::new();
                key::write_text(name, false, &mut bytes);
                Ok([bytes, encoded(value)?].concat())
            };
            (4, dict.iter().map(field).collect::<Result<_, Fault>>()?)
        }
        Content::Pairs(pairs) => (
            4,
            pairs
                .iter()
                .map(|(key, value)| Ok([encoded(key)?, encoded(value)?].concat()))
                .collect::<Result<_, Fault>>()?,
        ),
        _ => return Ok(false),
    };
    if tag == 4 {
        parts.sort();
    }
    out.extend([vec![tag], parts.concat(), vec![END]].concat());
    Ok(is_comparable)
}

/// Whether bytes from [`write_exactly`] are a key.
pub(super) fn is_key(exact: &[u8]) -> bool {
    exact.first() >= Some(&key::ANY_TYPE[0])
}

/// The tests of a query, with the closures last since they may cost most.
pub(super) fn compile<'f>(view: &View, spec: &Spec<'f>) -> Result<Vec<Test<'f>>> {
    spec.flaw.check()?;
    let mut tests = Vec::new();
    for condition in &spec.conditions {
        Compiler { view, folds: spec.folds }.condition(condition, &mut tests)?;
    }
    tests.sort_by_key(|test| matches!(test, Test::KeyFilter(..) | Test::EntryFilter(_)));
    Ok(tests)
}

struct Compiler<'v> {
    view: &'v View,
    folds: bool,
}

impl Compiler<'_> {
    fn key(&self, operand: &OwnedValue) -> Result<Option<Vec<u8>>> {
        let mut key = Vec::new();
        Ok(write_operand(self.view, operand, self.folds, &mut key)?.then_some(key))
    }

    fn exact(&self, operand: &OwnedValue) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        let is_comparable =
            with_stored(self.view, operand, |value| write_exactly(value, self.folds, &mut bytes))?;
        Ok(is_comparable.then_some(bytes))
    }

    fn exact_set(&self, operands: &[OwnedValue]) -> Result<Vec<Vec<u8>>> {
        let mut set: Vec<_> = operands
            .iter()
            .filter_map(|operand| self.exact(operand).transpose())
            .collect::<Result<_>>()?;
        set.sort();
        set.dedup();
        Ok(set)
    }

    /// `None` if the bound is something that nothing is less or greater than.
    fn bound(&self, bound: &Bound<OwnedValue>) -> Result<Option<Bound<Vec<u8>>>> {
        Ok(match bound {
            Bound::Included(operand) => self.key(operand)?.map(Bound::Included),
            Bound::Excluded(operand) => self.key(operand)?.map(Bound::Excluded),
            Bound::Unbounded => Some(Bound::Unbounded),
        })
    }

    fn condition<'f>(&self, condition: &Condition<'f>, tests: &mut Vec<Test<'f>>) -> Result<()> {
        let in_span = |field: &Field, span: Option<Span>| {
            span.map_or(Test::Never, |span| Test::Key(field.clone(), span))
        };
        tests.push(match condition {
            Condition::Equal(field, operand) => match self.key(operand)? {
                Some(key) => in_span(field, Some(Span::exactly(key))),
                None => self
                    .exact(operand)?
                    .map_or(Test::Never, |exact| Test::Equal(field.clone(), exact)),
            },
            Condition::Range(field, low, high) => {
                let bounds = self.bound(low)?.zip(self.bound(high)?);
                in_span(field, bounds.and_then(|(low, high)| Span::between(low, high)))
            }
            Condition::Prefix(field, operand) => in_span(
                field,
                self.key(operand)?.as_deref().and_then(key::as_prefix).map(Span::starting_with),
            ),
            Condition::HasAny(field, tags) => Test::HasAny(field.clone(), self.exact_set(tags)?),
            Condition::HasOnly(field, tags) => Test::HasOnly(field.clone(), self.exact_set(tags)?),
            Condition::Words { scope, text, is_whole } => {
                let test = |word: &str| Test::Word {
                    scope: scope.clone(),
                    word: word.to_string(),
                    is_whole: *is_whole,
                };
                for_each_word(text, |word| tests.push(test(word)));
                return Ok(());
            }
            Condition::Contains(field, text) => {
                Test::Contains(field.clone(), folded_if(self.folds, text).into_owned())
            }
            Condition::Key(field, accepts) => Test::KeyFilter(field.clone(), accepts.clone()),
            Condition::Entry(accepts) => Test::EntryFilter(accepts.clone()),
            Condition::Not(opposite) => {
                let mut inside = Vec::new();
                self.condition(opposite, &mut inside)?;
                Test::Not(Box::new(inside.pop().unwrap_or(Test::Never)))
            }
        });
        Ok(())
    }
}

fn folded_if(folds: bool, text: &str) -> Cow<'_, str> {
    if folds { fold(text) } else { text.into() }
}

impl Test<'_> {
    pub(super) fn uses_times(&self) -> bool {
        match self {
            Self::Key(field, _)
            | Self::Equal(field, _)
            | Self::HasAny(field, _)
            | Self::HasOnly(field, _) => *field == Field::Modified,
            Self::KeyFilter(field, _) => *field == Field::Modified,
            Self::Not(test) => test.uses_times(),
            Self::Never | Self::Word { .. } | Self::Contains(..) | Self::EntryFilter(_) => false,
        }
    }

    pub(super) fn passes(
        &self,
        entry: Entry<'_>,
        subject: Subject<'_>,
        folds: bool,
        scratch: &mut Vec<u8>,
    ) -> Result<bool> {
        scratch.clear();
        let mut is_among = |value: Value<'_>, set: &[Vec<u8>]| {
            scratch.clear();
            if value.as_reference().is_none() && !value.is_missing() {
                value.validate()?;
            }
            Ok::<_, Error>(
                write_exactly(value, folds, scratch)? && set.binary_search(scratch).is_ok(),
            )
        };
        let mut any_element_is = |field: &Field, set: &[Vec<u8>], wanted: bool| {
            let elements = subject.get(field).as_array().into_iter().flatten();
            elements
                .map(|element| is_among(element, set))
                .find(|found| !matches!(found, Ok(is) if *is != wanted))
                .transpose()
        };
        Ok(match self {
            Self::Never => false,
            Self::Key(field, span) => {
                key::write(subject.get(field), folds, scratch)? && span.contains(scratch)
            }
            Self::Equal(field, exact) => is_among(subject.get(field), std::slice::from_ref(exact))?,
            Self::HasAny(field, set) => any_element_is(field, set, true)?.is_some(),
            Self::HasOnly(field, set) => {
                let value = subject.get(field);
                (value.is_missing() || value.is_null() || value.as_array().is_some())
                    && any_element_is(field, set, false)?.is_none()
            }
            Self::Word { scope, word: wanted, is_whole } => {
                let is_it =
                    |word: &str| if *is_whole { word == wanted } else { word.starts_with(wanted) };
                any_string(scope, subject, |text| {
                    let mut has_it = false;
                    for_each_word(text, |word| has_it |= is_it(word));
                    has_it
                })?
            }
            Self::Contains(field, wanted) => {
                any_string(std::slice::from_ref(field), subject, |text| {
                    folded_if(folds, text).contains(wanted)
                })?
            }
            Self::KeyFilter(field, accepts) => {
                key::write(subject.get(field), folds, scratch)? && accepts(subject.get(field))
            }
            Self::EntryFilter(accepts) => accepts(entry),
            Self::Not(test) => !test.passes(entry, subject, folds, scratch)?,
        })
    }
}

fn any_string(
    scope: &[Field],
    subject: Subject<'_>,
    is_it: impl Fn(&str) -> bool,
) -> Result<bool, Fault> {
    let mut is_found = false;
    for field in scope {
        for_each_string(subject.get(field), &mut |text| is_found = is_found || is_it(text))?;
    }
    Ok(is_found)
}
