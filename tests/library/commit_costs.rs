//! What commits write, and how large the file gets, at a small scale. The benchmark has the large one.

use std::sync::atomic::Ordering::Relaxed;

use smolsoup::{Content, CopyOptions, Dialect, Path, Soup, Value, value};

use crate::fixtures::{Site, assert_sound, data_file, fill, kept_bytes, person};

#[test]
fn a_store_with_one_small_entry_stays_under_64_kib() {
    let site = Site::new();
    let store = site.open();
    let (_, references) = fill(&store, 1);
    for n in 0..2000 {
        assert!(store.file_bytes().unwrap() <= 64 << 10);
        let mut tx = store.write().unwrap();
        tx.replace(references[0], &person(n)).unwrap();
        tx.commit().unwrap();
    }
}

#[test]
fn a_one_entry_commit_makes_one_sync_and_writes_little() {
    const COMMITS: u64 = 5000;
    let site = Site::with_page_size(256 << 10);
    let store = site.open();
    let (_, references) = fill(&store, 10_000);
    let mut random = fastrand::Rng::with_seed(1);
    let syncs = site.io.syncs.load(Relaxed);
    let written = site.io.written_bytes.load(Relaxed);
    for n in 0..COMMITS {
        let mut tx = store.write().unwrap();
        tx.replace(references[random.usize(..references.len())], &person(n)).unwrap();
        tx.commit().unwrap();
    }
    assert!(site.io.syncs.load(Relaxed) - syncs <= COMMITS + COMMITS / 100);
    assert!((site.io.written_bytes.load(Relaxed) - written) / COMMITS <= 16 << 10);
}

#[test]
fn churn_leaves_the_file_in_proportion_and_removal_shrinks_it() {
    let site = Site::with_page_size(128 << 10);
    let store = site.open();
    let (_, mut references) = fill(&store, 45_000);
    let mut random = fastrand::Rng::with_seed(2);
    for round in 1..=3 {
        random.shuffle(&mut references);
        for batch in references.chunks(30) {
            let mut tx = store.write().unwrap();
            batch.iter().for_each(|&entry| tx.replace(entry, &person(entry.id() + round)).unwrap());
            tx.commit().unwrap();
        }
    }
    let sizes =
        CopyOptions::new().compact_into(&site.path, site.folder.path().join("packed")).unwrap();
    assert!(sizes.bytes_before * 10 <= sizes.bytes_after * 16, "{sizes:?}");

    let mut tx = store.write().unwrap();
    assert!(references[4500..].iter().all(|&entry| tx.remove(entry).unwrap()));
    tx.commit().unwrap();
    for &entry in &references[..50] {
        let mut tx = store.write().unwrap();
        tx.set(entry, "age", &0).unwrap();
        tx.commit().unwrap();
    }
    assert!(kept_bytes(&store) < sizes.bytes_after / 4, "{} of {sizes:?}", kept_bytes(&store));
    assert_sound(&store);
}

#[test]
fn an_aborted_big_transaction_gives_its_space_back() {
    let site = Site::with_page_size(64 << 10);
    let store = site.open();
    let (people, _) = fill(&store, 1);
    let mut tx = store.write().unwrap();
    (0..50_000).for_each(|n| _ = tx.add(people, &person(n)).unwrap());
    assert!(store.file_bytes().unwrap() > 4 << 20, "finished pages go to the file");
    tx.abort();
    for n in 0..5 {
        let mut tx = store.write().unwrap();
        tx.add(people, &value!(n)).unwrap();
        tx.commit().unwrap();
    }
    assert!(kept_bytes(&store) <= 64 << 10);
}

fn leaves(value: Value<'_>, path: Path, out: &mut Vec<Path>) {
    match value.content() {
        Content::Array(array) => {
            (0..array.len()).for_each(|i| leaves(array.get(i), path.clone().index(i), out))
        }
        Content::Dict(dict) => {
            dict.iter().for_each(|(key, value)| leaves(value, path.clone().key(key), out))
        }
        _ => out.push(path),
    }
}

#[test]
#[ignore = "needs SMOLSOUP_DATA"]
fn data_setting_a_random_leaf_of_a_large_document_commits_at_most_48_kib() {
    const COMMITS: u64 = 3000;
    for name in ["documents/canada.json", "documents/mesh.json"] {
        let site = Site::new();
        let store = site.open();
        let mut tx = store.write().unwrap();
        let mut paths = Vec::new();
        let documents: Soup = tx.soup("documents").unwrap();
        let document = tx.add_json(documents, data_file(name), Dialect::Plain).unwrap();
        leaves(tx.entry(document).unwrap().value(), Path::new(), &mut paths);
        tx.commit().unwrap();

        let mut random = fastrand::Rng::with_seed(3);
        let before = site.io.written_bytes.load(Relaxed);
        for _ in 0..COMMITS {
            let mut tx = store.write().unwrap();
            let path = &paths[random.usize(..paths.len())];
            let x = random.f64();
            tx.set(document, path, &x).unwrap();
            tx.commit().unwrap();
            assert_eq!(store.read().unwrap().entry(document).unwrap().get(path).as_f64(), Some(x));
        }
        let average = (site.io.written_bytes.load(Relaxed) - before) / COMMITS;
        assert!(average <= 48 << 10, "{name}: {average}");
    }
}
