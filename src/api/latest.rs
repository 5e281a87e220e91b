//! The latest snapshot, for many threads to take at once.
//!
//! Taking a snapshot writes to a lock and to a reference count, and threads that shared those would wait for each other's
//! caches. So each thread takes it from one of several slots, which have a lock and a count of their own.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::view::Snapshot;

const SLOTS: usize = 16;

pub(super) struct Latest {
    /// It is locked after any slot.
    snapshot: Mutex<Snapshot>,
    slots: Box<[Slot; SLOTS]>,
}

/// It has two cache lines to itself, since a processor fetches them in pairs.
#[derive(Default)]
#[repr(align(128))]
struct Slot(Mutex<Option<Snapshot>>);

impl Latest {
    pub(super) fn new(snapshot: Snapshot) -> Self {
        Self { snapshot: Mutex::new(snapshot), slots: Box::default() }
    }

    #[inline]
    pub(super) fn get(&self) -> Snapshot {
        let mut slot = self.slots[slot_of_this_thread()].0.lock();
        slot.get_or_insert_with(|| self.snapshot.lock().with_own_count()).clone()
    }

    /// Gives the one that it has replaced, if `is_replaced` says so. All threads see the change at the same moment.
    pub(super) fn replace_if(
        &self,
        new: Snapshot,
        is_replaced: impl FnOnce(&Snapshot) -> bool,
    ) -> Option<Snapshot> {
        let mut slots = self.slots.each_ref().map(|slot| slot.0.lock());
        let mut snapshot = self.snapshot.lock();
        if !is_replaced(&snapshot) {
            return None;
        }
        for slot in &mut slots {
            **slot = None;
        }
        Some(std::mem::replace(&mut snapshot, new))
    }
}

#[inline]
fn slot_of_this_thread() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static SLOT: usize = THREADS.fetch_add(1, Relaxed) % SLOTS);
    SLOT.with(|slot| *slot)
}
