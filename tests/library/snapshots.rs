//! What named snapshots cost and keep. The random histories in the safety tests check what they show.

use smolsoup::{Error, Store, value};

use crate::fixtures::{Site, assert_sound, fill, kept_bytes};

fn has(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

#[test]
fn snapshots_share_what_has_not_changed_even_after_compacting() {
    let site = Site::with_page_size(64 << 10);
    let store = site.open();
    let (_, people) = fill(&store, 20_000);
    let alone = store.backup(site.path.with_extension("alone")).unwrap().file_bytes;
    for round in 0..10 {
        store.create_snapshot(&format!("round {round}")).unwrap();
        let mut tx = store.write().unwrap();
        people
            .iter()
            .skip(round)
            .step_by(500)
            .for_each(|&person| tx.set(person, "age", &200).unwrap());
        tx.commit().unwrap();
    }
    drop(store);
    assert!(smolsoup::compact(&site.path).unwrap().bytes_after < alone * 5 / 4);

    let store = site.open();
    let stats = store.stats().unwrap();
    assert!(
        stats
            .snapshots
            .iter()
            .all(|own| own.own_bytes <= 8192 && own.shared_bytes > alone * 9 / 10)
    );
    let diff = store
        .read_snapshot("round 3")
        .unwrap()
        .diff(&store.read_snapshot("round 5").unwrap())
        .unwrap();
    assert_eq!(diff.iter().count(), 2 * 40);
}

#[test]
fn dropping_a_snapshot_frees_what_stats_said_that_it_cost() {
    let site = Site::with_page_size(64 << 10);
    let store = site.open();
    let (people, _) = fill(&store, 20_000);
    store.create_snapshot("full").unwrap();
    let mut tx = store.write().unwrap();
    tx.clear_soup(people).and_then(|_| tx.commit()).unwrap();
    let stats = store.stats().unwrap();
    assert!(stats.snapshots[0].own_bytes > stats.file_bytes * 9 / 10);
    assert_eq!(stats.snapshots[0].own_bytes, stats.named_snapshot_bytes + 4096);

    store.drop_snapshot("full").unwrap();
    (0..5).for_each(|_| _ = fill(&store, 1));
    assert!(kept_bytes(&store) < stats.file_bytes / 10);
    assert!(matches!(store.read_snapshot("full"), Err(Error::NoSuchSnapshot { .. })));
}

#[test]
fn a_backup_holds_removed_data_only_if_a_snapshot_shows_it() {
    let site = Site::new();
    let store = site.open();
    let say = |text: &str| {
        let mut tx = store.write().unwrap();
        let loose = tx.add_loose(&value!(format!("loose {text}"))).unwrap();
        tx.set_root("said", &(text, loose)).and_then(|()| tx.commit()).unwrap();
    };
    for round in ["first", "second"] {
        say(&format!("secret before the {round}"));
        say(&format!("kept by the {round}"));
        store.create_snapshot(round).unwrap();
    }
    ["secret at the end", "current"].into_iter().for_each(say);
    let copy = site.path.with_extension("copy");
    store.backup(&copy).unwrap();
    let bytes = std::fs::read(&copy).unwrap();
    assert!(has(&site.bytes(), "secret") && !has(&bytes, "secret"));
    assert!(has(&bytes, "loose kept by the first") && has(&bytes, "kept by the second"));
}

#[test]
fn damage_to_a_snapshot_is_named_and_goes_with_it() {
    // In the snapshot's own list of pages, and in a page that only it has.
    for is_in_list in [true, false] {
        let site = Site::new();
        let store = site.open();
        let (people, _) = fill(&store, 100);
        store.create_snapshot("old").unwrap();
        let before = store.read().unwrap().pages();
        let mut tx = store.write().unwrap();
        tx.clear_soup(people).and_then(|_| tx.commit()).unwrap();
        drop(store);
        let mut bytes = site.bytes();
        let page = if is_in_list { before.last() } else { before.first() };
        bytes[page.unwrap().file_offset as usize + 100] ^= 1;
        std::fs::write(&site.path, bytes).unwrap();

        let store = Store::open(&site.path).unwrap();
        assert!(store.check().unwrap().problems[0].description.contains("snapshot \"old\""));
        assert!(
            store.restore_snapshot("old").is_err()
                && store.backup(site.path.with_extension("copy")).is_err()
        );
        assert!(
            !smolsoup::salvage(&site.path, site.path.with_extension("saved"))
                .unwrap()
                .is_complete()
        );
        store.drop_snapshot("old").unwrap();
        assert_sound(&store);
    }
}

#[test]
fn a_copy_takes_references_to_loose_objects_that_are_all_newer_than_its_first_snapshot() {
    let site = Site::new();
    let store = site.open();
    store.create_snapshot("empty").unwrap();
    let mut tx = store.write().unwrap();
    let loose = tx.add_loose(&7).unwrap();
    tx.set_root("kept", &loose).unwrap();
    tx.commit().unwrap();

    let copy = site.path.with_extension("copy");
    store.backup(&copy).unwrap();
    drop(store);
    smolsoup::compact(&site.path).unwrap();
    for path in [&copy, &site.path] {
        assert_eq!(Store::open(path).unwrap().read().unwrap().load(loose).unwrap(), Some(7));
    }
}
