//! Keys: values as bytes that sort in the one documented order.
//!
//! Every value has one, and equal values have the same. No key is the start of another, so the
//! parts of a compound key simply follow each other, and a descending part is its bytes inverted.
//! In an index, a key is followed by its entry's id. A change to any of this needs a new `KEYS_VERSION`.

mod containers;
mod number;
mod reading;

pub(crate) use self::containers::time_in;
pub(crate) use self::number::{read_integer, write_integer};
pub use self::reading::{can_read_as, compare_as};
pub(crate) use self::reading::{write_as, write_text_as};
use crate::heap::{Content, Fault, Value};
use crate::model::{Id, ObjectId, SoupNumber};
use crate::schema::Collation;

/// The most that one key of an index may take: 16 MiB.
pub const MAX_KEY_BYTES: usize = 16 << 20;

/// Ends a string, an array or a dict.
const END: u8 = 0;
/// The whole key of an entry in which a path of the index meets a reference. What lies beyond that can
/// change without the entry, so a query has to look for itself.
pub(crate) const THROUGH_REFERENCE: u8 = 0x01;
/// In an index of words, the key whose payload is how many words the entry has.
pub(crate) const LENGTH: u8 = 0x02;
/// There too, the one key that is no entry's. In place of an id it has the sum of those numbers.
pub(crate) const TOTAL_LENGTH: u8 = 0x03;
/// No key of a value starts with less.
pub(super) const FIRST_OF_VALUES: u8 = 0x08;
/// The most that can follow an id.
pub(crate) const MAX_PAYLOAD_BYTES: usize = 15;
/// Only inside an array or a dict. Elsewhere null counts as missing.
pub(crate) const NULL: u8 = 0x0E;
const SOME_NULL: u8 = 0x0F;
const FALSE: u8 = 0x10;
const TRUE: u8 = 0x11;
const NOT_A_NUMBER: u8 = 0x3B;
pub(crate) const TIME: u8 = 0x3C;
const DURATION: u8 = 0x3D;
pub(crate) const STRING: u8 = 0x40;
pub(crate) const ARRAY: u8 = 0x50;
/// A dict of one key, which is how serde writes an enum's variant, or of none.
const VARIANT: u8 = 0x58;
/// A dict of more keys. Its order in an index is not one that a program could mean.
pub(crate) const RECORD: u8 = 0x59;
pub(crate) const REFERENCE: u8 = 0x60;
/// Stands for a part that has no key. It is last whether the part ascends or descends.
pub(crate) const MISSING: u8 = 0xFF;

/// Adds the key of `value` to `out`, unless it is missing or null, and says whether it did.
#[inline]
pub(crate) fn write(
    value: Value<'_>,
    collation: Collation,
    out: &mut Vec<u8>,
) -> Result<bool, Fault> {
    // The content of a reference has the name of its soup, which takes a search.
    if let Some(link) = value.link() {
        write_link((link.soup, link.id), out);
        return Ok(true);
    }
    let content = value.content();
    match content {
        Content::Missing | Content::Null => return Ok(false),
        // It is written by recursion, which has to end.
        Content::Array(_) | Content::Dict(_) | Content::Pairs(_) if value.as_bytes().is_none() => {
            value.validate().map_err(|_| Fault::Malformed)?;
        }
        _ => {}
    }
    write_content(value, content, collation, out).map(|()| true)
}

fn write_valid(value: Value<'_>, collation: Collation, out: &mut Vec<u8>) -> Result<(), Fault> {
    write_content(value, value.content(), collation, out)
}

#[inline(always)]
fn write_content(
    value: Value<'_>,
    content: Content<'_>,
    collation: Collation,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    match content {
        Content::String(text) | Content::Symbol(text) => write_text(&collation.apply(text), out),
        Content::Int(n) => write_integer(n, out),
        Content::Bool(value) => out.push(of_bool(value)),
        Content::F64(x) => number::write_f64(x, out),
        Content::F32(x) => number::write_f32(x, out),
        Content::BigInt(text) | Content::Decimal(text) => number::write_text(text, out),
        Content::Ref(_) | Content::Weak(_) => {
            write_link(value.link().map(|link| (link.soup, link.id)).ok_or(Fault::Malformed)?, out)
        }
        Content::Null => out.push(NULL),
        Content::SomeNull(depth) => out.extend([SOME_NULL, depth]),
        Content::Blob(_) | Content::Array(_) => containers::write_array(value, collation, out)?,
        Content::Dict(_) | Content::Pairs(_) => containers::write_dict(value, collation, out)?,
        Content::Missing | Content::Invalid | Content::LongBlob(_) => return Err(Fault::Malformed),
    }
    Ok(())
}

pub(crate) fn of_bool(value: bool) -> u8 {
    if value { TRUE } else { FALSE }
}

/// Ends with a zero byte, which is why 0 and 1 are written as 1, 1 and 1, 2.
#[inline]
pub(crate) fn write_text(text: &str, out: &mut Vec<u8>) {
    out.push(STRING);
    if text.bytes().fold(true, |is_plain, byte| is_plain & (byte > 1)) {
        out.extend_from_slice(text.as_bytes());
    } else {
        for byte in text.bytes() {
            if byte > 1 {
                out.push(byte)
            } else {
                out.extend([1, byte + 1])
            };
        }
    }
    out.push(END);
}

#[inline]
pub(crate) fn write_link((soup, id): ObjectId, out: &mut Vec<u8>) {
    write_links_into(soup, out);
    write_sized(id, out);
}

/// What the keys of all references into `soup` start with.
#[inline]
pub(crate) fn write_links_into(soup: SoupNumber, out: &mut Vec<u8>) {
    out.push(REFERENCE);
    write_sized(soup.0.into(), out);
}

/// The target of the reference whose key `key` starts with.
pub(crate) fn read_link(key: &[u8]) -> Option<ObjectId> {
    let (soup, rest) = read_sized(key.strip_prefix(&[REFERENCE])?)?;
    Some((SoupNumber(soup.try_into().ok()?), read_sized(rest)?.0))
}

#[inline]
fn read_sized(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let (&len, rest) = bytes.split_first()?;
    let (own, rest) = rest.split_at_checked(len.into())?;
    Some((read_number(own), rest))
}

/// Most significant first.
#[inline]
pub(crate) fn read_number(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Before 1970 too.
fn write_instant(seconds: i128, nanos: u32, out: &mut Vec<u8>) {
    out.push(TIME);
    match i64::try_from(seconds) {
        Ok(seconds) => write_integer(seconds, out),
        Err(_) => number::write_text(itoa::Buffer::new().format(seconds), out),
    }
    out.extend(nanos.to_be_bytes());
}

/// A count of bytes, then that many, most significant first.
#[inline]
fn write_sized(n: u64, out: &mut Vec<u8>) -> u8 {
    let len = 8 - n.leading_zeros() as usize / 8;
    out.push(len as u8);
    // A copy of a fixed length needs no call.
    out.extend_from_slice(&n.unbounded_shl(64 - 8 * len as u32).to_be_bytes());
    out.truncate(out.len() - (8 - len));
    len as u8
}

#[inline]
pub(crate) fn invert(bytes: &mut [u8]) {
    for byte in bytes.iter_mut() {
        *byte = !*byte;
    }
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

/// Adds what the keys of one entry go on with, whatever their payload.
#[inline]
pub(crate) fn write_id_start(id: Id, out: &mut Vec<u8>) {
    write_sized(id, out);
}

/// Adds an id and a payload. The id's length comes before it for the order, and both lengths come last for
/// [`Posting::split`].
#[inline]
pub(crate) fn write_id(id: Id, payload: &[u8], out: &mut Vec<u8>) {
    let len = write_sized(id, out);
    out.extend_from_slice(payload);
    out.push((payload.len() as u8) << 4 | len);
}

/// One key of one entry, as an index has it.
#[derive(Clone, Copy)]
pub(crate) struct Posting<'k> {
    pub(crate) key: &'k [u8],
    pub(crate) id: Id,
    /// How often the entry has the key. It is empty for once.
    pub(crate) payload: &'k [u8],
}

impl<'k> Posting<'k> {
    #[inline]
    pub(crate) fn split(bytes: &'k [u8]) -> Result<Self, Fault> {
        let (&lens, rest) = bytes.split_last().ok_or(Fault::Malformed)?;
        let id_len = usize::from(lens & 0xF);
        let payload_len = usize::from(lens >> 4);
        let key_len = rest.len().checked_sub(1 + id_len + payload_len).ok_or(Fault::Malformed)?;
        let (id, payload) = rest[key_len + 1..].split_at(id_len);
        Ok(Self { key: &rest[..key_len], id: read_number(id), payload })
    }
}

/// The part of an index's string that is the key, without the id.
pub(super) fn stem_of(bytes: &[u8]) -> &[u8] {
    Posting::split(bytes).map_or(bytes, |posting| posting.key)
}
