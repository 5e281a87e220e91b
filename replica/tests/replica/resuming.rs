//! A push goes on from what failed ones have stored, and a prune deletes the rest of that.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use smolsoup::{Key, Soup, Store};
use smolsoup_replica::{Replica, Target};

use crate::faulty::{Answer, Faulty};
use crate::site::{Site, key};

const MIB: u64 = 1 << 20;
const HOUR: Duration = Duration::from_secs(3600);

/// A store with pages of the usual size, whose text hardly compresses.
struct Source {
    site: Site,
    store: Store,
    faulty: Arc<Faulty>,
    replica: Replica,
    rng: Rng,
    entries: u64,
}

impl Source {
    fn new(key: Option<Key>) -> Self {
        let site = Site::new(1, key.clone());
        let store = Store::options().key(key.clone()).create(site.path("s")).unwrap();
        let faulty = Faulty::new(1);
        let replica = Replica::in_store(faulty.clone(), "faulty").unwrap().with_key(key);
        Self { site, store, faulty, replica, rng: Rng::with_seed(1), entries: 0 }
    }

    fn add_entries_of_1_kib(&mut self, count: u64) {
        let mut tx = self.store.write().unwrap();
        let texts: Soup<String> = tx.soup("texts").unwrap();
        for _ in 0..count {
            tx.add(texts, &String::from_iter((0..1024).map(|_| self.rng.alphanumeric()))).unwrap();
        }
        tx.commit().unwrap();
        self.entries += count;
    }

    fn append_to_every_page(&mut self) {
        let mut tx = self.store.write().unwrap();
        let texts: Soup<String> = tx.soup("texts").unwrap();
        for id in (1..=self.entries).step_by(500) {
            tx.replace(texts.reference(id), &self.rng.u64(..).to_string()).unwrap();
        }
        tx.commit().unwrap();
    }

    /// By a new pusher, which knows only what the replica tells it. Gives the bytes that it shipped.
    fn push(&self) -> smolsoup_replica::Result<u64> {
        Ok(self.replica.pusher(self.store.path()).push()?.unwrap().bytes)
    }

    fn bytes_of_one_copy(&self) -> u64 {
        let fresh = Replica::in_store(Faulty::new(0), "fresh").unwrap();
        let mut pusher = fresh.with_key(self.site.key.clone()).pusher(self.store.path());
        pusher.push().unwrap().unwrap().bytes
    }

    fn assert_restores(&self) {
        let path = self.site.path("restored");
        self.replica.restore(&path, Target::Newest).unwrap();
        let restored = self.site.options().open_read_only(path).unwrap();
        assert_eq!(self.site.contents(&restored), self.site.contents(&self.store));
        assert!(self.replica.verify(|_, _| {}).unwrap().problems.is_empty());
    }
}

#[test]
fn a_large_push_goes_on_where_a_put_timed_out_though_every_page_has_grown_since() {
    for key in [None, key()] {
        let mut source = Source::new(key);
        source.add_entries_of_1_kib(24 << 10);
        source.faulty.refuse_puts("packs", 2..u64::MAX, Answer::TimedOut);
        source.push().unwrap_err();
        let stored = source.faulty.stored_bytes();
        assert!(stored >= 6 * MIB);

        source.faulty.accept_puts();
        source.append_to_every_page();
        assert!(source.push().unwrap() < source.bytes_of_one_copy() - stored + MIB / 8);
        source.replica.prune(Duration::ZERO).unwrap();
        source.assert_restores();
    }
}

#[test]
fn five_failed_pushes_leave_one_copy_which_the_next_push_uses() {
    let mut source = Source::new(None);
    source.add_entries_of_1_kib(1 << 10);
    source.faulty.refuse_puts("states", 0..5, Answer::TimedOut);
    for _ in 0..5 {
        source.push().unwrap_err();
        source.append_to_every_page();
    }
    let one_copy = source.bytes_of_one_copy();
    assert!(source.push().unwrap() < one_copy / 20);
    assert!(source.faulty.stored_bytes() < one_copy + one_copy / 20);
    source.assert_restores();
}

#[test]
fn a_prune_that_keeps_every_state_deletes_the_packs_of_failed_pushes_that_no_state_uses() {
    let mut source = Source::new(None);
    let mut shipped = source.push().unwrap();
    source.add_entries_of_1_kib(1 << 10);
    source.faulty.refuse_puts("states", 0..1, Answer::TimedOut);
    source.push().unwrap_err();
    // A pusher may still be at work on them.
    assert_eq!(source.replica.prune(HOUR).unwrap().objects, 0);

    let mut tx = source.store.write().unwrap();
    let texts: Soup<String> = tx.soup("texts").unwrap();
    for id in 1..=source.entries {
        tx.remove(texts.reference(id)).unwrap();
    }
    tx.commit().unwrap();
    source.store.close().unwrap();
    smolsoup::compact(source.site.path("s")).unwrap();
    source.store = Store::open(source.site.path("s")).unwrap();
    shipped += source.push().unwrap();
    assert!(source.faulty.stored_bytes() > shipped + MIB / 2);

    assert_eq!(source.replica.prune(HOUR).unwrap().states, 0);
    assert_eq!(source.faulty.stored_bytes(), shipped);
    source.assert_restores();
}

#[test]
fn a_pack_of_a_failed_push_that_was_never_stored_is_not_used() {
    let mut source = Source::new(None);
    source.add_entries_of_1_kib(100);
    source.faulty.refuse_puts("packs", 0..1, Answer::TimedOut);
    source.push().unwrap_err();
    source.push().unwrap();
    source.assert_restores();
}
