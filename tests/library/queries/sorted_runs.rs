//! Small commits leave an index as several sorted runs. No answer may show that.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use smolsoup::inspect::PageOwner;
use smolsoup::{Index, Ref, Soup, Store, Transaction, View, value};

use crate::fixtures::{Site, assert_sound, key};

/// Each entry by its unique key.
type Model = BTreeMap<u64, Ref>;

const KEYS: u64 = 40_000;

fn indexed(store: &Store, keys: impl Iterator<Item = u64>) -> (Soup, Model) {
    let mut tx = store.write().unwrap();
    let soup = tx.soup("things").unwrap();
    tx.add_index(soup, Index::on("k").unique()).unwrap();
    let model = keys.map(|k| (k, tx.add(soup, &value!({"k": k})).unwrap())).collect();
    tx.commit().unwrap();
    (soup, model)
}

fn toggle(tx: &mut Transaction, soup: Soup, model: &mut Model, k: u64) {
    match model.remove(&k) {
        Some(entry) => assert!(tx.remove(entry).unwrap()),
        None => _ = model.insert(k, tx.add(soup, &value!({"k": k})).unwrap()),
    }
}

fn assert_answers(view: &View, soup: Soup, model: &Model, rng: &mut fastrand::Rng) {
    let low = rng.u64(..KEYS);
    let most = KEYS >> rng.u32(..10);
    let range = low..low + rng.u64(..most);
    let mut ids = Vec::from_iter(model.range(range.clone()).map(|(_, entry)| entry.id()));
    let mut query = view.query(soup).range("k", range).order_by("k");
    if rng.bool() {
        ids.reverse();
        query = query.reverse();
    }
    assert_eq!(query.clone().count().unwrap(), ids.len() as u64);
    assert_eq!(query.clone().limit(50).ids().unwrap(), ids[..ids.len().min(50)]);
    let skipped = rng.usize(..=ids.len());
    let found = query.cursor().move_by(view, skipped as i64 + 1).unwrap();
    assert_eq!(found.map(|entry| entry.id()), ids.get(skipped).copied());
    let index = view.index(soup, "k").unwrap();
    for k in low..low + 40 {
        assert_eq!(index.get(k).unwrap().map(|entry| entry.reference()), model.get(&k).copied());
    }
}

#[test]
fn counts_ranges_jumps_and_lookups_agree_with_a_map_through_every_merge() {
    for (seed, key) in [(0, None), (1, key())] {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let site = Site::with_page_size(8192).with_key(key);
        let store = site.open();
        let (soup, mut model) = indexed(&store, (0..KEYS).step_by(3));
        for _ in 0..600 {
            let mut tx = store.write().unwrap();
            let first = rng.u64(..KEYS);
            let is_stretch = rng.u8(..4) == 0;
            for offset in 0..1 << rng.u32(..9) {
                let k = if is_stretch { first + offset } else { rng.u64(..KEYS) };
                if !is_stretch || model.contains_key(&k) {
                    toggle(&mut tx, soup, &mut model, k);
                }
                if rng.u8(..40) == 0 {
                    assert_answers(&tx, soup, &model, rng);
                }
            }
            tx.commit_deferred().unwrap();
            assert_answers(&store.read().unwrap(), soup, &model, rng);
        }
        assert_sound(&store);
    }
}

#[test]
fn a_queue_gives_its_first_entry_however_many_removals_lie_before_it() {
    let site = Site::with_page_size(8192);
    let store = site.open();
    let (soup, mut model) = indexed(&store, 0..KEYS);
    for round in 0..40 {
        let mut tx = store.write().unwrap();
        for k in 50 * round..50 * (round + 1) {
            let first = tx.query(soup).order_by("k").first().unwrap().unwrap().reference();
            assert_eq!(first, model[&k]);
            toggle(&mut tx, soup, &mut model, k);
            toggle(&mut tx, soup, &mut model, KEYS + k);
        }
        tx.commit_deferred().unwrap();
    }
    assert_sound(&store);
}

#[test]
fn a_small_commit_writes_little_to_a_large_index() {
    const COMMITS: u64 = 2000;
    // The bound for scattered keys is that of the benchmark: 1,500 bytes for each.
    let scattered = |n: u64| fastrand::Rng::with_seed(n).u64(..1 << 60);
    for (key_of, per_commit, most_bytes) in
        [((|n| n) as fn(u64) -> u64, 1, 8000), (scattered, 20, 30_000)]
    {
        let site = Site::new();
        let store = site.open();
        let (soup, mut model) = indexed(&store, (0..200_000).map(key_of));
        let before = site.io.written_bytes.load(Relaxed);
        for first in (200_000..).step_by(per_commit).take(COMMITS as usize) {
            let mut tx = store.write().unwrap();
            for number in (first..).take(per_commit) {
                toggle(&mut tx, soup, &mut model, key_of(number));
            }
            tx.commit().unwrap();
        }
        let written = (site.io.written_bytes.load(Relaxed) - before) / COMMITS;
        assert!(written <= most_bytes, "{written} bytes a commit");
    }
}

#[test]
fn a_compacting_commit_leaves_one_run() {
    let site = Site::new();
    let store = site.open();
    let (soup, mut model) = indexed(&store, 0..KEYS);
    let index_pages = || {
        let pages = store.read().unwrap().pages();
        pages.iter().filter(|page| matches!(page.owner, PageOwner::Index { .. })).count()
    };
    let mut tx = store.write().unwrap();
    toggle(&mut tx, soup, &mut model, 7);
    tx.commit().unwrap();
    assert_eq!(index_pages(), 2);
    let mut tx = store.write().unwrap();
    toggle(&mut tx, soup, &mut model, 8);
    tx.commit_and_compact().unwrap();
    assert_eq!(index_pages(), 1);
}
