//! Ranked search: the entries that have every phrase of a text, each with its BM25 score.
//!
//! The counts come from an index of words if one fits, and otherwise from the entries. Both give the same.

mod counts;
mod phrase;
mod snippet;

use std::sync::Arc;

use self::counts::TermCounts;
use self::phrase::Phrase;
pub use self::snippet::Snippet;
use super::compile::{Compiler, bad_query};
use super::position::Spot;
use super::state::State;
use super::test::Predicate;
use crate::engine::Entry;
use crate::error::Result;
use crate::heap::{Field, Path};
use crate::model::Id;

/// How soon more uses of a word stop counting for more, and how much an entry's length counts against it.
const K1: f64 = 1.2;
const B: f64 = 0.75;
/// The weight of a phrase that more than half of the entries have.
const LEAST_RARITY: f64 = 1e-6;

#[derive(Clone, Debug)]
pub(crate) struct Search {
    pub(crate) text: String,
    /// With their weights. `None` is those that the description names, or else the whole entry.
    pub(crate) fields: Option<Vec<(Field, f64)>>,
}

pub(crate) struct Ranking {
    phrases: Vec<Phrase>,
    fields: Vec<(Field, f64)>,
    /// In order.
    ids: Arc<[Id]>,
    scores: Vec<f64>,
    index: Option<String>,
}

impl Ranking {
    /// It may leave out the entries that are not `wanted`. Those still count for the scores of the others.
    pub(super) fn new(
        state: &State,
        compiler: &mut Compiler<'_>,
        search: &Search,
        wanted: Option<Vec<Id>>,
    ) -> Result<Self> {
        let soup = compiler.soup();
        let phrases = Phrase::all_in(&search.text)?;
        let declared = state
            .catalog()
            .description(soup.number())
            .map_or(&[][..], |own| &own.declared().search);
        let mut fields = match &search.fields {
            Some(fields) => fields.clone(),
            None if declared.is_empty() => vec![(Field::Path(Path::new()), 1.0)],
            None => {
                declared.iter().map(|(path, weight)| (Field::Path(path.clone()), *weight)).collect()
            }
        };
        for (field, weight) in &mut fields {
            *field = compiler.text_field(field)?;
            if !(*weight > 0.0 && weight.is_finite()) {
                return Err(bad_query(format!(
                    "the weight of `{field}` is {weight}, and has to be above 0"
                )));
            }
        }
        // The weights are summed in one order, whichever an index has.
        fields.sort_by_cached_key(|(field, _)| field.to_string());
        let TermCounts { ids, uses, lengths, holders, total_length, index } =
            TermCounts::new(state, soup, (&fields, &phrases), wanted)?;
        let entries = state.entry_count(soup.number()) as f64;
        let mut scores = vec![0.0; ids.len()];
        for (uses, holders) in uses.iter().zip(holders) {
            let rarity =
                ((entries - holders as f64 + 0.5) / (holders as f64 + 0.5)).ln().max(LEAST_RARITY);
            for ((score, uses), &length) in scores.iter_mut().zip(uses).zip(&lengths) {
                *score += rarity * uses * (K1 + 1.0)
                    / (uses + K1 * (1.0 - B + B * length as f64 * entries / total_length as f64));
            }
        }
        Ok(Self { phrases, fields, ids: ids.into(), scores, index })
    }

    pub(super) fn test<'f>(&self) -> Predicate<'f> {
        Predicate::Among(
            self.ids.clone(),
            self.index
                .as_ref()
                .map_or("search by a scan".into(), |name| format!("search in index {name:?}")),
        )
    }

    pub(super) fn index_name(&self) -> Option<&str> {
        self.index.as_deref()
    }

    pub(crate) fn score_of(&self, id: Id) -> Option<f64> {
        Some(self.scores[self.ids.binary_search(&id).ok()?])
    }

    pub(super) fn spot_of(&self, id: Id) -> Option<Spot> {
        self.score_of(id).map(|score| spot(rank(score), id))
    }

    /// Where the first of some of its entries sort, in order.
    pub(super) fn first_spots(&self, ids: &[Id], is_reversed: bool, most: usize) -> Vec<Spot> {
        let all = self
            .ids
            .iter()
            .zip(&self.scores)
            .filter(|(id, _)| ids.len() == self.ids.len() || ids.binary_search(id).is_ok());
        let mut ranks: Vec<_> = all.map(|(&id, &score)| (rank(score), id)).collect();
        let compare = |a: &(u64, Id), b: &(u64, Id)| if is_reversed { b.cmp(a) } else { a.cmp(b) };
        if most < ranks.len() {
            ranks.select_nth_unstable_by(most, compare);
            ranks.truncate(most);
        }
        ranks.sort_unstable_by(compare);
        ranks.into_iter().map(|(rank, id)| spot(rank, id)).collect()
    }

    pub(crate) fn snippet<'v>(
        &self,
        state: &'v State,
        entry: Entry<'v>,
        most_words: usize,
    ) -> Result<Snippet<'v>> {
        Snippet::best(state, entry, (&self.fields, &self.phrases), most_words)
    }
}

/// Less for a better score, which is never below 0.
fn rank(score: f64) -> u64 {
    !score.to_bits()
}

fn spot(rank: u64, id: Id) -> Spot {
    // The first byte must not be that of a missing key.
    Spot { key: [&[0], &rank.to_be_bytes()[..]].concat(), id }
}
