//! Sync between devices, in folders, over a log that fails, and on a real S3 server.

#[path = "../fixtures/mod.rs"]
mod fixtures;
mod memory;
mod pair;

mod command;
mod copies;
mod logs;
mod merging;
mod released;
mod simulation;
mod upgrades;
