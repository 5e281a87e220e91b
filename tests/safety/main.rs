//! The evidence that a store loses nothing. `docs/internals/testing.md` says what each module shows.

#[path = "../library/fixtures.rs"]
#[expect(dead_code, reason = "the library's tests use the rest")]
mod fixtures;

mod bank;
mod child;
mod contents;
mod exercise;
mod faulty;
mod specimen;
mod watched;
mod workload;

mod damage;
mod damage_while_open;
mod deferred_commits;
mod encryption;
mod failing_io;
mod format_1;
mod format_2;
mod format_2_types;
mod format_3;
mod full_disk;
mod history;
mod ids;
mod kills;
mod leaks;
mod limits;
mod migrations;
mod other_processes;
mod other_programs;
mod power_cuts;
mod several_writers;
mod wrong_contents;
