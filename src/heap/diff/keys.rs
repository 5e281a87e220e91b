//! The keys at which two versions of a dict or a map differ, one level deep, with where each belongs.

use std::borrow::Cow;

use foldhash::HashSet;

use super::compare::identical;
use super::members::{ContainerKind, MemberKey, ValueMember, match_keys, members_in, unmatched};
use crate::heap::edit::NewKey;
use crate::heap::{Sharing, Value};

pub(crate) struct KeyChange<'v> {
    pub(crate) key: Cow<'v, str>,
    pub(crate) old: Value<'v>,
    pub(crate) new: Value<'v>,
    /// If only one version has the key, where it has it.
    pub(crate) place: Option<NewKey>,
    /// Whether only the new version has the key, and setting it is not sure to put it in that place.
    pub(crate) is_inserted: bool,
}

/// `None` unless changes at keys tell all: both have keys that a path can name, and the common ones are in one order.
pub(crate) fn changed_keys<'v>(old: Value<'v>, new: Value<'v>) -> Option<Vec<KeyChange<'v>>> {
    let kind = ContainerKind::of(old);
    if !kind.has_keys() || kind != ContainerKind::of(new) {
        return None;
    }
    let is_integer = kind == ContainerKind::Pairs;
    let sharing = Sharing::between(old, new);
    let mut changes = Vec::new();
    let mut gaps = sharing.gaps().peekable();
    while let Some(gap) = gaps.next() {
        let olds = Vec::from_iter(members_in(old, gap.old.clone()));
        let news = Vec::from_iter(members_in(new, gap.new.clone()));
        let matches = match_keys(&news, &olds);
        if !matches.iter().flatten().is_sorted() {
            return None;
        }
        let last_common = matches.iter().rposition(Option::is_some);
        for (index, (member, matched)) in news.iter().zip(&matches).enumerate() {
            let old = matched.map_or(Value::MISSING, |place| olds[place].value);
            if identical(old, member.value) {
                continue;
            }
            let key = key_of(member, is_integer)?;
            let is_new = matched.is_none();
            let is_last = gaps.peek().is_none() && last_common < Some(index);
            changes.push(KeyChange {
                place: is_new.then(|| place_of(new, &key, gap.new.start + index)),
                is_inserted: is_new && (is_integer || !is_last),
                key,
                old,
                new: member.value,
            });
        }
        for index in unmatched(&matches, olds.len()) {
            let key = key_of(&olds[index], is_integer)?;
            changes.push(KeyChange {
                place: Some(place_of(old, &key, gap.old.start + index)),
                is_inserted: false,
                key,
                old: olds[index].value,
                new: Value::MISSING,
            });
        }
    }
    // A key that has passed some shared ones shows as removed in one gap, and as added in another.
    let mut seen = HashSet::default();
    let has_moved = !sharing.is_nothing() && !changes.iter().all(|change| seen.insert(&change.key));
    (!has_moved).then_some(changes)
}

fn key_of<'v>(member: &ValueMember<'v>, is_integer: bool) -> Option<Cow<'v, str>> {
    match member.key {
        MemberKey::Text(text) if !is_integer => Some(text.into()),
        MemberKey::Other(key) => key.as_i64().map(|number| number.to_string().into()),
        _ => None,
    }
}

/// A dict's positions count its removed keys too, so it has to be asked.
fn place_of(container: Value<'_>, key: &str, position_of_pair: usize) -> NewKey {
    match container.as_dict() {
        Some(dict) => {
            NewKey { position: dict.position_of(key).unwrap_or(usize::MAX), is_integer: false }
        }
        None => NewKey { position: position_of_pair, is_integer: true },
    }
}
