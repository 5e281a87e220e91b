//! A type that lacks the derive is described by tracing it, and by how it behaves.

use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use jiff::{SignedDuration, ZonedDateTime};
use rust_decimal::Decimal;
use smolsoup::{Aggregate, Error, Object, Ref, Result, Steps, Store, value};

use super::{assert_refused, foreign, loaded, object, store_of};
use crate::fixtures::Site;

foreign! {
    struct Versioned<T> { version: u32, value: T }
}

fn decimal(text: &str) -> Decimal {
    text.parse().unwrap()
}

#[test]
fn a_decimal_compares_as_one_inside_any_wrapper() -> Result<()> {
    foreign! {
        struct Price(Decimal);
        enum Offer { Free, Fixed { price: Option<Price> }, Range(Decimal, Decimal) }
    }
    object! {
        struct Item { wrapped: Versioned<Decimal>, price: Price, offer: Offer }
    }
    let item = |text| Item {
        wrapped: Versioned { version: 1, value: decimal(text) },
        price: Price(decimal(text)),
        offer: Offer::Fixed { price: Some(Price(decimal(text))) },
    };
    let view = store_of(&[item("9"), item("10.5")]).read()?;
    let all = view.query(view.soup::<Item>("items")?);
    for path in ["wrapped.value", "price", "offer.Fixed.price"] {
        assert_eq!(all.max::<String>(path)?.as_deref(), Some("10.5"), "{path}");
        assert_eq!(all.clone().eq(path, "10.50").ids()?, [2], "{path}");
    }
    assert_eq!(all.clone().gt("offer.Range[1]", 1).count()?, 0);
    assert_refused(all.clone().eq("wrapped.vaule", 1).count(), "has no field at `wrapped.vaule`");
    assert_refused(all.order_by("offer").ids(), "an enum whose order is not known");
    Ok(())
}

#[test]
fn with_no_description_the_type_that_is_asked_for_says_how_text_compares() -> Result<()> {
    foreign! {
        #[serde(transparent)]
        struct Code(String);
    }
    let mut tx = Store::temporary()?.write()?;
    let items = tx.soup("items")?;
    for price in ["9", "10.5", "10.50"] {
        tx.add(items, &value!({"price": price}))?;
    }
    let all = || tx.query(items);
    assert_eq!(all().max("price")?, Some(decimal("10.5")));
    assert_eq!(all().min("price")?, Some(decimal("9")));
    assert_eq!(all().sum::<Decimal>("price")?, decimal("30"));
    assert_eq!(all().distinct::<Decimal>("price")?, [decimal("9"), decimal("10.5")]);
    assert_eq!(all().max::<String>("price")?.as_deref(), Some("9"));

    let group = all().aggregate([Aggregate::max("price")])?;
    assert_refused(group.value::<Decimal>(0), "write `price[number]`");
    assert_refused(all().group_by("price", [])?[0].key::<Decimal>(), "write `price[number]`");
    assert_refused(
        all().gt("price", Code("9".into())).ids(),
        "end the path with `[number]` or `[text]`",
    );
    assert_eq!(all().eq("price", Code("10.5".into())).ids()?, [2]);
    Ok(())
}

#[test]
fn a_time_with_a_zone_equals_the_same_instant_in_another() -> Result<()> {
    object! {
        struct Event { #[soup(unique)] at: ZonedDateTime }
    }
    let at: ZonedDateTime = "2027-01-31T09:00:00+01:00[+01:00]".parse().unwrap();
    let elsewhere: ZonedDateTime = "2027-01-31T10:00:00+02:00[+02:00]".parse().unwrap();
    let mut tx = Store::temporary()?.write()?;
    let soups = [tx.declare("declared")?, tx.soup("undeclared")?];
    for events in soups {
        tx.add(events, &Event { at: at.clone() })?;
        assert_eq!(tx.query(events).eq("at", &elsewhere).count()?, 1);
        assert_eq!(tx.query(events).eq(Event::fields().at(), &elsewhere).count()?, 1);
    }
    assert!(matches!(tx.add(soups[0], &Event { at: elsewhere }), Err(Error::Duplicate { .. })));
    Ok(())
}

#[test]
fn versions_are_ordered_as_the_semver_crate_has_them() -> Result<()> {
    object! {
        struct Package { #[soup(index)] version: semver::Version }
    }
    let texts = "1.0.0 1.0.0-rc.1 1.10.0 1.0.0-alpha 1.0.0-alpha.1 1.0.0-alpha.beta 1.0.0-beta.11 1.0.0-beta.2 \
        1.9.0 1.0.0-1 1.0.0-a-b 1.0.0+7 1.0.0+10 1.0.0+build 1.0.0-rc.1+x 0.0.1 1.0.0-rc10 1.0.0-rc9";
    let mut packages =
        Vec::from_iter(texts.split(' ').map(|text| Package { version: text.parse().unwrap() }));
    let view = store_of(&packages).read()?;
    let all = || view.query(view.soup::<Package>("items").unwrap());
    packages.sort_by(|a, b| a.version.cmp(&b.version));
    let ordered = all()
        .order_by("version")
        .references()?
        .into_iter()
        .map(|own| view.load(own).unwrap().unwrap());
    assert_eq!(Vec::from_iter(ordered), packages);
    for (earlier, package) in packages.iter().enumerate() {
        assert_eq!(all().lt("version", &package.version).count()?, earlier as u64);
    }
    Ok(())
}

#[test]
fn the_durations_of_each_crate_compare_and_add_up() -> Result<()> {
    object! {
        struct Lap { std: Duration, jiff: SignedDuration, chrono: chrono::TimeDelta, time: time::Duration }
    }
    let lap = |millis: i64| Lap {
        std: Duration::from_millis(millis.unsigned_abs()),
        jiff: SignedDuration::from_millis(millis),
        chrono: chrono::TimeDelta::milliseconds(millis),
        time: time::Duration::milliseconds(millis),
    };
    let mut tx = Store::temporary()?.write()?;
    let l = Lap::fields();
    for laps in [tx.declare("declared")?, tx.soup("undeclared")?] {
        assert_eq!(tx.query(laps).sum::<Duration>(l.std())?, Duration::ZERO);
        for millis in [36_000_000, -1_500, 7_200_250, 90_000] {
            tx.add(laps, &lap(millis))?;
        }
        let all = || tx.query(laps);
        let total = lap(43_288_750);
        assert_eq!(all().sum::<Duration>(l.std())?, Duration::from_millis(43_291_750));
        assert_eq!(all().sum::<SignedDuration>(l.jiff())?, total.jiff);
        assert_eq!(all().sum::<SignedDuration>("jiff")?, total.jiff);
        assert_eq!(all().sum::<chrono::TimeDelta>(l.chrono())?, total.chrono);
        assert_eq!(all().sum::<time::Duration>(l.time())?, total.time);
        assert_eq!(all().mean(l.jiff())?, Some(10_822.187_5));
        for ordered in [
            all().order_by(l.std()),
            all().order_by(l.jiff()),
            all().order_by(l.chrono()),
            all().order_by(l.time()),
        ] {
            assert_eq!(ordered.ids()?, [2, 4, 3, 1]);
        }
        assert_eq!(all().gt("jiff", SignedDuration::from_hours(3)).ids()?, [1]);
    }
    Ok(())
}

#[test]
fn an_order_that_only_its_type_knows_is_an_error_with_or_without_a_description() -> Result<()> {
    foreign! {
        enum Size { Small, Large }
    }
    object! {
        enum Plan { Free, Paid(u8) }
        struct Shirt { size: Size, plan: Plan }
    }
    let mut tx = Store::temporary()?.write()?;
    let shirt = Shirt::fields();
    for shirts in [tx.declare("declared")?, tx.soup("undeclared")?] {
        tx.add(shirts, &Shirt { size: Size::Small, plan: Plan::Free })?;
        assert_refused(tx.query(shirts).order_by(shirt.size()).ids(), "order is not known");
        assert_refused(tx.query(shirts).gt(shirt.plan(), Plan::Free).ids(), "order is not known");
        assert_eq!(
            tx.query(shirts).eq(shirt.size(), Size::Small).order_by("size[text]").ids()?,
            [1]
        );
    }
    Ok(())
}

object! {
    struct Tag { name: String }
    struct Label {
        #[soup(unique)]
        code: String,
        #[soup(on_remove = refuse)]
        tag: Ref<Tag>,
    }
}

#[test]
fn attributes_count_inside_a_wrapper_that_lacks_the_derive() -> Result<()> {
    foreign! {
        struct Hidden { labels: Vec<Option<Versioned<Label>>> }
    }
    object! {
        struct Item { hidden: Hidden }
    }
    let mut tx = Store::temporary()?.write()?;
    let tags = tx.declare("tags")?;
    let items = tx.declare("items")?;
    let tag = tx.add(tags, &Tag { name: "a".into() })?;
    let value = Label { code: "x".into(), tag };
    let item = Item { hidden: Hidden { labels: vec![Some(Versioned { version: 1, value })] } };
    tx.add(items, &item)?;
    assert!(matches!(tx.add(items, &item), Err(Error::Duplicate { .. })));
    assert!(matches!(tx.remove(tag), Err(Error::StillReferredTo { .. })));
    Ok(())
}

#[test]
fn attributes_that_a_tracer_cannot_reach_are_an_error() {
    foreign! {
        #[serde(untagged)]
        enum Either<A, B> { Left(A), Right(B) }
    }
    object! {
        struct Hiding { one: Either<Label, u8> }
        struct Linking { one: Either<Ref<Label>, Tag> }
    }
    let store = Store::temporary().unwrap();
    assert_refused(store.declare::<Hiding>("a"), "Label` cannot take effect inside");
    store.declare::<Linking>("b").unwrap();
}

#[test]
fn a_wrapper_that_changes_is_held_against_the_entries() -> Result<()> {
    foreign! {
        struct Required<T> { version: u32, value: T, author: String }
        struct Lesser<T> { value: T }
        struct Defaulted<T> {
            #[serde(alias = "version")]
            revision: u64,
            value: T,
            #[serde(default)]
            is_draft: bool,
        }
    }
    object! {
        struct Old { text: Versioned<String> }
        struct WithRequired { text: Required<String> }
        struct WithLess { text: Lesser<String> }
        struct WithDefault { text: Defaulted<String> }
    }
    let store = store_of(&[Old { text: Versioned { version: 3, value: "a".into() } }]);
    assert_refused(
        store.declare::<WithRequired>("items"),
        "items/1, at text: missing field `author`",
    );
    assert_refused(store.declare::<WithLess>("items"), "items/1, at text.version: ");
    let items = store.declare::<WithDefault>("items")?;
    let mut tx = store.write()?;
    tx.add(items.untyped(), &value!({"text": {"version": 3, "value": "b"}}))?;
    assert_eq!(tx.query(items).eq("text.revision", 3).eq("text.is_draft", false).ids()?, [1, 2]);
    assert_refused(
        tx.set(items.reference(1), "text.typo", 1),
        "at text.typo: there is no such field",
    );
    Ok(())
}

#[test]
fn a_type_that_cannot_be_seen_into_is_tried_on_the_entries_once_for_each_build() -> Result<()> {
    foreign! {
        #[serde(untagged)]
        enum Both { Point { x: u8 }, Named { name: String } }
        #[serde(untagged)]
        enum One { Point { x: u8 } }
    }
    object! {
        #[serde(rename = "Item")]
        struct Old { place: Both }
        #[serde(rename = "Item")]
        struct New { place: One }
    }
    let store = store_of(&[Old { place: Both::Named { name: "a".into() } }]);
    assert_refused(
        store.declare::<New>("items"),
        "items/1, at place: data did not match any variant",
    );
    let commit = store.read()?.commit_number();
    store.declare::<Old>("items")?;
    assert_eq!(store.read()?.commit_number(), commit);

    let moving = Steps::new().step(1, |item, _| {
        item.insert("place", value!({"x": 0}));
        Ok(())
    });
    store.declare_with::<New>("items", &moving)?;
    assert_eq!(loaded::<New>(&store), [New { place: One::Point { x: 0 } }]);
    Ok(())
}

#[test]
fn a_types_name_makes_no_difference_and_is_not_stored() -> Result<()> {
    foreign! {
        struct PrimitiveThing { n: u8, at: time::OffsetDateTime }
        struct PlainThing { n: u8, at: time::OffsetDateTime }
    }
    object! {
        #[serde(rename = "Item")]
        struct Old { thing: PrimitiveThing }
        #[serde(rename = "Item")]
        struct New { thing: PlainThing }
    }
    let store =
        store_of(&[Old { thing: PrimitiveThing { n: 1, at: time::OffsetDateTime::UNIX_EPOCH } }]);
    let commit = store.read()?.commit_number();
    store.declare::<New>("items")?;
    assert_eq!(store.read()?.commit_number(), commit);
    let archive = crate::fixtures::archive_of(&store);
    assert!(!archive.contains("Thing") && !archive.contains("OffsetDateTime"), "{archive}");
    Ok(())
}

#[test]
fn a_struct_can_gain_the_derive_and_lose_it() -> Result<()> {
    foreign! {
        struct Plain { city: String, #[serde(default)] zip: u32 }
        struct PlainId(u32);
    }
    object! {
        struct Derived { city: String, #[serde(default)] zip: u32 }
        struct DerivedId(u32);
        struct Old { address: Plain, id: PlainId }
        struct New { address: Derived, id: DerivedId }
        struct Last { address: Plain, id: DerivedId }
    }
    let store = store_of(&[Old { address: Plain { city: "Oslo".into(), zip: 1 }, id: PlainId(7) }]);
    store.declare::<New>("items")?;
    store.declare::<Last>("items")?;
    assert_eq!(loaded::<Last>(&store)[0].address.city, "Oslo");
    Ok(())
}

#[test]
fn other_crates_collections_can_be_written_by_any_program() -> Result<()> {
    object! {
        struct Item { #[soup(unique)] tags: IndexSet<String>, prices: IndexMap<String, Decimal> }
    }
    let site = Site::new();
    let items = site.open().declare::<Item>("items")?.untyped();
    let mut tx = site.open().write()?;
    let item = tx.add(items, &value!({"tags": ["a", "b"], "prices": {"x": 0.5}}))?;
    assert_refused(tx.push(item, "tags", "a"), "no element twice");
    assert_refused(tx.add(items, &value!({"tags": ["b"], "prices": {}})), "the unique index");
    assert_eq!(tx.load(item.cast::<Item>())?.map(|item| item.prices["x"]), Some(decimal("0.5")));
    Ok(())
}

#[test]
fn foreign_types_that_contain_themselves_can_be_declared() -> Result<()> {
    foreign! {
        struct Tree(Vec<Tree>);
        struct Node { next: Option<Box<Node>>, link: Option<Ref<Node>>, price: Decimal }
    }
    object! {
        struct Item { tree: Tree, node: Node, any: serde_json::Value }
    }
    let node = |next, price| Node { next, link: None, price: decimal(price) };
    let item = Item {
        tree: Tree(vec![Tree(vec![])]),
        node: node(Some(Box::new(node(None, "1.50"))), "1"),
        any: serde_json::json!({"a": [1, "b"]}),
    };
    let store = store_of(std::slice::from_ref(&item));
    let view = store.read()?;
    assert_eq!(view.query(view.soup::<Item>("items")?).eq("node.next.price", "1.5").count()?, 1);
    assert_eq!(loaded::<Item>(&store), [item]);
    Ok(())
}

#[test]
fn the_compiler_names_the_missing_derive_where_a_field_has_no_fields() {
    fn form<T>(_: &T) -> &'static str {
        std::any::type_name::<T>()
    }
    foreign! {
        struct Meta { author: String }
    }
    object! {
        struct Note { meta: Meta, more: Option<Vec<Ref<Meta>>>, tag: Option<Tag>, price: Decimal, took: Duration }
    }
    let note = Note::fields();
    let forms = [
        form(note.meta()),
        form(note.more().any()),
        form(note.tag()),
        form(note.price()),
        form(note.took()),
    ];
    assert_eq!(
        forms.map(|name| name.contains("LacksDeriveObject")),
        [true, true, false, false, false]
    );
}

#[test]
fn a_tagged_enum_that_lacks_the_derive_may_not_pass_over_a_stored_field() {
    foreign! {
        #[serde(tag = "is")]
        enum Before { Count { n: Option<u32> } }
        #[serde(tag = "is")]
        enum After { Count { m: Option<u32> } }
    }
    object! {
        struct Item<T> { value: T }
    }
    let store = store_of(&[Item { value: Before::Count { n: Some(2) } }]);
    assert_refused(
        store.declare::<Item<After>>("items"),
        "items/1, at value.n: there is no such field",
    );
}

#[test]
fn a_search_in_a_number_and_an_index_in_a_flattened_map_are_errors() {
    object! {
        struct Counted { #[soup(search)] count: u8 }
        struct Open { #[serde(flatten)] labels: std::collections::BTreeMap<String, Label> }
    }
    let store = Store::temporary().unwrap();
    assert_refused(store.declare::<Counted>("a"), "`count` is to be searched, and holds no text");
    assert_refused(store.declare::<Open>("b"), "can reach into a map");
}
