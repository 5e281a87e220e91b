//! What is made of a store that not everyone can read is for its owner alone.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use smolsoup_replica::Target;

use crate::site::{Site, states};

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

/// A site whose replica's folder was there before, open to everyone.
fn site_with_open_folder() -> Site {
    let site = Site::new(1, None);
    fs::create_dir(site.path("replica")).unwrap();
    set_mode(&site.path("replica"), 0o755);
    site
}

#[test]
fn the_files_and_subfolders_of_a_private_store_are_private_in_a_folder_that_was_there() {
    for store_mode in [0o600, 0o640] {
        let mut site = site_with_open_folder();
        let store = site.open("s");
        set_mode(store.path(), store_mode);
        site.push_changes(&store, &site.replica(), 3);
        for object in site.objects() {
            assert_eq!(
                (mode(&object), mode(object.parent().unwrap())),
                (0o600, 0o700),
                "{object:?}"
            );
        }
        assert_eq!(mode(&site.path("replica/states")), 0o700);
        assert_eq!(mode(&site.path("replica")), 0o755);
    }
}

#[test]
fn the_files_of_a_store_that_everyone_can_read_are_like_any_new_file() {
    let mut site = site_with_open_folder();
    let store = site.open("s");
    set_mode(store.path(), 0o644);
    site.push_changes(&store, &site.replica(), 2);
    site.replica().prune(Duration::ZERO).unwrap();
    fs::write(site.path("file"), "").unwrap();
    fs::create_dir(site.path("folder")).unwrap();
    for object in site.objects() {
        assert_eq!(mode(&object), mode(&site.path("file")));
        assert_eq!(mode(object.parent().unwrap()), mode(&site.path("folder")));
    }
}

#[test]
fn once_a_store_is_private_so_are_its_older_objects_their_restores_and_its_follower() {
    let mut site = site_with_open_folder();
    let store = site.open("s");
    let replica = site.replica();
    set_mode(store.path(), 0o644);
    site.push_changes(&store, &replica, 2);
    let mut follower = replica.follower(site.path("follower"));
    follower.catch_up().unwrap();
    set_mode(&site.path("follower"), 0o644);

    set_mode(store.path(), 0o600);
    assert!(replica.pusher(store.path()).push().unwrap().is_none());
    assert_eq!(["replica/packs", "replica/states"].map(|name| mode(&site.path(name))), [0o700; 2]);

    site.push_changes(&store, &replica, 1);
    follower.catch_up().unwrap().unwrap();
    replica.follower(site.path("new follower")).catch_up().unwrap();
    replica.restore(site.path("oldest"), Target::Commit(states(&replica)[0].commit)).unwrap();
    for name in ["follower", "new follower", "oldest"] {
        assert_eq!(mode(&site.path(name)), 0o600, "{name}");
    }
}
