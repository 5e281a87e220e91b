//! Programs that know nothing of the locks, and remove, replace or overwrite a store's file.

use std::fs;

use smolsoup::{CopyOptions, Error, Result, StorageError, Store};

use crate::fixtures::{Site, assert_sound, fill, person};

fn add_one(store: &Store) -> Result<()> {
    let mut tx = store.write()?;
    let people = tx.soup("people")?;
    tx.add(people, &person(0))?;
    tx.commit()
}

fn count(store: &Store) -> u64 {
    let snapshot = store.read().unwrap();
    snapshot.soups().map(|soup| snapshot.count(soup).unwrap()).sum()
}

#[track_caller]
fn cause<T>(result: Result<T>) -> StorageError {
    match result.err() {
        Some(Error::Storage(cause)) => cause,
        other => panic!("{other:?}"),
    }
}

#[test]
#[cfg_attr(windows, ignore = "Windows refuses to remove or replace a mapped file")]
fn a_commit_to_a_removed_or_replaced_file_fails_and_a_backup_saves_it() {
    for is_replaced in [false, true] {
        let site = Site::new();
        let other = Site::new();
        let store = site.open();
        fill(&store, 10);
        fill(&other.open(), 3);
        let reader = Store::open_read_only(&site.path).unwrap();
        match is_replaced {
            true => fs::rename(&other.path, &site.path).unwrap(),
            false => fs::remove_file(&site.path).unwrap(),
        }

        assert!(matches!(cause(add_one(&store)), StorageError::Replaced { .. }));
        assert!(matches!(cause(store.flush()), StorageError::Replaced { .. }));
        assert!(matches!(cause(reader.read()), StorageError::Replaced { .. }));
        for (name, open) in [("by writer", &store), ("by reader", &reader)] {
            let saved = site.folder.path().join(name);
            open.backup(&saved).unwrap();
            assert_eq!(count(&Store::open(saved).unwrap()), 11);
        }
        assert!(matches!(cause(store.close()), StorageError::Replaced { .. }));
        assert_eq!(Store::open(&site.path).ok().map(|new| count(&new)), is_replaced.then_some(3));
    }
}

#[test]
#[cfg_attr(windows, ignore = "Windows may refuse to rename an open file")]
fn a_store_that_was_only_renamed_carries_on() {
    let site = Site::new();
    let store = site.open();
    let moved = site.folder.path().join("moved.soup");
    fs::rename(&site.path, &moved).unwrap();
    add_one(&store).unwrap();
    store.close().unwrap();
    assert_eq!(count(&Store::open(moved).unwrap()), 1);
}

#[test]
fn a_file_that_was_overwritten_is_noticed_and_not_written_to() {
    for is_an_older_copy in [false, true] {
        let site = Site::new();
        let other = Site::new();
        let store = site.open();
        fill(&store, 10);
        fill(&other.open(), 10);
        let bytes = if is_an_older_copy { site.bytes() } else { other.bytes() };
        add_one(&store).unwrap();
        add_one(&store).unwrap();
        let reader = Store::open_read_only(&site.path).unwrap();
        let mut tx = store.write().unwrap();
        tx.set_root("late", &1).unwrap();

        overwrite(&site, &bytes);
        let overwritten = site.bytes();
        for result in [tx.commit(), reader.read().map(drop), store.read().map(drop), store.close()]
        {
            assert!(matches!(cause(result), StorageError::Overwritten { .. }));
        }
        assert!(site.bytes() == overwritten);
        drop(reader);
        assert_eq!(count(&site.open()), 10);
    }
}

#[test]
fn a_commit_says_that_the_pages_under_its_transaction_were_overwritten() {
    let site = Site::new();
    let copy = Site::new();
    let store = site.open();
    let (people, _) = fill(&store, 1);
    fs::write(&copy.path, site.bytes()).unwrap();
    fill(&copy.open(), 2);
    add_one(&store).unwrap();
    let mut tx = store.write().unwrap();
    tx.add(people, &person(7)).unwrap();
    overwrite(&site, &copy.bytes());
    assert!(matches!(cause(tx.commit()), StorageError::Overwritten { .. }));
    assert!(site.bytes().starts_with(&copy.bytes()));
}

fn overwrite(site: &Site, bytes: &[u8]) {
    let mut file = fs::File::options().write(true).open(&site.path).unwrap();
    std::io::Write::write_all(&mut file, bytes).unwrap();
}

/// The file is overwritten by `diverged` after a writer and a reader have seen a commit that that lacks.
#[track_caller]
fn assert_notices(site: &Site, store: Store, diverged: &[u8]) {
    let idle_reader = Store::open_read_only(&site.path).unwrap();
    add_one(&store).unwrap();
    let reader = Store::open_read_only(&site.path).unwrap();
    overwrite(site, diverged);
    let overwritten = site.bytes();
    for result in [add_one(&store), store.read().map(drop), reader.read().map(drop)] {
        assert!(matches!(cause(result), StorageError::Overwritten { .. }));
    }
    drop((store, idle_reader));
    assert!(site.bytes() == overwritten);
}

#[test]
fn a_copy_that_has_had_more_commits_in_another_file_is_noticed() {
    for (commits, has_reader) in [(1, false), (5, false), (5, true)] {
        let site = Site::new();
        let copy = Site::new();
        let store = site.open();
        fill(&store, 10);
        fs::write(&copy.path, site.bytes()).unwrap();
        let _reader = has_reader.then(|| Store::open_read_only(&copy.path).unwrap());
        let elsewhere = copy.open();
        (0..commits).for_each(|_| _ = fill(&elsewhere, 2));
        assert_notices(&site, store, &copy.bytes());
    }
}

#[test]
fn a_later_state_of_the_same_file_that_was_put_back_since_is_noticed() {
    let site = Site::new();
    fill(&site.open(), 10);
    let earlier = site.bytes();
    (0..5).for_each(|_| _ = fill(&site.open(), 2));
    let later = site.bytes();
    fs::write(&site.path, earlier).unwrap();
    assert_notices(&site, site.open(), &later);
}

#[test]
fn writers_that_come_and_go_are_not_taken_for_a_copy() {
    let original = Site::new();
    let site = Site::new();
    fill(&original.open(), 1);
    fs::write(&site.path, original.bytes()).unwrap();
    let idle = [site.open(), Store::open_read_only(&site.path).unwrap()];
    (0..3).for_each(|_| add_one(&site.open()).unwrap());
    assert_eq!(idle.each_ref().map(count), [4; 2]);
    add_one(&idle[0]).unwrap();
    add_one(&site.open()).unwrap();
    assert_eq!(idle.each_ref().map(count), [6; 2]);
}

#[test]
#[cfg_attr(windows, ignore = "Windows does not truncate a mapped file")]
fn a_file_that_was_cut_short_is_noticed() {
    let site = Site::new();
    let store = site.open();
    fill(&store, 1000);
    let reader = Store::open_read_only(&site.path).unwrap();
    fs::write(&site.path, &site.bytes()[..16 << 10]).unwrap();
    for result in [add_one(&store), reader.read().map(drop)] {
        assert!(matches!(cause(result), StorageError::Overwritten { .. }));
    }
}

#[test]
fn a_file_in_use_is_not_replaced_even_if_it_does_not_open() {
    let site = Site::new();
    let output = Site::new();
    let store = site.open();
    let in_use = output.open();
    let mut file = fs::File::options().write(true).open(&output.path).unwrap();
    std::io::Write::write_all(&mut file, b"no longer a header").unwrap();
    drop(file);
    let replace = || CopyOptions::new().overwrite(true).backup(&store, &output.path);
    assert!(matches!(cause(replace()), StorageError::InUse { .. } | StorageError::Locked { .. }));
    drop(in_use);
    replace().unwrap();
    assert_sound(&output.open());
}

#[test]
fn a_compaction_waits_for_readers_and_writers() {
    let site = Site::new();
    let writer = site.open();
    let reader = Store::open_read_only(&site.path).unwrap();
    let patient = site.options.clone().wait_for_writer(std::time::Duration::from_secs(60));
    std::thread::scope(|scope| {
        let compaction = scope.spawn(|| CopyOptions::new().files(patient).compact(&site.path));
        for open in [writer, reader] {
            std::thread::sleep(std::time::Duration::from_millis(30));
            assert!(!compaction.is_finished());
            drop(open);
        }
        compaction.join().unwrap().unwrap();
    });
}

#[cfg(unix)]
#[test]
fn a_special_file_is_not_replaced() {
    let site = Site::new();
    let output = site.folder.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&output).status().unwrap().success());
    let refusal = cause(CopyOptions::new().overwrite(true).backup(&site.open(), &output));
    assert!(matches!(refusal, StorageError::Irreplaceable { .. }) && !output.is_file());
}

#[cfg(unix)]
#[test]
#[expect(unsafe_code)]
fn a_forked_child_can_neither_write_nor_unlock() {
    let Some(path) = crate::child::store_path() else {
        let site = Site::new();
        return assert_eq!(crate::child::Child::start(&site.path).next_report(), Some(2));
    };
    let store = Store::options().sole_writer().create(&path).unwrap();
    add_one(&store).unwrap();
    let snapshot = store.read().unwrap();
    let first = snapshot.soup::<()>("people").unwrap().reference(1);
    // SAFETY: this process runs one test, so no other thread holds a lock.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let is_refused = [add_one(&store), snapshot.get(first).map(drop)]
            .iter()
            .all(|result| matches!(result, Err(Error::Storage(StorageError::Forked { .. }))));
        drop(snapshot);
        drop(store);
        // SAFETY: it only ends the process.
        unsafe { libc::_exit(i32::from(!is_refused)) }
    }
    let mut status = 1;
    // SAFETY: `status` outlives the call.
    assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
    assert!(matches!(cause(Store::open(&path)), StorageError::Locked { .. }));
    add_one(&store).unwrap();
    crate::child::report(count(&store));
}

#[cfg(unix)]
#[test]
#[expect(unsafe_code)]
fn a_killed_writer_holds_nothing_though_a_child_that_it_forked_lives_on() {
    use rustix::process::{Pid, Signal, kill_process, test_kill_process};

    if let Some(path) = crate::child::store_path() {
        let store = Store::options().sole_writer().open_or_create(&path).unwrap();
        add_one(&store).unwrap();
        let snapshot = store.read().unwrap();
        let tx = store.write().unwrap();
        assert_eq!(count(&store), 1);
        // SAFETY: this process runs one test, so no other thread holds a lock.
        if unsafe { libc::fork() } == 0 {
            crate::child::report(std::process::id().into());
        }
        std::thread::sleep(std::time::Duration::from_secs(120));
        drop((snapshot, tx));
        // SAFETY: it only ends the process.
        unsafe { libc::_exit(0) }
    }
    for exists in [false, true] {
        let site = Site::new();
        if exists {
            site.open();
        }
        let mut writer = crate::child::Child::start(&site.path);
        let forked = Pid::from_raw(writer.next_report().unwrap() as i32).unwrap();
        drop(writer);
        let written = Store::open(&site.path).and_then(|store| store.try_write()?.commit());
        let compacted = smolsoup::compact(&site.path);
        assert!(test_kill_process(forked).is_ok(), "the forked child is alive");
        kill_process(forked, Signal::KILL).unwrap();
        written.unwrap();
        compacted.unwrap();
    }
}
