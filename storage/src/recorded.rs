//! A commit together with its record.

use std::sync::Arc;

use crate::format::entry::Entry;
use crate::format::record::Record;
use crate::listing::{Listing, checkpoint_entries, load_page};
use crate::space::{FileSpace, Hold, Lease};
use crate::{Commit, Directory, Result, named};

/// Holds the leases of everything that the record refers to.
#[derive(Default)]
pub(crate) struct Recorded {
    commit: Arc<Commit>,
    record: Record,
    /// The record as a slot holds it.
    stored: Vec<u8>,
    checkpoint: Option<Arc<Checkpointed>>,
}

/// A checkpoint that is in use.
pub(crate) struct Checkpointed {
    _lease: Lease,
    /// In the order of their extents.
    entries: Vec<Entry>,
}

impl Checkpointed {
    pub fn new(lease: Lease, mut entries: Vec<Entry>) -> Arc<Self> {
        entries.sort_unstable_by_key(|entry| entry.extent);
        Arc::new(Self { _lease: lease, entries })
    }
}

impl Recorded {
    pub fn new(
        commit: Arc<Commit>,
        (record, stored): (Record, Vec<u8>),
        checkpoint: Option<Arc<Checkpointed>>,
    ) -> Self {
        Self { commit, record, stored, checkpoint }
    }

    pub fn commit(&self) -> &Arc<Commit> {
        &self.commit
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn stored(&self) -> &[u8] {
        &self.stored
    }

    pub fn checkpoint(&self) -> Option<&Arc<Checkpointed>> {
        self.checkpoint.as_ref()
    }

    /// Loads another record, which shares the pages that have not changed. They are safe to read if the
    /// slots still name it afterwards.
    pub fn followed_by(&self, hold: &Hold, record: Record, stored: Vec<u8>) -> Result<Self> {
        if record == self.record {
            return Ok(Self::new(self.commit.clone(), (record, stored), self.checkpoint.clone()));
        }
        let space = hold.space();
        let previous = self.commit.directory();
        let (directory, checkpoint) = match self.with_changes_of(space, &record) {
            Some(directory) => (directory, self.checkpoint.clone()),
            None => {
                let listed = checkpoint_entries(space.file(), record.checkpoint)?;
                let listing = Listing::of_record(space.file(), &record, listed.clone())?;
                let directory = listing.into_directory(hold, previous, |entry| {
                    let old = previous.find(entry.owner, &entry.low);
                    load_page(space, entry, old)
                })?;
                let lease =
                    record.checkpoint_extent().map(|extent| space.lease(extent)).transpose()?;
                (directory, lease.map(|lease| Checkpointed::new(lease, listed)))
            }
        };
        named::load_all(hold, &directory, previous)?;
        Ok(Self::new(Commit::new(record.number, directory), (record, stored), checkpoint))
    }

    /// The directory of a record with the same checkpoint, at the cost of what differs. It gives up on
    /// anything unusual.
    fn with_changes_of(&self, space: &Arc<FileSpace>, record: &Record) -> Option<Directory> {
        let listed = &self
            .checkpoint
            .as_ref()
            .filter(|_| record.checkpoint == self.record.checkpoint)?
            .entries;
        let previous = self.commit.directory();
        let mut added = Vec::new();
        let mut directory = previous.clone();
        for start in record.changes.starts_unlike(&self.record.changes) {
            let listed = listed
                .binary_search_by_key(&start, |entry| entry.extent.start())
                .ok()
                .map(|at| &listed[at]);
            let old = self.record.changes.entry_at(start, listed)?;
            match (old, record.changes.entry_at(start, listed)?) {
                (Some(old), Some(new))
                    if old.sort_key() == new.sort_key() && new.may_extend(&old) =>
                {
                    directory.put(previous.find(old.owner, &old.low)?.version(new));
                }
                (old, new) => {
                    if let Some(old) = old {
                        directory.remove(old.owner, &old.low);
                    }
                    added.extend(new);
                }
            }
        }
        for entry in added {
            if space.is_leased(entry.extent) || directory.find(entry.owner, &entry.low).is_some() {
                return None;
            }
            space.file().require_len(entry.extent.end()).ok()?;
            directory.put(load_page(space, entry, None).ok()?);
        }
        Some(directory)
    }
}
