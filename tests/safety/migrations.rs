//! A migration is all or nothing. The structs are those of the example.

#[path = "../../examples/migrations/versions.rs"]
mod versions;

use std::time::{Duration, Instant};

use smolsoup::{Error, Store};
use versions::{v1, v2, v3};

use crate::child::{self, Child};
use crate::fixtures::{Site, archive_of, assert_sound};

fn written_by_version_1(count: usize) -> Site {
    let site = Site::with_page_size(8192);
    let store = site.open();
    let tasks = store.declare("tasks").unwrap();
    let mut tx = store.write().unwrap();
    tx.keep_times(tasks, true).unwrap();
    for (n, state) in (0..count / 3)
        .flat_map(|_| [v1::State::Open, v1::State::Done, v1::State::Dropped])
        .enumerate()
    {
        tx.add(tasks, &v1::Task { name: format!("task {n}"), state }).unwrap();
    }
    tx.commit().unwrap();
    site
}

#[test]
fn version_3_reads_the_store_of_version_1_whether_or_not_version_2_has_run() {
    for has_run in [false, true] {
        let site = written_by_version_1(3);
        let store = site.open();
        if has_run {
            store.declare::<v2::Task>("tasks").unwrap();
        }
        let refusal = store.declare::<v3::Task>("tasks").unwrap_err().to_string();
        assert!(refusal.contains(r#"`state` has lost the variant "Done""#), "{refusal}");

        let tasks = store.declare_with::<v3::Task>("tasks", &v3::steps()).unwrap();
        let view = store.read().unwrap();
        let states = [
            v3::State::Open,
            v3::State::Closed { was_done: true },
            v3::State::Closed { was_done: false },
        ];
        for (n, state) in states.into_iter().enumerate() {
            let task =
                view.index(tasks, "title").unwrap().get(format!("task {n}")).unwrap().unwrap();
            assert_eq!(
                (task.id(), task.load().unwrap()),
                (n as u64 + 1, v3::Task { title: format!("task {n}"), priority: 3, state })
            );
        }
        assert!(matches!(store.declare::<v1::Task>("tasks"), Err(Error::Outdated { .. })));
        assert!(matches!(store.declare::<v2::Task>("tasks"), Err(Error::Outdated { .. })));
    }
}

#[test]
fn a_kill_during_a_migration_leaves_the_old_state_or_the_new() {
    if let Some(path) = child::store_path() {
        let store = Store::open(path).unwrap();
        child::report(0);
        store.declare_with::<v3::Task>("tasks", &v3::steps()).unwrap();
        child::report(1);
        return std::thread::sleep(Duration::from_secs(60));
    }
    let site = written_by_version_1(3000);
    let mut rng = fastrand::Rng::with_seed(0);
    let file = std::fs::read(&site.path).unwrap();
    let old = archive_of(&site.open());
    let mut whole = Child::start(&site.path);
    let start = whole.next_report().map(|_| Instant::now()).unwrap();
    let time = whole.next_report().map(|_| start.elapsed()).unwrap();
    drop(whole);
    let new = archive_of(&site.open());
    let mut interrupted = 0;
    assert_ne!(old, new);

    for _ in 0..25 {
        std::fs::write(&site.path, &file).unwrap();
        let mut writer = Child::start(&site.path);
        writer.next_report().unwrap();
        std::thread::sleep(time.mul_f64(1.2 * rng.f64()));
        let was_done = writer.kill().is_some();
        let store = site.open();
        let left = archive_of(&store);
        assert!(left == new || (left == old && !was_done));
        interrupted += u32::from(left == old);
        assert_sound(&store);
    }
    assert!(interrupted > 0);
}
