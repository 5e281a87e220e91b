//! Replicas in folders, on an object store that fails, and on a real S3 server.

mod faulty;
#[path = "../fixtures/mod.rs"]
mod fixtures;
mod site;

mod clocks;
mod command;
mod conflicts;
mod damage;
mod failures;
mod following;
mod idling;
mod keys;
#[cfg(unix)]
mod manual;
#[cfg(unix)]
mod permissions;
mod released;
mod resuming;
mod s3;
mod sources;
mod twin_pages;
