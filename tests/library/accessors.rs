//! The small calls that no scenario happens to make.

use std::time::Duration;

use smolsoup::heap::Heap;
use smolsoup::{Error, Index, Query};

use crate::fixtures::temporary;

#[test]
fn the_widest_integers_are_read_where_they_fit() {
    let heap = Heap::from_value(&(i128::MIN, u128::MAX)).unwrap();
    let [least, greatest] = [0, 1].map(|place| heap.root().get(place));
    assert_eq!((least.as_i128(), least.as_u128()), (Some(i128::MIN), None));
    assert_eq!((greatest.as_i128(), greatest.as_u128()), (None, Some(u128::MAX)));
    assert!(!least.is_invalid() && !least.get("key").is_invalid());
}

#[test]
fn an_index_says_how_it_compares() {
    let how = |index: Index| (index.is_caseless(), index.is_folded());
    let all = [Index::on("a"), Index::on("a").caseless(), Index::on("a").folded(), Index::words()];
    assert_eq!(all.map(how), [(false, false), (true, false), (false, true), (false, true)]);
}

#[test]
fn writes_by_query_and_checked_writes_do_all_or_nothing() {
    #[derive(serde::Serialize, serde::Deserialize, PartialEq, Debug)]
    #[serde(untagged)]
    enum Amount {
        Cents(u32),
        Euros(u32),
    }
    let store = temporary(1024);
    let subscription = store.subscribe().unwrap();
    let mut tx = store.write().unwrap();
    let amounts = tx.soup("amounts").unwrap();
    tx.add_index(amounts, Index::on("").unique()).unwrap();
    let [one, two] = [1, 2].map(|n| tx.add(amounts, &Amount::Cents(n)).unwrap());
    let same = tx.update_where(&Query::on(amounts), |amount| *amount = Amount::Cents(7));
    assert!(matches!(same, Err(Error::Duplicate { .. })));
    let updated =
        tx.update_where(&Query::on(amounts).gt("", 1), |amount| *amount = Amount::Cents(7));
    assert_eq!(updated.unwrap(), 1);
    assert!(matches!(tx.replace_checked(one, &Amount::Euros(3)), Err(Error::NoRoundTrip { .. })));
    assert_eq!([one, two].map(|entry| tx.load(entry).unwrap().unwrap()), [1, 7].map(Amount::Cents));

    assert!(!tx.keeps_times(amounts).unwrap());
    tx.keep_times(amounts, true).unwrap();
    assert!(tx.keeps_times(amounts).unwrap());
    assert_eq!(subscription.next_within(Duration::from_millis(1)), None);
    tx.commit().unwrap();
    assert!(subscription.next_within(Duration::from_secs(60)).is_some());
}
