//! What all the transactions of one open file share.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use smolsoup_storage::Pager;

use super::aborted_ids::AbortedIds;
use super::catalog::CATALOG;
use super::declarations::Declarations;
use super::objects::Objects;
use crate::error::Result;
use crate::model::{Id, SoupNumber, StoreTag};

pub(crate) struct StoreFile {
    pager: Arc<Pager>,
    next_blob_key: AtomicU64,
    aborted_ids: AbortedIds,
    /// Zero, unless a test has chosen the size of every slice of a collection.
    tiny_slice_bytes: AtomicU64,
    /// Zero, unless a test has put the clock forward.
    clock_error_seconds: AtomicU64,
    declarations: Declarations,
    has_committed: AtomicBool,
}

impl StoreFile {
    /// The file, and the objects of its latest commit.
    pub(crate) fn open(pager: Arc<Pager>) -> Result<(Arc<Self>, Objects)> {
        let tag = StoreTag::of_file(pager.store_id().0, pager.copy_id().0);
        let objects = Objects::empty(tag).moved_to(pager.latest()?)?;
        // Processes stage blobs side by side, so each starts at a random key.
        let next_blob_key =
            RandomState::new().hash_one((std::process::id(), SystemTime::now())).into();
        Ok((
            Arc::new(Self {
                pager,
                next_blob_key,
                tiny_slice_bytes: AtomicU64::new(0),
                clock_error_seconds: AtomicU64::new(0),
                aborted_ids: AbortedIds::of(tag),
                declarations: Declarations::default(),
                has_committed: AtomicBool::new(false),
            }),
            objects,
        ))
    }

    #[inline]
    pub(crate) fn pager(&self) -> &Arc<Pager> {
        &self.pager
    }

    pub(crate) fn tiny_slice_bytes(&self) -> Option<u64> {
        Some(self.tiny_slice_bytes.load(Relaxed)).filter(|&bytes| bytes > 0)
    }

    pub(crate) fn set_tiny_slice_bytes(&self, bytes: u64) {
        self.tiny_slice_bytes.store(bytes, Relaxed);
    }

    pub(super) fn now(&self) -> SystemTime {
        SystemTime::now() + Duration::from_secs(self.clock_error_seconds.load(Relaxed))
    }

    pub(crate) fn set_clock_error_seconds(&self, seconds: u32) {
        self.clock_error_seconds.store(seconds.into(), Relaxed);
    }

    /// Whether a transaction has committed through this since the file was opened.
    pub(crate) fn has_committed(&self) -> bool {
        self.has_committed.load(Relaxed)
    }

    pub(crate) fn note_commit(&self) {
        self.has_committed.store(true, Relaxed);
    }

    pub(super) fn take_blob_key(&self) -> u64 {
        self.next_blob_key.fetch_add(1, Relaxed)
    }

    pub(super) fn aborted_ids(&self) -> &AbortedIds {
        &self.aborted_ids
    }

    /// The least id from `from` on that no transaction of any process has given out.
    pub(super) fn first_unused_id(&self, soup: SoupNumber, from: Id) -> Result<Id> {
        let aborted = self.aborted_ids.lock().by_soup.get(&soup).copied();
        Ok(self.pager.first_unused(counter_of(soup), from.max(aborted.unwrap_or(1)))?)
    }

    /// Keeps every process from the ids below `end`, whatever becomes of the running transaction.
    pub(super) fn note_ids_given_out(&self, soup: SoupNumber, end: Id) {
        // This fails only in a store that has been closed or forked, whose transaction cannot commit.
        _ = self.pager.note_given_out(counter_of(soup), end);
    }

    #[inline]
    pub(crate) fn declarations(&self) -> &Declarations {
        &self.declarations
    }

    /// For a store that can never be opened again.
    pub(crate) fn forget_aborted_ids(&self) {
        *self.aborted_ids.lock() = Default::default();
    }
}

fn counter_of(soup: SoupNumber) -> u32 {
    if soup == CATALOG { 0 } else { soup.0.saturating_add(1) }
}
