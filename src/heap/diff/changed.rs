//! The fields of a dict that differ between two versions of it, one level deep.

use super::compare::identical;
use super::members::{MemberKey, match_keys, unmatched, unshared_members};
use crate::heap::{Sharing, Value};

/// Each key of a dict with its old and its new value, of which one may be missing. Removed keys come last.
pub(crate) fn changed_fields<'v>(old: Value<'v>, new: Value<'v>) -> Vec<(&'v str, [Value<'v>; 2])> {
    let [olds, news] = unshared_members(&Sharing::between(old, new), old, new);
    let matches = match_keys(&news, &olds);
    let mut changed = Vec::new();
    for (member, place) in news.iter().zip(&matches) {
        let old = place.map_or(Value::MISSING, |place| olds[place].value);
        if let MemberKey::Text(key) = member.key
            && !identical(old, member.value)
        {
            changed.push((key, [old, member.value]));
        }
    }
    for place in unmatched(&matches, olds.len()) {
        if let MemberKey::Text(key) = olds[place].key {
            changed.push((key, [olds[place].value, Value::MISSING]));
        }
    }
    changed
}
