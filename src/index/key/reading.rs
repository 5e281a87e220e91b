//! The keys of text that is read as something else.

use super::{number, write, write_instant, write_integer, write_text};
use crate::heap::{Fault, Reading, Value};
use crate::model::{Instant, NumberText};
use crate::schema::Collation;

/// Like [`write`], with a string as `reading` has it.
#[inline]
pub(crate) fn write_as(
    value: Value<'_>,
    reading: &Reading,
    collation: Collation,
    out: &mut Vec<u8>,
) -> Result<bool, Fault> {
    if *reading != Reading::Plain {
        // A tagged enum has the name of a plain variant in a dict of its own.
        let tag = || {
            value
                .as_dict()
                .filter(|dict| dict.len() == 1 && matches!(reading, Reading::Ranked(_)))?
                .iter()
                .next()?
                .1
                .as_str()
        };
        if let Some(text) = value.as_str().or_else(tag) {
            write_text_as(text, reading, collation, out);
            return Ok(true);
        } else if let (Reading::Time, Some(Instant { seconds, nanos })) =
            (reading, instant_in_parts(value))
        {
            write_instant(seconds.into(), nanos, out);
            return Ok(true);
        }
    }
    write(value, collation, out)
}

/// Says whether the text could be read in that way. If not, it has the key of plain text.
#[inline]
pub(crate) fn write_text_as(
    text: &str,
    reading: &Reading,
    collation: Collation,
    out: &mut Vec<u8>,
) -> bool {
    match reading {
        Reading::Time if let Some((instant, _)) = Instant::parse(text) => {
            write_instant(instant.seconds.into(), instant.nanos, out)
        }
        Reading::Number if NumberText::parse(text).is_some() => number::write_text(text, out),
        Reading::Natural => write_text(&with_lengths(&collation.apply(text)), out),
        Reading::Ranked(names) if let Some(rank) = rank_of(text, names, collation) => {
            write_integer(rank as i64, out)
        }
        _ => {
            write_text(&collation.apply(text), out);
            return matches!(reading, Reading::Plain | Reading::Text);
        }
    }
    true
}

fn rank_of(text: &str, names: &[String], collation: Collation) -> Option<usize> {
    let text = collation.apply(text);
    names.iter().position(|name| collation.apply(name) == text)
}

/// Puts its length before each run of digits, and its leading zeros after it, so that it sorts as a number.
fn with_lengths(text: &str) -> String {
    let (mut sortable, mut rest) = (String::with_capacity(text.len() + 8), text);
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        let after = rest[start..].trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &rest[start..rest.len() - after.len()];
        let significant = digits.trim_start_matches('0');
        let len = significant.len().to_string();
        sortable.extend([
            &rest[..start],
            &len.len().min(9).to_string(),
            &len,
            significant,
            &digits[..digits.len() - significant.len()],
        ]);
        rest = after;
    }
    sortable + rest
}

fn instant_in_parts(value: Value<'_>) -> Option<Instant> {
    let (array, mut parts) =
        (value.as_array().filter(|array| matches!(array.len(), 6 | 9))?, [0; 9]);
    for (part, element) in parts.iter_mut().zip(array) {
        *part = element.as_i64()?;
    }
    Instant::of_parts(&parts)
}
