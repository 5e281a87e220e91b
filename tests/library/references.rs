//! A reference means one object of one store, for good.

use serde::{Deserialize, Serialize};
use smolsoup::{Error, Ref, Store, Weak, value};

use crate::fixtures::{Site, assert_sound, fill, person};

#[test]
fn a_reference_to_a_removed_entry_resolves_to_nothing_until_it_is_reinstated() {
    let store = Store::temporary().unwrap();
    let (people, references) = fill(&store, 2);
    let mut tx = store.write().unwrap();
    assert!(tx.remove(references[1]).unwrap() && !tx.remove(references[1]).unwrap());
    tx.set(references[0], "friend", &references[1]).unwrap();
    tx.add(people, &person(3)).unwrap();
    assert!(matches!(tx.replace(references[1], &person(0)), Err(Error::NoSuchObject(_))));
    tx.commit().unwrap();

    let mut tx = store.write().unwrap();
    let friend = |tx: &smolsoup::View| {
        tx.follow(tx.entry(references[0]).unwrap().value(), "friend.age").unwrap().as_i64()
    };
    assert_eq!(friend(&tx), None);
    tx.reinstate(references[1], &person(2)).unwrap();
    assert_eq!(friend(&tx), Some(2));
    assert!(matches!(tx.reinstate(references[1], &person(2)), Err(Error::EntryExists(_))));
    assert!(matches!(
        tx.reinstate(people.reference(4), &person(2)),
        Err(Error::BadReference { .. })
    ));
}

#[test]
fn a_reference_from_an_abort_or_rollback_never_resolves_to_a_later_object() {
    let site = Site::new();
    let add_everywhere = |tx: &mut smolsoup::Transaction| {
        let people = tx.soup("people").unwrap();
        let pets = tx.soup("pets").unwrap();
        let made = [tx.add(people, &person(0)), tx.add(pets, &person(0)), tx.add_loose(&person(0))]
            .map(Result::unwrap);
        tx.push(people.reference(1), "keeps", made).unwrap();
        made
    };
    let store = site.open();
    fill(&store, 1);
    let mut lost = add_everywhere(&mut store.write().unwrap()).to_vec();
    lost.extend(add_everywhere(&mut store.write().unwrap().savepoint()));
    drop(store);

    let store = site.open();
    let mut tx = store.write().unwrap();
    lost.extend(add_everywhere(&mut tx.savepoint()));
    (0..5).for_each(|_| _ = add_everywhere(&mut tx));
    tx.set_root("lost", &lost.iter().map(|lost| lost.downgrade()).collect::<Vec<_>>()).unwrap();
    tx.commit().unwrap();
    assert!(lost.iter().all(|&lost| !store.read().unwrap().contains(lost).unwrap()));
    assert_sound(&store);
}

#[test]
fn an_id_that_was_never_given_out_cannot_be_committed() {
    let store = Store::temporary().unwrap();
    let (people, _) = fill(&store, 1);
    let mut tx = store.write().unwrap();
    tx.set_root("ahead", &people.reference(2)).unwrap();
    assert!(tx.commit().unwrap_err().to_string().contains("people/2"));

    let mut tx = store.write().unwrap();
    tx.set_root("ahead", &people.reference(2)).unwrap();
    tx.add(people, &person(2)).unwrap();
    tx.commit().unwrap();
}

#[test]
fn a_reference_from_another_store_is_rejected() {
    #[derive(Serialize)]
    enum Inner {
        Pair(Ref, u8),
    }
    /// Serde buffers a flattened tuple variant before the store sees it.
    #[derive(Serialize)]
    struct Buffered {
        #[serde(flatten)]
        inner: Inner,
    }
    let here = Store::temporary().unwrap();
    let there = Store::temporary().unwrap();
    let ((_, own), (soup, foreign)) = (fill(&here, 1), fill(&there, 1));
    let mut tx = here.write().unwrap();
    let results = [
        tx.get(foreign[0]).map(drop),
        tx.remove(foreign[0]).map(drop),
        tx.set(foreign[0], "age", &1),
        tx.set(own[0], "friend", &foreign[0]),
        tx.set(own[0], "friend", &Buffered { inner: Inner::Pair(foreign[0], 1) }),
        tx.add(soup, &person(1)).map(drop),
    ];
    assert!(
        results.iter().all(|result| matches!(result, Err(Error::OtherStore { .. }))),
        "{results:?}"
    );
    assert!(own[0] != foreign[0]);
}

#[test]
fn references_print_and_parse_for_other_formats() {
    #[derive(Serialize, Deserialize, PartialEq, Debug)]
    struct Links {
        strong: Ref,
        weak: Weak,
    }
    let store = Store::temporary().unwrap();
    let (people, _) = fill(&store, 17);
    let mut tx = store.write().unwrap();
    let links =
        Links { strong: people.reference(17), weak: tx.add_loose(&value!(1)).unwrap().downgrade() };
    let json = serde_json::to_string(&links).unwrap();
    assert_eq!(json, r#"{"strong":"people/17","weak":"@1"}"#);

    let parsed: Links = serde_json::from_str(&json).unwrap();
    tx.set_root("links", &parsed).unwrap();
    assert_eq!(tx.root("links").unwrap().decode::<Links>().unwrap(), links);
    assert_eq!(tx.resolve(parsed.strong).unwrap(), Some(links.strong));
    tx.check_round_trip(&parsed).unwrap();
    assert_eq!(tx.load(parsed.strong).unwrap(), Some(person(17)));
    assert!(!tx.contains("nobody/1".parse::<Ref>().unwrap()).unwrap());
    assert!(!tx.contains("#4294967294/1".parse::<Ref>().unwrap()).unwrap());
    for text in ["people", "people/0", "people/-1", "people/+1", "/1", "@", "people/1x"] {
        assert!(text.parse::<Ref>().is_err(), "{text}");
    }
}

#[test]
fn a_ring_of_bare_references_is_followed_to_an_end() {
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let ring = tx.add_loose_with(|me: Ref| value!(me)).unwrap();
    assert!(tx.follow(tx.entry(ring).unwrap().value(), "key").unwrap().is_missing());
}

#[test]
fn the_text_of_a_reference_into_a_soup_that_was_never_committed_names_no_later_entry() {
    let store = Store::temporary().unwrap();
    let add = |tx: &mut smolsoup::Transaction| {
        let soup = tx.soup("people").unwrap();
        tx.add(soup, &0).unwrap().to_string()
    };
    let aborted = add(&mut store.write().unwrap());
    let mut tx = store.write().unwrap();
    let rolled_back = add(&mut tx.savepoint());
    assert_eq!([aborted, rolled_back, add(&mut tx)], ["people/1", "people/2", "people/3"]);
}

#[test]
fn equality_and_order_are_transitive_across_stores_renames_and_parsed_text() {
    let stores = [(); 2].map(|()| Store::temporary().unwrap());
    let mut all: Vec<Ref> = stores.iter().flat_map(|store| fill(store, 2).1).collect();
    let mut tx = stores[0].write().unwrap();
    let people = tx.soup("people").unwrap();
    let other = tx.soup("others").unwrap();
    all.extend([other.reference(1), tx.rename_soup(people, "anyone").unwrap().reference(1)]);
    all.extend(
        ["people/1", "people/1", "others/1", "anyone/1", "#1/1", "@1"]
            .map(|text| text.parse::<Ref>().unwrap()),
    );
    for (a, b) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
        assert_eq!(a.cmp(b), b.cmp(a).reverse());
        for c in all.iter().filter(|&c| a <= b && b <= c) {
            assert_eq!(a.cmp(c), a.cmp(b).then(b.cmp(c)), "{a:?} {b:?} {c:?}");
        }
    }
    assert!(all[0] == all[5] && all[6] == all[7] && all[0] != all[2]);
}

#[test]
fn a_soup_parses_only_references_into_itself() {
    let (people, references) = fill(&Store::temporary().unwrap(), 1);
    assert_eq!(people.parse("people/1").unwrap(), references[0]);
    for text in ["misc/1", "@1", "#1/1", "people/0", "people/1/1", "x/people/1", "1"] {
        assert!(matches!(people.parse(text), Err(Error::BadReference { .. })), "{text}");
    }
}

#[test]
fn an_abort_in_a_backup_does_not_free_the_ids_of_an_abort_in_the_original() {
    let site = Site::new();
    let store = Store::temporary().unwrap();
    let (people, _) = fill(&store, 1);
    store.backup(&site.path).unwrap();
    let mut few = site.open().write().unwrap();
    let mut many = store.write().unwrap();
    few.add(people, &person(0)).unwrap();
    let lost: Vec<_> = (0..5).map(|n| many.add(people, &person(n)).unwrap()).collect();
    drop((many, few));
    assert!(fill(&store, 5).1.iter().all(|added| !lost.contains(added)));
}

#[test]
fn no_change_by_path_goes_through_a_reference() {
    let mut tx = smolsoup::Store::temporary().unwrap().write().unwrap();
    let notes: smolsoup::Soup = tx.soup("notes").unwrap();
    let target = tx.add(notes, &value!({"place": "here", "tags": [1]})).unwrap();
    let holder = tx.add(notes, &value!({"strong": target, "weak": [target.downgrade()]})).unwrap();
    let refusals = [
        tx.remove_at(holder, "strong.place").map(drop),
        tx.remove_at(holder, "weak[0].tags[0]").map(drop),
        tx.set(holder, "strong.place", "there"),
        tx.push(holder, "strong.tags", 2),
        tx.insert(holder, "strong[0]", 2),
    ];
    for refusal in refusals {
        let message = refusal.unwrap_err().to_string();
        assert!(message.contains("is a reference, which a change does not follow"), "{message}");
    }
    assert_eq!(tx.entry(target).unwrap().to_json().unwrap(), r#"{"place":"here","tags":[1]}"#);
    assert!(tx.remove_at(holder, "strong").unwrap());
}
