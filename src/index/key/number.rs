//! The keys of numbers: the sign and size, the whole part, then the decimal digits of the fraction.
//!
//! A float with a fraction counts as the decimal that it prints as, so `4.3_f32` equals `4.3`.

use super::{END, NOT_A_NUMBER, invert, read_number, write_sized};
use crate::model::NumberText;

/// A number's first byte is this far from `NON_NEGATIVE`, or from the byte before it: the bytes in
/// its whole part, or one of these.
const HUGE: u8 = 9;
const INFINITE: u8 = 10;
pub(super) const NON_NEGATIVE: u8 = 0x30;
pub(super) const FIRST_BYTES: [u8; 2] = [NON_NEGATIVE - 1 - INFINITE, NON_NEGATIVE + INFINITE];

pub(super) const NO_FRACTION: u8 = 0;

#[inline]
pub(crate) fn write_integer(n: i64, out: &mut Vec<u8>) {
    write_whole(n < 0, n.unsigned_abs(), out);
}

/// The integer whose key this is, if it is one that fits.
#[inline]
pub(crate) fn read_integer(key: &[u8]) -> Option<i64> {
    match *key {
        [first @ NON_NEGATIVE..=0x38, ref whole @ .., NO_FRACTION]
            if whole.len() == usize::from(first - NON_NEGATIVE) =>
        {
            read_number(whole).try_into().ok()
        }
        [first @ 0x27..NON_NEGATIVE, ref whole @ .., 0xFF]
            if whole.len() == usize::from(NON_NEGATIVE - 1 - first) =>
        {
            0_i64.checked_sub_unsigned(
                whole.iter().fold(0, |size, &byte| size << 8 | u64::from(!byte)),
            )
        }
        _ => None,
    }
}

#[inline]
fn write_whole(is_negative: bool, size: u64, out: &mut Vec<u8>) {
    let start = out.len();
    write_sized(size, out);
    out.push(NO_FRACTION);
    give_sign(is_negative, &mut out[start..]);
}

#[inline]
fn give_sign(is_negative: bool, key: &mut [u8]) {
    if is_negative {
        key[0] = NON_NEGATIVE - 1 - key[0];
        invert(&mut key[1..]);
    } else {
        key[0] += NON_NEGATIVE;
    }
}

pub(super) fn write_f32(x: f32, out: &mut Vec<u8>) {
    // By way of the f64 that this decimal is read as, which is what a query would give.
    write_f64(zmij::Buffer::new().format(x).parse().unwrap_or(f64::NAN), out);
}

pub(super) fn write_f64(x: f64, out: &mut Vec<u8>) {
    const TWO_TO_THE_64: f64 = 18_446_744_073_709_551_616.0;
    match x.abs() {
        size if size.is_nan() => out.push(NOT_A_NUMBER),
        f64::INFINITY => {
            let start = out.len();
            out.push(INFINITE);
            give_sign(x < 0.0, &mut out[start..]);
        }
        TWO_TO_THE_64.. => write_text(&format!("{x:.0}"), out),
        size if size as u64 as f64 == size => write_whole(x < 0.0, size as u64, out),
        _ => write_text(zmij::Buffer::new().format_finite(x), out),
    }
}

/// `text` is a number as JSON writes one.
pub(super) fn write_text(text: &str, out: &mut Vec<u8>) {
    let Some(number) = NumberText::parse(text) else { return out.push(NOT_A_NUMBER) };
    let all = || number.whole.bytes().chain(number.fraction.bytes()).map(|digit| digit - b'0');
    let Some(zeros) = all().position(|digit| digit > 0) else { return write_integer(0, out) };
    let len = number.whole.len() + number.fraction.len()
        - zeros
        - all().rev().take_while(|&digit| digit == 0).count();
    // How many of the significant digits come before the point. Below 0.1 it is negative.
    let point = number.whole.len() as i64 - zeros as i64 + i64::from(number.exponent);
    let digits = all().skip(zeros).take(len);
    let whole_len = point.max(0) as usize;
    let start = out.len();

    let mut whole = digits.clone().chain(std::iter::repeat(0)).take(whole_len);
    match whole.try_fold(0_u64, |whole, digit| whole.checked_mul(10)?.checked_add(digit.into())) {
        Some(whole) if len <= whole_len => return write_whole(number.is_negative, whole, out),
        Some(whole) => {
            write_sized(whole, out);
            // The more zeros come after the point, the less it is.
            let zeros_at = out.len();
            write_sized(point.min(0).unsigned_abs(), out);
            invert(&mut out[zeros_at..]);
            write_digits(digits.skip(whole_len), out);
        }
        None => {
            out.push(HUGE);
            write_sized(whole_len as u64, out);
            write_digits(digits, out);
        }
    }
    give_sign(number.is_negative, &mut out[start..]);
}

/// Two digits to a byte.
fn write_digits(mut digits: impl Iterator<Item = u8>, out: &mut Vec<u8>) {
    while let Some(first) = digits.next() {
        out.push(1 + 10 * first + digits.next().unwrap_or(0));
    }
    out.push(END);
}
