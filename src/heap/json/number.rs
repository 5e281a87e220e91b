//! A short cut for the numbers that most JSON is made of: up to 19 digits, and no exponent.
//!
//! With hifijson and `str::parse` alone, the benchmark takes over twice as long to parse documents of numbers.

use crate::heap::element::HeapItem;

const MAX_DIGITS: usize = 19;

const POWERS_OF_TEN: [u64; MAX_DIGITS] = {
    let mut powers = [1; MAX_DIGITS];
    let mut exponent = 1;
    while exponent < MAX_DIGITS {
        powers[exponent] = 10 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

/// The number that `text` starts with, and its length. `None` leaves the rest to the lexer: other
/// forms, errors, and a number that may go on past the end of `text`.
#[inline]
pub(super) fn plain_number(text: &[u8]) -> Option<(HeapItem, usize)> {
    let is_negative = text.first() == Some(&b'-');
    let start = usize::from(is_negative);
    let (mut digits, mut end) = more_digits(text, start, 0);
    let whole_len = end - start;
    let mut decimals = 0;
    if whole_len == 0 || (whole_len > 1 && text[start] == b'0') {
        return None;
    }
    if text.get(end) == Some(&b'.') {
        let after_point = end + 1;
        (digits, end) = more_digits(text, after_point, digits);
        decimals = Some(end - after_point).filter(|&decimals| decimals > 0)?;
    }
    if whole_len + decimals > MAX_DIGITS || !matches!(text.get(end)?, b',' | b']' | b'}' | ..=b' ')
    {
        return None;
    }
    let item = match (decimals, is_negative) {
        (0, false) => HeapItem::Int(digits.try_into().ok()?),
        (0, true) => HeapItem::Int(-i64::try_from(digits).ok().filter(|&n| n > 0)?),
        (_, false) => HeapItem::F64(quotient(digits, POWERS_OF_TEN[decimals])),
        (_, true) => HeapItem::F64(-quotient(digits, POWERS_OF_TEN[decimals])),
    };
    Some((item, end))
}

/// Adds the digits from `at` on to `number`, which wraps if there are too many.
#[inline]
fn more_digits(text: &[u8], mut at: usize, mut number: u64) -> (u64, usize) {
    while let Some(digit @ 0..10) = text.get(at).map(|byte| byte.wrapping_sub(b'0')) {
        number = number.wrapping_mul(10).wrapping_add(digit.into());
        at += 1;
    }
    (number, at)
}

/// The float that is nearest to `dividend / divisor`, where the divisor is a power of ten.
#[inline]
fn quotient(dividend: u64, divisor: u64) -> f64 {
    if dividend < 1 << f64::MANTISSA_DIGITS {
        // Both are exact as floats, so there is only the one rounding.
        return dividend as i64 as f64 / divisor as i64 as f64;
    }
    // This has over 60 bits, and the lowest stands for any remainder, so it too is rounded once.
    let up = dividend.leading_zeros();
    let down = divisor.leading_zeros();
    let wide = u128::from(dividend << up) << 62;
    let divisor = u128::from(divisor << down);
    let bits = wide / divisor;
    let scale = f64::from_bits(u64::from(1023 + down - up - 62) << 52);
    (bits as i64 | i64::from(bits * divisor != wide)) as f64 * scale
}
