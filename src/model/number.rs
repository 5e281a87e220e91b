//! Numbers that only their text can hold, on their way to and from other serde formats.

use std::sync::LazyLock;

use serde::ser::Error as _;
use serde::{Serialize, Serializer};

use super::marker::{Declined, Marker, SerdeError};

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

    /// The one way to write its value with no exponent and no needless zero. `None` if that would be very long.
    pub(crate) fn to_plain(&self) -> Option<String> {
        const MAX_EXPONENT: u32 = 400;
        if self.exponent.unsigned_abs() > MAX_EXPONENT {
            return None;
        }
        let zeros = "0".repeat(self.exponent.unsigned_abs() as usize);
        let digits = [&zeros, self.whole, self.fraction, &zeros].concat();
        let point = (zeros.len() + self.whole.len()).checked_add_signed(self.exponent as isize)?;
        let whole = digits[..point].trim_start_matches('0');
        let fraction = digits[point..].trim_end_matches('0');
        let sign = if self.is_negative { "-" } else { "" };
        Some(match (whole, fraction) {
            ("", "") => "0".into(),
            ("", _) => format!("{sign}0.{fraction}"),
            (_, "") => format!("{sign}{whole}"),
            _ => format!("{sign}{whole}.{fraction}"),
        })
    }
}

/// The first of serde's numbers that holds what some text says.
pub(crate) enum Narrowest {
    U64(u64),
    I128(i128),
    U128(u128),
    /// serde_json takes the digits as they are.
    Digits,
    F64(f64),
    None,
}

impl Narrowest {
    pub(crate) fn of(text: &str) -> Self {
        let signed = || text.parse().ok().filter(|_| text != "-0").map(Self::I128);
        (text.parse().ok().map(Self::U64))
            .or_else(signed)
            .or_else(|| text.parse().ok().map(Self::U128))
            .or_else(|| json_keeps_digits().then_some(Self::Digits))
            .unwrap_or_else(|| nearest_float(text).map_or(Self::None, Self::F64))
    }
}

pub(crate) fn serialize_number<S: Serializer>(
    text: &str,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let is_ours =
        SerdeError::is::<S::Error>() || typeid::of::<S::Error>() == typeid::of::<Declined>();
    match if is_ours { Narrowest::None } else { Narrowest::of(text) } {
        Narrowest::U64(n) => serializer.serialize_u64(n),
        Narrowest::I128(n) => serializer.serialize_i128(n),
        Narrowest::U128(n) => serializer.serialize_u128(n),
        Narrowest::Digits => {
            text.parse::<serde_json::Number>().map_err(S::Error::custom)?.serialize(serializer)
        }
        Narrowest::F64(x) => serializer.serialize_f64(x),
        Narrowest::None => serializer.serialize_newtype_struct(Marker::Number.name(), text),
    }
}

/// The float that stands for a decimal or `-0`. An integer is never rounded.
pub(crate) fn nearest_float(text: &str) -> Option<f64> {
    text.parse().ok().filter(|x: &f64| x.is_finite() && (text == "-0" || !is_integer(text)))
}
