//! The stretch of an entry's text that shows best why it was found.

use std::fmt;
use std::ops::Range;

use super::phrase::{Phrase, Terms};
use crate::engine::Entry;
use crate::error::Result;
use crate::heap::Field;
use crate::query::predicate::TextField;
use crate::query::state::State;

/// A stretch of an entry's text, with the matches of a search in it. It prints with them in brackets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snippet<'v> {
    /// The whole string.
    text: &'v str,
    shown: Range<usize>,
    /// In order, and apart.
    matches: Vec<Range<usize>>,
}

impl<'v> Snippet<'v> {
    /// The stretch of up to `most_terms` that has the most phrases. Of equals, that of the heavier field.
    pub(super) fn best(
        state: &'v State,
        entry: Entry<'v>,
        (fields, phrases): (&[(Field, f64)], &[Phrase]),
        most_terms: usize,
    ) -> Result<Self> {
        let mut best = Self::default();
        let mut best_rank = (0, 0.0);
        let mut terms = Terms::default();
        for (field, weight) in fields {
            TextField::new(state, entry.reference().address.soup, field)?.for_each_string(
                entry,
                &mut |text| {
                    terms.fill(text);
                    let places = phrases.iter().enumerate().flat_map(|(number, phrase)| {
                        phrase
                            .starts_in(&terms)
                            .map(move |start| (start..start + phrase.terms.len(), number))
                    });
                    let mut places: Vec<_> = places.collect();
                    places.sort_by_key(|(place, _)| place.start);
                    if let Some((count, span)) = densest(&places, phrases.len(), most_terms)
                        && (count, *weight) > best_rank
                    {
                        best = Self::around(span, most_terms, (text, &terms), &places, phrases);
                        best_rank = (count, *weight);
                    }
                },
            )?;
        }
        Ok(best)
    }

    fn around(
        span: Range<usize>,
        most_terms: usize,
        (text, terms): (&'v str, &Terms),
        places: &[(Range<usize>, usize)],
        phrases: &[Phrase],
    ) -> Self {
        let len = most_terms.max(span.len()).min(terms.len());
        let first = span.start.saturating_sub((len - span.len()) / 2).min(terms.len() - len);
        let Range { start, end } = terms.place_of(first..first + len);
        let shown = if first == 0 { 0 } else { start }..if first + len == terms.len() {
            text.len()
        } else {
            end
        };
        let mut matches = Vec::<Range<usize>>::new();
        for (place, number) in
            places.iter().filter(|(place, _)| place.start >= first && place.end <= first + len)
        {
            match (phrases[*number].place_in(terms, place.start), matches.last_mut()) {
                (bytes, Some(last)) if bytes.start <= last.end => {
                    last.end = last.end.max(bytes.end)
                }
                (bytes, _) => matches.push(bytes),
            }
        }
        Self { text, shown, matches }
    }

    /// Its pieces in order, each with whether it is a match. Text that was cut off is a piece `…`. A web page
    /// escapes each piece, and marks the matches in its own way.
    pub fn pieces(&self) -> Vec<(&'v str, bool)> {
        let mut pieces = Vec::from_iter((self.shown.start > 0).then_some(("…", false)));
        let mut from = self.shown.start;
        for place in &self.matches {
            pieces.extend([
                (&self.text[from..place.start], false),
                (&self.text[place.clone()], true),
            ]);
            from = place.end;
        }
        pieces.push((&self.text[from..self.shown.end], false));
        if self.shown.end < self.text.len() {
            pieces.push(("…", false));
        }
        pieces.retain(|(piece, _)| !piece.is_empty());
        pieces
    }
}

/// The first run of places within `most_terms` that has the most phrases, with how many that is.
fn densest(
    places: &[(Range<usize>, usize)],
    phrase_count: usize,
    most_terms: usize,
) -> Option<(usize, Range<usize>)> {
    let mut best = None::<(usize, Range<usize>)>;
    let mut uses = vec![0_usize; phrase_count];
    let mut count = 0;
    let mut first = 0;
    for (last, (place, phrase)) in places.iter().enumerate() {
        count += usize::from(uses[*phrase] == 0);
        uses[*phrase] += 1;
        while first < last && place.end - places[first].0.start > most_terms {
            uses[places[first].1] -= 1;
            count -= usize::from(uses[places[first].1] == 0);
            first += 1;
        }
        if best.as_ref().is_none_or(|(most, _)| count > *most) {
            best = Some((count, places[first].0.start..place.end));
        }
    }
    best
}

impl fmt::Display for Snippet<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pieces().into_iter().try_for_each(|(piece, is_match)| {
            if is_match { write!(f, "[{piece}]") } else { f.write_str(piece) }
        })
    }
}
