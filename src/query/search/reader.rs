//! Counting a search's terms in the entries themselves.

use foldhash::HashSet;

use super::phrase::{Phrase, Terms, is_match};
use crate::engine::{Entry, Objects};
use crate::error::Result;
use crate::heap::Field;
use crate::model::SoupNumber;
use crate::query::predicate::TextField;

/// What one entry adds to the counts of a search.
#[derive(Default, PartialEq)]
pub(super) struct EntryCounts {
    /// How many terms it has.
    pub(super) length: u64,
    /// For each phrase, how often it has that, by the weights of the fields.
    pub(super) uses: Vec<f64>,
    /// For each term of each phrase, how many different terms it has that match.
    pub(super) matches: Vec<u64>,
}

pub(super) struct Reader<'r> {
    fields: Vec<(TextField<'r>, f64)>,
    phrases: &'r [Phrase],
    terms: Terms,
    lowercase: Vec<u8>,
    /// For each phrase, its uses in the field at hand.
    uses_in_field: Vec<usize>,
}

impl<'r> Reader<'r> {
    pub(super) fn new(
        objects: &'r Objects,
        soup: SoupNumber,
        fields: &'r [(Field, f64)],
        phrases: &'r [Phrase],
    ) -> Result<Self> {
        let text_field = |(field, weight): &'r (Field, f64)| {
            Ok((TextField::new(objects, soup, field)?, *weight))
        };
        Ok(Self {
            fields: fields.iter().map(text_field).collect::<Result<_>>()?,
            phrases,
            terms: Terms::default(),
            lowercase: Vec::new(),
            uses_in_field: vec![0; phrases.len()],
        })
    }

    pub(super) fn read_all(&mut self, entry: Entry<'_>, counts: &mut EntryCounts) -> Result<()> {
        let wanted = self.phrases.iter().flat_map(Phrase::terms);
        let EntryCounts { length, uses, matches } = counts;
        *length = 0;
        matches.clear();
        matches.resize(wanted.clone().count(), 0);
        let mut completions = HashSet::default();
        let mut count_terms = |terms: &Terms| {
            *length += terms.len() as u64;
            for (number, wanted @ (_, may_go_on)) in wanted.clone().enumerate() {
                let all = (0..terms.len()).map(|position| terms.term(position));
                for term in all.filter(|term| is_match(term, wanted)) {
                    if !may_go_on {
                        matches[number] = 1;
                    } else if completions.insert((number, term.to_string())) {
                        matches[number] += 1;
                    }
                }
            }
        };
        self.read(entry, uses, Some(&mut count_terms))
    }

    /// Only the uses of each phrase, which is quicker.
    pub(super) fn read_uses(&mut self, entry: Entry<'_>, uses: &mut Vec<f64>) -> Result<()> {
        self.read(entry, uses, None)
    }

    /// `see_terms` is shown the terms of each string.
    fn read(
        &mut self,
        entry: Entry<'_>,
        uses: &mut Vec<f64>,
        mut see_terms: Option<&mut dyn FnMut(&Terms)>,
    ) -> Result<()> {
        uses.clear();
        uses.resize(self.phrases.len(), 0.0);
        for (field, weight) in &self.fields {
            let visit = &mut |text: &str| {
                let counts = self.uses_in_field.iter_mut().zip(self.phrases);
                if see_terms.is_none() && text.is_ascii() {
                    self.lowercase.clear();
                    self.lowercase.extend(text.bytes().map(|byte| byte.to_ascii_lowercase()));
                    for (count, phrase) in counts {
                        *count += phrase.count_in_ascii(&self.lowercase);
                    }
                    return;
                }
                self.terms.fill(text);
                for (count, phrase) in counts {
                    *count += phrase.starts_in(&self.terms).count();
                }
                if let Some(see_terms) = &mut see_terms {
                    see_terms(&self.terms);
                }
            };
            field
                .for_each_string(entry, visit)
                .map_err(|error| error.in_object(entry.reference()))?;
            for (uses, count) in uses.iter_mut().zip(&mut self.uses_in_field) {
                *uses += weight * std::mem::take(count) as f64;
            }
        }
        Ok(())
    }
}
