//! Text as an archive.

#![no_main]

#[path = "../../tests/safety/exercise.rs"]
#[expect(dead_code, reason = "the other targets use the rest")]
mod exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    exercise::archive(bytes);
});
