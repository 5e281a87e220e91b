//! What a store remembers of the changesets that it has applied.

use smolsoup::{Changeset, Error, Store, Transaction};

use crate::copies::{Copies, apply, change};

fn push(item: &'static str) -> impl FnOnce(&mut Transaction) -> smolsoup::Result<()> {
    move |tx| {
        let mut items: Vec<String> = tx.root("items")?.decode()?;
        items.push(item.into());
        tx.set_root("items", &items)
    }
}

fn copies() -> Copies {
    Copies::of(|tx| tx.set_root("items", &["leek"]))
}

fn items(store: &Store) -> Vec<String> {
    store.read().unwrap().root("items").unwrap().decode().unwrap()
}

#[track_caller]
fn assert_refused(store: &Store, changeset: &Changeset) {
    let before = items(store);
    let mut tx = store.write().unwrap();
    assert!(matches!(tx.apply(changeset.as_bytes()), Err(Error::AlreadyApplied)));
    tx.commit().unwrap();
    assert_eq!(items(store), before);
}

#[test]
fn a_changeset_is_refused_the_second_time_unless_its_inverse_has_come_between() {
    let Copies { here, there, .. } = &copies();
    let salt = change(there, push("salt"));
    let inverse = salt.inverted().unwrap();
    for _ in 0..2 {
        apply(here, &salt);
        assert_eq!(items(here), ["leek", "salt"]);
        assert_refused(here, &salt);
        apply(here, &inverse);
        assert_eq!(items(here), ["leek"]);
        assert_refused(here, &inverse);
    }
}

#[test]
fn a_joined_changeset_is_refused_after_one_of_its_parts_and_its_parts_after_it() {
    let Copies { here, there, .. } = &copies();
    let salt = change(there, push("salt"));
    let pepper = change(there, push("pepper"));
    let both = salt.joined(&pepper).unwrap();
    apply(here, &salt);
    assert_refused(here, &both);
    apply(here, &salt.inverted().unwrap().joined(&both).unwrap());
    assert_eq!(items(here), ["leek", "salt", "pepper"]);
    assert_refused(here, &salt);
    assert_refused(here, &pepper);
}

#[test]
fn two_transactions_from_one_commit_make_two_changesets() {
    let Copies { here, there, .. } = &copies();
    for item in ["salt", "pepper"] {
        let mut tx = there.write().unwrap();
        push(item)(&mut tx).unwrap();
        apply(here, &tx.changeset().unwrap());
    }
    assert_eq!(items(here), ["leek", "salt", "pepper"]);
}

#[test]
fn a_store_that_has_gone_back_to_a_snapshot_takes_only_the_later_changesets_again() {
    let Copies { here, there, .. } = &copies();
    let salt = change(there, push("salt"));
    let pepper = change(there, push("pepper"));
    here.create_snapshot("none").unwrap();
    apply(here, &salt);
    here.create_snapshot("salted").unwrap();
    apply(here, &pepper);

    here.restore_snapshot("salted").unwrap();
    assert_refused(here, &salt);
    apply(here, &pepper);
    here.restore_snapshot("none").unwrap();
    apply(here, &salt);
    assert_eq!(items(here), ["leek", "salt"]);
}

#[test]
fn the_entries_of_a_large_changeset_keep_their_names_beside_those_of_an_earlier_one() {
    let Copies { here, there, .. } = &Copies::of(|tx| tx.soup::<u32>("numbers").map(drop));
    let numbers = here.read().unwrap().soup::<u32>("numbers").unwrap();
    let add = |count| {
        move |tx: &mut Transaction| (0..count).try_for_each(|n| tx.add(numbers, &n).map(drop))
    };
    change(here, add(5));
    apply(here, &change(there, add(1)));
    apply(here, &change(there, add(140_000)));

    let numbers_there = there.read().unwrap().soup::<u32>("numbers").unwrap();
    let replace = |tx: &mut Transaction| {
        [1, 140_001].into_iter().try_for_each(|id| tx.replace(numbers_there.reference(id), &7))
    };
    assert_eq!(apply(here, &change(there, replace)), []);
    let view = here.read().unwrap();
    let found = [1, 6, 140_006].map(|id| view.load(numbers.reference(id)).unwrap());
    assert_eq!(found, [Some(0), Some(7), Some(7)]);
}
