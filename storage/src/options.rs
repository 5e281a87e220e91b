//! The choices that callers make.

use std::sync::Arc;
use std::time::Duration;

use crate::{
    CommitNumber, CopyId, DEFAULT_BUDGET_BYTES, Descent, Encryption, Io, Key, Owner, Reservations,
    SoleUse, StoreId, Summary, SystemIo,
};

/// What an opener may do, and whom it tolerates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
    /// Reads, beside other readers and writers.
    ReadOnly,
    /// Reads and writes, beside readers, and in turns with other writers.
    #[default]
    ReadWrite,
    /// Reads and writes, beside readers only.
    SoleWriter,
    /// The same, for a store that follows a replica, which nobody else may write to.
    Follower,
    /// Reads and writes alone: fails if anyone has the file open, and keeps others out.
    Exclusive,
}

/// What a writer sees to without being asked.
#[derive(Clone, Copy, Debug)]
pub struct Upkeep {
    /// How long a deferred commit may wait to be flushed. One second by default.
    pub flush_delay: Duration,
    /// Whether the file keeps free space for removals on a full disk. By default it does not.
    pub keeps_reserve: bool,
}

impl Default for Upkeep {
    fn default() -> Self {
        Self { flush_delay: Duration::from_secs(1), keeps_reserve: false }
    }
}

/// How to open a store.
#[derive(Clone)]
pub struct OpenOptions {
    /// Read-write by default.
    pub access: Access,
    /// How long to wait for those who are in the way to close the store. Zero by default.
    pub wait: Duration,
    /// The key, if and only if the store is encrypted.
    pub key: Option<Key>,
    /// How much plaintext an encrypted store is to keep in memory.
    pub budget_bytes: usize,
    /// What a writer sees to without being asked.
    pub upkeep: Upkeep,
    /// Carries out every change to the file.
    pub io: Arc<dyn Io>,
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self {
            access: Access::default(),
            wait: Duration::ZERO,
            key: None,
            budget_bytes: DEFAULT_BUDGET_BYTES,
            upkeep: Upkeep::default(),
            io: Arc::new(SystemIo),
        }
    }
}

/// How to create a store.
#[derive(Clone)]
pub struct CreateOptions {
    /// The size of a full page, within [`PAGE_SIZES`](crate::PAGE_SIZES). 4 MiB by default.
    pub page_size: u32,
    /// The id to keep, when this store is to stand in for another. Random by default.
    pub store_id: Option<StoreId>,
    /// The id to keep, when this file is to replace another. By default it is the file's own.
    pub copy_id: Option<CopyId>,
    /// The number of the first commit: 1, unless this is a copy of a later one.
    pub first_commit: CommitNumber,
    /// The reservations to keep, when this file is to replace another.
    pub reservations: Reservations,
    /// Whether to keep other writers out, once the store has a name. By default they may come.
    pub is_sole_writer: bool,
    /// What the file has to do with a replica.
    pub descent: Descent,
    /// Whether only its owner may open it.
    pub is_private: bool,
    /// The data key, if the store is to be encrypted.
    pub encryption: Option<Encryption>,
    /// How much plaintext an encrypted store is to keep in memory.
    pub budget_bytes: usize,
    /// What a writer sees to without being asked.
    pub upkeep: Upkeep,
    /// Carries out every change to the file.
    pub io: Arc<dyn Io>,
}

impl Default for CreateOptions {
    fn default() -> Self {
        Self {
            page_size: 4 << 20,
            store_id: None,
            copy_id: None,
            first_commit: CommitNumber(1),
            reservations: Reservations::default(),
            is_sole_writer: false,
            descent: Descent::default(),
            is_private: false,
            encryption: None,
            budget_bytes: DEFAULT_BUDGET_BYTES,
            upkeep: Upkeep::default(),
            io: Arc::new(SystemIo),
        }
    }
}

/// How a draft takes its name.
pub enum Publish {
    /// Fails if the path exists.
    New,
    /// Atomically takes the place of this file. On Windows, no page of it may be in memory.
    Replace(SoleUse),
}

/// When a commit reaches the disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Durability {
    /// Before it returns.
    #[default]
    Durable,
    /// After the [delay](Upkeep::flush_delay), with the next durable commit, flush or close, or when another
    /// process wants to write. Until then other processes do not see it.
    Deferred,
}

/// The free tail wanted after a page's body, as a share of that body.
///
/// Long tails vary between half and all of that, so that pages do not all fill at once.
/// To fit a hole, a tail may then shrink to a third or grow by half. It ends on a 4 KiB boundary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    /// For a page that is not expected to change.
    None,
    /// For a page that is to give space back to a full disk.
    ThirtySecond,
    /// For a bulk load.
    Eighth,
    /// For a page that has been changing.
    Quarter,
    /// For a page that keeps growing, and would otherwise be written again for each quarter more.
    Whole,
}

impl Tail {
    pub(crate) fn bytes_after(self, body_bytes: u64) -> u64 {
        match self {
            Tail::None => 0,
            Tail::ThirtySecond => body_bytes / 32,
            Tail::Eighth => body_bytes / 8,
            Tail::Quarter => body_bytes / 4,
            Tail::Whole => body_bytes,
        }
    }
}

/// A page to write.
#[derive(Clone, Copy, Debug)]
pub struct NewPage<'a> {
    /// What it belongs to.
    pub owner: Owner,
    /// The lowest id or key that it owns.
    pub low: &'a [u8],
    /// Its first write.
    pub body: &'a [u8],
    /// The summary of that write.
    pub summary: Summary,
    /// The room to leave for appends.
    pub tail: Tail,
}
