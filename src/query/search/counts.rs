//! The numbers that a score is made of.

use super::phrase::{Phrase, Terms};
use crate::engine::{Entry, Soup};
use crate::error::Result;
use crate::heap::Field;
use crate::index::KeyRange;
use crate::index::key::{self, LENGTH, MAX_PAYLOAD_BYTES, Posting};
use crate::model::Id;
use crate::pages::Direction;
use crate::query::state::State;
use crate::query::test::TextField;
use crate::schema::StoredIndex;

/// Looking one entry's key up costs about as much as reading this many in a row.
const KEYS_PER_LOOKUP: u64 = 12;

/// Of the entries that have every phrase.
#[derive(Default)]
pub(super) struct TermCounts {
    /// In order.
    pub(super) ids: Vec<Id>,
    /// For each phrase, how often each of those has it, by the weights of the fields.
    pub(super) uses: Vec<Vec<f64>>,
    /// How many terms each has.
    pub(super) lengths: Vec<u64>,
    /// For each phrase, how many of all the soup's entries have it.
    pub(super) holders: Vec<u64>,
    pub(super) total_length: u64,
    pub(super) index: Option<String>,
}

impl TermCounts {
    pub(super) fn new(
        state: &State,
        soup: Soup,
        (fields, phrases): (&[(Field, f64)], &[Phrase]),
        wanted: Option<Vec<Id>>,
    ) -> Result<Self> {
        let texts = fields
            .iter()
            .map(|(field, weight)| Ok((TextField::new(state, soup.number(), field)?, *weight)));
        let mut reader = Reader {
            state,
            soup,
            fields: texts.collect::<Result<_>>()?,
            terms: Terms::default(),
            uses: Vec::new(),
        };
        if phrases.is_empty() {
            return Ok(Self::default());
        }
        for index in state.usable_indexes(soup.number()) {
            if let Some(places) = places_of(fields, index)
                && !state.meets_references(index)?
            {
                return Postings { reader, index, places }.counts(phrases, wanted);
            }
        }
        reader.counts(phrases)
    }
}

/// Where each field has its count in a payload, if the index is of just these fields.
fn places_of(fields: &[(Field, f64)], index: &StoredIndex) -> Option<Vec<usize>> {
    let definition = &index.definition;
    let parts = index.definition.parts();
    let is_searched = |own: &Field| fields.iter().any(|(field, _)| field == own);
    if !(definition.is_words()
        && definition.only().is_empty()
        && parts.len() == fields.len()
        && parts.len() <= MAX_PAYLOAD_BYTES)
    {
        return None;
    }
    if !parts.iter().all(|part| is_searched(&part.field)) {
        return None;
    }
    fields.iter().map(|(field, _)| parts.iter().position(|part| part.field == *field)).collect()
}

/// Counts in the entries themselves.
struct Reader<'r> {
    state: &'r State,
    soup: Soup,
    fields: Vec<(TextField<'r>, f64)>,
    terms: Terms,
    /// For each phrase, its uses in the entry that was last read, and in the field at hand.
    uses: Vec<(f64, usize)>,
}

impl<'r> Reader<'r> {
    fn counts(&mut self, phrases: &[Phrase]) -> Result<TermCounts> {
        let mut counts = TermCounts {
            uses: vec![Vec::new(); phrases.len()],
            holders: vec![0; phrases.len()],
            ..TermCounts::default()
        };
        self.state.for_each_entry(self.soup, |entry| {
            let length = self.read(entry, phrases)?;
            let uses = || self.uses.iter().map(|(uses, _)| *uses);
            counts.total_length += length;
            for (holders, uses) in counts.holders.iter_mut().zip(uses()) {
                *holders += u64::from(uses > 0.0);
            }
            if uses().all(|uses| uses > 0.0) {
                counts.ids.push(entry.id());
                counts.lengths.push(length);
                for (all, own) in counts.uses.iter_mut().zip(uses()) {
                    all.push(own);
                }
            }
            Ok(())
        })?;
        Ok(counts)
    }

    /// Counts the uses of each phrase in an entry, and gives its length.
    fn read(&mut self, entry: Entry<'_>, phrases: &[Phrase]) -> Result<u64> {
        let mut length = 0;
        self.uses.clear();
        self.uses.resize(phrases.len(), (0.0, 0));
        for (field, weight) in &self.fields {
            let visit = &mut |text| {
                self.terms.fill(text);
                length += self.terms.len() as u64;
                for ((_, count), phrase) in self.uses.iter_mut().zip(phrases) {
                    *count += phrase.starts_in(&self.terms).count();
                }
            };
            field
                .for_each_string(entry, visit)
                .map_err(|error| error.in_object(entry.reference()))?;
            for (uses, count) in self.uses.iter_mut() {
                *uses += weight * std::mem::take(count) as f64;
            }
        }
        Ok(length)
    }

    fn uses(&mut self, entry: Entry<'_>, phrase: &Phrase) -> Result<f64> {
        self.read(entry, std::slice::from_ref(phrase)).map(|_| self.uses[0].0)
    }
}

/// How often an entry has a term in each field. The most that a count can be stands for that or more.
type FieldCounts = (Id, [u8; MAX_PAYLOAD_BYTES]);

/// Counts in an index of words.
struct Postings<'r> {
    reader: Reader<'r>,
    index: &'r StoredIndex,
    places: Vec<usize>,
}

impl Postings<'_> {
    fn counts(mut self, phrases: &[Phrase], mut ids: Option<Vec<Id>>) -> Result<TermCounts> {
        let state = self.reader.state;
        let index = self.index;
        let sizes = phrases.iter().map(|phrase| self.rarest_first(phrase).map(|terms| terms[0].0));
        let mut order: Vec<_> =
            sizes.zip(0..).map(|(size, position)| Ok((size?, position))).collect::<Result<_>>()?;
        order.sort_unstable();
        let mut all = vec![Vec::new(); phrases.len()];
        let mut holders = vec![0; phrases.len()];
        for (_, position) in order {
            (all[position], holders[position]) = self.uses(&phrases[position], ids.as_deref())?;
            let own = all[position].iter().map(|(id, _)| *id);
            if ids.insert(own.collect()).is_empty() {
                break;
            }
        }
        let ids = ids.unwrap_or_default();
        let of_results =
            |own: Vec<(Id, f64)>| among(own, &ids).into_iter().map(|(_, uses)| uses).collect();
        let mut lengths = Vec::with_capacity(ids.len());
        state.indexes().for_each_under(
            (state, index),
            ids.iter().copied(),
            with_id(&[LENGTH]),
            |_, posting| lengths.push(key::read_number(posting.payload)),
        )?;
        let uses = all.into_iter().map(of_results).collect();
        let total_length = state.indexes().total_length(state, index.number)?;
        Ok(TermCounts {
            ids,
            uses,
            lengths,
            holders,
            total_length,
            index: Some(index.name.clone()),
        })
    }

    /// What the keys of each term start with and whether that is a whole key, after about how many there are.
    fn rarest_first(&self, phrase: &Phrase) -> Result<Vec<(u64, Vec<u8>, bool)>> {
        let sized = |(position, term): (usize, &String)| {
            let mut key = Vec::new();
            let is_whole = !phrase.is_prefix || position + 1 < phrase.terms.len();
            key::write_text(term, &mut key);
            key.truncate(key.len() - usize::from(!is_whole));
            Ok((
                self.reader.state.estimate(self.index, &KeyRange::starting_with(&key))?,
                key,
                is_whole,
            ))
        };
        let mut terms: Vec<_> =
            phrase.terms.iter().enumerate().map(sized).collect::<Result<_>>()?;
        terms.sort_unstable();
        Ok(terms)
    }

    /// The uses of a phrase in the entries that have it, of those that are `wanted`, and how many have it in all.
    fn uses(&mut self, phrase: &Phrase, wanted: Option<&[Id]>) -> Result<(Vec<(Id, f64)>, u64)> {
        let state = self.reader.state;
        let terms = self.rarest_first(phrase)?;
        let mut found = Vec::new();
        let mut holders = None;
        if let [(_, key, true)] = &terms[..] {
            found = self.postings(&terms[0], wanted)?;
            holders =
                Some(state.indexes().count(state, self.index, KeyRange::starting_with(key))?);
        } else {
            for (position, term) in terms.iter().enumerate() {
                let ids: Vec<_> = found.iter().map(|(id, _)| *id).collect();
                found = self.postings(term, (position > 0).then_some(&ids))?;
            }
        }
        let mut uses = Vec::with_capacity(found.len());
        state.for_each(found, |objects, (id, counts)| {
            // The index knows neither the order of terms nor a very high count.
            let own = if terms.len() > 1 || counts.contains(&u8::MAX) {
                self.reader.uses(objects.entry(self.reader.soup.reference(id))?, phrase)?
            } else {
                self.reader
                    .fields
                    .iter()
                    .zip(&self.places)
                    .fold(0.0, |sum, ((_, weight), &place)| sum + weight * f64::from(counts[place]))
            };
            if own > 0.0 {
                uses.push((id, own));
            }
            Ok(())
        })?;
        let holders = holders.unwrap_or(uses.len() as u64);
        Ok((if let Some(wanted) = wanted { among(uses, wanted) } else { uses }, holders))
    }

    /// The entries that have a term, in order.
    fn postings(
        &self,
        (len, key, is_whole): &(u64, Vec<u8>, bool),
        wanted: Option<&[Id]>,
    ) -> Result<Vec<FieldCounts>> {
        let state = self.reader.state;
        let mut found = Vec::new();
        let mut take = |posting: Posting<'_>| {
            let mut counts = [0; MAX_PAYLOAD_BYTES];
            counts[0] = 1;
            counts[..posting.payload.len()].copy_from_slice(posting.payload);
            found.push((posting.id, counts));
        };
        if let Some(ids) =
            wanted.filter(|ids| *is_whole && ids.len() as u64 * KEYS_PER_LOOKUP < *len)
        {
            state.indexes().for_each_under(
                (state, self.index),
                ids.iter().copied(),
                with_id(key),
                |_, posting| take(posting),
            )?;
            return Ok(found);
        }
        state.scan(self.index, KeyRange::starting_with(key), Direction::Forward)?.for_each(take)?;
        if !is_whole {
            found.sort_by_key(|(id, _)| *id);
            found.dedup_by(|(id, counts), (first_id, sums)| {
                let is_same = id == first_id;
                for (sum, count) in sums.iter_mut().zip(counts).filter(|_| is_same) {
                    *sum = sum.saturating_add(*count);
                }
                is_same
            });
        }
        Ok(if let Some(wanted) = wanted { among(found, wanted) } else { found })
    }
}

fn with_id(key: &[u8]) -> impl Fn(Id, &mut Vec<u8>) {
    move |id, prefix| {
        prefix.extend_from_slice(key);
        key::write_id_start(id, prefix);
    }
}

/// Both are in order of id.
fn among<T>(mut found: Vec<(Id, T)>, mut ids: &[Id]) -> Vec<(Id, T)> {
    found.retain(|(id, _)| {
        ids = &ids[ids.iter().take_while(|other| *other < id).count()..];
        ids.first() == Some(id)
    });
    found
}
