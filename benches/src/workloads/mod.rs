//! The workloads that set smolsoup beside something else.

pub mod documents;
pub mod files;
pub mod loads;
pub mod reads;
pub mod threads;
pub mod writes;
