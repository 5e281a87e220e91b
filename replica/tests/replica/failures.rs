//! Every listed state restores, whatever happens to the pusher and the object store.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use smolsoup::Soup;
use smolsoup_replica::{Error, Replica, Target};

use crate::faulty::Faulty;
use crate::site::{Process, Site, key, states, wait_until};

#[test]
fn every_state_restores_after_failures_timeouts_and_lost_answers_and_after_a_prune() {
    for (seed, key) in [(1, None), (2, key())] {
        let mut site = Site::new(seed, key.clone());
        let faulty = Faulty::new(seed);
        let store = site.open("s");
        let replica = Replica::in_store(faulty.clone(), "faulty").unwrap().with_key(key);
        let mut pusher = replica.pusher(store.path());
        let mut follower = replica.follower(site.path("follower"));
        let mut failures = 0;
        faulty.percent.store(6, Relaxed);
        for round in 0..160 {
            site.change(&store);
            failures += pusher
                .push()
                .inspect_err(|error| assert!(error.is_transient(), "{error}"))
                .is_err() as u32;
            match (round % 3 == 0).then(|| follower.catch_up()) {
                Some(Ok(Some(state))) => site.assert_holds(&site.path("follower"), state.commit),
                Some(Err(error)) => assert!(error.is_transient(), "{error}"),
                _ => {}
            }
        }
        faulty.percent.store(0, Relaxed);
        pusher.push().unwrap();
        let count = site.assert_every_state_restores(&replica);
        assert!(failures > 20 && count > 50, "{failures} failures, {count} states");

        let kept = states(&replica).split_off(count - 21);
        let keep = SystemTime::now().duration_since(kept[0].time).unwrap()
            - kept[1].time.duration_since(kept[0].time).unwrap() / 2;
        let pruned = replica.prune(keep).unwrap();
        assert!(pruned.objects > 60 && states(&replica) == kept, "{pruned:?} of {count}");
        site.push_changes(&store, &replica, 20);
        assert_eq!(site.assert_every_state_restores(&replica), 41);
        replica.prune(Duration::ZERO).unwrap();
        assert_eq!(site.assert_every_state_restores(&replica), 1);
        wait_until(|| {
            follower.catch_up().unwrap().is_some_and(|state| state == states(&replica)[0])
        });
        site.assert_holds(&site.path("follower"), store.read().unwrap().commit_number());
    }
}

/// Pushers and prunes, as real processes beside a writer, are killed at random.
pub fn kill_pushers(url: &str, rounds: u32) {
    let mut site = Site::new(3, None);
    let mut rng = fastrand::Rng::with_seed(3);
    let store = site.open("s");
    let replica = Replica::at(url).unwrap();
    replica.pusher(store.path()).push().unwrap();
    for round in 0..rounds {
        let known = states(&replica).pop();
        let mut pusher = Process::start(site.command(&["push", "s", url, "--interval", "1ms"]));
        wait_until(|| {
            site.change(&store);
            states(&replica).pop() != known
        });
        let _prune =
            (round % 8 == 7).then(|| Process::start(site.command(&["prune", url, "--keep", "2s"])));
        (0..rng.u32(..6)).for_each(|_| site.change(&store));
        assert!(pusher.0.try_wait().unwrap().is_none());
    }
    assert!(site.assert_every_state_restores(&replica) > 1);
}

#[test]
fn every_state_restores_after_the_pusher_is_killed_at_random() {
    let elsewhere = Site::new(0, None);
    kill_pushers(&elsewhere.url(), 24);
}

#[test]
fn an_outage_is_reported_and_outlasted_and_does_not_grow_the_store() {
    let mut site = Site::new(4, None);
    let faulty = Faulty::new(4);
    let store = site.open("s");
    let replica = Replica::in_store(faulty.clone(), "faulty").unwrap();
    site.push_changes(&store, &replica, 10);
    faulty.percent.store(100, Relaxed);
    let (sender, reports) = mpsc::channel();
    let report =
        move |outcome: Result<_, &Error>| _ = sender.send(outcome.map_err(Error::to_string));
    let running = replica.pusher(store.path()).run(Duration::from_millis(5), report).unwrap();
    (0..100).for_each(|_| site.change(&store));
    assert!(
        reports.iter().take(3).all(|report| report.is_err_and(|text| text.contains("timed out")))
    );
    wait_until(|| store.stats().unwrap().snapshot_bytes == 0);

    faulty.percent.store(0, Relaxed);
    assert!(reports.iter().any(|report| report.is_ok()));
    site.change(&store);
    running.stop().unwrap();
    assert_eq!(
        site.restores(&replica, Target::Newest).unwrap().commit,
        store.read().unwrap().commit_number()
    );
}

#[test]
fn a_restore_after_thousands_of_states_makes_few_requests_and_a_push_ships_little() {
    let site = Site::new(5, None);
    let faulty = Faulty::new(5);
    let store = smolsoup::Store::create(site.path("s")).unwrap();
    let replica = Replica::in_store(faulty.clone(), "faulty").unwrap();
    let mut tx = store.write().unwrap();
    let numbers: Soup<String> = tx.soup("numbers").unwrap();
    (0..100_000_u64)
        .for_each(|n| _ = tx.add(numbers, &format!("{:030}", n * 0x9e37_79b9)).unwrap());
    tx.commit().unwrap();
    let mut pusher = replica.pusher(store.path());
    let mut sizes = Vec::new();
    // Manifests lie in folders of 4,096, and a follower has to get from one to the next.
    let mut follower = replica.follower(site.path("follower"));
    for n in 0..4096 + 255 {
        let mut tx = store.write().unwrap();
        tx.replace(numbers.reference(n * 19 + 1), &n.to_string())
            .and_then(|()| tx.commit())
            .unwrap();
        let shipment = pusher.push().unwrap().unwrap();
        sizes.push(shipment.bytes);
        if (4093..4098).contains(&n) {
            assert_eq!(follower.catch_up().unwrap(), Some(shipment.state));
            assert_eq!(follower.catch_up().unwrap(), None);
        }
    }
    let before = faulty.requests.load(Relaxed);
    assert!(pusher.push().unwrap().is_none() && faulty.requests.load(Relaxed) == before);
    sizes.sort_unstable();
    assert!(sizes[sizes.len() / 2] < 1500, "{}", sizes[sizes.len() / 2]);

    replica.restore(site.path("restored"), Target::Newest).unwrap();
    assert!(
        faulty.requests.load(Relaxed) - before < 80,
        "{}",
        faulty.requests.load(Relaxed) - before
    );
    assert_eq!(
        site.contents(&smolsoup::Store::open(site.path("restored")).unwrap()),
        site.contents(&store)
    );
}

#[test]
fn a_follower_that_starts_again_with_nothing_new_keeps_the_number_of_its_commit() {
    let mut site = Site::new(5, None);
    let store = site.open("s");
    let replica = Replica::at(&site.url()).unwrap();
    for _ in 0..3 {
        site.push_changes(&store, &replica, 10);
        for _ in 0..3 {
            replica.follower(site.path("follower")).catch_up().unwrap();
            site.assert_holds(&site.path("follower"), store.read().unwrap().commit_number());
        }
    }
}
