//! The ids that aborted transactions gave out.
//!
//! The file forgets them, but the program may still hold references to them. They are remembered
//! for as long as the process lives, across reopening, so that no later object gets one.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use crate::model::{Id, SoupNumber, StoreTag};

static NEXT_IDS: Mutex<BTreeMap<(StoreTag, SoupNumber), Id>> = Mutex::new(BTreeMap::new());

/// The soup that was last made under each name, unless it has given the name up.
static NAMESAKES: Mutex<BTreeMap<(StoreTag, &str), SoupNumber>> = Mutex::new(BTreeMap::new());

/// Notes who has a name now, and gives the soup that had it. If the name was free, the making of
/// that soup was undone, and text such as `people/1` may still refer to one of its ids.
pub(crate) fn replace_namesake(
    store: StoreTag,
    name: &'static str,
    soup: Option<SoupNumber>,
) -> Option<SoupNumber> {
    let mut namesakes = NAMESAKES.lock();
    match soup {
        Some(soup) => namesakes.insert((store.family(), name), soup),
        None => namesakes.remove(&(store.family(), name)),
    }
}

/// Above every id of `soup` that an aborted transaction gave out.
pub(crate) fn aborted_ids(store: StoreTag, soup: SoupNumber) -> Id {
    NEXT_IDS.lock().get(&(store.family(), soup)).copied().unwrap_or(1)
}

pub(crate) fn record_aborted_ids(
    store: StoreTag,
    next_ids: impl Iterator<Item = (SoupNumber, Id)>,
) {
    let mut floors = NEXT_IDS.lock();
    for (soup, next_id) in next_ids {
        let floor = floors.entry((store.family(), soup)).or_default();
        *floor = next_id.max(*floor);
    }
}

/// For a store that can never be opened again.
pub(super) fn forget_aborted_ids(store: StoreTag) {
    NEXT_IDS.lock().retain(|(other, _), _| *other != store.family());
    NAMESAKES.lock().retain(|(other, _), _| *other != store.family());
}
