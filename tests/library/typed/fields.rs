//! Typed fields lead where serde stores things.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use smolsoup::{Error, Index, Object, Ref, Soup, Store, ToPath, Weak};

use super::refusal;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Object)]
#[serde(rename_all = "camelCase")]
struct Drawing {
    long_title: String,
    #[serde(rename = "a.b")]
    r#type: Option<String>,
    #[serde(default = "seven", skip_serializing_if = "is_seven")]
    size: u8,
    #[serde(with = "hex")]
    colour: u32,
    #[serde(flatten)]
    origin: Point,
    corner: Option<Box<Point>>,
    tags: Vec<String>,
    shapes: Vec<Shape>,
    paint: Paint,
    event: Event,
    by_name: HashMap<String, Point>,
    by_number: BTreeMap<u16, String>,
    parent: Option<Ref<Self>>,
    twin: Option<Weak<Drawing>>,
    #[serde(skip)]
    cache: u8,
}

fn seven() -> u8 {
    7
}

fn is_seven(size: &u8) -> bool {
    *size == 7
}

mod hex {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(n: &u32, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!("{n:06x}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<u32, D::Error> {
        u32::from_str_radix(&String::deserialize(from)?, 16).map_err(D::Error::custom)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Object)]
struct Point {
    x: i32,
    range: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Object)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum Shape {
    Circle { size: u32 },
    BigBox { size: String },
    Dot(Point),
    Nothing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Object)]
enum Paint {
    Clear,
    Named(String),
    Mixed(u8, u8),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Object)]
#[serde(tag = "t", content = "c")]
enum Event {
    Move { to: Point },
    Type(String),
}

fn drawing(title: &str) -> Drawing {
    let point = Point { x: 1, range: 0.5 };
    Drawing {
        long_title: title.into(),
        r#type: None,
        size: 7,
        colour: 0xFF,
        origin: point,
        corner: None,
        tags: vec!["ink".into(), "水".into()],
        shapes: vec![
            Shape::Circle { size: 3 },
            Shape::BigBox { size: "3".into() },
            Shape::Dot(point),
            Shape::Nothing,
        ],
        paint: Paint::Mixed(4, 5),
        event: Event::Move { to: point },
        by_name: [("a.b".to_string(), point)].into(),
        by_number: [(8, "eight".to_string())].into(),
        parent: None,
        twin: None,
        cache: 0,
    }
}

fn two_drawings(is_declared: bool) -> (Store, Soup<Drawing>, [Ref<Drawing>; 2]) {
    let store = Store::temporary().unwrap();
    let mut tx = store.write().unwrap();
    let soup = if is_declared { tx.declare("drawings") } else { tx.soup("drawings") }.unwrap();
    let first = tx.add(soup, &drawing("first")).unwrap();
    let other = Drawing {
        parent: Some(first),
        shapes: vec![],
        paint: Paint::Clear,
        event: Event::Type("x".into()),
        size: 9,
        ..drawing("second")
    };
    let second = tx.add(soup, &other).unwrap();
    tx.commit().unwrap();
    (store, soup, [first, second])
}

#[test]
fn typed_fields_read_what_the_struct_would() -> smolsoup::Result<()> {
    for is_declared in [false, true] {
        let ((store, _, both), d) = (two_drawings(is_declared), Drawing::fields());
        let view = store.read()?;
        let [first, second] = both.map(|one| view.entry(one).unwrap());
        let title: &str = first.get(d.long_title())?;
        assert!(std::ptr::eq(title, first.get("longTitle").as_str().unwrap()));
        assert_eq!(
            (first.get(d.r#type())?, first.get(d.size())?, second.get(d.size())?),
            (None, 7, 9)
        );
        assert_eq!(
            (
                first.get(d.colour())?,
                first.get(d.origin().x())?,
                first.get(d.origin().fields().range())?
            ),
            (0xFF, 1, 0.5)
        );
        assert_eq!(
            (first.get(d.corner().x())?, first.get(d.tags())?, first.get(d.tags().at(1))?),
            (None, vec!["ink", "水"], Some("水"))
        );
        assert_eq!(
            (
                first.get(d.shapes().any().circle_size())?,
                first.get(d.shapes().any().big_box_size())?
            ),
            (vec![3], vec!["3"])
        );
        assert_eq!(first.get(d.shapes().any().dot().x())?, [1]);
        assert_eq!(
            (
                first.get(d.paint().mixed_1())?,
                first.get(d.paint().named())?,
                second.get(d.paint())?
            ),
            (Some(5), None, Paint::Clear)
        );
        assert_eq!(
            (
                first.get(d.event().move_to().x())?,
                first.get(d.event().r#type())?,
                second.get(d.event().r#type())?
            ),
            (Some(1), None, Some("x"))
        );
        assert_eq!(
            (first.get(d.by_name().key("a.b").x())?, first.get(d.by_number().key(8))?),
            (Some(1), Some("eight".to_string()))
        );
        assert_eq!(
            (second.get(d.parent().long_title())?, first.get(d.parent().long_title())?),
            (Some("first"), None)
        );
        assert_eq!(second.get(d.parent().twin().parent().long_title())?, None);
    }
    Ok(())
}

#[test]
fn typed_conditions_find_the_same_with_an_index_on_the_field() -> smolsoup::Result<()> {
    let ((store, soup, [first, _]), d) = (two_drawings(true), Drawing::fields());
    let conditions = [
        (d.long_title().prefix("sec"), vec![2]),
        (d.size().eq(7), vec![1]),
        (d.colour().is_in([0xFF]), vec![1, 2]),
        (d.tags().has("水").and(!d.tags().any().eq("oil")), vec![1, 2]),
        (d.shapes().any().circle_size().range(1..4), vec![1]),
        (d.shapes().any().is_nothing().or(d.paint().is_named()), vec![1]),
        (d.paint().is_clear().and(d.event().is_type()), vec![2]),
        (d.paint().is_mixed(), vec![1]),
        (d.by_number().key(8).eq("eight"), vec![1, 2]),
        (d.parent().eq(first), vec![2]),
        (d.parent().is_none(), vec![1]),
        (d.parent().shapes().any().big_box_size().eq("3"), vec![2]),
    ];
    let mut tx = store.write()?;
    for _ in 0..2 {
        for (place, (condition, ids)) in conditions.iter().enumerate() {
            assert_eq!(
                tx.query(soup).matching(condition.clone()).ids()?,
                *ids,
                "condition {place}"
            );
        }
        for index in [
            Index::on(d.size()),
            Index::on(d.colour()),
            Index::on(d.parent()),
            Index::on(d.shapes().any().circle_size()),
        ] {
            tx.add_index(soup, index)?;
        }
    }
    assert_eq!(
        tx.query(soup).matching(conditions[4].0.clone()).explain()?.index.unwrap(),
        r#"shapes[*]["type"="circle"].size"#
    );
    assert_eq!(tx.query(soup).order_by(d.size().descending()).ids()?, [2, 1]);
    Ok(())
}

#[test]
fn a_typed_write_leaves_an_entry_that_loads() -> smolsoup::Result<()> {
    for is_declared in [false, true] {
        let ((store, _, [first, second]), d) = (two_drawings(is_declared), Drawing::fields());
        let mut tx = store.write()?;
        tx.set(first, d.r#type(), "sketch")?;
        tx.set(first, d.colour(), 0xABCDEF)?;
        tx.set(first, d.shapes().at(0).circle_size(), 4)?;
        tx.set(first, d.by_number().key(9), "nine")?;
        tx.set(first, d.by_number().key(10), "ten")?;
        tx.set(first, d.by_number().key(10), "Ten")?;
        assert!(
            tx.remove_at(first, d.by_number().key(8))?
                && tx.remove_at(second, d.by_number().key(8))?
        );
        tx.set(second, d.by_number().key(1), "one")?;
        assert_eq!(tx.entry(second)?.get(d.by_number())?, [(1, "one".to_string())].into());
        tx.push(first, d.tags(), "oil")?;
        tx.remove_at(first, d.tags().at(0))?;
        let refused = [
            tx.set(first, d.corner().x(), 1),
            tx.set(first, d.paint().named(), "red"),
            tx.set(second, d.paint().mixed_0(), 1),
            tx.set(first, d.shapes().at(1).circle_size(), 4),
            tx.set(first, d.event().r#type(), "x"),
        ];
        assert!(
            refused.iter().all(|result| matches!(result, Err(Error::CannotChange { .. }))),
            "{refused:?}"
        );

        let mut expected = Drawing {
            r#type: Some("sketch".into()),
            colour: 0xABCDEF,
            tags: vec!["水".into(), "oil".into()],
            ..drawing("first")
        };
        expected.shapes[0] = Shape::Circle { size: 4 };
        expected.by_number = [(9, "nine".into()), (10, "Ten".into())].into();
        assert_eq!(tx.load(first)?, Some(expected));
        assert_eq!(tx.entry(first)?.get("colour").as_str(), Some("abcdef"));
    }
    Ok(())
}

#[test]
fn a_default_that_may_not_be_stored_is_not_queried_without_a_description() {
    let (store, soup, _) = two_drawings(false);
    let message =
        refusal(store.read().unwrap().query(soup).eq(Drawing::fields().size(), 7).count());
    assert!(message.contains("`size` has a default") && message.contains("`declare`"), "{message}");
}

#[test]
fn a_value_of_another_type_is_named_with_its_entry_and_path() {
    let ((store, _, [first, _]), d) = (two_drawings(false), Drawing::fields());
    let mut tx = store.write().unwrap();
    tx.set(first, "tags[1]", 5).unwrap();
    tx.remove_at(first, "longTitle").unwrap();
    let entry = tx.entry(first).unwrap();
    assert!(refusal(entry.get(d.tags())).starts_with("drawings/1, at tags[1]: "));
    assert_eq!(
        refusal(entry.get(d.long_title())),
        "drawings/1, at longTitle: this field is missing"
    );
    assert_eq!(d.r#type().to_path().unwrap().to_string(), r#"["a.b"]"#);
}

#[test]
fn a_field_of_nested_options_reads_as_the_whole_struct_does() {
    #[derive(Serialize, Deserialize, Object)]
    struct Answer {
        rating: Option<Option<u8>>,
        remark: Option<Option<Option<String>>>,
    }
    let store = Store::temporary().unwrap();
    let answers = store.declare::<Answer>("answers").unwrap();
    let fields = Answer::fields();
    let mut tx = store.write().unwrap();
    for rating in [None, Some(None), Some(Some(3))] {
        for remark in [None, Some(rating.map(|own| own.map(|_| "good")))] {
            let owned = remark.map(|own| own.map(|own| own.map(String::from)));
            let answer = tx.add(answers, &Answer { rating, remark: owned }).unwrap();
            let entry = tx.entry(answer).unwrap();
            assert_eq!(entry.get(fields.rating()).unwrap(), rating);
            assert_eq!(entry.get(fields.remark()).unwrap(), remark);
        }
    }
}
