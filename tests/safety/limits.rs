//! A disk with no room, and a process with little address space.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use smolsoup::{Index, Io, Result, SystemIo};

use crate::fixtures::{Site, assert_sound, person};

/// A disk on which the file can have so many bytes.
struct SmallDisk(AtomicU64);

impl SmallDisk {
    fn allow(&self, file_bytes: u64) -> io::Result<()> {
        (file_bytes <= self.0.load(Relaxed)).then_some(()).ok_or(io::ErrorKind::StorageFull.into())
    }
}

#[expect(unsafe_code)]
// SAFETY: writes and resizes are passed on as they are, or fail.
unsafe impl Io for SmallDisk {
    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.allow(offset + bytes.len() as u64).and_then(|()| SystemIo.write(file, offset, bytes))
    }

    fn sync(&self, _: &File) -> io::Result<()> {
        Ok(())
    }

    fn resize(&self, file: &File, file_bytes: u64) -> io::Result<()> {
        self.allow(file_bytes).and_then(|()| SystemIo.resize(file, file_bytes))
    }
}

#[test]
fn entries_can_be_removed_from_an_indexed_soup_on_a_full_disk() {
    for (page_size, added_at_once, removed_at_once) in
        [(1 << 20, 500, 1), (1 << 20, 20, 100), (64 << 10, 100, 10), (1 << 20, 3000, 1000)]
    {
        let (site, disk) = (Site::with_page_size(page_size), Arc::new(SmallDisk((6 << 20).into())));
        let store = site.options.clone().io(disk.clone()).create(&site.path).unwrap();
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
        disk.0.store(store.file_bytes().unwrap(), Relaxed);

        let snapshot = store.read().unwrap();
        let mut all: Vec<_> =
            snapshot.entries(people).map(|entry| entry.unwrap().reference()).collect();
        drop(snapshot);
        // Single removals go in order, so that they use up the reserve of one page.
        if removed_at_once > 1 {
            fastrand::Rng::with_seed(1).shuffle(&mut all);
        }
        for batch in all.chunks(removed_at_once).take(3000) {
            let mut tx = store.write().unwrap();
            let email = tx.entry(batch[0]).unwrap().get("email").as_str().unwrap().to_string();
            batch.iter().for_each(|&entry| assert!(tx.remove(entry).unwrap()));
            tx.commit().unwrap();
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

        disk.0.store(u64::MAX, Relaxed);
        add(1 << 40..(1 << 40) + 1).unwrap();
        assert!(add(1 << 40..(1 << 40) + 1).is_err());
        assert_sound(&store);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn mappings_take_address_space_in_proportion_to_the_file() {
    let site = Site::with_page_size(1 << 20);
    let (store, mut snapshots) = (site.open(), Vec::new());
    let reader = smolsoup::Store::open_read_only(&site.path).unwrap();
    for n in 0..100 {
        let mut tx = store.write().unwrap();
        let blobs = tx.soup("blobs").unwrap();
        tx.add(blobs, &serde_bytes::ByteBuf::from(vec![n; 1 << 20])).unwrap();
        tx.commit().unwrap();
        snapshots.extend([store.read().unwrap(), reader.read().unwrap()]);
    }
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let own = maps.lines().filter(|line| line.contains(site.folder.path().to_str().unwrap()));
    let len = |line: &str| {
        let [start, end] =
            [0, 1].map(|n| u64::from_str_radix(line.split(['-', ' ']).nth(n).unwrap(), 16));
        end.unwrap() - start.unwrap()
    };
    let (mapped_by_each, file_bytes) = (own.map(len).sum::<u64>() / 2, store.file_bytes().unwrap());
    assert!(
        (file_bytes / 2..3 * file_bytes).contains(&mapped_by_each),
        "{mapped_by_each} for {file_bytes}"
    );
}
