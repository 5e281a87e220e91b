//! A struct with enums, options or foreign types flattened into it.

use super::{Checker, Focus, Repair};
use crate::error::Result;
use crate::heap::{Detached, Step, Value, identical};
use crate::model::OwnedValue;
use crate::schema::described::{Described, Tag};
use crate::schema::kind::{Kind, Record, Tagging};

impl<'v> Checker<'v, '_> {
    /// Checks each flattened part on the keys that are its own, as if they were a dict by themselves.
    pub(super) fn members_and_flattened(
        &mut self,
        own: Described<'_>,
        record: &Record,
        [old, new]: [Value<'v>; 2],
    ) -> Result<()> {
        let keys = new.as_dict().into_iter().flat_map(|dict| dict.keys());
        let (others, mut left): (Vec<_>, Vec<_>) =
            keys.partition(|key| own.tag == Tag::Beside(key) || record.member(key).is_some());
        for part in record.flattened.iter().map(|kind| own.at(kind)) {
            let is_its_own = |key: &mut &str| part.inside(new, Step::Key(key)).is_some();
            let keys = Vec::from_iter(left.extract_if(.., is_its_own));
            if keys.is_empty() && part.is_optional {
                continue;
            }
            let old_keys = old.as_dict().into_iter().flat_map(|dict| dict.keys());
            let was_its_own = |key: &&str| {
                record.member(key).is_none() && part.inside(old, Step::Key(key)).is_some()
            };
            let old_part =
                flattened_part(part, old, &Vec::from_iter(old_keys.filter(was_its_own)))?;
            let new_part = flattened_part(part, new, &keys)?;
            if old.is_missing() || !identical(old_part.value(), new_part.value()) {
                let earlier = self.repairs.len();
                self.nested().value(part, [Value::MISSING, new_part.value()], Focus::default())?;
                self.repair_by_keys(earlier, &keys);
            }
        }
        for key in others {
            self.member(own, Step::Key(key), [old, new], new.get(key), Focus::default())?;
        }
        for key in left {
            let rest =
                record.rest.as_deref().or(self.rules.allows_unknown_fields.then_some(&Kind::Any));
            let rest =
                rest.ok_or_else(|| self.refuse(Some(key), "there is no such field".into()))?;
            self.steps.push(Step::Key(key));
            self.value(own.at(rest), [old.get(key), new.get(key)], Focus::default())?;
            self.steps.pop();
        }
        Ok(())
    }

    /// Turns a repair of a whole flattened part, which has `keys`, into one for each key.
    fn repair_by_keys(&mut self, earlier: usize, keys: &[&str]) {
        let depth = self.steps.len();
        let is_whole = |repair: &mut Repair| repair.path.steps().len() == depth;
        for repair in Vec::from_iter(self.repairs.extract_if(earlier.., is_whole)) {
            // A key that it writes under another name cannot be taken out, so then all stay as they are.
            if keys.iter().all(|key| repair.value.get(key).is_some())
                && let OwnedValue::Dict(fields) = repair.value
            {
                for (key, value) in fields {
                    self.repair(Some(&key), value, false);
                }
            }
        }
    }
}

/// What `dict` has under `keys`, in the form that `part` has when it is not flattened.
fn flattened_part(part: Described<'_>, dict: Value<'_>, keys: &[&str]) -> Result<Detached> {
    if let (Kind::Enum(of), [name]) = (part.kind, keys)
        && of.tagging == Tagging::External
        && of.variant(name).is_some_and(|variant| variant.content.is_none())
        && dict.get(*name).is_null()
    {
        return Detached::of(name);
    }
    let fields = keys.iter().map(|&key| Ok((key.to_string(), dict.get(key).decode()?)));
    Detached::of(&OwnedValue::Dict(fields.collect::<Result<_>>()?))
}
