//! Finding the entries that refer to an object by indexes alone.

use super::KeyRange;
use super::indexes::Indexes;
use super::key::write_link;
use crate::engine::Objects;
use crate::error::Result;
use crate::heap::Path;
use crate::model::{Id, ObjectId, SoupNumber, sort_ids};
use crate::pages::Direction;
use crate::schema::StoredIndex;

/// `None` unless the soup's description lists every path that can have a reference, and each has an index.
pub(crate) fn holders_of(
    indexes: &Indexes,
    objects: &Objects,
    soup: SoupNumber,
    target: ObjectId,
) -> Result<Option<Vec<Id>>> {
    let catalog = objects.catalog();
    let index_on =
        |path: Path| catalog.indexes(soup).iter().find(|index| has_every_value_at(index, &path));
    let paths = catalog.description(soup).and_then(|own| own.root().reference_paths());
    let Some(used) =
        paths.and_then(|paths| paths.into_iter().map(index_on).collect::<Option<Vec<_>>>())
    else {
        return Ok(None);
    };
    let mut key = Vec::new();
    let mut ids = Vec::new();
    write_link(target, &mut key);
    for index in used {
        indexes
            .scan(objects, index, &KeyRange::starting_with(&key), Direction::Forward)?
            .for_each(|posting| ids.push(posting.id))?;
    }
    sort_ids(&mut ids);
    Ok(Some(ids))
}

fn has_every_value_at(index: &StoredIndex, path: &Path) -> bool {
    let own = index.definition.plain_first_part().and_then(|part| part.keyed.as_path());
    !index.is_stale && own.is_some_and(|own| own.has_steps_of(path))
}
