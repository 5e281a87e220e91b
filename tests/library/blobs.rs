//! Long blobs stream in and out, and go when nothing reaches them.

use std::io::{self, Read, Seek, SeekFrom, Write};

use smolsoup::{Error, Store};

use crate::fixtures::{Site, assert_sound, fill, person};

fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(len as u64).fill(&mut bytes);
    bytes
}

#[test]
fn a_blob_of_any_length_reads_back_from_anywhere() {
    let site = Site::with_page_size(8192);
    for len in [0, 1, 512, 513, 8191, 8192, 8193, 16_384, 300_000] {
        let bytes = noise(len);
        let mut tx = site.open().write().unwrap();
        let blob = tx.add_blob(&bytes[..]).unwrap();
        tx.set_root(&len.to_string(), &blob).unwrap();
        tx.commit().unwrap();

        let mut reader = site.open().read().unwrap().open_blob(blob).unwrap();
        assert_eq!(reader.len(), len as u64);
        for start in [0, len / 3, len, len + 5] {
            let mut rest = Vec::new();
            reader.seek(SeekFrom::Start(start as u64)).unwrap();
            reader.read_to_end(&mut rest).unwrap();
            assert_eq!(rest, bytes[start.min(len)..]);
        }
        assert!(reader.seek(SeekFrom::End(-(len as i64) - 1)).is_err());
    }
    smolsoup::compact(&site.path).unwrap();
    assert_sound(&site.open());
}

#[test]
fn staging_holds_up_no_writer_and_survives_their_collections() {
    let site = Site::with_page_size(8192);
    let store = site.open();
    let mut upload = store.stage_blob().unwrap();
    let bytes = noise(100_000);
    for piece in bytes.chunks(10_000) {
        upload.write_all(piece).unwrap();
        fill(&store, 50);
        let mut tx = store.write().unwrap();
        tx.collect().unwrap();
        tx.commit().unwrap();
    }
    let mut tx = store.write().unwrap();
    let blob = tx.attach(upload).unwrap();
    let mut read = Vec::new();
    tx.open_blob(blob).unwrap().read_to_end(&mut read).unwrap();
    assert_eq!(read, bytes);
    let foreign = Store::temporary().unwrap().stage_blob().unwrap();
    assert!(matches!(tx.attach(foreign), Err(Error::OtherStore { .. })));
}

#[test]
fn an_unreachable_or_abandoned_blob_gives_its_space_back() {
    let site = Site::with_page_size(64 << 10);
    let store = site.open();
    for _ in 0..20 {
        store.stage_blob().unwrap().write_all(&noise(1 << 20)).unwrap();
        let mut tx = store.write().unwrap();
        let blob = tx.add_blob(&noise(1 << 20)[..]).unwrap();
        tx.set_root("latest", &blob).unwrap();
        tx.commit().unwrap();
        assert!(store.file_bytes().unwrap() < 6 << 20);
    }
    assert_eq!(store.read().unwrap().loose_count(), 1);
}

#[test]
fn damage_in_a_blob_is_an_error_that_check_finds_too() {
    let site = Site::new();
    let bytes = noise(1 << 20);
    let mut tx = site.open().write().unwrap();
    let blob = tx.add_blob(&bytes[..]).unwrap();
    tx.set_root("blob", &blob).unwrap();
    tx.commit().unwrap();
    let mut file = site.bytes();
    file[500_000] ^= 1;
    std::fs::write(&site.path, file).unwrap();

    let store = site.open();
    let error =
        io::copy(&mut store.read().unwrap().open_blob(blob).unwrap(), &mut io::sink()).unwrap_err();
    assert!(matches!(Error::from(error), Error::DamagedPage { .. }));
    assert_eq!(store.check().unwrap().problems[0].objects, [blob.untyped()..=blob.untyped()]);
}

#[test]
#[ignore = "slow: writes 5 GiB"]
fn slow_a_blob_of_5_gib_and_the_entries_after_it_read_back() {
    let site = Site::new();
    let piece = noise(1_000_003);
    let store = site.open();
    let mut upload = store.stage_blob().unwrap();
    (0..5400).for_each(|_| upload.write_all(&piece).unwrap());
    let mut tx = store.write().unwrap();
    let blob = tx.attach(upload).unwrap();
    tx.set_root("blob", &blob).unwrap();
    tx.commit().unwrap();
    let (_, references) = fill(&store, 100_000);
    drop(store);

    let snapshot = site.open().read().unwrap();
    assert!(snapshot.pages().iter().any(|page| page.entries > 1000 && page.file_offset > 4 << 30));
    assert!(
        references.iter().all(|&entry| snapshot.load(entry).unwrap() == Some(person(entry.id())))
    );
    let mut reader = snapshot.open_blob(blob).unwrap();
    let mut read = vec![0; piece.len()];
    assert!((0..5400).all(|_| reader.read_exact(&mut read).is_ok() && read == piece));
}
