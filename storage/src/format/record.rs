//! The commit record: the root of everything in the file.

use super::BLOCK_BYTES;
use super::changes::Changes;
use super::cursor::{Cursor, can_start_an_extent, put_list};
use crate::{CommitNumber, Extent};

/// Far beyond any real count, and far from overflow.
const MAX_COMMIT_NUMBER: u64 = 1 << 62;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Record {
    pub number: CommitNumber,
    pub checkpoint: Option<Checkpoint>,
    /// What shares this record's sync, and so may be missing after a crash.
    pub unsynced: Vec<Unsynced>,
    pub changes: Changes,
}

/// Where the flat list of pages lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Checkpoint {
    pub start: u64,
    pub len: u32,
    pub checksum: u32,
}

/// The end of a page's body, from `body_offset` on. At 0 it takes in the page's header too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Unsynced {
    pub extent_start: u64,
    pub body_offset: u32,
}

impl Checkpoint {
    const NONE: Self = Self { start: 0, len: 0, checksum: 0 };

    pub fn extent(&self) -> Extent {
        Extent::new(self.start, u64::from(self.len).next_multiple_of(BLOCK_BYTES))
    }
}

impl Record {
    pub fn checkpoint_extent(&self) -> Option<Extent> {
        self.checkpoint.as_ref().map(Checkpoint::extent)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(BLOCK_BYTES as usize);
        let checkpoint = self.checkpoint.unwrap_or(Checkpoint::NONE);
        out.extend(self.number.0.to_le_bytes());
        out.extend(checkpoint.start.to_le_bytes());
        out.extend(checkpoint.len.to_le_bytes());
        out.extend(checkpoint.checksum.to_le_bytes());
        put_list(&mut out, &self.unsynced, |unsynced, out| {
            out.extend(unsynced.extent_start.to_le_bytes());
            out.extend(unsynced.body_offset.to_le_bytes());
        });
        self.changes.encode(&mut out);
        out
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut cursor = Cursor(bytes);
        let number = CommitNumber(cursor.u64().filter(|&number| number < MAX_COMMIT_NUMBER)?);
        let found =
            Checkpoint { start: cursor.u64()?, len: cursor.u32()?, checksum: cursor.u32()? };
        let checkpoint = match found {
            Checkpoint::NONE => None,
            _ if can_start_an_extent(found.start) => Some(found),
            _ => return None,
        };
        let unsynced = cursor.list(|cursor| {
            Some(Unsynced { extent_start: cursor.u64()?, body_offset: cursor.u32()? })
        })?;
        let changes = Changes::decode(&mut cursor)?;
        cursor.finish(Self { number, checkpoint, unsynced, changes })
    }
}
