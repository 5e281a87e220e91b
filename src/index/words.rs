//! The terms that text is found by, and what a search asks of them.
//!
//! Where a script has spaces, a term is a word or an emoji. Where it has none, there is no telling the words
//! apart, so each character and the next make a term, and a search checks the order afterwards.

use std::ops::Range;

use unicode_normalization::char::is_combining_mark;
use unicode_properties::UnicodeEmoji;
use unicode_segmentation::UnicodeSegmentation;

use crate::heap::{Content, Fault, Step, Value};
use crate::schema::Collation::Folded;
use crate::schema::Described;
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
                for_each_word(run, |word, _| sought.push(term(word.into())));
                continue;
            }
            let run = Folded.apply(run);
            match run.chars().count() {
                0 => {}
                1 => sought.push(Self::TermStarting(run.into())),
                len => sought.extend(
                    pairs(&run)
                        .take(MAX_TERMS_OF_A_RUN.min(len - 1))
                        .map(|(pair, _)| Self::Term(pair.into())),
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
    for_each_term_at(text, |term, _| visit(term));
}

/// The same, with the bytes of `text` that each comes from.
pub(crate) fn for_each_term_at(text: &str, mut visit: impl FnMut(&str, Range<usize>)) {
    let range_of = |part: &str| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        start..start + part.len()
    };
    let mut rest = text;
    while !rest.is_empty() {
        let (ascii, other, later) = split_at_spaces(rest);
        for_each_ascii_word(ascii, |term, word| visit(term, range_of(word)));
        for_each_term_by_unicode(other, range_of, &mut visit);
        rest = later;
    }
}

/// Cuts `text` before two spaces, where no term goes on: into ASCII, a piece that is not, and the rest.
fn split_at_spaces(text: &str) -> (&str, &str, &str) {
    if text.is_ascii() {
        return (text, "", "");
    }
    let first_other = text.bytes().take_while(u8::is_ascii).count();
    let start = text[..first_other].rfind(' ').unwrap_or(0);
    let end = text[first_other..].find(' ').map_or(text.len(), |len| first_other + len);
    (&text[..start], &text[start..end], &text[end..])
}

fn for_each_term_by_unicode(
    text: &str,
    range_of: impl Fn(&str) -> Range<usize>,
    visit: &mut impl FnMut(&str, Range<usize>),
) {
    for (run, is_unspaced) in runs(text) {
        if !is_unspaced {
            for_each_word(run, |term, word| visit(term, range_of(word)));
            continue;
        }
        let folded = Folded.apply(run);
        let sources = (folded != run).then(|| sources_of_folded(run, &folded));
        for (position, (term, place)) in pairs(&folded).enumerate() {
            let Some(sources) = &sources else {
                visit(term, range_of(&run[place]));
                continue;
            };
            let [first, last] =
                [position, position + 1].map(|own| sources[own.min(sources.len() - 1)]);
            visit(term, range_of(first).start..range_of(last).end);
        }
    }
}

/// For each character of `folded`, the part of `run` that it comes from.
fn sources_of_folded<'t>(run: &'t str, folded: &str) -> Vec<&'t str> {
    let characters =
        |text: &'t str| text.char_indices().map(move |(at, own)| &text[at..at + own.len_utf8()]);
    let mut sources = Vec::new();
    for cluster in run.graphemes(true) {
        match Folded.apply(cluster).chars().count() {
            count if count == cluster.chars().count() => sources.extend(characters(cluster)),
            count => sources.extend(std::iter::repeat_n(cluster, count)),
        }
    }
    // Folding does not reach across clusters. If it ever did, the places would be a little off, and the terms right.
    sources.resize(folded.chars().count(), sources.last().copied().unwrap_or(run));
    sources
}

/// Whether a term is one character of a script without spaces, which is how a run of them ends.
pub(crate) fn ends_a_run(term: &str) -> bool {
    term.chars().count() == 1 && term.starts_with(is_unspaced)
}

/// Shows `visit` each word, folded and as it stands.
fn for_each_word<'t>(text: &'t str, mut visit: impl FnMut(&str, &'t str)) {
    for segment in text.split_word_bounds() {
        if segment.contains(char::is_alphanumeric) && !segment.starts_with(is_emoji) {
            for word in segment.split(SEPARATORS) {
                visit_folded(word, word, &mut visit);
            }
        } else if segment.contains(is_emoji) {
            // A search for a hand finds it in every skin tone.
            let plain: String =
                segment.chars().filter(|&c| is_emoji(c) && !is_skin_tone(c)).collect();
            visit_folded(&plain, segment.trim_start(), &mut visit);
        }
    }
}

fn visit_folded<'t>(term: &str, word: &'t str, visit: &mut impl FnMut(&str, &'t str)) {
    let term = Folded.apply(term);
    if !term.is_empty() {
        visit(&term, word);
    }
}

/// Digits and the signs for copyright and trade marks can be drawn as emoji too, but are mostly text.
fn is_emoji(character: char) -> bool {
    !character.is_ascii() && !matches!(character, '©' | '®' | '™') && character.is_emoji_char()
}

fn is_skin_tone(character: char) -> bool {
    ('\u{1F3FB}'..='\u{1F3FF}').contains(&character)
}

/// The same for ASCII, where Unicode's rules come to this.
fn for_each_ascii_word<'t>(text: &'t str, mut visit: impl FnMut(&str, &'t str)) {
    let bytes = text.as_bytes();
    let mut start = 0;
    let mut has_capital = false;
    let mut folded = String::new();
    for (at, byte) in bytes.iter().chain(b" ").enumerate() {
        if is_in_ascii_word(bytes, at) {
            has_capital |= byte.is_ascii_uppercase();
            continue;
        } else if at > start {
            let word = &text[start..at];
            if has_capital {
                word.clone_into(&mut folded);
                folded.make_ascii_lowercase();
            }
            visit(if has_capital { &folded } else { word }, word);
        }
        has_capital = false;
        start = at + 1;
    }
}

/// Whether a text that is all ASCII has a part of a word at this place.
#[inline]
pub(crate) fn is_in_ascii_word(text: &[u8], at: usize) -> bool {
    let is_digit_at = |at: usize| text.get(at).is_some_and(u8::is_ascii_digit);
    match text.get(at) {
        Some(b',' | b';') => at > 0 && is_digit_at(at - 1) && is_digit_at(at + 1),
        byte => byte.is_some_and(u8::is_ascii_alphanumeric),
    }
}

/// Each character with the next, and the last one alone, each with its bytes.
fn pairs(run: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    let starts = run.char_indices().map(|(at, _)| at);
    let places = starts.clone().zip(starts.skip(2).chain([run.len(); 2]));
    places.map(|(start, end)| (&run[start..end], start..end))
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

/// Shows `visit` each string in `value`. Keys of dicts do not count, and nor do the names of variants where
/// `described` tells them from text.
pub(crate) fn for_each_string<'v>(
    value: Value<'v>,
    described: Option<Described<'_>>,
    visit: &mut dyn FnMut(&'v str),
) -> Result<(), Fault> {
    fn descend<'v>(value: Value<'v>, own: Option<Described<'_>>, visit: &mut dyn FnMut(&'v str)) {
        let inside = |step| own.and_then(|own| own.inside(value, step));
        match value.content() {
            Content::String(text) | Content::Symbol(text)
                if !own.is_some_and(Described::is_variant_name) =>
            {
                visit(text)
            }
            Content::Array(array) => array
                .iter()
                .enumerate()
                .for_each(|(index, one)| descend(one, inside(Step::Index(index)), visit)),
            Content::Dict(dict) => {
                for (key, one) in dict.iter() {
                    descend(one, inside(Step::Key(key)), visit);
                }
            }
            Content::Pairs(pairs) => {
                for (_, one) in pairs.iter() {
                    descend(one, inside(Step::Key("")), visit);
                }
            }
            _ => {}
        }
    }
    // A string needs no check beside that of reading it.
    match value.as_str() {
        Some(_) if described.is_some_and(Described::is_variant_name) => {}
        Some(text) => visit(text),
        None if value.is_missing() => {}
        None => value
            .validate()
            .map(|()| descend(value, described, visit))
            .map_err(|_| Fault::Malformed)?,
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ascii_has_the_words_that_unicode_gives_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let letters = (0..random.usize(..9))
                .map(|_| random.choice(*b"aZ19,;.:_'- \"\n").map_or(' ', char::from));
            let text = letters.collect::<String>();
            let mut quick = Vec::new();
            let mut full = Vec::new();
            for_each_ascii_word(&text, |term, word| quick.push((term.to_string(), word)));
            for_each_word(&text, |term, word| full.push((term.to_string(), word)));
            assert_eq!(quick, full, "{text:?}");
        }
    }

    #[test]
    fn cutting_a_text_at_spaces_changes_no_term() {
        let characters: Vec<char> =
            "aZ1,.'   éΣ海が🌵🇳🇴\u{301}\u{200d}\u{ad}\u{3099}".chars().collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let text: String =
                (0..9).map(|_| characters[random.usize(..characters.len())]).collect();
            let mut cut = Vec::new();
            let mut whole = Vec::new();
            for_each_term(&text, |term| cut.push(term.to_string()));
            for_each_term_by_unicode(&text, |_| 0..0, &mut |term, _| whole.push(term.to_string()));
            assert_eq!(cut, whole, "{text:?}");
        }
    }
}
