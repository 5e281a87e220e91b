//! Replicas in folders, on an object store that fails, and on a real S3 server.

mod faulty;
mod site;

mod command;
mod conflicts;
mod damage;
mod failures;
mod following;
#[cfg(unix)]
mod permissions;
mod released;
mod s3;
mod sources;
