//! Undo histories.

use serde::{Deserialize, Serialize};
use smolsoup::{Error, Object, Ref, Result, Soup, Steps, Store, Transaction, value};

use crate::copies::{assert_sound, write};

fn step(store: &Store, label: &str, work: impl FnOnce(&mut Transaction) -> Result<()>) {
    write(store, |tx| {
        tx.record_undo("edits", label);
        work(tx)
    });
}

fn with_note(store: &Store) -> Ref {
    write(store, |tx| {
        tx.soup("notes").and_then(|notes: Soup| tx.add(notes, &value!({"title": "", "items": []})))
    })
}

fn json(store: &Store, note: Ref) -> String {
    store.read().unwrap().entry(note).unwrap().to_json().unwrap()
}

fn labels(store: &Store) -> [Vec<String>; 2] {
    let view = store.read().unwrap();
    [view.undo_labels("edits").unwrap(), view.redo_labels("edits").unwrap()]
}

#[test]
fn undo_and_redo_work_after_a_restart_and_a_compaction_and_a_step_is_one_commit() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.soup");
    let store = Store::create(&path).unwrap();
    let note = with_note(&store);
    let before = store.read().unwrap().commit_number();
    step(&store, "Name", |tx| tx.set(note, "title", "Leeks"));
    let mut tx = store.write().unwrap();
    tx.record_undo("edits", "Remove");
    tx.remove(note).and_then(|_| tx.commit_deferred()).unwrap();
    assert_eq!(store.read().unwrap().commit_number(), before + 2);
    store.close().unwrap();
    smolsoup::compact(&path).unwrap();

    let store = Store::open(&path).unwrap();
    assert_eq!(store.undo("edits").unwrap().as_deref(), Some("Remove"));
    assert_eq!(
        (json(&store, note), labels(&store)),
        (
            r#"{"title":"Leeks","items":[]}"#.into(),
            [["Name"], ["Remove"]].map(|own| own.map(String::from).into())
        )
    );
    assert_eq!(store.redo("edits").unwrap().as_deref(), Some("Remove"));
    assert_eq!((store.redo("edits").unwrap(), store.undo("other").unwrap()), (None, None));
    assert!(!store.read().unwrap().contains(note).unwrap());
}

#[test]
fn a_later_change_elsewhere_in_the_entry_or_a_later_push_stays_through_an_undo() {
    let store = Store::temporary().unwrap();
    let note = with_note(&store);
    step(&store, "Push", |tx| tx.push(note, "items", "salt"));
    write(&store, |tx| {
        tx.push(note, "items", "butter").and_then(|()| tx.set(note, "title", "Soup"))
    });
    store.undo("edits").unwrap();
    assert_eq!(json(&store, note), r#"{"title":"Soup","items":["butter"]}"#);
    store.redo("edits").unwrap();
    assert_eq!(json(&store, note), r#"{"title":"Soup","items":["salt","butter"]}"#);
}

#[test]
fn a_later_change_in_the_same_place_refuses_the_undo_until_its_step_is_discarded() {
    let store = Store::temporary().unwrap();
    let note = with_note(&store);
    step(&store, "Push", |tx| tx.push(note, "items", 1));
    step(&store, "Name", |tx| tx.set(note, "title", "a").and_then(|()| tx.set_root("seen", &true)));
    write(&store, |tx| tx.set(note, "title", "b"));
    let mut tx = store.write().unwrap();
    assert_eq!(
        tx.undo("edits").unwrap_err().to_string(),
        "this cannot be reverted: notes/1 has changed since, at title"
    );
    assert_eq!((tx.root("seen").unwrap().as_bool(), tx.conflicts().unwrap()), (Some(true), vec![]));
    assert_eq!(
        [tx.discard_undo("edits"), tx.undo("edits")].map(|own| own.unwrap().unwrap()),
        ["Name", "Push"]
    );
}

#[test]
fn joined_steps_are_undone_as_one_and_take_the_room_of_one() {
    let store = Store::temporary().unwrap();
    let note = with_note(&store);
    let archive_bytes = || {
        let mut archive = Vec::new();
        store.write_archive(&mut archive).map(|()| archive.len()).unwrap()
    };
    let type_letters = |count, label| {
        for len in 1..=count {
            write(&store, |tx| {
                tx.join_undo("edits", label);
                tx.set(note, "title", &"x".repeat(len))
            });
        }
    };
    type_letters(300, "Typing");
    assert!(archive_bytes() < 2000);
    type_letters(2, "Other");
    assert_eq!(labels(&store)[0], ["Other", "Typing"]);
    (0..2).for_each(|_| _ = store.undo("edits").unwrap());
    assert_eq!(json(&store, note), r#"{"title":"","items":[]}"#);
}

#[test]
fn a_change_between_two_joined_steps_is_not_undone_with_them() {
    let store = Store::temporary().unwrap();
    let note = with_note(&store);
    for item in ["own 1", "other", "own 2"] {
        write(&store, |tx| {
            if item != "other" {
                tx.join_undo("edits", "Typing");
            }
            tx.push(note, "items", item)
        });
    }
    store.undo("edits").unwrap();
    assert_eq!(
        (json(&store, note), labels(&store)[0].len()),
        (r#"{"title":"","items":["other"]}"#.into(), 0)
    );
}

#[test]
fn a_history_keeps_to_its_limit_and_lets_go_of_what_its_oldest_steps_held() {
    let store = Store::temporary().unwrap();
    let loose_count = || write(&store, |tx| tx.collect().map(|_| tx.loose_count()));
    write(&store, |tx| tx.set_undo_limit("edits", 3));
    for number in 0..6 {
        step(&store, &number.to_string(), |tx| {
            tx.add_blob(&vec![0; 1 << 20][..]).and_then(|blob| tx.set_root("photo", &blob))
        });
    }
    step(&store, "nothing", |_| Ok(()));
    assert_eq!((labels(&store)[0].concat(), loose_count()), ("543".into(), 4));
    store.undo("edits").unwrap();
    step(&store, "6", |tx| tx.set_root("other", &1));
    assert_eq!(
        (labels(&store).map(|own| own.concat()), loose_count()),
        (["643", ""].map(String::from), 3)
    );
    write(&store, |tx| tx.clear_undo("edits"));
    assert_eq!((store.undo("edits").unwrap(), loose_count()), (None, 1));
    assert_sound(&store);
}

#[test]
fn a_dropped_soup_of_many_pieces_comes_back_under_its_handle() {
    let store = Store::temporary().unwrap();
    let notes: Soup = write(&store, |tx| {
        let notes = tx.soup("notes")?;
        (0..30_000)
            .try_for_each(|n| {
                tx.add(notes, &value!({"n": n, "text": "some text to take room"})).map(drop)
            })
            .map(|()| notes)
    });
    step(&store, "Drop", |tx| tx.drop_soup(notes));
    store.undo("edits").unwrap();
    assert_eq!(
        store.read().unwrap().entry(notes.reference(30_000)).unwrap().get("n").as_u64(),
        Some(29_999)
    );
    assert_eq!(write(&store, |tx| tx.add(notes, &value!({}))).id(), 30_001);
}

#[test]
fn the_drop_of_a_soup_cannot_be_undone_while_another_has_its_name() {
    let store = Store::temporary().unwrap();
    let notes: Soup = write(&store, |tx| tx.soup("notes"));
    step(&store, "Drop", |tx| tx.drop_soup(notes));
    let other: Soup = write(&store, |tx| tx.soup("notes"));
    assert!(matches!(store.undo("edits"), Err(Error::CannotRevert { .. })));
    write(&store, |tx| tx.rename_soup(other, "other"));
    assert_eq!(store.undo("edits").unwrap().as_deref(), Some("Drop"));
}

#[test]
fn a_step_outlasts_a_new_optional_field_and_is_refused_after_a_migrations_step() {
    #[derive(Serialize, Deserialize, Object)]
    struct First {
        n: u32,
    }
    #[derive(Serialize, Deserialize, Object)]
    struct Second {
        n: u32,
        more: Option<u32>,
    }
    let store = Store::temporary().unwrap();
    let soup = store.declare::<First>("a").unwrap();
    let entry = write(&store, |tx| tx.add(soup, &First { n: 1 }));
    (2..4).for_each(|n| step(&store, "Set", |tx| tx.set(entry, "n", &n)));
    store.declare::<Second>("a").unwrap();
    store.undo("edits").unwrap();
    store.declare_with::<Second>("a", &Steps::new().step(1, |_, _| Ok(()))).unwrap();
    assert!(matches!(store.undo("edits"), Err(Error::CannotRevert { .. })));
    assert_eq!(store.read().unwrap().entry(entry).unwrap().get("n").as_u64(), Some(2));
}
