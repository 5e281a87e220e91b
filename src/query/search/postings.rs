//! Counting a search's terms in an index of words.
//!
//! The rarest term gives the candidates, and each other term narrows them. The index does not know the order of terms, so
//! a phrase is then checked in the entries that are left.

use super::counts::TermCounts;
use super::phrase::Phrase;
use super::reader::Reader;
use crate::engine::Soup;
use crate::error::Result;
use crate::heap::{Fault, Field};
use crate::index::KeyRange;
use crate::index::key::{self, LENGTH, MAX_PAYLOAD_BYTES, Posting};
use crate::model::Id;
use crate::pages::Direction;
use crate::query::state::State;
use crate::schema::StoredIndex;

/// Looking one entry's key up costs about as much as reading this many in a row.
const KEYS_PER_LOOKUP: u64 = 12;
/// And so does reading one entry's text.
const KEYS_PER_READING: u64 = 50;

/// How often an entry has a term in each field. The most that a count can be stands for that or more.
type FieldCounts = (Id, [u8; MAX_PAYLOAD_BYTES]);

pub(super) struct Postings<'p> {
    state: &'p State,
    soup: Soup,
    index: &'p StoredIndex,
    /// For each field, where a payload has its count, and its weight.
    places: Vec<(usize, f64)>,
}

/// One term of a phrase.
struct Term {
    /// What its keys start with.
    prefix: Vec<u8>,
    may_go_on: bool,
    key_count: u64,
    /// The candidates that had it, unless it was cheaper to read them.
    found: Option<Vec<FieldCounts>>,
}

impl<'p> Postings<'p> {
    /// `None` if no index is of just these fields.
    pub(super) fn of(
        state: &'p State,
        soup: Soup,
        fields: &[(Field, f64)],
    ) -> Result<Option<Self>> {
        for index in state.usable_indexes(soup.number()) {
            if let Some(places) = places_of(fields, index)
                && !state.meets_references(index)?
            {
                return Ok(Some(Self { state, soup, index, places }));
            }
        }
        Ok(None)
    }

    /// It leaves out the entries that are not `wanted`, but for their part in the frequencies.
    pub(super) fn counts(
        &self,
        phrases: &[Phrase],
        reader: Reader<'_>,
        wanted: Option<Vec<Id>>,
    ) -> Result<TermCounts> {
        let terms = phrases.iter().flat_map(Phrase::terms).map(|term| self.term(term));
        let mut terms: Vec<_> = terms.collect::<Result<_>>()?;
        let candidates = self.candidates(&mut terms, wanted)?;
        let mut counts = TermCounts {
            frequencies: terms.iter().map(|term| term.key_count).collect(),
            total_length: self.state.indexes().total_length(self.state, self.index.number)?,
            index: Some(self.index.name.clone()),
            ..TermCounts::default()
        };
        if terms.len() == phrases.len()
            && let Some(uses) = self.indexed_uses(&terms, &candidates)
        {
            counts.ids = candidates;
            counts.uses = uses;
            self.mend_high_counts(&terms, reader, &mut counts)?;
        } else {
            self.read_uses(candidates, reader, &mut counts)?;
        }
        counts.lengths.reserve(counts.ids.len());
        self.state.indexes().for_each_under(
            (self.state, self.index),
            counts.ids.iter().copied(),
            with_id(&[LENGTH]),
            |_, posting| counts.lengths.push(key::read_number(posting.payload)),
        )?;
        Ok(counts)
    }

    fn term(&self, (text, may_go_on): (&str, bool)) -> Result<Term> {
        let mut prefix = Vec::new();
        key::write_text(text, &mut prefix);
        prefix.truncate(prefix.len() - usize::from(may_go_on));
        let key_count = self.state.count_keys(self.index, &KeyRange::starting_with(&prefix))?;
        Ok(Term { prefix, may_go_on, key_count, found: None })
    }

    /// Some entries in order, among which are all that are wanted and have every term.
    fn candidates(&self, terms: &mut [Term], mut ids: Option<Vec<Id>>) -> Result<Vec<Id>> {
        let mut rarest_first: Vec<_> = terms.iter_mut().collect();
        rarest_first.sort_by_key(|term| term.key_count);
        for term in rarest_first {
            let are_few = |ids: &Vec<Id>| ids.len() as u64 * KEYS_PER_READING < term.key_count;
            if term.may_go_on && ids.as_ref().is_some_and(are_few) {
                continue;
            }
            let found = self.postings(term, ids.as_deref())?;
            ids = Some(found.iter().map(|(id, _)| *id).collect());
            term.found = Some(found);
        }
        Ok(ids.unwrap_or_default())
    }

    /// The uses of phrases that have one term each, if the index has been asked for them all. A count that is too high
    /// for it is infinite.
    fn indexed_uses(&self, terms: &[Term], ids: &[Id]) -> Option<Vec<f64>> {
        let mut uses = vec![0.0; ids.len() * terms.len()];
        for (number, term) in terms.iter().enumerate() {
            let found = among(term.found.as_ref()?.iter().copied(), ids);
            for ((_, counts), row) in found.zip(uses.chunks_mut(terms.len())) {
                for &(place, weight) in &self.places {
                    let count =
                        if counts[place] == u8::MAX { f64::INFINITY } else { counts[place].into() };
                    row[number] += weight * count;
                }
            }
        }
        Some(uses)
    }

    fn mend_high_counts(
        &self,
        terms: &[Term],
        mut reader: Reader<'_>,
        counts: &mut TermCounts,
    ) -> Result<()> {
        let rows = counts.ids.iter().zip(counts.uses.chunks_mut(terms.len()));
        let mut own = Vec::new();
        self.state.for_each(
            rows.filter(|(_, row)| row.contains(&f64::INFINITY)),
            |objects, (&id, row)| {
                reader.read_uses(objects.entry(self.soup.reference(id))?, &mut own)?;
                row.copy_from_slice(&own);
                Ok(())
            },
        )
    }

    fn read_uses(
        &self,
        candidates: Vec<Id>,
        mut reader: Reader<'_>,
        counts: &mut TermCounts,
    ) -> Result<()> {
        let mut candidates = candidates.into_iter().map(|id| ((self.soup.number(), id), ()));
        let mut own = Vec::new();
        self.state.any_found(
            || Ok(candidates.next()),
            |objects, row, ()| {
                let row = row.ok_or(Fault::Malformed)?;
                reader.read_uses(objects.entry_of(self.soup, row), &mut own)?;
                if own.iter().all(|&uses| uses > 0.0) {
                    counts.ids.push(row.id);
                    counts.uses.extend(&own);
                }
                Ok(false)
            },
        )?;
        Ok(())
    }

    /// The entries that have a term, in order.
    fn postings(&self, term: &Term, wanted: Option<&[Id]>) -> Result<Vec<FieldCounts>> {
        let state = self.state;
        let mut found = Vec::new();
        let mut take = |posting: Posting<'_>| {
            let mut counts = [0; MAX_PAYLOAD_BYTES];
            counts[0] = 1;
            counts[..posting.payload.len()].copy_from_slice(posting.payload);
            found.push((posting.id, counts));
        };
        let are_few = |ids: &&[Id]| ids.len() as u64 * KEYS_PER_LOOKUP < term.key_count;
        if let Some(ids) = wanted.filter(|ids| !term.may_go_on && are_few(ids)) {
            let ids = ids.iter().copied();
            let visit = |_, posting: Posting<'_>| take(posting);
            state.indexes().for_each_under(
                (state, self.index),
                ids,
                with_id(&term.prefix),
                visit,
            )?;
            return Ok(found);
        }
        state
            .scan(self.index, &KeyRange::starting_with(&term.prefix), Direction::Forward)?
            .for_each(take)?;
        if term.may_go_on {
            found.sort_by_key(|(id, _)| *id);
            found.dedup_by(|(id, counts), (first_id, sums)| {
                let is_same = id == first_id;
                for (sum, count) in sums.iter_mut().zip(counts).filter(|_| is_same) {
                    *sum = sum.saturating_add(*count);
                }
                is_same
            });
        }
        Ok(if let Some(wanted) = wanted {
            among(found.into_iter(), wanted).collect()
        } else {
            found
        })
    }
}

/// Where each field has its count in a payload, with its weight, if the index is of just these fields.
fn places_of(fields: &[(Field, f64)], index: &StoredIndex) -> Option<Vec<(usize, f64)>> {
    let definition = &index.definition;
    let parts = definition.parts();
    let is_searched = |own: &Field| fields.iter().any(|(field, _)| field == own);
    let fits = definition.is_words()
        && definition.only().is_empty()
        && parts.len() == fields.len()
        && parts.len() <= MAX_PAYLOAD_BYTES
        && parts.iter().all(|part| is_searched(&part.field));
    let place = |(field, weight): &(Field, f64)| {
        Some((parts.iter().position(|part| part.field == *field)?, *weight))
    };
    fits.then(|| fields.iter().map(place).collect())?
}

fn with_id(key: &[u8]) -> impl Fn(Id, &mut Vec<u8>) {
    move |id, prefix| {
        prefix.extend_from_slice(key);
        key::write_id_start(id, prefix);
    }
}

/// Both are in order of id.
fn among(
    found: impl Iterator<Item = FieldCounts>,
    mut ids: &[Id],
) -> impl Iterator<Item = FieldCounts> {
    found.filter(move |(id, _)| {
        ids = &ids[ids.iter().take_while(|other| *other < id).count()..];
        ids.first() == Some(id)
    })
}
