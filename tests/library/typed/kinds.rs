//! A type means in the store what it means in the program, or the call is refused.

use std::collections::{BTreeSet, HashMap};

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use smolsoup::{Aggregate, Error, Object, Ref, Store, value};

use super::refusal;

#[derive(Debug, Serialize, Deserialize, Object)]
struct User {
    id: uuid::Uuid,
}

#[derive(Debug, Serialize, Deserialize, Object)]
struct Line {
    #[soup(on_remove = refuse)]
    seller: Seller,
    vat: u8,
    net: Decimal,
}

type Seller = Option<Ref<User>>;
type Lines = Option<Box<Vec<Line>>>;
type Tags = BTreeSet<String>;
type Prices = HashMap<String, Vec<Decimal>>;

#[derive(Debug, Default, Serialize, Deserialize, Object)]
struct Invoice {
    lines: Lines,
    #[soup(unique)]
    tags: Tags,
    prices: Prices,
}

#[test]
fn the_attributes_and_orders_inside_a_type_alias_count() -> smolsoup::Result<()> {
    let mut tx = Store::temporary()?.write()?;
    let users = tx.declare("users")?;
    let invoices = tx.declare("invoices")?;
    let user = tx.add(users, &User { id: uuid::Uuid::max() })?;
    let lines = [(7, 10), (19, 100), (7, 1)].map(|(vat, net)| Line {
        seller: Some(user),
        vat,
        net: net.into(),
    });
    let prices = [("a".to_string(), vec![9.into(), 10.into()])].into();
    let invoice = tx.add(
        invoices,
        &Invoice {
            lines: Some(Box::new(lines.into())),
            tags: ["a".into(), "b".into()].into(),
            prices,
        },
    )?;

    assert!(matches!(tx.remove(user), Err(Error::StillReferredTo { .. })));
    assert!(matches!(
        tx.add(invoices, &Invoice { tags: ["a".into()].into(), ..Invoice::default() }),
        Err(Error::Duplicate { .. })
    ));
    assert_eq!(tx.query(invoices).max("prices.a[*]")?, Some(Decimal::TEN));
    let groups = tx.query(invoices).group_by("lines[*].vat", [Aggregate::sum("lines[*].net")])?;
    assert_eq!([groups[0].value::<Decimal>(0)?, groups[1].value(0)?], [11.into(), 100.into()]);

    tx.set(user, "id", uuid::Uuid::max().to_string().to_uppercase())?;
    assert_eq!(tx.query(users).eq("id", uuid::Uuid::max()).count()?, 1);

    let refusals = [
        (
            refusal(tx.set(invoice, "lines[0].seller", invoice)),
            "expected a reference to a `User`, found one to a `Invoice`",
        ),
        (refusal(tx.push(invoice, "tags", "a")), "no element twice"),
        (refusal(tx.set(invoice, "tags", ["c", "c"])), "no element twice"),
        (refusal(tx.set(user, "id", "ffff")), "at id: "),
        (refusal(tx.query(invoices).eq("tags", ["b", "a"]).count()), "does not compare as a whole"),
        (
            refusal(tx.query(invoices).eq("lines[*]", value!({"net": "10.0"})).count()),
            "does not compare as a whole",
        ),
        (refusal(tx.query(invoices).group_by("prices", [])), "does not compare as a whole"),
    ];
    refusals
        .iter()
        .for_each(|(message, expected)| assert!(message.contains(expected), "{message}"));
    Ok(())
}

#[test]
fn an_order_is_the_types_own_or_an_error() -> smolsoup::Result<()> {
    #[derive(Serialize, Deserialize, Object)]
    #[serde(tag = "is")]
    enum Level {
        Low,
        High,
    }
    #[derive(Serialize, Deserialize)]
    struct Bare(String);
    #[derive(Serialize, Deserialize, Object)]
    struct Row {
        level: Level,
        #[soup(index)]
        bare: Bare,
        #[soup(index)]
        #[serde(with = "time::serde::rfc2822")]
        sent: time::OffsetDateTime,
    }
    let mut tx = Store::temporary()?.write()?;
    let row = Row::fields();
    let rows = tx.declare("rows")?;
    for (level, n) in [(Level::High, 10), (Level::Low, 9)] {
        tx.add(
            rows,
            &Row { level, bare: Bare(n.to_string()), sent: time::OffsetDateTime::UNIX_EPOCH },
        )?;
    }
    let all = || tx.query(rows);
    assert_eq!(
        [
            all().order_by(row.level()).ids()?,
            all().gt(row.level(), Level::Low).ids()?,
            all().order_by("bare[number]").ids()?
        ],
        [vec![2, 1], vec![1], vec![2, 1]]
    );
    assert_eq!(all().eq(row.bare(), Bare("9".into())).matching(row.level().is_low()).ids()?, [2]);
    for message in [
        refusal(all().order_by(row.bare()).ids()),
        refusal(all().gt(row.bare(), Bare("9".into())).ids()),
        refusal(all().max::<String>(row.bare())),
    ] {
        assert!(message.contains("whose order is not known"), "{message}");
    }
    assert!(refusal(all().order_by(row.sent()).ids()).contains("cannot be read in that way"));
    Ok(())
}

#[test]
fn the_derive_works_on_a_struct_that_a_macro_is_given() {
    macro_rules! stored {
        ($item:item) => {
            #[derive(Serialize, Deserialize, Object)]
            $item
        };
    }
    stored!(
        struct Tag {
            name: String,
        }
    );

    let store = Store::temporary().unwrap();
    let tags = store.declare::<Tag>("tags").unwrap();
    let mut tx = store.write().unwrap();
    let tag = tx.add(tags, &Tag { name: "new".into() }).unwrap();
    assert_eq!(tx.entry(tag).unwrap().get(Tag::fields().name()).unwrap(), "new");
}
