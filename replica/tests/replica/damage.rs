//! Objects that are missing, cut, altered or forged.

use std::fs;
use std::time::Duration;

use smolsoup_replica::{Error, Target};

use crate::site::{Site, key, states};

#[test]
fn a_damaged_object_is_named_and_older_states_still_restore() {
    let mut site = Site::new(1, None);
    let store = site.open("s");
    let replica = site.replica();
    site.push_changes(&store, &replica, 5);
    let all = states(&replica);
    for object in site.objects() {
        let bytes = fs::read(&object).unwrap();
        let name = object.file_name().unwrap().to_str().unwrap().to_string();
        let (number, is_pack): (usize, _) = (name[..14].parse().unwrap(), name.contains('-'));
        let altered =
            [&bytes[..bytes.len() / 2], &[!bytes[bytes.len() / 2]], &bytes[bytes.len() / 2 + 1..]]
                .concat();
        for damaged in [None, Some(&bytes[..bytes.len() - 1]), Some(&bytes[..0]), Some(&altered)] {
            damaged
                .map_or_else(|| fs::remove_file(&object), |own| fs::write(&object, own))
                .unwrap();
            let outcomes: Vec<_> = all
                .iter()
                .map(|state| site.restores(&replica, Target::Commit(state.commit)))
                .collect();
            assert!(outcomes[..number - 1].iter().all(Result::is_ok), "{name}");
            // Nothing tells that there ever was a newest manifest that is gone.
            if is_pack || number < all.len() || damaged.is_some() {
                assert!(
                    matches!(&outcomes[number - 1], Err(Error::Damaged { object, .. }) if object.ends_with(&name)),
                    "{name}: {outcomes:?}"
                );
                let verified = replica.verify(|_, _| {}).unwrap();
                assert!(
                    matches!(&verified.problems[..], [only] if only.to_string().contains(&name)),
                    "{verified:?}"
                );
                assert_eq!(
                    verified.sound_states as usize,
                    outcomes.iter().flatten().count(),
                    "{name}"
                );
            }
        }
        fs::write(&object, bytes).unwrap();
    }
}

#[test]
fn a_pusher_ships_again_what_the_replica_has_lost() {
    for lost in ["packs", "states", ""] {
        let mut site = Site::new(2, None);
        let store = site.open("s");
        let replica = site.replica();
        let mut running = replica.pusher(store.path());
        for _ in 0..5 {
            site.change(&store);
            running.push().unwrap();
        }
        fs::remove_dir_all(site.path("replica").join(lost)).unwrap();
        site.change(&store);
        running.push().unwrap().unwrap();
        site.restores(&replica, Target::Newest).unwrap();
    }
}

#[test]
fn a_prune_keeps_the_old_states_while_the_one_that_would_stay_is_damaged() {
    let mut site = Site::new(3, None);
    let store = site.open("s");
    let replica = site.replica();
    site.push_changes(&store, &replica, 4);
    fs::remove_file(
        site.objects().iter().rfind(|path| path.parent().unwrap().ends_with("packs")).unwrap(),
    )
    .unwrap();
    assert!(matches!(replica.prune(Default::default()), Err(Error::Damaged { .. })));
    site.restores(&replica, Target::Commit(states(&replica)[0].commit)).unwrap();
}

#[test]
fn a_running_pusher_finds_that_an_old_pack_is_lost_even_with_nothing_to_push() {
    for is_stopped in [false, true] {
        let mut site = Site::new(2, None);
        let store = site.open("s");
        let replica = site.replica();
        let mut pusher = replica.pusher(store.path());
        for _ in 0..5 {
            site.change(&store);
            pusher.push().unwrap();
        }
        let is_fatal = |pack: &&std::path::PathBuf| {
            let bytes = fs::read(pack).unwrap();
            fs::remove_file(pack).unwrap();
            site.restores(&replica, Target::Newest)
                .map_or(true, |_| fs::write(pack, bytes).is_err())
        };
        assert!(
            site.objects().iter().find(is_fatal).unwrap().starts_with(site.path("replica/packs"))
        );
        match is_stopped {
            true => pusher.run(Duration::from_secs(3600), |_| {}).unwrap().stop().unwrap(),
            false => (0..10).for_each(|_| _ = pusher.push().unwrap()),
        }
        site.restores(&replica, Target::Newest).unwrap();
    }
}

#[test]
fn a_store_that_goes_is_waited_for_and_a_wrong_path_is_not() {
    let mut site = Site::new(2, None);
    let store = site.open("s");
    let replica = site.replica();
    let mut pusher = replica.pusher(store.path());
    site.change(&store);
    pusher.push().unwrap();
    drop(store);
    fs::remove_file(site.path("s")).unwrap();
    assert!(pusher.push().unwrap_err().is_transient());
    assert!(!replica.pusher(site.path("s")).push().unwrap_err().is_transient());
    assert!(!replica.follower(site.path("no/folder")).catch_up().unwrap_err().is_transient());

    replica.restore(site.path("s"), Target::Newest).unwrap();
    let store = site.open("s");
    site.change(&store);
    assert_eq!(
        pusher.push().unwrap().unwrap().state,
        site.restores(&replica, Target::Newest).unwrap()
    );
}

#[test]
fn an_encrypted_store_is_shipped_as_ciphertext_and_restored_only_with_its_key() {
    let mut site = Site::new(4, key());
    let store = site.open("s");
    let replica = site.replica();
    store.create_snapshot("SECRET").unwrap();
    site.push_changes(&store, &replica, 10);
    for object in site.objects() {
        let bytes = fs::read(&object).unwrap();
        let unpacked = if bytes.starts_with(b"smolrep") {
            zstd::decode_all(&bytes[49..bytes.len() - 32]).unwrap()
        } else {
            bytes
        };
        assert!(!unpacked.windows(6).any(|text| text == b"SECRET" || text == b"people"));
    }
    let keyless = replica.clone().with_key(None);
    assert!(
        keyless
            .restore(site.path("x"), Target::Newest)
            .unwrap_err()
            .to_string()
            .contains("is encrypted")
    );
    assert!(keyless.verify(|_, _| {}).unwrap().problems.is_empty());

    // The newest password opens the older states too, and a running pusher and follower go on.
    let mut pusher = replica.pusher(store.path());
    let mut follower = replica.follower(site.path("follower"));
    assert!(pusher.push().unwrap().is_none() && follower.catch_up().unwrap().is_some());
    site.key = Some(smolsoup::Key::password_with_cost("new", 1, 1));
    store.change_key(site.key.as_ref().unwrap()).unwrap();
    pusher.push().unwrap().unwrap();
    site.assert_holds(&site.path("follower"), follower.catch_up().unwrap().unwrap().commit);
    site.assert_every_state_restores(&site.replica());
    replica
        .restore(site.path("by the old key"), Target::Commit(store.read().unwrap().commit_number()))
        .unwrap();

    // Another commit number, under a good hash.
    let newest = site.objects().pop().unwrap();
    let bytes = fs::read(&newest).unwrap();
    let mut body = zstd::decode_all(&bytes[49..bytes.len() - 32]).unwrap();
    body[3] ^= 1;
    let forged = [&bytes[..49], &zstd::encode_all(&body[..], 1).unwrap()].concat();
    fs::write(newest, [&forged, &blake3::hash(&forged).as_bytes()[..]].concat()).unwrap();
    assert!(
        site.restores(&site.replica(), Target::Newest)
            .unwrap_err()
            .to_string()
            .contains("not written with the store's key")
    );
}
