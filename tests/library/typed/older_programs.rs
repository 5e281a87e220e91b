//! A program that is still running when its store gets another schema.

use smolsoup::{Error, Object, Result, Steps, Store};

use super::{assert_refused, loaded, object};
use crate::fixtures::Site;

object! {
    struct First { name: Option<String> }
    struct Longer { name: Option<String>, age: Option<u8> }
    struct Renamed { #[serde(alias = "name")] title: Option<String>, age: Option<u8> }
}

fn first_program(site: &Site) -> Result<Store> {
    let store = site.open();
    let items = store.declare("items")?;
    let mut tx = store.write()?;
    tx.add(items, &First { name: Some("a".into()) })?;
    tx.commit().map(|()| store)
}

#[test]
fn it_goes_on_beside_a_new_field_and_is_stopped_by_a_rename() -> Result<()> {
    let site = Site::new();
    let older = first_program(&site)?;
    let reader = Store::open_read_only(&site.path)?;
    reader.declare::<First>("items")?;
    site.open().declare::<Longer>("items")?;
    assert_eq!(loaded::<First>(&older), loaded::<First>(&reader));

    let earlier = older.read()?;
    site.open().declare::<Renamed>("items")?;
    for refusal in [older.read().err(), older.write().err(), reader.read().err()] {
        assert!(matches!(refusal, Some(Error::Outdated { .. })), "{refusal:?}");
    }
    let first = earlier.soup::<First>("items")?.reference(1);
    assert_eq!(earlier.entry(first)?.get(First::fields().name())?, Some("a"));
    assert!(older.check()?.problems.is_empty());

    older.declare::<Renamed>("items")?;
    assert_refused(
        older.read()?.entry(first)?.get(First::fields().name()),
        r#"it is now named "title""#,
    );
    Ok(())
}

#[test]
fn it_is_stopped_by_a_step_that_leaves_the_struct_as_it_was() -> Result<()> {
    let site = Site::new();
    let older = first_program(&site)?;
    site.open().declare_with::<First>("items", &Steps::new().step(1, |_, _| Ok(())))?;
    assert!(matches!(older.read(), Err(Error::Outdated { .. })));
    Ok(())
}

#[test]
fn a_restored_snapshot_takes_the_steps_again_before_it_is_read() -> Result<()> {
    let site = Site::new();
    first_program(&site)?.create_snapshot("early")?;
    let store = site.open();
    let steps = Steps::new().step(1, |item, _| Ok(_ = item.insert("name", "b")));
    store.declare_with::<First>("items", &steps)?;
    store.restore_snapshot("early")?;
    assert_refused(store.read(), "is no longer as this program has declared it; declare it again");
    store.declare_with::<First>("items", &steps)?;
    assert_eq!(loaded::<First>(&store), [First { name: Some("b".into()) }]);
    Ok(())
}

#[test]
fn a_declaration_that_was_aborted_asks_nothing_of_the_store() -> Result<()> {
    let site = Site::new();
    drop(first_program(&site)?);
    let store = site.open();
    store.write()?.declare::<Renamed>("items")?;
    assert_eq!(loaded::<First>(&store).len(), 1);
    Ok(())
}

#[test]
fn entries_that_have_missed_a_step_are_not_copied_in() -> Result<()> {
    let site = Site::new();
    let store = first_program(&site)?;
    let before = store.read()?;
    let items = store.declare_with::<First>("items", &Steps::new().step(1, |_, _| Ok(())))?;
    let after = store.read()?;
    let mut tx = store.write()?;
    assert_refused(
        tx.copy_from(&before, &[items.reference(1)], items),
        "from another version of their struct",
    );
    tx.copy_from(&after, &[items.reference(1)], items).map(drop)
}

#[test]
fn a_snapshot_from_before_a_step_is_not_loaded_as_the_later_struct() -> Result<()> {
    let site = Site::new();
    first_program(&site)?.create_snapshot("early")?;
    let store = site.open();
    let item =
        store.declare_with::<Longer>("items", &Steps::new().add_field(1, "age", 1))?.reference(1);
    let early = store.read_snapshot("early")?;
    assert_refused(early.load(item), "from before a step");
    assert_refused(early.entry(item)?.get(Longer::fields().name()), "from before a step");
    assert_eq!(early.load(item.cast::<First>())?, Some(First { name: Some("a".into()) }));
    Ok(())
}
