//! Sync between devices, through a log that they share.
//!
//! ```text
//! entries/N        the Nth patch. Making it succeeds only if it does not exist, which puts all devices in one order.
//! checkpoints/N    one patch from nothing to the state after entry N, for a device that is new or has been away
//! floors/N         says that the entries up to N may have been deleted, and are not to be trusted
//! keys/N           the key of an encrypted log, wrapped by the user's
//! ```
//!
//! The merging is the store's own work. This module only carries patches, and tells the store whose they are.

// From the bottom up. Each module uses only those before it.
mod transport;

mod objects;
mod position;

mod patches;

mod fetch;
mod prune;

mod device;
mod log;

pub use device::{Device, Synced, leave};
pub use log::SharedLog;
pub use transport::Transport;
