//! On a full disk data can still be removed, and the indexes stay as they are.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use smolsoup::{DEFAULT_PAGE_SIZE, Index, Object, Ref, Result, Soup, Store};

use crate::faulty::{Operation, faulty_disk};
use crate::fixtures::{Site, assert_sound, fill, key, person};

/// A disk on which the file can have so many bytes.
struct SmallDisk {
    site: Site,
    limit: Arc<AtomicU64>,
    /// Whether the file can be made longer all the same, as on a real disk, where only writing takes room.
    has_holes: bool,
}

impl SmallDisk {
    fn new(page_size: u32, limit: u64) -> Self {
        Self {
            site: Site::with_page_size(page_size),
            limit: Arc::new(limit.into()),
            has_holes: false,
        }
    }

    fn open(&self) -> Store {
        let limit = self.limit.clone();
        let has_holes = self.has_holes;
        let disk = faulty_disk(move |operation| {
            let end = match operation {
                Operation::Write { end, .. } => end,
                Operation::Resize { file_bytes } if !has_holes => file_bytes,
                _ => 0,
            };
            if end <= limit.load(Relaxed) { Ok(()) } else { Err(io::ErrorKind::StorageFull.into()) }
        });
        self.site.options.clone().io(disk).open_or_create(&self.site.path).unwrap()
    }

    /// Another program takes all the room that is left.
    fn fill_up(&self) {
        self.limit.store(self.site.path.metadata().unwrap().len(), Relaxed);
    }

    fn make_room(&self) {
        self.limit.store(u64::MAX, Relaxed);
    }
}

/// Plain and encrypted stores, with large and small pages, on both kinds of disk.
fn disks() -> impl Iterator<Item = SmallDisk> {
    [(DEFAULT_PAGE_SIZE, None, true), (1 << 20, key(), false), (512 << 10, None, true)]
        .into_iter()
        .map(|(page_size, key, has_holes)| {
            let site = Site::with_page_size(page_size).with_key(key);
            SmallDisk { site, has_holes, ..SmallDisk::new(page_size, u64::MAX) }
        })
}

#[track_caller]
fn assert_uses_index<T>(store: &Store, soup: Soup<T>, path: &str, value: &impl Serialize) {
    let plan = store.read().unwrap().query(soup.untyped()).eq(path, value).explain().unwrap();
    assert_eq!(plan.index.as_deref(), Some(path));
}

#[test]
fn entries_can_be_removed_from_an_indexed_soup_on_a_full_disk() {
    for (page_size, added_at_once, removed_at_once) in
        [(1 << 20, 500, 1), (1 << 20, 20, 100), (64 << 10, 100, 10), (1 << 20, 3000, 1000)]
    {
        let disk = SmallDisk::new(page_size, 6 << 20);
        let store = disk.open();
        let mut tx = store.write().unwrap();
        let people = tx.soup("people").unwrap();
        tx.add_index(people, Index::on("email").unique()).unwrap();
        tx.add_index(people, Index::words()).unwrap();
        tx.commit().unwrap();
        let add = |numbers: std::ops::Range<u64>| -> Result<()> {
            let mut tx = store.write()?;
            numbers.into_iter().try_for_each(|n| tx.add(people, &person(n)).map(drop))?;
            tx.commit()
        };
        let failure = (0..).find_map(|n| add(n * added_at_once..(n + 1) * added_at_once).err());
        assert!(failure.unwrap().is_full());
        disk.fill_up();

        let snapshot = store.read().unwrap();
        let mut all: Vec<_> =
            snapshot.entries(people).map(|entry| entry.unwrap().reference()).collect();
        drop(snapshot);
        // Single removals go in order, so that they use up the tail of one page.
        if removed_at_once > 1 {
            fastrand::Rng::with_seed(1).shuffle(&mut all);
        }
        for batch in all.chunks(removed_at_once).take(3000) {
            let mut tx = store.write().unwrap();
            let email = tx.entry(batch[0]).unwrap().get("email").as_str().unwrap().to_string();
            batch.iter().for_each(|&entry| assert!(tx.remove(entry).unwrap()));
            tx.commit().unwrap();
            assert_uses_index(&store, people, "email", &email);
            assert!(
                store
                    .read()
                    .unwrap()
                    .index(people, "email")
                    .unwrap()
                    .get(&email)
                    .unwrap()
                    .is_none()
            );
        }
        assert_sound(&store);

        disk.make_room();
        add(1 << 40..(1 << 40) + 1).unwrap();
        assert!(add(1 << 40..(1 << 40) + 1).is_err());
        assert_sound(&store);
    }
}

#[derive(Serialize, Deserialize, Object)]
struct Album {
    #[soup(unique)]
    title: String,
}

#[derive(Serialize, Deserialize, Object)]
struct Fan {
    name: String,
    #[soup(on_remove = clear)]
    album: Option<Ref<Album>>,
}

#[derive(Serialize, Deserialize, Object)]
struct Track {
    name: String,
    #[soup(on_remove = remove_holder)]
    album: Ref<Album>,
}

const ALBUMS: usize = 3000;
const HOLDERS: usize = 30_000;

/// Fills the disk, and goes on writing until that fails. Gives the store as a restart finds it.
fn full_store<T: Object + Serialize>(
    disk: &SmallDisk,
    holder: fn(String, Ref<Album>) -> T,
) -> (Store, Soup<Album>, Soup<T>) {
    let store = disk.open();
    let albums = store.declare::<Album>("albums").unwrap();
    let holders = store.declare::<T>("holders").unwrap();
    let mut tx = store.write().unwrap();
    for n in 0..ALBUMS {
        let album = tx.add(albums, &Album { title: format!("Album number {n}") }).unwrap();
        for place in 0..HOLDERS / ALBUMS {
            tx.add(holders, &holder(format!("Number {place} of {n}"), album)).unwrap();
        }
    }
    tx.commit().unwrap();
    disk.fill_up();

    let add = |n: u64| {
        let mut tx = store.write()?;
        let people = tx.soup("people")?;
        (0..200).try_for_each(|_| tx.add(people, &person(n)).map(drop))?;
        tx.commit()
    };
    assert!((0..).find_map(|n| add(n).err()).unwrap().is_full());
    store.close().unwrap();
    (disk.open(), albums, holders)
}

#[test]
fn links_are_cleared_on_a_full_disk() {
    for disk in disks() {
        let (store, albums, fans) =
            full_store(&disk, |name, album| Fan { name, album: Some(album) });
        for id in (1..=ALBUMS as u64).step_by(10) {
            let mut tx = store.write().unwrap();
            assert!(tx.remove(albums.reference(id)).unwrap());
            tx.commit().unwrap();
        }
        let without_album = || {
            store
                .read()
                .unwrap()
                .query(fans)
                .matching(Fan::fields().album().is_none())
                .count()
                .unwrap()
        };
        assert_eq!(without_album(), HOLDERS as u64 / 10);
        assert_uses_index(&store, fans, "album", &albums.reference(2));

        let mut tx = store.write().unwrap();
        tx.clear_soup(albums).unwrap();
        tx.commit().unwrap();
        assert_eq!(without_album(), HOLDERS as u64);
        assert_sound(&store);
    }
}

#[test]
fn a_cascade_keeps_its_indexes_on_a_full_disk_and_makes_room() {
    for disk in disks() {
        let (store, albums, tracks) = full_store(&disk, |name, album| Track { name, album });
        for id in (1..=ALBUMS as u64).step_by(10) {
            let mut tx = store.write().unwrap();
            assert!(tx.remove(albums.reference(id)).unwrap());
            tx.commit().unwrap();
        }
        assert_uses_index(&store, tracks, "album", &albums.reference(2));
        assert_uses_index(&store, albums, "title", &"Album number 1");

        let mut tx = store.write().unwrap();
        tx.clear_soup(albums).unwrap();
        tx.commit().unwrap();
        assert_eq!(store.read().unwrap().count(tracks).unwrap(), 0);
        fill(&store, 1000);
        assert_sound(&store);
    }
}

#[test]
fn a_root_or_a_snapshot_can_be_removed_on_a_full_disk_and_makes_room() {
    let disk = SmallDisk::new(64 << 10, u64::MAX);
    let store = disk.open();
    let add_photo = |name: &str| {
        let mut tx = store.write()?;
        let photo = tx.add_blob(&vec![7; 1 << 20][..])?;
        tx.set_root(name, &photo)?;
        tx.commit()
    };
    fill(&store, 2000);
    add_photo("first").unwrap();
    add_photo("second").unwrap();
    store.create_snapshot("both").unwrap();
    disk.fill_up();
    assert!(add_photo("third").unwrap_err().is_full());

    store.drop_snapshot("both").unwrap();
    let mut tx = store.write().unwrap();
    tx.remove_root("first").unwrap();
    tx.remove_root("second").unwrap();
    tx.commit().unwrap();
    add_photo("third").unwrap();
    assert_sound(&store);
}

#[test]
fn a_removal_that_needs_more_than_the_reserve_fails_whole_and_works_in_parts() {
    let disk = SmallDisk::new(16 << 10, u64::MAX);
    let store = disk.open();
    let (people, all) = fill(&store, 20_000);
    disk.fill_up();
    let remove = |entries: &[Ref]| {
        let mut tx = store.write()?;
        entries.iter().try_for_each(|&entry| tx.remove(entry).map(drop))?;
        tx.commit()
    };
    let most: Vec<Ref> = all.into_iter().filter(|entry| entry.id() % 10 != 0).collect();
    let mut tx = store.write().unwrap();
    // No tail has room for a change to every entry.
    let failure = most.iter().try_for_each(|&entry| tx.remove_at(entry, "address.zip").map(drop));
    assert!(failure.and_then(|()| tx.commit()).unwrap_err().is_full());
    assert_eq!(store.read().unwrap().query(people).ge("address.zip", 0).count().unwrap(), 20_000);

    most.chunks(100).try_for_each(remove).unwrap();
    assert_eq!(store.read().unwrap().count(people).unwrap(), 2000);
    assert_sound(&store);
}

/// Each opening starts with no knowledge of the disk, as each run of the command does.
#[test]
fn single_removals_beside_many_indexes_do_not_use_up_the_reserve() {
    let disk = SmallDisk { has_holes: true, ..SmallDisk::new(1 << 20, u64::MAX) };
    let store = disk.open();
    let mut tx = store.write().unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    let rows = tx.soup("rows").unwrap();
    for _ in 0..80_000 {
        tx.add(rows, &[(); 6].map(|()| rng.u32(..))).unwrap();
    }
    for place in 0..6 {
        tx.add_index(rows, Index::on(format!("[{place}]").as_str())).unwrap();
    }
    tx.commit().unwrap();
    store.close().unwrap();
    disk.fill_up();

    let remove = |ids: &[u64]| {
        let mut tx = disk.open().write()?;
        tx.remove_all(ids.iter().map(|&id| rows.reference(id)))?;
        tx.commit()
    };
    let mut ids = Vec::from_iter(1..=80_000);
    rng.shuffle(&mut ids);
    for id in &ids[..600] {
        remove(&[*id]).unwrap();
    }
    let refusal = remove(&ids[600..79_000]).unwrap_err();
    assert!(
        refusal.is_full() && refusal.to_string().contains("so many entries at once"),
        "{refusal}"
    );
    assert_sound(&disk.open());
    // The keys of these removals would take several times the reserve, if they stayed in the newer runs.
    for batch in ids[600..79_000].chunks(500) {
        remove(batch).unwrap();
    }
    assert_eq!(disk.open().read().unwrap().count(rows).unwrap(), 1000);
    assert_sound(&disk.open());
}
