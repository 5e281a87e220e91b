//! Keys: values as bytes that sort in the one documented order.
//!
//! Every value has one, and equal values have the same. No key is the start of another, so the
//! parts of a compound key simply follow each other, and a descending part is its bytes inverted.
//! In an index, a key is followed by its entry's id. A change to any of this needs a new `KEYS_VERSION`.

mod containers;
mod number;

pub(crate) use self::containers::{for_each_element, time_in};
pub(crate) use self::number::write_integer;
use crate::heap::{Content, Fault, Link, Value};
use crate::model::Id;
use crate::schema::Collation;

/// The most that one key of an index may take: 16 MiB.
pub const MAX_KEY_BYTES: usize = 16 << 20;

/// Ends a string, an array or a dict.
const END: u8 = 0;
/// Only inside an array or a dict. Elsewhere null counts as missing.
pub(crate) const NULL: u8 = 0x0E;
const SOME_NULL: u8 = 0x0F;
const FALSE: u8 = 0x10;
const TRUE: u8 = 0x11;
const NOT_A_NUMBER: u8 = 0x3B;
const TIME: u8 = 0x3C;
const DURATION: u8 = 0x3D;
const STRING: u8 = 0x40;
const ARRAY: u8 = 0x50;
/// A dict of one key, which is how serde writes an enum's variant, or of none.
const VARIANT: u8 = 0x58;
/// A dict of more keys. Its order in an index is not one that a program could mean.
pub(crate) const RECORD: u8 = 0x59;
const REFERENCE: u8 = 0x60;
/// Stands for a part that has no key. It is last whether the part ascends or descends.
pub(crate) const MISSING: u8 = 0xFF;

/// Adds the key of `value` to `out`, unless it is missing or null, and says whether it did.
#[inline]
pub(crate) fn write(
    value: Value<'_>,
    collation: Collation,
    out: &mut Vec<u8>,
) -> Result<bool, Fault> {
    match value.content() {
        Content::Missing | Content::Null => return Ok(false),
        // It is written by recursion, which has to end.
        Content::Array(_) | Content::Dict(_) | Content::Pairs(_) if value.as_bytes().is_none() => {
            value.validate().map_err(|_| Fault::Malformed)?;
        }
        _ => {}
    }
    write_valid(value, collation, out).map(|()| true)
}

#[inline]
fn write_valid(value: Value<'_>, collation: Collation, out: &mut Vec<u8>) -> Result<(), Fault> {
    match value.content() {
        Content::String(text) | Content::Symbol(text) => write_text(&collation.apply(text), out),
        Content::Int(n) => write_integer(n, out),
        Content::Bool(value) => out.push(if value { TRUE } else { FALSE }),
        Content::F64(x) => number::write_f64(x, out),
        Content::F32(x) => number::write_f32(x, out),
        Content::BigInt(text) | Content::Decimal(text) => number::write_text(text, out),
        Content::Ref(_) | Content::Weak(_) => {
            write_link(value.link().ok_or(Fault::Malformed)?, out)
        }
        Content::Null => out.push(NULL),
        Content::SomeNull(depth) => out.extend([SOME_NULL, depth]),
        Content::Blob(_) | Content::Array(_) => containers::write_array(value, collation, out)?,
        Content::Dict(_) | Content::Pairs(_) => containers::write_dict(value, collation, out)?,
        Content::Missing | Content::Invalid | Content::LongBlob(_) => return Err(Fault::Malformed),
    }
    Ok(())
}

/// Ends with a zero byte, which is why 0 and 1 are written as 1, 1 and 1, 2.
#[inline]
pub(crate) fn write_text(text: &str, out: &mut Vec<u8>) {
    out.push(STRING);
    if text.bytes().fold(true, |is_plain, byte| is_plain & (byte > 1)) {
        out.extend_from_slice(text.as_bytes());
    } else {
        text.bytes()
            .for_each(|byte| if byte > 1 { out.push(byte) } else { out.extend([1, byte + 1]) });
    }
    out.push(END);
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

#[inline]
pub(crate) fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// The first bytes of the least and the greatest key of the same type as `key`. `None` if nothing
/// is less or greater than such a value.
pub(crate) fn type_span(key: &[u8]) -> Option<[u8; 2]> {
    match *key.first()? {
        FALSE | TRUE => Some([FALSE, TRUE]),
        NULL | SOME_NULL | NOT_A_NUMBER | RECORD => None,
        ..NOT_A_NUMBER => Some(number::FIRST_BYTES),
        tag => Some([tag, tag]),
    }
}

/// The first bytes of the least and the greatest key of any type.
pub(crate) const ANY_TYPE: [u8; 2] = [SOME_NULL, REFERENCE];

/// Whether a collation can make a difference to keys of this type.
pub(crate) fn may_hold_text(key: &[u8]) -> bool {
    matches!(key.first(), Some(&(STRING | ARRAY | VARIANT | RECORD)))
}

/// NaN is the one value that a unique index allows again and again.
pub(crate) fn is_nan(key: &[u8]) -> bool {
    key == [NOT_A_NUMBER]
}

/// For a string or an array: the least key of those that start with it, and bytes above them all.
pub(crate) fn prefix_bounds(key: &[u8]) -> Option<[Vec<u8>; 2]> {
    let start = &key[..key.len().checked_sub(1)?];
    // No element starts with this byte, and nor is it part of any UTF-8.
    let above = containers::FRACTION_FOLLOWS;
    matches!(key[0], STRING | ARRAY).then(|| [key.to_vec(), [start, &[above]].concat()])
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
