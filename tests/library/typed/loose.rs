//! Loose objects are described by the references that lead to them, and migrate with their soups.

use smolsoup::{Object, OwnedValue, Ref, Result, Schema, Steps, Store};

use super::{assert_refused, object};
use crate::fixtures::assert_sound;

mod first {
    super::object! {
        pub struct File { pub name: String, pub size: u32, pub next: Option<smolsoup::Ref<File>> }
        pub struct Note { pub file: smolsoup::Ref<File> }
    }
}

/// Two soups share a chain of two files.
fn first_store() -> Store {
    let store = Store::temporary().unwrap();
    let mut tx = store.write().unwrap();
    let last = tx.add_loose(&first::File { name: "b".into(), size: 2, next: None }).unwrap();
    let file = tx.add_loose(&first::File { name: "a".into(), size: 1, next: Some(last) }).unwrap();
    for name in ["notes", "drafts"] {
        let soup = tx.declare(name).unwrap();
        tx.add(soup, &first::Note { file }).unwrap();
    }
    tx.commit().unwrap();
    store
}

#[test]
fn a_rename_and_a_default_reach_every_loose_object() -> Result<()> {
    object! {
        struct File {
            #[serde(alias = "name")]
            path: String,
            size: u32,
            #[serde(alias = "next")]
            following: Option<Ref<File>>,
            #[serde(default)]
            is_hidden: bool,
        }
        struct Note { file: Ref<File> }
    }
    let store = first_store();
    let notes = store.declare::<Note>("notes")?;
    store.declare::<Note>("drafts")?;
    let view = store.read()?;
    let file = Note::fields().file();
    let last = file.following().path().eq("b").and(file.following().is_hidden().eq(false));
    assert_eq!(view.query(notes).matching(file.path().eq("a").and(last)).count()?, 1);
    assert_refused(view.query(notes).eq("file.name", "a").count(), r#"it is now named "path""#);
    Ok(())
}

#[test]
fn a_step_changes_each_loose_object_once_and_is_asked_for_if_it_is_missing() -> Result<()> {
    object! {
        struct File { name: String, bits: u32, next: Option<Ref<File>> }
        struct Note { attached: Vec<Ref<File>> }
        struct Same { file: Ref<File> }
    }
    let store = first_store();
    assert_refused(store.declare::<Same>("notes"), "in the loose object @2, `size` is gone");

    let listing = Steps::new().step(1, |note, _| {
        let file = note.remove("file").ok_or("no file")?;
        Ok(_ = note.insert("attached", vec![file]))
    });
    let scaling = Steps::new().step(2, |file, _| {
        let size = file.get("size").and_then(OwnedValue::as_i64).ok_or("no size")?;
        Ok(_ = file.insert("size", size * 8))
    });
    let schema = Schema::new()
        .soup::<Note>("notes")
        .soup::<Same>("drafts")
        .steps("notes", listing)
        .loose_steps::<File>(scaling.rename(2, "size", "bits"));
    store.migrate(&schema)?;
    store.migrate(&schema)?;
    let view = store.read()?;
    let bits = view.loose_objects().map(|file| Ok(file?.decode::<File>()?.bits));
    assert_eq!(bits.collect::<Result<Vec<_>>>()?, [16, 8]);
    assert_sound(&store);
    Ok(())
}

#[test]
fn a_change_to_a_struct_that_has_its_own_soup_asks_nothing_of_those_that_refer_to_it() -> Result<()>
{
    object! {
        struct File { title: String }
        struct Note { file: Ref<File> }
    }
    let mut tx = Store::temporary()?.write()?;
    let files = tx.declare("files")?;
    let notes = tx.declare("notes")?;
    let file = tx.add(files, &first::File { name: "a".into(), size: 1, next: None })?;
    tx.add(notes, &first::Note { file })?;
    tx.add_loose(&"unrelated")?;

    let steps =
        Steps::new().rename(1, "name", "title").remove_field(1, "size").remove_field(1, "next");
    let notes = tx.declare::<Note>("notes")?;
    tx.declare_with::<File>("files", &steps)?;
    assert_eq!(tx.query(notes).eq("file.title", "a").count()?, 1);
    Ok(())
}

#[test]
fn an_undo_does_not_bring_back_a_loose_object_that_has_missed_a_rename() -> Result<()> {
    object! {
        struct File { #[serde(alias = "name")] path: String, size: u32, next: Option<Ref<File>> }
        struct Note { file: Ref<File> }
    }
    let store = first_store();
    let mut tx = store.write()?;
    for soup in Vec::from_iter(tx.soups()) {
        tx.clear_soup(soup)?;
    }
    tx.collect()?;
    let removal = tx.commit_with_diff()?;
    store.declare::<Note>("notes")?;
    assert_refused(store.write()?.revert(&removal), "the struct of notes has changed since");
    Ok(())
}
