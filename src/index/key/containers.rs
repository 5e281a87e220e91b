//! The keys of arrays and dicts.
//!
//! A blob has the key of the array of its bytes. So that a hash stays short, an element from 0 to
//! 255 mostly takes one byte, and any other has its usual key after a byte that says on which side
//! of those it lies.

use super::number::{NO_FRACTION, NON_NEGATIVE};
use super::{
    ARRAY, DURATION, END, RECORD, VARIANT, write_instant, write_sized, write_text, write_valid,
};
use crate::heap::{Content, Fault, Value};
use crate::schema::Collation;

const BELOW_BYTES: u8 = 0x01;
const FIRST_BYTE: u8 = 0x02;
/// The bytes from 250 up follow this one.
const HIGH_BYTE: u8 = 0xFC;
const ABOVE_BYTES: u8 = 0xFD;
pub(super) const FRACTION_FOLLOWS: u8 = 0xFE;

pub(super) fn write_array(
    array: Value<'_>,
    collation: Collation,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    out.push(ARRAY);
    match array.as_bytes() {
        Some(bytes) => bytes.iter().for_each(|&byte| write_byte(byte, out)),
        None => {
            for element in array.as_array().ok_or(Fault::Malformed)? {
                let start = out.len();
                out.push(ABOVE_BYTES);
                write_valid(element, collation, out)?;
                shorten_element(start, out);
            }
        }
    }
    out.push(END);
    Ok(())
}

#[inline]
fn write_byte(byte: u8, out: &mut Vec<u8>) {
    match byte.saturating_add(FIRST_BYTE) {
        HIGH_BYTE.. => out.extend([HIGH_BYTE, byte]),
        code => out.push(code),
    }
}

/// Turns the usual key after `start` into that of an element.
fn shorten_element(start: usize, out: &mut Vec<u8>) {
    const ONE_BYTE: u8 = NON_NEGATIVE + 1;
    let (whole, fraction) = match out[start + 1..] {
        [NON_NEGATIVE, ..] => (0, out.split_off(start + 2)),
        [ONE_BYTE, whole, ..] => (whole, out.split_off(start + 3)),
        [..NON_NEGATIVE, ..] => return out[start] = BELOW_BYTES,
        _ => return,
    };
    out.truncate(start);
    write_byte(whole, out);
    if fraction != [NO_FRACTION] {
        out.push(FRACTION_FOLLOWS);
        out.extend(fraction);
    }
}

/// The seconds and nanoseconds of a dict that has only these two keys.
fn seconds_in(dict: Value<'_>, [seconds, nanos]: [&str; 2]) -> Option<(u64, u32)> {
    let dict = dict.as_dict().filter(|dict| dict.len() == 2)?;
    let nanos = dict.get(nanos).as_u64().filter(|&nanos| nanos < 1_000_000_000)?;
    Some((dict.get(seconds).as_u64()?, nanos as u32))
}

/// The seconds and nanoseconds of a `SystemTime`, as serde writes one.
pub(crate) fn time_in(value: Value<'_>) -> Option<(u64, u32)> {
    seconds_in(value, ["secs_since_epoch", "nanos_since_epoch"])
}

pub(super) fn write_dict(
    dict: Value<'_>,
    collation: Collation,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    if let Some((seconds, nanos)) = time_in(dict) {
        write_instant(seconds.into(), nanos, out);
        return Ok(());
    } else if let Some((seconds, nanos)) = seconds_in(dict, ["secs", "nanos"]) {
        out.push(DURATION);
        write_sized(seconds, out);
        out.extend(nanos.to_be_bytes());
        return Ok(());
    }
    let mut members = Vec::new();
    let mut add = |mut key: Vec<u8>, value| {
        write_valid(value, collation, &mut key).map(|()| members.push(key))
    };
    if let Content::Pairs(pairs) = dict.content() {
        for (name, value) in pairs.iter() {
            let mut key = Vec::new();
            write_valid(name, Collation::Exact, &mut key)?;
            add(key, value)?;
        }
    }
    for (name, value) in dict.as_dict().into_iter().flatten() {
        let mut key = Vec::new();
        write_text(name, &mut key);
        add(key, value)?;
    }
    // A `HashMap` has no order, so the keys' own cannot count.
    members.sort_unstable();
    out.push(if members.len() > 1 { RECORD } else { VARIANT });
    members.iter().for_each(|member| out.extend_from_slice(member));
    out.push(END);
    Ok(())
}
