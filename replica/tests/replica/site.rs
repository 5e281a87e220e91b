//! A source that changes at random, and remembers all that it has held.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use fastrand::Rng;
use smolsoup::{Index, Key, OpenOptions, Soup, Store, value};
use smolsoup_replica::{Replica, State, Target};
use tempfile::TempDir;

pub struct Site {
    folder: TempDir,
    pub key: Option<Key>,
    /// A hash of the contents, by commit.
    pub held: BTreeMap<u64, blake3::Hash>,
    rng: Rng,
}

pub fn key() -> Option<Key> {
    Some(Key::from_bytes(&[7; 32]))
}

impl Site {
    pub fn new(seed: u64, key: Option<Key>) -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            key,
            held: BTreeMap::new(),
            rng: Rng::with_seed(seed),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn options(&self) -> OpenOptions {
        Store::options().tiny_page_size(4096).key(self.key.clone())
    }

    pub fn open(&mut self, name: &str) -> Store {
        let store = self.options().open_or_create(self.path(name)).unwrap();
        self.note(&store);
        store
    }

    pub fn replica(&self) -> Replica {
        Replica::in_folder(self.path("replica")).unwrap().with_key(self.key.clone())
    }

    pub fn url(&self) -> String {
        url::Url::from_file_path(self.path("replica")).unwrap().into()
    }

    /// With its named snapshots.
    pub fn contents(&self, store: &Store) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new();
        store.write_archive(&mut hasher).unwrap();
        for snapshot in store.snapshots().unwrap() {
            hasher.update(format!("{snapshot:?}").as_bytes());
            self.options()
                .open_snapshot(store.path(), &snapshot.name)
                .unwrap()
                .write_archive(&mut hasher)
                .unwrap();
        }
        hasher.finalize()
    }

    fn note(&mut self, store: &Store) {
        self.held.insert(store.read().unwrap().commit_number(), self.contents(store));
    }

    /// One commit of any kind.
    pub fn change(&mut self, store: &Store) {
        let rng = &mut self.rng;
        let snapshots = store.snapshots().unwrap();
        match rng.u8(..24) {
            0 if snapshots.len() < 3 => {
                drop(store.create_snapshot(&format!("снимок {}", rng.u32(..))).unwrap())
            }
            1 if !snapshots.is_empty() => store.drop_snapshot(&snapshots[0].name).unwrap(),
            kind => {
                let mut tx = store.write().unwrap();
                let people: Soup = tx.soup("people").unwrap();
                tx.add_index(people, Index::on("age")).unwrap();
                let mut everyone = tx.query(people).references().unwrap();
                rng.shuffle(&mut everyone);
                let person = |rng: &mut Rng| value!({"name": format!("SECRET {}", rng.u64(..)), "age": rng.u8(..)});
                match kind {
                    _ if everyone.len() < 200 => {
                        (0..60).for_each(|_| _ = tx.add(people, &person(rng)).unwrap())
                    }
                    2 => everyone.iter().take(70).for_each(|&one| _ = tx.remove(one).unwrap()),
                    3 => {
                        let blob = tx.add_blob(&vec![rng.u8(..); rng.usize(..20_000)][..]).unwrap();
                        tx.set_root("blob", &blob).unwrap();
                    }
                    _ => everyone
                        .iter()
                        .take(rng.usize(1..4))
                        .for_each(|&one| tx.replace(one, &person(rng)).unwrap()),
                }
                tx.commit().unwrap();
            }
        }
        self.note(store);
    }

    /// Changes the store and pushes it, so many times.
    pub fn push_changes(&mut self, store: &Store, replica: &Replica, count: usize) {
        let mut pusher = replica.pusher(store.path());
        for _ in 0..count {
            self.change(store);
            pusher.push().unwrap().unwrap();
        }
    }

    #[track_caller]
    pub fn assert_holds(&self, path: &Path, commit: u64) {
        let store = self.options().open_read_only(path).unwrap();
        assert_eq!(store.read().unwrap().commit_number(), commit);
        assert_eq!(self.contents(&store), self.held[&commit], "commit {commit}");
        assert!(store.check().unwrap().problems.is_empty());
    }

    pub fn restores(&self, replica: &Replica, target: Target) -> smolsoup_replica::Result<State> {
        let path = self.path("restored");
        let restored =
            replica.restore(&path, target).inspect(|state| self.assert_holds(&path, state.commit));
        assert_eq!(std::fs::remove_file(path).is_ok(), restored.is_ok());
        restored
    }

    /// Gives how many states there are.
    pub fn assert_every_state_restores(&self, replica: &Replica) -> usize {
        let states = states(replica);
        for (place, state) in states.iter().enumerate() {
            let by_commit = place % 2 == 0;
            let restored = self
                .restores(
                    replica,
                    if by_commit { Target::Commit(state.commit) } else { Target::Time(state.time) },
                )
                .unwrap();
            assert!(restored == *state || by_commit && restored.commit == state.commit);
        }
        let verified = replica.verify(|_, _| {}).unwrap();
        assert!(
            verified.problems.is_empty() && verified.sound_states == states.len() as u64,
            "{verified:?}"
        );
        states.len()
    }

    /// The files of the replica in its folder.
    pub fn objects(&self) -> Vec<PathBuf> {
        let mut left = vec![self.path("replica")];
        let mut files = Vec::new();
        while let Some(path) = left.pop() {
            match path.read_dir() {
                Ok(inside) => left.extend(inside.map(|entry| entry.unwrap().path())),
                Err(_) => files.push(path),
            }
        }
        files.sort();
        files
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_smolsoup-replica"));
        command
            .args(arguments)
            .current_dir(&self.folder)
            .env_remove("SMOLSOUP_PASSWORD")
            .stdin(Stdio::null());
        command
    }
}

pub fn states(replica: &Replica) -> Vec<State> {
    replica.states().unwrap().map(Result::unwrap).collect()
}

/// It is killed when dropped.
pub struct Process(pub Child);

impl Process {
    pub fn start(mut command: Command) -> Self {
        Self(command.stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

/// The limit only keeps a failure from hanging.
#[track_caller]
pub fn wait_until(mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(5));
    }
}
