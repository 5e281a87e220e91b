//! Offline compaction as a library call.

use smolsoup::{CopyOptions, Error, OwnedValue, StorageError, Store, Symbol, compact, value};

use crate::fixtures::{Site, assert_sound, fill, person};

fn holds(file: &[u8], text: &str) -> bool {
    file.windows(text.len()).any(|window| window == text.as_bytes())
}

#[test]
fn nothing_that_was_removed_is_left_in_the_file() {
    let site = Site::new();
    let store = site.open();
    let (people, references) = fill(&store, 100);
    let mut tx = store.write().unwrap();
    let secret = value!({"SECRET key": Symbol("SECRET symbol"), "text": "SECRET text"});
    let doomed = [tx.add(people, &secret).unwrap(), tx.add(people, &secret).unwrap()];
    let dropped = tx.soup::<OwnedValue>("SECRET soup").unwrap();
    let loose = tx.add_loose(&secret).unwrap();
    let blob = tx.add_blob(&b"SECRET blob ".repeat(50_000)[..]).unwrap();
    tx.set(references[0], "old", &value!(["SECRET field", loose, blob])).unwrap();
    tx.set_root("SECRET root", &1).unwrap();
    tx.commit().unwrap();

    let mut tx = store.write().unwrap();
    assert!(doomed.iter().all(|&entry| tx.remove(entry).unwrap()));
    tx.remove_at(references[0], "old").unwrap();
    tx.drop_soup(dropped).unwrap();
    tx.remove_root("SECRET root").unwrap();
    tx.commit().unwrap();
    drop(store);
    assert!(holds(&site.bytes(), "SECRET"));

    compact(&site.path).unwrap();
    assert!(!holds(&site.bytes(), "SECRET"));
    let store = site.open();
    assert_sound(&store);
    let mut tx = store.write().unwrap();
    assert_eq!(tx.load(references[0]).unwrap(), Some(person(1)));
    assert_eq!(
        (tx.add(people, &person(0)).unwrap().id(), tx.add_loose(&0).unwrap().id()),
        (103, 3)
    );
}

#[test]
fn the_file_never_gets_longer_even_where_repacking_would_part_shared_strings() {
    let site = Site::with_page_size(64 << 10);
    let store = site.open();
    let mut tx = store.write().unwrap();
    let soup = tx.soup("texts").unwrap();
    for page in 0..12 {
        let text = page.to_string().repeat(30_000);
        (0..2500).for_each(|_| _ = tx.add(soup, &value!([text.clone(), 1])).unwrap());
    }
    tx.commit().unwrap();
    drop(store);
    for _ in 0..3 {
        let sizes = compact(&site.path).unwrap();
        assert!(sizes.bytes_after <= sizes.bytes_before, "{sizes:?}");
    }
    assert_sound(&site.open());
}

#[test]
fn a_store_that_is_open_is_refused_in_place_but_can_be_copied() {
    let site = Site::new();
    let (_, references) = fill(&site.open(), 10);
    let _reader = Store::open_read_only(&site.path).unwrap();
    let before = site.bytes();
    assert!(matches!(compact(&site.path), Err(Error::Storage(StorageError::InUse { .. }))));

    let output = site.folder.path().join("copy.soup");
    let copy =
        |overwrites| CopyOptions::new().overwrite(overwrites).compact_into(&site.path, &output);
    copy(false).unwrap();
    assert!(matches!(copy(false), Err(Error::Storage(StorageError::AlreadyExists { .. }))));
    copy(true).unwrap();
    assert_eq!(site.bytes(), before);

    let copied = Store::open(&output).unwrap();
    assert!(matches!(copy(true), Err(Error::Storage(_))));
    let copied = copied.read().unwrap();
    assert!(matches!(copied.get(references[0]), Err(Error::OtherStore { .. })));
    assert_eq!(copied.load("people/1".parse::<smolsoup::Ref>().unwrap()).unwrap(), Some(person(1)));
}

#[cfg(unix)]
#[test]
fn permissions_and_links_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let site = Site::new();
    fill(&site.open(), 10);
    let [link, copy] = ["link", "copy"].map(|name| site.folder.path().join(name));
    symlink(&site.path, &link).unwrap();
    std::fs::set_permissions(&site.path, PermissionsExt::from_mode(0o640)).unwrap();

    compact(&link).unwrap();
    CopyOptions::new().compact_into(&link, &copy).unwrap();
    assert!(link.is_symlink());
    for path in [&site.path, &copy] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }
}
