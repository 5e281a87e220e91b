//! Giving the objects that a store makes from now on names that no earlier state of its file can have given out.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use crate::changeset::Names;
use crate::engine::{CATALOG, Catalog, NAMES};
use crate::error::Result;
use crate::model::OwnedValue;
use crate::write::Writing;

/// The ids that have been given out keep their names.
pub(super) fn start_origin(writing: &mut Writing<'_>) -> Result<()> {
    let names = Names::of(writing)?;
    let records = 1..writing.stored_next_id(CATALOG)?.max(2);
    for soup in records.filter_map(Catalog::soup_of_record) {
        // An undo can bring a dropped soup back.
        let end = if writing.catalog().has(soup) {
            writing.engine().next_id(soup)?
        } else {
            writing.catalog().dropped_id_floor()
        };
        if let Some((key, bytes)) = names.end_span(writing, soup, end)? {
            writing.set_in_ledger(NAMES, &key, &OwnedValue::Blob(bytes))?;
        }
    }
    replace_origin(writing)
}

/// The ids that have been given out with the present origin get the new one too.
pub(super) fn replace_origin(writing: &mut Writing<'_>) -> Result<()> {
    // No copy id is that large.
    let origin = RandomState::new().hash_one(SystemTime::now()) | 1 << 63;
    writing.engine().edit_ledger(|ledger| ledger.origin = Some(origin))
}
