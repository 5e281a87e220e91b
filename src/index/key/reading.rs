//! The keys of text that is read as something else.

use std::cmp::Ordering;

use super::{number, write, write_instant, write_integer, write_text};
use crate::heap::{Fault, Reading, Value};
use crate::model::{Duration, Instant, NumberText};
use crate::schema::Collation;

/// Compares two texts as an index with this reading does. One that cannot be read comes after those that can.
pub fn compare_as(reading: &Reading, a: &str, b: &str) -> Ordering {
    if *reading == Reading::Time
        && let (Some(a), Some(b)) = (Instant::parse(a), Instant::parse(b))
    {
        return (a.seconds, a.nanos).cmp(&(b.seconds, b.nanos));
    }
    let [a, b] = [a, b].map(|text| {
        let mut key = Vec::new();
        write_text_as(text, reading, Collation::Exact, &mut key);
        key
    });
    a.cmp(&b)
}

/// Whether a text is what this reading reads, such as a time.
pub fn can_read_as(reading: &Reading, text: &str) -> bool {
    write_text_as(text, reading, Collation::Exact, &mut Vec::new())
}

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
        } else if *reading == Reading::Time
            && let Some(Instant { seconds, nanos }) = value.as_instant()
        {
            write_instant(seconds.into(), nanos, out);
            return Ok(true);
        } else if *reading == Reading::Duration
            && let Some((duration, _)) = value.as_duration()
        {
            number::write_text(&duration.seconds(), out);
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
        Reading::Time if let Some(instant) = Instant::parse(text) => {
            write_instant(instant.seconds.into(), instant.nanos, out)
        }
        Reading::Number if NumberText::parse(text).is_some() => number::write_text(text, out),
        Reading::Duration if let Some(duration) = Duration::parse(text) => {
            number::write_text(&duration.seconds(), out)
        }
        Reading::Version if let Some(sortable) = sortable_version(text) => {
            write_text(&sortable, out)
        }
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
    let mut sortable = String::with_capacity(text.len() + 8);
    let mut rest = text;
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

/// Text that sorts as the semantic version does. Build metadata breaks ties, as in the semver crate.
fn sortable_version(text: &str) -> Option<String> {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    // Numbers come before words, and `!` before any character of an identifier.
    let identifiers = |list: &str| -> String {
        let sortable = |part| {
            if is_number(part) { format!("!0{}", with_lengths(part)) } else { format!("!1{part}") }
        };
        list.split('.').map(sortable).collect()
    };
    let (version, build) = text.split_once('+').map_or((text, None), |(a, b)| (a, Some(b)));
    let (core, pre_release) =
        version.split_once('-').map_or((version, None), |(a, b)| (a, Some(b)));
    if core.split('.').count() != 3 || !core.split('.').all(is_number) {
        return None;
    }
    let pre_release = pre_release.map_or("~".into(), identifiers);
    let build = build.map_or(String::new(), identifiers);
    Some(format!("{}{pre_release} {build}", with_lengths(core)))
}
