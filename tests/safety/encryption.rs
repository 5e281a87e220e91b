//! An encrypted store writes no plaintext, repeats no nonce, and takes no forged bytes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use smolsoup::io::Io;
use smolsoup::{CopyOptions, ErrorKind, Index, Key, OpenOptions, Result, Soup, Store, value};
use smolsoup_storage::simulation::{Fault, SimulatedDisk};

use crate::contents::{Contents, contents};
use crate::fixtures::{CountingIo, Site, assert_sound, fill, key};
use crate::workload::options_on;

/// Keeps every write to every file.
#[derive(Default)]
struct Recorder(Mutex<Vec<(u64, Vec<u8>)>>, CountingIo);

#[expect(unsafe_code)]
// SAFETY: writes and resizes are passed on as they are.
unsafe impl Io for Recorder {
    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.lock().unwrap().push((offset, bytes.to_vec()));
        self.1.write(file, offset, bytes)
    }

    fn sync(&self, _: &File) -> io::Result<()> {
        Ok(())
    }

    fn resize(&self, file: &File, file_bytes: u64) -> io::Result<()> {
        self.1.resize(file, file_bytes)
    }
}

const SECRETS: [&str; 8] = [
    "SOUPNAME",
    "FIELDNAME",
    "VALUETEXT",
    "indexword",
    "BLOBBYTES",
    "ROOTNAME",
    "SNAPNAME",
    "ABORTEDTEXT",
];

/// Every way in which the library writes to a file, with each kind of secret.
fn write_in_every_way(site: &Site, options: &OpenOptions) -> Result<()> {
    let store = options.create(&site.path)?;
    let path = |name: &str| site.folder.path().join(name);
    let other = options.open(&site.path)?;
    let copy = || CopyOptions::new().files(options.clone());
    for store in [&store, &other, &options.temporary()?] {
        let mut staged = store.stage_blob()?;
        staged.write_all("BLOBBYTES".repeat(1000).as_bytes())?;
        let mut tx = store.write()?;
        let soup = tx.soup("SOUPNAME")?;
        tx.add_index(soup, Index::on("FIELDNAME"))?;
        tx.add_index(soup, Index::words_in(["FIELDNAME"]))?;
        (0..3000).try_for_each(|n| {
            tx.add(soup, &value!({"FIELDNAME": format!("VALUETEXT indexword {n}")})).map(drop)
        })?;
        let blob = tx.attach(staged)?;
        tx.set_root("ROOTNAME", &blob).and_then(|()| tx.commit())?;
        let mut tx = store.write()?;
        (0..2000).try_for_each(|n| tx.add(soup, &value!(format!("ABORTEDTEXT {n}"))).map(drop))?;
    }
    store.create_snapshot("SNAPNAME")?;
    for id in 1..60 {
        let mut tx = [&store, &other][id % 2].write()?;
        let soup: Soup = tx.soup("SOUPNAME")?;
        tx.set(soup.reference(id as u64 * 50), "FIELDNAME", "VALUETEXT")
            .and_then(|()| tx.commit())?;
    }
    let mut archive = Vec::new();
    store.write_archive(&mut archive)?;
    options.restore(path("restored"), &archive[..])?;
    copy().backup(&store, path("backup"))?;
    copy().salvage(&site.path, path("salvaged"))?;
    drop((store, other));
    copy().compact(&site.path).map(drop)
}

fn recording(site: &Site) -> (Arc<Recorder>, OpenOptions) {
    let recorder = Arc::new(Recorder::default());
    (recorder.clone(), site.options.clone().io(recorder))
}

#[test]
fn no_write_to_any_file_holds_plaintext() {
    for (key, expected) in [(None, &SECRETS[..]), (key(), &[])] {
        let site = Site::with_page_size(1024).with_key(key);
        let (recorder, options) = recording(&site);
        write_in_every_way(&site, &options).unwrap();
        let written: Vec<u8> = recorder
            .0
            .lock()
            .unwrap()
            .iter()
            .flat_map(|(_, bytes)| bytes)
            .copied()
            .filter(u8::is_ascii_alphabetic)
            .collect();
        let written = String::from_utf8(written).unwrap();
        assert_eq!(
            Vec::from_iter(SECRETS.into_iter().filter(|secret| written.contains(secret))),
            expected
        );
    }
}

fn number_at(bytes: &[u8], at: usize) -> usize {
    u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap()) as usize
}

fn embedded(bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

/// Each write that has a sound trailer in `bytes`, as the format describes it: its frames, and that trailer.
fn writes_in(bytes: &[u8]) -> Vec<(Vec<Range<usize>>, usize)> {
    let write_ending_at = |trailer: usize| {
        let len = number_at(bytes, trailer - 4);
        let stored = len + 40 * len.div_ceil(4096).max(1) + 4;
        let start = trailer
            .checked_sub(stored)
            .filter(|_| len > 0 && number_at(bytes, trailer) >= stored)?;
        let frames = (start..trailer - 4).step_by(4136).map(|at| at..(trailer - 4).min(at + 4136));
        (embedded(&bytes[start..trailer + 28]) == bytes[trailer + 28..trailer + 32])
            .then(|| (frames.collect(), trailer))
    };
    (4..bytes.len().saturating_sub(31)).filter_map(write_ending_at).collect()
}

#[test]
fn no_nonce_is_used_for_two_messages() {
    let site = Site::with_page_size(8192).with_key(key());
    let (recorder, options) = recording(&site);
    write_in_every_way(&site, &options).unwrap();
    // Each copy makes the same change at the same offset with the same commit number, as after a crash.
    fill(&options.open(&site.path).unwrap(), 50);
    let original = site.bytes();
    for age in 0..20 {
        std::fs::write(&site.path, &original).unwrap();
        let mut tx = options.open(&site.path).unwrap().write().unwrap();
        let people: Soup = tx.soup("people").unwrap();
        tx.set(people.reference(1), "age", &(age + 100)).and_then(|()| tx.commit()).unwrap();
    }

    let writes = recorder.0.lock().unwrap();
    let mut messages = BTreeMap::new();
    for (offset, bytes) in &*writes {
        let mut own: Vec<_> = writes_in(bytes).into_iter().flat_map(|(frames, _)| frames).collect();
        own.extend([4096, 8192].contains(offset).then(|| 16..(8 + number_at(bytes, 0)).min(508)));
        own.extend(bytes.starts_with(b"smolcryp").then(|| 48..48 + number_at(bytes, 44)));
        for message in own.into_iter().map(|range| &bytes[range]) {
            // A seal and a move are copies.
            assert!(*messages.entry(&message[..24]).or_insert(message) == message);
        }
    }
    assert!(messages.len() > 2000, "{}", messages.len());
}

/// A closed store with appends and a checkpoint, the bytes of it before its last commits, and a copy that went another way.
fn specimens(site: &Site) -> [Vec<u8>; 3] {
    let set_ages = |age: u32| {
        let store = site.open();
        for id in [1, 150, 300] {
            let mut tx = store.write().unwrap();
            let people: Soup = tx.soup("people").unwrap();
            tx.set(people.reference(id), "age", &age).and_then(|()| tx.commit()).unwrap();
        }
        store.close().map(|()| site.bytes()).unwrap()
    };
    fill(&site.open(), 400);
    let mut tx = site.open().write().unwrap();
    for n in 0..45 {
        tx.soup(&format!("soup {n}")).and_then(|soup| tx.add(soup, &n)).unwrap();
    }
    tx.commit().unwrap();
    let older = set_ages(100);
    let diverged = set_ages(101);
    std::fs::write(&site.path, &older).unwrap();
    [set_ages(102), older, diverged]
}

#[test]
fn forged_bytes_give_an_error_and_never_another_value() {
    let site = Site::with_page_size(16 << 10).with_key(key());
    let stranger = Site::with_page_size(16 << 10).with_key(key());
    let ([bytes, older, diverged], [foreign, ..]) = (specimens(&site), specimens(&stranger));
    let read = |bytes: &[u8]| -> Result<Contents> {
        std::fs::write(&site.path, bytes).unwrap();
        contents(&*site.options.open_read_only(&site.path)?.read()?)
    };
    let (truth, writes, mut refused) =
        (read(&bytes).unwrap(), writes_in(&bytes), BTreeMap::<_, u32>::new());
    // Free space holds frames too, so some forgeries are harmless.
    let mut forge = |kind: &'static str, change: &dyn Fn(&mut [u8])| {
        let mut forged = bytes.clone();
        change(&mut forged);
        for (frames, trailer) in &writes {
            let checksum = embedded(&forged[frames[0].start..trailer + 28]);
            forged[trailer + 28..trailer + 32].copy_from_slice(&checksum);
        }
        match read(&forged) {
            Ok(found) => assert!(found == truth, "{kind}"),
            Err(error) if error.kind() == ErrorKind::Damage => {
                *refused.entry(kind).or_default() += 1
            }
            Err(error) => panic!("{kind}: {error}"),
        }
    };
    let frames: Vec<_> = writes.iter().flat_map(|(frames, _)| frames.clone()).collect();
    for (number, frame) in frames.iter().enumerate() {
        for at in [frame.start + number % 24, frame.start + 24, frame.end - 1] {
            forge("a bit", &|bytes| bytes[at] ^= 1);
        }
        if let Some(other) = frames[number + 1..].iter().find(|other| other.len() == frame.len()) {
            forge("a swap", &|forged| {
                forged[frame.clone()].copy_from_slice(&bytes[other.clone()]);
                forged[other.clone()].copy_from_slice(&bytes[frame.clone()]);
            });
        }
        for (kind, source) in [("older", &older), ("diverged", &diverged), ("foreign", &foreign)] {
            if let Some(own) = source.get(frame.clone()).filter(|own| **own != bytes[frame.clone()])
            {
                forge(kind, &|bytes| bytes[frame.clone()].copy_from_slice(own));
            }
        }
    }
    for &(_, trailer) in &writes {
        forge("a trailer", &|bytes| bytes[trailer + 12] ^= 1);
    }
    let pages: Vec<_> =
        (0..bytes.len()).step_by(4096).filter(|&at| bytes[at..].starts_with(b"smolcryp")).collect();
    for pair in pages.windows(2) {
        forge("a page", &|bytes| bytes.copy_within(pair[1]..pair[1] + 4096, pair[0]));
    }
    forge("all pages", &|bytes| bytes[12288..].copy_from_slice(&diverged[12288..]));
    // The record's number and ciphertext in both slots, and the header's page size and store id.
    for at in [8, 30, 60] {
        forge("the record", &|bytes| {
            for slot in bytes[4096..12288].chunks_mut(4096) {
                slot[at] ^= 1;
                let payload: Vec<u8> =
                    slot.chunks(512).flat_map(|sector| &sector[..508]).copied().collect();
                slot[4..8].copy_from_slice(&embedded(&payload[8..8 + number_at(&payload, 0)]));
                let checksum = embedded(&slot[..508]);
                slot[508..512].copy_from_slice(&checksum);
            }
        });
    }
    for at in [13, 32] {
        forge("the header", &|bytes| {
            bytes[at] ^= 1;
            let checksum = embedded(&[&bytes[..8], &[1], &bytes[9..48]].concat());
            bytes[48..52].copy_from_slice(&checksum);
        });
    }
    let least = [
        ("a bit", 150),
        ("a swap", 30),
        ("older", 3),
        ("diverged", 3),
        ("foreign", 50),
        ("a trailer", 50),
        ("a page", 45),
        ("all pages", 1),
        ("the record", 3),
        ("the header", 2),
    ];
    assert!(least.iter().all(|(kind, count)| refused.get(kind) >= Some(count)), "{refused:?}");
}

#[test]
fn a_change_of_key_that_is_cut_or_fails_anywhere_leaves_one_key_that_works() {
    let keys = [1, 2, 3].map(|byte| Key::from_bytes(&[byte; 32]));
    for struck in 0..14 {
        let site = Site::new().with_key(Some(keys[0].clone()));
        let disk = SimulatedDisk::new(Vec::new());
        let store = options_on(&site, &disk).create(&site.path).unwrap();
        let (other, (_, people)) =
            (options_on(&site, &disk).open(&site.path).unwrap(), fill(&store, 20));
        let start = disk.operations();
        disk.inject(start + struck / 2, [Fault::Kill, Fault::FailOnce][struck % 2]);
        _ = store.change_key(&keys[1]);
        drop(store);
        disk.heal();
        other.change_key(&keys[2]).unwrap();
        let end = disk.operations();
        let crashed = site.path.with_extension("crashed");
        for (cut, way) in (start..=end).flat_map(|cut| (0..6).map(move |way| (cut, way))) {
            std::fs::write(&crashed, disk.after_power_cut(cut, way)).unwrap();
            let opened = keys
                .each_ref()
                .map(|key| site.options.clone().key(key.clone()).open(&crashed).ok());
            assert!(
                opened.iter().flatten().count() == 1 && (cut < end || opened[2].is_some()),
                "{struck}, cut at {cut}"
            );
            let store = opened.into_iter().flatten().next().unwrap();
            assert!(store.read().unwrap().load(people[19]).unwrap().is_some());
            fill(&store, 1);
            assert_sound(&store);
        }
    }
}

#[test]
fn with_both_copies_of_the_key_gone_the_error_says_so() {
    let site = Site::new().with_key(key());
    fill(&site.open(), 20);
    let mut bytes = site.bytes();
    for lost in [512..12288, 0..12288] {
        bytes[lost].fill(0);
        std::fs::write(&site.path, &bytes).unwrap();
        let error = CopyOptions::new()
            .files(site.options.clone())
            .salvage(&site.path, site.path.with_extension("saved"))
            .unwrap_err();
        assert!(
            error.kind() == ErrorKind::Damage
                && error.to_string().contains("both copies of its key"),
            "{error}"
        );
    }
    assert!(Store::open(&site.path).is_err());
}
