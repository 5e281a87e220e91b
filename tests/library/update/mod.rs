//! `update` stores what the closure left, keeps what the type does not know, and never guesses.

mod older_programs;
mod serde_attributes;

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
struct Old {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    ratio: f32,
    inner: Option<Item>,
    map: HashMap<String, Item>,
}

/// The typed JSON of an entry after an update, with `'` for `"` both ways, or why it was refused.
fn attempted<T>(json: &str, change: impl FnOnce(&mut T)) -> Result<String, String>
where
    T: Serialize + DeserializeOwned,
{
    let store = Store::temporary().unwrap();
    let mut tx = store.write().unwrap();
    let soup = tx.soup("s").unwrap();
    let entry = tx.add_json(soup, json.replace('\'', "\""), Dialect::Typed).unwrap();
    let before = tx.entry(entry).unwrap().to_json().unwrap();
    let result = tx.update(entry, change);
    tx.commit().unwrap();
    assert_sound(&store);
    let stored = store.read().unwrap().entry(entry).unwrap().to_json().unwrap();
    match result {
        Ok(()) => Ok(stored.replace('"', "'")),
        Err(error) => {
            assert!(matches!(error, Error::CannotChange { .. }), "{error}");
            assert_eq!(stored, before);
            Err(error.to_string())
        }
    }
}

#[track_caller]
fn updated<T: Serialize + DeserializeOwned>(json: &str, change: impl FnOnce(&mut T)) -> String {
    attempted(json, change).unwrap()
}

#[track_caller]
fn refused<T: Serialize + DeserializeOwned>(json: &str, change: impl FnOnce(&mut T)) -> String {
    attempted(json, change).unwrap_err()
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
    let json = "{'note':'gone','ratio':0,'inner':{'name':'a','n':1,'x':2},'map':{'k':{'name':'b','n':2}},'new':1}";
    let cleared = updated(json, |old: &mut Old| *old = Old::default());
    assert_eq!(cleared, "{'ratio':0,'inner':null,'map':{},'new':1}");
}

/// Items as JSON, each with the unknown field `x` unless that is empty.
fn list(elements: &[(&str, i32, &str)]) -> String {
    let json = |&(name, n, extra): &(&str, i32, &str)| match extra {
        "" => format!("{{'name':'{name}','n':{n}}}"),
        _ => format!("{{'name':'{name}','n':{n},'x':'{extra}'}}"),
    };
    format!("[{}]", elements.iter().map(json).collect::<Vec<_>>().join(","))
}

#[test]
fn an_unchanged_element_takes_its_unknown_fields_along() {
    let a = ("a", 1, "A");
    let b = ("b", 2, "B");
    let c = ("c", 3, "C");
    let plain = ("p", 4, "");
    let check = |change: fn(&mut Vec<Item>), expected: &[(&str, i32, &str)]| {
        assert_eq!(updated(&list(&[a, b, c, plain]), change), list(expected));
    };
    check(|list| _ = list.remove(0), &[b, c, plain]);
    check(|list| list.reverse(), &[plain, c, b, a]);
    check(|list| list.insert(1, item("d", 4)), &[a, ("d", 4, ""), b, c, plain]);
    check(|list| list[3].n = 9, &[a, b, c, ("p", 9, "")]);
    check(|list| list.clear(), &[]);
}

#[test]
fn a_change_that_may_be_to_an_element_with_unknown_fields_is_refused() {
    let json = list(&[("a", 1, "A"), ("b", 2, "B")]);
    let changes: [fn(&mut Vec<Item>); 5] = [
        |list| list[1] = item("z", 9),
        |list| list[0].n += 1,
        |list| (_, _) = (list.pop(), list.push(item("bob", 0))),
        |list| (_, _) = (list.remove(0), list.push(item("d", 4))),
        |list| list.push(list[0].clone()),
    ];
    for change in changes {
        let message = refused(&json, change);
        assert!(message.contains("by path") && message.contains("flatten"), "{message}");
    }
    assert!(refused(&json, changes[0]).starts_with("s/1, at [1]: "));
}

#[test]
fn elements_that_look_the_same_stay_where_they_are_or_all_go() {
    let first = ("a", 1, "A");
    let second = ("a", 1, "B");
    let json = list(&[first, second]);
    assert!(refused(&json, |list: &mut Vec<Item>| _ = list.remove(0)).contains("cannot be told"));
    assert!(
        refused(&json, |list: &mut Vec<Item>| list.insert(0, item("z", 0)))
            .contains("cannot be told")
    );
    assert_eq!(
        updated(&json, |list: &mut Vec<Item>| list.push(item("z", 0))),
        list(&[first, second, ("z", 0, "")])
    );
    assert_eq!(updated(&json, Vec::<Item>::clear), "[]");
    assert_eq!(
        updated(&list(&[first, first]), |list: &mut Vec<Item>| _ = list.pop()),
        list(&[first])
    );
}

#[test]
fn unknown_fields_follow_an_element_to_another_array() {
    #[derive(Serialize, Deserialize)]
    struct Board {
        todo: Vec<Item>,
        doing: Option<Item>,
        done: BTreeMap<String, Vec<Item>>,
    }
    let a = "{'name':'a','n':1,'x':{'$ref':'s/1'}}";
    let b = "{'name':'b','n':2,'x':'B'}";
    let board = |todo: &str, doing: &str, done: &str| {
        format!("{{'todo':[{todo}],'doing':{doing},'done':{{{done}}}}}")
    };
    let json = board(a, b, "");
    let finish = |board: &mut Board| _ = board.done.insert("may".into(), board.todo.split_off(0));
    assert_eq!(updated(&json, finish), board("", b, &format!("'may':[{a}]")));
    let put_back = |board: &mut Board| board.todo.extend(board.doing.take());
    refused(&json, put_back);

    refused(&json, |board: &mut Board| {
        std::mem::swap(&mut board.todo[0], board.doing.as_mut().unwrap())
    });
    refused(&json, |board: &mut Board| {
        board.todo[0].n = 7;
        finish(board);
    });
}

#[test]
fn unknown_fields_never_go_to_another_key() {
    let json = "{'a':{'name':'a','n':1,'x':1}}";
    let rename = |n| {
        move |map: &mut HashMap<String, Item>| {
            let moved = map.remove("a").unwrap();
            map.insert("b".into(), Item { n, ..moved });
        }
    };
    refused(json, rename(1));
    refused(json, rename(2));
}

#[test]
fn a_set_that_is_stored_in_another_order_loses_the_right_element() {
    assert_eq!(updated("[3,1,2,2]", |set: &mut BTreeSet<i32>| _ = set.remove(&1)), "[2,3]");
    assert_eq!(updated("[3,1,2]", |set: &mut BTreeSet<i32>| _ = set.remove(&1)), "[2,3]");
    let json = "[{'name':'b','n':2,'x':'B'},{'name':'a','n':1,'x':'A'}]";
    assert_eq!(
        updated(json, |set: &mut BTreeSet<Item>| _ = set.pop_first()),
        "[{'name':'b','n':2,'x':'B'}]"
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
    let before = used_bytes();
    let mut tx = store.write().unwrap();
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
        let replaced = tx.add(soup, &after)?;
        prop_assert_eq!(tx.load(entry)?, tx.load(replaced)?);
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

#[test]
fn a_type_that_keeps_the_order_of_keys_gets_its_new_order() {
    for len in [3, 1000] {
        let keys: Vec<_> = (0..len).map(|n| format!("'{n:04}':{n}")).collect();
        let json = format!("{{{}}}", keys.join(","));
        let ordered = updated(&json, |value: &mut OwnedValue| {
            let OwnedValue::Dict(fields) = value else { unreachable!() };
            fields.insert(0, ("!".into(), 1.into()));
        });
        assert_eq!(ordered, format!("{{'!':1,{}}}", keys.join(",")));
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Stock {
    count: u32,
}

#[test]
fn a_value_under_a_key_may_come_to_equal_its_neighbour_but_not_swap_with_it() {
    type Shelf = BTreeMap<String, Stock>;
    let json = "{'rice':{'count':2,'bin':'B'},'tea':{'count':1,'bin':'A'}}";
    let more = updated(json, |all: &mut Shelf| all.values_mut().for_each(|one| one.count += 1));
    assert_eq!(more, "{'rice':{'count':3,'bin':'B'},'tea':{'count':2,'bin':'A'}}");
    refused(json, |all: &mut Shelf| all.values_mut().for_each(|one| one.count = 3 - one.count));
}

#[test]
fn unknown_data_never_goes_to_another_variant() {
    macro_rules! check {
        ($json:literal, $changed:literal, $($tagging:tt)*) => {{
            #[derive(Serialize, Deserialize)]
            #[serde($($tagging)*)]
            enum Payment {
                Card { n: u32 },
                Bank { iban: u32 },
            }
            refused($json, |payment: &mut Payment| *payment = Payment::Bank { iban: 1 });
            assert_eq!(updated($json, |payment| *payment = Payment::Card { n: 2 }), $changed);
        }};
    }
    check!("{'Card':{'n':1,'x':9}}", "{'Card':{'n':2,'x':9}}",);
    check!("{'t':'Card','n':1,'x':9}", "{'t':'Card','n':2,'x':9}", tag = "t");
    check!("{'n':1,'x':9}", "{'n':2,'x':9}", untagged);

    #[derive(Serialize, Deserialize)]
    enum External {
        A(Stock),
        B(Stock),
    }
    #[derive(Serialize, Deserialize)]
    #[serde(tag = "t", content = "c")]
    enum Adjacent {
        A { n: u32 },
        B { n: u32 },
    }
    #[derive(Serialize, Deserialize)]
    #[serde(tag = "t")]
    enum Internal {
        A { n: u32 },
        B { n: u32 },
    }
    refused("{'t':'A','n':1,'x':9}", |value| *value = Internal::B { n: 1 });
    assert_eq!(
        updated("{'t':'A','n':1}", |value| *value = Internal::B { n: 1 }),
        "{'t':'B','n':1}"
    );
    refused("{'A':{'count':1,'x':9}}", |value| *value = External::B(Stock { count: 1 }));
    refused("{'t':'A','c':{'n':1,'x':9}}", |value| *value = Adjacent::B { n: 1 });
}
