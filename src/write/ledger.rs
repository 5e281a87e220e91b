//! Writing to those objects of the ledger that are dicts, and too large to be written whole.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Writing;
use crate::engine::AtPath;
use crate::error::Result;
use crate::heap::{Path, PathEdit, Serialized};
use crate::model::{ObjectId, OwnedValue};

/// Each edit of a long dict leaves a few kilobytes of garbage in memory, so more are made by writing it afresh.
const MAX_SINGLE_EDITS: usize = 1024;

impl Writing<'_> {
    pub(super) fn set_in_ledger(
        &mut self,
        dict: ObjectId,
        key: &str,
        value: &impl Serialize,
    ) -> Result<()> {
        if self.row(dict)?.is_none() {
            self.engine().write_ledger(dict, &OwnedValue::Dict(Vec::new()))?;
        }
        self.write(dict, AtPath(&Path::new().key(key), PathEdit::Set(Serialized(value)))).map(drop)
    }

    /// The same for many keys, each with its bytes.
    pub(super) fn set_all_in_ledger(
        &mut self,
        dict: ObjectId,
        changes: Vec<(String, Vec<u8>)>,
    ) -> Result<()> {
        if changes.len() <= MAX_SINGLE_EDITS {
            return changes.into_iter().try_for_each(|(key, bytes)| {
                self.set_in_ledger(dict, &key, &OwnedValue::Blob(bytes))
            });
        }
        let mut all: BTreeMap<String, OwnedValue> = self.ledger_object(dict)?;
        all.extend(changes.into_iter().map(|(key, bytes)| (key, OwnedValue::Blob(bytes))));
        self.engine().write_ledger(dict, &all)
    }
}
