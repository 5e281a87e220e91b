//! How many requests a follower and a pusher make while there is nothing to do.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use smolsoup::Store;
use smolsoup_replica::{Follower, Replica};

use crate::faulty::Faulty;
use crate::site::Site;

/// The command's default.
const FOLLOWER_INTERVAL: Duration = Duration::from_millis(500);
const SECONDS_PER_DAY: u64 = 24 * 3600;

struct Counted {
    site: Site,
    store: Store,
    faulty: Arc<Faulty>,
    replica: Replica,
}

impl Counted {
    fn with_states(count: usize) -> Self {
        let mut site = Site::new(1, None);
        let store = site.open("s");
        let faulty = Faulty::new(1);
        let replica = Replica::in_store(faulty.clone(), "faulty").unwrap();
        let mut counted = Self { site, store, faulty, replica };
        counted.push(count);
        counted
    }

    fn push(&mut self, count: usize) {
        self.site.push_changes(&self.store, &self.replica, count);
    }

    fn follower(&self) -> Follower {
        let mut follower = self.replica.follower(self.site.path("follower"));
        follower.catch_up().unwrap().unwrap();
        follower
    }

    /// The requests, listings and listed keys since the last call.
    fn take_counts(&self) -> [u64; 3] {
        [&self.faulty.requests, &self.faulty.listings, &self.faulty.listed_keys]
            .map(|count| count.swap(0, Relaxed))
    }
}

fn idle(follower: &mut Follower, ticks: u64) {
    for _ in 0..ticks {
        assert!(follower.tick(FOLLOWER_INTERVAL).unwrap().is_none());
    }
}

fn ticks_to_catch_up(follower: &mut Follower) -> u64 {
    (1..1000).find(|_| follower.tick(FOLLOWER_INTERVAL).unwrap().is_some()).unwrap()
}

#[test]
fn an_idle_follower_makes_about_17_300_requests_a_day_and_lists_only_its_own_state() {
    let counted = Counted::with_states(30);
    let mut follower = counted.follower();
    counted.take_counts();
    idle(&mut follower, 2 * SECONDS_PER_DAY);
    let [requests, listings, keys] = counted.take_counts();
    assert!(requests < 17_350 && listings < 1450, "{requests} requests, {listings} listings");
    assert_eq!(keys, listings);
}

#[test]
fn a_follower_notices_a_state_within_ten_intervals_when_idle_and_at_the_next_when_busy() {
    let mut counted = Counted::with_states(2);
    let mut follower = counted.follower();
    idle(&mut follower, 1000);
    counted.push(1);
    assert!(ticks_to_catch_up(&mut follower) <= 10);
    for quiet_ticks in 0..15 {
        idle(&mut follower, quiet_ticks);
        counted.push(1);
        assert_eq!(ticks_to_catch_up(&mut follower), 1);
    }
}

#[test]
fn a_follower_whose_next_state_has_been_pruned_finds_the_newest() {
    // Its own manifest is kept as a base in the first case, and deleted in the second.
    for own in [1, 2] {
        let mut counted = Counted::with_states(own);
        let mut follower = counted.follower();
        counted.push(16);
        counted.replica.prune(Duration::ZERO).unwrap();
        assert_eq!(follower.catch_up().unwrap().unwrap().commit, own as u64 + 16);

        idle(&mut follower, 1000);
        counted.push(20);
        counted.replica.prune(Duration::ZERO).unwrap();
        assert!(ticks_to_catch_up(&mut follower) <= 120);
    }
}

#[test]
fn an_idle_pusher_makes_under_7_100_requests_a_day() {
    // A tenth of a day, after the pusher has settled. It pushes each second by default.
    for states in [1, 5, 14] {
        let counted = Counted::with_states(states);
        let mut pusher = counted.replica.pusher(counted.store.path());
        (0..500).for_each(|_| assert!(pusher.push().unwrap().is_none()));
        counted.take_counts();
        (0..SECONDS_PER_DAY / 10).for_each(|_| assert!(pusher.push().unwrap().is_none()));
        let [requests, listings, _] = counted.take_counts().map(|count| count * 10);
        assert!((1..7100).contains(&requests) && listings <= 1630, "{requests}, {listings}");
    }
}
