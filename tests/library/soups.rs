//! Opening stores, and the life of soups and ids.

use smolsoup::{Error, Soup, StorageError, Store, value};

use crate::fixtures::{Site, assert_sound, fill, person};

#[test]
fn ids_are_not_reused_after_removing_clearing_or_reopening() {
    let site = Site::new();
    let (people, references) = fill(&site.open(), 3);
    let add_after = |change: &dyn Fn(&mut smolsoup::Transaction)| {
        let store = site.open();
        let mut tx = store.write().unwrap();
        change(&mut tx);
        tx.commit().unwrap();
        drop(store);
        // A copy has forgotten whatever this process remembers.
        let copy = site.folder.path().join("copy");
        smolsoup::CopyOptions::new().overwrite(true).compact_into(&site.path, &copy).unwrap();
        let mut tx = Store::open(copy).unwrap().write().unwrap();
        let people = tx.soup("people").unwrap();
        tx.add(people, &person(0)).unwrap().id()
    };
    assert_eq!(add_after(&|tx| assert!(tx.remove(references[2]).unwrap())), 4);
    assert_eq!(
        add_after(&|tx| assert!(references[..2].iter().all(|&entry| tx.remove(entry).unwrap()))),
        4
    );
    assert_eq!(add_after(&|tx| _ = tx.add(people, &person(0)).unwrap()), 5);
    assert_eq!(add_after(&|tx| tx.clear_soup(people).unwrap()), 5);
    assert_eq!(add_after(&|tx| _ = tx.reserve(people).unwrap()), 6);
    assert_eq!(add_after(&|tx| tx.reinstate(references[0], &person(1)).unwrap()), 6);
}

#[test]
fn a_dropped_soup_is_not_the_one_that_takes_its_name() {
    let store = Store::temporary().unwrap();
    let (old, references) = fill(&store, 2);
    let mut tx = store.write().unwrap();
    tx.set_root("link", &references[0]).unwrap();
    tx.drop_soup(old).unwrap();
    tx.commit().unwrap();

    let (new, _) = fill(&store, 2);
    let mut tx = store.write().unwrap();
    assert!(new != old && !tx.contains(references[0]).unwrap());
    assert_eq!(tx.root("link").unwrap().to_json().unwrap(), r##"{"$ref":"#1/1"}"##);
    assert!(matches!(tx.add(old, &person(1)), Err(Error::NoSuchSoup { .. })));
    assert!(matches!(tx.entries(old).collect::<Vec<_>>()[..], [Err(Error::NoSuchSoup { .. })]));
    tx.set_root("again", &references[1]).unwrap();
    tx.commit().unwrap();
    assert_sound(&store);
}

#[test]
fn a_name_that_would_be_ambiguous_is_refused() {
    let mut tx = Store::temporary().unwrap().write().unwrap();
    for name in ["", "a/b", "@1", "#1", &"x".repeat(256)] {
        assert!(matches!(tx.soup::<()>(name), Err(Error::BadSoupName { .. })), "{name}");
    }
}

#[test]
fn references_into_many_soups_resolve() {
    let site = Site::with_page_size(512);
    let store = site.open();
    let mut tx = store.write().unwrap();
    let mut previous = None;
    for n in 0..80 {
        let soup: Soup = tx.soup(&format!("soup {n}")).unwrap();
        previous = Some(tx.add(soup, &value!({"n": n, "previous": previous})).unwrap());
    }
    tx.commit().unwrap();
    drop(store);

    let snapshot = site.open().read().unwrap();
    for n in (0..80).rev() {
        let entry = snapshot.entry(previous.unwrap()).unwrap();
        assert_eq!(
            (entry.get("n").as_i64(), entry.reference().to_string()),
            (Some(n), format!("soup {n}/1"))
        );
        previous = entry.get("previous").as_reference();
    }
}

#[test]
fn each_way_of_opening_does_only_what_it_says() {
    let site = Site::new();
    assert!(matches!(Store::open(&site.path), Err(Error::Storage(StorageError::NotFound { .. }))));
    assert!(Store::open_read_only(&site.path).is_err());
    assert!(matches!(
        Store::options().page_size(4096).create(&site.path),
        Err(Error::BadPageSize { .. })
    ));
    fill(&Store::options().draft(&site.path).unwrap(), 5);
    assert_eq!(std::fs::read_dir(site.folder.path()).unwrap().count(), 0);

    let writer = Store::create(&site.path).unwrap();
    assert!(Store::create(&site.path).is_err());
    assert!(matches!(
        Store::options().sole_writer().open(&site.path),
        Err(Error::Storage(StorageError::Locked { .. }))
    ));
    let reader = Store::open_read_only(&site.path).unwrap();
    assert!(matches!(reader.write(), Err(Error::Storage(StorageError::ReadOnly { .. }))));
    let (people, _) = fill(&writer, 5);
    assert_eq!(reader.read().unwrap().count(people).unwrap(), 5);
}

#[test]
fn a_deferred_commit_reaches_other_readers_when_it_is_flushed() {
    let site = Site::new();
    let writer = site.open();
    let reader = Store::open_read_only(&site.path).unwrap();
    let sees_it = |store: &Store| !store.read().unwrap().root("a").unwrap().is_missing();
    let mut tx = writer.write().unwrap();
    tx.set_root("a", &1).unwrap();
    tx.commit_deferred().unwrap();
    assert!(sees_it(&writer) && !sees_it(&reader));
    writer.flush().unwrap();
    assert!(sees_it(&reader));
}

#[test]
fn a_file_that_is_no_whole_store_is_refused_and_left_untouched() {
    let site = Site::new();
    fill(&site.open(), 1000);
    let whole = site.bytes();
    for (bytes, cause) in [
        (&b"[1, 2]"[..], "not a smolsoup store"),
        (&[], "not a smolsoup store"),
        (&whole[..20_000], "cut short"),
    ] {
        std::fs::write(&site.path, bytes).unwrap();
        let message = Store::open_or_create(&site.path).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains("test.soup"), "{message}");
        assert_eq!(site.bytes(), bytes);
    }
}

#[test]
fn a_damaged_chunk_spoils_only_the_entries_in_it_and_is_named() {
    let site = Site::new();
    let (people, references) = fill(&site.open(), 5000);
    let mut file = site.bytes();
    let at = file.windows(18).position(|text| text == b"Person number 2500").unwrap();
    file[at] ^= 1;
    std::fs::write(&site.path, file).unwrap();

    let store = site.open();
    let snapshot = store.read().unwrap();
    let mut unreadable = Vec::new();
    for &entry in &references {
        match snapshot.load(entry) {
            Ok(value) => assert_eq!(value, Some(person(entry.id()))),
            Err(error) => {
                assert!(error.to_string().contains("page 0 (people/1 and up)"), "{error}");
                unreadable.push(entry);
            }
        }
    }
    assert!(unreadable.contains(&people.reference(2500)) && unreadable.len() < 1000);
    let problems = store.check().unwrap().problems;
    assert_eq!(problems[0].objects, [unreadable[0]..=unreadable[unreadable.len() - 1]]);
}
