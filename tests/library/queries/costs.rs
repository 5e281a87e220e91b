//! The work of a query follows its answer. A damaged page shows what is read: a query that needs none of it must succeed.

use smolsoup::{Condition, Descending, Index, Query, Soup, Store, value};

use crate::fixtures::{Site, damage, pages_of};

const INVOICES: u64 = 2000;

/// Invoices with three lines each. The pages in the middle of both soups are damaged.
fn damaged_shop(site: &Site) -> (Store, Soup, Soup) {
    let store = site.open();
    let mut tx = store.write().unwrap();
    let [invoices, lines] = ["invoices", "lines"].map(|name| tx.soup(name).unwrap());
    for index in [
        Index::on("number").unique(),
        Index::on("day"),
        Index::on("paid"),
        Index::on("dues[*].day"),
    ] {
        tx.add_index(invoices, index).unwrap();
    }
    for index in [Index::on("invoice"), Index::words_in(["text"])] {
        tx.add_index(lines, index).unwrap();
    }
    for n in 1..=INVOICES {
        let paid = (n > 2).then_some(n);
        let invoice = tx
            .add(invoices, &value!({"number": n, "day": n / 2, "paid": paid, "memo": "", "dues": [{"day": n}, {"day": n + 1}]}))
            .unwrap();
        for text in ["leek soup", "soup of leeks", "bread"] {
            tx.add(lines, &value!({"invoice": invoice, "text": text, "count": 1})).unwrap();
        }
    }
    tx.commit().unwrap();
    let pages = [invoices, lines].map(|soup| pages_of(&store.read().unwrap(), soup));
    drop(store);
    for own in pages {
        assert!(own.len() > 4);
        damage(site, &own[own.len() / 2]);
    }
    let store = site.open();
    let snapshot = store.read().unwrap();
    let [invoices, lines] = ["invoices", "lines"].map(|name| snapshot.soup(name).unwrap());
    assert!(
        [invoices, lines].iter().all(|&soup| snapshot.query(soup).eq("other", 1).count().is_err())
    );
    (store, invoices, lines)
}

#[test]
fn a_small_answer_reads_little_of_a_large_soup() {
    let site = Site::with_page_size(8192);
    let (store, invoices, lines) = damaged_shop(&site);
    let snapshot = store.read().unwrap();
    let of_invoices = || snapshot.query(invoices);
    let of_lines = || snapshot.query(lines);
    assert_eq!(
        of_lines().order_by(Descending("invoice.day")).limit(4).ids().unwrap(),
        [5998, 5999, 6000, 5992]
    );
    assert_eq!(of_invoices().max::<u64>("number").unwrap(), Some(INVOICES));
    assert_eq!(
        of_lines().ge("invoice.number", 2).lt("invoice.number", 3).ids().unwrap(),
        [4, 5, 6]
    );
    assert_eq!(
        of_invoices().eq("number", 5).referred_by(&Query::on(lines), "invoice").count().unwrap(),
        1
    );
    assert_eq!(of_invoices().ge("day", 1).first().unwrap().unwrap().id(), 2);
    assert_eq!(
        of_invoices().order_by(Descending("day")).offset(1995).limit(2).ids().unwrap(),
        [4, 5]
    );
    assert_eq!(of_invoices().eq("paid", value!(null)).ids().unwrap(), [1, 2]);
    assert_eq!(of_invoices().matching(!Condition::ge("day", 1)).ids().unwrap(), [1]);
    let is_due = Condition::ge("day", 1990).and(Condition::lt("day", 1991));
    let early = Condition::ge("day", 3).and(Condition::lt("day", 4));
    assert_eq!(of_invoices().any_element("dues", is_due).ids().unwrap(), [1989, 1990]);
    assert_eq!(of_invoices().any_element("dues", early).ids().unwrap(), [2, 3]);
    let by_day = Query::on(lines).order_by(Descending("invoice.day"));
    let mut cursor = by_day.cursor();
    assert_eq!(cursor.move_by(&snapshot, 4).unwrap().unwrap().id(), 5992);
    let mut resumed = by_day.cursor();
    resumed.resume(cursor.position());
    assert_eq!(resumed.clone().next(&snapshot).unwrap().unwrap().id(), 5993);
    assert_eq!(resumed.previous(&snapshot).unwrap().unwrap().id(), 6000);
    for (text, ids) in [(r#""leek soup""#, &[1][..]), ("lee*", &[1, 2])] {
        let hits = of_lines()
            .eq("invoice", invoices.reference(1))
            .search_in([("text", 1.0)], text)
            .hits()
            .unwrap();
        assert_eq!(Vec::from_iter(hits.iter().map(|hit| hit.entry().id())), ids);
    }
}

#[test]
fn a_live_query_reads_little_of_a_large_soup_to_start_and_to_follow_a_commit() {
    let site = Site::with_page_size(8192);
    let (store, invoices, lines) = damaged_shop(&site);
    let mut live = store.live(Query::on(lines).eq("invoice.day", 0)).unwrap();
    let mut search =
        store.live(Query::on(lines).search_in([("text", 1.0)], "bread").limit(2)).unwrap();
    assert_eq!(live.try_next().unwrap().unwrap().inserted.len(), 3);
    assert_eq!(search.try_next().unwrap().unwrap().inserted.len(), 2);
    let set = |entry, path, value: smolsoup::OwnedValue| {
        let mut tx = store.write().unwrap();
        tx.set(entry, path, value).unwrap();
        tx.commit().unwrap();
    };

    set(invoices.reference(INVOICES), "memo", value!("unread"));
    assert!(live.try_next().is_none() && search.try_next().is_none());
    set(invoices.reference(1), "memo", value!("unread"));
    assert_eq!(live.try_next().unwrap().unwrap().changed.len(), 3);
    set(invoices.reference(INVOICES), "day", value!(0));
    assert_eq!(live.try_next().unwrap().unwrap().inserted[0], (3, lines.reference(5998)));
    set(lines.reference(5999), "text", value!("bread bread"));
    assert_eq!(search.try_next().unwrap().unwrap().inserted, [(0, lines.reference(5999))]);
}
