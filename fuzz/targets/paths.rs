//! Text as a path, a reference and a cursor's position.

#![no_main]

#[path = "../../tests/safety/exercise.rs"]
#[expect(dead_code, reason = "the other targets use the rest")]
mod exercise;

libfuzzer_sys::fuzz_target!(|text: &str| exercise::names(text));
