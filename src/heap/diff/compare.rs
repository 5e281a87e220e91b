//! Comparing well-formed values across heaps. Floats compare by their bits.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

use super::members::{
    ContainerKind, Members, ValueMember, match_keys, members, members_in, unmatched,
};
use crate::heap::sharing::is_shared;
use crate::heap::{Content, HeapItem, Link, Path, Sharing, Value};

/// What a value is, leaving out what it contains.
#[derive(PartialEq, Eq, Hash)]
enum ValueOutline<'h> {
    Nothing,
    Null(u8),
    Bool(bool),
    Int(i64),
    Number(&'h str),
    F32(u32),
    F64(u64),
    String(&'h str),
    Symbol(&'h str),
    Blob(&'h [u8]),
    LongBlob(u64),
    Link(Option<Link>),
    Array(usize),
    Keyed(usize),
}

fn outline(value: Value<'_>) -> ValueOutline<'_> {
    match value.content() {
        Content::Missing | Content::Invalid => ValueOutline::Nothing,
        Content::Null => ValueOutline::Null(0),
        Content::SomeNull(depth) => ValueOutline::Null(depth),
        Content::Bool(value) => ValueOutline::Bool(value),
        Content::Int(n) => ValueOutline::Int(n),
        Content::BigInt(text) | Content::Decimal(text) => ValueOutline::Number(text),
        Content::F32(x) => ValueOutline::F32(x.to_bits()),
        Content::F64(x) => ValueOutline::F64(x.to_bits()),
        Content::String(text) => ValueOutline::String(text),
        Content::Symbol(text) => ValueOutline::Symbol(text),
        Content::Blob(bytes) => ValueOutline::Blob(bytes),
        Content::LongBlob(len) => ValueOutline::LongBlob(len),
        Content::Ref(_) | Content::Weak(_) => ValueOutline::Link(value.link()),
        Content::Array(array) => ValueOutline::Array(array.len()),
        Content::Dict(dict) => ValueOutline::Keyed(dict.len()),
        Content::Pairs(pairs) => ValueOutline::Keyed(pairs.len()),
    }
}

/// Whether two values are the same in every way that a program can see, the order of keys too.
pub(crate) fn identical(a: Value<'_>, b: Value<'_>) -> bool {
    if let (Some(own), Some(other)) = (a.text_bytes(), b.text_bytes()) {
        // As bytes, which spares both the check for UTF-8.
        return own == other && a.is_symbol() == b.is_symbol();
    } else if let (HeapItem::Int(own), HeapItem::Int(other)) = (a.item(), b.item()) {
        return own == other;
    } else if let Some(own) = a.link() {
        return b.link() == Some(own);
    }
    match outline(a) {
        _ if is_shared(a, b) => true,
        own if own != outline(b) => false,
        ValueOutline::Array(_) if let (Some(a), Some(b)) = (a.as_bytes(), b.as_bytes()) => a == b,
        ValueOutline::Array(_) | ValueOutline::Keyed(_) => have_identical_members(a, b),
        _ => true,
    }
}

/// Both have as many members.
fn have_identical_members(a: Value<'_>, b: Value<'_>) -> bool {
    let sharing = Sharing::between(a, b);
    let mut is_in_step = true;
    for gap in sharing.gaps() {
        let own = members_in(a, gap.old);
        let other = members_in(b, gap.new);
        is_in_step = own.len() == other.len();
        if !are_identical(own, other) {
            return false;
        } else if !is_in_step {
            break;
        }
    }
    // Members that are shared, but at other places in the order, say nothing.
    is_in_step || are_identical(members(a), members(b))
}

/// As far as the shorter goes.
fn are_identical(own: Members<'_>, other: Members<'_>) -> bool {
    own.zip(other).all(|(a, b)| a.key.is(b.key) && identical(a.value, b.value))
}

/// Equal for values that are [`identical`].
pub(in crate::heap) fn fingerprint(value: Value<'_>) -> u64 {
    let add =
        |sum, member: ValueMember<'_>| hash((sum, member.key.hash(), fingerprint(member.value)));
    members(value).fold(hash(outline(value)), add)
}

/// Equal for values that differ only in the order of keys.
pub(crate) fn fingerprint_in_any_key_order(value: Value<'_>) -> u64 {
    let is_array = value.as_array().is_some();
    let of_member = |(place, member): (usize, ValueMember<'_>)| {
        hash((
            is_array.then_some(place),
            member.key.hash(),
            fingerprint_in_any_key_order(member.value),
        ))
    };
    hash((outline(value), members(value).enumerate().map(of_member).fold(0, u64::wrapping_add)))
}

/// Equal for values that differ only in the order of their members.
pub(in crate::heap) fn unordered_fingerprint(value: Value<'_>) -> u64 {
    let of_member =
        |member: ValueMember<'_>| hash((member.key.hash(), unordered_fingerprint(member.value)));
    hash((outline(value), members(value).map(of_member).fold(0, u64::wrapping_add)))
}

pub(in crate::heap) fn hash(parts: impl Hash) -> u64 {
    FixedState::default().hash_one(parts)
}

fn are_alike(a: Value<'_>, b: Value<'_>) -> bool {
    identical(a, b) || unordered_fingerprint(a) == unordered_fingerprint(b)
}

/// The path to the innermost part of `expected` that `found` has differently. Order does not count, since a set comes back in any.
///
/// Nor do the parts in which `found` differs from `again`, which was made in the same way. They hold what a type
/// makes up each time, such as a random default or a nonce.
pub(in crate::heap) fn first_difference(
    expected: Value<'_>,
    found: Value<'_>,
    again: Value<'_>,
) -> Option<Path> {
    if are_alike(expected, found) {
        return None;
    }
    let is_steady = are_alike(found, again);
    let values = [expected, found, again];
    let have_keys = values.iter().all(|&value| ContainerKind::of(value).has_keys());
    let are_arrays = values.iter().all(|&value| {
        ContainerKind::of(value) == ContainerKind::Array && outline(value) == outline(expected)
    });
    if !have_keys && (is_steady || !are_arrays) {
        return is_steady.then(Path::new);
    }
    let [expected, found, again] = values.map(|value| Vec::from_iter(members(value)));
    let in_found = match_keys(&expected, &found);
    let in_again = match_keys(&expected, &again);
    for (index, member) in expected.iter().enumerate() {
        let inside = match in_found[index].zip(in_again[index]) {
            Some((a, b)) => first_difference(member.value, found[a].value, again[b].value),
            None => Some(Path::new()),
        };
        if let Some(inside) = inside {
            return Some(member.key.leading_to(index, &inside));
        }
    }
    let added = *unmatched(&in_found, found.len()).first()?;
    Some(found[added].key.leading_to(added, &Path::new()))
}
