//! What one index can do for some tests: equal keys for its first fields, then ranges for the next.
//!
//! Its nodes count their keys, so how many those are is known exactly.

use super::span::Span;
use super::spec::{Order, SortField};
use super::state::State;
use super::test::{Predicate, ValuePredicate};
use crate::error::Result;
use crate::heap::{Field, Path, Reading};
use crate::index::key::THROUGH_REFERENCE;
use crate::index::words::Sought;
use crate::index::{KeyRange, key, literal_key};
use crate::model::{Id, sort_ids};
use crate::pages::Direction;
use crate::schema::{Collation, IndexPart, Literal, StoredIndex};

#[derive(Clone)]
pub(super) struct Fit {
    pub(super) index: StoredIndex,
    /// The keys of its first fields, which the tests fix.
    pub(super) prefix: Vec<u8>,
    pub(super) fixed_parts: usize,
    /// In order, and apart.
    pub(super) ranges: Vec<KeyRange>,
    /// The tests that every key in the ranges passes.
    pub(super) used: Vec<usize>,
    /// Whether the tests allow entries that have no key for the first free part.
    pub(super) is_open_ended: bool,
    /// Whether some entries have values beyond a reference, which the index knows nothing of.
    pub(super) meets_references: bool,
    pub(super) keys: u64,
}

/// One test, as the spans of a part's keys that pass it.
type Choice = (usize, Vec<Span>);

impl Fit {
    /// All of an index, which decides no test.
    pub(super) fn whole(state: &State, index: &StoredIndex) -> Result<Self> {
        let mut fit = Self::unfitted(index);
        fit.ranges = vec![KeyRange::starting_with(&[])];
        Ok(Self { keys: fit.count(state, &fit.ranges)?, ..fit })
    }

    fn unfitted(index: &StoredIndex) -> Self {
        Self {
            index: index.clone(),
            prefix: Default::default(),
            fixed_parts: 0,
            ranges: Default::default(),
            used: Default::default(),
            is_open_ended: true,
            meets_references: false,
            keys: 0,
        }
    }

    /// Whether it is worth fitting: a test or the order is on its first field.
    pub(super) fn may_help(
        index: &StoredIndex,
        tests: &[Predicate<'_>],
        first_sort: Option<&SortField>,
    ) -> bool {
        let is_words = index.definition.is_words();
        let first = &index.definition.parts()[0].keyed;
        first_sort.is_some_and(|sort| sort.field == *first)
            || tests.iter().any(|test| match test {
                Predicate::At(field, ValuePredicate::Within(_)) => field == first,
                other => is_words && matches!(other, Predicate::Words(..)),
            })
    }

    /// `None` for a partial index that may lack entries which pass.
    pub(super) fn new(
        state: &State,
        index: &StoredIndex,
        tests: &[Predicate<'_>],
        collation: Collation,
    ) -> Result<Option<Self>> {
        let asked = index
            .definition
            .only()
            .iter()
            .map(|only| tests.iter().position(|test| asks_for(index, only, test, collation)));
        let Some(asked) = asked.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let mut fit = Self::ignoring_condition(state, index, tests, collation)?;
        // Entries that have no key are read from the soup, and there nothing is known of them.
        fit.used.extend(if fit.used.is_empty() { Vec::new() } else { asked });
        Ok(Some(fit))
    }

    /// For a walk of the index as it is, partial or not.
    pub(super) fn ignoring_condition(
        state: &State,
        index: &StoredIndex,
        tests: &[Predicate<'_>],
        collation: Collation,
    ) -> Result<Self> {
        let definition = &index.definition;
        let mut fit = Self::unfitted(index);
        let mut ranges = None;
        let parts =
            if definition.is_words() { &definition.parts()[..1] } else { definition.parts() };
        for part in parts {
            let choices = tests.iter().enumerate().filter_map(|(position, test)| {
                let spans = match test {
                    Predicate::Words(scope, sought) if definition.is_words() => {
                        word_span(definition.parts(), scope, sought)?
                    }
                    Predicate::At(field, ValuePredicate::Within(spans))
                        if !definition.is_words() && *field == part.keyed =>
                    {
                        let agrees = definition.collation() == collation
                            || !(spans.iter().any(|span| span.is_of_text)
                                || matches!(field.reading(), Reading::Ranked(_)));
                        agrees.then(|| spans.clone())?
                    }
                    _ => return None,
                };
                Some((position, spans))
            });
            ranges = fit.narrow(state, part, choices.collect())?;
            if ranges.is_some() {
                break;
            }
        }
        fit.ranges = ranges.unwrap_or_else(|| vec![KeyRange::starting_with(&fit.prefix)]);
        fit.meets_references = state.meets_references(index)?;
        fit.keys = fit.count(state, &fit.ranges)?
            + fit.count(state, fit.beyond_references().as_slice())?;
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
            let mut ranges: Vec<_> =
                spans.iter().map(|span| span.in_index(&self.prefix, part.is_descending)).collect();
            ranges.sort_by(|a, b| a.low.cmp(&b.low));
            ranges
        };
        let only_key =
            |spans: &[Span]| if let [span] = spans { span.only_key.clone() } else { None };
        if choices.len() > 1 && (part.has_many_keys() || self.index.definition.is_words()) {
            // Different keys of an entry may pass different tests, so only one test can be used.
            let counts: Vec<_> = choices
                .iter()
                .map(|(_, spans)| self.count(state, &ranges(spans)))
                .collect::<Result<_>>()?;
            choices = Vec::from_iter(
                choices
                    .into_iter()
                    .zip(counts)
                    .min_by_key(|(_, count)| *count)
                    .map(|(choice, _)| choice),
            );
        }
        if let Some((position, mut key)) =
            choices.iter().find_map(|(position, spans)| Some((*position, only_key(spans)?)))
        {
            if part.is_descending {
                key::invert(&mut key);
            }
            self.prefix.extend(key);
            self.fixed_parts += 1;
            self.used.push(position);
            return Ok(None);
        }
        let all = vec![KeyRange::starting_with(&self.prefix)];
        let narrowed =
            choices.iter().fold(all, |all, (_, spans)| intersection(&all, &ranges(spans)));
        self.is_open_ended = choices.is_empty();
        self.used.extend(choices.iter().map(|(position, _)| position));
        Ok(Some(narrowed))
    }

    fn count(&self, state: &State, ranges: &[KeyRange]) -> Result<u64> {
        ranges.iter().map(|range| state.estimate(&self.index, range)).sum()
    }

    fn beyond_references(&self) -> Option<KeyRange> {
        self.meets_references.then(|| KeyRange::starting_with(&[THROUGH_REFERENCE]))
    }

    /// The tests that every candidate passes.
    pub(super) fn decided(&self) -> &[usize] {
        if self.meets_references { &[] } else { &self.used }
    }

    /// The candidates, in order.
    pub(super) fn ids(&self, state: &State) -> Result<Vec<Id>> {
        let mut ids = Vec::with_capacity(self.keys as usize);
        for range in self.ranges.iter().cloned().chain(self.beyond_references()) {
            state.add_ids(&self.index, range, &mut ids)?;
        }
        sort_ids(&mut ids);
        Ok(ids)
    }

    /// The parts that the tests do not fix.
    fn free_parts(&self) -> &[IndexPart] {
        let definition = &self.index.definition;
        &definition.parts()
            [self.fixed_parts..if definition.is_words() { 1 } else { definition.parts().len() }]
    }

    /// Whether the ranges have every candidate, and each only once.
    pub(super) fn has_each_once(&self) -> bool {
        !self.meets_references
            && self
                .free_parts()
                .iter()
                .all(|part| !part.has_many_keys() && !self.index.definition.is_words())
    }

    /// Whether its keys go the other way than the order does. Entries with equal keys still go by id.
    pub(super) fn is_mirrored(&self, order: &Order) -> bool {
        matches!((order, self.free_parts()), (Order::Fields(fields), [part]) if fields[0].is_descending != part.is_descending)
    }

    /// Whether a walk of it gives the candidates in this order, and once each.
    pub(super) fn has_order(
        &self,
        state: &State,
        order: &Order,
        collation: Collation,
    ) -> Result<bool> {
        Ok(self.has_each_once()
            && match (order, self.free_parts()) {
                (Order::Index(_), _) | (Order::Id, []) => true,
                // Equal keys come in order of id, which a further part would upset.
                (Order::Fields(fields), [part]) if matches!(&fields[..], [sort] if sort.field == part.keyed) => {
                    self.index.definition.collation() == collation
                        && !self.has_unordered(state, part, &fields[0])?
                }
                _ => false,
            })
    }

    /// A value that has no order is an error, which only sorting would come upon in every case.
    fn has_unordered(&self, state: &State, part: &IndexPart, sort: &SortField) -> Result<bool> {
        for &byte in sort.unordered() {
            let keys = KeyRange::starting_with(
                &[&self.prefix[..], &[if part.is_descending { !byte } else { byte }]].concat(),
            );
            let may_have = |range: &KeyRange| !range.clone().intersection(keys.clone()).is_empty();
            if self.ranges.iter().any(may_have)
                && state.scan(&self.index, keys, Direction::Forward)?.next_key()?.is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Of two lists that are each in order and apart.
fn intersection(mut a: &[KeyRange], mut b: &[KeyRange]) -> Vec<KeyRange> {
    let mut both = Vec::new();
    while let ([first, a_rest @ ..], [second, b_rest @ ..]) = (a, b) {
        let shared = first.clone().intersection(second.clone());
        (a, b) = if shared.high == first.high { (a_rest, b) } else { (a, b_rest) };
        if !shared.is_empty() {
            both.push(shared);
        }
    }
    both
}

/// Whether `test` passes just the entries that have the value which a partial index asks for.
fn asks_for(
    index: &StoredIndex,
    (path, literal): &(Path, Literal),
    test: &Predicate<'_>,
    collation: Collation,
) -> bool {
    let Predicate::At(Field::Path(own), check) = test else { return false };
    let key = match (literal, own.reading()) {
        (Literal::Text(_), _) if collation != Collation::Exact => return false,
        // Only a description rules out an integer that equals the rank.
        (Literal::Text(text), reading @ Reading::Ranked(_)) if index.description.is_some() => {
            let mut key = Vec::new();
            key::write_text_as(text, reading, collation, &mut key);
            key
        }
        (_, Reading::Plain) | (Literal::Null, _) => literal_key(literal),
        _ => return false,
    };
    own.has_steps_of(path)
        && match check {
            ValuePredicate::Null => key.is_empty(),
            ValuePredicate::Within(spans) => {
                matches!(&spans[..], [span] if span.only_key == Some(key))
            }
            _ => false,
        }
}

fn word_span(parts: &[IndexPart], scope: &[Field], sought: &Sought) -> Option<Vec<Span>> {
    let (Sought::Term(term) | Sought::TermStarting(term)) = sought else { return None };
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
