//! Two copies of a store share the objects that there were when they parted, and no later ones.

use std::path::Path;

use smolsoup::{CopyOptions, Error, Ref, Soup, Store, value};

use crate::fixtures::{Site, assert_sound, fill, person};

fn with_each_kind_of_copy(check: impl Fn(&Store, &Store, Soup, Ref)) {
    let ways: [fn(&Store, &Path); 3] = [
        |store, to| _ = store.backup(to).unwrap(),
        |store, to| _ = std::fs::copy(store.path(), to).unwrap(),
        |store, to| _ = smolsoup::salvage(store.path(), to).unwrap(),
    ];
    for copy in ways {
        let sites = [Site::new(), Site::new()];
        let original = sites[0].open();
        let (people, shared) = fill(&original, 1);
        copy(&original, &sites[1].path);
        let stores = [original, sites[1].open()];
        check(&stores[0], &stores[1], people, shared[0]);
        stores.iter().for_each(assert_sound);
    }
}

#[test]
fn a_copy_takes_references_to_shared_objects_and_refuses_later_ones() {
    with_each_kind_of_copy(|a, b, people, shared| {
        let early_handle: Soup =
            Store::open_read_only(b.path()).unwrap().read().unwrap().soup("people").unwrap();
        let [in_a, in_b] = [a, b].map(|store| {
            let mut tx = store.write().unwrap();
            let pets = tx.soup("pets").unwrap();
            let made =
                [tx.add(people, &person(2)), tx.add(pets, &person(2)), tx.add_loose(&person(2))]
                    .map(Result::unwrap);
            tx.set(shared, "made", &made).unwrap();
            tx.commit().unwrap();
            made
        });
        assert_eq!(early_handle.reference(2), in_b[0]);
        for (store, own, others) in [(a, in_a, in_b), (b, in_b, in_a)] {
            let mut tx = store.write().unwrap();
            assert_eq!(tx.entry(shared).unwrap().get("made").decode::<[Ref; 3]>().unwrap(), own);
            assert_eq!(tx.entries(people).next().unwrap().unwrap().reference(), shared);
            for (own, other) in own.into_iter().zip(others) {
                assert!(own.id() == other.id() && own != other);
                assert!(
                    !matches!(tx.get(other), Ok(Some(_))) && tx.replace(other, &person(0)).is_err()
                );
            }
            for other in [others[0], others[2]] {
                assert!(matches!(tx.get(other), Err(Error::OtherStore { .. })));
                assert!(matches!(tx.replace(other, &person(0)), Err(Error::OtherStore { .. })));
                assert!(matches!(tx.set(shared, "x", &other), Err(Error::OtherStore { .. })));
            }
        }
    });
}

#[test]
fn copying_from_a_copy_keeps_shared_links_and_refuses_the_others() {
    with_each_kind_of_copy(|a, b, people, shared| {
        for (to, from) in [(a, b), (b, a)] {
            let mut tx = from.write().unwrap();
            let boss = tx.add(people, &value!({"friend": shared})).unwrap();
            let clerk = tx.add(people, &value!({"boss": boss})).unwrap();
            tx.commit().unwrap();
            fill(to, 3);

            let source = from.read().unwrap();
            let mut tx = to.write().unwrap();
            assert!(matches!(
                tx.copy_from(&source, &[clerk], people),
                Err(Error::BadReference { .. })
            ));
            let copy = tx.copy_from(&source, &[clerk, boss], people).unwrap()[0];
            let friend = tx.follow(tx.entry(copy).unwrap().value(), "boss.friend").unwrap();
            assert_eq!(friend.as_reference(), Some(shared));
            tx.commit().unwrap();
        }
    });
}

#[test]
fn a_store_that_is_compacted_or_renamed_is_the_same_copy() {
    let site = Site::new();
    let (people, _) = fill(&site.open(), 1);
    CopyOptions::new().compact(&site.path).unwrap();
    let renamed = site.path.with_extension("renamed");
    std::fs::rename(&site.path, &renamed).unwrap();
    assert_eq!(fill(&Store::open(renamed).unwrap(), 1).1, [people.reference(2)]);
}
