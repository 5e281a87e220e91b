//! The workloads that set smolsoup beside something else.

pub mod changesets;
pub mod chinook;
pub mod documents;
pub mod encryption;
pub mod files;
pub mod json_records;
pub mod loads;
pub mod migrations;
pub mod notes;
pub mod oo7;
pub mod packages;
pub mod reads;
pub mod social;
pub mod threads;
pub mod typed;
pub mod vectors;
pub mod writes;
