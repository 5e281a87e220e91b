//! A query's conditions as tests on key bytes, and how an entry is put to them.

use std::ops::Bound;

use super::operand::{Operand, write_key};
use super::span::Span;
use super::spec::{Condition, EntryFilter, KeyFilter, Spec};
use super::state::State;
use crate::engine::{Entry, Subject};
use crate::error::{Error, Result};
use crate::heap::{Fault, Field, Value};
use crate::index::key;
use crate::index::words::{Sought, for_each_string};
use crate::model::OwnedValue;
use crate::schema::Collation;

pub(super) enum Test<'f> {
    Never,
    /// The field is null or missing.
    Null(Field),
    /// The field's key is in one of the spans, which do not overlap.
    Key(Field, Vec<Span>),
    /// The field is an array with an element whose key is one of these, which are sorted.
    HasAny(Field, Vec<Vec<u8>>),
    /// It has an element for each of these lists of keys.
    HasAll(Field, Vec<Vec<Vec<u8>>>),
    HasOnly(Field, Vec<Vec<u8>>),
    Words(Vec<Field>, Sought),
    Contains(Field, String),
    KeyFilter(Field, KeyFilter<'f>),
    EntryFilter(EntryFilter<'f>),
    Not(Box<Self>),
}

/// The tests of a query, with the closures last since they may cost most.
pub(super) fn compile<'f>(state: &State, spec: &Spec<'f>) -> Result<Vec<Test<'f>>> {
    spec.flaw.check()?;
    let mut tests = Vec::new();
    for condition in &spec.conditions {
        Compiler { state, collation: spec.collation }.condition(condition, &mut tests)?;
    }
    tests.sort_by_key(|test| matches!(test, Test::KeyFilter(..) | Test::EntryFilter(_)));
    Ok(tests)
}

pub(crate) fn bad_query(cause: impl Into<String>) -> Error {
    Error::BadQuery { cause: cause.into() }
}

struct Compiler<'v> {
    state: &'v State,
    collation: Collation,
}

impl Compiler<'_> {
    /// Null has the key that it has in an array.
    fn key(&self, value: &OwnedValue) -> Result<Vec<u8>> {
        let mut key = Vec::new();
        Ok(if write_key(self.state, value, self.collation, &mut key)? {
            key
        } else {
            vec![key::NULL]
        })
    }

    /// The keys of all that equals one of `operands`.
    fn keys(&self, operands: &[Operand]) -> Result<Vec<Vec<u8>>> {
        let forms = operands.iter().flat_map(Operand::forms);
        let mut keys: Vec<_> = forms.map(|form| self.key(form)).collect::<Result<_>>()?;
        keys.sort();
        keys.dedup();
        Ok(keys)
    }

    /// One span, and another for microseconds if the bounds are times.
    fn range(&self, field: &Field, bounds: [&Bound<Operand>; 2]) -> Result<Vec<Span>> {
        let span = |form: fn(&Operand) -> &OwnedValue| {
            let [low, high] = bounds.map(|bound| match bound {
                Bound::Included(operand) => self.key(form(operand)).map(Bound::Included),
                Bound::Excluded(operand) => self.key(form(operand)).map(Bound::Excluded),
                Bound::Unbounded => Ok(Bound::Unbounded),
            });
            Span::between(low?, high?).map_err(|cause| bad_query(format!("at `{field}`, {cause}")))
        };
        let in_micros = || span(|operand| operand.micros().unwrap_or(operand.value()));
        let is_time = |bound: &Bound<Operand>| matches!(bound, Bound::Included(operand) | Bound::Excluded(operand) if operand.micros().is_some());
        Ok(match field {
            Field::Modified => vec![in_micros()?],
            _ if bounds.into_iter().any(is_time) => vec![in_micros()?, span(Operand::value)?],
            _ => vec![span(Operand::value)?],
        })
    }

    /// Whether `text` has nothing that counts, as a lone soft hyphen when folding. Every string would
    /// contain that.
    fn vanishes(&self, text: &str) -> bool {
        !text.is_empty() && self.collation.apply(text).is_empty()
    }

    fn condition<'f>(&self, condition: &Condition<'f>, tests: &mut Vec<Test<'f>>) -> Result<()> {
        tests.push(match condition {
            Condition::Equal(field, operand) if *operand.value() == OwnedValue::Null => {
                Test::Null(field.clone())
            }
            Condition::Equal(field, operand) => {
                let keys = self.keys(std::slice::from_ref(operand))?;
                Test::Key(field.clone(), keys.into_iter().map(Span::exactly).collect())
            }
            Condition::Range(field, low, high) => {
                Test::Key(field.clone(), self.range(field, [low, high])?)
            }
            Condition::Prefix(field, operand) => match operand.value() {
                OwnedValue::String(text) if self.vanishes(text) => Test::Never,
                value => {
                    let no_prefix = || {
                        bad_query(format!(
                            "at `{field}`, only a string, bytes or an array can be a prefix"
                        ))
                    };
                    Test::Key(
                        field.clone(),
                        vec![Span::starting_with(&self.key(value)?).ok_or_else(no_prefix)?],
                    )
                }
            },
            Condition::HasAny(field, tags) => Test::HasAny(field.clone(), self.keys(tags)?),
            Condition::HasAll(field, tags) => {
                let keys = tags.chunks(1).map(|tag| self.keys(tag));
                Test::HasAll(field.clone(), keys.collect::<Result<_>>()?)
            }
            Condition::HasOnly(field, tags) => Test::HasOnly(field.clone(), self.keys(tags)?),
            Condition::Words { scope, text, is_whole } => match Sought::all_in(text, *is_whole) {
                sought if sought.is_empty() => Test::Never,
                sought => {
                    tests.extend(
                        sought.into_iter().map(|sought| Test::Words(scope.clone(), sought)),
                    );
                    return Ok(());
                }
            },
            Condition::Contains(_, text) if self.vanishes(text) => Test::Never,
            Condition::Contains(field, text) => {
                Test::Contains(field.clone(), self.collation.apply(text).into_owned())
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

impl Test<'_> {
    pub(super) fn uses_times(&self) -> bool {
        match self {
            Self::Null(field)
            | Self::Key(field, _)
            | Self::HasAny(field, _)
            | Self::HasAll(field, _)
            | Self::HasOnly(field, _)
            | Self::KeyFilter(field, _) => *field == Field::Modified,
            Self::Not(test) => test.uses_times(),
            Self::Never | Self::Words(..) | Self::Contains(..) | Self::EntryFilter(_) => false,
        }
    }

    pub(super) fn passes(
        &self,
        entry: Entry<'_>,
        subject: Subject<'_>,
        collation: Collation,
        scratch: &mut Vec<u8>,
    ) -> Result<bool> {
        scratch.clear();
        let mut any_element_is = |field: &Field, keys: &[Vec<u8>], is_among: bool| {
            key::for_each_element(subject.get(field), collation, scratch, |_, key| {
                Ok(keys.binary_search_by(|other| other[..].cmp(key)).is_ok() == is_among)
            })
        };
        Ok(match self {
            Self::Never => false,
            Self::Null(field) => is_null(subject.get(field))?,
            Self::Key(field, spans) => {
                key::write(subject.get(field), collation, scratch)?
                    && spans.iter().any(|span| span.contains(scratch))
            }
            Self::HasAny(field, keys) => any_element_is(field, keys, true)?,
            Self::HasAll(field, tags) => {
                let mut present = foldhash::HashSet::default();
                key::for_each_element(subject.get(field), collation, scratch, |_, key| {
                    present.insert(key.to_vec());
                    Ok(false)
                })?;
                tags.iter().all(|keys| keys.iter().any(|key| present.contains(key)))
            }
            Self::HasOnly(field, keys) => {
                let value = subject.get(field);
                (is_null(value)? || value.as_array().is_some() || value.as_bytes().is_some())
                    && !any_element_is(field, keys, false)?
            }
            Self::Words(scope, sought) => any_string(scope, subject, |text| sought.is_in(text))?,
            Self::Contains(field, wanted) => {
                any_string(std::slice::from_ref(field), subject, |text| {
                    collation.apply(text).contains(wanted)
                })?
            }
            Self::KeyFilter(field, accepts) => {
                !is_null(subject.get(field))? && accepts(subject.get(field))
            }
            Self::EntryFilter(accepts) => accepts(entry),
            Self::Not(test) => !test.passes(entry, subject, collation, scratch)?,
        })
    }
}

fn is_null(value: Value<'_>) -> Result<bool, Fault> {
    if value.is_invalid() {
        Err(Fault::Malformed)
    } else {
        Ok(value.is_null() || value.is_missing())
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
