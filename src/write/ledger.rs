//! Writing to those objects of the ledger that are dicts, and too large to be written whole.

use serde::Serialize;

use super::Writing;
use crate::engine::AtPath;
use crate::error::Result;
use crate::heap::{Path, PathEdit, Serialized};
use crate::model::{ObjectId, OwnedValue};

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
}
