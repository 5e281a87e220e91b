//! Every later version must read `format-1.soup` as the archive beside it says. Neither may change.

use smolsoup::{CopyOptions, Error, Soup, Store, View, value};
use smolsoup_storage::simulation::SimulatedDisk;

use crate::fixtures::{Site, archive_of, assert_sound, person};
use crate::specimen::PAGE_BYTES;

const STORE: &[u8] = include_bytes!("../formats/format-1.soup");
const ARCHIVE: &str = include_str!("../formats/format-1.jsonl");
/// Its indexes have keys that format 2 makes in another way, and `Łódź` beside `Lodz` in a unique one.
const OLD_KEYS: &[u8] = include_bytes!("../formats/format-1-keys.soup");
const OLD_KEYS_ARCHIVE: &str = include_str!("../formats/format-1-keys.jsonl");
const VERSION_AT: usize = 8;

#[test]
fn a_store_of_format_1_reads_whole_and_can_be_changed_and_compacted() {
    let site = Site::new();
    std::fs::write(&site.path, STORE).unwrap();
    assert_sound(&site.open());
    assert_eq!(archive_of(&site.open()), ARCHIVE);
    CopyOptions::new().compact(&site.path).unwrap();
    assert_eq!(archive_of(&site.open()), ARCHIVE);

    std::fs::write(&site.path, STORE).unwrap();
    let store = site.open();
    let mut tx = store.write().unwrap();
    let people: Soup = tx.soup("people").unwrap();
    assert!(tx.add(people, &person(100)).is_err());
    assert_eq!(tx.add(people, &person(500)).unwrap().id(), 121);
    tx.commit().unwrap();
    assert_sound(&store);
}

#[test]
fn an_archive_of_version_1_restores() {
    let site = Site::with_page_size(PAGE_BYTES);
    assert_eq!(archive_of(&site.options.restore(&site.path, ARCHIVE.as_bytes()).unwrap()), ARCHIVE);
}

/// Says whether the planner uses the indexes.
fn assert_answers_by_the_new_keys(view: &View) -> bool {
    let cities: Soup = view.soup("cities").unwrap();
    let all = || view.query(cities);
    let by_name = |name| view.index(cities, "name").unwrap().get(name).unwrap().unwrap().id();
    assert_eq!(["Łódź", "Lodz", "OSLO"].map(by_name), [1, 2, 3]);
    assert_eq!(all().eq("name", "lodz").folded().ids().unwrap(), [1, 2]);
    assert_eq!(all().by_index("version").ids().unwrap(), [2, 1]);
    assert_eq!(all().words("上海").ids().unwrap(), [1]);
    assert_eq!(all().eq("rating", 4.3).ids().unwrap(), [1]);
    all().eq("rating", 4.3).explain().unwrap().index.is_some()
}

#[test]
fn reading_changes_nothing_and_the_first_write_upgrades_the_file_and_its_indexes() {
    let site = Site::new();
    std::fs::write(&site.path, OLD_KEYS).unwrap();
    let store = site.open();
    assert!(!assert_answers_by_the_new_keys(&store.read().unwrap()));
    store.write().unwrap().commit().unwrap();
    store.close().unwrap();
    assert!(site.bytes() == OLD_KEYS);

    let store = site.open();
    let mut aborted = store.write().unwrap();
    let cities: Soup = aborted.soup("cities").unwrap();
    aborted.add(cities, &value!({"name": "Bergen"})).unwrap();
    aborted.abort();
    assert_eq!(site.bytes()[VERSION_AT], 1);

    let mut tx = store.write().unwrap();
    tx.set_root("elsewhere", &1).unwrap();
    tx.commit().unwrap();
    assert!(assert_answers_by_the_new_keys(&store.read().unwrap()));
    assert_eq!((OLD_KEYS[VERSION_AT], site.bytes()[VERSION_AT]), (1, 3));
    assert_sound(&store);
}

#[test]
fn a_first_write_that_only_removes_leaves_no_index_with_the_removed_keys() {
    let site = Site::new();
    std::fs::write(&site.path, OLD_KEYS).unwrap();
    let store = site.open();
    let mut tx = store.write().unwrap();
    let cities: Soup = tx.soup("cities").unwrap();
    tx.remove(cities.reference(2)).unwrap();
    tx.commit().unwrap();
    store.close().unwrap();

    let store = site.open();
    let snapshot = store.read().unwrap();
    assert_eq!(snapshot.pages().len(), 2, "only the entries and the catalog are left");
    assert_eq!(snapshot.index(cities, "name").unwrap().get("Lodz").unwrap().unwrap().id(), 1);
    assert_sound(&store);
}

#[test]
fn entries_whose_unique_keys_have_become_equal_both_stay_and_take_writes() {
    let sites = [Site::new(), Site::new(), Site::new()];
    std::fs::write(&sites[0].path, OLD_KEYS).unwrap();
    smolsoup::salvage(&sites[0].path, &sites[1].path).unwrap();
    Store::restore(&sites[2].path, OLD_KEYS_ARCHIVE.as_bytes()).unwrap();
    for store in sites.each_ref().map(Site::open) {
        let mut tx = store.write().unwrap();
        let cities: Soup = tx.soup("cities").unwrap();
        tx.set(cities.reference(1), "visited", &true).unwrap();
        assert_answers_by_the_new_keys(&tx);
        assert_eq!(tx.upsert(cities, "name", &value!({"name": "Lodz"})).unwrap().id(), 2);
        assert!(matches!(
            tx.upsert(cities, "name", &value!({"name": "LODZ"})),
            Err(Error::BadKey { .. })
        ));
        tx.commit().unwrap();
        assert_sound(&store);

        let mut tx = store.write().unwrap();
        tx.remove(cities.reference(2)).unwrap();
        assert!(matches!(tx.add(cities, &value!({"name": "Lodz"})), Err(Error::Duplicate { .. })));
    }
}

#[test]
fn a_power_cut_in_the_upgrade_leaves_the_old_commit_or_a_file_of_format_2() {
    let site = Site::new();
    let after_cut = Site::new();
    let disk = SimulatedDisk::new(OLD_KEYS.into());
    std::fs::write(&site.path, OLD_KEYS).unwrap();
    let store = Store::options().io(disk.clone()).open(&site.path).unwrap();
    let mut tx = store.write().unwrap();
    tx.set_root("upgraded", &true).unwrap();
    tx.commit().unwrap();
    let acknowledged = disk.operations();
    store.close().unwrap();

    for (operations, seed) in
        (0..=disk.operations()).flat_map(|count| (0..12).map(move |seed| (count, seed)))
    {
        let image = disk.after_power_cut(operations, seed);
        std::fs::write(&after_cut.path, &image).unwrap();
        let store = after_cut.open();
        assert_sound(&store);
        let is_upgraded = !store.read().unwrap().root("upgraded").unwrap().is_missing();
        assert_eq!(assert_answers_by_the_new_keys(&store.read().unwrap()), is_upgraded);
        assert!(if is_upgraded { image[VERSION_AT] == 3 } else { operations < acknowledged });
    }
}
