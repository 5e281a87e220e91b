//! After a change of key and a prune, the old key opens nothing.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::Duration;

use smolsoup::Key;

use crate::site::{Site, key};

const WRAPPED_KEY_BYTES: usize = 116;

/// What the store's first key sector has, from Argon2id's memory on.
pub fn wrapped_key_of(store: &Path) -> Vec<u8> {
    fs::read(store).unwrap()[512 + 28..][..WRAPPED_KEY_BYTES].to_vec()
}

/// Those of all the manifests in the replica's folder, whatever their names.
pub fn wrapped_keys(site: &Site) -> BTreeSet<Vec<u8>> {
    type UpToTheKey = ([u64; 5], u128, [u32; 3], bool, Vec<u8>);
    let mut keys = BTreeSet::new();
    for object in site.objects() {
        let bytes = fs::read(object).unwrap();
        if bytes.starts_with(b"smolrep") {
            let body = zstd::decode_all(&bytes[49..bytes.len() - 32]).unwrap();
            let (.., key): UpToTheKey = postcard::from_bytes(&body).unwrap();
            keys.insert(key);
        }
    }
    keys
}

#[test]
fn no_object_has_the_old_key_after_a_change_of_key_and_a_prune() {
    // The later counts pass a state that builds on the 16th before it.
    for (pushes_before, pushes_after) in [(1, 0), (5, 3), (15, 0), (5, 14), (20, 14)] {
        let mut site = Site::new(1, key());
        let store = site.open("s");
        site.push_changes(&store, &site.replica(), pushes_before);
        site.key = Some(Key::password_with_cost("new", 1, 1));
        store.change_key(site.key.as_ref().unwrap()).unwrap();
        let replica = site.replica();
        replica.pusher(store.path()).push().unwrap().unwrap();
        site.push_changes(&store, &replica, pushes_after);
        assert_eq!(wrapped_keys(&site).len(), 2);

        replica.prune(Duration::ZERO).unwrap();
        assert_eq!(wrapped_keys(&site), [wrapped_key_of(store.path())].into());
        assert_eq!(site.assert_every_state_restores(&replica), 1);
    }
}

#[test]
fn a_prune_deletes_the_old_key_in_a_file_that_a_killed_pusher_left() {
    let mut site = Site::new(2, key());
    let store = site.open("s");
    site.push_changes(&store, &site.replica(), 2);
    let manifest = site.objects().pop().unwrap();
    fs::copy(&manifest, format!("{}#1", manifest.display())).unwrap();
    site.key = Some(Key::from_bytes(&[8; 32]));
    store.change_key(site.key.as_ref().unwrap()).unwrap();
    site.push_changes(&store, &site.replica(), 1);

    site.replica().prune(Duration::ZERO).unwrap();
    assert_eq!(wrapped_keys(&site), [wrapped_key_of(store.path())].into());
}

#[test]
fn a_follower_that_missed_a_change_of_key_starts_again_with_the_new_key() {
    for new_key in [Key::password_with_cost("new", 1, 1), Key::from_bytes(&[8; 32])] {
        let mut site = Site::new(3, key());
        let store = site.open("s");
        let copy = store.path().with_file_name("follower");
        site.push_changes(&store, &site.replica(), 2);
        site.replica().follower(&copy).catch_up().unwrap().unwrap();
        store.change_key(&new_key).unwrap();
        site.key = Some(new_key);
        site.push_changes(&store, &site.replica(), 1);

        let stranger = site.replica().with_key(Some(Key::from_bytes(&[9; 32])));
        let refusal = stranger.follower(&copy).catch_up().unwrap_err().to_string();
        assert!(refusal.contains("follower"), "{refusal}");

        site.replica().follower(&copy).catch_up().unwrap().unwrap();
        assert_eq!(wrapped_key_of(&copy), wrapped_key_of(store.path()));
    }
}
