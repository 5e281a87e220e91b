//! Bytes with good checksums and wrong contents, from seeds. `fuzz/` tries the same for longer.

use std::ops::Range;

use fastrand::Rng;
use smolsoup::Dialect;
use smolsoup::heap::Heap;

use crate::exercise::{self, EDIT_BYTES};
use crate::fixtures::{Site, pages_of};

/// With a low key of 8 bytes.
const PAGE_HEADER_BYTES: usize = 60;

const ARCHIVE: &[u8] = include_bytes!("../formats/format-1.jsonl");

/// Also limits the process's memory, so that a huge allocation fails.
fn seeds(count: u64) -> impl Iterator<Item = Rng> {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        setrlimit(Resource::Data, Rlimit { current: Some(1 << 30), ..getrlimit(Resource::Data) })
            .unwrap();
    }
    let count = std::env::var("PROPTEST_CASES").map_or(count, |text| text.parse().unwrap());
    (0..count).map(Rng::with_seed)
}

#[test]
fn wrong_pages_and_records_never_panic() {
    assert!(!exercise::store(&[]));
    let objections = seeds(400).map(|mut rng| {
        let mut edits = vec![0; EDIT_BYTES * rng.usize(1..5)];
        rng.fill(&mut edits);
        exercise::store(&edits)
    });
    assert!(objections.filter(|&objects| objects).count() > 200);
}

#[test]
fn wrong_packed_pages_never_panic() {
    assert!(!exercise::packed_store(&[]));
    let objections = seeds(400).map(|mut rng| {
        let mut edits = vec![0; EDIT_BYTES * rng.usize(2..9)];
        rng.fill(&mut edits);
        exercise::packed_store(&edits)
    });
    assert!(objections.filter(|&objects| objects).count() > 200);
}

/// A saved heap that has the blocks of a page and a record for its root, and where that and its layout lie in it.
fn record_as_a_heap() -> (Vec<u8>, [Range<usize>; 2]) {
    let site = Site::new();
    exercise::add_packed_records(&site.open()).unwrap();
    let snapshot = site.open().read().unwrap();
    let page = pages_of(&snapshot, snapshot.soup("packed").unwrap()).remove(0);
    let blocks = snapshot.page_blocks(page.number).unwrap();
    let last = |kind| blocks.iter().rfind(|block| block.kind == kind).unwrap();
    let file = site.bytes();
    let body_start = page.file_offset as usize + PAGE_HEADER_BYTES;
    let mut saved = Heap::new().to_bytes();
    let header_bytes = saved.len();
    saved[8..12].copy_from_slice(&(page.used_bytes as u32).to_le_bytes());
    saved[12..16].copy_from_slice(&(last("record").offset << 2).to_le_bytes());
    saved.extend(&file[body_start..][..page.used_bytes as usize]);
    let range = |kind| {
        let start = header_bytes + last(kind).offset as usize;
        start..start + last(kind).bytes as usize
    };
    (saved, [range("record"), range("layout")])
}

#[test]
fn a_record_with_any_wrong_byte_in_it_or_in_its_layout_is_refused_or_fully_usable() {
    let (saved, ranges) = record_as_a_heap();
    let sound = Heap::from_bytes(saved.clone()).unwrap();
    let [age, time] = ["age", "time"].map(|key| sound.root().get(key).as_u64().unwrap());
    assert_eq!(age << 40, time);
    let mut refusals = 0;
    for at in ranges.into_iter().flatten() {
        for byte in (0..=255).step_by(3) {
            let mut wrong = saved.clone();
            wrong[at] = byte;
            match Heap::from_bytes(wrong.clone()) {
                Ok(heap) => exercise::use_heap(heap),
                Err(_) => refusals += 1,
            }
            // A collection unpacks it, so this one is changed while it is a record.
            Heap::from_bytes(wrong).into_iter().for_each(exercise::change_heap);
        }
    }
    assert!(refusals > 5000, "{refusals}");
}

#[test]
fn wrong_heaps_never_panic() {
    let lines = str::from_utf8(ARCHIVE).unwrap().lines();
    let values = lines.filter_map(|line| line.split_once(r#""value":"#)?.1.strip_suffix('}'));
    let values: Vec<_> =
        values.filter(|json| Heap::from_json_in(Dialect::Typed, json).is_ok()).collect();
    for mut rng in seeds(3000) {
        let some = values[rng.usize(..values.len())..].iter().take(rng.usize(1..30));
        let mut bytes = format!("[{}]", some.copied().collect::<Vec<_>>().join(",")).into_bytes();
        (0..rng.u8(1..4)).for_each(|_| bytes.extend([0, rng.u8(..), rng.u8(..), rng.u8(..)]));
        exercise::heap(&bytes);
    }
}

#[test]
fn a_wrong_archive_is_refused_or_makes_a_sound_store() {
    let digits: Vec<_> = (0..ARCHIVE.len()).filter(|&at| ARCHIVE[at].is_ascii_digit()).collect();
    let accepted = seeds(400).map(|mut rng| {
        // Mostly near the start, where the soups are declared.
        let mut bytes = ARCHIVE.to_vec();
        let at = digits[rng.usize(..digits.len()) >> rng.usize(..8)];
        let new = ["0", "1", "7", "99", "4294967295", "18446744073709551615", "\"", ""];
        bytes.splice(at..=at, rng.choice(new).unwrap().bytes());
        exercise::archive(&bytes)
    });
    assert!(accepted.filter(|&is_accepted| is_accepted).count() > 50);
}

#[test]
fn any_text_is_a_name_that_prints_as_itself_or_an_error() {
    let pieces =
        ["a", ".", "[", "]", "\"", "\\", "u00", "0", "17", "/", "@", "#", "é", "\n", "end"];
    for mut rng in seeds(20_000) {
        let text: String = (0..rng.usize(..8)).filter_map(|_| rng.choice(pieces)).collect();
        exercise::names(&text);
    }
}
