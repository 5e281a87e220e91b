//! Processes and threads that write to one store.
//!
//! `SMOLSOUP_TRANSFERS` sets how many commits the eight processes make.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use smolsoup::{Error, Ref, Soup, Store, value};

use crate::bank::{self, assert_balanced, transfer, transfer_in, transfers};
use crate::child::{self, Child};
use crate::fixtures::{Site, assert_sound};
use crate::watched::Watched;

/// Its first byte tells the rest.
fn statement(byte: u8) -> Vec<u8> {
    (0..1000 + usize::from(byte) * 50).map(|place| byte.wrapping_add(place as u8)).collect()
}

/// Each transfer adds a receipt, whose id is reported once it is durable.
fn transfer_with_receipts(path: &Path) {
    let store = Site::new().options.open(path).unwrap();
    let mut rng = fastrand::Rng::new();
    let mut unreported = Vec::new();
    loop {
        let staged = (rng.u8(..16) == 0).then(|| {
            let mut staged = store.stage_blob().unwrap();
            staged.write_all(&statement(rng.u8(..))).map(|()| staged).unwrap()
        });
        let mut tx = store.write().unwrap();
        transfer_in(&mut tx);
        let receipts = tx.soup("receipts").unwrap();
        let receipt = tx.add(receipts, &std::process::id()).unwrap();
        if let Some(staged) = staged {
            let blob = tx.attach(staged).unwrap();
            tx.set_root(&format!("statement {}", rng.u8(..4)), &blob).unwrap();
        }
        match rng.u8(..20) {
            0 => tx.abort(),
            1..6 => tx.commit_deferred().map(|()| unreported.push(receipt.id())).unwrap(),
            _ => {
                tx.commit().unwrap();
                unreported.drain(..).chain([receipt.id()]).for_each(child::report);
            }
        }
    }
}

#[test]
fn eight_processes_that_are_killed_at_random_keep_the_books() {
    if let Some(path) = child::store_path() {
        return transfer_with_receipts(&path);
    }
    let wanted = std::env::var("SMOLSOUP_TRANSFERS").map_or(6000, |count| count.parse().unwrap());
    let site = bank::found();
    let acknowledged = Mutex::new(BTreeSet::new());
    let longest = AtomicU64::new(0);
    let reader = Store::open_read_only(&site.path).unwrap();
    let keep_one_running = |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        while acknowledged.lock().unwrap().len() < wanted {
            let mut writer = Child::start(&site.path);
            let mut ids: Vec<_> =
                (0..rng.u32(1..150)).map(|_| writer.next_report().unwrap()).collect();
            thread::sleep(Duration::from_micros(rng.u64(..3000)));
            ids.extend(writer.kill_for_reports());
            let snapshot = reader.read().unwrap();
            assert_balanced(&snapshot);
            longest.fetch_max(reader.file_bytes().unwrap(), Relaxed);
            for id in ids {
                assert!(
                    acknowledged.lock().unwrap().insert(id),
                    "receipts/{id} was given out twice"
                );
            }
        }
    };
    // A child runs the test that its thread is named after.
    let named = || thread::Builder::new().name(thread::current().name().unwrap().into());
    thread::scope(|scope| {
        (0..8).for_each(|seed| {
            _ = named().spawn_scoped(scope, move || keep_one_running(seed)).unwrap()
        })
    });

    let store = site.open();
    let snapshot = store.read().unwrap();
    let receipts = BTreeSet::from_iter(
        snapshot.query(snapshot.soup::<()>("receipts").unwrap()).ids().unwrap(),
    );
    assert!(
        acknowledged.into_inner().unwrap().is_subset(&receipts),
        "an acknowledged commit is lost"
    );
    assert_eq!(receipts.len() as u64, transfers(&snapshot));
    for (_, blob) in
        snapshot.roots().unwrap().iter().filter(|(name, _)| name.starts_with("statement"))
    {
        let mut bytes = Vec::new();
        snapshot
            .open_blob(blob.as_reference().unwrap().cast())
            .unwrap()
            .read_to_end(&mut bytes)
            .unwrap();
        assert!(bytes == statement(bytes[0]));
    }
    assert_sound(&store);
    let longest = longest.into_inner();
    println!("{} commits, and a file of {longest} bytes at most", receipts.len());
    // The accounts at their largest, a few times over, and the receipts.
    assert!(longest < (3 << 20) + 30 * receipts.len() as u64, "{longest}");
}

#[test]
fn threads_share_syncs_and_see_only_what_is_durable() {
    let site = bank::found();
    let durable = Arc::new(AtomicU64::new(0));
    let slow = Watched(site.io.clone(), |is_sync| {
        thread::sleep(Duration::from_millis(if is_sync { 5 } else { 0 }))
    });
    let store = Store::options().io(Arc::new(slow)).open(&site.path).unwrap();
    let other = site.open();
    let syncs = site.io.syncs.load(Relaxed);
    let subscription = store.subscribe().unwrap();
    thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                for _ in 0..20 {
                    let number = transfer(&store);
                    durable.fetch_max(number, Relaxed);
                    let seen = transfers(&store.read().unwrap());
                    assert!(number <= seen && seen <= transfers(&other.read().unwrap()));
                }
            });
        }
    });
    assert_eq!(durable.load(Relaxed), 320);
    assert!(site.io.syncs.load(Relaxed) - syncs < 320 / 2);
    assert_eq!(std::iter::from_fn(|| subscription.try_next()).count(), 320);
}

#[test]
fn an_idle_process_with_deferred_commits_is_in_nobodys_way() {
    let site = Site::new();
    let idle = site.open();
    let other = site.open();
    for round in 0..3 {
        let mut tx = idle.write().unwrap();
        tx.set_root("round", &round).unwrap();
        tx.commit_deferred().unwrap();
        assert_ne!(other.read().unwrap().root("round").unwrap().as_i64(), Some(round));
        assert_eq!(other.try_write().unwrap().root("round").unwrap().as_i64(), Some(round));
    }
}

#[test]
fn a_transaction_holds_up_other_writers_but_not_their_blobs() {
    let site = Site::with_page_size(1024);
    let first = site.open();
    let second = site.open();
    let mut tx = first.write().unwrap();
    assert!(matches!(second.write(), Err(Error::AlreadyWriting)));
    let mut staged = second.stage_blob().unwrap();
    staged.write_all(&statement(200)).unwrap();
    thread::scope(|scope| {
        _ = scope.spawn(|| assert!(matches!(second.try_write(), Err(Error::Busy))))
    });
    let own = tx.add_blob(&statement(100)[..]).unwrap();
    tx.set_root("first", &own).unwrap();
    tx.commit().unwrap();

    let mut tx = second.write().unwrap();
    let other = tx.attach(staged).unwrap();
    tx.set_root("second", &other).unwrap();
    tx.commit().unwrap();
    for (blob, byte) in [(own, 100), (other, 200)] {
        let mut bytes = Vec::new();
        first.read().unwrap().open_blob(blob).unwrap().read_to_end(&mut bytes).unwrap();
        assert!(bytes == statement(byte));
    }
    assert_sound(&first);
}

#[test]
fn the_ids_of_an_aborted_transaction_are_not_given_out_by_another_process() {
    let add = |store: &Store| -> (_, Ref) {
        let mut tx = store.write().unwrap();
        let notes: Soup = tx.soup("notes").unwrap();
        let note = tx.add(notes, &value!("note")).unwrap();
        (tx, note)
    };
    if let Some(path) = child::store_path() {
        return child::report(add(&Store::open(path).unwrap()).1.id());
    }
    let site = Site::new();
    let store = site.open();
    add(&store).0.commit().unwrap();
    let aborted = [(); 5].map(|()| add(&store).1.id());
    assert_eq!((aborted[4], Child::start(&site.path).next_report()), (6, Some(7)));
}

#[test]
#[cfg(unix)]
fn a_waiter_that_is_suspended_is_passed_over() {
    if let Some(path) = child::store_path() {
        let store = Site::new().options.open(path).unwrap();
        child::report(0);
        return drop(store.write());
    }
    let site = Site::new();
    let store = site.open();
    let tx = store.write().unwrap();
    let mut waiter = Child::start(&site.path);
    waiter.next_report().unwrap();
    thread::sleep(Duration::from_millis(200));
    waiter.suspend();
    drop(tx);
    store.write_within(Duration::from_secs(20)).unwrap().commit().unwrap();
    store.try_write().unwrap().abort();
}

#[test]
fn a_subscriber_knows_of_every_commit_that_has_returned() {
    let site = Site::new();
    let writer = site.open();
    let reader = site.options.open_read_only(&site.path).unwrap();
    let notices = reader.subscribe().unwrap();
    for number in 0..500 {
        let mut tx = writer.write().unwrap();
        tx.set_root("number", &number).and_then(|()| tx.commit()).unwrap();
        assert!(notices.try_next().is_some(), "commit {number}");
    }
}
