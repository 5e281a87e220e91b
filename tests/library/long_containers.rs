//! Diffs, notices, undo and descriptions pass over the segments that two versions of a long array or map share.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use serde::{Deserialize, Deserializer, Serialize};
use smolsoup::{Diff, Key, Notice, Object, OwnedValue, Ref, Store, Transaction};

use crate::fixtures::{Site, assert_sound};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Object)]
struct Long {
    texts: BTreeMap<String, u64>,
    numbers: BTreeMap<u64, String>,
    list: Vec<u64>,
}

fn add_long(store: &Store, len: u64) -> (Ref<Long>, Long) {
    let long = Long {
        texts: (0..len).map(|n| (format!("k{n}"), n)).collect(),
        numbers: (0..len).map(|n| (n, format!("v{n}"))).collect(),
        list: (0..len).collect(),
    };
    let soup = store.declare::<Long>("long").unwrap();
    let mut tx = store.write().unwrap();
    let entry = tx.add(soup, &long).unwrap();
    tx.commit().unwrap();

    // The first change cuts each into segments.
    for path in ["texts.k0", "list[0]"] {
        let mut tx = store.write().unwrap();
        tx.set(entry, path, 7).unwrap();
        tx.set(entry, path, 0).unwrap();
        tx.set(entry, "numbers.0", "other").unwrap();
        tx.set(entry, "numbers.0", "v0").unwrap();
        tx.commit().unwrap();
    }
    (entry, long)
}

fn commit(store: &Store, write: impl FnOnce(&mut Transaction)) -> Diff {
    let mut tx = store.write().unwrap();
    write(&mut tx);
    tx.commit_with_diff().unwrap()
}

fn undo(store: &Store, diff: &Diff) -> Diff {
    commit(store, |tx| tx.revert(diff).unwrap())
}

/// With its keys in their stored order.
fn stored(store: &Store, entry: Ref<Long>) -> OwnedValue {
    store.read().unwrap().entry(entry).unwrap().decode().unwrap()
}

fn paths_of(diff: &Diff) -> BTreeSet<String> {
    diff.iter().flat_map(|own| own.unwrap().paths).map(|path| path.to_string()).collect()
}

/// Changes one key of a map, and gives its path.
fn change_key(
    tx: &mut Transaction,
    (entry, model): (Ref<Long>, &mut Long),
    key: u64,
    rng: &mut Rng,
) -> String {
    let fields = Long::fields();
    let value = rng.u64(1 << 40..1 << 50);
    let text = format!("k{key}");
    if rng.bool() {
        if rng.bool() && model.texts.remove(&text).is_some() {
            assert!(tx.remove_at(entry, fields.texts().key(text.as_str())).unwrap());
        } else {
            tx.set(entry, fields.texts().key(text.as_str()), value).unwrap();
            model.texts.insert(text.clone(), value);
        }
        format!("texts.{text}")
    } else {
        if rng.bool() && model.numbers.remove(&key).is_some() {
            assert!(tx.remove_at(entry, fields.numbers().key(key)).unwrap());
        } else {
            tx.set(entry, fields.numbers().key(key), value.to_string()).unwrap();
            model.numbers.insert(key, value.to_string());
        }
        format!("numbers.{key}")
    }
}

/// Changes the array in one place, and gives the path that a diff has for that.
fn change_list(
    tx: &mut Transaction,
    (entry, model): (Ref<Long>, &mut Long),
    rng: &mut Rng,
) -> String {
    let index = rng.usize(..model.list.len());
    let path = format!("list[{index}]");
    let value = rng.u64(1 << 40..1 << 50);
    match rng.u8(..3) {
        0 => {
            tx.set(entry, path.as_str(), value).unwrap();
            model.list[index] = value;
            return path;
        }
        1 => {
            tx.insert(entry, path.as_str(), value).unwrap();
            model.list.insert(index, value);
        }
        _ => {
            tx.remove_at(entry, path.as_str()).unwrap();
            model.list.remove(index);
        }
    }
    "list".into()
}

#[test]
fn diffs_of_long_containers_name_just_what_changed_and_undo_restores_their_order() {
    // The longer has two levels of nodes above its segments.
    for (len, key, rounds) in
        [(1500, None, 150), (1500, Some(Key::from_bytes(&[1; 32])), 30), (17_000, None, 12)]
    {
        let site = Site::new().with_key(key);
        let store = site.open();
        let (entry, mut model) = add_long(&store, len);
        let mut rng = Rng::with_seed(len);
        for _ in 0..rounds {
            let before = stored(&store, entry);
            let mut changed = BTreeSet::new();
            let diff = commit(&store, |tx| {
                // Many lie at the edge of a segment, and some past the end.
                let mut keys = BTreeSet::new();
                for _ in 0..rng.usize(1..6) {
                    let key = rng.u64(..len + 600);
                    keys.insert(if rng.bool() {
                        key
                    } else {
                        (key / 128 * 128).saturating_sub(key % 2)
                    });
                }
                for key in keys {
                    changed.insert(change_key(tx, (entry, &mut model), key, &mut rng));
                }
                changed.insert(change_list(tx, (entry, &mut model), &mut rng));
            });
            let after = stored(&store, entry);
            assert_eq!(paths_of(&diff), changed);

            let undone = undo(&store, &diff);
            assert!(stored(&store, entry) == before, "undoing {changed:?}");
            assert!(diff.before().diff(undone.after()).unwrap().is_empty());
            undo(&store, &undone);
            assert!(stored(&store, entry) == after, "redoing {changed:?}");
        }
        assert!(store.read().unwrap().load(entry).unwrap() == Some(model));
        assert_sound(&store);
    }
}

#[test]
fn a_key_that_has_only_moved_past_shared_segments_is_a_change() {
    let store = Store::temporary().unwrap();
    let (entry, _) = add_long(&store, 1024);
    // Each is the last of its segment.
    for (map, key, value) in
        [("texts", "k255", OwnedValue::Int(255)), ("numbers", "127", "v127".into())]
    {
        let before = stored(&store, entry);
        let diff = commit(&store, |tx| {
            tx.remove_at(entry, format!("{map}.{key}").as_str()).unwrap();
            tx.set(entry, format!("{map}.{key}").as_str(), &value).unwrap();
        });
        assert_eq!(paths_of(&diff), BTreeSet::from([map.into()]));
        undo(&store, &diff);
        assert!(stored(&store, entry) == before);
    }
}

#[test]
fn an_undo_in_a_long_container_writes_a_few_segments() {
    let site = Site::new();
    let store = site.open();
    let (entry, model) = add_long(&store, 40_000);
    type Change = fn(&mut Transaction, Ref<Long>) -> smolsoup::Result<()>;
    let changes: [Change; 6] = [
        |tx, entry| tx.set(entry, "texts.k5000", 1),
        |tx, entry| tx.remove_at(entry, "texts.k5000").map(drop),
        |tx, entry| tx.set(entry, "numbers.5000", "other"),
        |tx, entry| tx.remove_at(entry, "numbers.5000").map(drop),
        |tx, entry| {
            tx.remove_at(entry, "numbers.9000")?;
            tx.set(entry, "numbers.70000", "renamed")
        },
        |tx, entry| tx.insert(entry, "list[5000]", 1),
    ];
    for (number, change) in changes.into_iter().enumerate() {
        let mut diff = commit(&store, |tx| change(tx, entry).unwrap());
        for _undo_redo_undo in 0..3 {
            let before = site.io.written_bytes.load(Relaxed);
            diff = undo(&store, &diff);
            let written = site.io.written_bytes.load(Relaxed) - before;
            assert!(written < 32 << 10, "change {number} took {written} bytes");
        }
    }
    assert!(store.read().unwrap().load(entry).unwrap() == Some(model));
}

#[test]
fn a_description_checks_only_the_changed_segments_of_a_long_container() {
    thread_local!(static CHECKS: Cell<u64> = const { Cell::new(0) });

    /// Only the program can check it, which it does by decoding it.
    #[derive(Serialize)]
    struct Even(u64);

    impl<'de> Deserialize<'de> for Even {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            CHECKS.set(CHECKS.get() + 1);
            let number = u64::deserialize(deserializer)?;
            number.is_multiple_of(2).then_some(Self(number)).ok_or(serde::de::Error::custom("odd"))
        }
    }

    #[derive(Serialize, Deserialize, Object)]
    struct Evens {
        numbers: BTreeMap<u64, Even>,
        texts: BTreeMap<String, Even>,
        list: Vec<Even>,
    }

    let store = Store::temporary().unwrap();
    let soup = store.declare::<Evens>("evens").unwrap();
    let evens = Evens {
        numbers: (0..20_000).map(|n| (n, Even(0))).collect(),
        texts: (0..20_000).map(|n| (n.to_string(), Even(0))).collect(),
        list: (0..20_000).map(|_| Even(0)).collect(),
    };
    let paths = ["numbers.9000", "texts.9000", "list[9000]"];
    let mut tx = store.write().unwrap();
    let entry = tx.add(soup, &evens).unwrap();
    paths.iter().for_each(|&path| tx.set(entry, path, 2).unwrap());
    tx.commit().unwrap();

    for path in paths {
        CHECKS.set(0);
        let diff = commit(&store, |tx| tx.set(entry, path, 4).unwrap());
        // With a later change to keep, the undo has to check its result.
        commit(&store, |tx| {
            assert!(tx.set(entry, path, 5).is_err());
            tx.push(entry, "list", 6).unwrap();
        });
        let mut tx = store.write().unwrap();
        let outcome = tx.revert(&diff);
        // An array that has grown is one place.
        assert_eq!(outcome.is_ok(), !path.starts_with("list"), "{outcome:?}");
        assert!((1..1000).contains(&CHECKS.get()), "{path} took {} checks", CHECKS.get());
    }
}

#[test]
fn every_integer_key_is_found_in_whatever_order_the_keys_were_added() {
    let store = Store::temporary().unwrap();
    let mut keys: Vec<i64> = (-400..400).map(|n| n * n * n * 1000).collect();
    for is_shuffled in [false, true] {
        if is_shuffled {
            Rng::with_seed(0).shuffle(&mut keys);
        }
        let pairs = keys.iter().map(|&key| (key.into(), (key + 1).into())).collect();
        let mut tx = store.write().unwrap();
        let map = tx.add_loose(&OwnedValue::Pairs(pairs)).unwrap();
        tx.set(map, "5", 6).unwrap();
        let map = tx.entry(map).unwrap();
        for key in keys.iter().chain(&[5]) {
            assert_eq!(map.get(key.to_string().as_str()).as_i64(), Some(key + 1));
            assert!(map.get((key + 1).to_string().as_str()).is_missing());
        }
    }
}

#[test]
fn notices_name_just_the_roots_that_changed_among_thousands() {
    let store = Store::temporary().unwrap();
    let name = |number: u64| format!("root {number}");
    let mut roots: BTreeMap<_, _> = (0..3000).map(|number| (number, number % 3)).collect();
    commit(&store, |tx| roots.iter().for_each(|(&n, value)| tx.set_root(&name(n), value).unwrap()));
    let notices = store.subscribe().unwrap();
    let mut rng = Rng::with_seed(0);
    for _ in 0..300 {
        let before = roots.clone();
        let mut touched = BTreeSet::new();
        let diff = commit(&store, |tx| {
            for _ in 0..rng.usize(1..5) {
                let number = rng.u64(..3500);
                touched.insert(number);
                if rng.bool() {
                    assert_eq!(
                        tx.remove_root(&name(number)).unwrap(),
                        roots.remove(&number).is_some()
                    );
                }
                if rng.bool() {
                    roots.insert(number, rng.u64(..3));
                    tx.set_root(&name(number), &roots[&number]).unwrap();
                }
            }
        });
        touched.retain(|number| before.get(number) != roots.get(number));
        let mut told = match notices.try_next() {
            Some(Notice::Commit { roots, .. }) => roots,
            Some(missed) => panic!("{missed:?}"),
            None => Vec::new(),
        };
        told.sort();
        assert_eq!(told, Vec::from_iter(BTreeSet::from_iter(touched.into_iter().map(name))));
        assert_eq!(diff.iter().count(), told.len());
    }
}
