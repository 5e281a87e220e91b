//! Adding numbers up, exactly where they are exact.

use crate::heap::{Content, Reading, Value};
use crate::model::{NumberText, OwnedValue};

#[derive(Clone, Default)]
pub(super) struct Sum {
    count: u64,
    /// The integers and decimals, in units of ten to the power of minus `scale`.
    exact: i128,
    scale: u32,
    has_text: bool,
    /// The floats that have a fraction, and what rounding has lost of them.
    floats: Option<[f64; 2]>,
}

const TOO_LONG: &str = "a number that takes the sum past 38 digits";

impl Sum {
    pub(super) fn of_integers(sum: i128, count: u64) -> Self {
        Self { count, exact: sum, ..Self::default() }
    }

    /// The error says what the value is.
    #[inline]
    pub(super) fn add(&mut self, value: Value<'_>, reading: &Reading) -> Result<(), &'static str> {
        const TWO_TO_THE_63: f64 = 9_223_372_036_854_775_808.0;
        match (value.content(), value.as_str()) {
            (Content::Int(n), _) => return self.add_integer(n),
            (Content::BigInt(digits), _) => {
                self.add_exact(digits.parse().map_err(|_| TOO_LONG)?, 0)?
            }
            (_, Some(text)) if *reading == Reading::Number => self.add_decimal(text)?,
            (_, Some(_)) => {
                return Err("text; to read it as a number, end the path with `[number]`");
            }
            _ => match value.as_f64().ok_or("something other than a number")? {
                // An index has one key for 2 and 2.0, so they have to count alike.
                x if x.fract() == 0.0 && (-TWO_TO_THE_63..TWO_TO_THE_63).contains(&x) => {
                    return self.add_integer(x as i64);
                }
                x => {
                    let [sum, lost] = self.floats.get_or_insert_default();
                    let (next, [greater, less]) =
                        (*sum + x, if sum.abs() >= x.abs() { [*sum, x] } else { [x, *sum] });
                    (*sum, *lost) = (
                        next,
                        if next.is_finite() { *lost + (greater - next + less) } else { 0.0 },
                    );
                }
            },
        }
        self.count += 1;
        Ok(())
    }

    #[inline]
    fn add_integer(&mut self, n: i64) -> Result<(), &'static str> {
        self.count += 1;
        self.add_exact(n.into(), 0)
    }

    fn add_decimal(&mut self, text: &str) -> Result<(), &'static str> {
        let number = NumberText::parse(text).ok_or("text that is no number")?;
        let fraction = if text.contains('.') { number.fraction } else { "" };
        let digits =
            format!("{}{}{fraction}", if number.is_negative { "-" } else { "" }, number.whole);
        let (units, scale) = (
            digits.parse().map_err(|_| TOO_LONG)?,
            fraction.len() as i64 - i64::from(number.exponent),
        );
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

    fn as_f64(&self) -> f64 {
        self.exact as f64 / 10_f64.powi(self.scale as i32)
            + self.floats.map_or(0.0, |[sum, lost]| sum + lost)
    }

    /// A float if one had a fraction. Otherwise it is exact, and text if a decimal was.
    pub(super) fn total(&self) -> OwnedValue {
        if self.floats.is_some() {
            return self.as_f64().into();
        } else if !self.has_text {
            return self.exact.into();
        }
        let (scale, sign) = (self.scale as usize, if self.exact < 0 { "-" } else { "" });
        let digits = format!("{:01$}", self.exact.unsigned_abs(), scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        format!("{sign}{whole}{}{fraction}", if scale > 0 { "." } else { "" }).into()
    }

    pub(super) fn mean(&self) -> OwnedValue {
        if self.count == 0 { OwnedValue::Null } else { (self.as_f64() / self.count as f64).into() }
    }
}

fn shifted(units: i128, places: u32) -> Result<i128, &'static str> {
    10_i128.checked_pow(places).and_then(|factor| units.checked_mul(factor)).ok_or(TOO_LONG)
}
