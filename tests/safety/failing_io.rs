//! A disk that fails gives errors, and keeps the last commit.

use std::path::Path;

use smolsoup::{CopyOptions, Error, Key, OpenOptions, Result, StorageError};
use smolsoup_storage::simulation::{Fault, SimulatedDisk};

use crate::contents::contents;
use crate::fixtures::{Site, assert_sound, fill, key};
use crate::workload::{ENCRYPTED, Workload, options_on};

const TRANSACTIONS: usize = 12;

/// Strikes each operation of a workload in turn, and then lets the disk work again.
fn strike_everywhere(fault: Fault) {
    let mut failures = 0;
    for (seed, struck) in [0, 1, ENCRYPTED]
        .into_iter()
        .flat_map(|seed| (0..operations_of(seed)).map(move |n| (seed, n)))
    {
        let (mut workload, mut store) = Workload::create(seed);
        workload.disk.inject(workload.created + struck, fault);
        let outcome = workload.run(&store, TRANSACTIONS);
        failures += u32::from(outcome.is_err());
        assert!(contents(&store.read().unwrap()).unwrap() == workload.visible, "{seed}, {struck}");
        let reader = workload.site.options.open_read_only(&workload.site.path).unwrap();
        assert!(workload.may_show(&contents(&reader.read().unwrap()).unwrap()), "{seed}, {struck}");
        drop(reader);

        workload.disk.heal();
        let healed = workload.disk.operations();
        match outcome {
            Err(Error::Storage(StorageError::SyncFailed { .. })) if fault != Fault::Full => {
                assert!(workload.close(store).is_err());
                store = workload.restart();
            }
            Ok(()) | Err(Error::Storage(StorageError::Io { .. })) => {}
            Err(other) => panic!("{other}"),
        }
        workload.run(&store, 1).unwrap();
        workload.close(store).unwrap();
        let end = workload.disk.operations();
        assert!(workload.survives_as(&workload.site.bytes(), end), "{seed}, {struck}");
        for cut in [healed, end] {
            let image = workload.disk.after_power_cut(cut, struck as u64);
            assert!(workload.survives_as(&image, cut), "{seed}, {struck}, cut at {cut}");
        }
    }
    println!("{failures} failures");
    assert!(failures > 100);
}

fn operations_of(seed: u64) -> usize {
    let (mut workload, store) = Workload::create(seed);
    workload.run(&store, TRANSACTIONS).unwrap();
    workload.disk.operations() - workload.created
}

#[test]
fn one_failure_anywhere_leaves_the_last_commit_and_a_store_that_carries_on() {
    strike_everywhere(Fault::FailOnce);
}

#[test]
fn so_does_a_disk_that_fails_for_good() {
    strike_everywhere(Fault::FailForGood);
}

#[test]
fn after_a_full_disk_readers_go_on_and_writing_works_once_there_is_room() {
    strike_everywhere(Fault::Full);
}

#[test]
fn a_new_file_that_cannot_be_finished_never_appears_and_the_old_one_is_untouched() {
    [None, key()].into_iter().for_each(fail_to_make_files);
}

fn fail_to_make_files(key: Option<Key>) {
    let site = Site::with_page_size(1024).with_key(key);
    fill(&site.open(), 40);
    let original = site.bytes();
    let output = site.folder.path().join("new.soup");
    type Job = fn(OpenOptions, &Path, &Path) -> Result<()>;
    let jobs: [Job; 4] = [
        |options, _, to| options.create(to).map(drop),
        |options, from, to| {
            CopyOptions::new()
                .files(options.clone())
                .backup(&options.open_read_only(from)?, to)
                .map(drop)
        },
        |options, from, to| CopyOptions::new().files(options).salvage(from, to).map(drop),
        |options, from, _| CopyOptions::new().files(options).compact(from).map(drop),
    ];
    for job in jobs {
        let succeeds_when_struck_at = |struck: &usize| {
            assert!(
                site.bytes() == original && site.folder.path().read_dir().unwrap().count() == 1
            );
            let disk = SimulatedDisk::new(Vec::new());
            disk.inject(*struck, Fault::FailForGood);
            // A file that has been replaced cannot be put back, and the error says so.
            matches!(
                job(options_on(&site, &disk), &site.path, &output),
                Ok(()) | Err(Error::Storage(StorageError::NameNotDurable { .. }))
            )
        };
        assert!((0..).find(succeeds_when_struck_at) > Some(2));
        assert_sound(
            &site
                .options
                .open_read_only(if output.exists() { &output } else { &site.path })
                .unwrap(),
        );
        _ = std::fs::remove_file(&output);
    }
}

#[cfg(unix)]
#[test]
fn a_real_limit_on_the_files_size_is_an_error_until_it_is_raised() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    use crate::fixtures::person;

    let Some(path) = crate::child::store_path() else {
        // The limit is for a whole process, which must ignore the signal that comes with it.
        let site = Site::new();
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", r#"trap "" XFSZ; exec "$0" "$@""#]).arg(std::env::current_exe().unwrap());
        assert_eq!(crate::child::Child::through(shell, &site.path).next_report(), Some(21_000));
        return assert_sound(&site.open());
    };
    let store = smolsoup::Store::create(path).unwrap();
    let unlimited = getrlimit(Resource::Fsize);
    let (people, _) = fill(&store, 1000);
    let add_many = || -> Result<()> {
        let mut tx = store.write()?;
        (0..20_000).try_for_each(|n| tx.add(people, &person(n)).map(drop))?;
        tx.commit()
    };
    setrlimit(Resource::Fsize, Rlimit { current: Some(1 << 20), ..unlimited }).unwrap();
    let error = add_many().unwrap_err().to_string();
    assert!(error.contains("File too large"), "{error}");
    assert_eq!(store.read().unwrap().count(people).unwrap(), 1000);
    assert_sound(&store);

    setrlimit(Resource::Fsize, unlimited).unwrap();
    add_many().unwrap();
    crate::child::report(store.read().unwrap().count(people).unwrap());
}
