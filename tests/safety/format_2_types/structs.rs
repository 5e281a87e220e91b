//! The structs that `format-2-types.soup` was declared with, by the release of format 2. They must not change.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smolsoup::{Index, Object, Ref, Result, Soup, Steps, Store};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Versioned<T> {
    pub version: u32,
    pub value: T,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, Object)]
#[serde(untagged)]
pub enum Place {
    Number(u32),
    Named { name: String },
}

#[derive(Debug, PartialEq, Serialize, Deserialize, Object)]
#[serde(tag = "kind")]
pub enum Body {
    Text { text: String },
    Empty,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, Object)]
pub struct Label {
    pub code: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, Object)]
pub struct File {
    pub name: String,
    pub next: Option<Ref<File>>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, Object)]
pub struct Item {
    #[soup(unique, search)]
    #[serde(alias = "name")]
    pub title: String,
    #[soup(index)]
    #[serde(with = "jiff::fmt::serde::timestamp::second::required")]
    pub seen: jiff::Timestamp,
    #[serde(with = "time::serde::rfc3339::option")]
    pub sent: Option<time::OffsetDateTime>,
    #[soup(unique)]
    pub day: time::Date,
    #[soup(index)]
    pub made: chrono::DateTime<chrono::Utc>,
    #[soup(index)]
    pub version: semver::Version,
    pub id: uuid::Uuid,
    pub took: Duration,
    pub narrow: f32,
    pub wide: f64,
    pub price: Versioned<rust_decimal::Decimal>,
    #[soup(search)]
    pub place: Place,
    #[serde(flatten)]
    pub body: Body,
    #[serde(flatten)]
    pub label: Option<Label>,
    #[soup(index)]
    pub tags: indexmap::IndexSet<String>,
    pub counts: indexmap::IndexMap<String, u8>,
    pub extra: serde_json::Value,
    pub pairs: BTreeMap<u8, (String, std::path::PathBuf)>,
    pub file: Option<Ref<File>>,
}

pub fn declare(store: &Store) -> Result<Soup<Item>> {
    store.declare_with("items", &Steps::new().step(1, |_, _| Err("it has been taken".into())))
}

pub fn item(number: u8, file: Option<Ref<File>>) -> Item {
    let seconds = 86_400 * i64::from(number);
    let time = time::OffsetDateTime::from_unix_timestamp(seconds).unwrap();
    let is_first = number == 1;
    Item {
        title: format!("item {number}"),
        seen: jiff::Timestamp::from_second(seconds).unwrap(),
        sent: is_first.then_some(time),
        day: time.date(),
        made: chrono::DateTime::from_timestamp(seconds, 0).unwrap(),
        version: if is_first { "1.0.0" } else { "1.0.0-rc.1" }.parse().unwrap(),
        id: uuid::Uuid::from_u128(number.into()),
        took: Duration::from_millis(1500),
        narrow: 0.1,
        wide: 1e300,
        price: Versioned { version: 1, value: (8 + number).into() },
        place: if is_first { Place::Number(5) } else { Place::Named { name: "home".into() } },
        body: if is_first { Body::Text { text: "Leeks".into() } } else { Body::Empty },
        label: is_first.then(|| Label { code: "x".into() }),
        tags: ["a".to_string(), number.to_string()].into(),
        counts: [("a".to_string(), number)].into(),
        extra: serde_json::json!({"a": [1, "b"]}),
        pairs: [(number, ("a".into(), "b/c".into()))].into(),
        file,
    }
}

/// How the store was made.
#[allow(dead_code, reason = "only the release of format 2 has run it")]
pub fn fill(store: &Store) -> Result<()> {
    let items = declare(store)?;
    let mut tx = store.write()?;
    tx.add_index(items, Index::on("price.value"))?;
    let file = tx.add_loose(&File { name: "a".into(), next: None })?;
    tx.add(items, &item(1, Some(file)))?;
    tx.add(items, &item(2, None))?;
    tx.commit()
}
