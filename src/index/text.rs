//! Text without case and accents, and its words, by the rules of Unicode.

use std::borrow::Cow;

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::canonical_combining_class;
use unicode_segmentation::UnicodeSegmentation;

use crate::heap::{Content, Fault, Value};

/// The versions of the rules below. Keys that other versions made cannot be trusted.
pub(crate) fn unicode_rules() -> String {
    let (case, accents, words) = (
        caseless::UNICODE_VERSION,
        unicode_normalization::UNICODE_VERSION,
        unicode_segmentation::UNICODE_VERSION,
    );
    format!(
        "case {}.{}, accents {}.{}, words {}.{}",
        case.0, case.1, accents.0, accents.1, words.0, words.1
    )
}

/// Overlays, the points of Hebrew, Arabic and Syriac, and marks that are placed on any letter.
/// The vowel signs and voicing marks of other scripts are letters to their readers, and stay.
fn is_accent(character: char) -> bool {
    matches!(canonical_combining_class(character), 1 | 10..=36 | 200..)
}

/// `Straße` and `STRASSE`, or `Émile` and `emile`, fold to the same text.
pub(crate) fn fold(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        let is_folded = !text.bytes().any(|byte| byte.is_ascii_uppercase());
        return if is_folded { text.into() } else { text.to_ascii_lowercase().into() };
    }
    let compatible = text.nfd().default_case_fold().nfkd().default_case_fold().nfkd();
    compatible.filter(|&character| !is_accent(character)).collect()
}

/// Shows `visit` each word of `text`, folded.
pub(crate) fn for_each_word(text: &str, mut visit: impl FnMut(&str)) {
    // Unicode keeps `example.org` and `l'été` whole, but people search for their parts.
    let words = text.unicode_words().flat_map(|word| word.split(['.', ':', '\'', '’', '_']));
    words.map(fold).filter(|word| !word.is_empty()).for_each(|word| visit(&word));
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
