//! What all the transactions of one open file share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use smolsoup_storage::Pager;

use super::aborted_ids::AbortedIds;
use super::objects::Objects;
use crate::error::Result;
use crate::model::{SoupNumber, StoreTag};
use crate::pages::{BLOB_OWNER, piece_key};
use crate::schema::Description;

pub(crate) struct StoreFile {
    pager: Arc<Pager>,
    next_blob_key: AtomicU64,
    aborted_ids: AbortedIds,
    /// The descriptions that this program has declared. They have the checks that only its types can make.
    declared: Mutex<BTreeMap<SoupNumber, Arc<Description>>>,
}

impl StoreFile {
    /// The file, and the objects of its latest commit.
    pub(crate) fn open(pager: Arc<Pager>) -> Result<(Arc<Self>, Objects)> {
        let tag = StoreTag::of_file(pager.store_id().0, pager.copy_id().0);
        let objects = Objects::empty(tag).moved_to(pager.latest()?)?;
        let last_key =
            objects.directory().pages(BLOB_OWNER).last().map_or(0, |last| piece_key(last).0);
        let next_blob_key = AtomicU64::new(last_key.wrapping_add(1));
        Ok((
            Arc::new(Self {
                pager,
                next_blob_key,
                aborted_ids: AbortedIds::of(tag),
                declared: Mutex::default(),
            }),
            objects,
        ))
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

    pub(crate) fn note_declared(&self, soup: SoupNumber, description: Arc<Description>) {
        self.declared.lock().insert(soup, description);
    }

    /// The program's own form of a stored description, if it has declared that one.
    pub(super) fn declared_form(
        &self,
        soup: SoupNumber,
        stored: &Arc<Description>,
    ) -> Arc<Description> {
        self.declared
            .lock()
            .get(&soup)
            .filter(|own| own.is_same_as(stored))
            .unwrap_or(stored)
            .clone()
    }

    /// For a store that can never be opened again.
    pub(crate) fn forget_aborted_ids(&self) {
        *self.aborted_ids.lock() = Default::default();
    }
}
