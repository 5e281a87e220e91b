//! Followers, and promoting one.

use std::time::Duration;

use smolsoup::{Notice, Store};
use smolsoup_replica::{Error, Target, promote};

use crate::site::{Site, states};

#[test]
fn programs_read_and_hear_of_a_follower_and_cannot_write_until_it_is_promoted() {
    let mut site = Site::new(1, None);
    let store = site.open("s");
    let replica = site.replica();
    let path = site.path("follower");
    site.push_changes(&store, &replica, 5);
    let mut follower = replica.follower(&path);
    follower.catch_up().unwrap();
    let reader = Store::open_read_only(&path).unwrap();
    let notices = reader.subscribe().unwrap();
    let early = reader.read().unwrap();
    let export = || {
        let mut text = Vec::new();
        early
            .export_json(early.soup::<()>("people").unwrap(), smolsoup::Dialect::Plain, &mut text)
            .map(|()| text)
            .unwrap()
    };
    let before = export();
    let running = follower.run(Duration::from_millis(5), |outcome| _ = outcome.unwrap()).unwrap();

    let mut tx = store.write().unwrap();
    tx.set_root("motto", "Leeks").and_then(|()| tx.commit()).unwrap();
    replica.pusher(store.path()).push().unwrap();
    assert!(
        matches!(notices.next_within(Duration::from_secs(60)), Some(Notice::Commit { roots, .. }) if roots == ["motto"])
    );
    site.push_changes(&store, &replica, 60);
    assert!(
        Store::open(&path).unwrap_err().to_string().contains("follows a replica")
            && promote(&path, None).is_err()
    );
    running.stop().unwrap();
    site.assert_holds(&path, store.read().unwrap().commit_number());
    assert_eq!(export(), before);

    drop((notices, reader, early));
    smolsoup::compact(&path).unwrap();
    assert!(
        Store::open(&path).is_err()
            && matches!(replica.pusher(&path).push(), Err(Error::Diverged { .. }))
    );
    promote(&path, None).unwrap();
    let promoted = site.open("follower");
    site.push_changes(&promoted, &replica, 2);
    assert_eq!(site.restores(&replica, Target::Newest).unwrap().timeline, 2);
    assert!(matches!(promote(site.path("restored"), None), Err(Error::Storage(_))));
}

#[test]
fn a_store_of_its_own_is_never_overwritten() {
    let mut site = Site::new(2, None);
    let store = site.open("s");
    let replica = site.replica();
    site.push_changes(&store, &replica, 2);
    replica.restore(site.path("own"), Target::Newest).unwrap();
    site.push_changes(&store, &replica, 2);
    let bytes = std::fs::read(site.path("own")).unwrap();
    assert!(matches!(
        replica.follower(site.path("own")).catch_up(),
        Err(Error::CannotFollow { .. })
    ));
    assert!(replica.restore(site.path("own"), Target::Newest).is_err());
    assert!(matches!(promote(site.path("own"), None), Err(Error::NotAFollower { .. })));
    assert!(std::fs::read(site.path("own")).unwrap() == bytes);
}

#[test]
fn a_follower_goes_back_with_a_new_timeline_by_a_later_commit() {
    let mut site = Site::new(3, None);
    let store = site.open("s");
    let replica = site.replica();
    let path = site.path("follower");
    site.push_changes(&store, &replica, 30);
    replica.follower(&path).catch_up().unwrap();
    let reader = Store::open_read_only(&path).unwrap();
    replica.restore(site.path("older"), Target::Commit(states(&replica)[20].commit)).unwrap();
    replica.pusher(site.path("older")).with_new_timeline().push().unwrap();
    let older = site.open("older");
    for _ in 0..20 {
        let known = reader.read().unwrap().commit_number();
        site.push_changes(&older, &replica, 1);
        replica.follower(&path).catch_up().unwrap();
        assert!(
            reader.read().unwrap().commit_number() > known
                && site.contents(&reader) == site.contents(&older)
        );
    }
    assert!(reader.check().unwrap().problems.is_empty());
}
