//! Drives the public API, one scenario a module.

mod fixtures;
#[path = "../manual/pages.rs"]
mod pages;
mod strategies;

mod layers;
mod manual;

mod heap_edits;
mod heap_layout;
mod json;
mod malformed_heaps;
mod packed_records;
mod paths;

mod commit_costs;
mod compaction;
mod page_collection;
mod soups;
mod store_model;
mod write_costs;

mod accessors;
mod blobs;
mod copies;
mod copying;
mod encryption;
mod exports;
mod many_soups;
mod panics;
mod reachability;
mod references;
mod serde_round_trip;
mod threads;
mod update;
mod wrapped_references;

mod archives;
mod long_containers;
mod notices;
mod queries;
mod snapshots;
mod typed;
mod undo;
