//! Exact sums, and groups by parts of times and by typed fields.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use smolsoup::{
    Aggregate, Condition, Descending, Dialect, Entry, Error, Grouping, Index, Object, Query, Ref,
    Store, value,
};

use super::samples::{store_of, with_and_without};

#[test]
fn prices_in_json_add_up_to_the_cent_with_an_index_and_without() {
    for dialect in [Dialect::Plain, Dialect::Typed] {
        let lines = ["0.10", "0.20"]
            .map(|price| dialect.read(format!(r#"{{"shop": 1, "price": {price}}}"#)).unwrap());
        with_and_without(
            &lines,
            &[Index::on("shop").then("price"), Index::on("price")],
            |view, soup| {
                assert_eq!(view.query(soup).sum::<f64>("price").unwrap(), 0.3);
                assert_eq!(view.query(soup).gt("price", 0).sum::<f64>("price").unwrap(), 0.3);
                let groups = view.query(soup).group_by("shop", [Aggregate::sum("price")]).unwrap();
                assert_eq!(groups[0].value::<f64>(0).unwrap(), 0.3);
            },
        );
    }
}

#[test]
fn a_sum_of_floats_is_exact_whatever_the_threads_the_index_and_the_budget() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut numbers: Vec<f64> =
        (0..1500).map(|_| random.f64() * 10_f64.powi(random.i32(-20..200))).collect();
    numbers.extend(numbers.clone().iter().map(|x| -x));
    numbers.push(std::f64::consts::PI);
    random.shuffle(&mut numbers);
    let (store, things) =
        store_of(&Vec::from_iter(numbers.iter().map(|x| value!({"x": *x}))), &[Index::on("x")]);
    let snapshot = store.read().unwrap();
    let all = snapshot.query(things);
    for query in [
        all.clone(),
        all.clone().threads(2),
        all.clone().threads(7).memory_budget(1024),
        all.by_index("x"),
    ] {
        assert_eq!(query.sum::<f64>("x").unwrap(), std::f64::consts::PI);
    }
}

#[derive(Serialize, Deserialize, Object)]
struct Customer {
    name: String,
}

#[derive(Serialize, Deserialize, Object)]
struct Sale {
    customer: Ref<Customer>,
    at: jiff::Timestamp,
    price: Decimal,
    count: u32,
    reminders: Vec<Reminder>,
}

#[derive(Serialize, Deserialize, Object)]
struct Reminder {
    day: u32,
    is_sent: bool,
}

#[test]
fn typed_fields_group_by_references_and_days_and_ask_about_one_element() {
    let store = Store::temporary().unwrap();
    let customers = store.declare::<Customer>("customers").unwrap();
    let sales = store.declare::<Sale>("sales").unwrap();
    let mut tx = store.write().unwrap();
    let [ada, max] =
        ["Ada", "Max"].map(|name| tx.add(customers, &Customer { name: name.into() }).unwrap());
    for (customer, at, price, count, reminders) in [
        (ada, "2026-12-31T23:30:00Z", "9.90", 1, vec![(1, true), (9, false)]),
        (max, "2027-01-01T00:30:00Z", "10.05", 2, vec![(1, false)]),
        (ada, "2027-01-01T12:00:00Z", "0.10", 3, vec![]),
    ] {
        let reminders =
            reminders.into_iter().map(|(day, is_sent)| Reminder { day, is_sent }).collect();
        let sale = Sale {
            customer,
            at: at.parse().unwrap(),
            price: price.parse().unwrap(),
            count,
            reminders,
        };
        tx.add(sales, &sale).unwrap();
    }
    let sale = Sale::fields();
    let cost = Aggregate::sum_with(|own: Entry<'_, Sale>| {
        own.load().map(|own| own.price * Decimal::from(own.count))
    });
    let best =
        Grouping::new().by(sale.customer()).with("spent", cost).order_by(Descending("spent"));
    let spent = |grouping: &Grouping<'_, Sale>| {
        let groups = tx.query(sales).memory_budget(1024).groups(grouping).unwrap();
        Vec::from_iter(groups.iter().map(|own| {
            (own.key::<Ref<Customer>>().unwrap(), own.get::<Decimal>("spent").unwrap().to_string())
        }))
    };
    assert_eq!(spent(&best), [(max, "20.10".into()), (ada, "10.20".into())]);
    assert_eq!(
        spent(&best.clone().having(Condition::lt("spent", Decimal::from(11)))),
        [(ada, "10.20".into())]
    );
    assert_eq!(spent(&best.having(Condition::eq("key.name", "Max"))), [(max, "20.10".into())]);

    for (hours, expected) in
        [(0, vec![(2026, 1), (2027, 2)]), (1, vec![(2027, 3)]), (-1, vec![(2026, 2), (2027, 1)])]
    {
        let years = Grouping::new().by_year(sale.at()).utc_offset_seconds(hours * 3600);
        let groups = tx.query(sales).groups(&years).unwrap();
        assert_eq!(
            Vec::from_iter(groups.iter().map(|own| (own.key::<i32>().unwrap(), own.count()))),
            expected
        );
    }
    assert_eq!(tx.query(sales).sum::<f64>(sale.price()).unwrap(), 20.05);
    let days = tx.query(sales).groups(&Grouping::new().by_day(sale.at())).unwrap();
    assert_eq!(days[0].key::<jiff::civil::Date>().unwrap(), jiff::civil::date(2026, 12, 31));

    let is_due = sale.reminders().any_element(|own| own.day().le(5).and(own.is_sent().eq(false)));
    let due = Query::on(sales).matching(is_due);
    assert_eq!(due.run(&tx).ids().unwrap(), [2]);
    let are_early = sale.reminders().all_elements(|own| own.day().le(5));
    assert_eq!(tx.query(sales).matching(are_early).ids().unwrap(), [2, 3]);
    assert_eq!(tx.set_where(&due, sale.count(), 7).unwrap(), 1);
    assert_eq!(tx.query(sales).sum::<u32>(sale.count()).unwrap(), 11);
}

#[test]
fn a_walk_of_groups_stops_with_the_programs_own_error() {
    let (store, things) = store_of(&Vec::from_iter((0..100).map(|n| value!({"n": n}))), &[]);
    let mut seen = 0;
    let walked =
        store.read().unwrap().query(things).for_each_group(&Grouping::new().by("n"), |group| {
            seen += 1;
            if group.key::<u32>()? == 2 {
                Err(Box::<dyn std::error::Error>::from("enough"))
            } else {
                Ok(())
            }
        });
    assert!(seen == 3 && !walked.unwrap_err().is::<Error>());
}

#[test]
fn a_refused_set_where_changes_no_entry() {
    let (store, things) =
        store_of(&[value!({"n": 1}), value!({"n": 2})], &[Index::on("n").unique()]);
    let mut tx = store.write().unwrap();
    assert!(tx.set_where(&Query::on(things), "n", 5).is_err());
    assert_eq!(tx.query(things).distinct::<u32>("n").unwrap(), [1, 2]);
}

#[derive(Clone, Copy, Serialize, Deserialize, Object)]
enum Stage {
    Draft,
    Sent,
    Paid,
}

#[derive(Serialize, Deserialize, Object)]
struct Invoice {
    total: Decimal,
    stage: Stage,
    paid: Option<u8>,
}

#[derive(Serialize, Deserialize, Object)]
struct Remark {
    invoice: Ref<Invoice>,
}

#[test]
fn the_keys_of_groups_compare_as_their_types_do_through_references_and_from_closures() {
    let store = Store::temporary().unwrap();
    let invoices = store.declare::<Invoice>("invoices").unwrap();
    let remarks = store.declare::<Remark>("remarks").unwrap();
    let mut tx = store.write().unwrap();
    for (total, stage, paid) in [
        ("9", Stage::Draft, Some(1)),
        ("20.0", Stage::Sent, None),
        ("20.00", Stage::Paid, Some(2)),
        ("100", Stage::Paid, Some(2)),
    ] {
        let invoice =
            tx.add(invoices, &Invoice { total: total.parse().unwrap(), stage, paid }).unwrap();
        tx.add(remarks, &Remark { invoice }).unwrap();
    }
    let by_invoice = || Grouping::new().by("invoice");
    let ids = |grouping| -> smolsoup::Result<Vec<u64>> {
        tx.query(remarks)
            .groups(&grouping)?
            .iter()
            .map(|own| Ok(own.key::<Ref<Invoice>>()?.id()))
            .collect()
    };
    assert_eq!(ids(by_invoice().order_by("key.total")).unwrap(), [1, 2, 3, 4]);
    assert_eq!(ids(by_invoice().order_by("key.stage")).unwrap(), [1, 2, 3, 4]);
    assert_eq!(ids(by_invoice().having(Condition::gt("key.total", 10))).unwrap(), [2, 3, 4]);
    assert_eq!(
        ids(by_invoice().having(Condition::ge("key.stage", Stage::Sent))).unwrap(),
        [2, 3, 4]
    );
    for (grouping, cause) in [
        (by_invoice().order_by("key.totl"), "totl"),
        (by_invoice().having(Condition::eq("key.stage", "Payed")), "Payed"),
        (by_invoice().by("invoice.stage").order_by("key.total"), "`key[0]`, `key[1]`"),
        (by_invoice().with("count", Aggregate::sum("invoice.total")), "two values with the name"),
        (by_invoice().utc_offset_seconds(9_999_999), "26 hours"),
        (by_invoice().by_closure(|_| Ok((Decimal::ONE, 1))), "give each part a closure"),
    ] {
        let error = ids(grouping).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }

    let counts = |grouping| {
        Vec::from_iter(tx.query(invoices).groups(&grouping).unwrap().iter().map(|own| own.count()))
    };
    assert_eq!(
        counts(Grouping::new().by_closure(|own: Entry<'_, Invoice>| Ok(Some(own.load()?.total)))),
        [1, 2, 1]
    );
    assert_eq!(
        counts(Grouping::new().by_closure(|own: Entry<'_, Invoice>| Ok(own.load()?.stage))),
        [1, 1, 2]
    );
    assert_eq!(counts(Grouping::new().by("paid").reverse()), [2, 1, 1]);
}
