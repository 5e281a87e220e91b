//! The texts that any program may store in a time, a decimal or a UUID, without having the type.
//!
//! A format allows only what lies between its *corners*. A type has the format if it loads each corner as it is
//! written, so whatever the format allows loads too. Anything beyond that, only the program can check.

use super::codec::Witness;
use super::kind::Format;
use crate::heap::{Content, Reading, Value};
use crate::model::{Civil, NumberText, OwnedValue, Precision, is_integer};

/// The end of time in many databases. chrono reads it, and jiff does not.
const LAST_INSTANT: &str = r#""9999-12-31T23:59:59.999999999-23:59""#;
const FIRST_OF_THE_LAST_DAYS: [i64; 2] = [9999, 363];
const MAX_DECIMAL_DIGITS: usize = 28;

impl Format {
    /// As JSON.
    pub(crate) fn corners(self) -> &'static [&'static str] {
        match self {
            Self::Any | Self::Character => &[],
            Self::Instant => &[
                r#""2027-01-31T08:00:00Z""#,
                r#""2028-02-29T08:01:02.123456789+05:45""#,
                r#""0000-01-01T00:00:00+23:59""#,
                r#""9999-12-28T23:59:59.999999999-23:59""#,
            ],
            Self::DateAndTime => &[
                r#""2028-02-29T08:01:02.123456789""#,
                r#""0000-01-01T00:00:00""#,
                r#""9999-12-31T23:59:59.999999999""#,
            ],
            Self::Date => &[r#""2028-02-29""#, r#""0000-01-01""#, r#""9999-12-31""#],
            Self::Decimal => &[
                r#""9.50""#,
                r#""0""#,
                r#""0.000000000000000000000000001""#,
                r#""9999999999999999999999999999""#,
                r#""-9999999999999999999999999999""#,
            ],
            Self::Uuid => &[
                r#""00000000-0000-0000-0000-000000000000""#,
                r#""01234567-89ab-cdef-0123-456789abcdef""#,
                r#""ffffffff-ffff-ffff-ffff-ffffffffffff""#,
            ],
        }
    }

    /// Forms beyond the corners. Those that a type loads are its witnesses, so a narrower type is noticed.
    pub(crate) fn beyond(self) -> &'static [&'static str] {
        match self {
            Self::Instant => &[LAST_INSTANT, r#""+20000-01-01T00:00:00Z""#],
            Self::DateAndTime => &[r#""+20000-01-01T00:00:00""#],
            Self::Date => &[r#""+20000-01-01""#],
            Self::Decimal => &[r#""1000000000000000000000000000000000000001""#],
            Self::Any | Self::Character | Self::Uuid => &[],
        }
    }

    /// `witnesses` are those of the type.
    pub(super) fn allows(self, text: &str, witnesses: &[Witness]) -> bool {
        match self {
            Self::Any => true,
            Self::Character => text.chars().count() == 1,
            Self::Instant => plain_time(text, Precision::Offset).is_some_and(|time| {
                time.parts[..2] < FIRST_OF_THE_LAST_DAYS[..]
                    || witnesses.iter().any(|witness| witness.form == LAST_INSTANT)
            }),
            Self::DateAndTime => plain_time(text, Precision::TimeOfDay).is_some(),
            Self::Date => plain_time(text, Precision::Date).is_some(),
            Self::Decimal => {
                let digits = text.bytes().filter(u8::is_ascii_digit).count();
                digits <= MAX_DECIMAL_DIGITS
                    && !text.contains(['e', 'E'])
                    && NumberText::parse(text).is_some()
            }
            Self::Uuid => {
                text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
                    && text.bytes().all(|byte| matches!(byte, b'-' | b'0'..=b'9' | b'a'..=b'f'))
            }
        }
    }
}

/// The time, if it is written just as RFC 3339 has it, with no leap second and at most nine digits of a fraction.
fn plain_time(text: &str, precision: Precision) -> Option<Civil> {
    let time = Civil::parse(text).filter(|time| time.precision == precision)?;
    let start: &[u8] =
        if precision == Precision::Date { b"0000-00-00" } else { b"0000-00-00T00:00:00" };
    let (own, rest) = text.as_bytes().split_at_checked(start.len())?;
    let is_like = |(wanted, own): (&u8, &u8)| {
        if *wanted == b'0' { own.is_ascii_digit() } else { wanted == own }
    };
    let fraction_len = rest.iter().take_while(|byte| matches!(byte, b'.' | b'0'..=b'9')).count();
    let is_plain = start.iter().zip(own).all(is_like)
        && fraction_len <= 10
        && matches!(rest[fraction_len..], [] | [b'Z'] | [b'+' | b'-', _, _, b':', _, _])
        && time.parts[4] < 60
        && time.parts[6].abs() < 24
        && time.instant().is_some();
    is_plain.then_some(time)
}

/// The forms in which types store the quantity that `value` is. Each is read as exactly that quantity.
pub(super) fn other_spellings(value: Value<'_>, reading: &Reading) -> Vec<OwnedValue> {
    use crate::model::DurationForm::{Dict, Pair, Text};
    match reading {
        Reading::Time => value.as_str().map(time_spellings).unwrap_or_default(),
        // A longer float may be all that is left of a longer number.
        Reading::Number if matches!(value.content(), Content::F64(_)) && !fits_a_float(value) => {
            Vec::new()
        }
        Reading::Number => {
            // Its own digits come first, since they say how exact it is.
            let as_written = value.as_f64().and_then(|_| value.to_json().ok());
            as_written.into_iter().chain(value.as_plain_decimal()).map(OwnedValue::from).collect()
        }
        Reading::Duration => match value.as_duration() {
            Some((duration, _)) => [Text, Pair, Dict].map(|form| duration.to_value(form)).into(),
            None => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// Whether a number has so few digits that any float keeps them.
pub(super) fn fits_a_float(number: Value<'_>) -> bool {
    let digits = number.as_plain_decimal().map(|text| text.replace(['-', '.'], ""));
    digits.is_some_and(|digits| digits.trim_matches('0').len() <= f64::DIGITS as usize)
}

fn time_spellings(text: &str) -> Vec<OwnedValue> {
    // None of these could keep the name of a zone.
    let Some(time) = Civil::parse(text).filter(|_| !text.contains('[')) else { return Vec::new() };
    let mut spellings = Vec::new();
    for (precision, len) in
        [(Precision::Offset, 9), (Precision::TimeOfDay, 6), (Precision::Date, 2)]
    {
        if time.parts[len..].iter().all(|&part| part == 0) {
            // RFC 3339 has no seconds in an offset.
            if time.parts[8] == 0 {
                spellings.push(time.to_text(precision).into());
            }
            spellings.push(time.parts[..len].iter().copied().collect());
        }
    }
    spellings
}

/// `01` is not one, since it would load as the same key as `1`.
pub(super) fn is_integer_key(key: &str) -> bool {
    is_integer(key) && key != "-0"
}
