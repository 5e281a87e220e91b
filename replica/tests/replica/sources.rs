//! Which stores may push to a replica, and timelines.

use std::fs;

use smolsoup::{CopyOptions, Key};
use smolsoup_replica::{Error, Replica, Target};

use crate::site::{Site, states};

#[track_caller]
fn assert_refused(site: &Site, replica: &Replica, name: &str, phrase: &str) {
    let before = site.objects();
    let error = replica.pusher(site.path(name)).push().unwrap_err();
    assert!(
        matches!(error, Error::Diverged { .. }) && error.to_string().contains(phrase),
        "{error}"
    );
    assert_eq!(site.objects(), before);
}

#[test]
fn a_second_source_is_refused() {
    let mut site = Site::new(1, None);
    let store = site.open("s");
    let replica = site.replica();
    site.push_changes(&store, &replica, 5);
    drop(site.options().create(site.path("stranger")).unwrap());
    assert_refused(&site, &replica, "stranger", "another store");
    store.backup(site.path("backup")).unwrap();
    fs::copy(store.path(), site.path("copy")).unwrap();
    for name in ["backup", "copy"] {
        let copy = site.open(name);
        (0..9).for_each(|_| site.change(&copy));
        assert_refused(&site, &replica, name, "another copy");
    }
}

#[test]
fn a_source_that_was_put_back_is_refused_even_once_it_is_ahead_again() {
    let mut site = Site::new(2, None);
    let store = site.open("s");
    let replica = site.replica();
    site.push_changes(&store, &replica, 8);
    let older = fs::read(store.path()).unwrap();
    site.push_changes(&store, &replica, 3);
    drop(store);
    fs::write(site.path("s"), older).unwrap();
    assert_refused(&site, &replica, "s", "earlier commit");
    let held = site.held.clone();
    let store = site.open("s");
    for _ in 0..5 {
        site.change(&store);
        assert_refused(&site, &replica, "s", "earlier commit");
    }

    let shipment = replica.pusher(store.path()).with_new_timeline().push().unwrap().unwrap();
    assert_eq!(site.restores(&replica, Target::Newest).unwrap(), shipment.state);
    assert_eq!(shipment.state.timeline, 2);
    site.held = held;
    states(&replica)[..11]
        .iter()
        .for_each(|state| _ = site.restores(&replica, Target::Commit(state.commit)).unwrap());
}

#[test]
fn a_restore_of_the_newest_state_takes_over_and_one_of_an_older_has_to_be_told() {
    let mut site = Site::new(3, None);
    let first = site.open("s");
    let replica = site.replica();
    site.push_changes(&first, &replica, 6);
    let old_states = states(&replica);
    replica.restore(site.path("newest"), Target::Newest).unwrap();
    replica.restore(site.path("older"), Target::Commit(old_states[2].commit)).unwrap();
    assert!(replica.pusher(site.path("newest")).push().unwrap().is_none());

    let mut stale = replica.pusher(first.path());
    stale.push().unwrap();
    let second = site.open("newest");
    site.push_changes(&second, &replica, 2);
    assert_eq!(site.restores(&replica, Target::Newest).unwrap().timeline, 2);
    site.change(&first);
    assert!(matches!(stale.push(), Err(Error::Diverged { .. })));

    let third = site.open("older");
    site.change(&third);
    assert_refused(&site, &replica, "older", "another copy");
    let commit =
        replica.pusher(third.path()).with_new_timeline().push().unwrap().unwrap().state.commit;
    assert!(
        matches!(site.restores(&replica, Target::Commit(commit)), Err(Error::Ambiguous { timelines, .. }) if timelines == [1, 3])
    );
    site.restores(&replica, Target::CommitIn { commit, timeline: 3 }).unwrap();
}

#[test]
fn a_source_carries_on_after_it_is_compacted_or_encrypted_beside_its_pusher() {
    let mut site = Site::new(4, None);
    let replica = site.replica();
    let mut pusher = replica.pusher(site.path("s"));
    let mut follower = replica.follower(site.path("follower"));
    for _ in 0..4 {
        let store = site.open("s");
        for _ in 0..12 {
            site.change(&store);
            pusher.push().unwrap().unwrap();
        }
        drop(store);
        smolsoup::compact(site.path("s")).unwrap();
        pusher.push().unwrap().unwrap();
        site.assert_holds(&site.path("follower"), follower.catch_up().unwrap().unwrap().commit);
    }
    assert_eq!(site.assert_every_state_restores(&replica), 52);

    site.key = Some(Key::from_bytes(&[1; 32]));
    CopyOptions::new().encrypt(site.key.clone().unwrap()).compact(site.path("s")).unwrap();
    assert_eq!(site.replica().pusher(site.path("s")).push().unwrap().unwrap().state.timeline, 1);
    site.restores(&site.replica(), Target::Newest).unwrap();
    assert!(matches!(follower.catch_up(), Err(Error::CannotFollow { .. })));
}
