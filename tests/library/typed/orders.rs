//! A field's type gives its order.

use chrono::{DateTime, FixedOffset};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use smolsoup::{Aggregate, Descending, Index, Object, Store, value};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::refusal;

/// In their order, which is not that of their text.
const TIMES: [&str; 5] = [
    "1969-12-31T23:59:59.5Z",
    "2027-01-01T09:00:00+02:00",
    "2027-01-01T08:00:00Z",
    "2027-01-01T08:00:00.25Z",
    "2026-12-31T23:30:00-09:00",
];
const PRICES: [&str; 5] = ["-10", "-9.5", "0.10", "9.50", "10.00"];
const VERSIONS: [&str; 5] = ["v1.2", "v1.9", "v1.10", "v2", "v10"];
const SIZES: [Size; 5] = [Size::Tiny, Size::Small, Size::Medium, Size::Large, Size::Huge];
const SHUFFLED: [usize; 5] = [3, 0, 4, 2, 1];
const IDS_IN_ORDER: [u64; 5] = [2, 5, 4, 1, 3];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Object)]
enum Size {
    Tiny,
    Small,
    Medium,
    Large,
    Huge,
}

#[derive(Serialize, Deserialize, Object)]
#[soup(order = natural)]
struct Version(String);

#[derive(Serialize, Deserialize, Object)]
struct Sale {
    chrono: DateTime<FixedOffset>,
    jiff: Option<jiff::Timestamp>,
    time: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339")]
    time_text: OffsetDateTime,
    #[soup(order = time)]
    text: String,
    price: Decimal,
    version: Version,
    size: Size,
}

fn sale(rank: usize) -> Sale {
    let text = TIMES[rank];
    let time = OffsetDateTime::parse(TIMES[rank], &Rfc3339).unwrap();
    let chrono = text.parse().unwrap();
    let jiff = text.parse().ok();
    let price = PRICES[rank].parse().unwrap();
    Sale {
        chrono,
        jiff,
        time,
        time_text: time,
        text: text.into(),
        price,
        version: Version(VERSIONS[rank].into()),
        size: SIZES[rank],
    }
}

#[test]
fn times_decimals_and_variants_order_by_their_type_with_any_kind_of_path() -> smolsoup::Result<()> {
    let mut tx = Store::temporary()?.write()?;
    let s = Sale::fields();
    let middle = sale(2);
    let sales = tx.declare::<Sale>("sales")?;
    SHUFFLED.iter().try_for_each(|&rank| tx.add(sales, &sale(rank)).map(drop))?;
    for is_indexed in [false, true] {
        for path in ["chrono", "jiff", "time", "time_text", "text", "price", "version", "size"] {
            is_indexed.then(|| tx.add_index(sales, Index::on(path))).transpose()?;
            let query = tx.query(sales).order_by(path);
            assert_eq!(
                (query.ids()?, query.explain()?.sorts),
                (IDS_IN_ORDER.to_vec(), !is_indexed),
                "{path}"
            );
        }
        let later = [
            s.chrono().gt(middle.chrono),
            s.jiff().gt(middle.jiff),
            s.time().gt(middle.time),
            s.time_text().gt(middle.time),
            s.text().gt("2027-01-01T09:00:00+01:00"),
            s.price().gt(middle.price),
            s.version().gt(&middle.version),
            s.size().gt(Size::Medium),
        ];
        for (place, condition) in later.into_iter().enumerate() {
            let query = tx.query(sales).matching(condition);
            assert_eq!(
                (query.ids()?, query.explain()?.index.is_some()),
                (vec![1, 3], is_indexed),
                "condition {place}"
            );
        }
        assert_eq!(tx.query(sales).eq("price", 9.5).ids()?, [1]);
        assert_eq!(tx.query(sales).prefix("text", "2026").ids()?, [3]);
        assert_eq!(tx.query(sales).sum::<Decimal>(s.price())?.to_string(), "0.10");
        assert_eq!(tx.query(sales).max(s.chrono())?, Some(sale(4).chrono));
        assert_eq!(tx.query(sales).distinct::<Size>(s.size())?, SIZES);
        assert_eq!(
            tx.query(sales).order_by(Descending("size")).order_by(s.price()).limit(2).ids()?,
            [3, 1]
        );
    }
    assert!(refusal(tx.query(sales).gt("chrono", "yesterday").count()).contains("expected a time"));
    assert!(
        refusal(tx.query(sales).eq("size", "Smal").count())
            .contains(r#"one of the variants "Tiny""#)
    );
    Ok(())
}

#[test]
fn with_no_description_an_operand_or_a_path_says_how_text_is_read() -> smolsoup::Result<()> {
    let mut tx = Store::temporary()?.write()?;
    let middle = sale(2);
    let sales = tx.soup("sales")?;
    SHUFFLED.iter().try_for_each(|&rank| {
        tx.add(sales, &value!({"at": TIMES[rank], "price": PRICES[rank]})).map(drop)
    })?;
    for indexes in [["at", "price"], ["at[time]", "price[number]"]] {
        indexes.iter().try_for_each(|path| tx.add_index(sales, Index::on(path)))?;
        for query in [
            tx.query(sales).gt("at", middle.chrono),
            tx.query(sales).gt("at", middle.jiff),
            tx.query(sales).gt("at", middle.time),
            tx.query(sales).gt("price", middle.price),
        ] {
            assert_eq!(
                (query.ids()?, query.explain()?.index.is_some()),
                (vec![1, 3], indexes[0] != "at")
            );
        }
        assert_eq!(tx.query(sales).order_by("at[time]").ids()?, IDS_IN_ORDER);
    }
    assert_eq!(tx.index(sales, "at[time]")?.get("2027-01-01T07:00:00Z")?.unwrap().id(), 5);
    assert_eq!(
        tx.query(sales).aggregate([Aggregate::sum("price[number]")])?.value::<String>(0)?,
        "0.10"
    );
    assert!(refusal(tx.query(sales).sum::<f64>("price")).contains("sales/1 has text"));
    Ok(())
}

#[test]
fn numbered_variants_are_ordered_as_their_own_ord_has_them() {
    #[derive(
        Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Object,
    )]
    enum Level {
        Error = 40,
        Warning = 30,
        Trace = -1,
        Debug,
        Info = 20,
    }
    #[derive(Serialize, Deserialize, Object)]
    struct Line {
        #[soup(index)]
        level: Level,
    }
    let mut levels = [Level::Error, Level::Warning, Level::Trace, Level::Debug, Level::Info];
    let mut tx = Store::temporary().unwrap().write().unwrap();
    for lines in [tx.declare("declared").unwrap(), tx.soup("undeclared").unwrap()] {
        for level in levels {
            tx.add(lines, &Line { level }).unwrap();
        }
        let field = Line::fields().level();
        let level_of = |line| tx.load(line).unwrap().map(|line: Line| line.level).unwrap();
        let above = tx.query(lines).matching(field.gt(Level::Warning)).references().unwrap();
        assert_eq!(Vec::from_iter(above.into_iter().map(level_of)), [Level::Error]);
        let ordered = tx.query(lines).order_by(field).references().unwrap();
        let ordered = Vec::from_iter(ordered.into_iter().map(level_of));
        levels.sort();
        assert_eq!(ordered, levels);
        levels.reverse();
    }
}
