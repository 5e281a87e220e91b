//! What a store keeps for changesets, undo and sync. It lies in two hidden soups, so no diff, notice or restore has it.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::objects::Objects;
use crate::error::{Error, Result};
use crate::model::{ObjectId, SoupNumber};

/// Holds the five objects below.
pub(crate) const LEDGER: SoupNumber = SoupNumber(u32::MAX - 7);
/// A [`Ledger`].
pub(crate) const LEDGER_RECORD: ObjectId = (LEDGER, 1);
/// The names that objects have outside this file.
pub(crate) const NAMES: ObjectId = (LEDGER, 2);
/// The loose objects that a synced state has, and the shared log has not.
pub(crate) const UNSHARED: ObjectId = (LEDGER, 3);
/// For each changeset that has been applied, whether it is in force or has been taken back by its inverse.
pub(crate) const RECEIPTS: ObjectId = (LEDGER, 4);
/// The openings of this file and of others whose changes a store that syncs has had.
pub(crate) const OPENINGS: ObjectId = (LEDGER, 5);

/// Holds the undo histories, and the changesets of their steps.
pub(crate) const UNDO: SoupNumber = SoupNumber(u32::MAX - 8);
/// Holds values for a while inside one call. No commit has it.
pub(crate) const SCRATCH: SoupNumber = SoupNumber(u32::MAX - 9);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ledger {
    /// The store that this one counts as a copy of, if it was made from that one's changes.
    pub(crate) history: Option<u64>,
    /// The number of a soup that never was, for the links that lead to nothing here.
    pub(crate) nowhere: Option<u32>,
    /// What other copies know the objects by that this file makes now. `None` until it first syncs.
    pub(crate) origin: Option<u64>,
    /// The soups that have their descriptions from the shared log, and that no program has declared here.
    pub(crate) undeclared: BTreeSet<u32>,
    /// `None` unless the store syncs.
    pub(crate) sync: Option<Membership>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Membership {
    /// The copy id of the file that has written this.
    pub(crate) file: u32,
    /// Whether the file was copied since `note` was written.
    pub(crate) is_copy: bool,
    /// Whether it had changes to send then, which its original may send too.
    pub(crate) inherits_changes: bool,
    /// The copy ids of the files between the one that wrote `note` and this, if it has had changes to send from those too.
    pub(crate) copied_through: Vec<u32>,
    /// What the code that talks to the log has to remember.
    pub(crate) note: Vec<u8>,
}

impl Objects {
    pub(crate) fn ledger(&self) -> Result<Ledger> {
        self.ledger_object(LEDGER_RECORD)
    }

    /// One of the store's own records, or its default if it has not been written.
    pub(crate) fn ledger_object<T: DeserializeOwned + Default>(
        &self,
        object: ObjectId,
    ) -> Result<T> {
        let value = self.value(object)?;
        if value.is_missing() {
            return Ok(T::default());
        }
        value.decode().map_err(|_| malformed_ledger())
    }

    /// Whether the store syncs, and its file is a copy that has not been written to yet.
    pub(crate) fn is_unnoted_copy(&self) -> bool {
        // Damage here must not stop other writes. The next sync reports it.
        let Ok(Some(row)) = self.row(LEDGER_RECORD) else { return false };
        let file = row.nameless_value().get("sync").get("file").as_u64();
        file.is_some_and(|file| file != u64::from(self.tag().copy_id()))
    }

    /// What this store has in common with all its copies, and with no other store.
    pub(crate) fn history(&self) -> Result<u64> {
        Ok(self.ledger()?.history.unwrap_or(self.tag().family().0))
    }
}

pub(crate) fn malformed_ledger() -> Error {
    Error::Malformed { place: Some("the store's record of undo and sync".into()) }
}
