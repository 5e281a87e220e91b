//! Ranked search: the entries that have every phrase of a text, each with its BM25 score.
//!
//! The counts come from an index of words if one fits, and otherwise from the entries. Both give the same.

mod counts;
mod phrase;
mod postings;
mod reader;
mod snippet;

use std::sync::Arc;

use self::counts::TermCounts;
use self::phrase::Phrase;
use self::postings::Postings;
use self::reader::{EntryCounts, Reader};
pub use self::snippet::Snippet;
use super::compile::{Compiler, bad_query};
use super::predicate::Predicate;
use super::state::State;
use crate::engine::{Entry, Objects, Soup};
use crate::error::Result;
use crate::heap::{Field, Path};
use crate::model::Id;

/// After a change to more entries than this, a live search counts afresh.
const MAX_RECOUNTED_ENTRIES: usize = 1000;

#[derive(Clone, Debug)]
pub(crate) struct Search {
    pub(crate) text: String,
    /// With their weights. `None` is those that the description names, or else the whole entry.
    pub(crate) fields: Option<Vec<(Field, f64)>>,
    /// Its counts in the state at hand, if a live query has them already.
    pub(crate) counts: Option<Arc<TermCounts>>,
}

/// What a change to some entries does to a search.
pub(super) enum Recount {
    /// The ranking is still good.
    Same,
    Changed(Arc<TermCounts>),
    Unknown,
}

pub(crate) struct Ranking {
    phrases: Vec<Phrase>,
    fields: Vec<(Field, f64)>,
    /// In order.
    ids: Arc<[Id]>,
    scores: Vec<f64>,
    counts: Arc<TermCounts>,
    /// Whether it may lack entries that were not wanted.
    is_partial: bool,
}

impl Ranking {
    /// It may leave out the entries that are not `wanted`. Those still count for the scores of the others.
    pub(super) fn new(
        state: &State,
        compiler: &Compiler<'_>,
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
        let is_partial = search.counts.is_none() && wanted.is_some();
        let reader = Reader::new(state, soup.number(), &fields, &phrases)?;
        let counts = match (&search.counts, Postings::of(state, soup, &fields)?) {
            (Some(known), _) => known.clone(),
            _ if phrases.is_empty() => Arc::default(),
            (None, Some(postings)) => postings.counts(&phrases, reader, wanted)?.into(),
            (None, None) => TermCounts::by_scan(state, soup, reader)?.into(),
        };
        let is_partial = is_partial && counts.index.is_some();
        let scores = counts.scores(&phrases, state.entry_count(soup.number()));
        Ok(Self { phrases, fields, ids: counts.ids[..].into(), scores, counts, is_partial })
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().map(|(field, _)| field)
    }

    /// For a ranking of the first state, and the only entries whose text may differ in the second.
    pub(super) fn recount(&self, states: [&Objects; 2], soup: Soup, ids: &[Id]) -> Result<Recount> {
        if ids.is_empty() || self.phrases.is_empty() {
            return Ok(Recount::Same);
        } else if self.is_partial || ids.len() > MAX_RECOUNTED_ENTRIES {
            return Ok(Recount::Unknown);
        }
        let mut reader = Reader::new(states[0], soup.number(), &self.fields, &self.phrases)?;
        let mut changed = None;
        Objects::for_each_in(states, ids, |states, &id| {
            let [old, new] = states.map(|objects| -> Result<_> {
                let Some(entry) = objects.get(soup.reference(id))? else { return Ok(None) };
                let mut counts = EntryCounts::default();
                reader.read_all(entry, &mut counts).map(|()| Some(counts))
            });
            let [old, new] = [old?, new?];
            if old != new {
                let counts = changed.get_or_insert_with(|| TermCounts::clone(&self.counts));
                if let Some(old) = &old {
                    counts.remove(id, old);
                }
                if let Some(new) = &new {
                    counts.add(id, new);
                }
            }
            Ok(())
        })?;
        Ok(changed.map_or(Recount::Same, |counts| Recount::Changed(counts.into())))
    }

    pub(super) fn predicate<'f>(&self) -> Predicate<'f> {
        let origin = match &self.counts.index {
            Some(name) => format!("search in index {name:?}"),
            None => "search by a scan".into(),
        };
        Predicate::Among(self.ids.clone(), origin.into())
    }

    pub(super) fn index_name(&self) -> Option<&str> {
        self.counts.index.as_deref()
    }

    pub(crate) fn score_of(&self, id: Id) -> Option<f64> {
        Some(self.scores[self.ids.binary_search(&id).ok()?])
    }

    /// Adds a key by which the best score comes first, and says whether the entry has a score.
    pub(super) fn write_sort_key(&self, id: Id, out: &mut Vec<u8>) -> bool {
        let Some(score) = self.score_of(id) else { return false };
        // The first byte must not be that of a missing key.
        out.push(0);
        out.extend((!score.to_bits()).to_be_bytes());
        true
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
