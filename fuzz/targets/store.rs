//! Bytes as edits to a store's file, under good checksums.

#![no_main]

#[path = "../../tests/safety/exercise.rs"]
#[expect(dead_code, reason = "the other targets use the rest")]
mod exercise;

libfuzzer_sys::fuzz_target!(|edits: &[u8]| {
    exercise::store(edits);
    exercise::packed_store(edits);
});
