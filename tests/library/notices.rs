//! Change notices. The random histories in `queries` check their ids against a model.

use smolsoup::{Notice, Soup, Store, value};

use crate::fixtures::temporary;

fn add_one(store: &Store, name: &str) -> Soup {
    let mut tx = store.write().unwrap();
    let soup = tx.soup(name).unwrap();
    tx.add(soup, &value!(1)).unwrap();
    tx.commit().unwrap();
    soup
}

#[test]
fn a_subscriber_to_a_soup_hears_of_its_commits_in_order_once_they_are_visible() {
    let store = temporary(1024);
    let wanted = add_one(&store, "wanted");
    let (subscription, reader) = (store.subscribe_to(wanted).unwrap(), store.clone());
    let listener = std::thread::spawn(move || {
        let added = subscription.take(50).flat_map(|notice| {
            let Notice::Commit { number, soups } = notice else { panic!("{notice:?}") };
            assert!(reader.read().unwrap().commit_number() >= number);
            soups.into_iter().flat_map(|changes| changes.added)
        });
        added.collect::<Vec<_>>()
    });
    (0..50).for_each(|_| _ = ["other", "wanted"].map(|name| add_one(&store, name)));
    assert!(listener.join().unwrap().into_iter().eq(2..=51));
}

#[test]
fn a_subscriber_that_falls_behind_is_told_how_much_it_missed() {
    let store = temporary(1 << 20);
    let subscription = store.subscribe().unwrap();
    (0..4100).for_each(|_| _ = add_one(&store, "things"));
    drop(store);
    let notices: Vec<_> = subscription.collect();
    assert_eq!(notices[4096..], [Notice::Missed { commits: 4 }]);
}

#[test]
fn a_transaction_that_began_before_the_subscription_is_not_passed_over_in_silence() {
    let store = temporary(1024);
    let mut tx = store.write().unwrap();
    let soup = tx.soup("things").unwrap();
    tx.add(soup, &1).unwrap();
    let subscription = store.subscribe().unwrap();
    tx.commit().unwrap();
    assert_eq!(subscription.try_next(), Some(Notice::Missed { commits: 1 }));
}
