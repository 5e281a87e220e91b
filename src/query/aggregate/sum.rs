//! Adding numbers up, exactly where they are exact.

use crate::heap::{Content, HeapItem, Reading, Value};
use crate::model::{Duration, DurationForm, NumberText, OwnedValue};

#[derive(Clone, Default)]
pub(super) struct Sum {
    count: u64,
    /// The integers and decimals, in units of ten to the power of minus `scale`.
    exact: i128,
    scale: u32,
    has_text: bool,
    /// The floats that have a fraction, and what rounding has lost of them.
    floats: Option<[f64; 2]>,
    /// The durations, in the form that the total is given in.
    durations: Option<(Duration, DurationForm)>,
}

const TOO_LONG: &str = "a number that takes the sum past 38 digits";

impl Sum {
    pub(super) fn of_integers(sum: i128, count: u64) -> Self {
        Self { count, exact: sum, ..Self::default() }
    }

    /// Adds an integer or an `f64`, unless it has to be scaled or is too much, and says whether it did.
    #[inline]
    pub(super) fn add_if_plain(&mut self, value: Value<'_>) -> bool {
        let integer = match value.item() {
            HeapItem::Int(n) => n,
            HeapItem::F64(x) if let Some(n) = whole(x) => n,
            HeapItem::F64(x) => {
                self.add_float(x);
                self.count += 1;
                return true;
            }
            _ => return false,
        };
        let Some(sum) = self.exact.checked_add(integer.into()).filter(|_| self.scale == 0) else {
            return false;
        };
        self.exact = sum;
        self.count += 1;
        true
    }

    /// The error says what the value is.
    #[inline]
    pub(super) fn add(&mut self, value: Value<'_>, reading: &Reading) -> Result<(), &'static str> {
        if self.add_if_plain(value) {
            return Ok(());
        }
        match (value.content(), value.as_str()) {
            (Content::Int(n), _) => self.add_exact(n.into(), 0)?,
            (Content::BigInt(digits), _) => {
                self.add_exact(digits.parse().map_err(|_| TOO_LONG)?, 0)?
            }
            (_, Some(text)) if *reading == Reading::Number => self.add_decimal(text)?,
            (content, _)
                if (*reading == Reading::Duration || matches!(content, Content::Dict(_)))
                    && let Some(duration) = value.as_duration() =>
            {
                self.add_duration(duration)?
            }
            (_, Some(_)) if *reading == Reading::Duration => {
                return Err("text that is no duration of a fixed length");
            }
            (_, Some(_)) => {
                return Err("text; end the path with `[number]` or `[duration]` to read it so");
            }
            _ => match value.as_f64().ok_or("something other than a number")? {
                x if let Some(n) = whole(x) => self.add_exact(n.into(), 0)?,
                x => self.add_float(x),
            },
        }
        self.count += 1;
        Ok(())
    }

    pub(super) fn merge(&mut self, other: Self) -> Result<(), &'static str> {
        self.count += other.count;
        self.has_text |= other.has_text;
        for x in other.floats.into_iter().flatten() {
            self.add_float(x);
        }
        if let Some(duration) = other.durations {
            self.add_duration(duration)?;
        }
        self.add_exact(other.exact, other.scale)
    }

    fn add_duration(&mut self, (more, form): (Duration, DurationForm)) -> Result<(), &'static str> {
        let (sum, own_form) = self.durations.get_or_insert((Duration::default(), form));
        sum.nanos = sum.nanos.checked_add(more.nanos).ok_or(TOO_LONG)?;
        *own_form = form.max(*own_form);
        Ok(())
    }

    /// The total if there are durations in it. A number beside those counts as seconds.
    fn as_duration(&self) -> Option<(Duration, DurationForm)> {
        let (sum, form) = self.durations?;
        let nanos = sum.nanos.saturating_add((self.numbers() * 1e9).round() as i128);
        Some((Duration { nanos }, form))
    }

    #[inline]
    fn add_float(&mut self, x: f64) {
        let [sum, lost] = self.floats.get_or_insert_default();
        let next = *sum + x;
        let [greater, less] = if sum.abs() >= x.abs() { [*sum, x] } else { [x, *sum] };
        *sum = next;
        *lost = if next.is_finite() { *lost + (greater - next + less) } else { 0.0 };
    }

    fn add_decimal(&mut self, text: &str) -> Result<(), &'static str> {
        let number = NumberText::parse(text).ok_or("text that is no number")?;
        let fraction = if text.contains('.') { number.fraction } else { "" };
        let digits =
            format!("{}{}{fraction}", if number.is_negative { "-" } else { "" }, number.whole);
        let units = digits.parse().map_err(|_| TOO_LONG)?;
        let scale = fraction.len() as i64 - i64::from(number.exponent);
        self.has_text = true;
        match u32::try_from(scale) {
            Ok(scale) => self.add_exact(units, scale),
            Err(_) => self.add_exact(
                shifted(units, scale.unsigned_abs().try_into().map_err(|_| TOO_LONG)?)?,
                0,
            ),
        }
    }

    #[inline]
    fn add_exact(&mut self, mut units: i128, scale: u32) -> Result<(), &'static str> {
        if scale != self.scale {
            let finer = scale.max(self.scale);
            (self.exact, units, self.scale) =
                (shifted(self.exact, finer - self.scale)?, shifted(units, finer - scale)?, finer);
        }
        self.exact = self.exact.checked_add(units).ok_or(TOO_LONG)?;
        Ok(())
    }

    fn numbers(&self) -> f64 {
        self.exact as f64 / 10_f64.powi(self.scale as i32)
            + self.floats.map_or(0.0, |[sum, lost]| sum + lost)
    }

    /// A float if one had a fraction. Otherwise it is exact, and text if a decimal was.
    pub(super) fn total(&self) -> OwnedValue {
        if let Some((duration, form)) = self.as_duration() {
            return duration.to_value(form);
        } else if self.floats.is_some() {
            return self.numbers().into();
        } else if !self.has_text {
            return self.exact.into();
        }
        let scale = self.scale as usize;
        let sign = if self.exact < 0 { "-" } else { "" };
        let digits = format!("{:01$}", self.exact.unsigned_abs(), scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        format!("{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" }).into()
    }

    pub(super) fn mean(&self) -> OwnedValue {
        let seconds = self.as_duration().map(|(duration, _)| duration.nanos as f64 / 1e9);
        let total = seconds.unwrap_or_else(|| self.numbers());
        if self.count == 0 { OwnedValue::Null } else { (total / self.count as f64).into() }
    }
}

/// An index has one key for 2 and 2.0, so they have to count alike.
#[inline]
fn whole(x: f64) -> Option<i64> {
    // 2⁶³ is cut down to the greatest integer, which rounds to 2⁶³ again.
    Some(x as i64).filter(|&n| n as f64 == x && n != i64::MAX)
}

fn shifted(units: i128, places: u32) -> Result<i128, &'static str> {
    10_i128.checked_pow(places).and_then(|factor| units.checked_mul(factor)).ok_or(TOO_LONG)
}
