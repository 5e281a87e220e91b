//! Declaring indexes, unique keys, and what is kept beside a soup's entries.

use smolsoup::{Error, Field, Index, MAX_KEY_BYTES, Soup, value};

use super::samples::{put_things, store_of};
use crate::fixtures::{Site, assert_sound, rewrite_pages};

#[test]
fn a_unique_violation_names_index_key_and_holder_and_changes_nothing() {
    let values = [value!({"k": "a"}), value!({"k": "b"})];
    let (store, things) =
        store_of(&values, &[Index::on("n"), Index::on("k").unique().named("key")]);
    let mut tx = store.write().unwrap();
    let twin = value!({"k": "a", "n": 1});
    let second = things.reference(2);
    let refusals =
        [tx.add(things, &twin).map(drop), tx.replace(second, &twin), tx.set(second, "k", "a")];
    for refusal in refusals {
        let message = r#"the unique index "key" already has the key "a", in things/1"#;
        assert_eq!(refusal.unwrap_err().to_string(), message);
    }
    assert_eq!(tx.query(things).eq("n", 1).count().unwrap(), 0);
    assert_eq!(tx.load(second).unwrap().unwrap(), values[1]);
    assert_eq!(tx.add(things, &value!({"k": "c"})).unwrap().id(), 3);
    tx.commit().unwrap();
    assert_sound(&store);
}

#[test]
fn a_unique_index_over_duplicates_fails_the_same_way() {
    let (store, things) = store_of(&[value!({"k": 1}), value!({}), value!({"k": 1.0})], &[]);
    let mut tx = store.write().unwrap();
    let error = tx.add_index(things, Index::on("k").unique()).unwrap_err();
    assert_eq!(error.to_string(), r#"the unique index "k" already has the key 1.0, in things/1"#);
    assert!(tx.indexes(things).unwrap().is_empty());
    tx.remove(things.reference(3)).unwrap();
    tx.add_index(things, Index::on("k").unique()).unwrap();
    tx.commit().unwrap();
    assert_sound(&store);
}

#[test]
fn a_definition_or_key_that_will_not_do_is_refused() {
    let (store, things) = store_of(&[], &[Index::on("k")]);
    let mut tx = store.write().unwrap();
    tx.add_index(things, Index::on("k")).unwrap();
    let mut add = |index| tx.add_index(things, index).unwrap_err();
    assert!(matches!(add(Index::on("k").unique()), Error::IndexExists { .. }));
    assert!(matches!(add(Index::on("a..b")), Error::BadPath { .. }));
    assert!(matches!(add(Index::on("a").each().then("b").each()), Error::BadIndex { .. }));
    let too_long = tx.add(things, &value!({"k": "x".repeat(MAX_KEY_BYTES)}));
    assert!(matches!(too_long, Err(Error::KeyTooLong { .. })));
    assert_eq!(tx.count(things).unwrap(), 0);
}

#[test]
fn check_finds_an_index_that_disagrees_with_its_soup() {
    let site = Site::new();
    let values = [value!({"k": "apple"}), value!({"k": "mango"})];
    let things = put_things(&site.open(), &values, &[Index::on("k")]);
    rewrite_pages(&site.path, b"mango\0", b"melon\0");

    let problems = site.open().check().unwrap().problems;
    assert!(problems[0].to_string().contains(r#"the index "k" of things disagrees"#));
    assert!(problems[0].affects(things.reference(2)) && !problems[0].affects(things.reference(1)));
}

#[test]
fn an_index_of_other_unicode_rules_is_passed_over_until_a_write_rebuilds_it() {
    let site = Site::new();
    let things = put_things(&site.open(), &[value!({"k": "É"})], &[Index::on("k").folded()]);
    rewrite_pages(&site.path, b", accents ", b", Accents ");

    let mut tx = site.open().write().unwrap();
    let ask = |view: &smolsoup::View| {
        let query = view.query(things).eq("k", "e").folded();
        (query.count().unwrap(), query.explain().unwrap().index.is_some())
    };
    assert_eq!(ask(&tx), (1, false));
    assert_eq!(tx.index(things, "k").unwrap().get("e").unwrap().unwrap().id(), 1);
    tx.add(things, &value!({"k": "e"})).unwrap();
    assert_eq!(ask(&tx), (2, true));
}

#[test]
fn a_copy_without_a_stale_indexs_keys_does_not_pass_for_an_empty_index() {
    let site = Site::new();
    let copy = Site::new();
    let things = put_things(&site.open(), &[value!({"k": "É"})], &[Index::on("k").folded()]);
    rewrite_pages(&site.path, b", accents ", b", Accents ");
    site.open().backup(&copy.path).unwrap();

    // With these rules on record, a program that has them would take the index for its own.
    assert!(!copy.bytes().windows(10).any(|text| text == b", Accents "));
    let snapshot = copy.open().read().unwrap();
    assert_eq!(snapshot.query(things).eq("k", "e").folded().count().unwrap(), 1);
}

#[test]
fn times_follow_changes_and_can_be_indexed() {
    let (store, things) = store_of(&[value!(1), value!(2)], &[Index::on(Field::Modified)]);
    let time = |id| store.read().unwrap().modified(things.reference(id)).unwrap().unwrap();
    let first = time(1);
    std::thread::sleep(std::time::Duration::from_millis(2));
    let mut tx = store.write().unwrap();
    tx.replace(things.reference(1), &value!(3)).unwrap();
    tx.commit().unwrap();

    assert!(time(1) > first && time(2) == first);
    let snapshot = store.read().unwrap();
    let later = snapshot.query(things).gt(Field::Modified, first);
    assert_eq!(later.ids().unwrap(), [1]);
    assert_eq!(later.explain().unwrap().index.unwrap(), "$modified");
    assert_sound(&store);
}

#[test]
fn info_outlives_clearing_and_keeps_loose_objects_until_the_soup_is_dropped() {
    let (store, things) = store_of(&[value!(1)], &[]);
    let mut tx = store.write().unwrap();
    let schema = tx.add_loose(&value!("schema")).unwrap();
    tx.set_info(things, &schema).unwrap();
    tx.clear_soup(things).unwrap();
    assert_eq!(tx.collect().unwrap(), 0);
    assert_eq!(tx.info(things).unwrap().as_reference(), Some(schema));
    tx.drop_soup(things).unwrap();
    assert_eq!(tx.collect().unwrap(), 1);
    let again: Soup = tx.soup("things").unwrap();
    assert!(tx.info(again).unwrap().is_missing());
}

#[test]
fn a_unique_index_takes_bytes_as_one_key_however_they_are_spelled() {
    let (store, things) = store_of(&[], &[Index::on("hash").unique()]);
    let mut tx = store.write().unwrap();
    let hash: [u8; 32] = std::array::from_fn(|place| 8 * place as u8 + 7);
    let file = tx.add(things, &value!({"hash": hash.to_vec()})).unwrap();
    let blob = value!({"hash": smolsoup::OwnedValue::Blob(hash.into())});
    assert!(matches!(tx.add(things, &blob), Err(Error::Duplicate { .. })));

    let index = tx.index(things, "hash").unwrap();
    let found = [index.get(hash), index.get(&hash[..]), index.get(serde_bytes::Bytes::new(&hash))];
    assert_eq!(found.map(|found| found.unwrap().unwrap().reference()), [file; 3]);
    assert!(index.get(&hash[..31]).unwrap().is_none());
}

#[test]
fn an_index_has_a_key_for_every_value_that_is_there() {
    let values =
        value!([1, "a", [], [null], {}, {"a": 1}, {"a": 1, "b": 2}, f64::NAN, Some(()), null]);
    let smolsoup::OwnedValue::Array(values) = values else { unreachable!() };
    let (store, things) = store_of(&values, &[Index::on("")]);
    let snapshot = store.read().unwrap();
    let index = snapshot.index(things, "").unwrap();
    assert_eq!(index.key_count().unwrap(), 9);
    for (id, value) in (1..).zip(&values[..9]) {
        assert_eq!(index.get(value).unwrap().unwrap().id(), id);
    }
    assert_eq!(index.get(value!({"b": 2.0, "a": 1})).unwrap().unwrap().id(), 7);
    assert!(matches!(index.get(()), Err(Error::BadKey { .. })));
}

#[test]
fn a_caseless_index_keeps_addresses_with_and_without_an_accent_apart() {
    let (store, people) = store_of(&[], &[Index::on("email").unique().caseless()]);
    let mut tx = store.write().unwrap();
    let mut upsert =
        |email: &str| tx.upsert(people, "email", &value!({"email": email})).unwrap().id();
    let emails =
        ["peña@example.org", "pena@example.org", "PEÑA@example.org", "pen\u{303}a@example.org"];
    assert_eq!(emails.map(&mut upsert), [1, 2, 1, 1]);
}

#[test]
fn has_all_takes_any_number_of_tags() {
    let mut tx = smolsoup::Store::temporary().unwrap().write().unwrap();
    let soup = tx.soup::<Vec<u32>>("lists").unwrap();
    tx.add(soup, &(0..50_000).rev().collect()).unwrap();
    tx.add(soup, &(0..49_999).collect()).unwrap();
    assert_eq!(tx.query(soup).has_all("", 0..50_000).count().unwrap(), 1);
    assert_eq!(tx.query(soup).has_all("", 1..49_999).count().unwrap(), 2);
    assert_eq!(tx.query(soup).has_exactly("", 0..49_999).count().unwrap(), 1);
}
