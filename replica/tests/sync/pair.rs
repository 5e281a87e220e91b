//! Two devices that have synced once, and the structs of a small notes program.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smolsoup::{ConflictKind, Object, Ref, Soup, Store, Transaction};
use smolsoup_replica::{SharedLog, Synced};
use tempfile::TempDir;

use crate::memory::Memory;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Object)]
pub struct Note {
    #[soup(unique)]
    pub title: String,
    #[soup(merge = text)]
    pub body: String,
    #[soup(merge = counter)]
    pub views: u32,
    #[soup(on_remove = remove_holder)]
    pub parent: Option<Ref<Note>>,
    pub tags: BTreeSet<String>,
    pub items: Vec<String>,
}

pub fn note(title: &str) -> Note {
    Note { title: title.into(), ..Note::default() }
}

pub struct Pair {
    pub folder: TempDir,
    pub memory: Arc<Memory>,
    pub log: SharedLog,
    pub laptop: Store,
    pub phone: Store,
}

impl Pair {
    /// Both have the notes "Leeks" and "Onions".
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let memory = Arc::new(Memory::default());
        let log = SharedLog::over(memory.clone(), "the log");
        let laptop = Store::create(folder.path().join("laptop.soup")).unwrap();
        laptop.declare::<Note>("notes").unwrap();
        add(&laptop, &note("Leeks"));
        add(&laptop, &note("Onions"));
        log.device(&laptop).sync().unwrap();
        let phone = log.download(folder.path().join("phone.soup")).unwrap();
        phone.declare::<Note>("notes").unwrap();
        Self { folder, memory, log, laptop, phone }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    #[track_caller]
    pub fn sync(&self, store: &Store) -> Synced {
        self.log.device(store).sync().unwrap()
    }

    /// The laptop syncs first, and so wins. Gives the kinds of all conflicts.
    #[track_caller]
    pub fn come_together(&self) -> Vec<ConflictKind> {
        for store in [&self.laptop, &self.phone, &self.laptop] {
            self.sync(store);
        }
        let kinds = |store: &Store| {
            Vec::from_iter(store.read().unwrap().conflicts().unwrap().iter().map(|own| own.kind))
        };
        assert_eq!(
            (titles(&self.laptop), kinds(&self.laptop)),
            (titles(&self.phone), kinds(&self.phone))
        );
        assert!(
            self.laptop.check().unwrap().problems.is_empty()
                && self.phone.check().unwrap().problems.is_empty()
        );
        kinds(&self.laptop)
    }
}

#[track_caller]
pub fn write<T>(store: &Store, work: impl FnOnce(&mut Transaction) -> smolsoup::Result<T>) -> T {
    let mut tx = store.write().unwrap();
    let done = work(&mut tx).unwrap();
    tx.commit().map(|()| done).unwrap()
}

pub fn notes(store: &Store) -> Soup<Note> {
    store.read().unwrap().soup("notes").unwrap()
}

#[track_caller]
pub fn add(store: &Store, note: &Note) -> Ref<Note> {
    write(store, |tx| tx.add(notes(store), note))
}

#[track_caller]
pub fn find(store: &Store, title: &str) -> Ref<Note> {
    store.read().unwrap().query(notes(store)).eq("title", title).references().unwrap()[0]
}

#[track_caller]
pub fn load(store: &Store, title: &str) -> Note {
    store.read().unwrap().load(find(store, title)).unwrap().unwrap()
}

#[track_caller]
pub fn edit(store: &Store, title: &str, change: impl FnOnce(&mut Note)) {
    write(store, |tx| tx.update(find(store, title), change));
}

pub fn titles(store: &Store) -> Vec<String> {
    let view = store.read().unwrap();
    let mut titles =
        Vec::from_iter(view.entries(notes(store)).map(|note| note.unwrap().load().unwrap().title));
    titles.sort();
    titles
}
