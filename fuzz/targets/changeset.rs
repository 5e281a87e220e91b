//! Bytes as a changeset, as the inside of one, and as edits to the inside of a sound one.

#![no_main]

#[path = "../../tests/changesets/hostile.rs"]
mod hostile;

use std::sync::LazyLock;

use hostile::Specimen;

static SPECIMEN: LazyLock<Specimen> = LazyLock::new(|| Specimen::new().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = smolsoup::Changeset::from_bytes(bytes);
    SPECIMEN.exercise(bytes);
    let mut payload = SPECIMEN.payload().to_vec();
    for &[low, high, byte] in bytes.as_chunks().0 {
        let at = usize::from(u16::from_le_bytes([low, high]) >> 2) % payload.len();
        match low & 3 {
            0 => payload.insert(at, byte),
            1 if payload.len() > 1 => _ = payload.remove(at),
            _ => payload[at] = byte,
        }
    }
    SPECIMEN.exercise(&payload);
});
