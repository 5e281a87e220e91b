//! Upgrading straight gives what upgrading through each release gives, or is refused with nothing changed.

use std::cell::Cell;

use smolsoup::{Index, OwnedValue, Result, Steps, value};

use super::{assert_refused, loaded, object, store_of};
use crate::fixtures::{archive_of, assert_sound};

/// A step that multiplies a field, and passes over an entry that lacks it.
fn times<'s>(steps: Steps<'s>, number: u32, field: &'s str, factor: i64) -> Steps<'s> {
    steps.step(number, move |item, _| {
        if let Some(OwnedValue::Int(n)) = item.get_mut(field) {
            *n *= factor;
        }
        Ok(())
    })
}

object! {
    struct Timed { time: u32 }
    struct Aliased { #[serde(alias = "time")] seconds: u32 }
}

#[test]
fn a_step_finds_a_field_under_the_name_that_it_was_written_for() -> Result<()> {
    for name in ["time", "seconds"] {
        let store = store_of(&[Timed { time: 2 }]);
        store.declare_with::<Aliased>("items", &times(Steps::new(), 1, name, 60))?;
        assert_eq!(loaded::<Aliased>(&store), [Aliased { seconds: 120 }], "{name}");
    }
    let store = store_of(&[Timed { time: 2 }]);
    store.declare_with::<Aliased>(
        "items",
        &times(times(Steps::new(), 1, "time", 60), 2, "seconds", 2),
    )?;
    assert_eq!(loaded::<Aliased>(&store), [Aliased { seconds: 240 }]);
    Ok(())
}

#[test]
fn a_step_that_makes_the_rename_itself_loses_nothing() -> Result<()> {
    let moving = Steps::new().step(1, |item, _| {
        let time = item.remove("time").ok_or("no time")?;
        Ok(_ = item.insert("seconds", time))
    });
    let store = store_of(&[Timed { time: 2 }]);
    store.declare_with::<Aliased>("items", &moving)?;
    assert_eq!(loaded::<Aliased>(&store), [Aliased { seconds: 2 }]);
    Ok(())
}

#[test]
fn a_step_that_may_mean_another_field_of_that_name_is_refused() {
    let store = store_of(&[Timed { time: 2 }]);
    let adding = Steps::new().step(1, |item, _| Ok(_ = item.insert("seconds", 0)));
    let removing = adding.step(2, |item, _| Ok(_ = item.remove("seconds")));
    assert_refused(store.declare_with::<Aliased>("items", &removing), "give the rename a place");
}

#[test]
fn a_name_is_used_again_only_once_its_rename_has_a_place() -> Result<()> {
    object! {
        struct Reusing { seconds: u32, #[serde(default)] time: u32 }
    }
    let straight = store_of(&[Timed { time: 2 }]);
    let by_way_of = store_of(&[Timed { time: 2 }]);
    by_way_of.declare::<Aliased>("items")?;
    assert_refused(
        by_way_of.declare::<Reusing>("items"),
        r#"`time` is new, and "seconds" once had that name"#,
    );
    for store in [straight, by_way_of] {
        store.declare_with::<Reusing>("items", &Steps::new().rename(1, "time", "seconds"))?;
        assert_eq!(loaded::<Reusing>(&store), [Reusing { seconds: 2, time: 0 }]);
    }
    Ok(())
}

#[test]
fn a_step_that_depends_on_a_default_with_no_place_is_refused() -> Result<()> {
    fn three() -> u32 {
        3
    }
    object! {
        struct Patient { time: u32, #[serde(default = "three")] wait: u32 }
    }
    let store = store_of(&[Timed { time: 2 }]);
    let before = archive_of(&store);
    assert_refused(
        store.declare_with::<Patient>("items", &times(Steps::new(), 1, "wait", 60)),
        r#"its result at `wait` depends on what came before it: give the default of "wait" a place"#,
    );
    assert_eq!(archive_of(&store), before);

    store.declare_with::<Patient>(
        "items",
        &times(Steps::new().add_field(1, "wait", 3), 1, "wait", 60),
    )?;
    assert_eq!(loaded::<Patient>(&store)[0].wait, 180);
    let store = store_of(&[Timed { time: 2 }]);
    store.declare_with::<Patient>(
        "items",
        &times(Steps::new(), 1, "wait", 60).add_field(2, "wait", 3),
    )?;
    assert_eq!(loaded::<Patient>(&store)[0].wait, 3);
    Ok(())
}

#[test]
fn a_step_that_counts_or_draws_lots_is_not_refused_beside_a_new_default() -> Result<()> {
    object! {
        struct Numbered { time: u32, place: u32, token: u64, #[serde(default)] done: bool }
    }
    let count = Cell::new(0);
    let numbering = Steps::new().step(1, |item, _| {
        count.set(count.get() + 1);
        item.insert("token", fastrand::u64(..));
        Ok(_ = item.insert("place", count.get()))
    });
    let store = store_of(&[Timed { time: 2 }, Timed { time: 3 }]);
    store.declare_with::<Numbered>("items", &numbering)?;
    assert_eq!(Vec::from_iter(loaded::<Numbered>(&store).iter().map(|item| item.place)), [1, 2]);
    Ok(())
}

#[test]
fn a_step_that_depends_on_a_variants_name_needs_its_rename_placed() -> Result<()> {
    object! {
        enum Old { Open, Closed }
        enum New { #[serde(alias = "Open")] Active, Closed }
        struct First { state: Old, time: u32 }
        struct Last { state: New, time: u32 }
    }
    let resetting = || {
        Steps::new().step(1, |item, _| {
            if item.get("state") == Some(&value!("Open")) {
                item.insert("time", 0);
            }
            Ok(())
        })
    };
    let store = store_of(&[First { state: Old::Open, time: 5 }]);
    let mut tx = store.write()?;
    let items = tx.soup::<First>("items")?;
    tx.add_index(items, Index::on("time").unique().only_where("state", "Open"))?;
    tx.commit()?;
    assert_refused(store.declare_with::<Last>("items", &resetting()), "`Steps::rename_variant`");
    let items = store
        .declare_with::<Last>("items", &resetting().rename_variant(2, "state", "Open", "Active"))?;
    assert_eq!(loaded::<Last>(&store), [Last { state: New::Active, time: 0 }]);
    assert_refused(
        store.write()?.add(items, &Last { state: New::Active, time: 0 }),
        "the unique index",
    );
    Ok(())
}

#[test]
fn an_index_that_comes_and_goes_keeps_nobody_out() -> Result<()> {
    object! {
        #[serde(rename = "Timed")]
        struct Indexed { #[soup(index)] time: u32 }
    }
    let store = store_of(&[Timed { time: 2 }]);
    store.declare::<Indexed>("items")?;
    let items = store.declare::<Timed>("items")?;
    assert!(store.read()?.indexes(items)?.is_empty());
    Ok(())
}

#[test]
fn each_step_looks_things_up_in_the_store_as_the_one_before_has_left_it() -> Result<()> {
    object! {
        struct Renamed { seconds: u32 }
    }
    let store = store_of(&[Timed { time: 1 }, Timed { time: 2 }]);
    let mut tx = store.write()?;
    let items = tx.soup::<OwnedValue>("items")?;
    tx.add_index(items, Index::on("time").unique())?;
    let steps =
        times(Steps::new(), 1, "time", 2).rename(2, "time", "seconds").step(3, |item, view| {
            let own = item.get("seconds").and_then(OwnedValue::as_i64).ok_or("no seconds")?;
            Ok(_ = item.insert("seconds", own + view.query(items).sum::<i64>("seconds")?))
        });
    tx.declare_with::<Renamed>("items", &steps)?;
    assert_eq!(tx.index(items, "seconds")?.get(10)?.map(|entry| entry.id()), Some(2));
    tx.commit()?;
    assert_eq!(loaded::<Renamed>(&store), [Renamed { seconds: 8 }, Renamed { seconds: 10 }]);
    assert_sound(&store);
    Ok(())
}

#[test]
fn a_step_with_a_bad_path_or_number_is_refused() {
    let store = store_of(&[Timed { time: 2 }]);
    let refused = |steps: Steps<'_>, expected| {
        assert_refused(store.declare_with::<Timed>("items", &steps), expected)
    };
    refused(Steps::new().remove_field(1, "time[0]"), "it has to end with the name of a field");
    refused(Steps::new().remove_field(0, "x"), "count up by one");
    refused(Steps::new().remove_field(1, "x").remove_field(3, "y"), "count up by one");
    refused(
        Steps::new().step(1, |item, _| Ok(_ = item.insert("x", 1))).rename(1, "x", "time"),
        r#"cannot be renamed, as "time" is there too"#,
    );
}

#[test]
fn a_step_is_audited_after_an_earlier_one_and_for_each_name_that_a_variant_has_had() {
    object! {
        enum Old { Open }
        enum New { #[serde(alias = "Open", alias = "Begun")] Active }
        struct First { state: Old, time: u32 }
        struct Last { state: New, time: u32, #[serde(default)] wait: u32 }
    }
    let store = store_of(&[First { state: Old::Open, time: 5 }]);
    let earlier = || times(Steps::new(), 1, "time", 2);
    for name in ["Open", "Begun"] {
        let resetting = earlier().step(2, |item, _| {
            Ok(_ = (item.get("state") == Some(&value!(name))).then(|| item.insert("time", 0)))
        });
        assert_refused(
            store.declare_with::<Last>("items", &resetting),
            "step 2 failed on items/1: its result at `time`",
        );
    }
    let filling = earlier()
        .step(2, |item, _| Ok(_ = item.get("wait").is_none().then(|| item.insert("wait", 9))));
    assert_refused(store.declare_with::<Last>("items", &filling), "its result at `wait`");
}

#[test]
fn variants_that_merge_do_not_take_a_maps_values_with_them() {
    object! {
        #[derive(Eq, PartialOrd, Ord)]
        enum Old { B, C }
        #[derive(Eq, PartialOrd, Ord)]
        enum New { #[serde(alias = "B")] C }
        struct Counts<K: Ord> { by_kind: std::collections::BTreeMap<K, u8> }
    }
    let store = store_of(&[Counts { by_kind: [(Old::B, 1), (Old::C, 2)].into() }]);
    assert_refused(
        store.declare::<Counts<New>>("items"),
        r#"items/1: a map would have the key "C" twice"#,
    );
}

#[test]
fn a_rename_that_is_placed_late_leaves_a_store_that_began_with_both_names_as_it_is() -> Result<()> {
    object! {
        struct Both {
            #[serde(default, skip_serializing_if = "Option::is_none")]
            seconds: Option<u32>,
            time: u32,
        }
    }
    let entries = [Both { seconds: None, time: 1 }, Both { seconds: Some(2), time: 3 }];
    let store = store_of(&entries);
    store.declare_with::<Both>("items", &Steps::new().rename(1, "time", "seconds"))?;
    assert_eq!(loaded::<Both>(&store), entries);
    Ok(())
}
