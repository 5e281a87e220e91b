//! Stores and records for tests to start from.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use smolsoup::inspect::{PageInfo, PageOwner};
use smolsoup::io::{Io, SystemIo};
use smolsoup::{Key, OpenOptions, OwnedValue, Ref, Snapshot, Soup, Store, value};
use tempfile::TempDir;

/// Counts what is written, and skips the syncs, which only a power cut could tell.
#[derive(Default)]
pub struct CountingIo {
    pub syncs: AtomicU64,
    pub written_bytes: AtomicU64,
}

#[expect(unsafe_code)]
// SAFETY: writes and resizes are passed on as they are.
unsafe impl Io for CountingIo {
    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.written_bytes.fetch_add(bytes.len() as u64, Relaxed);
        SystemIo.write(file, offset, bytes)
    }

    fn sync(&self, _: &File) -> io::Result<()> {
        self.syncs.fetch_add(1, Relaxed);
        Ok(())
    }

    fn sync_link_count(&self, _: &File) -> io::Result<()> {
        Ok(())
    }

    fn sync_folder(&self, _: &File, _: &std::path::Path) -> io::Result<()> {
        Ok(())
    }

    fn resize(&self, file: &File, file_bytes: u64) -> io::Result<()> {
        SystemIo.resize(file, file_bytes)
    }
}

/// A path for a store that can be closed and opened again.
pub struct Site {
    pub folder: TempDir,
    pub path: PathBuf,
    pub io: Arc<CountingIo>,
    pub options: OpenOptions,
    pub key: Option<Key>,
}

impl Site {
    pub fn with_page_size(bytes: u32) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let io = Arc::new(CountingIo::default());
        // What a test sees of deferred commits must not depend on how long it takes.
        let options =
            Store::options().tiny_page_size(bytes).io(io.clone()).flush_delay(Duration::MAX);
        Self { path: folder.path().join("test.soup"), folder, io, options, key: None }
    }

    pub fn with_key(self, key: Option<Key>) -> Self {
        Self { options: self.options.key(key.clone()), key, ..self }
    }

    pub fn new() -> Self {
        Self::with_page_size(smolsoup::DEFAULT_PAGE_SIZE)
    }

    pub fn open(&self) -> Store {
        self.options.open_or_create(&self.path).unwrap()
    }

    pub fn bytes(&self) -> Vec<u8> {
        std::fs::read(&self.path).unwrap()
    }
}

pub fn key() -> Option<Key> {
    Some(Key::from_bytes(&[7; 32]))
}

pub fn temporary(page_size: u32) -> Store {
    Store::options().tiny_page_size(page_size).temporary().unwrap()
}

pub fn person(n: u64) -> OwnedValue {
    value!({
        "name": format!("Person number {n}"),
        "email": format!("person.{n}@example.org"),
        "age": n % 90,
        "score": n as f64 / 7.0,
        "address": {"street": format!("{n} Long Street"), "zip": 10_000 + n % 977},
    })
}

/// Adds `count` people in one commit.
pub fn fill(store: &Store, count: u64) -> (Soup, Vec<Ref>) {
    let mut tx = store.write().unwrap();
    let people = tx.soup("people").unwrap();
    let references = (1..=count).map(|n| tx.add(people, &person(n)).unwrap()).collect();
    tx.commit().unwrap();
    (people, references)
}

/// The file's length. Windows does not truncate a mapped file, so there it is less the free space.
pub fn kept_bytes(store: &Store) -> u64 {
    let stats = store.stats().unwrap();
    stats.file_bytes - if cfg!(windows) { stats.free_bytes } else { 0 }
}

pub fn pages_of(snapshot: &Snapshot, soup: Soup) -> Vec<PageInfo> {
    snapshot.pages().into_iter().filter(|page| page.owner == PageOwner::Soup(soup)).collect()
}

#[track_caller]
pub fn assert_sound(store: &Store) {
    let problems: Vec<_> =
        store.check().unwrap().problems.iter().map(ToString::to_string).collect();
    assert_eq!(problems, [""; 0]);
}

/// The file in the public data folder, for the tests that are named `data_`.
pub fn data_file(name: &str) -> Vec<u8> {
    let folder = std::env::var_os("SMOLSOUP_DATA").expect("SMOLSOUP_DATA names the data folder");
    std::fs::read(PathBuf::from(folder).join(name)).unwrap()
}

/// Replaces some bytes in the pages of a closed store, under good checksums.
pub fn rewrite_pages(path: &std::path::Path, old: &[u8], new: &[u8]) {
    use smolsoup_storage::{Durability, NewPage, Pager, TRAILER_BYTES, Tail};

    let pager = Pager::open(path, Default::default()).unwrap();
    let transaction = pager.begin().unwrap();
    let commit = pager.latest().unwrap();
    let mut directory = commit.directory().clone();
    for page in commit.directory().iter() {
        let mut body = page.reader().unverified_body()[..page.body_len() - TRAILER_BYTES].to_vec();
        while let Some(at) = body.windows(old.len()).position(|bytes| bytes == old) {
            body[at..at + new.len()].copy_from_slice(new);
        }
        let owner = page.owner();
        let low = page.low();
        let summary = page.summary();
        let page = NewPage { owner, low, body: &body, summary, tail: Tail::Quarter };
        directory.put(pager.write_page(page).unwrap());
    }
    transaction.commit(directory, Durability::Durable).unwrap();
}

pub fn archive_of(store: &Store) -> String {
    let mut archive = Vec::new();
    store.write_archive(&mut archive).unwrap();
    String::from_utf8(archive).unwrap()
}

/// Flips a bit in the middle of a page of a closed store.
pub fn damage(site: &Site, page: &PageInfo) {
    let mut bytes = site.bytes();
    bytes[(page.file_offset + page.used_bytes / 2) as usize] ^= 1;
    std::fs::write(&site.path, bytes).unwrap();
}
