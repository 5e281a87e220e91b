//! Whatever a schema takes from JSON loads in the program, and a query finds it by the value that it loads as.

use std::collections::BTreeMap;
use std::fmt::Debug;

use fastrand::Rng;
use rust_decimal::Decimal;
use serde::Serialize;
use serde::de::DeserializeOwned;
use smolsoup::{Dialect, Object, Result};

use super::{assert_refused, loaded, object};
use crate::fixtures::Site;

object! {
    struct Holder<T> { value: T }
}

fn pick<'t>(rng: &mut Rng, choices: &[&'t str]) -> &'t str {
    choices[rng.usize(..choices.len())]
}

fn time(rng: &mut Rng) -> String {
    let date = match rng.bool() {
        true => format!("{:04}-{:02}-{:02}", rng.u16(..10_000), rng.u8(1..13), rng.u8(1..30)),
        false => pick(
            rng,
            &[
                "9999-12-31",
                "9999-12-30",
                "9999-12-29",
                "9999-12-28",
                "0000-01-01",
                "-0001-01-01",
                "+10000-01-01",
                "+002027-01-01",
                "2027-02-29",
                "2028-02-29",
                "2027-1-1",
                "20270101",
                "2016-12-31",
            ],
        )
        .into(),
    };
    if rng.u8(..6) == 0 {
        return format!("{date:?}");
    }
    let parts = [
        pick(rng, &["T", "T", "T", " ", "t"]),
        pick(
            rng,
            &[
                "00:00:00", "00:00:00", "23:59:59", "12:30:05", "23:59:60", "24:00:00", "8:00:00",
                "08:00",
            ],
        ),
        pick(rng, &["", "", "", ".5", ".000", ".999999999", ".1234567891", "."]),
        pick(
            rng,
            &[
                "",
                "",
                "Z",
                "Z",
                "z",
                "+00:00",
                "-00:00",
                "+05:45",
                "-23:59",
                "+23:59",
                "+24:00",
                "+0200",
                "+02",
                " UTC",
                "+01:00:30",
                "+02:00[+02:00]",
                "+00:60",
            ],
        ),
    ];
    format!("\"{date}{}\"", parts.concat())
}

fn number(rng: &mut Rng) -> String {
    let mut digits =
        |most: usize| String::from_iter((0..rng.usize(1..=most)).map(|_| rng.digit(10)));
    let short = digits(3);
    let long = digits(42);
    let fraction = digits(32);
    let whole =
        pick(rng, &["0", &short, &short, &long, "255", "256", "16777217", "9007199254740993"])
            .trim_start_matches('0');
    let parts = [
        pick(rng, &["", "", "-"]),
        if whole.is_empty() { "0" } else { whole },
        &match rng.u8(..4) {
            0 => format!(".{fraction}"),
            1 => format!(".{short}"),
            _ => String::new(),
        },
        pick(rng, &["", "", "", "", "e2", "e-3", "E+30", "e39", "e300", "e-50", "e999"]),
    ]
    .concat();
    if rng.bool() { format!("{parts:?}") } else { parts }
}

fn other(rng: &mut Rng) -> String {
    let id = uuid::Uuid::from_u128(rng.u128(..));
    let ids = [
        id.to_string(),
        id.simple().to_string(),
        id.urn().to_string(),
        id.to_string().to_uppercase(),
    ];
    let id = format!("{:?}", ids[rng.usize(..ids.len())]);
    pick(
        rng,
        &[
            &id,
            &id,
            &id,
            "null",
            "true",
            "\"\"",
            "\"é\"",
            "\"ab\"",
            "[]",
            "{}",
            "[1,2]",
            "[5,2000000000]",
            "[2027,31]",
            "{\"secs\":1,\"nanos\":5}",
            "\"PT1H\"",
            "\"P1M\"",
            "\"1.0.0\"",
            "\"1.0.0-rc.1\"",
            "\"08:00\"",
            "\"08:00:00.50\"",
        ],
    )
    .into()
}

/// Gives a soup of `T` random JSON, as the command and as the program. The command has to take some if `is_known`.
#[track_caller]
fn assert_loads_what_it_takes<T: Serialize + DeserializeOwned + Debug + 'static>(is_known: bool) {
    let site = Site::new();
    let program = site.open();
    let items = program.declare::<Holder<T>>("items").unwrap();
    let rng = &mut Rng::with_seed(23);
    for (store, has_to_take_some) in [(site.open(), is_known), (program, true)] {
        let mut tx = store.write().unwrap();
        let mut taken = 0;
        for round in 0..900 {
            let json = format!(r#"{{"value": {}}}"#, [time, number, other][round % 3](rng));
            let Ok(entry) = tx.add_json(items, &json, Dialect::Plain) else { continue };
            let holder = tx.load(entry).unwrap_or_else(|error| panic!("{json}: {error}")).unwrap();
            let found =
                tx.query(items).eq(Holder::<T>::fields().value(), &holder.value).references();
            assert!(
                found.unwrap().contains(&entry),
                "{json} loads as {holder:?}, and is not found so"
            );
            taken += 1;
        }
        assert_eq!(taken > 0, has_to_take_some, "it has taken {taken}");
    }
}

macro_rules! types {
    ($($is_known:literal: $($test:ident $type:ty),+;)+) => {
        mod whatever_is_taken_loads_as {
            $($(
                #[test]
                fn $test() {
                    super::assert_loads_what_it_takes::<$type>($is_known);
                }
            )+)+
        }
    };
}

types! {
    true: a_u8 u8, an_i64 i64, a_u128 u128, an_f32 f32, an_f64 f64, a_bool bool, a_char char, a_string String,
        a_uuid uuid::Uuid, a_decimal rust_decimal::Decimal, a_big_decimal bigdecimal::BigDecimal,
        a_jiff_timestamp jiff::Timestamp, a_jiff_date jiff::civil::Date, a_jiff_date_and_time jiff::civil::DateTime,
        a_chrono_instant chrono::DateTime<chrono::Utc>, a_chrono_offset_time chrono::DateTime<chrono::FixedOffset>,
        a_chrono_date chrono::NaiveDate, a_chrono_date_and_time chrono::NaiveDateTime;
    false: a_jiff_zoned_time jiff::ZonedDateTime, a_jiff_time_of_day jiff::civil::Time, a_jiff_duration jiff::SignedDuration,
        a_chrono_duration chrono::TimeDelta, a_time_instant time::OffsetDateTime, a_time_date time::Date,
        a_time_duration time::Duration, a_std_duration std::time::Duration, a_version semver::Version;
}

#[test]
fn a_declared_soup_takes_the_spellings_that_its_queries_do() -> Result<()> {
    object! {
        struct Sale {
            price: Decimal,
            jiff: jiff::Timestamp,
            naive: chrono::NaiveDateTime,
            day: jiff::civil::Date,
            by_hour: BTreeMap<u8, Decimal>,
        }
    }
    let site = Site::new();
    let sales = site.open().declare::<Sale>("items")?;
    let store = site.open();
    let mut tx = store.write()?;
    let time = "2021-01-01 00:00:00";
    let json = format!(
        r#"{{"price": 0.99, "jiff": "{time}", "naive": "{time}", "day": "{time}", "by_hour": {{"8": 1}}}}"#
    );
    let sale = tx.add_json(sales, json, Dialect::Plain)?;
    assert_eq!(
        tx.entry(sale)?.to_json()?,
        r#"{"price":"0.99","jiff":"2021-01-01T00:00:00Z","naive":"2021-01-01T00:00:00","day":"2021-01-01","by_hour":{"$pairs":[[8,"1"]]}}"#
    );
    assert_refused(tx.set(sale, "jiff", "9999-12-31T23:59:59Z"), "expected a time such as");
    assert_refused(tx.set(sale, "naive", "2021-01-01T00:00:00+02:00"), "expected a time such as");
    assert_refused(tx.set(sale, "day", "2021-01-01 08:00:00"), "expected a date such as");
    tx.commit()?;
    assert_eq!(loaded::<Sale>(&store)[0].price, Decimal::new(99, 2));
    Ok(())
}

#[test]
fn each_time_type_takes_its_own_limits_and_a_narrower_one_is_held_against_the_entries() -> Result<()>
{
    type Chrono = Holder<chrono::DateTime<chrono::Utc>>;
    let site = Site::new();
    let items = site.open().declare::<Chrono>("items")?;
    let mut command = site.open().write()?;
    command.add_json(items, r#"{"value": "9999-12-31T23:59:59Z"}"#, Dialect::Plain)?;
    command.commit()?;

    let store = site.open();
    assert_refused(store.declare::<Holder<jiff::Timestamp>>("items"), "items/1, at value: ");
    let items = store.declare::<Chrono>("items")?;
    let latest = store.declare("latest")?;
    let mut tx = store.write()?;
    tx.add(items, &Holder { value: chrono::DateTime::<chrono::Utc>::MAX_UTC })?;
    tx.add(latest, &Holder { value: jiff::Timestamp::MAX })?;
    tx.add(latest, &Holder { value: jiff::Timestamp::MIN }).map(drop)
}

#[test]
fn a_map_with_integer_keys_from_json_loads_inside_a_tagged_enum() -> Result<()> {
    object! {
        #[serde(tag = "kind")]
        enum Prices { ByHour { hours: BTreeMap<u8, Decimal> } }
    }
    let mut tx = smolsoup::Store::temporary()?.write()?;
    let prices = tx.declare::<Prices>("prices")?;
    let entry = tx.add_json(
        prices,
        r#"{"kind": "ByHour", "hours": {"8": 1.5, "9": "2"}}"#,
        Dialect::Plain,
    )?;
    tx.set(entry, "hours.10", 3)?;
    let hours = [(8, Decimal::new(15, 1)), (9, 2.into()), (10, 3.into())].into();
    assert_eq!(tx.load(entry)?, Some(Prices::ByHour { hours }));
    Ok(())
}

#[test]
fn a_decimal_from_json_keeps_every_digit_or_is_refused() -> Result<()> {
    super::foreign! {
        struct Wrapped { price: Decimal }
    }
    object! {
        struct Sale { price: Decimal, weight: f64, wrapped: Option<Wrapped> }
    }
    let mut tx = smolsoup::Store::temporary()?.write()?;
    let sales = tx.declare::<Sale>("sales")?;
    for price in ["1234567890123456.78", "1.000000000000000000001", "10.50"] {
        let sale =
            tx.add_json(sales, format!(r#"{{"price": {price}, "weight": 1.50}}"#), Dialect::Plain)?;
        assert_eq!(tx.entry(sale)?.to_json()?, format!(r#"{{"price":"{price}","weight":1.5}}"#));
        tx.set_json(sale, "price", format!("-{price}"), Dialect::Plain)?;
        assert_eq!(tx.entry(sale)?.load()?.price.to_string(), format!("-{price}"));
    }
    let sale = sales.reference(1);
    assert_refused(tx.set(sale, "price", 0.1 + 0.2), "expected a decimal such as");
    assert_refused(
        tx.set_json(sale, "wrapped", r#"{"price": 1234567890123456.78}"#, Dialect::Plain),
        "write it as a string",
    );
    tx.set_json(sale, "wrapped", r#"{"price": 10.50}"#, Dialect::Plain)
}
