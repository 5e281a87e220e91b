//! The helper that checks every upgrade path of a program.

use smolsoup::{Object, OwnedValue, Ref, Releases, Result, Steps, Store, Transaction};

use super::{assert_refused, object};

fn three() -> u32 {
    3
}

fn five() -> u32 {
    5
}

fn chance() -> u64 {
    fastrand::u64(..)
}

object! {
    struct First { time: u32, next: Option<Ref<First>> }
    struct Second {
        time: u32,
        next: Option<Ref<Second>>,
        #[serde(default = "three")]
        wait: u32,
        #[serde(default = "chance")]
        token: u64,
    }
    struct OtherDefault {
        time: u32,
        next: Option<Ref<OtherDefault>>,
        #[serde(default = "five")]
        wait: u32,
        #[serde(default = "chance")]
        token: u64,
    }
}

fn scaling(factor: i64) -> Steps<'static> {
    Steps::new().step(1, move |item, _| {
        let time = item.get("time").and_then(OwnedValue::as_i64).ok_or("no time")?;
        Ok(_ = item.insert("time", time * factor))
    })
}

fn opening<T: Object>(steps: Steps<'static>) -> impl Fn(&Store) -> Result<()> {
    move |store| store.declare_with::<T>("items", &steps).map(drop)
}

fn samples(tx: &mut Transaction) -> Result<()> {
    let items = tx.soup("items")?;
    let first = tx.add(items, &First { time: 2, next: None })?;
    tx.add(items, &First { time: 3, next: Some(first) }).map(drop)
}

fn two_releases() -> (tempfile::TempDir, Releases) {
    let folder = tempfile::tempdir().unwrap();
    let releases = Releases::in_folder(folder.path().join("releases"));
    assert_refused(releases.check(opening::<First>(Steps::new())), "no release is saved");
    releases.save("1.0", opening::<First>(Steps::new()), samples).unwrap();
    releases.save("2.0", opening::<Second>(scaling(60)), samples).unwrap();
    (folder, releases)
}

#[test]
fn a_sound_history_passes_and_a_saved_release_stays_as_it_is() -> Result<()> {
    let (folder, releases) = two_releases();
    releases.check(opening::<Second>(scaling(60)))?;
    releases.save("2.0", opening::<Second>(scaling(60)), |_| panic!("it has been saved"))?;
    let saved = std::fs::read_dir(folder.path().join("releases/002-2.0"))?;
    assert_eq!(saved.count(), 2);
    assert_refused(
        releases.save("../3", opening::<Second>(scaling(60)), samples),
        "cannot be the name",
    );
    Ok(())
}

#[test]
fn a_step_that_was_edited_or_left_out_and_a_default_that_changed_are_found() {
    let (_folder, releases) = two_releases();
    assert_refused(
        releases.check(opening::<Second>(scaling(1000))),
        "`time` in items/1 is 2000 straight from release 1.0, and 120 by way of release 2.0",
    );
    assert_refused(
        releases.check(opening::<Second>(Steps::new().step(2, |_, _| Ok(())))),
        "from release 1.0: the soup \"items\" cannot be declared with this struct: it has yet to take step 1",
    );
    assert_refused(
        releases.save("3.0", opening::<OtherDefault>(scaling(60)), samples),
        "`wait` in items/1 is 5 straight from release 1.0, and 3 by way of release 2.0",
    );
    releases.clone().ignoring("items", "wait").check(opening::<OtherDefault>(scaling(60))).unwrap();
    releases.check(opening::<OtherDefault>(scaling(60).add_field(2, "wait", 3))).unwrap();
}
