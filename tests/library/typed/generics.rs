//! The derive on generic types, untagged and flattened enums, and tuples.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use smolsoup::{Error, Object, Ref, Result, Store, value};

use super::{assert_refused, loaded, object, store_of};
use crate::fixtures::{Site, assert_sound};

object! {
    struct Tag { name: String }
    struct Label {
        #[soup(unique)]
        code: String,
        #[soup(on_remove = clear)]
        tag: Option<Ref<Tag>>,
    }
    struct Versioned<T> {
        #[soup(index)]
        version: u32,
        value: T,
        #[serde(default = "Vec::new")]
        earlier: Vec<T>,
    }
}

fn versioned<T>(value: T) -> Versioned<T> {
    Versioned { version: 1, value, earlier: Vec::new() }
}

#[test]
fn a_generic_struct_has_the_fields_orders_and_attributes_of_its_parameter() -> Result<()> {
    let mut tx = Store::temporary()?.write()?;
    let prices = tx.declare("prices")?;
    let price = Versioned::<Decimal>::fields();
    for text in ["9", "10.5"] {
        tx.add(prices, &versioned(text.parse().unwrap()))?;
    }
    assert_eq!(tx.query(prices).max::<String>(price.value())?.as_deref(), Some("10.5"));

    let tags = tx.declare("tags")?;
    let labels = tx.declare("labels")?;
    let label = Versioned::<Label>::fields();
    let tag = tx.add(tags, &Tag { name: "a".into() })?;
    let entry = versioned(Label { code: "x".into(), tag: Some(tag) });
    let first = tx.add(labels, &entry)?;
    assert!(matches!(tx.add(labels, &entry), Err(Error::Duplicate { .. })));
    assert_eq!(tx.entry(first)?.get(label.value().tag().name())?, Some("a"));
    tx.remove(tag)?;
    assert_eq!(tx.entry(first)?.get(label.value().tag())?, None);
    assert_eq!(
        [tx.declared_as(prices)?, tx.declared_as(labels)?],
        [Some("Versioned<_>"), Some("Versioned<Label>")]
    );
    Ok(())
}

#[test]
fn a_generic_struct_that_gains_a_required_field_takes_a_step() {
    object! {
        struct Signed<T> { version: u32, value: T, earlier: Vec<T>, author: String }
        struct Old { text: Option<Versioned<String>> }
        struct New { text: Option<Signed<String>> }
    }
    let store = store_of(&[Old { text: None }]);
    assert_refused(store.declare::<New>("items"), "`text.author` is new, and has no default");
}

#[test]
fn the_derive_takes_bounds_constants_markers_codecs_and_generic_enums() -> Result<()> {
    #[derive(Serialize, Deserialize, Object)]
    #[serde(bound = "", transparent)]
    struct Id<T>(u64, #[serde(skip)] PhantomData<fn() -> T>);
    struct NotStored;
    object! {
        enum Tree<T: Clone = u8> where T: Default { Leaf(T), Branch { children: Vec<Tree<T>> } }
        struct Sized<T, const N: usize> {
            tree: Tree<u8>,
            by_name: BTreeMap<String, T>,
            #[serde(with = "jiff::fmt::serde::timestamp::second::required")]
            at: jiff::Timestamp,
        }
    }
    #[derive(Serialize, Deserialize, Object)]
    struct Item {
        id: Id<NotStored>,
        inner: Sized<Vec<Decimal>, 3>,
    }
    let tree = Tree::Branch { children: vec![Tree::Leaf(4)] };
    let by_name = [("a".into(), vec![9.into(), 10.into()])].into();
    let inner = Sized { tree, by_name, at: jiff::Timestamp::UNIX_EPOCH };
    let view = store_of(&[Item { id: Id(7, PhantomData), inner }]).read()?;
    let items = view.soup::<Item>("items")?;
    let item = Item::fields();
    let entry = view.entry(items.reference(1))?;
    assert_eq!(entry.get(item.id().inner())?, 7);
    assert_eq!(entry.get(item.inner().tree().branch_children().any().leaf())?, [4]);
    assert_eq!(entry.get(item.inner().fields().at())?, jiff::Timestamp::UNIX_EPOCH);
    assert_eq!(view.query(items).max::<String>("inner.by_name.a[*]")?.as_deref(), Some("10"));
    Ok(())
}

#[test]
fn a_generic_struct_as_a_parameter_keeps_its_attributes_or_is_refused() -> Result<()> {
    object! {
        struct Outer<T> { inside: T }
        struct Named { outer: Outer<Versioned<u8>> }
    }
    let store = Store::temporary()?;
    let named = store.declare::<Named>("named")?;
    assert_eq!(store.read()?.indexes(named)?[0].name(), "outer.inside.version");
    assert_refused(
        store.declare::<Outer<Versioned<u8>>>("bare"),
        "cannot be found where it is a type parameter",
    );
    Ok(())
}

object! {
    #[serde(untagged)]
    enum Place {
        Number(u32),
        Point { x: i32, y: i32 },
        Named { #[soup(unique)] name: String, since: Option<jiff::Timestamp> },
    }
    struct Placed { place: Place }
}

#[test]
fn an_untagged_enum_has_fields_conditions_and_indexes() -> Result<()> {
    let named = Placed { place: Place::Named { name: "home".into(), since: None } };
    let store = store_of(&[
        Placed { place: Place::Number(5) },
        Placed { place: Place::Point { x: 1, y: 2 } },
        named.clone(),
    ]);
    let mut tx = store.write()?;
    let place = Placed::fields().place();
    let items = tx.soup("items")?;
    assert!(matches!(tx.add(items, &named), Err(Error::Duplicate { .. })));
    let ids = |condition| tx.query(items).matching(condition).ids().unwrap();
    assert_eq!(
        [ids(place.number().gt(4)), ids(place.is_point()), ids(place.named_name().eq("home"))],
        [[1], [2], [3]]
    );
    assert_eq!(
        [ids(place.number().is_some()), ids(place.number().is_none())],
        [vec![1], vec![2, 3]]
    );
    let numbers = tx.entries(items).map(|entry| entry?.get(place.number()));
    assert_eq!(numbers.collect::<Result<Vec<_>>>()?, [Some(5), None, None]);
    assert_refused(tx.query(items).eq("place.z", 1).ids(), "no variant there has it");
    assert_refused(tx.set(items.reference(2), "place.z", 1), "there is no such field");
    assert_refused(tx.set(items.reference(2), "place.x", "left"), "did not match any variant");
    Ok(())
}

#[test]
fn an_untagged_enum_can_gain_and_rename_variants_but_not_lose_one() {
    object! {
        #[serde(untagged)]
        enum Fewer { Number(u32), Point { x: i32, y: i32 } }
        #[serde(untagged)]
        enum More {
            Count(u64),
            Point { x: i32, y: i32 },
            Named { #[serde(alias = "name")] title: String, since: Option<jiff::Timestamp> },
            Flag(bool),
        }
        struct WithFewer { place: Fewer }
        struct WithMore { place: More }
    }
    let store = store_of(&[Placed { place: Place::Named { name: "home".into(), since: None } }]);
    assert_refused(
        store.declare::<WithFewer>("items"),
        r#"`place` has no variant that takes what "Named" held"#,
    );
    let items = store.declare::<WithMore>("items").unwrap();
    assert_eq!(store.read().unwrap().query(items).eq("place.title", "home").ids().unwrap(), [1]);
}

object! {
    #[serde(tag = "kind")]
    enum Body {
        Text { #[soup(search)] text: String },
        Price { amount: Decimal, #[serde(default)] is_net: bool },
    }
    enum State { Draft, Sent { to: String } }
    struct Message {
        id: u32,
        #[serde(flatten)]
        body: Body,
        #[serde(flatten)]
        state: State,
        #[serde(flatten)]
        label: Option<Label>,
    }
}

#[test]
fn flattened_enums_and_options_are_checked_and_indexed_for_any_program() -> Result<()> {
    let site = Site::new();
    let tags = site.open().declare::<Tag>("tags")?;
    let items = site.open().declare::<Message>("items")?;
    let store = site.open();
    let mut tx = store.write()?;
    let m = Message::fields();
    let tag = tx.add(tags, &Tag { name: "a".into() })?;
    let label = Some(Label { code: "x".into(), tag: Some(tag) });
    let first =
        Message { id: 1, body: Body::Text { text: "Leeks".into() }, state: State::Draft, label };
    let one = tx.add(items, &first)?;
    let json = value!({"id": 2, "kind": "Price", "amount": 10.5, "Sent": {"to": "Ada"}});
    let two = tx.add(items.untyped(), &json)?.cast::<Message>();

    assert!(matches!(tx.add(items, &first), Err(Error::Duplicate { .. })));
    assert_refused(tx.set(two, "tag", tag), "at code: this field is missing");
    assert_refused(tx.set(two, "text", "x"), "at text: there is no such field");
    assert_refused(tx.remove_at(one, "code"), "at code: this field is missing");
    assert_refused(tx.remove_at(one, "text"), "at text: this field is missing");
    assert_refused(tx.remove_at(two, "Sent"), "one of the variants");
    assert_refused(
        tx.query(items).eq(m.state(), State::Draft).ids(),
        "a flattened field has no place",
    );

    let ids = |condition| tx.query(items).matching(condition).ids().unwrap();
    assert_eq!(
        [ids(m.state().is_draft()), ids(m.body().is_text()), ids(m.label().code().eq("x"))],
        [[1]; 3]
    );
    assert_eq!(
        [ids(m.body().price_is_net().eq(false)), ids(m.state().sent_to().eq("Ada"))],
        [[2]; 2]
    );
    assert_eq!(tx.query(items).gt("amount", "9").ids()?, [2]);
    assert_eq!(tx.query(items).search("leeks").ids()?, [1]);
    assert_eq!(
        (tx.entry(one)?.get(m.state())?, tx.entry(two)?.get(m.label())?),
        (State::Draft, None)
    );
    tx.remove(tag)?;
    tx.commit()?;
    assert_eq!(loaded::<Message>(&store)[0].label, Some(Label { code: "x".into(), tag: None }));
    assert_sound(&store);
    Ok(())
}

#[test]
fn a_flattened_option_that_gains_a_required_field_takes_a_step() {
    object! {
        struct Longer { code: String, tag: Option<Ref<Tag>>, colour: u8 }
        struct Old { #[serde(flatten)] label: Option<Label> }
        struct New { #[serde(flatten)] label: Option<Longer> }
    }
    let store = store_of(&[Old { label: Some(Label { code: "x".into(), tag: None }) }]);
    assert_refused(store.declare::<New>("items"), "`colour` is new, and has no default");
}

#[test]
fn tuples_have_typed_fields_and_attributes() -> Result<()> {
    object! {
        struct Code(#[soup(unique, caseless)] String);
        #[soup(index(1 descending, 0))]
        struct Weighted(#[soup(on_remove = remove_holder)] Ref<Tag>, u8);
        enum Link { To(#[soup(on_remove = refuse)] Ref<Tag>), Nowhere }
        struct Item { code: Code, weighted: Weighted, link: Link, span: Option<(Decimal, Tag)> }
    }
    let mut tx = Store::temporary()?.write()?;
    let i = Item::fields();
    let tags = tx.declare("tags")?;
    let items = tx.declare("items")?;
    let [a, b] = ["a", "b"].map(|name| tx.add(tags, &Tag { name: name.into() }).unwrap());
    let span = Some((10.into(), Tag { name: "c".into() }));
    let item = Item { code: Code("X".into()), weighted: Weighted(a, 1), link: Link::To(b), span };
    let entry = tx.add(items, &item)?;
    assert!(matches!(
        tx.add(items, &Item { code: Code("x".into()), ..item }),
        Err(Error::Duplicate { .. })
    ));
    assert_eq!(tx.entry(entry)?.get(i.span()._1().name())?, Some("c"));
    assert_eq!(tx.query(items).gt(i.span()._0(), Decimal::from(9)).count()?, 1);
    assert_eq!(
        tx.index(items, "weighted[1],weighted[0]")?.definition().to_string(),
        "weighted[1] descending, weighted[0]"
    );
    assert!(matches!(tx.remove(b), Err(Error::StillReferredTo { .. })));
    tx.remove(a)?;
    assert_eq!(tx.count(items)?, 0);
    Ok(())
}

#[test]
fn a_compound_index_mixes_directions_and_reaches_inside_fields() -> Result<()> {
    object! {
        struct Address { #[serde(rename = "town")] city: String, range: u8 }
        #[soup(index(address.city, born descending, address.range))]
        #[soup(unique(address.city, pets.any().name))]
        #[soup(index(boss.born))]
        struct Person { address: Address, born: jiff::civil::Date, pets: Vec<Tag>, boss: Option<Box<Person>> }
    }
    let person = |city: &str, year, pet: &str| Person {
        address: Address { city: city.into(), range: 0 },
        born: jiff::civil::date(year, 1, 1),
        pets: vec![Tag { name: pet.into() }],
        boss: None,
    };
    let store = store_of(&[
        person("Oslo", 1990, "Rex"),
        person("Bern", 1980, "Rex"),
        person("Oslo", 2000, "Tom"),
    ]);
    let mut tx = store.write()?;
    let people = tx.soup("items")?;
    assert_eq!(tx.query(people).by_index("address.town,born,address.range").ids()?, [2, 3, 1]);
    assert!(matches!(tx.add(people, &person("Oslo", 1970, "Tom")), Err(Error::Duplicate { .. })));
    assert_eq!(tx.indexes(people)?[2].to_string(), "boss.born[time]");
    Ok(())
}

#[test]
fn an_untagged_variant_cannot_come_before_one_whose_values_it_would_take() {
    object! {
        #[serde(untagged)]
        enum Shadowed {
            Float(f64),
            Number(u32),
            Point { x: i32, y: i32 },
            Named { name: String, since: Option<jiff::Timestamp> },
        }
        #[serde(untagged)]
        enum Shorter {
            Number(u32),
            Line { x: i32 },
            Point { x: i32, y: i32 },
            Named { name: String, since: Option<jiff::Timestamp> },
        }
        struct With<T> { place: T }
    }
    let store = store_of(&[Placed { place: Place::Point { x: 1, y: 2 } }]);
    assert_refused(
        store.declare::<With<Shadowed>>("items"),
        r#"a variant before "Number" that would now take"#,
    );
    assert_refused(
        store.declare::<With<Shorter>>("items"),
        r#"a variant before "Point" that would now take"#,
    );
}
