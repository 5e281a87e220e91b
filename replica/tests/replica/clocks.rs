//! Pushes with a clock that is fast or slow.

use std::fs::File;
use std::time::{Duration, SystemTime};

use smolsoup::Store;
use smolsoup_replica::{Error, Replica, Target};

use crate::faulty::Faulty;
use crate::site::{Site, states};

/// Times here are in hours from the start of the test.
const YEAR: i64 = 365 * 24;

/// When a state is pushed: by the pusher's clock, and by the folder's.
#[derive(Clone, Copy)]
struct Push {
    stamp: i64,
    stored: i64,
}

/// Both clocks show this, rightly or wrongly.
fn both(hour: i64) -> Push {
    Push { stamp: hour, stored: hour }
}

/// A replica whose commits count its states from 1.
struct Pushed {
    site: Site,
    store: Store,
    replica: Replica,
    start: SystemTime,
}

impl Pushed {
    fn new(pushes: &[Push]) -> Self {
        let mut site = Site::new(1, None);
        let store = site.open("s");
        let start = SystemTime::UNIX_EPOCH
            + Duration::from_secs(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs());
        let mut pushed = Self { replica: site.replica(), site, store, start };
        for &push in pushes {
            pushed.site.change(&pushed.store);
            pushed.push(push);
        }
        pushed
    }

    fn push(&self, push: Push) {
        let pusher = self.replica.pusher(self.store.path());
        pusher.with_fixed_time(self.time(push.stamp)).push().unwrap().unwrap();
        let manifest = File::options().write(true).open(self.site.objects().pop().unwrap());
        manifest.unwrap().set_modified(self.time(push.stored)).unwrap();
    }

    fn time(&self, hour: i64) -> SystemTime {
        let distance = Duration::from_hours(hour.unsigned_abs());
        if hour < 0 { self.start - distance } else { self.start + distance }
    }

    fn commit_at(&self, hour: i64) -> Result<u64, Error> {
        Ok(self.site.restores(&self.replica, Target::Time(self.time(hour)))?.commit)
    }

    #[track_caller]
    fn assert_restores(&self, commits_by_hour: &[(i64, u64)]) {
        for &(hour, commit) in commits_by_hour {
            assert_eq!(self.commit_at(hour).unwrap(), commit, "at hour {hour}");
        }
    }

    #[track_caller]
    fn assert_uncertain(&self, hour: i64, between: [u64; 2]) {
        let outcome = self.commit_at(hour);
        assert!(
            matches!(outcome, Err(Error::UncertainTime { commits, .. }) if commits == between),
            "{outcome:?}"
        );
    }

    /// Gives the commits that are left.
    fn prune(&self, hours: u64) -> Vec<u64> {
        self.replica.prune(Duration::from_hours(hours)).unwrap();
        assert!(self.replica.verify(|_, _| {}).unwrap().problems.is_empty());
        states(&self.replica).iter().map(|state| state.commit).collect()
    }
}

#[test]
fn a_push_with_a_fast_clock_spoils_no_later_time() {
    for fast in [both(YEAR), Push { stamp: YEAR, stored: -40 }] {
        let pushed = Pushed::new(&[both(-60), both(-50), fast, both(-30), both(-20), both(-10)]);
        let times = Vec::from_iter(states(&pushed.replica).iter().map(|state| state.time));
        assert_eq!(times, [-60, -50, fast.stored, -30, -20, -10].map(|hour| pushed.time(hour)));
        pushed.assert_restores(&[(0, 6), (2 * YEAR, 6), (-15, 5), (-25, 4), (-55, 1), (-50, 2)]);
        pushed.assert_uncertain(-45, [2, 3]);
        assert_eq!(pushed.site.assert_every_state_restores(&pushed.replica), 6);

        assert_eq!(pushed.prune(55), [1, 2, 3, 4, 5, 6]);
        assert_eq!(pushed.prune(45), [2, 3, 4, 5, 6]);
        assert_eq!(pushed.prune(15), [5, 6]);
    }
}

#[test]
fn the_present_time_never_restores_an_old_state_when_the_newest_has_a_fast_stamp() {
    let pushed = Pushed::new(&[both(-20), Push { stamp: YEAR, stored: -10 }]);
    pushed.assert_restores(&[(0, 2)]);
    assert_eq!(pushed.prune(5), [2]);

    let pushed = Pushed::new(&[both(-20), both(YEAR)]);
    pushed.assert_uncertain(0, [1, 2]);
    assert_eq!(pushed.prune(5), [1, 2]);
    assert_eq!(pushed.prune(0), [2]);
}

#[test]
fn a_fast_stamp_whose_time_has_since_come_hides_no_later_state() {
    let pushed = Pushed::new(&[both(-60), both(-5), both(-40), both(-30)]);
    pushed.assert_restores(&[(1, 4), (-20, 4), (-35, 3), (-50, 1)]);
}

#[test]
fn a_replica_in_which_a_fast_stamp_was_passed_on_restores_by_time_and_is_pruned() {
    // The first release gave each later state the fast stamp and a microsecond, as a stopped clock does.
    let passed_on = |stored| Push { stamp: YEAR, stored };
    let mut pushed =
        Pushed::new(&[both(-60), both(YEAR), passed_on(-40), passed_on(-30), passed_on(-20)]);
    pushed.assert_restores(&[(0, 5), (-25, 4), (-35, 3)]);
    pushed.assert_uncertain(-50, [1, 2]);
    assert_eq!(pushed.prune(35), [3, 4, 5]);

    pushed.site.change(&pushed.store);
    pushed.push(both(-10));
    assert_eq!(states(&pushed.replica)[3].time, pushed.time(-10));
    pushed.assert_restores(&[(0, 6), (-15, 5)]);
    assert_eq!(pushed.prune(5), [6]);
}

#[test]
fn a_push_with_a_slow_clock_is_not_restored_for_an_earlier_time_and_has_nothing_pruned_early() {
    for slow in [both(-YEAR), Push { stamp: -YEAR, stored: -40 }] {
        let pushed = Pushed::new(&[both(-60), both(-50), slow]);
        pushed.assert_restores(&[(1, 3), (-55, 1)]);
        assert!(matches!(pushed.commit_at(-70), Err(Error::NoSuchState { .. })));
        assert_eq!(pushed.prune(70), [1, 2, 3]);
        assert_eq!(pushed.prune(45), [2, 3]);

        let pushed = Pushed::new(&[both(-60), both(-50), slow, both(-30), both(-20)]);
        pushed.assert_restores(&[(0, 5), (-25, 4), (-55, 1)]);
        pushed.assert_uncertain(-45, [2, 3]);
        assert_eq!(pushed.prune(55), [1, 2, 3, 4, 5]);
        assert_eq!(pushed.prune(25), [4, 5]);
    }
    let pushed = Pushed::new(&[both(-50), Push { stamp: -YEAR, stored: -40 }]);
    pushed.assert_restores(&[(-35, 2)]);
}

#[test]
fn states_that_were_all_pushed_with_a_slow_clock_are_kept_by_the_object_stores_time() {
    let pushed =
        Pushed::new(&[-30, -20, -10].map(|hour| Push { stamp: hour - YEAR, stored: hour }));
    assert_eq!(pushed.prune(40), [1, 2, 3]);
    assert_eq!(pushed.prune(15), [2, 3]);
}

#[test]
fn a_time_that_a_clock_has_shown_twice_is_refused_and_both_of_its_states_are_kept() {
    let pushed = Pushed::new(&[-60, -50, -40, -30, -55, -45, -35, -25].map(both));
    pushed.assert_uncertain(-42, [2, 6]);
    pushed.assert_uncertain(-38, [3, 6]);
    pushed.assert_restores(&[(-58, 1), (-20, 8)]);
    assert_eq!(pushed.prune(42), [2, 3, 4, 5, 6, 7, 8]);
}

#[test]
fn a_commit_that_was_pushed_before_and_after_a_clock_went_back_is_not_ambiguous() {
    let Pushed { site, store, replica, start } = Pushed::new(&[both(-20), both(YEAR)]);
    drop(store);
    smolsoup::compact(site.path("s")).unwrap();
    let pushed = Pushed { store: Store::open(site.path("s")).unwrap(), site, replica, start };
    pushed.push(both(-10));
    let restored = pushed.site.restores(&pushed.replica, Target::Commit(2)).unwrap();
    assert_eq!((restored.time, restored.timeline), (pushed.time(-10), 1));
}

#[test]
fn a_prune_on_a_machine_whose_clock_is_fast_keeps_what_the_object_store_says_is_recent() {
    let year = Duration::from_hours(YEAR as u64);
    let mut site = Site::new(1, None);
    let store = site.open("s");
    let faulty = Faulty::new(1);
    *faulty.clock_lag.lock().unwrap() = year;
    let replica = Replica::in_store(faulty, "faulty").unwrap();
    for _ in 0..3 {
        site.change(&store);
        replica.pusher(store.path()).with_fixed_time(SystemTime::now() - year).push().unwrap();
    }
    assert_eq!(replica.prune(Duration::from_hours(24)).unwrap().states, 0);
    assert_eq!(states(&replica).len(), 3);
}
