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
        let (site, other) = (Site::new(), Site::new());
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
    let (store, moved) = (site.open(), site.folder.path().join("moved.soup"));
    fs::rename(&site.path, &moved).unwrap();
    add_one(&store).unwrap();
    store.close().unwrap();
    assert_eq!(count(&Store::open(moved).unwrap()), 1);
}

#[test]
fn a_file_that_was_overwritten_is_noticed_and_not_written_to() {
    for is_an_older_copy in [false, true] {
        let (site, other) = (Site::new(), Site::new());
        let store = site.open();
        fill(&store, 10);
        fill(&other.open(), 10);
        let bytes = if is_an_older_copy { site.bytes() } else { other.bytes() };
        add_one(&store).unwrap();
        add_one(&store).unwrap();
        let (reader, mut tx) = (Store::open_read_only(&site.path).unwrap(), store.write().unwrap());
        tx.set_root("late", &1).unwrap();

        let mut file = fs::File::options().write(true).open(&site.path).unwrap();
        std::io::Write::write_all(&mut file, &bytes).unwrap();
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
#[cfg_attr(windows, ignore = "Windows does not truncate a mapped file")]
fn so_is_one_that_was_cut_short() {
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
    let (site, output) = (Site::new(), Site::new());
    let (store, in_use) = (site.open(), output.open());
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
    let (writer, reader) = (site.open(), Store::open_read_only(&site.path).unwrap());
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
