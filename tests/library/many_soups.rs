//! A removal and a collection pass over the soups that cannot matter to them, and over no others.

use serde::{Deserialize, Serialize};
use smolsoup::{Error, Object, Ref, Soup, Store, Transaction, value};

use crate::fixtures::{Site, assert_sound};

#[derive(Serialize, Deserialize, Object)]
struct Guard {
    #[soup(on_remove = refuse)]
    target: Option<Ref>,
}

/// A soup with a rule, and three entries of a soup that nothing leads into yet.
fn guards_and_targets(store: &Store) -> (Soup<Guard>, [Ref; 3]) {
    let guards = store.declare::<Guard>("guards").unwrap();
    let mut tx = store.write().unwrap();
    let targets = tx.soup("targets").unwrap();
    let targets = [0, 1, 2].map(|n| tx.add(targets, &value!(n)).unwrap());
    tx.commit().unwrap();
    (guards, targets)
}

#[track_caller]
fn assert_guarded(tx: &mut Transaction, target: Ref) {
    assert!(matches!(tx.remove(target), Err(Error::StillReferredTo { .. })));
}

#[test]
fn a_rule_holds_for_a_link_that_is_stored_between_two_removals() {
    let store = Store::temporary().unwrap();
    let (guards, [first, second, third]) = guards_and_targets(&store);
    let mut tx = store.write().unwrap();
    let guard = tx.add(guards, &Guard { target: None }).unwrap();
    assert!(tx.remove(first).unwrap());
    tx.update(guard, |guard| guard.target = Some(third)).unwrap();
    assert!(tx.remove(second).unwrap());
    assert_guarded(&mut tx, third);
}

#[test]
fn a_rule_holds_for_a_link_that_a_rollback_brings_back_between_two_removals() {
    let store = Store::temporary().unwrap();
    let (guards, [first, second, _]) = guards_and_targets(&store);
    let mut tx = store.write().unwrap();
    let guard = tx.add(guards, &Guard { target: Some(second) }).unwrap();
    let mut savepoint = tx.savepoint();
    savepoint.set(guard, "target", ()).unwrap();
    assert!(savepoint.remove(first).unwrap());
    savepoint.rollback();
    assert_guarded(&mut tx, second);
}

#[test]
fn a_rule_holds_that_is_declared_between_two_removals() {
    let store = Store::temporary().unwrap();
    let (_, [first, second, _]) = guards_and_targets(&store);
    let mut tx = store.write().unwrap();
    let late = tx.soup("late").unwrap();
    tx.add(late, &Guard { target: Some(second) }).unwrap();
    assert!(tx.remove(first).unwrap());
    tx.declare::<Guard>("late").unwrap();
    assert_guarded(&mut tx, second);
}

#[test]
fn a_loose_object_lives_while_any_of_many_soups_holds_it() {
    let site = Site::new();
    let store = site.open();
    let other_opening = site.open();
    let mut tx = store.write().unwrap();
    let mut entries = Vec::new();
    for number in 0..100 {
        let soup: Soup = tx.soup(&format!("soup {number}")).unwrap();
        entries.push(tx.add(soup, &value!({})).unwrap());
    }
    let object = tx.add_loose(&value!("passed on")).unwrap();
    tx.set(entries[0], "held", object).unwrap();
    tx.commit().unwrap();

    for (round, pair) in entries.windows(2).enumerate() {
        let mut tx = [&store, &other_opening][round / 3 % 2].write().unwrap();
        let mut savepoint = tx.savepoint();
        let holding: Soup = savepoint.soup(pair[0].soup_name().unwrap()).unwrap();
        savepoint.clear_soup(holding).unwrap();
        assert_eq!(savepoint.collect().unwrap(), 1);
        savepoint.rollback();
        assert_eq!(tx.collect().unwrap(), 0);

        tx.remove_at(pair[0], "held").unwrap();
        tx.set(pair[1], "held", object).unwrap();
        assert_eq!(tx.collect().unwrap(), 0);
        tx.commit().unwrap();
    }
    let mut tx = store.write().unwrap();
    assert!(tx.why_alive(object).unwrap().is_some());
    tx.remove(entries[99]).unwrap();
    tx.commit().unwrap();
    assert_eq!(store.read().unwrap().loose_count(), 0);
    assert_sound(&store);
}
