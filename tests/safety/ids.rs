//! No id is given out twice, whatever becomes of the transaction that gave it out.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use smolsoup::{CopyOptions, Ref, Soup, Store, value};

use crate::child::{self, Child};
use crate::faulty::{Operation, SLOTS, faulty_disk};
use crate::fixtures::{Site, fill, key};

/// In a child process, adds an entry and a loose object, reports their ids, and says that this was a child.
/// Another opening in this process would not do, since the process remembers its own ids.
fn runs_as_stranger() -> bool {
    let Some(path) = child::store_path() else { return false };
    let store = Store::open(&path).or_else(|_| Store::options().key(key()).open(&path)).unwrap();
    child::report(0);
    let mut tx = store.write().unwrap();
    let people = tx.soup("people").unwrap();
    let fresh = tx.soup("the stranger's").unwrap();
    let loose = tx.add_loose(&value!("stranger")).unwrap();
    tx.add(people, &value!({"stranger": loose})).unwrap();
    tx.add(fresh, &value!("stranger")).unwrap();
    tx.commit().unwrap();
    child::report(1);
    true
}

fn start_stranger(site: &Site) -> Child {
    let mut stranger = Child::start(&site.path);
    assert_eq!(stranger.next_report(), Some(0));
    stranger
}

/// Gives out an id of each kind: of an entry, of a loose object, and of a soup with its first entry.
fn give_out_ids(tx: &mut smolsoup::Transaction, people: Soup) -> [Ref; 3] {
    let made = tx.soup("made").unwrap();
    let lost = value!("lost");
    [tx.add(people, &lost), tx.add_loose(&lost), tx.add(made, &lost)].map(Result::unwrap)
}

#[track_caller]
fn assert_lead_nowhere(store: &Store, lost: [Ref; 3]) {
    let snapshot = store.read().unwrap();
    assert_eq!(snapshot.count(snapshot.soup::<()>("people").unwrap()).unwrap(), 4);
    for reference in lost {
        assert!(!snapshot.contains(reference).unwrap(), "{reference}");
    }
}

#[test]
fn the_ids_of_an_abort_stay_used_while_the_store_is_open_closed_or_compacted() {
    if runs_as_stranger() {
        return;
    }
    for (closes, compacts, key) in
        [(false, false, None), (true, false, None), (true, true, None), (true, true, key())]
    {
        let site = Site::new().with_key(key);
        let store = site.open();
        let (people, _) = fill(&store, 3);
        let lost = give_out_ids(&mut store.write().unwrap(), people);
        let _open = (!closes).then_some(store);
        if compacts {
            CopyOptions::new().files(site.options.clone()).compact(&site.path).unwrap();
        }
        assert_eq!(start_stranger(&site).next_report(), Some(1));
        assert_lead_nowhere(&site.open(), lost);
    }
}

#[test]
fn a_writer_that_waits_behind_a_failed_commit_does_not_get_its_ids() {
    if runs_as_stranger() {
        return;
    }
    type Fails = fn(&Operation) -> bool;
    let failures: [Fails; 4] = [
        |operation| matches!(operation, Operation::Sync),
        |operation| matches!(operation, Operation::Write { offset, .. } if *offset >= SLOTS.end),
        |operation| matches!(operation, Operation::Write { .. }),
        |operation| {
            !matches!(operation, Operation::Write { offset, .. } if *offset >= SLOTS.start)
                && !matches!(operation, Operation::Resize { .. })
        },
    ];
    for fails in failures {
        let site = Site::new();
        let is_armed = Arc::new(AtomicBool::new(false));
        let armed = is_armed.clone();
        let disk = faulty_disk(move |operation| match armed.load(SeqCst) && fails(&operation) {
            true => Err(io::Error::other("the disk has failed")),
            false => Ok(()),
        });
        let store = site.options.clone().io(disk).create(&site.path).unwrap();
        let (people, _) = fill(&store, 3);
        let mut tx = store.write().unwrap();
        let lost = give_out_ids(&mut tx, people);
        let mut stranger = start_stranger(&site);
        std::thread::sleep(Duration::from_millis(20));

        is_armed.store(true, SeqCst);
        assert!(tx.commit().is_err());
        assert_eq!(stranger.next_report(), Some(1));
        assert_lead_nowhere(&site.open(), lost);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn aborts_leave_no_locks_behind_and_their_ids_stay_used() {
    const SOUPS: u64 = 500;
    if let Some(path) = child::store_path() {
        let store = Store::open(path).unwrap();
        let mut tx = store.write().unwrap();
        for n in 0..SOUPS {
            let soup = tx.soup(&format!("old {n}")).unwrap();
            tx.add(soup, &"stranger").unwrap();
        }
        tx.commit().unwrap();
        return child::report(1);
    }
    let site = Site::new();
    let store = site.open();
    let mut tx = store.write().unwrap();
    let soups: Vec<Soup> = (0..SOUPS).map(|n| tx.soup(&format!("old {n}")).unwrap()).collect();
    for (n, &soup) in soups.iter().enumerate() {
        (0..=n % 7).for_each(|_| _ = tx.add(soup, &value!(n)).unwrap());
    }
    tx.commit().unwrap();
    let before = lock_count(&site);

    let mut lost = Vec::new();
    for (n, &soup) in soups.iter().enumerate() {
        lost.push(store.write().unwrap().add(soup, &value!(n)).unwrap());
        let mut tx = store.write().unwrap();
        let made = tx.soup(&format!("new {n}")).unwrap();
        tx.add(made, &n).unwrap();
    }
    assert_eq!(lock_count(&site), before);
    assert_eq!(Child::start(&site.path).next_report(), Some(1));
    let snapshot = store.read().unwrap();
    assert!(lost.into_iter().all(|reference| !snapshot.contains(reference).unwrap()));
}

/// How many locks this process holds on the file.
#[cfg(target_os = "linux")]
fn lock_count(site: &Site) -> usize {
    let descriptors = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
    let inode = |file: std::fs::Metadata| std::os::unix::fs::MetadataExt::ino(&file);
    let own_inode = inode(site.path.metadata().unwrap());
    let own = descriptors
        .filter(|link| std::fs::metadata(link.path()).is_ok_and(|file| inode(file) == own_inode));
    let info = |link: std::fs::DirEntry| {
        std::fs::read_to_string(std::path::Path::new("/proc/self/fdinfo").join(link.file_name()))
    };
    let count = own.flat_map(info).map(|info| info.matches("lock:").count()).sum();
    assert!(count > 0, "an open store holds some");
    count
}

#[test]
fn the_ids_of_a_deferred_commit_and_of_an_abort_behind_it_outlast_a_kill() {
    if let Some(path) = child::store_path() {
        let store = Store::options().flush_delay(Duration::MAX).open(path).unwrap();
        let add = |name| {
            let mut tx = store.write().unwrap();
            let soup = tx.soup(name).unwrap();
            child::report(tx.add(soup, &value!("lost")).unwrap().id());
            tx
        };
        add("people").commit_deferred().unwrap();
        add("others").abort();
        child::report(0);
        loop {
            std::thread::park();
        }
    }
    let site = Site::new();
    let store = site.open();
    let (people, _) = fill(&store, 3);
    let mut tx = store.write().unwrap();
    let others = tx.soup("others").unwrap();
    tx.commit().unwrap();

    let mut writer = Child::start(&site.path);
    assert_eq!([(); 3].map(|()| writer.next_report()), [4, 1, 0].map(Some));
    writer.kill();
    let mut tx = store.write().unwrap();
    assert_eq!(tx.count(people).unwrap(), 3);
    assert_eq!([people, others].map(|soup| tx.add(soup, &value!("new")).unwrap().id()), [5, 2]);
}

#[test]
fn deferred_commits_in_many_soups_leave_no_gap_in_the_ids() {
    let site = Site::new();
    let store = site.open();
    for round in 1..=3 {
        for number in 0..400 {
            let mut tx = store.write().unwrap();
            let soup = tx.soup(&format!("soup {number}")).unwrap();
            let count = number % 7 + 1;
            let ids = (0..count).map(|_| tx.add(soup, &value!(1)).unwrap().id());
            assert_eq!(ids.max(), Some(round * count));
            tx.commit_deferred().unwrap();
        }
        store.flush().unwrap();
    }
}
