//! Change notices. The random histories in `queries` check their ids against a model.

use std::sync::Arc;
use std::task::{Context, Poll, Wake};
use std::time::Duration;

use smolsoup::{Condition, Error, Notice, Query, Soup, Store, value};

use crate::fixtures::{Site, temporary};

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
    let subscription = store.subscribe_to(wanted).unwrap();
    let reader = store.clone();
    let listener = std::thread::spawn(move || {
        let added = subscription.take(50).flat_map(|notice| {
            let Notice::Commit { number, soups, .. } = notice else { panic!("{notice:?}") };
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
fn a_transaction_that_began_before_the_subscription_is_told_too() {
    let store = temporary(1024);
    let mut tx = store.write().unwrap();
    let soup = tx.soup("things").unwrap();
    tx.add(soup, &1).unwrap();
    let subscription = store.subscribe().unwrap();
    tx.commit().unwrap();
    assert!(
        matches!(subscription.try_next(), Some(Notice::Commit { soups, .. }) if soups[0].added == [1])
    );
}

#[test]
fn a_reader_that_waits_hears_of_another_writers_loose_objects_roots_and_info() {
    let site = Site::new();
    let writer = site.open();
    let reader = Store::open_read_only(&site.path).unwrap();
    let things = add_one(&writer, "things");
    let mut subscription = reader.subscribe().unwrap();
    let listener = std::thread::spawn(move || subscription.next());
    std::thread::sleep(Duration::from_millis(20));
    let mut tx = writer.write().unwrap();
    let leaf = tx.add_loose(&value!("leaf")).unwrap();
    tx.set_root("tree", &leaf).unwrap();
    tx.set_info(things, "new").unwrap();
    tx.commit().unwrap();

    let Some(Notice::Commit { soups, loose, roots, .. }) = listener.join().unwrap() else {
        panic!()
    };
    assert_eq!((loose.added, roots), (vec![leaf], vec!["tree".to_string()]));
    assert!(soups[0].has_new_info && soups[0].added.is_empty());
}

/// The least that an async runtime does.
fn block_on<T>(future: impl Future<Output = T> + Send) -> T {
    struct Unpark(std::thread::Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = Arc::new(Unpark(std::thread::current())).into();
    let mut future = std::pin::pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(result) => return result,
            Poll::Pending => std::thread::park(),
        }
    }
}

#[test]
fn async_code_is_woken_by_commits_and_gets_the_last_before_the_end() {
    let site = Site::new();
    let writer = site.open();
    let store = site.open();
    let things = add_one(&writer, "things");
    let mut live = store.live(Query::on(things)).unwrap();
    let mut subscription = store.subscribe().unwrap();
    let listener = std::thread::spawn(move || {
        block_on(async {
            let has_notice = subscription.next_async().await.is_some();
            let mut list = Vec::new();
            while let Some(update) = live.next_async().await {
                update.unwrap().apply_to(&mut list);
            }
            (has_notice, list.len())
        })
    });
    std::thread::sleep(Duration::from_millis(20));
    for store in [&writer, &writer, &store] {
        add_one(store, "things");
    }
    drop(store);
    assert_eq!(listener.join().unwrap(), (true, 4));
}

#[test]
fn a_live_query_says_when_its_soup_is_gone_and_goes_on_if_it_comes_back() {
    let store = temporary(1024);
    let things = add_one(&store, "things");
    let mut live = store.live(Query::on(things)).unwrap();
    live.next().unwrap().unwrap();
    store.create_snapshot("before").unwrap();
    let mut tx = store.write().unwrap();
    tx.drop_soup(things).and_then(|()| tx.commit()).unwrap();
    assert!(matches!(live.try_next(), Some(Err(Error::NoSuchSoup { .. }))));

    store.restore_snapshot("before").unwrap();
    add_one(&store, "things");
    assert_eq!(live.try_next().unwrap().unwrap().inserted, [(1, things.reference(2))]);
}

#[test]
fn a_live_query_through_references_goes_on_when_a_long_blob_is_added() {
    for path in ["file.name", "file[*]"] {
        let store = temporary(1024);
        let things = add_one(&store, "things");
        let mut live = store.live(Query::on(things).matching(!Condition::eq(path, 7))).unwrap();
        let mut list = Vec::new();
        live.next().unwrap().unwrap().apply_to(&mut list);

        let mut tx = store.write().unwrap();
        let blob = tx.add_blob(&[7; 5000][..]).unwrap();
        tx.add(things, &value!({"file": blob})).unwrap();
        tx.commit().unwrap();

        live.try_next().unwrap().unwrap().apply_to(&mut list);
        assert_eq!(list, [things.reference(1), things.reference(2)], "{path}");
    }
}
