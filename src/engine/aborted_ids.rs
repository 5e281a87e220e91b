//! The ids that aborted transactions gave out, as this process remembers them.
//!
//! The program may still hold references to them, even after it has closed the store and opened it again. The
//! page manager puts them in the file for all processes, but it knows no names of soups, and a failing disk may
//! refuse that write. So each open store has these too, and the process keeps them in between.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use crate::model::{Id, NameId, SoupNumber, StoreTag};

static OF_STORES: Mutex<BTreeMap<StoreTag, Arc<Mutex<NextIds>>>> = Mutex::new(BTreeMap::new());

/// Above every such id.
#[derive(Default)]
pub(super) struct NextIds {
    pub(super) by_soup: BTreeMap<SoupNumber, Id>,
    /// For the soups whose making was undone. Text such as `people/1` may still refer to their ids.
    pub(super) by_name: BTreeMap<NameId, Id>,
}

pub(super) struct AbortedIds {
    family: StoreTag,
    next_ids: Arc<Mutex<NextIds>>,
}

impl AbortedIds {
    pub(super) fn of(store: StoreTag) -> Self {
        let family = store.family();
        Self { family, next_ids: OF_STORES.lock().entry(family).or_default().clone() }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, NextIds> {
        self.next_ids.lock()
    }
}

impl Drop for AbortedIds {
    fn drop(&mut self) {
        let mut of_stores = OF_STORES.lock();
        let next_ids = self.next_ids.lock();
        let is_last = Arc::strong_count(&self.next_ids) == 2;
        if is_last && next_ids.by_soup.is_empty() && next_ids.by_name.is_empty() {
            of_stores.remove(&self.family);
        }
    }
}
