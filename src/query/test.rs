//! Conditions as tests on key bytes, and how an entry is put to them.

use std::sync::Arc;

use super::span::Span;
use super::spec::{EntryFilter, KeyFilter};
use crate::engine::{Entry, Objects, Soup};
use crate::error::Result;
use crate::heap::{Column, Fault, Field, Identity, Path, Repeats, Value};
use crate::index::key;
use crate::index::words::{Sought, for_each_string};
use crate::model::{Id, SoupNumber};
use crate::pages::Row;
use crate::schema::{Collation, Described};

pub(super) enum Predicate<'f> {
    /// Some value at the field passes the check.
    At(Field, ValuePredicate<'f>),
    /// For each of these lists of keys, some value at the field has one. Null has the empty key.
    HasAll(Field, Vec<Vec<Vec<u8>>>),
    Words(Vec<Field>, Sought),
    /// The entry has one of these ids, which are sorted. The text says how they were found.
    Among(Arc<[Id]>, String),
    Filter(EntryFilter<'f>),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

/// A test of one value.
pub(super) enum ValuePredicate<'f> {
    /// It is null or missing.
    Null,
    /// Its key is in one of the spans, which are in order and apart.
    Within(Vec<Span>),
    Array,
    Contains(String),
    Filter(KeyFilter<'f>),
    NoneOf(Vec<Self>),
}

impl Predicate<'_> {
    pub(super) const NEVER: Self = Self::Any(Vec::new());

    /// Whether it calls a closure, which may cost most.
    pub(super) fn is_filter(&self) -> bool {
        match self {
            Self::At(_, check) => check.calls_a_closure(),
            Self::Filter(_) => true,
            Self::Not(test) => test.is_filter(),
            Self::All(tests) | Self::Any(tests) => tests.iter().any(Self::is_filter),
            _ => false,
        }
    }
}

impl ValuePredicate<'_> {
    fn calls_a_closure(&self) -> bool {
        match self {
            Self::Filter(_) => true,
            Self::NoneOf(checks) => checks.iter().any(Self::calls_a_closure),
            _ => false,
        }
    }
}

/// What one check has said of some values. A heap has equal strings once, so most repeats have one word.
struct KnownResults<'v>([Option<(Identity<'v>, bool)>; VERDICTS]);

const VERDICTS: usize = 32;

impl<'v> KnownResults<'v> {
    fn new() -> Self {
        Self([None; VERDICTS])
    }

    #[inline]
    fn get(&self, value: Value<'v>) -> Option<bool> {
        let identity = value.identity();
        self.0[identity.place_among(VERDICTS)]
            .filter(|(known, _)| *known == identity)
            .map(|(_, passes)| passes)
    }

    /// A missing value may lie beyond a reference, so its verdict holds for no other.
    #[inline]
    fn insert(&mut self, value: Value<'v>, passes: bool) -> bool {
        if value.has_identity() {
            self.0[value.identity().place_among(VERDICTS)] = Some((value.identity(), passes));
        }
        passes
    }
}

/// Puts entries to tests.
pub(super) struct Evaluator {
    collation: Collation,
    scratch: Vec<u8>,
}

impl Evaluator {
    pub(super) fn new(collation: Collation) -> Self {
        Self { collation, scratch: Vec::new() }
    }

    #[inline]
    pub(super) fn passes_all(&mut self, tests: &[Predicate<'_>], entry: Entry<'_>) -> Result<bool> {
        for test in tests {
            if !self.passes(test, entry).map_err(|error| error.in_object(entry.reference()))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Keeps the entries that pass.
    pub(super) fn retain<'v>(
        &mut self,
        test: &Predicate<'_>,
        objects: &'v Objects,
        soup: Soup,
        rows: &mut Vec<Row<'v>>,
    ) -> Result<()> {
        let mut column = match test {
            Predicate::At(Field::Path(path), check) if !check.calls_a_closure() => {
                Some(Column::new(path))
            }
            _ => None,
        };
        let all = &mut rows[..];
        let mut verdicts = KnownResults::new();
        let mut kept = 0;
        for at in 0..all.len() {
            Row::prefetch_ahead(all, at);
            let row = all[at];
            let value = match &mut column {
                Some(column) => column.get(objects.value_of(row)),
                None => Value::MISSING,
            };
            let passes = match verdicts.get(value) {
                Some(known) => known,
                None => verdicts.insert(value, self.passes_row(test, objects, soup, &all[at])?),
            };
            all[kept] = row;
            kept += usize::from(passes);
        }
        rows.truncate(kept);
        Ok(())
    }

    #[inline(never)]
    fn passes_row(
        &mut self,
        test: &Predicate<'_>,
        objects: &Objects,
        soup: Soup,
        &row: &Row<'_>,
    ) -> Result<bool> {
        self.passes_all(std::slice::from_ref(test), objects.entry_of(soup, row))
    }

    fn passes(&mut self, test: &Predicate<'_>, entry: Entry<'_>) -> Result<bool> {
        match test {
            Predicate::At(field, check) => {
                entry.any_at(field, Repeats::Dropped, |value| self.check(check, field, value))
            }
            Predicate::HasAll(field, wanted) => {
                let mut present = foldhash::HashSet::default();
                entry.any_at(field, Repeats::Dropped, |value| {
                    present.insert(self.key(field, value)?.to_vec());
                    Ok(false)
                })?;
                Ok(wanted.iter().all(|keys| keys.iter().any(|key| present.contains(key))))
            }
            Predicate::Words(scope, sought) => {
                let mut is_found = false;
                for field in scope {
                    let visit = &mut |text| is_found = is_found || sought.is_in(text);
                    TextField::new(entry.objects(), entry.reference().address.soup, field)?
                        .for_each_string(entry, visit)?;
                }
                Ok(is_found)
            }
            Predicate::Among(ids, _) => Ok(ids.binary_search(&entry.id()).is_ok()),
            Predicate::Filter(accepts) => Ok(accepts(entry)),
            Predicate::Not(test) => Ok(!self.passes(test, entry)?),
            Predicate::All(tests) | Predicate::Any(tests) => {
                let decisive = matches!(test, Predicate::Any(_));
                for test in tests {
                    if self.passes(test, entry)? == decisive {
                        return Ok(decisive);
                    }
                }
                Ok(!decisive)
            }
        }
    }

    /// It is empty for null.
    #[inline]
    fn key(&mut self, field: &Field, value: Value<'_>) -> Result<&[u8]> {
        self.scratch.clear();
        key::write_as(value, field.reading(), self.collation, &mut self.scratch)?;
        Ok(&self.scratch)
    }

    #[inline]
    fn check(
        &mut self,
        check: &ValuePredicate<'_>,
        field: &Field,
        value: Value<'_>,
    ) -> Result<bool> {
        Ok(match check {
            ValuePredicate::Null => is_null(value)?,
            ValuePredicate::Within(spans) => Span::any_contains(spans, self.key(field, value)?),
            ValuePredicate::Array => value.as_array().is_some() || value.as_bytes().is_some(),
            ValuePredicate::Contains(wanted) => {
                let mut is_found = false;
                for_each_string(value, None, &mut |text| {
                    is_found = is_found || self.collation.apply(text).contains(wanted)
                })?;
                is_found
            }
            ValuePredicate::Filter(accepts) => !is_null(value)? && accepts(value),
            ValuePredicate::NoneOf(checks) => !checks.iter().try_fold(false, |passes, check| {
                Ok::<_, crate::error::Error>(passes || self.check(check, field, value)?)
            })?,
        })
    }
}

#[inline]
pub(super) fn is_null(value: Value<'_>) -> Result<bool, Fault> {
    if value.is_invalid() {
        Err(Fault::Malformed)
    } else {
        Ok(value.is_null() || value.is_missing())
    }
}

/// A field whose words are looked at.
pub(super) struct TextField<'t> {
    path: Option<&'t Path>,
    described: Option<Described<'t>>,
}

impl<'t> TextField<'t> {
    pub(super) fn new(objects: &'t Objects, soup: SoupNumber, field: &'t Field) -> Result<Self> {
        let path = field.as_path();
        Ok(Self {
            path,
            described: path.map(|path| objects.described(soup, path)).transpose()?.flatten(),
        })
    }

    /// Shows `visit` each string at or below it, but for the names of variants.
    pub(super) fn for_each_string<'v>(
        &self,
        entry: Entry<'v>,
        visit: &mut dyn FnMut(&'v str),
    ) -> Result<()> {
        let visit = |value| Ok(for_each_string(value, self.described, visit).map(|()| false)?);
        self.path.map(|path| entry.walk(path, Repeats::Kept, visit)).transpose().map(drop)
    }
}
