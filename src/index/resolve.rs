//! Holding the definition of an index against its soup's description.

use crate::engine::Objects;
use crate::error::{Error, Result};
use crate::heap::{Path, Reading, Step};
use crate::model::SoupNumber;
use crate::schema::Index;

/// The index as the soup would keep it, with each path read as the description says.
pub(crate) fn resolve(objects: &Objects, number: SoupNumber, index: Index) -> Result<Index> {
    let name = index.name();
    let index_is_unique = index.is_unique();
    let has_each_part = index.parts().iter().any(|part| part.is_each);
    let as_described = |path: &Path| {
        let Some(described) = objects.described(number, path)? else { return Ok(path.clone()) };
        let cause = "its path goes through a reference; index the reference here, and the field in its own soup";
        let root = objects.catalog().description(number).map(|description| description.root());
        root.and_then(|root| root.follow_locally(path))
            .ok_or(Error::BadIndex { name: name.clone(), cause })?;
        if index_is_unique
            && described
                .step(Step::Each, None)
                .ok()
                .filter(|_| has_each_part)
                .unwrap_or(described)
                .has_many_spellings()
        {
            return Err(Error::BadIndex {
                name: name.clone(),
                cause: "its value holds a time, a decimal or a set, and so cannot be unique as a whole",
            });
        }
        let is_told = *path.reading() != Reading::Plain;
        Ok(if is_told { path.clone() } else { path.clone().read_as(described.reading().clone()) })
    };
    let index = index.checked()?;
    if index.is_words() {
        index.clone().with_paths(as_described).map(|_| index)
    } else {
        index.with_paths(as_described)
    }
}
