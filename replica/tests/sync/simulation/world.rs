//! The devices, the log, and what is known of every value that has been written.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use fastrand::Rng;
use smolsoup::{Key, OpenOptions, Soup, Store, Transaction, View, Winner};
use smolsoup_replica::{Error, SharedLog, Transport};
use tempfile::TempDir;

use super::contents::{assert_rules_hold, lines, token_counts, tokens, tokens_taken_from_returned};
use super::edits::{Editor, FIRST_NOTE, SECRET};
use super::network::{Network, Sabotage};
use super::structs::{LAST_RELEASE, schema, worth_of_view_in};

#[derive(Clone)]
struct Device {
    store: Store,
    release: u32,
    /// Whether it is in the middle of a sync.
    is_syncing: bool,
    /// The release that has made its backup.
    backup: Option<u32>,
}

#[derive(Default)]
struct Accounts {
    written: BTreeSet<u32>,
    /// Taken away by a device that had them.
    superseded: BTreeSet<u32>,
    views: u64,
    has_rolled_back: bool,
}

pub struct World {
    me: Weak<Self>,
    folder: TempDir,
    key: Option<Key>,
    pub log: Arc<dyn Transport>,
    pub sabotage: Option<Sabotage>,
    pub delayed: Mutex<Vec<(String, Vec<u8>)>>,
    is_calm: AtomicBool,
    rng: Mutex<Rng>,
    next_token: AtomicU32,
    most_devices: usize,
    devices: Mutex<Vec<Option<Device>>>,
    accounts: Mutex<Accounts>,
    /// What has happened, to show that a run has had all of it.
    pub events: Mutex<BTreeSet<String>>,
}

impl World {
    pub fn new(seed: u64, log: Arc<dyn Transport>, sabotage: Option<Sabotage>) -> Arc<Self> {
        let world = Arc::new_cyclic(|me| Self {
            me: me.clone(),
            folder: tempfile::tempdir().unwrap(),
            key: seed.is_multiple_of(4).then(|| Key::from_bytes(&[7; 32])),
            log,
            sabotage,
            delayed: Mutex::default(),
            is_calm: true.into(),
            rng: Rng::with_seed(seed).into(),
            next_token: 0.into(),
            most_devices: 2 + (seed % 7) as usize,
            devices: Mutex::default(),
            accounts: Mutex::default(),
            events: Mutex::default(),
        });
        world.start(0, world.options().create(world.path(0, "soup")).unwrap(), 1, None);
        world.commit(0, |editor| {
            let notes: Soup = editor.tx.soup("notes").unwrap();
            editor.tx.keep_times(notes, true).unwrap();
            editor.add_note(FIRST_NOTE).unwrap();
        });
        world.sync(0);
        world.add_device(0);
        world.is_calm.store(false, Relaxed);
        world
    }

    fn rng(&self) -> Rng {
        self.rng.lock().unwrap().fork()
    }

    pub fn is_unlucky(&self, one_in: u32) -> bool {
        !self.is_calm.load(Relaxed) && self.rng().u32(..one_in) == 0
    }

    fn note(&self, event: impl ToString) {
        println!("  {}", event.to_string());
        self.events.lock().unwrap().insert(event.to_string());
    }

    fn path(&self, number: usize, extension: &str) -> PathBuf {
        self.folder.path().join(format!("{number}.{extension}"))
    }

    fn options(&self) -> OpenOptions {
        Store::options().tiny_page_size(16 << 10).key(self.key.clone())
    }

    fn count(&self) -> usize {
        self.devices.lock().unwrap().len()
    }

    fn device(&self, number: usize) -> Device {
        self.devices.lock().unwrap()[number].clone().unwrap()
    }

    fn change(&self, number: usize, change: impl FnOnce(&mut Device)) {
        change(self.devices.lock().unwrap()[number].as_mut().unwrap());
    }

    /// Does what the program does when it starts.
    fn start(&self, number: usize, store: Store, release: u32, backup: Option<u32>) {
        println!("{number} starts release {release}");
        store.use_wrong_clock(self.rng().u32(..1_000_000));
        store.use_tiny_slices(self.rng().u64(..2) * 300);
        let mut tx = store.write().unwrap();
        let bookmarks: Soup = tx.soup("bookmarks").unwrap();
        tx.keep_local(bookmarks).unwrap();
        tx.commit().unwrap();
        store.migrate(&schema(release)).unwrap();
        let mut devices = self.devices.lock().unwrap();
        let len = devices.len().max(number + 1);
        devices.resize(len, None);
        devices[number] = Some(Device { store, release, is_syncing: false, backup });
    }

    /// Closes a store, lets `work` have its file, and starts the release that it gives.
    fn restart(&self, number: usize, work: impl FnOnce() -> u32) {
        let Device { store, backup, .. } = self.devices.lock().unwrap()[number].take().unwrap();
        store.close().unwrap();
        let release = work();
        self.start(
            number,
            self.options().open(self.path(number, "soup")).unwrap(),
            release,
            backup,
        );
    }

    fn shared_log(&self, device: usize) -> SharedLog {
        SharedLog::over(Arc::new(Network { world: self.me.clone(), device }), "the log")
            .with_key(self.key.clone())
    }

    /// By a download, which gets the newest program, or as a copy of another device's file.
    fn add_device(&self, original: usize) {
        let number = self.count();
        let path = self.path(number, "soup");
        if self.rng().bool() {
            let original = self.device(original);
            original.store.backup(&path).unwrap();
            self.note("copy");
            return self.start(number, self.options().open(path).unwrap(), original.release, None);
        }
        let release = (0..number).map(|own| self.device(own).release).max().unwrap();
        let was_calm = self.is_calm.swap(true, Relaxed);
        let store = self.shared_log(original).download_with(path, &self.options()).unwrap();
        self.is_calm.store(was_calm, Relaxed);
        self.note("download");
        self.start(number, store, release, None);
    }

    fn commit(&self, number: usize, edit: impl FnOnce(&mut Editor<'_>)) {
        let Device { store, release, .. } = self.device(number);
        let before = store.read().unwrap();
        let mut tx = store.try_write().expect("no sync holds the write lock while it waits");
        edit(&mut Editor {
            tx: &mut tx,
            rng: &mut self.rng(),
            release,
            next_token: &self.next_token,
        });
        tx.commit().unwrap();
        let after = store.read().unwrap();
        assert_rules_hold(&after);
        let mut taken = tokens_taken_from_returned(&before, &after);
        let before = token_counts(&before);
        let after = token_counts(&after);
        let mut accounts = self.accounts.lock().unwrap();
        let written = Vec::from_iter(after.keys().filter(|own| !before.contains_key(own)));
        let fewer = before.iter().filter(|&(own, count)| after.get(own) < Some(count));
        taken.extend(fewer.map(|(own, _)| own));
        println!("{number} commits {written:?}, and takes {taken:?} away");
        accounts.written.extend(written);
        accounts.superseded.extend(taken);
    }

    fn edit(&self, number: usize) {
        self.commit(number, |editor| match editor.rng.u8(..14) {
            0 => self.add_view(editor.tx, editor.release),
            1 => editor.resolve_a_conflict(),
            2 => _ = editor.tx.collect().unwrap(),
            3 => match if editor.rng.u8(..3) > 0 {
                editor.tx.undo("edits")
            } else {
                editor.tx.redo("edits")
            } {
                Ok(label) => label.into_iter().for_each(|_| self.note("undo")),
                Err(smolsoup::Error::CannotRevert { .. }) => {
                    _ = editor.tx.discard_undo("edits").unwrap()
                }
                Err(error) => panic!("an undo has failed: {error}"),
            },
            _ => {
                (0..editor.rng.u8(1..5)).for_each(|_| editor.edit());
                if editor.rng.bool() {
                    editor.tx.record_undo("edits", "edit")
                } else {
                    editor.tx.join_undo("edits", "edit")
                }
            }
        });
    }

    fn add_view(&self, tx: &mut Transaction, release: u32) {
        let notes: Soup = tx.soup("notes").unwrap();
        let note = tx.query(notes).eq("label", FIRST_NOTE).references().unwrap()[0];
        let views = tx.entry(note).unwrap().get("views").as_u64().unwrap();
        println!("  views {views} + 1 in release {release}");
        tx.set(note, "views", &(views + 1)).unwrap();
        self.accounts.lock().unwrap().views += worth_of_view_in(release);
    }

    fn sync(&self, number: usize) {
        let Device { store, release, is_syncing: false, .. } = self.device(number) else { return };
        println!("{number} syncs");
        let before = store.read().unwrap();
        self.change(number, |device| device.is_syncing = true);
        let mut device = self
            .shared_log(number)
            .device(&store)
            .migrate_with(move |tx| tx.migrate(&schema(release)));
        if number == 1 {
            // Its own link could close a cycle, which is the program's to look out for.
            device = device.on_conflict(|own| match own.path.to_string().as_str() {
                "parent" | "source" | "views" => Winner::Existing,
                _ => Winner::Incoming,
            });
        }
        let outcome = if self.is_unlucky(12) {
            device.prune().map(|_| self.note("prune"))
        } else {
            device.sync().map(|synced| {
                synced.conflicts.iter().for_each(|own| self.note(format!("{:?}", own.kind)))
            })
        };
        match outcome {
            Ok(()) => {}
            Err(Error::Store(smolsoup::Error::UpgradeNeeded { .. })) if release < LAST_RELEASE => {
                self.note("told to upgrade")
            }
            Err(Error::Remote { .. }) if !self.is_calm.load(Relaxed) => self.note("failure"),
            Err(error) => panic!("device {number} cannot sync: {error}"),
        }
        assert_rules_hold(&store.read().unwrap());
        self.assert_nothing_lost(&before, &store.read().unwrap());
        self.change(number, |device| device.is_syncing = false);
    }

    /// Finds a loss where it happens.
    fn assert_nothing_lost(&self, before: &View, after: &View) {
        let superseded = self.accounts.lock().unwrap().superseded.clone();
        let lost = &(&tokens(before) - &tokens(after)) - &superseded;
        assert!(
            lost.is_empty(),
            "a sync has lost {lost:?}: {}",
            difference(&lines(before), &lines(after))
        );
    }

    /// A device is in the middle of a request.
    pub fn while_waiting(&self, number: usize) {
        if self.is_unlucky(8) {
            assert_rules_hold(&self.device(number).store.read().unwrap());
            let other = self.rng().usize(..self.count());
            match self.rng().u8(..4) {
                0 => self.edit(number),
                1 => self.deliver_one(),
                _ => self.sync(other),
            }
        }
    }

    fn deliver_one(&self) {
        let delayed = self.delayed.lock().unwrap().pop();
        if let Some((name, bytes)) = delayed
            && self.log.create(&name, &bytes).unwrap()
        {
            self.note("late arrival");
        }
    }

    pub fn step(&self) {
        let number = self.rng().usize(..self.count());
        let Device { release, backup, .. } = self.device(number);
        let path = self.path(number, "soup");
        match self.rng().u8(..100) {
            0..=54 => self.edit(number),
            55..=82 => self.sync(number),
            83..=85 => self.deliver_one(),
            86..=89 if self.count() < self.most_devices => self.add_device(number),
            90 | 91 => self.restart(number, || (release + 1).min(LAST_RELEASE)),
            92 | 93 => self.restart(number, || {
                smolsoup::CopyOptions::new().files(self.options()).compact(&path).unwrap();
                self.note("compaction");
                release
            }),
            94 | 95 => {
                self.restart(number, || {
                    fs::copy(&path, self.path(number, "backup")).map(|_| release).unwrap()
                });
                self.change(number, |device| device.backup = Some(release));
            }
            96 if backup.is_some() => self.roll_back(number, release),
            _ => self.restart(number, || release),
        }
    }

    /// Writes the backup over the store, so that the file cannot tell. What only this device had is the user's loss.
    fn roll_back(&self, number: usize, release: u32) {
        let before = tokens(&self.device(number).store.read().unwrap());
        let in_log = self.tokens_in_log();
        self.restart(number, || {
            fs::copy(self.path(number, "backup"), self.path(number, "soup"))
                .map(|_| release)
                .unwrap()
        });
        let mut accounts = self.accounts.lock().unwrap();
        accounts.superseded.extend(before.difference(&in_log));
        accounts.has_rolled_back = true;
        self.note("rollback");
    }

    fn tokens_in_log(&self) -> BTreeSet<u32> {
        let folder = tempfile::tempdir().unwrap();
        let log = SharedLog::over(self.log.clone(), "the log").with_key(self.key.clone());
        tokens(
            &log.download_with(folder.path().join("new.soup"), &self.options())
                .unwrap()
                .read()
                .unwrap(),
        )
    }

    /// Lets every device upgrade and sync in peace, and checks the outcome.
    pub fn finish(&self) {
        self.is_calm.store(true, Relaxed);
        for number in 0..self.count() {
            self.restart(number, || LAST_RELEASE);
        }
        for _ in 0..3 {
            (0..self.count()).for_each(|number| self.sync(number));
            self.deliver_one();
        }
        let path = self.path(self.count(), "soup");
        let newcomer = self.shared_log(0).download_with(path, &self.options()).unwrap();
        let view = newcomer.read().unwrap();
        let expected = lines(&view);
        assert!(
            view.find_soup::<()>("bookmarks").is_none() && !has_secret(&newcomer),
            "a local soup has leaked"
        );
        for store in (0..self.count()).map(|number| self.device(number).store).chain([newcomer]) {
            let found = lines(&store.read().unwrap());
            assert!(found == expected, "{store:?} differs: {}", difference(&found, &expected));
            let problems = store.check().unwrap().problems;
            assert!(problems.is_empty(), "{problems:?}");
        }
        let accounts = self.accounts.lock().unwrap();
        let present = tokens(&view);
        let lost = Vec::from_iter(
            accounts
                .written
                .iter()
                .filter(|own| !present.contains(own) && !accounts.superseded.contains(own)),
        );
        assert!(lost.is_empty(), "the values {lost:?} are lost");
        let is_excused = accounts.has_rolled_back
            || view.conflicts().unwrap().iter().any(|own| own.path.to_string() == "views");
        let first = view
            .query(view.soup::<()>("notes").unwrap())
            .eq("label", FIRST_NOTE)
            .references()
            .unwrap();
        if !is_excused {
            assert_eq!(
                Vec::from_iter(
                    first.iter().map(|&note| view.entry(note).unwrap().get("views").as_u64())
                ),
                [Some(accounts.views)]
            );
            self.note("exact counter");
        }
    }
}

/// Even in a loose object that nothing reaches.
fn has_secret(store: &Store) -> bool {
    let view = store.read().unwrap();
    let loose = (1..2000)
        .filter_map(|id| view.get(format!("@{id}").parse::<smolsoup::Ref>().unwrap()).unwrap());
    loose.into_iter().any(|object| object.get("label").as_str() == Some(SECRET))
}

fn difference(a: &[String], b: &[String]) -> String {
    let only = |mark, a: &[String], b: &[String]| {
        String::from_iter(
            a.iter().filter(|line| !b.contains(line)).map(|line| format!("\n{mark} {line}")),
        )
    };
    only('-', a, b) + &only('+', b, a)
}
