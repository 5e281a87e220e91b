//! A transaction with more keys than it keeps in memory sorts them in the file. Small pages make that few keys.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use smolsoup::{Error, Index, Ref, Soup, Transaction, View, value};

use crate::fixtures::{Site, assert_sound, key};

/// Each entry by its unique key.
type Model = BTreeMap<u32, Ref>;

fn change_at_random(
    tx: &mut Transaction,
    soup: Soup,
    model: &mut Model,
    (rng, count): (&mut fastrand::Rng, usize),
) {
    for _ in 0..count {
        let k = rng.u32(..6000);
        match (tx.add(soup, &value!({"k": k, "class": (k % 5)})), model.get(&k)) {
            (Ok(added), None) => _ = model.insert(k, added),
            (Err(Error::Duplicate { holder, .. }), Some(&expected)) => {
                assert_eq!(holder, expected);
                if rng.bool() {
                    tx.remove(holder).unwrap();
                    model.remove(&k);
                }
            }
            other => panic!("{other:?}"),
        }
    }
}

fn assert_answers(view: &View, soup: Soup, model: &Model) {
    let ids = Vec::from_iter(model.range(1000..3000).rev().map(|(_, entry)| entry.id()));
    assert_eq!(view.query(soup).range("k", 1000..3000).order_by("k").reverse().ids().unwrap(), ids);
    let in_class = model.keys().filter(|&k| k % 5 == 2).count() as u64;
    assert_eq!(view.query(soup).eq("class", 2).count().unwrap(), in_class);
    for k in (0..6000).step_by(97) {
        let found = view.index(soup, "k").unwrap().get(k).unwrap();
        assert_eq!(found.map(|entry| entry.reference()), model.get(&k).copied());
    }
}

#[test]
fn unique_keys_queries_and_savepoints_hold_while_keys_are_sorted_in_the_file() {
    for (seed, key) in [(0, None), (1, None), (2, key())] {
        let site = Site::with_page_size(256).with_key(key);
        let rng = &mut fastrand::Rng::with_seed(seed);
        let store = site.open();
        let mut model = Model::new();
        for _ in 0..2 {
            let mut tx = store.write().unwrap();
            let soup: Soup = tx.soup("things").unwrap();
            tx.add_index(soup, Index::on("k").unique()).unwrap();
            tx.add_index(soup, Index::on("class")).unwrap();
            // Enough for many runs.
            change_at_random(&mut tx, soup, &mut model, (rng, 2000));
            for _ in 0..4 {
                let mut part = tx.savepoint();
                let mut changed = model.clone();
                change_at_random(&mut part, soup, &mut changed, (rng, 300));
                assert_answers(&part, soup, &changed);
                change_at_random(&mut part, soup, &mut changed, (rng, 100));
                if rng.bool() {
                    part.commit();
                    model = changed;
                }
            }
            assert_answers(&tx, soup, &model);
            tx.commit().unwrap();
            assert_answers(&store.read().unwrap(), soup, &model);
            assert_sound(&store);
            let indexes = store.stats().unwrap().soups.remove(0).indexes;
            assert!(
                indexes.iter().all(|index| index.keys == model.len() as u64),
                "a spilled run is left"
            );
        }
    }
}

#[test]
fn what_an_indexed_load_writes_grows_with_its_size_and_not_with_the_square() {
    for is_built_afterwards in [false, true] {
        let [small, large] = [4_000, 40_000].map(|count| {
            let site = Site::with_page_size(4096);
            let rng = &mut fastrand::Rng::with_seed(0);
            let store = site.open();
            let mut tx = store.write().unwrap();
            let soup: Soup = tx.soup("things").unwrap();
            if !is_built_afterwards {
                tx.add_index(soup, Index::on("k").unique()).unwrap();
            }
            (0..count).for_each(|_| {
                _ = tx.add(soup, &value!({"k": format!("{:x}", rng.u128(..))})).unwrap()
            });
            tx.add_index(soup, Index::on("k").unique()).unwrap();
            tx.commit().unwrap();
            assert_sound(&store);
            site.io.written_bytes.load(Relaxed)
        });
        assert!(large < 15 * small, "{small} and {large}");
    }
}
