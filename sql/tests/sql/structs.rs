//! Soups that a program has declared.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use smolsoup::{Object, Ref, Soup, Store};
use smolsoup_sql::Database;

use crate::generator::assert_same_answers;
use crate::twins::{refusal, rows};
use crate::undeclared::native_copy;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Object)]
enum Size {
    Small,
    Large,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Object)]
struct Order {
    #[soup(unique)]
    number: u64,
    #[soup(index, order = time)]
    written: String,
    #[soup(index)]
    placed: jiff::Timestamp,
    #[soup(index)]
    seen: Option<SystemTime>,
    #[soup(index)]
    price: Option<Decimal>,
    #[soup(index)]
    weight: f32,
    #[soup(index)]
    size: Size,
    #[serde(default)]
    is_paid: bool,
    #[soup(index)]
    hash: Vec<u8>,
    #[soup(on_remove = clear)]
    follows: Option<Ref<Order>>,
    parts: BTreeMap<String, f32>,
    huge: i128,
}

fn order(k: u64) -> Order {
    Order {
        number: if k.is_multiple_of(10) { u64::MAX - k * 100_000 } else { k },
        written: format!("2027-01-01T{:02}:00:00+{:02}:00", k % 24, k / 24),
        placed: jiff::Timestamp::from_millisecond(1_800_000_000_000 + (k % 9) as i64 * 500)
            .unwrap(),
        seen: (!k.is_multiple_of(4))
            .then(|| SystemTime::UNIX_EPOCH + Duration::from_millis(k % 7 * 300)),
        price: (!k.is_multiple_of(5)).then(|| Decimal::new(k as i64 % 30 * 50, 2)),
        weight: [0.1, 2.0, f32::NAN, -1.5][k as usize % 4],
        size: if k.is_multiple_of(3) { Size::Small } else { Size::Large },
        is_paid: k.is_multiple_of(2),
        hash: vec![49; k as usize % 3],
        follows: None,
        parts: [("leek".into(), 0.1)].into(),
        huge: (i128::from(k % 5) - 2) << 100,
    }
}

fn orders(count: u64) -> (Store, Soup<Order>, Database) {
    let store = Store::temporary().unwrap();
    let soup = store.declare::<Order>("orders").unwrap();
    let mut tx = store.write().unwrap();
    for k in 1..=count {
        tx.add(soup, &Order { follows: (k > 3).then(|| soup.reference(k / 3)), ..order(k) })
            .unwrap();
    }
    tx.commit().unwrap();
    let database = Database::open(&store).unwrap();
    (store, soup, database)
}

#[test]
fn indexes_never_change_an_answer_whatever_types_the_struct_has() {
    let (store, soup, database) = orders(23);
    // An ordinary table would turn the largest integers into floats.
    let mut tx = store.write().unwrap();
    tx.remove_all([10, 20].map(|id| soup.reference(id))).unwrap();
    tx.commit().unwrap();
    assert!(assert_same_answers(&native_copy(&store, &database), &database, 1, 3000) > 1000);
}

#[test]
fn times_compare_as_instants_whatever_their_offsets() {
    let (_store, _, database) = orders(50);
    let same_instant =
        "SELECT written FROM orders WHERE written = '2026-12-31 19:00:00-05:00' ORDER BY rowid";
    assert_eq!(
        rows(&database, same_instant),
        ["'2027-01-01T01:00:00+01:00'", "'2027-01-01T02:00:00+02:00'"]
    );
    assert_eq!(rows(&database, "SELECT min(written) FROM orders"), ["'2027-01-01T00:00:00+02:00'"]);
    assert_eq!(rows(&database, "SELECT count(*) FROM orders WHERE written < '2027'"), ["3"]);
    assert_eq!(
        rows(
            &database,
            "SELECT placed FROM orders WHERE placed < '2027-01-15T09:00:00.6+01:00' GROUP BY 1"
        ),
        ["'2027-01-15T08:00:00Z'", "'2027-01-15T08:00:00.5Z'"]
    );
    assert_eq!(
        rows(
            &database,
            "SELECT DISTINCT seen FROM orders WHERE seen > '1970-01-01T01:00:01.5+01:00'"
        ),
        ["'1970-01-01T00:00:01.8Z'"]
    );
}

#[test]
fn decimals_and_large_integers_compare_as_numbers_and_lose_no_digit() {
    let (store, soup, database) = orders(30);
    assert_eq!(
        rows(
            &database,
            "SELECT price FROM orders WHERE price > 9 AND price <= '11' ORDER BY price"
        ),
        ["'9.50'", "'10.50'", "'11.00'"]
    );
    assert_eq!(
        rows(&database, "SELECT rowid FROM orders WHERE number = '18446744073708551615'"),
        ["10"]
    );
    rows(&database, "UPDATE orders SET price = '1234567890.123456789012345670' WHERE rowid = 1");
    rows(
        &database,
        "UPDATE orders SET (price, huge) = (SELECT price, huge FROM orders WHERE rowid = 1), number = '18446744073709551615' WHERE rowid = 2",
    );
    let second = store.read().unwrap().load(soup.reference(2)).unwrap().unwrap();
    assert_eq!(
        (second.price.unwrap().to_string(), second.number, second.huge),
        ("1234567890.123456789012345670".into(), u64::MAX, -1 << 100)
    );
    assert!(
        refusal(&database, "UPDATE orders SET price = price + 1 WHERE rowid = 1")
            .contains("decimal")
    );
}

#[test]
fn writes_obey_the_struct_and_its_rules() {
    let (store, soup, database) = orders(4);
    rows(
        &database,
        r#"INSERT INTO orders (number, written, placed, weight, size, hash, follows, parts, huge)
        VALUES (9, '2027-01-01', '2027-01-15 08:00:00', 0.1, 'Small', x'01', 1, '{"salt":0.3}', 5)"#,
    );
    let new = store.read().unwrap().load(soup.reference(5)).unwrap().unwrap();
    assert_eq!(
        (new.is_paid, new.hash, new.follows, new.parts["salt"]),
        (false, vec![1], Some(soup.reference(1)), 0.3)
    );
    for (change, cause) in [
        ("number = 1", "unique index"),
        ("number = -1", "fits u64"),
        ("size = 'Medium'", "Small"),
        ("is_paid = 2", "boolean"),
        ("weight = NULL", "NOT NULL"),
        ("parts = '{\"a\":\"b\"}'", "parts.a"),
    ] {
        let message = refusal(&database, &format!("UPDATE orders SET {change} WHERE rowid = 5"));
        assert!(message.contains(cause), "{message}");
    }
    rows(&database, "DELETE FROM orders WHERE number = 1");
    assert_eq!(rows(&database, "SELECT count(*), count(follows) FROM orders"), ["4|0"]);
}

#[test]
fn a_table_whose_soup_has_been_migrated_is_refused_until_it_is_listed_again() {
    mod first {
        #[derive(serde::Serialize, serde::Deserialize, smolsoup::Object)]
        pub struct Note {
            pub name: String,
        }
    }
    #[derive(Serialize, Deserialize, Object)]
    struct Note {
        #[serde(alias = "name")]
        title: String,
    }
    let store = Store::temporary().unwrap();
    store.declare::<first::Note>("notes").unwrap();
    let mut database = Database::open(&store).unwrap();
    rows(&database, "INSERT INTO notes VALUES ('Leeks')");
    store.declare::<Note>("notes").unwrap();
    assert!(refusal(&database, "SELECT name FROM notes").contains("has changed"));
    database.refresh().unwrap();
    assert_eq!(rows(&database, "SELECT title FROM notes"), ["'Leeks'"]);
}
