//! A writer that is killed in the middle of its commits, with real syncs.

use std::time::Duration;

use smolsoup::Store;

use crate::bank::{self, assert_balanced, transfer, transfers};
use crate::child::{self, Child};
use crate::fixtures::assert_sound;

#[test]
fn a_writer_that_is_killed_300_times_loses_no_acknowledged_commit() {
    if let Some(path) = child::store_path() {
        let store = Store::open(path).unwrap();
        loop {
            child::report(transfer(&store));
        }
    }
    let site = bank::found();
    let mut rng = fastrand::Rng::with_seed(0);
    let follower = Store::open_read_only(&site.path).unwrap();
    for _ in 0..300 {
        let mut writer = Child::start(&site.path);
        let first = writer.next_report().unwrap();
        std::thread::sleep(Duration::from_micros(rng.u64(..3000)));
        let acknowledged = writer.kill().unwrap_or(first);

        // Both only read, which leaves the recovery to the next child.
        for store in [&follower, &Store::open_read_only(&site.path).unwrap()] {
            let snapshot = store.read().unwrap();
            assert!((acknowledged..=acknowledged + 1).contains(&transfers(&snapshot)));
            assert_balanced(&snapshot);
        }
        assert_sound(&follower);
    }
}
