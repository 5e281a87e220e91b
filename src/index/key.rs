//! Keys: values as bytes that sort in the one documented order.
//!
//! Booleans come first, then numbers by exact value, strings, blobs and references. No key is the
//! start of another, so the parts of a compound key simply follow each other, and a descending
//! part is its bytes inverted. In an index, a key is followed by its entry's id.

use super::text::fold;
use crate::heap::{Content, Fault, Link, Value};
use crate::model::Id;

/// The most that one key of an index may take: 16 MiB.
pub const MAX_KEY_BYTES: usize = 16 << 20;

const FALSE: u8 = 0x10;
const TRUE: u8 = 0x11;
/// A number's first byte is this far from `NON_NEGATIVE`, or from the byte before it: the bytes in
/// its whole part, or one of these.
const HUGE: u8 = 9;
const INFINITE: u8 = 10;
const NON_NEGATIVE: u8 = 0x30;
const STRING: u8 = 0x40;
const BLOB: u8 = 0x50;
const REFERENCE: u8 = 0x60;
/// Stands for a part that has no key. It is last whether the part ascends or descends.
pub(crate) const MISSING: u8 = 0xFF;

/// Adds the key of `value` to `out`, and says whether it has one.
#[inline]
pub(crate) fn write(value: Value<'_>, folds: bool, out: &mut Vec<u8>) -> Result<bool, Fault> {
    match value.content() {
        Content::String(text) | Content::Symbol(text) => write_text(text, folds, out),
        Content::Int(n) => write_integer(n, out),
        Content::Bool(value) => out.push(if value { TRUE } else { FALSE }),
        Content::F64(x) => return Ok(write_float(x, out)),
        Content::F32(x) => return Ok(write_float(x.into(), out)),
        Content::BigInt(digits) => write_digits(digits, out),
        Content::Blob(bytes) => write_bytes(BLOB, bytes, out),
        Content::Ref(_) | Content::Weak(_) => {
            write_link(value.link().ok_or(Fault::Malformed)?, out)
        }
        Content::Invalid => return Err(Fault::Malformed),
        _ => return Ok(false),
    }
    Ok(true)
}

#[inline]
pub(crate) fn write_text(text: &str, folds: bool, out: &mut Vec<u8>) {
    if folds {
        write_bytes(STRING, fold(text).as_bytes(), out)
    } else {
        write_bytes(STRING, text.as_bytes(), out)
    }
}

/// Ends with a zero byte, which is why 0 and 1 are written as 1, 1 and 1, 2.
#[inline]
fn write_bytes(tag: u8, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(tag);
    if bytes.iter().fold(true, |is_plain, &byte| is_plain & (byte > 1)) {
        out.extend_from_slice(bytes);
    } else {
        bytes
            .iter()
            .for_each(|&byte| if byte > 1 { out.push(byte) } else { out.extend([1, byte + 1]) });
    }
    out.push(0);
}

fn write_link(link: Link, out: &mut Vec<u8>) {
    out.push(REFERENCE);
    write_sized(link.soup.0.into(), out);
    write_sized(link.id, out);
}

/// A count of bytes, then that many, most significant first.
#[inline]
fn write_sized(n: u64, out: &mut Vec<u8>) -> u8 {
    let len = 8 - n.leading_zeros() as usize / 8;
    out.push(len as u8);
    out.extend_from_slice(&n.to_be_bytes()[8 - len..]);
    len as u8
}

/// The whole part of a number, without its sign.
enum Whole<'d> {
    Small(u64),
    /// 2⁶⁴ or more, in decimal.
    Huge(&'d str),
    Infinite,
}

#[inline]
fn write_number(is_negative: bool, whole: Whole<'_>, fraction: f64, out: &mut Vec<u8>) {
    let start = out.len();
    match whole {
        Whole::Small(n) => _ = write_sized(n, out),
        Whole::Huge(digits) => {
            out.push(HUGE);
            write_sized(digits.len() as u64, out);
            out.extend_from_slice(digits.as_bytes());
        }
        Whole::Infinite => out.push(INFINITE),
    }
    out.push(u8::from(fraction > 0.0));
    if fraction > 0.0 {
        out.extend_from_slice(&fraction.to_bits().to_be_bytes());
    }
    if is_negative {
        out[start] = NON_NEGATIVE - 1 - out[start];
        invert(&mut out[start + 1..]);
    } else {
        out[start] += NON_NEGATIVE;
    }
}

#[inline]
pub(crate) fn write_integer(n: i64, out: &mut Vec<u8>) {
    write_number(n < 0, Whole::Small(n.unsigned_abs()), 0.0, out);
}

fn write_digits(text: &str, out: &mut Vec<u8>) {
    let digits = text.trim_start_matches('-');
    write_number(
        text.starts_with('-') && digits != "0",
        digits.parse().map_or(Whole::Huge(digits), Whole::Small),
        0.0,
        out,
    );
}

/// NaN has no place in the order, and so no key.
fn write_float(x: f64, out: &mut Vec<u8>) -> bool {
    const TWO_TO_THE_64: f64 = 18_446_744_073_709_551_616.0;
    match x.abs() {
        size if size < TWO_TO_THE_64 => {
            write_number(x < 0.0, Whole::Small(size as u64), size.fract(), out)
        }
        size if size.is_finite() => write_digits(&format!("{x:.0}"), out),
        f64::INFINITY => write_number(x < 0.0, Whole::Infinite, 0.0, out),
        _ => return false,
    }
    true
}

#[inline]
pub(crate) fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// The first bytes of the least and the greatest key of the same type as `key`.
pub(crate) fn type_span(key: &[u8]) -> [u8; 2] {
    match key.first().copied().unwrap_or(MISSING) {
        FALSE | TRUE => [FALSE, TRUE],
        ..STRING => [NON_NEGATIVE - 1 - INFINITE, NON_NEGATIVE + INFINITE],
        tag => [tag, tag],
    }
}

/// The first bytes of the least and the greatest key of any type.
pub(crate) const ANY_TYPE: [u8; 2] = [FALSE, REFERENCE];

pub(crate) fn is_text(key: &[u8]) -> bool {
    key.first() == Some(&STRING)
}

/// What the key of any string or blob that starts with this one starts with.
pub(crate) fn as_prefix(key: &[u8]) -> Option<&[u8]> {
    matches!(key.first(), Some(&(STRING | BLOB))).then(|| &key[..key.len() - 1])
}

/// The least bytes that are greater than all that start with `prefix`. `None` if there are none.
pub(crate) fn successor(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|&byte| byte < 0xFF)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}

/// Adds an id, with its length on both sides: before it for the order, after it for [`split_id`].
#[inline]
pub(crate) fn write_id(id: Id, out: &mut Vec<u8>) {
    let len = write_sized(id, out);
    out.push(len);
}

/// Takes a key in an index apart into the key proper and the id.
#[inline]
pub(crate) fn split_id(bytes: &[u8]) -> Result<(&[u8], Id), Fault> {
    let (&len, rest) = bytes.split_last().ok_or(Fault::Malformed)?;
    let key_len = rest.len().checked_sub(1 + usize::from(len)).ok_or(Fault::Malformed)?;
    Ok((&rest[..key_len], rest[key_len + 1..].iter().fold(0, |id, &byte| id << 8 | Id::from(byte))))
}
