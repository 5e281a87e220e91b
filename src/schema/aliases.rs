//! Showing a step a field that has been renamed, when nothing says whether that was before the step or after it.
//!
//! The step finds the field under each of its names, so it works whichever it was written for. A further copy lies
//! under a key that no program has. It goes wherever the dict does, and afterwards tells which copy was changed.

use super::described::Described;
use super::upgrade::{Fields, Site, for_each_site, place_of};
use crate::error::Result;
use crate::model::OwnedValue;

/// The key of the further copy is this, then the field's names. The stored one comes first.
const ORIGINAL: &str = "\0smolsoup\0";
const SEPARATOR: char = '\0';

/// Copies each field that is stored under a former name to its other names, and says whether there was one.
/// Those whose names are in `settled` stay as they are.
pub(crate) fn add_copies(
    own: Described<'_>,
    value: &mut OwnedValue,
    settled: &[String],
) -> Result<bool> {
    let mut has_copies = false;
    for_each_site(own, value, &mut |site| {
        let Site::Fields(record, fields) = site else { return Ok(()) };
        for member in record.members.iter().filter(|member| !member.former_names.is_empty()) {
            let Some(place) = place_of(record, member, fields) else { continue };
            if fields[place].0 == member.name || settled.contains(&fields[place].0) {
                continue;
            }
            let (stored_name, field) = fields[place].clone();
            let mut key = format!("{ORIGINAL}{stored_name}");
            for name in member.former_names.iter().chain([&member.name]) {
                let is_free = fields.iter().all(|(own, _)| own != name);
                if is_free && (*name == member.name || record.member(name).is_none()) {
                    key = format!("{key}{SEPARATOR}{name}");
                    fields.push((name.clone(), field.clone()));
                }
            }
            fields.push((key, field));
            has_copies = true;
        }
        Ok(())
    })?;
    Ok(has_copies)
}

/// Why the copies of a field, which is stored under this name, cannot be made one again.
pub(crate) enum Unsettled {
    /// The step has taken that name away. It may have moved the field to one of the others, or dropped it.
    Removed(String),
    /// It has taken another of its names away, or changed it in two ways under two of them.
    Conflict(String),
}

/// Keeps of each field the copy that the step has changed, or else the stored one.
pub(crate) fn merge_copies(value: &mut OwnedValue) -> Result<(), Unsettled> {
    match value {
        OwnedValue::Dict(fields) => {
            while let Some(place) = fields.iter().position(|(key, _)| key.starts_with(ORIGINAL)) {
                let (key, original) = fields.remove(place);
                let names = Vec::from_iter(key[ORIGINAL.len()..].split(SEPARATOR));
                merge(fields, &names, &original)?;
            }
            fields.iter_mut().try_for_each(|(_, field)| merge_copies(field))
        }
        OwnedValue::Array(all) => all.iter_mut().try_for_each(merge_copies),
        OwnedValue::Pairs(all) => all.iter_mut().try_for_each(|(_, one)| merge_copies(one)),
        _ => Ok(()),
    }
}

/// The stored name is the first of `names`, and the field keeps it for the steps that follow.
fn merge(fields: &mut Fields, names: &[&str], original: &OwnedValue) -> Result<(), Unsettled> {
    let copy_of = |name: &&str| fields.iter().find(|(key, _)| key == name).map(|(_, copy)| copy);
    let copies = Vec::from_iter(names.iter().filter_map(copy_of));
    let stored_name = names[0];
    if copies.is_empty() {
        return Ok(());
    } else if copy_of(&stored_name).is_none() {
        return Err(Unsettled::Removed(stored_name.into()));
    }
    // NaN does not equal itself, but prints alike.
    let is_same = |a: &OwnedValue, b: &OwnedValue| a == b || format!("{a:?}") == format!("{b:?}");
    let changed = Vec::from_iter(copies.iter().filter(|copy| !is_same(copy, original)));
    // A name that it takes away may have been another field's then.
    if copies.len() < names.len() || changed.iter().any(|copy| !is_same(copy, changed[0])) {
        return Err(Unsettled::Conflict(stored_name.into()));
    }
    let kept = changed.first().map_or(original, |copy| copy).clone();
    fields.retain(|(key, _)| !names[1..].contains(&key.as_str()));
    for (_, field) in fields.iter_mut().filter(|(key, _)| key == stored_name) {
        field.clone_from(&kept);
    }
    Ok(())
}
