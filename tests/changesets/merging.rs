//! What two changes to one value come to.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smolsoup::{Error, Object, Resolution, Soup, Store, Transaction, Winner, value};

use crate::copies::{Copies, change, write};

/// The result, and the path, kept value and lost value of each conflict, all as JSON.
#[track_caller]
fn merged(base: &str, here: &str, there: &str) -> (String, Vec<String>) {
    let set = |json: &str| {
        let value: serde_json::Value = serde_json::from_str(json).unwrap();
        move |tx: &mut Transaction| tx.set_root("x", &value)
    };
    let copies = Copies::of(set(base));
    let conflicts = copies.merge(set(here), set(there));
    let json = |value| serde_json::to_string(value).unwrap();
    let conflicts =
        conflicts.iter().map(|own| format!("{} {} {}", own.path, json(&own.kept), json(&own.lost)));
    (copies.here.read().unwrap().root("x").unwrap().to_json().unwrap(), conflicts.collect())
}

#[test]
fn values_with_no_description_merge_by_key_and_by_element() {
    for [base, here, there, result] in [
        [r#"{"a":1,"b":1}"#, r#"{"a":2,"b":1}"#, r#"{"a":1,"b":2}"#, r#"{"a":2,"b":2}"#],
        [
            r#"{"a":1,"b":1}"#,
            r#"{"b":1,"c":1}"#,
            r#"{"a":1,"b":1,"d":1}"#,
            r#"{"b":1,"c":1,"d":1}"#,
        ],
        [r#"{"a":1}"#, r#"{"a":2}"#, r#"{"a":2}"#, r#"{"a":2}"#],
        ["[1,2]", "[1,2,3,4]", "[1,2,5,6]", "[1,2,3,4,5,6]"],
        ["[1,2]", "[0,1,2]", "[1,9,2]", "[0,1,9,2]"],
        ["[]", "[5]", "[5]", "[5,5]"],
        ["[1,2,3]", "[1,3]", "[1,2,7,3]", "[1,7,3]"],
        ["[1,2,3]", "[2,3]", "[2,3]", "[2,3]"],
        ["[1,2,3]", "[3,1,2]", "[1,2,3,4]", "[3,1,2,4]"],
        ["[1,2,3]", "[3,1,2]", "[3,1,2]", "[3,1,2]"],
        ["[1,2,3]", "[3,1,2]", "[1,2]", "[1,2]"],
        ["[0,0,1]", "[0,1,1]", "[0,0,2]", "[0,1,2]"],
        [r#"["a"]"#, r#"["b","c"]"#, r#"["b","c"]"#, r#"["b","c"]"#],
        [
            r#"[{"a":1,"b":1}]"#,
            r#"[{"a":0,"b":0},{"a":1,"b":1}]"#,
            r#"[{"a":1,"b":2}]"#,
            r#"[{"a":0,"b":0},{"a":1,"b":2}]"#,
        ],
        [
            r#"[{"a":1,"b":1}]"#,
            r#"[{"a":2,"b":1},5]"#,
            r#"[{"a":1,"b":2}]"#,
            r#"[{"a":2,"b":2},5]"#,
        ],
    ] {
        assert_eq!(merged(base, here, there), (result.into(), vec![]), "{base} {here} {there}");
    }
}

#[test]
fn where_both_have_changed_one_place_the_store_wins_and_the_other_value_is_kept() {
    for [base, here, there, conflict] in [
        [r#"{"a":1}"#, r#"{"a":2}"#, r#"{"a":3}"#, "a 2 3"],
        [r#"{"a":1,"b":1}"#, r#"{"b":1}"#, r#"{"a":3,"b":1}"#, "a null 3"],
        [r#"{"a":1,"b":1}"#, r#"{"a":2,"b":1}"#, r#"{"b":1}"#, "a 2 null"],
        [r#"{"a":{"b":1}}"#, r#"{"a":null}"#, r#"{"a":{"b":2}}"#, "a.b null 2"],
        [r#"{"Circle":1}"#, r#"{"Circle":2}"#, r#"{"Square":1}"#, r#" {"Circle":2} {"Square":1}"#],
        [r#"["a","b"]"#, r#"["x","b"]"#, r#"["y","b"]"#, r#"[0] "x" "y""#],
        [r#"[{"a":1,"b":1}]"#, "[]", r#"[{"a":1,"b":2}]"#, r#"[0] null {"a":1,"b":2}"#],
        ["[0.5,0.5]", "[0.1,0.2]", "[0.3,0.5]", " [0.1,0.2] [0.3,0.5]"],
        ["null", "[1,2]", "[3,4]", " [1,2] [3,4]"],
    ] {
        assert_eq!(
            merged(base, here, there),
            (here.into(), vec![conflict.into()]),
            "{base} {here} {there}"
        );
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Object)]
struct Page {
    #[soup(merge = counter)]
    views: u8,
    #[soup(merge = counter)]
    weight: f64,
    #[soup(merge = counter)]
    votes: BTreeMap<String, i32>,
    #[soup(merge = text)]
    text: String,
    tags: BTreeSet<String>,
    rows: Vec<Row>,
    shape: Option<Shape>,
    bytes: Vec<u8>,
    wait: std::time::Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Object)]
struct Row {
    #[soup(key)]
    id: u32,
    a: u32,
    b: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Object)]
#[serde(tag = "type")]
enum Shape {
    Circle { size: u32, colour: u32 },
    Square { size: u32, colour: u32 },
}

fn first<T: Object>(tx: &Transaction) -> smolsoup::Ref<T> {
    tx.find_soup("entries").unwrap().reference(1)
}

/// The result, and the paths of the conflicts.
#[track_caller]
fn merged_struct<T>(
    base: T,
    here: impl FnOnce(&mut T),
    there: impl FnOnce(&mut T),
) -> (T, Vec<String>)
where
    T: Object + Serialize + DeserializeOwned + Debug,
{
    let copies =
        Copies::of(|tx| tx.declare::<T>("entries").and_then(|soup| tx.add(soup, &base)).map(drop));
    copies.there.declare::<T>("entries").unwrap();
    let conflicts = copies.merge(|tx| tx.update(first(tx), here), |tx| tx.update(first(tx), there));
    let tx = copies.here.write().unwrap();
    (
        tx.load(first(&tx)).unwrap().unwrap(),
        conflicts.iter().map(|own| own.path.to_string()).collect(),
    )
}

#[test]
fn counters_add_up_unless_the_sum_does_not_fit() {
    let count = |page: &mut Page| {
        page.views += 100;
        page.weight += 0.5;
        *page.votes.entry("up".into()).or_default() -= 1;
    };
    let summed =
        Page { views: 210, weight: 1.0, votes: [("up".into(), -2)].into(), ..Page::default() };
    assert_eq!(
        merged_struct(Page { views: 10, ..Page::default() }, count, count),
        (summed, vec![])
    );
    let (page, conflicts) = merged_struct(Page { views: 60, ..Page::default() }, count, count);
    assert_eq!((page.views, page.weight, conflicts), (160, 1.0, vec!["views".into()]));
}

#[test]
fn text_merges_by_words_and_a_conflict_keeps_the_other_changes_on_both_sides() {
    let text = |base: &str, here: &str, there: &str| {
        let base = Page { text: base.into(), ..Page::default() };
        let (page, conflicts) =
            merged_struct(base, |page| page.text = here.into(), |page| page.text = there.into());
        (page.text, conflicts.len())
    };
    assert_eq!(text("één twee drie", "één 2 drie", "één twee 三"), ("één 2 三".into(), 0));
    assert_eq!(
        text("List:\n", "List:\nleeks\n", "List:\nsalt\n"),
        ("List:\nleeks\nsalt\n".into(), 0)
    );
    assert_eq!(text("a b c d", "a X c d", "a Y c Z"), ("a X c Z".into(), 1));
}

#[test]
fn sets_and_keyed_elements_merge_by_what_they_are_and_not_by_place() {
    let row = |id, a, b| Row { id, a, b };
    let base = Page {
        tags: ["x".into(), "y".into()].into(),
        rows: vec![row(1, 0, 0), row(2, 0, 0)],
        ..Page::default()
    };
    let (page, conflicts) = merged_struct(
        base,
        |page| {
            (page.tags, page.rows) = (
                ["a", "y"].map(String::from).into(),
                vec![row(2, 5, 0), row(1, 0, 0), row(3, 1, 1)],
            )
        },
        |page| {
            (page.tags, page.rows) = (
                ["a", "b", "x", "y"].map(String::from).into(),
                vec![row(1, 0, 0), row(2, 0, 7), row(3, 1, 1)],
            )
        },
    );
    assert_eq!((page.tags, conflicts), (["a", "b", "y"].map(String::from).into(), vec![]));
    assert_eq!(page.rows, [row(2, 5, 7), row(1, 0, 0), row(3, 1, 1)]);
}

#[test]
fn variants_bytes_and_durations_are_never_made_of_parts_from_both_sides() {
    let base = Page {
        shape: Some(Shape::Circle { size: 1, colour: 1 }),
        bytes: vec![1, 2],
        ..Page::default()
    };
    let here = Page {
        shape: Some(Shape::Square { size: 1, colour: 1 }),
        bytes: vec![1, 2, 3],
        wait: std::time::Duration::from_secs(1),
        ..base.clone()
    };
    let there = Page {
        shape: Some(Shape::Circle { size: 9, colour: 1 }),
        bytes: vec![0, 1, 2],
        wait: std::time::Duration::from_nanos(1),
        ..base.clone()
    };
    let expected = (here.clone(), ["shape", "bytes", "wait"].map(String::from).into());
    assert_eq!(merged_struct(base.clone(), |page| *page = here, |page| *page = there), expected);

    let circle =
        |size, colour| move |page: &mut Page| page.shape = Some(Shape::Circle { size, colour });
    assert_eq!(
        merged_struct(base, circle(2, 1), circle(1, 3)).0.shape,
        Some(Shape::Circle { size: 2, colour: 3 })
    );
}

#[test]
fn a_merge_rule_on_a_field_of_another_type_is_refused() {
    #[derive(Serialize, Deserialize, Object)]
    struct Counted {
        #[soup(merge = counter)]
        name: String,
    }
    #[derive(Serialize, Deserialize, Object)]
    struct Worded {
        #[soup(merge = text)]
        at: jiff::Timestamp,
    }
    let store = Store::temporary().unwrap();
    assert!(
        store
            .declare::<Counted>("a")
            .unwrap_err()
            .to_string()
            .contains("`name` is to merge as a counter")
    );
    assert!(
        store.declare::<Worded>("b").unwrap_err().to_string().contains("`at` is to merge as text")
    );
}

#[test]
fn a_lost_value_is_put_back_only_while_its_place_is_as_the_conflict_left_it() {
    let copies = Copies::of(|tx| {
        tx.soup("a")
            .and_then(|soup: Soup| tx.add(soup, &value!({"n": 1, "list": [{"a": 1, "b": 1}, 2]})))
            .map(drop)
    });
    let entry: smolsoup::Ref = "a/1".parse().unwrap();
    let conflicts = copies.merge(
        |tx| tx.set(entry, "n", &2).and_then(|()| tx.remove_at(entry, "list[0]").map(drop)),
        |tx| tx.set(entry, "n", &3).and_then(|()| tx.set(entry, "list[0].b", &2)),
    );
    let mut tx = copies.here.write().unwrap();
    tx.set(entry, "n", &4).unwrap();
    assert!(matches!(
        tx.resolve_conflict(&conflicts[0], Resolution::Lost),
        Err(Error::CannotResolve { .. })
    ));
    tx.resolve_conflict(&conflicts[0], Resolution::Value(5.into())).unwrap();
    tx.resolve_conflict(&conflicts[1], Resolution::Lost).unwrap();
    assert_eq!(tx.entry(entry).unwrap().to_json().unwrap(), r#"{"n":5,"list":[{"a":1,"b":2},2]}"#);
    assert!(
        tx.conflicts().unwrap().is_empty()
            && tx.resolve_conflict(&conflicts[1], Resolution::Lost).is_err()
    );
}

#[test]
fn the_closure_chooses_the_winner_and_the_other_side_is_kept() {
    let copies = Copies::of(|tx| tx.set_root("scores", &value!({"a": 1, "b": 1})));
    write(&copies.here, |tx| tx.set_root("scores", &value!({"a": 5, "b": 5})));
    let changeset = change(&copies.there, |tx| tx.set_root("scores", &value!({"a": 9, "b": 2})));
    let higher = |own: &smolsoup::Conflict| {
        let [kept, lost] = [&own.kept, &own.lost].map(|side| side.as_ref().unwrap().as_i64());
        if lost > kept { Winner::Incoming } else { Winner::Existing }
    };
    let conflicts = write(&copies.here, |tx| tx.apply_with(changeset.as_bytes(), higher));
    assert_eq!(
        copies.here.read().unwrap().root("scores").unwrap().to_json().unwrap(),
        r#"{"a":9,"b":5}"#
    );
    assert_eq!(
        Vec::from_iter(conflicts.into_iter().map(|own| own.lost)),
        [Some(5.into()), Some(2.into())]
    );
}
