//! What one index can do for some predicates: equal keys for its first fields, then ranges for the next.
//!
//! Its nodes count their keys, so how many those are is known exactly.

use super::node::KeyOrder;
use crate::engine::SharedIndex;
use crate::error::Result;
use crate::heap::{Field, Path, Reading};
use crate::index::key::{MISSING, THROUGH_REFERENCE};
use crate::index::words::Sought;
use crate::index::{KeyRange, key, literal_key};
use crate::query::predicate::{Predicate, ValuePredicate};
use crate::query::span::Span;
use crate::query::spec::SortField;
use crate::query::state::State;
use crate::schema::{Collation, IndexPart, Literal, StoredIndex};

/// Of more ranges than this, only this many are counted.
const MAX_COUNTED_RANGES: usize = 16;

#[derive(Clone)]
pub(in crate::query) struct Fit {
    pub(in crate::query) index: SharedIndex,
    /// The keys of its first fields, which the predicates fix.
    pub(in crate::query) prefix: Vec<u8>,
    fixed_parts: usize,
    /// In order, and apart.
    pub(in crate::query) ranges: Vec<KeyRange>,
    /// The predicates that every key in the ranges passes.
    pub(super) used: Vec<usize>,
    /// Whether some entries have values beyond a reference, which the index knows nothing of.
    meets_references: bool,
    pub(super) keys: u64,
}

/// What one predicate allows of one part of an index.
enum Allowed<'p> {
    Null,
    Spans(&'p [Span]),
    Span(Span),
    /// Null, and every value that is in none of these.
    AllBut(&'p [Span]),
}

impl Allowed<'_> {
    fn spans(&self) -> &[Span] {
        match self {
            Self::Null => &[],
            Self::Spans(spans) | Self::AllBut(spans) => spans,
            Self::Span(span) => std::slice::from_ref(span),
        }
    }

    /// The part's one key, if it allows no other.
    fn only_key(&self, part: &IndexPart) -> Option<Vec<u8>> {
        let mut key = match (self, self.spans()) {
            (Self::Null, _) => return Some(vec![MISSING]),
            (Self::AllBut(_), _) => return None,
            (_, [span]) => span.only_key()?.to_vec(),
            _ => return None,
        };
        if part.is_descending {
            key::invert(&mut key);
        }
        Some(key)
    }
}

impl Fit {
    /// Some keys of an index, which decide no predicate.
    pub(super) fn of_ranges(
        state: &State,
        index: &SharedIndex,
        ranges: Vec<KeyRange>,
    ) -> Result<Self> {
        let fit = Self { ranges, ..Self::unfitted(index) };
        Ok(Self { keys: fit.count(state, &fit.ranges)?, ..fit })
    }

    fn unfitted(index: &SharedIndex) -> Self {
        Self {
            index: index.clone(),
            prefix: Vec::new(),
            fixed_parts: 0,
            ranges: Vec::new(),
            used: Vec::new(),
            meets_references: false,
            keys: 0,
        }
    }

    /// Whether it is worth fitting: a predicate or the order is on its first field.
    pub(super) fn may_help(
        index: &StoredIndex,
        predicates: &[Predicate<'_>],
        first_sort: Option<&SortField>,
    ) -> bool {
        let is_words = index.definition.is_words();
        let first = &index.definition.parts()[0].keyed;
        first_sort.is_some_and(|sort| sort.field == *first)
            || predicates.iter().any(|predicate| match predicate {
                Predicate::At(field, _) => is_same_place(field, first),
                Predicate::Not(inside) => {
                    matches!(&**inside, Predicate::At(field, _) if is_same_place(field, first))
                }
                other => is_words && matches!(other, Predicate::Words(..)),
            })
    }

    /// `None` for a partial index that may lack entries which pass.
    pub(super) fn new(
        state: &State,
        index: &SharedIndex,
        predicates: &[Predicate<'_>],
        collation: Collation,
    ) -> Result<Option<Self>> {
        let position_of =
            |only| predicates.iter().position(|own| asks_for(index, only, own, collation));
        let asked = index.definition.only().iter().map(position_of);
        let Some(asked) = asked.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let mut fit = Self::ignoring_condition(state, index, predicates, collation)?;
        if !fit.used.is_empty() || index.definition.has_keys_for_null() {
            fit.used.extend(asked);
        }
        Ok(Some(fit))
    }

    /// For a query whose order is the index as it is, partial or not. It has the entries with a value in its first field.
    pub(in crate::query) fn as_order(
        state: &State,
        index: &SharedIndex,
        predicates: &[Predicate<'_>],
        collation: Collation,
    ) -> Result<Self> {
        let fit = Self::ignoring_condition(state, index, predicates, collation)?;
        if fit.meets_references {
            return Self::of_ranges(state, index, vec![KeyRange::of_values()]);
        }
        let ranges = intersection(&fit.ranges, &[KeyRange::of_values()]);
        Ok(Self { keys: fit.count(state, &ranges)?, ranges, ..fit })
    }

    fn ignoring_condition(
        state: &State,
        index: &SharedIndex,
        predicates: &[Predicate<'_>],
        collation: Collation,
    ) -> Result<Self> {
        let mut fit = Self::unfitted(index);
        let mut ranges = None;
        let mut has_null = false;
        for part in key_parts(index) {
            let allowed = predicates.iter().enumerate().filter_map(|(position, predicate)| {
                Some((position, allowed_by(predicate, index, part, collation)?))
            });
            let start = fit.prefix.len();
            ranges = fit.narrow(state, part, allowed.collect())?;
            has_null |= fit.prefix[start..] == [MISSING];
            if ranges.is_some() {
                break;
            }
        }
        let is_one_entry = ranges.is_none() && index.definition.is_unique() && !has_null;
        fit.ranges = ranges.unwrap_or_else(|| vec![KeyRange::starting_with(&fit.prefix)]);
        fit.meets_references = state.meets_references(index)?;
        fit.keys = if is_one_entry { 1 } else { fit.count(state, &fit.ranges)? };
        fit.keys += fit.count(state, fit.beyond_references().as_slice())?;
        Ok(fit)
    }

    /// Fixes the next part if the predicates allow one key for it. Otherwise gives the final ranges.
    fn narrow(
        &mut self,
        state: &State,
        part: &IndexPart,
        mut choices: Vec<(usize, Allowed<'_>)>,
    ) -> Result<Option<Vec<KeyRange>>> {
        let ranges = |allowed: &Allowed<'_>| {
            let spans = allowed.spans().iter();
            let mut ranges: Vec<_> =
                spans.map(|span| span.in_index(&self.prefix, part.is_descending)).collect();
            if part.is_descending {
                ranges.reverse();
            }
            match allowed {
                Allowed::AllBut(_) => difference(KeyRange::starting_with(&self.prefix), ranges),
                _ => ranges,
            }
        };
        if choices.len() > 1 && (part.has_many_keys() || self.index.definition.is_words()) {
            // Different keys of an entry may pass different predicates, so only one of those can be used.
            let counts = choices.iter().map(|(_, allowed)| self.count(state, &ranges(allowed)));
            let counts: Vec<u64> = counts.collect::<Result<_>>()?;
            let fewest = choices.into_iter().zip(counts).min_by_key(|(_, count)| *count);
            choices = Vec::from_iter(fewest.map(|(choice, _)| choice));
        }
        for (position, allowed) in &choices {
            if let Some(key) = allowed.only_key(part) {
                self.prefix.extend(key);
                self.fixed_parts += 1;
                self.used.push(*position);
                return Ok(None);
            }
        }
        let each = choices.iter().map(|(_, allowed)| ranges(allowed));
        let merged = each.reduce(|all, own| intersection(&all, &own));
        self.used.extend(choices.iter().map(|(position, _)| position));
        Ok(Some(merged.unwrap_or_else(|| vec![KeyRange::starting_with(&self.prefix)])))
    }

    fn count(&self, state: &State, ranges: &[KeyRange]) -> Result<u64> {
        let step = ranges.len().div_ceil(MAX_COUNTED_RANGES).max(1);
        let counts = ranges.iter().step_by(step).map(|range| state.count_keys(&self.index, range));
        Ok(counts.sum::<Result<u64>>()? * step as u64)
    }

    /// The keys of the entries that are candidates whatever the predicates.
    pub(in crate::query) fn beyond_references(&self) -> Option<KeyRange> {
        self.meets_references.then(|| KeyRange::starting_with(&[THROUGH_REFERENCE]))
    }

    /// The predicates that every candidate passes.
    pub(super) fn decided(&self) -> &[usize] {
        if self.meets_references { &[] } else { &self.used }
    }

    /// The parts that the predicates do not fix.
    fn free_parts(&self) -> &[IndexPart] {
        &key_parts(&self.index)[self.fixed_parts..]
    }

    /// Then its entries come in order of id.
    pub(super) fn allows_one_key(&self) -> bool {
        self.free_parts().is_empty()
    }

    /// Whether the ranges have every candidate, and each only once.
    pub(super) fn has_each_once(&self) -> bool {
        let has_one_key =
            |part: &IndexPart| !part.has_many_keys() && !self.index.definition.is_words();
        !self.meets_references && self.free_parts().iter().all(has_one_key)
    }

    /// How a walk of it gives the candidates in the order of one field, and once each, if it does.
    pub(super) fn order_by_first(
        &self,
        state: &State,
        sort: &SortField,
        collation: Collation,
    ) -> Result<Option<KeyOrder>> {
        let Some(part) = self.free_parts().first() else { return Ok(None) };
        let gives_it = self.has_each_once()
            && sort.field == part.keyed
            && self.index.definition.collation() == collation
            && !self.has_unordered(state, part, sort)?;
        let is_mirrored = sort.is_descending != part.is_descending;
        Ok(gives_it.then_some(if is_mirrored { KeyOrder::Mirrored } else { KeyOrder::OfFields }))
    }

    /// Whether that walk also gives the rest of an order. The entries with equal keys come in order of id.
    pub(super) fn breaks_ties_by(
        &self,
        fields: &[SortField],
        order: KeyOrder,
        is_reversed: bool,
    ) -> bool {
        let parts = self.free_parts();
        let is_alike = |(sort, part): (&SortField, &IndexPart)| {
            sort.field == part.keyed && sort.is_descending == part.is_descending
        };
        // A later field has null last in an index, which is right only for a walk along it.
        let has_later_fields =
            order == KeyOrder::OfFields && !is_reversed && fields.iter().zip(parts).all(is_alike);
        fields.len() == parts.len() && (fields.len() == 1 || has_later_fields)
    }

    /// A value that has no order is an error, which only sorting would come upon in every case.
    fn has_unordered(&self, state: &State, part: &IndexPart, sort: &SortField) -> Result<bool> {
        for &byte in sort.unordered() {
            let first = if part.is_descending { !byte } else { byte };
            let keys = KeyRange::starting_with(&[&self.prefix[..], &[first]].concat());
            let may_have = |range: &KeyRange| !range.clone().intersection(keys.clone()).is_empty();
            if self.ranges.iter().any(may_have) && state.has_key_in(&self.index, &keys)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn key_parts(index: &StoredIndex) -> &[IndexPart] {
    let parts = index.definition.parts();
    if index.definition.is_words() { &parts[..1] } else { parts }
}

/// Whether they lead to the same values, however those are read.
fn is_same_place(a: &Field, b: &Field) -> bool {
    a.as_path().zip(b.as_path()).map_or(a == b, |(a, b)| a.has_steps_of(b))
}

/// `None` if the predicate says nothing of the part's keys.
fn allowed_by<'p>(
    predicate: &'p Predicate<'_>,
    index: &StoredIndex,
    part: &IndexPart,
    collation: Collation,
) -> Option<Allowed<'p>> {
    let definition = &index.definition;
    let compares_alike = |field: &Field, spans: &[Span]| {
        let depends_on_collation =
            spans.iter().any(Span::is_of_text) || matches!(field.reading(), Reading::Ranked(_));
        *field == part.keyed && (definition.collation() == collation || !depends_on_collation)
    };
    let all_but = |field: &Field, check: &'p ValuePredicate<'_>| match check {
        _ if definition.is_words() || part.has_many_keys() => None,
        ValuePredicate::Within(spans) if compares_alike(field, spans) => {
            Some(Allowed::AllBut(spans))
        }
        _ => None,
    };
    match predicate {
        Predicate::Words(scope, sought) if definition.is_words() => {
            word_span(definition.parts(), scope, sought).map(Allowed::Span)
        }
        Predicate::At(field, _) if definition.is_words() || !is_same_place(field, &part.keyed) => {
            None
        }
        Predicate::At(_, ValuePredicate::Null) if !part.has_many_keys() => Some(Allowed::Null),
        Predicate::At(_, check) if check.is_not_null() => Some(Allowed::Span(Span::any_value())),
        Predicate::At(field, ValuePredicate::Within(spans)) if compares_alike(field, spans) => {
            Some(Allowed::Spans(spans))
        }
        Predicate::At(field, ValuePredicate::NoneOf(checks)) if let [check] = &checks[..] => {
            all_but(field, check)
        }
        Predicate::Not(inside) if let Predicate::At(field, check) = &**inside => {
            all_but(field, check)
        }
        _ => None,
    }
}

/// What is left of a range without some others, which are in order and apart.
fn difference(whole: KeyRange, holes: Vec<KeyRange>) -> Vec<KeyRange> {
    let mut left = Vec::new();
    let mut low = whole.low;
    for hole in holes.into_iter().filter(|hole| !hole.is_empty()) {
        let after = hole.high.expect("a span has an end");
        left.push(KeyRange { low: std::mem::replace(&mut low, after), high: Some(hole.low) });
    }
    left.push(KeyRange { low, high: whole.high });
    left.retain(|range| !range.is_empty());
    left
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

/// Whether `predicate` passes just the entries that have the value which a partial index asks for.
fn asks_for(
    index: &StoredIndex,
    (path, literal): &(Path, Literal),
    predicate: &Predicate<'_>,
    collation: Collation,
) -> bool {
    let Predicate::At(Field::Path(own), check) = predicate else { return false };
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
                matches!(&spans[..], [span] if span.only_key() == Some(&key))
            }
            _ => false,
        }
}

fn word_span(parts: &[IndexPart], scope: &[Field], sought: &Sought) -> Option<Span> {
    let (Sought::Term(term) | Sought::TermStarting(term)) = sought else { return None };
    let is_indexed = |field: &Field| parts.iter().any(|part| part.field == *field);
    if !scope.iter().all(is_indexed) || !parts.iter().all(|part| scope.contains(&part.field)) {
        return None;
    }
    let mut key = Vec::new();
    key::write_text(term, &mut key);
    match sought {
        Sought::Term(_) => Some(Span::Key(key)),
        _ => Span::starting_with(&key),
    }
}
