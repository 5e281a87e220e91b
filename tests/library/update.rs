//! `update` writes only what the closure changed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use proptest::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smolsoup::{Dialect, Error, OwnedValue, Soup, Store};

use crate::fixtures::assert_sound;
use crate::strategies::{seeded, value as any_value};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Item {
    name: String,
    n: i32,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Old {
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    #[serde(alias = "heading")]
    title: String,
    ratio: f32,
    inner: Option<Item>,
    list: Vec<Item>,
    set: BTreeSet<Item>,
    numbers: BTreeSet<i32>,
    map: HashMap<String, Item>,
}

/// The JSON of an entry after an update, with `'` for `"` both ways.
fn updated<T: Serialize + DeserializeOwned>(json: &str, change: impl FnOnce(&mut T)) -> String {
    let store = Store::temporary().unwrap();
    let mut tx = store.write().unwrap();
    let soup = tx.soup("s").unwrap();
    let entry = tx.add_json(soup, json.replace('\'', "\""), Dialect::Typed).unwrap();
    tx.update(entry, change).unwrap();
    tx.commit().unwrap();
    assert_sound(&store);
    store.read().unwrap().entry(entry).unwrap().to_json().unwrap().replace('"', "'")
}

fn item(name: &str, n: i32) -> Item {
    Item { name: name.into(), n }
}

#[test]
fn unknown_fields_and_untouched_values_stay_as_they_were() {
    let json = "{'new':1,'ratio':0.1,'inner':{'name':'a','deep':[1],'n':1},'map':{'k':{'name':'b','n':2,'x':3}}}";
    assert_eq!(updated(json, |_: &mut Old| {}), json);
    let changed = updated(json, |old: &mut Old| {
        old.inner.as_mut().unwrap().n = 7;
        old.map.get_mut("k").unwrap().n = 8;
    });
    assert_eq!(changed, json.replace("'n':1", "'n':7").replace("'n':2", "'n':8"));
}

#[test]
fn a_cleared_field_stays_cleared() {
    let json =
        "{'note':'gone','inner':{'name':'a','n':1,'x':2},'map':{'k':{'name':'b','n':2}},'new':1}";
    let cleared = updated(json, |old: &mut Old| *old = Old::default());
    assert_eq!(cleared, "{'inner':null,'map':{},'new':1}");
}

#[test]
fn a_field_that_was_read_by_its_alias_is_written_once() {
    assert_eq!(
        updated("{'heading':'a','ratio':1}", |old: &mut Old| old.ratio = 2.0),
        "{'heading':'a','ratio':2.0}"
    );
    let renamed = updated("{'heading':'a','new':1}", |old: &mut Old| old.title = "b".into());
    assert!(renamed.starts_with("{'new':1,'title':'b'"), "{renamed}");
}

#[test]
fn unknown_fields_stay_with_their_own_elements() {
    let list = |elements: &[(&str, i32, &str)]| {
        let json = |&(name, n, extra): &(&str, i32, &str)| match extra {
            "" => format!("{{'name':'{name}','n':{n}}}"),
            _ => format!("{{'name':'{name}','n':{n},'x':'{extra}'}}"),
        };
        format!("{{'list':[{}]}}", elements.iter().map(json).collect::<Vec<_>>().join(","))
    };
    let (a, b, c) = (("a", 1, "A"), ("b", 2, "B"), ("c", 3, "C"));
    let check = |change: fn(&mut Vec<Item>), expected: &[(&str, i32, &str)]| {
        assert_eq!(
            updated(&list(&[a, b, c]), |old: &mut Old| change(&mut old.list)),
            list(expected)
        );
    };
    check(|list| _ = list.remove(0), &[b, c]);
    check(|list| list.reverse(), &[c, b, a]);
    check(|list| list.insert(1, item("d", 4)), &[a, ("d", 4, ""), b, c]);
    check(|list| list[1] = item("z", 9), &[a, ("z", 9, "B"), c]);
    check(
        |list| list.iter_mut().for_each(|item| item.n += 1),
        &[("a", 2, "A"), ("b", 3, "B"), ("c", 4, "C")],
    );
    check(|list| (_, list[0].n) = (list.remove(0), 7), &[("b", 7, "B"), c]);
    check(|list| (_, _) = (list.remove(0), list.push(item("d", 4))), &[b, c, ("d", 4, "")]);
}

#[test]
fn a_set_that_is_stored_in_another_order_loses_the_right_element() {
    assert_eq!(
        updated("{'numbers':[3,1,2,2]}", |old: &mut Old| _ = old.numbers.remove(&1)),
        "{'numbers':[2,3]}"
    );
    assert_eq!(
        updated("{'numbers':[3,1,2]}", |old: &mut Old| _ = old.numbers.remove(&1)),
        "{'numbers':[2,3]}"
    );
    let json = "{'set':[{'name':'b','n':2,'x':'B'},{'name':'a','n':1,'x':'A'}]}";
    assert_eq!(
        updated(json, |old: &mut Old| _ = old.set.pop_first()),
        "{'set':[{'name':'b','n':2,'x':'B'}]}"
    );
}

#[test]
fn a_map_with_integer_keys_keeps_unknown_fields() {
    let change = |map: &mut BTreeMap<u8, Item>| {
        map.remove(&1);
        map.get_mut(&2).unwrap().n = 7;
        map.insert(3, item("c", 3));
    };
    let pairs = "{'$pairs':[[2,{'name':'b','n':2,'x':1}],[1,{'name':'a','n':1}]]}";
    assert_eq!(
        updated(pairs, change),
        "{'$pairs':[[2,{'name':'b','n':7,'x':1}],[3,{'name':'c','n':3}]]}"
    );
    let from_json = "{'2':{'name':'b','n':2,'x':1},'1':{'name':'a','n':1}}";
    assert_eq!(updated(from_json, change), "{'2':{'name':'b','n':7,'x':1},'3':{'name':'c','n':3}}");
}

#[test]
fn a_small_change_to_a_large_value_writes_little() {
    let store = Store::temporary().unwrap();
    let mut tx = store.write().unwrap();
    let soup = tx.soup("s").unwrap();
    let entry = tx
        .add(soup, &(0..50_000).map(|n| item(&format!("item {n}"), n)).collect::<Vec<_>>())
        .unwrap();
    tx.update(entry, |items| (items[0].n, items[49_999].n) = (-1, -1)).unwrap();
    tx.commit_and_compact().unwrap();

    let used_bytes = || store.read().unwrap().pages()[0].used_bytes;
    let (before, mut tx) = (used_bytes(), store.write().unwrap());
    tx.update(entry, |items| items[30_000].n = -1).unwrap();
    tx.update(entry, |items| items.insert(7, item("new", 0))).unwrap();
    tx.commit().unwrap();
    assert!((1..8 << 10).contains(&(used_bytes() - before)));
}

#[test]
fn a_closure_that_fails_writes_nothing() {
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let number = tx.add_loose(&1).unwrap();
    let result = tx.try_update(number, |n| {
        *n = 2;
        Err::<(), _>(Error::Busy)
    });
    assert!(result.is_err());
    assert_eq!(tx.load(number).unwrap(), Some(1));
}

/// With each map's keys sorted, since an update keeps the stored order.
fn sorted(value: OwnedValue) -> OwnedValue {
    match value {
        OwnedValue::Array(elements) => elements.into_iter().map(sorted).collect(),
        OwnedValue::Dict(fields) => OwnedValue::Dict(
            fields
                .into_iter()
                .map(|(k, v)| (k, sorted(v)))
                .collect::<BTreeMap<_, _>>()
                .into_iter()
                .collect(),
        ),
        OwnedValue::Pairs(mut pairs) => {
            pairs.sort_by_key(|(key, _)| format!("{key:?}"));
            OwnedValue::Pairs(pairs.into_iter().map(|(k, v)| (k, sorted(v))).collect())
        }
        other => other,
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn an_update_gives_what_the_closure_left(
        pool in proptest::collection::vec(any_value(), 1..6),
        (before, after) in any::<(Vec<u8>, Vec<u8>)>(),
    ) {
        let array = |picks: &[u8]| picks.iter().take(9).map(|&pick| pool[usize::from(pick) % pool.len()].clone()).collect();
        let (before, after): (OwnedValue, OwnedValue) = (array(&before), array(&after));
        let mut tx = Store::temporary()?.write()?;
        let soup: Soup = tx.soup("s")?;
        let entry = tx.add(soup, &before)?;
        tx.update(entry, |value| *value = after.clone())?;
        tx.entry(entry)?.validate()?;
        prop_assert_eq!(tx.load(entry)?.map(sorted), Some(sorted(after)));
    }
}

#[test]
fn bytes_can_still_be_borrowed_after_an_update() {
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let bytes = tx.add_loose(&vec![1_u8; 100_000]).unwrap();
    tx.update(bytes, |bytes| bytes.insert(5, 9)).unwrap();
    let borrowed: &[u8] = tx.entry(bytes).unwrap().decode().unwrap();
    assert_eq!((borrowed.len(), &borrowed[4..7]), (100_001, &[1, 9, 1][..]));
}

/// The stored JSON after `change`, or why it was refused.
fn attempted<T>(json: &str, change: impl FnOnce(&mut T)) -> Result<String, String>
where
    T: Serialize + serde::de::DeserializeOwned,
{
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let soup = tx.soup("s").unwrap();
    let entry = tx.add_json(soup, json, smolsoup::Dialect::Plain).unwrap();
    let result = tx.update(entry, change);
    let stored = tx.entry(entry).unwrap().to_json().unwrap();
    assert!(result.is_ok() || stored == json);
    result.map(|()| stored).map_err(|error| error.to_string())
}

#[test]
fn renumbering_keeps_unknown_fields_with_named_elements_and_is_refused_where_it_is_a_guess() {
    #[derive(Serialize, Deserialize)]
    struct Named {
        name: String,
        pos: usize,
    }
    let json = r#"[{"name":"a","pos":0,"note":"A"},{"name":"b","pos":1,"note":"B"}]"#;
    let reversed = attempted(json, |list: &mut Vec<Named>| {
        list.reverse();
        (list[0].pos, list[1].pos) = (0, 1);
    });
    assert_eq!(
        reversed.unwrap(),
        r#"[{"name":"b","pos":0,"note":"B"},{"name":"a","pos":1,"note":"A"}]"#
    );

    #[derive(Serialize, Deserialize)]
    struct Bare {
        pos: usize,
    }
    let shift = |by| move |list: &mut Vec<Bare>| list.iter_mut().for_each(|one| one.pos += by);
    assert!(attempted(json, shift(1)).unwrap_err().contains("which element became which"));
    assert!(attempted(json, shift(5)).unwrap().contains(r#""pos":6,"note":"B""#));
    assert_eq!(
        attempted(r#"[{"pos":0},{"pos":1}]"#, shift(1)).unwrap(),
        r#"[{"pos":1},{"pos":2}]"#
    );
}

#[test]
fn an_alias_hands_on_its_unknown_fields_and_cannot_bring_a_cleared_field_back() {
    #[derive(Serialize, Deserialize)]
    struct Inner {
        q: u8,
    }
    #[derive(Serialize, Deserialize)]
    struct Renamed {
        #[serde(alias = "old", skip_serializing_if = "Option::is_none")]
        new: Option<Inner>,
    }
    #[derive(Serialize, Deserialize)]
    struct Flat {
        #[serde(flatten)]
        renamed: Renamed,
    }

    let json = r#"{"old":{"q":1,"z":2}}"#;
    let changed = attempted(json, |value: &mut Renamed| value.new = Some(Inner { q: 3 }));
    assert_eq!(changed.unwrap(), r#"{"new":{"q":3,"z":2}}"#);
    assert_eq!(attempted(json, |value: &mut Renamed| value.new = None).unwrap(), "{}");
    let hidden = attempted(json, |value: &mut Flat| value.renamed.new = None);
    assert!(hidden.unwrap_err().contains("would come back"));
}
