//! Counts and totals that read a whole soup, a batch at a time and on several threads.

use std::collections::HashSet;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::thread;

use smolsoup::{Aggregate, ErrorKind, OwnedValue, Store, value};

use super::samples::{put_things, store_of};
use crate::fixtures::{fill, key, pages_of, temporary};

#[test]
fn any_number_of_threads_gives_what_going_entry_by_entry_does() {
    let rng = &mut fastrand::Rng::with_seed(0);
    let names =
        [value!("Éa"), value!("éa"), value!("long name"), value!("LONG NAME"), value!(null)];
    let numbers =
        [value!(2), value!(2.0), value!(0.25), value!(-7.5_f32), value!(i64::MAX), value!(null)];
    let thing = |_| {
        let price = format!("{}.{}", rng.u8(..), "5".repeat(rng.usize(1..4)));
        value!({"name": rng.choice(&names).cloned(), "n": rng.choice(&numbers[..4]).cloned(), "any": rng.choice(&numbers).cloned(), "price": price})
    };
    let (store, things) = store_of(&Vec::from_iter((0..3000).map(thing)), &[]);
    let mut tx = store.write().unwrap();
    (1..3000).step_by(7).for_each(|id| _ = tx.remove(things.reference(id)).unwrap());
    (2..3000).step_by(7).for_each(|id| tx.set(things.reference(id), "n", &id).unwrap());

    let aggregates = [
        Aggregate::sum("n"),
        Aggregate::mean("n"),
        Aggregate::sum("price[number]"),
        Aggregate::min("name"),
        Aggregate::max("any"),
    ];
    let all = tx.query(things).caseless();
    for query in [
        all.clone(),
        all.clone().eq("name", "long name"),
        all.clone().gt("any", 1).ne("n", 2),
        all.eq("n", 0),
    ] {
        let ask = |query: smolsoup::Query<'_, _, _>| {
            let groups = query.group_by("name", aggregates.clone()).unwrap();
            (query.count().unwrap(), query.aggregate(aggregates.clone()).unwrap(), groups)
        };
        // A limit keeps it from taking batches.
        let expected = ask(query.clone().limit(u64::MAX));
        for threads in [1, 2, 3, 8] {
            assert_eq!(ask(query.clone().threads(threads)), expected, "{threads}");
        }
    }
}

#[test]
fn a_verdict_on_one_value_is_not_taken_for_another_that_is_stored_alike() {
    let store = temporary(1024);
    // Each page has another name at the same place, and all packed numbers are reached by the same word.
    let thing = |n: u64| value!({"name": format!("name {:04}", n), "list": [(n % 3), 1], "inside": {"n": (n % 2)}});
    let things = put_things(&store, &Vec::from_iter((0..600).map(thing)), &[]);
    let mut tx = store.write().unwrap();
    let links = tx.soup("links").unwrap();
    (1..=600).for_each(|id| _ = tx.add(links, &value!({"to": things.reference(id)})).unwrap());

    assert_eq!(tx.query(things).lt("name", "name 0040").count().unwrap(), 40);
    assert_eq!(tx.query(things).eq("list[0]", 0).count().unwrap(), 200);
    assert_eq!(tx.query(things).eq("inside.n", 1).count().unwrap(), 300);
    assert_eq!(tx.query(links).ne("to.inside.n", 1).count().unwrap(), 300);
    assert_eq!(tx.query(links).sum::<u64>("to.list[0]").unwrap(), 600);
}

#[test]
fn dicts_with_a_key_in_other_places_are_each_read_by_their_own_shape() {
    let shapes = [
        value!({"a": 1, "b": 10}),
        value!({"b": 100, "a": 1000}),
        value!({"c": 7, "b": 0}),
        value!([5]),
    ];
    let (store, things) = store_of(
        &Vec::from_iter(shapes.iter().flat_map(|one| [one; 3]).cycle().take(120).cloned()),
        &[],
    );
    let snapshot = store.read().unwrap();
    assert_eq!(snapshot.query(things).sum::<u64>("a").unwrap(), 30 * 1001);
    assert_eq!(snapshot.query(things).gt("b", 0).sum::<u64>("b").unwrap(), 30 * 110);
}

#[test]
fn threads_share_the_pages_and_pass_on_errors_and_panics() {
    let mut values = vec![value!({"n": 1}); 2000];
    values.push(value!({"n": "one"}));
    let (store, things) = store_of(&values, &[]);
    let snapshot = store.read().unwrap();
    let seen = Mutex::new(HashSet::new());
    assert!(pages_of(&snapshot, things).len() > 3);
    for threads in [1, 3] {
        let note_thread = |_: smolsoup::Entry<'_, OwnedValue>| {
            seen.lock().unwrap().insert(thread::current().id());
            true
        };
        assert_eq!(
            snapshot.query(things).filter(note_thread).threads(threads).count().unwrap(),
            2001
        );
        assert_eq!(seen.lock().unwrap().len(), threads);
    }

    let error = snapshot.query(things).threads(3).sum::<u64>("n").unwrap_err();
    assert!(error.to_string().contains("things/2001 has text"), "{error}");
    let error = snapshot.query(things).eq("n", 1).sum::<u8>("n").unwrap_err();
    assert_eq!(error.to_string(), "expected u8, found integer `2000`, as the sum of `n`");
    let panicking =
        snapshot.query(things).filter(|entry| entry.id() < 2001 || panic!("the last")).threads(3);
    let cause = panic::catch_unwind(AssertUnwindSafe(|| panicking.count())).unwrap_err();
    assert_eq!(cause.downcast_ref(), Some(&"the last"));
    assert_eq!(snapshot.query(things).threads(0).count().unwrap_err().kind(), ErrorKind::BadInput);
}

#[test]
fn an_encrypted_store_is_shared_among_threads_if_it_fits_in_its_budget() {
    for (count, expected_threads) in [(3_000, 2), (20_000, 1)] {
        let options =
            Store::options().tiny_page_size(16 << 10).key(key()).plaintext_budget(1 << 20);
        let store = options.temporary().unwrap();
        let seen = Mutex::new(HashSet::new());
        let (people, _) = fill(&store, count);
        let note_thread = |_: smolsoup::Entry<'_, OwnedValue>| {
            seen.lock().unwrap().insert(thread::current().id());
            true
        };
        assert_eq!(
            store.read().unwrap().query(people).filter(note_thread).threads(2).count().unwrap(),
            count
        );
        assert_eq!(seen.lock().unwrap().len(), expected_threads);
    }
}
