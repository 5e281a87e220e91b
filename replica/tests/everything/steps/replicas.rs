//! A replica in a folder: pushing, restoring, following and pruning.

use std::collections::BTreeMap;
use std::time::Duration;

use smolsoup_replica::{Follower, Pusher, Replica, Target};

use super::copies::{Expected, examine_copy};
use crate::coverage::Event;
use crate::reading::assert_store_holds;
use crate::run::Run;
use crate::site::Site;

/// The part of a replica's history that one data key opens.
#[derive(Default)]
pub struct Replication {
    /// Each is made when it is first needed, with the key of that time.
    pusher: Option<Pusher>,
    follower: Option<Follower>,
    /// By commit.
    pushed: BTreeMap<u64, Expected>,
}

fn replica(site: &Site) -> Replica {
    Replica::in_folder(site.path("replica")).unwrap().with_key(site.key())
}

/// The other steps here start with this too, so that the replica knows the present key.
pub fn push(run: &mut Run) {
    run.flush();
    let site = &run.site;
    let pusher =
        run.replication.pusher.get_or_insert_with(|| replica(site).pusher(site.store_path()));
    let shipment = pusher.push().unwrap();
    assert_eq!(pusher.push().unwrap(), None, "a second push of the same commit");

    let commit = run.store().read().unwrap().commit_number();
    match shipment {
        Some(shipment) => {
            assert_eq!(shipment.state.commit, commit);
            run.replication.pushed.insert(commit, Expected::of(run));
        }
        None => assert!(run.replication.pushed.contains_key(&commit), "nothing was shipped"),
    }
}

pub fn restore(run: &mut Run) {
    push(run);
    let pushed = &run.replication.pushed;
    let (&commit, expected) = run.rng.choice(pushed).unwrap();
    let expected = expected.clone();
    let is_newest = pushed.keys().next_back() == Some(&commit);
    let target = if is_newest { Target::Newest } else { Target::Commit(commit) };
    run.journal.note(format!("{target:?}"));

    let path = run.site.path("restored.soup");
    assert_eq!(replica(&run.site).restore(&path, target).unwrap().commit, commit);
    examine_copy(run, &path, expected);
    if !is_newest {
        run.coverage.note(Event::OlderStateRestored);
    }
}

pub fn follow(run: &mut Run) {
    push(run);
    let path = run.site.path("follower.soup");
    let follower =
        run.replication.follower.get_or_insert_with(|| replica(&run.site).follower(&path));
    follower.catch_up().unwrap();
    let store = run.site.options().open_read_only(path).unwrap();
    assert_store_holds(&store, &run.model, &run.named, "the follower's store");
}

pub fn prune(run: &mut Run) {
    push(run);
    let replica = replica(&run.site);
    replica.prune(Duration::ZERO).unwrap();
    let problems = replica.verify(|_, _| {}).unwrap().problems;
    assert!(problems.is_empty(), "{problems:?}");

    let newest = run.replication.pushed.pop_last();
    run.replication.pushed = newest.into_iter().collect();
    // A follower whose next state was pruned may take any number of polls to notice, so a new one starts.
    run.replication.follower = None;
}
