//! Puts that answer that the name is taken, and write nothing.

use std::time::Duration;

use smolsoup_replica::Replica;

use crate::faulty::{Answer, Faulty};
use crate::site::{Site, states};

#[test]
fn a_put_that_meets_a_conflict_is_sent_again() {
    for folder in ["packs", "states"] {
        let mut site = Site::new(1, None);
        let store = site.open("s");
        let faulty = Faulty::new(1);
        let replica = Replica::in_store(faulty.clone(), "faulty").unwrap();
        faulty.refuse_puts(folder, 1..3, Answer::AlreadyExists);
        site.push_changes(&store, &replica, 3);
        assert_eq!(site.assert_every_state_restores(&replica), 3);
    }
}

#[test]
fn a_push_fails_and_adds_no_state_while_a_conflict_lasts() {
    for folder in ["packs", "states"] {
        let mut site = Site::new(2, None);
        let store = site.open("s");
        let faulty = Faulty::new(2);
        let replica = Replica::in_store(faulty.clone(), "faulty").unwrap();
        site.push_changes(&store, &replica, 1);
        site.change(&store);
        faulty.refuse_puts(folder, 0..u64::MAX, Answer::AlreadyExists);
        let error = replica.pusher(store.path()).push().unwrap_err();
        assert!(error.is_transient() && error.to_string().contains("could not write"), "{error}");
        assert_eq!(site.assert_every_state_restores(&replica), 1);
    }
}

#[test]
fn a_prune_deletes_nothing_if_it_cannot_record_which_states_are_gone() {
    let mut site = Site::new(3, None);
    let store = site.open("s");
    let faulty = Faulty::new(3);
    let replica = Replica::in_store(faulty.clone(), "faulty").unwrap();
    site.push_changes(&store, &replica, 17);
    faulty.refuse_puts("pruned", 0..u64::MAX, Answer::AlreadyExists);
    assert!(replica.prune(Duration::ZERO).is_err());
    assert_eq!(states(&replica).len(), 17);
}
