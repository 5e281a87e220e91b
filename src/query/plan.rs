//! Choosing where a query's candidates come from.
//!
//! Each index is fitted to the tests: equal keys for its first fields, then a range for the next.
//! Its nodes count their keys, so the narrowest fit is known exactly. One that also gives the
//! order wins unless it is much wider.

use std::fmt;

use super::compile::{Test, bad_query, compile};
use super::span::Span;
use super::spec::{Order, Spec};
use super::state::State;
use crate::engine::Soup;
use crate::error::Result;
use crate::heap::Field;
use crate::index::words::Sought;
use crate::index::{KeyRange, key};
use crate::pages::Direction;
use crate::schema::{Collation, IndexPart, StoredIndex};

/// How many times wider than the narrowest an index may be, if it saves the sorting.
const ORDER_IS_WORTH: u64 = 8;

/// How a query would be answered. It prints as a line such as `index "age", then sort`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The index that is used, or `None` if the whole soup is read.
    pub index: Option<String>,
    /// About how many keys or entries that reaches.
    pub candidates: u64,
    /// Whether each candidate is read and tested.
    pub filters: bool,
    /// Whether all the results are read and sorted before the first is given.
    pub sorts: bool,
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.index {
            Some(name) => write!(f, "index {name:?} ({} keys)", self.candidates)?,
            None => write!(f, "scan ({} entries)", self.candidates)?,
        }
        f.write_str(if self.filters { ", then filter" } else { "" })?;
        f.write_str(if self.sorts { ", then sort" } else { "" })
    }
}

/// What an index can do for a query.
#[derive(Clone)]
pub(super) struct Fit {
    pub(super) index: StoredIndex,
    /// The keys of its first fields, which the query fixes.
    pub(super) prefix: Vec<u8>,
    pub(super) fixed_parts: usize,
    pub(super) ranges: Vec<KeyRange>,
    /// The tests that every key in the ranges passes.
    covered: Vec<usize>,
    keys: u64,
    /// Whether its keys come in the query's order, and one for each entry.
    gives_order: bool,
}

pub(super) struct Plan<'f> {
    pub(super) soup: Soup,
    /// Those that the index does not decide come first.
    pub(super) tests: Vec<Test<'f>>,
    pub(super) open_tests: usize,
    pub(super) collation: Collation,
    pub(super) order: Order,
    pub(super) is_reversed: bool,
    pub(super) uses_times: bool,
    pub(super) fit: Option<Fit>,
    /// Whether the candidates come in the query's order, and once each.
    pub(super) is_in_order: bool,
}

impl<'f> Plan<'f> {
    pub(super) fn new(state: &State, spec: &Spec<'f>) -> Result<Self> {
        let (soup, tests) = (state.current(spec.soup)?, compile(state, spec)?);
        let fit_of = |index: &StoredIndex| Fit::new(state, index, &tests, spec);
        let fit = if let Order::Index(name) = &spec.order {
            Some(fit_of(state.stored_index(soup, name)?)?)
        } else {
            let usable =
                state.catalog().indexes(soup.number()).iter().filter(|index| !index.is_stale);
            let fits: Vec<_> = usable.map(fit_of).collect::<Result<_>>()?;
            let cost = |fit: &Fit| fit.keys * if fit.gives_order { 1 } else { ORDER_IS_WORTH };
            let helps =
                |fit: &Fit| !fit.covered.is_empty() || (spec.order != Order::Id && fit.gives_order);
            fits.into_iter()
                .filter(helps)
                .min_by_key(|fit| (cost(fit), std::cmp::Reverse(fit.covered.len())))
        };

        let is_covered =
            |position: &usize| fit.as_ref().is_some_and(|fit| fit.covered.contains(position));
        let mut tests: Vec<_> = tests.into_iter().enumerate().collect();
        tests.sort_by_key(|(position, _)| is_covered(position));
        let uses_times = tests.iter().any(|(_, test)| test.uses_times())
            || matches!(&spec.order, Order::Fields(fields) if fields.contains(&Field::Modified))
            || (matches!(spec.order, Order::Index(_))
                && fit.as_ref().is_some_and(|fit| fit.index.definition.uses_times()));
        if uses_times && !state.catalog().keeps_times(soup.number()) {
            return Err(bad_query(format!("the soup {:?} keeps no times", soup.name())));
        }
        Ok(Self {
            soup,
            open_tests: tests.iter().filter(|(position, _)| !is_covered(position)).count(),
            tests: tests.into_iter().map(|(_, test)| test).collect(),
            collation: spec.collation,
            order: spec.order.clone(),
            is_reversed: spec.is_reversed,
            uses_times,
            is_in_order: fit.as_ref().map_or(spec.order == Order::Id, |fit| fit.gives_order),
            fit,
        })
    }
}

pub(crate) fn explain(state: &State, spec: &Spec<'_>) -> Result<Explanation> {
    let Plan { soup, fit, open_tests, is_in_order, order, .. } = Plan::new(state, spec)?;
    Ok(Explanation {
        candidates: fit.as_ref().map_or_else(|| state.entry_count(soup.number()), |fit| fit.keys),
        index: fit.map(|fit| fit.index.name),
        filters: open_tests > 0,
        sorts: !is_in_order && order != Order::Id,
    })
}

/// One test, as the spans of a part's keys that pass it.
type Choice = (usize, Vec<Span>);

impl Fit {
    fn new(
        state: &State,
        index: &StoredIndex,
        tests: &[Test<'_>],
        spec: &Spec<'_>,
    ) -> Result<Self> {
        let definition = &index.definition;
        let mut fit = Self {
            index: index.clone(),
            prefix: Vec::new(),
            fixed_parts: 0,
            ranges: Vec::new(),
            covered: Vec::new(),
            keys: 0,
            gives_order: false,
        };
        let parts =
            if definition.is_words() { &definition.parts()[..1] } else { definition.parts() };
        let mut ranges = None;
        for part in parts {
            let choices = tests.iter().enumerate().filter_map(|(position, test)| {
                let spans = if definition.is_words() {
                    word_span(definition.parts(), test)
                } else {
                    spans(part, test)
                }?;
                let agrees = definition.is_words()
                    || definition.collation() == spec.collation
                    || !spans.iter().any(|span| span.is_of_text);
                agrees.then_some((position, spans))
            });
            ranges = fit.narrow(state, part, choices.collect())?;
            if ranges.is_some() {
                break;
            }
        }
        fit.ranges = ranges.unwrap_or_else(|| vec![KeyRange::starting_with(&fit.prefix)]);
        fit.keys = fit.count(state, &fit.ranges)?;
        fit.gives_order = fit.has_no_repeats() && fit.has_order(state, spec)?;
        Ok(fit)
    }

    /// Fixes the next part if the tests allow one key for it. Otherwise gives the final ranges.
    fn narrow(
        &mut self,
        state: &State,
        part: &IndexPart,
        mut choices: Vec<Choice>,
    ) -> Result<Option<Vec<KeyRange>>> {
        let ranges = |spans: &[Span]| {
            spans
                .iter()
                .map(|span| span.in_index(&self.prefix, part.is_descending))
                .collect::<Vec<_>>()
        };
        let only_key =
            |spans: &[Span]| if let [span] = spans { span.only_key.clone() } else { None };
        if self.index.definition.has_many_keys()
            && (part.is_each || self.index.definition.is_words())
        {
            // Different keys of an entry may pass different tests, so only one test can be used.
            let counts: Vec<_> = choices
                .iter()
                .map(|(_, spans)| self.count(state, &ranges(spans)))
                .collect::<Result<_>>()?;
            choices = choices
                .into_iter()
                .zip(counts)
                .min_by_key(|(_, count)| *count)
                .map(|(choice, _)| choice)
                .into_iter()
                .collect();
        }
        if let Some((position, mut key)) =
            choices.iter().find_map(|(position, spans)| Some((*position, only_key(spans)?)))
        {
            if part.is_descending {
                key::invert(&mut key);
            }
            self.prefix.extend(key);
            self.fixed_parts += 1;
            self.covered.push(position);
            return Ok(None);
        }
        let all = vec![KeyRange::starting_with(&self.prefix)];
        let mut narrowed = choices.iter().fold(all, |all, (_, spans)| {
            let within = |range: KeyRange| {
                all.iter().map(move |other| range.clone().intersection(other.clone()))
            };
            ranges(spans).into_iter().flat_map(within).filter(|range| !range.is_empty()).collect()
        });
        narrowed.sort_by(|a, b| a.low.cmp(&b.low));
        self.covered.extend(choices.iter().map(|(position, _)| position));
        Ok(Some(narrowed))
    }

    fn count(&self, state: &State, ranges: &[KeyRange]) -> Result<u64> {
        ranges.iter().map(|range| range.stored_count(state, self.index.number)).sum()
    }

    /// The parts that the query does not fix.
    fn free_parts(&self) -> &[IndexPart] {
        let definition = &self.index.definition;
        &definition.parts()
            [self.fixed_parts..if definition.is_words() { 1 } else { definition.parts().len() }]
    }

    /// Whether an entry has at most one key in the ranges.
    pub(super) fn has_no_repeats(&self) -> bool {
        self.free_parts().iter().all(|part| !part.is_each && !self.index.definition.is_words())
    }

    /// Whether the query allows entries that have no key for the first free part.
    pub(super) fn is_open_ended(&self) -> bool {
        self.covered.len() == self.fixed_parts
    }

    fn has_order(&self, state: &State, spec: &Spec<'_>) -> Result<bool> {
        Ok(match (&spec.order, self.free_parts()) {
            (Order::Index(_), _) | (Order::Id, []) => true,
            // Equal keys come in order of id, which a descending part or a further one would upset.
            (Order::Fields(fields), [part]) if *fields == [part.field.clone()] => {
                !part.is_descending
                    && self.index.definition.collation() == spec.collation
                    && !self.has_records(state)?
            }
            _ => false,
        })
    }

    /// Ordering by a struct is an error, which only sorting would come upon in every case.
    fn has_records(&self, state: &State) -> Result<bool> {
        let records = KeyRange::starting_with(&[&self.prefix[..], &[key::RECORD]].concat());
        let may_have = |range: &KeyRange| !range.clone().intersection(records.clone()).is_empty();
        Ok(self.ranges.iter().any(may_have)
            && state.scan(&self.index, records, Direction::Forward)?.next_key()?.is_some())
    }
}

/// The spans of `part`'s keys that pass `test`, if that is all that the test asks.
fn spans(part: &IndexPart, test: &Test<'_>) -> Option<Vec<Span>> {
    match test {
        Test::Key(field, spans) if *field == part.field && !part.is_each => Some(spans.clone()),
        Test::HasAny(field, tags) if *field == part.field && part.is_each => tags
            .iter()
            .map(|tag| (*tag != [key::NULL]).then(|| Span::exactly(tag.clone())))
            .collect(),
        _ => None,
    }
}

fn word_span(parts: &[IndexPart], test: &Test<'_>) -> Option<Vec<Span>> {
    let Test::Words(scope, sought @ (Sought::Term(term) | Sought::TermStarting(term))) = test
    else {
        return None;
    };
    let is_indexed = |field: &Field| parts.iter().any(|part| part.field == *field);
    if !scope.iter().all(is_indexed) || !parts.iter().all(|part| scope.contains(&part.field)) {
        return None;
    }
    let mut key = Vec::new();
    key::write_text(term, &mut key);
    Some(vec![match sought {
        Sought::Term(_) => Span::exactly(key),
        _ => Span::starting_with(&key)?,
    }])
}
