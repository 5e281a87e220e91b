//! A deferred commit becomes durable in the background, and a commit that has returned is seen by all.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use smolsoup::Store;

use crate::faulty::{Operation, SLOTS, faulty_disk};
use crate::fixtures::{Site, assert_sound};

fn count_in(store: &Store) -> Option<u64> {
    store.read().unwrap().root("count").unwrap().as_u64()
}

fn set_count(store: &Store, count: u64) -> smolsoup::Transaction {
    let mut tx = store.write().unwrap();
    tx.set_root("count", &count).unwrap();
    tx
}

/// The limit only keeps a failure from hanging.
#[track_caller]
fn wait_until(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happens");
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn a_deferred_commit_is_flushed_though_the_program_does_nothing_more() {
    let site = Site::new();
    for (count, options) in [(1, Store::options()), (2, Store::options().sole_writer())] {
        let store = options.open_or_create(&site.path).unwrap();
        let reader = Store::open_read_only(&site.path).unwrap();
        set_count(&store, count).commit_deferred().unwrap();
        wait_until(|| count_in(&reader) == Some(count));
    }
}

#[test]
fn deferred_commits_are_flushed_beside_an_open_transaction_and_while_more_keep_coming() {
    let site = Site::new();
    let store =
        site.options.clone().flush_delay(Duration::from_millis(20)).create(&site.path).unwrap();
    let reader = Store::open_read_only(&site.path).unwrap();
    set_count(&store, 1).commit_deferred().unwrap();
    let open = set_count(&store, 2);
    wait_until(|| count_in(&reader) == Some(1));
    open.commit_deferred().unwrap();

    let mut count = 2;
    wait_until(|| {
        count += 1;
        set_count(&store, count).commit_deferred().unwrap();
        count_in(&reader) > Some(50)
    });
    assert_sound(&store);
}

#[test]
fn a_flush_in_the_background_holds_up_no_deferred_commit_and_no_other_store() {
    let site = Site::new();
    let other = Site::new();
    let is_armed = Arc::new(AtomicBool::new(false));
    let barrier = Arc::new(Barrier::new(2));
    let disk = faulty_disk({
        let is_armed = is_armed.clone();
        let barrier = barrier.clone();
        move |operation| {
            if matches!(operation, Operation::Sync) && is_armed.swap(false, SeqCst) {
                barrier.wait();
                barrier.wait();
            }
            Ok(())
        }
    });
    let options = Store::options().flush_delay(Duration::ZERO);
    let store = options.clone().io(disk).create(&site.path).unwrap();
    set_count(&store, 0).commit().unwrap();
    is_armed.store(true, SeqCst);
    set_count(&store, 1).commit_deferred().unwrap();

    barrier.wait();
    set_count(&store, 2).commit_deferred().unwrap();
    assert_eq!(count_in(&store), Some(2));
    let unhindered = options.create(&other.path).unwrap();
    set_count(&unhindered, 7).commit_deferred().unwrap();
    wait_until(|| count_in(&Store::open_read_only(&other.path).unwrap()) == Some(7));
    barrier.wait();
    wait_until(|| count_in(&Store::open_read_only(&site.path).unwrap()) == Some(2));
}

#[test]
fn a_flush_that_fails_in_the_background_loses_nothing_and_is_tried_again() {
    let site = Site::new();
    let failures_left = Arc::new(AtomicU32::new(0));
    let left = failures_left.clone();
    let disk = faulty_disk(move |operation| match operation {
        Operation::Write { offset, .. }
            if SLOTS.contains(&offset)
                && left.fetch_update(SeqCst, SeqCst, |n| n.checked_sub(1)).is_ok() =>
        {
            Err(io::ErrorKind::StorageFull.into())
        }
        _ => Ok(()),
    });
    let store = Store::options().flush_delay(Duration::ZERO).io(disk).create(&site.path).unwrap();
    set_count(&store, 0).commit().unwrap();
    failures_left.store(4, SeqCst);
    set_count(&store, 1).commit_deferred().unwrap();
    let reader = Store::open_read_only(&site.path).unwrap();
    wait_until(|| count_in(&store) == Some(1) && count_in(&reader) == Some(1));
    assert_eq!(failures_left.load(SeqCst), 0);
}

#[cfg(target_os = "linux")]
#[test]
fn idle_stores_share_one_thread_and_keep_none_once_they_are_flushed() {
    use crate::child::{self, Child};

    let Some(path) = child::store_path() else {
        // Other tests have threads of their own.
        let site = Site::new();
        return assert_eq!(Child::start(&site.path).next_report(), Some(1));
    };
    let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
    let before = threads();
    let open = |name: u32, delay| {
        let options = Site::new().options.flush_delay(delay);
        let store = options.create(path.with_extension(name.to_string())).unwrap();
        set_count(&store, 1).commit_deferred().unwrap();
        store
    };
    let unflushed: Vec<Store> = (0..100).map(|name| open(name, Duration::MAX)).collect();
    assert_eq!(threads(), before + 1);
    drop(unflushed);

    let _flushed: Vec<Store> =
        (100..200).map(|name| open(name, Duration::from_millis(10))).collect();
    wait_until(|| threads() == before);
    child::report(1);
}

#[test]
fn a_commit_whose_seal_cannot_be_written_is_seen_by_other_processes() {
    let site = Site::new();
    site.open();
    let early = Store::open_read_only(&site.path).unwrap();
    let refuses_slots = Arc::new(AtomicBool::new(false));
    let is_armed = Arc::new(AtomicBool::new(false));
    let disk = faulty_disk({
        let refuses_slots = refuses_slots.clone();
        let is_armed = is_armed.clone();
        let early = early.clone();
        move |operation| match operation {
            Operation::Sync if is_armed.swap(false, SeqCst) => {
                // This reader has seen the record while it was in flight, and the slots do not change again.
                assert_eq!(count_in(&early), Some(1));
                refuses_slots.store(true, SeqCst);
                Ok(())
            }
            Operation::Write { offset, .. }
                if SLOTS.contains(&offset) && refuses_slots.load(SeqCst) =>
            {
                Err(io::Error::other("a slot has failed"))
            }
            _ => Ok(()),
        }
    });
    let store = site.options.clone().io(disk).open(&site.path).unwrap();
    set_count(&store, 1).commit().unwrap();
    is_armed.store(true, SeqCst);
    set_count(&store, 2).commit().unwrap();
    let late = Store::open_read_only(&site.path).unwrap();
    assert_eq!([&early, &late].map(count_in), [Some(2); 2]);

    assert!(set_count(&store, 3).commit().is_err());
    assert_eq!([&store, &early, &late].map(count_in), [Some(2); 3]);
    refuses_slots.store(false, SeqCst);
    set_count(&store, 4).commit().unwrap();
    assert_eq!([&store, &early, &late].map(count_in), [Some(4); 3]);
}
