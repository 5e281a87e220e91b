//! What the text of a search asks for, and finding that in a string.

use std::ops::Range;

use memchr::memmem::Finder;

use crate::error::Result;
use crate::index::words::{ends_a_run, for_each_term, for_each_term_at, is_in_ascii_word};
use crate::query::bad_query;

const MAX_TERMS: usize = 1000;

/// Terms that have to follow each other in one string. Most have just one.
#[derive(Clone, Debug)]
pub(super) struct Phrase {
    pub(super) terms: Vec<String>,
    /// Whether the last term may go on.
    pub(super) is_prefix: bool,
    first_term: Finder<'static>,
}

impl Phrase {
    /// What stands in quotes is one phrase, and so is each piece between spaces outside them. A `*` after
    /// either makes it a prefix.
    pub(super) fn all_in(text: &str) -> Result<Vec<Self>> {
        let mut phrases = Vec::new();
        let mut term_count = 0;
        let mut stretches = text.split(['"', '“', '”', '„']).enumerate().peekable();
        while let Some((position, stretch)) = stretches.next() {
            let is_quoted = position % 2 == 1;
            let has_star =
                is_quoted && stretches.peek().is_some_and(|(_, next)| next.starts_with('*'));
            for piece in stretch.split(|c: char| !is_quoted && c.is_whitespace()) {
                let Some(phrase) = Self::new(piece, has_star || piece.ends_with('*')) else {
                    continue;
                };
                term_count += phrase.terms.len();
                if term_count > MAX_TERMS {
                    return Err(bad_query("a search takes up to 1,000 words"));
                }
                phrases.push(phrase);
            }
        }
        Ok(phrases)
    }

    fn new(text: &str, mut is_prefix: bool) -> Option<Self> {
        let mut terms = Vec::new();
        for_each_term(text, |term| terms.push(term.to_string()));
        // Where there are no spaces, the entry's text may go on after the last character.
        match &terms[..] {
            [.., pair, last]
                if ends_a_run(last) && pair.len() > last.len() && pair.ends_with(last) =>
            {
                terms.pop();
                is_prefix = false;
            }
            [.., last] => is_prefix |= ends_a_run(last),
            [] => return None,
        }
        let first_term = Finder::new(&terms[0]).into_owned();
        Some(Self { terms, is_prefix, first_term })
    }

    /// Each term, with whether it may go on.
    pub(super) fn terms(&self) -> impl Iterator<Item = (&str, bool)> + Clone {
        let last = self.terms.len() - 1;
        let terms = self.terms.iter().enumerate();
        terms.map(move |(position, term)| (&term[..], self.is_prefix && position == last))
    }

    /// How often it stands in a text of lowercase ASCII. This looks only at the words around its first term.
    pub(super) fn count_in_ascii(&self, text: &[u8]) -> usize {
        let is_at = |mut at: usize| {
            (at == 0 || !is_in_ascii_word(text, at - 1))
                && self.terms().all(|(term, may_go_on)| {
                    let start = (at..text.len()).find(|&own| is_in_ascii_word(text, own));
                    let Some(start) = start else { return false };
                    at = start + term.len();
                    text[start..].starts_with(term.as_bytes())
                        && (may_go_on || !is_in_ascii_word(text, at))
                })
        };
        // Two finds can only overlap within a word, and there only the first can be its start.
        self.first_term.find_iter(text).filter(|&at| is_at(at)).count()
    }

    /// The bytes of the string that it matches from the term at `start` on.
    pub(super) fn place_in(&self, text: &Terms, start: usize) -> Range<usize> {
        let last = start + self.terms.len() - 1;
        let mut place = text.place_of(start..last + 1);
        // One character of a script without spaces matches the first of a pair, and the next term starts at the second.
        if ends_a_run(&self.terms[self.terms.len() - 1])
            && !ends_a_run(text.term(last))
            && last + 1 < text.len()
        {
            let next = text.place_of(last + 1..last + 2).start;
            if next > text.place_of(last..last + 1).start {
                place.end = place.end.min(next);
            }
        }
        place
    }

    /// The first term of each place where it stands in `text`.
    pub(super) fn starts_in<'a>(&'a self, text: &'a Terms) -> impl Iterator<Item = usize> + 'a {
        let is_at = |start: &usize| {
            let mut terms = self.terms().enumerate();
            terms.all(|(position, wanted)| is_match(text.term(start + position), wanted))
        };
        (0..(text.len() + 1).saturating_sub(self.terms.len())).filter(is_at)
    }
}

/// `wanted` is a term, and whether that may go on.
#[inline]
pub(super) fn is_match(term: &str, (wanted, may_go_on): (&str, bool)) -> bool {
    if may_go_on { term.starts_with(wanted) } else { term == wanted }
}

/// The terms of one string. It is kept between strings for the sake of its memory.
#[derive(Default)]
pub(super) struct Terms {
    folded: String,
    /// Where each is in that, and in the string.
    places: Vec<[Range<usize>; 2]>,
}

impl Terms {
    pub(super) fn fill(&mut self, text: &str) {
        self.folded.clear();
        self.places.clear();
        for_each_term_at(text, |term, place| {
            self.places.push([self.folded.len()..self.folded.len() + term.len(), place]);
            self.folded.push_str(term);
        });
    }

    pub(super) fn len(&self) -> usize {
        self.places.len()
    }

    #[inline]
    pub(super) fn term(&self, position: usize) -> &str {
        &self.folded[self.places[position][0].clone()]
    }

    /// The bytes of the string that some terms come from.
    pub(super) fn place_of(&self, terms: Range<usize>) -> Range<usize> {
        self.places[terms.start][1].start..self.places[terms.end - 1][1].end
    }
}
