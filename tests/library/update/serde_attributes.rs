//! Types that read and write different things.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use smolsoup::{Index, OwnedValue, Store, value};
use uuid::Uuid;

use super::{refused, updated};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Event {
    at: DateTime<Utc>,
}

fn event(day: u32) -> Event {
    Event { at: format!("2026-03-{day:02}T08:00:00Z").parse().unwrap() }
}

const SECOND: &str = "{'at':'2026-03-02T08:00:00.000Z','x':2}";
const FIRST: &str = "{'at':'2026-03-01T08:00:00.000Z','x':1}";
const NINTH: &str = "{'at':'2026-03-09T08:00:00Z'}";

#[test]
fn elements_whose_dates_are_spelled_otherwise_keep_spelling_and_unknown_fields() {
    let push = |events: &mut Vec<Event>| events.push(event(9));
    assert_eq!(updated(&format!("[{FIRST}]"), push), format!("[{FIRST},{NINTH}]"));
    let json = format!("[{SECOND},{FIRST}]");
    assert_eq!(updated(&json, push), format!("[{SECOND},{FIRST},{NINTH}]"));
    assert_eq!(
        updated(&json, |events: &mut Vec<Event>| events.sort()),
        format!("[{FIRST},{SECOND}]")
    );
    assert_eq!(
        updated(&json, |events: &mut Vec<Event>| _ = events.remove(0)),
        format!("[{FIRST}]")
    );
}

#[test]
fn a_set_of_respelled_elements_never_loses_the_wrong_one() {
    let remove_first = |set: &mut BTreeSet<Event>| _ = set.remove(&event(1));
    assert_eq!(updated(&format!("[{FIRST},{SECOND}]"), remove_first), format!("[{SECOND}]"));
    assert_eq!(updated(&format!("[{SECOND},{FIRST}]"), remove_first), format!("[{SECOND}]"));
    let known = "[{'at':'2026-03-02T08:00:00.000Z'},{'at':'2026-03-01T08:00:00.000Z'}]";
    assert_eq!(updated(known, remove_first), "[{'at':'2026-03-02T08:00:00.000Z'}]");
    let grown = updated(&format!("[{SECOND},{FIRST}]"), |set: &mut HashSet<Event>| {
        _ = set.insert(event(9))
    });
    assert!([FIRST, SECOND, NINTH].iter().all(|element| grown.contains(element)), "{grown}");
}

#[test]
fn a_default_is_not_taken_from_another_element_of_a_set() {
    #[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
    struct Task {
        at: DateTime<Utc>,
        #[serde(default)]
        done: bool,
    }
    let json = format!("[{},{FIRST}]", FIRST.replace("'x':1", "'done':true,'x':2"));
    let left = updated(&json, |tasks: &mut BTreeSet<Task>| _ = tasks.pop_last());
    assert_eq!(left, format!("[{}]", FIRST.replace('}', ",'done':false}")));
}

#[test]
fn an_untouched_value_in_a_changed_element_keeps_its_spelling() {
    #[derive(Serialize, Deserialize)]
    struct Visit {
        at: DateTime<Utc>,
        price: f64,
        n: u8,
    }
    let json = "[{'at':'2026-03-01T09:00:00+01:00','price':1,'n':1},{'at':'2026-03-02T08:00:00.000Z','price':2,'n':1}]";
    let changed = updated(json, |visits: &mut Vec<Visit>| (_, visits[0].n) = (visits.remove(0), 7));
    assert_eq!(changed, "[{'at':'2026-03-02T08:00:00.000Z','price':2,'n':7}]");
}

#[derive(Serialize, Deserialize)]
struct User {
    name: String,
    #[serde(skip_serializing)]
    password_hash: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    nick: Option<String>,
    #[serde(default)]
    done: bool,
}

#[derive(Serialize, Deserialize)]
struct Flat<T> {
    #[serde(flatten)]
    inner: T,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged<T> {
    Only(T),
}

#[test]
fn a_struct_that_reads_a_stored_field_and_does_not_write_it_is_refused() {
    #[derive(Serialize, Deserialize)]
    struct WithDefault {
        name: String,
        #[serde(default, skip_serializing)]
        password_hash: String,
    }
    let json = "{'name':'a','password_hash':'h'}";
    let messages = [
        refused(json, |user: &mut User| user.password_hash = "new".into()),
        refused(json, |user: &mut Flat<User>| user.inner.password_hash = "new".into()),
        refused(json, |user: &mut WithDefault| user.password_hash = "new".into()),
        refused(&format!("[{json}]"), |users: &mut Vec<User>| users[0].name = "bob".into()),
    ];
    assert!(messages.iter().all(|message| message.contains("skip_serializing")), "{messages:?}");

    #[derive(Serialize, Deserialize)]
    struct Name {
        name: String,
    }
    assert_eq!(
        updated(json, |user: &mut Name| user.name = "b".into()),
        "{'name':'b','password_hash':'h'}"
    );
}

#[test]
fn a_change_at_the_greatest_depth_needs_no_large_stack() {
    let nested = |inside: &str| "[".repeat(500) + inside + &"]".repeat(500);
    let changed = updated(&nested("1"), |value: &mut OwnedValue| {
        let mut place = value;
        while let OwnedValue::Array(inside) = place {
            place = &mut inside[0];
        }
        *place = 2.into();
    });
    assert_eq!(changed, nested("2"));
}

#[test]
fn defaults_and_new_names_reach_queries_and_indexes() {
    #[derive(Serialize, Deserialize)]
    struct Task {
        #[serde(alias = "name")]
        title: String,
        #[serde(default)]
        done: bool,
    }
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let tasks = tx.soup("tasks").unwrap();
    tx.add_index(tasks, Index::on("title")).unwrap();
    let task = tx.add(tasks, &value!({"name": "old"})).unwrap();
    tx.update(task.cast(), |task: &mut Task| task.done = false).unwrap();
    assert_eq!(tx.query(tasks).eq("done", false).eq("title", "old").ids().unwrap(), [1]);
    assert_eq!(tx.load(task).unwrap().unwrap(), value!({"title": "old", "done": false}));
}

#[derive(Serialize, Deserialize)]
struct Inner {
    q: u8,
}

#[derive(Serialize, Deserialize)]
struct Renamed {
    #[serde(alias = "old", skip_serializing_if = "Option::is_none")]
    new: Option<Inner>,
}

#[test]
fn an_alias_hands_on_its_unknown_fields_wherever_serde_hides_it() {
    let json = "{'old':{'q':1,'z':2},'other':{'q':1}}";
    let expected = "{'other':{'q':1},'new':{'q':3,'z':2}}";
    let change = |value: &mut Renamed| value.new = Some(Inner { q: 3 });
    assert_eq!(updated(json, change), expected);
    assert_eq!(updated(json, |value: &mut Flat<Renamed>| change(&mut value.inner)), expected);
    let tagged = |json: &str| json.replacen('{', "{'type':'Only',", 1);
    assert_eq!(updated(&tagged(json), |Tagged::Only(value)| change(value)), tagged(expected));

    assert_eq!(
        updated(json, |value: &mut Flat<Renamed>| value.inner.new = None),
        "{'other':{'q':1}}"
    );
    assert_eq!(updated("{'old':null,'z':1}", change), "{'z':1,'new':{'q':3}}");
}

#[test]
fn a_type_that_knows_every_key_is_never_refused() {
    let set = |value: &mut Renamed| value.new = Some(Inner { q: 3 });
    for json in ["[{'new':null}]", "[{'old':null}]", "[{'old':{'q':1}}]"] {
        assert_eq!(updated(json, |list: &mut Vec<Renamed>| set(&mut list[0])), "[{'new':{'q':3}}]");
        assert_eq!(
            updated(json, |list: &mut Vec<Flat<Renamed>>| set(&mut list[0].inner)),
            "[{'new':{'q':3}}]"
        );
    }
    #[derive(Serialize, Deserialize)]
    struct Open {
        n: u8,
        #[serde(flatten)]
        rest: BTreeMap<String, OwnedValue>,
    }
    assert_eq!(updated("[{'x':1,'n':1}]", |list: &mut Vec<Open>| list[0].n = 2), "[{'x':1,'n':2}]");
}

#[test]
fn a_variant_is_renamed_and_its_unknown_fields_are_not_dropped_by_a_change_of_variant() {
    #[derive(Serialize, Deserialize)]
    enum Shape {
        #[serde(alias = "Disc")]
        Circle {
            r: u8,
        },
        Square {
            side: u8,
        },
        Point,
    }
    assert_eq!(updated("{'Disc':{'r':1,'x':2}}", |_: &mut Shape| {}), "{'Circle':{'r':1,'x':2}}");
    assert_eq!(updated("{'Disc':{'r':1}}", |shape| *shape = Shape::Point), "'Point'");
    refused("{'Circle':{'r':1,'x':2}}", |shape| *shape = Shape::Square { side: 1 });
    refused("{'Circle':{'r':1,'x':2}}", |shape| *shape = Shape::Point);
}

#[test]
fn a_variant_that_the_type_does_not_know_is_not_given_to_another_element() {
    #[derive(Serialize, Deserialize)]
    enum Colour {
        Red,
        #[serde(other)]
        Other,
    }
    #[derive(Serialize, Deserialize)]
    struct Car {
        name: String,
        colour: Colour,
    }
    let json = "[{'name':'a','colour':'Teal'}]";
    refused(json, |cars: &mut Vec<Car>| cars[0] = Car { name: "b".into(), colour: Colour::Other });
    assert_eq!(
        updated("['Teal']", |colours: &mut Vec<Colour>| colours.insert(0, Colour::Red)),
        "['Red','Teal']"
    );
}

#[test]
fn what_would_not_read_back_is_refused() {
    #[derive(Serialize, Deserialize)]
    struct Odd {
        #[serde(default = "some_seven", skip_serializing_if = "Option::is_none")]
        limit: Option<u8>,
        #[serde(skip_deserializing)]
        computed: u8,
        n: u8,
    }
    fn some_seven() -> Option<u8> {
        Some(7)
    }
    let json = "{'limit':1,'computed':5,'n':1}";
    assert!(refused(json, |odd: &mut Odd| odd.limit = None).starts_with("s/1, at limit: "));
    assert!(refused(json, |odd: &mut Odd| odd.computed = 6).starts_with("s/1, at computed: "));
    assert_eq!(updated(json, |odd: &mut Odd| odd.n = 2), "{'limit':1,'computed':5,'n':2}");
}

#[test]
fn a_default_that_is_made_up_afresh_is_stored_once() {
    #[derive(Serialize, Deserialize)]
    struct Row {
        #[serde(default = "random")]
        id: u64,
        #[serde(alias = "old")]
        new: u8,
    }
    fn random() -> u64 {
        fastrand::u64(..)
    }
    let mut id = 0;
    let stored = updated("[{'old':1,'x':2}]", |rows: &mut Vec<Row>| id = rows[0].id);
    assert_eq!(stored, format!("[{{'x':2,'id':{id},'new':1}}]"));
}

#[test]
fn map_keys_that_are_spelled_otherwise_are_neither_doubled_nor_brought_back() {
    let key = |n: u128| Uuid::from_u128(0xAB << 120 | n);
    let upper = |n| key(n).to_string().to_uppercase();
    let json = format!("{{'{}':{{'q':1,'x':1}},'{}':{{'q':1,'x':2}}}}", upper(1), upper(2));
    let changed = updated(&json, |map: &mut HashMap<Uuid, Inner>| {
        map.remove(&key(1));
        map.get_mut(&key(2)).unwrap().q = 7;
    });
    assert_eq!(changed, format!("{{'{}':{{'q':7,'x':2}}}}", upper(2)));
    assert_eq!(
        updated("{'07':1,'8':2}", |map: &mut BTreeMap<u8, u8>| _ = map.remove(&7)),
        "{'8':2}"
    );
}

#[test]
fn a_value_that_is_written_in_another_form_is_replaced_only_if_all_of_it_was_read() {
    #[derive(Serialize, Deserialize)]
    #[serde(from = "Inner")]
    struct Bare(u8);
    impl From<Inner> for Bare {
        fn from(inner: Inner) -> Self {
            Self(inner.q)
        }
    }
    assert_eq!(
        updated("[{'q':1,'x':2}]", |list: &mut Vec<Bare>| list.reverse()),
        "[{'q':1,'x':2}]"
    );
    assert!(refused("{'q':1,'x':2}", |bare: &mut Bare| bare.0 = 2).contains("does not know"));
}

#[test]
fn elements_that_the_type_leaves_out_are_not_lost() {
    #[derive(Serialize, Deserialize)]
    #[serde(from = "Vec<OwnedValue>")]
    struct Numbers(Vec<OwnedValue>);
    impl From<Vec<OwnedValue>> for Numbers {
        fn from(all: Vec<OwnedValue>) -> Self {
            Self(all.into_iter().filter(|value| matches!(value, OwnedValue::Int(_))).collect())
        }
    }
    refused("[1,'two',3]", |numbers: &mut Numbers| numbers.0.push(4.into()));
}
