//! Keeping stored text from being run by a spreadsheet.
//!
//! A cell that starts as a formula does gets an apostrophe in front, which spreadsheets take to mean text. So does one
//! that has apostrophes there already, and so an import can take exactly one off again.

use std::borrow::Cow;

pub fn defused(text: Cow<'_, str>) -> Cow<'_, str> {
    if is_like_formula(&text) { format!("'{text}").into() } else { text }
}

#[inline]
pub fn restored(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| is_like_formula(text)).unwrap_or(cell)
}

fn is_like_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    // A decimal is stored as text, and should still add up.
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_negative_number =
        text.strip_prefix('-').is_some_and(|number| number.splitn(2, '.').all(is_digits));
    text.starts_with(['\t', '\r'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
            && !is_negative_number
}
