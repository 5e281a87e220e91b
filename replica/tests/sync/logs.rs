//! The log itself: its keys, its order, its checkpoints, and what it costs.

use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::Duration;

use smolsoup::{Key, Store};
use smolsoup_replica::{Error, SharedLog, StorageError, leave};

use crate::memory::Memory;
use crate::pair::{Note, Pair, add, edit, find, load, note, titles, write};

fn entry(number: u64) -> String {
    format!("entries/{number:016}")
}

/// It does not compress, so it shows in a plain log.
const SECRET: &str = "q7Zx0pLm93KdUe5Wb";

fn encrypted_pair() -> Pair {
    let Pair { folder, .. } = Pair::new();
    let memory = Arc::new(Memory::default());
    let key = Key::from_bytes(&[1; 32]);
    let log = SharedLog::over(memory.clone(), "the log").with_key(key.clone());
    let laptop = Store::options().key(key).create(folder.path().join("secret.soup")).unwrap();
    laptop.declare::<Note>("notes").unwrap();
    log.device(&laptop).sync().unwrap();
    let phone = log.download(folder.path().join("other.soup")).unwrap();
    Pair { folder, memory, log, laptop, phone }
}

#[test]
fn the_log_of_an_encrypted_store_is_ciphertext() {
    for (pair, is_plain) in [(Pair::new(), true), (encrypted_pair(), false)] {
        write(&pair.laptop, |tx| tx.set_root("pin", SECRET));
        pair.come_together();
        assert_eq!((pair.memory.holds(SECRET), pair.phone.is_encrypted()), (is_plain, !is_plain));
        assert_eq!(pair.phone.read().unwrap().root("pin").unwrap().as_str(), Some(SECRET));
    }
}

#[test]
fn a_missing_wrong_or_needless_key_is_refused() {
    let (plain, secret) = (Pair::new(), encrypted_pair());
    let keyless = secret.log.clone().with_key(None);
    assert!(matches!(keyless.device(&secret.laptop).sync(), Err(Error::LogKeyNeeded { .. })));
    assert!(matches!(
        keyless.download(secret.path("a")),
        Err(Error::Storage(StorageError::KeyNeeded { .. }))
    ));
    let other_key = Key::from_bytes(&[2; 32]);
    let with_other_key = keyless.with_key(other_key.clone());
    assert!(matches!(
        with_other_key.download(secret.path("a")),
        Err(Error::Storage(StorageError::WrongKey { .. }))
    ));
    let before = plain.memory.bytes();
    let downgraded = plain.log.clone().with_key(other_key.clone()).device(&plain.laptop).sync();
    assert!(matches!(downgraded, Err(Error::Storage(StorageError::NotEncrypted { .. }))));
    assert!(plain.memory.bytes() == before && !secret.path("a").exists());

    secret.log.device(&secret.laptop).change_key(&other_key).unwrap();
    assert!(matches!(
        secret.log.download(secret.path("a")),
        Err(Error::Storage(StorageError::WrongKey { .. }))
    ));
    with_other_key.download(secret.path("a")).unwrap();
}

#[test]
fn a_forged_damaged_or_reordered_entry_is_refused_and_changes_nothing() {
    for make in [Pair::new, encrypted_pair] {
        let [pair, other] = [make(), make()];
        for title in ["Stock", "Broth"] {
            for own in [&pair, &other] {
                add(&own.laptop, &note(title));
                own.sync(&own.laptop);
            }
        }
        let sound = pair.memory.objects().clone();
        let mut flipped = sound[&entry(2)].clone();
        flipped[40] ^= 1;
        let cut = sound[&entry(2)][..30].to_vec();
        let before = pair.phone.read().unwrap().commit_number();
        for wrong in
            [flipped, cut, sound[&entry(3)].clone(), other.memory.objects()[&entry(2)].clone()]
        {
            pair.memory.objects().insert(entry(2), wrong);
            let error = pair.log.device(&pair.phone).sync().unwrap_err();
            assert!(matches!(error, Error::Damaged { .. } | Error::OtherLog { .. }), "{error}");
            assert_eq!(pair.phone.read().unwrap().commit_number(), before);
        }
        *pair.memory.objects() = sound;
        pair.come_together();
    }
}

#[test]
fn a_log_that_has_lost_entries_is_not_written_to_until_the_store_leaves_it() {
    let pair = Pair::new();
    add(&pair.laptop, &note("Stock"));
    pair.memory.objects().clear();
    assert!(matches!(pair.log.device(&pair.laptop).sync(), Err(Error::OtherLog { .. })));
    assert_eq!(pair.memory.bytes(), 0);
    add(&pair.phone, &note("Broth"));
    for store in [&pair.laptop, &pair.phone] {
        leave(store).unwrap();
    }
    assert_eq!(pair.come_together(), []);
    assert_eq!(titles(&pair.phone), ["Broth", "Leeks", "Onions", "Stock"]);
}

#[test]
fn a_device_that_was_away_while_the_log_was_pruned_loses_nothing() {
    let pair = Pair::new();
    edit(&pair.phone, "Leeks", |note| note.views += 1);
    let own = add(&pair.phone, &note("Away"));
    edit(&pair.laptop, "Onions", |note| note.body = SECRET.into());
    pair.sync(&pair.laptop);
    assert!(pair.memory.holds(SECRET));
    edit(&pair.laptop, "Onions", |note| note.body.clear());
    edit(&pair.laptop, "Leeks", |note| note.views += 1);
    assert_eq!(pair.log.device(&pair.laptop).prune().unwrap(), 3);
    assert!(!pair.memory.holds(SECRET));
    assert_eq!(pair.come_together(), []);
    assert_eq!(
        (load(&pair.laptop, "Leeks").views, pair.phone.read().unwrap().load(own).unwrap()),
        (2, Some(note("Away")))
    );
}

#[test]
fn a_log_makes_checkpoints_and_prunes_itself_as_it_grows() {
    let pair = Pair::new();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..40 {
        let noise = String::from_iter((0..400_000).map(|_| rng.alphanumeric()));
        write(&pair.laptop, |tx| tx.set_root("noise", &noise));
        pair.sync(&pair.laptop);
    }
    // All entries would take 12 MB.
    assert!(pair.memory.bytes() < 6_000_000, "{}", pair.memory.bytes());
    assert!(pair.sync(&pair.phone).received_bytes < 3_000_000);
    let [phone, laptop] = [&pair.phone, &pair.laptop].map(|store| store.read().unwrap());
    assert!(phone.root("noise").unwrap().as_str() == laptop.root("noise").unwrap().as_str());
}

#[test]
fn a_small_change_to_a_long_text_or_array_ships_little_and_an_idle_sync_commits_nothing() {
    let pair = Pair::new();
    let items = Vec::from_iter((0..20_000).map(|n| (n * 7919_u64).to_string()));
    edit(&pair.laptop, "Leeks", |note| (note.body, note.items) = (items.join(" "), items));
    pair.come_together();
    edit(&pair.laptop, "Leeks", |note| {
        note.body.insert_str(5000, "new");
        note.items.insert(5000, "new".into());
    });
    assert!(pair.sync(&pair.laptop).sent_bytes < 400);
    pair.come_together();
    assert_eq!(load(&pair.phone, "Leeks"), load(&pair.laptop, "Leeks"));
    let commits = || [&pair.laptop, &pair.phone].map(|store| store.read().unwrap().commit_number());
    let before = commits();
    pair.come_together();
    assert_eq!(commits(), before);
}

#[test]
fn running_devices_and_writers_on_threads_all_come_together_through_a_folder() {
    let pair = Pair::new();
    let log = SharedLog::in_folder(pair.path("log")).unwrap();
    let (sender, failures) = channel();
    let stores = [&pair.laptop, &pair.phone];
    for store in stores {
        leave(store).and_then(|()| log.device(store).sync()).unwrap();
    }
    // Each store has two, as when the command runs beside a program.
    let running = [stores, stores].concat().into_iter().map(|store| {
        let sender = sender.clone();
        log.device(store).run(Duration::from_millis(1), move |outcome| {
            _ = outcome.map_err(|error| sender.send(error.to_string()))
        })
    });
    let running = Vec::from_iter(running.map(Result::unwrap));
    std::thread::scope(|scope| {
        for store in stores {
            scope.spawn(|| (0..100).for_each(|_| edit(store, "Leeks", |note| note.views += 1)));
        }
    });
    running.into_iter().for_each(|own| own.stop().unwrap());
    for store in [stores, stores].concat() {
        log.device(store).sync().unwrap();
    }
    assert_eq!(
        (stores.map(|store| load(store, "Leeks").views), failures.try_recv().ok()),
        ([200; 2], None)
    );
}

#[test]
fn the_manuals_steps_erase_a_removed_value_that_has_lost_a_conflict() {
    const LOSER: &str = "a password that has lost";
    let pair = Pair::new();
    edit(&pair.laptop, "Leeks", |own| own.title = "Winner".into());
    edit(&pair.phone, "Leeks", |own| own.title = LOSER.into());
    assert_eq!(pair.come_together().len(), 1);
    let path = pair.path("phone.soup");
    let has_it = || {
        let bytes = std::fs::read(&path).unwrap();
        bytes.windows(LOSER.len()).any(|own| own == LOSER.as_bytes())
    };
    assert!(has_it());

    let entry = find(&pair.phone, "Winner");
    write(&pair.phone, |tx| {
        tx.remove(entry)?;
        tx.resolve_conflict(&tx.conflicts()?[0], smolsoup::Resolution::Kept)
    });
    pair.sync(&pair.phone);
    pair.log.device(&pair.phone).prune().unwrap();
    pair.phone.close().unwrap();
    smolsoup::compact(&path).unwrap();
    assert!(!has_it());
}
