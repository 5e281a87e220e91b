//! What all the transactions of one open file share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use smolsoup_storage::Pager;

use super::aborted_ids::AbortedIds;
use super::objects::Objects;
use crate::error::Result;
use crate::model::StoreTag;
use crate::pages::{BLOB_OWNER, piece_key};

pub(crate) struct StoreFile {
    pager: Arc<Pager>,
    next_blob_key: AtomicU64,
    aborted_ids: AbortedIds,
}

impl StoreFile {
    /// The file, and the objects of its latest commit.
    pub(crate) fn open(pager: Arc<Pager>) -> Result<(Arc<Self>, Objects)> {
        let tag = StoreTag::of_file(pager.store_id().0, pager.copy_id().0);
        let objects = Objects::empty(tag).moved_to(pager.latest()?)?;
        let last_key =
            objects.directory().pages(BLOB_OWNER).last().map_or(0, |last| piece_key(last).0);
        let next_blob_key = AtomicU64::new(last_key.wrapping_add(1));
        Ok((Arc::new(Self { pager, next_blob_key, aborted_ids: AbortedIds::of(tag) }), objects))
    }

    #[inline]
    pub(crate) fn pager(&self) -> &Arc<Pager> {
        &self.pager
    }

    pub(super) fn take_blob_key(&self) -> u64 {
        self.next_blob_key.fetch_add(1, Relaxed)
    }

    pub(super) fn aborted_ids(&self) -> &AbortedIds {
        &self.aborted_ids
    }

    /// For a store that can never be opened again.
    pub(crate) fn forget_aborted_ids(&self) {
        *self.aborted_ids.lock() = Default::default();
    }
}
