//! The loose objects that a soup's entries lead to. Each has the type of the reference that it is reached by.

use crate::engine::{AtPath, Reform};
use crate::error::Result;
use crate::heap::{PathEdit, Serialized, Value};
use crate::model::{Id, IdSet, OwnedValue, SoupNumber};
use crate::schema::{Described, Focus, Repair, Rules, Upgrades, conform, rename};
use crate::write::Writing;

/// The loose objects that have been met, by the reference that they were met as.
#[derive(Default)]
pub(crate) struct LooseTypes<'d>(Vec<(Described<'d>, IdSet)>);

impl<'d> LooseTypes<'d> {
    /// Says whether it is new.
    fn insert(&mut self, target: Described<'d>, id: Id) -> bool {
        let place = self.0.iter().position(|(own, _)| own.is_same_place_as(target));
        let place = place.unwrap_or_else(|| {
            self.0.push((target, IdSet::default()));
            self.0.len() - 1
        });
        self.0[place].1.insert(id)
    }

    /// The ids of those whose type has this name.
    pub(crate) fn ids_named(&self, name: &str) -> impl Iterator<Item = Id> {
        let named = self.0.iter().filter(move |(own, _)| own.name() == Some(name));
        named.flat_map(|(_, ids)| ids.iter())
    }
}

/// Shows `visit` each loose object that a soup leads to, once for each of its types. The references in an object are
/// followed after its visit. They are found under their present names and their former ones.
pub(crate) fn for_each_loose<'d>(
    writing: &mut Writing<'_>,
    (soup, root): (SoupNumber, Described<'d>),
    mut visit: impl FnMut(&mut Writing<'_>, Id, Described<'d>) -> Result<()>,
) -> Result<LooseTypes<'d>> {
    let mut met = LooseTypes::default();
    let has_targets = root.places().iter().any(|place| place.target().is_some());
    if !has_targets || writing.entry_count(SoupNumber::LOOSE) == 0 {
        return Ok(met);
    }
    let mut left = Vec::new();
    let mut next_id = 0;
    while let Some(entry) =
        writing.entries(writing.handle::<()>(soup), next_id..).next().transpose()?
    {
        next_id = entry.id() + 1;
        add_loose_targets(root, entry.value(), &mut left);
        writing.engine().limit_memory()?;
        while let Some((id, own)) = left.pop() {
            let object = (SoupNumber::LOOSE, id);
            if writing.row(object)?.is_some() && met.insert(own, id) {
                visit(writing, id, own)?;
                add_loose_targets(own, writing.value(object)?, &mut left);
                writing.engine().limit_memory()?;
            }
        }
    }
    Ok(met)
}

fn add_loose_targets<'d>(
    own: Described<'d>,
    value: Value<'_>,
    found: &mut Vec<(Id, Described<'d>)>,
) {
    own.for_each_reference(value, &mut |reference, value| {
        let link = value.link().filter(|link| link.soup == SoupNumber::LOOSE);
        found.extend(link.map(|link| link.id).zip(reference.target()));
    });
}

/// Gives a loose object its present names and its defaults, and refuses one that its type could not load.
/// It keeps the fields that the type lacks, since another reference may read more of it.
pub(crate) fn conform_loose(writing: &mut Writing<'_>, id: Id, own: Described<'_>) -> Result<()> {
    let object = (SoupNumber::LOOSE, id);
    if Upgrades::of(own).has_former_names {
        let mut value: OwnedValue = writing.value(object)?.decode()?;
        if rename(own, &mut value)?.is_some() {
            writing.write(object, Reform(Serialized(&value)))?;
        }
    }
    let other_type = &|soup, name: &str| writing.catalog().other_type_than(soup, name);
    let rules = Rules { other_type, allows_unknown_fields: true };
    let values = [Value::MISSING, writing.value(object)?];
    let repairs = conform(own, values, Focus::default(), rules, &mut Default::default())
        .map_err(|error| error.in_object(writing.reference(object.0, id)))?;
    for Repair { path, value, .. } in &repairs {
        writing.write(object, AtPath(path, PathEdit::Set(Serialized(value))))?;
    }
    Ok(())
}
