//! A compiled query: which entries are its results and where each sorts, with no word on how to find them.

use std::sync::Arc;

use super::compile::{Compiler, bad_query};
use super::plan::{Fit, few_candidates};
use super::position::Spot;
use super::predicate::{Evaluator, Predicate};
use super::search::Ranking;
use super::spec::{Order, SortField, Spec};
use super::state::State;
use crate::engine::{Entry, Soup};
use crate::error::Result;
use crate::heap::{Path, Value};
use crate::index::KeyList;
use crate::index::key::{self, MISSING};
use crate::schema::Collation;

pub(super) struct Logical<'f> {
    pub(super) soup: Soup,
    /// A result passes them all. Those that call a closure are last.
    pub(super) predicates: Vec<Predicate<'f>>,
    pub(super) collation: Collation,
    pub(super) order: Order,
    /// Whether a field of the order after the first can have a value with no order. That is an error, so then every
    /// result has to be looked at.
    pub(super) may_refuse_later_field: bool,
    pub(super) is_reversed: bool,
    /// The index that is the order, if one is. An entry with no key in it is no result.
    pub(super) ordering_index: Option<Fit>,
    pub(super) ranking: Option<Arc<Ranking>>,
    pub(super) budget_bytes: usize,
}

impl<'f> Logical<'f> {
    pub(super) fn new(state: &State, spec: &Spec<'f>) -> Result<Arc<Self>> {
        let compiler = Compiler::new(state, spec)?;
        let soup = compiler.soup();
        let mut predicates = compiler.predicates(&spec.clauses)?;
        let mut ranking = None;
        if let Some(search) = &spec.search {
            let wanted = few_candidates(state, soup, spec.collation, &predicates)?;
            let found = Ranking::new(state, &compiler, search, wanted)?;
            predicates.insert(0, found.predicate());
            ranking = Some(Arc::new(found));
        }
        let mut order = spec.order.clone();
        let mut may_refuse_later_field = false;
        let mut ordering_index = None;
        match &mut order {
            Order::Fields(fields) => {
                for (position, sort) in fields.iter_mut().enumerate() {
                    let (compiled, always_has_order) = compiler.sort_field(sort)?;
                    *sort = compiled;
                    may_refuse_later_field |= position > 0 && !always_has_order;
                }
            }
            Order::Index(name) => {
                let index =
                    &state.catalog().shared_index(soup.number(), state.stored_index(soup, name)?);
                ordering_index = Some(Fit::as_order(state, index, &predicates, spec.collation)?);
            }
            Order::Nearest(nearest) => {
                if nearest.field.as_path().is_none_or(Path::has_each) {
                    return Err(bad_query(format!(
                        "at `{}` there is not one vector",
                        nearest.field
                    )));
                }
                compiler.field(&nearest.field, [])?;
                let no_vector =
                    |_| bad_query(format!("at `{}` there is no array of numbers", nearest.field));
                compiler.field(&nearest.field.each(), []).map_err(no_vector)?;
            }
            Order::Id | Order::Relevance => {}
        }
        Ok(Arc::new(Self {
            soup,
            predicates,
            collation: spec.collation,
            order,
            may_refuse_later_field,
            is_reversed: spec.is_reversed,
            ordering_index,
            ranking,
            budget_bytes: spec.budget_bytes,
        }))
    }

    /// Has each predicate that depends on other entries take its answers from `state` for good.
    pub(super) fn settle(&self, state: &State) -> Result<()> {
        self.predicates.iter().try_for_each(|predicate| predicate.settle(state))
    }

    pub(super) fn passes(&self, state: &State, entry: Entry<'_>) -> Result<bool> {
        Evaluator::new(state, self.collation).passes_all(&self.predicates, entry)
    }

    /// Where an entry sorts. `None` if it is no result.
    pub(super) fn spot_if_result(&self, state: &State, entry: Entry<'_>) -> Result<Option<Spot>> {
        if self.passes(state, entry)? { self.spot_of(entry) } else { Ok(None) }
    }

    /// Where an entry sorts. `None` if the order is an index which it is not in.
    pub(super) fn spot_of(&self, entry: Entry<'_>) -> Result<Option<Spot>> {
        let mut key = Vec::new();
        Ok(self.write_sort_key(entry, &mut key)?.then(|| Spot { key, id: entry.id() }))
    }

    /// Adds the key of that spot to `out`, and says whether there is one.
    pub(super) fn write_sort_key(&self, entry: Entry<'_>, out: &mut Vec<u8>) -> Result<bool> {
        match (&self.order, &self.ordering_index, &self.ranking) {
            (Order::Fields(fields), ..) => self.write_fields(fields, entry, out).map(|()| true),
            (Order::Index(_), Some(fit), _) => {
                let mut keys = KeyList::default();
                keys.fill(&fit.index, entry.subject())?;
                let is_allowed = |key: &[u8]| fit.ranges.iter().any(|range| range.contains(key));
                let first = keys.iter().map(|key| key.bytes).find(|key| is_allowed(key));
                out.extend_from_slice(first.unwrap_or_default());
                Ok(first.is_some())
            }
            (Order::Relevance, _, Some(ranking)) => Ok(ranking.write_sort_key(entry.id(), out)),
            (Order::Nearest(nearest), ..) => nearest.write_sort_key(entry, out).map(|()| true),
            _ => Ok(true),
        }
    }

    /// The same for the first few fields of the order.
    pub(super) fn write_fields(
        &self,
        fields: &[SortField],
        entry: Entry<'_>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        for (position, sort) in fields.iter().enumerate() {
            self.write_field(position, sort, entry.first_at(&sort.field)?, || entry, out)?;
        }
        Ok(())
    }

    /// Adds the part of a key for the value that an entry has at one field of the order.
    #[inline]
    pub(super) fn write_field<'v>(
        &self,
        position: usize,
        sort: &SortField,
        value: Value<'_>,
        entry: impl FnOnce() -> Entry<'v>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let start = out.len();
        if !key::write_as(value, sort.field.reading(), self.collation, out)? {
            // It is last in reverse too. For the first field, `Spot::compare` sees to that.
            out.push(if position > 0 && self.is_reversed { 0 } else { MISSING });
        } else if sort.unordered().contains(&out[start]) {
            return Err(sort.refusal(entry(), out[start]));
        } else if sort.is_descending {
            key::invert(&mut out[start..]);
        }
        Ok(())
    }
}
