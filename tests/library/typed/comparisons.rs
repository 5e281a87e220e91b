//! A typed field has the comparisons of a text path, whatever holds its value.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, LinkedList};
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use smolsoup::{Condition, Object, Store};

#[derive(Serialize, Deserialize, Object)]
struct Address {
    city: String,
}

#[derive(Serialize, Deserialize, Object)]
struct Item {
    set: BTreeSet<String>,
    map: HashMap<String, String>,
    lists: BTreeMap<u8, Vec<String>>,
    boxed: Box<str>,
    shared: Option<Arc<str>>,
    lent: Cow<'static, str>,
    path: PathBuf,
    number: Box<usize>,
    slice: Arc<[String]>,
    linked: LinkedList<String>,
    pair: (u8, String),
    bytes: Vec<u8>,
    address: Address,
    foreign_set: Option<IndexSet<String>>,
    foreign_map: IndexMap<String, Address>,
    foreign_text: semver::Version,
}

fn item(text: &str) -> Item {
    let own = || text.to_string();
    Item {
        set: [own()].into(),
        map: [("k".into(), own())].into(),
        lists: [(1, vec![own()])].into(),
        boxed: text.into(),
        shared: Some(text.into()),
        lent: own().into(),
        path: text.into(),
        number: Box::new(text.len()),
        slice: [own()].into(),
        linked: [own()].into(),
        pair: (0, own()),
        bytes: text.into(),
        address: Address { city: own() },
        foreign_set: Some([own()].into()),
        foreign_map: [("k".into(), Address { city: own() })].into(),
        foreign_text: semver::Version::new(text.len() as u64, 0, 0),
    }
}

/// The four tests of text, each of which the second item alone meets.
macro_rules! text_conditions {
    ($($field:expr),+) => {
        [$($field.prefix("leek"), $field.contains("k so"), $field.words("sou"), $field.whole_words("soup")),+]
    };
}

#[test]
fn text_and_elements_are_compared_in_every_container() {
    let store = Store::temporary().unwrap();
    let items = store.declare::<Item>("items").unwrap();
    let mut tx = store.write().unwrap();
    for text in ["onion", "leek soup"] {
        tx.add(items, &item(text)).unwrap();
    }
    let field = Item::fields();
    let of_text = text_conditions![
        field.set().any(),
        field.map().key("k"),
        field.lists().key(1).any(),
        field.boxed(),
        field.shared(),
        field.lent(),
        field.path(),
        field.slice().at(0),
        field.linked().any(),
        field.pair()._1(),
        field.foreign_set().any(),
        field.foreign_map().key("k").city()
    ];
    let others: [Condition<'_, Item>; _] = [
        field.boxed().eq("leek soup"),
        field.shared().lt("m"),
        field.lent().is_in(["leek soup"]),
        field.path().ne("onion"),
        field.number().gt(5),
        field.number().filter_key(|number| number.as_i64() == Some(9)),
        field.slice().has("leek soup"),
        field.linked().has_none(["onion"]),
        field.bytes().starts_with(*b"le"),
        field.set().contains("soup"),
        field.address().words("soup"),
        field.foreign_set().has("leek soup"),
        field.foreign_set().all_elements(|one| one.prefix("leek")),
        field.foreign_text().contains("9."),
    ];
    for (place, condition) in of_text.into_iter().chain(others).enumerate() {
        let found = tx.query(items).matching(condition).ids().map_err(|error| error.to_string());
        assert_eq!(found, Ok(vec![2]), "condition {place}");
    }

    tx.push(items.reference(1), field.foreign_set(), "stock").unwrap();
    let entry = tx.entry(items.reference(1)).unwrap();
    assert_eq!(entry.get(field.foreign_set().any()).unwrap(), ["onion", "stock"]);
}
