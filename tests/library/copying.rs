//! Moved and copied entries keep their sharing and their cycles.

use std::io::Read;

use smolsoup::{Error, Ref, Soup, Store, Transaction, View, value};

use crate::fixtures::{Site, assert_sound, temporary};

/// An entry that refers to itself, to a blob, and twice to a cycle that leads back to it.
fn add_tangle(tx: &mut Transaction, soup: Soup) -> Ref {
    let entry = tx.reserve(soup).unwrap();
    let blob = tx.add_blob(&[7; 5000][..]).unwrap();
    let uncopied = tx.add_loose(&0).unwrap();
    let a = tx.add_loose(&value!({"owner": entry, "cache": uncopied.downgrade()})).unwrap();
    let b = tx.add_loose(&value!({"other": a, "weak": a.downgrade()})).unwrap();
    tx.set(a, "other", &b).unwrap();
    tx.set_root("uncopied", &uncopied).unwrap();
    tx.reinstate(entry, &value!({"me": entry, "left": a, "right": a, "blob": blob})).unwrap();
    entry
}

/// Checks the shape, and gives the shared loose object.
fn assert_tangle(view: &View, entry: Ref) -> Ref {
    let at = |path| {
        view.follow(view.entry(entry).unwrap().value(), path).unwrap().as_reference().unwrap()
    };
    assert_eq!([at("me"), at("left.owner")], [entry; 2]);
    assert_eq!([at("right"), at("left.other.other"), at("left.other.weak")], [at("left"); 3]);
    let mut bytes = Vec::new();
    view.open_blob(at("blob").cast()).unwrap().read_to_end(&mut bytes).unwrap();
    assert_eq!(bytes, [7; 5000]);
    at("left")
}

#[test]
fn a_copy_in_the_same_store_has_loose_objects_of_its_own() {
    let store = temporary(1024);
    let mut tx = store.write().unwrap();
    let first = tx.soup("first").unwrap();
    let second = tx.soup("second").unwrap();
    let original = add_tangle(&mut tx, first);
    let copy = tx.copy_entry(original, second).unwrap();
    assert_ne!(assert_tangle(&tx, copy), assert_tangle(&tx, original));
    tx.remove(original).unwrap();
    assert_eq!(tx.collect().unwrap(), 2);
    assert_tangle(&tx, copy);
    tx.commit().unwrap();
    assert_sound(&store);
}

#[test]
fn a_copy_in_another_store_points_at_nothing_that_was_there() {
    let home = temporary(1024);
    let away = temporary(2048);
    let mut tx = home.write().unwrap();
    let soup = tx.soup("soup").unwrap();
    let original = add_tangle(&mut tx, soup);
    let fan = tx.add(soup, &value!([original])).unwrap();
    tx.commit().unwrap();

    let source = home.read().unwrap();
    let mut tx = away.write().unwrap();
    let soup = tx.soup("soup").unwrap();
    add_tangle(&mut tx, soup);
    assert!(matches!(tx.copy_from(&source, &[fan], soup), Err(Error::BadReference { .. })));
    assert_eq!(tx.count(soup).unwrap(), 1);

    let copies = tx.copy_from(&source, &[fan, original], soup).unwrap();
    assert_eq!(tx.entry(copies[0]).unwrap().get(0).as_reference(), Some(copies[1]));
    let shared = assert_tangle(&tx, copies[1]);
    assert!(!tx.contains(tx.entry(shared).unwrap().get("cache").as_reference().unwrap()).unwrap());
    tx.commit().unwrap();
    assert_sound(&away);
}

#[test]
fn a_moved_entry_keeps_its_loose_objects() {
    let store = Store::temporary().unwrap();
    let mut tx = store.write().unwrap();
    let first = tx.soup("first").unwrap();
    let second = tx.soup("second").unwrap();
    let original = add_tangle(&mut tx, first);
    let shared = assert_tangle(&tx, original);
    let moved = tx.move_entry(original, second).unwrap();
    assert_eq!((tx.collect().unwrap(), tx.count(first).unwrap()), (0, 0));
    assert_eq!(assert_tangle(&tx, moved), shared);
    tx.commit().unwrap();
    assert_sound(&store);
}

#[test]
fn a_long_blob_cannot_be_copied_into_a_soup_where_it_would_lose_its_bytes() {
    let store = temporary(1024);
    let mut tx = store.write().unwrap();
    let photos = tx.soup("photos").unwrap();
    let blob = tx.add_blob(&[7; 5000][..]).unwrap();
    let error = tx.copy_entry(blob, photos).unwrap_err();
    assert!(error.to_string().contains("a long blob cannot be an entry"), "{error}");
    assert!(tx.move_entry(blob, photos).is_err());
    assert_eq!(tx.count(photos).unwrap(), 0);
}

#[test]
fn a_move_finds_the_back_pointers_of_earlier_commits_and_of_a_restored_store() {
    let site = Site::new();
    let restored = Site::new();
    let mut tx = site.open().write().unwrap();
    let first = tx.soup("first").unwrap();
    let id = add_tangle(&mut tx, first).id();
    tx.commit().unwrap();
    let archive = crate::fixtures::archive_of(&site.open());
    for store in [site.open(), Store::restore(&restored.path, archive.as_bytes()).unwrap()] {
        let mut tx = store.write().unwrap();
        let (first, second): (Soup, _) = (tx.soup("first").unwrap(), tx.soup("second").unwrap());
        let moved = tx.move_entry(first.reference(id), second).unwrap();
        assert_tangle(&tx, moved);
    }
}
