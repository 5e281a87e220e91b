//! Conditions as predicates on key bytes, and how an entry is put to them.

use std::sync::Arc;

use super::field_reader::ColumnValues;
use super::plan::cost;
use super::referrers::Referrers;
use super::span::Span;
use super::spec::{EntryFilter, KeyFilter};
use super::state::State;
use crate::engine::{Entry, Objects, Soup};
use crate::error::Result;
use crate::heap::{Fault, Field, KnownValues, Path, Repeats, Value};
use crate::index::key;
use crate::index::words::{Sought, for_each_string};
use crate::model::{Id, SoupNumber};
use crate::pages::Row;
use crate::schema::{Collation, Described};

#[derive(Clone)]
pub(super) enum Predicate<'f> {
    /// Some value at the field passes the check.
    At(Field, ValuePredicate<'f>),
    /// For each of these lists of keys, some value at the field has one. Null has the empty key.
    HasAll(Field, Arc<[Vec<Vec<u8>>]>),
    Words(Vec<Field>, Sought),
    /// Some element that the path leads to passes the predicate, whose own paths all start with that one.
    Element(Path, Box<Self>),
    /// The entry has one of these ids, which are sorted. The text says how they were found.
    Among(Arc<[Id]>, Arc<str>),
    ReferredBy(Arc<Referrers<'f>>),
    Filter(EntryFilter<'f>),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

/// A predicate on one value.
#[derive(Clone)]
pub(super) enum ValuePredicate<'f> {
    /// It is null or missing.
    Null,
    /// Its key is in one of the spans, which are in order and apart.
    Within(Arc<[Span]>),
    Array,
    Contains(String),
    Filter(KeyFilter<'f>),
    NoneOf(Vec<Self>),
}

impl Predicate<'_> {
    pub(super) const NEVER: Self = Self::Any(Vec::new());

    fn parts(&self) -> &[Self] {
        match self {
            Self::Element(_, inside) | Self::Not(inside) => std::slice::from_ref(inside),
            Self::All(parts) | Self::Any(parts) => parts,
            _ => &[],
        }
    }

    /// The predicates that all have to pass for it to.
    pub(super) fn conjuncts(&self) -> &[Self] {
        if let Self::All(all) = self { all } else { std::slice::from_ref(self) }
    }

    pub(super) fn calls_a_closure(&self) -> bool {
        match self {
            Self::At(_, check) => check.calls_a_closure(),
            Self::Filter(_) => true,
            _ => self.parts().iter().any(Self::calls_a_closure),
        }
    }

    /// The ids of the entries that pass, in order, if it has them at hand.
    fn listed_ids(&self) -> Option<&[Id]> {
        match self {
            Self::Among(ids, _) => Some(ids),
            Self::ReferredBy(referrers) => referrers.listed_targets(),
            _ => None,
        }
    }

    /// Whether it may read a field that `is_meant`.
    pub(super) fn looks_at(&self, is_meant: &dyn Fn(&Field) -> bool) -> bool {
        match self {
            Self::At(field, _) | Self::HasAll(field, _) => is_meant(field),
            Self::Not(_) | Self::All(_) | Self::Any(_) => {
                self.parts().iter().any(|part| part.looks_at(is_meant))
            }
            _ => true,
        }
    }

    /// What the planner expects it to take for one entry.
    pub(super) fn cost(&self) -> f64 {
        match self {
            // Each step after the first may be through a reference.
            Self::At(Field::Path(path), _) => {
                cost::PREDICATE + cost::READ_BY_ID * path.steps().len().saturating_sub(1) as f64
            }
            Self::Words(..) => 100.0 * cost::PREDICATE,
            Self::ReferredBy(_) => 4.0 * cost::PREDICATE,
            _ => self.parts().iter().map(Self::cost).sum::<f64>().max(cost::PREDICATE),
        }
    }

    /// What it looks at, for `explain`.
    pub(super) fn subject(&self) -> String {
        let joined = |joint| self.parts().iter().map(Self::subject).collect::<Vec<_>>().join(joint);
        match self {
            Self::At(field, _) | Self::HasAll(field, _) => format!("`{field}`"),
            Self::Words(..) => "words".into(),
            Self::Element(path, _) => format!("one element of `{path}`"),
            Self::Among(_, origin) => origin.to_string(),
            Self::ReferredBy(referrers) => format!("references at `{}`", referrers.path),
            Self::Filter(_) => "a closure".into(),
            Self::Not(inside) => inside.subject(),
            Self::All(_) => format!("({})", joined(" and ")),
            Self::Any(_) => format!("({})", joined(" or ")),
        }
    }

    /// Takes its answers about other entries from `state` for good.
    pub(super) fn settle(&self, state: &State) -> Result<()> {
        match self {
            Self::ReferredBy(referrers) => referrers.targets(state).map(drop),
            _ => self.parts().iter().try_for_each(|part| part.settle(state)),
        }
    }
}

impl ValuePredicate<'_> {
    pub(super) fn not_null() -> Self {
        Self::NoneOf(vec![Self::Null])
    }

    pub(super) fn is_not_null(&self) -> bool {
        matches!(self, Self::NoneOf(checks) if matches!(checks[..], [Self::Null]))
    }

    /// Whether a missing value fails it, and it calls no closure.
    pub(super) fn needs_a_value(&self) -> bool {
        matches!(self, Self::Within(_) | Self::Contains(_)) || self.is_not_null()
    }

    fn calls_a_closure(&self) -> bool {
        match self {
            Self::Filter(_) => true,
            Self::NoneOf(checks) => checks.iter().any(Self::calls_a_closure),
            _ => false,
        }
    }
}

/// Where a predicate's paths are taken from.
#[derive(Clone, Copy)]
struct Origin<'v> {
    entry: Entry<'v>,
    /// A value in the entry or beyond it, and how many steps of each path lead there. Unlike an entry's own value, it is
    /// followed if it is a reference.
    inside: Option<(Value<'v>, usize)>,
}

impl<'v> Origin<'v> {
    #[inline]
    fn any_at(
        self,
        field: &Field,
        mut visit: impl FnMut(Value<'v>) -> Result<bool>,
    ) -> Result<bool> {
        match self.inside.zip(field.as_path()) {
            Some(((value, steps), path)) => {
                let detour = &mut self.entry.objects().detour();
                path.walk_on(steps, value, Repeats::Dropped, detour, &mut visit)
            }
            None => self.entry.any_at(field, Repeats::Dropped, visit),
        }
    }
}

/// Puts entries to predicates.
pub(super) struct Evaluator<'s> {
    state: &'s State,
    collation: Collation,
    is_at_far_end: bool,
    scratch: Vec<u8>,
}

impl<'s> Evaluator<'s> {
    pub(super) fn new(state: &'s State, collation: Collation) -> Self {
        Self { state, collation, is_at_far_end: false, scratch: Vec::new() }
    }

    /// For entries that are the targets of references, so that a path goes on through one that is a reference too.
    pub(super) fn at_far_end(self, is_at_far_end: bool) -> Self {
        Self { is_at_far_end, ..self }
    }

    #[inline]
    pub(super) fn passes_all(&mut self, all: &[Predicate<'_>], entry: Entry<'_>) -> Result<bool> {
        let origin = Origin { entry, inside: self.is_at_far_end.then(|| (entry.value(), 0)) };
        self.passes_each(all, true, origin).map_err(|error| error.in_object(entry.reference()))
    }

    /// Keeps the entries that pass. What to do is decided once for them all, and no branch depends on a result.
    pub(super) fn retain<'v>(
        &mut self,
        predicate: &Predicate<'_>,
        objects: &'v Objects,
        soup: Soup,
        rows: &mut Vec<Row<'v>>,
    ) -> Result<()> {
        let (inside, expected) = match predicate {
            Predicate::Not(inside) => (&**inside, false),
            other => (other, true),
        };
        if let Some(ids) = inside.listed_ids()
            && rows.is_sorted_by_key(|row| row.id)
        {
            let first = rows.first().map_or(0, |row| ids.partition_point(|&id| id < row.id));
            let mut rest = &ids[first..];
            rows.retain(|row| {
                rest = from_id(rest, row.id);
                (rest.first() == Some(&row.id)) == expected
            });
            return Ok(());
        }
        let path = match predicate {
            Predicate::At(Field::Path(path), check) if !check.calls_a_closure() => Some(path),
            _ => None,
        };
        let values = ColumnValues::read(path, rows);
        let all = &mut rows[..];
        let mut known = KnownValues::new();
        let mut kept = 0;
        for at in 0..all.len() {
            let row = all[at];
            let value = values.get(at, row, objects);
            let passes = match known.get(value) {
                Some(passes) => passes,
                None => {
                    Row::prefetch_ahead(all, at);
                    known.insert(value, self.passes_row(predicate, objects, soup, &all[at], value)?)
                }
            };
            all[kept] = row;
            kept += usize::from(passes);
        }
        rows.truncate(kept);
        Ok(())
    }

    /// `value` is what the entry itself has at the predicate's path, if that has been looked up.
    #[inline(never)]
    fn passes_row(
        &mut self,
        predicate: &Predicate<'_>,
        objects: &Objects,
        soup: Soup,
        &row: &Row<'_>,
        value: Value<'_>,
    ) -> Result<bool> {
        match predicate {
            Predicate::At(field, check) if !value.is_missing() => self
                .check(check, field, value)
                .map_err(|error| error.in_object(soup.reference(row.id))),
            _ => self.passes_all(std::slice::from_ref(predicate), objects.entry_of(soup, row)),
        }
    }

    /// Whether each of them comes to `expected`.
    #[inline]
    fn passes_each(
        &mut self,
        all: &[Predicate<'_>],
        expected: bool,
        origin: Origin<'_>,
    ) -> Result<bool> {
        for predicate in all {
            if self.passes(predicate, origin)? != expected {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn passes(&mut self, predicate: &Predicate<'_>, origin: Origin<'_>) -> Result<bool> {
        let entry = origin.entry;
        match predicate {
            Predicate::At(field, check) => {
                origin.any_at(field, |value| self.check(check, field, value))
            }
            Predicate::HasAll(field, wanted) => {
                let mut present = foldhash::HashSet::default();
                origin.any_at(field, |value| {
                    present.insert(self.key(field, value)?.to_vec());
                    Ok(false)
                })?;
                Ok(wanted.iter().all(|keys| keys.iter().any(|key| present.contains(key))))
            }
            Predicate::Words(scope, sought) => {
                let mut is_found = false;
                for field in scope {
                    let soup = entry.reference().address.soup;
                    let described = TextField::new(entry.objects(), soup, field)?.described;
                    origin.any_at(field, |value| {
                        let visit = &mut |text| is_found = is_found || sought.is_in(text);
                        for_each_string(value, described, visit)?;
                        Ok(is_found)
                    })?;
                }
                Ok(is_found)
            }
            Predicate::Element(elements, inside) => {
                let (value, steps) = origin.inside.unwrap_or((entry.value(), 0));
                let mut visit = |element| {
                    let origin = Origin { entry, inside: Some((element, elements.steps().len())) };
                    self.passes(inside, origin)
                };
                let detour = &mut entry.objects().detour();
                match origin.inside {
                    Some(_) => elements.walk_on(steps, value, Repeats::Dropped, detour, &mut visit),
                    None => elements.walk(value, Repeats::Dropped, detour, &mut visit),
                }
            }
            Predicate::Among(ids, _) => Ok(ids.binary_search(&entry.id()).is_ok()),
            Predicate::ReferredBy(referrers) => referrers.refer_to(self.state, entry),
            Predicate::Filter(accepts) => Ok(accepts(entry)),
            Predicate::Not(opposite) => Ok(!self.passes(opposite, origin)?),
            Predicate::All(all) => self.passes_each(all, true, origin),
            Predicate::Any(all) => Ok(!self.passes_each(all, false, origin)?),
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
                    is_found = is_found || self.collation.apply(text).contains(wanted.as_str())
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

/// Those of some ids in order that are not below `id`. It is quick if that is near the start.
#[inline]
fn from_id(ids: &[Id], id: Id) -> &[Id] {
    let near = ids.iter().take(4).take_while(|&&own| own < id).count();
    &ids[if near < 4 { near } else { ids.partition_point(|&own| own < id) }..]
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
