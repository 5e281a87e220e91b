//! The ways in which strings can be compared.

use std::borrow::Cow;

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::canonical_combining_class;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "it is public only for the derive's code")]
pub enum Collation {
    #[default]
    Exact,
    /// Without regard to case.
    Caseless,
    /// Without regard to case, accents and width.
    Folded,
}

impl Collation {
    /// The form in which `text` is compared.
    #[inline]
    pub(crate) fn apply(self, text: &str) -> Cow<'_, str> {
        match self {
            Self::Exact => text.into(),
            _ if text.is_ascii() => {
                if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
                    text.to_ascii_lowercase().into()
                } else {
                    text.into()
                }
            }
            _ if text.chars().all(is_plain_han_or_kana) => text.into(),
            Self::Caseless => text.nfd().default_case_fold().nfc().collect(),
            Self::Folded => fold(text).into(),
        }
    }
}

/// Nearly all Chinese and Japanese is written in these, which have no other form.
fn is_plain_han_or_kana(character: char) -> bool {
    matches!(character, 'ぁ'..='ゖ' | 'ァ'..='ヺ' | 'ー' | '々' | '\u{4E00}'..='\u{9FFF}')
}

/// The versions of Unicode that case, accents and words are taken from.
pub(super) fn unicode_versions() -> String {
    let case = caseless::UNICODE_VERSION;
    let accents = unicode_normalization::UNICODE_VERSION;
    let words = unicode_segmentation::UNICODE_VERSION;
    format!(
        "case {}.{}, accents {}.{}, words {}.{}",
        case.0, case.1, accents.0, accents.1, words.0, words.1
    )
}

fn fold(text: &str) -> String {
    let mut folded = String::new();
    let mut start = 0;
    let mut follows_digit = false;
    for (at, character) in text.char_indices() {
        // Written plainly, `10³` would be 103 and `1½` would start with 11.
        if follows_digit && matches!(character, '²' | '³' | '¹' | '¼'..='¾' | '⁰'..='₉' | '⅐'..='⅟')
        {
            fold_into(&text[start..at], &mut folded);
            folded.push(character);
            start = at + character.len_utf8();
        } else {
            follows_digit = character.is_ascii_digit();
        }
    }
    fold_into(&text[start..], &mut folded);
    folded.nfc().collect()
}

fn fold_into(text: &str, out: &mut String) {
    let mut base = ' ';
    for character in text.nfd().default_case_fold().nfkd().default_case_fold().nfkd() {
        let is_mark = canonical_combining_class(character) > 0;
        if is_invisible(character) || (is_mark && is_accent(character, base)) {
            continue;
        }
        base = if is_mark { base } else { character };
        match plain_spelling(character) {
            Some(plain) => out.push_str(plain),
            None => out.push(character),
        }
    }
}

/// Soft hyphens, joiners, marks of direction, variation selectors and the Arabic stretch.
pub(crate) fn is_invisible(character: char) -> bool {
    matches!(
        u32::from(character),
        0xAD | 0x34F | 0x61C | 0x640 | 0x200B..=0x200F | 0x202A..=0x202E | 0x2060..=0x2069
            | 0xFE00..=0xFE0F | 0xFEFF | 0xE0100..=0xE01EF
    )
}

/// Whether readers take `base` for the same letter with and without `mark`. In most scripts, and on
/// signs, a mark makes another letter: `й` is not `и`, and `≠` is not `=`.
fn is_accent(mark: char, base: char) -> bool {
    const GRAVE: char = '\u{300}';
    const ACUTE: char = '\u{301}';
    const DIAERESIS: char = '\u{308}';
    match u32::from(base) {
        _ if !base.is_alphabetic() => false,
        // Latin and Greek, then Hebrew and Syriac.
        ..0x400 | 0x1D00..0x2000 | 0x2C60..0x2C80 | 0x590..0x600 | 0x700..0x750 => true,
        // Cyrillic has marks of stress, and `ё` is mostly written `е`. But `ѓ` and `ќ` are letters.
        0x400..0x530 => match mark {
            GRAVE => true,
            ACUTE => !matches!(base, 'г' | 'к'),
            DIAERESIS => base == 'е',
            _ => false,
        },
        // Arabic vowels are optional. A hamza is too, but only on an alef.
        0x600..0x700 | 0x750..0x780 => base == '\u{627}' || !matches!(mark, '\u{654}' | '\u{655}'),
        _ => false,
    }
}

/// How people type the letters that Unicode does not take apart.
fn plain_spelling(letter: char) -> Option<&'static str> {
    Some(match letter {
        'ⱥ' => "a",
        'æ' => "ae",
        'ƀ' | 'ƃ' | 'ɓ' => "b",
        'ƈ' | 'ȼ' => "c",
        'đ' | 'ƌ' | 'ɖ' | 'ɗ' | 'ð' => "d",
        'ɇ' => "e",
        'ƒ' => "f",
        'ǥ' | 'ɠ' => "g",
        'ħ' | 'ɦ' | 'ⱨ' => "h",
        'ɨ' | 'ı' => "i",
        'ɉ' | 'ʝ' => "j",
        'ƙ' | 'ⱪ' => "k",
        'ł' | 'ƚ' | 'ɫ' | 'ɬ' | 'ⱡ' => "l",
        'ɱ' => "m",
        'ƞ' | 'ɲ' | 'ŋ' => "n",
        'ø' => "o",
        'œ' => "oe",
        'ƥ' | 'ᵽ' => "p",
        'ɋ' => "q",
        'ɍ' | 'ɽ' => "r",
        'ȿ' | 'ʂ' => "s",
        'ŧ' | 'ƭ' | 'ʈ' | 'ⱦ' => "t",
        'þ' => "th",
        'ʉ' => "u",
        'ʋ' => "v",
        'ⱳ' => "w",
        'ƴ' | 'ɏ' | 'ỿ' => "y",
        'ƶ' | 'ȥ' | 'ɀ' | 'ᶎ' | 'ⱬ' => "z",

        // The Persian forms of yeh and kaf, and the alef wasla.
        '\u{6CC}' => "\u{64A}",
        '\u{6A9}' => "\u{643}",
        '\u{671}' => "\u{627}",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folding_leaves_plain_han_and_kana_as_they_are() {
        let all: String = ('\0'..=char::MAX).filter(|&own| is_plain_han_or_kana(own)).collect();
        assert_eq!(fold(&all), all);
        assert_eq!(all.nfd().default_case_fold().nfc().collect::<String>(), all);
    }
}
