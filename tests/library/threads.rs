//! One writer at a time, and readers that never wait.

use std::thread;
use std::time::Duration;

use smolsoup::io::{BlobReader, BlobWriter};
use smolsoup::{Error, Ref, Snapshot, Soup, Store};

use crate::fixtures::{assert_sound, temporary};

const _: () = {
    const fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(Store, Snapshot, BlobReader, BlobWriter, Ref<std::rc::Rc<u8>>, Soup, Error)>();
};

#[test]
fn a_second_transaction_is_an_error_on_this_thread_and_waits_on_another() {
    let store = Store::temporary().unwrap();
    let mut tx = store.write().unwrap();
    tx.set_root("n", &1).unwrap();
    assert!(matches!(store.clone().write(), Err(Error::AlreadyWriting)));
    thread::scope(|scope| {
        let impatient = scope.spawn(|| {
            assert!(matches!(store.try_write(), Err(Error::Busy)));
            assert!(matches!(store.write_within(Duration::from_millis(5)), Err(Error::Busy)));
            assert!(store.read().unwrap().root("n").unwrap().is_missing());
        });
        let patient = scope.spawn(|| store.write().unwrap().root("n").unwrap().as_i64());
        impatient.join().unwrap();
        tx.commit().unwrap();
        assert_eq!(patient.join().unwrap(), Some(1));
    });
}

#[test]
fn a_writer_that_panics_aborts_and_lets_the_next_one_in() {
    let store = Store::temporary().unwrap();
    let clone = store.clone();
    let panicked = thread::spawn(move || {
        let mut tx = clone.write().unwrap();
        tx.set_root("n", &1).unwrap();
        std::panic::resume_unwind(Box::new(()));
    });
    assert!(panicked.join().is_err());
    assert!(store.try_write().unwrap().root("n").unwrap().is_missing());
}

#[test]
fn readers_see_whole_commits_while_writers_take_turns() {
    let store = temporary(512);
    let mut tx = store.write().unwrap();
    let accounts = tx.soup::<[i64; 4]>("accounts").unwrap();
    (0..200).for_each(|_| _ = tx.add(accounts, &[1000; 4]).unwrap());
    tx.commit().unwrap();

    thread::scope(|scope| {
        let writers = [1, 2].map(|seed| {
            let store = &store;
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed);
                for _ in 0..500 {
                    let mut tx = store.write().unwrap();
                    for amount in [7, -7] {
                        tx.update(accounts.reference(random.u64(1..=200)), |account| {
                            account[0] += amount
                        })
                        .unwrap();
                    }
                    tx.commit().unwrap();
                }
            })
        });
        while !writers.iter().all(|writer| writer.is_finished()) {
            let snapshot = store.read().unwrap();
            let sum: i64 = snapshot
                .entries(accounts)
                .map(|entry| entry.unwrap().get(0).as_i64().unwrap())
                .sum();
            assert_eq!(sum, 200 * 1000);
        }
    });
    assert_sound(&store);
}
