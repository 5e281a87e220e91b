//! The terms that text is found by, and what a search asks of them.
//!
//! Where a script has spaces, a term is a word. Where it has none, there is no telling the words
//! apart, so each character and the next make a term, and a search checks the order afterwards.

use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

use crate::heap::{Content, Fault, Value};
use crate::schema::Collation::Folded;
use crate::schema::is_invisible;

/// Unicode keeps `example.org` and `l'été` whole, but people search for their parts.
const SEPARATORS: [char; 6] = ['.', ':', '_', '\'', '’', 'ʼ'];
/// The planner takes the rarest of a phrase's terms. More than these rarely give it a rarer one.
const MAX_TERMS_OF_A_RUN: usize = 8;

/// One thing that some string of an entry must have, for a search to find the entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Sought {
    Term(String),
    TermStarting(String),
    /// No index helps with this one.
    Phrase(String),
}

impl Sought {
    /// What a search for `text` asks for. Unless it `is_whole`, a word may go on.
    pub(crate) fn all_in(text: &str, is_whole: bool) -> Vec<Self> {
        let is_in_word = |c: char| c.is_alphanumeric() || is_unspaced(c) || continues_a_run(c);
        let pieces = text.split(|c| !is_in_word(c)).filter(|piece| piece.contains(is_unspaced));
        let is_one_term =
            |phrase: &str| phrase.chars().count() <= 2 && phrase.chars().all(is_unspaced);
        let mut sought: Vec<_> =
            pieces.map(closed_up).filter(|phrase| !is_one_term(phrase)).map(Self::Phrase).collect();
        for (run, is_unspaced) in runs(text) {
            if !is_unspaced {
                let term = if is_whole { Self::Term } else { Self::TermStarting };
                for_each_word(run, |word| sought.push(term(word.into())));
                continue;
            }
            let run = Folded.apply(run);
            match run.chars().count() {
                0 => {}
                1 => sought.push(Self::TermStarting(run.into())),
                len => sought.extend(
                    pairs(&run)
                        .take(MAX_TERMS_OF_A_RUN.min(len - 1))
                        .map(|pair| Self::Term(pair.into())),
                ),
            }
        }
        sought
    }

    pub(crate) fn is_in(&self, text: &str) -> bool {
        let mut is_found = false;
        match self {
            Self::Term(wanted) => for_each_term(text, |term| is_found |= term == wanted),
            Self::TermStarting(wanted) => {
                for_each_term(text, |term| is_found |= term.starts_with(wanted))
            }
            Self::Phrase(wanted) => is_found = !text.is_ascii() && closed_up(text).contains(wanted),
        }
        is_found
    }
}

/// Shows `visit` each term of `text`, folded.
pub(crate) fn for_each_term(text: &str, mut visit: impl FnMut(&str)) {
    for (run, is_unspaced) in runs(text) {
        match is_unspaced {
            true => pairs(&Folded.apply(run)).for_each(&mut visit),
            false => for_each_word(run, &mut visit),
        }
    }
}

fn for_each_word(text: &str, mut visit: impl FnMut(&str)) {
    let words = text.unicode_words().flat_map(|word| word.split(SEPARATORS));
    words
        .map(|word| Folded.apply(word))
        .filter(|word| !word.is_empty())
        .for_each(|word| visit(&word));
}

/// Each character with the next, and the last one alone.
fn pairs(run: &str) -> impl Iterator<Item = &str> {
    let starts = run.char_indices().map(|(at, _)| at);
    starts.clone().zip(starts.skip(2).chain([run.len(); 2])).map(|(start, end)| &run[start..end])
}

/// Cuts `text` where it changes between scripts with and without spaces, and says which each is.
fn runs(mut text: &str) -> impl Iterator<Item = (&str, bool)> {
    std::iter::from_fn(move || {
        let has_no_spaces = is_unspaced(text.chars().next()?);
        let ends_it =
            |c: char| is_unspaced(c) != has_no_spaces && (is_unspaced(c) || !continues_a_run(c));
        let run;
        (run, text) = text.split_at(text.find(ends_it).unwrap_or(text.len()));
        Some((run, has_no_spaces))
    })
}

fn continues_a_run(character: char) -> bool {
    is_combining_mark(character) || is_invisible(character)
}

/// Folded, and without the optional spaces around a word of another script, as in `iPhone 手机`.
fn closed_up(text: &str) -> String {
    let mut closed = String::with_capacity(text.len());
    for piece in Folded.apply(text).split_whitespace() {
        if closed.ends_with(is_unspaced) == piece.starts_with(is_unspaced) && !closed.is_empty() {
            closed.push(' ');
        }
        closed.push_str(piece);
    }
    closed
}

/// Whether this is a letter of a script that puts no spaces between words.
#[inline]
fn is_unspaced(character: char) -> bool {
    !character.is_ascii()
        && matches!(
            u32::from(character),
            // Thai, Lao, Tibetan, Myanmar and Khmer.
            0xE01..=0xE3A | 0xE40..=0xE4E | 0xE81..=0xECE | 0xEDC..=0xEDF | 0xF0B | 0xF40..=0xFBC
            | 0x1000..=0x103F | 0x1050..=0x108F | 0x1780..=0x17D3
            // The Tai scripts, Balinese, Yi and Javanese.
            | 0x1950..=0x19C9 | 0x1A20..=0x1A7C | 0x1B00..=0x1B4C | 0xA000..=0xA48C | 0xA980..=0xA9C0
            // Kana and Bopomofo.
            | 0x3041..=0x309F | 0x30A1..=0x30FA | 0x30FC..=0x30FF | 0x3105..=0x312F | 0x31F0..=0x31FF
            | 0xFF66..=0xFF9F
            // Han.
            | 0x2E80..=0x2FDF | 0x3005..=0x3007 | 0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF
            | 0x20000..=0x3FFFF
        )
}

/// Shows `visit` each string in `value`. Keys of dicts do not count.
pub(crate) fn for_each_string<'v>(
    value: Value<'v>,
    visit: &mut dyn FnMut(&'v str),
) -> Result<(), Fault> {
    fn descend<'v>(value: Value<'v>, visit: &mut dyn FnMut(&'v str)) {
        match value.content() {
            Content::String(text) | Content::Symbol(text) => visit(text),
            Content::Array(array) => array.iter().for_each(|value| descend(value, visit)),
            Content::Dict(dict) => dict.values().for_each(|value| descend(value, visit)),
            Content::Pairs(pairs) => pairs.iter().for_each(|(_, value)| descend(value, visit)),
            _ => {}
        }
    }
    if !value.is_missing() {
        value.validate().map_err(|_| Fault::Malformed)?;
        descend(value, visit);
    }
    Ok(())
}
