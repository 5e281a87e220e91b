//! Readers, backups and a second writer beside a writer in another process.

use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use smolsoup::{CopyOptions, Error, StorageError, Store};

use crate::bank::{self, assert_balanced, transfer, transfers};
use crate::child::{self, Child};
use crate::contents::contents;
use crate::fixtures::{Site, assert_sound, fill};
use crate::watched::Watched;

fn transfer_for_ever(path: &Path) {
    let store = Site::new().options.sole_writer().open(path).unwrap();
    loop {
        child::report(transfer(&store));
    }
}

#[test]
fn readers_and_backups_see_whole_commits_while_a_writer_collects_and_shrinks() {
    if let Some(path) = child::store_path() {
        return transfer_for_ever(&path);
    }
    let site = bank::found();
    let reader = Store::open_read_only(&site.path).unwrap();
    let copy = site.path.with_extension("copy");
    let mut writer = Child::start(&site.path);
    let mut earlier = reader.read().unwrap();
    let mut file_bytes = 0;
    let mut has_shrunk = false;
    for round in 0.. {
        let acknowledged = (0..8).map(|_| writer.next_report().unwrap()).last().unwrap();
        let newcomer = (round % 2 == 0).then(|| Store::open_read_only(&site.path).unwrap());
        let snapshot = newcomer.as_ref().unwrap_or(&reader).read().unwrap();
        assert!(transfers(&snapshot) >= acknowledged.max(transfers(&earlier)));
        [&snapshot, &earlier].into_iter().for_each(|snapshot| assert_balanced(snapshot));
        earlier = snapshot;

        if round % 10 == 0 {
            CopyOptions::new()
                .overwrite(true)
                .files(site.options.clone())
                .backup(&reader, &copy)
                .unwrap();
            let backup = Store::open_read_only(&copy).unwrap();
            assert_sound(&backup);
            assert_balanced(&backup.read().unwrap());
            assert!(transfers(&backup.read().unwrap()) >= acknowledged);
        }
        let now = reader.file_bytes().unwrap();
        has_shrunk |= std::mem::replace(&mut file_bytes, now) > now;
        if round >= 500 && (has_shrunk || cfg!(windows)) {
            return;
        }
        assert!(round < 5000, "the file never shrank");
    }
}

#[test]
fn a_reader_does_not_see_a_commit_before_its_sync() {
    // Two openings in one process behave as two processes.
    let site = bank::found();
    let seen_at_syncs = Arc::new(Mutex::new(Vec::new()));
    let path = site.path.clone();
    let seen = seen_at_syncs.clone();
    let watched = Watched(site.io.clone(), move |is_sync: bool| {
        let snapshot = Store::open_read_only(&path).unwrap().read().unwrap();
        assert_balanced(&snapshot);
        seen.lock().unwrap().extend(is_sync.then(|| transfers(&snapshot)));
    });
    let store = Store::options().io(Arc::new(watched)).open(&site.path).unwrap();
    for _ in 0..100 {
        let number = transfer(&store);
        let seen = std::mem::take(&mut *seen_at_syncs.lock().unwrap());
        assert!(!seen.is_empty() && seen.iter().all(|&seen| seen == number - 1), "{seen:?}");
    }
}

#[test]
fn beside_a_sole_writer_another_is_refused_by_any_path_or_waits_if_asked_to() {
    if let Some(path) = child::store_path() {
        return transfer_for_ever(&path);
    }
    let site = bank::found();
    let mut writer = Child::start(&site.path);
    writer.next_report().unwrap();
    let mut paths = vec![site.path.clone(), site.path.with_extension("hard")];
    std::fs::hard_link(&site.path, &paths[1]).unwrap();
    #[cfg(unix)]
    {
        paths.push(site.path.with_extension("soft"));
        std::os::unix::fs::symlink(&site.path, &paths[2]).unwrap();
    }
    let within = |millis| Store::options().wait_for_writer(Duration::from_millis(millis));
    for refusal in paths.drain(..).flat_map(|path| [Store::open(&path), within(20).open(&path)]) {
        assert!(matches!(refusal, Err(Error::Storage(StorageError::Locked { .. }))));
    }
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| within(60_000).open(&site.path).unwrap());
        std::thread::sleep(Duration::from_millis(50));
        writer.kill();
        assert_balanced(&waiting.join().unwrap().read().unwrap());
    });
}

#[test]
fn a_snapshot_held_through_100_000_commits_stays_right_and_costs_one_copy_until_it_is_killed() {
    if let Some(path) = child::store_path() {
        let snapshot = Store::open_read_only(&path).unwrap().read().unwrap();
        let at_first = contents(&snapshot).unwrap();
        child::report(0);
        while !path.with_extension("done").exists() {
            std::thread::sleep(Duration::from_millis(20));
        }
        child::report(u64::from(contents(&snapshot).unwrap() == at_first));
        return drop(std::io::stdin().read(&mut [0]));
    }
    let site = Site::with_page_size(32 << 10);
    let store = site.open();
    let mut rng = fastrand::Rng::with_seed(0);
    let (_, people) = fill(&store, 5000);
    let mut commit = |count| {
        for _ in 0..count {
            let mut tx = store.write().unwrap();
            tx.set(people[rng.usize(..people.len())], "age", &rng.u8(..)).unwrap();
            tx.commit().unwrap();
        }
        store.stats().unwrap()
    };
    let loaded = commit(0);
    let mut reader = Child::start(&site.path);
    reader.next_report().unwrap();

    let held = commit(100_000);
    assert!((loaded.total.live_bytes..=loaded.file_bytes).contains(&held.snapshot_bytes));
    std::fs::write(site.path.with_extension("done"), "").unwrap();
    assert_eq!(reader.next_report(), Some(1));

    reader.kill();
    let freed = commit(100);
    assert_eq!(freed.snapshot_bytes, 0);
    assert!(held.file_bytes <= freed.file_bytes + loaded.file_bytes * 5 / 4);
    // Windows does not truncate a mapped file.
    assert!(cfg!(windows) || freed.file_bytes + held.snapshot_bytes / 2 < held.file_bytes);
}

#[test]
fn a_store_on_a_read_only_file_opens_for_reading() {
    let site = bank::found();
    let bytes = site.bytes();
    let mut permissions = site.path.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(&site.path, permissions).unwrap();

    let store = Store::open_read_only(&site.path).unwrap();
    assert_balanced(&store.read().unwrap());
    assert!(matches!(store.write(), Err(Error::Storage(StorageError::ReadOnly { .. }))));
    assert!(site.bytes() == bytes);

    // Root may write to any file, so ask how it was opened.
    if cfg!(target_os = "linux") {
        let descriptors =
            Path::new("/proc/self/fd").read_dir().unwrap().map(|file| file.unwrap().path());
        let path = site.path.canonicalize().unwrap();
        let own = descriptors.filter(|link| link.read_link().is_ok_and(|target| target == path));
        let modes = own.map(|link| link.symlink_metadata().unwrap().permissions().readonly());
        assert_eq!(modes.collect::<Vec<_>>(), [true]);
    }
}
