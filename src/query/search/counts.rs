//! The numbers that a score is made of.

use super::phrase::Phrase;
use super::reader::{EntryCounts, Reader};
use crate::engine::{Objects, Soup};
use crate::error::Result;
use crate::model::Id;

/// How soon more uses of a word stop counting for more, and how much an entry's length counts against it.
const K1: f64 = 1.2;
const B: f64 = 0.75;
/// The weight of a term that more than half of the entries have.
const LEAST_RARITY: f64 = 1e-6;

#[derive(Clone, Debug, Default)]
pub(crate) struct TermCounts {
    /// The entries that have every phrase, in order.
    pub(super) ids: Vec<Id>,
    /// How often the first of those has each phrase, by the weights of the fields. Then the second, and so on.
    pub(super) uses: Vec<f64>,
    /// How many terms each has.
    pub(super) lengths: Vec<u64>,
    /// For each term of each phrase, how many of all the soup's entries have it. For a term that may go on, an entry
    /// counts once for each way in which it does. So these are the numbers of keys in an index.
    pub(super) frequencies: Vec<u64>,
    pub(super) total_length: u64,
    /// The index that they are from.
    pub(super) index: Option<String>,
}

impl TermCounts {
    pub(super) fn by_scan(objects: &Objects, soup: Soup, mut reader: Reader<'_>) -> Result<Self> {
        let mut all = Self::default();
        let mut own = EntryCounts::default();
        objects.for_each_entry(soup, |entry| {
            reader.read_all(entry, &mut own)?;
            all.add(entry.id(), &own);
            Ok(())
        })?;
        Ok(all)
    }

    /// Takes in an entry that it does not have.
    pub(super) fn add(&mut self, id: Id, own: &EntryCounts) {
        self.total_length += own.length;
        self.frequencies.resize(own.matches.len(), 0);
        for (all, own) in self.frequencies.iter_mut().zip(&own.matches) {
            *all += own;
        }
        if own.uses.iter().all(|&uses| uses > 0.0) {
            let place = self.ids.partition_point(|&other| other < id);
            let first_use = place * own.uses.len();
            self.ids.insert(place, id);
            self.lengths.insert(place, own.length);
            self.uses.splice(first_use..first_use, own.uses.iter().copied());
        }
    }

    /// The opposite.
    pub(super) fn remove(&mut self, id: Id, own: &EntryCounts) {
        self.total_length = self.total_length.saturating_sub(own.length);
        for (all, own) in self.frequencies.iter_mut().zip(&own.matches) {
            *all = all.saturating_sub(*own);
        }
        if let Ok(place) = self.ids.binary_search(&id) {
            self.ids.remove(place);
            self.lengths.remove(place);
            self.uses.drain(place * own.uses.len()..(place + 1) * own.uses.len());
        }
    }

    /// The BM25 score of each of its entries, in a soup that has `entries`. A phrase weighs as much as its terms together.
    pub(super) fn scores(&self, phrases: &[Phrase], entries: u64) -> Vec<f64> {
        if self.ids.is_empty() {
            return Vec::new();
        }
        let rarity = |&frequency: &u64| {
            let others = entries.saturating_sub(frequency) as f64;
            ((others + 0.5) / (frequency as f64 + 0.5)).ln().max(LEAST_RARITY)
        };
        let mut rarities = self.frequencies.iter().map(rarity);
        let weight = |phrase: &Phrase| rarities.by_ref().take(phrase.terms.len()).sum();
        let weights: Vec<f64> = phrases.iter().map(weight).collect();
        let mean_length = self.total_length as f64 / entries as f64;
        let score = |(uses, &length): (&[f64], &u64)| {
            let damping = K1 * (1.0 - B + B * length as f64 / mean_length);
            let parts = weights.iter().zip(uses);
            parts.map(|(weight, uses)| weight * uses * (K1 + 1.0) / (uses + damping)).sum()
        };
        self.uses.chunks(phrases.len()).zip(&self.lengths).map(score).collect()
    }
}
