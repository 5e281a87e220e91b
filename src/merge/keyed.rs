//! Merging dicts and maps, key by key.

use super::{Site, ValueMerge, Versions};
use crate::error::Result;
use crate::heap::{MemberKey, Path, Step, Value, ValueMember, match_keys, members};
use crate::model::OwnedValue;

impl ValueMerge {
    pub(super) fn merge_keyed(
        &mut self,
        site: Site<'_>,
        path: &Path,
        versions: Versions<'_>,
    ) -> Result<OwnedValue> {
        self.needs_check |= !site.are_keys_independent();
        let base = Vec::from_iter(members(versions.base));
        let existing = Vec::from_iter(members(versions.existing));
        let incoming = Vec::from_iter(members(versions.incoming));
        let keys = keys_in_order(&base, &existing, &incoming);
        let [in_base, in_existing, in_incoming] = [&base, &existing, &incoming].map(|all| {
            let found = match_keys(&keys, all).into_iter();
            Vec::from_iter(
                found.map(|place| place.map_or(Value::MISSING, |place| all[place].value)),
            )
        });
        let first_clash = self.clashes.len();
        let mut has_nameless_clash = false;
        let mut pairs = Vec::new();
        for (place, member) in keys.iter().enumerate() {
            let name = member.key.text();
            let step = Step::Key(name.as_deref().unwrap_or_default());
            let inside = Versions {
                base: in_base[place],
                existing: in_existing[place],
                incoming: in_incoming[place],
            };
            let clashes = self.clashes.len();
            let merged = self.merge_part(
                site.inside(versions.existing, step),
                &path.clone().then(step),
                inside,
            )?;
            has_nameless_clash |= name.is_none() && self.clashes.len() > clashes;
            if let Some(value) = merged {
                pairs.push((owned_key(member.key)?, value));
            }
        }
        let merged = keyed(pairs);
        // No path leads to such a key, so the clash is about the whole map.
        if has_nameless_clash {
            self.clashes.truncate(first_clash);
            let lost = super::owned(versions.incoming)?;
            self.clashes.push(super::Clash {
                path: path.clone(),
                kept: Some(merged.clone()),
                lost,
            });
        }
        Ok(merged)
    }
}

/// The keys of both sides. Their order is that of the existing side, unless only the incoming side has changed it.
fn keys_in_order<'v>(
    base: &[ValueMember<'v>],
    existing: &[ValueMember<'v>],
    incoming: &[ValueMember<'v>],
) -> Vec<ValueMember<'v>> {
    let is_reordered = |side| !match_keys(side, base).into_iter().flatten().is_sorted();
    let (first, second) = if is_reordered(incoming) && !is_reordered(existing) {
        (incoming, existing)
    } else {
        (existing, incoming)
    };
    let others = second.iter().zip(match_keys(second, first)).filter(|(_, place)| place.is_none());
    first.iter().chain(others.map(|(member, _)| member)).copied().collect()
}

fn owned_key(key: MemberKey<'_>) -> Result<OwnedValue> {
    match key {
        MemberKey::None => Ok(OwnedValue::Null),
        MemberKey::Text(text) => Ok(text.into()),
        MemberKey::Other(value) => value.decode(),
    }
}

fn keyed(pairs: Vec<(OwnedValue, OwnedValue)>) -> OwnedValue {
    if pairs.iter().any(|(key, _)| !matches!(key, OwnedValue::String(_))) {
        return OwnedValue::Pairs(pairs);
    }
    let field = |(key, value): (OwnedValue, _)| (key.as_str().unwrap_or_default().into(), value);
    OwnedValue::Dict(pairs.into_iter().map(field).collect())
}
