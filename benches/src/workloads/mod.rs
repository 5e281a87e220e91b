//! The workloads that set smolsoup beside something else.

pub mod documents;
pub mod encryption;
pub mod files;
pub mod loads;
pub mod migrations;
pub mod oo7;
pub mod packages;
pub mod reads;
pub mod social;
pub mod threads;
pub mod typed;
pub mod writes;
