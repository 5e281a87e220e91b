//! Numbers that only their text can hold, on their way to and from other serde formats.

use std::sync::LazyLock;

use serde::ser::Error as _;
use serde::{Serialize, Serializer};

use super::marker::{Marker, SerdeError};

/// Whether this program has serde_json's `arbitrary_precision`, and so passes numbers as text.
pub(crate) fn json_keeps_digits() -> bool {
    static KEEPS_DIGITS: LazyLock<bool> =
        LazyLock::new(|| "1e999".parse::<serde_json::Number>().is_ok());
    *KEEPS_DIGITS
}

/// Whether `text` is an integer as JSON writes one.
pub(crate) fn is_integer(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    is_digits(digits) && (digits == "0" || !digits.starts_with('0'))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A number as JSON writes one, taken apart.
pub(crate) struct NumberText<'t> {
    pub(crate) is_negative: bool,
    pub(crate) whole: &'t str,
    pub(crate) fraction: &'t str,
    pub(crate) exponent: i32,
}

impl<'t> NumberText<'t> {
    pub(crate) fn parse(text: &'t str) -> Option<Self> {
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, "0"));
        (is_integer(whole) && is_digits(fraction)).then_some(Self {
            is_negative: whole.starts_with('-'),
            whole: whole.trim_start_matches('-'),
            fraction,
            exponent: exponent.parse().ok()?,
        })
    }
}

/// Other formats get the widest number that serde has, or the digits where serde_json keeps them.
pub(crate) fn serialize_number<S: Serializer>(
    text: &str,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let as_json = || text.parse::<serde_json::Number>().map_err(S::Error::custom);
    if SerdeError::is::<S::Error>() {
        serializer.serialize_newtype_struct(Marker::Number.name(), text)
    } else if let Ok(n) = text.parse() {
        serializer.serialize_u64(n)
    } else if let Ok(n) = text.parse()
        && text != "-0"
    {
        serializer.serialize_i128(n)
    } else if let Ok(n) = text.parse() {
        serializer.serialize_u128(n)
    } else if json_keeps_digits() {
        as_json()?.serialize(serializer)
    } else if let Some(x) = nearest_float(text) {
        serializer.serialize_f64(x)
    } else {
        serializer.serialize_newtype_struct(Marker::Number.name(), text)
    }
}

/// The float that stands for a decimal or `-0`. An integer is never rounded.
pub(crate) fn nearest_float(text: &str) -> Option<f64> {
    text.parse().ok().filter(|x: &f64| x.is_finite() && (text == "-0" || !is_integer(text)))
}
