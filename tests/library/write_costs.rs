//! A write does what its change needs, and the answers are the same for it.

use std::sync::atomic::Ordering::Relaxed;

use smolsoup::inspect::PageOwner;
use smolsoup::{ErrorKind, Index, OwnedValue, Query, Soup, Transaction, value};

use crate::fixtures::{Site, assert_sound, fill, person, temporary};

#[test]
fn writing_the_value_that_is_there_changes_nothing() {
    let site = Site::new();
    let store = site.open();
    let mut tx = store.write().unwrap();
    let people: Soup = tx.soup("people").unwrap();
    tx.add_index(people, Index::on("email").unique()).unwrap();
    tx.keep_times(people, true).unwrap();
    let ada = tx.add(people, &person(1)).unwrap();
    let write = |tx: &mut Transaction| {
        tx.replace(ada, &person(1)).unwrap();
        tx.upsert(people, "email", &person(1)).unwrap();
        tx.set(ada, "score", &(1.0 / 7.0)).unwrap();
        tx.set(ada, "address.street", "1 Long Street").unwrap();
        tx.set_root("first", &ada).unwrap();
        tx.set_info(people, &[1, 2]).unwrap();
    };
    write(&mut tx);
    tx.commit().unwrap();

    let state =
        || (site.io.written_bytes.load(Relaxed), store.read().unwrap().modified(ada).unwrap());
    let before = state();
    let notices = store.subscribe().unwrap();
    let mut tx = store.write().unwrap();
    write(&mut tx);
    tx.commit().unwrap();
    assert!(state() == before && notices.try_next().is_none());

    let mut tx = store.write().unwrap();
    let near =
        [value!(0), value!(0.0), value!(-0.0), value!({"a": 1, "b": 1}), value!({"b": 1, "a": 1})];
    for value in near {
        tx.set(ada, "age", &value).unwrap();
        assert_eq!(
            tx.entry(ada).unwrap().get("age").to_json().unwrap(),
            serde_json::to_string(&value).unwrap()
        );
    }
}

#[test]
fn savepoints_unwind_from_any_depth() {
    fn nest(tx: &mut Transaction, soup: Soup, depth: u64) {
        let mut undone = tx.savepoint();
        undone.add(soup, &value!({"n": depth})).unwrap();
        if depth < 200 {
            nest(&mut undone, soup, depth + 1);
            undone.add(soup, &value!({"n": (depth + 1)})).unwrap();
            assert_eq!(undone.query(soup).ge("n", 0).count().unwrap(), depth + 2);
        }
    }
    let store = temporary(1 << 20);
    let mut tx = store.write().unwrap();
    let soup = tx.soup("s").unwrap();
    tx.add_index(soup, Index::on("n").unique()).unwrap();
    nest(&mut tx, soup, 0);
    assert_eq!(tx.query(soup).ge("n", 0).count().unwrap(), 0);
    tx.commit().unwrap();
    assert_sound(&store);
}

#[test]
fn pushes_keep_indexes_of_each_element_right() {
    let store = temporary(4096);
    let mut rng = fastrand::Rng::with_seed(3);
    let mut tx = store.write().unwrap();
    let soup: Soup = tx.soup("s").unwrap();
    tx.add_index(soup, Index::on("tags").each().caseless()).unwrap();
    tx.add_index(soup, Index::on("n").then("tags").each().descending().unique()).unwrap();
    let entries = [0, 1, 1].map(|n| tx.add(soup, &value!({"n": n})).unwrap());
    tx.commit().unwrap();
    let tags = [
        OwnedValue::Null,
        value!("a"),
        value!("A"),
        value!(1),
        value!(1.0),
        value!([1]),
        value!(f64::NAN),
    ];
    let mut refused = 0;
    for round in 0..100 {
        let mut tx = store.write().unwrap();
        for _ in 0..4 {
            let mut part = tx.savepoint();
            let entry = rng.choice(entries).unwrap();
            if let Err(error) = part.push(entry, "tags", rng.choice(&tags).unwrap()) {
                assert_eq!(error.kind(), ErrorKind::Conflict);
                refused += 1;
            } else if rng.u8(..4) > 0 {
                part.commit();
            }
        }
        tx.remove_at(entries[round % 3], "tags").unwrap();
        tx.commit().unwrap();
        assert_sound(&store);
    }
    assert!(refused > 0);
}

#[test]
fn a_cursor_that_starts_a_transaction_gives_each_result_once_as_it_is_now() {
    let store = temporary(4096);
    let (people, all) = fill(&store, 80);
    let mut tx = store.write().unwrap();
    tx.add_index(people, Index::on("age")).unwrap();
    tx.commit().unwrap();

    let mut tx = store.write().unwrap();
    let mut cursor = Query::on(people).lt("age", 50).order_by("age").cursor();
    let mut seen = Vec::new();
    while let Some(entry) = cursor.next(&tx).unwrap() {
        let (entry, name) = (entry.reference(), entry.get("name").to_string());
        seen.push((entry.id(), name == "\"renamed\""));
        tx.set(entry, "age", &49).unwrap();
        tx.remove(all[10]).unwrap();
        tx.set(all[20], "age", &70).unwrap();
        tx.set(all[30], "name", "renamed").unwrap();
        tx.add(people, &person(48)).unwrap();
    }
    let expected = (1..50).filter(|id| ![11, 21].contains(id)).map(|id| (id, id == 31));
    assert_eq!(seen, expected.collect::<Vec<_>>());

    for entry in tx.query(people).eq("age", 49).references().unwrap() {
        tx.remove(entry).unwrap();
    }
    assert_eq!(tx.query(people).eq("age", 49).count().unwrap(), 0);
}

#[test]
fn a_small_graph_is_collected_without_a_write_to_the_catalog() {
    let store = temporary(1 << 20);
    let catalog_bytes = |n: u64| {
        let mut tx = store.write().unwrap();
        let newest = tx.add_loose(&n).unwrap();
        tx.set_root("newest", &newest).unwrap();
        tx.commit().unwrap();
        assert_eq!(store.read().unwrap().loose_count(), 1);
        let pages = store.read().unwrap().pages();
        Vec::from_iter(
            pages
                .iter()
                .filter(|page| page.owner == PageOwner::Catalog)
                .map(|page| page.used_bytes),
        )
    };
    let first = catalog_bytes(0);
    assert!((1..5).all(|n| catalog_bytes(n) == first));
}
