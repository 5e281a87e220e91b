//! Adding numbers up, with a result that depends neither on their order nor on how they are shared among threads.
//!
//! Integers and decimals are added exactly. So is a float with few digits, as the decimal that it prints as: that is
//! what a price in JSON is, and it makes 0.1 and 0.2 come to 0.3. Other floats are added exactly in binary.

use serde::{Deserialize, Serialize};

use super::floats::FloatSum;
use crate::heap::{Content, HeapItem, Reading, Value};
use crate::model::{Duration, DurationForm, NumberText, OwnedValue};

const TOO_LONG: &str = "a number that takes the sum past 38 digits";

/// A float counts as a decimal if it has at most 15 digits, of which at most this many are after the point.
const SHORT_SCALE: u32 = 8;
/// How many units of that scale the last digit of a coarser one is worth.
const UNITS_AT_SCALE: [i64; 8] =
    [100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1_000, 100, 10];

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Sum {
    count: u64,
    /// The integers and decimals.
    exact: Fixed,
    /// The floats that count as decimals, in units of ten to the power of minus [`SHORT_SCALE`].
    short_floats: i128,
    /// Whether a decimal was stored as text, so that the sum is given as text.
    has_text: bool,
    /// Whether a float had a fraction, so that the sum is given as a float.
    has_float: bool,
    rare: Option<Box<RareParts>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct RareParts {
    long_floats: FloatSum,
    /// In the form that the total is given in.
    durations: Option<(Duration, DurationForm)>,
}

/// `units` times ten to the power of minus `scale`.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Fixed {
    units: i128,
    scale: u32,
}

impl Fixed {
    /// The same as `parse` for up to 18 digits with a point among them or none, which is what prices are.
    #[inline]
    fn parse_short(text: &[u8]) -> Option<Self> {
        let mut units = 0_i64;
        let mut scale = 0;
        if text.is_empty() || text.len() > 18 {
            return None;
        }
        for (at, &byte) in text.iter().enumerate() {
            match byte {
                b'0'..=b'9' => units = 10 * units + i64::from(byte - b'0'),
                b'.' if scale == 0 && at > 0 && at + 1 < text.len() => scale = text.len() - at - 1,
                _ => return None,
            }
        }
        // A leading zero is for `parse` to judge.
        let has_leading_zero = text[0] == b'0' && text.get(1).is_some_and(u8::is_ascii_digit);
        (!has_leading_zero).then_some(Self { units: units.into(), scale: scale as u32 })
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        let number = NumberText::parse(text).ok_or("text that is no number")?;
        let fraction = if text.contains('.') { number.fraction } else { "" };
        let mut digits = number.whole.bytes().chain(fraction.bytes());
        let push =
            |units: i128, digit: u8| units.checked_mul(10)?.checked_add((digit - b'0').into());
        let size = digits.try_fold(0, push).ok_or(TOO_LONG)?;
        let units = if number.is_negative { -size } else { size };
        let scale = fraction.len() as i64 - i64::from(number.exponent);
        let places = u32::try_from(scale.unsigned_abs()).map_err(|_| TOO_LONG)?;
        Ok(if scale < 0 {
            Self::from(shifted(units, places)?)
        } else {
            Self { units, scale: places }
        })
    }

    #[inline]
    fn plus(self, other: Self) -> Result<Self, &'static str> {
        let scale = self.scale.max(other.scale);
        let own = shifted(self.units, scale - self.scale)?;
        let units = own.checked_add(shifted(other.units, scale - other.scale)?);
        Ok(Self { units: units.ok_or(TOO_LONG)?, scale })
    }

    fn without_trailing_zeros(mut self) -> Self {
        while self.scale > 0 && self.units % 10 == 0 {
            self = Self {
                units: self.units / 10,
                scale: if self.units == 0 { 0 } else { self.scale - 1 },
            };
        }
        self
    }

    fn to_f64(self) -> f64 {
        // One division of two exact floats rounds rightly.
        if self.units.unsigned_abs() < 1 << 53 && self.scale <= 22 {
            return self.units as f64 / 10_i128.pow(self.scale) as f64;
        }
        format!("{}e-{}", self.units, self.scale).parse().expect("it is a number")
    }

    fn to_text(self) -> String {
        let scale = self.scale as usize;
        let sign = if self.units < 0 { "-" } else { "" };
        let digits = format!("{:01$}", self.units.unsigned_abs(), scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        format!("{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" })
    }
}

impl From<i128> for Fixed {
    #[inline]
    fn from(units: i128) -> Self {
        Self { units, scale: 0 }
    }
}

impl Sum {
    pub(super) fn of_integers(sum: i128, count: u64) -> Self {
        Self { count, exact: sum.into(), ..Self::default() }
    }

    /// Adds an integer, an `f64`, or a short decimal if text is read so, unless it is too much. Says whether it did.
    #[inline]
    pub(super) fn add_if_plain(&mut self, value: Value<'_>, reads_numbers: bool) -> bool {
        // A float that is stored as a short decimal needs no arithmetic on floats. A whole one counts as an integer.
        if let Some((digits, scale)) = value.short_decimal()
            && let units = i64::from(digits) * UNITS_AT_SCALE[usize::from(scale)]
            && units % UNITS_AT_SCALE[0] != 0
        {
            self.short_floats += i128::from(units);
            self.has_float = true;
            self.count += 1;
            return true;
        }
        self.add_other_plain(value, reads_numbers)
    }

    #[inline]
    fn add_other_plain(&mut self, value: Value<'_>, reads_numbers: bool) -> bool {
        let added = match value.item() {
            HeapItem::Int(n) => self.add_exact(i128::from(n).into()),
            HeapItem::F64(x) => self.add_float(x),
            _ if reads_numbers
                && let Some(decimal) = value.text_bytes().and_then(Fixed::parse_short) =>
            {
                self.add_decimal(decimal)
            }
            _ => return false,
        };
        self.count += u64::from(added.is_ok());
        added.is_ok()
    }

    /// The error says what the value is.
    #[inline]
    pub(super) fn add(&mut self, value: Value<'_>, reading: &Reading) -> Result<(), &'static str> {
        match value.content() {
            Content::Int(n) => self.add_exact(i128::from(n).into())?,
            Content::F64(x) => self.add_float(x)?,
            Content::F32(x) => self.add_float(as_printed(x))?,
            // An index has one key for 2 and 2.00, so they have to count alike.
            Content::BigInt(text) | Content::Decimal(text) => {
                self.add_exact(Fixed::parse(text)?.without_trailing_zeros())?
            }
            Content::String(text) | Content::Symbol(text) => match reading {
                Reading::Number => self.add_decimal(Fixed::parse(text)?)?,
                Reading::Duration => self.add_duration(
                    value.as_duration().ok_or("text that is no duration of a fixed length")?,
                )?,
                _ => {
                    return Err("text; end the path with `[number]` or `[duration]` to read it so");
                }
            },
            content => {
                let may_be_one =
                    *reading == Reading::Duration || matches!(content, Content::Dict(_));
                let duration = value.as_duration().filter(|_| may_be_one);
                self.add_duration(duration.ok_or("something other than a number")?)?;
            }
        }
        self.count += 1;
        Ok(())
    }

    /// The same for what a closure has given, unless it is neither a plain number nor text. Says whether it did.
    pub(super) fn add_computed(&mut self, value: &OwnedValue) -> Result<bool, &'static str> {
        match value {
            OwnedValue::Int(n) => self.add_exact(i128::from(*n).into())?,
            OwnedValue::F64(x) => self.add_float(*x)?,
            OwnedValue::String(text) if let Some(short) = Fixed::parse_short(text.as_bytes()) => {
                self.add_decimal(short)?
            }
            OwnedValue::String(text) if NumberText::parse(text).is_some() => {
                self.add_decimal(Fixed::parse(text)?)?
            }
            _ => return Ok(false),
        }
        self.count += 1;
        Ok(true)
    }

    pub(super) fn merge(&mut self, other: Self) -> Result<(), &'static str> {
        self.count += other.count;
        self.has_text |= other.has_text;
        self.has_float |= other.has_float;
        self.short_floats += other.short_floats;
        if let Some(rare) = other.rare {
            self.rare.get_or_insert_default().long_floats.merge(&rare.long_floats);
            rare.durations.map(|durations| self.add_duration(durations)).transpose()?;
        }
        self.add_exact(other.exact)
    }

    #[inline]
    fn add_exact(&mut self, more: Fixed) -> Result<(), &'static str> {
        self.exact = self.exact.plus(more)?;
        Ok(())
    }

    /// For one that was text.
    #[inline]
    fn add_decimal(&mut self, decimal: Fixed) -> Result<(), &'static str> {
        self.has_text = true;
        self.add_exact(decimal)
    }

    #[inline]
    fn add_float(&mut self, x: f64) -> Result<(), &'static str> {
        // An index has one key for 2 and 2.0. 2⁶³ is cut down to the greatest integer, which rounds to 2⁶³ again.
        if x as i64 as f64 == x && x as i64 != i64::MAX {
            return self.add_exact(i128::from(x as i64).into());
        }
        self.has_float = true;
        match short_units(x) {
            Some(units) => self.short_floats += units,
            None => self.rare.get_or_insert_default().long_floats.add(x),
        }
        Ok(())
    }

    fn add_duration(&mut self, (more, form): (Duration, DurationForm)) -> Result<(), &'static str> {
        let durations = &mut self.rare.get_or_insert_default().durations;
        let (sum, own_form) = durations.get_or_insert((Duration::default(), form));
        sum.nanos = sum.nanos.checked_add(more.nanos).ok_or(TOO_LONG)?;
        *own_form = form.max(*own_form);
        Ok(())
    }

    /// The total if there are durations in it. A number beside those counts as seconds.
    fn as_duration(&self) -> Option<(Duration, DurationForm)> {
        let (sum, form) = self.rare.as_ref()?.durations?;
        let nanos = sum.nanos.saturating_add((self.to_f64() * 1e9).round() as i128);
        Some((Duration { nanos }, form))
    }

    fn to_f64(&self) -> f64 {
        let short = Fixed { units: self.short_floats, scale: SHORT_SCALE };
        let decimals = match self.exact.plus(short) {
            Ok(both) => both.to_f64(),
            Err(_) => self.exact.to_f64() + short.to_f64(),
        };
        let Some(rare) = &self.rare else { return decimals };
        let mut all = rare.long_floats.clone();
        all.add(decimals);
        all.rounded()
    }

    /// A float if one had a fraction. Otherwise it is exact, and text if a decimal was.
    pub(super) fn total(&self) -> OwnedValue {
        if let Some((duration, form)) = self.as_duration() {
            return duration.to_value(form);
        } else if self.has_float {
            return self.to_f64().into();
        } else if self.has_text {
            return self.exact.to_text().into();
        }
        match self.exact.without_trailing_zeros() {
            Fixed { units, scale: 0 } => units.into(),
            short if short.units.unsigned_abs() < 10_u128.pow(15) => short.to_f64().into(),
            long => OwnedValue::Decimal(long.to_text()),
        }
    }

    pub(super) fn mean(&self) -> OwnedValue {
        let seconds = self.as_duration().map(|(duration, _)| duration.nanos as f64 / 1e9);
        let total = seconds.unwrap_or_else(|| self.to_f64());
        if self.count == 0 { OwnedValue::Null } else { (total / self.count as f64).into() }
    }
}

/// The decimal that `x` prints as, in units of [`SHORT_SCALE`], if that is short.
#[inline]
fn short_units(x: f64) -> Option<i128> {
    let (factor, to_units) = if x.abs() < 1e7 { (1e8, 1) } else { (1e4, 10_000) };
    let scaled = (x * factor + 0.5_f64.copysign(x)) as i64;
    // No two decimals of 15 digits round to the same float.
    (x.abs() < 1e11 && scaled as f64 / factor == x).then(|| i128::from(scaled) * to_units)
}

/// `4.3_f32` is 4.3, as it is in an index.
fn as_printed(x: f32) -> f64 {
    zmij::Buffer::new().format(x).parse().unwrap_or(x.into())
}

#[inline]
fn shifted(units: i128, places: u32) -> Result<i128, &'static str> {
    if places == 0 {
        return Ok(units);
    }
    10_i128.checked_pow(places).and_then(|factor| units.checked_mul(factor)).ok_or(TOO_LONG)
}
