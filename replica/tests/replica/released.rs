//! Replicas that the first release wrote, which every later one has to read. They are never made again.
//!
//! Each folder in `tests/formats` has the states of 20 commits, and the `.jsonl` beside it is what `list` printed.
//! Commit 8 made a named snapshot, and the store was compacted after commit 14. The first two states of the
//! plain replica are pruned. The password of the encrypted one was changed after commit 17.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime};

use smolsoup::{Blob, Key, Ref, Soup, Store};
use smolsoup_replica::{Replica, Target, promote};

use crate::fixtures::copy_folder;
use crate::keys::{wrapped_key_of, wrapped_keys};
use crate::site::{Site, states};

const NOTES: u64 = 120;
const LAST_COMMIT: u64 = 20;
const SNAPSHOT_COMMIT: u64 = 8;
const SNAPSHOT: &str = "before lunch";
const PLAIN: &str = "format-1";
const ENCRYPTED: &str = "format-1-encrypted";

fn password(text: &str) -> Option<Key> {
    Some(Key::password_with_cost(text, 1, 1))
}

/// Most commits changed a few notes, which appended to pages. Every sixth changed enough to have some rewritten.
fn was_written(id: u64, commit: u64) -> bool {
    match commit {
        1 => true,
        SNAPSHOT_COMMIT => false,
        _ if commit.is_multiple_of(6) => id <= 50,
        _ => id % 40 == commit,
    }
}

fn note(id: u64, commit: u64) -> String {
    let written = (1..=commit).rfind(|&own| was_written(id, own)).unwrap();
    format!("note {id}, as commit {written} wrote it")
}

fn photo() -> Vec<u8> {
    (0..5000_u32).map(|place| (place % 251) as u8).collect()
}

/// A copy of one of the replicas.
struct Released {
    site: Site,
    replica: Replica,
    /// The commit and time of each state.
    listed: Vec<(u64, SystemTime)>,
}

impl Released {
    fn both() -> [Self; 2] {
        [Self::copy_of(PLAIN, None), Self::copy_of(ENCRYPTED, password("second"))]
    }

    fn copy_of(name: &str, key: Option<Key>) -> Self {
        let original = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(name);
        let mut listed = Vec::new();
        for line in fs::read_to_string(original.with_extension("jsonl")).unwrap().lines() {
            let state: serde_json::Value = line.parse().unwrap();
            let time = chrono::DateTime::parse_from_rfc3339(state["time"].as_str().unwrap());
            listed.push((state["commit"].as_u64().unwrap(), time.unwrap().into()));
        }
        let site = Site::new(0, key);
        copy_folder(&original, &site.path("replica"), listed.last().unwrap().1);
        Self { replica: site.replica(), site, listed }
    }

    #[track_caller]
    fn assert_holds(&self, path: &Path, commit: u64) {
        let store = self.site.options().open_read_only(path).unwrap();
        assert_has_contents_of(&store, commit);
        assert!(store.check().unwrap().problems.is_empty());
        let has_snapshot = commit >= SNAPSHOT_COMMIT;
        assert_eq!(store.snapshots().unwrap().len(), usize::from(has_snapshot));
        if has_snapshot {
            let snapshot = self.site.options().open_snapshot(path, SNAPSHOT).unwrap();
            assert_has_contents_of(&snapshot, SNAPSHOT_COMMIT - 1);
        }
    }

    #[track_caller]
    fn assert_restores(&self, target: Target, commit: u64) {
        let path = self.site.path("restored");
        assert_eq!(self.replica.restore(&path, target).unwrap().commit, commit);
        self.assert_holds(&path, commit);
        let store = self.site.options().open_read_only(&path).unwrap();
        assert_eq!(store.read().unwrap().commit_number(), commit);
        drop(store);
        fs::remove_file(path).unwrap();
    }
}

#[track_caller]
fn assert_has_contents_of(store: &Store, commit: u64) {
    let view = store.read().unwrap();
    let notes: Soup<String> = view.soup("notes").unwrap();
    assert_eq!(view.query(notes).references().unwrap().len() as u64, NOTES);
    for id in 1..=NOTES {
        assert_eq!(view.entry(notes.reference(id)).unwrap().load().unwrap(), note(id, commit));
    }
    let blob: Ref<Blob> = view.root("photo").unwrap().as_reference().unwrap().cast();
    let mut bytes = Vec::new();
    view.open_blob(blob).unwrap().read_to_end(&mut bytes).unwrap();
    assert_eq!(bytes, photo());
}

#[test]
fn a_released_replica_is_listed_and_verified_without_a_key() {
    for released in Released::both() {
        let keyless = released.replica.clone().with_key(None);
        let found = Vec::from_iter(states(&keyless).iter().map(|state| (state.commit, state.time)));
        assert_eq!(found, released.listed);
        let verified = keyless.verify(|_, _| {}).unwrap();
        assert!(verified.problems.is_empty(), "{verified:?}");
        assert_eq!(verified.sound_states, released.listed.len() as u64);
    }
}

#[test]
fn every_state_of_a_released_replica_restores_by_commit_and_by_time() {
    for released in Released::both() {
        released.assert_restores(Target::Newest, LAST_COMMIT);
        for &(commit, time) in &released.listed {
            released.assert_restores(Target::Commit(commit), commit);
            released.assert_restores(Target::Time(time), commit);
        }
    }
}

#[test]
fn the_first_password_of_a_released_replica_opens_only_the_states_before_its_change() {
    let released = Released::copy_of(ENCRYPTED, password("first"));
    released.assert_restores(Target::Commit(17), 17);
    assert!(released.replica.restore(released.site.path("newest"), Target::Newest).is_err());
}

#[test]
fn a_released_replica_is_followed_state_by_state() {
    for released in Released::both() {
        let mut manifests = released.site.objects();
        manifests.retain(|path| path.starts_with(released.site.path("replica/states")));
        let mut hidden = Vec::new();
        // The first state that the second password opens is the fourth from the end.
        let hidden_count = if released.site.key.is_some() { 3 } else { released.listed.len() - 1 };
        for path in manifests.split_off(manifests.len() - hidden_count) {
            hidden.push((fs::read(&path).unwrap(), path.clone()));
            fs::remove_file(path).unwrap();
        }
        let path = released.site.path("follower");
        let mut follower = released.replica.follower(&path);
        let mut commit = follower.catch_up().unwrap().unwrap().commit;
        for (bytes, manifest) in hidden {
            released.assert_holds(&path, commit);
            fs::write(manifest, bytes).unwrap();
            commit = follower.catch_up().unwrap().unwrap().commit;
        }
        released.assert_holds(&path, LAST_COMMIT);
    }
}

#[test]
fn a_promoted_follower_goes_on_pushing_to_a_released_replica_which_can_then_be_pruned() {
    for mut released in Released::both() {
        let path = released.site.path("successor");
        released.replica.follower(&path).catch_up().unwrap();
        promote(&path, released.site.key.clone()).unwrap();
        let store = released.site.open("successor");
        released.site.push_changes(&store, &released.replica, 3);

        released.assert_restores(Target::Commit(LAST_COMMIT), LAST_COMMIT);
        let newest = released.site.restores(&released.replica, Target::Newest).unwrap();
        assert_eq!((newest.commit, newest.timeline), (LAST_COMMIT + 3, 2));
        released.replica.prune(Duration::ZERO).unwrap();
        assert_eq!(released.site.assert_every_state_restores(&released.replica), 1);
    }
}

#[test]
fn the_old_key_in_a_released_replica_is_reported_by_a_prune_and_gone_after_a_push_and_a_prune() {
    let mut released = Released::copy_of(ENCRYPTED, password("second"));
    let error = released.replica.prune(Duration::ZERO).unwrap_err();
    assert!(error.to_string().contains("from before a change of key"), "{error}");
    assert_eq!(wrapped_keys(&released.site).len(), 2);

    let path = released.site.path("successor");
    released.replica.restore(&path, Target::Newest).unwrap();
    let store = released.site.open("successor");
    released.site.push_changes(&store, &released.replica, 1);
    released.replica.prune(Duration::ZERO).unwrap();
    assert_eq!(wrapped_keys(&released.site), [wrapped_key_of(&path)].into());
    assert_eq!(released.site.assert_every_state_restores(&released.replica), 1);
}
