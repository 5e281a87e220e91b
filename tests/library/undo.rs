//! Where a diff finds changes, and when reverting one is refused.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};
use smolsoup::{
    Diff, Error, Index, Object, OwnedValue, Ref, Result, Soup, Store, Transaction, value,
};

use crate::fixtures::{Site, assert_sound, temporary};

fn commit<T>(store: &Store, change: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<Diff> {
    let mut tx = store.write()?;
    change(&mut tx)?;
    tx.commit_with_diff()
}

fn with_entry(store: &Store, value: &OwnedValue) -> Ref {
    let mut tx = store.write().unwrap();
    let soup: Soup = tx.soup("things").unwrap();
    let entry = tx.add(soup, value).unwrap();
    tx.commit().map(|()| entry).unwrap()
}

#[test]
fn a_diff_names_the_innermost_places_that_mean_the_same_in_both() {
    let store = temporary(1024);
    let old = value!({"a": {"b": 1, "c": 2}, "list": [{"n": 1}, {"n": 2}], "x": 1});
    for (new, paths) in [
        (
            value!({"a": {"b": 1, "d": 2}, "list": [{"n": 1}, {"n": 3}], "x": 1.0}),
            "a.d a.c list[1].n x",
        ),
        (value!({"a": {"b": 1, "c": 2}, "list": [{"n": 2}, {"n": 1}], "x": 1}), "list"),
        (value!({"a": {"c": 2, "b": 1}, "list": [{"n": 1}], "x": 1}), "list"),
        (value!({"a": {"c": 2, "b": 1}, "list": [{"n": 1}, {"n": 2}], "x": 1}), "a"),
        (value!([]), ""),
    ] {
        let entry = with_entry(&store, &old);
        let diff = commit(&store, |tx| tx.replace(entry, &new)).unwrap();
        let found = diff.iter().next().unwrap().unwrap().paths;
        assert_eq!(Vec::from_iter(found.iter().map(ToString::to_string)).join(" "), paths);
        commit(&store, |tx| tx.revert(&diff)).unwrap();
        assert_eq!(store.read().unwrap().entry(entry).unwrap().load().unwrap(), old);
    }
}

#[test]
fn a_revert_is_refused_once_its_index_stands_for_another_element() {
    let store = temporary(1024);
    let entry = with_entry(&store, &value!({"tasks": [{"done": false}]}));
    let ticked = commit(&store, |tx| tx.set(entry, "tasks[0].done", &true)).unwrap();
    commit(&store, |tx| tx.insert(entry, "tasks[0]", &value!({"done": true}))).unwrap();
    let refusal = commit(&store, |tx| tx.revert(&ticked)).unwrap_err();
    assert!(
        matches!(refusal, Error::CannotRevert { object, path, .. } if object == Some(entry) && path == "tasks")
    );
}

#[test]
fn undoing_a_small_change_to_a_large_entry_writes_little() {
    let site = Site::new();
    let store = site.open();
    let entry = with_entry(
        &store,
        &value!({"lines": OwnedValue::from_iter((0..50_000).map(|n| format!("line {n}")))}),
    );
    commit(&store, |tx| tx.push(entry, "lines", "last")).unwrap();
    let diff = commit(&store, |tx| tx.remove_at(entry, "lines[700]")).unwrap();
    let before = site.io.written_bytes.load(Relaxed);
    commit(&store, |tx| tx.revert(&diff)).unwrap();
    assert!(site.io.written_bytes.load(Relaxed) - before < 16 << 10);
    assert!(diff.before().diff(&store.read().unwrap()).unwrap().is_empty());
}

#[derive(Serialize, Deserialize, Object)]
struct Author {
    name: String,
}

#[derive(Serialize, Deserialize, Object)]
struct Book {
    #[soup(on_remove = refuse)]
    author: Ref<Author>,
}

#[test]
fn a_revert_leaves_no_link_with_a_rule_dangling() {
    let store = temporary(1024);
    let authors = store.declare::<Author>("authors").unwrap();
    let books = store.declare::<Book>("books").unwrap();
    let [first, second] = ["Ada", "Max"]
        .map(|name| commit(&store, |tx| tx.add(authors, &Author { name: name.into() })).unwrap());
    let [ada, max] = [1, 2].map(|id| authors.reference(id));
    commit(&store, |tx| tx.add(books, &Book { author: ada })).unwrap();
    assert!(matches!(commit(&store, |tx| tx.revert(&first)), Err(Error::StillReferredTo { .. })));

    let reassigned =
        commit(&store, |tx| tx.replace(books.reference(1), &Book { author: max })).unwrap();
    commit(&store, |tx| tx.revert(&first)).unwrap();
    assert!(
        matches!(commit(&store, |tx| tx.revert(&reassigned)), Err(Error::CannotRevert { object, .. }) if object == Some(ada.cast()))
    );
    assert!(matches!(
        commit(&temporary(1024), |tx| tx.revert(&second)),
        Err(Error::OtherStore { .. })
    ));
}

#[test]
fn a_migration_is_undone_unless_an_entry_has_been_written_in_the_new_form() {
    #[derive(Serialize, Deserialize, Object)]
    #[serde(rename = "Author")]
    struct Renamed {
        #[serde(alias = "name")]
        #[soup(unique)]
        full_name: String,
    }
    let store = temporary(1024);
    let authors = store.declare::<Author>("authors").unwrap();
    commit(&store, |tx| tx.add(authors, &Author { name: "Ada".into() })).unwrap();
    let migrated = commit(&store, |tx| tx.declare::<Renamed>("authors")).unwrap();
    let added =
        commit(&store, |tx| tx.add(authors.cast(), &Renamed { full_name: "Max".into() })).unwrap();
    assert!(matches!(commit(&store, |tx| tx.revert(&migrated)), Err(Error::CannotRevert { .. })));

    commit(&store, |tx| tx.revert(&added).and_then(|()| tx.revert(&migrated))).unwrap();
    assert!(migrated.before().diff(&store.read().unwrap()).unwrap().is_empty());
    store.declare::<Author>("authors").unwrap();
    assert_sound(&store);
}

#[test]
fn a_map_or_a_set_in_another_order_is_no_change() {
    #[derive(Serialize, Deserialize, Object)]
    struct Card {
        title: String,
        stars: u32,
        tags: HashSet<String>,
        votes: HashMap<u32, bool>,
        list: Vec<u32>,
    }
    let card = |title: &str, stars, list| Card {
        title: title.into(),
        stars,
        tags: (0..20).map(|n| n.to_string()).collect(),
        votes: (0..20).map(|n| (n, true)).collect(),
        list,
    };
    let store = temporary(4096);
    let cards = store.declare::<Card>("cards").unwrap();
    let entry = cards.reference(1);
    let write = |card| commit(&store, |tx| tx.replace(cards.reference(1), &card)).unwrap();
    commit(&store, |tx| tx.add(cards, &card("a", 1, vec![1, 2]))).unwrap();
    let renamed = write(card("b", 1, vec![1, 2]));
    assert_eq!(
        Vec::from_iter(
            renamed.iter().next().unwrap().unwrap().paths.iter().map(ToString::to_string)
        ),
        ["title"]
    );
    let turned = write(card("b", 2, vec![2, 1]));
    write(card("b", 2, vec![2, 1]));
    commit(&store, |tx| tx.revert(&renamed)).unwrap();
    let now = store.read().unwrap().load(entry).unwrap().unwrap();
    assert_eq!((&*now.title, now.stars, now.list, now.tags.len()), ("a", 2, vec![2, 1], 20));
    let tagged = commit(&store, |tx| tx.push(entry, "tags", "new")).unwrap();
    let mut again = card("a", 2, vec![1, 2]);
    again.tags.insert("new".into());
    write(again);
    commit(&store, |tx| tx.revert(&tagged)).unwrap();
    assert_eq!(store.read().unwrap().load(entry).unwrap().unwrap().tags, now.tags);
    assert!(
        matches!(commit(&store, |tx| tx.revert(&turned)), Err(Error::CannotRevert { path, .. }) if path == "list")
    );
}

#[test]
fn a_map_with_integers_for_keys_is_undone_by_key_even_when_it_is_empty() {
    type Counts = (BTreeMap<u32, u32>, u32);
    let store = temporary(1024);
    let entry = with_entry(&store, &value!(null)).cast::<Counts>();
    let write = |keys: &[u32], n| {
        commit(&store, |tx| tx.replace(entry, &(keys.iter().map(|&key| (key, key)).collect(), n)))
            .unwrap()
    };
    let after = |diff: &Diff| {
        commit(&store, |tx| tx.revert(diff))
            .map(|_| store.read().unwrap().load(entry).unwrap().unwrap())
            .unwrap()
    };
    write(&[], 0);
    let first = write(&[1], 0);
    write(&[1, 2], 0);
    assert_eq!(after(&first), ([(2, 2)].into(), 0));
    let emptied = write(&[], 0);
    write(&[], 7);
    assert_eq!(after(&emptied), ([(2, 2)].into(), 7));
    assert!(write(&[2], 7).is_empty());
}

#[test]
fn undoing_changes_to_a_long_indexed_list_keeps_the_index_in_step() {
    let store = temporary(1 << 20);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut tx = store.write().unwrap();
    let lists = tx.soup("lists").unwrap();
    tx.add_index(lists, Index::on("items").each()).unwrap();
    let items = Vec::from_iter((0..3000).map(|_| rng.u16(..2000)));
    let list = tx.add(lists, &value!({"items": items.clone(), "name": "long"})).unwrap();
    tx.commit().unwrap();
    for round in 0..120 {
        let at = [0, 2999, rng.usize(..3000)][round % 3];
        let element = format!("items[{at}]");
        let item = rng.u16(..4000);
        let diff = commit(&store, |tx| match round % 5 {
            0 => tx.push(list, "items", item),
            1 => tx.insert(list, element.as_str(), &item),
            2 => tx.remove_at(list, element.as_str()).map(drop),
            3 => tx.set(list, element.as_str(), &item),
            _ => tx.set(list, element.as_str(), &item).and_then(|()| tx.push(list, "items", item)),
        });
        let diff = diff.unwrap();
        commit(&store, |tx| tx.revert(&diff)).unwrap();
        let now = store.read().unwrap().entry(list).unwrap().get("items").decode::<Vec<u16>>();
        assert_eq!(now.unwrap(), items);
        assert_sound(&store);
    }
}

#[test]
fn an_undo_that_also_restores_the_order_of_a_set_keeps_an_index_on_that_in_step() {
    #[derive(Serialize, Deserialize, Object)]
    struct Tagged {
        name: String,
        tags: HashSet<u8>,
    }
    let store = temporary(1024);
    let soup = store.declare::<Tagged>("tagged").unwrap().untyped();
    let entry = soup.reference(1);
    commit(&store, |tx| {
        tx.add_index(soup, Index::on("tags[0]"))?;
        tx.add(soup, &value!({"name": "old", "tags": [1, 2]}))
    })
    .unwrap();
    let renaming = commit(&store, |tx| tx.set(entry, "name", "new")).unwrap();
    commit(&store, |tx| tx.set(entry, "tags", &[2, 1])).unwrap();
    commit(&store, |tx| tx.revert(&renaming)).unwrap();
    assert_eq!(store.read().unwrap().entry(entry).unwrap().get("name").as_str(), Some("old"));
    assert_sound(&store);
}
