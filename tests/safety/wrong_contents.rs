//! Bytes with good checksums and wrong contents, from seeds. `fuzz/` tries the same for longer.

use fastrand::Rng;
use smolsoup::Dialect;
use smolsoup::heap::Heap;

use crate::exercise::{self, EDIT_BYTES};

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
