//! Lengths of time, from and to the forms in which std, chrono, jiff and time write them.

use super::owned::OwnedValue;

const NANOS_IN_SECOND: i128 = 1_000_000_000;

/// A length of time, which may be negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Duration {
    pub(crate) nanos: i128,
}

/// How a duration is stored.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub(crate) enum DurationForm {
    /// `{"secs": 90, "nanos": 0}`, as std writes it.
    Dict,
    /// `[90, 0]`, as chrono and time do.
    Pair,
    /// `"PT1M30S"`, as jiff does.
    Text,
}

impl Duration {
    pub(crate) fn new(seconds: i128, nanos: i128) -> Self {
        Self { nanos: seconds * NANOS_IN_SECOND + nanos }
    }

    /// Reads seconds, as in `1.5`, or ISO 8601. A day has 24 hours. Months and years have no one length.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let sign = if text.starts_with('-') { -1 } else { 1 };
        let text = text.strip_prefix(['-', '+']).unwrap_or(text);
        let Some(units) = text.strip_prefix(['P', 'p']) else {
            return Some(Self { nanos: sign * nanos_in(text)? });
        };
        let (days, time) = units.split_once(['T', 't']).unwrap_or((units, ""));
        if days.is_empty() && time.is_empty() {
            return None;
        }
        let days = sum_of_units(days, &[('W', 7 * 86_400), ('D', 86_400)])?;
        let time = sum_of_units(time, &[('H', 3600), ('M', 60), ('S', 1)])?;
        Some(Self { nanos: sign * (days + time) })
    }

    /// Its seconds, as JSON writes a number.
    pub(crate) fn seconds(self) -> String {
        let sign = if self.nanos < 0 { "-" } else { "" };
        format!("{sign}{}", decimal_seconds(self.nanos.abs()))
    }

    pub(crate) fn to_value(self, form: DurationForm) -> OwnedValue {
        let seconds = self.nanos.div_euclid(NANOS_IN_SECOND);
        let nanos = self.nanos.rem_euclid(NANOS_IN_SECOND);
        match form {
            DurationForm::Dict => crate::value!({"secs": seconds, "nanos": nanos}),
            DurationForm::Pair => (seconds, nanos).into(),
            DurationForm::Text => {
                let sign = if self.nanos < 0 { "-" } else { "" };
                let minutes = self.nanos.abs() / (60 * NANOS_IN_SECOND);
                let seconds = decimal_seconds(self.nanos.abs() % (60 * NANOS_IN_SECOND));
                format!("{sign}PT{}H{}M{seconds}S", minutes / 60, minutes % 60).into()
            }
        }
    }
}

fn decimal_seconds(nanos: i128) -> String {
    let text = format!("{}.{:09}", nanos / NANOS_IN_SECOND, nanos % NANOS_IN_SECOND);
    text.trim_end_matches('0').trim_end_matches('.').into()
}

/// The nanoseconds in text such as `1H30M`. `units` has the letters in their order, each with its seconds.
fn sum_of_units(mut text: &str, units: &[(char, i128)]) -> Option<i128> {
    let mut nanos = 0;
    for &(letter, seconds) in units {
        if let Some((count, rest)) = text.split_once([letter, letter.to_ascii_lowercase()]) {
            nanos += seconds * nanos_in(count)?;
            text = rest;
        }
    }
    text.is_empty().then_some(nanos)
}

/// The nanoseconds in a number of seconds that has no sign.
fn nanos_in(seconds: &str) -> Option<i128> {
    let (whole, fraction) = seconds.split_once('.').unwrap_or((seconds, "0"));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(whole) || !is_digits(fraction) || fraction.len() > 9 {
        return None;
    }
    let nanos = fraction.parse::<i128>().ok()? * 10_i128.pow(9 - fraction.len() as u32);
    Some(i128::from(whole.parse::<u64>().ok()?) * NANOS_IN_SECOND + nanos)
}
