//! The collations by which SQL compares times, decimals and the like, as the store's queries do.

use std::borrow::Cow;
use std::cmp::Ordering;

use rusqlite::Connection;
use smolsoup::Reading;
use smolsoup::adapter::{can_read_as, compare_as};

use crate::error::Result;

pub(crate) const BINARY: &str = "BINARY";
pub(crate) const NOCASE: &str = "NOCASE";
/// Those that SQLite has itself.
pub(crate) const BUILT_IN: [&str; 3] = [BINARY, NOCASE, "RTRIM"];

const NAMED: [(&str, Reading); 5] = [
    ("time", Reading::Time),
    ("number", Reading::Number),
    ("duration", Reading::Duration),
    ("version", Reading::Version),
    // `natural` is a keyword.
    ("natural_text", Reading::Natural),
];

pub(crate) fn name_of(reading: &Reading) -> Option<&'static str> {
    NAMED.into_iter().find(|(_, own)| own == reading).map(|(name, _)| name)
}

pub(crate) fn register(connection: &Connection) -> Result<()> {
    for (name, reading) in NAMED {
        connection.create_collation(name, move |a, b| compare(&reading, a, b))?;
    }
    Ok(())
}

fn compare(reading: &Reading, a: &str, b: &str) -> Ordering {
    // As among plain texts, `> ''` holds for all the others.
    if a.is_empty() || b.is_empty() {
        return a.len().cmp(&b.len());
    }
    compare_as(reading, &completed(reading, a), &completed(reading, b))
}

/// A year or a month stands for its first day, so that `>= '2027'` means what it does for plain text.
pub(crate) fn completed<'t>(reading: &Reading, text: &'t str) -> Cow<'t, str> {
    let rest = match (reading, text.len()) {
        (Reading::Time, 4) => "-01-01",
        (Reading::Time, 7) => "-01",
        _ => return text.into(),
    };
    let date = format!("{text}{rest}");
    if can_read_as(reading, &date) { date.into() } else { text.into() }
}
