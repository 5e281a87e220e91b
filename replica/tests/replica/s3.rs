//! What is assumed of S3, against a real server. `.ci/with-s3` starts one, and sets the variables.

use std::time::Duration;

use smolsoup::Soup;
use smolsoup_replica::{Error, Replica, Target};

use crate::command::outcome;
use crate::failures::kill_pushers;
use crate::site::{Site, states};

fn url() -> String {
    format!(
        "{}/tests {}",
        std::env::var("SMOLSOUP_S3").expect("SMOLSOUP_S3 names a bucket"),
        fastrand::u64(..)
    )
}

#[test]
#[ignore = "needs an S3 server"]
fn s3_every_state_restores_after_the_pusher_is_killed_at_random() {
    kill_pushers(&url(), 16);
}

#[test]
#[ignore = "needs an S3 server"]
fn s3_listings_and_deletions_of_more_than_a_thousand_objects_are_whole() {
    let mut site = Site::new(1, None);
    let replica = Replica::at(&url()).unwrap();
    let store = site.open("s");
    let mut pusher = replica.pusher(store.path());
    let mut follower = replica.follower(site.path("follower"));
    for n in 0..1100 {
        let mut tx = store.write().unwrap();
        let counts: Soup<u32> = tx.soup("counts").unwrap();
        tx.add(counts, &n).and_then(|_| tx.commit()).unwrap();
        pusher.push().unwrap().unwrap();
        if n == 1 {
            assert_eq!(follower.catch_up().unwrap().unwrap().commit, 2);
            assert!(follower.catch_up().unwrap().is_none());
        }
    }
    site.push_changes(&store, &replica, 1);
    site.assert_holds(&site.path("follower"), follower.catch_up().unwrap().unwrap().commit);
    assert_eq!(
        (states(&replica).len(), site.restores(&replica, Target::Newest).unwrap().commit),
        (1101, 1101)
    );
    assert_eq!(replica.verify(|_, _| {}).unwrap().sound_states, 1101);
    assert!(replica.prune(Duration::ZERO).unwrap().objects > 2100);
    assert_eq!(
        (
            replica.prune(Duration::ZERO).unwrap().objects,
            site.assert_every_state_restores(&replica)
        ),
        (0, 1)
    );
}

#[test]
#[ignore = "needs an S3 server"]
fn s3_refuses_to_overwrite_the_state_of_another_source() {
    let mut site = Site::new(2, None);
    let replica = Replica::at(&url()).unwrap();
    let first = site.open("s");
    site.push_changes(&first, &replica, 2);
    let mut stale = replica.pusher(first.path());
    stale.push().unwrap();
    replica.restore(site.path("second"), Target::Newest).unwrap();
    let second = site.open("second");
    site.change(&first);
    site.push_changes(&second, &replica, 1);
    assert!(matches!(stale.push(), Err(Error::Diverged { .. })));
    assert_eq!(site.restores(&replica, Target::Newest).unwrap().timeline, 2);
}

#[test]
#[ignore = "needs an S3 server"]
fn s3_takes_a_value_that_is_larger_than_any_object() {
    let site = Site::new(3, None);
    let replica = Replica::at(&url()).unwrap();
    let store = smolsoup::Store::create(site.path("s")).unwrap();
    let mut rng = fastrand::Rng::with_seed(3);
    let mut tx = store.write().unwrap();
    tx.set_root("noise", &String::from_iter((0..40 << 20).map(|_| rng.alphanumeric())))
        .and_then(|()| tx.commit())
        .unwrap();
    replica.pusher(store.path()).push().unwrap();
    replica.restore(site.path("r"), Target::Newest).unwrap();
    assert_eq!(
        site.contents(&smolsoup::Store::open(site.path("r")).unwrap()),
        site.contents(&store)
    );
}

#[test]
#[ignore = "needs an S3 server"]
fn s3_credentials_are_never_printed() {
    let mut site = Site::new(4, None);
    let url = url();
    drop(site.open("s"));
    let id = std::env::var("AWS_ACCESS_KEY_ID").unwrap();
    for (variable, value) in [
        ("AWS_SECRET_ACCESS_KEY", "hunter2hunter2"),
        ("AWS_ACCESS_KEY_ID", "hunter2id"),
        ("AWS_SESSION_TOKEN", "hunter2token"),
    ] {
        let (status, text) =
            outcome(site.command(&["push", "s", &url, "--once"]).env(variable, value));
        assert!(
            status == 1
                && text.contains("could not")
                && !text.contains("hunter2")
                && !text.contains(&id),
            "{text}"
        );
    }
}
