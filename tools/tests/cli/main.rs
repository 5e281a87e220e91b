//! Tests that drive the real binary, a module for each scenario.
//!
//! Those named `data_…` need public data sets, in the folder that `SMOLSOUP_DATA` names.

mod encryption;
mod exact;
mod sandbox;

mod archives;
mod bad_input;
mod compaction;
mod csv;
mod damage;
mod dumping;
mod editing;
mod graphs;
mod history;
mod linking;
mod manners;
#[cfg(unix)]
mod manual;
mod queries;
mod round_trip;
mod saved_forms;
mod soups;
mod sql;
