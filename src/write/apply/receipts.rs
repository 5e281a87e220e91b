//! The changesets that a store has applied. Applying one twice would count its counters and insert its elements twice.

use crate::changeset::Receipt;
use crate::engine::{Objects, RECEIPTS, Remove};
use crate::error::{Error, Result};
use crate::write::Writing;

/// Refuses a changeset that the store has applied and not taken back, and an inverse that it has just applied.
pub(super) fn keep_receipt(writing: &mut Writing<'_>, receipt: Receipt) -> Result<()> {
    let Receipt { file, commit, checksum, is_inverse } = receipt;
    let key = format!("{file:x}-{commit:x}-{checksum:x}");
    let is_in_force = !is_inverse;
    if writing.value(RECEIPTS)?.get(key.as_str()).as_bool() == Some(is_in_force) {
        return Err(Error::AlreadyApplied);
    }
    writing.set_in_ledger(RECEIPTS, &key, &is_in_force)
}

/// A store that goes back to an earlier state can apply the later changesets again.
pub(crate) fn restore_receipts(writing: &mut Writing<'_>, earlier: &Objects) -> Result<()> {
    let receipts = earlier.value(RECEIPTS)?;
    if !receipts.is_missing() {
        writing.engine().write_ledger(RECEIPTS, &receipts)
    } else if writing.row(RECEIPTS)?.is_some() {
        writing.write(RECEIPTS, Remove).map(drop)
    } else {
        Ok(())
    }
}
